"""Decide how sure each answer is: `pending` needs a proof, and `runs` needs every trial to agree."""

from __future__ import annotations

from collections import Counter
from collections.abc import Iterator, Sequence

from msgspec import Struct
from msgspec.structs import replace

from placer.scheduler.cache import UNLIMITED
from placer.scheduler.pod_sets import PodSet, is_real
from placer.scheduler.reasons import Cause, Reason
from placer.simulation.bounds import BestCase, UpperBound, pod_sets_of
from placer.simulation.controllers import Ledger
from placer.simulation.observations import Observations
from placer.simulation.quotas import Allowance
from placer.simulation.results import Outcome, Verdict
from placer.simulation.rollouts import Gang, Rollout

_MOST_PLACES = 200
"""Pairs of a pod set and a node. With more, no packing is tried."""
_MOST_WORK = 60_000
_FEW_ROLLOUTS = 12


# Prove that some workloads cannot all run together, by adding up what they need and by trying every packing.


class _Demand(Struct, frozen=True):
    pod_set: PodSet
    number: int
    reach: UpperBound
    nodes: tuple[int, ...] = ()
    """The nodes that must each have one, if it is a DaemonSet's."""


class _GaveUp(Exception):
    """The search has used up its share of work."""


class Packer:
    """Tells whether rollouts clash in the best case."""

    def __init__(self, best: BestCase) -> None:
        self._best, self._cache = best, best.cache
        self._reaches: dict[PodSet, UpperBound] = {}
        self._deadline = 0

    def clash(self, rollouts: Sequence[Rollout]) -> bool:
        """Whether it is certain that some rollouts cannot all be carried out."""
        if self._exceed_a_quota(rollouts):
            return True
        demands = [each for rollout in rollouts for each in self._demands(rollout)]
        if self._exceed_their_nodes(demands):
            return True
        fixed = [each for each in demands if not each.reach.headroom.pods]
        if sum(len(each.reach.rooms) for each in fixed) > _MOST_PLACES:
            return False
        self._deadline = self._cache.work + _MOST_WORK
        try:
            with self._cache.trying():
                return not self._fit(fixed)
        except _GaveUp:
            return False

    def _demands(self, rollout: Rollout) -> Iterator[_Demand]:
        if rollout.gang and len(rollout.gang.admissions) > 1:
            return
        for pod_set, number in pod_sets_of(rollout.slots).items():
            if pod_set not in self._reaches:
                self._reaches[pod_set] = self._best.reach(pod_set)
            nodes = tuple(
                self._cache.index[each.node] for each in rollout.slots if each.node and each.pod_set is pod_set
            )
            yield _Demand(pod_set, number, self._reaches[pod_set], nodes)

    def _exceed_a_quota(self, rollouts: Sequence[Rollout]) -> bool:
        ledger, totals = self._best.ledger, Counter[Allowance]()
        for slot in (slot for rollout in rollouts for slot in rollout.slots if not slot.exists):
            totals.update({each: amount * slot.number for each, amount in ledger.quotas.charges(slot.pod_set)})
        for gang in dict.fromkeys(rollout.gang for rollout in rollouts if rollout.gang and rollout.gang.admissions):
            ways = [dict(each.charges) for each in gang.admissions]
            totals.update({each: min(way.get(each, 0) for way in ways) for each in ways[0]})
        return any(total > max(0, ledger.left(each)) for each, total in totals.items())

    def _exceed_their_nodes(self, demands: Sequence[_Demand]) -> bool:
        """Whether the pods that can only go to some set of nodes ask for more than those have."""
        places = [
            (frozenset(each.reach.rooms), frozenset(o.pool for o in each.reach.headroom.offers)) for each in demands
        ]
        everywhere = (
            frozenset[int]().union(*(each[0] for each in places)),
            frozenset[str]().union(*(each[1] for each in places)),
        )
        for nodes, pools in dict.fromkeys([*places, everywhere]):
            within = [each for each, own in zip(demands, places, strict=True) if own[0] <= nodes and own[1] <= pools]
            for resource in filter(is_real, dict.fromkeys(name for each in within for name in each.pod_set.takes)):
                asking = [each for each in within if resource in each.pod_set.takes]
                free = self._cache.free(resource)
                supply = sum([max(0, free[node]) for node in nodes]) + self._addable(asking, resource)
                if sum(each.pod_set.takes[resource] * each.number for each in asking) > supply:
                    return True
        return False

    def _addable(self, demands: Sequence[_Demand], resource: str) -> int:
        largest: dict[str, int] = {}
        for offer in (offer for each in demands for offer in each.reach.headroom.offers):
            largest[offer.pool] = max(largest.get(offer.pool, 0), offer.node.ceiling.get(resource, UNLIMITED))
        total = 0
        for name, size in largest.items():
            pool = self._best.scheduler.scaler.at_start[name]
            nodes = UNLIMITED if pool.max_nodes is None else pool.max_nodes - pool.count
            total += min(nodes * size, pool.left.get(resource, UNLIMITED))
        return total

    def _rooms(self, demand: _Demand) -> dict[int, int]:
        room, most = self._best.scheduler.cycle(demand.pod_set).room, 1 if demand.nodes else demand.number
        nodes = [node for node in demand.nodes or demand.reach.rooms if node in demand.reach.rooms]
        return {node: each for node in nodes if (each := min(room(node), demand.reach.rooms[node], most))}

    def _fit(self, demands: Sequence[_Demand]) -> bool:
        """Whether some packing holds all of the demands. The one with least to spare goes first."""
        if not demands:
            return True
        rooms = [self._rooms(each) for each in demands]
        spare = [sum(own.values()) / each.number for each, own in zip(demands, rooms, strict=True)]
        if min(spare) < 1:
            return False
        first = spare.index(min(spare))
        rest = [each for index, each in enumerate(demands) if index != first]
        return self._deal(demands[first], demands[first].number, list(rooms[first].items()), rest)

    def _deal(self, demand: _Demand, left: int, rooms: list[tuple[int, int]], rest: Sequence[_Demand]) -> bool:
        """Try each way of dealing the pods that are left out to some nodes."""
        cache, pod_set = self._cache, demand.pod_set
        if cache.work > self._deadline:
            raise _GaveUp
        if not left:
            return self._fit(rest)
        if sum([room for _, room in rooms]) < left:
            return False
        (node, room), others = rooms[0], rooms[1:]
        room = min(room, left, self._best.scheduler.cycle(pod_set).room(node))
        for cap in demand.reach.caps:
            domain = cap.domains[node]
            there = sum([n for each, n in cache.nodes_of(pod_set).items() if cap.domains[each] == domain])
            room = min(room, cap.most[domain] - (0 if pod_set.members else there))
        for number in range(max(room, 0), -1, -1):
            with cache.trying():
                if number:
                    cache.add(pod_set, node, number)
                if self._deal(demand, left - number, others, rest):
                    return True
            if number and sum([room for _, room in others]) <= left - number:
                break
        return False


