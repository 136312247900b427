"""A pod must tolerate a node's taints. A cordon is one of them, so this is NodeUnschedulable too."""

from __future__ import annotations

from collections.abc import Callable, Hashable, Iterator, Sequence
from typing import TYPE_CHECKING

from placer.kube import quantities
from placer.kube.labels import ARCH, GKE_POOL
from placer.kube.nodes import Node
from placer.kube.pod_info import NodeRequirements
from placer.kube.pod_spec_paths import TOLERATIONS
from placer.kube.taints import CORDON, NO_EXECUTE, NO_SCHEDULE, Fit, Taint, tolerated
from placer.pools.targets import NodeGroup, NodeTemplate, Target
from placer.scheduler.framework import NodePlugin
from placer.scheduler.reasons import Cause, Cost, Reason

if TYPE_CHECKING:
    from placer.scheduler.cycle_state import NearestNode
    from placer.scheduler.fixes import Steps


class TaintToleration(NodePlugin):
    """Compares tolerations with taints."""

    fields = (TOLERATIONS,)

    def judge(self, pod: NodeRequirements, nodes: Target, template: NodeTemplate | NodeGroup) -> Iterator[Reason]:
        for taint in nodes.taints:
            # A pod with nodeName skips the scheduler, and the kubelet heeds NoExecute alone.
            if not taint.blocks or (pod.node_name and taint.effect != NO_EXECUTE):
                continue
            fit = tolerated(taint, pod.tolerations)
            if fit is not Fit.FITS and _is_tolerated_for_it(pod, taint, nodes):
                continue
            if fit is Fit.BLOCKED:
                message = "the nodes are cordoned" if taint == CORDON else f"taint {taint} is not tolerated"
                yield _reason(taint, fit, message)
            elif fit is Fit.UNKNOWN:
                yield _reason(taint, fit, f"its toleration may not cover taint {taint}")

    def fix(self, reasons: Sequence[Reason], nodes: Target, steps: Steps) -> None:
        tolerable = [taint for reason in reasons for taint in reason.taints]
        for reason in reasons:
            if reason.cause is Cause.CORDON and isinstance(nodes, NodeGroup):
                steps.in_cluster(f"kubectl uncordon {nodes.node_names[0]}")
            elif reason.cause is not Cause.TAINT:
                steps.in_cluster("mend or replace the node")
            elif reason.taint and reason.taint.caution:
                steps.in_cluster(f"use other nodes, and do not tolerate {reason.taint.key}, as {reason.taint.caution}")
            elif tolerable:
                # One list to paste holds them all.
                steps.tolerate(tolerable)
                tolerable = []

    def likeness(self, pod: NodeRequirements) -> Callable[[Node], Hashable] | None:
        return lambda node: (node.taints, GKE_POOL in node.labels)

    def on_node(self, reason: Reason, nearest: NearestNode) -> str:
        if reason.cause is Cause.CORDON:
            return f"{nearest.name} is cordoned{nearest.others}"
        if reason.cause is Cause.NODE_NOT_READY:
            return f"{nearest.name} is not ready: it has taint {reason.taint}{nearest.others}"
        return f"it does not tolerate taint {reason.taint} on {nearest.name}{nearest.others}"


def _reason(taint: Taint, fit: Fit, message: str) -> Reason:
    if taint.is_transient:
        cause, cost = Cause.CORDON if taint.key == CORDON.key else Cause.NODE_NOT_READY, Cost.NODE_STATE
    else:
        cause, cost = Cause.TAINT, Cost.GUARDED_TAINT if taint.caution else Cost.TAINT
    return Reason(cause, message, fit=fit, cost=cost, field=TOLERATIONS, taint=taint)


def _is_tolerated_for_it(pod: NodeRequirements, taint: Taint, nodes: Target) -> bool:
    """Admission adds a toleration for each extended resource that a pod requests, and on GKE one for Arm."""
    if pod.is_admitted or taint.effect != NO_SCHEDULE:
        return False
    if taint.key == ARCH:
        return any(nodes.labels.get(GKE_POOL, ())) and pod.constraints.implies(ARCH, "arm64")
    return nodes.adds_tolerations and quantities.is_extended(taint.key) and taint.key in dict(pod.requests)
