"""Make room for a pod by evicting pods of lower priority."""

from __future__ import annotations

from random import Random

from msgspec import Struct

from placer.scheduler.cycle_state import CycleState
from placer.scheduler.pod_sets import PodSet

_ENOUGH_CANDIDATES = 10


class Eviction(Struct, frozen=True):
    """The pods that must leave a node, most important first."""

    node: int
    victims: list[PodSet]


def find_victims(rules: CycleState, nodes: list[int], random: Random) -> Eviction | None:
    """Return the cheapest way to fit a pod on one of some nodes. Nothing is changed."""
    found = []
    for node in random.sample(nodes, len(nodes)):
        if not rules.standings[node].blockers and (victims := _victims(rules, node, random)):
            found.append(Eviction(node, victims))
            if len(found) == _ENOUGH_CANDIDATES:
                break
    return min(found, key=_cost, default=None)


def _cost(eviction: Eviction) -> tuple[int, ...]:
    priorities = [each.priority for each in eviction.victims]
    return priorities[0], len(priorities), sum(priorities)


def _victims(rules: CycleState, node: int, random: Random) -> list[PodSet]:
    """Take all lesser pods off a node, then put back as many as leave room, as the scheduler does."""
    state = rules.state
    state.work += 1
    lesser = {each: number for each, number in state.pods[node].items() if each.priority < rules.pod_set.priority}
    if not lesser:
        return []
    for free, amount, obstacle in rules.requests:
        if free[node] + sum([each.takes.get(obstacle.key, 0) * number for each, number in lesser.items()]) < amount:
            return []
    # An affinity is never mended by eviction: the scheduler does not even try such a node.
    if any(count.pods and not count.at(node) for count in rules.attractions):
        return []
    with state.trying():
        for pod_set, number in lesser.items():
            state.add(pod_set, node, -number)
        if rules.obstacle(node):
            return []
        pods = [pod_set for pod_set, number in lesser.items() for _ in range(number)]
        victims = []
        for pod_set in sorted(pods, key=lambda each: (-each.priority, random.random())):
            state.add(pod_set, node)
            if rules.obstacle(node):
                state.add(pod_set, node, -1)
                victims.append(pod_set)
        return victims
