"""Tell the causes that decide from those that only count the pools a pod was never meant for.

Every program stops at the first test that a node fails, and taints and labels are tested first. So a node that
failed any other test is one that the pod was meant for, and what stopped it there is what matters.
"""

from __future__ import annotations

import re
from collections.abc import Sequence

from placer.diagnose.known import Known, blocking, devices_of
from placer.diagnose.model import Obstacle, Speaker
from placer.scheduler.causes import Cause

_BEFORE_OR_AFTER_NODES = (Cause.KUBELET_REFUSED, Cause.IMAGE_PLATFORM, Cause.QUOTA, Cause.QUEUE, Cause.VOLUME_UNBOUND)
_IN_OWN_POOL = (
    Cause.POD_ANTI_AFFINITY,
    Cause.SPREAD,
    Cause.VOLUME_ZONE,
    Cause.VOLUME_LIMIT,
    Cause.RESOURCE_NOT_OFFERED,
    Cause.CAPACITY,
    Cause.TOO_MANY_PODS,
    Cause.HOST_PORT,
    Cause.POD_AFFINITY,
    Cause.NO_NODES,
    Cause.OTHER,
)
"""With the nearest miss first. Affinity is late: it marks out nodes, and what stops the pod on those matters more."""
_ORDER = {cause: index for index, cause in enumerate((*_BEFORE_OR_AFTER_NODES, *_IN_OWN_POOL))}
_STATES = (Cause.NODE_NOT_READY, Cause.CORDON)
_NEEDS_ONE_NODE = (Cause.VOLUME_ZONE, Cause.POD_ANTI_AFFINITY, Cause.POD_AFFINITY, Cause.SPREAD, Cause.HOST_PORT)
_CANNOT_GROW = (Cause.AUTOSCALER_BACKOFF, Cause.AUTOSCALER_LIMIT)
_ACCELERATOR = re.compile("gpu|nvidia|tpu|neuron|gaudi|accelerator", re.IGNORECASE)


def deciding(obstacles: Sequence[Obstacle], known: Known, *, is_scaling_up: bool) -> list[Obstacle]:
    """Return the obstacles that decide, with the one to mend first at the front."""
    live = [each for each in obstacles if not each.speaker.adds_nodes]
    future = [each for each in obstacles if each.speaker.adds_nodes]
    measured = [each for each in live if each.speaker is Speaker.PLACER]
    if measured and measured[0].cause is not Cause.OTHER:
        # A pool that cannot grow matters only together with what the pod lacks on its nodes.
        lacking = [each for each in measured if each.cause not in _CANNOT_GROW]
        first = [*_having(live, (Cause.QUEUE,)), *_having(measured, _CANNOT_GROW), *lacking[:1]]
    else:
        first = _among([each for each in live if each not in measured] or live, known)
    if any(each.cause in _BEFORE_OR_AFTER_NODES for each in first):
        chosen = first
    elif is_scaling_up:
        # The pod suits the pool that is growing, so the tainted ones are not its own.
        chosen = [*_having(future, _CANNOT_GROW), *(each for each in first if each.cause is not Cause.TAINT)]
    else:
        chosen = _with_new_nodes(first, live, future, known)
    # A gang that is not ready follows from whatever stops one of its members.
    return list(dict.fromkeys([*chosen, *_having(obstacles, (Cause.GANG,))])) or list(obstacles[:1])


def _having(obstacles: Sequence[Obstacle], causes: Sequence[Cause]) -> list[Obstacle]:
    return [each for each in obstacles if each.cause in causes]


def _own(obstacles: Sequence[Obstacle]) -> list[Obstacle]:
    """Return what stopped the pod once it had passed the taints and labels."""
    own = [each for each in obstacles if each.cause in _ORDER or each.in_own_pool]
    return sorted(own, key=lambda each: _ORDER.get(each.cause, _ORDER[Cause.CAPACITY]))


def _tolerable(obstacles: Sequence[Obstacle], known: Known) -> list[Obstacle]:
    taints = _having(obstacles, (Cause.TAINT,))
    return [each for each in taints if not (each.taint and each.taint.caution) and not known.rules_out(each.taint)]


def _on_accelerators(obstacle: Obstacle) -> bool:
    return bool(obstacle.taint and _ACCELERATOR.search(f"{obstacle.taint} {obstacle.pool}"))


