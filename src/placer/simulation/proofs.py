"""Decide how sure each answer is: `pending` needs a proof, and `runs` needs every trial to agree."""

from __future__ import annotations

import functools
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence

from msgspec import Struct
from msgspec.structs import replace

from placer.kube.labels import HOSTNAME, ZONE
from placer.scheduler.cache import EACH_NODE, UNLIMITED, WHOLE_CLUSTER, Count
from placer.scheduler.cluster_state import ExistingPod, PodSet, is_real
from placer.scheduler.cycle_state import CycleState
from placer.scheduler.plugins.inter_pod_affinity import Attraction
from placer.scheduler.plugins.pod_topology_spread import Skew
from placer.scheduler.reasons import Cause, Reason
from placer.scheduler.scalable_pools import GENERATED
from placer.scheduler.scheduler import Offer, Scheduler
from placer.simulation.controllers import Ledger
from placer.simulation.new_pods import Allowance
from placer.simulation.observations import Observations
from placer.simulation.results import Outcome, Verdict
from placer.simulation.rollouts import Gang, PendingPods, Phase, Rollout

_FEW_PREEMPTORS = 200
_FEW_POD_SETS = 200
_MOST_HURDLES = 64
_MOST_PLACES = 200
"""Pairs of a pod set and a node. With more, no packing is tried."""
_MOST_WORK = 60_000
_FEW_ROLLOUTS = 12


# How many pods can run at the very most, whatever the order and however ties fall. Everything here errs on the side of
# the pods: each pod that could ever leave is taken to be gone, and each that could help another is taken to be there. A
# shortfall is therefore certain.


def possible_victims(scheduler: Scheduler, arrivals: Counter[PodSet]) -> list[tuple[PodSet, int]]:
    """Return pod sets with their nodes, and add the victims' successors, which may preempt in turn, to the arrivals."""
    cache, found = scheduler.cache, dict[tuple[PodSet, int], None]()
    while preempters := [each for each in arrivals if scheduler.can_preempt(each)]:
        if len(arrivals) > _FEW_PREEMPTORS:
            # With so many, it is not worth asking where each may go.
            highest = max(each.pod.priority for each in preempters)
            pairs = [
                (each, node) for node, pods in enumerate(cache.pods) for each in pods if each.pod.priority < highest
            ]
        else:
            demands = _demands(scheduler, arrivals)
            pairs = [pair for each in preempters for pair in _in_the_way(scheduler.cycle(each), demands)]
        if not (new := [pair for pair in dict.fromkeys(pairs) if pair not in found]):
            break
        for pod_set, node in new:
            found[pod_set, node] = None
            if pod_set.is_recreated:
                arrivals[pod_set] += cache.pods[node][pod_set]
    return list(found)


def _demands(scheduler: Scheduler, arrivals: Counter[PodSet]) -> list[Counter[str]]:
    """Return how much the pods that may come could ask of each node."""
    demands = [Counter[str]() for _ in scheduler.cache.nodes]
    for pod_set, number in arrivals.items():
        cycle = scheduler.cycle(pod_set)
        exclusive = [each.pods.domains for each in cycle.barriers if each.repels_itself]
        for node, result in enumerate(cycle.results):
            if not result.blockers:
                most = 1 if pod_set.is_tied or any(each[node] is not None for each in exclusive) else number
                for name, amount in pod_set.takes.items():
                    demands[node][name] += amount * most
    return demands


def _in_the_way(cycle: CycleState, demands: list[Counter[str]]) -> Iterator[tuple[PodSet, int]]:
    """Yield the lesser pods that a pod set's pod might evict. On a node with room for all, that is few of them."""
    is_rival = functools.cache(lambda other: any(test.is_rival(other) for test in cycle.tests))
    for node, pods in enumerate(cycle.cache.pods):
        if cycle.results[node].blockers:
            continue
        is_tight = any(each.free[node] < demands[node][each.key] for each in cycle.requests)
        for pod_set in pods:
            if pod_set.pod.priority < cycle.pod_set.pod.priority and (is_tight or is_rival(pod_set)):
                yield pod_set, node


class Headroom(Struct, frozen=True):
    """An upper bound on pods, and the offers that could take any."""

    pods: int
    offers: Sequence[Offer]