class Proofs(Struct, frozen=True):
    """What is certain, whatever the order and however ties fall."""

    short: set[Rollout]
    """Each of these lacks a pod."""
    clash: Sequence[Rollout] = ()
    """At least one of these does."""


def prove(ledger: Ledger, rollouts: Sequence[Rollout], failed: Sequence[Rollout]) -> Proofs:
    """Find out which of the rollouts that fell short in some trial fall short in all."""
    failed = [rollout for rollout in failed if not rollout.hopes]
    if not failed:
        return Proofs(set())
    with ledger.scheduler.cache.trying():
        best = BestCase(ledger, rollouts)
        packer, most = Packer(best), {rollout: best.most(rollout) for rollout in failed}
        short = {rollout for rollout in failed if most[rollout] < rollout.wanted or best.is_deadlocked(rollout)}
        short.update(
            rollout for rollout in failed if rollout not in short and len(rollout.slots) > 1 and packer.clash([rollout])
        )
        for gang in dict.fromkeys(rollout.gang for rollout in failed if rollout.gang):
            members = [rollout for rollout in rollouts if rollout.gang is gang]
            if all(rollout in most for rollout in members) and _never_starts(gang, members, most, packer):
                short.update(members)
        certain = [rollout for rollout in rollouts if rollout.is_reported and rollout.slots and not rollout.hopes]
        return Proofs(short, () if short else _clash(packer, failed, certain))


def _never_starts(gang: Gang, members: list[Rollout], most: dict[Rollout, int], packer: Packer) -> bool:
    if sum(most[rollout] for rollout in members) < gang.minimum or any(
        most[each] < n for each, n in gang.shares.items()
    ):
        return True
    return gang.minimum >= sum(rollout.wanted for rollout in members) and packer.clash(members)


def _clash(packer: Packer, failed: Sequence[Rollout], rollouts: Sequence[Rollout]) -> list[Rollout]:
    """Return a few rollouts that cannot all be carried out, if there are any."""
    found = next((list(each) for each in (failed, rollouts) if packer.clash(each)), [])
    for rollout in found[:] if len(found) <= _FEW_ROLLOUTS else ():
        if packer.clash(rest := [each for each in found if each is not rollout]):
            found = rest
    return found


def outcome(rollout: Rollout, seen: Observations, proofs: Proofs) -> Outcome:
    """Return the answer for one workload."""
    verdict, reasons = _verdict(rollout, seen, proofs)
    replicas, running = seen.tallies[rollout]
    return Outcome(
        where=rollout.where,
        identity=rollout.identity,
        path=rollout.path,
        replicas=replicas,
        scheduled=running,
        verdict=verdict,
        reasons=tuple(dict.fromkeys(reasons)),
    )


def _verdict(rollout: Rollout, seen: Observations, proofs: Proofs) -> tuple[Verdict, list[Reason]]:
    doubts, failure = [*rollout.doubts, *seen.doubts[rollout]], seen.failures.get(rollout)
    if failure is None and rollout in seen.crowded and not doubts:
        message = "other workloads fill its nodes too, and those could have no room left if its pods came last"
        return Verdict.AT_RISK, [Reason(Cause.CAPACITY, message, "add nodes, or give it a higher priority class")]
    if failure is None:
        return Verdict.UNKNOWN if doubts else Verdict.RUNS, doubts
    if rollout in proofs.short or list(proofs.clash) == [rollout]:
        return Verdict.PENDING, failure.reasons
    if open_ended := [*rollout.hopes, *failure.vague, *doubts]:
        return Verdict.UNKNOWN, [*open_ended, *failure.reasons]
    first, *others = failure.reasons
    if failure.tally != seen.tallies[rollout]:
        first = replace(first, message=f"in another order only {failure.tally.running:,} would run: {first.message}")
    return Verdict.AT_RISK, [first, *others]
