"""Find the best node for a pod without looking at every node each time."""

from __future__ import annotations

from heapq import heappop, heappush
from itertools import count
from math import gcd
from random import Random

from placer.records import NamedTuple
from placer.simulation.rules import Rules
from placer.simulation.scoring import Scorer
from placer.simulation.state import UNLIMITED

_FEW_NODES = 32
_SMALLEST_SAMPLE, _NODES_PER_PICK = 100, 10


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

    A few nodes are simply compared. Of many, a sample is taken, as the scheduler does. It is kept in
    one heap for each set of domains that the pod's rules tell apart, and only the heaps' best are compared.
    A node that has changed is ranked again when it comes to the top. All nodes are tried before a pod is given up.
    """

    def __init__(self, rules: Rules, scorer: Scorer, luck: Luck) -> None:
        self._rules, self._scorer, self._luck = rules, scorer, luck
        self._state = rules.state
        counts = (*(pods for pods, _ in rules.barriers), *rules.attractions, *(each.pods for each in rules.skews))
        shared = [each.topology for each in (*counts, *scorer.counts) if not each.topology.is_per_node]
        self._topologies = {each.key: self._state.topology(each.key).values for each in shared}
        self._heaps: dict[tuple[str | None, ...], list[_Entry]] = {}
        self._ranked: dict[int, int] = {}
        """The stamp of each node's newest entry."""
        self._seen = self._picks_left = 0
        self._generation = self._state.generation

    def best(self, waiting: int) -> int | None:
        """Return the node that the scheduler would choose for the first of some pods, or None if none fits."""
        rules, state = self._rules, self._state
        if len(state.nodes) <= _FEW_NODES:
            nodes = [node for node in range(len(state.nodes)) if not rules.obstacle(node)]
        else:
            nodes = self._shortlist() if self._picks_left > 0 and self._generation == state.generation else []
            for size in (max(_SMALLEST_SAMPLE, waiting * _NODES_PER_PICK), len(state.nodes)):
                if not nodes:
                    is_whole = self._rebuild(size)
                    nodes = self._shortlist()
                    if is_whole:
                        break
            self._picks_left -= 1
        return self._scorer.best(nodes, *self._luck) if nodes else None

    def _rebuild(self, size: int) -> bool:
        """Rank a number of nodes that have room, and return whether that took all of the nodes."""
        self._heaps, self._ranked = {}, {}
        self._seen, self._generation = len(self._state.freed), self._state.generation
        total, found = len(self._state.nodes), 0
        start = self._luck.random.randrange(total)
        # A step with no factor in common with the total visits every node, and not only neighbours in a list.
        step = next(each for each in count(total * 5 // 8) if gcd(each, total) == 1)
        for index in range(total):
            if found == size:
                self._picks_left = size // _NODES_PER_PICK
                return False
            found += self._rank((start + index * step) % total)
        self._picks_left = UNLIMITED
        return True

    def _rank(self, node: int) -> bool:
        stamp = self._state.stamps[node]
        if self._rules.standings[node].blockers or self._ranked.get(node) == stamp:
            return False
        self._ranked[node] = stamp
        self._state.work += 1
        for free, amount, _ in self._rules.requests:
            if free[node] < amount:
                return False
        rank = -self._scorer.rough(node) - self._luck.random.random() * self._luck.noise
        heap = self._heaps.setdefault(tuple([each[node] for each in self._topologies.values()]), [])
        heappush(heap, _Entry(rank, node, stamp))
        return True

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
