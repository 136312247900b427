"""The smallest change that would let pods run."""

from __future__ import annotations

import copy
from bisect import bisect_left

from placer.core.words import count
from placer.kube import quantities
from placer.kube.taints import Taint
from placer.scheduler.cache import EACH_NODE
from placer.scheduler.cycle_state import CycleState
from placer.scheduler.pod_sets import is_real
from placer.yamltext.render import inline

_MEBIBYTE = (1 << 20) * quantities.UNIT


def _step(resource: str) -> int:
    """Return the unit in which people write a resource."""
    if resource == "cpu":
        return quantities.MILLI
    return (
        _MEBIBYTE
        if resource in ("memory", "ephemeral-storage") or resource.startswith("hugepages-")
        else quantities.UNIT
    )


def rounded(resource: str, amount: int) -> str:
    """Spell an amount, rounded down to the unit in which people write it."""
    return quantities.spell(amount - amount % _step(resource) or amount)


def toleration(taint: Taint) -> str:
    """Return the fix for a taint, which is not always to tolerate it."""
    if taint.caution:
        return f"use other nodes, as {taint.caution}"
    return f"if it is meant for these nodes, add to its tolerations:\n  - {inline(taint.toleration().data())}"


def capacity(rules: CycleState, resource: str, node: int, missing: int) -> str:
    """Return the ways to fit some more pods that lack one resource: ask for less, or add nodes like one."""
    ways = []
    if (request := _largest_request(rules, resource, missing)) > 0:
        ways.append(f"lower its request for {resource} to {quantities.spell(request)}")
    if rules.pod_set.is_tied:
        ways.append(f"free some {resource} on the node, or give it a priority class that preempts other pods")
    elif each := _room_when_empty(rules, node):
        ways.append(f"add {count(-(-missing // each), 'node')} like {rules.state.nodes[node].name}")
    else:
        ways.append("add larger nodes")
    return ", or ".join(ways)


def _room_when_empty(rules: CycleState, node: int) -> int:
    """Return how many of the pods a node would take if it had only its DaemonSets' pods."""
    state, pod_set = rules.state, rules.pod_set
    daemons = [(each, number) for each, number in state.pods[node].items() if each.is_tied]
    room = min(
        (state.allocatable(node, name) - sum(each.takes.get(name, 0) * number for each, number in daemons)) // amount
        for name, amount in pod_set.takes.items()
        if is_real(name)
    )
    return max(0, min(room, 1) if any(pod_set in pods.pod_sets for pods, _ in rules.barriers) else room)


def _largest_request(rules: CycleState, resource: str, missing: int) -> int:
    """Return the most of a resource that each pod can ask for if all are to fit; 0 if that alone does not do it."""
    state, pod_set = rules.state, rules.pod_set
    is_shared = any(pods.topology.key != EACH_NODE and not pods.topology.is_per_node for pods, _ in rules.barriers)
    if not rules.is_plain or is_shared or pod_set.is_tied or pod_set.members:
        return 0
    others = copy.copy(rules)
    others.requests = [each for each in rules.requests if each[2].key != resource]
    free, step, nodes_of = state.free(resource), _step(resource), dict(state.nodes_of(pod_set))
    with state.trying():
        for node, number in nodes_of.items():
            state.add(pod_set, node, -number)
        places = [(free[node], room) for node in range(len(free)) if free[node] >= step and (room := others.room(node))]
    wanted = missing + sum(nodes_of.values())

    def is_too_much(steps: int) -> bool:
        return sum([min(room, left // (steps * step)) for left, room in places]) < wanted

    most = min(pod_set.takes[resource], max((left for left, _ in places), default=0), step << 40) // step
    return bisect_left(range(1, most + 1), True, key=is_too_much) * step
