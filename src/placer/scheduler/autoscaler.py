"""Add nodes to pools for the pods that fit nowhere, as an autoscaler does."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from typing import NamedTuple

from placer.kube.labels import ZONE
from placer.kube.pod_info import Constraints, NodeRequirements, Selector, selects
from placer.kube.taints import Fit, Toleration
from placer.scheduler.cache import UNLIMITED, SchedulerCache
from placer.scheduler.cycle_state import CycleState
from placer.scheduler.framework import ResourceTest
from placer.scheduler.pod_sets import PodSet
from placer.scheduler.scalable_pools import NewNode, ScalablePool

MOST_NODES = 5000
"""The most that Kubernetes supports, and so the most that are added."""

_ANY_POD = NodeRequirements(Constraints(), (Toleration(operator="Exists"),))


class Offer(NamedTuple):
    """A node that a pool can add."""

    pool: str
    node: NewNode


class Scaler:
    """The pools that can grow, and the nodes that they have added."""

    def __init__(
        self,
        cache: SchedulerCache,
        pools: Sequence[ScalablePool],
        *,
        daemons: Sequence[PodSet],
        cycle_of: Callable[[PodSet], CycleState],
        excluded: Sequence[Selector] = (),
    ) -> None:
        self.at_start = {pool.name: pool for pool in pools}
        self.pools = dict(self.at_start)
        self.added: dict[int, Offer] = {}
        self._cache, self._daemons, self._cycle_of, self._excluded = cache, daemons, cycle_of, excluded

    def offers(self, needs: NodeRequirements, *, at_start: bool = False) -> list[Offer]:
        """Return the nodes that could be added for a pod, each pool's smallest first."""
        pools = (self.at_start if at_start else self.pools).values()
        found = (Offer(pool.name, node) for pool in pools for node in pool.candidates(needs))
        return [each for each in found if not any(selects(one, each.node.labels) for one in self._excluded)]

    def fill_minimums(self) -> None:
        """Give each pool the nodes that it never goes below."""
        for name, pool in self.at_start.items():
            for _ in range(min(pool.min_nodes - pool.count, MOST_NODES)):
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

    def at_their_bounds(self, cycle: CycleState) -> list[ScalablePool]:
        """Return the pools that would add a node for a pod but for their maxNodes or limits."""
        found = []
        for name, pool in list(self.pools.items()):
            unbounded = pool.copy()
            unbounded.max_nodes, unbounded.left = None, {}
            with self._cache.trying():
                self._cache.assign(self.pools, name, unbounded)
                if (place := self.grow(cycle, 1)) is not None and self.added[place].pool == name:
                    found.append(pool)
        return found

    def _rank(self, offer: Offer, pod_set: PodSet, waiting: int) -> tuple[bool, int, int]:
        """Prefer a sure node, then one that takes all of the pods, then the emptiest zone."""
        capacity = offer.node.capacity
        room = min([capacity.get(name, UNLIMITED) // amount for name, amount in pod_set.takes.items()])
        return offer.node.verdict.fit is not Fit.FITS, max(0, waiting - room), self._crowding(offer)
