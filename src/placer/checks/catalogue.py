"""Every check, and the trial of a fix against them all."""

from __future__ import annotations

from collections import Counter
from dataclasses import replace
from itertools import islice

from placer.checks.accelerators import check_needs_accelerator, check_wastes_accelerator
from placer.checks.daemonsets import check_daemonset_gap, check_daemonset_on_fargate
from placer.checks.fields import (
    check_duplicate_key,
    check_invalid_field,
    check_invalid_field_object,
    check_misplaced_field,
)
from placer.checks.fixes import Fix
from placer.checks.framework import Check, CheckContext, CheckedWorkload, Problem
from placer.checks.labels import check_near_miss, check_unknown_label
from placer.checks.overlays import CHECK
from placer.checks.placement import check_not_pinned, check_not_placed, check_pool_drift, check_retired_pool
from placer.checks.schedulability import (
    check_arch_mismatch,
    check_cannot_all_run,
    check_instance_types,
    check_unschedulable,
)
from placer.checks.unchecked import check_chart_missing, check_charts, check_needs_rendering, check_unknown_kind
from placer.core.edits import applied
from placer.core.errors import FieldError
from placer.core.findings import Severity
from placer.kube.pod_info import NodeRequirements

CHECKS = (
    Check(
        id="unschedulable",
        severity=Severity.ERROR,
        summary="Every pool blocks the workload.",
        on_workload=check_unschedulable,
        on_run=check_instance_types,
    ),
    Check(
        id="cannot-all-run",
        severity=Severity.ERROR,
        summary="Its replicas or its gang could not all run, even on the empty cluster.",
        on_object=check_cannot_all_run,
    ),
    Check(
        id="invalid-field",
        severity=Severity.ERROR,
        summary="The API server refuses a selector, toleration, affinity or resource.",
        on_workload=check_invalid_field,
        on_object=check_invalid_field_object,
    ),
    Check(
        id="misplaced-field",
        severity=Severity.ERROR,
        summary="A scheduling field is misspelt or at the wrong level.",
        on_workload=check_misplaced_field,
    ),
    Check(
        id="arch-mismatch",
        severity=Severity.ERROR,
        summary="The pod can land on an architecture that its image lacks.",
        on_workload=check_arch_mismatch,
    ),
    Check(
        id="pool-drift",
        severity=Severity.ERROR,
        summary="A pool's real nodes carry taints that the profile does not list.",
        on_run=check_pool_drift,
    ),
    CHECK,
    Check(
        id="not-placed",
        severity=Severity.WARNING,
        summary="A rule gives it a pool, and `apply` would still change it.",
        on_workload=check_not_placed,
    ),
    Check(
        id="needs-accelerator",
        severity=Severity.WARNING,
        summary="It asks for an accelerator that its pool is not known to have.",
        on_workload=check_needs_accelerator,
    ),
    Check(
        id="retired-pool",
        severity=Severity.WARNING,
        summary="It still selects, prefers or tolerates a retired pool.",
        on_workload=check_retired_pool,
    ),
    Check(
        id="not-pinned",
        severity=Severity.WARNING,
        summary="It tolerates a dedicated pool's taint but can land elsewhere.",
        on_workload=check_not_pinned,
    ),
    Check(
        id="unknown-label",
        severity=Severity.WARNING,
        summary="It selects on a custom label that no pool declares.",
        on_workload=check_unknown_label,
    ),
    Check(
        id="daemonset-gap",
        severity=Severity.WARNING,
        summary="A taint keeps a DaemonSet off nodes that it selects.",
        on_workload=check_daemonset_gap,
    ),
    Check(
        id="daemonset-on-fargate",
        severity=Severity.WARNING,
        summary="A DaemonSet tolerates Fargate's nodes, which cannot run it.",
        on_workload=check_daemonset_on_fargate,
    ),
    Check(
        id="near-miss",
        severity=Severity.WARNING,
        summary="A toleration or label differs from a real one by case or a typo.",
        on_workload=check_near_miss,
    ),
    Check(
        id="duplicate-key",
        severity=Severity.WARNING,
        summary="A key is given twice, and only the last counts.",
        on_document=check_duplicate_key,
    ),
    Check(
        id="unknown-kind",
        severity=Severity.WARNING,
        summary="A kind that placer does not know seems to hold pods.",
        on_object=check_unknown_kind,
    ),
    Check(
        id="needs-rendering",
        severity=Severity.WARNING,
        summary="The input is still a template, so its pods cannot be judged.",
        on_workload=check_needs_rendering,
        on_run=check_charts,
    ),
    Check(
        id="wastes-accelerator",
        severity=Severity.NOTE,
        summary="It asks for no accelerator, but can land on nodes that have them.",
        on_workload=check_wastes_accelerator,
    ),
    Check(
        id="chart-missing",
        severity=Severity.WARNING,
        summary="A Flux or Argo CD release cannot be rendered, so its pods are not checked.",
        on_object=check_chart_missing,
    ),
)
_MOST_TRIED = 12


# Every check.


# Try a fix before it is offered.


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
