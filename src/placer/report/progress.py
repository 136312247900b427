"""A progress bar that appears only on a terminal, and only once a run is slow."""

from __future__ import annotations

import sys
import time
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from rich.progress import Progress

_PATIENCE = 0.5


class Bar:
    """A context in which to report progress."""

    def __init__(self, title: str, total: int = 0) -> None:
        self._title = title
        self._total = total
        self._done = 0
        self._shown: Progress | None = None
        self._due = time.monotonic() + _PATIENCE if sys.stderr and sys.stderr.isatty() else None

    def __enter__(self) -> Bar:
        return self

    def __exit__(self, *_: object) -> None:
        if self._shown:
            self._shown.stop()

    def advance(self, amount: int) -> None:
        """Count some more as done."""
        self.update(self._done + amount, self._total)

    def update(self, done: int, total: int) -> None:
        """Say how far the work is."""
        self._done = done
        if self._due is None or time.monotonic() < self._due:
            return
        if self._shown is None:
            from rich.console import Console
            from rich.progress import Progress

            self._shown = Progress(console=Console(stderr=True), transient=True, redirect_stdout=False)
            self._shown.add_task(self._title, total=total, completed=done)
            self._shown.start()
        self._shown.update(self._shown.task_ids[0], completed=done, total=total)
