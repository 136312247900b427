"""All of one command's runs of Helm. Each distinct job is done once, and those known ahead go on side by side."""

from __future__ import annotations

import copy
import os
from collections.abc import Callable, Hashable
from concurrent.futures import ThreadPoolExecutor, as_completed
from typing import Any, TypeVar

from placer.core.errors import PlacerError
from placer.core.locations import Location
from placer.inventory.objects import Inventory
from placer.pipeline.driver import Run
from placer.sources.helm.chart_store import ChartRef, ChartStore
from placer.sources.helm.release import Unreadable

_Result = TypeVar("_Result")


class Renders:
    """The charts at hand, and the jobs on them."""

    def __init__(self, inventory: Inventory) -> None:
        self.store = ChartStore(inventory.chart_folders)
        self.listed: dict[tuple[Location, ChartRef | str], Unreadable | None] = {}
        """Each release with a chart that it needs, or with why that cannot be told."""
        self._waiting: dict[Hashable, Callable[[], Any]] = {}
        self._results: dict[Hashable, Any] = {}

    @classmethod
    def of(cls, inventory: Inventory) -> Renders:
        """Return those of a command."""
        if cls not in inventory.kept:
            inventory.kept[cls] = cls(inventory)
        renders: Renders = inventory.kept[cls]
        return renders

    def start(self, key: Hashable, job: Callable[[], object], errand: Run) -> None:
        """Have a job done when its errand is waited for. It runs in a thread, so it may change nothing shared."""
        if key not in self._results:
            self._waiting.setdefault(key, job)
            errand.waits[:] = [self._work]

    def result(self, key: Hashable, job: Callable[[], _Result]) -> _Result:
        """Return what a job gives, and do it now if it has not been done."""
        if key not in self._results:
            self._do(key, job)
        result: _Result = self._results[key]
        if isinstance(result, PlacerError):
            raise copy.copy(result)
        return result

    def _do(self, key: Hashable, job: Callable[[], object]) -> None:
        try:
            self._results[key] = job()
        except PlacerError as error:
            self._results[key] = error

    def _work(self, progress: Callable[[int, int], None]) -> None:
        jobs, self._waiting = self._waiting, {}
        pool = ThreadPoolExecutor(os.cpu_count())
        try:
            for done, future in enumerate(as_completed([pool.submit(self._do, *each) for each in jobs.items()]), 1):
                future.result()
                progress(done, len(jobs))
        finally:
            pool.shutdown(cancel_futures=True)
