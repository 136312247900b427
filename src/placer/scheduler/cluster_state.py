"""The cluster as it stands, with its alike pods counted together and the release's objects laid over it."""

from __future__ import annotations

import copy
from collections.abc import Hashable, Iterable, Iterator, Mapping, Sequence
from functools import cached_property, lru_cache
from typing import Any

from msgspec import Struct, field
from msgspec.structs import replace

from placer.cluster import Cluster
from placer.core.errors import FieldError
from placer.core.locations import Location, ResourceId, Route
from placer.kube import quantities
from placer.kube.field_tables import table_of
from placer.kube.field_tables.table import NOT_MODELLED, Unmodelled
from placer.kube.nodes import Node
from placer.kube.objects import NO_CONTEXT, Context, Object, controller, identify, ignores
from placer.kube.paths import as_list, as_map, as_text, get, text_map
from placer.kube.pod_info import LiveParts, PodInfo, PodTerm, Selector, as_workload, selects
from placer.kube.resources import CLUSTER_WIDE
from placer.kube.workloads import Workload
from placer.profile.model import Profile
from placer.scheduler.platforms import ImageFacts, no_facts
from placer.scheduler.reasons import Reason

PODS = "pods"
SCORED_CPU, SCORED_MEMORY = " cpu", " memory"
"""CPU and memory as scoring counts them, which is never nothing. No real resource has these names."""
_SCORED = ((SCORED_CPU, "cpu", 100 * quantities.MILLI), (SCORED_MEMORY, "memory", (200 << 20) * quantities.UNIT))
_FINISHED = ("Succeeded", "Failed")
DEFAULT_NAMESPACE = "default"
TEMPLATE_HASH = "pod-template-hash"
_MOST_OWNERS = 8


@lru_cache(4096)
def _footprint(asked: tuple[tuple[str, int], ...]) -> Mapping[str, int]:
    requests = dict(asked)
    scored = {name: requests.get(real) or least for name, real, least in _SCORED}
    return {**requests, PODS: quantities.UNIT, **scored}


def is_real(resource: str) -> bool:
    """Whether a node can run out of it."""
    return resource not in (SCORED_CPU, SCORED_MEMORY)


class PodSet(Struct, kw_only=True, eq=False):
    """Pods of one owner that the scheduler cannot tell apart."""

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
    is_terminating: bool = False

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


def has_finished(pod: Object) -> bool:
    """Whether a cluster's pod has ended, and so takes no room."""
    return pod["status"].get("phase") in _FINISHED


def read_existing_pods(cluster: Cluster) -> list[PodSet]:
    """Return the pod sets of all pods that hold, or wait for, a place, but for those that are giving it up."""
    pods = cluster.all("", "Pod")
    return _read_pod_sets(
        cluster, (pod for pod in pods if not (has_finished(pod) or pod["metadata"].get("deletionTimestamp")))
    )


def _read_pod_sets(cluster: Cluster, pods: Iterable[Object]) -> list[PodSet]:
    live = LiveParts()
    pod_sets: dict[Hashable, PodSet] = {}
    controllers: dict[Hashable, ResourceId | None] = {}
    for pod in pods:
        metadata, spec = pod["metadata"], pod["spec"]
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


def owner_key(identity: ResourceId) -> tuple[str, str, str, str]:
    """Return what names an object, whichever version of its API is used."""
    return identity.group, identity.kind, identity.namespace, identity.name


