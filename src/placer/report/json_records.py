"""Findings as JSON. These shapes are public: add to them, but change nothing."""

from __future__ import annotations

from collections.abc import Iterable
from typing import Any

from placer.core.findings import Finding
from placer.core.locations import Location, ResourceId


def place(where: Location, identity: ResourceId | None) -> dict[str, Any]:
    """Return the keys that say which object is meant, and where it is."""
    return {
        "file": where.file or None,
        "line": where.line or None,
        "kind": identity.kind if identity else None,
        "namespace": (identity.namespace or None) if identity else None,
        "name": identity.name if identity else None,
    }


def finding(found: Finding, **more: Any) -> dict[str, Any]:
    """Return the record of a finding."""
    described = {"id": found.id, "severity": found.severity.value, **place(found.where, found.identity)}
    return {**described, "message": found.message, "fix": found.fix, **more}


def unchecked(skipped: Iterable[Finding]) -> list[dict[str, Any]]:
    """Return the records of what was passed over."""
    return [
        {"file": each.where.file or None, "line": each.where.line or None, "reason": each.message} for each in skipped
    ]
