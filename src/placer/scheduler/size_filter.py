"""Judge a pod's requests against one empty node."""

from __future__ import annotations

from collections.abc import Iterator, Sequence

from placer.kube.needs import Needs
from placer.kube.quantities import as_scheduled, spell
from placer.kube.taints import Fit
from placer.scheduler.reasons import Filter, Reason
from placer.scheduler.targets import NodeGroup, Shape


def size_reasons(pod: Needs, nodes: Shape | NodeGroup, *, is_one_of_many: bool = False) -> Iterator[Reason]:
    """Say which requests a node cannot meet, or may not, and why a pool may not supply it."""
    if nodes.allocatable("pods") == 0:
        yield Reason(Fit.BLOCKED, Filter.RESOURCE, "the nodes have room for no pods", key="pods", available=0)
    for name, amount in pod.requests:
        if (fit := _fit(name, amount, nodes)) is not Fit.FITS:
            text = _shortage(name, amount, nodes, is_one_of_many=is_one_of_many)
            yield Reason(fit, Filter.RESOURCE, text, key=name, available=nodes.allocatable(name))
    if isinstance(nodes, Shape):
        yield from _supply_reasons(pod, nodes)


def best_shape(pod: Needs, groups: Sequence[tuple[Fit, Sequence[Shape]]]) -> Shape:
    """Return a shape that fits the pod, or else the closest. Each group comes with how its labels fit."""
    best, best_rank = groups[0][1][0], None
    for labels_fit, shapes in groups:
        for shape in shapes:
            own = min([_fit(name, amount, shape) for name, amount in pod.requests], default=Fit.FITS)
            supplied = min([reason.fit for reason in _supply_reasons(pod, shape)], default=Fit.FITS)
            if shape.allocatable("pods") == 0:
                own = Fit.BLOCKED
            if min(own, supplied, labels_fit) is Fit.FITS:
                return shape
            rank = (min(own, supplied, labels_fit), min(own, supplied), -_shortfall(pod, shape), supplied)
            if best_rank is None or rank > best_rank:
                best, best_rank = shape, rank
    return best


def _most(name: str, nodes: Shape | NodeGroup) -> int | None:
    if isinstance(nodes, Shape) and name in nodes.ceiling:
        return nodes.ceiling[name]
    return nodes.allocatable(name)


def _fit(name: str, amount: int, nodes: Shape | NodeGroup) -> Fit:
    least = nodes.allocatable(name)
    if least is not None and amount <= as_scheduled(name, least):
        return Fit.FITS
    most = _most(name, nodes)
    return Fit.UNKNOWN if most is None or amount <= as_scheduled(name, most) else Fit.BLOCKED


def _shortfall(pod: Needs, shape: Shape) -> float:
    """Return the shares of the requests that a shape is not sure to have, added up."""
    return sum(max(0, 1 - (shape.allocatable(name) or 0) / amount) for name, amount in pod.requests if amount > 0)


def _shortage(name: str, amount: int, nodes: Shape | NodeGroup, *, is_one_of_many: bool) -> str:
    least, most = nodes.allocatable(name), _most(name, nodes)
    machine = nodes.machine if isinstance(nodes, Shape) else None
    if least is None:
        if machine and machine.name and not machine.is_listed:
            return f"capacity for {name} is not declared, and placer does not know the type {machine.name}"
        return f"capacity for {name} is not declared"
    asks = f"it requests {name} {spell(amount)}"
    if isinstance(nodes, Shape) and name in nodes.presumed_lacking and name not in nodes.capacity and not machine:
        presumed = "placer takes the pool to have none, as only other pools declare it"
        return f"{asks}, and {presumed} (if it has some, add it to the pool's `capacity`)"
    node = machine.name if machine and machine.name else "a node"
    if is_one_of_many:
        node = f"the closest fit, {machine.name}," if machine and machine.name else "the closest fit"
    if most is None:
        sure = f"is sure to have only {spell(least)}" if least else "may have none"
        return f"{asks}, and {node} {sure}; the pool's `capacity` can say how much it has"
    if least != most and amount <= most:
        return f"{asks}, and {node} has between {spell(least)} and {spell(most)} for pods"
    if least != most:
        return f"{asks}, and {node} has at most {spell(most)}"
    return f"{asks}, and {node} has {spell(most) if most else 'none'}"


def _supply_reasons(pod: Needs, shape: Shape) -> Iterator[Reason]:
    if shape.caveat:
        yield Reason(shape.caveat.fit, Filter.POOL, shape.caveat.text)
    elif shape.untested and pod.requests:
        text = f"placer does not know which instance types meet the pool's requirement on {shape.untested[0]}"
        yield Reason(Fit.UNKNOWN, Filter.POOL, text, key=shape.untested[0])
