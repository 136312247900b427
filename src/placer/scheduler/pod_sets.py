"""Pods that the scheduler cannot tell apart, counted together."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from functools import cached_property
from typing import Any

from msgspec import Struct, field

from placer.core.locations import ResourceId
from placer.kube import kinds, quantities
from placer.kube.paths import as_list, get
from placer.kube.pod_info import Disk, HostPort, PodInfo, PodTerm
from placer.kube.workloads import Workload, workloads
from placer.scheduler.reasons import Reason

Object = dict[str, Any]

PODS = "pods"
SCORED_CPU, SCORED_MEMORY = " cpu", " memory"
"""CPU and memory as scoring counts them, which is never nothing. No real resource has these names."""

_SCORED = ((SCORED_CPU, "cpu", 100 * quantities.MILLI), (SCORED_MEMORY, "memory", (200 << 20) * quantities.UNIT))


def footprint(requests: Mapping[str, int]) -> dict[str, int]:
    """Return all that one pod takes from its node."""
    scored = {name: requests.get(real) or least for name, real, least in _SCORED}
    return {**requests, PODS: quantities.UNIT, **scored}


def is_real(resource: str) -> bool:
    """Whether a node can run out of it."""
    return resource not in (SCORED_CPU, SCORED_MEMORY)


def as_workload(pod: Object, owner: ResourceId) -> Workload:
    """Read a cluster's Pod as a workload of its owner."""
    return next(workloads(pod, owner, kinds.BUILT_IN["", "Pod"]))


class PodSet(Struct, kw_only=True, eq=False, dict=True):
    """Alike pods of one owner. What other pods see of them is read at once, and the rest when it is needed."""

    owner: ResourceId
    """Their controller, or the Pod itself if it has none. The namespace is theirs."""
    labels: Mapping[str, str]
    takes: Mapping[str, int]
    ports: tuple[HostPort, ...] = ()
    anti_affinity: tuple[PodTerm, ...] = ()
    claims: tuple[str, ...] = ()
    disks: tuple[Disk, ...] = ()
    priority: int = 0
    preempts: bool = True
    claim_templates: Sequence[Object] = ()
    """Claims that are made anew for each of the pods."""
    members: list[ExistingPod] = field(default_factory=list)
    """Those that the cluster has already."""
    template: tuple[Workload, PodInfo] | None = None
    """What new ones are made from. Without it, they are copies of the first member."""
    refusal: Reason | None = None
    """Why the API server would create none."""

    @cached_property
    def workload(self) -> Workload:
        """Their spec, as it is written."""
        return self.template[0] if self.template else as_workload(self.members[0].data, self.owner)

    @cached_property
    def pod(self) -> PodInfo:
        """All that the scheduler reads of them."""
        if self.template:
            return self.template[1]
        # A copy is made from the controller's template, which names no node.
        spec = {key: value for key, value in self.workload.spec.items() if key != "nodeName"}
        return PodInfo.of(as_workload({**self.members[0].data, "spec": spec}, self.owner))

    @property
    def is_recreated(self) -> bool:
        """Whether a pod that is evicted gets a successor."""
        return self.owner.kind not in ("Pod", "Node")

    @property
    def is_tied(self) -> bool:
        """Whether each pod belongs to its node, as a DaemonSet's or a static one does."""
        return self.owner.kind in ("DaemonSet", "Node")


class ExistingPod(Struct, frozen=True):
    """One pod that the cluster has."""

    pod_set: PodSet
    node: str
    """Empty while it waits for one."""
    data: Object

    @property
    def name(self) -> str:
        """The pod's name."""
        return str(self.data["metadata"]["name"])

    @property
    def is_ready(self) -> bool:
        """Whether it serves. One whose status does not say is taken to."""
        conditions = as_list(get(self.data, ("status", "conditions")))
        return bool(self.node) and not any(
            get(each, ("type",)) == "Ready" and each.get("status") != "True" for each in conditions
        )
