"""A workload that `apply` would still change."""

from __future__ import annotations

from collections.abc import Iterator

from placer.checks.model import Cluster, Problem, Subject
from placer.plan.planner import CONFLICT


def check(subject: Subject, _: Cluster) -> Iterator[Problem]:
    """Say what `apply` would do, or why it would refuse."""
    placement = subject.placement
    if placement is None or not placement.choice.pools:
        return
    if placement.status == CONFLICT and placement.conflict:
        problem, _dot, advice = placement.conflict.message.rpartition(". ")
        yield Problem(placement.conflict.route, f"`placer apply` would stop at a {problem}", advice)
    elif placement.changes:
        choice = placement.choice
        reasons = "; ".join(dict.fromkeys(change.reason for change in placement.changes))
        message = f"it belongs in {' or '.join(choice.names)}, chosen by {choice.source}, but has yet to {reasons}"
        yield Problem(subject.workload.route, message, "run `placer apply -i` on this file")
