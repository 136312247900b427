"""What a pod is judged against: a shape that a pool can supply, or a group of real nodes."""

from __future__ import annotations

from collections.abc import Mapping, Sequence

from placer.kube.affinity import NODE_NAME
from placer.kube.labels import PLATFORM_KEYS
from placer.kube.nodes import Node
from placer.kube.taints import Taint

Values = tuple[str | None, ...]
"""The values that a label has across some nodes. None stands for nodes without it."""


class Shape:
    """A kind of node that a pool can supply. What its description leaves out is not known."""

    def __init__(
        self, name: str, *, labels: Mapping[str, Values], taints: tuple[Taint, ...], capacity: Mapping[str, int]
    ) -> None:
        self.name = name
        self.labels = labels
        self.taints = taints
        self.capacity = capacity
        """One node's allocatable resources."""

    def values(self, key: str, *, is_field: bool = False) -> Values | None:
        """Return the values of a label or field, or None if they are not known."""
        if is_field:
            return None if key == NODE_NAME else ()
        if key not in self.labels and key in PLATFORM_KEYS:
            key = key.removeprefix("beta.")
        return self.labels.get(key)

    def allocatable(self, resource: str) -> int | None:
        """Return how much of a resource one node has, or None if that is not known."""
        return self.capacity.get(resource)


class NodeGroup:
    """Real nodes with the same taints. All is known of them, so a label that is not listed is absent."""

    def __init__(self, name: str, members: Sequence[Node]) -> None:
        self.name = name
        self.members = members
        self.node_names = tuple(node.name for node in members)
        self.taints = members[0].taints
        keys = dict.fromkeys(key for node in members for key in node.labels)
        self.labels: Mapping[str, Values] = {
            key: tuple(dict.fromkeys(node.labels.get(key) for node in members)) for key in keys
        }
        self.capacity: dict[str, int] = {}
        """The most of each resource that any member has."""
        for node in members:
            for resource, amount in node.capacity.items():
                self.capacity[resource] = max(amount, self.capacity.get(resource, 0))

    def values(self, key: str, *, is_field: bool = False) -> Values:
        """Return the values of a label or field."""
        if is_field:
            return self.node_names if key == NODE_NAME else ()
        return self.labels.get(key, (None,))

    def allocatable(self, resource: str) -> int | None:
        """Return how much of a resource one node has; None if the nodes were saved without their status."""
        return self.capacity.get(resource, 0) if self.capacity else None


Target = Shape | NodeGroup
