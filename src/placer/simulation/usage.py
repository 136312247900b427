"""How full each pool is, before and after."""

from __future__ import annotations

from collections.abc import Sequence

from placer.kube import quantities
from placer.kube.labels import POOL_NAME_KEYS
from placer.kube.nodes import Node
from placer.profile.model import Pool
from placer.simulation.cohorts import PODS
from placer.simulation.results import PoolUse, Use
from placer.simulation.scheduling import Scheduler
from placer.simulation.state import UNLIMITED

_ROLE = "node-role.kubernetes.io/"
_UNNAMED = "other nodes"


def _pool_of(node: Node, pools: Sequence[Pool]) -> str:
    """Go by the profile, then by the labels in which clouds name pools, then by the node's role."""
    own = [pool for pool in pools if pool.labels and pool.labels.items() <= node.labels.items()]
    if own:
        return max(own, key=lambda pool: len(pool.labels)).name
    named = (node.labels[key] for key in POOL_NAME_KEYS if key in node.labels)
    roles = (key.removeprefix(_ROLE) for key in sorted(node.labels) if key.startswith(_ROLE))
    return next(named, "") or next(roles, _UNNAMED)


def pool_use(scheduler: Scheduler, pools: Sequence[Pool]) -> tuple[PoolUse, ...]:
    """Return each pool's use, as the cluster has it and as the scheduler's state does."""
    state, world, scaler = scheduler.state, scheduler.state.world, scheduler.scaler
    growing = {node.name: pool.name for pool in scaler.at_start.values() for node in pool.members}
    before: dict[str, list[Node]] = {name: [] for name in scaler.at_start}
    for node in world.nodes:
        before.setdefault(growing.get(node.name) or _pool_of(node, pools), []).append(node)
    found = []
    for name, nodes in before.items():
        kept = [state.index[node.name] for node in nodes if node.name in state.index]
        added = [place for place, offer in scaler.added.items() if offer.pool == name]
        offered = (
            each for node in (*nodes, *(state.nodes[place] for place in added)) for each in node.capacity.items()
        )
        extended = sorted({resource for resource, amount in offered if amount and quantities.is_extended(resource)})
        resources = ("cpu", "memory", PODS, *extended)
        found.append(
            PoolUse(
                name=name,
                nodes=len(nodes),
                added=len(added),
                removed=len(nodes) - len(kept),
                before={
                    each: Use(
                        sum(world.used(each)[node.name] for node in nodes),
                        sum(node.capacity.get(each, 0) for node in nodes),
                    )
                    for each in resources
                },
                after={each: _after(scheduler, [*kept, *added], each) for each in resources},
            )
        )
    return tuple(found)


def _after(scheduler: Scheduler, places: list[int], resource: str) -> Use:
    state = scheduler.state
    sizes, free = [state.allocatable(place, resource) for place in places], state.free(resource)
    return Use(sum(sizes) - sum(free[place] for place in places), sum(size for size in sizes if size < UNLIMITED))
