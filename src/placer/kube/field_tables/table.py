"""The form of a table that sorts a kind's fields, and the walk that finds those which are set and not modelled."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Mapping
from enum import Enum, auto
from typing import Any

from msgspec import Struct
from msgspec.structs import replace

from placer.core.locations import Location, Route, dotted
from placer.kube.paths import as_list, as_map, as_text, get

NOT_MODELLED = "not-modelled"
"""The ID of the finding."""
OTHERS = "*"
"""In a table, the rule for every key that it does not list. After a prefix's `/`, for every key under that prefix."""


class Bearing(Enum):
    """Why a field, with all that is in it, leaves no doubt."""

    MODELLED = auto()
    NONE = auto()
    """It cannot change which pods there are, where they may go or whether they start."""


class NotModelled(Struct, frozen=True):
    """A field that bears on the answer, and that placer does not follow."""

    does: str = ""
    """What it does, in the words that follow "it"."""
    counts: Callable[[Any], bool] = bool
    """Whether a value differs from leaving the field out."""
    may_block: bool = True
    may_help: bool = False
    """Whether it could let pods run where they seem not to."""


_UNSORTED = NotModelled(counts=lambda _: True, may_help=True)


def other_than(*harmless: Any) -> Callable[[Any], bool]:
    """Return the `counts` of a field that has some values which change nothing."""
    return lambda value: value not in harmless


class Unmodelled(Struct, frozen=True):
    """Something in an object that placer does not follow. It never holds a field's value, which may be secret."""

    route: Route
    problem: str
    may_block: bool = True
    may_help: bool = False
    is_known: bool = True
    """False for a field that no table lists."""

    def at(self, where: Location) -> Unmodelled:
        """Return it with a place in front of its problem."""
        return replace(self, problem=where.describe(self.problem))


class FieldTable:
    """Sorts the keys of a map, or of each map in a list. A key that it does not list is not modelled.

    `modelled` and `no_bearing` are names with spaces between them. With `prefixes`, it is for labels or annotations,
    and a key under none of those domains has no bearing.
    """

    def __init__(
        self,
        rules: Mapping[str, Rule] | None = None,
        *,
        modelled: str = "",
        no_bearing: str = "",
        prefixes: tuple[str, ...] = (),
    ) -> None:
        self.rules: dict[str, Rule] = {
            **dict.fromkeys(no_bearing.split(), Bearing.NONE),
            **dict.fromkeys(modelled.split(), Bearing.MODELLED),
            **(rules or {}),
        }
        self.prefixes = prefixes
        self._plain = frozenset(key for key, rule in self.rules.items() if isinstance(rule, Bearing))
        self._domains = tuple(f".{each}" for each in prefixes)

    def __or__(self, other: FieldTable) -> FieldTable:
        return FieldTable({**self.rules, **other.rules}, prefixes=(*self.prefixes, *other.prefixes))

    def rule(self, key: str) -> Rule | None:
        """Return how a key is sorted, or None if it is not."""
        if key in self.rules:
            return self.rules[key]
        if not self.prefixes:
            return self.rules.get(OTHERS)
        prefix, slash, _ = key.partition("/")
        is_own = slash and f".{prefix}".endswith(self._domains)
        return self.rules.get(f"{prefix}/{OTHERS}") if is_own else Bearing.NONE

    def unmodelled(self, data: Any, route: Route = ()) -> Iterator[Unmodelled]:
        """Yield what is set and not modelled in the data at a route. A wrong type is left to its reader."""
        if isinstance(data, list):
            for index, item in enumerate(data):
                if isinstance(item, dict):
                    yield from self.unmodelled(item, (*route, index))
        elif isinstance(data, dict) and not self._plain.issuperset(data):
            for key, value in data.items():
                if value is None or key in self._plain:
                    continue
                rule = self.rule(str(key)) or _UNSORTED
                if isinstance(rule, FieldTable):
                    yield from rule.unmodelled(value, (*route, key))
                elif isinstance(rule, NotModelled) and rule.counts(value):
                    yield self._found((*route, key), rule)

    def _found(self, route: Route, rule: NotModelled) -> Unmodelled:
        name = f"the {str(route[-2])[:-1]} {route[-1]}" if self.prefixes else dotted(route)
        problem = f"placer does not know {name}" if rule is _UNSORTED else f"placer does not model {name}"
        problem += f" (it {rule.does})" if rule.does else ""
        return Unmodelled(route, problem, rule.may_block, rule.may_help, rule is not _UNSORTED)


Rule = Bearing | NotModelled | FieldTable


def metadata(marks: FieldTable) -> FieldTable:
    """Return the table of a `metadata`, given that of its labels and annotations."""
    return FieldTable({"labels": marks, "annotations": marks, OTHERS: Bearing.NONE})


class KindTable:
    """All that one kind may hold, in every version that placer reads.

    `marks` sorts its labels and annotations. An object works only while each of its `conditions` is not False or
    Unknown and, unless it `outlives_deletion`, while it is not being deleted. `fields` may sort `status` too.
    """

    def __init__(
        self,
        fields: FieldTable,
        *,
        marks: FieldTable | None = None,
        conditions: tuple[str, ...] = (),
        outlives_deletion: bool = False,
    ) -> None:
        top = {"metadata": metadata(marks) if marks else Bearing.NONE}
        self.fields = FieldTable(top, modelled="apiVersion kind", no_bearing="status") | fields
        self.conditions = conditions
        self.outlives_deletion = outlives_deletion

    def unmodelled(self, data: Any) -> Iterator[Unmodelled]:
        """Yield what is set and not modelled in an object, and what stops it from working."""
        yield from self.stopped(data)
        yield from self.fields.unmodelled(data)

    def stopped(self, data: Any) -> Iterator[Unmodelled]:
        """Yield what stops an object from working."""
        if not self.outlives_deletion and get(data, route := ("metadata", "deletionTimestamp")):
            yield Unmodelled(route, "it is being deleted")
        for index, each in enumerate(map(as_map, as_list(get(data, ("status", "conditions"))))):
            if each.get("type") in self.conditions and (status := as_text(each.get("status"))).lower() != "true":
                yield Unmodelled(("status", "conditions", index), f"its condition {each['type']} is {status}")
