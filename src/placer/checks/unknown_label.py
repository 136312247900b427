"""A selector on a custom label that no pool declares."""

from __future__ import annotations

from collections.abc import Iterator

from placer.checks.fixes import Repair
from placer.checks.model import Problem, Scene, Subject
from placer.diagnostics.locations import Route
from placer.diagnostics.spelling import meant
from placer.kube.affinity import TERMS, Requirement
from placer.kube.labels import is_custom, key_problem
from placer.kube.sites import AFFINITY, SELECTOR


def label_requirements(subject: Subject) -> Iterator[tuple[Route, Requirement]]:
    """Yield what a pod requires of labels, with where each is written."""
    selector, terms = subject.needs.constraints
    for each in selector:
        yield (*subject.route_to(SELECTOR), each.key), each
    for index, term in enumerate(terms or ()):
        for position, each in enumerate(term):
            if not each.is_field:
                yield (*subject.route_to(AFFINITY), *TERMS, index, "matchExpressions", position), each


def check(subject: Subject, scene: Scene) -> Iterator[Problem]:
    """Report each such label once. A likely typo is left to `near-miss`."""
    seen = set()
    for route, each in label_requirements(subject) if subject.verdicts else ():
        key = each.key
        needs_it = each.operator not in ("NotIn", "DoesNotExist") and is_custom(key) and not key_problem(key)
        if needs_it and key not in seen and key not in scene.labels and not meant(key, scene.labels):
            seen.add(key)
            if not scene.nodes:
                fix = "if nodes have it, add it to their pool's `otherLabels`; if not, remove it"
                yield Problem(route, f"it selects on {key}, which no pool declares", fix)
            elif subject.workload.is_daemon:
                yield Problem(route, f"it selects on {key}, which no node has", "label the nodes that should run it")
            else:
                words, field = "label some nodes with it, or remove it", SELECTOR if route[-1] == key else AFFINITY
                fix_by_removal = Repair(subject.workload).drop_label(field, key).fix(words=words)
                yield Problem(route, f"it selects on {key}, which no node has", words, fixes=[fix_by_removal])
