"""Node selector requirements and terms. Terms are ORed; a term's requirements are ANDed."""

from __future__ import annotations

import re
from collections.abc import Iterable, Iterator, Mapping, Sequence
from typing import Any, NamedTuple

from placer.kube.paths import as_list, as_map, as_text, get

REQUIRED = ("nodeAffinity", "requiredDuringSchedulingIgnoredDuringExecution")
TERMS = (*REQUIRED, "nodeSelectorTerms")
PREFERRED = ("nodeAffinity", "preferredDuringSchedulingIgnoredDuringExecution")
OPERATORS = ("In", "NotIn", "Exists", "DoesNotExist", "Gt", "Lt")
NODE_NAME = "metadata.name"

ANY_OTHER = "\0"
"""A value that no requirement can name."""

_FEW_VALUES = 8


def _integer(text: str | None) -> int | None:
    if text is None or not re.fullmatch(r"[+-]?[0-9]{1,63}", text):
        return None
    return int(text) if -(2**63) <= int(text) < 2**63 else None


class Requirement(NamedTuple):
    """One `matchExpressions` entry, or with `is_field` one of `matchFields`."""

    key: str
    operator: str
    values: tuple[str, ...] = ()
    is_field: bool = False

    @classmethod
    def of(cls, data: Any, *, is_field: bool = False) -> Requirement:
        """Read a requirement."""
        fields = as_map(data)
        values = tuple(map(as_text, as_list(fields.get("values"))))
        return cls(as_text(fields.get("key")), as_text(fields.get("operator")), values, is_field)

    def data(self) -> dict[str, Any]:
        """Return it as it is written in a pod spec."""
        return {"key": self.key, "operator": self.operator, "values": list(self.values)}

    def __str__(self) -> str:
        if self.operator == "In" and len(self.values) == 1:
            return f"{self.key}={self.values[0]}"
        values = f" [{', '.join(self.values)}]" if self.values else ""
        return f"{self.key} {self.operator}{values}"

    def matches(self, value: str | None) -> bool:
        """Whether a node with this value for the key passes. None: the node lacks the key."""
        operator = self.operator
        if operator == "In":
            return value in self.values
        if operator == "NotIn":
            return value not in self.values
        if operator in ("Exists", "DoesNotExist"):
            return (value is not None) == (operator == "Exists")
        if operator in ("Gt", "Lt") and len(self.values) == 1:
            actual, bound = _integer(value), _integer(self.values[0])
            if actual is not None and bound is not None:
                return actual > bound if operator == "Gt" else actual < bound
        return False


Term = tuple[Requirement, ...]
"""An empty term is valid, and matches no node."""


def read_term(data: Any) -> Term:
    """Read a term: its expressions in order, then its fields."""
    term = as_map(data)
    return (
        *(Requirement.of(each) for each in as_list(term.get("matchExpressions"))),
        *(Requirement.of(each, is_field=True) for each in as_list(term.get("matchFields"))),
    )


def read_terms(affinity: Any) -> tuple[Term, ...] | None:
    """Read a pod's required terms. None means that it has no required node affinity."""
    if affinity is None or get(affinity, REQUIRED) is None:
        return None
    return tuple(map(read_term, as_list(get(affinity, TERMS))))


def read_preferences(affinity: Any) -> list[Term]:
    """Read the term of each of a pod's preferences, in order."""
    return [read_term(get(each, ("preference",))) for each in as_list(get(affinity, PREFERRED))]


def equalities(selector: Mapping[str, str]) -> Term:
    """Return the requirements that say what a nodeSelector says."""
    return tuple([Requirement(key, "In", (value,)) for key, value in selector.items()])


def generated(key: str) -> Term:
    """Return the condition that a label has a generated value, which no manifest can know."""
    return (Requirement(key, "In", (ANY_OTHER,)),)


def by_key(requirements: Iterable[Requirement]) -> dict[tuple[str, bool], list[Requirement]]:
    """Group requirements by what they look at."""
    groups: dict[tuple[str, bool], list[Requirement]] = {}
    for each in requirements:
        groups.setdefault((each.key, each.is_field), []).append(each)
    return groups


class _Demand:
    """All the requirements on one key, gathered so that a value is tested in constant time."""

    def __init__(self, requirements: Iterable[Requirement]) -> None:
        self.allowed: dict[str, None] | None = None
        self.refused: set[str] = set()
        others: dict[str, Requirement] = {}
        for each in requirements:
            if each.operator == "In":
                self.allowed = {value: None for value in each.values if self.allowed is None or value in self.allowed}
            elif each.operator == "NotIn":
                self.refused.update(each.values)
            else:
                others[each.operator] = _stricter(each, others.get(each.operator))
        self.others = list(others.values())

    def passes(self, value: str | None) -> bool:
        is_listed = (self.allowed is None or value in self.allowed) and value not in self.refused
        return is_listed and all(each.matches(value) for each in self.others)

    def samples(self) -> Iterator[str | None]:
        """Yield values among which one passes, if any value does."""
        yield from self.allowed or ()
        yield from (None, ANY_OTHER)
        for each in self.others:
            if (bound := _bound(each)) is not None:
                nearest = bound + (1 if each.operator == "Gt" else -1)
                # With leading zeros it is the same number, but not a value that NotIn lists.
                yield from (str(nearest), f"{nearest:+064d}")


def _bound(requirement: Requirement) -> int | None:
    is_comparison = requirement.operator in ("Gt", "Lt") and len(requirement.values) == 1
    return _integer(requirement.values[0]) if is_comparison else None


def _stricter(new: Requirement, old: Requirement | None) -> Requirement:
    """Of two requirements with one operator, return the one that implies the other."""
    if old is None:
        return new
    new_bound, old_bound = _bound(new), _bound(old)
    if new_bound is None or old_bound is None:
        return new if new_bound is None else old
    return new if (new_bound > old_bound) == (new.operator == "Gt") else old


def passing(requirements: Sequence[Requirement], values: Iterable[str | None]) -> list[str | None]:
    """Return the values that pass all of the requirements on one key."""
    if len(requirements) == 1 and len(requirements[0].values) <= _FEW_VALUES:
        return list(filter(requirements[0].matches, values))
    return list(filter(_Demand(requirements).passes, values))


def examples(requirements: Sequence[Requirement]) -> Iterator[str | None]:
    """Yield some values that pass the requirements on one key. ANY_OTHER stands for one that none names."""
    demand = _Demand(requirements)
    return filter(demand.passes, demand.samples())


def is_satisfiable(requirements: Sequence[Requirement]) -> bool:
    """Whether any value at all passes the requirements on one key."""
    return any(True for _ in examples(requirements))


def allowed_values(requirements: Iterable[Requirement], keys: Sequence[str]) -> list[str] | None:
    """Return the only values that a label can have, or None if there is no such list."""
    relevant = [each for each in requirements if each.key in keys and not each.is_field]
    for each in relevant:
        if each.operator == "In":
            return [value for value in passing(relevant, each.values) if value is not None]
    return None
