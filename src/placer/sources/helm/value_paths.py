"""The values of a chart that may set a field of a pod, and the marker that shows whether one does."""

from __future__ import annotations

import re
from collections.abc import Collection, Iterator
from enum import Enum, IntEnum
from typing import Any

from msgspec import Struct
from msgspec.structs import replace

from placer.core.locations import Route, dotted
from placer.kube.paths import as_list, as_map, get
from placer.sources.helm.chart import Chart
from placer.sources.helm.differences import minus
from placer.sources.helm.templates import named_beside
from placer.sources.helm.values import Values, nested

REQUIRED = "requiredDuringSchedulingIgnoredDuringExecution"
PREFERRED = "preferredDuringSchedulingIgnoredDuringExecution"
MARKER = re.compile(r"placer\.invalid/m(\d+)")


class SchedulingField(Enum):
    """What a value sets. Each is named as in a pod."""

    SELECTOR = "nodeSelector"
    TOLERATIONS = "tolerations"
    AFFINITY = "affinity"
    RESOURCES = "resources"
    LABELS = "labels"


SCHEDULING = (SchedulingField.SELECTOR, SchedulingField.TOLERATIONS, SchedulingField.AFFINITY)
_KEYS = {
    SchedulingField.TOLERATIONS: re.compile(r"(?i).*tolerations"),
    SchedulingField.SELECTOR: re.compile(r"(?i).*node_?selectors?"),
    SchedulingField.AFFINITY: re.compile(r"(?i)(?!.*(?:pod|anti|session)_?affinity).*affinity"),
    SchedulingField.RESOURCES: re.compile(r"(?i).*resources"),
    SchedulingField.LABELS: re.compile(r"(?i)(?:pod|job|extra|additional|common|custom)*_?labels"),
}
_SHARED = re.compile(r"(?i)default|common")
_SIGNS_OF_A_POD = frozenset(["image", "replicas", "replicaCount", "resources", "podAnnotations"])
_POD_SPEC_KEYS = ("pod", "podSpec")


class Scope(IntEnum):
    """How many pods a value is meant for. Charts let a narrower one hide a wider one."""

    COMPONENT = 0
    CHART = 1
    GLOBAL = 2


class ValuePath(Struct, frozen=True, kw_only=True):
    """A value that may set a field."""

    route: Route
    field: SchedulingField
    is_text: bool = False
    """The chart takes it as a string of YAML."""
    is_single: bool = False
    """The chart breaks on a second entry in it, so its marker takes the place of what it holds."""

    def __str__(self) -> str:
        return dotted(self.route)

    @property
    def inner(self) -> Route:
        """The part of the field that it sets, where that is not the whole."""
        return ("nodeAffinity",) if str(self.route[-1]).lower().endswith("nodeaffinity") else ()

    @property
    def scope(self) -> Scope:
        """How many pods it is meant for, going by its name."""
        if self.route[0] == "global":
            return Scope.GLOBAL
        is_shared = len(self.route) == 1 or _SHARED.match(str(self.route[0])) or _SHARED.match(str(self.route[-1]))
        return Scope.CHART if is_shared else Scope.COMPONENT

    def other_form(self) -> ValuePath:
        """Return the same value as text if it is data, and as data if it is text."""
        return replace(self, is_text=not self.is_text)

    def marker(self, number: int, affinities: Collection[str]) -> Any:
        """Return something valid to add to it that can be found again in a render."""
        name = f"placer.invalid/m{number}"
        if self.field is SchedulingField.TOLERATIONS:
            return [{"key": name, "operator": "Exists"}]
        if self.field is SchedulingField.RESOURCES:
            return {"limits": {name: 1}}
        if self.field is not SchedulingField.AFFINITY:
            return {name: "marker"}
        term = {"matchExpressions": [{"key": name, "operator": "Exists"}]}
        parts = {REQUIRED: {"nodeSelectorTerms": [term]}, PREFERRED: [{"weight": 1, "preference": term}]}
        return get({"nodeAffinity": {key: parts[key] for key in parts if key in affinities}}, self.inner)

    def as_field(self, value: Any) -> Any:
        """Return its value as that of the whole field."""
        return nested(self.inner, value) if value else None


def field_named(key: str | int) -> SchedulingField | None:
    """Return the field that a key of a chart's values, or of an object, seems to hold."""
    return next((field for field, pattern in _KEYS.items() if pattern.fullmatch(str(key))), None)


