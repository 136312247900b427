"""Get each review answered in time, without holding up any other."""

from __future__ import annotations

import math
import time
from collections.abc import Callable
from contextlib import suppress
from functools import lru_cache, partial
from typing import Any

from placer.core.errors import PlacerError
from placer.plan.planner import Planner
from placer.profile.model import Profile
from placer.report import streams
from placer.webhook import admission, limits
from placer.webhook.admission import ImagesNeeded, Malformed, Platforms, ReviewAnswer
from placer.webhook.lookups import Lookups
from placer.webhook.metrics import Metrics
from placer.webhook.quick import Overran, Quick
from placer.webhook.workers import GaveUp, Workers, too_busy

_MOST_COPIES = 16
_ROOM_FOR_SMALL_REVIEWS = 4 << 20


# Tell which `expr` rules a timer cannot stop. A timer interrupts Python, but not one long call into C, such as
# comparing two values or writing one as a string. Such a call is short while values are about the size of the pod, and
# few JMESPath forms can make them much larger.


def can_outgrow_the_pod(profile: Profile) -> bool:
    """Whether an `expr` can build a value that is many times larger than the pod it reads."""
    matches = [match for rule in profile.rules for match in (rule.match, rule.exclude) if match]
    texts = [text for match in matches for condition in match.conditions("expr") for text in condition.values]
    if not texts:
        return False
    import jmespath

    try:
        return any(_copies(jmespath.compile(text).parsed) > _MOST_COPIES for text in texts)
    except RecursionError:
        return True


def _copies(node: Any) -> float:
    """Return an upper bound on how many copies of its input a part of an expression makes."""
    # A slice's children are numbers.
    children = [each for each in node["children"] if isinstance(each, dict)]
    copies = [_copies(each) for each in children]
    if node["type"] in ("multi_select_list", "multi_select_dict"):
        return max(1, sum(made for each, made in zip(children, copies, strict=True) if each["type"] != "literal"))
    if node["type"] in ("or_expression", "and_expression", "comparator"):
        return max(copies)
    if node["type"] == "function_expression" and node["value"] == "join" and children:
        # The separator is repeated for each item.
        return math.prod(copies) if children[0]["type"] == "literal" else math.inf
    return math.prod(copies)


class Reviewer:
    """Tries a small review on the event loop. A large one, or one that proves slow, goes to a worker."""

    def __init__(self, planner: Callable[[], Planner], lookups: Lookups, metrics: Metrics, *, deny: bool) -> None:
        self._planner = planner
        self._lookups = lookups
        self._deny = deny
        self._quick = Quick()
        self._workers = Workers(metrics)
        self._bytes_in_review = 0

    async def review(self, body: bytes) -> ReviewAnswer:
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

    async def _answer(self, body: bytes) -> ReviewAnswer:
        deadline = time.monotonic() + limits.REVIEW_SECONDS
        is_small = len(body) <= limits.SMALL_BODY
        if self._bytes_in_review > limits.MOST_BYTES_IN_REVIEW - (0 if is_small else _ROOM_FOR_SMALL_REVIEWS):
            raise too_busy()
        planner = self._planner()
        found: Platforms = {}
        while True:
            job = partial(admission.decide, body, planner, found, deny=self._deny)
            result = await self._run(job, deadline, is_quick=is_small and not _needs_workers(planner))
            if isinstance(result, ReviewAnswer):
                return result
            if isinstance(result, Malformed):
                raise result
            found = await self._lookups.platforms(
                result.images, min(limits.LOOKUP_SECONDS, deadline - time.monotonic())
            )

    async def _run(
        self, job: Callable[[], ReviewAnswer | ImagesNeeded | Malformed], deadline: float, *, is_quick: bool
    ) -> ReviewAnswer | ImagesNeeded | Malformed:
        if is_quick:
            with suppress(Overran, MemoryError):
                return await self._quick.run(job)
        return await self._workers.run(job, deadline)


@lru_cache(1)
def _needs_workers(planner: Planner) -> bool:
    return can_outgrow_the_pod(planner.profile)
