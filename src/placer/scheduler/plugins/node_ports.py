"""No two pods on a node may take the same host port."""

from __future__ import annotations

from collections.abc import Iterator
from typing import TYPE_CHECKING

from placer.kube.pod_info import ANY_ADDRESS, HostPort
from placer.scheduler.cache import EACH_NODE
from placer.scheduler.framework import Barrier, NodeTest, Plugin
from placer.scheduler.reasons import Cause, Reason

if TYPE_CHECKING:
    from placer.scheduler.cycle_state import CycleState, NearestNode


class NodePorts(Plugin):
    """Finds the pods that hold a pod's host ports."""

    def prefilter(self, cycle: CycleState) -> Iterator[NodeTest]:
        if ports := cycle.pod_set.pod.ports:
            holders = (*cycle.cache.cluster_state.port_holders, *cycle.cache.newcomers)
            yield _PortHolders(cycle, EACH_NODE, [each for each in holders if _clashing_port(ports, each.pod.ports)])


class _PortHolders(Barrier):
    def explain(self, nearest: NearestNode) -> Reason:
        cache, pod_set = nearest.cycle.cache, nearest.cycle.pod_set
        port = next(
            filter(None, (_clashing_port(pod_set.pod.ports, each.pod.ports) for each in cache.pods[nearest.node]))
        )
        holder = nearest.holder(self.pods)
        message = f"host port {port.port}/{port.protocol} on {nearest.name} is held by {holder}{nearest.others}"
        fix = "use a Service in place of the host port, or another port, or add a node for each pod"
        return Reason(Cause.HOST_PORT, message, fix)


def _clashing_port(ports: tuple[HostPort, ...], others: tuple[HostPort, ...]) -> HostPort | None:
    """Return one of a pod's ports that another pod takes too."""
    for own in ports:
        for other in others:
            is_same_address = own.address == other.address or ANY_ADDRESS in (own.address, other.address)
            if is_same_address and (own.port, own.protocol) == (other.port, other.protocol):
                return own
    return None
