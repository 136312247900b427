"""Place pods as kube-scheduler does: filter, score, preempt, and then wait for a new node."""

from __future__ import annotations

from collections.abc import Sequence
from random import Random
from typing import NamedTuple

from msgspec import Struct

from placer.kube.nodes import Node
from placer.kube.pod_info import Selector
from placer.scheduler.autoscaler import Scaler
from placer.scheduler.cache import SchedulerCache
from placer.scheduler.claims import Claims
from placer.scheduler.cluster_state import ClusterState
from placer.scheduler.cycle_state import CycleState
from placer.scheduler.plugins.volume_binding import Storage
from placer.scheduler.pod_sets import PodSet
from placer.scheduler.scalable_pools import ScalablePool
from placer.scheduler.scores import NodeRanker, Scorer, TieBreaker

_ENOUGH_CANDIDATES = 10
MOST_PODS = 150_000
"""The most that Kubernetes supports, and so the most that one trial places one by one."""
_PASSES = 4
"""Very many alike pods are dealt out in about this many rounds."""


# Make room for a pod by evicting pods of lower priority.


class Eviction(Struct, frozen=True):
    """The pods that must leave a node, most important first."""

    node: int
    victims: list[PodSet]


def find_victims(cycle: CycleState, nodes: list[int], random: Random) -> Eviction | None:
    """Return the cheapest way to fit a pod on one of some nodes. Nothing is changed."""
    found = []
    for node in random.sample(nodes, len(nodes)):
        if not cycle.results[node].blockers and (victims := _victims(cycle, node, random)):
            found.append(Eviction(node, victims))
            if len(found) == _ENOUGH_CANDIDATES:
                break
    return min(found, key=_cost, default=None)


def _cost(eviction: Eviction) -> tuple[int, ...]:
    priorities = [each.priority for each in eviction.victims]
    return priorities[0], len(priorities), sum(priorities)


def _victims(cycle: CycleState, node: int, random: Random) -> list[PodSet]:
    """Take all lesser pods off a node, then put back as many as leave room, as the scheduler does."""
    cache = cycle.cache
    cache.work += 1
    lesser = {each: number for each, number in cache.pods[node].items() if each.priority < cycle.pod_set.priority}
    if not lesser:
        return []
    for request in cycle.requests:
        freed = sum([each.takes.get(request.key, 0) * number for each, number in lesser.items()])
        if request.free[node] + freed < request.amount:
            return []
    if any(test.bars_preemption(node) for test in cycle.tests):
        return []
    with cache.trying():
        for pod_set, number in lesser.items():
            cache.add(pod_set, node, -number)
        if cycle.obstacle(node):
            return []
        pods = [pod_set for pod_set, number in lesser.items() for _ in range(number)]
        victims = []
        for pod_set in sorted(pods, key=lambda each: (-each.priority, random.random())):
            cache.add(pod_set, node)
            if cycle.obstacle(node):
                cache.add(pod_set, node, -1)
                victims.append(pod_set)
        return victims


class NodeSet(Struct, frozen=True, kw_only=True):
    """The nodes that pods can go to."""

    nodes: Sequence[Node]
    pools: Sequence[ScalablePool] = ()
    """Those that can add nodes."""
    daemons: Sequence[PodSet] = ()
    """The pods that each added node gets, if they belong on it."""
    excluded: Sequence[Selector] = ()
    """The nodes that no pool may add."""
    starts_empty: bool = False
    """Whether pools get their minimum of nodes first."""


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
        self.node_set = node_set
        self.cache = SchedulerCache(cluster_state, node_set.nodes, (*newcomers, *node_set.daemons))
        self.storage = Storage(self.cache, claims)
        self.scaler = Scaler(
            self.cache, node_set.pools, daemons=node_set.daemons, cycle_of=self.cycle, excluded=node_set.excluded
        )
        self._lowest_priority = min([cluster_state.lowest_priority, *(each.priority for each in self.cache.newcomers)])
        self._cycles: dict[PodSet, CycleState] = {}
        self._scorers: dict[PodSet, Scorer] = {}
        self.begin(TieBreaker(Random(0), 0))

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
        return pod_set.preempts and pod_set.priority > self._lowest_priority and not pod_set.pod.needs.node_name

    def place(self, pod_set: PodSet, number: int, only: int | None = None) -> int:
        """Place up to a number of pods, on one node if it is given, and return how many found room."""
        cycle, cache = self.cycle(pod_set), self.cache
        left, is_full = number, False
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
        if (eviction := find_victims(cycle, nodes, self.tie_breaker.random)) is None:
            return None
        for victim in eviction.victims:
            self.cache.add(victim, eviction.node, -1)
            self.preempted.append(Preempted(victim, eviction.node, cycle.pod_set))
        return eviction.node
