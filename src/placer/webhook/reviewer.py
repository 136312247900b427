"""Get each review answered in time, without holding up any other."""

from __future__ import annotations

import asyncio
import gc
import math
import signal
import time
from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from functools import lru_cache, partial
from typing import Any, TypeVar

from msgspec import Struct

from placer.core.errors import PlacerError
from placer.oci import references
from placer.oci.client import Client
from placer.oci.references import Image, LookupFailed, Reference, RegistrySettings
from placer.plan.planner import Planner
from placer.profile.model import Profile
from placer.report import streams
from placer.webhook import admission, limits
from placer.webhook.admission import Malformed, Platforms, ReviewAnswer
from placer.webhook.metrics import Metrics
from placer.webhook.workers import GaveUp, Workers, too_busy

_T = TypeVar("_T")
_NOTICEABLE_SECONDS = 0.005
_FOUND_SECONDS = 600
_FAILED_SECONDS = 10
_MOST_REMEMBERED = 4096
_MOST_PENDING = 256
_WORKERS = 16
_MOST_COPIES = 16
_ROOM_FOR_SMALL_REVIEWS = 4 << 20


class Overran(BaseException):
    """The job used up its time. Like KeyboardInterrupt, it passes through `except Exception`."""


class Quick:
    """Runs small jobs on the event loop itself, under a CPU timer that stops those that turn out not to be small.

    Make only one, on the main thread. A job must be safe to abandon at any line.
    The timer ticks twice in the time that a job may take, and a job's second tick stops it. Jobs in a burst share the
    timer, which saves two system calls for each.
    """

    def __init__(self) -> None:
        self._is_running = False
        self._is_giving_way = False
        self._is_ticking = False
        self._has_ticked = False
        signal.signal(signal.SIGPROF, self._tick)

    def _tick(self, *_: object) -> None:
        if not self._is_running:
            self._set_timer(0)
        elif self._has_ticked:
            # It goes on ticking, in case something swallows this.
            raise Overran
        self._has_ticked = True

    def _set_timer(self, seconds: float) -> None:
        self._is_ticking = bool(seconds)
        signal.setitimer(signal.ITIMER_PROF, seconds, seconds)

    def _resume(self) -> None:
        self._is_giving_way = False

    async def run(self, job: Callable[[], _T]) -> _T:
        """Return the job's result, or raise Overran."""
        # Sockets are served between two slow jobs, or a burst of them would add up to one long stall.
        while self._is_giving_way:
            await asyncio.sleep(0)
        started = time.monotonic()
        # A collection would be charged to the job, and the timer could interrupt other code's finalizers.
        gc.disable()
        try:
            self._has_ticked, self._is_running = False, True
            if not self._is_ticking:
                self._set_timer(limits.QUICK_SECONDS / 2)
            return job()
        finally:
            self._is_running = False
            gc.enable()
            if time.monotonic() - started > _NOTICEABLE_SECONDS:
                self._is_giving_way = True
                asyncio.get_running_loop().call_soon(self._resume)


class _Known(Struct, frozen=True):
    image: Image | None
    failure: str
    good_until: float


_NOTHING = _Known(image=None, failure="", good_until=0.0)


class Lookups:
    """Image look-ups that are bounded in time, in number, and in where they may go. Used from one event loop only."""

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


def can_outgrow_the_pod(profile: Profile) -> bool:
    """Whether an `expr` can build a value that is many times larger than the pod it reads.

    A timer interrupts Python, but not one long call into C, such as comparing two values or writing one as a string.
    Such a call is short while values are about the size of the pod, and few JMESPath forms can make them much larger.
    """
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
            seconds = min(limits.LOOKUP_SECONDS, deadline - time.monotonic())
            found = await self._lookups.platforms(result.images, seconds)

    async def _run(self, job: Callable[[], _T], deadline: float, *, is_quick: bool) -> _T:
        if is_quick:
            with suppress(Overran, MemoryError):
                return await self._quick.run(job)
        return await self._workers.run(job, deadline)


@lru_cache(1)
def _needs_workers(planner: Planner) -> bool:
    return can_outgrow_the_pod(planner.profile)
