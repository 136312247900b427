"""Create pods as the API server does: admission changes or refuses them, and ResourceQuotas count them."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Iterator, Mapping
from contextlib import contextmanager
from functools import partial
from itertools import islice
from typing import NamedTuple

from msgspec import Struct

from placer.core.edits import Replace, applied
from placer.core.locations import Location, ResourceId, Route, dotted
from placer.kube import kinds, quantities
from placer.kube.admission import device_unknowns, unmodelled
from placer.kube.affinity import Requirement
from placer.kube.field_tables.pods import unmodelled_pod
from placer.kube.field_tables.table import Unmodelled
from placer.kube.flavors import Flavored
from placer.kube.objects import Object, identify
from placer.kube.paths import as_list, as_map, as_text, get
from placer.kube.pod_info import BySpec, NodeRequirements, PodInfo, as_workload
from placer.kube.requests import SIDES, amounts, container_requests, pod_level
from placer.kube.resources import DRA
from placer.kube.unknowns import ADD_IT, Unknown
from placer.kube.validation import Flaw, container_faults, faults
from placer.kube.workloads import Container, Workload, workloads
from placer.plan.mutations import whole_admission
from placer.scheduler.claims import STORAGE, Claims
from placer.scheduler.cluster_state import ClusterState, ExistingPod, PodSet, has_finished
from placer.scheduler.reasons import Cause, Reason

SAVE_ALL = "save the whole cluster with `placer snapshot`"
_IN_BETWEEN = {"Deployment": "count/replicasets.apps", "CronJob": "count/jobs.batch"}
"""The quota on the objects through which a kind makes its pods."""
_CLAIM = "PersistentVolumeClaim"
_COMPUTE = ("cpu", "memory")
_ABOUT_EVERY_POD = (("", "Pod"), ("", "Node"), ("", "Namespace"), ("", "ResourceQuota"), ("", "LimitRange"))
_ABOUT_VOLUMES = (("", "PersistentVolumeClaim"), ("", "PersistentVolume"), (STORAGE, "CSINode"))
_ABOUT_DRIVERS = ((STORAGE, "CSIDriver"), (STORAGE, "VolumeAttachment"))


class Allowance(Struct, kw_only=True, eq=False):
    """One line of a quota."""

    quota: str
    key: str
    hard: int
    used: int = 0
    """At the start."""
    scopes: tuple[Requirement, ...] = ()


class Charge(NamedTuple):
    """What one pod takes from an allowance."""

    allowance: Allowance
    amount: int


def _limits(workload: Workload) -> dict[str, int]:
    only_limits = [
        Container(
            each.route, {**each.data, "resources": {"limits": get(each.data, ("resources", "limits"))}}, each.is_init
        )
        for each in workload.containers()
    ]
    total = {**container_requests(only_limits), **amounts(pod_level(workload), "limits")}
    overhead = amounts(workload.spec, "overhead")
    return {name: amount + overhead.get(name, 0) for name, amount in total.items() if amount}


def _scope(pod_set: PodSet, name: str) -> str | None:
    """Return a pod's value for a scope, or None if it is not in it."""
    pod, workload = pod_set.pod, pod_set.workload
    if name == "PriorityClass":
        return pod.priority_class or None
    blocks = [pod_level(workload), *(block for _, block in workload.resource_blocks())]
    is_sized = any(amounts(block, side).get(each) for block in blocks for side in SIDES for each in _COMPUTE)
    has_deadline = workload.spec.get("activeDeadlineSeconds") is not None
    terms = (*pod.affinity, *pod.anti_affinity)
    holds = {
        "BestEffort": not is_sized,
        "NotBestEffort": is_sized,
        "Terminating": has_deadline,
        "NotTerminating": not has_deadline,
        "CrossNamespacePodAffinity": any(each.namespaces or each.namespace_selector is not None for each in terms),
    }
    return "" if holds.get(name) else None


