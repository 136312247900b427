"""Rank nodes as kube-scheduler's default scoring does."""

from __future__ import annotations

import itertools
import math
from collections.abc import Iterator, Sequence
from heapq import heappop, heappush
from math import gcd
from random import Random
from typing import NamedTuple

from placer.kube.affinity import PREFERRED, read_term
from placer.kube.labels import HOSTNAME, ZONE
from placer.kube.nodes import meets
from placer.kube.paths import as_list, as_map
from placer.kube.pod_info import PodTerm, pod_term, read_selector
from placer.kube.pod_spec_paths import AFFINITY
from placer.kube.taints import Fit, tolerated
from placer.scheduler.cache import UNLIMITED, Column, Count
from placer.scheduler.cluster_state import SCORED_CPU, SCORED_MEMORY
from placer.scheduler.cycle_state import CycleState
from placer.scheduler.framework import CountTest
from placer.scheduler.plugins.pod_topology_spread import skews

_FULL = 100
_TAINT_WEIGHT, _RULE_WEIGHT = 3, 2
_DEFAULT_SKEWS = {HOSTNAME: 3, ZONE: 5}
_SPREAD_BY_DEFAULT = ("Deployment", "ReplicaSet", "ReplicationController", "StatefulSet")
_LOSS_PER_NEIGHBOUR = 40
"""About what the spread score takes off for each sibling on the node."""
_FEW_NODES = 32
_SMALLEST_SAMPLE, _NODES_PER_PICK = 100, 10


def _weighted(rules: object) -> list[tuple[int, dict[str, object]]]:
    items = map(as_map, as_list(as_map(rules).get(PREFERRED[1])))
    return [(item["weight"], item) for item in items if isinstance(item.get("weight"), int)]


