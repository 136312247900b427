"""Every kustomization around the input, and the ways that each file takes through them."""

from __future__ import annotations

import os
from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from contextlib import suppress
from functools import cache, cached_property, partial
from typing import Any

from msgspec import Struct
from msgspec.structs import replace

from placer.core.errors import PlacerError
from placer.core.locations import Location, ResourceId, Route
from placer.inventory.inputs import InputDocument, TargetNamespace
from placer.inventory.kustomization_file import kustomization_in
from placer.inventory.repository import Repositories, Repository
from placer.kube.objects import KubeObject, identify
from placer.kube.paths import as_map, get
from placer.pipeline.registry import DEPLOYERS, is_expanded
from placer.sources.kustomize.deployers import GitOpsReader
from placer.sources.kustomize.kustomization import Kustomization, Library, read_kustomization
from placer.sources.kustomize.lookups import ObjectFinder
from placer.sources.kustomize.patch_files import SourcePosition
from placer.sources.kustomize.related import related
from placer.sources.kustomize.transformers import BuildTrace, Data, Drafts, End, Patch, Patches, Step, grouped, trace
from placer.sources.kustomize.unmodelled import Settings
from placer.sources.kustomize.variables import Variables

_DEEPEST = 12
_BULKY = ("ConfigMap", "CustomResourceDefinition", "Secret")
"""These hold no pods, and most of the bytes."""


class Build(Struct, frozen=True, kw_only=True, eq=False, dict=True):
    """One file as one kustomization builds it."""

    file: str
    kustomization: Kustomization
    parent: Build | None
    """The build that it takes in. None if the kustomization lists the file itself."""
    steps: tuple[Step, ...]
    """All of them, from the file on."""
    parts: tuple[Kustomization, ...]
    """The kustomization, and its components."""

    @property
    def lineage(self) -> list[Build]:
        """The builds that lead to it, from the file's own to itself."""
        return [*(self.parent.lineage if self.parent else ()), self]

    @cached_property
    def all_parts(self) -> tuple[Kustomization, ...]:
        """Those of its whole lineage."""
        return (*(self.parent.all_parts if self.parent else ()), *self.parts)

    @property
    def own_patches(self) -> list[Patches]:
        """Those that its parent lacks."""
        inherited = set(map(id, self.parent.steps if self.parent else ()))
        return [each for each in self.steps if isinstance(each, Patches) and id(each) not in inherited]

    def owns(self, step: Patch) -> bool:
        """Whether a patch is one that its parent lacks."""
        return not (
            self.parent and any(step in each.members for each in self.parent.steps if isinstance(each, Patches))
        )

    @cached_property
    def _traces(self) -> dict[tuple[int, Route], BuildTrace]:
        return {}

    def trace(self, piece: InputDocument, found: KubeObject) -> BuildTrace:
        """Return what it makes of an object in its file."""
        key = (piece.chunk.offset, found.route)
        if key not in self._traces:
            self._traces[key] = trace(found.data, self.steps)
        return self._traces[key]

    @property
    def via(self) -> tuple[str, ...]:
        """The kustomizations on its way."""
        return tuple(each.kustomization.file for each in self.lineage if not each.kustomization.is_deployer)

    @cached_property
    def target_namespace(self) -> TargetNamespace:
        """The namespace that it gives."""
        return namespace_after(self.steps)


def namespace_after(steps: Iterable[Step]) -> TargetNamespace:
    """Return the namespace that some steps give. One with a variable in it is filled in later, and so is not known."""
    target_namespace = TargetNamespace()
    for step in steps:
        if isinstance(step, TargetNamespace) and (step.is_forced or not target_namespace.namespace):
            target_namespace = step
        elif isinstance(step, Variables):
            target_namespace = replace(target_namespace, namespace=step.text(target_namespace.namespace))
    has_variable = "$" in target_namespace.namespace or "{{" in target_namespace.namespace
    return TargetNamespace("", target_namespace.is_forced) if has_variable else target_namespace


class _Included(Struct, frozen=True):
    path: str


