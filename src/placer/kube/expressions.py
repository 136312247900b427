"""The questions and sums that a kind's description asks of an object, as data, and their evaluator."""

from __future__ import annotations

import math
from collections.abc import Iterator, Mapping, Sequence
from typing import Any, TypeAlias

from msgspec import Struct

from placer.core.locations import Route
from placer.kube.paths import EACH_ITEM, EACH_VALUE, as_list, as_map, as_text, find, get, steps

Item = Mapping[str, Any]
"""The entries that a list's item is known by, and that a new one starts with."""


class Copy(Struct, frozen=True):
    """Stands for the value at a path, in something that placer writes."""

    path: str


NAME = Copy("/metadata.name")


class Position(Struct, frozen=True):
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


class Has(Struct, frozen=True):
    """One of these paths has a value that is not empty, zero or false."""

    paths: tuple[str, ...]


class Present(Struct, frozen=True):
    """One of these paths has a value, even an empty one."""

    paths: tuple[str, ...]


class Is(Struct, frozen=True):
    """The value at a path is one of these, in any letter case. An absent one is ""."""

    path: str
    values: tuple[str, ...]


class Mentions(Struct, frozen=True):
    """The text at a path has one of these words in it."""

    path: str
    words: tuple[str, ...]


class Extends(Struct, frozen=True):
    """The list at a path begins with all of the list at another."""

    path: str
    base: str


class Not(Struct, frozen=True):
    """A test does not hold."""

    test: Test


class All(Struct, frozen=True):
    """Every one of these tests holds."""

    tests: tuple[Test, ...]


class Some(Struct, frozen=True):
    """One of these tests holds."""

    tests: tuple[Test, ...]


Test: TypeAlias = "bool | Has | Present | Is | Mentions | Extends | Not | All | Some"


def has(*paths: str) -> Test:
    """Test for a value at one of some paths."""
    return Has(paths)


def lacks(*paths: str) -> Test:
    """Test for a value at none of some paths."""
    return Not(Has(paths))


def present(*paths: str) -> Test:
    """Test for a value, even an empty one, at one of some paths."""
    return Present(paths)


def absent(*paths: str) -> Test:
    """Test that none of some paths has so much as an empty value."""
    return Not(Present(paths))


def both(*tests: Test) -> Test:
    """Test that all of some tests hold."""
    return All(tests)


def either(*tests: Test) -> Test:
    """Test that one of some tests holds."""
    return Some(tests)


def holds(test: Test, at: Position) -> bool:
    """Answer a test."""
    match test:
        case bool():
            return test
        case Has(paths):
            return any(value for path in paths for value in at.values(path))
        case Present(paths):
            return any(True for path in paths for _ in at.values(path))
        case Is(path, values):
            return as_text(at.get(path)).lower() in (value.lower() for value in values)
        case Mentions(path, words):
            return any(word in as_text(at.get(path)) for word in words)
        case Extends(path, base):
            start = as_list(at.get(base))
            return as_list(at.get(path))[: len(start)] == start
        case Not(inner):
            return not holds(inner, at)
        case All(tests):
            return all(holds(each, at) for each in tests)
        case Some(tests):
            return any(holds(each, at) for each in tests)


class Number(Struct, frozen=True):
    """The whole number at a path, or under a `key` there that has dots in it."""

    path: str
    default: Count = None
    key: str = ""


class Combined(Struct, frozen=True):
    """The `sum`, `product`, `least` or `most` of some counts."""

    operation: str
    counts: tuple[Count, ...]


class If(Struct, frozen=True):
    """One count where a test holds, and another where it does not."""

    test: Test
    then: Count
    otherwise: Count


Count: TypeAlias = "int | Number | Combined | If | None"
"""None is a number that the object does not tell."""


def plus(*counts: Count) -> Count:
    """Add counts up."""
    return Combined("sum", counts)


def times(*counts: Count) -> Count:
    """Multiply counts."""
    return Combined("product", counts)


def least(*counts: Count) -> Count:
    """Take the smallest count."""
    return Combined("least", counts)


def most(*counts: Count) -> Count:
    """Take the largest count."""
    return Combined("most", counts)


def count(formula: Count, at: Position) -> int | None:
    """Work a count out. It is None if any number in it is a placeholder, or absent with no default."""
    match formula:
        case int() | None:
            return formula
        case Number(path, default, key):
            value = as_map(at.get(path)).get(key) if key else at.get(path)
            if value is None:
                return count(default, at)
            text = as_text(value)
            return int(text) if text.isascii() and text.isdigit() and len(text) < 20 else None
        case If(test, then, otherwise):
            return count(then if holds(test, at) else otherwise, at)
        case Combined(operation, counts):
            numbers = [number for each in counts if (number := count(each, at)) is not None]
            if len(numbers) < len(counts):
                return None
            results = {"sum": sum(numbers), "product": math.prod(numbers), "least": min(numbers), "most": max(numbers)}
            return results[operation]
