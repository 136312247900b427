"""The entry point: will this release run on this cluster, and what if some nodes were gone or tainted?"""

from __future__ import annotations

from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from functools import cache, partial

from msgspec import Struct
from msgspec.structs import replace

from placer.core.errors import PlacerError
from placer.core.findings import Finding, Severity
from placer.core.locations import ResourceId
from placer.core.words import count, suggest
from placer.importers.nodes import pools_of
from placer.inventory.workload_objects import WorkloadObject
from placer.kube import kinds, quantities
from placer.kube.affinity import Requirement, Term
from placer.kube.labels import POOL_NAME_KEYS
from placer.kube.nodes import Node
from placer.kube.objects import identify
from placer.kube.paths import get
from placer.kube.pod_info import DEFAULT_SCHEDULER, Selector, selects
from placer.kube.selectors import parse_selector
from placer.kube.workloads import workloads
from placer.profile.model import Pool, Profile
from placer.scheduler.budgets import BUDGETS
from placer.scheduler.cache import UNLIMITED, SchedulerCache
from placer.scheduler.cluster_state import PODS, ClusterState, ExistingPod, PodSet, owner_key
from placer.scheduler.possible_pools import PossiblePools
from placer.scheduler.reasons import Cause, Reason
from placer.scheduler.scalable_pools import ScalablePool, scalable_pools
from placer.scheduler.scheduler import NodeSet, Scheduler
from placer.simulation.controllers import Ledger, Trial
from placer.simulation.disruptions import Disruption, blocked_drains, budgets_of, by_owner, disrupt, locate
from placer.simulation.holds import Holds
from placer.simulation.new_pods import SAVE_ALL, Creator, not_modelled, unlisted
from placer.simulation.observations import Observations, TrialProgress
from placer.simulation.proofs import outcome, prove
from placer.simulation.results import Outcome, PoolUse, ResourceUse, Result, Verdict
from placer.simulation.rollout_builder import RolloutBuilder, scaled_up, waiting_slots
from placer.simulation.rollouts import PendingPods, Rollout
from placer.simulation.volumes import VolumeDoubts

_UNNAMED = "other nodes"
_MOST_NAMES = 5


def pool_names(nodes: Sequence[Node], pools: Sequence[Pool], scalable: Sequence[ScalablePool]) -> dict[str, str]:
    """Return each node's pool: the profile's, the one that its cloud names, or the one that `import` would make."""
    names = {node.name: pool.name for pool in scalable for node in pool.members}
    labelled = [pool for pool in pools if pool.labels]
    for node in nodes:
        by_cloud = (node.labels[key] for key in POOL_NAME_KEYS if key in node.labels)
        if name := names.get(node.name) or _closest(node, labelled) or next(by_cloud, ""):
            names[node.name] = name
    rest = [node for node in nodes if node.name not in names]
    taken = {*names.values(), *(pool.name for pool in scalable)}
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
    before: dict[str, list[Node]] = {name: [] for name, pool in scaler.at_start.items() if not pool.hope}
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
        use = PoolUse(
            name=name,
            nodes=len(nodes),
            added=len(added),
            removed=len(nodes) - len(kept),
            before={each: _before(cluster_state, nodes, each) for each in resources},
            after={each: _after(cache, [*kept, *added], each) for each in resources},
        )
        found.append(use)
    return tuple(found)


def _before(cluster_state: ClusterState, nodes: list[Node], resource: str) -> ResourceUse:
    used = cluster_state.used(resource)
    return ResourceUse(sum(used[node.name] for node in nodes), sum(node.capacity.get(resource, 0) for node in nodes))


def _after(cache: SchedulerCache, places: list[int], resource: str) -> ResourceUse:
    sizes, free = [cache.allocatable(place, resource) for place in places], cache.free(resource)
    requested = sum(sizes) - sum(free[place] for place in places)
    return ResourceUse(requested, sum(size for size in sizes if size < UNLIMITED))


# Findings about a simulation that are not one workload's verdict.


def _listed(names: Sequence[str]) -> str:
    if len(names) > _MOST_NAMES:
        names = [*names[: _MOST_NAMES - 1], f"{len(names) - _MOST_NAMES + 1:,} more"]
    return " and ".join(filter(None, [", ".join(names[:-1]), names[-1]]))


def clash(rollouts: Sequence[Rollout]) -> Finding:
    """Return the error for workloads of which each might run, but not all."""
    names = _listed(list(dict.fromkeys(str(rollout.identity) for rollout in rollouts)))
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
        message = f"to run, it preempts {_listed(evicted)}"
        if stuck := list(dict.fromkeys(str(cluster_state.top_owner(each)) for each in victims if each in unplaced)):
            message += f"; {_listed(stuck)} would not get all back"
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


