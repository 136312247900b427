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
