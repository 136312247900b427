"""An input that kustomizations build, or have built, and the builds that it takes part in."""

from __future__ import annotations

import os
from collections.abc import Callable, Hashable, Iterator, Sequence
from functools import cache, cached_property
from typing import Any

from msgspec import Struct
from msgspec.structs import replace

from placer.core.edits import applied
from placer.core.errors import FieldError, PlacerError
from placer.core.findings import Finding
from placer.core.locations import Location, ResourceId, Route
from placer.inventory.files import is_generated
from placer.inventory.inputs import FileRole, Input, Surroundings, TargetNamespace
from placer.inventory.kustomization_file import kustomization_in
from placer.inventory.objects import Inventory
from placer.inventory.workload_objects import VOUCH, Skip, SkipReason, WorkloadObject
from placer.kube.field_tables.table import NOT_MODELLED
from placer.kube.objects import KubeObject, identify, ignores
from placer.kube.paths import get
from placer.pipeline.driver import DocumentState, Run, Stage, Task
from placer.pipeline.registry import (
    RELEASES,
    InputRequest,
    Purpose,
    SourceInputs,
    is_expanded,
    may_be_referred_to,
    source_of,
)
from placer.plan.planner import Planner, Status
from placer.profile.conditions import LabelSelectors
from placer.profile.model import Profile
from placer.sources.kustomize import build_output, placer_patches
from placer.sources.kustomize.build_output import BuildOutput
from placer.sources.kustomize.builds import (
    BaseResource,
    Build,
    BuiltResource,
    BuiltResources,
    DocumentId,
    Tree,
    namespace_after,
)
from placer.sources.kustomize.kustomization import Kustomization, Library
from placer.sources.kustomize.lookups import BuildSurroundings
from placer.sources.kustomize.transformers import AS_WRITTEN, Data, Opaque, moved
from placer.yamltext.source_file import SourceFile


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

    def surroundings(self) -> Surroundings:
        if self.output:
            tops = [each for each in self.output.tree.kustomizations if each.extends is self.output.kustomization]
            return BuildSurroundings(self.output.tree, "", None, next(iter(tops), None))
        assert self.tree
        return BuildSurroundings.of(
            self.tree, os.path.realpath(self.source.name), self.resource.build if self.resource else None
        )

    @property
    def is_judged_as_built(self) -> bool:
        if self.tree is None or not self.reaches_out:
            return False
        is_deployed = self.resource is not None and self.resource.build.kustomization.is_deployer
        return not is_deployed and self.tree.has_only_deployers(os.path.realpath(self.source.name))

    def namespace_of(self, own: str) -> str:
        """Return the namespace that one of its objects goes into; empty if its builds do not agree."""
        namespaces = {target_namespace.of(own) for target_namespace in self.target_namespaces} or {own}
        return namespaces.pop() if len(namespaces) == 1 else ""


def arranged(request: InputRequest, name: str) -> list[Input]:
    """Return the inputs, each with its place among the kustomizations."""
    inputs, reaches_out = request.inputs, request.purpose is Purpose.FILES
    real = {each: os.path.realpath(each.source.name) for each in request.files}
    library = Library({path: each.source for each, path in real.items()})
    tree = Tree(request.repositories, request.searched, [*request.built_from, *request.folders], library)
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
                namespace=_only(target_namespaces) or each.namespace,
                installation=each.installation,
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
            f"the files are read as they are, and not built; for this build, pass `-k {each.name}`", each.position.where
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
    locate = resource.locate if entry.is_written else lambda _: resource.locate_release()
    return _from(entry, lambda route: replace(locate(route), template=name), file, via)


def _from(
    entry: WorkloadObject, locate: Callable[[Route], Location], path: str, via: tuple[str, ...]
) -> WorkloadObject:
    shown = entry.locate()

    def locator(route: Route) -> Location:
        where = locate(route)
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
        self, unit: DocumentState, tasks: Sequence[Task], choices: Sequence[TargetNamespace]
    ) -> TargetNamespace | None:
        results = {each: self._result(unit, tasks, each) for each in choices}
        if all(each.objects == results[choices[0]].objects for each in results.values()):
            return choices[0]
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


