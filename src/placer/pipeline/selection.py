"""The first stages of every command: find the workloads."""

from __future__ import annotations

from collections.abc import Callable

from placer.core.errors import FieldError
from placer.core.findings import Finding
from placer.core.locations import ResourceId
from placer.inventory.objects import Inventory
from placer.inventory.workload_objects import WorkloadFinder, WorkloadObject
from placer.pipeline.driver import DocumentState, Run, Stage, Task, drive
from placer.pipeline.registry import ExpandSources, openers
from placer.profile.model import Profile

_NOT_FOR_A_CLUSTER = ("kustomize.config.k8s.io", "placer")


class SelectWorkloads(Stage):
    """Give a document a task for each object in it that holds pods."""

    def __init__(self, inventory: Inventory, profile: Profile, run: Run) -> None:
        self._finder = WorkloadFinder(inventory, profile.kinds)
        self._run = run

    def take(self, unit: DocumentState) -> None:
        piece = unit.piece
        if identity := self._finder.bystander(piece):
            self._count(unit, identity)
            return
        document = piece.document
        if document.ignored_from is not None:
            message = "kubectl ignores what follows `...`, and so does placer; put `---` before it"
            self._run.messages.append(Finding.warning(message, document.at(document.ignored_from)))
        for found in piece.objects():
            self._count(unit, found.identity)
            try:
                if entry := self._finder.entry(piece, found):
                    unit.tasks.append(Task(entry))
            except FieldError as error:
                error.where = piece.locate(found, error.route)
                self._run.errors.append(error)

    def finish(self) -> None:
        self._run.unexamined += self._finder.unexamined

    def _count(self, unit: DocumentState, identity: ResourceId) -> None:
        if identity.api_version and identity.group not in _NOT_FOR_A_CLUSTER:
            self._run.manifests.add(unit.piece.given)


def selection(inventory: Inventory, profile: Profile, run: Run) -> list[Stage]:
    """Return the stages after which a document has all of its tasks."""
    return [SelectWorkloads(inventory, profile, run), ExpandSources(inventory, profile, run)]


class _Visit(Stage):
    def __init__(self, action: Callable[[WorkloadObject], None]) -> None:
        self._action = action

    def take(self, unit: DocumentState) -> None:
        for task in unit.tasks:
            self._action(task.entry)


def survey(
    inventory: Inventory, profile: Profile, action: Callable[[WorkloadObject], None], *, with_overlays: bool = False
) -> Run:
    """Show every workload object to a function. The result holds any errors, for the caller to raise or leave."""

    def stages(run: Run) -> list[Stage]:
        return [*selection(inventory, profile, run), _Visit(action)]

    run = Run()
    sources = openers(inventory, profile, run) if with_overlays else []
    drive(inventory, [*stages(run), *(stage for each in sources for stage in each.survey_stages(stages))], run)
    return run
