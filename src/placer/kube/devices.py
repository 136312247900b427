"""The devices that drivers publish for dynamic resource allocation, and what pods claim of them."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Iterator, Sequence
from functools import cached_property, lru_cache
from typing import Any, cast

from msgspec import Struct
from msgspec.structs import replace

from placer.kube import device_selectors
from placer.kube.affinity import Term, read_term
from placer.kube.allocation import Allocation, Constraint, Device, DeviceClaim, Option, TooHard, allocate
from placer.kube.device_selectors import Answer
from placer.kube.field_tables import unmodelled_in
from placer.kube.nodes import Node
from placer.kube.objects import Context, Object, identify
from placer.kube.paths import as_list, as_map, as_text, get, text_map
from placer.kube.quantities import UNIT
from placer.kube.requests import BY_DEVICE_CLASS
from placer.kube.resources import DRA
from placer.kube.taints import NO_EXECUTE, NO_SCHEDULE, Fit, Taint, Toleration, tolerated
from placer.kube.unknowns import ADD_IT, Unknown
from placer.kube.workloads import Workload

_CLASS, _SLICE, _CLAIM, _TEMPLATE = "DeviceClass", "ResourceSlice", "ResourceClaim", "ResourceClaimTemplate"
_SOURCES = {"resourceClaimName": _CLAIM, "resourceClaimTemplateName": _TEMPLATE}
_MOST_UNKNOWNS = 3


class DeviceNeeds(Struct, frozen=True, kw_only=True, eq=False, dict=True):
    """All the devices that a pod must get on its node."""

    catalog: Devices
    claims: tuple[DeviceClaim, ...]
    problem: str = ""
    """Why it can get them on no node."""
    unknowns: tuple[Unknown, ...] = ()

    def on(self, node: Node) -> list[DeviceClaim]:
        """Return the claims that it has on a node. A device plugin's resource needs none."""
        return [each for each in self.claims if not each.resource or each.resource in node.backed]

    @cached_property
    def _fitting(self) -> dict[str, bool]:
        return {}

    def fits_empty(self, node: Node) -> bool:
        """Whether it may get them on a node that runs nothing else."""
        if node.name not in self._fitting:
            try:
                is_met = allocate(self.on(node), self.catalog.on(node), lambda _: False) is not None
            except TooHard:
                is_met = True
            self._fitting[node.name] = is_met and not self.problem
        return self._fitting[node.name]


