"""The stage that works out what each object should become."""

from __future__ import annotations

from placer.diagnostics.errors import FieldError
from placer.edits import under
from placer.engine.pipeline import Stage, Unit
from placer.plan.planner import Planner


class Planning(Stage):
    """Give each task its plan or its failure, and the unit the edits to its own text."""

    def __init__(self, planner: Planner) -> None:
        self._planner = planner

    def take(self, unit: Unit) -> None:
        for task in unit.tasks:
            entry = task.entry
            if entry.omission:
                continue
            try:
                task.plan = self._planner.plan(entry.workloads)
            except FieldError as error:
                task.failure = error
                continue
            if entry.is_written:
                unit.edits += (under(entry.found.route, change.edit) for change in task.plan.changes)
