"""The stages that follow each workload into the overlays that build it.

The code that does the work is slow to import, so it is loaded only if there are kustomizations.
"""

from __future__ import annotations

from collections.abc import Callable, Sequence
from typing import TYPE_CHECKING, cast

from placer.inventory.objects import Inventory
from placer.pipeline.driver import Run, Stage
from placer.profile.model import Profile

if TYPE_CHECKING:
    from placer.pipeline.review import Review
    from placer.plan.planner import Planner
    from placer.sources.kustomize.kustomized import KustomizedInput


def _arranged(inventory: Inventory) -> KustomizedInput | None:
    return next((cast("KustomizedInput", each) for each in inventory.inputs if each.is_arranged), None)


def homing(inventory: Inventory) -> list[Stage]:
    """Return the stages that give workloads their namespaces. They go last in the selection."""
    if _arranged(inventory):
        from placer.sources.kustomize.namespaces import ResolveNamespace

        return [ResolveNamespace(inventory)]
    return []


def deciding(inventory: Inventory, planner: Planner) -> list[Stage]:
    """Return the stages that choose among several namespaces. They go right before planning."""
    if _arranged(inventory):
        from placer.sources.kustomize.namespaces import ChooseNamespace

        return [ChooseNamespace(inventory, planner)]
    return []


def keeping(
    inventory: Inventory, profile: Profile, run: Run, planning: Callable[[Run], Sequence[Stage]]
) -> list[Stage]:
    """Return the stages that carry edits into patches. They go after splicing; `planning` makes those before it."""
    given = _arranged(inventory)
    if given and given.tree:
        from placer.sources.kustomize.overlay_patches import PatchOverlays

        return [PatchOverlays(inventory, profile, run, planning)]
    if given and given.output:
        from placer.sources.kustomize.build_patches import FindStalePatches, PatchBuild

        staleness = FindStalePatches(given.output, given.source, profile, run, run.messages.append)
        return [staleness, PatchBuild(given.output, run)] if given.output.is_patched else [staleness]
    return []


def judging(review: Review, stages: Callable[[Review], Sequence[Stage]]) -> list[Stage]:
    """Return the stages that judge what overlays build. They go after those that `stages` makes."""
    if (given := _arranged(review.context.inventory)) and given.tree:
        from placer.sources.kustomize.overlay_checks import CheckOverlays

        return [CheckOverlays(review, stages)]
    if given and given.output:
        from placer.sources.kustomize.build_patches import FindStalePatches

        return [
            FindStalePatches(given.output, given.source, review.context.profile, review.run, review.findings.append)
        ]
    return []


def showing(inventory: Inventory, profile: Profile, stages: Callable[[Run], Sequence[Stage]]) -> list[Stage]:
    """Return the stages that pass what overlays build through those that `stages` makes."""
    if (given := _arranged(inventory)) and given.tree:
        from placer.sources.kustomize.overlays import SurveyOverlays

        return [SurveyOverlays(inventory, profile, stages(Run()))]
    return []
