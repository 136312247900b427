"""The conditions of `match` and `exclude`: how each is read, and whether a workload meets it."""

from __future__ import annotations

import glob
import os
import re
from collections.abc import Callable, Iterable
from fnmatch import fnmatchcase
from functools import cached_property
from pathlib import PurePath
from typing import Any

from msgspec import Struct

from placer.core.errors import FieldError, PlacerError
from placer.core.locations import Location
from placer.kube.affinity import Requirement, Term
from placer.kube.kinds import is_cluster_scoped
from placer.kube.requests import accelerators, requested_names
from placer.kube.selectors import parse_selector
from placer.kube.taints import Fit
from placer.kube.validation import name_fault
from placer.kube.workloads import Workload
from placer.profile.fields import ProfileField


class Globs(Struct, frozen=True, dict=True):
    """One of the workload's names for something fits one of the patterns."""

    patterns: tuple[str, ...]

    @cached_property
    def wild(self) -> list[str]:
        """The patterns that are more than a name."""
        return [each for each in self.patterns if glob.escape(each) != each]

    @cached_property
    def plain(self) -> set[str]:
        """The others."""
        return set(self.patterns).difference(self.wild)


class PathGlobs(Struct, frozen=True):
    """The workload's file, or a folder above it, fits one of the patterns."""

    patterns: tuple[str, ...]
    folder: str
    """Where the patterns start from: the folder of the profile that has them."""

    def covers(self, path: str) -> bool:
        """Whether a path, or a folder above it, fits."""
        relative = PurePath(os.path.relpath(path, self.folder or os.curdir))
        patterns = [each.removeprefix("./").rstrip("/") for each in self.patterns]
        # As in .gitignore, `a/**/b` takes `a/b` too.
        patterns += [each.replace("**/", "") for each in patterns]
        return any(
            fnmatchcase(each.as_posix(), pattern) for each in (relative, *relative.parents) for pattern in patterns
        )


class LabelSelectors(Struct, frozen=True):
    """The workload's labels or annotations pass one of the terms."""

    terms: tuple[Term, ...]


class Flag(Struct, frozen=True):
    """A fact about the workload is true, or is false."""

    wanted: bool


class Queries(Struct, frozen=True):
    """One of some compiled JMESPath expressions is true of the object."""

    compiled: tuple[Any, ...]
    where: Location


Test = Globs | PathGlobs | LabelSelectors | Flag | Queries


class Condition(Struct, frozen=True):
    """One key of a `match`."""

    key: str
    values: tuple[str, ...]
    """As the profile spells them."""
    test: Test

    def __str__(self) -> str:
        return f"{self.key}: {' or '.join(self.values)}"


class Match(Struct, frozen=True, dict=True):
    """Alternatives, in each of which every condition must hold."""

    alternatives: tuple[tuple[Condition, ...], ...]

    def conditions(self, key: str) -> list[Condition]:
        """Return the conditions with a key."""
        return [each for group in self.alternatives for each in group if each.key == key]

    @cached_property
    def by_namespace(self) -> dict[str | None, list[tuple[Condition, ...]]]:
        """The alternatives under each namespace that they name; under None, those that may hold in any."""
        found: dict[str | None, list[tuple[Condition, ...]]] = {None: []}
        for group in self.alternatives:
            test = next((each.test for each in group if each.key == "namespace"), None)
            for name in test.plain if isinstance(test, Globs) and not test.wild else [None]:
                found.setdefault(name, []).append(group)
        return found


def _globs(field: ProfileField) -> Globs:
    return Globs(field.words())


def _selector(item: ProfileField) -> Term:
    text = item.word()
    try:
        # An annotation's value may be any text.
        return parse_selector(text, takes_any_value=True)
    except PlacerError as error:
        raise item.error(error.message) from None


