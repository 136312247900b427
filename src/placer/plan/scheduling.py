"""Write the fields that take a pod to its pools."""

from __future__ import annotations

from placer.kube import sites
from placer.kube.needs import Constraints
from placer.kube.sites import Layer
from placer.plan import affinity, conflicts, selector, tolerations
from placer.plan.draft import PodDraft
from placer.profile.choosing import Choice
from placer.profile.model import PREFER, REQUIRE, Pool, Profile


def schedule(pod: PodDraft, choice: Choice, profile: Profile) -> list[Pool]:
    """Write the tolerations, selector and affinity. Return the pools that stay open to the pod."""
    pools, workload = list(choice.pools), pod.workload

    def is_written_here(field: str) -> bool:
        # Defaults that lack a field leave it to the pods under them.
        return workload.layer is not Layer.DEFAULTS or workload.field_route(field) is not None

    is_moved = False
    if pools and choice.mode == REQUIRE:
        constraints = Constraints.of(pod.workload)
        if not (pools := conflicts.open_pools(constraints, choice.pools, profile)):
            conflicts.resolve(pod, choice, profile)
            is_moved = True
            constraints = Constraints.of(pod.workload)
            pools = conflicts.open_pools(constraints, choice.pools, profile)
        if len(choice.pools) == 1 and workload.field_route(sites.SELECTOR):
            selector.select(pod, pools[0], constraints)
        elif is_written_here(sites.AFFINITY):
            affinity.require(pod, choice.pools, profile.nodes)
    elif pools and choice.mode == PREFER and is_written_here(sites.AFFINITY):
        affinity.prefer(pod, [pool.labels for pool in pools], f"prefer {', then '.join(choice.names)}")
    if is_written_here(sites.TOLERATIONS):
        tolerations.tolerate(pod, pools)
    if is_moved:
        from placer.plan.pruning import prune_emptied

        prune_emptied(pod, workload)
    return pools
