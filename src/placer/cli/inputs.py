"""From the input flags, which most commands share, to an inventory."""

from __future__ import annotations

from collections.abc import Sequence
from typing import NamedTuple

from msgspec import Struct
from msgspec.structs import replace

from placer.core.errors import FieldError, PlacerError
from placer.core.findings import Finding
from placer.inventory import files
from placer.inventory.objects import Inventory
from placer.kube.context import NO_CONTEXT, Context
from placer.kube.nodes import Node, read_node
from placer.pipeline.inputs import gather
from placer.pipeline.source import Purpose
from placer.profile.model import Profile

# `--cluster` and `--nodes`: what exists already.


class Existing(Struct, frozen=True):
    """A cluster's objects, its nodes, and what to say of how they were read."""

    objects: Context = NO_CONTEXT
    nodes: Sequence[Node] = ()
    notes: Sequence[Finding] = ()


def read_existing(cluster: Sequence[str] | None, nodes: str | None = None) -> Existing:
    """Read both flags. A node from `--nodes` replaces one of its name from `--cluster`."""
    existing = _read_cluster(cluster) if cluster else Existing()
    if nodes is None:
        return existing
    from placer.importers.nodes import read_nodes

    by_name = {node.name: node for node in (*existing.nodes, *read_nodes(files.read_one(nodes)))}
    return replace(existing, nodes=list(by_name.values()))


def _read_cluster(paths: Sequence[str]) -> Existing:
    from placer.cluster.snapshot import read_cluster

    snapshot, nodes = read_cluster(paths), []
    for data in snapshot.all("", "Node"):
        try:
            nodes.append(read_node(data))
        except FieldError as error:
            raise PlacerError(error.message, snapshot.where(data)) from None
    return Existing(snapshot, nodes, snapshot.notes)


class Opened(NamedTuple):
    """The input, and what to say of how it was read."""

    inventory: Inventory
    notes: list[Finding]


def open_input(
    paths: Sequence[str] | None,
    *,
    existing: Existing,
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
    inventory = Inventory(inputs, namespace=(namespace or "").strip(), cluster=existing.objects, charts=charts or ())
    return Opened(inventory, [*existing.notes, *notes])
