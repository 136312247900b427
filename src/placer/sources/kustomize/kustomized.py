"""An input that kustomizations build, or have built."""

from __future__ import annotations

import os
from collections.abc import Callable, Sequence
from typing import Any

from msgspec import Struct
from msgspec.structs import replace

from placer.core.errors import FieldError, PlacerError
from placer.core.findings import Finding
from placer.core.locations import Location, Route
from placer.inventory.files import is_generated
from placer.inventory.inputs import FileRole, Input, TargetNamespace
from placer.inventory.objects import Inventory
from placer.inventory.repository import kustomization_in
from placer.inventory.workload_objects import Skip, SkipReason, WorkloadObject
from placer.pipeline.driver import DocumentState, Task
from placer.pipeline.sources import InputRequest, Purpose
from placer.plan.planner import Planner, Status
from placer.sources.kustomize import build_output
from placer.sources.kustomize.build_output import BuildOutput
from placer.sources.kustomize.builds import BuiltResource, Tree, namespace_after
from placer.sources.kustomize.kustomization import Library


class KustomizedInput(Input, frozen=True, kw_only=True, eq=False):
    """An input, with what the kustomizations around it say."""

    target_namespaces: Sequence[TargetNamespace] = ()
    """Each namespace that some build gives it."""
    tree: Tree | None = None
    """For a file, the kustomizations around it."""
    reaches_out: bool = True
    """Whether the overlays of it that are not in the input count too."""
    is_patched: bool = False
    """Whether it is a generated file, which its kustomizations are to patch."""
    output: BuildOutput | None = None
    """For what `kustomize build` printed, where that came from."""
    resource: BuiltResource | None = None
    """For one object that placer has built itself, where that came from."""

    def namespace_of(self, own: str) -> str:
        """Return the namespace that one of its objects goes into; empty if its builds do not agree."""
        namespaces = {target_namespace.of(own) for target_namespace in self.target_namespaces} or {own}
        return namespaces.pop() if len(namespaces) == 1 else ""


def arranged(request: InputRequest, name: str) -> list[Input]:
    """Return the inputs, each with its place among the kustomizations."""
    inputs, reaches_out = request.inputs, request.purpose is Purpose.FILES
    real = {each: os.path.realpath(each.source.name) for each in request.files}
    library = Library({path: each.source for each, path in real.items()})
    tree = Tree(request.repositories, request.searched, request.built_from, library)
    patches = {path for kustomization in tree.kustomizations for path in kustomization.files}.difference(tree.files)
    result: list[Input] = []
    for each in inputs:
        if each not in real or not tree.kustomizations:
            result.append(each)
            continue
        target_namespaces = tree.namespaces_of(tree.builds_of(real[each]))
        result.append(
            KustomizedInput(
                source=each.source,
                use=FileRole.PATCH if each.use is FileRole.MANIFEST and real[each] in patches else each.use,
                is_found=each.is_found,
                repository=each.repository,
                opened_by=name,
                namespace=_only(target_namespaces),
                target_namespaces=target_namespaces,
                tree=tree,
                reaches_out=reaches_out,
                is_patched=reaches_out and is_generated(each.source) and _can_patch(tree, real[each]),
            )
        )
    return result


def _can_patch(tree: Tree, file: str) -> bool:
    """Whether every build of a file starts in a kustomization that placer may edit."""
    kustomizations = [each.kustomization for each in tree.builds_of(file) if each.parent is None]
    return bool(kustomizations) and not any(
        each.is_deployer or is_generated(each.position.piece.given.source) for each in kustomizations
    )


def unbuilt(inputs: Sequence[Input]) -> list[Finding]:
    """Warn of each kustomization in the input that would change its files' objects."""
    tree = next((each.tree for each in inputs if isinstance(each, KustomizedInput)), None)
    given = {os.path.realpath(each.source.name) for each in inputs}
    kustomizations = [
        each for each in (tree.kustomizations if tree else ()) if each.file in given and not each.is_deployer
    ]
    return [
        Finding.warning(
            f"the files are read as they are, and not built; for this build, pass `-k {each.name}`",
            each.position.where,
        )
        for each in kustomizations
        if not each.is_component and (each.unseen or each.patches or each.components or len(each.later) > 1)
    ]


def built(folder: str, request: InputRequest, name: str) -> Input:
    """Build a kustomization."""
    if not folder.isprintable() or not folder or not kustomization_in(folder):
        raise PlacerError("holds no kustomization.yaml; -k takes the folder of one", Location(folder or "-k ''"))
    source = build_output.build(folder)
    tree = Tree(request.repositories, request.searched, [folder], Library({}))
    kustomization = tree.kustomization_in(os.path.realpath(folder))
    assert kustomization
    # The build has done what the kustomization says, and only Flux or Argo CD can add to that.
    target_namespaces = list(
        dict.fromkeys(namespace_after(each.later) for each in tree.kustomizations if each.extends is kustomization)
    )
    origin = BuildOutput(tree=tree, kustomization=kustomization, is_patched=request.purpose is Purpose.FILES)
    return KustomizedInput(
        source=source,
        namespace=_only(target_namespaces),
        target_namespaces=target_namespaces,
        output=origin,
        repository=request.repositories.of(folder),
        opened_by=name,
    )


def _only(target_namespaces: Sequence[TargetNamespace]) -> str:
    return target_namespaces[0].namespace if len({each.namespace for each in target_namespaces}) == 1 else ""


# Give each workload the namespace that its kustomization, Flux or Argo CD gives it.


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
    name = "" if given.output else resource.build.kustomization.name
    file, via = resource.base.locate().file, resource.build.via
    return _from(entry, lambda route: replace(resource.locate(route), template=name), file, via)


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


class NamespaceChooser(Struct, eq=False):
    """Where builds give a file several namespaces, pick one if that makes no difference, or if `-n` does."""

    inventory: Inventory
    planner: Planner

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
                task.entry = _in_namespace(task, unit, target_namespace, self.inventory)
            elif given.output:
                task.entry = _in_namespace(task, unit, TargetNamespace("", is_forced=True), self.inventory)
            else:
                task.entry = replace(task.entry, skip=Skip(SkipReason.OVERLAID, names))

    def _pick(
        self, unit: DocumentState, tasks: Sequence[Task], target_namespaces: Sequence[TargetNamespace]
    ) -> TargetNamespace | None:
        results = {each: self._result(unit, tasks, each) for each in target_namespaces}
        if all(each.objects == results[target_namespaces[0]].objects for each in results.values()):
            return target_namespaces[0]
        if self.inventory.namespace:
            return TargetNamespace(self.inventory.namespace, is_forced=True)
        # An earlier run has answered the question.
        return next((target_namespace for target_namespace, result in results.items() if result.is_placed), None)

    def _result(self, unit: DocumentState, tasks: Sequence[Task], target_namespace: TargetNamespace) -> _Result:
        objects: list[Any] = []
        statuses = set()
        for task in tasks:
            try:
                plan = self.planner.plan(_in_namespace(task, unit, target_namespace, self.inventory).workloads)
            except FieldError:
                return _Result([None], is_placed=False)
            own = [each.status for each in plan.placements]
            objects.append((plan.obj, Status.CONFLICT in own))
            statuses.update(own)
        return _Result(objects, Status.UNCHANGED in statuses and statuses.isdisjoint((Status.PLACED, Status.CONFLICT)))
