"""A progress bar that appears only once a run is slow."""

from __future__ import annotations

import sys
import time
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, contextmanager
from typing import TYPE_CHECKING

from placer.report import streams

if TYPE_CHECKING:
    from rich.progress import Progress

_PATIENCE = 0.5
_BETWEEN_LINES = 20


class Bar:
    """A context in which to report progress."""

    def __init__(self, title: str, total: int = 0, *, is_logged: bool = False) -> None:
        """With `is_logged`, a run with no terminal prints a line now and then."""
        self._title = title
        self._total = total
        self._done = 0
        self._shown: Progress | None = None
        self._due = time.monotonic() + _PATIENCE if sys.stderr and sys.stderr.isatty() else None
        self._next_line = time.monotonic() + _BETWEEN_LINES if is_logged and self._due is None else None

    def __enter__(self) -> Bar:
        return self

    def __exit__(self, *_: object) -> None:
        if self._shown:
            self._shown.stop()

    def meter(self, title: str) -> AbstractContextManager[Callable[[int, int], None]]:
        """Give way to the progress of some jobs that its own work waits for."""
        self.__exit__()
        self._shown = None
        return meter(title)

    def advance(self, amount: int) -> None:
        """Count some more as done."""
        self.update(self._done + amount, self._total)

    def update(self, done: int, total: int) -> None:
        """Say how far the work is."""
        self._done = done
        if self._next_line and time.monotonic() > self._next_line:
            self._next_line = time.monotonic() + _BETWEEN_LINES
            streams.say([f"{self._title}: {done:,} of {total:,}"])
        if self._due is None or time.monotonic() < self._due:
            return
        if self._shown is None:
            from rich.console import Console
            from rich.progress import Progress

            self._shown = Progress(console=Console(stderr=True), transient=True, redirect_stdout=False)
            self._shown.add_task(self._title, total=total, completed=done)
            self._shown.start()
        self._shown.update(self._shown.task_ids[0], completed=done, total=total)


@contextmanager
def meter(title: str) -> Iterator[Callable[[int, int], None]]:
    """Show the progress of some jobs, which may take minutes, in a log too."""
    with Bar(title, is_logged=True) as bar:
        yield bar.update
