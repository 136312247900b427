"""Merge a HelmRelease's `valuesFrom` and `values` as Flux does.

Flux goes through `valuesFrom` in order, and lays `values` over the result. Before it sets a `targetPath` it lays
`values` over what it has so far, and takes without copying each map or list that only `values` gives. A `targetPath`
into one of those is thus written into `values` too, and wins in the end. So a new key in `values` can change which
entry wins, and the merge has to be done again for each edit.
"""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any, NamedTuple

from placer.core.locations import Route
from placer.sources.helm.values import Values, overlaid


class ReferredValues(NamedTuple):
    """What an entry of `valuesFrom` gives: one value for its `targetPath`, or with no route a whole file."""

    route: Route
    value: Any


def combined(entries: Sequence[ReferredValues], own: Values) -> Values:
    """Return the values that Flux gives Helm."""
    own = _copied(own)
    result: Values = {}
    for route, value in entries:
        result = _set(overlaid(result, own), route, _copied(value)) if route else overlaid(result, _copied(value))
    return overlaid(result, own)


def _copied(value: Any) -> Any:
    """Unlike `deepcopy`, this parts the places that a YAML alias joins."""
    if isinstance(value, dict):
        return {key: _copied(each) for key, each in value.items()}
    return list(map(_copied, value)) if isinstance(value, list) else value


def _set(data: Any, route: Route, value: Any) -> Any:
    """Set a value in place, as Helm's `--set` does. A list that has to grow is replaced."""
    if not route:
        return value
    step, rest = route[0], route[1:]
    if isinstance(step, str):
        keys = data if isinstance(data, dict) else {}
        keys[step] = _set(keys.get(step), rest, value)
        return keys
    items = data if isinstance(data, list) else []
    if step >= len(items):
        items = items + [None] * (step + 1 - len(items))
    items[step] = _set(items[step], rest, value)
    return items
