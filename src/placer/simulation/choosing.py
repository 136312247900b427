"""Find the best node for a pod without looking at every node each time."""

from __future__ import annotations

from heapq import heappop, heappush
from random import Random
from typing import NamedTuple

from placer.simulation.rules import Rules
from placer.simulation.scoring import Scorer

_FEW_NODES = 32


class Luck(NamedTuple):
    """What decides between nodes that score alike."""

    random: Random
    noise: float


class _Entry(NamedTuple):
    rank: float
    node: int
    stamp: int


class Chooser:
    """Chooses nodes for one cohort.

    A few nodes are simply compared. Many are kept in one heap for each set of domains that the
    pod's rules tell apart, and only the heaps' best are compared. A node that has changed is ranked
    again when it comes to the top. The heaps are rebuilt before a pod is given up.
    """

    def __init__(self, rules: Rules, scorer: Scorer, luck: Luck) -> None:
        self._rules, self._scorer, self._luck = rules, scorer, luck
        self._state = rules.state
        counts = (*(count for count, _ in rules.barriers), *rules.attractions, *(each.pods for each in rules.skews))
        shared = [each.topology for each in (*counts, *scorer.counts) if not each.topology.is_per_node]
        self._topologies = {each.key: self._state.topology(each.key).values for each in shared}
        self._heaps: dict[tuple[str | None, ...], list[_Entry]] = {}
        self._ranked: dict[int, int] = {}
        """The stamp of each node's newest entry."""
        self._seen = 0
        self._generation = self._state.generation

    def best(self) -> int | None:
        """Return the node that the scheduler would choose, or None if none fits."""
        rules, state = self._rules, self._state
        if len(state.nodes) <= _FEW_NODES:
            nodes = [node for node in range(len(state.nodes)) if not rules.obstacle(node)]
        elif not (self._heaps and self._generation == state.generation and (nodes := self._shortlist())):
            self._rebuild()
            nodes = self._shortlist()
        return self._scorer.best(nodes, *self._luck) if nodes else None

    def _rebuild(self) -> None:
        self._heaps, self._ranked = {}, {}
        self._seen, self._generation = len(self._state.freed), self._state.generation
        for node in range(len(self._state.nodes)):
            self._rank(node)

    def _rank(self, node: int) -> None:
        stamp = self._state.stamps[node]
        if self._rules.standings[node].blockers or self._ranked.get(node) == stamp:
            return
        self._ranked[node] = stamp
        self._state.work += 1
        for free, amount, _ in self._rules.requests:
            if free[node] < amount:
                return
        rank = -self._scorer.rough(node) - self._luck.random.random() * self._luck.noise
        heap = self._heaps.setdefault(tuple([each[node] for each in self._topologies.values()]), [])
        heappush(heap, _Entry(rank, node, stamp))

    def _shortlist(self) -> list[int]:
        freed = self._state.freed
        for node in freed[self._seen :]:
            self._rank(node)
        self._seen = len(freed)
        tops = [self._top(heap) for heap in list(self._heaps.values())]
        return [node for node in tops if node is not None]

    def _top(self, heap: list[_Entry]) -> int | None:
        while heap:
            _, node, stamp = heap[0]
            if stamp != self._state.stamps[node]:
                heappop(heap)
                self._rank(node)
            elif (obstacle := self._rules.obstacle(node)) is None:
                return node
            elif obstacle.key in self._topologies:
                return None
            else:
                heappop(heap)
        return None
