"""The shapes of real nodes, as a pool lists them."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import replace

from placer.kube import labels
from placer.kube.nodes import Node
from placer.scheduler.instances import table
from placer.scheduler.supply import Amounts, Supply


def of_nodes(nodes: Sequence[Node]) -> Supply:
    """Return each real shape that no other contains, with its instance type if placer knows them all."""
    by_type = _by_type(nodes)
    if not all(table.lookup(name).is_listed for name in by_type):
        return Supply(capacities=_largest(nodes))
    return _paired({name: _of_type(name, members) for name, members in by_type.items()})


def added_to(supply: Supply, nodes: Sequence[Node]) -> Supply:
    """Return what a pool's definition says that it supplies, with the real sizes of the types that it runs now."""
    if supply.requirements is not None:
        return supply
    if not supply.instance_types:
        real = of_nodes(nodes)
        return replace(supply, instance_types=real.instance_types, capacities=real.capacities or supply.capacities)
    declared = supply.capacities[0] if supply.capacities else {}
    shapes: dict[str, tuple[Amounts, ...]] = dict.fromkeys(supply.instance_types, (declared,))
    spelled = {name.lower(): name for name in shapes}
    for name, members in _by_type(nodes).items():
        # Nodes that do not say what they are can only be of a pool's one type.
        own = name or (supply.instance_types[0] if len(spelled) == 1 else "")
        if own and any(node.capacity for node in members):
            shapes[spelled.get(own.lower(), own)] = _of_type(own, members)
    real = _paired(shapes)
    return replace(supply, instance_types=real.instance_types, capacities=real.capacities)


def _by_type(nodes: Sequence[Node]) -> dict[str, list[Node]]:
    found: dict[str, list[Node]] = {}
    for node in nodes:
        found.setdefault(node.labels.get(labels.INSTANCE_TYPE, ""), []).append(node)
    return found


def _of_type(name: str, nodes: Sequence[Node]) -> tuple[Amounts, ...]:
    """A device that the type has and the nodes do not offer, as no plugin runs, is written as zero."""
    unoffered = {resource: 0 for resource, number in table.lookup(name).devices.items() if number and "gpu" in resource}
    return tuple(
        {**capacity, **{key: 0 for key in unoffered if key not in capacity}} for capacity in _largest(nodes)
    ) or ({},)


def _paired(shapes: dict[str, tuple[Amounts, ...]]) -> Supply:
    capacities = tuple(capacity for own in shapes.values() for capacity in own)
    names = tuple(name for name, own in shapes.items() for _ in own)
    return Supply(instance_types=names, capacities=capacities if any(capacities) else ())


def _largest(nodes: Sequence[Node]) -> tuple[Amounts, ...]:
    """Return the nodes' capacities, less those that another has as much of in every resource."""
    distinct = {
        tuple(
            sorted(
                (name, amount)
                for name, amount in node.capacity.items()
                if amount and not name.startswith("attachable-")
            )
        )
        for node in nodes
    }
    kept: list[Amounts] = []
    # One that contains another has the greater total, so it comes first.
    for shape in sorted(filter(None, distinct), key=lambda shape: (-sum(amount for _, amount in shape), shape)):
        if not any(all(other.get(name, 0) >= amount for name, amount in shape) for other in kept):
            kept.append(dict(shape))
    return tuple(kept)
