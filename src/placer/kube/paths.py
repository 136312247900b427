"""Reach into objects whose shape cannot be trusted."""

from __future__ import annotations

import re
from collections.abc import Iterator
from functools import cache
from typing import Any

from placer.core.errors import FieldError
from placer.core.locations import Route, dotted

EACH_ITEM, EACH_VALUE = "[*]", "*"
_PATH = r"(?:[^.\[\]\s]+(?:\[\*\])*)(?:\.[^.\[\]\s]+(?:\[\*\])*)*"


def is_path(path: str) -> bool:
    """Whether text is a path such as `spec.tasks[*].template` or `spec.roles.*.spec`."""
    return re.fullmatch(_PATH, path) is not None


@cache
def steps(path: str) -> tuple[str, ...]:
    """Split a path into keys and wildcards. `.` is the empty path."""
    return tuple(step for step in path.replace(EACH_ITEM, f".{EACH_ITEM}").split(".") if step)


def get(data: Any, route: Route) -> Any:
    """Return the value at a route, or None."""
    try:
        for step in route:
            if isinstance(data, str):
                return None
            data = data[step]
    except (LookupError, TypeError):
        return None
    return data


def find(data: Any, path: tuple[str, ...], route: Route = (), *, strict: bool = False) -> list[tuple[Route, Any]]:
    """Return each value on a path that is not null, with its route. With `strict`, a wrong type is an error."""
    depth = 0
    for step in path:
        expected: Any = list if step == EACH_ITEM else dict
        if not isinstance(data, expected):
            if strict and data is not None:
                raise wrong_type(route + path[:depth], data, expected)
            return []
        if step in (EACH_ITEM, EACH_VALUE):
            found, above, rest = [], route + path[:depth], path[depth + 1 :]
            for key, child in data.items() if expected is dict else enumerate(data):
                found += find(child, rest, (*above, key), strict=strict)
            return found
        data, depth = data.get(step), depth + 1
    return [] if data is None else [(route + path, data)]


def as_map(value: Any) -> dict[str, Any]:
    """Return a map, or an empty one for anything else."""
    return value if isinstance(value, dict) else {}


def as_list(value: Any) -> list[Any]:
    """Return a list, or an empty one for anything else."""
    return value if isinstance(value, list) else []


def as_text(value: Any) -> str:
    """Return a scalar as JSON spells it, and "" for null or a collection."""
    if isinstance(value, str):
        return value
    if isinstance(value, bool):
        return "true" if value else "false"
    return str(value) if isinstance(value, int | float) else ""


def text_map(value: Any) -> dict[str, str]:
    """Return a map of labels or annotations with every value as text."""
    if not isinstance(value, dict):
        return {}
    return {key: each if type(each) is str else as_text(each) for key, each in value.items()}


def type_name(kind: type) -> str:
    """Name a type as a YAML author would."""
    names = {dict: "a map", list: "a list", str: "a string", bool: "a boolean", type(None): "null"}
    return names.get(kind, "a number")


def wrong_type(route: Route, value: Any, expected: type) -> FieldError:
    """Describe a value of the wrong type, without showing it."""
    message = f"{dotted(route)} is {type_name(type(value))}; make it {type_name(expected)}"
    return FieldError(message, route)


def leaves(value: Any, route: Route = ()) -> Iterator[tuple[Route, Any]]:
    """Yield each scalar and each empty collection in a value, with its route."""
    children: list[tuple[Any, Any]] = [*as_map(value).items(), *enumerate(as_list(value))]
    for step, child in children:
        yield from leaves(child, (*route, step))
    if not children and value is not None:
        yield route, value
