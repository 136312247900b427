"""Make the pod set of a workload's new pods, as admission would."""

from __future__ import annotations

from collections.abc import Iterator, Mapping
from typing import Any

from msgspec import Struct
from msgspec.structs import replace

from placer.core.edits import Replace, applied
from placer.core.locations import dotted
from placer.kube import pod_info
from placer.kube.admission import Admission, Flavored
from placer.kube.objects import identify
from placer.kube.paths import as_list, as_map, as_text, get
from placer.kube.pod_info import DEFAULT_SCHEDULER, NodeRequirements, PodInfo, disks
from placer.kube.validation import Flaw, container_faults, faults
from placer.kube.workloads import Workload
from placer.scheduler.claims import STORAGE, Claims
from placer.scheduler.cluster_state import ClusterState
from placer.scheduler.existing_pods import claim_templates
from placer.scheduler.pod_sets import PodSet, footprint
from placer.scheduler.reasons import Cause, Reason
from placer.simulation.quotas import Quotas

_SCHEDULERS = (DEFAULT_SCHEDULER, "volcano", "scheduler-plugins-scheduler")
"""Those that are known to apply the default filters."""
_PRIORITIES = ("scheduling.k8s.io", "PriorityClass")
_RUNTIMES = ("node.k8s.io", "RuntimeClass")
_ADD_IT = "add it to --cluster"
_SYSTEM_PRIORITIES = {"system-cluster-critical": 2_000_000_000, "system-node-critical": 2_000_001_000}
_ABOUT_EVERY_POD = (("", "Pod"), ("", "Node"), ("", "Namespace"), ("", "ResourceQuota"), ("", "LimitRange"))
_ABOUT_VOLUMES = (("", "PersistentVolumeClaim"), ("", "PersistentVolume"), (STORAGE, "CSINode"))


class Made(Struct, frozen=True):
    """A workload's new pods, and what is not known about them."""

    pod_set: PodSet
    flavors: tuple[Flavored, ...]
    doubts: list[Reason]
    hopes: list[Reason]


def unlisted(cluster_state: ClusterState, *kinds: tuple[str, str]) -> list[Reason]:
    """Return a doubt for each of some kinds that the snapshot could not list."""
    gaps = filter(None, (cluster_state.snapshot.gap(*kind) for kind in kinds))
    return [
        Reason(
            Cause.OTHER,
            f"the cluster's {gap.kind}s could not be listed: {gap.reason}",
            f"take the snapshot with an account that may list {gap.kind}s",
        )
        for gap in gaps
    ]


def with_needs(pod_set: PodSet, needs: NodeRequirements) -> PodSet:
    """Return a pod set that is like another but for what it needs of a node."""
    return replace(pod_set, template=(pod_set.workload, replace(pod_set.pod, needs=needs)))


