"""The stages of `apply`."""

from __future__ import annotations

from functools import partial

from placer.inventory.objects import Inventory
from placer.pipeline.driver import Progress, Run, Stage, drive
from placer.pipeline.registry import ChooseInSources, WriteBack, openers
from placer.pipeline.selection import selection
from placer.pipeline.stages import (
    CountResults,
    PlanWorkloads,
    SkipEncrypted,
    SkipGenerated,
    SpliceEdits,
    UnrenderedCharts,
)
from placer.plan.planner import Planner


def _planning(
    inventory: Inventory, planner: Planner, run: Run, *, keep_plans: bool, edits_files: bool = False
) -> list[Stage]:
    planner.require_work()
    return [
        *selection(inventory, planner.profile, run),
        ChooseInSources(planner),
        PlanWorkloads(planner),
        SkipEncrypted(),
        *([SkipGenerated()] if edits_files else []),
        WriteBack(),
        CountResults(planner.profile, run, keep_plans=keep_plans),
        UnrenderedCharts(inventory, run),
    ]


def rewrite(
    inventory: Inventory,
    planner: Planner,
    *,
    strict: bool = False,
    keep_plans: bool = False,
    edits_files: bool = False,
    progress: Progress | None = None,
) -> Run:
    """Plan and splice every input, or raise with everything that is wrong."""
    run = Run()
    stages = [
        *_planning(inventory, planner, run, keep_plans=keep_plans, edits_files=edits_files),
        SpliceEdits(run),
    ]
    again = partial(_planning, inventory, planner, keep_plans=False)
    for source in openers(inventory, planner.profile, run):
        stages += source.rewrite_stages(again)
    drive(inventory, stages, run, progress)
    run.raise_errors(strict=strict)
    return run


def plan_only(inventory: Inventory, planner: Planner) -> Run:
    """Plan inputs that have no text to splice."""
    run = Run()
    drive(inventory, _planning(inventory, planner, run, keep_plans=True), run)
    run.raise_errors()
    return run
