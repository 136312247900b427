"""Say why pods fall short: a rollout's in a trial, or those that are Pending in a cluster."""

from __future__ import annotations

from collections import Counter
from collections.abc import Hashable, Iterable
from functools import cached_property

from msgspec.structs import replace

from placer.cluster import Cluster
from placer.core.words import count
from placer.kube import quantities
from placer.kube.labels import HOSTNAME, ZONE
from placer.kube.objects import Object
from placer.kube.taints import Fit
from placer.profile.model import Profile
from placer.scheduler.cluster_state import ClusterState, PodSet
from placer.scheduler.cycle_state import explain, explain_pools
from placer.scheduler.framework import Barrier, CountTest
from placer.scheduler.plugins.dynamic_resources import NOT_DECLARED
from placer.scheduler.reasons import Cause, Reason
from placer.scheduler.scalable_pools import GENERATED, scalable_pools
from placer.scheduler.scheduler import MOST_NODES, MOST_PODS, NodeSet, Scheduler
from placer.simulation.batches import likeness, watched_labels
from placer.simulation.controllers import GangController, Ledger, Stall, Trial
from placer.simulation.new_pods import Charge, Creator, not_modelled
from placer.simulation.rollouts import Rollout


def reasons(trial: Trial, rollout: Rollout) -> list[Reason]:
    """Return why a rollout lacks pods, the deciding reason first."""
    if rollout.gang and not (gang := trial.gangs[rollout.gang]).has_started:
        with trial.scheduler.cache.trying():
            return _gang(gang)
    stall = trial.stall(rollout)
    first, *others = _stalled(trial.ledger, stall, trial.short(rollout))
    if not trial.controller(rollout).short:
        by = next(each.by for each in trial.scheduler.preempted if each.victim is stall.slot.pod_set)
        preempter = trial.scheduler.cache.cluster_state.top_owner(by)
        message = f"{preempter} has a higher priority and preempts it"
        fix = "give it a priority class as high, or add nodes"
        if not stall.slot.pod_set.is_recreated:
            return [Reason(Cause.CAPACITY, f"{message}, and nothing recreates a bare Pod", fix)]
        return [replace(first, message=f"{message}; then {first.message}"), *others]
    if stall.old and not stall.slot.pod_set.refusal:
        first = replace(first, message=f"the rollout cannot finish: {first.message}")
        if _is_held_by_old_pods(trial, rollout, stall):
            first = replace(first, fix=_make_way(rollout))
    if stall.slot.is_passing:
        fix = "delete the Pending pod after the apply, since a StatefulSet does not replace it"
        first = replace(first, fix=fix)
    return [first, *others]


def _is_held_by_old_pods(trial: Trial, rollout: Rollout, stall: Stall) -> bool:
    """Whether a surge pod would run if one old pod made way."""
    slot, cache = stall.slot, trial.scheduler.cache
    if not slot.surges and not (rollout.rolling and not rollout.rolling.unavailable):
        return False
    cycle = trial.scheduler.cycle(slot.pod_set)
    for pod in [slot.replaces] if slot.replaces else rollout.old:
        if (node := cache.index.get(pod.node)) is not None and node in cache.nodes_of(pod.pod_set):
            with cache.trying():
                trial.ledger.delete(pod)
                if trial.ledger.allowed(slot.pod_set) and not cycle.obstacle(node):
                    return True
    return False


def _make_way(rollout: Rollout) -> str:
    field = "updateStrategy" if rollout.is_daemon else "strategy"
    return f"let an old pod go first; set in spec.{field}:\n  rollingUpdate: {{maxSurge: 0, maxUnavailable: 1}}"


def _stalled(ledger: Ledger, stall: Stall, missing: int) -> list[Reason]:
    scheduler, pod_set = ledger.scheduler, stall.slot.pod_set
    if not stall.is_created and pod_set.refusal:
        return [pod_set.refusal]
    if not stall.is_created and (full := ledger.lacking(ledger.quotas.charges(pod_set))):
        return [_quota(ledger, each, Cause.QUOTA, missing) for each in full]
    found = unplaced(scheduler, pod_set, missing, scheduler.cache.index.get(stall.slot.node))
    return found or [Reason(Cause.OTHER, "its pods found no room in time")]


