"""The stages that follow each workload into the overlays that build it.

The code that does the work is slow to import, so it is loaded only if there are kustomizations.
"""

from __future__ import annotations

from collections.abc import Callable, Sequence
from functools import partial
from typing import TYPE_CHECKING, cast

from placer.engine.pipeline import Run, Stage
from placer.inventory.objects import Inventory
from placer.profile.model import Profile

if TYPE_CHECKING:
    from placer.engine.judging import Review
    from placer.kustomize.inputs import Arranged
    from placer.plan.planner import Planner


def _arranged(inventory: Inventory) -> Arranged | None:
    return next((cast("Arranged", each) for each in inventory.inputs if each.is_arranged), None)


def homing(inventory: Inventory) -> list[Stage]:
    """Return the stages that give workloads their namespaces. They go last in the selection."""
    if _arranged(inventory):
        from placer.engine.homes import Homing

        return [Homing(inventory)]
    return []


def deciding(inventory: Inventory, planner: Planner) -> list[Stage]:
    """Return the stages that choose among several namespaces. They go right before planning."""
    if _arranged(inventory):
        from placer.engine.homes import Deciding

        return [Deciding(inventory, planner)]
    return []


def keeping(
    inventory: Inventory, profile: Profile, run: Run, planning: Callable[[Run], Sequence[Stage]], *, strict: bool
) -> list[Stage]:
    """Return the stages that carry edits into patches. They go after splicing; `planning` makes those before it."""
    given = _arranged(inventory)
    if given and given.tree:
        from placer.engine.kustomize.keeping import Keeping

        return [Keeping(inventory, profile, run, planning, strict=strict)]
    if given and given.output:
        from placer.engine.kustomize.patching import Patching
        from placer.engine.kustomize.staleness import Staleness, tell

        staleness = Staleness(given.output, given.source, profile, run, partial(tell, run, strict=strict))
        return [staleness, Patching(given.output, run)] if given.output.is_patched else [staleness]
    return []


def judging(review: Review, stages: Callable[[Review], Sequence[Stage]]) -> list[Stage]:
    """Return the stages that judge what overlays build. They go after those that `stages` makes."""
    if (given := _arranged(review.scene.inventory)) and given.tree:
        from placer.engine.kustomize.judging import OverlayJudging

        return [OverlayJudging(review, stages)]
    if given and given.output:
        from placer.engine.kustomize.staleness import Staleness

        return [Staleness(given.output, given.source, review.scene.profile, review.run, review.findings.append)]
    return []


def showing(inventory: Inventory, profile: Profile, stages: Callable[[Run], Sequence[Stage]]) -> list[Stage]:
    """Return the stages that pass what overlays build through those that `stages` makes."""
    if (given := _arranged(inventory)) and given.tree:
        from placer.engine.kustomize.walking import Showing

        return [Showing(inventory, profile, stages(Run()))]
    return []
