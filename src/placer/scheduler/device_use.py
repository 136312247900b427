"""Which devices are taken during a simulation. A device is free again as soon as its pod is off its node."""

from __future__ import annotations

from collections import Counter
from collections.abc import Iterable, Iterator
from random import Random
from typing import TYPE_CHECKING

from placer.core.words import count
from placer.kube.allocation import Allocation, Device, DeviceClaim, TooHard, allocate
from placer.kube.devices import DeviceNeeds, Devices
from placer.kube.objects import Object, identify
from placer.kube.paths import as_list, as_text, get
from placer.scheduler.cache import SchedulerCache
from placer.scheduler.cluster_state import PodSet
from placer.scheduler.framework import NodeTest
from placer.scheduler.plugins.dynamic_resources import OTHER_NODES
from placer.scheduler.reasons import Cause, Cost, Reason

if TYPE_CHECKING:
    from placer.scheduler.cycle_state import CycleState, NearestNode

_Seat = tuple[PodSet, int, int]
"""A pod set, a node, and which of the set's pods there it is."""
_Held = dict[object, Allocation]
"""By claim."""
_MOST_USERS = 256


class DeviceUse:
    """What each pod on a node holds."""

    def __init__(self, cache: SchedulerCache, catalog: Devices) -> None:
        self._cache = cache
        self._held: dict[_Seat, _Held] = {}
        self._seats: dict[object, dict[_Seat, None]] = {}
        """For a device or a shared claim, each seat that has had it at some time."""
        self._lasting: dict[object, Allocation] = {}
        """For a device or a shared claim that something other than a known pod holds, its allocation."""
        allocations = list(catalog.allocations())
        seats = self._first_seats() if allocations else {}
        for data, allocation in allocations:
            claim = catalog.shared(data) if not get(data, ("metadata", "ownerReferences")) else None
            for user in _users(data):
                if user not in seats:
                    self._lasting.update(dict.fromkeys((claim, *allocation.devices), allocation))
                elif seat := seats[user]:
                    self._held.setdefault(seat, {})[claim or id(data)] = allocation
                    self._note(seat, [claim, *allocation.devices])

    def _first_seats(self) -> dict[tuple[str, str], _Seat | None]:
        """Return the seat of each of the cluster's pods by its namespace and name. None if it is going."""
        cache = self._cache
        seats: dict[tuple[str, str], _Seat | None] = {
            (as_text(each["metadata"].get("namespace")), each["metadata"]["name"]): None
            for each in cache.cluster_state.snapshot.all("", "Pod")
        }
        for pod_set in cache.cluster_state.existing_pods:
            numbers = Counter[str]()
            for pod in pod_set.members:
                if pod.node in cache.places:
                    seats[pod_set.owner.namespace, pod.name] = pod_set, cache.places[pod.node], numbers[pod.node]
                    numbers[pod.node] += 1
        return seats

    def _note(self, seat: _Seat, things: Iterable[object]) -> None:
        for each in things:
            self._seats.setdefault(each, {})[seat] = None

    def _holders(self, thing: object) -> Iterator[_Held]:
        for seat in self._seats.get(thing, ()):
            if (held := self._held.get(seat)) and self._cache.pods[seat[1]].get(seat[0], 0) > seat[2]:
                yield held

    def is_taken(self, device: Device) -> bool:
        """Whether a claim has a device."""
        holders = self._holders(device)
        return device in self._lasting or any(device in each.devices for held in holders for each in held.values())

    def uses(self, claim: DeviceClaim) -> list[Allocation]:
        """Return a shared claim's allocation, once for each of its users."""
        lasting = [self._lasting[claim]] if claim in self._lasting else []
        return lasting + [held[claim] for held in self._holders(claim) if claim in held]

    def take(self, pod_set: PodSet, node: int, held: _Held) -> None:
        """Give some allocations to the pod that has just been put on a node."""
        seat = (pod_set, node, self._cache.pods[node][pod_set] - 1)
        self._cache.assign(self._held, seat, held)
        self._note(seat, [*held, *(device for each in held.values() for device in each.devices)])


def _users(claim: Object) -> Iterator[tuple[str, str]]:
    for each in as_list(get(claim, ("status", "reservedFor"))):
        is_pod = get(each, ("resource",)) == "pods"
        yield identify(claim).namespace, as_text(get(each, ("name",))) if is_pod else ""


