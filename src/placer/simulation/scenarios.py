"""Simulate a release on one version of a cluster."""

from __future__ import annotations

from collections import Counter
from collections.abc import Iterator, Mapping, Sequence

from msgspec.structs import replace

from placer.core.findings import Finding, Severity
from placer.core.locations import ResourceId
from placer.core.words import count
from placer.importers.nodes import pools_of
from placer.inventory.workload_objects import WorkloadObject
from placer.kube import kinds, quantities
from placer.kube.labels import POOL_NAME_KEYS
from placer.kube.nodes import Node
from placer.kube.objects import identify
from placer.kube.paths import get
from placer.kube.pod_info import DEFAULT_SCHEDULER, Selector
from placer.kube.workloads import workloads
from placer.profile.model import Pool
from placer.scheduler.cache import UNLIMITED
from placer.scheduler.claims import Claims
from placer.scheduler.cluster_state import ClusterState
from placer.scheduler.pod_sets import PODS, ExistingPod, PodSet
from placer.scheduler.reasons import Cause, Reason
from placer.scheduler.scalable_pools import ScalablePool
from placer.scheduler.scheduler import NodeSet, Scheduler
from placer.simulation import updates
from placer.simulation.controllers import Ledger, Trial
from placer.simulation.disruptions import BUDGETS, Disruption, blocked_drains, by_owner, disrupt, locate
from placer.simulation.new_pods import Creator, not_modelled, unlisted
from placer.simulation.observations import Observations, TrialProgress
from placer.simulation.proofs import outcome, prove
from placer.simulation.quotas import Quotas
from placer.simulation.results import Outcome, PoolUse, ResourceUse, Result, Verdict
from placer.simulation.rollout_builder import RolloutBuilder
from placer.simulation.rollouts import PendingPods, Rollout

_UNNAMED = "other nodes"
_MOST_NAMES = 5


# How full each pool is, before and after.


def pool_names(nodes: Sequence[Node], pools: Sequence[Pool], scalable_pools: Sequence[ScalablePool]) -> dict[str, str]:
    """Return each node's pool: the profile's, the one that its cloud names, or the one that `import` would make."""
    names = {node.name: pool.name for pool in scalable_pools for node in pool.members}
    labelled = [pool for pool in pools if pool.labels]
    for node in nodes:
        by_cloud = (node.labels[key] for key in POOL_NAME_KEYS if key in node.labels)
        if name := names.get(node.name) or _closest(node, labelled) or next(by_cloud, ""):
            names[node.name] = name
    rest = [node for node in nodes if node.name not in names]
    taken = {*names.values(), *(pool.name for pool in scalable_pools)}
    guessed = [pool for pool in pools_of(rest) if pool.name not in taken] if rest else []
    for node in rest:
        keys = {taint.key for taint in node.taints}
        tainted_alike = [pool for pool in guessed if all(taint.key in keys for taint in pool.taints)]
        names[node.name] = _closest(node, tainted_alike) or _UNNAMED
    return names


def _closest(node: Node, pools: Sequence[Pool]) -> str:
    own = [pool for pool in pools if pool.labels.items() <= node.labels.items()]
    return max(own, key=lambda pool: (len(pool.labels), len(pool.taints))).name if own else ""


def pool_use(scheduler: Scheduler, names: Mapping[str, str]) -> tuple[PoolUse, ...]:
    """Return each pool's use, as the cluster has it and as the scheduler's cache does."""
    cache, cluster_state, scaler = scheduler.cache, scheduler.cache.cluster_state, scheduler.scaler
    before: dict[str, list[Node]] = {name: [] for name in scaler.at_start}
    for node in cluster_state.nodes:
        before.setdefault(names[node.name], []).append(node)
    found = []
    for name, nodes in before.items():
        kept = [cache.index[node.name] for node in nodes if node.name in cache.index]
        added = [place for place, offer in scaler.added.items() if offer.pool == name]
        offered = (
            each for node in (*nodes, *(cache.nodes[place] for place in added)) for each in node.capacity.items()
        )
        extended = sorted({resource for resource, amount in offered if amount and quantities.is_extended(resource)})
        resources = ("cpu", "memory", PODS, *extended)
        found.append(
            PoolUse(
                name=name,
                nodes=len(nodes),
                added=len(added),
                removed=len(nodes) - len(kept),
                before={
                    each: ResourceUse(
                        sum(cluster_state.used(each)[node.name] for node in nodes),
                        sum(node.capacity.get(each, 0) for node in nodes),
                    )
                    for each in resources
                },
                after={each: _after(scheduler, [*kept, *added], each) for each in resources},
            )
        )
    return tuple(found)


