"""The four edits that can be made to data, and what they give."""

from __future__ import annotations

from collections.abc import Iterable
from typing import Any

from msgspec import Struct
from msgspec.structs import replace

from placer.core.locations import Route


class Add(Struct, frozen=True):
    """Give a map a key that it lacks. The route ends in that key."""

    route: Route
    value: Any


class Replace(Struct, frozen=True):
    """Put a value in place of the one at a route, which may be null or the whole document."""

    route: Route
    value: Any


class Insert(Struct, frozen=True):
    """Put an item into a list. The route ends in the index that the item will have."""

    route: Route
    value: Any


class Remove(Struct, frozen=True):
    """Take out a map's entry or a list's item."""

    route: Route


Edit = Add | Replace | Insert | Remove
"""In a sequence of edits, each route is into the data as the edits before it leave it."""


def under(prefix: Route, edit: Edit) -> Edit:
    """Return an edit to an object as one to the document in which the object is at `prefix`."""
    return replace(edit, route=prefix + edit.route) if prefix else edit


def applied(data: Any, edits: Iterable[Edit]) -> Any:
    """Return the data with the edits made.

    Each container on an edit's way is copied first. So neither `data` nor an edit's own value is
    ever changed, and parts shared through an alias behave as the separate values they stand for.
    """
    copies: dict[int, Any] = {}
    for edit in edits:
        data = _with(data, edit, copies)
    return data


def _with(data: Any, edit: Edit, copies: dict[int, Any]) -> Any:
    """Make one edit. `copies` has the containers, by `id`, that earlier edits made and nobody else holds."""
    if isinstance(edit, Replace) and not edit.route:
        return edit.value
    *above, last = edit.route
    top = [data]
    parent: Any = top
    for step in (0, *above):
        child = parent[step]
        if id(child) not in copies:
            parent[step] = child = child.copy()
            copies[id(child)] = child
        parent = child
    if isinstance(edit, Remove):
        del parent[last]
    elif isinstance(edit, Insert):
        parent.insert(last, edit.value)
    else:
        parent[last] = edit.value
    return top[0]


def pointer(route: Route) -> str:
    """Spell a route as a JSON Pointer."""
    return "".join(["/" + str(step).replace("~", "~0").replace("/", "~1") for step in route])


def json_patch(data: Any, edits: Iterable[Edit]) -> list[dict[str, Any]]:
    """Spell edits to some data as a JSON Patch."""
    patch = []
    unmade: list[Edit] = []
    copies: dict[int, Any] = {}
    for edit in edits:
        # Only these two are spelled in a way that depends on the data.
        if isinstance(edit, (Insert, Replace)):
            for each in unmade:
                data = _with(data, each, copies)
            unmade.clear()
        patch.append(_operation(data, edit))
        unmade.append(edit)
    return patch


def _operation(data: Any, edit: Edit) -> dict[str, Any]:
    if isinstance(edit, Remove):
        return {"op": "remove", "path": pointer(edit.route)}
    if isinstance(edit, Add):
        return {"op": "add", "path": pointer(edit.route), "value": edit.value}
    if not edit.route:
        return {"op": "replace", "path": "", "value": edit.value}
    *above, last = edit.route
    for step in above:
        data = data[step]
    if isinstance(edit, Insert) and last == len(data):
        last = "-"
    # A live object lacks a key that its manifest sets to null, and `replace` would then fail.
    is_present = isinstance(edit, Replace) and (isinstance(last, int) or data[last] is not None)
    return {"op": "replace" if is_present else "add", "path": pointer((*above, last)), "value": edit.value}
