"""Take back the plans that cannot be carried out, such as those for a document that SOPS has encrypted."""

from __future__ import annotations

from dataclasses import replace

from placer.engine.pipeline import Stage, Task, Unit
from placer.inventory import generated
from placer.kube.paths import get
from placer.plan.planner import Plan, Status
from placer.plan.remarks import Level, Remark

_ENCRYPTED = "it is encrypted with SOPS, so any edit would spoil it; move its secrets to a Secret, and decrypt the rest"


def give_up(task: Task, why: str) -> None:
    """Leave a task's object as it is, and say why of each workload that was to change."""
    if task.plan:
        remarks = [Remark(f"not placed: {why}", Level.SHORTFALL)]
        placements = [
            replace(each, status=Status.UNPLACEABLE, changes=(), remarks=remarks) if each.changes else each
            for each in task.plan.placements
        ]
        task.plan = Plan(task.entry.found.data, placements)


class SparingEncrypted(Stage):
    """Drop the edits to an encrypted document, whose checksum covers every value. It goes right after planning."""

    def take(self, unit: Unit) -> None:
        if unit.edits and get(unit.piece.document.data, ("sops", "mac")) is not None:
            unit.edits.clear()
            for task in unit.tasks:
                give_up(task, _ENCRYPTED)


class SparingGenerated(Stage):
    """Drop the edits to a generated file that no kustomization can patch. It goes right after planning."""

    def take(self, unit: Unit) -> None:
        if unit.tasks and generated.is_generated(unit.piece.given.source):
            unit.edits.clear()
            for task in unit.tasks:
                give_up(task, f"{generated.WHY}; list it in a kustomization, or pipe its generator through placer")
