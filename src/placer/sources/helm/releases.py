"""Read the objects that tell Flux or Argo CD to install a chart."""

from __future__ import annotations

from typing import Any

from placer.core.locations import ResourceId
from placer.sources.helm import argocd, flux
from placer.sources.helm.chart_store import ChartRef
from placer.sources.helm.release import Release, Surroundings, Unreadable, is_encrypted


def releases(obj: dict[str, Any], identity: ResourceId, around: Surroundings) -> list[Release]:
    """Return the releases in a HelmRelease or an Application, or raise `Unreadable`."""
    _require_readable(obj, identity)
    if identity.kind == "HelmRelease":
        return [flux.release(obj, identity, around)]
    return list(argocd.releases(obj, identity, around))


def charts_of(obj: dict[str, Any], identity: ResourceId, around: Surroundings) -> list[ChartRef]:
    """Return only the charts that they ask for, which can be told even where their values cannot."""
    _require_readable(obj, identity)
    if identity.kind == "HelmRelease":
        return [flux.chart_of(obj, identity.namespace, around)[0]]
    return [chart for _, chart in argocd.charts_of(obj, around)]


def unseen(obj: dict[str, Any], identity: ResourceId, around: Surroundings) -> list[Unreadable]:
    """Return the other things that an Application deploys, and that placer cannot look into."""
    return list(argocd.unseen(obj, around)) if identity.kind == "Application" else []


def _require_readable(obj: dict[str, Any], identity: ResourceId) -> None:
    if is_encrypted(obj):
        problem = "it is encrypted with SOPS, so placer neither reads nor edits it"
        raise Unreadable(problem, "move its secrets to a Secret, and decrypt the rest")
    if identity.kind == "ApplicationSet":
        advice = "place each chart's values file with `placer values --chart`, and annotate this with placer/skip"
        raise Unreadable("its Applications exist only once Argo CD generates them", advice)