class Simulator:
    """Holds what all scenarios of one question share."""

    def __init__(
        self,
        cluster_state: ClusterState,
        entries: Sequence[WorkloadObject],
        profile: Profile,
        *,
        is_hopeful: bool = False,
    ) -> None:
        self._cluster_state, self._pools = cluster_state, list(profile.pools.values())
        snapshot = cluster_state.snapshot
        applied = cluster_state if snapshot.is_given else None
        self._scalable = scalable_pools(profile, snapshot, applied)
        self._possible = PossiblePools(snapshot, snapshot.nodes, snapshot.pools(profile, applied), self._scalable)
        self._entries = [*entries, *scaled_up(cluster_state, entries)]
        self._pool_names = pool_names(cluster_state.nodes, self._pools, self._scalable)
        self._creator = Creator(cluster_state, is_hopeful=is_hopeful)
        self._holds = Holds(cluster_state, self._creator.claims)
        self._volume_doubts = VolumeDoubts(cluster_state, self._creator.claims)

    @property
    def has_guessed(self) -> bool:
        """Whether a run has given any pod what admission only may add."""
        return self._creator.has_guessed

    def run(self, without: Sequence[Selector], *, retaint: bool, progress: TrialProgress) -> Result:
        """Apply the release, after taking some nodes away and perhaps tainting others."""
        cluster_state, quotas = self._cluster_state, self._creator.quotas
        disruption = disrupt(cluster_state, without, self._pools if retaint else ())
        # A bare Pod under a NoSchedule taint is never made again, so it never has to come back.
        returning = [pod for pod in disruption.stranded if pod.pod_set.is_recreated]
        moving = [*disruption.drained, *disruption.evicted, *returning]
        released = RolloutBuilder(self._creator, disruption.nodes, moving).plan(self._entries)
        own = {pod_set for rollout in released for pod_set in cluster_state.owned_by(rollout.identity)}
        others = [pod for pod in moving if pod.pod_set not in own]
        rollouts = [
            *self._waiting(own),
            *(each for rollout in released for each in _until_replaced(rollout)),
            *self._moved([pod for pod in others if pod.pod_set.is_recreated], disruption),
            *released,
        ]
        for rollout in (each for each in rollouts if each.is_reported):
            self._volume_doubts.add_to(rollout)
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
        self._holds.doubt(scheduler, quotas, rollouts, seen)
        failed = [rollout for rollout in rollouts if rollout in seen.failures]
        proofs = prove(Ledger(scheduler, quotas), rollouts, failed)
        if len(proofs.clash) > 1:
            findings.insert(0, clash(proofs.clash))
        outcomes = [outcome(rollout, seen, proofs) for rollout in rollouts if rollout.is_reported]
        outcomes += self._lost([pod for pod in others if not pod.pod_set.is_recreated])
        is_certain = any(each.severity is Severity.ERROR for each in findings)
        verdict = Verdict.PENDING if is_certain else max((each.verdict for each in outcomes), default=Verdict.RUNS)
        return Result(verdict=verdict, workloads=tuple(outcomes), pools=tuple(use), findings=tuple(findings))

    def _scheduler(self, disruption: Disruption, without: Sequence[Selector], rollouts: Sequence[Rollout]) -> Scheduler:
        scalable = [each.copy() for each in self._scalable]
        removed = {node.name for node in disruption.removed}
        for pool in scalable:
            for node in pool.members:
                if node.name in removed:
                    pool.release(node)
        scalable += self._possible.among([each.pod.needs for rollout in rollouts for each in rollout.pod_sets()])
        node_set = NodeSet(
            nodes=disruption.nodes,
            pools=scalable,
            daemons=list(self._daemons(rollouts)) if scalable else (),
            excluded=without,
            starts_empty=not self._cluster_state.nodes,
        )
        newcomers = [pod_set for rollout in rollouts for pod_set in rollout.pod_sets()]
        newcomers += [rollout.pod_set for rollout in rollouts if rollout.pod_set and rollout.is_daemon]
        newcomers += self._holds.pod_sets
        return Scheduler(self._cluster_state, self._creator.claims, node_set, newcomers)

    def _daemons(self, rollouts: Sequence[Rollout]) -> Iterator[PodSet]:
        """Yield the pods that a new node gets: from the release, the cluster's DaemonSets, or else their pods."""
        known = set()
        for rollout in rollouts:
            if rollout.is_daemon and rollout.pod_set:
                known.add(owner_key(rollout.identity))
                yield rollout.pod_set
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
            doubts = self._creator.doubts(own[0].pod_set)
            hopes = not_modelled(own[0].pod_set.workload, own[0].pod_set.pod)
            rollout = Rollout(
                identity=owner,
                where=locate(cluster_state, owner, own[0]),
                replicas=len(own) + len(kept),
                slots=waiting_slots(own),
                kept=kept,
                doubts=[*hopes, *doubts, *(unlisted(cluster_state, BUDGETS) if disruption.removed else ())],
                hopes=[*hopes, *self._creator.hopes()],
            )
            rollout.doubt(self._creator.successors(own[0]))
            for budget in budgets_of(cluster_state, own[0].pod_set) if disruption.removed else ():
                rollout.doubt(cluster_state.unmodelled(budget))
            yield rollout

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


