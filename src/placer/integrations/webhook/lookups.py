"""Image look-ups that are bounded in time, in number, and in where they may go."""

from __future__ import annotations

import asyncio
import time
from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor

from placer.diagnostics.errors import PlacerError
from placer.oci import references
from placer.oci.client import Client
from placer.oci.model import Image, LookupFailed, Settings
from placer.oci.references import Reference

DEADLINE = 2.0
"""Seconds that a review waits. A slower look-up goes on, so the next pod has its answer."""
_FOUND_SECONDS = 600
_FAILED_SECONDS = 10
_MOST_REMEMBERED = 4096
_MOST_PENDING = 256
_WORKERS = 16


class Lookups:
    """Used from one event loop only."""

    def __init__(self, allowed: Sequence[str], settings: Settings) -> None:
        self._allowed = set(map(references.registry_name, allowed))
        self._client = Client(settings)
        self._pool = ThreadPoolExecutor(_WORKERS)
        self._known: dict[Reference, tuple[Image | str, float]] = {}
        """An image or the reason for having none, and until when that holds."""
        self._pending: dict[Reference, asyncio.Task[None]] = {}

    async def platforms(self, images: Sequence[str]) -> dict[str, tuple[str, ...]]:
        """Return the platforms of every image, or raise for the first that is not known in time."""
        wanted = {image: self._reference(image) for image in images}
        now = time.monotonic()
        stale = {each for each in wanted.values() if self._known.get(each, ("", 0.0))[1] <= now}
        for reference in stale - self._pending.keys():
            if len(self._pending) < _MOST_PENDING:
                self._pending[reference] = asyncio.create_task(self._ask(reference))
        if waiting := [self._pending[each] for each in stale if each in self._pending]:
            await asyncio.wait(waiting, timeout=DEADLINE)
        result = {}
        for image, reference in wanted.items():
            answer, until = self._known.get(reference, ("", 0.0))
            if until <= now or isinstance(answer, str):
                raise PlacerError(f"cannot look up {image}: {answer if until > now else 'no answer in time'}")
            result[image] = answer.platforms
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
        earlier = self._known.pop(reference, ("", 0.0))[0]
        known = earlier if isinstance(earlier, Image) else None
        try:
            image = await asyncio.get_running_loop().run_in_executor(self._pool, self._client.look_up, reference, known)
            self._known[reference] = image, time.monotonic() + _FOUND_SECONDS
        except LookupFailed as failure:
            self._known[reference] = str(failure), time.monotonic() + _FAILED_SECONDS
        finally:
            del self._pending[reference]
        if len(self._known) > _MOST_REMEMBERED:
            del self._known[next(iter(self._known))]
