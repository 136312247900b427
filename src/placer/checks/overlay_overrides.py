"""An overlay's patch that takes away the placement of its base."""

from __future__ import annotations

from collections.abc import Callable, Sequence

from placer.checks.model import Check, Finding
from placer.diagnostics.exits import Severity
from placer.diagnostics.locations import Location, Route, dotted
from placer.plan.planner import Placement, Status

ID = "overlay-overrides"
CHECK = Check(id=ID, severity=Severity.ERROR, summary="An overlay's patch replaces the placement in its base.")
"""It compares several builds of one object, so `engine/kustomize/judging.py` runs it."""


def lacks(placement: Placement) -> list[str]:
    """Return what stands between a workload and its pool."""
    if placement.status is Status.CONFLICT and placement.conflict:
        return [placement.conflict.problem]
    return list(dict.fromkeys(change.reason for change in placement.changes))


def undone(before: Sequence[Placement], after: Sequence[Placement], lacking: set[str]) -> Placement | None:
    """Return a workload that a patch leaves in need of something in `lacking`, though its pool stays the same."""
    earlier = {(each.workload.identity, each.workload.route): each for each in before}
    for new in after:
        old = earlier.get((new.workload.identity, new.workload.route))
        if old is None or old.choice.outcome != new.choice.outcome:
            continue
        # A base that has yet to be placed has no placement to replace.
        if new.status is Status.CONFLICT and old.status is not Status.UNCHANGED:
            continue
        if lacking.intersection(lacks(new)).difference(lacks(old)):
            return new
    return None


def finding(placement: Placement, overlay: str, locate: Callable[[Route], Location]) -> Finding:
    """Describe a workload that `undone` returned. `locate` finds a route in the patch."""
    identity, conflict = placement.workload.identity, placement.conflict
    if conflict:
        route, fix = conflict.route, conflict.advice
        effect = f"has a {conflict.problem}"
    else:
        route, fix = placement.changes[0].route, "run `placer apply -i` on this file, which adds that to the patch"
        effect = f"has yet to {'; '.join(lacks(placement))}"
    return Finding(
        id=ID,
        severity=CHECK.severity,
        where=locate(route)._replace(subject=str(identity)),
        identity=identity,
        path=dotted(route[:-1] if route and isinstance(route[-1], int) else route),
        message=f"this patch replaces the placement in its base, so as {overlay} builds it, it {effect}",
        fix=fix,
    )


def unfollowed(where: Location, overlay: str, why: str, advice: str) -> Finding:
    """Describe a step that may override a base, for all that placer can tell."""
    message = f"{overlay} may replace the placement in its base, and placer cannot tell, as {why}"
    return Finding(id=ID, severity=Severity.WARNING, where=where, identity=None, path="", message=message, fix=advice)


def unseen(where: Location, why: str, advice: str) -> Finding:
    """Describe a source of objects that only a real build can read."""
    message = f"{why}, so any workloads in it are not checked"
    return Finding(
        id="needs-rendering",
        severity=Severity.WARNING,
        where=where,
        identity=None,
        path="",
        message=message,
        fix=advice,
    )
