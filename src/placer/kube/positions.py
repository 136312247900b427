"""A place in an object, from which the paths in a kind's description start."""

from __future__ import annotations

from collections.abc import Iterator, Mapping, Sequence
from typing import Any

from placer.diagnostics.locations import Route
from placer.kube.paths import EACH_ITEM, EACH_VALUE, as_list, as_map, find, get, steps
from placer.records import NamedTuple

Item = Mapping[str, Any]
"""The entries that a list's item is known by, and that a new one starts with."""


class Copy(NamedTuple):
    """Stands for the value at a path, in something that placer writes."""

    path: str


NAME = Copy("/metadata.name")


class Position(NamedTuple):
    """A place in an object, and the path with wildcards that led to it."""

    obj: dict[str, Any]
    path: str
    route: Route
    root: Route = ()
    """Where the path starts, if the object that it describes is wrapped in another."""

    def resolve(self, path: str | Route) -> Route:
        """Turn a path into a route. It starts here, or with `/` at the root, as a route does.

        A wildcard on the way to this place stands for the item that this place is in.
        """
        if not isinstance(path, str):
            return self.root + path
        if not path.startswith("/"):
            return self.route + steps(path)
        wanted, shared = steps(path[1:]), 0
        for own, other in zip(steps(self.path), wanted, strict=False):
            if own != other:
                break
            shared += 1
        return self.route[: len(self.root) + shared] + wanted[shared:]

    def get(self, path: str | Route) -> Any:
        """Return the value at a path, or None."""
        return get(self.obj, self.resolve(path))

    def found(self, path: str) -> list[tuple[Route, Any]]:
        """Return each value on a path that may have wildcards of its own, with its route."""
        if not path.startswith("/"):
            return find(get(self.obj, self.route), steps(path), self.route)
        route = self.resolve(path)
        known = next((depth for depth, step in enumerate(route) if step in (EACH_ITEM, EACH_VALUE)), len(route))
        return find(get(self.obj, route[:known]), tuple(map(str, route[known:])), route[:known])

    def values(self, path: str) -> Iterator[Any]:
        """Yield each value on such a path."""
        return (value for _, value in self.found(path))

    def filled(self, value: Any) -> Any:
        """Return a value with each `Copy` in it replaced by what it stands for."""
        if isinstance(value, Copy):
            return next(self.values(value.path), "")
        if isinstance(value, Mapping):
            return {key: self.filled(each) for key, each in value.items()}
        return [self.filled(each) for each in value] if isinstance(value, list) else value

    def item_routes(self) -> list[Route]:
        """Return the route of each list item that the path goes through, outermost first."""
        depths = enumerate(steps(self.path), len(self.root) + 1)
        return [self.route[:depth] for depth, step in depths if step == EACH_ITEM]


def through(obj: dict[str, Any], root: Route, path: str, items: Sequence[Item]) -> Route:
    """Return the route of a path through some items. One that is absent will be at its list's end."""
    route, wanted = root, iter(items)
    for step in steps(path):
        if step == EACH_ITEM:
            item, listed = next(wanted), as_list(get(obj, route))
            matches = (index for index, each in enumerate(listed) if item.items() <= as_map(each).items())
            route = (*route, next(matches, len(listed)))
        else:
            route = (*route, step)
    return route
