"""A review as SARIF 2.1.0."""

from __future__ import annotations

import os
from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import Any, NamedTuple
from urllib.parse import quote

from placer import __version__
from placer.checks.catalogue import CHECKS
from placer.checks.model import Finding
from placer.engine.judging import Review
from placer.report.findings import full_message


class Rule(NamedTuple):
    """What a result's ID means."""

    id: str
    summary: str
    severity: str


def _uri(name: str) -> str:
    if name.startswith("<") and not os.path.exists(name):
        return name.strip("<>")
    relative = os.path.relpath(name)
    if os.path.isabs(name) and relative.startswith(os.pardir):
        return Path(name).as_uri()
    return quote(os.fsencode(relative.replace(os.sep, "/")))


def _result(finding: Finding, indexes: dict[str, int]) -> dict[str, Any]:
    result: dict[str, Any] = {
        "ruleId": finding.id,
        "ruleIndex": indexes[finding.id],
        "level": finding.severity.value,
        "message": {"text": full_message(finding)},
    }
    if finding.where.file:
        place = {"artifactLocation": {"uri": _uri(finding.where.file)}, "region": {"startLine": finding.where.line}}
        result["locations"] = [{"physicalLocation": place}]
    return result


def document(review: Review) -> dict[str, Any]:
    """Return the log of a review."""
    return log([Rule(check.id, check.summary, check.severity.value) for check in CHECKS], review.findings)


def log(rules: Sequence[Rule], findings: Iterable[Finding]) -> dict[str, Any]:
    """Return a log of findings, each of which has one of the rules."""
    indexes = {rule.id: index for index, rule in enumerate(rules)}
    described = [
        {"id": rule.id, "shortDescription": {"text": rule.summary}, "defaultConfiguration": {"level": rule.severity}}
        for rule in rules
    ]
    return {
        "$schema": "https://docs.oasis-open.org/sarif/sarif/v2.1.0/errata01/os/schemas/sarif-schema-2.1.0.json",
        "version": "2.1.0",
        "runs": [
            {
                "tool": {"driver": {"name": "placer", "version": __version__, "rules": described}},
                "results": [_result(finding, indexes) for finding in findings],
            }
        ],
    }