def _selectors(field: ProfileField) -> LabelSelectors:
    terms = []
    for item in field.items():
        if isinstance(item.value, dict) and item:
            entries = ((key, value.items() or [value]) for key, value in item.entries())
            terms.append(
                tuple(Requirement(item.label_key(key), "In", tuple(v.text() for v in vs)) for key, vs in entries)
            )
        else:
            terms.append(_selector(item))
    return LabelSelectors(tuple(terms))


def _resource_names(field: ProfileField) -> Globs:
    for item in field.items():
        if "*" not in item.word():
            item.refuse(name_fault(item.word(), ()))
    return _globs(field)


def read_paths(field: ProfileField) -> PathGlobs:
    """Read globs, which start from the profile's folder."""
    return PathGlobs(field.words(), field.folder)


def _flag(field: ProfileField) -> Flag:
    wanted = field.flag()
    if wanted is None:
        raise field.error("must be true or false")
    return Flag(wanted)


def _queries(field: ProfileField) -> Queries:
    import jmespath

    compiled = []
    for item in field.items():
        try:
            compiled.append(jmespath.compile(item.word()))
        except (ValueError, RecursionError) as error:
            problem = str(error).splitlines()[0].rstrip(":")
            raise item.error(f"not valid JMESPath: {problem}") from None
    return Queries(tuple(compiled), field.where)


CONDITIONS: dict[str, Callable[[ProfileField], Test]] = {
    "kind": _globs,
    "name": _globs,
    "namespace": _globs,
    "component": _globs,
    "path": read_paths,
    "chart": _globs,
    "image": _globs,
    "labels": _selectors,
    "annotations": _selectors,
    "requests": _resource_names,
    "accelerator": _flag,
    "storage": _flag,
    "expr": _queries,
}


def _condition(key: str, field: ProfileField) -> Condition:
    if not field:
        raise field.error("is empty; give it a value, or remove the key")
    test = CONDITIONS[key](field)
    if isinstance(test, LabelSelectors):
        return Condition(key, tuple(", ".join(map(str, term)) for term in test.terms), test)
    return Condition(key, field.words(), test)


def read_match(field: ProfileField) -> Match | None:
    """Read `match` or `exclude`: a map of conditions, or a list of such maps."""
    groups = [item.only(CONDITIONS) for item in field.items() if item]
    # Cheap keys go first whatever their order, so that `kind` shields an `expr` from other kinds.
    alternatives = [tuple(_condition(key, group[key]) for key in CONDITIONS if key in group) for group in groups]
    return Match(tuple(alternatives)) if alternatives else None


# Evaluate a rule's conditions for a workload.


_MANY = 8
"""Of more alternatives than this, a workload is tried only against those for its namespace."""


class MatchResult(Struct, frozen=True):
    """Whether a match holds, and the first condition to fail in each alternative that does."""

    fit: Fit
    failed: tuple[Condition, ...]
    undecided: tuple[Condition, ...] = ()
    """The conditions about which the workload does not say."""


def judge(match: Match, workload: Workload) -> MatchResult:
    """Evaluate a whole `match` or `exclude`."""
    best, failed, undecided = Fit.BLOCKED, [], []
    alternatives: Iterable[tuple[Condition, ...]] = match.alternatives
    if len(match.alternatives) > _MANY and (namespaces := _namespace(workload)):
        alternatives = [*match.by_namespace[None], *match.by_namespace.get(namespaces[0], ())] or match.alternatives[:1]
    for conditions in alternatives:
        fit = Fit.FITS
        for condition in conditions:
            answer = _evaluate(condition, workload)
            if answer is Fit.UNKNOWN:
                undecided.append(condition)
            fit = min(fit, answer)
            if fit is Fit.BLOCKED:
                failed.append(condition)
                break
        best = max(best, fit)
    return MatchResult(best, tuple(failed), tuple(undecided))


def names(match: Match, key: str, workload: Workload) -> bool:
    """Whether a match picks a workload out by a key, such as its `component`."""
    return any(_evaluate(each, workload) is Fit.FITS for each in match.conditions(key))


