"""Place pods as kube-scheduler does: filter, score, preempt, and then wait for a new node."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from random import Random
from typing import NamedTuple

from msgspec import Struct
from msgspec.structs import replace

from placer.kube.labels import ZONE
from placer.kube.nodes import Node
from placer.kube.pod_info import Constraints, NodeRequirements, Selector, selects
from placer.kube.taints import Fit, Toleration
from placer.scheduler.budgets import Budgets
from placer.scheduler.cache import UNLIMITED, SchedulerCache
from placer.scheduler.claims import Claims
from placer.scheduler.cluster_state import ClusterState, PodSet
from placer.scheduler.cycle_state import CycleState
from placer.scheduler.framework import ResourceTest
from placer.scheduler.plugins.volume_binding import Storage
from placer.scheduler.scalable_pools import NewNode, ScalablePool
from placer.scheduler.scores import NodeRanker, Scorer, TieBreaker

MOST_NODES = 5000
"""The most that Kubernetes supports, and so the most that are added."""
_ANY_POD = NodeRequirements(Constraints(), (Toleration(operator="Exists"),))
_ENOUGH_CANDIDATES, _MOST_CANDIDATES = 10, 100
"""Preemption looks at more nodes only while each would break a disruption budget."""
MOST_PODS = 150_000
"""The most that Kubernetes supports, and so the most that one trial places one by one."""
_PASSES = 4
"""Very many alike pods are dealt out in about this many rounds."""


# Add nodes to pools for the pods that fit nowhere, as an autoscaler does.


class NodeSet(Struct, frozen=True, kw_only=True):
    """The nodes that pods can go to."""

    nodes: Sequence[Node]
    pools: Sequence[ScalablePool] = ()
    """Those that can add nodes."""
    daemons: Sequence[PodSet] = ()
    """The pods that each added node gets, if they belong on it."""
    excluded: Sequence[Selector] = ()
    """The nodes that no pool may add."""


class Offer(NamedTuple):
    """A node that a pool can add."""

    pool: str
    node: NewNode


class Scaler:
    """The pools that can grow, and the nodes that they have added."""

    def __init__(self, cache: SchedulerCache, node_set: NodeSet, cycle_of: Callable[[PodSet], CycleState]) -> None:
        self.at_start = {pool.name: pool for pool in node_set.pools}
        self.pools = dict(self.at_start)
        self.added: dict[int, Offer] = {}
        self.shuns_doubt = False
        """Whether it leaves out the nodes that their pools may not add at all."""
        self._cache, self._daemons, self._cycle_of, self._excluded = (
            cache,
            node_set.daemons,
            cycle_of,
            node_set.excluded,
        )

    def offers(self, needs: NodeRequirements, *, at_start: bool = False) -> list[Offer]:
        """Return the nodes that could be added for a pod, each pool's smallest first.

        Those `at_start` are all that could ever come, so they include the nodes of pools that are only suspected.
        """
        pools = self.at_start.values() if at_start else (each for each in self.pools.values() if not each.hope)
        nodes = ((pool.name, node) for pool in pools for node in pool.candidates(needs))
        found = (Offer(name, node) for name, node in nodes if not (self.shuns_doubt and node.doubts))
        return [each for each in found if not any(selects(one, each.node.labels) for one in self._excluded)]

    def fill_minimums(self) -> None:
        """Give each pool that has no nodes yet those that it never goes below."""
        for name, pool in self.at_start.items():
            for _ in range(0 if pool.members else min(pool.min_nodes, MOST_NODES)):
                own = [each for each in self.offers(_ANY_POD) if each.pool == name]
                if alike := [each for each in own if each.node.capacity == own[0].node.capacity]:
                    self.add(min(alike, key=self._crowding))

    def _crowding(self, offer: Offer) -> int:
        return self._cache.topology(ZONE).sizes[offer.node.labels.get(ZONE, "")]

    def add(self, offer: Offer) -> int:
        """Add a node with the pods of the DaemonSets that belong on it, and return its place."""
        cache, pool = self._cache, self.pools[offer.pool].copy()
        pool.add(offer.node)
        cache.assign(self.pools, offer.pool, pool)
        place = cache.add_node(offer.node.node(f"{offer.pool} (new node {pool.count})"))
        cache.assign(self.added, place, offer)
        for pod_set in self._daemons:
            if not self._cycle_of(pod_set).obstacle(place):
                cache.add(pod_set, place)
        return place

    def grow(self, cycle: CycleState, waiting: int) -> int | None:
        """Add a node that takes one of some waiting pods, if any would."""
        if len(self.added) >= MOST_NODES:
            return None
        if any(each.repels_itself for each in cycle.barriers):
            waiting = 1
        offers = self.offers(cycle.pod_set.pod.needs)
        self._cache.work += len(offers)
        hopeless = set()
        for offer in sorted(offers, key=lambda each: self._rank(each, cycle.pod_set, waiting)):
            if (place_of_kind := (offer.pool, offer.node.labels.get(ZONE))) in hopeless:
                continue
            mark = self._cache.mark()
            place = self.add(offer)
            if (obstacle := cycle.obstacle(place)) is None:
                return place
            self._cache.rewind(mark)
            if not isinstance(obstacle, ResourceTest):
                hopeless.add(place_of_kind)
        return None

    def most_on(self, offer: Offer, cycle: CycleState) -> int:
        """Return how many pods a new node could take, at its largest and with any label that is not known."""
        with self._cache.trying():
            largest = replace(offer.node, capacity={"pods": UNLIMITED, **offer.node.ceiling})
            place = self.add(offer._replace(node=largest))
            if room := cycle.room(place):
                return room
            if cycle.results[place].blockers or any(test.rules_out(place) for test in cycle.failed(place)):
                return 0
            return cycle.spare(place)

    def at_their_bounds(self, cycle: CycleState) -> list[ScalablePool]:
        """Return the pools that would add a node for a pod but for their maxNodes, their limits or their state."""
        found = []
        for name, pool in [each for each in self.pools.items() if not each[1].hope]:
            if pool.max_nodes is None and not (pool.left or pool.stop):
                continue
            unbounded = pool.copy()
            unbounded.max_nodes, unbounded.left, unbounded.stop = None, {}, None
            with self._cache.trying():
                self._cache.assign(self.pools, name, unbounded)
                if (place := self.grow(cycle, 1)) is not None and self.added[place].pool == name:
                    found.append(pool)
        return found

    def _rank(self, offer: Offer, pod_set: PodSet, waiting: int) -> tuple[bool, int, int]:
        """Prefer a sure node, then one that takes all of the pods, then the emptiest zone."""
        capacity = offer.node.capacity
        room = min([capacity.get(name, UNLIMITED) // amount for name, amount in pod_set.takes.items()])
        is_unsure = offer.node.verdict.fit is not Fit.FITS or bool(offer.node.doubts)
        return is_unsure, max(0, waiting - room), self._crowding(offer)


class Eviction(Struct, frozen=True):
    """The pods that must leave a node, most important first."""

    node: int
    victims: list[PodSet]
    violations: int
    """How many of them a disruption budget does not allow for."""


def find_victims(cycle: CycleState, nodes: list[int], budgets: Budgets, random: Random) -> Eviction | None:
    """Return the cheapest way to fit a pod on one of some nodes. Nothing is changed."""
    found = []
    for node in random.sample(nodes, len(nodes)):
        if not cycle.results[node].blockers and (eviction := _eviction(cycle, node, budgets, random)):
            found.append(eviction)
            if len(found) >= (_MOST_CANDIDATES if all(each.violations for each in found) else _ENOUGH_CANDIDATES):
                break
    return min(found, key=_cost, default=None)


def _cost(eviction: Eviction) -> tuple[int, ...]:
    priorities = [each.pod.priority for each in eviction.victims]
    return eviction.violations, priorities[0], len(priorities), sum(priorities)


def _eviction(cycle: CycleState, node: int, budgets: Budgets, random: Random) -> Eviction | None:
    """Take all lesser pods off a node, then put back as many as leave room, as the scheduler does."""
    cache = cycle.cache
    cache.work += 1
    lesser = {
        each: number for each, number in cache.pods[node].items() if each.pod.priority < cycle.pod_set.pod.priority
    }
    if not lesser:
        return None
    for request in cycle.requests:
        freed = sum([each.takes.get(request.key, 0) * number for each, number in lesser.items()])
        if request.free[node] + freed < request.amount:
            return None
    if any(test.bars_preemption(node) for test in cycle.tests):
        return None
    with cache.trying():
        for pod_set, number in lesser.items():
            cache.add(pod_set, node, -number)
        if cycle.obstacle(node):
            return None
        pods = [pod_set for pod_set, number in lesser.items() for _ in range(number)]
        pods.sort(key=lambda each: (-each.pod.priority, random.random()))
        ranked = sorted(zip(pods, budgets.violating(pods, random), strict=True), key=lambda each: not each[1])
        victims, violations = [], 0
        for pod_set, is_violation in ranked:
            cache.add(pod_set, node)
            if cycle.obstacle(node):
                cache.add(pod_set, node, -1)
                victims.append(pod_set)
                violations += is_violation
        return Eviction(node, sorted(victims, key=lambda each: -each.pod.priority), violations) if victims else None


class Preempted(NamedTuple):
    """One pod that had to give way."""

    victim: PodSet
    node: int
    by: PodSet


class Scheduler:
    """Places pods on one cache."""

    def __init__(
        self, cluster_state: ClusterState, claims: Claims, node_set: NodeSet, newcomers: Sequence[PodSet]
    ) -> None:
        self.cache = SchedulerCache(cluster_state, node_set.nodes, (*newcomers, *node_set.daemons))
        self.storage = Storage(self.cache, claims)
        self.supply(node_set)
        self._lowest_priority = min(
            [cluster_state.lowest_priority, *(each.pod.priority for each in self.cache.newcomers)]
        )
        self._budgets = Budgets(self.cache)
        self._nominated: dict[PodSet, int] = {}
        self._cycles: dict[PodSet, CycleState] = {}
        self._scorers: dict[PodSet, Scorer] = {}
        self.begin(TieBreaker(Random(0), 0))

    def supply(self, node_set: NodeSet) -> None:
        """Set the pools that can add nodes. The nodes and the daemons must be those that it was made with."""
        self.node_set, self.scaler = node_set, Scaler(self.cache, node_set, self.cycle)

    def begin(self, tie_breaker: TieBreaker) -> None:
        """Start a trial."""
        self.tie_breaker = tie_breaker
        self.preempted: list[Preempted] = []
        self.steps = 0
        self.last_node = 0
        """Where the latest pod went."""
        self._choosers: dict[PodSet, NodeRanker] = {}
        self.cache.freed.clear()

    def cycle(self, pod_set: PodSet) -> CycleState:
        """Return a pod set's filters."""
        if pod_set not in self._cycles:
            self._cycles[pod_set] = CycleState(self.cache, self.storage, pod_set)
        return self._cycles[pod_set]

    def can_preempt(self, pod_set: PodSet) -> bool:
        """Whether any pod might have to give way to these."""
        return pod_set.pod.preempts and pod_set.pod.priority > self._lowest_priority and not pod_set.pod.needs.node_name

    def nominate(self, pod_set: PodSet, node: int) -> None:
        """Keep room on a node for a Pending pod. If the pod fits there already, that is where it goes."""
        if not self.cycle(pod_set).obstacle(node):
            self.cache.assign(self._nominated, pod_set, self._nominated.get(pod_set, 0) + 1)
        self.cache.add(pod_set, node)

    def place(self, pod_set: PodSet, number: int, only: int | None = None) -> int:
        """Place up to a number of pods, on one node if it is given, and return how many found room."""
        cycle, cache = self.cycle(pod_set), self.cache
        left, is_full = number, False
        if nominated := min(number, self._nominated.get(pod_set, 0)):
            cache.assign(self._nominated, pod_set, self._nominated[pod_set] - nominated)
            left -= nominated
        while left and self.steps < MOST_PODS:
            self.steps += 1
            for test in cycle.tests:
                test.prepare(self.tie_breaker.random)
            node = None if is_full else self._fitting(cycle, only, left)
            batch = left // (_PASSES * len(cache.nodes) + 1)
            if node is None and not is_full:
                node, batch = self._preempt(cycle, only), 1
            if node is None and only is None and not pod_set.pod.needs.node_name:
                node, batch, is_full = self.scaler.grow(cycle, left), left, cycle.is_plain
            if node is None:
                break
            # No cluster holds so many. Once their rules have let some onto every node, it is enough to fill the nodes.
            is_flood = number > MOST_PODS and number - left > _PASSES * len(cache.nodes)
            is_flood = is_flood and all(test.is_bounded for test in cycle.tests)
            batch = max(1, min(batch, cycle.room(node))) if batch > 1 and (cycle.is_plain or is_flood) else 1
            cache.add(pod_set, node, batch)
            for test in cycle.tests:
                test.reserve(node)
            left, self.last_node = left - batch, node
        return number - left

    def _fitting(self, cycle: CycleState, only: int | None, waiting: int) -> int | None:
        if only is not None:
            return None if cycle.obstacle(only) else only
        pod_set = cycle.pod_set
        if pod_set not in self._choosers:
            if pod_set not in self._scorers:
                self._scorers[pod_set] = Scorer(cycle)
            self._choosers[pod_set] = NodeRanker(cycle, self._scorers[pod_set], self.tie_breaker)
        return self._choosers[pod_set].best(waiting)

    def _preempt(self, cycle: CycleState, only: int | None) -> int | None:
        if not self.can_preempt(cycle.pod_set):
            return None
        nodes = list(range(len(self.cache.nodes))) if only is None else [only]
        eviction = find_victims(cycle, nodes, self._budgets, self.tie_breaker.random)
        # To be preempted makes a terminating pod go no sooner.
        if eviction is None or any(each.is_terminating for each in eviction.victims):
            return None
        self._budgets.spend(eviction.victims)
        for victim in eviction.victims:
            self.cache.add(victim, eviction.node, -1)
            self.preempted.append(Preempted(victim, eviction.node, cycle.pod_set))
        return eviction.node
