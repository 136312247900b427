"""A simulation's result as JSON. This shape is public: add to it, but change nothing."""

from __future__ import annotations

from typing import Any

from placer.core.locations import Location
from placer.kube import quantities
from placer.kube.objects import ResourceId
from placer.scheduler.results import Outcome, PoolUse, ResourceUse, Result


def document(result: Result) -> dict[str, Any]:
    """Return the report."""
    report = {"version": 1, **_answer(result)}
    report["unchecked"] = [
        {"file": where.file or None, "line": where.line or None, "reason": why} for where, why in result.unchecked
    ]
    if result.scenarios:
        report["scenarios"] = list(map(_answer, result.scenarios))
    return report


def _answer(result: Result) -> dict[str, Any]:
    return {
        "verdict": result.verdict.word,
        **({"without": result.without} if result.without else {}),
        "workloads": list(map(_workload, result.workloads)),
        "pools": list(map(_pool, result.pools)),
        "findings": [
            {
                "id": each.id,
                "severity": each.severity.value,
                **_place(each.where, each.identity),
                "message": each.message,
                "fix": each.fix,
            }
            for each in result.findings
        ],
    }


def _place(where: Location, identity: ResourceId | None) -> dict[str, Any]:
    return {
        "file": where.file or None,
        "line": where.line or None,
        "kind": identity.kind if identity else None,
        "namespace": (identity.namespace or None) if identity else None,
        "name": identity.name if identity else None,
    }


def _workload(outcome: Outcome) -> dict[str, Any]:
    return {
        **_place(outcome.where, outcome.identity),
        "path": outcome.path,
        "replicas": outcome.replicas,
        "scheduled": outcome.scheduled,
        "verdict": outcome.verdict.word,
        "reasons": [{"id": each.cause.value, "message": each.message, "fix": each.fix} for each in outcome.reasons],
    }


def _pool(pool: PoolUse) -> dict[str, Any]:
    return {
        "name": pool.name,
        "nodes": pool.nodes,
        "added": pool.added,
        "removed": pool.removed,
        "before": _uses(pool.before),
        "after": _uses(pool.after),
    }


def _uses(uses: dict[str, ResourceUse]) -> dict[str, Any]:
    return {
        name: {"requested": _number(use.requested), "allocatable": _number(use.allocatable)}
        for name, use in uses.items()
    }


def _number(amount: int) -> int | float:
    """Return an amount in its resource's own unit: cores, bytes or pieces."""
    whole, rest = divmod(amount, quantities.UNIT)
    return amount / quantities.UNIT if rest else whole