class Scorer:
    """Scores nodes for one pod set. Images on nodes, and other pods' preferences, are left out."""

    def __init__(self, cycle: CycleState) -> None:
        cache, pod_set = cycle.cache, cycle.pod_set
        self._cache, self._tolerations = cache, pod_set.pod.needs.tolerations
        affinity = as_map(pod_set.workload.field(AFFINITY))
        self._terms = [
            (weight, read_term(item.get("preference"))) for weight, item in _weighted(affinity.get("nodeAffinity"))
        ]
        self._likes = cache.column(
            (Scorer, tuple(self._terms), self._tolerations), lambda: Column(self._liking, len(cache.nodes))
        ).values
        self._resources = [
            (cache.free(name), cache.sizes(name), pod_set.takes.get(name, 0))
            for name in (SCORED_CPU, SCORED_MEMORY, "cpu", "memory")
        ]
        self._is_balanced = "cpu" in pod_set.takes or "memory" in pod_set.takes
        self._pulls: list[tuple[int, Count]] = []
        for field, sign in (("podAffinity", 1), ("podAntiAffinity", -1)):
            for weight, item in _weighted(affinity.get(field)):
                term = pod_term(as_map(item.get("podAffinityTerm")), pod_set.pod.labels)
                pods = cache.selected_by(term, pod_set.owner.namespace)
                self._pulls.append((sign * weight, cache.count(cache.topology(term.topology_key), pods)))
        soft = skews(cycle, [each for each in pod_set.pod.spread if not each.is_required])
        self._spread = [(each.pods, each.rule.max_skew) for each in soft]
        self._needs_keys = bool(soft)
        if not pod_set.pod.spread and pod_set.owner.kind in _SPREAD_BY_DEFAULT and pod_set.pod.labels:
            selector = read_selector({"matchLabels": dict(pod_set.pod.labels)})
            siblings = cache.selected_by(PodTerm("", selector), pod_set.owner.namespace)
            self._spread = [(cache.count(cache.topology(key), siblings), skew) for key, skew in _DEFAULT_SKEWS.items()]
        self.counts = [*(count for _, count in self._pulls), *(count for count, _ in self._spread)]
        """All that the score depends on beyond a node's own use."""

    def _liking(self, place: int) -> tuple[int, int]:
        """Return the weight of the preferences that a node meets, and how many taints would rather keep it off."""
        node = self._cache.nodes[place]
        weight = sum(weight for weight, term in self._terms if meets(node, term))
        return weight, sum(not each.blocks and tolerated(each, self._tolerations) < Fit.FITS for each in node.taints)

    def _room_score(self, node: int) -> int:
        """Favour the node that is left emptiest, and whose CPU and memory are used most evenly."""
        left = [
            (free[node] - amount) / (sizes[node] or 1) if free[node] > amount else 0
            for free, sizes, amount in self._resources
        ]
        score = (int(left[0] * _FULL) + int(left[1] * _FULL)) // 2
        return score + int((1 - abs(left[2] - left[3]) / 2) * _FULL) if self._is_balanced else score

    def rough(self, node: int) -> int:
        """Score a node without the others to compare with, for a shortlist among nodes of one zone."""
        weight, taints = self._likes[node]
        score = self._room_score(node) + _RULE_WEIGHT * min(weight, 1) * _FULL + weight - _TAINT_WEIGHT * _FULL * taints
        for pull, count in self._pulls:
            score += _RULE_WEIGHT * pull * count.at(node) if count.topology.key == HOSTNAME else 0
        for count, _ in self._spread:
            score -= _LOSS_PER_NEIGHBOUR * count.at(node) if count.topology.key == HOSTNAME else 0
        return score

    def best(self, nodes: Sequence[int], random: Random, noise: float) -> int:
        """Return the best of some nodes that fit. Scores that are within `noise` count as a tie."""
        if len(nodes) == 1:
            return nodes[0]
        self._cache.work += len(nodes)
        totals = [self._room_score(node) + random.random() * noise for node in nodes]
        for weight, scores in self._relative_scores(nodes):
            totals = [total + weight * score for total, score in zip(totals, scores, strict=True)]
        return nodes[totals.index(max(totals))]

    def _relative_scores(self, nodes: Sequence[int]) -> list[tuple[int, list[int]]]:
        found = []
        weights, taints = zip(*[self._likes[node] for node in nodes], strict=True)
        for weight, values in ((_RULE_WEIGHT, weights), (-_TAINT_WEIGHT, taints)):
            if most := max(values):
                found.append((weight, [each * _FULL // most for each in values]))
        if self._pulls:
            pulls = [sum([weight * count.at(node) for weight, count in self._pulls]) for node in nodes]
            least, span = min(pulls), max(pulls) - min(pulls)
            found.append((_RULE_WEIGHT, [(each - least) * _FULL // (span or 1) for each in pulls]))
        if self._spread:
            found.append((_RULE_WEIGHT, self._spread_scores(nodes)))
        return found

    def _spread_scores(self, nodes: Sequence[int]) -> list[int]:
        crowding = dict.fromkeys(nodes, 0.0)
        if self._needs_keys:
            crowding = {node: 0.0 for node in nodes if self._spread[0][0].domains[node] is not None}
        for count, max_skew in self._spread:
            weight = math.log(len({count.domains[node] for node in crowding}) + 2)
            for node in crowding:
                if count.domains[node] is not None:
                    crowding[node] += count.at(node) * weight + max_skew - 1
        least, most = round(min(crowding.values(), default=0)), round(max(crowding.values(), default=0))
        scores = {
            node: _FULL * (most + least - round(each)) // most if most else _FULL for node, each in crowding.items()
        }
        return [scores.get(node, 0) for node in nodes]


class TieBreaker(NamedTuple):
    """What decides between nodes that score alike."""

    random: Random
    noise: float
    sample: int = _SMALLEST_SAMPLE
    """The fewest nodes to compare, on a cluster that has many."""


class _Entry(NamedTuple):
    rank: float
    node: int
    stamp: int


def _with_room(nodes: Iterator[int], free: list[int], amount: int) -> Iterator[int]:
    return (node for node in nodes if free[node] >= amount)


class NodeRanker:
    """Chooses nodes for one pod set.

    A few nodes are simply compared. Of many, a sample is taken, as the scheduler does. It is kept in
    one heap for each set of domains that the pod's rules tell apart, and only the heaps' best are compared.
    A node that has changed is ranked again when it comes to the top. All nodes are tried before a pod is given up.
    """

    def __init__(self, cycle: CycleState, scorer: Scorer, tie_breaker: TieBreaker) -> None:
        self._cycle, self._scorer, self._tie_breaker = cycle, scorer, tie_breaker
        self._cache = cycle.cache
        counts = [each.pods for each in cycle.tests_of(CountTest)]
        shared = [each.topology for each in (*counts, *scorer.counts) if not each.topology.is_per_node]
        self._topologies = {each.key: self._cache.topology(each.key).values for each in shared}
        self._heaps: dict[tuple[str | None, ...], list[_Entry]] = {}
        self._ranked: dict[int, int] = {}
        """The stamp of each node's newest entry."""
        self._seen = self._picks_left = 0
        self._generation = self._cache.generation

    def best(self, waiting: int) -> int | None:
        """Return the node that the scheduler would choose for the first of some pods, or None if none fits."""
        cycle, cache = self._cycle, self._cache
        if len(cache.nodes) <= _FEW_NODES:
            nodes = [node for node in range(len(cache.nodes)) if not cycle.obstacle(node)]
        else:
            nodes = self._shortlist() if self._picks_left > 0 and self._generation == cache.generation else []
            for size in (max(self._tie_breaker.sample, waiting * _NODES_PER_PICK), len(cache.nodes)):
                if not nodes:
                    is_whole = self._rebuild(size)
                    nodes = self._shortlist()
                    if is_whole:
                        break
            self._picks_left -= 1
        return self._scorer.best(nodes, self._tie_breaker.random, self._tie_breaker.noise) if nodes else None

    def _rebuild(self, size: int) -> bool:
        """Rank a number of nodes that have room, and return whether that took all of the nodes."""
        self._heaps, self._ranked = {}, {}
        self._seen, self._generation = len(self._cache.freed), self._cache.generation
        total, found = len(self._cache.nodes), 0
        start = self._tie_breaker.random.randrange(total)
        # A step with no factor in common with the total visits every node, and not only neighbours in a list.
        step = next(each for each in itertools.count(total * 5 // 8 or 1) if gcd(each, total) == 1)
        nodes: Iterator[int] = (each % total for each in range(start, start + total * step, step))
        for request in self._cycle.requests:
            nodes = _with_room(nodes, request.free, request.amount)
        for node in nodes:
            if found == size:
                self._picks_left = size // _NODES_PER_PICK
                return False
            found += self._rank(node)
        self._cache.work += total - found
        self._picks_left = UNLIMITED
        return True

    def _rank(self, node: int) -> bool:
        stamp = self._cache.stamps[node]
        if self._cycle.results[node].blockers or self._ranked.get(node) == stamp:
            return False
        self._ranked[node] = stamp
        self._cache.work += 1
        for request in self._cycle.requests:
            if request.free[node] < request.amount:
                return False
        rank = -self._scorer.rough(node) - self._tie_breaker.random.random() * self._tie_breaker.noise
        heap = self._heaps.setdefault(tuple([each[node] for each in self._topologies.values()]), [])
        heappush(heap, _Entry(rank, node, stamp))
        return True

    def _shortlist(self) -> list[int]:
        freed = self._cache.freed
        for node in freed[self._seen :]:
            self._rank(node)
        self._seen = len(freed)
        tops = [self._top(heap) for heap in list(self._heaps.values())]
        return [node for node in tops if node is not None]

    def _top(self, heap: list[_Entry]) -> int | None:
        while heap:
            _, node, stamp = heap[0]
            if stamp != self._cache.stamps[node]:
                heappop(heap)
                self._rank(node)
            elif (obstacle := self._cycle.obstacle(node)) is None:
                return node
            elif obstacle.key in self._topologies:
                return None
            else:
                heappop(heap)
        return None
