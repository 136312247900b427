"""Do a small job on the event loop itself, and stop it if it turns out not to be small."""

from __future__ import annotations

import asyncio
import gc
import signal
import time
from collections.abc import Callable
from typing import TypeVar

from placer.webhook import limits

_T = TypeVar("_T")
_NOTICEABLE_SECONDS = 0.005


class Overran(BaseException):
    """The job used up its time. Like KeyboardInterrupt, it passes through `except Exception`."""


class Quick:
    """Runs jobs under a CPU timer. Make only one, on the main thread. A job must be safe to abandon at any line.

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
