"""The stages for `-k`, which place a real build through placer-patches.yaml."""

from __future__ import annotations

import os
from collections.abc import Callable, Iterator, Sequence
from contextlib import suppress

from msgspec import Struct
from msgspec.structs import replace

from placer.checks.overlays import check_stale_patch
from placer.core.edits import Edit, Remove, applied
from placer.core.errors import FieldError, PlacerError
from placer.core.findings import Finding
from placer.core.locations import Location, ResourceId, dotted
from placer.inventory.inputs import pieces_of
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
from placer.sources.kustomize.patch_files import written
from placer.sources.kustomize.patches import PatchTarget
from placer.yamltext.source_file import SourceFile


class PatchBuild(Stage, Struct):
    """Put changes to the kustomization's folder in place of the run's rewrite of its output."""

    origin: build_output.BuildOutput
    run: Run
    _placed: BuiltObjects = {}

    def take(self, unit: DocumentState) -> None:
        if unit.edits:
            data = applied(unit.piece.document.data, unit.edits)
            self._placed.update((each.identity, each.data) for each in objects(data))

    def finish(self) -> None:
        run = self.run
        built, run.rewrites = run.rewrites[0].source, []
        if self._placed and not run.errors:
            try:
                run.rewrites = self._rewrites(objects_in(built))
            except PlacerError as error:
                run.errors.append(error)

    def _rewrites(self, built: BuiltObjects) -> list[Rewrite]:
        kustomization, library = self.origin.kustomization, self.origin.tree.library
        present, listing = placer_patches.present(kustomization, library), placer_patches.listing(kustomization)
        # The file is written afresh, as the difference from a build without it.
        bare = built if listing else without_patches(kustomization)
        wanted = {**built, **self._placed}
        patches = [
            (PatchTarget.naming(identity), placer_patches.patch_between(old, wanted[identity]))
            for identity, old in bare.items()
            if identity in wanted and next(differing(old, wanted[identity]), None) is not None
        ]
        splice = placer_patches.ending_with(present, "".join(placer_patches.documents(patches)), keeps_the_rest=False)
        rewrites = [
            Rewrite(present, [splice]),
            _kustomization(kustomization, listing if patches else _unlisting(kustomization)),
        ]
        if not patches:
            self.run.messages.append(Finding("no patch is left in it, so you can delete it", Location(present.name)))
        # What differs between any two builds, such as a chart's random password, says nothing of the patches.
        faults = list(_faults(_built(kustomization, *rewrites), wanted))
        if faults:
            unsteady = set(_faults(objects_in(build_output.build(kustomization.name)), built))
            faults = [each for each in faults if each not in unsteady]
        if faults:
            identity, path = faults[0]
            message = (
                f"a build with placer's patches does not give the planned {path or 'object'}, so nothing was changed; "
                f"pipe `placer apply -k {kustomization.name}` to kubectl instead"
            )
            raise PlacerError(message, replace(kustomization.position.where, subject=str(identity)))
        return rewrites


def without_patches(kustomization: Kustomization) -> BuiltObjects:
    """Build a kustomization as if it did not list placer's file."""
    return _built(kustomization, _kustomization(kustomization, _unlisting(kustomization)))


def _unlisting(kustomization: Kustomization) -> list[Edit]:
    index = placer_patches.position(kustomization)
    at = kustomization.position.at("transformers")
    return [] if index is None else [Remove(at.route if len(at.value) == 1 else (*at.route, index))]


def _kustomization(kustomization: Kustomization, edits: list[Edit]) -> Rewrite:
    piece = kustomization.position.piece
    return Rewrite(piece.given.source, written({}, {piece: edits}).get(piece.given.source, []))


def _built(kustomization: Kustomization, *rewrites: Rewrite) -> BuiltObjects:
    files = {os.path.basename(each.source.name): each.source.saved(each.splices) for each in rewrites}
    return objects_in(build_output.build_with(kustomization.name, files))


def _faults(actual: BuiltObjects, wanted: BuiltObjects) -> Iterator[tuple[ResourceId, str]]:
    for identity in {**wanted, **actual}:
        yield from ((identity, dotted(route)) for route in differing(actual.get(identity), wanted.get(identity)))


# Find the patches in placer-patches.yaml that hide what their bases have gained.


def in_resources(resources: Sequence[BuiltResource], profile: Profile) -> Iterator[Finding]:
    """Yield a finding for each such patch in the builds that placer works out itself."""
    for resource in resources:
        for hit in resource.before.hits:
            is_placers = os.path.basename(hit.step.text.file) == placer_patches.NAME
            if is_placers and hit.after and resource.build.owns(hit.step):
                with suppress(FieldError):  # The build itself is reported for that.
                    overlay = resource.build.kustomization.name
                    yield from check_stale_patch(hit.before, hit.after, profile, where=hit.locate(), overlay=overlay)


class FindStalePatches(Stage, Struct):
    """Compare a real build with one that lacks the patches."""

    origin: build_output.BuildOutput
    built: SourceFile
    profile: Profile
    run: Run
    report: Callable[[Finding], None]

    def finish(self) -> None:
        for kustomization in () if self.run.errors else filter(has_own_patches, self._kustomizations()):
            try:
                for finding in self._findings(kustomization):
                    self.report(finding)
            except PlacerError as error:
                self.run.errors.append(error)

    def _kustomizations(self) -> list[Kustomization]:
        """Return the kustomization that was built, and each that it takes in from this machine."""
        kustomizations = [self.origin.kustomization]
        for kustomization in kustomizations:
            inner = filter(None, map(self.origin.tree.kustomization_in, kustomization.resources))
            kustomizations += [each for each in dict.fromkeys(inner) if each not in kustomizations]
        return kustomizations

    def _findings(self, kustomization: Kustomization) -> Iterator[Finding]:
        path = os.path.realpath(os.path.join(kustomization.name, placer_patches.NAME))
        source = self.origin.tree.library.source(path)
        documents = [piece.document for piece in pieces_of(source)]
        built = objects_in(
            self.built if kustomization is self.origin.kustomization else build_output.build(kustomization.name)
        )
        for identity, old in without_patches(kustomization).items():
            target = PatchTarget.naming(identity).data()
            places = (each.locate(("patch",)) for each in documents if get(each.data, ("target",)) == target)
            where = next(places, Location(source.name))
            with suppress(FieldError):  # The build itself is reported for that.
                new = built.get(identity, old)
                yield from check_stale_patch(old, new, self.profile, where=where, overlay=kustomization.name)
