"""Image look-ups that are bounded in time, in number, and in where they may go."""

from __future__ import annotations

import asyncio
import time
from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor

from msgspec import Struct

from placer.core.errors import PlacerError
from placer.oci import references
from placer.oci.client import Client
from placer.oci.images import Image, LookupFailed, RegistrySettings
from placer.oci.references import Reference

_FOUND_SECONDS = 600
_FAILED_SECONDS = 10
_MOST_REMEMBERED = 4096
_MOST_PENDING = 256
_WORKERS = 16


class _Known(Struct, frozen=True):
    image: Image | None
    failure: str
    good_until: float


_NOTHING = _Known(image=None, failure="", good_until=0.0)


class Lookups:
    """Used from one event loop only."""

    def __init__(self, allowed: Sequence[str], settings: RegistrySettings) -> None:
        self._allowed = set(map(references.registry_name, allowed))
        self._client = Client(settings)
        self._pool = ThreadPoolExecutor(_WORKERS)
        self._known: dict[Reference, _Known] = {}
        self._pending: dict[Reference, asyncio.Task[None]] = {}

    async def platforms(self, images: Sequence[str], seconds: float) -> dict[str, tuple[str, ...]]:
        """Return the platforms of every image, or raise for the first that is not known in time."""
        wanted = {image: self._reference(image) for image in images}
        now = time.monotonic()
        stale = {each for each in wanted.values() if self._known.get(each, _NOTHING).good_until <= now}
        for reference in stale - self._pending.keys():
            if len(self._pending) < _MOST_PENDING:
                self._pending[reference] = asyncio.create_task(self._ask(reference))
        if waiting := [self._pending[each] for each in stale if each in self._pending]:
            await asyncio.wait(waiting, timeout=seconds)
        result = {}
        for image, reference in wanted.items():
            known = self._known.get(reference, _NOTHING)
            if known.good_until <= now:
                raise PlacerError(f"cannot look up {image}: no answer in time")
            if known.image is None:
                raise PlacerError(f"cannot look up {image}: {known.failure}")
            result[image] = known.image.platforms
        return result

    def _reference(self, image: str) -> Reference:
        try:
            reference = references.parse(image)
        except LookupFailed as failure:
            raise PlacerError(f"cannot look up {image}: {failure}") from None
        if reference.registry not in self._allowed:
            raise PlacerError(f"cannot look up {image}: {reference.registry} is not named by --allow-registry")
        return reference

    async def _ask(self, reference: Reference) -> None:
        known = self._known.pop(reference, _NOTHING).image
        try:
            image = await asyncio.get_running_loop().run_in_executor(self._pool, self._client.look_up, reference, known)
            self._known[reference] = _Known(image, "", time.monotonic() + _FOUND_SECONDS)
        except LookupFailed as failure:
            self._known[reference] = _Known(None, str(failure), time.monotonic() + _FAILED_SECONDS)
        finally:
            del self._pending[reference]
        if len(self._known) > _MOST_REMEMBERED:
            del self._known[next(iter(self._known))]
