"""Every kustomization around the input, and the ways that each file takes through them."""

from __future__ import annotations

import os
from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence

from placer.inventory.files import DEPLOYERS
from placer.inventory.inputs import Home
from placer.inventory.nearby import Nearby
from placer.kustomize import deployers
from placer.kustomize.layers import Layer, Library, kustomization_in
from placer.kustomize.reading import read_layer
from placer.kustomize.steps import Data, Step
from placer.kustomize.texts import Spot
from placer.kustomize.tracing import trace
from placer.records import NamedTuple, cached_property, dataclass


@dataclass(frozen=True, kw_only=True, eq=False)
class Build:
    """One file as one layer builds it."""

    file: str
    layer: Layer
    parent: Build | None
    """The build that it takes in. None if the layer lists the file itself."""
    steps: tuple[Step, ...]
    """All of them, from the file on."""
    parts: tuple[Layer, ...]
    """The layer, and its components."""

    @property
    def lineage(self) -> list[Build]:
        """The builds that lead to it, from the file's own to itself."""
        return [*(self.parent.lineage if self.parent else ()), self]

    @cached_property
    def _inherited(self) -> set[int]:
        return set(map(id, self.parent.steps if self.parent else ()))

    def owns(self, step: Step) -> bool:
        """Whether a step is one that its parent lacks."""
        return id(step) not in self._inherited

    @property
    def via(self) -> tuple[str, ...]:
        """The kustomizations on its way."""
        return tuple(each.layer.file for each in self.lineage if not each.layer.is_deployer)

    @cached_property
    def home(self) -> Home:
        """The namespace that it gives."""
        return home_after(self.steps)


def home_after(steps: Iterable[Step]) -> Home:
    """Return the namespace that some steps give. One with a variable in it is filled in later, and so is not known."""
    home = Home()
    for step in steps:
        if isinstance(step, Home) and (step.is_forced or not home.namespace):
            home = step
    return Home("", home.is_forced) if "$" in home.namespace or "{{" in home.namespace else home


class _Included(NamedTuple):
    path: str


class Tree:
    """The layers in some repositories."""

    def __init__(self, searches: Sequence[Nearby], folders: Iterable[str], library: Library) -> None:
        self.library = library
        self.roots = [each.root for each in searches]
        self._layers: dict[str, Layer] = {}
        self._builds: dict[Layer, list[Build]] = {}
        paths = (path for each in searches for path in each.kustomizations)
        for folder in (*map(os.path.dirname, paths), *folders):
            self.layer_in(os.path.realpath(folder))
        self._index([])
        # One Flux Kustomization often deploys others, and may patch them on the way.
        for _ in range(2):
            self._index([layer for each in searches for layer in self._deployers(each)])

    def layer_in(self, folder: str) -> Layer | None:
        """Return the kustomization in a folder, having read it and those that it lists."""
        waiting = [folder]
        while waiting:
            if (each := waiting.pop()) not in self._layers and (path := kustomization_in(each)):
                layer = self._layers[each] = read_layer(path, self.library)
                waiting += (*layer.resources, *layer.components)
        return self._layers.get(folder)

    def builds_by(self, layer: Layer) -> list[Build]:
        """Return a build for each file that a layer takes in."""
        if layer not in self._builds:
            self._builds[layer] = []  # kustomize refuses a cycle.
            self._builds[layer] = list(self._assemble(layer))
        return self._builds[layer]

    def builds_of(self, file: str) -> Sequence[Build]:
        """Return the builds of a file, each after its parent."""
        return self._by_file.get(file, ())

    @property
    def files(self) -> Iterable[str]:
        """The real path of each file that something builds."""
        return self._by_file

    def is_deployed(self, build: Build) -> bool:
        """Whether a build seems to be used as it is. One that lists a file and is taken in by others is a base."""
        is_overlay = build.parent is not None and build.home.is_forced and build not in self._extended
        return is_overlay or build not in self._parents

    def homes_of(self, builds: Iterable[Build]) -> list[Home]:
        """Return the namespaces of those of some builds that are deployed."""
        return list(dict.fromkeys(each.home for each in builds if self.is_deployed(each) and not each.layer.is_skipped))

    def _index(self, deploying: Sequence[Layer]) -> None:
        for layer in deploying:
            for folder in (*layer.resources, *layer.components):
                self.layer_in(folder)
        self.layers = [*self._layers.values(), *deploying]
        builds = [build for layer in self.layers if not layer.is_component for build in self.builds_by(layer)]
        self._parents = {each.parent for each in builds}
        self._extended = {each.parent for each in builds if each.layer.extends}
        self._by_file: dict[str, list[Build]] = defaultdict(list)
        for build in sorted(builds, key=lambda each: len(each.lineage)):
            self._by_file[build.file].append(build)

    def _deployers(self, nearby: Nearby) -> Iterator[Layer]:
        # A patch on a Flux Kustomization or an Application can look like one, and deploys nothing.
        listed = {path for layer in self._layers.values() for path in layer.resources}
        patches = {path for layer in self.layers for path in layer.files} - listed
        reader = deployers.Deployers(nearby, self.library, self._layers, patches)
        for piece, found in (each for group, kind in DEPLOYERS for each in nearby.held(group, kind)):
            if (file := os.path.realpath(piece.given.source.name)) in patches:
                continue
            builds = filter(self.is_deployed, self.builds_of(file))
            variants: dict[str, Data] = {}
            for built in [trace(found.data, each.steps).obj for each in builds] or [found.data]:
                variants.setdefault(repr((built or found.data).get("spec")), built or found.data)
            for data in variants.values():
                yield from reader.read(Spot(piece, found.route), data)

    def _assemble(self, layer: Layer) -> Iterator[Build]:
        parts: list[Layer] = []
        program = list(self._program(layer, parts))
        extended = {(each.file, each.parent): each for each in self.builds_by(layer.extends)} if layer.extends else {}
        following: tuple[Step, ...] = ()
        found = []
        for item in reversed(program):
            if not isinstance(item, _Included):
                following = (item, *following)
                continue
            inner = self._layers.get(item.path)
            for taken in reversed(self.builds_by(inner)) if inner else [None]:
                file, steps = (taken.file, taken.steps + following) if taken else (item.path, following)
                parent = extended.get((file, taken), taken)
                found.append(Build(file=file, layer=layer, parent=parent, steps=steps, parts=tuple(parts)))
        return reversed(found)

    def _program(self, layer: Layer, parts: list[Layer], above: tuple[Layer, ...] = ()) -> Iterator[_Included | Step]:
        """Yield what a layer takes in and does, in order, with each component's own in its place."""
        together = [layer.extends, layer] if layer.extends else [layer]
        parts += together
        yield from (_Included(path) for each in together for path in each.resources)
        for path in (path for each in together for path in each.components):
            if (component := self._layers.get(path)) and component not in (*above, layer):
                yield from self._program(component, parts, (*above, layer))
        yield from (step for each in together for step in each.patches)
        yield from (step for each in together for step in each.later)
