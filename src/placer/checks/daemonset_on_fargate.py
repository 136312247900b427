"""A DaemonSet that tolerates Fargate's nodes, which cannot run it."""

from __future__ import annotations

from collections.abc import Iterator

from placer.checks.fixes import Repair
from placer.checks.model import Problem, Scene, Subject
from placer.kube.affinity import Requirement
from placer.kube.sites import TOLERATIONS
from placer.kube.taints import COMPUTE_TYPE, FARGATE, Fit
from placer.scheduler.filters import Filter


def check(subject: Subject, scene: Scene) -> Iterator[Problem]:
    """The controller makes a pod for each node that passes the taints and labels, whether or not it has room."""
    if not subject.workload.is_daemon:
        return
    for name, verdict in subject.verdicts.items():
        is_kept_off = any(each.fit is Fit.BLOCKED and each.filter is not Filter.RESOURCE for each in verdict.reasons)
        if not is_kept_off and any(taint.is_fargate for taint in scene.targets[name].taints):
            message = f"it tolerates Fargate's taint, so it leaves a Pending pod on each Fargate node, as in {name}"
            fix = Repair(subject.workload).require((Requirement(COMPUTE_TYPE, "NotIn", (FARGATE,)),)).fix()
            yield Problem(subject.route_to(TOLERATIONS), message, fix.text, fixes=[fix])
            return
