"""Try a fix before it is offered."""

from __future__ import annotations

from collections import Counter
from dataclasses import replace
from itertools import islice

from placer.checks.catalogue import CHECKS
from placer.checks.fixes import Fix
from placer.checks.model import Check, Problem, Scene, Subject
from placer.diagnostics.errors import FieldError
from placer.diagnostics.exits import Severity
from placer.edits import applied
from placer.kube.needs import Needs

_MOST_TRIED = 12


def working_fix(check: Check, problem: Problem, subject: Subject, scene: Scene, *, needs_edits: bool) -> Fix:
    """Return the first of a problem's fixes that clears it and adds no error, or else only its advice."""
    before = None
    for fix in islice((each for each in problem.fixes if each.edits), _MOST_TRIED):
        if fix.text == problem.fix and not needs_edits:
            break  # The words are the same whether or not it works.
        before = before or _tally(check, subject, scene)
        try:
            after = _tally(check, _mended(subject, fix, scene), scene)
        except FieldError:
            continue
        if after[check.id] < before[check.id] and not after - before:
            return fix
    return Fix(problem.fix)


def _mended(subject: Subject, fix: Fix, scene: Scene) -> Subject:
    workload = subject.workload.within(applied(subject.workload.obj, fix.edits))
    verdicts = scene.judge.verdicts(workload) if subject.verdicts else subject.verdicts
    return replace(subject, workload=workload, needs=Needs.of(workload), verdicts=verdicts, placement=None)


def _tally(own: Check, subject: Subject, scene: Scene) -> Counter[str]:
    """Count one check's problems, and every other check's errors."""
    return Counter(
        check.id
        for check in CHECKS
        if check is own or check.severity is Severity.ERROR
        for problem in check.on_workload(subject, scene)
        if check is own or problem.severity in (None, Severity.ERROR)
    )
