"""A pod's claims must all get devices that its node can use."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from typing import TYPE_CHECKING

from placer.kube.pod_info import NodeRequirements
from placer.kube.taints import Fit
from placer.pools.targets import NodeGroup, NodeTemplate, Target
from placer.scheduler.framework import NodePlugin, NodeTest
from placer.scheduler.reasons import Cause, Cost, Reason

if TYPE_CHECKING:
    from placer.scheduler.cycle_state import CycleState
    from placer.scheduler.fixes import Steps

FIELD = "resourceClaims"
NOT_DECLARED = "it is not known which devices a new node publishes"
OTHER_NODES = "use nodes whose ResourceSlices have such devices, or loosen the claim"


class DynamicResources(NodePlugin):
    """Allocates devices from ResourceSlices."""

    depends_on_pods = True
    fields = (FIELD,)

    def judge(self, pod: NodeRequirements, nodes: Target, template: NodeTemplate | NodeGroup) -> Iterator[Reason]:
        if (needs := pod.devices) is None:
            return
        named = [each.name for each in needs.claims if not each.resource]
        if needs.problem:
            yield Reason(Cause.DEVICE, needs.problem, cost=Cost.NOT_OFFERED, field=FIELD)
        elif named and not isinstance(nodes, NodeGroup):
            yield Reason(Cause.DEVICE, NOT_DECLARED, fit=Fit.UNKNOWN, field=FIELD)
        elif named and isinstance(nodes, NodeGroup) and not any(map(needs.fits_empty, nodes.members)):
            fit = Fit.UNKNOWN if any(each.may_help for each in needs.unknowns) else Fit.BLOCKED
            message = f"the nodes have no devices that meet {' and '.join(named)}"
            yield Reason(Cause.DEVICE, message, fit=fit, cost=Cost.NOT_OFFERED, field=FIELD, key=named[0])

    def fix(self, reasons: Sequence[Reason], nodes: Target, steps: Steps) -> None:
        steps.in_cluster(OTHER_NODES if reasons[0].key else "create it, or correct the name")

    def prefilter(self, cycle: CycleState) -> Iterator[NodeTest]:
        if needs := cycle.storage.claims.devices(cycle.pod_set):
            from placer.scheduler.device_use import DeviceTest

            yield DeviceTest(cycle, needs)
