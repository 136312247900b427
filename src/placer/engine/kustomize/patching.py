"""The stage that turns the edits to a real build into placer-patches.yaml, and tries that in a real build."""

from __future__ import annotations

import os
from collections.abc import Iterator

from placer.charts.differences import differing
from placer.diagnostics.errors import PlacerError
from placer.diagnostics.locations import Location, dotted
from placer.diagnostics.notes import Note
from placer.edits import Edit, Remove, applied
from placer.engine.pipeline import Rewrite, Run, Stage, Unit
from placer.kube.objects import Identity, identify, objects
from placer.kustomize import output, own
from placer.kustomize.layers import Layer
from placer.kustomize.steps import Data
from placer.kustomize.texts import pieces_of, written
from placer.yamltext.source import Source

Objects = dict[Identity, Data]


class Patching(Stage):
    """Put changes to the kustomization's folder in place of the run's rewrite of its output."""

    def __init__(self, origin: output.Output, run: Run) -> None:
        self._layer = origin.layer
        self._library = origin.tree.library
        self._run = run
        self._placed: Objects = {}

    def take(self, unit: Unit) -> None:
        if unit.edits:
            data = applied(unit.piece.document.data, unit.edits)
            self._placed.update((each.identity, each.data) for each in objects(data))

    def finish(self) -> None:
        run = self._run
        built, run.rewrites = run.rewrites[0].source, []
        if self._placed and not run.errors:
            try:
                run.rewrites = self._rewrites(objects_in(built))
            except PlacerError as error:
                run.errors.append(error)

    def _rewrites(self, built: Objects) -> list[Rewrite]:
        layer = self._layer
        present, listing = own.present(layer, self._library), own.listing(layer)
        # The file is written afresh, as the difference from a build without it.
        bare = built if listing else without_patches(layer)
        wanted = {**built, **self._placed}
        patches = [
            (own.target_of(old), own.patch_between(old, wanted[identity]))
            for identity, old in bare.items()
            if identity in wanted and next(differing(old, wanted[identity]), None) is not None
        ]
        splice = own.ending_with(present, "".join(own.documents(patches)), keeps_the_rest=False)
        rewrites = [Rewrite(present, [splice]), _kustomization(layer, listing if patches else _unlisting(layer))]
        if not patches:
            self._run.messages.append(Note("no patch is left in it, so you can delete it", Location(present.name)))
        # What differs between any two builds, such as a chart's random password, says nothing of the patches.
        faults = list(_faults(_built(layer, *rewrites), wanted))
        if faults:
            unsteady = set(_faults(objects_in(output.build(layer.name)), built))
            faults = [each for each in faults if each not in unsteady]
        if faults:
            identity, path = faults[0]
            message = (
                f"a build with placer's patches does not give the planned {path or 'object'}, so nothing was changed; "
                f"pipe `placer apply -k {layer.name}` to kubectl instead"
            )
            raise PlacerError(message, layer.spot.where._replace(subject=str(identity)))
        return rewrites


def without_patches(layer: Layer) -> Objects:
    """Build a kustomization as if it did not list placer's file."""
    return _built(layer, _kustomization(layer, _unlisting(layer)))


def _unlisting(layer: Layer) -> list[Edit]:
    index = own.position(layer)
    is_alone = len(layer.spot.at("transformers").value or ()) == 1
    return [] if index is None else [Remove(("transformers",) if is_alone else ("transformers", index))]


def _kustomization(layer: Layer, edits: list[Edit]) -> Rewrite:
    piece = layer.spot.piece
    return Rewrite(piece.given.source, written({}, {piece: edits}).get(piece.given.source, []))


def _built(layer: Layer, *rewrites: Rewrite) -> Objects:
    files = {os.path.basename(source.name): source.saved(splices) for source, splices, _ in rewrites}
    return objects_in(output.build_with(layer.name, files))


def objects_in(source: Source) -> Objects:
    """Return the objects that a build printed."""
    return {identify(found.data): found.data for piece in pieces_of(source) for found in piece.objects()}


def _faults(actual: Objects, wanted: Objects) -> Iterator[tuple[Identity, str]]:
    for identity in {**wanted, **actual}:
        yield from ((identity, dotted(route)) for route in differing(actual.get(identity), wanted.get(identity)))
