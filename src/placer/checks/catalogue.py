"""Every check."""

from __future__ import annotations

from placer.checks import (
    arch_mismatch,
    daemonset_gap,
    invalid_field,
    misplaced_field,
    near_miss,
    not_pinned,
    not_placed,
    pool_drift,
    unknown_label,
    unschedulable,
)
from placer.checks.model import ERROR, WARNING, Check

DUPLICATE_KEY = Check("duplicate-key", WARNING, "A key is given twice, and only the last counts.")
UNKNOWN_KIND = Check("unknown-kind", WARNING, "A kind that placer does not know seems to hold pods.")

CHECKS = (
    Check("unschedulable", ERROR, "Every pool blocks the workload.", unschedulable.check),
    Check(
        "invalid-field",
        ERROR,
        "The API server refuses a selector, toleration, affinity or resource.",
        invalid_field.check,
    ),
    Check("misplaced-field", ERROR, "A scheduling field is misspelt or at the wrong level.", misplaced_field.check),
    Check("arch-mismatch", ERROR, "The pod can land on an architecture that its image lacks.", arch_mismatch.check),
    Check(pool_drift.ID, ERROR, "A pool's real nodes carry taints that the profile does not list."),
    Check("not-placed", WARNING, "A rule gives it a pool, and `apply` would still change it.", not_placed.check),
    Check("not-pinned", WARNING, "It tolerates a dedicated pool's taint but can land elsewhere.", not_pinned.check),
    Check("unknown-label", WARNING, "It selects on a custom label that no pool declares.", unknown_label.check),
    Check("daemonset-gap", WARNING, "A taint keeps a DaemonSet off nodes that it selects.", daemonset_gap.check),
    Check("near-miss", WARNING, "A toleration or label differs from a real one by case or a typo.", near_miss.check),
    DUPLICATE_KEY,
    UNKNOWN_KIND,
)
