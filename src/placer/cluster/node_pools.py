"""A cluster's Karpenter NodePools, as pools beside a profile's."""

from __future__ import annotations

from collections.abc import Callable

from msgspec.structs import replace

from placer.cluster import Cluster
from placer.core.locations import Location, Route
from placer.importers import karpenter
from placer.importers.imported import Imported, identities
from placer.kube import labels
from placer.profile.fields import ProfileField
from placer.profile.model import Pool, Profile


def with_node_pools(profile: Profile, cluster: Cluster) -> list[Pool]:
    """Return a profile's pools, each corrected by the NodePool that it stands for, and then the other NodePools."""
    pools = dict(profile.pools)
    own = {identity: pool for pool in pools.values() for identity in identities(pool) if _is_whole(pool, profile)}
    for real in _node_pools(cluster):
        if listed := own.get(identities(real)[0]):
            # A NodePool does not show what a device plugin or a DaemonSet adds, so the profile's word on that stays.
            sizes = listed.supply.capacities if len(listed.supply.capacities) == 1 else ()
            supply = replace(real.supply, capacities=sizes or real.supply.capacities)
            others = {**listed.other_labels, **real.other_labels}
            kept = {
                key: values for key, values in others.items() if key in real.other_labels or labels.is_set_by_pool(key)
            }
            pools[listed.name] = replace(
                listed, labels=real.labels, taints=real.taints, other_labels=kept, supply=supply
            )
        else:
            name = real.name
            while name in pools:
                name += "+karpenter"
            pools[name] = replace(real, name=name)
    return list(pools.values())


def _is_whole(pool: Pool, profile: Profile) -> bool:
    """Whether a pool is all of the nodes that its name label selects, and not a part of them."""
    return len(pool.labels.keys() - profile.all_pools.labels.keys()) == 1


def _node_pools(cluster: Cluster) -> list[Pool]:
    result = Imported()
    for data in (data for kind in karpenter.KINDS for data in cluster.all(karpenter.GROUP, kind)):
        with (item := ProfileField(data, _always(cluster.where(data)))).blamed():
            karpenter.read(item, result)
    return list(result.pools.values())


def _always(where: Location) -> Callable[[Route], Location]:
    return lambda _: where
