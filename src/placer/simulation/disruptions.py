"""What-ifs: take nodes away or taint them, and find the pods that must move."""

from __future__ import annotations

from collections.abc import Iterator, Sequence

from msgspec import Struct
from msgspec.structs import replace

from placer.core.findings import Finding, Severity
from placer.core.locations import Location, ResourceId
from placer.core.words import count, first_of
from placer.kube.nodes import Node
from placer.kube.objects import Object, identify
from placer.kube.paths import as_list, as_map, get
from placer.kube.pod_info import Selector, read_selector, selects
from placer.kube.taints import NO_EXECUTE, NO_SCHEDULE, Fit, Taint
from placer.profile.model import Pool
from placer.scheduler.budgets import BUDGETS
from placer.scheduler.cluster_state import ClusterState, ExistingPod, PodSet
from placer.scheduler.filters import NodeFilter
from placer.simulation.rollout_builder import scaled


class Disruption(Struct, frozen=True, kw_only=True):
    """The nodes after a what-if, and what it does to pods."""

    nodes: Sequence[Node]
    removed: Sequence[Node] = ()
    drained: Sequence[ExistingPod] = ()
    """The pods of the removed nodes, but for those that belong to their node."""
    evicted: Sequence[ExistingPod] = ()
    """By a NoExecute taint."""
    stranded: Sequence[ExistingPod] = ()
    """These stay under a NoSchedule taint, but cannot come back to their node."""
    remarks: Sequence[Finding] = ()


def locate(cluster_state: ClusterState, identity: ResourceId, pod: ExistingPod) -> Location:
    """Return where an owner is in the cluster's files, or else one of its pods."""
    return replace(
        cluster_state.snapshot.where(cluster_state.live(identity) or pod.data),
        subject=cluster_state.snapshot.name_of(identity),
    )


def disrupt(cluster_state: ClusterState, without: Sequence[Selector], retaint: Sequence[Pool]) -> Disruption:
    """Remove the nodes that any selector selects, and give those of some pools the pools' taints."""
    removed = {node.name: node for each in without for node in cluster_state.nodes_selected(each)}
    nodes = [node for node in cluster_state.nodes if node.name not in removed]
    before = {node.name: node.taints for node in nodes} if retaint else {}
    nodes = [_retainted(node, retaint) for node in nodes] if retaint else nodes
    drained = [pod for name in removed for pod in cluster_state.by_node.get(name, ()) if not pod.pod_set.is_tied]
    evicted: list[ExistingPod] = []
    stranded: list[ExistingPod] = []
    judges: dict[PodSet, NodeFilter] = {}
    for node in (each for each in nodes if each.taints != before[each.name]) if retaint else ():
        for pod in cluster_state.by_node.get(node.name, ()):
            if pod.pod_set not in judges:
                judges[pod.pod_set] = NodeFilter(pod.pod_set.pod.needs, adds_tolerations=cluster_state.adds_tolerations)
            blockers = {each.taint for each in judges[pod.pod_set].result(node).blockers}
            new = [taint for taint in node.taints if taint not in before[node.name]]
            if pod.pod_set.owner.kind == "Node":
                continue
            if any(taint.effect == NO_EXECUTE and (taint in blockers or _runs_out(pod, taint)) for taint in new):
                evicted.append(pod)
            elif not blockers.isdisjoint(new):
                stranded.append(pod)
    return Disruption(
        nodes=nodes,
        removed=list(removed.values()),
        drained=drained,
        evicted=[pod for pod in evicted if not pod.pod_set.is_tied],
        stranded=[pod for pod in stranded if not pod.pod_set.is_tied],
        remarks=[
            *_lost_data(cluster_state, [*drained, *(pod for pod in evicted if not pod.pod_set.is_tied)]),
            *_remarks(cluster_state, evicted, is_evicted=True),
            *_remarks(cluster_state, stranded, is_evicted=False),
        ],
    )


def _retainted(node: Node, pools: Sequence[Pool]) -> Node:
    own = (pool for pool in pools if pool.labels and pool.labels.items() <= node.labels.items())
    taints = list(node.taints)
    for declared in (taint for pool in own for taint in pool.taints):
        # A profile may leave a taint's value or effect open, and then any will do.
        if not any(declared.toleration().tolerates(each) is Fit.FITS for each in taints):
            new = Taint(declared.key, declared.value or "", declared.effect or NO_SCHEDULE)
            taints = [*(each for each in taints if (each.key, each.effect) != (new.key, new.effect)), new]
    return replace(node, taints=tuple(taints))


def _runs_out(pod: ExistingPod, taint: Taint) -> bool:
    """Whether a pod tolerates a taint only for a time."""
    own = (each for each in pod.pod_set.pod.needs.tolerations if each.tolerates(taint) is Fit.FITS)
    first = next(own, None)
    return first is not None and first.seconds is not None


def by_owner(cluster_state: ClusterState, pods: Sequence[ExistingPod]) -> dict[ResourceId, list[ExistingPod]]:
    """Group pods by the objects that users know them by."""
    owners = {pod_set: cluster_state.top_owner(pod_set) for pod_set in dict.fromkeys(pod.pod_set for pod in pods)}
    groups: dict[ResourceId, list[ExistingPod]] = {}
    for pod in pods:
        groups.setdefault(owners[pod.pod_set], []).append(pod)
    return groups


