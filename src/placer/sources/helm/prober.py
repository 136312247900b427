"""Find which value reaches which pod: add a marker to each, render, and see where the markers land."""

from __future__ import annotations

from collections.abc import Callable, Collection, Iterator, Sequence
from dataclasses import replace
from typing import Any

from placer.core.errors import PlacerError
from placer.core.locations import Route
from placer.kube.paths import get
from placer.records import NamedTuple, dataclass
from placer.sources.helm import embedded
from placer.sources.helm.differences import minus, plus
from placer.sources.helm.helm_cli import HelmFailed
from placer.sources.helm.renderer import RenderedId, RenderedObjects
from placer.sources.helm.value_paths import MARKER, SchedulingField, Scope, ValuePath
from placer.sources.helm.values import ValueLayers, Values, nested, overlaid, without_nulls

_MARKER_DEPTH = {
    SchedulingField.TOLERATIONS: 2,
    SchedulingField.SELECTOR: 1,
    SchedulingField.LABELS: 1,
    SchedulingField.RESOURCES: 2,
}
"""How many steps lead from a field to the marker in it."""


class PodField(NamedTuple):
    """One field of one rendered object."""

    key: RenderedId
    route: Route


class ValueEffect(NamedTuple):
    """What setting a knob does to a slot."""

    hidden: Any
    """What the field loses, such as a preset that holds only while the knob is empty."""
    beside: frozenset[ValuePath]
    """The other knobs that still count in it."""


@dataclass(frozen=True, kw_only=True)
class ValueMap:
    """Where one knob lands."""

    value: Any
    """What it holds now, as data even if the chart takes text."""
    slots: dict[PodField, ValueEffect]
    strays: list[RenderedId]
    """The objects in which it also lands outside any field, as in a command line."""


class Prober:
    """Probes a chart as it is with one set of values."""

    def __init__(
        self,
        render: Callable[[ValueLayers], RenderedObjects],
        layers: ValueLayers,
        defaults: Values,
        affinities: Collection[str],
    ) -> None:
        self.values = overlaid(defaults, layers.given)
        self._render = render
        self._layers = layers
        self._affinities = affinities
        self._plain = render(layers)

    def probe(self, candidates: Sequence[ValuePath]) -> dict[ValuePath, ValueMap]:
        """Return the knobs that land in any field."""
        knobs, found = self._land_harmless([knob for knob in candidates if self._is_readable(knob)])
        latest = found
        for scope in (Scope.CHART, Scope.GLOBAL):
            # A narrow value may have hidden a wider one, which shows once it is left unmarked.
            if any(knob.scope == scope for knob in knobs) and any(knob.scope < scope for knob in latest):
                _, latest = self._land_harmless([knob for knob in knobs if knob.scope >= scope])
                found = {**found, **latest}
        return found

    def value(self, knob: ValuePath) -> Any:
        """Return what a knob holds, as data."""
        value = get(self.values, knob.route)
        return (embedded.read_templated(value) if isinstance(value, str) else without_nulls(value)) or None

    def spelled(self, knob: ValuePath, data: Any) -> Any:
        """Return data in the form that a knob takes."""
        if knob.is_text:
            return embedded.write_templated(get(self.values, knob.route) or "", data)
        return data or ([] if knob.field is SchedulingField.TOLERATIONS else {})

    def _is_readable(self, knob: ValuePath) -> bool:
        try:
            return isinstance(self.value(knob), (list if knob.field is SchedulingField.TOLERATIONS else dict) | None)
        except PlacerError:
            return False

    def _land_harmless(self, knobs: list[ValuePath]) -> tuple[list[ValuePath], dict[ValuePath, ValueMap]]:
        """Return the knobs whose markers the chart accepts, and where they land."""
        try:
            return knobs, self._land(knobs)
        except HelmFailed:
            knobs = self._harmless([], knobs, is_failing=True)
            return knobs, self._land(knobs)

    def _harmless(self, safe: list[ValuePath], knobs: list[ValuePath], *, is_failing: bool = False) -> list[ValuePath]:
        """Return `safe` and the knobs that the chart renders with, each in the form that it takes."""
        if not is_failing:
            try:
                self._land(safe + knobs)
            except HelmFailed:
                pass
            else:
                return safe + knobs
        if len(knobs) > 1:
            half = len(knobs) // 2
            return self._harmless(self._harmless(safe, knobs[:half]), knobs[half:])
        others = [knob.other_form() for knob in knobs if not self.value(knob)]
        try:
            self._land(safe + others)
        except HelmFailed:
            return safe
        return safe + others

    def _land(self, knobs: Sequence[ValuePath]) -> dict[ValuePath, ValueMap]:
        """Render once with a marker in each knob, and return those whose markers come out in a field."""
        if not knobs:
            return {}
        marks = [
            nested(knob.route, self.spelled(knob, plus(self.value(knob), knob.marker(number, self._affinities))))
            for number, knob in enumerate(knobs)
        ]
        marked = self._render(replace(self._layers, above=overlaid(self._layers.above, *marks)))
        landed: dict[PodField, set[ValuePath]] = {}
        strays: dict[ValuePath, list[RenderedId]] = {}
        for key, obj in marked.items():
            if key not in self._plain or obj is self._plain[key]:
                continue
            for route, text in _marked_strings(obj, ()):
                for knob in (knobs[int(number)] for number in MARKER.findall(text) if int(number) < len(knobs)):
                    if MARKER.fullmatch(text) and (field := _field_around(route, knob)):
                        landed.setdefault(PodField(key, field), set()).add(knob)
                    else:
                        strays.setdefault(knob, []).append(key)
        slots: dict[ValuePath, dict[PodField, ValueEffect]] = {}
        for slot, present in landed.items():
            hidden = minus(get(self._plain[slot.key], slot.route), get(marked[slot.key], slot.route))
            for knob in present:
                slots.setdefault(knob, {})[slot] = ValueEffect(hidden, frozenset(present - {knob}))
        return {
            knob: ValueMap(value=self.value(knob), slots=slots[knob], strays=strays.get(knob, []))
            for knob in knobs
            if knob in slots
        }


def _marked_strings(value: Any, route: Route) -> Iterator[tuple[Route, str]]:
    """Yield the keys and strings that hold a marker, with their routes."""
    if isinstance(value, dict):
        for key, each in value.items():
            yield from _marked_strings(key, (*route, key))
            yield from _marked_strings(each, (*route, key))
    elif isinstance(value, list):
        for index, each in enumerate(value):
            yield from _marked_strings(each, (*route, index))
    elif isinstance(value, str) and MARKER.search(value):
        yield route, value


def _field_around(route: Route, knob: ValuePath) -> Route:
    """Return the route of the field that holds a marker; empty if the marker has lost its shape."""
    if knob.field is SchedulingField.AFFINITY:
        return route[: route.index("nodeAffinity")] if "nodeAffinity" in route else ()
    is_key = bool(MARKER.fullmatch(str(route[-1])))
    if is_key == (knob.field is SchedulingField.TOLERATIONS):
        return ()
    return route[: -_MARKER_DEPTH[knob.field]]
