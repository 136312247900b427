"""The cluster as it stands, with the release's objects laid over it."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from functools import cached_property

from msgspec.structs import replace

from placer.cluster import Cluster
from placer.core.locations import ResourceId
from placer.kube.objects import NO_CONTEXT, Context, Object, controller, identify
from placer.kube.paths import as_map, get, text_map
from placer.kube.pod_info import PodTerm, Selector, selects
from placer.kube.resources import CLUSTER_WIDE
from placer.profile.model import Profile
from placer.scheduler.pod_sets import ExistingPod, PodSet, read_existing_pods

DEFAULT_NAMESPACE = "default"
TEMPLATE_HASH = "pod-template-hash"

_MOST_OWNERS = 8


class ClusterState:
    """What no simulation changes: objects, and the pods that are there at the start."""

    def __init__(self, cluster: Cluster, profile: Profile, release: Context = NO_CONTEXT, namespace: str = "") -> None:
        self.snapshot = cluster
        """The cluster as it was saved, without the release."""
        self.namespace = namespace or DEFAULT_NAMESPACE
        """That of the release's objects which name none."""
        self._release = release
        self._released: dict[tuple[str, str], dict[tuple[str, str], Object]] = {}
        self.nodes = cluster.nodes
        self.adds_tolerations = cluster.adds_tolerations(profile)
        """Whether the API server gives a new pod a toleration for each extended resource that it requests."""
        self.existing_pods = read_existing_pods(cluster)
        self.tenants: dict[str, dict[PodSet, int]] = {node.name: {} for node in self.nodes}
        """The pods on each node."""
        for pod_set in self.existing_pods:
            for member in pod_set.members:
                if (pods := self.tenants.get(member.node)) is not None:
                    pods[pod_set] = pods.get(pod_set, 0) + 1
        self._by_namespace: dict[str, list[PodSet]] = {}
        for pod_set in self.existing_pods:
            self._by_namespace.setdefault(pod_set.owner.namespace, []).append(pod_set)
        self._by_label: dict[tuple[str, str], dict[str | None, list[PodSet]]] = {}
        self._repellers: dict[str, list[tuple[PodTerm, list[PodSet]]]] = {}
        self._used: dict[str, dict[str, int]] = {}
        self._namespace_labels: dict[str, dict[str, str]] = {}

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
        return own or self.snapshot.find(group, kind, namespace, name)

    def all(self, group: str, kind: str) -> list[Object]:
        """Return every object of a kind, as it is once the release is applied."""
        own = self.released(group, kind)
        others = self.snapshot.all(group, kind)
        if own:
            others = [each for each in others if (identify(each).namespace, identify(each).name) not in own]
        return [*others, *own.values()]

    def listed(self, group: str, kind: str) -> bool:
        """Whether an object of this kind that cannot be found does not exist."""
        return self.snapshot.listed(group, kind)

    def live(self, identity: ResourceId) -> Object | None:
        """Return an object as the cluster has it now."""
        return self.snapshot.find(identity.group, identity.kind, identity.namespace, identity.name)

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
        return [pod_set for pod_set in candidates if selects(selector, pod_set.labels)]

    def _with_label(self, namespace: str, key: str) -> dict[str | None, list[PodSet]]:
        if (namespace, key) not in self._by_label:
            by_value = self._by_label[namespace, key] = {}
            for pod_set in self.in_namespace(namespace):
                by_value.setdefault(pod_set.labels.get(key), []).append(pod_set)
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
        return self.reaches(term, own_namespace, pod_set.owner.namespace) and selects(term.selector, pod_set.labels)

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
            for term in pod_set.anti_affinity:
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
        return [pod_set for pod_set in self.existing_pods if pod_set.ports]

    @cached_property
    def lowest_priority(self) -> int:
        """That of the existing pod which is easiest to preempt."""
        return min((pod_set.priority for pod_set in self.existing_pods), default=0)

    def owners(self, pod_set: PodSet) -> Iterator[ResourceId]:
        """Yield the controller of some existing pods, then its controller, and so on."""
        owner: ResourceId | None = pod_set.owner
        for _ in range(_MOST_OWNERS):
            if owner is None:
                return
            yield owner
            live = self.live(owner)
            suffix = f"-{pod_set.labels.get(TEMPLATE_HASH)}"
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
                found.setdefault((each.group, each.kind, each.namespace, each.name), []).extend(pod_sets)
        return found

    def owned_by(self, identity: ResourceId) -> Sequence[PodSet]:
        """Return the existing pods that an object made, by itself or through others."""
        return self._owned.get((identity.group, identity.kind, identity.namespace, identity.name), ())
