"""Turn new values into edits of the object that holds them."""

from __future__ import annotations

from typing import Any

from placer.charts import embedded
from placer.charts.differences import edits_between
from placer.charts.layers import nested
from placer.diagnostics.locations import Route
from placer.edits import Add, Edit, Remove, Replace
from placer.kube.paths import get


def setting(obj: Any, route: Route, value: Any) -> list[Edit]:
    """Return the edits that put data at a route. If a string of YAML is there, they edit inside it."""
    present = get(obj, route)
    if isinstance(present, str):
        text = embedded.rewritten(present, value)
        return [Replace(route, text) if text else _removal(obj, route)]
    if not route and not (present and value):
        return [Replace((), value)]
    if not value:
        return [_removal(obj, route)]
    return list(edits_between(present, value, route)) if present else [_addition(obj, route, value)]


def _addition(obj: Any, route: Route, value: Any) -> Edit:
    """Return the edit that sets a value which is missing or empty, with any maps above it."""
    depth = next((depth for depth in range(1, len(route)) if not get(obj, route[:depth])), len(route))
    edit = Replace if route[depth - 1] in get(obj, route[: depth - 1]) else Add
    return edit(route[:depth], nested(route[depth:], value))


def _removal(obj: Any, route: Route) -> Edit:
    """Return the edit that takes a value out, with any map that held nothing else."""
    while len(route) > 2 and len(get(obj, route[:-1])) == 1:
        route = route[:-1]
    return Remove(route)