class ClusterState:
    """What no simulation changes: objects, and the pods that are there at the start."""

    def __init__(
        self,
        cluster: Cluster,
        profile: Profile,
        release: Context = NO_CONTEXT,
        namespace: str = "",
        facts: ImageFacts = no_facts,
    ) -> None:
        self.profile, self.facts = profile, facts
        self.snapshot = cluster
        """The cluster as it was saved, without the release."""
        self.namespace = namespace or DEFAULT_NAMESPACE
        """That of the release's objects which name none."""
        self._release = release
        self._released: dict[tuple[str, str], dict[tuple[str, str], Object]] = {}
        self._deleted: frozenset[tuple[str, str, str, str]] = frozenset()
        self.nodes = cluster.nodes
        self.adds_tolerations = cluster.adds_tolerations(profile)
        """Whether the API server gives a new pod a toleration for each extended resource that it requests."""
        self.existing_pods = read_existing_pods(cluster)
        self.tenants: dict[str, dict[PodSet, int]] = {node.name: {} for node in self.nodes}
        """The pods on each node."""
        self._by_namespace: dict[str, list[PodSet]] = {}
        for pod_set in self.existing_pods:
            self._by_namespace.setdefault(pod_set.owner.namespace, []).append(pod_set)
            for member in pod_set.members:
                if (pods := self.tenants.get(member.node)) is not None:
                    pods[pod_set] = pods.get(pod_set, 0) + 1
        self._by_label: dict[tuple[str, str], dict[str | None, list[PodSet]]] = {}
        self._repellers: dict[str, list[tuple[PodTerm, list[PodSet]]]] = {}
        self._within: dict[tuple[str, str], dict[str, list[Object]]] = {}
        self._nodes_by_label: dict[str, dict[str | None, list[Node]]] = {}
        self._on_node: dict[str, list[Unmodelled]] = {}
        self._used: dict[str, dict[str, int]] = {}
        self._namespace_labels: dict[str, dict[str, str]] = {}

    def without(self, deleted: Iterable[Object]) -> ClusterState:
        """Return the state for a release that deletes some objects. Their pods are still there at the start."""
        other = copy.copy(self)
        other._deleted = frozenset(owner_key(identify(each)) for each in deleted)
        other._within = {}
        return other

    def released(self, group: str, kind: str) -> dict[tuple[str, str], Object]:
        """Return the release's objects of a kind, by namespace and name."""
        if (group, kind) not in self._released:
            found = self._released[group, kind] = {}
            for data in self._release.all(group, kind):
                identity = identify(data)
                if self.snapshot.find(group, kind, identity.namespace, identity.name) is data:
                    continue
                namespace = "" if (group, kind) in CLUSTER_WIDE else identity.namespace or self.namespace
                metadata = {**as_map(data.get("metadata")), "namespace": namespace}
                found[namespace, identity.name] = {**data, "metadata": metadata}
        return self._released[group, kind]

    def find(self, group: str, kind: str, namespace: str, name: str) -> Object | None:
        """Return an object as it is once the release is applied."""
        own = self.released(group, kind).get((namespace, name))
        is_deleted = (group, kind, namespace, name) in self._deleted
        return own or (None if is_deleted else self.snapshot.find(group, kind, namespace, name))

    def all(self, group: str, kind: str) -> list[Object]:
        """Return every object of a kind, as it is once the release is applied."""
        own = self.released(group, kind)
        others = self.snapshot.all(group, kind)
        if own:
            others = [each for each in others if (identify(each).namespace, identify(each).name) not in own]
        if any(each[:2] == (group, kind) for each in self._deleted):
            others = [each for each in others if owner_key(identify(each)) not in self._deleted]
        return [*others, *own.values()]

    def within(self, namespace: str, group: str, kind: str) -> Sequence[Object]:
        """Return those of a kind that are in one namespace."""
        if (group, kind) not in self._within:
            found = self._within[group, kind] = {}
            for each in self.all(group, kind):
                found.setdefault(identify(each).namespace, []).append(each)
        return self._within[group, kind].get(namespace, ())

    def nodes_selected(self, selector: Selector) -> list[Node]:
        """Return the nodes whose labels pass a selector."""
        nodes = self.nodes
        if first := next((each for each in selector or () if each.operator == "In" and len(each.values) == 1), None):
            if first.key not in self._nodes_by_label:
                by_value = self._nodes_by_label[first.key] = {}
                for node in nodes:
                    by_value.setdefault(node.labels.get(first.key), []).append(node)
            nodes = self._nodes_by_label[first.key].get(first.values[0], ())
        return [node for node in nodes if selects(selector, node.labels)]

    def saved(self, group: str, kind: str) -> Sequence[Object]:
        """Return the objects of a kind as they are before the release."""
        return self.snapshot.all(group, kind) or self._release.saved(group, kind)

    def listed(self, group: str, kind: str) -> bool:
        """Whether an object of this kind that cannot be found does not exist."""
        return self.snapshot.listed(group, kind)

    def where(self, data: Object, route: Route = ()) -> Location:
        """Return where an object of the release or the cluster is, or a field of that."""
        identity = identify(data)
        is_released = (identity.namespace, identity.name) in self.released(identity.group, identity.kind)
        return (self._release if is_released else self.snapshot).where(data, route)

    def unmodelled(self, data: Object | None) -> list[Unmodelled]:
        """Return what is not modelled in an object, or stops it from working. Each problem starts with its place."""
        if data is None or ignores(data, NOT_MODELLED):
            return []
        identity = identify(data)
        if (table := table_of(identity.group, identity.kind)) is None:
            return []
        # An apply leaves the status as it is.
        live = self.live(identity) or data
        places = [
            *((each, self.snapshot.where(live, each.route)) for each in table.stopped(live)),
            *((each, self.where(data, each.route)) for each in table.fields.unmodelled(data)),
        ]
        return [each.at(where) for each, where in places]

    def unmodelled_on(self, node: str) -> list[Unmodelled]:
        """Return what is not modelled in one of the cluster's nodes."""
        if node not in self._on_node:
            self._on_node[node] = self.unmodelled(self.snapshot.find("", "Node", "", node))
        return self._on_node[node]

    def live(self, identity: ResourceId) -> Object | None:
        """Return an object as the cluster has it now."""
        return self.snapshot.find(*owner_key(identity))

    @cached_property
    def terminating(self) -> list[PodSet]:
        """The pod sets of the pods that are being deleted, which no other index here has."""
        pods = self.snapshot.all("", "Pod")
        return _read_pod_sets(self.snapshot, (each for each in pods if each["metadata"].get("deletionTimestamp")))

    def used(self, resource: str) -> dict[str, int]:
        """Return how much of a resource the pods on each node take."""
        if resource not in self._used:
            self._used[resource] = {
                name: sum([pod_set.takes.get(resource, 0) * number for pod_set, number in pods.items()])
                for name, pods in self.tenants.items()
            }
        return self._used[resource]

    def in_namespace(self, namespace: str) -> Sequence[PodSet]:
        """Return the existing pods of one namespace."""
        return self._by_namespace.get(namespace, ())

    def selected(self, namespace: str, selector: Selector) -> list[PodSet]:
        """Return the existing pods of a namespace whose labels pass a selector."""
        candidates = self.in_namespace(namespace)
        for each in selector or ():
            if each.operator == "In":
                by_value = self._with_label(namespace, each.key)
                narrowed = [pod_set for value in dict.fromkeys(each.values) for pod_set in by_value.get(value, ())]
                candidates = min(candidates, narrowed, key=len)
        return [pod_set for pod_set in candidates if selects(selector, pod_set.pod.labels)]

    def _with_label(self, namespace: str, key: str) -> dict[str | None, list[PodSet]]:
        if (namespace, key) not in self._by_label:
            by_value = self._by_label[namespace, key] = {}
            for pod_set in self.in_namespace(namespace):
                by_value.setdefault(pod_set.pod.labels.get(key), []).append(pod_set)
        return self._by_label[namespace, key]

    def reaches(self, term: PodTerm, own_namespace: str, namespace: str) -> bool:
        """Whether a term of a pod in the namespace `own_namespace` is about the pods of `namespace`."""
        if term.namespace_selector is None:
            return namespace in (term.namespaces or (own_namespace,))
        if namespace not in self._namespace_labels:
            own = text_map(get(self.find("", "Namespace", "", namespace), ("metadata", "labels")))
            self._namespace_labels[namespace] = {**own, "kubernetes.io/metadata.name": namespace}
        return namespace in term.namespaces or selects(term.namespace_selector, self._namespace_labels[namespace])

    def is_about(self, term: PodTerm, own_namespace: str, pod_set: PodSet) -> bool:
        """Whether a term of a pod in the namespace `own_namespace` selects some pods."""
        return self.reaches(term, own_namespace, pod_set.owner.namespace) and selects(term.selector, pod_set.pod.labels)

    def about(self, term: PodTerm, own_namespace: str) -> list[PodSet]:
        """Return the existing pods that a term of a pod in the namespace `own_namespace` selects."""
        namespaces = (name for name in self._by_namespace if self.reaches(term, own_namespace, name))
        return [pod_set for name in namespaces for pod_set in self.selected(name, term.selector)]

    def repellers(self, namespace: str) -> list[tuple[PodTerm, list[PodSet]]]:
        """Return each anti-affinity term that is about a namespace, with pods of one namespace that hold it."""
        if namespace not in self._repellers:
            held = self._held_terms.items()
            self._repellers[namespace] = [
                (term, own) for (term, own_namespace), own in held if self.reaches(term, own_namespace, namespace)
            ]
        return self._repellers[namespace]

    @cached_property
    def _held_terms(self) -> dict[tuple[PodTerm, str], list[PodSet]]:
        found: dict[tuple[PodTerm, str], list[PodSet]] = {}
        for pod_set in self.existing_pods:
            for term in pod_set.pod.anti_affinity:
                found.setdefault((term, pod_set.owner.namespace), []).append(pod_set)
        return found

    @cached_property
    def by_node(self) -> dict[str, list[ExistingPod]]:
        """The pods on each node; under "", those that wait for one."""
        found: dict[str, list[ExistingPod]] = {}
        for pod_set in self.existing_pods:
            for pod in pod_set.members:
                found.setdefault(pod.node, []).append(pod)
        return found

    @cached_property
    def port_holders(self) -> list[PodSet]:
        """The existing pods that take a port of their node."""
        return [pod_set for pod_set in self.existing_pods if pod_set.pod.ports]

    @cached_property
    def lowest_priority(self) -> int:
        """That of the existing pod which is easiest to preempt."""
        return min((pod_set.pod.priority for pod_set in self.existing_pods), default=0)

    def owners(self, pod_set: PodSet) -> Iterator[ResourceId]:
        """Yield the controller of some existing pods, then its controller, and so on."""
        owner: ResourceId | None = pod_set.owner
        for _ in range(_MOST_OWNERS):
            if owner is None:
                return
            yield owner
            live = self.live(owner)
            suffix = f"-{pod_set.pod.labels.get(TEMPLATE_HASH)}"
            if live is None and owner.kind == "ReplicaSet" and owner.name.endswith(suffix):
                owner = replace(owner, kind="Deployment", name=owner.name.removesuffix(suffix))
            else:
                owner = controller(live) if live else None

    def top_owner(self, pod_set: PodSet) -> ResourceId:
        """Return the object that users know some pods by."""
        return pod_set.owner if pod_set.template else list(self.owners(pod_set))[-1]

    @cached_property
    def _owned(self) -> dict[tuple[str, str, str, str], list[PodSet]]:
        by_owner: dict[ResourceId, list[PodSet]] = {}
        for pod_set in self.existing_pods:
            by_owner.setdefault(pod_set.owner, []).append(pod_set)
        found: dict[tuple[str, str, str, str], list[PodSet]] = {}
        for pod_sets in by_owner.values():
            for each in self.owners(pod_sets[0]):
                found.setdefault(owner_key(each), []).extend(pod_sets)
        return found

    def owned_by(self, identity: ResourceId) -> Sequence[PodSet]:
        """Return the existing pods that an object made, by itself or through others."""
        return self._owned.get(owner_key(identity), ())