class Tree:
    """The kustomizations in some repositories."""

    def __init__(
        self, repositories: Repositories, searched: Sequence[Repository], folders: Sequence[str], library: Library
    ) -> None:
        """Read those that have to do with some folders."""
        self.library = library
        self.repositories = repositories
        self.roots = [each.root for each in searched]
        self._kustomizations: dict[str, Kustomization] = {}
        self._builds: dict[Kustomization, list[Build]] = {}
        self._within: dict[Kustomization, list[Kustomization]] = {}
        self._settings: dict[Kustomization, Settings] = {}
        self._steps: dict[Kustomization, tuple[tuple[Step, ...], tuple[Step, ...]]] = {}
        self._read: dict[object, list[Kustomization]] = {}
        for folder in (
            *(found for each in searched for found in related(each, folders)),
            *map(os.path.realpath, folders),
        ):
            self.kustomization_in(folder)
        deploying: list[Kustomization] = []
        self._index(deploying)
        # One Flux Kustomization often deploys others, and may patch them and fill in their variables on the way.
        for _ in range(_DEEPEST):
            found = list(dict.fromkeys(kustomization for each in searched for kustomization in self._deployers(each)))
            if set(found) == set(deploying):
                break
            self._index(deploying := found)

    def kustomization_in(self, folder: str) -> Kustomization | None:
        """Return the kustomization in a folder, having read it and those that it lists."""
        waiting = [folder]
        while waiting:
            if (each := waiting.pop()) not in self._kustomizations and (path := kustomization_in(each)):
                kustomization = self._kustomizations[each] = read_kustomization(path, self.library)
                waiting += (*kustomization.resources, *kustomization.components)
        return self._kustomizations.get(folder)

    def builds_by(self, kustomization: Kustomization) -> list[Build]:
        """Return a build for each file that a kustomization takes in."""
        if kustomization not in self._builds:
            self._builds[kustomization] = []  # kustomize refuses a cycle.
            self._builds[kustomization] = list(self._assemble(kustomization))
        return self._builds[kustomization]

    def within(self, kustomization: Kustomization) -> list[Kustomization]:
        """Return a kustomization, and all those that it takes in at any depth."""
        if kustomization not in self._within:
            found = self._within[kustomization] = [kustomization]
            seen = {kustomization}
            for each in found:
                listed = map(self._kustomizations.get, (*each.resources, *each.components))
                found += (
                    new := [inner for inner in dict.fromkeys((each.extends, *listed)) if inner and inner not in seen]
                )
                seen.update(new)
        return self._within[kustomization]

    def settings_of(self, kustomization: Kustomization) -> Settings:
        """Return what holds for a kustomization's whole build."""
        if kustomization not in self._settings:
            self._settings[kustomization] = Settings.together([each.settings for each in self.within(kustomization)])
        return self._settings[kustomization]

    def cycles(self, kustomization: Kustomization) -> Iterator[Location]:
        """Yield its entries that lead back to it. To kustomize, so does a folder that holds its own."""
        own = os.path.join(self.library.real(os.path.abspath(kustomization.name)), "") if kustomization.entries else ""
        for folder, where in kustomization.entries.items():
            listed = self._kustomizations.get(folder)
            if own.startswith(os.path.join(folder, "")) or (listed and kustomization in self.within(listed)):
                yield where

    def builds_of(self, file: str) -> Sequence[Build]:
        """Return the builds of a file, each after its parent."""
        return self._by_file.get(file, ())

    @property
    def files(self) -> Iterable[str]:
        """The real path of each file that something builds."""
        return self._by_file

    def is_deployed(self, build: Build) -> bool:
        """Whether a build seems to be used as it is. One that lists a file and is taken in by others is a base."""
        is_overlay = build.parent is not None and build.target_namespace.is_forced and build not in self._extended
        return is_overlay or build not in self._parents

    def deployed(self, build: Build) -> Build:
        """Return a build if it is deployed, or else the first that deploys it, by Flux or Argo CD if any does."""
        if build not in self._deployed:
            builds = filter(self.is_deployed, self.builds_of(build.file))
            for top in sorted(builds, key=lambda each: not each.kustomization.is_deployer):
                self._deployed[top] = top
                for each in top.lineage:
                    self._deployed.setdefault(each, top)
        return self._deployed.get(build, build)

    def _tops(self, file: str) -> list[Kustomization]:
        if file not in self._deploying:
            self._deploying[file] = [each.kustomization for each in self.builds_of(file) if self.is_deployed(each)]
        return self._deploying[file]

    def homes(self, file: str) -> set[str]:
        """Return the clusters that a file is deployed to. An overlay that nothing deploys stands for one."""
        return {each.cluster or each.name for each in self._tops(file)}

    def has_only_deployers(self, file: str) -> bool:
        """Whether Flux or Argo CD deploys a file, and nothing else seems to."""
        return {each.is_deployer for each in self._tops(file)} == {True}

    def namespaces_of(self, builds: Iterable[Build]) -> list[TargetNamespace]:
        """Return the namespaces of those of some builds that are deployed."""
        deployed = (each for each in builds if self.is_deployed(each) and not each.kustomization.is_skipped)
        return list(dict.fromkeys(each.target_namespace for each in deployed))

    def _index(self, deploying: Sequence[Kustomization]) -> None:
        for kustomization in deploying:
            for folder in (*kustomization.resources, *kustomization.components):
                self.kustomization_in(folder)
        self.kustomizations = [*self._kustomizations.values(), *deploying]
        builds = [build for each in self.kustomizations if not each.is_component for build in self.builds_by(each)]
        self._parents = {each.parent for each in builds}
        self._extended = {each.parent for each in builds if each.kustomization.extends}
        self._deploying: dict[str, list[Kustomization]] = {}
        self._deployed: dict[Build, Build] = {}
        self.lookups = ObjectFinder(self)
        self._by_file: dict[str, list[Build]] = defaultdict(list)
        for build in sorted(builds, key=lambda each: len(each.lineage)):
            self._by_file[build.file].append(build)

    def _deployers(self, repository: Repository) -> Iterator[Kustomization]:
        # A patch on a Flux Kustomization or an Application can look like one, and deploys nothing.
        listed = {path for kustomization in self._kustomizations.values() for path in kustomization.resources}
        patches = {path for kustomization in self.kustomizations for path in kustomization.files} - listed
        reader = GitOpsReader(repository, self.library, self.kustomization_in, patches)
        for piece, found in repository.held(*DEPLOYERS):
            if (file := os.path.realpath(piece.given.source.name)) in patches:
                continue
            for data, cluster in self._variants(piece, found, file):
                variables, files = self.lookups.variables(data, cluster, file)
                key = (file, piece.chunk.offset, found.route, cluster, repr((data.get("spec"), variables)))
                if key not in self._read:
                    made = reader.read(SourcePosition(piece, found.route), data)
                    self._read[key] = [_in_cluster(each, cluster, variables, files) for each in made]
                yield from self._read[key]

    def _variants(self, piece: InputDocument, found: KubeObject, file: str) -> Iterator[tuple[Data, str]]:
        """Yield a deployer as each cluster gets it."""
        builds = list(filter(self.is_deployed, self.builds_of(file)))
        for build in builds:
            top, data = build.kustomization, build.trace(piece, found).obj or found.data
            if top.variables and is_expanded(found.identity):
                data = top.variables.filled(data)
            yield data, top.cluster or top.name
        if not builds:
            yield found.data, os.path.relpath(os.path.dirname(file))

    def _assemble(self, kustomization: Kustomization) -> Iterator[Build]:
        parts: list[Kustomization] = []
        program = list(self._program(kustomization, parts))
        underneath = self.builds_by(kustomization.extends) if kustomization.extends else []
        extended = {(each.file, each.parent): each for each in underneath}
        following: tuple[Step, ...] = ()
        found = []
        for item in reversed(program):
            if not isinstance(item, _Included):
                following = (item, *following)
                continue
            inner = self._kustomizations.get(item.path)
            for taken in reversed(self.builds_by(inner)) if inner else [None]:
                file, steps = (taken.file, taken.steps + following) if taken else (item.path, following)
                parent = extended.get((file, taken), taken)
                found.append(
                    Build(file=file, kustomization=kustomization, parent=parent, steps=steps, parts=tuple(parts))
                )
        return reversed(found)

    def _program(
        self, kustomization: Kustomization, parts: list[Kustomization], above: tuple[Kustomization, ...] = ()
    ) -> Iterator[_Included | Step]:
        """Yield what a kustomization takes in and does, in order, with each component's own in its place."""
        together = [kustomization.extends, kustomization] if kustomization.extends else [kustomization]
        parts += together
        yield from (_Included(path) for each in together for path in each.resources)
        for path in (path for each in together for path in each.components):
            if (component := self._kustomizations.get(path)) and component not in (*above, kustomization):
                yield from self._program(component, parts, (*above, kustomization))
        for each in (each for each in together if each not in self._steps):
            self._steps[each] = grouped(each.patches), grouped(each.later)
        yield from (step for part in (0, 1) for each in together for step in self._steps[each][part])