def maps_in(values: Values, route: Route = ()) -> Iterator[tuple[Route, Values]]:
    yield route, values
    for key, value in values.items():
        # A chart keeps what is not to be set, such as Istio's own defaults, under a name like `_internal`.
        if isinstance(value, dict) and not (field_named(key) or str(key).startswith("_")):
            yield from maps_in(value, (*route, key))


def declared(values: Values) -> Iterator[Route]:
    """Yield the keys in some values that are named like a field."""
    for route, entries in maps_in(values):
        yield from ((*route, key) for key in entries if field_named(key))


def likely(chart: Chart, values: Values) -> list[ValuePath]:
    """Return the value paths that the values or the templates name, and those of well-known shapes."""
    routes = [*declared(values), *(route for route in chart.mentioned if field_named(route[-1]))]
    for route, entries in maps_in(values):
        if route[-1:] == ("podTemplate",) and "merge" in entries:  # NATS
            routes += ((*route, "merge", "spec", field.value) for field in SCHEDULING)
            routes.append((*route, "merge", "metadata", "labels"))
        elif route[-1:] in (("container",), ("reloader",)) and "merge" in entries:
            routes.append((*route, "merge", "resources"))
        elif route[-2:-1] == ("controllers",) and "containers" in entries:  # bjw-s
            routes += ((*route, "pod", field.value) for field in (*SCHEDULING, SchedulingField.LABELS))
        elif route[-2:-1] == ("containers",):
            routes.append((*route, "resources"))
    return _paths(routes, values)


def guessed(chart: Chart, values: Values) -> list[ValuePath]:
    """Return value paths that a chart may read without saying so, in each map that seems to describe a pod."""
    scopes = {scope for scope, _ in chart.scopes()}
    routes: list[Route] = []
    for route, entries in maps_in(values):
        is_beside_one = any(field_named(key) in SCHEDULING for key in entries)
        if is_beside_one or route in scopes or _SIGNS_OF_A_POD & entries.keys():
            routes += ((*route, field.value) for field in (*SCHEDULING, SchedulingField.RESOURCES))
            routes.append((*route, "podLabels"))
        elif route and route[-1] in _POD_SPEC_KEYS:
            routes += ((*route, field.value) for field in SCHEDULING)
        elif route[-1:] == ("podTemplate",):
            routes += ((*route, "spec", field.value) for field in SCHEDULING)
    return [*_paths(routes, values), *_beside_fields(chart, values)]


def _beside_fields(chart: Chart, values: Values) -> Iterator[ValuePath]:
    """Yield the values that a template names beside a field's key, whatever they are called."""
    for field in SCHEDULING:
        routes = [route for route in named_beside(chart, field.value) if not field_named(route[-1])]
        for path in _paths(routes, values, field):
            # A whole component is no field.
            if not any(isinstance(each, dict | list) for each in as_map(get(values, path.route)).values()):
                yield path


def passed_on(values: Values, obj: dict[str, Any], field: Route) -> list[ValuePath]:
    """Return the value paths that would set a field, if a chart copies a map of its values into the object."""
    holders = [(depth, own) for depth in range(1, len(field)) if (own := as_map(get(obj, field[:depth])))]
    routes = [
        (*route, *field[depth:])
        for route, entries in _all_maps(values, ())
        for depth, own in holders
        if route and 2 * len(entries.keys() & own.keys()) >= len(own) and minus(entries, own) is None
    ]
    return _paths(routes, values)


def _all_maps(value: Any, route: Route) -> Iterator[tuple[Route, Values]]:
    if isinstance(value, dict):
        yield route, value
    for step, each in value.items() if isinstance(value, dict) else enumerate(as_list(value)):
        yield from _all_maps(each, (*route, step))


def can_hold(values: Values, route: Route) -> bool:
    """Whether a value can be set without replacing anything above it."""
    holders = ((step, get(values, route[:depth])) for depth, step in enumerate(route))
    return all(isinstance(holder, list if isinstance(step, int) else dict | None) for step, holder in holders)


def _paths(routes: list[Route], values: Values, known: SchedulingField | None = None) -> list[ValuePath]:
    paths = []
    for route in dict.fromkeys(routes):
        field, value = known or field_named(route[-1]), get(values, route)
        if field is None or any(map(field_named, route[:-1])) or not can_hold(values, route):
            continue
        expected = list if field is SchedulingField.TOLERATIONS else dict
        if isinstance(value, expected | str | None) or value in ([], {}):
            paths.append(ValuePath(route=route, field=field, is_text=isinstance(value, str)))
    return paths
