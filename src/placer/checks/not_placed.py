"""A workload that `apply` would still change."""

from __future__ import annotations

from collections.abc import Iterator

from placer.checks.model import Problem, Scene, Subject
from placer.plan.planner import Status


def check(subject: Subject, _: Scene) -> Iterator[Problem]:
    """Say what `apply` would do, or why it would refuse."""
    placement = subject.placement
    if placement is None or not placement.choice.pools:
        return
    if placement.status is Status.CONFLICT and placement.conflict:
        conflict = placement.conflict
        yield Problem(conflict.route, f"`placer apply` would stop at a {conflict.problem}", conflict.advice)
    elif placement.changes:
        choice = placement.choice
        reasons = "; ".join(dict.fromkeys(change.reason for change in placement.changes))
        message = f"it belongs in {' or '.join(choice.names)}, chosen by {choice.source}, but has yet to {reasons}"
        yield Problem(subject.workload.route, message, "run `placer apply -i` on this file")
