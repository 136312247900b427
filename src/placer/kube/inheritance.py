"""Lay a pod's own fields over those that it inherits."""

from __future__ import annotations

from typing import Any

from placer.kube.paths import as_list, as_map
from placer.kube.sites import SELECTOR, TOLERATIONS


def overlaid(lower: Any, upper: Any) -> Any:
    """Merge maps key by key, at any depth. Anything else in the upper one replaces the lower."""
    if isinstance(lower, dict) and isinstance(upper, dict):
        return {**lower, **{key: overlaid(lower.get(key), value) for key, value in upper.items()}}
    return lower if upper is None else upper


def merged(field: str, inherited: Any, own: Any) -> Any:
    """Return a field to which both levels add. Its own tolerations come first, so that they keep their indexes."""
    if field == SELECTOR:
        return {**as_map(inherited), **as_map(own)}
    return [*as_list(own), *as_list(inherited)] if field == TOLERATIONS else overlaid(inherited, own)
