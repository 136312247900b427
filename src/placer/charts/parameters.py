"""Values that are given as `--set` takes them: Argo CD's parameters and Flux's `targetPath`."""

from __future__ import annotations

import re
from typing import Any

from placer.charts.layers import Values, nested, overlaid
from placer.diagnostics.locations import Route
from placer.kube.paths import as_list, as_map, get

_STEP = re.compile(r"\[(\d{1,4})\]|((?:\\.|[^.\[\\])+)")
_WORDS = {"true": True, "false": False, "null": None}


def route_of(name: str) -> Route:
    r"""Split a name such as `tolerations[0].key` or `nodeSelector.example\.com/pool`."""
    return tuple(int(index) if index else re.sub(r"\\(.)", r"\1", key) for index, key in _STEP.findall(name))


def typed(text: str) -> Any:
    """Return the value that `--set` makes of some text."""
    if text.startswith("{") and text.endswith("}"):
        return [typed(each) for each in text[1:-1].split(",")]
    if re.fullmatch(r"0|[-+]?[1-9][0-9]{0,17}", text):
        return int(text)
    return _WORDS.get(text.lower(), text)


def with_parameter(above: Values, lower: Values, name: str, value: Any) -> Values:
    """Return the top layer with one more value. An index edits the list that the lower layers give."""
    route = route_of(name)
    keys = next((depth for depth, step in enumerate(route) if isinstance(step, int)), len(route))
    if not keys:
        return above
    present = get(overlaid(lower, above), route[:keys])
    return overlaid(above, nested(route[:keys], _set(present, route[keys:], value)))


def _set(data: Any, route: Route, value: Any) -> Any:
    if not route:
        return value
    step, rest = route[0], route[1:]
    if isinstance(step, str):
        return {**as_map(data), step: _set(as_map(data).get(step), rest, value)}
    items = as_list(data) + [None] * (step + 1 - len(as_list(data)))
    items[step] = _set(items[step], rest, value)
    return items
