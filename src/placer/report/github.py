"""Findings as GitHub's workflow commands, which annotate a pull request."""

from __future__ import annotations

from collections.abc import Iterable

from placer.core.findings import Finding, Severity
from placer.core.words import printable
from placer.report.text import full_message


def commands(findings: Iterable[Finding]) -> str:
    """Return a command for each."""
    return "".join(map(_annotation, findings))


def _annotation(finding: Finding) -> str:
    where = finding.where
    properties = {"file": where.file, "line": str(where.line or 1)} if where.file and where.file[0] != "<" else {}
    properties["title"] = f"placer {finding.id}"
    listed = ",".join(f"{name}={_property(value)}" for name, value in properties.items())
    level = "notice" if finding.severity is Severity.NOTE else finding.severity.value
    return f"::{level} {listed}::{_data(full_message(finding))}\n"


def _data(value: str) -> str:
    return value.replace("%", "%25").replace("\r", "%0D").replace("\n", "%0A")


def _property(value: str) -> str:
    return _data(printable(value)).replace(":", "%3A").replace(",", "%2C")
