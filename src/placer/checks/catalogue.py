"""Every check."""

from __future__ import annotations

from placer.checks import (
    arch_mismatch,
    cannot_all_run,
    chart_missing,
    daemonset_gap,
    daemonset_on_fargate,
    duplicate_key,
    instance_types,
    invalid_field,
    misplaced_field,
    near_miss,
    needs_accelerator,
    needs_rendering,
    not_pinned,
    not_placed,
    overlay_overrides,
    pool_drift,
    retired_pool,
    unknown_kind,
    unknown_label,
    unschedulable,
    wastes_accelerator,
)
from placer.checks.model import Check
from placer.diagnostics.exits import Severity

CHECKS = (
    Check(
        id="unschedulable",
        severity=Severity.ERROR,
        summary="Every pool blocks the workload.",
        on_workload=unschedulable.check,
        on_run=instance_types.check,
    ),
    Check(
        id="cannot-all-run",
        severity=Severity.ERROR,
        summary="Its replicas or its gang could not all run, even on the empty cluster.",
        on_object=cannot_all_run.check,
    ),
    Check(
        id="invalid-field",
        severity=Severity.ERROR,
        summary="The API server refuses a selector, toleration, affinity or resource.",
        on_workload=invalid_field.check,
        on_object=invalid_field.check_object,
    ),
    Check(
        id="misplaced-field",
        severity=Severity.ERROR,
        summary="A scheduling field is misspelt or at the wrong level.",
        on_workload=misplaced_field.check,
    ),
    Check(
        id="arch-mismatch",
        severity=Severity.ERROR,
        summary="The pod can land on an architecture that its image lacks.",
        on_workload=arch_mismatch.check,
    ),
    Check(
        id="pool-drift",
        severity=Severity.ERROR,
        summary="A pool's real nodes carry taints that the profile does not list.",
        on_run=pool_drift.check,
    ),
    overlay_overrides.CHECK,
    Check(
        id="not-placed",
        severity=Severity.WARNING,
        summary="A rule gives it a pool, and `apply` would still change it.",
        on_workload=not_placed.check,
    ),
    Check(
        id="needs-accelerator",
        severity=Severity.WARNING,
        summary="It asks for an accelerator that its pool is not known to have.",
        on_workload=needs_accelerator.check,
    ),
    Check(
        id="retired-pool",
        severity=Severity.WARNING,
        summary="It still selects, prefers or tolerates a retired pool.",
        on_workload=retired_pool.check,
    ),
    Check(
        id="not-pinned",
        severity=Severity.WARNING,
        summary="It tolerates a dedicated pool's taint but can land elsewhere.",
        on_workload=not_pinned.check,
    ),
    Check(
        id="unknown-label",
        severity=Severity.WARNING,
        summary="It selects on a custom label that no pool declares.",
        on_workload=unknown_label.check,
    ),
    Check(
        id="daemonset-gap",
        severity=Severity.WARNING,
        summary="A taint keeps a DaemonSet off nodes that it selects.",
        on_workload=daemonset_gap.check,
    ),
    Check(
        id="daemonset-on-fargate",
        severity=Severity.WARNING,
        summary="A DaemonSet tolerates Fargate's nodes, which cannot run it.",
        on_workload=daemonset_on_fargate.check,
    ),
    Check(
        id="near-miss",
        severity=Severity.WARNING,
        summary="A toleration or label differs from a real one by case or a typo.",
        on_workload=near_miss.check,
    ),
    Check(
        id="duplicate-key",
        severity=Severity.WARNING,
        summary="A key is given twice, and only the last counts.",
        on_document=duplicate_key.check,
    ),
    Check(
        id="unknown-kind",
        severity=Severity.WARNING,
        summary="A kind that placer does not know seems to hold pods.",
        on_object=unknown_kind.check,
    ),
    Check(
        id="needs-rendering",
        severity=Severity.WARNING,
        summary="The input is still a template, so its pods cannot be judged.",
        on_workload=needs_rendering.check,
        on_run=needs_rendering.check_charts,
    ),
    Check(
        id="wastes-accelerator",
        severity=Severity.NOTE,
        summary="It asks for no accelerator, but can land on nodes that have them.",
        on_workload=wastes_accelerator.check,
    ),
    Check(
        id="chart-missing",
        severity=Severity.WARNING,
        summary="A Flux or Argo CD release cannot be rendered, so its pods are not checked.",
        on_object=chart_missing.check,
    ),
)
