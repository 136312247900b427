"""Find the values that a chart hands to its operator, for the pods that the operator starts."""

from __future__ import annotations

import re
from collections.abc import Callable, Iterator, Sequence
from functools import partial
from typing import Any

import msgspec
from msgspec import Struct
from msgspec.structs import replace

from placer.core.locations import Route
from placer.kube.paths import get
from placer.sources.helm.probes import harmless, marked_strings
from placer.sources.helm.renderer import RenderedId, RenderedObjects, Renderer, aligned
from placer.sources.helm.setting_forms import Syntax, ValueForm, form_of
from placer.sources.helm.templates import may_hand_on
from placer.sources.helm.value_paths import (
    MARKER,
    PREFERRED,
    SCHEDULING,
    SchedulingField,
    Scope,
    ValuePath,
    can_hold,
    field_named,
    maps_in,
)
from placer.sources.helm.values import ValueLayers, Values, over_with, overlaid

_FIELD_WORD = re.compile(r"(?i)_?(?:tolerations?|node_?selectors?|(?:node_?)?affinity)$")


class Landing(Struct, frozen=True):
    """A place where the marker of a value comes out."""

    key: RenderedId
    route: Route
    is_whole: bool
    """Whether the marker is a string by itself, and not a part of some text."""


class _Probed(Struct, frozen=True):
    path: ValuePath
    landings: tuple[Landing, ...]


class Setting(Struct, frozen=True, kw_only=True):
    """One value that reaches no pod of the chart's own."""

    path: ValuePath
    form: ValueForm
    value: Any
    landings: tuple[Landing, ...]


def _field(key: str | int) -> SchedulingField | None:
    field = SchedulingField.TOLERATIONS if str(key).lower().endswith("toleration") else field_named(key)
    return field if field in SCHEDULING else None


def _candidates(renderer: Renderer, values: Values) -> list[ValuePath]:
    declared = ((*route, key) for route, entries in maps_in(values) for key in entries)
    return [
        ValuePath(route=route, field=field, is_text=isinstance(value, str))
        for route in dict.fromkeys((*declared, *renderer.chart.mentioned))
        if (field := _field(route[-1]))
        and isinstance(
            value := get(values, route), (list if field is SchedulingField.TOLERATIONS else dict) | str | None
        )
        and can_hold(values, route)
        and not any(map(_field, route[:-1]))
    ]


def probe(renderer: Renderer, layers: ValueLayers, *, may_cache: bool) -> list[_Probed]:
    """Return where each value that may be a setting lands. Most charts show that they have none without a render."""
    values = overlaid(renderer.chart.defaults, layers.given)
    paths = _candidates(renderer, values)
    routes = (path.route for path in paths if path.field is SchedulingField.TOLERATIONS)
    holders = frozenset(route[:depth] for route in routes for depth in range(1, len(route)))
    if not (paths and (folders := may_hand_on(renderer.chart, holders))):
        return []

    def answer() -> bytes:
        plain = renderer.render_cached(layers) if may_cache else renderer.render(layers)
        if not any(key.template.startswith(f"{folder}templates/") for key in plain for folder in folders):
            return b"[]"
        land = partial(_land, renderer, layers, values, plain)
        return msgspec.json.encode(harmless(land, paths, ValuePath.other_form)[1])

    return msgspec.json.decode(renderer.kept(layers, "settings", answer, may_cache=may_cache), type=list[_Probed])


def _land(
    renderer: Renderer, layers: ValueLayers, values: Values, plain: RenderedObjects, paths: Sequence[ValuePath]
) -> list[_Probed]:
    above = layers.above
    for number, path in enumerate(paths):
        marker = f"placer.invalid/m{number}" if path.is_text else path.marker(number, [PREFERRED])
        above = over_with(above, values, path.route, marker)
    landings: dict[int, list[Landing]] = {}
    garbled: set[int] = set()
    for key, obj in aligned(renderer.render(replace(layers, above=above)), plain).items():
        for route, text in marked_strings(obj, ()) if key in plain and key.kind != "Secret" else ():
            for number in map(int, MARKER.findall(text)):
                landings.setdefault(number, []).append(Landing(key, route, bool(MARKER.fullmatch(text))))
            # This is how Go prints data that a template takes for text.
            garbled.update(int(each) for each in re.findall(rf"map\[[^\]]*?{MARKER.pattern}", text))
    return [
        _Probed(replace(path, is_text=path.is_text or number in garbled), tuple(landings[number]))
        for number, path in enumerate(paths)
        if number in landings
    ]


def settings_of(
    renderer: Renderer, layers: ValueLayers, is_in_pod: Callable[[Landing], bool], *, may_cache: bool
) -> Iterator[list[Setting]]:
    """Yield the settings for each sort of pod that an operator starts. Its tolerations come first."""
    if not (probed := probe(renderer, layers, may_cache=may_cache)):
        return
    values, for_pods = (
        overlaid(renderer.chart.defaults, layers.given),
        [each for each in probed if any(map(is_in_pod, each.landings))],
    )
    # Text that holds a pod's own value too is only a copy of the values.
    copies = {landing for each in for_pods for landing in each.landings if not landing.is_whole}
    by_holder: dict[Route, list[Setting]] = {}
    for each in probed:
        landings = tuple(landing for landing in each.landings if landing not in copies)
        if landings and each not in for_pods and each.path.scope is not Scope.GLOBAL:
            value = get(values, each.path.route)
            form = form_of(each.path, value, renderer.chart)
            setting = Setting(path=each.path, form=form, value=value, landings=landings)
            by_holder.setdefault(each.path.route[:-1], []).append(setting)
    for settings in by_holder.values():
        tolerating = [each for each in settings if each.path.field is SchedulingField.TOLERATIONS]
        # An empty value in an unknown form, beside one in a known form, is an older way to say the same.
        known = [each for each in tolerating if each.form.syntax is not Syntax.UNKNOWN or each.value] or tolerating
        for first in known:
            others = (each for each in settings if each not in tolerating)
            alike = sorted(others, key=lambda each: _stem(each) == _stem(first))
            fields = {each.path.field: each for each in alike if len(known) == 1 or _stem(each) == _stem(first)}
            yield [first, *fields.values()]


def _stem(setting: Setting) -> str:
    return _FIELD_WORD.sub("", str(setting.path.route[-1]))
