"""Real nodes, and the groups of them that some pods cannot tell apart."""

from __future__ import annotations

from bisect import bisect_right
from collections import Counter
from collections.abc import Hashable, Iterable, Sequence
from functools import lru_cache
from typing import Any

from placer.diagnostics.errors import FieldError
from placer.diagnostics.locations import Route, dotted
from placer.kube import quantities
from placer.kube.affinity import Requirement
from placer.kube.labels import GKE_POOL, POOL_NAME_KEYS
from placer.kube.objects import identify
from placer.kube.paths import EACH_ITEM, as_map, as_text, find, get, wrong_type
from placer.kube.pods import Pod
from placer.kube.taints import CORDON, Taint, parse_effect
from placer.scheduler.filters import NodeSet, Values


def read_node(data: dict[str, Any]) -> NodeSet:
    """Read a Node object as a set of one."""
    name = identify(data).name.strip()
    if not name:
        raise FieldError("this node has no metadata.name; use the output of `kubectl get nodes -o json`")
    labels = {key: (as_text(value).strip(),) for (*_, key), value in _entries(data, "metadata", "labels")}
    taints = [_taint(route, each) for route, each in find(data, ("spec", "taints", EACH_ITEM), strict=True)]
    if as_text(get(data, ("spec", "unschedulable"))).lower() in ("true", "yes", "on") and CORDON not in taints:
        taints.append(CORDON)
    capacity = {}
    for route, value in _entries(data, "status", "allocatable") or _entries(data, "status", "capacity"):
        if (amount := _amount(as_text(value) or "0")) is None:
            raise FieldError(f"{dotted(route)} is not a quantity; {quantities.ADVICE}", route)
        capacity[route[-1]] = amount
    return NodeSet(name, labels, tuple(taints), capacity, (name,))


_amount = lru_cache(1024)(quantities.parse)


def _entries(data: dict[str, Any], section: str, name: str) -> list[tuple[tuple[str, ...], Any]]:
    value = get(data, (section, name))
    if value and not isinstance(value, dict):
        raise wrong_type((section, name), value, dict)
    return [((section, name, key), each) for key, each in as_map(value).items()]


def _taint(route: Route, data: Any) -> Taint:
    if not isinstance(data, dict):
        raise wrong_type(route, data, dict)
    key, value, effect = (as_text(data.get(part)).strip() for part in ("key", "value", "effect"))
    try:
        if not (key and effect):
            raise FieldError("a node's taint needs a key and an effect")
        return Taint(key, value, parse_effect(effect))
    except FieldError as error:
        raise FieldError(f"{dotted(route)}: {error.message}", route) from None


def label_of(node: NodeSet, key: str) -> str | None:
    """Return one node's value for a label."""
    return node.labels.get(key, (None,))[0]


def merge(name: str, members: Sequence[NodeSet]) -> NodeSet:
    """Describe nodes with the same taints as one set, with the capacity of the largest."""
    keys = dict.fromkeys(key for node in members for key in node.labels)
    labels: dict[str, Values] = {key: tuple(dict.fromkeys(label_of(node, key) for node in members)) for key in keys}
    capacity: dict[str, int] = {}
    for node in members:
        for resource, amount in node.capacity.items():
            capacity[resource] = max(amount, capacity.get(resource, 0))
    return NodeSet(name, labels, members[0].taints, capacity, tuple(node.name for node in members))


class _Questions:
    """All that some pods ask of a node."""

    def __init__(self, pods: Iterable[Pod], keys: Iterable[str]) -> None:
        self.values: dict[str, set[str]] = {}
        self.comparisons: set[Requirement] = set()
        self.names: set[str] = set()
        self.keys = tuple(keys)
        amounts: dict[str, set[int]] = {"pods": {quantities.UNIT}}
        for pod in pods:
            self.names.add(pod.node_name)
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

    def answers(self, node: NodeSet) -> Hashable:
        """Return a value that is equal for nodes on which every pod gets the same verdict."""
        labels = frozenset(
            (key, value if value in self.values[key] else None)
            for key in self.values.keys() & node.labels.keys()
            for value in node.labels[key]
        )
        room = node.capacity and [
            bisect_right(asked, quantities.as_scheduled(name, node.capacity.get(name, 0)))
            for name, asked in self.amounts.items()
        ]
        return (
            frozenset(taint for taint in node.taints if taint.blocks),
            labels,
            tuple([each.matches(label_of(node, each.key)) for each in self.comparisons]),
            tuple([label_of(node, key) for key in self.keys]),
            tuple(room),
            GKE_POOL in node.labels,
            node.name if node.name in self.names else None,
        )


def group(nodes: Sequence[NodeSet], pods: Iterable[Pod], keys: Iterable[str] = ()) -> list[NodeSet]:
    """Group the nodes that the pods cannot tell apart and that agree on the labels in `keys`."""
    questions = _Questions(pods, keys)
    groups: dict[Hashable, list[NodeSet]] = {}
    for node in nodes:
        groups.setdefault(questions.answers(node), []).append(node)
    names = [_pool_name(members) for members in groups.values()]
    uses = Counter([*names, *(node.name for node in nodes)])
    return [
        merge(name if name and uses[name] == 1 else _by_first_node(members), members)
        for name, members in zip(names, groups.values(), strict=True)
    ]


def _pool_name(members: Sequence[NodeSet]) -> str | None:
    for key in POOL_NAME_KEYS:
        if key in members[0].labels:
            names = {label_of(node, key) for node in members}
            return names.pop() if len(names) == 1 else None
    return None


def _by_first_node(members: Sequence[NodeSet]) -> str:
    return members[0].name + (f"+{len(members) - 1}" if len(members) > 1 else "")