def named(pods: Sequence[ExistingPod]) -> str:
    """Name the first few of some pods."""
    names = ", ".join(pod.name for pod in pods[:3])
    return f"{names} and {len(pods) - 3:,} more" if len(pods) > 3 else names


def _remarks(cluster_state: ClusterState, pods: Sequence[ExistingPod], *, is_evicted: bool) -> Iterator[Finding]:
    for owner, own in by_owner(cluster_state, pods).items():
        which, is_tied = f"{count(len(own), 'pod')} ({named(own)})", own[0].pod_set.is_tied
        if is_evicted:
            name, message = "daemon-evicted" if is_tied else "evicted", f"the new taints evict {which}"
        else:
            name, message = "stranded", f"{which} would stay, but could not come back to the same nodes"
        yield Finding(
            id=name,
            severity=Severity.WARNING,
            where=locate(cluster_state, owner, own[0]),
            identity=owner,
            message=f"{message}, which leaves those nodes without one" if is_tied else message,
            fix="if it belongs there, place it with `placer apply` before you taint the nodes",
        )


def _lost_data(cluster_state: ClusterState, pods: Sequence[ExistingPod]) -> Iterator[Finding]:
    """Yield one warning for all the pods whose volumes go with them. What is only in memory is no loss."""

    def is_local(volume: object) -> bool:
        own = as_map(volume)
        return "ephemeral" in own or ("emptyDir" in own and get(own, ("emptyDir", "medium")) in (None, ""))

    losing = [pod for pod in pods if any(map(is_local, as_list(pod.data["spec"].get("volumes"))))]
    if losing:
        owners = [f"{each.namespace}/{each.name}" for each in by_owner(cluster_state, losing)]
        which = f"{count(len(losing), 'pod')}, of {first_of(owners, 3)}"
        yield Finding(
            id="local-data",
            severity=Severity.WARNING,
            where=cluster_state.snapshot.where(losing[0].data),
            message=f"the data in emptyDir and ephemeral volumes is lost for {which}",
            fix="keep what must last in a PersistentVolumeClaim",
        )


def budgets_of(cluster_state: ClusterState, pod_set: PodSet) -> Iterator[Object]:
    """Yield the budgets that cover some pods."""
    for budget in cluster_state.within(pod_set.owner.namespace, *BUDGETS):
        if selects(read_selector(get(budget, ("spec", "selector"))), pod_set.pod.labels):
            yield budget


def blocked_drains(cluster_state: ClusterState, drained: Sequence[ExistingPod]) -> Iterator[Finding]:
    """Yield an error for each budget that lets none of its drained pods be evicted."""
    budgets = {
        id(each): each
        for own in dict.fromkeys(pod.pod_set for pod in drained)
        for each in budgets_of(cluster_state, own)
    }
    covered: dict[PodSet, str] = {}
    for budget in budgets.values():
        identity, spec = identify(budget), as_map(budget.get("spec"))
        pod_sets = dict.fromkeys(cluster_state.selected(identity.namespace, read_selector(spec.get("selector"))))
        pods = [pod for pod in drained if pod.pod_set in pod_sets]
        healthy = sum(pod.is_ready for pod_set in pod_sets for pod in pod_set.members)
        needed = _needed(cluster_state, spec, list(pod_sets))
        frees_unready = healthy >= needed or spec.get("unhealthyPodEvictionPolicy") == "AlwaysAllow"
        held = [pod for pod in pods if healthy <= needed and (pod.is_ready or not frees_unready)]
        why = f"it needs {count(needed, 'ready pod')} and has {healthy}"
        fix = "allow one disruption, with maxUnavailable: 1, or run another replica"
        if twice := [pod for pod in pods if pod.pod_set in covered]:
            held = twice
            why = f"PodDisruptionBudget {covered[twice[0].pod_set]} covers the same pods, which eviction refuses"
            fix = "let only one budget select these pods"
        covered.update(dict.fromkeys(pod_sets, identity.name))
        if held:
            yield Finding(
                id="drain-blocked",
                severity=Severity.ERROR,
                where=cluster_state.snapshot.where(budget),
                identity=identity,
                message=f"a drain cannot evict {named(held)}: {why}",
                fix=fix,
            )


def _needed(cluster_state: ClusterState, spec: Object, pod_sets: Sequence[PodSet]) -> int:
    """Return how many pods must stay ready. A percentage is of the replicas that their controllers want."""
    sizes = {}
    for pod_set in pod_sets:
        owner = cluster_state.top_owner(pod_set)
        replicas = get(cluster_state.live(owner), ("spec", "replicas"))
        pods = (len(each.members) for each in cluster_state.owned_by(owner))
        sizes[owner] = replicas if isinstance(replicas, int) else sum(pods)
    expected = sum(sizes.values())
    if spec.get("maxUnavailable") is not None:
        return max(0, expected - scaled(spec["maxUnavailable"], 0, expected, up=True))
    return scaled(spec.get("minAvailable"), 0, expected, up=True)
