"""What to judge pods against, given a profile and what is known of a real cluster."""

from __future__ import annotations

from collections.abc import Iterable

from placer.cluster import Cluster
from placer.importers.imported import identities
from placer.kube.nodes import Node
from placer.kube.pod_info import NodeRequirements
from placer.kube.taints import Fit, tolerated
from placer.pools.node_groups import group
from placer.pools.targets import Target, target
from placer.profile.model import Pool, Profile, descriptions
from placer.scheduler.scalable_pools import ScalablePool


def targets(
    profile: Profile, cluster: Cluster, pods: Iterable[NodeRequirements], keys: Iterable[str] = ()
) -> list[Target]:
    """Return the groups of real nodes, and then the next node of each autoscaled pool, which `scales_up`.

    Without real nodes, return the pools. Nodes that the pods cannot tell apart and that agree on the labels
    in `keys` are one group.
    """
    nodes, adds_tolerations = cluster.nodes, cluster.adds_tolerations(profile)
    if not nodes:
        return [target(each) for each in descriptions(cluster.pools(profile), adds_tolerations)]
    found: dict[str, Target] = {each.name: each for each in group(nodes, pods, keys, adds_tolerations=adds_tolerations)}
    for scalable_pool in scalable_pools(profile, cluster):
        name = scalable_pool.name
        while name in found:
            name += "+new"
        found[name] = scalable_pool.target(name)
    return list(found.values())


def scalable_pools(profile: Profile, cluster: Cluster) -> list[ScalablePool]:
    """Return the pools that can add nodes. Without real nodes, that is all of them."""
    nodes, pools = cluster.nodes, cluster.pools(profile)
    return [
        ScalablePool(description, [node for node in nodes if _is_member(node, pool)])
        for pool, description in zip(pools, descriptions(pools, cluster.adds_tolerations(profile)), strict=True)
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
