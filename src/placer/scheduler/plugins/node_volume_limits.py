"""A node attaches only so many volumes of each CSI driver."""

from __future__ import annotations

from collections import Counter
from collections.abc import Iterator
from typing import TYPE_CHECKING

from placer.core.words import count
from placer.scheduler.claims import Claim
from placer.scheduler.cluster_state import PodSet
from placer.scheduler.framework import NodeTest, Plugin
from placer.scheduler.reasons import Cause, Reason

if TYPE_CHECKING:
    from placer.scheduler.cycle_state import CycleState, NearestNode


class NodeVolumeLimits(Plugin):
    """Counts the volumes that are attached to a node."""

    def prefilter(self, cycle: CycleState) -> Iterator[NodeTest]:
        return (_Attachments(cycle, driver) for driver in dict.fromkeys(each.driver for each in cycle.claims))


class _Attachments(NodeTest):
    """A pod's claims of one driver."""

    is_bounded = True

    def __init__(self, cycle: CycleState, driver: str) -> None:
        self._cache, self._claims, self._driver = cycle.cache, cycle.storage.claims, driver
        self._own = [claim for claim in cycle.claims if claim.driver == driver]
        self._limits, self._unused = self._claims.limits(driver), cycle.storage.unused

    def rejects(self, node: int) -> bool:
        return not self.room(node, 1)

    def room(self, node: int, most: int) -> int:
        limit = self._limits.get(self._cache.nodes[node].name)
        if limit is None:
            return most
        attached: Counter[Claim] = Counter()
        for other, number in self._cache.pods[node].items():
            for claim in self._claims.of(other) if self.is_rival(other) else ():
                if claim.driver == self._driver:
                    attached[claim] = number if claim.is_per_pod else 1
        each = sum(claim.is_per_pod for claim in self._own)
        once = sum(not claim.is_per_pod and claim not in attached for claim in self._own)
        left = limit - attached.total() - self._unused.get((node, self._driver), 0) - once
        if each:
            return min(most, max(0, left // each))
        return 0 if once and left < 0 else most

    def rules_out(self, new_node: int) -> bool:
        return True

    def is_rival(self, other: PodSet) -> bool:
        return bool(other.pod.claims or other.pod.claim_templates or other.pod.disks)

    def explain(self, nearest: NearestNode) -> Reason:
        if nearest.name in self._claims.nodes_without(self._driver):
            message = f"{nearest.name} does not have the driver {self._driver}{nearest.others}"
            return Reason(Cause.VOLUME_LIMIT, message, "let the driver's DaemonSet run there")
        limit = count(self._limits[nearest.name], "volume")
        message = f"{nearest.name} attaches at most {limit} of {self._driver}{nearest.others}"
        return Reason(Cause.VOLUME_LIMIT, message, "add nodes, or use a type that attaches more volumes")