def _after(scheduler: Scheduler, places: list[int], resource: str) -> ResourceUse:
    cache = scheduler.cache
    sizes, free = [cache.allocatable(place, resource) for place in places], cache.free(resource)
    return ResourceUse(
        sum(sizes) - sum(free[place] for place in places), sum(size for size in sizes if size < UNLIMITED)
    )


# Findings about a simulation that are not one workload's verdict.


def _listed(names: Sequence[str]) -> str:
    if len(names) > _MOST_NAMES:
        names = [*names[: _MOST_NAMES - 1], f"{len(names) - _MOST_NAMES + 1:,} more"]
    return " and ".join(filter(None, [", ".join(names[:-1]), names[-1]]))


def clash(rollouts: Sequence[Rollout]) -> Finding:
    """Return the error for workloads of which each might run, but not all."""
    names = _listed(list(dict.fromkeys(str(rollout.identity) for rollout in rollouts)))
    return Finding(
        id="cannot-run-together",
        severity=Severity.ERROR,
        where=rollouts[-1].where,
        identity=rollouts[-1].identity,
        message=f"{names} cannot all have their pods; which one falls short depends on the order",
        fix="make the fix that is given for one of them",
    )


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
        message = "to run, it preempts " + _listed(
            [f"{count(number, 'pod')} of {each}" for each, number in owners.items()]
        )
        if stuck := list(dict.fromkeys(str(cluster_state.top_owner(each)) for each in victims if each in unplaced)):
            message += f"; {_listed(stuck)} would not get all back"
        yield Finding(
            id="preempts",
            severity=Severity.WARNING,
            where=rollout.where,
            identity=rollout.identity,
            message=message,
            fix="if that is not meant, add nodes or lower its priority",
        )


def shared_volumes(trial: Trial, rollouts: Sequence[Rollout]) -> Iterator[Finding]:
    """Yield a warning for each disk that pods on two nodes may want at once, which the scheduler does not prevent."""
    scheduler = trial.scheduler
    for rollout in rollouts:
        for pod_set in rollout.pod_sets() if rollout.is_reported else ():
            overlaps = (
                rollout.rolling
                and rollout.rolling.surge
                and any(set(pod_set.claims) & set(pod.pod_set.claims) for pod in rollout.old)
            )
            nodes_of = scheduler.cache.nodes_of(pod_set)
            for claim in scheduler.storage.claims.of(pod_set) if nodes_of and (overlaps or len(nodes_of) > 1) else ():
                volume = scheduler.storage.volume(claim)
                if claim.is_per_pod or claim.modes != ("ReadWriteOnce",) or not volume:
                    continue
                if sum(map(volume.reaches, scheduler.cache.nodes)) > 1:
                    yield Finding(
                        id="shared-volume",
                        severity=Severity.WARNING,
                        where=rollout.where,
                        identity=rollout.identity,
                        message=f"claim {claim.name} is ReadWriteOnce, so a pod on a second node cannot start",
                        fix="use the strategy Recreate and one replica, or a ReadWriteMany claim",
                    )


def _key(identity: ResourceId) -> tuple[str, ...]:
    return identity.group, identity.kind, identity.namespace, identity.name


