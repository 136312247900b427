"""The keys of `match` and `exclude`: how each is read, and what it asks of a workload."""

from __future__ import annotations

import re
from collections.abc import Callable, Iterable
from fnmatch import fnmatchcase
from typing import NamedTuple

from placer.diagnostics.errors import FieldError
from placer.kube.affinity import Requirement, Term
from placer.kube.kinds import is_cluster_scoped
from placer.kube.requests import requested_names
from placer.kube.resource_validation import name_fault
from placer.kube.taints import Fit
from placer.kube.workloads import Workload
from placer.profile.fields import Field

Test = Callable[[Workload], bool | None]
"""None means that the workload does not say."""


class Condition(NamedTuple):
    """One key of a `match`."""

    key: str
    values: tuple[str, ...]
    test: Test

    def __str__(self) -> str:
        return f"{self.key}: {' or '.join(self.values)}"


class Match(NamedTuple):
    """Alternatives, in each of which every condition must hold."""

    alternatives: tuple[tuple[Condition, ...], ...]

    def judge(self, workload: Workload) -> tuple[Fit, list[Condition]]:
        """Return the answer, and the first condition to fail in each alternative that does."""
        best, failed = Fit.BLOCKED, []
        for conditions in self.alternatives:
            fit = Fit.FITS
            for condition in conditions:
                answer = condition.test(workload)
                if answer is False:
                    fit = Fit.BLOCKED
                    failed.append(condition)
                    break
                if answer is None:
                    fit = Fit.UNKNOWN
            best = max(best, fit)
        return best, failed

    def conditions(self, key: str) -> list[Condition]:
        """Return the conditions with a key."""
        return [each for group in self.alternatives for each in group if each.key == key]

    def names(self, key: str, workload: Workload) -> bool:
        """Whether it picks a workload out by a key, such as its `component`."""
        return any(each.test(workload) for each in self.conditions(key))


def _globs(patterns: Iterable[str], names: Iterable[str]) -> bool:
    return any(fnmatchcase(name, pattern) for name in names for pattern in patterns)


def _folded(words: Iterable[str]) -> list[str]:
    return [word.lower() for word in words]


def _kind(field: Field) -> Test:
    patterns = _folded(field.words())

    def test(workload: Workload) -> bool:
        identity = workload.identity
        prefixes = ("", f"{identity.group or 'core'}/", f"{identity.api_version}/")
        return _globs(patterns, _folded(prefix + identity.kind for prefix in prefixes))

    return test


def _name(field: Field) -> Test:
    patterns = field.words()
    return lambda workload: _globs(patterns, [workload.identity.name])


def _namespace(field: Field) -> Test:
    patterns = field.words()

    def test(workload: Workload) -> bool | None:
        if is_cluster_scoped(workload.identity):
            return False
        if namespace := workload.identity.namespace:
            return _globs(patterns, [namespace])
        return True if "*" in patterns else None

    return test


def _image(field: Field) -> Test:
    patterns = field.words()

    def spellings(image: str) -> tuple[str, ...]:
        tagged = image.partition("@")[0]
        return image, tagged, re.sub(r":[^:/]*$", "", tagged)

    return lambda workload: any(_globs(patterns, spellings(each)) for each in workload.images())


def _component(field: Field) -> Test:
    patterns = _folded(field.words())
    return lambda workload: _globs(patterns, _folded(workload.components))


def _selector(item: Field) -> Term:
    """Read a kubectl selector such as `tier in (a, b), !canary, app!=web`."""
    requirements = []
    for part in re.split(r",(?![^(]*\))", item.word()):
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
            raise item.error(f"{part.strip()!r} is not a selector; {advice}")
    return tuple(requirements)


def _terms(field: Field) -> list[Term]:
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
    return terms


def _metadata(field: Field) -> Test:
    terms, name = _terms(field), str(field.route[-1])

    def test(workload: Workload) -> bool:
        levels = workload.metadata(name)

        def holds(each: Requirement) -> bool:
            # A label counts on the object or on the template; its absence must hold on both.
            values = [level.get(each.key) for level in levels if each.key in level] or [None]
            combine = all if each.operator in ("NotIn", "DoesNotExist") else any
            return combine(map(each.matches, values))

        return any(all(map(holds, term)) for term in terms)

    return test


def _requests(field: Field) -> Test:
    patterns = field.words()
    for item in field.items():
        if "*" not in item.word():
            item.refuse(name_fault(item.word(), ()))

    return lambda workload: _globs(patterns, requested_names(workload))


def _storage(field: Field) -> Test:
    wanted = field.flag()
    if wanted is None:
        raise field.error("must be true or false")
    return lambda workload: workload.has_storage == wanted


def _expr(field: Field) -> Test:
    import jmespath

    compiled = []
    for item in field.items():
        try:
            compiled.append(jmespath.compile(item.word()))
        except (ValueError, RecursionError) as error:
            problem = str(error).splitlines()[0].rstrip(":")
            raise item.error(f"not valid JMESPath: {problem}") from None

    def test(workload: Workload) -> bool:
        try:
            results = [each.search(workload.obj) for each in compiled]
        except (ValueError, TypeError, RecursionError) as error:
            # The library's own message quotes the object's data.
            function = getattr(error, "function_name", None)
            problem = f"{function}() was given the wrong type" if function else str(error)
            raise FieldError(
                f"the expr at {field.where.file}:{field.where.line} failed: {problem}; give a missing "
                "field a default, as in `contains(metadata.name || '', 'x')`"
            ) from None
        # JMESPath counts zero as true.
        return any(each is not False and each not in (None, "", [], {}) for each in results)

    return test


CONDITIONS: dict[str, Callable[[Field], Test]] = {
    "kind": _kind,
    "name": _name,
    "namespace": _namespace,
    "component": _component,
    "image": _image,
    "labels": _metadata,
    "annotations": _metadata,
    "requests": _requests,
    "storage": _storage,
    "expr": _expr,
}


def _condition(key: str, field: Field) -> Condition:
    if not field:
        raise field.error("is empty; give it a value, or remove the key")
    test = CONDITIONS[key](field)
    if key in ("labels", "annotations"):
        return Condition(key, tuple(", ".join(map(str, term)) for term in _terms(field)), test)
    return Condition(key, field.words(), test)


def read_match(field: Field) -> Match | None:
    """Read `match` or `exclude`: a map of conditions, or a list of such maps."""
    groups = [item.only(CONDITIONS) for item in field.items() if item]
    # Cheap keys go first whatever their order, so that `kind` shields an `expr` from other kinds.
    alternatives = [tuple(_condition(key, group[key]) for key in CONDITIONS if key in group) for group in groups]
    return Match(tuple(alternatives)) if alternatives else None
