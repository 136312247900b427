"""The stages for `-k`, which place a real build through placer-patches.yaml."""

from __future__ import annotations

import os
from collections.abc import Callable, Iterator, Sequence
from contextlib import suppress

from msgspec.structs import replace

from placer.checks.overlays import check_stale_patch
from placer.core.edits import Edit, Remove, applied
from placer.core.errors import FieldError, PlacerError
from placer.core.findings import Finding
from placer.core.locations import Location, ResourceId, dotted
from placer.kube.objects import objects
from placer.kube.paths import get
from placer.pipeline.driver import DocumentState, Rewrite, Run, Stage
from placer.profile.model import Profile
from placer.sources.helm.differences import differing
from placer.sources.kustomize import build_output, placer_patches
from placer.sources.kustomize.build_output import BuiltObjects, objects_in
from placer.sources.kustomize.builds import BuiltResource
from placer.sources.kustomize.kustomization import Kustomization
from placer.sources.kustomize.overlays import has_own_patches
from placer.sources.kustomize.patch_files import pieces_of, written
from placer.sources.kustomize.patches import PatchTarget
from placer.yamltext.source import Source

# The stage that turns the edits to a real build into placer-patches.yaml, and tries that in a real build.


class PatchBuild(Stage):
    """Put changes to the kustomization's folder in place of the run's rewrite of its output."""

    def __init__(self, origin: build_output.BuildOutput, run: Run) -> None:
        self._layer = origin.layer
        self._library = origin.tree.library
        self._run = run
        self._placed: BuiltObjects = {}

    def take(self, unit: DocumentState) -> None:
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

    def _rewrites(self, built: BuiltObjects) -> list[Rewrite]:
        layer = self._layer
        present, listing = placer_patches.present(layer, self._library), placer_patches.listing(layer)
        # The file is written afresh, as the difference from a build without it.
        bare = built if listing else without_patches(layer)
        wanted = {**built, **self._placed}
        patches = [
            (PatchTarget.naming(identity), placer_patches.patch_between(old, wanted[identity]))
            for identity, old in bare.items()
            if identity in wanted and next(differing(old, wanted[identity]), None) is not None
        ]
        splice = placer_patches.ending_with(present, "".join(placer_patches.documents(patches)), keeps_the_rest=False)
        rewrites = [Rewrite(present, [splice]), _kustomization(layer, listing if patches else _unlisting(layer))]
        if not patches:
            self._run.messages.append(Finding("no patch is left in it, so you can delete it", Location(present.name)))
        # What differs between any two builds, such as a chart's random password, says nothing of the patches.
        faults = list(_faults(_built(layer, *rewrites), wanted))
        if faults:
            unsteady = set(_faults(objects_in(build_output.build(layer.name)), built))
            faults = [each for each in faults if each not in unsteady]
        if faults:
            identity, path = faults[0]
            message = (
                f"a build with placer's patches does not give the planned {path or 'object'}, so nothing was changed; "
                f"pipe `placer apply -k {layer.name}` to kubectl instead"
            )
            raise PlacerError(message, replace(layer.spot.where, subject=str(identity)))
        return rewrites


def without_patches(layer: Kustomization) -> BuiltObjects:
    """Build a kustomization as if it did not list placer's file."""
    return _built(layer, _kustomization(layer, _unlisting(layer)))


def _unlisting(layer: Kustomization) -> list[Edit]:
    index = placer_patches.position(layer)
    is_alone = len(layer.spot.at("transformers").value or ()) == 1
    return [] if index is None else [Remove(("transformers",) if is_alone else ("transformers", index))]


def _kustomization(layer: Kustomization, edits: list[Edit]) -> Rewrite:
    piece = layer.spot.piece
    return Rewrite(piece.given.source, written({}, {piece: edits}).get(piece.given.source, []))


def _built(layer: Kustomization, *rewrites: Rewrite) -> BuiltObjects:
    files = {os.path.basename(source.name): source.saved(splices) for source, splices, _ in rewrites}
    return objects_in(build_output.build_with(layer.name, files))


def _faults(actual: BuiltObjects, wanted: BuiltObjects) -> Iterator[tuple[ResourceId, str]]:
    for identity in {**wanted, **actual}:
        yield from ((identity, dotted(route)) for route in differing(actual.get(identity), wanted.get(identity)))


# Find the patches in placer-patches.yaml that hide what their bases have gained.


def in_cases(cases: Sequence[BuiltResource], profile: Profile) -> Iterator[Finding]:
    """Yield a finding for each such patch in the builds that placer works out itself."""
    for case in cases:
        for hit in case.before.hits:
            if hit.after and case.build.owns(hit.step) and os.path.basename(hit.step.text.file) == placer_patches.NAME:
                with suppress(FieldError):  # The build itself is reported for that.
                    overlay = case.build.layer.name
                    yield from check_stale_patch(hit.before, hit.after, profile, where=hit.locate(), overlay=overlay)


class FindStalePatches(Stage):
    """Compare a real build with one that lacks the patches."""

    def __init__(
        self,
        origin: build_output.BuildOutput,
        built: Source,
        profile: Profile,
        run: Run,
        report: Callable[[Finding], None],
    ) -> None:
        self._origin = origin
        self._built = built
        self._profile = profile
        self._run = run
        self._report = report

    def finish(self) -> None:
        for layer in () if self._run.errors else filter(has_own_patches, self._layers()):
            try:
                for finding in self._findings(layer):
                    self._report(finding)
            except PlacerError as error:
                self._run.errors.append(error)

    def _layers(self) -> list[Kustomization]:
        """Return the kustomization that was built, and each that it takes in from this machine."""
        layers = [self._origin.layer]
        for layer in layers:
            inner = filter(None, map(self._origin.tree.layer_in, layer.resources))
            layers += [each for each in dict.fromkeys(inner) if each not in layers]
        return layers

    def _findings(self, layer: Kustomization) -> Iterator[Finding]:
        source = self._origin.tree.library.source(os.path.realpath(os.path.join(layer.name, placer_patches.NAME)))
        documents = [piece.document for piece in pieces_of(source)]
        built = objects_in(self._built if layer is self._origin.layer else build_output.build(layer.name))
        for identity, old in without_patches(layer).items():
            target = PatchTarget.naming(identity).data()
            places = (each.locate(("patch",)) for each in documents if get(each.data, ("target",)) == target)
            where = next(places, Location(source.name))
            with suppress(FieldError):  # The build itself is reported for that.
                new = built.get(identity, old)
                yield from check_stale_patch(old, new, self._profile, where=where, overlay=layer.name)