def _guarding_devices(taints: Sequence[Obstacle], known: Known) -> list[Obstacle]:
    """Return the taints of the pools with the device that the pod found on no node that it may use."""
    if not known.devices or not taints:
        return []
    offering = [pool for pool in known.pools if known.devices <= devices_of(pool) and known.could_run(pool)]
    if offering:
        closed = [pool for each in taints for pool in known.with_taint(each.taint)]
        if any(not blocking(pool) or pool not in closed for pool in offering):
            return []
        return [each for each in taints if any(pool in offering for pool in known.with_taint(each.taint))]
    wants_accelerator = any(map(_ACCELERATOR.search, known.devices))
    return [
        each
        for each in taints
        if (each.taint and each.taint.key in known.devices) or (wants_accelerator and _on_accelerators(each))
    ]


def _among(obstacles: Sequence[Obstacle], known: Known) -> list[Obstacle]:
    """Choose among the reasons for one set of nodes."""
    own = _own(obstacles)
    if not own:
        return _at_the_door(obstacles, known)
    # Some releases give several reasons for one node, and then every node may have failed the first tests too.
    turned_away = _having(obstacles, (Cause.TAINT, Cause.SELECTOR))
    if any(0 < each.total <= _nodes(turned_away) for each in turned_away):
        return [*_at_the_door(obstacles, known), *own]
    # The one node that would do may be the one that is down.
    states = _having(obstacles, _STATES) if _having(own, _NEEDS_ONE_NODE) else []
    return [*_guarding_devices(_tolerable(obstacles, known), known), *own, *states]


def _nodes(obstacles: Sequence[Obstacle]) -> int:
    return sum(each.nodes for each in obstacles)


def _at_the_door(obstacles: Sequence[Obstacle], known: Known) -> list[Obstacle]:
    """Choose among taints, selectors and the states of nodes, which are tested first."""
    states, taints = _having(obstacles, _STATES), _tolerable(obstacles, known)
    selectors = _having(obstacles, (Cause.SELECTOR,))
    if known.selector and any(known.with_taint(each.taint) for each in taints) and not states:
        # The selector names a tainted pool, so it is right to rule out the rest.
        return taints
    # A few nodes are always coming or going in a large cluster; where they are most, they are the pod's pool.
    if _nodes(states) < _nodes(taints):
        chosen = [*taints, *states, *selectors] if selectors else [*states, *taints]
    else:
        chosen = [*states, *(taints if selectors or not states else ()), *selectors]
    return chosen or _having(obstacles, (Cause.TAINT,))


def _with_new_nodes(
    first: list[Obstacle], live: Sequence[Obstacle], future: Sequence[Obstacle], known: Known
) -> list[Obstacle]:
    """Weigh what the autoscaler said against `first`, which decides on the nodes that exist."""
    taints = _tolerable(future, known)
    stuck = sorted(_having(future, _CANNOT_GROW), key=lambda each: _CANNOT_GROW.index(each.cause))
    # An autoscaler that gives no reason says nothing against the scheduler's.
    own = [each for each in _own(future) if each.cause is not Cause.OTHER]
    if not live:
        return [*_guarding_devices(taints, known), *stuck, *own] or _among(future, known)
    reached = _own(live)
    guarding = _guarding_devices(_tolerable(first, known), known)
    others = [each for each in first if each.cause is not Cause.TAINT or each in guarding]
    if devices := _guarding_devices(taints, known):
        return [*devices, *others]
    # cluster-autoscaler passes over a full group before it tests the pod, so that group may be a stranger's.
    if stuck and (reached or _having(stuck, (Cause.AUTOSCALER_BACKOFF,))):
        return [*stuck, *others]
    # Karpenter's reason for a pool that the pod may use says more than the state of the nodes that exist.
    if own and (not reached or any(each.speaker is Speaker.KARPENTER for each in own)):
        return [*own, *(others if reached else ())]
    live_keys = {each.taint.key for each in live if each.taint}
    at_zero = [each for each in taints if each.taint and each.taint.key not in live_keys]
    if not reached:
        return [*at_zero, *(first if _tolerable(first, known) or not at_zero else others), *stuck]
    # A pod that its own nodes cannot hold may be meant for a pool at zero, if just one could take it.
    fitting = [each for each in at_zero if not _on_accelerators(each)]
    is_short = all(each.cause in (Cause.CAPACITY, Cause.RESOURCE_NOT_OFFERED, Cause.NO_NODES) for each in reached)
    is_one_pool = len({each.pool or each.taint for each in fitting}) == 1
    if not (is_short and is_one_pool):
        return first
    return [*fitting, *first] if known.devices else [*first, *fitting]
