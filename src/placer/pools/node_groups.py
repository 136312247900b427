"""Group the real nodes that some pods cannot tell apart, so that each group is judged once."""

from __future__ import annotations

from bisect import bisect_right
from collections import Counter
from collections.abc import Hashable, Iterable, Sequence
from typing import TYPE_CHECKING

from placer.kube import quantities
from placer.kube.affinity import Requirement
from placer.kube.labels import GKE_POOL, POOL_NAME_KEYS
from placer.kube.nodes import Node
from placer.kube.pod_info import NodeRequirements
from placer.pools.targets import NodeGroup

if TYPE_CHECKING:
    from placer.kube.devices import DeviceNeeds


class _Questions:
    """All that some pods ask of a node."""

    def __init__(self, pods: Iterable[NodeRequirements], keys: Iterable[str]) -> None:
        self.values: dict[str, set[str]] = {}
        self.comparisons: set[Requirement] = set()
        self.names: set[str] = set()
        self.keys = tuple(keys)
        self.devices: dict[DeviceNeeds, None] = {}
        amounts: dict[str, set[int]] = {"pods": {quantities.UNIT}}
        for pod in pods:
            self.names.add(pod.node_name)
            if pod.devices:
                self.devices[pod.devices] = None
            for name, amount in pod.requests:
                amounts.setdefault(name, set()).add(amount)
            for term in (pod.constraints.selector, *(pod.constraints.terms or ())):
                for each in term:
                    self._add(each)
        self.amounts = {name: sorted(each) for name, each in amounts.items()}

    def _add(self, requirement: Requirement) -> None:
        if requirement.is_field:
            self.names.update(requirement.values)
        elif requirement.operator in ("Gt", "Lt"):
            self.comparisons.add(requirement)
        else:
            self.values.setdefault(requirement.key, set()).update(requirement.values)

    def answers(self, node: Node) -> Hashable:
        """Return a value that is equal for nodes on which every pod gets the same verdict."""
        labels = frozenset(
            (key, node.labels[key] if node.labels[key] in self.values[key] else None)
            for key in self.values.keys() & node.labels.keys()
        )
        room = node.capacity and [
            bisect_right(asked, quantities.as_scheduled(name, node.capacity.get(name, 0)))
            for name, asked in self.amounts.items()
        ]
        return (
            frozenset(taint for taint in node.taints if taint.blocks),
            labels,
            tuple([each.matches(node.labels.get(each.key)) for each in self.comparisons]),
            tuple([node.labels.get(key) for key in self.keys]),
            tuple(room),
            tuple([each.fits_empty(node) for each in self.devices]),
            GKE_POOL in node.labels,
            node.name if node.name in self.names else None,
        )


def group_nodes(
    nodes: Sequence[Node], pods: Iterable[NodeRequirements], keys: Iterable[str] = (), *, adds_tolerations: bool
) -> list[NodeGroup]:
    """Group the nodes that the pods cannot tell apart and that agree on the labels in `keys`."""
    questions = _Questions(pods, keys)
    groups: dict[Hashable, list[Node]] = {}
    for node in nodes:
        groups.setdefault(questions.answers(node), []).append(node)
    names = [_pool_name(members) for members in groups.values()]
    uses = Counter([*names, *(node.name for node in nodes)])
    return [
        NodeGroup(
            name if name and uses[name] == 1 else _by_first_node(members), members, adds_tolerations=adds_tolerations
        )
        for name, members in zip(names, groups.values(), strict=True)
    ]


def _pool_name(members: Sequence[Node]) -> str | None:
    for key in POOL_NAME_KEYS:
        if key in members[0].labels:
            names = {node.labels.get(key) for node in members}
            return names.pop() if len(names) == 1 else None
    return None


def _by_first_node(members: Sequence[Node]) -> str:
    return members[0].name + (f"+{len(members) - 1}" if len(members) > 1 else "")
