"""A pod that names its node can run on no other."""

from __future__ import annotations

from collections.abc import Callable, Hashable, Iterator, Sequence
from typing import TYPE_CHECKING

from placer.kube.affinity import NODE_NAME
from placer.kube.nodes import Node
from placer.kube.pod_info import NodeRequirements
from placer.kube.taints import Fit
from placer.pools.targets import NodeGroup, NodeTemplate, Target
from placer.scheduler.framework import NodePlugin
from placer.scheduler.reasons import Cause, Cost, Reason

if TYPE_CHECKING:
    from placer.scheduler.cycle_state import NearestNode
    from placer.scheduler.fixes import Steps

FIELD = "nodeName"


class NodeName(NodePlugin):
    """Compares `nodeName` with the nodes' names."""

    fields = (FIELD,)

    def judge(self, pod: NodeRequirements, nodes: Target, template: NodeTemplate | NodeGroup) -> Iterator[Reason]:
        names = nodes.values(NODE_NAME, is_field=True)
        if pod.node_name and pod.node_name not in (names or ()):
            fit = Fit.UNKNOWN if names is None else Fit.BLOCKED
            message = f"nodeName ties it to {pod.node_name}"
            yield Reason(Cause.SELECTOR, message, fit=fit, cost=Cost.OTHER_NODE, field=FIELD)

    def fix(self, reasons: Sequence[Reason], nodes: Target, steps: Steps) -> None:
        steps.remove((*steps.workload.route, FIELD), "remove nodeName")

    def likeness(self, pod: NodeRequirements) -> Callable[[Node], Hashable] | None:
        return (lambda node: node.name == pod.node_name) if pod.node_name else None

    def on_node(self, reason: Reason, nearest: NearestNode) -> str:
        return f"{reason.message}, and there is no such node"