class WhatIf(Struct, frozen=True, kw_only=True):
    """What happens to the cluster first."""

    without: Sequence[str] = ()
    """Label selectors of nodes that are taken away."""
    without_each: str = ""
    """A label. The nodes with each of its values are taken away in turn."""
    retaint: bool = False

    def __bool__(self) -> bool:
        return bool(self.without or self.without_each or self.retaint)


def answer(
    cluster_state: ClusterState,
    entries: Sequence[WorkloadObject],
    profile: Profile,
    what_if: WhatIf,
    progress: TrialProgress,
) -> Result:
    """Simulate the workloads of some entries."""
    _require_nodes(cluster_state, profile, what_if)
    simulator = Simulator(cluster_state, entries, profile)
    hopeful = cache(partial(Simulator, cluster_state, entries, profile, is_hopeful=True))
    without = [_selector(cluster_state, text) for text in what_if.without]

    def scenario(more: Term, progress: TrialProgress) -> Result:
        gone = [*without, more] if more else without
        result = simulator.run(gone, retaint=what_if.retaint, progress=progress)
        if result.verdict is Verdict.UNKNOWN and simulator.has_guessed:
            # What falls short even if each guess turns out well does not turn on a guess.
            best = hopeful().run(gone, retaint=what_if.retaint, progress=progress)
            result = best if best.verdict is Verdict.PENDING else result
        result = replace(result, without=" or ".join([*what_if.without, *map(str, more)]))
        return _with_limits(result, cluster_state, what_if)

    if not what_if.without_each:
        return scenario((), progress)
    values = _values(cluster_state, what_if.without_each)
    scenarios = tuple(
        scenario((Requirement(what_if.without_each, "In", (value,)),), partial(_part, progress, index, len(values)))
        for index, value in enumerate(values)
    )
    return replace(max(scenarios, key=lambda each: each.verdict), scenarios=scenarios)


def _part(progress: TrialProgress, index: int, parts: int, done: int, total: int) -> None:
    progress(index * total + done, parts * total)


def _require_nodes(cluster_state: ClusterState, profile: Profile, what_if: WhatIf) -> None:
    if what_if.retaint and not any(pool.labels and pool.taints for pool in profile.pools.values()):
        raise PlacerError("--retaint needs a profile with a pool that has labels and taints; pass one with -p")
    if cluster_state.nodes:
        return
    if gap := cluster_state.snapshot.gap("", "Node"):
        raise PlacerError(
            f"the cluster's Nodes could not be listed ({gap.reason}); take the snapshot with an account that may"
        )
    if what_if or cluster_state.existing_pods:
        raise PlacerError("there are no Nodes; save the cluster with `placer snapshot` and pass it with --cluster")
    if not scalable_pools(profile, cluster_state.snapshot):
        raise PlacerError(
            "there are no nodes to simulate on; pass --cluster with a `placer snapshot`, or -p with a profile's pools"
        )


def _values(cluster_state: ClusterState, key: str) -> list[str]:
    if values := sorted({node.labels[key] for node in cluster_state.nodes if key in node.labels}):
        return values
    keys = sorted({each for node in cluster_state.nodes for each in node.labels})
    raise PlacerError(f"no node has the label {key!r}; {suggest(key, keys)}")


def _selector(cluster_state: ClusterState, text: str) -> Term:
    selector = parse_selector(text)
    if not any(selects(selector, node.labels) for node in cluster_state.nodes):
        first = selector[0]
        values = _values(cluster_state, first.key)
        hint = f"; {suggest(first.values[0], values)}" if first.values and first.values[0] not in values else ""
        raise PlacerError(f"--without {text!r} selects no node{hint}")
    return selector


def _with_limits(result: Result, cluster_state: ClusterState, what_if: WhatIf) -> Result:
    """Say what the cluster's files leave out."""
    snapshot, verdict = cluster_state.snapshot, result.verdict
    if not cluster_state.nodes or snapshot.listed("", "Pod") or (snapshot.gap("", "Pod") and not what_if):
        return result
    message = f"the cluster's Pods are not all known, so neither is {'which would move' if what_if else 'its room'}"
    remark = Finding(message, severity=Severity.WARNING, id="partial-cluster", fix=SAVE_ALL)
    verdict = max(verdict, Verdict.UNKNOWN)
    return replace(result, verdict=verdict, findings=(*result.findings, remark))
