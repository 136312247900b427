"""A review as JSON. This shape is public: add to it, but change nothing."""

from __future__ import annotations

from typing import Any

from placer.core.locations import Location
from placer.kube.objects import ResourceId
from placer.kube.taints import Fit
from placer.pipeline.review import Judged, Review
from placer.report.phrases import because


def _place(where: Location, identity: ResourceId | None, path: str) -> dict[str, Any]:
    return {
        "file": where.file or None,
        "line": where.line or None,
        "kind": identity.kind if identity else None,
        "namespace": (identity.namespace or None) if identity else None,
        "name": identity.name if identity else None,
        "path": path,
    }


def _workload(judged: Judged, review: Review) -> dict[str, Any]:
    verdicts = judged.verdicts
    blocked = verdicts.names(Fit.BLOCKED)
    return {
        **_place(judged.where, judged.identity, judged.path),
        "verdict": verdicts.fit.word,
        "fits": verdicts.names(Fit.FITS),
        "unknown": verdicts.names(Fit.UNKNOWN),
        "blocked": {name: [reason.text for reason in verdicts[name].deciding] for name in blocked},
        "afterScalingUp": review.needs_new_node(judged),
        "doubts": list(judged.doubts),
    }


def document(review: Review) -> dict[str, Any]:
    """Return the report."""
    result: dict[str, Any] = {
        "version": 1,
        "workloads": [_workload(each, review) for each in review.workloads],
        "findings": [
            {
                "id": each.id,
                "severity": each.severity.value,
                **_place(each.where, each.identity, each.path),
                "message": each.message,
                "fix": each.fix,
                "edits": each.patch,
            }
            for each in review.findings
        ],
        "unchecked": [
            {"file": where.file, "line": where.line or None, "reason": because(why)} for where, why in review.unchecked
        ],
    }
    if review.run.unexamined:
        result["unexamined"] = dict(review.run.unexamined)
    if review.context.groups:
        result["groups"] = {each.name: list(each.node_names) for each in review.context.groups}
    return result