def _scopes(spec: Object) -> tuple[Requirement, ...]:
    expressions = map(as_map, as_list(get(spec, ("scopeSelector", "matchExpressions"))))
    return (
        *(Requirement(as_text(name), "Exists") for name in as_list(spec.get("scopes"))),
        *(Requirement.of({**each, "key": each.get("scopeName")}) for each in expressions),
    )


class Quotas:
    """The quotas of each namespace, read when a pod of it is first charged."""

    def __init__(self, cluster_state: ClusterState, claims: Claims) -> None:
        self._cluster_state, self._claims = cluster_state, claims
        self._objects: dict[str, list[Object]] = {}
        for each in cluster_state.all("", "ResourceQuota"):
            self._objects.setdefault(identify(each).namespace, []).append(each)
        self._allowances: dict[str, list[Allowance]] = {}
        self._charges: dict[PodSet, list[Charge]] = {}
        self._refused_objects: dict[ResourceId, Allowance | None] = {}
        self._refused_claims: dict[tuple[str, str], Allowance] = {}

    def charges(self, pod_set: PodSet) -> list[Charge]:
        """Return what creating one pod, with its own claims, takes."""
        if pod_set not in self._charges:
            allowances = self._of(pod_set.owner.namespace)
            usage = self._pod_usage(pod_set) if allowances else {}
            for claim in pod_set.pod.claim_templates if allowances else ():
                for key, amount in self._claim_usage(claim).items():
                    usage[key] = usage.get(key, 0) + amount
            own = (each for each in allowances if usage.get(each.key) and self._covers(each, pod_set))
            self._charges[pod_set] = [Charge(each, usage[each.key]) for each in own]
        return self._charges[pod_set]

    @contextmanager
    def holding(self, pods: Iterable[PodSet]) -> Iterator[None]:
        """Count some more pods as in use from the start, for a while."""
        charges = [charge for each in pods for charge in self.charges(each)]
        for allowance, amount in charges:
            allowance.used += amount
        try:
            yield
        finally:
            for allowance, amount in charges:
                allowance.used -= amount

    def refusal(self, pod_set: PodSet) -> Reason | None:
        """Return why a quota refuses some pods, however much of it is left."""
        namespace = pod_set.owner.namespace
        allowances = [each for each in self._of(namespace) if self._covers(each, pod_set)]
        if full := self._charge_object(pod_set.owner):
            message = f"ResourceQuota {full.quota} allows no more than {quantities.spell(full.hard)} {full.key}"
            return Reason(Cause.QUOTA, message, f"raise {full.key} in ResourceQuota {full.quota}")
        for name in pod_set.pod.claims:
            if full := self._refused_claims.get((namespace, name)):
                message = f"ResourceQuota {full.quota} has too little {full.key} left for claim {name}"
                return Reason(Cause.QUOTA, message, f"raise {full.key} in ResourceQuota {full.quota}")
        for allowance in () if pod_level(pod_set.workload) else allowances:
            side, _, resource = allowance.key.rpartition(".")
            for container in pod_set.workload.containers() if resource in _COMPUTE else ():
                sides = ("limits",) if side == "limits" else SIDES
                if not any(resource in amounts(container.data.get("resources"), each) for each in sides):
                    field, own = f"resources.{side or 'requests'}.{resource}", container.data.get("name")
                    message = (
                        f"ResourceQuota {allowance.quota} counts {allowance.key}, which container {own} does not set"
                    )
                    return Reason(Cause.QUOTA, message, f"set {field} in every container, or add a LimitRange")
        return None

    def in_between(self, identity: ResourceId) -> Iterator[Unmodelled]:
        """Yield a doubt for each quota that has no room for a Deployment's new ReplicaSet, or a CronJob's Job."""
        for each in self._of(identity.namespace):
            if each.key == _IN_BETWEEN.get(identity.kind) and each.used >= each.hard:
                yield Unmodelled((), f"ResourceQuota {each.quota} has no {each.key} left, and it may need one")

    def _charge_object(self, identity: ResourceId) -> Allowance | None:
        """Count a new object against the quotas on its kind, and return one that refuses it."""
        if identity not in self._refused_objects:
            key, cluster_state = f"count/{identity.kind.lower()}s.{identity.group}", self._cluster_state
            own = [
                each for each in self._of(identity.namespace) if each.key == key and not cluster_state.live(identity)
            ]
            others = cluster_state.snapshot.all(identity.group, identity.kind) if own else ()
            existing = sum(identify(each).namespace == identity.namespace for each in others)
            for each in own:
                each.used = max(each.used, existing * quantities.UNIT) + quantities.UNIT
            self._refused_objects[identity] = next((each for each in own if each.used > each.hard), None)
        return self._refused_objects[identity]

    def _covers(self, allowance: Allowance, pod_set: PodSet) -> bool:
        return all(each.matches(_scope(pod_set, each.key)) for each in allowance.scopes)

    def _pod_usage(self, pod_set: PodSet) -> dict[str, int]:
        requests = dict(pod_set.pod.needs.requests)
        return {
            **{name: amount for name, amount in requests.items() if not quantities.is_extended(name)},
            **{f"requests.{name}": amount for name, amount in requests.items()},
            **{f"limits.{name}": each for name, each in _limits(pod_set.workload).items() if "/" not in name},
            "pods": quantities.UNIT,
            "count/pods": quantities.UNIT,
        }

    def _claim_usage(self, claim: Object) -> dict[str, int]:
        size = quantities.parse(get(claim, ("spec", "resources", "requests", "storage"))) or 0
        usage = {"persistentvolumeclaims": quantities.UNIT, "requests.storage": size}
        prefix = f"{self._claims.class_name(claim)}.storageclass.storage.k8s.io/"
        return {**usage, **{prefix + key: usage[key] for key in usage}, "count/persistentvolumeclaims": quantities.UNIT}

    def _of(self, namespace: str) -> list[Allowance]:
        if namespace not in self._allowances:
            found = [each for quota in self._objects.get(namespace, ()) for each in self._read(quota, namespace)]
            self._allowances[namespace] = found
            self._charge_new_claims(namespace, [each for each in found if not each.scopes])
        return self._allowances[namespace]

    def _read(self, quota: Object, namespace: str) -> Iterable[Allowance]:
        name, scopes = identify(quota).name, _scopes(as_map(quota.get("spec")))
        found = [
            Allowance(quota=name, key=key, hard=hard, scopes=scopes)
            for key, hard in amounts(quota.get("spec"), "hard").items()
        ]
        # A quota that the release brings has no status yet, and a saved status may lag.
        existing_pods = [
            each for each in self._cluster_state.in_namespace(namespace) if found and self._covers(found[0], each)
        ]
        usages = [(self._pod_usage(each), len(each.members)) for each in existing_pods]
        claims = () if scopes else self._cluster_state.snapshot.all("", _CLAIM)
        usages += [(self._claim_usage(each), 1) for each in claims if identify(each).namespace == namespace]
        live = self._cluster_state.snapshot.find("", "ResourceQuota", namespace, name)
        reported = amounts(get(live, ("status",)), "used")
        # The status counts terminating pods too, until they are gone.
        for pod_set in self._cluster_state.terminating if found and reported else ():
            if pod_set.owner.namespace == namespace and self._covers(found[0], pod_set):
                usage, times = self._pod_usage(pod_set), sum(not has_finished(each.data) for each in pod_set.members)
                reported = {key: amount - usage.get(key, 0) * times for key, amount in reported.items()}
        for each in found:
            each.used = max(reported.get(each.key, 0), sum(usage.get(each.key, 0) * times for usage, times in usages))
        return found

    def _charge_new_claims(self, namespace: str, allowances: list[Allowance]) -> None:
        for key, claim in self._cluster_state.released("", _CLAIM).items() if allowances else ():
            if key[0] != namespace or self._cluster_state.snapshot.find("", _CLAIM, *key):
                continue
            usage = self._claim_usage(claim)
            own = [each for each in allowances if usage.get(each.key)]
            if full := next((each for each in own if each.used + usage[each.key] > each.hard), None):
                self._refused_claims[key] = full
                continue
            for each in own:
                each.used += usage[each.key]


