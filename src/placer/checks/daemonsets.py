"""Checks of the nodes that a DaemonSet covers."""

from __future__ import annotations

from collections.abc import Iterator

from placer.checks.fixes import Repair
from placer.checks.framework import Check, CheckContext, CheckedWorkload, Problem
from placer.core.findings import Severity
from placer.kube.affinity import Requirement
from placer.kube.pod_spec_paths import TOLERATIONS
from placer.kube.taints import COMPUTE_TYPE, FARGATE, Fit, Taint

# A DaemonSet that a taint keeps off nodes that it selects.


def check_daemonset_gap(subject: CheckedWorkload, context: CheckContext) -> Iterator[Problem]:
    """Report all such pools together, but no retired one. With none left at all, it is `unschedulable` instead."""
    if not subject.workload.is_daemon or subject.verdicts.fit is Fit.BLOCKED:
        return
    gaps: dict[str, list[Taint]] = {}
    for name, verdict in subject.verdicts.items():
        if (pool := context.profile.pools.get(name)) and pool.is_retired:
            continue
        is_selected = all(each.taint or (each.is_about_size and each.fit is Fit.UNKNOWN) for each in verdict.reasons)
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


# A DaemonSet that tolerates Fargate's nodes, which cannot run it.


def check_daemonset_on_fargate(subject: CheckedWorkload, context: CheckContext) -> Iterator[Problem]:
    """The controller makes a pod for each node that passes the taints and labels, whether or not it has room."""
    if not subject.workload.is_daemon:
        return
    for name, verdict in subject.verdicts.items():
        is_kept_off = any(each.fit is Fit.BLOCKED and not each.is_about_size for each in verdict.reasons)
        if not is_kept_off and any(taint.is_fargate for taint in context.targets[name].taints):
            message = f"it tolerates Fargate's taint, so it leaves a Pending pod on each Fargate node, as in {name}"
            fix = Repair(subject.workload).require((Requirement(COMPUTE_TYPE, "NotIn", (FARGATE,)),)).fix()
            yield Problem(subject.route_to(TOLERATIONS), message, fix.text, fixes=[fix])
            return


DAEMONSET_GAP = Check(
    id="daemonset-gap",
    severity=Severity.WARNING,
    summary="A taint keeps a DaemonSet off nodes that it selects.",
    on_workload=check_daemonset_gap,
)


DAEMONSET_ON_FARGATE = Check(
    id="daemonset-on-fargate",
    severity=Severity.WARNING,
    summary="A DaemonSet tolerates Fargate's nodes, which cannot run it.",
    on_workload=check_daemonset_on_fargate,
)