def unplaced(scheduler: Scheduler, pod_set: PodSet, missing: int, only: int | None = None) -> list[Reason]:
    """Return why some pods fit on no node, and why no pool adds one. Empty if one would fit."""
    found = explain(scheduler.cycle(pod_set), missing, only)
    if not found or only is not None or found[0].cause is Cause.VOLUME_UNBOUND:
        return found
    scaler = scheduler.scaler
    limits = []
    for pool in scaler.at_their_bounds(scheduler.cycle(pod_set)):
        if pool.stop:
            limits.append(Reason(Cause.AUTOSCALER_LIMIT, f"on pool {pool.name}, {pool.stop.text}", pool.stop.fix))
            continue
        bound, amount = ("maxNodes", f", {pool.max_nodes}") if pool.is_full else ("limits", "")
        message = f"pool {pool.name} is at its {bound}{amount}"
        limits.append(Reason(Cause.AUTOSCALER_LIMIT, message, f"raise the {bound} of pool {pool.name}"))
    known = {name: pool for name, pool in scaler.at_start.items() if not pool.hope}
    if limits or not known or scaler.offers(pod_set.pod.needs):
        return [*limits, *(each for each in found if each.cause is not Cause.NO_NODES or not limits)]
    on_pool = explain_pools(pod_set, {name: pool.target(name) for name, pool in known.items()})
    is_nearer = on_pool and sum(each.cost for each in on_pool) < sum(each.cost for each in found)
    return on_pool if is_nearer or not scheduler.cache.real else found


def _quota(ledger: Ledger, charge: Charge, cause: Cause, times: int) -> Reason:
    allowance, spell = charge.allowance, quantities.spell
    left = ledger.left(allowance)
    owner = f"ResourceQuota {allowance.quota}" if cause is Cause.QUOTA else allowance.quota
    needs = "each pod takes" if cause is Cause.QUOTA else "it needs"
    has = f"{spell(max(0, left))} of its {spell(allowance.hard)} {allowance.key}"
    message = f"{owner} has {has} left, and {needs} {spell(charge.amount)}"
    enough = spell(allowance.hard - left + charge.amount * times)
    return Reason(cause, message, f"raise {allowance.key} in {owner.rstrip(',')} to {enough}")


def _gang(controller: GangController) -> list[Reason]:
    gang, ledger, members = controller.gang, controller.ledger, controller.attempt()
    if members is None:
        lacking = dict.fromkeys(ledger.lacking(way.charges)[0] for way in gang.admissions)
        return [_quota(ledger, each, Cause.QUEUE, 1) for each in lacking][:3]
    total = sum(each.rollout.replicas or 0 for each in members)
    fitting = total - sum(each.short for each in members)
    stuck = next(((each, stall) for each in members if (stall := each.stall())), None)
    if stuck is None:
        message = f"{gang.name} starts only with {count(gang.minimum, 'pod')}, and has {total}"
        return [Reason(Cause.GANG, message, f"lower its minimum to {total}, or add pods")]
    member, stall = stuck
    causes = _stalled(ledger, stall, member.short)
    message = f"{gang.name} starts {count(gang.minimum, 'pod')} together, and only {fitting} can run"
    if fitting >= gang.minimum:
        rollout = member.rollout
        message = f"{gang.name} needs {gang.shares.get(rollout)} of the pods at {rollout.path}, and fewer can run"
    return [Reason(Cause.GANG, message, causes[0].fix), *causes]


def vague(scheduler: Scheduler, pod_set: PodSet) -> list[Reason]:
    """Return what is not known about the nodes that pools could add for pods which fell short."""
    found, cycle = [], scheduler.cycle(pod_set)
    if scheduler.steps >= MOST_PODS or len(scheduler.scaler.added) >= MOST_NODES:
        message = f"placer stops at {MOST_PODS:,} pods or {MOST_NODES:,} new nodes, the most that Kubernetes supports"
        found.append(Reason(Cause.OTHER, message))
    keys = [each.key for each in cycle.tests_of(CountTest) if not isinstance(each, Barrier)]
    keys += [ZONE] if any(claim.volume and str(claim.volume) for claim in cycle.claims) else []
    scaler = scheduler.scaler
    possible = scaler.offers(pod_set.pod.needs, at_start=True)
    offers = [each for each in possible if not scaler.at_start[each.pool].hope]
    for offer in () if pod_set.is_tied or pod_set.pod.needs.node_name else possible:
        hope = scaler.at_start[offer.pool].hope
        # Pools that are suspected for one reason have one fix, which is said once.
        if hope and all(each.fix != hope.fix for each in found) and scaler.most_on(offer, cycle):
            found.append(hope)
    if offers and pod_set.pod.device_claims and not pod_set.pod.needs.devices:
        found.append(Reason(Cause.DEVICE, f"on pool {offers[0].pool}, {NOT_DECLARED}"))
    is_apart = any(each.key == ZONE for each in cycle.tests_of(CountTest))
    for pool, node in offers:
        if is_apart and node.labels.get(ZONE) == GENERATED:
            found += pool_doubts(pool, node.doubts)
        if all(each.node.verdict.fit is Fit.UNKNOWN for each in offers):
            found += pool_doubts(pool, node.verdict.deciding)
        found += (
            Reason(Cause.OTHER, f"pool {pool} does not say which {key} its nodes have", f"add {key} to the pool")
            for key in keys
            if key != HOSTNAME and key not in node.labels
        )
    return list(dict.fromkeys(found))[:3]


