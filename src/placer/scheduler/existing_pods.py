"""Sort a cluster's pods into pod sets, reading each distinct part of them only once."""

from __future__ import annotations

from collections.abc import Hashable, Iterable
from typing import Any

from msgspec import Struct
from msgspec.structs import replace

from placer.cluster.snapshot import Snapshot
from placer.core.errors import FieldError
from placer.core.locations import ResourceId, dotted
from placer.kube.objects import controller, identify
from placer.kube.paths import as_list, as_text, get, text_map
from placer.kube.pod_info import HostPort, PodTerm, claims, disks, host_ports, required_terms
from placer.kube.requests import as_held, requests
from placer.kube.validation import unreadable
from placer.scheduler.pod_sets import ExistingPod, Object, PodSet, as_workload, footprint

_FINISHED = ("Succeeded", "Failed")
_SIZE_FIELDS = ("containers", "initContainers", "overhead", "resources", "hostNetwork")
_RESIZE_FIELDS = ("containerStatuses", "initContainerStatuses", "conditions")


def read_existing_pods(snapshot: Snapshot) -> list[PodSet]:
    """Return the pod sets of all pods that hold, or wait for, a place. Finished and terminating ones do not."""
    reader, pod_sets = _Reader(), {}
    for pod in snapshot.all("", "Pod"):
        metadata, spec = pod["metadata"], pod["spec"]
        if pod["status"].get("phase") in _FINISHED or metadata.get("deletionTimestamp"):
            continue
        owners, node = metadata.get("ownerReferences"), spec.get("nodeName") or ""
        # A snapshot holds the equal parts of its pods as one object.
        try:
            key = (
                as_text(metadata.get("namespace")),
                id(owners) if reader.controller(pod) else id(pod),
                id(metadata.get("labels")),
                id(reader.size(pod)),
                *[id(value) for name, value in spec.items() if name != "nodeName"],
            )
            if key not in pod_sets:
                pod_sets[key] = reader.pod_set(pod)
        except FieldError as error:
            error.where = snapshot.where(pod)
            raise
        pod_set = pod_sets[key]
        pod_set.members.append(ExistingPod(pod_set, as_text(node), pod))
    return list(pod_sets.values())


class _Size(Struct, frozen=True):
    takes: dict[str, int]
    ports: tuple[HostPort, ...]


class _Reader:
    def __init__(self) -> None:
        self._sizes: dict[Hashable, _Size] = {}
        self._distinct: dict[Hashable, _Size] = {}
        self._terms: dict[int, tuple[PodTerm, ...]] = {}
        self._owners: dict[Hashable, ResourceId | None] = {}

    def pod_set(self, pod: Object) -> PodSet:
        spec, size = pod["spec"], self.size(pod)
        labels = text_map(pod["metadata"].get("labels"))
        priority = spec.get("priority")
        volumes = as_list(spec.get("volumes"))
        return PodSet(
            owner=self._owner(pod),
            labels=labels,
            takes=size.takes,
            ports=size.ports,
            anti_affinity=self._anti_affinity(spec.get("affinity"), labels),
            claims=claims(spec) if volumes else (),
            disks=disks(volumes),
            claim_templates=claim_templates(volumes),
            priority=priority if isinstance(priority, int) else 0,
            preempts=spec.get("preemptionPolicy") != "Never",
        )

    def controller(self, pod: Object) -> ResourceId | None:
        metadata = pod["metadata"]
        key = (as_text(metadata.get("namespace")), id(metadata.get("ownerReferences")))
        if key not in self._owners:
            self._owners[key] = controller(pod)
        return self._owners[key]

    def _owner(self, pod: Object) -> ResourceId:
        owner = self.controller(pod) or identify(pod)
        return owner if owner.namespace else replace(owner, namespace="default")

    def size(self, pod: Object) -> _Size:
        """Return what a pod takes from its node. Equal sizes are one object."""
        key = (*map(id, map(pod["spec"].get, _SIZE_FIELDS)), *map(id, map(pod["status"].get, _RESIZE_FIELDS)))
        if key not in self._sizes:
            if fault := next(unreadable(as_workload(pod, identify(pod))), None):
                raise FieldError(f"{dotted(fault.route)} {fault.problem}; {fault.fix}", fault.route)
            workload = as_workload(as_held(pod), self._owner(pod))
            size = _Size(footprint(requests(workload)), host_ports(workload))
            self._sizes[key] = self._distinct.setdefault((frozenset(size.takes.items()), size.ports), size)
        return self._sizes[key]

    def _anti_affinity(self, affinity: Any, labels: dict[str, str]) -> tuple[PodTerm, ...]:
        # The API server has merged `matchLabelKeys` into the selector, so equal affinities give equal terms.
        if id(affinity) not in self._terms:
            self._terms[id(affinity)] = required_terms(get(affinity, ("podAntiAffinity",)), labels)
        return self._terms[id(affinity)]


def claim_templates(volumes: Iterable[Any]) -> tuple[Object, ...]:
    """Return the claims that Kubernetes makes for each pod with these volumes, named as their volumes are."""
    found = ((each, get(each, ("ephemeral", "volumeClaimTemplate", "spec"))) for each in volumes)
    return tuple({"metadata": {"name": as_text(each.get("name"))}, "spec": spec} for each, spec in found if spec)
