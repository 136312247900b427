"""Play one scenario out: a release, after some nodes are gone or tainted."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from functools import cached_property

from msgspec.structs import replace

from placer.core.findings import Finding, Severity
from placer.kube import kinds
from placer.kube.field_tables.table import Unmodelled
from placer.kube.installations import Timing, Turn
from placer.kube.nodes import Node
from placer.kube.objects import identify
from placer.kube.paths import get
from placer.kube.pod_info import DEFAULT_SCHEDULER, Selector
from placer.kube.workloads import workloads
from placer.scheduler.budgets import BUDGETS
from placer.scheduler.cluster_state import ClusterState, ExistingPod, PodSet, owner_key
from placer.scheduler.possible_pools import PossiblePools
from placer.scheduler.reasons import Cause, Reason
from placer.scheduler.scalable_pools import ScalablePool, scalable_pools
from placer.scheduler.scheduler import NodeSet, Scheduler
from placer.simulation import remarks
from placer.simulation.batches import batched
from placer.simulation.controllers import Ledger, Trial
from placer.simulation.disruptions import Disruption, blocked_drains, budgets_of, by_owner, disrupt, locate
from placer.simulation.drained_jobs import judge_evictions
from placer.simulation.holds import Holds
from placer.simulation.new_pods import Creator, not_modelled, unlisted
from placer.simulation.observations import Observations, TrialProgress
from placer.simulation.pool_use import PoolUsage, pool_names
from placer.simulation.proofs import outcomes, prove
from placer.simulation.results import Outcome, PoolUse, Result, Verdict
from placer.simulation.rollout_builder import RolloutBuilder, scaled_up, waiting_slots
from placer.simulation.rollouts import PendingPods, Rollout
from placer.simulation.upgrades import Deletion, Step, Upgrades
from placer.simulation.volumes import VolumeDoubts


class Simulator:
    """Holds what all scenarios of one question share."""

    def __init__(
        self,
        cluster_state: ClusterState,
        upgrades: Upgrades,
        deletions: Sequence[Deletion],
        *,
        is_hopeful: bool = False,
    ) -> None:
        cluster_state, profile = cluster_state.without(each.data for each in deletions), cluster_state.profile
        self._cluster_state, self._pools = cluster_state, list(profile.pools.values())
        self._upgrades, self._deletions = upgrades, deletions
        snapshot = cluster_state.snapshot
        applied = cluster_state if snapshot.is_given else None
        self._scalable = scalable_pools(profile, snapshot, applied, with_planned=True)
        self._possible = PossiblePools(snapshot, snapshot.nodes, snapshot.pools(profile, applied), self._scalable)
        self._scaled_up = [Step(each, Turn(Timing.MAIN)) for each in scaled_up(cluster_state, upgrades.entries)]
        self._pool_names = pool_names(cluster_state.nodes, self._pools, self._scalable)
        self._creator = Creator(cluster_state, is_hopeful=is_hopeful)
        self._holds = Holds(cluster_state, self._creator.claims)
        self._unknown: dict[PodSet, tuple[list[Reason], list[Reason], list[Unmodelled]]] = {}
        self._members = {pool.name: {node.name for node in pool.members} for pool in self._scalable}
        self._volume_doubts = VolumeDoubts(cluster_state, self._creator.claims)

    @property
    def has_guessed(self) -> bool:
        """Whether a run has given any pod what admission only may add."""
        return self._creator.has_guessed

    def run(
        self, without: Sequence[Selector], *, retaint: bool, progress: TrialProgress, is_one_of_many: bool = False
    ) -> Result:
        """Apply the release, after taking some nodes away and perhaps tainting others.

        Many scenarios that only take nodes away share one scheduler.
        """
        cluster_state = self._cluster_state
        disruption = disrupt(cluster_state, without, self._pools if retaint else ())
        # A bare Pod under a NoSchedule taint is never made again, so it never has to come back.
        returning = [pod for pod in disruption.stranded if pod.pod_set.is_recreated]
        moving = [*disruption.drained, *disruption.evicted, *returning]
        released = self._released(disruption, moving)
        own = {pod_set for rollout in released for pod_set in cluster_state.owned_by(rollout.identity)}
        others = [pod for pod in moving if pod.pod_set not in own]
        is_shared = is_one_of_many and not (released or retaint)
        rollouts = [
            *(self._competing if is_shared else self._waiting(own)),
            *(each for rollout in released for each in _until_replaced(rollout)),
            *self._moved([pod for pod in others if pod.pod_set.is_recreated], disruption),
            *released,
        ]
        evicted = by_owner(cluster_state, [*disruption.drained, *disruption.evicted])
        evicted_from = {owner_key(owner): pods for owner, pods in evicted.items()}
        for rollout in (each for each in rollouts if each.is_reported):
            self._volume_doubts.add_to(rollout)
            judge_evictions(rollout, evicted_from.get(owner_key(rollout.identity), ()), cluster_state)
        played = batched(rollouts, cluster_state.existing_pods, self._creator.quotas)
        scheduler, usage = self._whole if is_shared else self._scheduler(disruption.nodes, played)
        scheduler.supply(replace(scheduler.node_set, pools=self._supply(disruption, played), excluded=without))
        cache = scheduler.cache
        cache.changed.clear()
        with cache.trying():
            for node in disruption.removed if is_shared else ():
                cache.hide(cache.index[node.name])
            for pod in (each for each in moving if each.node in cache.index):
                cache.add(pod.pod_set, cache.index[pod.node], -1)
            result = self._played(scheduler, usage, rollouts, progress, is_one_of_many=is_one_of_many)
        findings = (
            *result.findings,
            *blocked_drains(cluster_state, disruption.drained),
            *disruption.remarks,
            *remarks.deleted(cluster_state, self._deletions),
            *remarks.planned(self._scalable, cluster_state),
        )
        answers = (*result.workloads, *self._lost([pod for pod in others if not pod.pod_set.is_recreated]))
        is_certain = any(each.severity is Severity.ERROR for each in findings)
        verdict = Verdict.PENDING if is_certain else max((each.verdict for each in answers), default=Verdict.RUNS)
        return replace(result, verdict=verdict, workloads=answers, findings=findings)

    def use(self) -> tuple[PoolUse, ...]:
        """Return each pool's use as it is now."""
        scheduler, usage = self._whole
        scheduler.supply(replace(scheduler.node_set, pools=self._scalable))
        return tuple(usage.now(scheduler.scaler))

    def _played(
        self,
        scheduler: Scheduler,
        usage: PoolUsage,
        rollouts: Sequence[Rollout],
        progress: TrialProgress,
        *,
        is_one_of_many: bool,
    ) -> Result:
        """Return what the trials and the proofs show. Its verdict is left to the caller."""
        played, quotas = list(dict.fromkeys(each.batch or each for each in rollouts)), self._creator.quotas
        findings: list[Finding] = []
        use: list[PoolUse] = []

        def on_first(trial: Trial) -> None:
            use.extend(usage.now(scheduler.scaler))
            findings.extend([*remarks.preemptions(trial, played), *remarks.shared_volumes(trial, played)])

        seen = Observations(scheduler, quotas, played)
        seen.gather(on_first, progress, is_one_of_many=is_one_of_many)
        self._holds.doubt(scheduler, quotas, played, seen)
        proofs = prove(Ledger(scheduler, quotas), played, [each for each in played if each in seen.failures])
        if len(clash := proofs.among(rollouts)) > 1:
            findings.insert(0, remarks.clash(clash))
        answers = tuple(outcomes(rollouts, seen, proofs))
        return Result(verdict=Verdict.RUNS, workloads=answers, pools=tuple(use), findings=tuple(findings))

    def _released(self, disruption: Disruption, moving: Sequence[ExistingPod]) -> list[Rollout]:
        steps = self._upgrades.steps
        if not (steps or self._scaled_up or self._deletions):
            return []
        builder = RolloutBuilder(self._creator, disruption.nodes, moving)
        applied = builder.plan([*steps, *self._scaled_up])
        deleted = {builder.deletion(each.data): each for each in self._deletions}
        self._upgrades.arrange(applied[: len(steps)], deleted)
        return [*(rollout for own in applied for rollout in own), *deleted]

    def _scheduler(self, nodes: Sequence[Node], rollouts: Sequence[Rollout]) -> tuple[Scheduler, PoolUsage]:
        may_grow = self._scalable or self._possible.among([each.pod.needs for each in self._pod_sets(rollouts)])
        node_set = NodeSet(nodes=nodes, daemons=list(self._daemons(rollouts)) if may_grow else ())
        newcomers = [pod_set for rollout in rollouts for pod_set in rollout.pod_sets()]
        newcomers += [rollout.pod_set for rollout in rollouts if rollout.pod_set and rollout.is_daemon]
        scheduler = Scheduler(self._cluster_state, self._creator.claims, node_set, [*newcomers, *self._holds.pod_sets])
        return scheduler, PoolUsage(scheduler.cache, self._pool_names)

    def _pod_sets(self, rollouts: Sequence[Rollout]) -> Sequence[PodSet]:
        return [each for rollout in rollouts for each in rollout.pod_sets()] or self._cluster_state.existing_pods

    @cached_property
    def _whole(self) -> tuple[Scheduler, PoolUsage]:
        return self._scheduler(self._cluster_state.nodes, ())

    @cached_property
    def _competing(self) -> list[Rollout]:
        """The Pending pods, but for those that fit nowhere and gain nothing when a node goes."""
        scheduler = self._whole[0]

        def may_run(pod_set: PodSet) -> bool:
            cycle = scheduler.cycle(pod_set)
            may_gain = self._scalable or cycle.tests or scheduler.can_preempt(pod_set)
            return bool(may_gain) or not all(map(cycle.obstacle, range(len(cycle.results))))

        return [each for each in self._waiting(set()) if may_run(each.slots[0].pod_set)]

    def _supply(self, disruption: Disruption, rollouts: Sequence[Rollout]) -> list[ScalablePool]:
        """Return the pools that can add nodes, once some are gone."""
        scalable = [each.copy() for each in self._scalable]
        for pool in scalable:
            for node in (each for each in disruption.removed if each.name in self._members[pool.name]):
                pool.release(node)
        return scalable + self._possible.among([each.pod.needs for own in rollouts for each in own.pod_sets()])

    def _daemons(self, rollouts: Sequence[Rollout]) -> Iterator[PodSet]:
        """Yield the pods that a new node gets: from the release, the cluster's DaemonSets, or else their pods."""
        known = set()
        for rollout in rollouts:
            if rollout.is_daemon:
                known.add(owner_key(rollout.identity))
                yield from filter(None, [rollout.pod_set])
        for data in self._cluster_state.snapshot.all("apps", "DaemonSet"):
            if owner_key(identity := identify(data)) not in known:
                known.add(owner_key(identity))
                for workload in workloads(data, identity, kinds.BUILT_IN["apps", "DaemonSet"]):
                    yield self._creator.make(workload, {}).pod_set
        for pod_set in self._cluster_state.existing_pods:
            if pod_set.owner.kind == "DaemonSet" and owner_key(pod_set.owner) not in known:
                known.add(owner_key(pod_set.owner))
                yield untied(pod_set)

    def _waiting(self, released: set[PodSet]) -> Iterator[Rollout]:
        """Yield the cluster's Pending pods, which take any room that opens."""
        pods = [pod for pod in self._cluster_state.by_node.get("", ()) if pod.pod_set not in released]
        for slot in waiting_slots(pods):
            is_default = slot.pod_set.pod.scheduler == DEFAULT_SCHEDULER
            if is_default and not slot.pod_set.workload.spec.get("schedulingGates"):
                yield Rollout(identity=slot.pod_set.owner, replicas=slot.number, slots=[slot], is_reported=False)

    def _moved(self, pods: Sequence[ExistingPod], disruption: Disruption) -> Iterator[Rollout]:
        cluster_state, moving = self._cluster_state, {id(pod.data) for pod in pods}
        for owner, own in by_owner(cluster_state, pods).items():
            siblings = (pod for pod_set in cluster_state.owned_by(owner) for pod in pod_set.members)
            kept = [pod for pod in siblings if pod.node and id(pod.data) not in moving]
            doubts, hopes, unmodelled = self._unknown_of(own[0])
            rollout = Rollout(
                identity=owner,
                where=locate(cluster_state, owner, own[0]),
                replicas=len(own) + len(kept),
                slots=waiting_slots(own),
                kept=kept,
                doubts=[*hopes, *doubts, *(unlisted(cluster_state, BUDGETS) if disruption.removed else ())],
                hopes=[*hopes, *self._creator.hopes()],
            )
            rollout.doubt(unmodelled)
            for budget in budgets_of(cluster_state, own[0].pod_set) if disruption.removed else ():
                rollout.doubt(cluster_state.unmodelled(budget))
            yield rollout

    def _unknown_of(self, pod: ExistingPod) -> tuple[list[Reason], list[Reason], list[Unmodelled]]:
        """Return the doubts and the hopes for a pod's successor, and what is not modelled in that."""
        if (pod_set := pod.pod_set) not in self._unknown:
            hopes = not_modelled(self._cluster_state, pod_set)
            self._unknown[pod_set] = self._creator.doubts(pod_set), hopes, self._creator.successors(pod)
        return self._unknown[pod_set]

    def _lost(self, pods: Sequence[ExistingPod]) -> Iterator[Outcome]:
        """Yield the outcome of each pod that has no controller."""
        for pod in pods:
            verdict, message = Verdict.PENDING, "it has no controller, so nothing makes it again"
            if owner := get(pod.data, ("metadata", "ownerReferences", 0, "kind")):
                verdict = Verdict.UNKNOWN
                message = f"it has no controller, and the {owner} that owns it may not make it again"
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
