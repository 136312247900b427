"""Name each node's pool, and add up how full each pool is before and after."""

from __future__ import annotations

from collections import Counter
from collections.abc import Iterator, Mapping, Sequence

from placer.importers.nodes import pools_of
from placer.kube import quantities
from placer.kube.labels import POOL_NAME_KEYS, ZONE
from placer.kube.nodes import Node
from placer.profile.model import Pool
from placer.scheduler.cache import UNLIMITED, SchedulerCache
from placer.scheduler.cluster_state import PODS, ClusterState
from placer.scheduler.scalable_pools import GENERATED, ScalablePool
from placer.scheduler.scheduler import Scaler
from placer.simulation.results import PoolUse, ResourceUse

_UNNAMED = "other nodes"


def pool_names(nodes: Sequence[Node], pools: Sequence[Pool], scalable: Sequence[ScalablePool]) -> dict[str, str]:
    """Return each node's pool: the profile's, the one that its cloud names, or the one that `import` would make."""
    names = {node.name: pool.name for pool in scalable for node in pool.members}
    labelled = [pool for pool in pools if pool.labels]
    for node in nodes:
        by_cloud = (node.labels[key] for key in POOL_NAME_KEYS if key in node.labels)
        if name := names.get(node.name) or _closest(node, labelled) or next(by_cloud, ""):
            names[node.name] = name
    rest = [node for node in nodes if node.name not in names]
    taken = {*names.values(), *(pool.name for pool in scalable)}
    guessed = [pool for pool in pools_of(rest) if pool.name not in taken] if rest else []
    unlabelled = [pool for pool in pools if not pool.labels and pool.name not in taken]
    for node in rest:
        keys = {taint.key for taint in node.taints}
        tainted_alike = [pool for pool in guessed if all(taint.key in keys for taint in pool.taints)]
        described = [pool for pool in unlabelled if {taint.key for taint in pool.taints} == keys]
        names[node.name] = _closest(node, described) or _closest(node, tainted_alike) or _UNNAMED
    return names


def _closest(node: Node, pools: Sequence[Pool]) -> str:
    own = [pool for pool in pools if pool.labels.items() <= node.labels.items()]
    return max(own, key=lambda pool: (len(pool.labels), len(pool.taints))).name if own else ""


class PoolUsage:
    """Each pool's use, as the cluster has it and as a scheduler's cache does."""

    def __init__(self, cache: SchedulerCache, names: Mapping[str, str]) -> None:
        self._cache, self._names = cache, names
        self._nodes: dict[str, list[Node]] = {}
        for node in cache.cluster_state.nodes:
            self._nodes.setdefault(names[node.name], []).append(node)
        self._extended = {name: _extended(nodes) for name, nodes in self._nodes.items()}
        self._kept = {
            name: [cache.places[each.name] for each in nodes if each.name in cache.places]
            for name, nodes in self._nodes.items()
        }
        self._at_start: dict[tuple[str, str], tuple[ResourceUse, ResourceUse]] = {}

    def now(self, scaler: Scaler) -> Iterator[PoolUse]:
        """Yield the use of each pool. Only the nodes that have changed are looked at again."""
        cache = self._cache
        changed: dict[str, list[int]] = {}
        for place in (each for each in cache.changed if each < cache.real):
            changed.setdefault(self._names[cache.nodes[place].name], []).append(place)
        for name in dict.fromkeys([*(name for name, pool in scaler.at_start.items() if not pool.hope), *self._nodes]):
            own, added = changed.get(name, []), [place for place, offer in scaler.added.items() if offer.pool == name]
            there, new = (
                [each for each in own if cache.nodes[each].name in cache.index],
                [cache.nodes[each] for each in added],
            )
            extended = sorted({*self._extended.get(name, ()), *_extended(new)})
            before, after = {}, {}
            for resource in ("cpu", "memory", PODS, *extended):
                before[resource], kept = self._start(name, resource)
                was, has = self._was(own, resource), _after(cache, [*there, *added], resource)
                after[resource] = ResourceUse(
                    kept.requested - was.requested + has.requested, kept.allocatable - was.allocatable + has.allocatable
                )
            nodes = len(self._nodes.get(name, ()))
            zones = Counter(zone for each in new if (zone := each.labels.get(ZONE, GENERATED)) != GENERATED)
            yield PoolUse(
                name=name,
                nodes=nodes,
                added=len(added),
                removed=nodes - len(self._kept.get(name, ())) + len(own) - len(there),
                zones=dict(sorted(zones.items())),
                before=before,
                after=after,
            )

    def _start(self, pool: str, resource: str) -> tuple[ResourceUse, ResourceUse]:
        """Return the use at the start of all of a pool's nodes, and of those that the cache has."""
        if (pool, resource) not in self._at_start:
            before = _before(self._cache.cluster_state, self._nodes.get(pool, []), resource)
            self._at_start[pool, resource] = before, self._was(self._kept.get(pool, []), resource)
        return self._at_start[pool, resource]

    def _was(self, places: Sequence[int], resource: str) -> ResourceUse:
        cache, used = self._cache, self._cache.cluster_state.used(resource)
        sizes = (cache.allocatable(place, resource) for place in places)
        return ResourceUse(
            sum(used[cache.nodes[each].name] for each in places), sum(each for each in sizes if each < UNLIMITED)
        )


def _extended(nodes: Sequence[Node]) -> set[str]:
    return set(
        filter(quantities.is_extended, {name for node in nodes for name, amount in node.capacity.items() if amount})
    )


def _before(cluster_state: ClusterState, nodes: list[Node], resource: str) -> ResourceUse:
    used = cluster_state.used(resource)
    return ResourceUse(sum(used[node.name] for node in nodes), sum(node.capacity.get(resource, 0) for node in nodes))


def _after(cache: SchedulerCache, places: list[int], resource: str) -> ResourceUse:
    sizes, free = [cache.allocatable(place, resource) for place in places], cache.free(resource)
    requested = sum(sizes) - sum(free[place] for place in places)
    return ResourceUse(requested, sum(size for size in sizes if size < UNLIMITED))
