"""Explain why a cluster's Pending pods fit nowhere."""

from __future__ import annotations

from placer.importers.cluster import growths
from placer.inventory.cluster import Snapshot
from placer.profile.model import Profile
from placer.scheduler.causes import Cause
from placer.simulation.claims import Claims
from placer.simulation.cohorts import Object
from placer.simulation.creating import Creator, not_modelled
from placer.simulation.quotas import Quotas
from placer.simulation.results import Reason
from placer.simulation.scheduling import Ground, Scheduler
from placer.simulation.shortfalls import unplaced
from placer.simulation.world import World


class Explainer:
    """Tries pods of a snapshot against all of the scheduler's filters."""

    def __init__(self, snapshot: Snapshot, profile: Profile | None = None) -> None:
        world = World(snapshot)
        pools = growths(profile or Profile(), world.nodes, snapshot)
        claims = Claims(world)
        self._creator = Creator(world, claims, Quotas(world, claims))
        self._scheduler = Scheduler(world, claims, Ground(nodes=world.nodes, pools=pools), ())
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
