"""Explain why a cluster's Pending pods fit nowhere."""

from __future__ import annotations

from msgspec.structs import replace

from placer.cluster import Cluster
from placer.kube.objects import Object
from placer.profile.model import Profile
from placer.scheduler.claims import Claims
from placer.scheduler.cluster_state import ClusterState
from placer.scheduler.reasons import Cause, Reason
from placer.scheduler.scalable_pools import scalable_pools
from placer.scheduler.scheduler import NodeSet, Scheduler
from placer.simulation.new_pods import Creator, not_modelled
from placer.simulation.quotas import Quotas
from placer.simulation.shortfalls import unplaced


class Explainer:
    """Tries pods of a cluster against all of the scheduler's filters."""

    def __init__(self, cluster: Cluster, profile: Profile) -> None:
        cluster_state = ClusterState(cluster, profile)
        pools = scalable_pools(profile, cluster)
        claims = Claims(cluster_state)
        self._creator = Creator(cluster_state, claims, Quotas(cluster_state, claims))
        self._scheduler = Scheduler(cluster_state, claims, NodeSet(nodes=cluster_state.nodes, pools=pools), ())
        self._pod_sets = {id(pod.data): pod.pod_set for pod in cluster_state.by_node.get("", ())}

    def explain(self, pod: Object) -> list[Reason]:
        """Return why one of the cluster's own pods waits, the deciding reason first.

        The list is empty if the pod would fit some node now, or is not waiting for one. What is
        not known comes first, as `other`.
        """
        if (pod_set := self._pod_sets.get(id(pod))) is None:
            return []
        unknown = [*not_modelled(pod_set.workload, pod_set.pod), *self._creator.doubts(pod_set)]
        return [replace(each, cause=Cause.OTHER) for each in unknown] + unplaced(
            self._scheduler, pod_set, sum(not each.node for each in pod_set.members)
        )
