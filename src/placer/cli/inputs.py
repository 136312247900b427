"""From the input flags, which most commands share, to an inventory."""

from __future__ import annotations

from collections.abc import Sequence
from typing import NamedTuple

from placer.cluster import Cluster
from placer.core.errors import PlacerError
from placer.core.findings import Finding
from placer.inventory.objects import Inventory
from placer.pipeline.registry import Purpose, gather
from placer.profile.model import Profile


class Opened(NamedTuple):
    """The input, and what to say of how it was read."""

    inventory: Inventory
    notes: list[Finding]


def open_input(
    paths: Sequence[str] | None,
    *,
    cluster: Cluster,
    namespace: str | None,
    charts: Sequence[str] | None,
    kustomization: str | None = None,
    profile: Profile | None = None,
    purpose: Purpose = Purpose.FILES,
    only_manifests: bool = False,
    unread: list[PlacerError] | None = None,
) -> Opened:
    """Read the paths, or stdin. With `unread`, a file that cannot be read is listed there and stops nothing."""
    inputs, notes = gather(
        paths,
        kustomization=kustomization,
        profile=profile,
        purpose=purpose,
        only_manifests=only_manifests,
        unread=unread,
    )
    inventory = Inventory(inputs, namespace=(namespace or "").strip(), cluster=cluster, charts=charts or ())
    return Opened(inventory, [*cluster.notes, *notes])
