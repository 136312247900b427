"""A cluster's own workloads, as an input."""

from __future__ import annotations

from collections.abc import Hashable, Iterator

from msgspec.structs import replace

from placer.cluster import Cluster
from placer.core.errors import PlacerError
from placer.core.locations import ResourceId
from placer.core.words import suggest
from placer.inventory.inputs import Input
from placer.inventory.objects import Inventory
from placer.kube.affinity import TERMS
from placer.kube.objects import Object, controller, identify
from placer.kube.paths import as_list, as_map, get
from placer.kube.resources import RESOURCES
from placer.profile.model import Profile
from placer.scheduler.cluster_state import ClusterState, PodSet, owner_key

_CONTROLLERS = {
    *(("apps", kind) for kind in ("Deployment", "ReplicaSet", "StatefulSet", "DaemonSet")),
    *(("batch", "Job"), ("", "ReplicationController")),
}
"""The kinds whose `spec.template` is their pod."""
_SCHEDULED = ("batch", "CronJob")


def inventory_of(
    cluster: Cluster, profile: Profile, *, namespace: str = "", with_ended: bool = False, with_idle: bool = False
) -> Inventory:
    """Return the inventory that holds each workload once, as the object that people know it by.

    `with_idle` adds the operators' objects that have no pods to be judged by.
    """
    for key in (("", "Pod"), *sorted(_CONTROLLERS), _SCHEDULED):
        if gap := cluster.gap(*key):
            raise PlacerError(
                f"the cluster's own workloads are not all known, as {gap.kind} was not listed: {gap.reason}"
            )
    if not any(cluster.listed(*key) for key in (("", "Pod"), *_CONTROLLERS)):
        raise PlacerError("no input, and --cluster holds no workloads; name a file, or use `placer snapshot`")
    cluster_state = ClusterState(cluster, profile)
    items = [each for each in _workloads(cluster_state) if with_ended or not _has_ended(each)]
    items += _idle(cluster_state) if with_idle else ()
    if namespace:
        known = sorted({identify(each).namespace for each in items})
        if namespace not in known:
            raise PlacerError(
                f"the cluster has no workload in the namespace {namespace!r}; {suggest(namespace, known)}"
            )
        items = [each for each in items if identify(each).namespace == namespace]
    given = Input.of_data({"apiVersion": "v1", "kind": "List", "items": items})
    return Inventory([replace(given, is_running=True)], namespace=namespace, cluster=cluster)


def _workloads(cluster_state: ClusterState) -> Iterator[Object]:
    cluster = cluster_state.snapshot
    saved = {
        owner_key(identify(each)): each for key in (*sorted(_CONTROLLERS), _SCHEDULED) for each in cluster.all(*key)
    }
    for data in saved.values():
        owner = controller(data)
        if not (owner and owner_key(owner) in saved):
            yield data
    seen: set[Hashable] = set()
    for pod_set in cluster_state.existing_pods:
        owners = list(cluster_state.owners(pod_set))
        if owners[0].kind == "Node" or any(owner_key(each) in saved for each in owners):
            continue
        is_controlled = (owners[-1].group, owners[-1].kind) in _CONTROLLERS
        if (key := owners[-1] if is_controlled else (owners[-1], pod_set.pod.needs)) not in seen:
            seen.add(key)
            yield _made_by(owners[-1], pod_set, cluster_state) if is_controlled else _unbound(pod_set)


def _idle(cluster_state: ClusterState) -> Iterator[Object]:
    """A snapshot's own kinds, such as runtimes, make no pods by themselves."""
    cluster, others = cluster_state.snapshot, {(each.group, each.kind) for each in RESOURCES}
    for key in cluster.kinds:
        if key not in others and key in cluster_state.profile.kinds:
            yield from (each for each in cluster.all(*key) if not cluster_state.owned_by(identify(each)))


def _has_ended(data: Object) -> bool:
    conditions = map(as_map, as_list(get(data, ("status", "conditions")))) if data["kind"] == "Job" else ()
    is_over = any(each.get("type") in ("Complete", "Failed") and each.get("status") == "True" for each in conditions)
    return is_over or bool(get(data, ("metadata", "deletionTimestamp")))


def _unbound(pod_set: PodSet) -> Object:
    """Return a pod as it was before it had a node."""
    pod = pod_set.members[0].data
    spec = {key: value for key, value in pod["spec"].items() if key != "nodeName"}
    return {"apiVersion": "v1", "kind": "Pod", "metadata": pod["metadata"], "spec": spec}


def _made_by(owner: ResourceId, pod_set: PodSet, cluster_state: ClusterState) -> Object:
    """Return a controller that was not saved, as one of its pods shows it."""
    pod = _unbound(pod_set)
    spec, labels = pod["spec"], pod["metadata"].get("labels", {})
    if owner.kind == "DaemonSet" and (terms := as_list(get(spec, ("affinity", *TERMS)))):
        # Its controller ties each pod to a node, in place of the template's own terms.
        own = [{"matchExpressions": found} for each in terms if (found := get(each, ("matchExpressions",)))]
        required = {TERMS[1]: {TERMS[2]: own}} if len(own) == len(terms) else {}
        spec["affinity"] = {**spec["affinity"], TERMS[0]: required}
    template = {"metadata": {"labels": labels, "annotations": pod["metadata"].get("annotations", {})}, "spec": spec}
    pods = sum(len(each.members) for each in cluster_state.owned_by(owner))
    number = {"DaemonSet": {}, "Job": {"parallelism": pods}}.get(owner.kind, {"replicas": pods})
    return {
        "apiVersion": owner.api_version,
        "kind": owner.kind,
        "metadata": {"name": owner.name, "namespace": owner.namespace},
        "spec": {**number, "selector": {"matchLabels": labels} if owner.group else labels, "template": template},
    }
