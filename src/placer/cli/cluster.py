"""`--cluster` and `--nodes`: what exists already."""

from __future__ import annotations

from collections.abc import Sequence

from placer.diagnostics.errors import FieldError, PlacerError
from placer.diagnostics.notes import Note
from placer.inventory import files
from placer.kube.context import NO_CONTEXT, Context
from placer.kube.nodes import Node, read_node
from placer.records import NamedTuple


class Existing(NamedTuple):
    """A cluster's objects, its nodes, and what to say of how they were read."""

    objects: Context = NO_CONTEXT
    nodes: Sequence[Node] = ()
    notes: Sequence[Note] = ()


def read_existing(cluster: Sequence[str] | None, nodes: str | None = None) -> Existing:
    """Read both flags. A node from `--nodes` replaces one of its name from `--cluster`."""
    existing = _read_cluster(cluster) if cluster else Existing()
    if nodes is None:
        return existing
    from placer.importers.nodes import read_nodes

    by_name = {node.name: node for node in (*existing.nodes, *read_nodes(files.read_one(nodes)))}
    return existing._replace(nodes=list(by_name.values()))


def _read_cluster(paths: Sequence[str]) -> Existing:
    from placer.inventory.cluster import read_cluster

    snapshot, nodes = read_cluster(paths), []
    for data in snapshot.all("", "Node"):
        try:
            nodes.append(read_node(data))
        except FieldError as error:
            raise PlacerError(error.message, snapshot.where(data)) from None
    return Existing(snapshot, nodes, snapshot.notes)
