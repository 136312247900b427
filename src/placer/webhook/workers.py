"""Do a job in a forked process, which can be limited and killed as a thread cannot."""

from __future__ import annotations

import asyncio
import gc
import math
import os
import pickle
import resource
import signal
import socket
import time
from collections.abc import Callable
from contextlib import suppress
from typing import NoReturn, TypeVar, cast

from placer.core.errors import PlacerError
from placer.core.words import cause
from placer.webhook import limits
from placer.webhook.metrics import Metrics

_T = TypeVar("_T")
_NICENESS = 5
_ADVICE = "make the pod smaller, or the profile's `expr` rules simpler"


class GaveUp(PlacerError):
    """A review met one of the limits."""


def too_busy() -> GaveUp:
    """Return the failure of a review that others have left no room for."""
    return GaveUp("placer is busy with other large or slow reviews; try again, or add replicas")


class Workers:
    """Runs a few jobs at a time. A fork has the current profile already, and its memory goes when it ends."""

    def __init__(self, metrics: Metrics) -> None:
        self._metrics = metrics
        self._free = asyncio.Semaphore(limits.WORKERS)

    async def run(self, job: Callable[[], _T], deadline: float) -> _T:
        """Return the job's result, which must pickle, or raise GaveUp by the deadline."""
        try:
            return await asyncio.wait_for(self._in_turn(job), deadline - time.monotonic())
        except asyncio.TimeoutError:
            raise too_busy() from None

    async def _in_turn(self, job: Callable[[], _T]) -> _T:
        async with self._free:
            self._metrics.workers += 1
            try:
                output = await asyncio.wait_for(_forked(job), limits.WORKER_SECONDS)
            except asyncio.TimeoutError:
                raise GaveUp(f"the review took more than {limits.WORKER_SECONDS:g} s; {_ADVICE}") from None
            except OSError as error:
                raise GaveUp(f"no process could be started for the review: {cause(error)}") from None
        try:
            return cast(_T, pickle.loads(output))
        except (EOFError, pickle.UnpicklingError):
            raise GaveUp(f"the review needs more than {limits.WORKER_BYTES >> 20} MiB of memory; {_ADVICE}") from None


async def _forked(job: Callable[[], object]) -> bytearray:
    """Return what the job's process sent before it ended."""
    ours, theirs = socket.socketpair()
    with ours:
        with theirs:
            if not (child := os.fork()):
                _work(job, theirs)
        try:
            ours.setblocking(False)
            output = bytearray()
            while block := await asyncio.get_running_loop().sock_recv(ours, 1 << 16):
                output += block
            return output
        finally:
            os.kill(child, signal.SIGKILL)
            await _reap(child)


async def _reap(child: int) -> None:
    try:
        while os.waitpid(child, os.WNOHANG) == (0, 0):
            await asyncio.sleep(0.001)
    except asyncio.CancelledError:
        os.waitpid(child, 0)
        raise


def _work(job: Callable[[], object], output: socket.socket) -> NoReturn:
    try:
        # A collection would touch, and so copy, all of the parent's objects.
        gc.disable()
        # A client must see its connection close when the parent closes it.
        os.closerange(3, output.fileno())
        os.closerange(output.fileno() + 1, os.sysconf("SC_OPEN_MAX"))
        os.nice(_NICENESS)
        # This ends it even if the parent is killed first.
        _lower(resource.RLIMIT_CPU, math.ceil(limits.REVIEW_SECONDS))
        # Only Linux has this file, or enforces the limit.
        with suppress(OSError), open("/proc/self/statm") as stream:
            data_pages = int(stream.read().split()[5])
            _lower(resource.RLIMIT_DATA, data_pages * resource.getpagesize() + limits.WORKER_BYTES)
        output.sendall(pickle.dumps(job()))
    finally:
        os._exit(0)


def _lower(kind: int, limit: int) -> None:
    # It fails only if the limit is lower already.
    with suppress(ValueError):
        resource.setrlimit(kind, (limit, limit))
