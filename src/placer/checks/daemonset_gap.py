"""A DaemonSet that a taint keeps off nodes that it selects."""

from __future__ import annotations

from collections.abc import Iterator

from placer.checks.fixes import Repair
from placer.checks.model import Problem, Scene, Subject
from placer.kube.sites import TOLERATIONS
from placer.kube.taints import Fit, Taint
from placer.scheduler.filters import Filter


def check(subject: Subject, scene: Scene) -> Iterator[Problem]:
    """Report all such pools together, but no retired one. With none left at all, it is `unschedulable` instead."""
    if not subject.workload.is_daemon or subject.verdicts.fit is Fit.BLOCKED:
        return
    gaps: dict[str, list[Taint]] = {}
    for name, verdict in subject.verdicts.items():
        if (pool := scene.profile.pools.get(name)) and pool.is_retired:
            continue
        is_selected = all(
            each.taint or (each.filter is Filter.RESOURCE and each.fit is Fit.UNKNOWN) for each in verdict.reasons
        )
        taints = [each.taint for each in verdict.reasons if each.taint and each.fit is Fit.BLOCKED]
        if (
            is_selected
            and not any(taint.is_fargate for taint in taints)
            and (lasting := [taint for taint in taints if not taint.is_transient])
        ):
            gaps[name] = lasting
    if gaps:
        lines = [f"{name}: tainted {', '.join(map(str, taints))}" for name, taints in gaps.items()]
        message = "\n".join(["it selects nodes that it will not run on", *lines])
        fix = Repair(subject.workload).tolerate(taint for taints in gaps.values() for taint in taints).fix()
        yield Problem(subject.route_to(TOLERATIONS), message, fix.text, fixes=[fix])
