"""Evaluate a rule's conditions for a workload."""

from __future__ import annotations

import os
import re
from collections.abc import Callable, Iterable
from fnmatch import fnmatchcase
from pathlib import PurePath

from placer.diagnostics.errors import FieldError
from placer.kube.accelerators import accelerators
from placer.kube.affinity import Requirement
from placer.kube.kinds import is_cluster_scoped
from placer.kube.requests import requested_names
from placer.kube.taints import Fit
from placer.kube.workloads import Workload
from placer.profile.conditions import Condition, Flag, Globs, Match, Paths, Queries, Selectors
from placer.records import NamedTuple


class Answer(NamedTuple):
    """Whether a match holds, and the first condition to fail in each alternative that does."""

    fit: Fit
    failed: tuple[Condition, ...]
    undecided: tuple[Condition, ...] = ()
    """The conditions about which the workload does not say."""


def judge(match: Match, workload: Workload) -> Answer:
    """Evaluate a whole `match` or `exclude`."""
    best, failed, undecided = Fit.BLOCKED, [], []
    for conditions in match.alternatives:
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
    return Answer(best, tuple(failed), tuple(undecided))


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
    elif isinstance(test, Paths):
        if not os.path.isfile(workload.origin.path):
            return Fit.UNKNOWN
        holds = any(_is_under(test, path) for path in (workload.origin.path, *workload.origin.via))
    elif isinstance(test, Selectors):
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
    if is_cluster_scoped(workload.identity):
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
    fold = str.lower if folds_case else str
    return any(fnmatchcase(fold(name), fold(pattern)) for name in spellings for pattern in test.patterns)


def _is_under(test: Paths, path: str) -> bool:
    relative = PurePath(os.path.relpath(path, test.folder or os.curdir))
    patterns = [each.removeprefix("./").rstrip("/") for each in test.patterns]
    # As in .gitignore, `a/**/b` takes `a/b` too.
    patterns += [each.replace("**/", "") for each in patterns]
    return any(fnmatchcase(each.as_posix(), pattern) for each in (relative, *relative.parents) for pattern in patterns)


def _passes_a_selector(test: Selectors, levels: list[dict[str, str]]) -> bool:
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
