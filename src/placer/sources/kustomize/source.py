"""kustomize as a source: it gives workloads their namespaces, and follows them into the overlays that build them."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from functools import cached_property
from typing import TYPE_CHECKING

from placer.core.findings import Finding
from placer.kube.objects import KubeObject
from placer.pipeline.driver import DocumentState, Run, Stage
from placer.pipeline.registry import InputRequest, Purpose, Source
from placer.plan.planner import Planner
from placer.sources.kustomize import overlays
from placer.sources.kustomize.build_patches import FindStalePatches, PatchBuild
from placer.sources.kustomize.overlay_patches import PatchOverlays
from placer.sources.kustomize.overlays import (
    KustomizedInput,
    NamespaceChooser,
    OverlayStage,
    SurveyOverlays,
    resolve_namespace,
)

if TYPE_CHECKING:
    from placer.pipeline.review import Review


class KustomizeSource(Source):
    """The kustomizations around some files, or the one that `-k` builds. Its edits go back into patches."""

    @classmethod
    def open(cls, request: InputRequest, name: str, /) -> None:
        if request.kustomization is not None:
            request.inputs = [overlays.built(request.kustomization, request, name)]
            return
        request.inputs = overlays.arranged(request, name)
        if request.purpose is Purpose.RELEASE:
            request.notes += overlays.unbuilt(request.inputs)

    @cached_property
    def _given(self) -> KustomizedInput:
        return next(each for each in self.inventory.inputs if isinstance(each, KustomizedInput))

    def expand(self, unit: DocumentState, _objects: Sequence[KubeObject], /) -> None:
        resolve_namespace(unit, self.inventory)

    def choose(self, unit: DocumentState, planner: Planner) -> None:
        NamespaceChooser(self.inventory, planner).choose(unit)

    def rewrite_stages(self, planning: Callable[[Run], Sequence[Stage]], /) -> list[Stage]:
        given, run = self._given, self.run
        run.rewrites_belong_together = True
        if not given.output:
            return [PatchOverlays(self.inventory, self.profile, run, planning)]
        staleness = FindStalePatches(given.output, given.source, self.profile, run, run.messages.append)
        return [staleness, PatchBuild(given.output, run)] if given.output.is_patched else [staleness]

    def review_stages(self, review: Review, judging: Callable[[Review], Sequence[Stage]], /) -> list[Stage]:
        if (given := self._given).output:
            return [FindStalePatches(given.output, given.source, self.profile, self.run, review.findings.append)]
        # This loads every check, which `apply` has no use for.
        from placer.sources.kustomize.overlay_checks import CheckOverlays

        return [CheckOverlays(review, judging)]

    def survey_stages(self, looking: Callable[[Run], Sequence[Stage]], /) -> list[Stage]:
        return [] if self._given.output else [SurveyOverlays(self.inventory, self.profile, looking(Run()), self.run)]

    def omissions(self) -> list[Finding]:
        return [] if self._given.output else list(OverlayStage(self.inventory, self.profile).omissions())
