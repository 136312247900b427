"""Choose devices for claims on one node, as the scheduler's allocator does: the first choice that meets them all."""

from __future__ import annotations

from collections.abc import Callable, Hashable, Sequence
from typing import Any, NamedTuple

from msgspec import Struct

from placer.kube.affinity import Term
from placer.kube.nodes import Node, meets
from placer.kube.objects import Object
from placer.kube.paths import get
from placer.kube.taints import Taint

_MOST_PER_CLAIM = 32
_MOST_STEPS = 20_000
_MOST_CHOSEN = 256


class Device(Struct, frozen=True, kw_only=True, eq=False):
    """One entry of a ResourceSlice."""

    driver: str
    pool: str
    name: str
    data: dict[str, Any]
    slice: Object
    node: str
    terms: tuple[Term, ...] | None
    """With neither this nor `node`, every node can use it."""
    taints: tuple[Taint, ...]

    def reaches(self, node: Node) -> bool:
        """Whether a node can use it."""
        return self.node == node.name if self.node else _selects(self.terms, node)

    def attribute(self, qualified: str) -> str | None:
        """Return an attribute's type and value. Its own driver's domain may be left out of its name."""
        domain, _, name = qualified.rpartition("/")
        names = (qualified, name) if domain == self.driver else (qualified,)
        return next((repr(value) for each in names if (value := get(self.data, ("attributes", each)))), None)


def _selects(terms: Sequence[Term] | None, node: Node) -> bool:
    return terms is None or any(meets(node, term) for term in terms)


class Option(Struct, frozen=True, kw_only=True, eq=False):
    """A request, or one of its `firstAvailable`."""

    name: str
    device_class: str
    devices: frozenset[Device]
    """Those that its class and its own selectors select."""
    barred: frozenset[Device]
    """Those of them with a taint that it does not tolerate."""
    count: int | None
    """None for all that the node has."""
    is_for_admin: bool
    """Whether it gets devices without taking them."""


class Constraint(NamedTuple):
    """An attribute in which the devices of some requests, or of all, must agree."""

    attribute: str
    requests: frozenset[str]

    def covers(self, option: Option) -> bool:
        """Whether it holds for an option's devices."""
        is_named = option.name in self.requests or option.name.partition("/")[0] in self.requests
        return bool(self.attribute) and (is_named or not self.requests)


class DeviceClaim(Struct, frozen=True, kw_only=True, eq=False):
    """A ResourceClaim, or the one that each pod gets from a template."""

    name: str
    requests: tuple[tuple[Option, ...], ...]
    constraints: tuple[Constraint, ...] = ()
    is_shared: bool = False
    resource: str = ""
    """The extended resource that it stands for, on the nodes where a class backs that."""


class Allocation(Struct, frozen=True):
    """The devices that a claim has taken."""

    devices: tuple[Device, ...]
    terms: tuple[Term, ...] | None = None
    is_live: bool = False
    """Whether the cluster has it, and so says in `terms` which nodes can use it."""
    watched: tuple[Device, ...] = ()
    """Those that it has without taking them."""

    def reaches(self, node: Node) -> bool:
        """Whether a node can use it."""
        if self.is_live:
            return _selects(self.terms, node)
        return all(each.reaches(node) for each in (*self.devices, *self.watched))


class TooHard(Exception):
    """The search has used up its share of work."""


def allocate(
    claims: Sequence[DeviceClaim], devices: Sequence[Device], is_taken: Callable[[Device], bool]
) -> dict[DeviceClaim, Allocation] | None:
    """Return an allocation for each claim from a node's devices, or None if there is no way to meet them all."""
    search = _Search(claims, devices, is_taken)
    if not search.request(0):
        return None

    def own(claim: DeviceClaim, *, is_for_admin: bool) -> tuple[Device, ...]:
        return tuple(
            device for each, option, device in search.chosen if each is claim and option.is_for_admin is is_for_admin
        )

    return {each: Allocation(own(each, is_for_admin=False), watched=own(each, is_for_admin=True)) for each in claims}


class _Search:
    def __init__(
        self, claims: Sequence[DeviceClaim], devices: Sequence[Device], is_taken: Callable[[Device], bool]
    ) -> None:
        self._requests = [(claim, options) for claim in claims for options in claim.requests]
        self._options = [option for _, options in self._requests for option in options]
        self._attributes = [each.attribute for claim in claims for each in claim.constraints]
        self._devices = [each for each in devices if any(each in option.devices for option in self._options)]
        self._taken = set(filter(is_taken, self._devices))
        self._steps = 0
        self.chosen: list[tuple[DeviceClaim, Option, Device]] = []

    def request(self, index: int) -> bool:
        """Meet the requests from one on."""
        if index == len(self._requests):
            return True
        claim, options = self._requests[index]
        room = _MOST_PER_CLAIM - sum(each is claim for each, _, _ in self.chosen)
        for option in options:
            own = [each for each in self._devices if each in option.devices]
            wanted = len(own) if option.count is None else option.count
            if 0 < wanted <= room and self._pick(index, option, own, wanted):
                return True
        return False

    def _pick(self, index: int, option: Option, devices: list[Device], wanted: int) -> bool:
        if not wanted:
            return self.request(index + 1)
        self._steps += 1
        if self._steps > _MOST_STEPS or len(self.chosen) > _MOST_CHOSEN:
            raise TooHard
        claim = self._requests[index][0]
        left, tried = [each for each in devices if self._may_take(claim, option, each)], set()
        for at, device in enumerate(left[: max(0, len(left) - wanted + 1)]):
            if (likeness := self._likeness(device)) not in tried:
                tried.add(likeness)
                self.chosen.append((claim, option, device))
                if self._pick(index, option, left[at + 1 :], wanted - 1):
                    return True
                self.chosen.pop()
        return False

    def _may_take(self, claim: DeviceClaim, option: Option, device: Device) -> bool:
        if device in option.barred or (device in self._taken and not option.is_for_admin):
            return False
        if any(
            each is device and (own is claim or not (option.is_for_admin or other.is_for_admin))
            for own, other, each in self.chosen
        ):
            return False
        for constraint in (each for each in claim.constraints if each.covers(option)):
            others = (each for own, other, each in self.chosen if own is claim and constraint.covers(other))
            value = device.attribute(constraint.attribute)
            if value is None or value != next(others, device).attribute(constraint.attribute):
                return False
        return True

    def _likeness(self, device: Device) -> Hashable:
        """Return what is equal for devices that could take each other's place."""
        places = [(device in each.devices, device in each.barred) for each in self._options]
        return (device in self._taken, *places, *map(device.attribute, self._attributes))
