"""Placeholders that a later step fills in."""

from __future__ import annotations

from placer.kube.sites import FIELDS
from placer.kube.validation import has_placeholder
from placer.kube.workloads import Workload


def has_parameters(workload: Workload) -> bool:
    """Whether a scheduling field holds a placeholder."""
    return has_placeholder([workload.field(field) for field in FIELDS])
