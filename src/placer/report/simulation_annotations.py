"""A simulation's result as SARIF and as GitHub annotations."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import replace
from typing import Any

from placer.checks.framework import Finding
from placer.core.findings import Severity
from placer.core.locations import Location
from placer.report import findings, sarif
from placer.report import simulation_words as words
from placer.scheduler.results import Outcome, Result, Verdict

_UNCHECKED = "not-simulated"


def github(result: Result) -> str:
    """Return workflow commands that annotate a pull request."""
    return "".join(map(findings.annotation, _findings(result)))


def sarif_log(result: Result) -> dict[str, Any]:
    """Return the log. Code scanning drops a result with no location, so each is given one."""
    found = list(_findings(result))
    fallback = next((each.where.file for each in result.workloads if each.where.file), "<cluster>")
    located = [
        replace(each, where=each.where._replace(file=each.where.file or fallback, line=each.where.line or 1))
        for each in found
    ]
    rules = {each.id: sarif.SarifRule(each.id, f"placer simulate: {each.id}", each.severity.value) for each in found}
    return sarif.log(list(rules.values()), located)


def _findings(result: Result) -> Iterator[Finding]:
    for scenario in words.troubled(result):
        lead = f"without {scenario.without}: " if scenario.without else ""
        for outcome in words.shortfalls(scenario):
            yield _shortfall(outcome, lead)
        for remark in scenario.findings:
            yield _finding(remark.id, remark.severity, remark.where, lead + remark.message, remark.fix)
    for where, why in result.unchecked:
        yield _finding(_UNCHECKED, Severity.WARNING, where, f"not simulated, as {why}", "")


def _shortfall(outcome: Outcome, lead: str) -> Finding:
    reasons, verdict = outcome.reasons, outcome.verdict
    return _finding(
        reasons[0].cause.value if reasons else verdict.word,
        Severity.ERROR if verdict is Verdict.PENDING else Severity.WARNING,
        outcome.where._replace(subject=outcome.where.subject or str(outcome.identity)),
        "\n".join([f"{lead}{verdict.word}: {words.share(outcome)}", *(each.message for each in reasons)]),
        "\n".join(each.fix for each in reasons if each.fix),
    )


def _finding(id: str, severity: Severity, where: Location, message: str, fix: str) -> Finding:
    return Finding(id=id, severity=severity, where=where, identity=None, path="", message=message, fix=fix)