class Devices:
    """The slices, classes and claims among some objects."""

    def __init__(self, context: Context) -> None:
        self._context = context
        self._claims: dict[tuple[str, ...], tuple[DeviceClaim | None, str, list[Unknown]]] = {}
        self._needs: dict[tuple[tuple[str, ...], ...], DeviceNeeds] = {}
        self._partial: set[tuple[str, str]] = set()
        """The drivers' pools of which some slices are missing."""

    @cached_property
    def all(self) -> list[Device]:
        """Those in the newest generation of each pool."""
        pools: dict[tuple[str, str], list[Object]] = {}
        for data in self._context.all(DRA, _SLICE):
            pools.setdefault((as_text(get(data, ("spec", "driver"))), as_text(_pool(data, "name"))), []).append(data)
        rules = [as_map(each.get("spec")) for each in self._context.all(DRA, "DeviceTaintRule")]
        found: list[Device] = []
        for key, slices in pools.items():
            newest = max(_whole(_pool(each, "generation"), 0) for each in slices)
            current = [each for each in slices if _whole(_pool(each, "generation"), 0) == newest]
            if _whole(_pool(current[0], "resourceSliceCount"), len(current)) != len(current):
                self._partial.add(key)
            found += (device for each in current for device in _read_slice(each, *key, rules))
        return found

    @cached_property
    def _by_node(self) -> dict[str, list[Device]]:
        """Under "", those that are not one node's."""
        found: dict[str, list[Device]] = {"": []}
        for device in self.all:
            found.setdefault(device.node, []).append(device)
        return found

    def on(self, node: Node) -> list[Device]:
        """Return the devices that a node can use."""
        return [*self._by_node.get(node.name, ()), *(each for each in self._by_node[""] if each.reaches(node))]

    @cached_property
    def backing(self) -> dict[str, str]:
        """The class behind each extended resource. Of several, the newest counts."""
        classes = sorted(self._context.all(DRA, _CLASS), key=lambda each: identify(each).name, reverse=True)
        classes.sort(key=lambda each: as_text(get(each, ("metadata", "creationTimestamp"))))
        named = ((as_text(get(each, ("spec", "extendedResourceName"))), identify(each).name) for each in classes)
        return {resource: name for resource, name in named if resource}

    def with_backed(self, node: Node) -> Node:
        """Return a node with the extended resources that its devices stand for, where no device plugin offers them."""
        amounts = {}
        for resource in (each for each in self.backing if node.capacity and not node.capacity.get(each)):
            if claim := self._claim(("", "", resource, "1"))[0]:
                amounts[resource] = sum(each in claim.requests[0][0].devices for each in self.on(node)) * UNIT
        amounts = {resource: amount for resource, amount in amounts.items() if amount}
        return replace(node, capacity={**node.capacity, **amounts}, backed=frozenset(amounts)) if amounts else node

    def needs(self, workload: Workload, requests: Iterable[tuple[str, int]]) -> DeviceNeeds | None:
        """Return what a pod claims, by name or through extended resources. Pods that claim alike get one object."""
        keys: list[tuple[str, ...]] = []
        for each in map(as_map, workload.device_claim_entries()):
            source = {**as_map(each.get("source")), **each}
            key = next((key for key in _SOURCES if source.get(key)), "")
            name = as_text(source.get(key or "name"))
            keys.append((_SOURCES.get(key, "claim"), workload.identity.namespace, name, as_text(each.get("name"))))
        keys += (
            ("", "", name, str(amount // UNIT))
            for name, amount in requests
            if amount and "/" in name and (name in self.backing or name.startswith(BY_DEVICE_CLASS))
        )
        if keys and tuple(keys) not in self._needs:
            claims, problems, unknowns = zip(*map(self._claim, keys), strict=True)
            self._needs[tuple(keys)] = DeviceNeeds(
                catalog=self,
                claims=tuple(dict.fromkeys(filter(None, claims))),
                problem=next(filter(None, problems), ""),
                unknowns=tuple(dict.fromkeys(each for own in unknowns for each in own))[:_MOST_UNKNOWNS],
            )
        return self._needs.get(tuple(keys))

    def _claim(self, key: tuple[str, ...]) -> tuple[DeviceClaim | None, str, list[Unknown]]:
        """Return a claim, why it can never be allocated, and what is not known of it."""
        key = key[:3] if key[0] == _CLAIM else key
        if key not in self._claims:
            reader = _ClaimReader(self, self._context)
            try:
                self._claims[key] = reader.read(*key), "", reader.unknowns
            except _Missing as missing:
                kind, name = missing.args
                is_absent = self._context.listed(DRA, kind)
                doubt = Unknown(f"its {kind} {name} is not in the input or --cluster", ADD_IT)
                self._claims[key] = (
                    (None, f"its {kind} {name} does not exist", []) if is_absent else (None, "", [doubt])
                )
        return self._claims[key]

    def is_partial(self, device: Device) -> bool:
        """Whether some slices of a device's pool are missing."""
        return (device.driver, device.pool) in self._partial

    def allocations(self) -> Iterator[tuple[Object, Allocation]]:
        """Yield each of the cluster's claims that is allocated, with what it holds."""
        by_name = {(each.driver, each.pool, each.name): each for each in self.all}
        for data in self._context.saved(DRA, _CLAIM):
            if allocation := as_map(get(data, ("status", "allocation"))):
                results = (text_map(each) for each in as_list(get(allocation, ("devices", "results"))))
                names = (
                    tuple(each.get(key, "") for key in ("driver", "pool", "device"))
                    for each in results
                    if each.get("adminAccess") != "true"
                )
                held = tuple(by_name[each] for each in names if each in by_name)
                yield data, Allocation(held, _terms(allocation.get("nodeSelector")), is_live=True)

    def shared(self, data: Object) -> DeviceClaim | None:
        """Return the claim that pods get which name one of the cluster's."""
        identity = identify(data)
        return self._claim((_CLAIM, identity.namespace, identity.name))[0]


devices_in = cast(Callable[[Context], Devices], lru_cache(4)(Devices))
"""Slices can be many, so they are read once for all who ask of one context."""


class _Missing(Exception):
    """An object is not at hand. The arguments are its kind and its name."""


class _ClaimReader:
    """Reads one claim."""

    def __init__(self, catalog: Devices, context: Context) -> None:
        self._catalog, self._context = catalog, context
        self.unknowns: list[Unknown] = []

    def _found(self, kind: str, namespace: str, name: str) -> Object:
        if (data := self._context.find(DRA, kind, namespace, name)) is None:
            raise _Missing(kind, name)
        self._doubt(data)
        return data

    def _doubt(self, data: Object) -> None:
        found = (each.at(self._context.where(data, each.route)) for each in unmodelled_in(data))
        self.unknowns += (Unknown(each.problem, may_help=each.may_help) for each in found)

    def read(self, kind: str, namespace: str, name: str, detail: str = "") -> DeviceClaim | None:
        """With no kind, `name` is an extended resource and `detail` its amount."""
        if not self._context.listed(DRA, _SLICE):
            message = "it claims devices, and --cluster holds no ResourceSlices to find them in"
            self.unknowns.append(Unknown(message, "save the whole cluster with `placer snapshot`"))
            return None
        if not kind:
            backing = self._catalog.backing.get(name)
            asked = {"deviceClassName": backing or name.removeprefix(BY_DEVICE_CLASS), "count": int(detail)}
            return DeviceClaim(name=name, requests=((self._option(asked, ""),),), resource=name if backing else "")
        if kind not in _SOURCES.values():
            self.unknowns.append(Unknown(f"its claim {name} names no ResourceClaim or ResourceClaimTemplate"))
            return None
        data = self._found(kind, namespace, name)
        self._doubt_quotas(namespace)
        spec = as_map(get(data, ("spec", "devices") if kind == _CLAIM else ("spec", "spec", "devices")))
        claim = DeviceClaim(
            name=name,
            requests=tuple(tuple(self._options(as_map(each))) for each in as_list(spec.get("requests"))),
            constraints=tuple(_constraint(as_map(each)) for each in as_list(spec.get("constraints"))),
            is_shared=kind == _CLAIM,
        )
        self._doubt_constraints(claim)
        return claim

    def _doubt_constraints(self, claim: DeviceClaim) -> None:
        """A node on which `All` breaks a constraint is not passed over: the scheduler gives the pod up."""
        for constraint in claim.constraints:
            options = [option for request in claim.requests for option in request if constraint.covers(option)]
            values: dict[str, set[str | None]] = {}
            for device in (
                device for each in options for device in each.devices if any(o.count is None for o in options)
            ):
                values.setdefault(device.node, set()).add(device.attribute(constraint.attribute))
            if any(None in own or len(own | values.get("", set())) > 1 for own in values.values()):
                message = (
                    f"claim {claim.name} asks for all of a node's devices, and some differ in {constraint.attribute}"
                )
                self.unknowns.append(Unknown(f"{message}, which can block the pod", "ask for a count of them"))

    def _doubt_quotas(self, namespace: str) -> None:
        for quota in (each for each in self._context.all("", "ResourceQuota") if identify(each).namespace == namespace):
            if key := next((each for each in as_map(get(quota, ("spec", "hard"))) if DRA in str(each)), None):
                self.unknowns.append(Unknown(f"placer does not model {key} in {identify(quota)}"))

    def _options(self, request: dict[str, Any]) -> Iterator[Option]:
        name = as_text(request.get("name"))
        if alternatives := as_list(request.get("firstAvailable")):
            yield from (self._option(each, f"{name}/{as_text(each.get('name'))}") for each in map(as_map, alternatives))
        else:
            yield self._option(as_map(request.get("exactly")) or request, name)

    def _option(self, asked: dict[str, Any], name: str) -> Option:
        class_name = as_text(asked.get("deviceClassName"))
        device_class = self._found(_CLASS, "", class_name)
        if all(identify(each).name != class_name for each in self._context.saved(DRA, _CLASS)):
            message = f"DeviceClass {class_name} is new, so its driver may publish more devices"
            self.unknowns.append(Unknown(message, "deploy the driver first", may_help=True))
        devices = self._catalog.all
        for each in (*as_list(get(device_class, ("spec", "selectors"))), *as_list(asked.get("selectors"))):
            devices = self._selected(devices, as_text(get(each, ("cel", "expression"))))
        for data in {id(each.slice): each.slice for each in devices}.values():
            self._doubt(data)
        if partial := next(filter(self._catalog.is_partial, devices), None):
            message = f"some ResourceSlices of pool {partial.pool} are missing"
            self.unknowns.append(Unknown(message, "take a new snapshot", may_help=True))
        tolerations = tuple(map(Toleration.of, as_list(asked.get("tolerations"))))
        return Option(
            name=name,
            device_class=class_name,
            devices=frozenset(devices),
            barred=frozenset(
                each for each in devices if any(tolerated(one, tolerations) < Fit.FITS for one in each.taints)
            ),
            count=None if asked.get("allocationMode") == "All" else _whole(asked.get("count"), 1),
            is_for_admin=asked.get("adminAccess") is True,
        )

    def _selected(self, devices: Sequence[Device], expression: str) -> list[Device]:
        """A device of which a selector's answer is not known stays, so that a shortfall is certain."""
        selector = device_selectors.selector(expression)
        answers = {each: selector.answer(each.driver, each.data) for each in devices}
        if Answer.UNKNOWN in answers.values():
            if device_selectors.is_installed():
                self.unknowns.append(Unknown("placer cannot evaluate one of its device selectors", may_help=True))
            else:
                self.unknowns.append(Unknown("its device selectors need a CEL library", device_selectors.INSTALL, True))
        if failing := next((each for each, answer in answers.items() if answer is Answer.FAILS), None):
            message = f"a selector reads what device {failing.name} of {failing.pool} lacks, which blocks the pod"
            self.unknowns.append(Unknown(message, "test for that first, with has() or `in`"))
        return [each for each, answer in answers.items() if answer in (Answer.YES, Answer.UNKNOWN)]


def _pool(data: Object, key: str) -> Any:
    return get(data, ("spec", "pool", key))


def _whole(value: Any, default: int) -> int:
    return value if isinstance(value, int) and value > 0 else default


def _terms(node_selector: Any) -> tuple[Term, ...] | None:
    return tuple(map(read_term, as_list(get(node_selector, ("nodeSelectorTerms",))))) if node_selector else None


def _constraint(data: dict[str, Any]) -> Constraint:
    return Constraint(as_text(data.get("matchAttribute")), frozenset(map(as_text, as_list(data.get("requests")))))


def _read_slice(data: Object, driver: str, pool: str, rules: Sequence[dict[str, Any]]) -> Iterator[Device]:
    spec = as_map(data.get("spec"))
    for written in map(as_map, as_list(spec.get("devices"))):
        own, name = as_map(written.get("basic")) or written, as_text(written.get("name"))
        place = own if spec.get("perDeviceNodeSelection") else spec
        known = {"driver": driver, "pool": pool, "device": name}.items()
        ruled = (
            each.get("taint")
            for each in rules
            if text_map(each.get("deviceSelector")).items() <= known and each.get("deviceSelector") is not None
        )
        taints = (text_map(each) for each in (*as_list(own.get("taints")), *ruled))
        yield Device(
            driver=driver,
            pool=pool,
            name=name,
            data=own,
            slice=data,
            node=as_text(place.get("nodeName")),
            terms=_terms(place.get("nodeSelector")),
            taints=tuple(
                Taint(each.get("key", ""), each.get("value", ""), each["effect"])
                for each in taints
                if each.get("effect") in (NO_SCHEDULE, NO_EXECUTE)
            ),
        )
