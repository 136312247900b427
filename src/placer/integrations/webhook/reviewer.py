"""Get each review answered in time, without holding up any other."""

from __future__ import annotations

import time
from collections.abc import Callable
from contextlib import suppress
from functools import lru_cache, partial

from placer.diagnostics.errors import PlacerError
from placer.integrations.webhook import admission, limits
from placer.integrations.webhook.admission import Answer, Malformed, Platforms, Wanted
from placer.integrations.webhook.expressions import can_outgrow_the_pod
from placer.integrations.webhook.lookups import Lookups
from placer.integrations.webhook.metrics import Metrics
from placer.integrations.webhook.quick import Overran, Quick
from placer.integrations.webhook.workers import GaveUp, Workers, too_busy
from placer.plan.planner import Planner
from placer.report import streams

_ROOM_FOR_SMALL_REVIEWS = 4 << 20


class Reviewer:
    """Tries a small review on the event loop. A large one, or one that proves slow, goes to a worker."""

    def __init__(self, planner: Callable[[], Planner], lookups: Lookups, metrics: Metrics, *, deny: bool) -> None:
        self._planner = planner
        self._lookups = lookups
        self._deny = deny
        self._quick = Quick()
        self._workers = Workers(metrics)
        self._bytes_in_review = 0

    async def review(self, body: bytes) -> Answer:
        """Return the answer. Raise Malformed for what is no review, or GaveUp if no answer can be addressed."""
        self._bytes_in_review += len(body)
        try:
            answer = await self._answer(body)
        except PlacerError as error:
            sender = admission.sender_of(body)
            if sender is None:
                raise GaveUp(str(error)) from None
            answer = admission.not_placed(sender, error, deny=self._deny)
        finally:
            self._bytes_in_review -= len(body)
        if answer.log:
            streams.say([answer.log])
        return answer

    async def _answer(self, body: bytes) -> Answer:
        deadline = time.monotonic() + limits.REVIEW_SECONDS
        is_small = len(body) <= limits.SMALL_BODY
        if self._bytes_in_review > limits.MOST_BYTES_IN_REVIEW - (0 if is_small else _ROOM_FOR_SMALL_REVIEWS):
            raise too_busy()
        planner = self._planner()
        found: Platforms = {}
        while True:
            job = partial(admission.decide, body, planner, found, deny=self._deny)
            result = await self._run(job, deadline, is_quick=is_small and not _needs_workers(planner))
            if isinstance(result, Answer):
                return result
            if isinstance(result, Malformed):
                raise result
            found = await self._lookups.platforms(
                result.images, min(limits.LOOKUP_SECONDS, deadline - time.monotonic())
            )

    async def _run(
        self, job: Callable[[], Answer | Wanted | Malformed], deadline: float, *, is_quick: bool
    ) -> Answer | Wanted | Malformed:
        if is_quick:
            with suppress(Overran, MemoryError):
                return await self._quick.run(job)
        return await self._workers.run(job, deadline)


@lru_cache(1)
def _needs_workers(planner: Planner) -> bool:
    return can_outgrow_the_pod(planner.profile)
