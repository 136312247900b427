"""The words for statuses and reasons."""

from __future__ import annotations

from placer.plan.planner import Status

STATUSES = {
    Status.PLACED: "placed",
    Status.UNCHANGED: "already placed",
    Status.UNMATCHED: "matched no rule",
    Status.UNCONCERNED: "not in that pool",
    Status.SKIPPED: "skipped",
    Status.KEPT: "kept despite a conflict",
    Status.LEFT: "left alone",
    Status.UNPLACEABLE: "could not be placed",
    Status.CONFLICT: "in conflict",
}
