"""Rank nodes as kube-scheduler's default scoring does."""

from __future__ import annotations

import math
from collections.abc import Sequence
from random import Random

from placer.kube import neighbours
from placer.kube.affinity import PREFERRED, read_term
from placer.kube.labels import HOSTNAME, ZONE
from placer.kube.neighbours import PodTerm
from placer.kube.paths import as_list, as_map
from placer.kube.sites import AFFINITY
from placer.kube.taints import Fit, tolerated
from placer.simulation.cohorts import SCORED_CPU, SCORED_MEMORY
from placer.simulation.counts import Column, Count
from placer.simulation.rules import Rules, selected_by

_FULL = 100
_TAINT_WEIGHT, _RULE_WEIGHT = 3, 2
_DEFAULT_SKEWS = {HOSTNAME: 3, ZONE: 5}
_SPREAD_BY_DEFAULT = ("Deployment", "ReplicaSet", "ReplicationController", "StatefulSet")
_LOSS_PER_NEIGHBOUR = 40
"""About what the spread score takes off for each sibling on the node."""


def _weighted(rules: object) -> list[tuple[int, dict[str, object]]]:
    items = map(as_map, as_list(as_map(rules).get(PREFERRED[1])))
    return [(item["weight"], item) for item in items if isinstance(item.get("weight"), int)]


class Scorer:
    """Scores nodes for one cohort. Images on nodes, and other pods' preferences, are left out."""

    def __init__(self, rules: Rules) -> None:
        state, cohort = rules.state, rules.cohort
        self._state, self._tolerations = state, cohort.pod.needs.tolerations
        affinity = as_map(cohort.workload.field(AFFINITY))
        self._terms = [
            (weight, read_term(item.get("preference"))) for weight, item in _weighted(affinity.get("nodeAffinity"))
        ]
        self._likes = state.column(
            (Scorer, tuple(self._terms), self._tolerations), lambda: Column(self._liking, len(state.nodes))
        ).values
        self._resources = [
            (state.free(name), self._sizes(name), cohort.takes.get(name, 0))
            for name in (SCORED_CPU, SCORED_MEMORY, "cpu", "memory")
        ]
        self._is_balanced = "cpu" in cohort.takes or "memory" in cohort.takes
        self._pulls: list[tuple[int, Count]] = []
        for field, sign in (("podAffinity", 1), ("podAntiAffinity", -1)):
            for weight, item in _weighted(affinity.get(field)):
                term = neighbours.pod_term(as_map(item.get("podAffinityTerm")), cohort.labels)
                pods = selected_by(state, term, cohort.owner.namespace)
                self._pulls.append((sign * weight, state.count(state.topology(term.topology_key), pods)))
        soft = rules.spread([each for each in cohort.pod.spread if not each.is_required])
        self._spread = [(each.pods, each.rule.max_skew) for each in soft]
        self._needs_keys = bool(soft)
        if not cohort.pod.spread and cohort.owner.kind in _SPREAD_BY_DEFAULT and cohort.labels:
            selector = neighbours.read_selector({"matchLabels": dict(cohort.labels)})
            siblings = selected_by(state, PodTerm("", selector), cohort.owner.namespace)
            self._spread = [(state.count(state.topology(key), siblings), skew) for key, skew in _DEFAULT_SKEWS.items()]
        self.counts = [*(count for _, count in self._pulls), *(count for count, _ in self._spread)]
        """All that the score depends on beyond a node's own use."""

    def _sizes(self, resource: str) -> list[int]:
        state = self._state
        return state.column(
            (Scorer, resource.strip()), lambda: Column(lambda node: state.allocatable(node, resource), len(state.nodes))
        ).values

    def _liking(self, place: int) -> tuple[int, int]:
        """Return the weight of the preferences that a node meets, and how many taints would rather keep it off."""
        node = self._state.nodes[place]
        weight = sum(
            weight
            for weight, term in self._terms
            if term and all(each.matches(node.name if each.is_field else node.labels.get(each.key)) for each in term)
        )
        return weight, sum(not each.blocks and tolerated(each, self._tolerations) < Fit.FITS for each in node.taints)

    def _room_score(self, node: int) -> int:
        """Favour the node that is left emptiest, and whose CPU and memory are used most evenly."""
        left = [max(0, free[node] - amount) / (sizes[node] or 1) for free, sizes, amount in self._resources]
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
        self._state.work += len(nodes)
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
