"""What a pool's description says of the nodes that it can supply."""

from __future__ import annotations

from collections.abc import Mapping

from msgspec import Struct, field

from placer.kube.affinity import OPERATORS, Requirement, Term

Capacity = Mapping[str, int]
"""Quantities by resource, in billionths."""

_INCLUSIVE = {"Gte": ("Gt", -1), "Lte": ("Lt", 1)}
COMPARISONS = ("Gt", "Lt", *_INCLUSIVE)
REQUIREMENT_OPERATORS = (*OPERATORS, *_INCLUSIVE)
"""Karpenter has two more than a pod's affinity."""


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
