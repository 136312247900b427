"""What a pool's description says of the nodes that it can supply."""

from __future__ import annotations

from collections.abc import Mapping

from msgspec import Struct, field

from placer.kube import quantities
from placer.kube.affinity import OPERATORS, Requirement, Term

Capacity = Mapping[str, int]
"""Quantities by resource, in billionths."""

_INCLUSIVE = {"Gte": ("Gt", -1), "Lte": ("Lt", 1)}
COMPARISONS = ("Gt", "Lt", *_INCLUSIVE)
REQUIREMENT_OPERATORS = (*OPERATORS, *_INCLUSIVE)
"""Karpenter has two more than a pod's affinity."""


_GIB = 2**30 * quantities.UNIT


class Kubelet(Struct, frozen=True, kw_only=True):
    """The kubelet's settings that change what a node has for pods. What is left out is as the cloud sets it."""

    max_pods: int | None = None
    pods_per_core: int | None = None
    kube_reserved: Capacity = field(default_factory=dict)
    system_reserved: Capacity = field(default_factory=dict)
    eviction_hard: Mapping[str, str] = field(default_factory=dict)
    """A quantity or a percentage, by signal."""

    def threshold(self, signal: str, whole: int, usual: str) -> int:
        """Return how much of a whole the kubelet keeps free. 100% turns a threshold off."""
        text = self.eviction_hard.get(signal, usual)
        amount = quantities.parse(text.removesuffix("%")) or 0
        hundred = 100 * quantities.UNIT
        return whole * (amount % hundred) // hundred if text.endswith("%") else amount

    def left_of_disk(self, size: int) -> int:
        """Return the ephemeral storage that a disk leaves for pods, in whole bytes."""
        reserved = self.kube_reserved.get("ephemeral-storage", _GIB) + self.system_reserved.get("ephemeral-storage", 0)
        left = max(0, size - reserved - self.threshold("nodefs.available", size, "10%"))
        return left - left % quantities.UNIT


class Supply(Struct, frozen=True, kw_only=True):
    """The sizes of a pool's nodes, what new ones are like, and how many there may be."""

    instance_types: tuple[str, ...] = ()
    """Names or globs."""
    capacities: tuple[Capacity, ...] = ()
    """One holds for every instance type. Several are one shape each, and go with the types in order."""
    requirements: Term | None = None
    """If there are any, even an empty list, a custom label that the pool does not define is absent."""
    min_nodes: int | None = None
    max_nodes: int | None = None
    limits: Capacity = field(default_factory=dict)
    min_values: Mapping[str, int] = field(default_factory=dict)
    """For some labels, how many values must be left to choose from before a node is added."""
    kubelet: Kubelet | None = None
    """None if its settings are not known."""

    @property
    def is_autoscaled(self) -> bool:
        """Whether the pool adds a node for a pod that needs one."""
        if self.max_nodes is not None:
            return self.max_nodes > (self.min_nodes or 0)
        return self.min_nodes is not None or self.requirements is not None or bool(self.limits)

    def conditions(self) -> dict[str, Term]:
        """Return the requirements on each label, in the operators that pods have too."""
        found: dict[str, list[Requirement]] = {}
        for each in self.requirements or ():
            found.setdefault(each.key, []).append(_exclusive(each))
        return {key: tuple(own) for key, own in found.items()}


def _exclusive(requirement: Requirement) -> Requirement:
    if requirement.operator not in _INCLUSIVE:
        return requirement
    operator, step = _INCLUSIVE[requirement.operator]
    return Requirement(requirement.key, operator, (str(int(requirement.values[0]) + step),))
