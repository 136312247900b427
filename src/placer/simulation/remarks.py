"""Findings about a simulation that are not one workload's verdict."""

from __future__ import annotations

from collections import Counter
from collections.abc import Iterator, Sequence

from placer.core.findings import Finding, Severity
from placer.core.locations import Location, ResourceId
from placer.core.words import count
from placer.kube.objects import identify, ignores
from placer.kube.quantities import spell
from placer.scheduler.accelerator_nodes import WASTES_ACCELERATOR, has_accelerator, needless_tenants
from placer.scheduler.cluster_state import ClusterState, PodSet
from placer.scheduler.reasons import Cause, Reason
from placer.scheduler.scalable_pools import ScalablePool
from placer.simulation.controllers import Trial
from placer.simulation.results import Verdict
from placer.simulation.rollouts import Rollout
from placer.simulation.upgrades import Deletion

_MOST_NAMES = 5


def listed(names: Sequence[str]) -> str:
    if len(names) > _MOST_NAMES:
        names = [*names[: _MOST_NAMES - 1], f"{len(names) - _MOST_NAMES + 1:,} more"]
    return " and ".join(filter(None, [", ".join(names[:-1]), names[-1]]))


def clash(rollouts: Sequence[Rollout]) -> Finding:
    """Return the error for workloads of which each might run, but not all."""
    names = listed(list(dict.fromkeys(str(rollout.identity) for rollout in rollouts)))
    message = f"{names} cannot all have their pods; which one falls short depends on the order"
    fix = "make the fix that is given for one of them"
    return rollouts[-1].finding("cannot-run-together", message, fix, Severity.ERROR)


def preemptions(trial: Trial, rollouts: Sequence[Rollout]) -> Iterator[Finding]:
    """Yield a warning for each workload that evicts pods which were running."""
    cluster_state = trial.scheduler.cache.cluster_state
    evictions = [each for each in trial.scheduler.preempted if each.victim.members]
    unplaced = {*trial.lost, *(slot.pod_set for slot in trial.displaced.missing)}
    for rollout in rollouts if evictions else ():
        own = set(rollout.pod_sets())
        victims = [each.victim for each in evictions if each.by in own]
        if not victims or not rollout.is_reported:
            continue
        owners = Counter[ResourceId](map(cluster_state.top_owner, victims))
        evicted = [f"{count(number, 'pod')} of {each}" for each, number in owners.items()]
        message = f"to run, it preempts {listed(evicted)}"
        if stuck := list(dict.fromkeys(str(cluster_state.top_owner(each)) for each in victims if each in unplaced)):
            message += f"; {listed(stuck)} would not get all back"
        yield rollout.finding("preempts", message, "if that is not meant, add nodes or lower its priority")


def shared_volumes(trial: Trial, rollouts: Sequence[Rollout]) -> Iterator[Finding]:
    """Yield a warning for each disk that pods on two nodes may want at once, which the scheduler does not prevent."""
    scheduler = trial.scheduler
    for rollout in rollouts:
        for pod_set in rollout.pod_sets() if rollout.is_reported else ():
            overlaps = (
                rollout.rolling
                and rollout.rolling.surge
                and any(set(pod_set.pod.claims) & set(pod.pod_set.pod.claims) for pod in rollout.old)
            )
            nodes_of = scheduler.cache.nodes_of(pod_set)
            for claim in scheduler.storage.claims.of(pod_set) if nodes_of and (overlaps or len(nodes_of) > 1) else ():
                volume = scheduler.storage.volume(claim)
                if claim.is_per_pod or claim.modes != ("ReadWriteOnce",) or not volume:
                    continue
                if sum(map(volume.reaches, scheduler.cache.nodes)) > 1:
                    message = f"claim {claim.name} is ReadWriteOnce, so a pod on a second node cannot start"
                    fix = "use the strategy Recreate and one replica, or a ReadWriteMany claim"
                    yield rollout.finding("shared-volume", message, fix)


def _objects(deletions: Sequence[Deletion]) -> str:
    return listed([str(identify(each.data)) for each in deletions])


def deleted(cluster_state: ClusterState, deletions: Sequence[Deletion]) -> Iterator[Finding]:
    """Yield a note for each release that deletes something."""
    for release in dict.fromkeys(each.by for each in deletions):
        own = [each for each in deletions if each.by == release]
        message = f"{release.tool.value} deletes {_objects(own)}, which {release.name} no longer renders"
        yield Finding(message, cluster_state.snapshot.where(own[0].data), id="deleted", identity=identify(own[0].data))


def may_be_deleted(deletions: Sequence[Deletion]) -> Reason:
    """Return the doubt that comes of some objects that are no longer rendered."""
    first = deletions[0]
    message = f"it depends on {_objects(deletions)}, which {first.by.name} no longer renders, and {first.doubt}"
    return Reason(Cause.OTHER, message, "delete it first, or take a new snapshot")


def unnamed(cluster_state: ClusterState, deletions: Sequence[Deletion], verdict: Verdict) -> Finding:
    """Return the warning for Helm's output that would have another verdict as an upgrade of some release."""
    name, first = deletions[0].by.name, deletions[0].data
    message = (
        f"if this is all of the release {name}, Helm deletes {_objects(deletions)}, and the verdict is {verdict.word}"
    )
    where, fix = cluster_state.snapshot.where(first), f"if it is, pass --release-name {name}"
    return Finding(message, where, Severity.WARNING, id="unnamed-release", fix=fix, identity=identify(first))


def planned(pools: Sequence[ScalablePool], cluster_state: ClusterState) -> Iterator[Finding]:
    """Yield a note for each pool whose nodes are only in the profile."""
    for pool in pools if cluster_state.nodes else ():
        if pool.min_nodes and not pool.members:
            message = f"pool {pool.name} has no nodes yet, and was given its minNodes, {pool.min_nodes:,}"
            yield Finding(message, id="planned-pool", fix="make its nodes first")


def wasted_accelerators(cluster_state: ClusterState) -> Iterator[Finding]:
    """Yield a note for each workload whose pods hold room on accelerator nodes, and use no accelerator."""
    held: dict[ResourceId, list[tuple[PodSet, str]]] = {}
    for owner, pod_set, node in needless_tenants(cluster_state):
        if not ignores(cluster_state.live(owner) or {}, WASTES_ACCELERATOR):
            held.setdefault(owner, []).append((pod_set, node))
    for owner, pods in held.items():
        totals = {name: sum(each.takes.get(name, 0) for each, _ in pods) for name in ("cpu", "memory")}
        amounts = listed([f"{name} {spell(total)}" for name, total in totals.items() if total] or ["room"])
        nodes = listed(list(dict.fromkeys(node for _, node in pods)))
        message = f"it uses no accelerator, and holds {amounts} with {count(len(pods), 'pod')} on {nodes}"
        fix = "taint the accelerator nodes, or send it to another pool"
        if _is_pinned(pods[0][0], cluster_state):
            fix = "it selects only accelerator nodes; send it to another pool"
        where = Location(subject=owner.path)
        yield Finding(message, where, id=WASTES_ACCELERATOR, fix=fix, identity=owner)


def _is_pinned(pod_set: PodSet, cluster_state: ClusterState) -> bool:
    terms = pod_set.pod.needs.constraints.alternatives()
    return all(has_accelerator(node) for term in terms for node in cluster_state.nodes_selected(term))
