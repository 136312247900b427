"""Answer for many images at once: from the lock, then the cache, then the registries."""

from __future__ import annotations

import json
import threading
import time
from collections.abc import Callable, Iterable
from concurrent.futures import ThreadPoolExecutor, as_completed
from typing import TYPE_CHECKING

from placer.disk import cache
from placer.oci import references
from placer.oci.lock import Lock
from placer.oci.references import Image, LookupFailed, Reference, RegistrySettings

if TYPE_CHECKING:
    from placer.oci.client import Client

LookupResult = Image | LookupFailed
WORKERS = 24

TAG_SECONDS = 3600
_CACHE = "images"


def _cached(reference: Reference) -> tuple[Image | None, bool]:
    """Return the cached image, and whether it can be used without asking again."""
    if (entry := cache.read(_CACHE, str(reference))) is None:
        return None, False
    saved, digest, platforms = json.loads(entry)
    return Image(digest, tuple(platforms)), bool(reference.digest) or 0 <= time.time() - saved < TAG_SECONDS


class Resolver:
    """Looks images up. urllib3 is imported only if a registry has to be asked."""

    def __init__(self, lock: Lock, settings: RegistrySettings) -> None:
        self.lock = lock
        self._settings = settings
        self._client: Client | None = None
        self._starting = threading.Lock()

    def resolve(
        self, images: Iterable[str], progress: Callable[[int, int], None] | None = None
    ) -> dict[str, LookupResult]:
        """Answer for each image as it is spelled, asking once for each distinct one."""
        answers: dict[str, LookupResult] = {}
        wanted: dict[Reference, list[str]] = {}
        for image in dict.fromkeys(images):
            try:
                reference = references.parse(image)
            except LookupFailed as failure:
                answers[image] = failure
                continue
            if not self._settings.refresh and (locked := self.lock.images.get(str(reference))):
                answers[image] = locked
            else:
                wanted.setdefault(reference, []).append(image)
        pool = ThreadPoolExecutor(WORKERS)
        try:
            asked = {pool.submit(self.ask, reference): names for reference, names in wanted.items()}
            for done, future in enumerate(as_completed(asked), 1):
                answers.update(dict.fromkeys(asked[future], future.result()))
                if progress:
                    progress(done, len(asked))
        finally:
            pool.shutdown(wait=False, cancel_futures=True)
        return answers

    def ask(self, reference: Reference) -> LookupResult:
        """Answer for one image that the lock lacks."""
        if self._settings.offline:
            cause = f"it is not in {self.lock.path}, and --offline forbids the network"
            return LookupFailed(cause, "run `placer images --lock` where the registry can be reached")
        known, is_fresh = (None, False) if self._settings.refresh else _cached(reference)
        if known and is_fresh:
            return known
        try:
            image = self.client().look_up(reference, known)
        except LookupFailed as failure:
            return failure.with_traceback(None)
        cache.write(_CACHE, str(reference), json.dumps([time.time(), image.digest, image.platforms]).encode())
        return image

    def client(self) -> Client:
        """Return the one registry client."""
        with self._starting:
            if self._client is None:
                from placer.oci.client import Client

                self._client = Client(self._settings)
            return self._client