# Find the builds that the input takes part in.


def _unknown(
    why: str, where: Location, kustomization: Kustomization, finding: str = "overlay-overrides"
) -> tuple[Kustomization, Finding]:
    """Say what keeps placer from knowing what a kustomization builds."""
    way = "pipe its build into `placer check`" if kustomization.is_deployer else f"use `-k {kustomization.name}`"
    fix = f"{way}, and to silence this, annotate it with `placer/ignore: {finding}`"
    return kustomization, Finding.shortfall(why, where, fix=fix)


class OverlayStage(Stage):
    """Notes what happens to each document, and then knows the built resources that the input has a part in."""

    def __init__(self, inventory: Inventory, profile: Profile) -> None:
        inputs = [each for each in inventory.inputs if isinstance(each, KustomizedInput)]
        assert inputs[0].tree
        self.tree = inputs[0].tree
        self.reaches_out = inputs[0].reaches_out
        self._files = {each: os.path.realpath(each.source.name) for each in inventory.inputs}
        self.given = set(self._files.values())
        self.patched = {self._files[each] for each in inputs if each.is_patched}
        """The generated files, which are placed and judged only as they are built."""
        self.profile = profile
        self._opened_by = inputs[0].opened_by
        self._written_kinds: set[tuple[str, str]] = set()
        matches = [match for rule in profile.rules for match in (rule.match, rule.exclude) if match]
        conditions = [each for match in matches for group in match.alternatives for each in group]
        self._keys = {each.key for each in conditions}
        """What the rules look at. A label or an annotation is there by its name too, as in `labels.team`."""
        for each in conditions:
            terms = each.test.terms if isinstance(each.test, LabelSelectors) else ()
            self._keys.update(f"{each.key}.{requirement.key}" for term in terms for requirement in term)
        self._keys.update(["image"] if profile.uses_images else ())
        self._edited: dict[DocumentId, Any] = {}
        self.undecided: dict[DocumentId, str] = {}
        """The documents whose namespaces would decide differently, with those namespaces."""
        self._followed: set[str] = set()
        self._inventory = inventory
        self._is_touched = cache(self._reads_input)

    def take(self, unit: DocumentState) -> None:
        place = DocumentId(self._files[unit.piece.given], unit.piece.chunk.offset)
        if unit.edits:
            self._edited[place] = applied(unit.piece.document.data, unit.edits)
        for entry in (task.entry for task in unit.tasks):
            if entry.workloads and entry.is_written:
                self._written_kinds.add((entry.identity.group, entry.identity.kind))
            if entry.skip and entry.skip.why is SkipReason.OVERLAID:
                self.undecided[place] = entry.skip.detail

    @cached_property
    def resources(self) -> BuiltResources:
        """Every built resource, made as it is needed."""
        return BuiltResources(self.tree, self._edited)

    def concerned(self, *, only_releases: bool = False) -> list[BuiltResource]:
        """Return the built resources of workloads and releases in which the input has a part, each after its parent."""
        builds = [build for file in self.tree.files for build in self.tree.builds_of(file) if self._may_concern(build)]
        builds.sort(key=lambda build: len(build.lineage))
        resources = [
            each for each in self.resources.of_all(builds) if self.may_hold_pods(each.base) and self._concerns(each)
        ]
        if only_releases:
            return [each for each in resources if is_expanded(each.base.found.identity)]
        self._followed.update(
            hit.step.text.file for each in resources if not each.before.obstacle for hit in each.before.hits
        )
        self._followed.update(self.patched.intersection(each.build.file for each in resources if each.before.obj))
        return resources

    def _may_concern(self, build: Build) -> bool:
        parts = build.all_parts
        if any(part.is_skipped for part in parts):
            return False
        if not self.reaches_out:
            return build.kustomization.file in self.given
        return build.file in self.given or any(map(self._is_touched, parts)) or build.file in self._with_releases

    def _reads_input(self, kustomization: Kustomization) -> bool:
        return not self.given.isdisjoint((kustomization.file, *kustomization.files, *kustomization.inputs))

    @cached_property
    def _with_releases(self) -> set[str]:
        """The files whose releases may refer to something in the input."""
        inputs = [each for each in self._inventory.inputs if each.repository and may_be_referred_to(each)]
        repositories = filter(None, dict.fromkeys(each.repository for each in inputs))
        return {os.path.realpath(source.name) for each in repositories for source in each.mentioning(*RELEASES)}

    def _concerns(self, resource: BuiltResource) -> bool:
        """A release is costly to judge, so a patch counts only for those that it reaches."""
        build = resource.build
        if not self.reaches_out or build.file in self.given:
            return True
        if not is_expanded(resource.base.found.identity):
            return any(map(self._is_touched, build.all_parts))
        if any(not self.given.isdisjoint((each.file, *each.inputs)) for each in build.all_parts):
            return True
        if (built := resource.before).obj is None:
            return any(map(self._is_touched, build.all_parts))
        if any(hit.step.text.file in self.given for hit in built.hits):
            return True
        files = (
            self._around(self.unit_of(resource, built.obj), built.obj).files
            if build.file in self._with_releases
            else ()
        )
        return not self.given.isdisjoint(map(os.path.realpath, files))

    def may_hold_pods(self, base: BaseResource) -> bool:
        """Whether an object is of a kind that has workloads."""
        return self._has_workloads(base.found.identity)

    def _has_workloads(self, identity: ResourceId) -> bool:
        key = (identity.group, identity.kind)
        return key in self._written_kinds or key in self.profile.kinds or is_expanded(identity)

    def is_as_its_base(self, resource: BuiltResource) -> bool:
        """Whether a build is sure to be decided as its file is, so that it need not be looked at."""
        target_namespaces, built = self.namespaces_of_base(resource.base), resource.before.obj
        file = resource.build.file
        if "path" in self._keys or built is None or file not in self.given or file in self.patched:
            return False
        if self.is_deferred(resource.base):
            return False
        # A patch may pick the object by a label that placer writes.
        if resource.before.hits or resource.now(AS_WRITTEN).hits:
            return False
        if len(target_namespaces) != 1 or resource.base.place in self.undecided:
            return False
        # A transformer may write to a map only once placer has made it.
        pairs = ((built, resource.base.found.data), (resource.now(AS_WRITTEN).obj or {}, resource.base.edited))
        if is_expanded(resource.base.found.identity):
            # Its own labels, which Flux often adds to, do not reach its pods.
            routes = [("spec",), ("metadata", "name"), ("metadata", "annotations")]
            is_alike = all(get(new, route) == get(old, route) for new, old in pairs for route in routes)
            return is_alike and self._around(self.unit_of(resource, built), built).description == self._around_base(
                resource.base
            )
        return all(moved(new, target_namespaces[0]) == moved(old, target_namespaces[0]) for new, old in pairs)

    def is_deferred(self, base: BaseResource) -> bool:
        """Whether a release is judged only as Flux or Argo CD builds it, since that is how it is deployed."""
        return self.reaches_out and is_expanded(base.found.identity) and self.tree.has_only_deployers(base.place.file)

    def _around(self, unit: DocumentState, obj: Data) -> SourceInputs:
        source = source_of(identity := identify(obj))
        return source.takes(self._inventory, unit.piece, KubeObject((), obj, identity)) if source else SourceInputs()

    def _around_base(self, base: BaseResource) -> str:
        return self._around(self.unit_of_base(base), base.found.data).description

    def variant(self, resource: BuiltResource) -> Hashable:
        """Return what builds of one object have in common if they are sure to be decided alike."""
        known: dict[object, Hashable] = self._inventory.kept.setdefault(OverlayStage, {})
        if (key := (resource.build, resource.base.place, resource.base.found.route)) not in known:
            known[key] = self._variant(resource)
        return known[key]

    def _variant(self, resource: BuiltResource) -> Hashable:
        obj = resource.before.obj or {}
        via = resource.build.via if "path" in self._keys else ()
        around = (
            self._around(self.unit_of(resource, obj), obj).description
            if is_expanded(resource.base.found.identity)
            else ""
        )
        namespaces, is_on_the_way = tuple(self.namespaces_of(resource)), self.is_on_the_way(resource)
        return resource.base.place, resource.base.found.route, repr(obj), namespaces, via, around, is_on_the_way

    def is_on_the_way(self, resource: BuiltResource) -> bool:
        """Whether a build of a release only leads to those that Flux or Argo CD deploys."""
        return self.is_deferred(resource.base) and not resource.build.kustomization.is_deployer

    def namespaces_of_base(self, base: BaseResource) -> list[TargetNamespace]:
        """Return the namespaces that an object's builds give it."""
        return self.tree.namespaces_of(self.tree.builds_of(base.place.file))

    def namespaces_of(self, resource: BuiltResource) -> list[TargetNamespace]:
        """Return the namespaces to judge a build in. One that is not deployed itself has those of its overlays."""
        build = resource.build
        if self.tree.is_deployed(build):
            return [] if build.target_namespace.namespace else [build.target_namespace]
        return self.tree.namespaces_of(each for each in self.tree.builds_of(build.file) if build in each.lineage)

    def unit_of(self, resource: BuiltResource, obj: Data) -> DocumentState:
        """Wrap what a build gives, or might give, as a document."""
        return self._unit(resource.base, obj, self.namespaces_of(resource), resource)

    def unit_of_base(self, base: BaseResource) -> DocumentState:
        """Wrap an object as it stands in its file."""
        return self._unit(base, base.found.data, self.namespaces_of_base(base), None)

    def _unit(
        self, base: BaseResource, obj: Data, namespaces: Sequence[TargetNamespace], resource: BuiltResource | None
    ) -> DocumentState:
        file = base.piece.given.source.name
        given = KustomizedInput(
            source=SourceFile(file, b""),
            data=obj,
            repository=self.tree.repositories.of(file),
            opened_by=self._opened_by,
            namespace=namespaces[0].namespace if len(namespaces) == 1 else "",
            target_namespaces=namespaces,
            resource=resource,
            tree=self.tree,
            reaches_out=self.reaches_out,
        )
        return DocumentState(next(given.pieces()))

    def doubts(self, resources: Sequence[BuiltResource]) -> Iterator[tuple[Kustomization, Finding]]:
        """Yield each step that stands in the way of some built resources, once."""
        found: dict[object, tuple[Kustomization, Finding] | None] = {}
        for resource in resources:
            kustomization, built = resource.build.kustomization, resource.before
            is_trusted = any(each.is_trusted for each in resource.build.parts)
            filled = self.tree.settings_of(kustomization).steps_on(built.obj) if built.obj else ()
            blind = (
                each for each in (*built.blind, *filled) if not each.seen_by or self._keys.intersection(each.seen_by)
            )
            for step in filter(None, (built.obstacle, *blind)):
                if not (isinstance(step, Opaque) and step.is_unmodelled):
                    found.setdefault(step.where, None if is_trusted else _unknown(step.why, step.where, kustomization))
                elif not (step.is_silent or ignores(built.obj, NOT_MODELLED)):
                    doubt = kustomization, Finding.shortfall(step.why, step.where, fix=VOUCH, id=NOT_MODELLED)
                    found.setdefault((step.where, step.why), None if is_trusted else doubt)
        found.update((doubt.where, (each, doubt)) for each, doubt in self._cycles(resources))
        for kustomization in dict.fromkeys(resource.build.kustomization for resource in resources):
            for where, identity in self.resources.strays(kustomization, self._has_workloads):
                why = f"this patch is for {identity}, which placer does not find in the build"
                found.setdefault(where, None if kustomization.is_trusted else _unknown(why, where, kustomization))
        return filter(None, found.values())

    def _cycles(self, resources: Sequence[BuiltResource]) -> Iterator[tuple[Kustomization, Finding]]:
        given = (each for each in self.tree.kustomizations if each.file in self.given and not each.is_skipped)
        tops = dict.fromkeys((*given, *(resource.build.kustomization for resource in resources)))
        for kustomization in dict.fromkeys(each for top in tops for each in self.tree.within(top)):
            for where in () if kustomization.is_skipped else self.tree.cycles(kustomization):
                why = "kustomize refuses this entry as a cycle: its folder holds or takes in this kustomization"
                yield kustomization, Finding.shortfall(why, where, fix="move what they share to a folder of its own")

    def omissions(self) -> Iterator[Finding]:
        """Yield each reason why the files, read as they are, may not give the pods that their builds do."""
        resources = self.concerned()
        found = {doubt.where: doubt for _, doubt in self.unseen()}
        for resource in resources:
            kustomization, built, data = resource.build.kustomization, resource.before, resource.base.found.data
            routes = [("spec",), ("metadata", "name")]
            if not built.obstacle and any(get(built.obj, route) != get(data, route) for route in routes):
                way = "pipe in its build" if kustomization.is_deployer else f"pass `-k {kustomization.name}`"
                why = f"{kustomization.name} changes {resource.base.found.identity}, which was read as it is; {way}"
                found.setdefault(where := kustomization.position.where, Finding(why, where))
        for doubt in (*found.values(), *(each for _, each in self.doubts(resources))):
            yield Skip(SkipReason(doubt.id or SkipReason.NOT_RENDERED.value), doubt.message).at(doubt.where)

    def unseen(self) -> Iterator[tuple[Kustomization, Finding]]:
        """Yield whatever gives the kustomizations in the input objects that placer cannot see."""
        for kustomization in self.tree.kustomizations:
            if kustomization.file in self.given and not (kustomization.is_skipped or kustomization.is_trusted):
                yield from (
                    _unknown(each.message, each.where, kustomization, "needs-rendering")
                    for each in kustomization.unseen
                )

    def unread(self) -> list[PlacerError]:
        """Return the failures to read bases that are not in the input."""
        return [each for each in self.resources.unread if os.path.realpath(each.where.file) not in self.given]

    def is_followed(self, message: Finding) -> bool:
        """Whether a message says that something was left alone, though it has been dealt with in its builds."""
        if message.id not in (SkipReason.PATCH.value, SkipReason.GENERATED.value):
            return False
        return os.path.realpath(message.where.file) in self._followed


def has_own_patches(kustomization: Kustomization) -> bool:
    """Whether a kustomization is placed from its real build."""
    return placer_patches.position(kustomization) is not None


def through(stages: Sequence[Stage], unit: DocumentState) -> None:
    """Pass one document through some stages."""
    for stage in stages:
        stage.take(unit)


class SurveyOverlays(OverlayStage):
    """Pass what each overlay builds through some stages, for what they learn of it."""

    def __init__(self, inventory: Inventory, profile: Profile, stages: Sequence[Stage], run: Run) -> None:
        super().__init__(inventory, profile)
        self._stages, self._run = stages, run

    def finish(self) -> None:
        seen = set()
        for resource in self.concerned(only_releases=self._run.errand is not None):
            if self.is_on_the_way(resource) or not resource.before.obj or self.is_as_its_base(resource):
                continue
            if (variant := self.variant(resource)) not in seen:
                seen.add(variant)
                through(self._stages, self.unit_of(resource, resource.before.obj))
