"""Which pods are on which nodes. Every change can be taken back."""

from __future__ import annotations

from collections import Counter
from collections.abc import Callable, Collection, Hashable, Iterable, Iterator, Sequence
from contextlib import contextmanager
from functools import cached_property, partial
from typing import Any, Generic, TypeVar

from placer.kube import quantities
from placer.kube.nodes import Node
from placer.kube.pod_info import PodTerm
from placer.kube.requests import BY_DEVICE_CLASS
from placer.scheduler.accelerator_nodes import has_accelerator
from placer.scheduler.cluster_state import PODS, ClusterState, PodSet

T = TypeVar("T")
EACH_NODE, WHOLE_CLUSTER = " node", " cluster"
"""Topology keys that no label can have."""
UNLIMITED = 10**40
"""Stands for an amount that is not known, or has no bound."""
_USUAL_PODS = 110 * quantities.UNIT


class Column(Generic[T]):
    """One value for each node, which follows as nodes are added and taken back."""

    def __init__(self, value_of: Callable[[int], T], nodes: int) -> None:
        self._value_of = value_of
        self.values = list(map(value_of, range(nodes)))

    def grow(self) -> None:
        """Take in the newest node."""
        self.values.append(self._value_of(len(self.values)))

    def shrink(self) -> None:
        """Forget the newest node."""
        self.values.pop()

    def hide(self, node: int) -> None:
        """Note that one of the cluster's nodes is taken away."""

    def show(self, node: int) -> None:
        """Note that it is back."""


class Masked(Column[T]):
    """A column in which a node that is taken away has a value of its own."""

    def __init__(self, value_of: Callable[[int], T], nodes: int, gone: T) -> None:
        super().__init__(value_of, nodes)
        self._gone = gone

    def hide(self, node: int) -> None:
        self.values[node] = self._gone

    def show(self, node: int) -> None:
        self.values[node] = self._value_of(node)


class Topology(Column[str | None]):
    """Each node's domain, or None for a node that is in none."""

    def __init__(self, key: str, value_of: Callable[[int], str | None], nodes: int) -> None:
        super().__init__(value_of, nodes)
        self.key = key
        self.sizes = Counter(value for value in self.values if value is not None)
        """How many nodes each domain has."""
        self._largest: int | None = None

    def grow(self) -> None:
        super().grow()
        self._resize(self.values[-1], 1)

    def shrink(self) -> None:
        self._resize(self.values.pop(), -1)

    def hide(self, node: int) -> None:
        self._resize(self.values[node], -1)
        self.values[node] = None

    def show(self, node: int) -> None:
        self.values[node] = self._value_of(node)
        self._resize(self.values[node], 1)

    def _resize(self, value: str | None, change: int) -> None:
        if value is not None:
            self._largest = None
            self.sizes[value] += change
            if not self.sizes[value]:
                del self.sizes[value]

    @property
    def is_per_node(self) -> bool:
        """Whether no two nodes share a domain."""
        if self._largest is None:
            self._largest = max(self.sizes.values(), default=1)
        return self._largest == 1


class Count:
    """How many pods of some pod sets each domain of a topology has."""

    def __init__(self, topology: Topology, pod_sets: Collection[PodSet]) -> None:
        self.topology = topology
        self.domains = topology.values
        self.pod_sets = pod_sets
        self.pods: dict[str | None, int] = {}
        """A domain without any is left out."""
        self._fewest: int | None = None

    def add(self, node: int, number: int) -> None:
        """Count more pods on a node, or fewer if the number is negative."""
        if (domain := self.domains[node]) is None:
            return
        self._fewest = None
        if total := self.pods.get(domain, 0) + number:
            self.pods[domain] = total
        else:
            del self.pods[domain]

    def at(self, node: int) -> int:
        """Return how many are in a node's domain."""
        return self.pods.get(self.domains[node], 0)

    def fewest(self) -> int:
        """Return how many the emptiest domain has."""
        if len(self.pods) < len(self.topology.sizes):
            return 0
        if self._fewest is None:
            self._fewest = min(self.pods.values(), default=0)
        return self._fewest


C = TypeVar("C", bound=Column[Any])


