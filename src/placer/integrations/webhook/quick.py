"""Do a small job on the event loop itself, and stop it if it turns out not to be small."""

from __future__ import annotations

import asyncio
import gc
import signal
import time
from collections.abc import Callable
from typing import TypeVar

from placer.integrations.webhook import limits

Result = TypeVar("Result")
_NOTICEABLE_SECONDS = 0.005


class Overran(BaseException):
    """The job used up its time. Like KeyboardInterrupt, it passes through `except Exception`."""


class Quick:
    """Runs jobs under a CPU timer. Make only one, on the main thread. A job must be safe to abandon at any line."""

    def __init__(self) -> None:
        self._is_running = False
        self._is_giving_way = False
        signal.signal(signal.SIGPROF, self._interrupt)

    def _interrupt(self, *_: object) -> None:
        if self._is_running:
            raise Overran

    def _resume(self) -> None:
        self._is_giving_way = False

    async def run(self, job: Callable[[], Result]) -> Result:
        """Return the job's result, or raise Overran."""
        # Sockets are served between two slow jobs, or a burst of them would add up to one long stall.
        while self._is_giving_way:
            await asyncio.sleep(0)
        started = time.monotonic()
        # A collection would be charged to the job, and the timer could interrupt other code's finalizers.
        gc.disable()
        # The timer repeats, in case something swallows the exception.
        signal.setitimer(signal.ITIMER_PROF, limits.QUICK_SECONDS, limits.QUICK_SECONDS)
        try:
            self._is_running = True
            return job()
        finally:
            self._is_running = False
            signal.setitimer(signal.ITIMER_PROF, 0)
            gc.enable()
            if time.monotonic() - started > _NOTICEABLE_SECONDS:
                self._is_giving_way = True
                asyncio.get_running_loop().call_soon(self._resume)