class Simulator:
    """Holds what all scenarios of one question share."""

    def __init__(
        self,
        cluster_state: ClusterState,
        entries: Sequence[WorkloadObject],
        pools: Sequence[Pool],
        scalable_pools: Sequence[ScalablePool],
    ) -> None:
        self._cluster_state, self._entries, self._pools, self._scalable_pools = (
            cluster_state,
            entries,
            pools,
            scalable_pools,
        )
        self._pool_names = pool_names(cluster_state.nodes, pools, scalable_pools)
        claims = Claims(cluster_state)
        self._creator = Creator(cluster_state, claims, Quotas(cluster_state, claims))

    def run(self, without: Sequence[Selector], *, retaint: bool, progress: TrialProgress) -> Result:
        """Apply the release, after taking some nodes away and perhaps tainting others."""
        cluster_state, quotas = self._cluster_state, self._creator.quotas
        disruption = disrupt(cluster_state, without, self._pools if retaint else ())
        # A bare Pod under a NoSchedule taint is never made again, so it never has to come back.
        moving = [
            *disruption.drained,
            *disruption.evicted,
            *(pod for pod in disruption.stranded if pod.pod_set.is_recreated),
        ]
        released = RolloutBuilder(self._creator, disruption.nodes, moving).plan(self._entries)
        own = {pod_set for rollout in released for pod_set in cluster_state.owned_by(rollout.identity)}
        others = [pod for pod in moving if pod.pod_set not in own]
        rollouts = [
            *self._waiting(own),
            *(each for rollout in released for each in _until_replaced(rollout)),
            *self._moved([pod for pod in others if pod.pod_set.is_recreated], disruption),
            *released,
        ]
        scheduler = self._scheduler(disruption, without, rollouts)
        for pod in moving:
            if pod.node in scheduler.cache.index:
                scheduler.cache.add(pod.pod_set, scheduler.cache.index[pod.node], -1)
        findings: list[Finding] = [*blocked_drains(cluster_state, disruption.drained), *disruption.remarks]
        use: list[PoolUse] = []

        def on_first(trial: Trial) -> None:
            use.extend(pool_use(scheduler, self._pool_names))
            findings.extend([*preemptions(trial, rollouts), *shared_volumes(trial, rollouts)])

        seen = Observations(scheduler, quotas, rollouts)
        seen.gather(on_first, progress)
        proofs = prove(
            Ledger(scheduler, quotas), rollouts, [rollout for rollout in rollouts if rollout in seen.failures]
        )
        if len(proofs.clash) > 1:
            findings.insert(0, clash(proofs.clash))
        outcomes = [outcome(rollout, seen, proofs) for rollout in rollouts if rollout.is_reported]
        outcomes += self._lost([pod for pod in others if not pod.pod_set.is_recreated])
        is_certain = any(each.severity is Severity.ERROR for each in findings)
        verdict = Verdict.PENDING if is_certain else max((each.verdict for each in outcomes), default=Verdict.RUNS)
        return Result(verdict=verdict, workloads=tuple(outcomes), pools=tuple(use), findings=tuple(findings))

    def _scheduler(self, disruption: Disruption, without: Sequence[Selector], rollouts: Sequence[Rollout]) -> Scheduler:
        scalable_pools, removed = (
            [each.copy() for each in self._scalable_pools],
            {node.name for node in disruption.removed},
        )
        for pool in scalable_pools:
            for node in pool.members:
                if node.name in removed:
                    pool.release(node)
        node_set = NodeSet(
            nodes=disruption.nodes,
            pools=scalable_pools,
            daemons=list(self._daemons(rollouts)) if scalable_pools else (),
            excluded=without,
            starts_empty=not self._cluster_state.nodes,
        )
        newcomers = [pod_set for rollout in rollouts for pod_set in rollout.pod_sets()]
        newcomers += [rollout.pod_set for rollout in rollouts if rollout.pod_set and rollout.is_daemon]
        return Scheduler(self._cluster_state, self._creator.claims, node_set, newcomers)

    def _daemons(self, rollouts: Sequence[Rollout]) -> Iterator[PodSet]:
        """Yield the pods that a new node gets: from the release, the cluster's DaemonSets, or else their pods."""
        known = set()
        for rollout in rollouts:
            if rollout.is_daemon and rollout.pod_set:
                known.add(_key(rollout.identity))
                yield rollout.pod_set
        for data in self._cluster_state.snapshot.all("apps", "DaemonSet"):
            if _key(identity := identify(data)) not in known:
                known.add(_key(identity))
                for workload in workloads(data, identity, kinds.BUILT_IN["apps", "DaemonSet"]):
                    yield self._creator.make(workload, {}).pod_set
        for pod_set in self._cluster_state.existing_pods:
            if pod_set.owner.kind == "DaemonSet" and _key(pod_set.owner) not in known:
                known.add(_key(pod_set.owner))
                yield untied(pod_set)

    def _waiting(self, released: set[PodSet]) -> Iterator[Rollout]:
        """Yield the cluster's Pending pods, which take any room that opens."""
        pods = (
            pod
            for pod_set in self._cluster_state.existing_pods
            if pod_set not in released
            for pod in pod_set.members
            if not pod.node
        )
        for slot in updates.waiting_slots(list(pods)):
            if slot.pod_set.pod.scheduler == DEFAULT_SCHEDULER and not slot.pod_set.workload.spec.get(
                "schedulingGates"
            ):
                yield Rollout(identity=slot.pod_set.owner, replicas=slot.number, slots=[slot], is_reported=False)

    def _moved(self, pods: Sequence[ExistingPod], disruption: Disruption) -> Iterator[Rollout]:
        cluster_state, moving = self._cluster_state, {id(pod.data) for pod in pods}
        for owner, own in by_owner(cluster_state, pods).items():
            siblings = (pod for pod_set in cluster_state.owned_by(owner) for pod in pod_set.members)
            kept = [pod for pod in siblings if pod.node and id(pod.data) not in moving]
            doubts = self._creator.doubts(own[0].pod_set)
            hopes = not_modelled(own[0].pod_set.workload, own[0].pod_set.pod)
            yield Rollout(
                identity=owner,
                where=locate(cluster_state, owner, own[0]),
                replicas=len(own) + len(kept),
                slots=updates.waiting_slots(own),
                kept=kept,
                doubts=[*hopes, *doubts, *(unlisted(cluster_state, BUDGETS) if disruption.removed else ())],
                hopes=[*hopes, *self._creator.hopes()],
            )

    def _lost(self, pods: Sequence[ExistingPod]) -> Iterator[Outcome]:
        """Yield the outcome of each pod that has no controller."""
        for pod in pods:
            verdict, message = Verdict.PENDING, "it has no controller, so nothing makes it again"
            if owner := get(pod.data, ("metadata", "ownerReferences", 0, "kind")):
                verdict, message = (
                    Verdict.UNKNOWN,
                    f"it has no controller, and the {owner} that owns it may not make it again",
                )
            yield Outcome(
                where=self._cluster_state.snapshot.where(pod.data),
                identity=pod.pod_set.owner,
                path="spec",
                replicas=1,
                scheduled=0,
                verdict=verdict,
                reasons=(Reason(Cause.OTHER, message, "run it from a Deployment or a Job"),),
            )


def _until_replaced(rollout: Rollout) -> Iterator[Rollout]:
    """Yield a rollout for each Pending pod that may find a node before its controller replaces it."""
    passing = {slot.pod_set for slot in rollout.slots if slot.is_passing}
    for pod in (slot.replaces for slot in rollout.slots if slot.replaces):
        if not pod.node and pod.pod_set not in passing and len(pod.pod_set.members) == 1:
            slot = PendingPods(pod_set=pod.pod_set, exists=True, is_passing=True)
            yield Rollout(identity=rollout.identity, replicas=1, slots=[slot], is_reported=False)


def untied(pod_set: PodSet) -> PodSet:
    """Return the pods that a DaemonSet would make for any node, going by one that it has made."""
    needs = pod_set.pod.needs
    terms = [tuple(each for each in term if not each.is_field) for term in needs.constraints.terms or ()]
    constraints = needs.constraints._replace(terms=tuple(terms) if terms and all(terms) else None)
    return pod_set.but(needs=replace(needs, constraints=constraints))