class SchedulerCache:
    """The cluster during a simulation. Nodes are known by their place in `nodes`."""

    def __init__(self, cluster_state: ClusterState, nodes: Sequence[Node], newcomers: Iterable[PodSet]) -> None:
        self.cluster_state = cluster_state
        self.nodes = list(nodes)
        self.real = len(nodes)
        """How many of the nodes the cluster has. Those after them are added by pools."""
        self.index = {node.name: place for place, node in enumerate(nodes)}
        self.places = dict(self.index)
        """Those of the cluster's nodes, even while they are hidden."""
        self.hidden: list[int] = []
        self.changed: set[int] = set()
        """The nodes whose pods may differ from those at the start. Whoever rewinds to the start may clear it."""
        self.newcomers = list(dict.fromkeys(each for each in newcomers if each.template))
        """The pod sets that the cluster does not have."""
        self.pods = [dict(cluster_state.tenants.get(node.name, ())) for node in nodes]
        self.stamps = [0] * len(nodes)
        """For each node, a number that changes whenever its pods do."""
        self.freed: list[int] = []
        """The nodes that have lost a pod or been added, in order."""
        self.generation = 0
        """A number that changes whenever a node is taken back."""
        self.work = 0
        """Roughly how many times a pod has been tried on a node."""
        self._nodes_of: dict[PodSet, dict[int, int]] = {}
        self._columns: dict[Hashable, Column[Any]] = {}
        self._shared: dict[type, Any] = {}
        self._counts: dict[Hashable, Count] = {}
        self._watchers: dict[PodSet, list[Count]] = {}
        self._undo: list[Callable[[], object]] = []

    def column(self, key: Hashable, make: Callable[[], C]) -> C:
        """Return the column that is kept under a key, making it the first time."""
        if key not in self._columns:
            column = make()
            self._columns[key] = column
            for node in self.hidden:
                column.hide(node)
            self.work += len(self.nodes) // 4
        found: C = self._columns[key]  # type: ignore[assignment]
        return found

    @property
    def accelerated(self) -> list[bool]:
        """Whether each node has an accelerator."""
        return self.column(
            has_accelerator, lambda: Column(lambda node: has_accelerator(self.nodes[node]), len(self.nodes))
        ).values

    def shared(self, kind: type[T], make: Callable[[], T]) -> T:
        """Return the state that a plugin keeps for all pods, making it the first time."""
        if kind not in self._shared:
            self._shared[kind] = make()
        found: T = self._shared[kind]
        return found

    def allocatable(self, node: int, resource: str) -> int:
        """Return how much of a resource a node has."""
        capacity, name = self.nodes[node].capacity, resource.strip()
        if name in capacity:
            return quantities.as_scheduled(name, capacity[name])
        if capacity and node < self.real and not name.startswith(BY_DEVICE_CLASS):
            return 0
        return _USUAL_PODS if name == PODS else UNLIMITED

    def sizes(self, resource: str) -> list[int]:
        """Return how much of a resource each node has."""
        if (column := self._columns.get(key := (Column, resource.strip()))) is None:
            column = self.column(key, lambda: Column(lambda node: self.allocatable(node, resource), len(self.nodes)))
        return column.values

    def free(self, resource: str) -> list[int]:
        """Return how much of a resource is left on each node."""
        column = self._columns.get(resource)
        if column is None:
            used = self.cluster_state.used(resource)

            def left(node: int) -> int:
                return self.allocatable(node, resource) - used.get(self.nodes[node].name, 0)

            column = self.column(resource, lambda: Column(left, len(self.nodes)))
        return column.values

    def domain(self, node: int, key: str) -> str | None:
        """Return a node's value for a topology key."""
        if key == EACH_NODE:
            return self.nodes[node].name
        return "" if key == WHOLE_CLUSTER else self.nodes[node].labels.get(key)

    def topology(self, key: str) -> Topology:
        """Return all nodes' values for a topology key."""
        return self.column((Topology, key), lambda: Topology(key, lambda node: self.domain(node, key), len(self.nodes)))

    def selected_by(self, term: PodTerm, own_namespace: str) -> list[PodSet]:
        """Return the pod sets, old and new, that a term of a pod in some namespace selects."""
        return [
            *self.cluster_state.about(term, own_namespace),
            *(each for each in self.newcomers if self.cluster_state.is_about(term, own_namespace, each)),
        ]

    @cached_property
    def labels(self) -> set[str]:
        """Each label that one of the cluster's nodes has."""
        return set().union(*(node.labels for node in self.nodes[: self.real]))

    def count(self, topology: Topology, pod_sets: Iterable[PodSet]) -> Count:
        """Return a count of some pod sets' pods, which is kept up to date from now on."""
        members = dict.fromkeys(pod_sets)
        key = (topology, frozenset(members))
        if key not in self._counts:
            count = self._counts[key] = Count(topology, members)
            for pod_set in members:
                self._watchers.setdefault(pod_set, []).append(count)
                for node, number in self.nodes_of(pod_set).items():
                    count.add(node, number)
        return self._counts[key]

    def nodes_of(self, pod_set: PodSet) -> dict[int, int]:
        """Return how many of a pod set's pods each node has."""
        if pod_set not in self._nodes_of:
            nodes = (self.index.get(each.node) for each in pod_set.members)
            self._nodes_of[pod_set] = {node: self.pods[node][pod_set] for node in nodes if node is not None}
        return self._nodes_of[pod_set]

    def add(self, pod_set: PodSet, node: int, number: int = 1) -> None:
        """Put pods on a node, or take them off if the number is negative."""
        self._add(pod_set, node, number)
        self._undo.append(partial(self._add, pod_set, node, -number))

    def _add(self, pod_set: PodSet, node: int, number: int) -> None:
        nodes_of = self.nodes_of(pod_set)
        if total := nodes_of.get(node, 0) + number:
            nodes_of[node] = self.pods[node][pod_set] = total
        else:
            del nodes_of[node], self.pods[node][pod_set]
        for resource, amount in pod_set.takes.items():
            self.free(resource)[node] -= amount * number
        for count in self._watchers.get(pod_set, ()):
            count.add(node, number)
        self.stamps[node] += 1
        self.changed.add(node)
        self.work += 1
        if number < 0:
            self.freed.append(node)

    def add_node(self, node: Node) -> int:
        """Add an empty node, and return its place."""
        place = self.index[node.name] = len(self.nodes)
        self.nodes.append(node)
        self.pods.append({})
        self.stamps.append(0)
        # A column is made after those that it reads, so this order is safe.
        for column in list(self._columns.values()):
            column.grow()
        self.freed.append(place)
        self.work += len(self._columns)
        self._undo.append(self._pop_node)
        return place

    def hide(self, node: int) -> None:
        """Take one of the cluster's nodes away, with its pods."""
        for pod_set, number in list(self.pods[node].items()):
            self.add(pod_set, node, -number)
        del self.index[self.nodes[node].name]
        self.hidden.append(node)
        self.changed.add(node)
        for column in self._columns.values():
            column.hide(node)
        self._undo.append(self._show)

    def _show(self) -> None:
        node = self.hidden.pop()
        self.index[self.nodes[node].name] = node
        for column in self._columns.values():
            column.show(node)

    def _pop_node(self) -> None:
        del self.index[self.nodes.pop().name]
        self.pods.pop()
        self.stamps.pop()
        self.generation += 1
        for column in self._columns.values():
            column.shrink()

    def assign(self, mapping: dict[Any, Any], key: Hashable, value: Any) -> None:
        """Set an entry of any map, so that `rewind` takes it back too."""
        had = key in mapping
        self._undo.append(partial(mapping.__setitem__, key, mapping[key]) if had else partial(mapping.pop, key))
        mapping[key] = value

    def mark(self) -> int:
        """Return a point to rewind to."""
        return len(self._undo)

    def rewind(self, mark: int) -> None:
        """Take back every change since a mark."""
        while len(self._undo) > mark:
            self._undo.pop()()

    @contextmanager
    def trying(self) -> Iterator[None]:
        """Take back every change that is made within."""
        mark = self.mark()
        try:
            yield
        finally:
            self.rewind(mark)
