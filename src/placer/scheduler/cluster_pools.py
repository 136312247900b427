"""What to judge pods against, given a profile and what is known of a real cluster."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Sequence
from typing import Any

from msgspec.structs import replace

from placer.cluster.snapshot import Snapshot
from placer.core.locations import Location, Route
from placer.importers import karpenter
from placer.importers.imported import Imported, identities
from placer.kube import labels
from placer.kube.context import Context
from placer.kube.nodes import Node
from placer.kube.objects import identify
from placer.kube.pod_info import NodeRequirements
from placer.kube.taints import Fit, tolerated
from placer.pools.node_groups import group
from placer.pools.targets import Target, target
from placer.profile.fields import ProfileField
from placer.profile.model import Pool, Profile, descriptions
from placer.scheduler.scalable_pools import ScalablePool

ClusterObjects = Context | Sequence[dict[str, Any]]


def targets(
    profile: Profile,
    nodes: Sequence[Node],
    objects: ClusterObjects,
    pods: Iterable[NodeRequirements],
    keys: Iterable[str] = (),
) -> list[Target]:
    """Return the groups of real nodes, and then the next node of each autoscaled pool, which `scales_up`.

    Without real nodes, return the pools. Nodes that the pods cannot tell apart and that agree on the labels
    in `keys` are one group.
    """
    pools = pools_with(profile, objects)
    if not nodes:
        return [target(each) for each in descriptions(pools, profile.adds_tolerations)]
    adds_tolerations = _adds_tolerations(profile, pools, nodes)
    found: dict[str, Target] = {each.name: each for each in group(nodes, pods, keys, adds_tolerations=adds_tolerations)}
    for scalable_pool in _scalable_pools(pools, nodes, adds_tolerations=adds_tolerations):
        name = scalable_pool.name
        while name in found:
            name += "+new"
        found[name] = scalable_pool.target(name)
    return list(found.values())


def scalable_pools(profile: Profile, nodes: Sequence[Node], objects: ClusterObjects) -> list[ScalablePool]:
    """Return the pools that can add nodes. Without real nodes, that is all of them."""
    pools = pools_with(profile, objects)
    return _scalable_pools(pools, nodes, adds_tolerations=_adds_tolerations(profile, pools, nodes))


def pools_with(profile: Profile, objects: ClusterObjects) -> list[Pool]:
    """Return a profile's pools and the cluster's NodePools. Where both describe one, the cluster is right."""
    pools = dict(profile.pools)
    own = {identity: pool for pool in pools.values() for identity in identities(pool) if _is_whole(pool, profile)}
    for real in _node_pools(objects):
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


def _node_pools(objects: ClusterObjects) -> list[Pool]:
    context = Snapshot.of(objects) if isinstance(objects, Sequence) else objects
    result = Imported()
    for data in (data for kind in karpenter.KINDS for data in context.all(karpenter.GROUP, kind)):
        where = context.where(data) if isinstance(context, Snapshot) else Location(subject=str(identify(data)))
        with (item := ProfileField(data, _always(where))).blamed():
            karpenter.read(item, result)
    return list(result.pools.values())


def _always(where: Location) -> Callable[[Route], Location]:
    return lambda _: where


def _adds_tolerations(profile: Profile, pools: Sequence[Pool], nodes: Sequence[Node]) -> bool:
    """Real nodes show which cloud this is. A profile's labels may be for another cluster, so they count only alone."""
    if profile.adds_tolerations is not None:
        return profile.adds_tolerations
    keys = (
        {key for node in nodes for key in node.labels}
        if nodes
        else {key for pool in pools for key in pool.label_keys()}
    )
    return labels.is_managed(keys)


def _scalable_pools(pools: Sequence[Pool], nodes: Sequence[Node], *, adds_tolerations: bool) -> list[ScalablePool]:
    return [
        ScalablePool(description, [node for node in nodes if _is_member(node, pool)])
        for pool, description in zip(pools, descriptions(pools, adds_tolerations), strict=True)
        if pool.supply.is_autoscaled or not nodes
    ]


def _is_member(node: Node, pool: Pool) -> bool:
    if not pool.labels.items() <= node.labels.items():
        return False
    if identities(pool):
        return True
    # Other pools may share these labels, so all else that is known of the pool must hold too.
    tolerations = pool.all_tolerations()
    return all(node.labels.get(key) in values for key, values in pool.other_labels.items()) and all(
        taint.is_transient or tolerated(taint, tolerations) is Fit.FITS for taint in node.taints
    )
