"""The conditions of `match` and `exclude`, as data, and how each is read. `matching` evaluates them."""

from __future__ import annotations

import os
import re
from collections.abc import Callable
from typing import Any

from placer.diagnostics.locations import Location
from placer.kube.affinity import Requirement, Term
from placer.kube.resource_validation import name_fault
from placer.profile.fields import Field
from placer.records import NamedTuple


class Globs(NamedTuple):
    """One of the workload's names for something fits one of the patterns."""

    patterns: tuple[str, ...]


class Paths(NamedTuple):
    """The workload's file, or a folder above it, fits one of the patterns."""

    patterns: tuple[str, ...]
    folder: str
    """Where the patterns start from: the folder of the profile that has them."""


class Selectors(NamedTuple):
    """The workload's labels or annotations pass one of the terms."""

    terms: tuple[Term, ...]


class Flag(NamedTuple):
    """A fact about the workload is true, or is false."""

    wanted: bool


class Queries(NamedTuple):
    """One of some compiled JMESPath expressions is true of the object."""

    compiled: tuple[Any, ...]
    where: Location


Test = Globs | Paths | Selectors | Flag | Queries


class Condition(NamedTuple):
    """One key of a `match`."""

    key: str
    values: tuple[str, ...]
    """As the profile spells them."""
    test: Test

    def __str__(self) -> str:
        return f"{self.key}: {' or '.join(self.values)}"


class Match(NamedTuple):
    """Alternatives, in each of which every condition must hold."""

    alternatives: tuple[tuple[Condition, ...], ...]

    def conditions(self, key: str) -> list[Condition]:
        """Return the conditions with a key."""
        return [each for group in self.alternatives for each in group if each.key == key]


def _globs(field: Field) -> Globs:
    return Globs(field.words())


def _parts(selector: str) -> list[str]:
    """Split at the commas that are outside brackets."""
    parts, start, is_inside = [], 0, False
    for index, character in enumerate(selector):
        if character in "()":
            is_inside = character == "("
        elif character == "," and not is_inside:
            parts.append(selector[start:index])
            start = index + 1
    return [*parts, selector[start:]]


def _selector(item: Field) -> Term:
    """Read a kubectl selector such as `tier in (a, b), !canary, app!=web`."""
    requirements = []
    for part in (" ".join(each.split()) for each in _parts(item.word())):
        key = r"([^\s=!(),<>]+)"
        if found := re.fullmatch(rf"\s*{key}\s+(in|notin)\s*\(([^()]*)\)\s*", part):
            values = tuple(value.strip() for value in found[3].split(","))
            requirements.append(Requirement(found[1], "In" if found[2] == "in" else "NotIn", values))
        elif found := re.fullmatch(rf"\s*{key}\s*(==?|!=|<|>)\s*([^\s=!()<>]*)\s*", part):
            operator = {"!=": "NotIn", "<": "Lt", ">": "Gt"}.get(found[2], "In")
            requirements.append(Requirement(found[1], operator, (found[3],)))
        elif found := re.fullmatch(rf"\s*(!?)\s*{key}\s*", part):
            requirements.append(Requirement(found[2], "DoesNotExist" if found[1] else "Exists"))
        else:
            advice = "write it like `app=web, tier in (a, b), !canary`"
            raise item.error(f"{part!r} is not a selector; {advice}")
    return tuple(requirements)


def _selectors(field: Field) -> Selectors:
    terms = []
    for item in field.items():
        if isinstance(item.value, dict) and item:
            entries = ((key, value.items() or [value]) for key, value in item.entries())
            term = tuple(Requirement(key, "In", tuple(v.text() for v in vs)) for key, vs in entries)
        else:
            term = _selector(item)
        for requirement in term:
            item.label_key(requirement.key)
        terms.append(term)
    return Selectors(tuple(terms))


def _resource_names(field: Field) -> Globs:
    for item in field.items():
        if "*" not in item.word():
            item.refuse(name_fault(item.word(), ()))
    return _globs(field)


def _paths(field: Field) -> Paths:
    return Paths(field.words(), os.path.dirname(field.where.file) if os.path.isfile(field.where.file) else "")


def _flag(field: Field) -> Flag:
    wanted = field.flag()
    if wanted is None:
        raise field.error("must be true or false")
    return Flag(wanted)


def _queries(field: Field) -> Queries:
    import jmespath

    compiled = []
    for item in field.items():
        try:
            compiled.append(jmespath.compile(item.word()))
        except (ValueError, RecursionError) as error:
            problem = str(error).splitlines()[0].rstrip(":")
            raise item.error(f"not valid JMESPath: {problem}") from None
    return Queries(tuple(compiled), field.where)


CONDITIONS: dict[str, Callable[[Field], Test]] = {
    "kind": _globs,
    "name": _globs,
    "namespace": _globs,
    "component": _globs,
    "path": _paths,
    "chart": _globs,
    "image": _globs,
    "labels": _selectors,
    "annotations": _selectors,
    "requests": _resource_names,
    "accelerator": _flag,
    "storage": _flag,
    "expr": _queries,
}


def _condition(key: str, field: Field) -> Condition:
    if not field:
        raise field.error("is empty; give it a value, or remove the key")
    test = CONDITIONS[key](field)
    if isinstance(test, Selectors):
        return Condition(key, tuple(", ".join(map(str, term)) for term in test.terms), test)
    return Condition(key, field.words(), test)


def read_match(field: Field) -> Match | None:
    """Read `match` or `exclude`: a map of conditions, or a list of such maps."""
    groups = [item.only(CONDITIONS) for item in field.items() if item]
    # Cheap keys go first whatever their order, so that `kind` shields an `expr` from other kinds.
    alternatives = [tuple(_condition(key, group[key]) for key in CONDITIONS if key in group) for group in groups]
    return Match(tuple(alternatives)) if alternatives else None
