"""Read the objects that tell Flux or Argo CD to install a chart."""

from __future__ import annotations

from collections.abc import Iterator
from typing import Any

from placer.charts.releases import argo, flux
from placer.charts.releases.model import Release, Surroundings, Unreadable, is_encrypted
from placer.kube.objects import Identity


def releases(obj: dict[str, Any], identity: Identity, around: Surroundings) -> Iterator[Release]:
    """Yield the releases in a HelmRelease or an Application, or raise `Unreadable`."""
    if is_encrypted(obj):
        raise Unreadable(
            "it is encrypted with SOPS, so placer neither reads nor edits it; move its secrets to a Secret"
        )
    if identity.kind == "ApplicationSet":
        raise Unreadable(
            "its Applications exist only once Argo CD generates them; place each chart's values file "
            "with `placer values --chart`"
        )
    if identity.kind == "HelmRelease":
        yield flux.release(obj, identity, around)
    else:
        yield from argo.releases(obj, identity, around)