def _in_cluster(deployer: Kustomization, cluster: str, variables: Variables | None, files: set[str]) -> Kustomization:
    later = [*deployer.later, *filter(None, [variables])]
    return replace(deployer, cluster=cluster, variables=variables, later=later, inputs=frozenset(files))


class DocumentId(Struct, frozen=True):
    """Where a document is."""

    file: str
    """The real path."""
    offset: int


class BaseResource(Struct, frozen=True, kw_only=True, eq=False):
    """An object as its file has it."""

    place: DocumentId
    piece: InputDocument
    found: KubeObject
    edited: Data
    """What it is about to become."""

    def locate(self, route: Route = ()) -> Location:
        """Return where a route in it is."""
        return self.piece.locate(self.found, route)


class BuiltResource(Struct, frozen=True, kw_only=True, eq=False, dict=True):
    """One object in one build."""

    base: BaseResource
    build: Build

    @cached_property
    def before(self) -> BuildTrace:
        """What the build gives with the files as they are."""
        return self.build.trace(self.base.piece, self.base.found)

    def locate(self, route: Route = ()) -> Location:
        """Return where a route in the built object is written: in the last patch that sets it, or in the base."""
        hit = next((each for each in reversed(self.before.hits) if route and each.writes(route)), None)
        return hit.locate(route) if hit else self.base.locate(route)

    def locate_release(self) -> Location:
        """Return where a release is written: in the last patch that is for it alone, or in the base."""
        hit = next(
            (each for each in reversed(self.before.hits) if each.step.names_one and each.writes(("spec",))), None
        )
        return hit.locate(("spec",)) if hit else self.base.locate(("spec",))

    def now(self, drafts: Drafts) -> BuildTrace:
        """Return what it gives once the base is edited and the patches are as drafted."""
        return trace(self.base.edited, self.build.steps, drafts) if self._meets(drafts) else self._as_written

    @cached_property
    def _as_written(self) -> BuildTrace:
        is_edited = self.base.edited != self.base.found.data
        return trace(self.base.edited, self.build.steps) if is_edited else self.before

    def _meets(self, drafts: Drafts) -> bool:
        steps = self.build.steps if drafts.changed or drafts.added else ()
        return any(
            (isinstance(each, Patches) and not drafts.changed.keys().isdisjoint(each.texts))
            or (isinstance(each, End) and each in drafts.added)
            for each in steps
        )


