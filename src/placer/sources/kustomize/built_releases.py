"""Tell which builds of a release its base's edit is enough for. That takes a render, and finding values takes many."""

from __future__ import annotations

from collections.abc import Callable, Hashable, Iterable, Sequence
from typing import Any

from msgspec import Struct

from placer.core.findings import Finding
from placer.pipeline.driver import DocumentState, Errand, Run, Stage, Task
from placer.plan.planner import Status
from placer.sources.helm.differences import differing
from placer.sources.helm.value_paths import field_named
from placer.sources.kustomize.builds import BuiltResource, DocumentId
from placer.sources.kustomize.overlays import OverlayStage, through
from placer.sources.kustomize.transformers import AS_WRITTEN, Data


class _Pods(Struct, frozen=True):
    """What a release renders."""

    actual: dict[Hashable, Any]
    planned: dict[Hashable, Any]
    warnings: list[Finding]
    is_known: bool


def name_of(task: Task) -> Hashable:
    """Say which of a release's objects a task is for, whichever build it is in."""
    return task.entry.locate().template.partition(" in ")[0], task.entry.identity.kind


class BuiltReleases:
    """Those that one run's overlays build."""

    def __init__(self, stage: OverlayStage, run: Run, planning: Callable[[Run], Sequence[Stage]]) -> None:
        self._stage = stage
        self._run = Run(edits_files=run.edits_files, places=True, meter=run.meter)
        self._stages = planning(self._run)
        self._given_up: dict[DocumentId, set[Hashable]] = {}

    def note(self, place: DocumentId, unit: DocumentState) -> None:
        """Remember the pods of a base that cannot be placed. Its builds need not try again."""
        tasks = (each for each in unit.tasks if each.plan and not each.entry.is_written)
        if names := {
            name_of(each) for each in tasks if each.plan and each.plan.placements[0].status is Status.UNPLACEABLE
        }:
            self._given_up[place] = names

    def settled(self, resources: Sequence[BuiltResource]) -> dict[BuiltResource, list[Finding]]:
        """Return the builds whose pods come out as planned, each with what there is to say of it."""
        now = {each: obj for each in resources if each.before.obj and (obj := each.now(AS_WRITTEN).obj)}
        distinct = {self._stage.variant(each): each for each in now}
        self.run_ahead(Errand.RENDER, ((each, now[each]) for each in distinct.values()))
        verdicts = {variant: self._verdict(each, now[each]) for variant, each in distinct.items()}
        return {each: said for each in now if (said := verdicts[self._stage.variant(each)]) is not None}

    def run_ahead(self, errand: Errand, builds: Iterable[tuple[BuiltResource, Data]]) -> None:
        """Start some jobs side by side, and wait for them."""
        for resource, obj in builds:
            self._through(errand, resource, obj)
        self._run.errand = errand
        self._run.wait()

    def _through(self, errand: Errand, resource: BuiltResource, obj: Data) -> DocumentState:
        self._run.errand = errand
        self._run.errors.clear()
        self._run.messages.clear()
        through(self._stages, unit := self._stage.unit_of(resource, obj))
        return unit

    def _pods(self, resource: BuiltResource, obj: Data) -> _Pods:
        tasks = self._through(Errand.PLAN, resource, obj).tasks
        keyed = {(name_of(each), number): each for number, each in enumerate(each for each in tasks if each.plan)}
        return _Pods(
            {key: each.entry.found.data for key, each in keyed.items()},
            {key: each.plan.obj for key, each in keyed.items() if each.plan},
            [each for each in self._run.messages if each.is_warning or each.fails_strict],
            is_known=bool(keyed) and not self._run.errors,
        )

    def _verdict(self, resource: BuiltResource, now: Data) -> list[Finding] | None:
        assert resource.before.obj
        before = self._pods(resource, resource.before.obj)
        after = before if now == resource.before.obj else self._pods(resource, now)
        if not (before.is_known and after.is_known) or before.planned.keys() != after.actual.keys():
            return None
        given_up = self._given_up.get(resource.base.place, ())
        for key, obj in after.actual.items():
            assert isinstance(key, tuple)
            if not (
                _is_placed_as(obj, before.planned[key])
                or (key[0] in given_up and _is_placed_as(obj, before.actual[key]))
            ):
                return None
        return before.warnings


def _is_placed_as(obj: Any, other: Any) -> bool:
    """A chart's checksums and random names may differ."""
    return not any(any(map(field_named, route)) for route in differing(obj, other))