def new_domains(scheduler: Scheduler, offers: Sequence[Offer], key: str) -> set[str | None] | None:
    """Return the values that some new nodes can have for a topology key; None if there is no end to them."""
    if key == WHOLE_CLUSTER:
        return {""}
    values: set[str | None] = set()
    for name, node in offers:
        pool = scheduler.scaler.at_start[name]
        # There is an offer for each zone, but one stands for all the values of any other label.
        is_zone = key in (ZONE, *pool.description.zone_keys)
        own = (node.labels.get(key, GENERATED),) if is_zone else pool.values(key)
        if key in (HOSTNAME, EACH_NODE) or own is None or GENERATED in own:
            return None
        values.update(own)
    return values


def headroom(scheduler: Scheduler, pod_set: PodSet) -> Headroom:
    """Return what all pools together could add for a pod set."""
    cycle, scaler = scheduler.cycle(pod_set), scheduler.scaler
    offers = [] if pod_set.is_tied or pod_set.pod.needs.node_name else scaler.offers(pod_set.pod.needs, at_start=True)
    rooms = {offer: room for offer in offers if (room := scaler.most_on(offer, cycle))}
    total = 0
    for name, pool in scaler.at_start.items():
        own = {offer: room for offer, room in rooms.items() if offer.pool == name}
        if own:
            by_count = UNLIMITED if pool.max_nodes is None else (pool.max_nodes - pool.count) * max(own.values())
            by_limits = (
                max(left * room // offer.node.size[resource] for offer, room in own.items())
                for resource, left in pool.left.items()
                if all(offer.node.size.get(resource) for offer in own)
            )
            total += min([by_count, *by_limits])
    return Headroom(total, list(rooms))


class Cap(Struct, frozen=True):
    """The most pods of a pod set that each domain of a topology can have."""

    domains: list[str | None]
    most: dict[str | None, int]


class UpperBound(Struct, frozen=True):
    """The most that a pod set can have."""

    rooms: dict[int, int]
    """On each node that can take any."""
    caps: list[Cap]
    headroom: Headroom
    """On the nodes that pools can add."""
    most: int


def _by_domain(rooms: dict[int, int], domains: Sequence[str | None]) -> Counter[str | None]:
    totals = Counter[str | None]()
    for node, room in rooms.items():
        totals[domains[node]] += room
    return totals


class BestCase:
    """Takes all pods that may leave off a scheduler's cache. The caller rewinds it afterwards."""

    def __init__(self, ledger: Ledger, rollouts: Sequence[Rollout]) -> None:
        self.ledger, self.scheduler, self.cache = ledger, ledger.scheduler, ledger.scheduler.cache
        self.arrivals = Counter[PodSet]()
        """How many pods of each pod set may be placed at some time."""
        self.lifted: dict[PodSet, Counter[int]] = {}
        """The pods that may leave, by node."""
        # A pod that is not known of could satisfy an affinity or even out a spread.
        is_vague = any(rollout.hopes or rollout.replicas is None for rollout in rollouts)
        self._knows_all_pods = not is_vague and not self.cache.cluster_state.snapshot.gap("", "Pod")
        self._preemptible: set[tuple[PodSet, int]] = set()
        self._rooms: dict[PodSet, dict[int, int]] = {}
        self._headrooms: dict[PodSet, Headroom] = {}
        for rollout in rollouts:
            for pod_set in rollout.pod_sets():
                in_slots = sum(each.number for each in rollout.slots if each.pod_set is pod_set)
                self.arrivals[pod_set] += in_slots or rollout.wanted
            if rollout.unborn:
                self.arrivals[rollout.old[-1].pod_set] += rollout.unborn
        for victim, place in possible_victims(self.scheduler, self.arrivals):
            self._preemptible.add((victim, place))
            self._lift(victim, place, self.cache.pods[place][victim])
        for pod in (pod for rollout in rollouts for pod in (*rollout.leaving(), *rollout.withdrawn)):
            node = self.cache.index.get(pod.node)
            if node is None:
                ledger.spend(ledger.quotas.charges(pod.pod_set), -1)
            elif (pod.pod_set, node) not in self._preemptible:
                self._lift(pod.pod_set, node, 1)

    def _lift(self, pod_set: PodSet, node: int, number: int) -> None:
        self.cache.add(pod_set, node, -number)
        self.ledger.spend(self.ledger.quotas.charges(pod_set), -number)
        self.lifted.setdefault(pod_set, Counter())[node] += number

    def most(self, rollout: Rollout) -> int:
        """Return how many of the pods that a rollout needs can run at the most."""
        ways = [rollout.slots]
        if rollout.gang and rollout.gang.admissions:
            admitted = (each for each in rollout.gang.admissions if not self.ledger.lacking(each.charges))
            ways = [list(each.rollouts[rollout]) for each in admitted]
        return max(map(self._most, ways), default=0)

    def _most(self, slots: Sequence[PendingPods]) -> int:
        by_pod_set: dict[PodSet, list[PendingPods]] = {}
        for slot in slots:
            by_pod_set.setdefault(slot.pod_set, []).append(slot)
        total = 0
        for pod_set, own in by_pod_set.items():
            reach = self.reach(pod_set)
            possible = sum(each.number for each in own if not each.node or self.cache.index[each.node] in reach.rooms)
            existing = sum(each.number for each in own if each.exists)
            total += min(possible, reach.most, existing + self.ledger.allowed(pod_set))
        return total

    def is_deadlocked(self, rollout: Rollout) -> bool:
        """Whether some new pod cannot start while the old ones that wait for it are there."""
        for slot, staying in rollout.hurdles(_MOST_HURDLES):
            with self.cache.trying():
                kept = [pod for pod in staying if self._put_back(pod)]
                arrivals, self._rooms, self._headrooms = self.arrivals.copy(), {}, {}
                if rollout.rolling:
                    self.arrivals[slot.pod_set] = 0
                is_stuck = not self._most([slot])
                self.arrivals, self._rooms, self._headrooms = arrivals, {}, {}
                for pod in kept:
                    self.lifted[pod.pod_set][self.cache.index[pod.node]] += 1
            if is_stuck:
                return True
        return False

    def _put_back(self, pod: ExistingPod) -> bool:
        node = self.cache.index.get(pod.node)
        if node is None or (pod.pod_set, node) in self._preemptible:
            return False
        self.cache.add(pod.pod_set, node)
        self.ledger.spend(self.ledger.quotas.charges(pod.pod_set), 1)
        self.lifted[pod.pod_set][node] -= 1
        return True

    def _plain_rooms(self, pod_set: PodSet) -> dict[int, int]:
        if pod_set not in self._rooms:
            self._rooms[pod_set] = self.scheduler.cycle(pod_set).rooms()
        return self._rooms[pod_set]

    def _headroom(self, pod_set: PodSet) -> Headroom:
        if pod_set not in self._headrooms:
            self._headrooms[pod_set] = headroom(self.scheduler, pod_set)
        return self._headrooms[pod_set]

    def reach(self, pod_set: PodSet) -> UpperBound:
        """Return the most that a pod set can have, if it has the cluster to itself."""
        cycle, extra = self.scheduler.cycle(pod_set), self._headroom(pod_set)
        rooms, caps = self._plain_rooms(pod_set), []
        extra = self._within_reach(cycle, extra)
        most = self._volumes(cycle, rooms) if not extra.pods else UNLIMITED
        is_closed = self._knows_all_pods and not extra.pods
        if self._knows_all_pods and cycle.tests_of(Attraction):
            rooms, within_one = self._attracted(cycle, rooms)
            most = min(most, within_one if is_closed else UNLIMITED)
        exclusive = [each.pods for each in cycle.barriers if each.repels_itself]
        for count in exclusive:
            domains = _by_domain(rooms, count.domains)
            caps.append(Cap(count.domains, {each: 1 if each is not None else UNLIMITED for each in domains}))
        for skew in cycle.tests_of(Skew) * 2 if is_closed else ():
            if cap := self._spread(cycle, skew, rooms):
                caps.append(cap)
                rooms = {node: each for node, room in rooms.items() if (each := min(room, cap.most[cap.domains[node]]))}
        most = min(most, sum(rooms.values()) + extra.pods)
        for cap in caps:
            totals = _by_domain(rooms, cap.domains)
            most = min(most, sum(min(total, cap.most[each]) for each, total in totals.items()) + extra.pods)
        for count in exclusive if extra.pods else ():
            if (
                values := new_domains(self.scheduler, extra.offers, count.topology.key)
            ) is not None and None not in values:
                own = _by_domain(rooms, count.domains)
                most = min(most, own.pop(None, 0) + len((own.keys() | values) - count.pods.keys()))
        for skew in cycle.tests_of(Skew) if self._knows_all_pods and extra.pods else ():
            values = new_domains(self.scheduler, extra.offers, skew.key)
            if values is not None and (cap := self._spread(cycle, skew, rooms, values - {None})):
                totals = _by_domain(rooms, cap.domains)
                most = min(
                    most, sum(left if each in values else min(left, totals[each]) for each, left in cap.most.items())
                )
        return UpperBound(rooms, caps, extra, most)

    def _within_reach(self, cycle: CycleState, extra: Headroom) -> Headroom:
        """Leave out the new nodes that lack a topology key of a pod's, or where its affinity can never be met."""
        offers = extra.offers
        for test in (*cycle.tests_of(Skew), *cycle.tests_of(Attraction)) if offers else ():
            is_tied = self._knows_all_pods and isinstance(test, Attraction) and not test.is_first
            helpers = self._helpers(test.pods, cycle.pod_set) if is_tied else None

            def may_pass(
                values: set[str | None] | None, key: str = test.key, helpers: Counter[str | None] | None = helpers
            ) -> bool:
                if helpers is None:
                    return values != {None}
                return key != HOSTNAME and bool(helpers if values is None else values & helpers.keys())

            offers = [each for each in offers if may_pass(new_domains(self.scheduler, [each], test.key))]
        return Headroom(extra.pods if offers else 0, offers)

    def _volumes(self, cycle: CycleState, rooms: dict[int, int]) -> int:
        """Pods that each need a volume which exists cannot outnumber those; pods that share one must all reach it."""
        most, nodes = UNLIMITED, self.cache.nodes
        for claim in cycle.claims:
            if claim.volume or claim.supply:
                continue
            served = [
                sum(room for node, room in rooms.items() if each.reaches(nodes[node])) for each in claim.candidates
            ]
            most = min(most, sum(map(bool, served)) if claim.is_per_pod else max(served, default=0))
        return most

    def _helpers(self, count: Count, pod_set: PodSet) -> Counter[str | None] | None:
        """Return how many of a count's pods each domain may have at some time, leaving out a pod set's own.

        None if that cannot be bounded.
        """
        totals = Counter(count.pods)
        others = [each for each in count.pod_sets if self.arrivals[each] and each is not pod_set]
        if len(others) > _FEW_POD_SETS or any(self._headroom(each).pods for each in others):
            return None
        if any(each in count.pod_sets for each in self.scheduler.node_set.daemons) and self.scheduler.node_set.pools:
            return None
        for each in count.pod_sets:
            totals.update(_by_domain(self.lifted.get(each, {}), count.domains))
        for each in others:
            rooms = _by_domain(self._plain_rooms(each), count.domains)
            totals.update({domain: min(room, self.arrivals[each]) for domain, room in rooms.items()})
        del totals[None]
        return +totals

    def _attracted(self, cycle: CycleState, rooms: dict[int, int]) -> tuple[dict[int, int], int]:
        """Return the nodes on which a pod's affinity could be met, and the most pods that it allows."""
        attractions = cycle.tests_of(Attraction)
        counts = [each.pods for each in attractions]
        helpers = [self._helpers(count, cycle.pod_set) for count in counts]
        known = [each for each in helpers if each is not None]
        if len(known) < len(helpers):
            return rooms, UNLIMITED
        if not attractions[0].is_first:
            pairs = list(zip(counts, known, strict=True))
            met = {node: room for node, room in rooms.items() if all(each.domains[node] in own for each, own in pairs)}
            return met, UNLIMITED
        # The first pod may go anywhere, and the others must follow it or a pod of another pod set.
        helped = _by_domain(rooms, counts[0].domains)
        alone = [total for domain, total in helped.items() if domain not in known[0]]
        return rooms, sum(helped.values()) - sum(alone) + max(alone, default=0)

    def _spread(
        self, cycle: CycleState, skew: Skew, rooms: dict[int, int], growing: Iterable[str | None] = ()
    ) -> Cap | None:
        """`growing` are the domains in which new nodes can take the pods."""
        count, pod_set, rule = skew.pods, cycle.pod_set, skew.rule
        if (ever := self._helpers(count, pod_set)) is None:
            return None
        own, counts_itself = _by_domain(rooms, count.domains), pod_set in count.pod_sets
        own.update(dict.fromkeys(growing, UNLIMITED))
        if counts_itself:
            is_exclusive = any(each.repels_itself and each.key == rule.topology_key for each in cycle.barriers)
            ever.update(
                {domain: min(room, 1 if is_exclusive else room, self.arrivals[pod_set]) for domain, room in own.items()}
            )
        domains = count.topology.sizes
        has_enough = len(domains) >= rule.min_domains or self._may_have_domains(skew)
        highest = (min((ever[each] for each in domains), default=UNLIMITED) if has_enough else 0) + rule.max_skew
        left = {domain: highest - count.pods.get(domain, 0) for domain in own}
        if counts_itself:
            return Cap(count.domains, {domain: max(0, each) for domain, each in left.items()})
        return Cap(count.domains, {domain: UNLIMITED if each >= skew.own else 0 for domain, each in left.items()})

    def _may_have_domains(self, skew: Skew) -> bool:
        """Whether new nodes, for whichever pods they come, can make up a constraint's minDomains."""
        values: set[str | None] = set(skew.pods.topology.sizes)
        for pool in self.scheduler.scaler.at_start.values():
            if (own := pool.values(skew.key)) is None:
                return True
            values.update(own)
        return len(values - {None}) >= skew.rule.min_domains


def pod_sets_of(slots: Iterable[PendingPods]) -> Counter[PodSet]:
    """Return how many pods of each pod set some slots hold in the end."""
    totals = Counter[PodSet]()
    for slot in slots:
        totals[slot.pod_set] += 0 if slot.is_passing else slot.number
    return +totals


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
    most: dict[Rollout, int] = {}
    """How many of its pods each rollout that fell short can have."""

    def among(self, rollouts: Sequence[Rollout]) -> list[Rollout]:
        """Return some rollouts that cannot all be carried out, with those of a batch in its place."""
        failing, clash = {*self.clash, *(each for each in self.short if self.most.get(each))}, set(self.clash)
        return [each for each in rollouts if each.batch in failing or each in clash]


def prove(ledger: Ledger, rollouts: Sequence[Rollout], failed: Sequence[Rollout]) -> Proofs:
    """Find out which of the rollouts that fell short in some trial fall short in all."""
    by_gate: dict[Phase | None, list[Rollout]] = {}
    gates = {rollout: rollout.gates() for rollout in rollouts if rollout.phase}
    holding_up = {
        rollout: phase for phase in {each for own in gates.values() for each in own} for rollout in phase.awaited
    }
    for rollout in failed:
        if not rollout.hopes:
            by_gate.setdefault(holding_up.get(rollout), []).append(rollout)
    # What waits for a phase cannot make room for it.
    found = [
        _prove(ledger, [each for each in rollouts if gate not in gates.get(each, ())], own)
        for gate, own in by_gate.items()
    ]
    short = {rollout for each in found for rollout in each.short}
    clash = () if short else next((each.clash for each in found if each.clash), ())
    return Proofs(short, clash, {rollout: most for each in found for rollout, most in each.most.items()})


def _prove(ledger: Ledger, rollouts: Sequence[Rollout], failed: Sequence[Rollout]) -> Proofs:
    with ledger.scheduler.cache.trying():
        best = BestCase(ledger, rollouts)
        packer, most = Packer(best), {rollout: best.most(rollout) for rollout in failed}
        certain = [each for each in rollouts if each.is_reported and each.slots and not (each.hopes or each.ends)]
        lasting = [rollout for rollout in failed if not rollout.ends]
        short = {rollout for rollout in lasting if most[rollout] < rollout.wanted or best.is_deadlocked(rollout)}
        short.update(
            rollout
            for rollout in lasting
            if rollout not in short and len(rollout.slots) > 1 and packer.clash([rollout])
        )
        for rollout in (each for each in failed if each.ends and each.slots):
            # Pods that end can take one place in turn.
            awaited = {each for phase in rollout.gates() for each in phase.awaited}
            there = [each for each in certain if each in awaited]
            if not most[rollout] or (there and rollout.wanted == 1 and packer.clash([*there, rollout])):
                short.add(rollout)
        for gang in dict.fromkeys(rollout.gang for rollout in failed if rollout.gang):
            members = [rollout for rollout in rollouts if rollout.gang is gang]
            if all(rollout in most for rollout in members) and _never_starts(gang, members, most, packer):
                short.update(members)
        return Proofs(short, () if short else _clash(packer, lasting, certain), most)


def _never_starts(gang: Gang, members: list[Rollout], most: dict[Rollout, int], packer: Packer) -> bool:
    lacks_a_share = any(most[each] < share for each, share in gang.shares.items())
    if lacks_a_share or sum(most[rollout] for rollout in members) < gang.minimum:
        return True
    return gang.minimum >= sum(rollout.wanted for rollout in members) and packer.clash(members)


def _clash(packer: Packer, failed: Sequence[Rollout], rollouts: Sequence[Rollout]) -> list[Rollout]:
    """Return a few rollouts that cannot all be carried out, if there are any."""
    found = next((list(each) for each in (failed, rollouts) if packer.clash(each)), [])
    for rollout in found[:] if len(found) <= _FEW_ROLLOUTS else ():
        if packer.clash(rest := [each for each in found if each is not rollout]):
            found = rest
    return found


def outcomes(rollouts: Sequence[Rollout], seen: Observations, proofs: Proofs) -> list[Outcome]:
    """Return the answer for each workload. One that waits for another fares no better than that."""
    dealt = Counter[Rollout]()
    own = {rollout: _outcome(rollout, seen, proofs, dealt) for rollout in rollouts if rollout.is_reported}
    worst: dict[Phase, Outcome | None] = {}
    found: dict[object, Outcome] = {}
    for rollout, outcome in own.items():
        for phase in rollout.gates() if any(not slot.exists for slot in rollout.slots) else ():
            if phase not in worst:
                worst[phase] = max((own[each] for each in phase.awaited), key=lambda each: each.verdict, default=None)
            if (ahead := worst[phase]) and ahead.verdict > outcome.verdict:
                reason = Reason(Cause.OTHER, f"it is applied only after {ahead.identity}")
                scheduled = 0 if ahead.verdict is Verdict.PENDING else outcome.scheduled
                outcome = replace(
                    outcome, verdict=ahead.verdict, scheduled=scheduled, reasons=(reason, *outcome.reasons)
                )
        # A hook that runs both before and after the rest is one workload.
        key = (rollout.identity, rollout.where, rollout.path) if rollout.phase else rollout
        found[key] = max(found.get(key, outcome), outcome, key=lambda each: each.verdict)
    return list(found.values())


def _outcome(rollout: Rollout, seen: Observations, proofs: Proofs, dealt: Counter[Rollout]) -> Outcome:
    """`dealt` is how many of each batch's running pods earlier rollouts have been given."""
    verdict, reasons = _verdict(rollout, seen, proofs)
    replicas, running = seen.tallies[rollout.batch or rollout]
    if rollout.batch:
        replicas, running = rollout.replicas, min(rollout.wanted, running - dealt[rollout.batch])
        dealt[rollout.batch] += running
    return Outcome(
        where=rollout.where,
        identity=rollout.identity,
        path=rollout.path,
        replicas=replicas,
        scheduled=0 if rollout.refusal else running,
        verdict=verdict,
        reasons=tuple(dict.fromkeys(reasons)),
    )


def _verdict(rollout: Rollout, seen: Observations, proofs: Proofs) -> tuple[Verdict, list[Reason]]:
    played = rollout.batch or rollout
    doubts = [*rollout.doubts, *(played.doubts if rollout.batch else ()), *seen.doubts[played]]
    failure = seen.failures.get(played)
    if rollout.refusal:
        return Verdict.PENDING, [rollout.refusal]
    if failure is None and played in seen.crowded and not doubts:
        message = "other workloads fill its nodes too, and those could have no room left if its pods came last"
        return Verdict.AT_RISK, [Reason(Cause.CAPACITY, message, "add nodes, or give it a higher priority class")]
    if failure is None:
        return Verdict.UNKNOWN if doubts else Verdict.RUNS, doubts
    is_too_large = rollout.batch and proofs.most.get(played, UNLIMITED) < rollout.wanted
    if rollout in proofs.short or list(proofs.clash) == [rollout] or is_too_large:
        return Verdict.PENDING, failure.reasons
    if open_ended := [*rollout.hopes, *failure.vague, *doubts]:
        return Verdict.UNKNOWN, [*open_ended, *failure.reasons]
    first, *others = failure.reasons
    if not rollout.batch and failure.tally != seen.tallies[rollout]:
        first = replace(first, message=f"in another order only {failure.tally.running:,} would run: {first.message}")
    return Verdict.AT_RISK, [first, *others]
