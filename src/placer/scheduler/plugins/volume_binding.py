"""Each of a pod's claims must have a volume that the node can mount, or get one. This is VolumeZone too."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from random import Random
from typing import TYPE_CHECKING

from placer.kube.affinity import Requirement
from placer.kube.labels import ZONE
from placer.kube.nodes import Node
from placer.scheduler.cache import SchedulerCache
from placer.scheduler.claims import SELECTED_NODE, Claim, Claims, Volume
from placer.scheduler.cluster_state import PodSet
from placer.scheduler.framework import NodeTest, Plugin
from placer.scheduler.reasons import Cause, Cost, Reason

if TYPE_CHECKING:
    from placer.scheduler.cycle_state import CycleState, NearestNode


class VolumeBinding(Plugin):
    """Binds claims as pods are placed."""

    def prefilter(self, cycle: CycleState) -> Iterator[NodeTest]:
        return (_Binding(cycle, index) for index in range(len(cycle.claims)))


class Storage:
    """Which volume each claim has during a simulation."""

    def __init__(self, cache: SchedulerCache, claims: Claims) -> None:
        self.claims = claims
        self._cache = cache
        self._bound: dict[Claim, Volume | None] = {}
        self._taken: dict[Volume, bool] = {}
        self.unused: dict[tuple[int, str], int] = {}
        """How many volumes that no pod uses are attached, by node and driver."""

    def attach(self, node: int, driver: str) -> None:
        """Attach a volume that no pod uses to a node."""
        self._cache.assign(self.unused, (node, driver), self.unused.get((node, driver), 0) + 1)

    def volume(self, claim: Claim) -> Volume | None:
        """Return the volume that a claim is bound to."""
        return claim.volume or self._bound.get(claim)

    def unclaimed(self, claim: Claim) -> list[Volume]:
        """Return the volumes that a claim could still take."""
        return [each for each in claim.candidates if each not in self._taken]

    def choice(self, claim: Claim, node: Node, chosen: Sequence[Volume | None] = ()) -> Volume | None:
        """Return the volume that an unbound claim would get on a node, if some are spoken for."""
        for volume in claim.candidates:
            if volume not in self._taken and volume not in chosen and volume.reaches(node):
                return volume
        return claim.supply if claim.supply and claim.supply.reaches(node) else None

    def bind(self, claim: Claim, volume: Volume | None) -> None:
        """Give a claim a volume. With None it is unbound again, and its volume stays taken."""
        self._cache.assign(self._bound, claim, volume)
        if volume:
            self._cache.assign(self._taken, volume, True)


class _Binding(NodeTest):
    """One claim of a pod."""

    is_bounded = True

    def __init__(self, cycle: CycleState, index: int) -> None:
        self._storage, self._nodes = cycle.storage, cycle.cache.nodes
        self._claim, self._earlier = cycle.claims[index], cycle.claims[:index]

    @property
    def _cause(self) -> Cause:
        return Cause.VOLUME_ZONE if self._storage.volume(self._claim) or self._claim.supply else Cause.VOLUME_UNBOUND

    def rejects(self, node: int) -> bool:
        storage, own = self._storage, self._nodes[node]
        if volume := storage.volume(self._claim):
            return not volume.reaches(own)
        chosen: list[Volume | None] = []
        for claim in self._earlier if self._claim.candidates else ():
            if not storage.volume(claim):
                chosen.append(storage.choice(claim, own, chosen))
        return storage.choice(self._claim, own, chosen) is None

    def room(self, node: int, most: int) -> int:
        if self.rejects(node):
            return 0
        claim, own = self._claim, self._nodes[node]
        if claim.is_per_pod and not self._storage.volume(claim) and not (claim.supply and claim.supply.reaches(own)):
            return min(most, sum(each.reaches(own) for each in self._storage.unclaimed(claim)))
        return most

    def prepare(self, random: Random) -> None:
        """Bind a claim that does not wait for its pod, wherever chance puts it."""
        storage, claim = self._storage, self._claim
        if not claim.is_immediate or storage.volume(claim):
            return
        if unclaimed := storage.unclaimed(claim):
            storage.bind(claim, unclaimed[0])
        elif claim.supply and (nodes := list(filter(claim.supply.reaches, self._nodes))):
            storage.bind(claim, _made_for(claim, random.choice(nodes)))

    def reserve(self, node: int) -> None:
        storage, claim, own = self._storage, self._claim, self._nodes[node]
        if not storage.volume(claim) and (volume := storage.choice(claim, own)):
            storage.bind(claim, _made_for(claim, own) if volume is claim.supply else volume)
        if claim.is_per_pod:
            storage.bind(claim, None)

    def rules_out(self, new_node: int) -> bool:
        return self._cause is Cause.VOLUME_UNBOUND or ZONE in self._nodes[new_node].labels

    def is_rival(self, other: PodSet) -> bool:
        return bool(other.pod.claims or other.pod.claim_templates)

    def sketch(self, node: int) -> Reason:
        cause = self._cause
        return Reason(cause, "", cost=Cost.VOLUME_ZONE if cause is Cause.VOLUME_ZONE else Cost.OTHER_PODS)

    def explain(self, nearest: NearestNode) -> Reason:
        cause, claim, where = self._cause, self._claim, f"{nearest.name}{nearest.others}"
        if volume := self._storage.volume(claim):
            what = f"volume {volume.name}" if volume.name else "the new volume"
            fix = f"let it run on a node with {volume}, and see that one has room"
            if claim.is_immediate and not claim.volume:
                fix = f"set volumeBindingMode: WaitForFirstConsumer in StorageClass {claim.storage_class}"
            message = f"{what} of claim {claim.name} needs {volume}, which {nearest.name} does not have{nearest.others}"
            return Reason(cause, message, fix)
        if claim.selected_node:
            message = f"claim {claim.name} is tied to node {claim.selected_node}, so the pod cannot go to {where}"
            return Reason(cause, message, f"let it run there, or remove the claim's annotation {SELECTED_NODE}")
        if claim.supply:
            message = f"class {claim.storage_class} makes volumes only for {claim.supply}, not on {where}"
            return Reason(cause, message, "widen its allowedTopologies, or let the pod run there")
        kind = f"of class {claim.storage_class}" if claim.storage_class else "without a class"
        message = f"claim {claim.name} finds no free volume {kind} for {where}, and nothing makes one"
        return Reason(cause, message, "create a PersistentVolume that suits it, or use a class with a provisioner")


def _made_for(claim: Claim, node: Node) -> Volume:
    term = tuple(Requirement(key, "In", (node.labels[key],)) for key in claim.topology_keys if key in node.labels)
    return Volume(name="", terms=(term,) if term else None, driver=claim.driver)
