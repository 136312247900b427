"""Findings as SARIF 2.1.0."""

from __future__ import annotations

import os
from collections.abc import Iterable
from pathlib import Path
from typing import Any
from urllib.parse import quote

from placer import __version__
from placer.checks.catalogue import CHECKS
from placer.core.findings import Finding, Severity
from placer.core.locations import Location
from placer.pipeline.review import Review
from placer.report import simulation
from placer.report.text import full_message
from placer.simulation.results import Result

_COMMAND_LINE, _CLUSTER = Location("<command-line>"), Location("<cluster>")
# Even in plain text, SARIF takes `[text](target)` for a link and `{0}` for a placeholder.
_ESCAPES = str.maketrans({"\\": "\\\\", "[": "\\[", "]": "\\]", "{": "{{", "}": "}}"})


def _uri(name: str) -> str:
    if name.startswith("<") and not os.path.exists(name):
        return name.strip("<>")
    relative = os.path.relpath(name)
    if os.path.isabs(name) and relative.startswith(os.pardir):
        return Path(name).as_uri()
    return quote(os.fsencode(relative.replace(os.sep, "/")))


def _message(text: str) -> dict[str, str]:
    return {"text": text.translate(_ESCAPES)}


def _result(finding: Finding, indexes: dict[str, int], fallback: Location) -> dict[str, Any]:
    result: dict[str, Any] = {
        "ruleId": finding.id,
        "ruleIndex": indexes[finding.id],
        "level": finding.severity.value,
        "message": _message(full_message(finding)),
    }
    if finding.fingerprint:
        result["partialFingerprints"] = {"placer/v1": finding.fingerprint}
    # GitHub refuses a whole log in which one result has no location.
    where = finding.where if finding.where.file else fallback
    place = {"artifactLocation": {"uri": _uri(where.file)}, "region": {"startLine": where.line or 1}}
    return {**result, "locations": [{"physicalLocation": place}]}


def _rule(id: str, summary: str, severity: Severity) -> dict[str, Any]:
    return {"id": id, "shortDescription": _message(summary), "defaultConfiguration": {"level": severity.value}}


def review_log(review: Review) -> dict[str, Any]:
    """Return the log of a review."""
    rules = [_rule(check.id, check.summary, check.severity) for check in CHECKS]
    files = (Location(each.source.name) if each.source.name else _CLUSTER for each in review.context.inventory.inputs)
    return _log(rules, review.findings, next(files, _COMMAND_LINE))


def simulation_log(result: Result) -> dict[str, Any]:
    """Return the log of a simulation."""
    found = list(simulation.findings(result))
    rules = {each.id: _rule(each.id, f"placer simulate: {each.id}", each.severity) for each in found}
    files = (Location(each.where.file) for each in result.workloads if each.where.file)
    return _log(list(rules.values()), found, next(files, _CLUSTER))


def _log(rules: list[dict[str, Any]], findings: Iterable[Finding], fallback: Location) -> dict[str, Any]:
    """Return a log of findings, each of which has one of the rules. One about no file is put at `fallback`."""
    indexes = {rule["id"]: index for index, rule in enumerate(rules)}
    return {
        "$schema": "https://docs.oasis-open.org/sarif/sarif/v2.1.0/errata01/os/schemas/sarif-schema-2.1.0.json",
        "version": "2.1.0",
        "runs": [
            {
                "tool": {"driver": {"name": "placer", "version": __version__, "rules": rules}},
                "results": [_result(finding, indexes, fallback) for finding in findings],
            }
        ],
    }
