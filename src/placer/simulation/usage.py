"""How full each pool is, before and after."""

from __future__ import annotations

from collections.abc import Mapping, Sequence

from placer.importers.nodes import pools_of
from placer.kube import quantities
from placer.kube.labels import POOL_NAME_KEYS
from placer.kube.nodes import Node
from placer.profile.model import Pool
from placer.scheduler.growth import Growth
from placer.simulation.cohorts import PODS
from placer.simulation.results import PoolUse, Use
from placer.simulation.scheduling import Scheduler
from placer.simulation.state import UNLIMITED

_UNNAMED = "other nodes"


def pool_names(nodes: Sequence[Node], pools: Sequence[Pool], growths: Sequence[Growth]) -> dict[str, str]:
    """Return each node's pool: the profile's, the one that its cloud names, or the one that `import` would make."""
    names = {node.name: pool.name for pool in growths for node in pool.members}
    labelled = [pool for pool in pools if pool.labels]
    for node in nodes:
        by_cloud = (node.labels[key] for key in POOL_NAME_KEYS if key in node.labels)
        if name := names.get(node.name) or _closest(node, labelled) or next(by_cloud, ""):
            names[node.name] = name
    rest = [node for node in nodes if node.name not in names]
    taken = {*names.values(), *(pool.name for pool in growths)}
    guessed = [pool for pool in pools_of(rest) if pool.name not in taken] if rest else []
    for node in rest:
        keys = {taint.key for taint in node.taints}
        tainted_alike = [pool for pool in guessed if all(taint.key in keys for taint in pool.taints)]
        names[node.name] = _closest(node, tainted_alike) or _UNNAMED
    return names


def _closest(node: Node, pools: Sequence[Pool]) -> str:
    own = [pool for pool in pools if pool.labels.items() <= node.labels.items()]
    return max(own, key=lambda pool: (len(pool.labels), len(pool.taints))).name if own else ""


def pool_use(scheduler: Scheduler, names: Mapping[str, str]) -> tuple[PoolUse, ...]:
    """Return each pool's use, as the cluster has it and as the scheduler's state does."""
    state, world, scaler = scheduler.state, scheduler.state.world, scheduler.scaler
    before: dict[str, list[Node]] = {name: [] for name in scaler.at_start}
    for node in world.nodes:
        before.setdefault(names[node.name], []).append(node)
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