class BuiltResources(Struct, eq=False):
    """Makes each built resource once."""

    tree: Tree
    edited: Mapping[DocumentId, Any]
    _bases: dict[str, list[BaseResource]] = {}
    _resources: dict[Build, list[BuiltResource]] = {}
    unread: list[PlacerError] = []

    def bases_in(self, file: str) -> Sequence[BaseResource]:
        """Return the objects in a file."""
        if file not in self._bases:
            bases = self._bases[file] = []
            try:
                bases += self._read(file)
            except PlacerError as error:
                self.unread.append(error)
        return self._bases[file]

    def of(self, build: Build) -> Sequence[BuiltResource]:
        """Return a built resource for each object in a build's file, in the order of `bases_in`."""
        if build not in self._resources:
            self._resources[build] = [BuiltResource(base=base, build=build) for base in self.bases_in(build.file)]
        return self._resources[build]

    def of_all(self, builds: Iterable[Build]) -> Iterator[BuiltResource]:
        """Yield the built resources of several builds."""
        return (resource for build in builds for resource in self.of(build))

    def has_unseen(self, kustomization: Kustomization) -> bool:
        """Whether a kustomization builds objects that are in no file here."""
        return any(each.unseen for each in self.tree.within(kustomization))

    def strays(
        self, kustomization: Kustomization, is_wanted: Callable[[ResourceId], bool]
    ) -> Iterator[tuple[Location, ResourceId]]:
        """Yield a kustomization's patches that name a wanted object, and meet none. kustomize would refuse them."""
        builds = self.tree.builds_by(kustomization)
        lists = dict.fromkeys(each for build in builds for each in build.own_patches)
        steps = [step for each in lists for step in each.steps if step.target is None]
        met = cache(partial(self._met, builds))
        for step in () if not steps or self.has_unseen(kustomization) else steps:
            with suppress(PlacerError):  # Each trace reports it.
                for number, identity in enumerate(identify(as_map(each)) for each in step.text.patches):
                    if is_wanted(identity) and (hits := met(identity.kind)) is not None and (step, number) not in hits:
                        yield step.text.locate(number), identity

    def _met(self, builds: Sequence[Build], kind: str) -> set[tuple[Patch, int]] | None:
        """Return the patches that meet an object of a kind; None if that cannot be told."""
        traces = [each.before for each in self.of_all(builds) if each.base.found.identity.kind == kind]
        return (
            None
            if any(each.obstacle for each in traces)
            else {(hit.step, hit.number) for each in traces for hit in each.hits}
        )

    def _read(self, file: str) -> Iterator[BaseResource]:
        for piece in self.tree.library.pieces(file):
            if (sole := piece.sole_kind) and sole.kind in _BULKY:
                continue
            place = DocumentId(file, piece.chunk.offset)
            document = self.edited.get(place, piece.document.data)
            for found in piece.objects():
                yield BaseResource(place=place, piece=piece, found=found, edited=get(document, found.route))
