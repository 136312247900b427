"""Each object of a file, in each build of that file."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import suppress
from typing import Any

from placer.diagnostics.errors import PlacerError
from placer.diagnostics.locations import Location, Route
from placer.inventory.documents import sole_kind
from placer.inventory.inputs import Input, Piece
from placer.kube.objects import Found, Identity, identify
from placer.kube.paths import as_map, get
from placer.kustomize.layers import Layer
from placer.kustomize.steps import Data, End, Patch
from placer.kustomize.tracing import Drafts, Trace, trace
from placer.kustomize.tree import Build, Tree
from placer.records import NamedTuple, cached_property, dataclass

_BULKY = ("ConfigMap", "CustomResourceDefinition", "Secret")
"""These hold no pods, and most of the bytes."""


class Place(NamedTuple):
    """Where a document is."""

    file: str
    """The real path."""
    offset: int


@dataclass(frozen=True, kw_only=True, eq=False)
class Base:
    """An object as its file has it."""

    place: Place
    piece: Piece
    found: Found
    edited: Data
    """What it is about to become."""

    def locate(self, route: Route = ()) -> Location:
        """Return where a route in it is."""
        return self.piece.locate(self.found, route)


@dataclass(frozen=True, kw_only=True, eq=False)
class Case:
    """One object in one build."""

    base: Base
    build: Build

    @cached_property
    def before(self) -> Trace:
        """What the build gives with the files as they are."""
        return trace(self.base.found.data, self.build.steps)

    def locate(self, route: Route = ()) -> Location:
        """Return where a route in the built object is written: in the last patch that sets it, or in the base."""
        hit = next((each for each in reversed(self.before.hits) if route and each.writes(route)), None)
        return hit.locate(route) if hit else self.base.locate(route)

    def now(self, drafts: Drafts) -> Trace:
        """Return what it gives once the base is edited and the patches are as drafted."""
        return trace(self.base.edited, self.build.steps, drafts) if self._meets(drafts) else self._as_written

    @cached_property
    def _as_written(self) -> Trace:
        is_edited = self.base.edited != self.base.found.data
        return trace(self.base.edited, self.build.steps) if is_edited else self.before

    def _meets(self, drafts: Drafts) -> bool:
        steps = self.build.steps if drafts.changed or drafts.added else ()
        return any(
            (isinstance(each, Patch) and each.text in drafts.changed)
            or (isinstance(each, End) and each in drafts.added)
            for each in steps
        )


class Cases:
    """Makes each case once."""

    def __init__(self, tree: Tree, edited: Mapping[Place, Any]) -> None:
        self.tree = tree
        self._edited = edited
        self._bases: dict[str, list[Base]] = {}
        self._cases: dict[Build, list[Case]] = {}
        self._unseen: dict[Layer, bool] = {}
        self.unread: list[PlacerError] = []

    def bases_in(self, file: str) -> Sequence[Base]:
        """Return the objects in a file."""
        if file not in self._bases:
            bases = self._bases[file] = []
            try:
                bases += self._read(file)
            except PlacerError as error:
                self.unread.append(error)
        return self._bases[file]

    def of(self, build: Build) -> Sequence[Case]:
        """Return a case for each object in a build's file, in the order of `bases_in`."""
        if build not in self._cases:
            self._cases[build] = [Case(base=base, build=build) for base in self.bases_in(build.file)]
        return self._cases[build]

    def has_unseen(self, layer: Layer) -> bool:
        """Whether a layer builds objects that are in no file here."""
        if layer not in self._unseen:
            self._unseen[layer] = False
            inner = (self.tree.layer_in(path) for path in (*layer.resources, *layer.components))
            self._unseen[layer] = bool(layer.unseen) or any(map(self.has_unseen, filter(None, [layer.extends, *inner])))
        return self._unseen[layer]

    def strays(self, layer: Layer, is_wanted: Callable[[Identity], bool]) -> Iterator[tuple[Location, Identity]]:
        """Yield a layer's patches that name a wanted object, and meet none. kustomize would refuse them."""
        builds = self.tree.builds_by(layer)
        steps = dict.fromkeys(
            step for build in builds for step in build.steps if isinstance(step, Patch) and build.owns(step)
        )
        for step in (each for each in steps if each.target is None and not self.has_unseen(layer)):
            with suppress(PlacerError):  # Each trace reports it.
                for number, identity in enumerate(identify(as_map(each)) for each in step.text.patches):
                    if is_wanted(identity) and not self._meets(builds, step, number, identity.kind):
                        yield step.text.locate(number), identity

    def _meets(self, builds: Sequence[Build], step: Patch, number: int, kind: str) -> bool:
        traces = (case.before for build in builds for case in self.of(build) if case.base.found.identity.kind == kind)
        return any(
            each.obstacle or any(hit.step is step and hit.number == number for hit in each.hits) for each in traces
        )

    def _read(self, file: str) -> Iterator[Base]:
        for piece in Input(source=self.tree.library.source(file)).pieces():
            if (sole := sole_kind(piece.chunk)) and sole.kind in _BULKY:
                continue
            place = Place(file, piece.chunk.offset)
            document = self._edited.get(place, piece.document.data)
            for found in piece.objects():
                yield Base(place=place, piece=piece, found=found, edited=get(document, found.route))
