"""Some volumes take one pod only: a ReadWriteOncePod claim, or an inline disk on one node."""

from __future__ import annotations

from collections.abc import Iterator
from typing import TYPE_CHECKING

from placer.kube.pod_info import clash
from placer.scheduler.cache import EACH_NODE, WHOLE_CLUSTER
from placer.scheduler.framework import Barrier, NodeTest, Plugin
from placer.scheduler.reasons import Cause, Reason

if TYPE_CHECKING:
    from placer.scheduler.cycle_state import CycleState, NearestNode

_ONE_POD_ONLY = "ReadWriteOncePod"


class VolumeRestrictions(Plugin):
    """Finds the other users of a pod's claims and disks."""

    def prefilter(self, cycle: CycleState) -> Iterator[NodeTest]:
        cache, pod_set, namespace = cycle.cache, cycle.pod_set, cycle.pod_set.owner.namespace
        for claim in cycle.claims:
            if _ONE_POD_ONLY in claim.modes and not claim.is_per_pod:
                others = (*cache.cluster_state.in_namespace(namespace), *cache.newcomers)
                users = [each for each in others if claim.name in each.pod.claims and each.owner.namespace == namespace]
                yield _Users(cycle, WHOLE_CLUSTER, users)
        if pod_set.pod.disks and not cycle.skips_scheduler:
            others = (*cache.cluster_state.existing_pods, *cache.newcomers)
            yield _Users(cycle, EACH_NODE, [each for each in others if clash(pod_set.pod.disks, each.pod.disks)])


class _Users(Barrier):
    def explain(self, nearest: NearestNode) -> Reason:
        what = f"disk on {nearest.name}" if self.key == EACH_NODE else "ReadWriteOncePod claim"
        message = f"its {what} is mounted by {nearest.holder(self.pods)}"
        return Reason(Cause.VOLUME_LIMIT, message, "give each pod a claim of its own, as a StatefulSet does")
