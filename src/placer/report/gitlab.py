"""Findings as a GitLab code quality report, which annotates a merge request."""

from __future__ import annotations

from collections.abc import Iterable
from typing import Any

from placer.core.findings import Finding, Severity
from placer.inventory.repository import Repositories
from placer.report.baseline import from_top
from placer.report.text import full_message

_SEVERITIES = {Severity.ERROR: "major", Severity.WARNING: "minor"}


def report(findings: Iterable[Finding]) -> list[dict[str, Any]]:
    """Return a record for each. GitLab drops one that has no path."""
    repositories = Repositories()
    return [
        {
            "description": full_message(each),
            "check_name": each.id,
            "fingerprint": each.fingerprint,
            "severity": _SEVERITIES.get(each.severity, "info"),
            "location": {
                "path": from_top(each.where.file, repositories).strip("<>") or "command-line",
                "lines": {"begin": each.where.line or 1},
            },
        }
        for each in findings
    ]
