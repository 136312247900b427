"""Notice that a pod keeps data on a persistent volume, however its kind spells that."""

from __future__ import annotations

from typing import Any

from placer.diagnostics.locations import Route
from placer.kube.paths import as_list, as_map, as_text, get

_CLAIMS = frozenset(
    [
        "persistentVolumeClaim",
        "volumeClaim",
        "volumeClaimName",
        "volumeClaimTemplate",
        "volumeClaimTemplates",
        "volumeClaimPolicies",
        "dataVolume",
    ]
)
_SHARED_STORAGE = _CLAIMS | {"volumes", "workspaces"}


def uses_a_claim(obj: dict[str, Any], route: Route) -> bool:
    """Whether the pod spec at a route, or a level above it, names a claim or a claim template."""
    levels = (as_map(get(obj, route[:depth])) for depth in range(len(route)))
    around = [{key: level[key]} for level in levels for key in _SHARED_STORAGE & level.keys()]
    return _has_claim([get(obj, route), around])


def _has_claim(value: Any) -> bool:
    if isinstance(value, dict):
        return (
            any(value[key] for key in _CLAIMS & value.keys())
            or value.get("type") == "persistent-claim"
            or as_text(value.get("storageUri")).startswith("pvc://")
            or any(map(_has_claim, value.values()))
        )
    return any(map(_has_claim, as_list(value)))