class DeviceTest(NodeTest):
    """All of a pod's claims, which are allocated together."""

    def __init__(self, cycle: CycleState, needs: DeviceNeeds) -> None:
        self._needs, self._cache, self._pod_set = needs, cycle.cache, cycle.pod_set
        self._use = cycle.cache.shared(DeviceUse, lambda: DeviceUse(cycle.cache, needs.catalog))
        self._random = Random(0)

    def _allocated(self, node: int, devices: list[Device]) -> _Held | None:
        own, held, fresh = self._cache.nodes[node], _Held(), []
        for claim in self._needs.on(own):
            if not (uses := self._use.uses(claim) if claim.is_shared else []):
                fresh.append(claim)
            elif uses[0].reaches(own) and len(uses) < _MOST_USERS:
                held[claim] = uses[0]
            else:
                return None
        found = None if self._needs.problem else allocate(fresh, devices, self._use.is_taken)
        return None if found is None else {**held, **dict[object, Allocation](found.items())}

    def _devices(self, node: int) -> list[Device]:
        return self._needs.catalog.on(self._cache.nodes[node])

    def _answer(self, node: int) -> bool | None:
        try:
            return self._allocated(node, self._devices(node)) is not None
        except TooHard:
            return None

    def rejects(self, node: int) -> bool:
        return not self._answer(node)

    def prepare(self, random: Random) -> None:
        self._random = random

    def reserve(self, node: int) -> None:
        # The scheduler goes through one slice in order, but through a node's slices in any.
        devices = self._devices(node)
        order = {key: self._random.random() for key in dict.fromkeys(id(each.slice) for each in devices)}
        # An earlier pod in this place may have held others.
        self._use.take(self._pod_set, node, {})
        try:
            held = self._allocated(node, sorted(devices, key=lambda each: order[id(each.slice)]))
        except TooHard:
            held = self._allocated(node, devices)
        self._use.take(self._pod_set, node, held or {})

    def room(self, node: int, most: int) -> int:
        if self._answer(node) is False:
            return 0
        free = [each for each in self._devices(node) if not self._use.is_taken(each)]
        own = [claim for claim in self._needs.on(self._cache.nodes[node]) if not claim.is_shared]
        requests = [
            options for claim in own for options in claim.requests if not any(each.is_for_admin for each in options)
        ]
        for group in (requests, *([each] for each in requests)) if requests else ():
            usable = sum(any(each in option.devices for options in group for option in options) for each in free)
            most = min(most, usable // sum(min(option.count or 1 for option in options) for options in group))
        is_whole = any(len(options) == 1 and options[0].count is None for options in requests)
        return min(most, 1) if is_whole else most

    def rules_out(self, new_node: int) -> bool:
        return bool(self._needs.problem)

    def bars_preemption(self, node: int) -> bool:
        return self.rejects(node)

    def sketch(self, node: int) -> Reason:
        has_them = self._needs.fits_empty(self._cache.nodes[node])
        return Reason(Cause.DEVICE, "", cost=Cost.FULL if has_them else Cost.NOT_OFFERED)

    def explain(self, nearest: NearestNode) -> Reason:
        needs, node = self._needs, self._cache.nodes[nearest.node]
        if needs.problem:
            return Reason(Cause.DEVICE, needs.problem, "create it, or correct the name")
        claims = needs.on(node)
        for claim in claims:
            if claim.is_shared and (uses := self._use.uses(claim)) and not uses[0].reaches(node):
                message = f"ResourceClaim {claim.name} has devices that {nearest.name} cannot use{nearest.others}"
                return Reason(
                    Cause.DEVICE, message, "make room where they are, or give each pod a claim from a template"
                )
        names = " and ".join(each.name for each in claims)
        if not needs.fits_empty(node):
            return Reason(Cause.DEVICE, f"{nearest.name} has no devices that meet {names}{nearest.others}", OTHER_NODES)
        options = [option for claim in claims for request in claim.requests for option in request]
        own = [each for each in self._devices(nearest.node) if any(each in option.devices for option in options)]
        free = sum(not self._use.is_taken(each) for each in own)
        message = f"{names} cannot be allocated: {nearest.name} has {free} free of {count(len(own), 'such device')}"
        return Reason(Cause.DEVICE, message + nearest.others, f"free some devices, or add nodes like {nearest.name}")
