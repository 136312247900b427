"""Find the patches in placer-patches.yaml that hide what their bases have gained."""

from __future__ import annotations

import os
from collections.abc import Callable, Iterator, Sequence
from contextlib import suppress

from placer.checks import stale_patch
from placer.checks.model import Finding
from placer.diagnostics.errors import FieldError, PlacerError, Shortfall
from placer.diagnostics.locations import Location
from placer.diagnostics.notes import Note
from placer.engine.kustomize.patching import objects_in, without_patches
from placer.engine.kustomize.walking import has_own_patches
from placer.engine.pipeline import Run, Stage
from placer.kube.paths import get
from placer.kustomize import output, own
from placer.kustomize.cases import Case
from placer.kustomize.layers import Layer
from placer.kustomize.texts import pieces_of
from placer.profile.model import Profile
from placer.yamltext.source import Source


def in_cases(cases: Sequence[Case], profile: Profile) -> Iterator[Finding]:
    """Yield a finding for each such patch in the builds that placer works out itself."""
    for case in cases:
        for hit in case.before.hits:
            if hit.after and case.build.owns(hit.step) and os.path.basename(hit.step.text.file) == own.NAME:
                with suppress(FieldError):  # The build itself is reported for that.
                    overlay = case.build.layer.name
                    yield from stale_patch.check(hit.before, hit.after, profile, where=hit.locate(), overlay=overlay)


def tell(run: Run, finding: Finding, *, strict: bool) -> None:
    """Report one in a command that edits."""
    message = f"{finding.message}; {finding.fix}"
    if strict:
        run.errors.append(Shortfall(message, finding.where))
    else:
        run.messages.append(Note(message, finding.where, warning=True))


class Staleness(Stage):
    """Compare a real build with one that lacks the patches."""

    def __init__(
        self, origin: output.Output, built: Source, profile: Profile, run: Run, report: Callable[[Finding], None]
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

    def _layers(self) -> list[Layer]:
        """Return the kustomization that was built, and each that it takes in from this machine."""
        layers = [self._origin.layer]
        for layer in layers:
            inner = filter(None, map(self._origin.tree.layer_in, layer.resources))
            layers += [each for each in dict.fromkeys(inner) if each not in layers]
        return layers

    def _findings(self, layer: Layer) -> Iterator[Finding]:
        source = self._origin.tree.library.source(os.path.realpath(os.path.join(layer.name, own.NAME)))
        documents = [piece.document for piece in pieces_of(source)]
        built = objects_in(self._built if layer is self._origin.layer else output.build(layer.name))
        for identity, old in without_patches(layer).items():
            target = own.target_of(old)
            places = (each.locate(("patch",)) for each in documents if get(each.data, ("target",)) == target)
            where = next(places, Location(source.name))
            with suppress(FieldError):  # The build itself is reported for that.
                new = built.get(identity, old)
                yield from stale_patch.check(old, new, self._profile, where=where, overlay=layer.name)
