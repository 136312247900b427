"""Values that are kept for each node, and counts of pods that are kept for each topology domain."""

from __future__ import annotations

from collections import Counter
from collections.abc import Callable, Collection
from typing import Generic, TypeVar

from placer.simulation.cohorts import Cohort

T = TypeVar("T")

EACH_NODE, WHOLE_CLUSTER = " node", " cluster"
"""Topology keys that no label can have."""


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


class Topology(Column[str | None]):
    """Each node's domain, or None for a node that is in none."""

    def __init__(self, key: str, value_of: Callable[[int], str | None], nodes: int) -> None:
        super().__init__(value_of, nodes)
        self.key = key
        self.sizes = Counter(value for value in self.values if value is not None)
        """How many nodes each domain has."""

    def grow(self) -> None:
        super().grow()
        if (value := self.values[-1]) is not None:
            self.sizes[value] += 1

    def shrink(self) -> None:
        if (value := self.values.pop()) is not None:
            self.sizes[value] -= 1
            if not self.sizes[value]:
                del self.sizes[value]

    @property
    def is_per_node(self) -> bool:
        """Whether no two nodes share a domain."""
        return max(self.sizes.values(), default=1) == 1


class Count:
    """How many pods of some cohorts each domain of a topology has."""

    def __init__(self, topology: Topology, cohorts: Collection[Cohort]) -> None:
        self.topology = topology
        self.domains = topology.values
        self.cohorts = cohorts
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