def pool_doubts(pool: str, doubts: Iterable[Reason]) -> list[Reason]:
    """Return the reasons for which a pool's new nodes may not suit a pod."""
    fix = "describe the pool more fully"
    return [Reason(each.cause, f"on pool {pool}, {each.message}", each.fix or fix) for each in doubts]


class Explainer:
    """Tries pods of a cluster against all of the scheduler's filters."""

    def __init__(self, cluster: Cluster, profile: Profile) -> None:
        cluster_state = ClusterState(cluster, profile)
        node_set = NodeSet(nodes=cluster_state.nodes, pools=scalable_pools(profile, cluster))
        self._creator = Creator(cluster_state)
        self._scheduler = Scheduler(cluster_state, self._creator.claims, node_set, ())
        self._watched = watched_labels(cluster_state.existing_pods)
        self._unplaced: dict[Hashable, list[Reason]] = {}
        self._pod_sets = {id(pod.data): pod.pod_set for pod in cluster_state.by_node.get("", ())}

    @cached_property
    def _waiting(self) -> Counter[Hashable]:
        """How many pods wait for the same room, whichever controllers they are of."""
        found = Counter[Hashable]()
        for pod_set, number in Counter(self._pod_sets.values()).items():
            found[self._rivalry(pod_set)] += number
        return found

    def _rivalry(self, pod_set: PodSet) -> Hashable:
        pod = pod_set.pod
        has_own_rules = pod.affinity or pod.anti_affinity or pod.spread or pod.ports or pod_set.is_tied
        return pod_set if has_own_rules else pod.needs

    def explain(self, pod: Object) -> list[Reason]:
        """Return why one of the cluster's own pods waits, the deciding reason first.

        The list is empty if the pod would fit some node now, or is not waiting for one. What is
        not known comes first, as `other`.
        """
        if (pod_set := self._pod_sets.get(id(pod))) is None:
            return []
        unknown = [*not_modelled(self._creator.cluster_state, pod_set), *self._creator.doubts(pod_set)]
        missing = self._waiting[self._rivalry(pod_set)]
        key = (likeness(pod_set, self._watched), missing, any(each.node for each in pod_set.members))
        if key not in self._unplaced:
            self._unplaced[key] = self._awaited(pod_set) or unplaced(self._scheduler, pod_set, missing)
        found = self._unplaced[key]
        offers = self._scheduler.scaler.offers(pod_set.pod.needs) if found and not pod_set.is_tied else []
        if all(each.node.doubts for each in offers):
            unknown += dict.fromkeys(each for pool, node in offers for each in pool_doubts(pool, node.doubts))
        return [replace(each, cause=Cause.OTHER) for each in unknown] + found

    def _awaited(self, pod_set: PodSet) -> list[Reason]:
        """Return that a pod waits for a new node, if it fits none now and a pool can add one."""
        scheduler, cycle = self._scheduler, self._scheduler.cycle(pod_set)
        if pod_set.is_tied or any(claim.problem for claim in cycle.claims) or not scheduler.scaler.pools:
            return []
        if not all(map(cycle.obstacle, scheduler.cache.index.values())):
            return []
        with scheduler.cache.trying():
            if (place := scheduler.scaler.grow(cycle, 1)) is None:
                return []
            message = f"no node can take it now, and pool {scheduler.scaler.added[place].pool} can add one"
        fix = "wait for the node; if none comes in a few minutes, the autoscaler is not working, so read its log"
        return [Reason(Cause.CAPACITY, message, fix)]
