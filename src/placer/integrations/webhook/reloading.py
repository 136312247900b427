"""Keep something that is loaded from files up to date with them."""

from __future__ import annotations

import os
from collections.abc import Callable, Iterable
from typing import Generic, TypeVar

from placer.diagnostics.errors import PlacerError
from placer.integrations.webhook.metrics import Metrics
from placer.report import streams

Value = TypeVar("Value")
_Stamp = tuple[int, int, int, int] | None


def _stamp(path: str) -> _Stamp:
    # stat follows links, and a mounted ConfigMap or Secret changes by swapping one.
    try:
        status = os.stat(path)
    except OSError:
        return None
    return status.st_ino, status.st_size, status.st_mtime_ns, status.st_ctime_ns


class Reloading(Generic[Value]):
    """A value, and the files behind it. If they break, the last good value stays."""

    def __init__(self, name: str, load: Callable[[], Value], files: Callable[[Value], Iterable[str]]) -> None:
        self._name = name
        self._load = load
        self._files = files
        self._problem = ""
        self._stamps: dict[str, _Stamp] = {}
        self.value = load()
        self._reload()

    def _reload(self) -> None:
        # Files are stamped before they are read, so a write in between is seen the next time.
        while True:
            self._stamps = {path: _stamp(path) for path in self._files(self.value)}
            self.value = self._load()
            if self._stamps.keys() >= set(self._files(self.value)):
                return

    def poll(self, metrics: Metrics) -> None:
        """Load again if a file has changed, or if the last try failed: the cure may be in a new file."""
        if not self._problem and all(_stamp(path) == stamp for path, stamp in self._stamps.items()):
            return
        try:
            self._reload()
        except Exception as error:
            problem = str(error) if isinstance(error, PlacerError) else type(error).__name__
            if problem != self._problem:
                metrics.reloads[self._name, "failed"] += 1
                streams.say([f"The new {self._name} is broken, so the old one stays in force: {problem}"])
            self._problem = problem
        else:
            self._problem = ""
            metrics.reloads[self._name, "ok"] += 1
            streams.say([f"Reloaded the {self._name}."])