def _evaluate(condition: Condition, workload: Workload) -> Fit:
    key, test = condition.key, condition.test
    if isinstance(test, Globs):
        spellings = _NAMES[key](workload)
        if spellings is None:
            return Fit.FITS if "*" in test.patterns else Fit.UNKNOWN
        holds = _fits_a_glob(test, spellings, folds_case=key in _ANY_CASE)
    elif isinstance(test, PathGlobs):
        if not os.path.isfile(workload.origin.path):
            return Fit.UNKNOWN
        holds = any(map(test.covers, (workload.origin.path, *workload.origin.via)))
    elif isinstance(test, LabelSelectors):
        holds = _passes_a_selector(test, workload.metadata(key))
    elif isinstance(test, Flag):
        holds = _FACTS[key](workload) == test.wanted
    else:
        holds = _passes_a_query(test, workload)
    return Fit.FITS if holds else Fit.BLOCKED


def _kind_names(workload: Workload) -> list[str]:
    identity = workload.identity
    return [prefix + identity.kind for prefix in ("", f"{identity.group or 'core'}/", f"{identity.api_version}/")]


def _namespace(workload: Workload) -> list[str] | None:
    # A pod has a namespace, though its owner may not.
    if is_cluster_scoped(workload.identity) and workload.obj.get("kind") != "Pod":
        return []
    return [workload.identity.namespace] if workload.identity.namespace else None


def _image_names(workload: Workload) -> Iterable[str]:
    for image in workload.images():
        tagged = image.partition("@")[0]
        yield from (image, tagged, re.sub(r":[^:/]*$", "", tagged))


_NAMES: dict[str, Callable[[Workload], Iterable[str] | None]] = {
    "kind": _kind_names,
    "name": lambda workload: [workload.identity.name],
    "namespace": _namespace,
    "component": lambda workload: workload.components,
    "chart": lambda workload: (
        [workload.origin.chart, *workload.origin.chart.split("/")] if workload.origin.chart else []
    ),
    "image": _image_names,
    "requests": requested_names,
}
"""What each key's globs are compared with. None means that the workload does not say."""

_ANY_CASE = ("kind", "component")

_FACTS: dict[str, Callable[[Workload], bool]] = {
    "accelerator": lambda workload: bool(accelerators(workload)),
    "storage": lambda workload: workload.has_storage,
}


def _fits_a_glob(test: Globs, spellings: Iterable[str], *, folds_case: bool) -> bool:
    if folds_case:
        return any(fnmatchcase(name.lower(), each.lower()) for name in spellings for each in test.patterns)
    return any(name in test.plain or any(fnmatchcase(name, each) for each in test.wild) for name in spellings)


def _passes_a_selector(test: LabelSelectors, levels: list[dict[str, str]]) -> bool:
    def holds(each: Requirement) -> bool:
        # A label counts on the object or on the template; its absence must hold on both.
        values = [level.get(each.key) for level in levels if each.key in level] or [None]
        combine = all if each.operator in ("NotIn", "DoesNotExist") else any
        return combine(map(each.matches, values))

    return any(all(map(holds, term)) for term in test.terms)


def _passes_a_query(test: Queries, workload: Workload) -> bool:
    failed = f"the expr at {test.where.file}:{test.where.line} failed"
    try:
        results = [each.search(workload.obj) for each in test.compiled]
    except ArithmeticError:
        raise FieldError(f"{failed}: a number in it is too large; use a smaller one") from None
    except (ValueError, TypeError, RecursionError) as error:
        # The library's own message quotes the object's data.
        function = getattr(error, "function_name", None)
        problem = f"{function}() was given the wrong type" if function else str(error)
        advice = "give a missing field a default, as in `contains(metadata.name || '', 'x')`"
        raise FieldError(f"{failed}: {problem}; {advice}") from None
    # JMESPath counts zero as true.
    return any(each is not False and each not in (None, "", [], {}) for each in results)
