"""Explain why a cluster's Pending pods fit nowhere."""

from __future__ import annotations

from placer.cluster.snapshot import Snapshot
from placer.profile.model import Profile
from placer.scheduler.causes import Cause
from placer.scheduler.claims import Claims
from placer.scheduler.cluster_pools import growths
from placer.scheduler.cluster_state import ClusterState
from placer.scheduler.pod_sets import Object
from placer.scheduler.results import Reason
from placer.scheduler.scheduler import NodeSet, Scheduler
from placer.simulation.new_pods import Creator, not_modelled
from placer.simulation.quotas import Quotas
from placer.simulation.shortfalls import unplaced


class Explainer:
    """Tries pods of a snapshot against all of the scheduler's filters."""

    def __init__(self, snapshot: Snapshot, profile: Profile | None = None) -> None:
        world = ClusterState(snapshot)
        pools = growths(profile or Profile(), world.nodes, snapshot)
        claims = Claims(world)
        self._creator = Creator(world, claims, Quotas(world, claims))
        self._scheduler = Scheduler(world, claims, NodeSet(nodes=world.nodes, pools=pools), ())
        self._cohorts = {id(pod.data): pod.cohort for pod in world.by_node.get("", ())}

    def explain(self, pod: Object) -> list[Reason]:
        """Return why one of the snapshot's own pods waits, the deciding reason first.

        The list is empty if the pod would fit some node now, or is not waiting for one. What is
        not known comes first, as `other`.
        """
        if (cohort := self._cohorts.get(id(pod))) is None:
            return []
        unknown = [*not_modelled(cohort.workload, cohort.pod), *self._creator.doubts(cohort)]
        return [each._replace(cause=Cause.OTHER) for each in unknown] + unplaced(
            self._scheduler, cohort, sum(not each.node for each in cohort.members)
        )
