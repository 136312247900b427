"""The volume filters, and the binding of claims as pods are placed."""

from __future__ import annotations

from collections import Counter
from collections.abc import Iterator
from random import Random

from placer.kube.affinity import Requirement
from placer.kube.nodes import Node
from placer.scheduler.cache import UNLIMITED, SchedulerCache
from placer.scheduler.causes import Cause
from placer.scheduler.claims import Claim, Claims, Volume
from placer.scheduler.pod_sets import PodSet


class Storage:
    """Which volume each claim has during a simulation."""

    def __init__(self, state: SchedulerCache, claims: Claims) -> None:
        self.claims = claims
        self._state = state
        self._bound: dict[Claim, Volume | None] = {}
        self._taken: dict[Volume, bool] = {}

    def volume(self, claim: Claim) -> Volume | None:
        """Return the volume that a claim is bound to."""
        return claim.volume or self._bound.get(claim)

    def unclaimed(self, claim: Claim) -> list[Volume]:
        """Return the volumes that a claim could still take."""
        return [each for each in claim.candidates if each not in self._taken]

    def obstacles(self, pod_set: PodSet, place: int) -> Iterator[tuple[Cause, Claim]]:
        """Yield each claim that keeps a pod off a node."""
        node, claims = self._state.nodes[place], self.claims.of(pod_set)
        chosen: list[Volume] = []
        for claim in claims:
            if volume := self.volume(claim):
                if not volume.reaches(node):
                    yield Cause.VOLUME_ZONE, claim
            elif volume := self._choice(claim, node, chosen):
                chosen.append(volume)
            else:
                yield Cause.VOLUME_ZONE if claim.supply else Cause.VOLUME_UNBOUND, claim
        for claim in {each.driver: each for each in claims}.values():
            if self._attachable(pod_set, place, claim.driver) < 1:
                yield Cause.VOLUME_LIMIT, claim

    def room(self, pod_set: PodSet, place: int) -> int:
        """Return how many of some pods a node could take, going by their volumes alone."""
        if next(self.obstacles(pod_set, place), None):
            return 0
        node, room = self._state.nodes[place], UNLIMITED
        for claim in self.claims.of(pod_set):
            room = min(room, self._attachable(pod_set, place, claim.driver))
            if claim.is_per_pod and not self.volume(claim) and not (claim.supply and claim.supply.reaches(node)):
                room = min(room, sum(each.reaches(node) for each in self.unclaimed(claim)))
        return room

    def _choice(self, claim: Claim, node: Node, chosen: list[Volume]) -> Volume | None:
        for volume in claim.candidates:
            if volume not in self._taken and volume not in chosen and volume.reaches(node):
                return volume
        return claim.supply if claim.supply and claim.supply.reaches(node) else None

    def _attachable(self, pod_set: PodSet, place: int, driver: str) -> int:
        """Return how many of some pods fit under a node's limit for one driver's volumes."""
        limit = self.claims.limits(driver).get(self._state.nodes[place].name)
        if limit is None:
            return UNLIMITED
        attached: Counter[Claim] = Counter()
        for other, number in self._state.pods[place].items():
            for claim in self.claims.of(other) if other.claims or other.claim_templates else ():
                if claim.driver == driver:
                    attached[claim] = number if claim.is_per_pod else 1
        own = [claim for claim in self.claims.of(pod_set) if claim.driver == driver]
        each = sum(claim.is_per_pod for claim in own)
        once = sum(not claim.is_per_pod and claim not in attached for claim in own)
        left = limit - attached.total() - once
        if each:
            return max(0, left // each)
        return 0 if once and left < 0 else UNLIMITED

    def bind_early(self, pod_set: PodSet, random: Random) -> None:
        """Bind the claims that do not wait for their pod, wherever chance puts them."""
        for claim in self.claims.of(pod_set):
            if not claim.is_immediate or self.volume(claim):
                continue
            if unclaimed := self.unclaimed(claim):
                self._bind(claim, unclaimed[0])
            elif claim.supply and (nodes := list(filter(claim.supply.reaches, self._state.nodes))):
                self._bind(claim, _made_for(claim, random.choice(nodes)))

    def bind(self, pod_set: PodSet, place: int) -> None:
        """Bind the claims of a pod that has been placed."""
        node = self._state.nodes[place]
        for claim in self.claims.of(pod_set):
            if not self.volume(claim) and (volume := self._choice(claim, node, [])):
                self._bind(claim, _made_for(claim, node) if volume is claim.supply else volume)
            if claim.is_per_pod:
                self._state.assign(self._bound, claim, None)

    def _bind(self, claim: Claim, volume: Volume) -> None:
        self._state.assign(self._bound, claim, volume)
        self._state.assign(self._taken, volume, True)


def _made_for(claim: Claim, node: Node) -> Volume:
    term = tuple(Requirement(key, "In", (node.labels[key],)) for key in claim.topology_keys if key in node.labels)
    return Volume(name="", terms=(term,) if term else None, driver=claim.driver)
