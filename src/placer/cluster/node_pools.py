"""A cluster's pools: those that `import` makes of it, and its NodePools beside a profile's."""

from __future__ import annotations

from collections.abc import Iterator
from functools import partial

from msgspec.structs import replace

from placer.cluster import Cluster
from placer.core.errors import PlacerError
from placer.importers import import_objects, karpenter
from placer.importers.imported import Imported, identities
from placer.importers.karpenter_caveats import located, of_claim
from placer.kube import labels
from placer.kube.objects import Context, Object, identify
from placer.kube.paths import as_map, as_text, get
from placer.kube.quantities import UNIT, parse
from placer.kube.taints import Fit
from placer.pools.targets import Caveat
from placer.profile.fields import ProfileField
from placer.profile.model import Pool, Profile


def with_node_pools(profile: Profile, cluster: Cluster, applied: Context) -> list[Pool]:
    """Return a profile's pools, each corrected by the NodePool that it stands for, and then the other NodePools."""
    pools = dict(profile.pools)
    own = {identity: pool for pool in pools.values() for identity in identities(pool) if _is_whole(pool, profile)}
    for real in _node_pools(cluster, applied):
        if listed := own.get(identities(real)[0]):
            # A NodePool does not show what a device plugin or a DaemonSet adds, so the profile's word on that stays.
            sizes = dict(listed.supply.capacities[0] if len(listed.supply.capacities) == 1 else {})
            if real.supply.kubelet and real.supply.kubelet.max_pods is not None:
                sizes.pop("pods", None)
            sizes = {**next(iter(real.supply.capacities), {}), **sizes}
            kubelet = real.supply.kubelet or listed.supply.kubelet
            supply = replace(real.supply, capacities=(sizes,) if sizes else (), kubelet=kubelet)
            others = {**listed.other_labels, **real.other_labels}
            kept = {
                key: values for key, values in others.items() if key in real.other_labels or labels.is_set_by_pool(key)
            }
            pools[listed.name] = replace(
                listed, labels=real.labels, taints=real.taints, other_labels=kept, supply=supply, caveats=real.caveats
            )
        else:
            name = real.name
            while name in pools:
                name += "+karpenter"
            pools[name] = replace(real, name=name)
    return list(pools.values())


def imported(cluster: Cluster, *, limits_at_default: bool = False) -> Imported:
    """Return what `import` makes of a cluster."""
    items = (
        (f"{group}/{kind}", ProfileField(data, partial(cluster.where, data)))
        for group, kind in cluster.kinds
        for data in (cluster.all(group, kind) if kind != "Pod" else ())
    )
    result = import_objects(items, limits_at_default=limits_at_default)
    if not result.pools:
        raise PlacerError("the cluster has no Nodes and no NodePools, so there is no pool to describe")
    return result


def _is_whole(pool: Pool, profile: Profile) -> bool:
    """Whether a pool is all of the nodes that its name label selects, and not a part of them."""
    return len(pool.labels.keys() - profile.all_pools.labels.keys()) == 1


def _node_pools(cluster: Cluster, applied: Context) -> list[Pool]:
    kinds = (*(f"{karpenter.GROUP}/{kind}" for kind in karpenter.KINDS), *karpenter.COMPANIONS)
    items, changing = [], set()
    for kind, data in ((own, each) for own in kinds for each in applied.all(*_split(own))):
        name = identify(data).name
        live, shown = cluster.find(*_split(kind), "", name), data
        if live is not data and "status" not in data:
            changing.add((kind, name))
            shown = _with_state(data, live)
        items.append(ProfileField(shown, partial(applied.where, data)))
    node_pools, result = karpenter.NodePools(items, changing), Imported()
    claims = _claims_under_way(cluster) if node_pools.items else []
    for item in node_pools.items:
        with item.blamed():
            pool = node_pools.pool(item)
            if not node_pools.node_class(item):
                pool = replace(pool, caveats=(*pool.caveats, *_without_class(item, cluster)))
            for claim in claims:
                if pool.labels.items() <= claim["metadata"]["labels"].labels().items():
                    pool = _with_claim(pool, claim)
            result.define(pool)
    return list(result.pools.values())


def _split(kind: str) -> tuple[str, str]:
    group, _, name = kind.partition("/")
    return group, name


def _with_state(data: Object, live: Object | None) -> Object:
    """An apply leaves an object's conditions as they are, and does not stop its deletion."""
    metadata = {**as_map(data.get("metadata")), "deletionTimestamp": get(live, ("metadata", "deletionTimestamp"))}
    return {**data, "metadata": metadata, "status": {"conditions": get(live, ("status", "conditions"))}}


def _without_class(item: ProfileField, cluster: Cluster) -> Iterator[Caveat]:
    """A class of a kind that was never asked for gives no doubt: the pool's nodes show its pod limit."""
    kind, name = karpenter.class_of(item)
    if gap := cluster.gap(*_split(kind)):
        text = f"its {gap.kind} could not be listed: {gap.reason}"
        yield Caveat(Fit.UNKNOWN, text, f"take the snapshot with an account that may list {gap.kind} objects")
    elif kind in karpenter.COMPANIONS and cluster.listed(*_split(kind)):
        text = located(item, (), f"the cluster has no {_split(kind)[1]} {name}")
        yield Caveat(Fit.UNKNOWN, text, "create it, or name another in nodeClassRef")


def _claims_under_way(cluster: Cluster) -> list[ProfileField]:
    """Return the NodeClaims whose nodes are not there yet."""
    nodes = {node.name for node in cluster.nodes}
    return [
        ProfileField(data, partial(cluster.where, data))
        for data in cluster.all(karpenter.GROUP, "NodeClaim")
        if as_text(get(data, ("status", "nodeName"))) not in nodes and not get(data, ("metadata", "deletionTimestamp"))
    ]


def _with_claim(pool: Pool, claim: ProfileField) -> Pool:
    """Count a node that is on its way against its pool's limits."""
    size = claim["status"]["capacity"]
    taken = {name: UNIT if name == "nodes" else parse(size[name].text() or "0") or 0 for name in pool.supply.limits}
    limits = {name: max(0, most - taken[name]) for name, most in pool.supply.limits.items()}
    return replace(pool, supply=replace(pool.supply, limits=limits), caveats=(*pool.caveats, *of_claim(claim)))
