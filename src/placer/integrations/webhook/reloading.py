"""Keep something that is loaded from files up to date with them."""

from __future__ import annotations

import os
import threading
import time
from collections.abc import Callable, Iterable
from typing import Generic, TypeVar

from placer.diagnostics.errors import PlacerError
from placer.integrations.webhook.metrics import Metrics, Watched
from placer.records import NamedTuple
from placer.report import streams

Value = TypeVar("Value")
_POLL_SECONDS = 0.5
_REST_PER_SECOND = 10
"""Seconds before a failed load of unchanged files is tried again, for each second that it took."""


class _Stamp(NamedTuple):
    inode: int
    size: int
    modified: int
    changed: int


def _stamp(path: str) -> _Stamp | None:
    # stat follows links, and a mounted ConfigMap or Secret changes by swapping one.
    try:
        status = os.stat(path)
    except OSError:
        return None
    return _Stamp(inode=status.st_ino, size=status.st_size, modified=status.st_mtime_ns, changed=status.st_ctime_ns)


class Reloading(Generic[Value]):
    """A value, and the files behind it. While they load, or if they break, the last good value stays."""

    def __init__(self, what: Watched, load: Callable[[], Value], files: Callable[[Value], Iterable[str]]) -> None:
        self._what = what
        self._load = load
        self._files = files
        self._problem = ""
        self._retry_at = 0.0
        self._stamps: dict[str, _Stamp | None] = {}
        self.value = load()
        self._reload()

    def watch(self, metrics: Metrics) -> None:
        """Follow the files from a thread, which neither serving nor the exit waits for."""

        def follow() -> None:
            while True:
                time.sleep(_POLL_SECONDS)
                if self._is_due():
                    self._try_reload(metrics)

        threading.Thread(target=follow, daemon=True).start()

    def _is_due(self) -> bool:
        # A failed load is tried again with no change seen, as the cure may be in a new file.
        is_retry = bool(self._problem) and time.monotonic() >= self._retry_at
        return is_retry or any(_stamp(path) != stamp for path, stamp in self._stamps.items())

    def _reload(self) -> None:
        # Files are stamped before they are read, so a write in between is seen the next time.
        while True:
            self._stamps = {path: _stamp(path) for path in self._files(self.value)}
            self.value = self._load()
            if self._stamps.keys() >= set(self._files(self.value)):
                return

    def _try_reload(self, metrics: Metrics) -> None:
        started = time.thread_time()
        try:
            self._reload()
        except Exception as error:
            problem = str(error) if isinstance(error, PlacerError) else type(error).__name__
            if problem != self._problem:
                metrics.failed_reloads[self._what] += 1
                streams.say([f"The new {self._what.value} is broken, so the old one stays in force: {problem}"])
            self._problem = problem
            self._retry_at = time.monotonic() + _REST_PER_SECOND * (time.thread_time() - started)
        else:
            self._problem = ""
            metrics.reloads[self._what] += 1
            streams.say([f"Reloaded the {self._what.value}."])
