"""Which nodes have accelerators, and which pods hold room on them in vain."""

from __future__ import annotations

from collections.abc import Iterator
from typing import TYPE_CHECKING

from placer.kube.nodes import Node
from placer.kube.pod_info import NodeRequirements
from placer.kube.requests import BY_DEVICE_CLASS, is_accelerator
from placer.profile.accelerators import names_a_device

if TYPE_CHECKING:
    from placer.core.locations import ResourceId
    from placer.scheduler.cluster_state import ClusterState, PodSet

WASTES_ACCELERATOR = "wastes-accelerator"


def has_accelerator(node: Node) -> bool:
    """Whether a node's capacity or its taints show one."""
    is_offered = any(amount and is_accelerator(name) for name, amount in node.capacity.items())
    return is_offered or any(names_a_device(taint.key) for taint in node.taints)


def wants_accelerator(needs: NodeRequirements) -> bool:
    """Whether a pod requests one, or claims any device."""
    asks = any(is_accelerator(name) or name.startswith(BY_DEVICE_CLASS) for name, _ in needs.requests)
    return asks or needs.devices is not None


def holds_in_vain(pod_set: PodSet) -> bool:
    """Whether some pods would take room on an accelerator node, and have no need to be there."""
    pod = pod_set.pod
    return bool(pod.needs.requests) and not (pod_set.is_tied or pod.device_claims or wants_accelerator(pod.needs))


def needless_tenants(cluster_state: ClusterState) -> Iterator[tuple[ResourceId, PodSet, str]]:
    """Yield the top owner of each such pod that runs on one, with its node. With no other nodes, none is needless."""
    costly = [node.name for node in cluster_state.nodes if has_accelerator(node)]
    for node in costly if len(costly) < len(cluster_state.nodes) else ():
        for pod in cluster_state.by_node.get(node, ()):
            if holds_in_vain(pod.pod_set):
                yield cluster_state.top_owner(pod.pod_set), pod.pod_set, node
