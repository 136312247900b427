"""Findings for patches that take away or hide the placement of a base."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Sequence
from typing import Any

from msgspec.structs import replace

from placer.checks.framework import Check
from placer.core.findings import Finding, Severity
from placer.core.locations import Location, Route, dotted
from placer.kube.affinity import Term, read_preferences, read_terms
from placer.kube.objects import identify
from placer.kube.pod_info import own_tolerations
from placer.kube.pod_spec_paths import AFFINITY
from placer.kube.workloads import Workload, workloads
from placer.plan.planner import Placement, Status
from placer.profile.model import Profile

ID = "overlay-overrides"
OVERLAY_OVERRIDES = Check(
    id=ID, severity=Severity.ERROR, summary="An overlay's patch replaces the placement in its base."
)
"""It compares several builds of one object, so `sources/kustomize/overlay_checks.py` runs it."""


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
        severity=OVERLAY_OVERRIDES.severity,
        where=replace(locate(route), subject=str(identity)),
        identity=identity,
        path=dotted(route[:-1] if route and isinstance(route[-1], int) else route),
        message=f"this patch replaces the placement in its base, so as {overlay} builds it, it {effect}",
        fix=fix,
    )


def unfollowed(where: Location, overlay: str, why: str, advice: str) -> Finding:
    """Describe a step that may override a base, for all that placer can tell."""
    message = f"{overlay} may replace the placement in its base, and placer cannot tell, as {why}"
    return Finding(
        id=ID, severity=Severity.WARNING, fails_strict=True, where=where, message=message, fix=advice, gist=why
    )


def unseen(where: Location, why: str, advice: str) -> Finding:
    """Describe a source of objects that only a real build can read."""
    message = f"{why}, so any workloads in it are not checked"
    return Finding(
        id="needs-rendering",
        severity=Severity.WARNING,
        fails_strict=True,
        where=where,
        message=message,
        fix=advice,
        gist=why,
    )


def check_stale_patch(
    before: dict[str, Any], after: dict[str, Any], profile: Profile, *, where: Location, overlay: str
) -> Iterator[Finding]:
    """Compare an object before and after the patch. What concerns a pool does not count, as placer may remove that.

    kustomize replaces a list of tolerations or of affinity terms whole, so a patch that placer wrote repeats the
    base's items, and hides what the base has gained since.
    """
    identity = identify(after)
    sites = profile.sites_of(identity)
    patched = {each.route: each for each in workloads(after, identity, sites)}
    for old in workloads(before, identity, sites):
        new = patched.get(old.route)
        if new and (lost := [*_tolerations(old, new, profile), *_requirements(old, new, profile)]):
            yield Finding(
                id=ID,
                severity=Severity.WARNING,
                fails_strict=True,
                where=replace(where, subject=str(identity)),
                identity=identity,
                path=old.path,
                message=f"this patch hides {' and '.join(dict.fromkeys(lost))} in its base",
                fix=f"add that to the patch, or take the file out of `transformers` in {overlay} and run placer again",
            )


def _tolerations(old: Workload, new: Workload, profile: Profile) -> Iterator[str]:
    kept = own_tolerations(new)
    for toleration in own_tolerations(old):
        is_kept = toleration in kept or any(each.covers(toleration) for each in kept)
        if toleration.key not in profile.pool_keys and not is_kept:
            yield f"the toleration of {toleration}"


def _requirements(old: Workload, new: Workload, profile: Profile) -> Iterator[str]:
    kept = {each for term in _terms(new) for each in term}
    for term in _terms(old):
        # A whole term goes if one of its requirements rules the pool out.
        if profile.pool_keys.isdisjoint(each.key for each in term):
            yield from (f"the affinity for {each}" for each in term if each not in kept)


def _terms(workload: Workload) -> list[Term]:
    affinity = workload.field(AFFINITY)
    return [*(read_terms(affinity) or ()), *read_preferences(affinity)]