class Made(Struct, frozen=True):
    """A workload's new pods, and what is not known about them."""

    pod_set: PodSet
    flavors: tuple[Flavored, ...]
    doubts: list[Reason]
    hopes: list[Reason]


def unlisted(cluster_state: ClusterState, *kinds: tuple[str, str]) -> list[Reason]:
    """Return a doubt for each of some kinds that the snapshot could not list."""
    gaps = filter(None, map(cluster_state.snapshot.gaps.get, kinds))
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

    def __init__(self, cluster_state: ClusterState, *, is_hopeful: bool = False) -> None:
        self.has_guessed = False
        """Whether any pod has been given what admission only may add."""
        self.cluster_state, self.claims = cluster_state, Claims(cluster_state)
        self._faults = BySpec(lambda each: list(faults(each)))
        self._doubts: dict[PodSet, list[Reason]] = {}
        self.quotas = Quotas(cluster_state, self.claims)
        self._admission = whole_admission(
            cluster_state, cluster_state.profile, cluster_state.facts, is_hopeful=is_hopeful
        )

    def make(self, workload: Workload, labels: Mapping[str, str]) -> Made:
        """Return the pods that a workload's controller creates, adding some labels."""
        route = (*workload.route[:-1], "metadata", "labels")
        if labels and isinstance(own := get(workload.obj, route), dict):
            workload = workload.within(applied(workload.obj, [Replace(route, {**own, **labels})]))
        admitted = self._admission.admit(workload)
        self.has_guessed |= admitted.is_guessed
        pod = self._admission.created(admitted)
        pod_set = PodSet(pod=pod, owner=workload.identity, template=admitted.workload)
        own_faults = [
            (each, Reason(Cause.OTHER, f"{dotted(each.route)} {each.problem}", each.fix))
            for each in self._faults(workload)
        ]
        refusals = [
            *(reason for fault, reason in own_faults if fault.flaw is not Flaw.PLACEHOLDER),
            *(
                Reason(Cause.QUEUE if each.is_from_queue else Cause.OTHER, each.problem, each.fix)
                for each in admitted.refusals
                if not each.unless
            ),
        ]
        pod_set.refusal = next(iter(refusals), None) or self.quotas.refusal(pod_set)
        open_ended = [
            *(reason for fault, reason in own_faults if fault.flaw is Flaw.PLACEHOLDER),
            *(Reason(Cause.OTHER, each, ADD_IT * each.endswith("--cluster")) for each in admitted.doubts),
            *_reasons(unknowns := self._admission.unknowns(workload, pod), may_help=True),
            *_left_to_others(workload, pod),
        ]
        if any(each.is_final for each in admitted.refusals):
            open_ended = []
        doubts = [*open_ended, *(Reason(Cause.OTHER, each.text, each.fix) for each in admitted.refusals if each.unless)]
        doubts += [*_reasons(unknowns, may_help=False), *self.doubts(pod_set)]
        hopes = [*open_ended, *self.hopes(), *([Reason(Cause.OTHER, admitted.hope)] if admitted.hope else [])]
        # Without a selector that is in doubt, a DaemonSet has pods on more nodes, and those may lack room.
        doubts += hopes[-1:] if admitted.hope and workload.is_daemon else []
        return Made(pod_set, admitted.flavors, doubts, hopes)

    def selected(self, workload: Workload) -> NodeRequirements:
        """Return the needs by which a DaemonSet picks its nodes."""
        return self._admission.selected_by_controller(workload)

    def unmodelled(self, workload: Workload, locate: Callable[[Route], Location]) -> list[Unmodelled]:
        """Return what is not modelled in a workload, and in the objects that admit its pods."""
        own = [each.at(locate(each.route)) for each in unmodelled_pod(workload)]
        others = (each for data in self._admission.consulted(workload) for each in self.cluster_state.unmodelled(data))
        return [*own, *others, *self.quotas.in_between(workload.identity)]

    def successors(self, pod: ExistingPod) -> list[Unmodelled]:
        """Return what is not modelled in the pod that would take the place of one, or may refuse that."""
        owner, snapshot = pod.pod_set.owner, self.cluster_state.snapshot
        live = self.cluster_state.live(owner) or {}
        templates = workloads(live, owner, kinds.BUILT_IN.get((owner.group, owner.kind), ()))
        workload = next(templates, None) or as_workload(pod.data, identify(pod.data))
        found = self.unmodelled(workload, partial(snapshot.where, workload.obj))
        # A snapshot keeps too little of the pod itself for Pod Security.
        refusals = self._admission.insecurities(workload) if workload.obj is live else ()
        return [*found, *(Unmodelled(each.route, each.text) for each in islice(refusals, 1))]

    def hopes(self) -> list[Reason]:
        """Return what is not known, and could make room for any pod."""
        return unlisted(self.cluster_state, ("karpenter.sh", "NodePool"))

    def doubts(self, pod_set: PodSet) -> list[Reason]:
        """Return what is not known, and could keep some pods from being placed."""
        if pod_set not in self._doubts:
            self._doubts[pod_set] = self._doubts_about(pod_set)
        return self._doubts[pod_set]

    def _doubts_about(self, pod_set: PodSet) -> list[Reason]:
        claims = self.claims.of(pod_set)
        found = unlisted(self.cluster_state, *_ABOUT_EVERY_POD, *(_ABOUT_VOLUMES if claims else ()))
        if self.cluster_state.nodes and not found and not self.cluster_state.listed("", "Pod"):
            found.append(
                Reason(Cause.OTHER, "--cluster holds no Pods, so it is not known how full its nodes are", SAVE_ALL)
            )
        found += unlisted(self.cluster_state, *(_ABOUT_DRIVERS if any(each.driver for each in claims) else ()))
        found += [each.doubt for each in claims if each.doubt]
        if self.claims.devices(pod_set):
            found += unlisted(self.cluster_state, (DRA, "ResourceClaim"))
        unknowns = (*unmodelled(pod_set.pod), *device_unknowns(self.cluster_state, pod_set.workload, pod_set.pod))
        return found + _reasons(unknowns, may_help=False)


def not_modelled(cluster_state: ClusterState, pod_set: PodSet) -> list[Reason]:
    """Return what could turn the answer for a live pod either way."""
    workload, pod = pod_set.workload, pod_set.pod
    unknowns = (*unmodelled(pod), *device_unknowns(cluster_state, workload, pod))
    return [*_reasons(unknowns, may_help=True), *_left_to_others(workload, pod)]


def _reasons(unknowns: Iterable[Unknown], *, may_help: bool) -> list[Reason]:
    return [Reason(Cause.OTHER, each.message, each.fix) for each in unknowns if each.may_help is may_help]


def _left_to_others(workload: Workload, pod: PodInfo) -> list[Reason]:
    if workload.is_partial or workload.obstacle:
        return [Reason(Cause.OTHER, "another object, such as a runtime, may add selectors, tolerations or requests")]
    if pod.needs.requests:
        return []
    if workload.is_supplied or not (workload.containers() or any(container_faults(workload))):
        message = "its operator chooses how much its pods request"
        return [Reason(Cause.OTHER, message, "set its resources in the manifest")]
    return []
