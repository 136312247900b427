"""Sort a cluster's pods into pod sets."""

from __future__ import annotations

from collections.abc import Hashable

from msgspec.structs import replace

from placer.cluster import Cluster
from placer.core.errors import FieldError
from placer.core.locations import ResourceId
from placer.kube.objects import controller, identify
from placer.kube.paths import as_text
from placer.kube.pod_info import LiveParts, PodInfo, as_workload
from placer.scheduler.pod_sets import ExistingPod, PodSet

_FINISHED = ("Succeeded", "Failed")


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
