"""Find which value reaches which pod: add a marker to each, render, and see where the markers land."""

from __future__ import annotations

from collections.abc import Callable, Collection, Iterator, Sequence
from contextlib import suppress
from typing import Any, TypeVar

from msgspec import Struct
from msgspec.structs import replace

from placer.core.errors import PlacerError
from placer.core.locations import Route
from placer.kube.paths import get
from placer.sources.helm import embedded
from placer.sources.helm.differences import minus, plus
from placer.sources.helm.renderer import HelmFailed, RenderedId, RenderedObjects
from placer.sources.helm.value_paths import MARKER, SchedulingField, Scope, ValuePath, field_named
from placer.sources.helm.values import ValueLayers, Values, over_with, overlaid, without_nulls

_MARKER_DEPTH = {
    SchedulingField.TOLERATIONS: 2,
    SchedulingField.SELECTOR: 1,
    SchedulingField.LABELS: 1,
    SchedulingField.RESOURCES: 2,
}
"""How many steps lead from a field to the marker in it."""
_Render = Callable[[ValueLayers], RenderedObjects]
_Landed = TypeVar("_Landed")


class PodField(Struct, frozen=True):
    """One field of one rendered object."""

    key: RenderedId
    route: Route


class ValueEffect(Struct, frozen=True):
    """What setting a value path does to a field."""

    hidden: Any
    """What the field loses, such as a preset that holds only while the value path is empty."""
    beside: frozenset[ValuePath]
    """The other value paths that still count in it."""


class ValueMap(Struct, frozen=True, kw_only=True):
    """Where one value path lands."""

    value: Any
    """What it holds now, as data even if the chart takes text."""
    slots: dict[PodField, ValueEffect]
    strays: list[RenderedId]
    """The objects in which it also lands outside any field, as in a command line."""


class Prober:
    """Probes a chart as it is with one set of values."""

    def __init__(self, render: _Render, layers: ValueLayers, defaults: Values, affinities: Collection[str]) -> None:
        self.values = overlaid(defaults, layers.given)
        self._render = render
        self._layers = layers
        self._affinities = affinities
        self._plain = render(layers)

    def probe(self, candidates: Sequence[ValuePath]) -> dict[ValuePath, ValueMap]:
        """Return the value paths that land in any field."""
        paths, found = self._land_harmless([path for path in candidates if self._is_readable(path)])
        latest = found
        for scope in (Scope.CHART, Scope.GLOBAL):
            # A narrow value may have hidden a wider one, which shows once it is left unmarked.
            if any(path.scope == scope for path in paths) and any(path.scope < scope for path in latest):
                _, latest = self._land_harmless([path for path in paths if path.scope >= scope])
                found = {**found, **latest}
        return found

    def value(self, path: ValuePath) -> Any:
        """Return what a value path holds, as data."""
        value = get(self.values, path.route)
        return (embedded.read_templated(value) if isinstance(value, str) else without_nulls(value)) or None

    def spelled(self, path: ValuePath, data: Any) -> Any:
        """Return data in the form that a value path takes."""
        if path.is_text:
            return embedded.write_templated(get(self.values, path.route) or "", data)
        return data or ([] if path.field is SchedulingField.TOLERATIONS else {})

    def _is_readable(self, path: ValuePath) -> bool:
        try:
            return isinstance(self.value(path), (list if path.field is SchedulingField.TOLERATIONS else dict) | None)
        except PlacerError:
            return False

    def _land_harmless(self, paths: list[ValuePath]) -> tuple[list[ValuePath], dict[ValuePath, ValueMap]]:
        return harmless(
            self._land, paths, lambda path: replace(path, is_single=True) if self.value(path) else path.other_form()
        )

    def _land(self, paths: Sequence[ValuePath]) -> dict[ValuePath, ValueMap]:
        """Render once with a marker in each value path, and return those whose markers come out in a field."""
        if not paths:
            return {}
        layers, above = self._layers, self._layers.above
        for number, path in enumerate(paths):
            layers = layers.taking(path.route, ValueLayers()) if path.is_single else layers
            value = plus(None if path.is_single else self.value(path), path.marker(number, self._affinities))
            above = over_with(above, self.values, path.route, self.spelled(path, value))
        marked = self._render(replace(layers, above=above))
        landed: dict[PodField, set[ValuePath]] = {}
        strays: dict[ValuePath, list[RenderedId]] = {}
        for key, obj in marked.items():
            if key not in self._plain or obj is self._plain[key]:
                continue
            for route, text in marked_strings(obj, ()):
                for path in (paths[int(number)] for number in MARKER.findall(text) if int(number) < len(paths)):
                    if MARKER.fullmatch(text) and (field := _field_around(route, path)):
                        landed.setdefault(PodField(key, field), set()).add(path)
                    else:
                        strays.setdefault(path, []).append(key)
        slots: dict[ValuePath, dict[PodField, ValueEffect]] = {}
        for slot, present in landed.items():
            hidden = minus(get(self._plain[slot.key], slot.route), get(marked[slot.key], slot.route))
            for path in present:
                slots.setdefault(path, {})[slot] = ValueEffect(hidden, frozenset(present - {path}))
        return {
            path: ValueMap(value=self.value(path), slots=slots[path], strays=strays.get(path, []))
            for path in paths
            if path in slots
        }


def harmless(
    land: Callable[[list[ValuePath]], _Landed], paths: list[ValuePath], otherwise: Callable[[ValuePath], ValuePath]
) -> tuple[list[ValuePath], _Landed]:
    """Return the value paths whose markers a chart accepts, each as it is or `otherwise`, and where they `land`."""

    def accepted(safe: list[ValuePath], more: list[ValuePath], *, is_failing: bool = False) -> list[ValuePath]:
        if not is_failing:
            with suppress(HelmFailed):
                land(safe + more)
                return safe + more
        if len(more) > 1:
            half = len(more) // 2
            return accepted(accepted(safe, more[:half]), more[half:])
        with suppress(HelmFailed):
            land(others := safe + list(map(otherwise, more)))
            return others
        return safe

    with suppress(HelmFailed):
        return paths, land(paths)
    paths = accepted([], paths, is_failing=True)
    return paths, land(paths)


def marked_strings(value: Any, route: Route) -> Iterator[tuple[Route, str]]:
    """Yield the keys and strings that hold a marker, with their routes."""
    if isinstance(value, dict):
        for key, each in value.items():
            yield from marked_strings(key, (*route, key))
            yield from marked_strings(each, (*route, key))
    elif isinstance(value, list):
        for index, each in enumerate(value):
            yield from marked_strings(each, (*route, index))
    elif isinstance(value, str) and MARKER.search(value):
        yield route, value


def _field_around(route: Route, path: ValuePath) -> Route:
    """Return the route of the field that holds a marker; empty if the marker has lost its shape."""
    if path.field is SchedulingField.AFFINITY:
        if "nodeAffinity" not in route:
            return ()
        depth = route.index("nodeAffinity")
        # An operator's placement has its nodeAffinity beside its tolerations.
        return route[: depth + (bool(path.inner) and field_named(route[depth - 1]) is not path.field)]
    is_key = bool(MARKER.fullmatch(str(route[-1])))
    if is_key == (path.field is SchedulingField.TOLERATIONS):
        return ()
    return route[: -_MARKER_DEPTH[path.field]]
