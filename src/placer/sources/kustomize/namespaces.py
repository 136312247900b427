"""Give each workload the namespace that its kustomization, Flux or Argo CD gives it."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from typing import TYPE_CHECKING, Any

from msgspec import Struct
from msgspec.structs import replace

from placer.core.errors import FieldError
from placer.core.locations import Location, Route
from placer.inventory.inputs import TargetNamespace
from placer.inventory.objects import Inventory
from placer.inventory.skips import Skip, SkipReason
from placer.inventory.workload_objects import WorkloadObject
from placer.pipeline.driver import DocumentState, Task
from placer.plan.planner import Planner, Status
from placer.sources.kustomize.kustomized import KustomizedInput

if TYPE_CHECKING:
    from placer.sources.kustomize.builds import BuiltResource


def resolve_namespace(unit: DocumentState, inventory: Inventory) -> None:
    """Where all builds agree, give the tasks that namespace. Point a built object back at its files."""
    given = unit.piece.given
    assert isinstance(given, KustomizedInput)
    for task in unit.tasks:
        if given.resource or given.output:
            task.entry = _traced_back(task.entry, unit, given)
        if len(given.target_namespaces) == 1:
            task.entry = _in_namespace(task, unit, given.target_namespaces[0], inventory)
        if given.is_patched and not task.entry.skip:
            task.entry = replace(task.entry, skip=Skip(SkipReason.GENERATED))


def _traced_back(entry: WorkloadObject, unit: DocumentState, given: KustomizedInput) -> WorkloadObject:
    resource = given.resource
    if given.output:
        holder = entry.found if entry.is_written else next(unit.piece.objects())
        resource = given.output.resource_of(holder.identity)
        if resource is None:
            where = given.output.kustomization.position.where
            return _from(entry, lambda _: where, where.file, ())
    assert resource
    return _from(
        entry, _locator(resource, is_named=given.output is None), resource.base.locate().file, resource.build.via
    )


def _locator(resource: BuiltResource, *, is_named: bool) -> Callable[[Route], Location]:
    return lambda route: replace(resource.locate(route), template=resource.build.kustomization.name if is_named else "")


def _from(
    entry: WorkloadObject, locate: Callable[[Route], Location], path: str, via: tuple[str, ...]
) -> WorkloadObject:
    shown = entry.locate()

    def locator(route: Route) -> Location:
        where = locate(route if entry.is_written else ("spec",))
        return replace(
            where, subject=shown.subject, template=" in ".join(filter(None, (shown.template, where.template)))
        )

    workloads = [replace(each, origin=replace(each.origin, path=path, via=via)) for each in entry.workloads]
    return replace(entry, locator=locator, workloads=workloads)


def _in_namespace(
    task: Task, unit: DocumentState, target_namespace: TargetNamespace, inventory: Inventory
) -> WorkloadObject:
    entry, holder = task.entry, task.namespace_from
    if holder is None:
        return entry
    # What a release renders goes where the release goes, unless its template says otherwise.
    default = holder.identity.namespace or inventory.namespace_in(unit.piece.given)
    if not entry.is_written and entry.identity.namespace != default:
        return entry
    namespace = target_namespace.of(holder.identity.namespace) or inventory.namespace
    workloads = [replace(each, identity=replace(each.identity, namespace=namespace)) for each in entry.workloads]
    return replace(entry, workloads=workloads)


class _Result(Struct, frozen=True):
    objects: list[Any]
    """What each task's object becomes; None where it cannot be planned."""
    is_placed: bool


class NamespaceChooser:
    """Where builds give a file several namespaces, pick one if that makes no difference, or if `-n` does."""

    def __init__(self, inventory: Inventory, planner: Planner) -> None:
        self._inventory = inventory
        self._planner = planner

    def choose(self, unit: DocumentState) -> None:
        """Give a document's tasks that namespace, or else skip them."""
        given = unit.piece.given
        if not (isinstance(given, KustomizedInput) and len(given.target_namespaces) > 1):
            return
        tasks = [task for task in unit.tasks if not task.entry.skip]
        if not tasks:
            return
        target_namespace = self._pick(unit, tasks, given.target_namespaces)
        names = ", ".join(dict.fromkeys(each.namespace or "none" for each in given.target_namespaces))
        for task in tasks:
            if target_namespace is not None:
                task.entry = _in_namespace(task, unit, target_namespace, self._inventory)
            elif given.output:
                task.entry = _in_namespace(task, unit, TargetNamespace("", is_forced=True), self._inventory)
            else:
                task.entry = replace(task.entry, skip=Skip(SkipReason.OVERLAID, names))

    def _pick(
        self, unit: DocumentState, tasks: Sequence[Task], target_namespaces: Sequence[TargetNamespace]
    ) -> TargetNamespace | None:
        results = {
            target_namespace: self._result(unit, tasks, target_namespace) for target_namespace in target_namespaces
        }
        if all(each.objects == results[target_namespaces[0]].objects for each in results.values()):
            return target_namespaces[0]
        if self._inventory.namespace:
            return TargetNamespace(self._inventory.namespace, is_forced=True)
        # An earlier run has answered the question.
        return next((target_namespace for target_namespace, result in results.items() if result.is_placed), None)

    def _result(self, unit: DocumentState, tasks: Sequence[Task], target_namespace: TargetNamespace) -> _Result:
        objects: list[Any] = []
        statuses = set()
        for task in tasks:
            try:
                plan = self._planner.plan(_in_namespace(task, unit, target_namespace, self._inventory).workloads)
            except FieldError:
                return _Result([None], is_placed=False)
            own = [each.status for each in plan.placements]
            objects.append((plan.obj, Status.CONFLICT in own))
            statuses.update(own)
        return _Result(objects, Status.UNCHANGED in statuses and statuses.isdisjoint((Status.PLACED, Status.CONFLICT)))
