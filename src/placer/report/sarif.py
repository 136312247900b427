"""A review as SARIF 2.1.0."""

from __future__ import annotations

import os
from pathlib import Path
from typing import Any
from urllib.parse import quote

from placer import __version__
from placer.checks.catalogue import CHECKS
from placer.checks.model import Finding
from placer.engine.judging import Review
from placer.report.findings import full_message

_INDEXES = {check.id: index for index, check in enumerate(CHECKS)}


def _uri(name: str) -> str:
    if name.startswith("<") and not os.path.exists(name):
        return name.strip("<>")
    relative = os.path.relpath(name)
    if os.path.isabs(name) and relative.startswith(os.pardir):
        return Path(name).as_uri()
    return quote(os.fsencode(relative.replace(os.sep, "/")))


def _result(finding: Finding) -> dict[str, Any]:
    result: dict[str, Any] = {
        "ruleId": finding.id,
        "ruleIndex": _INDEXES[finding.id],
        "level": finding.severity.value,
        "message": {"text": full_message(finding)},
    }
    if finding.where.file:
        place = {"artifactLocation": {"uri": _uri(finding.where.file)}, "region": {"startLine": finding.where.line}}
        result["locations"] = [{"physicalLocation": place}]
    return result


def document(review: Review) -> dict[str, Any]:
    """Return the log."""
    rules = [
        {
            "id": check.id,
            "shortDescription": {"text": check.summary},
            "defaultConfiguration": {"level": check.severity.value},
        }
        for check in CHECKS
    ]
    return {
        "$schema": "https://docs.oasis-open.org/sarif/sarif/v2.1.0/errata01/os/schemas/sarif-schema-2.1.0.json",
        "version": "2.1.0",
        "runs": [
            {
                "tool": {"driver": {"name": "placer", "version": __version__, "rules": rules}},
                "results": list(map(_result, review.findings)),
            }
        ],
    }
