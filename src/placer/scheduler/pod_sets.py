"""Pods that the scheduler cannot tell apart, counted together."""

from __future__ import annotations

from collections.abc import Hashable, Mapping
from functools import lru_cache
from typing import Any

from msgspec import Struct, field
from msgspec.structs import replace

from placer.cluster import Cluster
from placer.core.errors import FieldError
from placer.core.locations import ResourceId
from placer.kube import quantities
from placer.kube.objects import Object, controller, identify
from placer.kube.paths import as_list, as_text, get
from placer.kube.pod_info import Disk, HostPort, LiveParts, PodInfo, PodTerm, as_workload
from placer.kube.workloads import Workload
from placer.scheduler.reasons import Reason

PODS = "pods"
SCORED_CPU, SCORED_MEMORY = " cpu", " memory"
"""CPU and memory as scoring counts them, which is never nothing. No real resource has these names."""
_SCORED = ((SCORED_CPU, "cpu", 100 * quantities.MILLI), (SCORED_MEMORY, "memory", (200 << 20) * quantities.UNIT))
_FINISHED = ("Succeeded", "Failed")


@lru_cache(4096)
def _footprint(asked: tuple[tuple[str, int], ...]) -> Mapping[str, int]:
    requests = dict(asked)
    scored = {name: requests.get(real) or least for name, real, least in _SCORED}
    return {**requests, PODS: quantities.UNIT, **scored}


def is_real(resource: str) -> bool:
    """Whether a node can run out of it."""
    return resource not in (SCORED_CPU, SCORED_MEMORY)


class PodSet(Struct, kw_only=True, eq=False):
    """Alike pods of one owner. Its properties are short for what the filters read most of `pod`."""

    pod: PodInfo
    owner: ResourceId
    """Their controller, or the Pod itself if it has none. The namespace is theirs."""
    members: list[ExistingPod] = field(default_factory=list)
    """Those that the cluster has already."""
    template: Workload | None = None
    """What new ones are made from. Without it, they are copies of the first member."""
    refusal: Reason | None = None
    """Why the API server would create none."""
    takes: Mapping[str, int] = {}
    """All that each takes from its node, which follows from `pod`."""

    def __post_init__(self) -> None:
        self.takes = _footprint(self.pod.needs.requests)

    def but(self, **changes: Any) -> PodSet:
        """Return new pods that are like these, but for some fields of their PodInfo."""
        return PodSet(pod=replace(self.pod, **changes), owner=self.owner, template=self.workload, refusal=self.refusal)

    @property
    def workload(self) -> Workload:
        """Their spec, as it is written."""
        return self.template or as_workload(self.members[0].data, self.owner)

    @property
    def labels(self) -> Mapping[str, str]:
        """Their labels."""
        return self.pod.labels

    @property
    def ports(self) -> tuple[HostPort, ...]:
        """The ports that each takes from its node."""
        return self.pod.ports

    @property
    def anti_affinity(self) -> tuple[PodTerm, ...]:
        """The pods that they keep away."""
        return self.pod.anti_affinity

    @property
    def claims(self) -> tuple[str, ...]:
        """The names of the claims that they mount."""
        return self.pod.claims

    @property
    def claim_templates(self) -> tuple[Object, ...]:
        """The claims that are made anew for each."""
        return self.pod.claim_templates

    @property
    def disks(self) -> tuple[Disk, ...]:
        """The disks that they name."""
        return self.pod.disks

    @property
    def priority(self) -> int:
        """Their priority."""
        return self.pod.priority

    @property
    def preempts(self) -> bool:
        """Whether they may evict pods of a lower priority."""
        return self.pod.preempts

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


# Sort a cluster's pods into pod sets.


def read_existing_pods(cluster: Cluster) -> list[PodSet]:
    """Return the pod sets of all pods that hold, or wait for, a place. Finished and terminating ones do not."""
    live = LiveParts()
    pod_sets: dict[Hashable, PodSet] = {}
    controllers: dict[Hashable, ResourceId | None] = {}
    for pod in cluster.all("", "Pod"):
        metadata, spec = pod["metadata"], pod["spec"]
        if pod["status"].get("phase") in _FINISHED or metadata.get("deletionTimestamp"):
            continue
        # A cluster holds the equal parts of its pods as one object.
        owners = (as_text(metadata.get("namespace")), id(metadata.get("ownerReferences")))
        if owners not in controllers:
            controllers[owners] = controller(pod)
        owner = controllers[owners] or identify(pod)
        try:
            key = (
                id(controllers[owners] or pod),
                id(metadata.get("labels")),
                id(live.size(pod)),
                *[id(value) for name, value in spec.items() if name != "nodeName"],
            )
            if (pod_set := pod_sets.get(key)) is None:
                owner = owner if owner.namespace else replace(owner, namespace="default")
                pod_set = pod_sets[key] = PodSet(pod=PodInfo.of(as_workload(pod, owner), live), owner=owner)
        except FieldError as error:
            error.where = cluster.where(pod)
            raise
        pod_set.members.append(ExistingPod(pod_set, as_text(spec.get("nodeName") or ""), pod))
    return list(pod_sets.values())
