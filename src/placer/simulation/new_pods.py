"""Make the pod set of a workload's new pods, as admission would."""

from __future__ import annotations

from collections.abc import Iterable, Mapping

from msgspec import Struct

from placer.core.edits import Replace, applied
from placer.core.locations import dotted
from placer.kube.admission import ADD_IT, Admission, Flavored, Unknown, unmodelled
from placer.kube.paths import get
from placer.kube.pod_info import PodInfo
from placer.kube.validation import Flaw, container_faults, faults
from placer.kube.workloads import Workload
from placer.scheduler.claims import STORAGE, Claims
from placer.scheduler.cluster_state import ClusterState
from placer.scheduler.pod_sets import PodSet
from placer.scheduler.reasons import Cause, Reason
from placer.simulation.quotas import Quotas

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
        pod = self._admission.created(admitted)
        pod_set = PodSet(pod=pod, owner=workload.identity, template=admitted.workload)
        own_faults = [
            (each, Reason(Cause.OTHER, f"{dotted(each.route)} {each.problem}", each.fix)) for each in faults(workload)
        ]
        refusals = [
            *(reason for fault, reason in own_faults if fault.flaw is not Flaw.PLACEHOLDER),
            *(
                Reason(Cause.QUEUE if each.is_from_queue else Cause.OTHER, each.problem, each.fix)
                for each in admitted.refusals
            ),
        ]
        pod_set.refusal = next(iter(refusals), None) or self.quotas.refusal(pod_set)
        open_ended = [
            *(reason for fault, reason in own_faults if fault.flaw is Flaw.PLACEHOLDER),
            *(Reason(Cause.OTHER, each, ADD_IT) for each in admitted.doubts),
            *_reasons(self._admission.unknowns(pod), may_help=True),
            *_left_to_others(workload, pod),
        ]
        if any(each.is_final for each in admitted.refusals):
            open_ended = []
        return Made(pod_set, admitted.flavors, [*open_ended, *self.doubts(pod_set)], [*open_ended, *self.hopes()])

    def hopes(self) -> list[Reason]:
        """Return what is not known, and could make room for any pod."""
        return unlisted(self.cluster_state, ("karpenter.sh", "NodePool"))

    def doubts(self, pod_set: PodSet) -> list[Reason]:
        """Return what is not known, and could keep some pods from being placed."""
        claims = self.claims.of(pod_set)
        found = unlisted(self.cluster_state, *_ABOUT_EVERY_POD, *(_ABOUT_VOLUMES if claims else ()))
        found += [each.doubt for each in claims if each.doubt]
        return found + _reasons(unmodelled(pod_set.pod), may_help=False)


def not_modelled(workload: Workload, pod: PodInfo) -> list[Reason]:
    """Return what could turn the answer for a live pod either way."""
    return [*_reasons(unmodelled(pod), may_help=True), *_left_to_others(workload, pod)]


def _reasons(unknowns: Iterable[Unknown], *, may_help: bool) -> list[Reason]:
    return [Reason(Cause.OTHER, each.message, each.fix) for each in unknowns if each.may_help is may_help]


def _is_left_to_operator(workload: Workload) -> bool:
    return workload.is_supplied or not (workload.containers() or any(container_faults(workload)))


def _left_to_others(workload: Workload, pod: PodInfo) -> list[Reason]:
    if workload.is_partial or workload.obstacle:
        return [Reason(Cause.OTHER, "another object, such as a runtime, may add selectors, tolerations or requests")]
    if not pod.needs.requests and _is_left_to_operator(workload):
        message = "its operator chooses how much its pods request"
        return [Reason(Cause.OTHER, message, "set its resources in the manifest")]
    return []