class Creator:
    """Makes pod sets among one cluster's objects."""

    def __init__(self, cluster_state: ClusterState, claims: Claims, quotas: Quotas) -> None:
        self.cluster_state, self.claims, self.quotas = cluster_state, claims, quotas
        self._admission = Admission(cluster_state)

    def make(self, workload: Workload, labels: Mapping[str, str]) -> Made:
        """Return the pods that a workload's controller creates, adding some labels."""
        route = (*workload.route[:-1], "metadata", "labels")
        if labels and isinstance(own := get(workload.obj, route), dict):
            workload = workload.within(applied(workload.obj, [Replace(route, {**own, **labels})]))
        admitted = self._admission.admit(workload)
        pod = replace(PodInfo.of(admitted.workload), needs=admitted.needs)
        volumes = _own_volumes(workload)
        pod_set = PodSet(
            owner=workload.identity,
            labels=dict(pod.labels),
            takes=footprint(dict(pod.needs.requests)),
            ports=pod.ports,
            anti_affinity=pod.anti_affinity,
            claims=pod_info.claims({"volumes": volumes}),
            disks=disks(volumes),
            claim_templates=claim_templates(volumes),
            template=(admitted.workload, pod),
        )
        self._prioritise(pod_set)
        lacking = list(self._lacking(pod))
        own_faults = [
            (each, Reason(Cause.OTHER, f"{dotted(each.route)} {each.problem}", each.fix)) for each in faults(workload)
        ]
        refusals = [
            *(reason for fault, reason in own_faults if fault.flaw is not Flaw.PLACEHOLDER),
            *(reason for is_sure, reason in lacking if is_sure),
            *(
                Reason(Cause.QUEUE if each.is_from_queue else Cause.OTHER, each.problem, each.fix)
                for each in admitted.refusals
            ),
        ]
        pod_set.refusal = next(iter(refusals), None) or self.quotas.refusal(pod_set)
        open_ended = [
            *(reason for fault, reason in own_faults if fault.flaw is Flaw.PLACEHOLDER),
            *(reason for is_sure, reason in lacking if not is_sure),
            *(Reason(Cause.OTHER, each, _ADD_IT) for each in admitted.doubts),
            *not_modelled(workload, pod),
        ]
        if any(is_sure for is_sure, _ in lacking):
            open_ended = []
        return Made(pod_set, admitted.flavors, [*open_ended, *self.doubts(pod_set)], [*open_ended, *self.hopes()])

    def _lacking(self, pod: PodInfo) -> Iterator[tuple[bool, Reason]]:
        """Yield each class that a pod names and that is not at hand, and whether it surely does not exist."""
        for (group, kind), name in ((_RUNTIMES, pod.runtime_class), (_PRIORITIES, pod.priority_class)):
            if not name or name in _SYSTEM_PRIORITIES or self.cluster_state.find(group, kind, "", name):
                continue
            if self.cluster_state.listed(group, kind):
                message = f"{kind} {name} does not exist, so the API server refuses its pods"
                yield True, Reason(Cause.OTHER, message, f"create the {kind}, or correct the name")
            else:
                yield False, Reason(Cause.OTHER, f"its {kind} {name} is not in the input or --cluster", _ADD_IT)

    def hopes(self) -> list[Reason]:
        """Return what is not known, and could make room for any pod."""
        return unlisted(self.cluster_state, ("karpenter.sh", "NodePool"))

    def doubts(self, pod_set: PodSet) -> list[Reason]:
        """Return what is not known, and could keep some pods from being placed."""
        claims = self.claims.of(pod_set)
        found = unlisted(self.cluster_state, *_ABOUT_EVERY_POD, *(_ABOUT_VOLUMES if claims else ()))
        found += [each.doubt for each in claims if each.doubt]
        spec = pod_set.workload.spec
        if spec.get("resourceClaims"):
            message = "it claims devices through dynamic resource allocation, which placer does not model"
            found.append(Reason(Cause.OTHER, message, "compare its claims with `kubectl get resourceslices`"))
        gates = (as_text(get(each, ("name",))) for each in as_list(spec.get("schedulingGates")))
        found += [
            Reason(Cause.OTHER, f"it waits until something lifts its scheduling gate {gate}")
            for gate in gates
            if not gate.startswith("kueue.x-k8s.io/")
        ]
        return found

    def _prioritise(self, pod_set: PodSet) -> None:
        workload, pod = pod_set.workload, pod_set.pod
        if pod.priority_class:
            own = self.cluster_state.find(*_PRIORITIES, "", pod.priority_class)
        else:
            defaults = [each for each in self.cluster_state.all(*_PRIORITIES) if each.get("globalDefault") is True]
            own = min(defaults, key=lambda each: _value(each.get("value")), default=None)
            if own:
                pod_set.template = (workload, replace(pod, priority_class=identify(own).name))
        pod_set.priority = (
            _value(own.get("value")) if own else _SYSTEM_PRIORITIES.get(pod.priority_class, pod.priority or 0)
        )
        pod_set.preempts = "Never" not in (as_map(own).get("preemptionPolicy"), workload.spec.get("preemptionPolicy"))


def _own_volumes(workload: Workload) -> list[Any]:
    """Return a pod's volumes, but for those whose place a StatefulSet's claim template takes."""
    templates = as_list(get(workload.obj, ("spec", "volumeClaimTemplates")))
    names = [get(each, ("metadata", "name")) for each in templates]
    return [each for each in as_list(workload.spec.get("volumes")) if get(each, ("name",)) not in names]


def _value(value: object) -> int:
    return int(value) if isinstance(value, int | float) else 0


def _is_left_to_operator(workload: Workload) -> bool:
    return workload.is_supplied or not (workload.containers() or any(container_faults(workload)))


def not_modelled(workload: Workload, pod: PodInfo) -> list[Reason]:
    """Return what could turn the answer either way."""
    found = []
    if pod.scheduler not in _SCHEDULERS:
        found.append(Reason(Cause.OTHER, f"placer does not know how the scheduler {pod.scheduler} places pods"))
    if workload.is_partial or workload.obstacle:
        found.append(
            Reason(Cause.OTHER, "another object, such as a runtime, may add selectors, tolerations or requests")
        )
    elif not pod.needs.requests and _is_left_to_operator(workload):
        message = "its operator chooses how much its pods request"
        found.append(Reason(Cause.OTHER, message, "set its resources in the manifest"))
    return found
