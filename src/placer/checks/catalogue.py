"""Every check, and the trial of a fix against them all."""

from __future__ import annotations

from collections import Counter
from itertools import islice

from msgspec.structs import replace

from placer.checks import accelerators, fields, labels, overlays, placement, schedulability, unchecked
from placer.checks.fixes import Fix
from placer.checks.framework import Check, CheckContext, CheckedWorkload, Problem
from placer.core.edits import applied
from placer.core.errors import FieldError
from placer.core.findings import Severity
from placer.kube.pod_info import NodeRequirements

CHECKS = (
    schedulability.UNSCHEDULABLE,
    schedulability.CANNOT_ALL_RUN,
    fields.INVALID_FIELD,
    fields.misplaced_field,
    schedulability.arch_mismatch,
    placement.POOL_DRIFT,
    overlays.OVERLAY_OVERRIDES,
    placement.not_placed,
    placement.operator_pods,
    accelerators.needs_accelerator,
    placement.retired_pool,
    placement.not_pinned,
    labels.unknown_label,
    schedulability.daemonset_gap,
    schedulability.daemonset_on_fargate,
    labels.near_miss,
    fields.DUPLICATE_KEY,
    unchecked.UNKNOWN_KIND,
    unchecked.NEEDS_RENDERING,
    accelerators.wastes_accelerator,
    unchecked.CHART_MISSING_CHECK,
    unchecked.NOT_MODELLED_CHECK,
)
"""In the order in which their findings are reported."""
FOR_SETTINGS = (placement.not_placed, placement.operator_pods, placement.retired_pool)
"""Those that need no more of a pod than its operator's settings."""
_MOST_TRIED = 12


def working_fix(
    check: Check, problem: Problem, subject: CheckedWorkload, context: CheckContext, *, needs_edits: bool
) -> Fix:
    """Return the first of a problem's fixes that clears it and adds no error, or else only its advice."""
    before = None
    for fix in islice((each for each in problem.fixes if each.edits), _MOST_TRIED):
        if fix.text == problem.fix and not needs_edits:
            break  # The words are the same whether or not it works.
        before = before or _tally(check, subject, context)
        try:
            after = _tally(check, _mended(subject, fix, context), context)
        except FieldError:
            continue
        if after[check.id] < before[check.id] and not after - before:
            return fix
    return Fix(problem.fix)


def _mended(subject: CheckedWorkload, fix: Fix, context: CheckContext) -> CheckedWorkload:
    workload = subject.workload.within(applied(subject.workload.obj, fix.edits))
    verdicts = context.judge.verdicts(workload) if subject.verdicts else subject.verdicts
    return replace(subject, workload=workload, needs=NodeRequirements.of(workload), verdicts=verdicts, placement=None)


def _tally(own: Check, subject: CheckedWorkload, context: CheckContext) -> Counter[str]:
    """Count one check's problems, and every other check's errors."""
    return Counter(
        check.id
        for check in CHECKS
        if check is own or check.severity is Severity.ERROR
        for problem in check.on_workload(subject, context)
        if check is own or problem.severity in (None, Severity.ERROR)
    )
