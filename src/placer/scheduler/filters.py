"""The scheduler's node filters: taints, selector, required affinity and one node's capacity."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from enum import Enum
from functools import cached_property, lru_cache

from msgspec import Struct
from msgspec.structs import replace

from placer.kube import quantities
from placer.kube.affinity import NODE_NAME, Requirement, Term, by_key, is_satisfiable, passing
from placer.kube.labels import ARCH, GKE_POOL, OS_KEYS
from placer.kube.pod_info import Constraints, NodeRequirements
from placer.kube.quantities import as_scheduled, spell
from placer.kube.taints import CORDON, NO_EXECUTE, NO_SCHEDULE, Fit, Taint, tolerated
from placer.pools.targets import LabelValues, NodeGroup, NodeTemplate, PoolTemplates, Target

_MOST_VALUES = 4


# What the filters answer.


class Filter(Enum):
    """What keeps a pod off. The values of the two label filters are their fields' names."""

    TAINT = "taint"
    SELECTOR = "nodeSelector"
    AFFINITY = "affinity"
    RESOURCE = "resource"
    NODE_NAME = "nodeName"
    POOL = "pool"
    """The pool cannot, or may not, supply such a node."""
    OPERATOR = "operator"
    """Something that the manifest does not show."""


class Reason(Struct, frozen=True):
    """Why a pod is, or may be, kept off some nodes."""

    fit: Fit
    filter: Filter
    text: str
    taint: Taint | None = None
    key: str = ""
    """The label or resource in question."""
    available: int | None = None
    """How much of the resource a node is sure to have. None if its size is not known."""
    instead: LabelValues = ()
    """For a pool of many shapes, the label's values on the shape that suits the pod best."""


class FilterResult(Struct, frozen=True, dict=True):
    """Whether a pod can run on some nodes, and every reason for doubt or refusal."""

    reasons: tuple[Reason, ...]

    @cached_property
    def fit(self) -> Fit:
        """The worst of the reasons."""
        return min((reason.fit for reason in self.reasons), default=Fit.FITS)

    @property
    def deciding(self) -> list[Reason]:
        """The reasons that account for `fit`."""
        fit = self.fit
        return [reason for reason in self.reasons if reason.fit is fit]


# Judge a pod's nodeSelector and required node affinity.


def key_fit(requirements: Sequence[Requirement], nodes: Target) -> Fit:
    """Judge requirements that all look at one label or field."""
    if isinstance(nodes, PoolTemplates):
        return max(key_fit(requirements, shape) for shape in nodes.samples(requirements))
    first = requirements[0]
    values = nodes.values(first.key, is_field=first.is_field)
    if values or (first.is_field and first.key != NODE_NAME):
        return Fit.FITS if passing(requirements, values or ()) else Fit.BLOCKED
    both = [*requirements, *nodes.conditions.get(first.key, ())]
    if not is_satisfiable(both):
        return Fit.BLOCKED
    is_linux = first.key in OS_KEYS and passing(both, ["linux"])
    return Fit.FITS if values is not None or is_linux else Fit.UNKNOWN


def term_fit(requirements: Term, nodes: Target) -> Fit:
    """Judge requirements that must all hold, on one node."""
    groups = by_key(requirements).values()
    shapes = nodes.samples(requirements) if isinstance(nodes, PoolTemplates) else (nodes,)
    return max([min([key_fit(group, shape) for group in groups], default=Fit.FITS) for shape in shapes])


def labels_fit(constraints: Constraints, nodes: Target) -> Fit:
    """Judge a selector and required affinity together."""
    return max([term_fit(each, nodes) for each in constraints.alternatives()], default=Fit.BLOCKED)


def label_reasons(constraints: Constraints, nodes: Target) -> list[Reason]:
    """Say what in a selector and required affinity keeps a pod off, or may."""
    selector = constraints.selector
    reasons = _term_reasons(selector, (), nodes, Filter.SELECTOR)
    if constraints.terms is None:
        return reasons
    # The selector still narrows each term, apart from entries that already failed on their own.
    failed = {reason.key for reason in reasons if reason.fit is Fit.BLOCKED}
    context = tuple(each for each in selector if each.key not in failed)
    outcomes = [
        FilterResult(tuple(_term_reasons(term, context, nodes, Filter.AFFINITY))) for term in constraints.terms if term
    ]
    if not outcomes:
        text = "its required affinity has only empty terms, which match no node"
        return [*reasons, Reason(Fit.BLOCKED, Filter.AFFINITY, text)]
    best = max(outcome.fit for outcome in outcomes)
    if best is not Fit.FITS:
        reasons += (each for outcome in outcomes if outcome.fit is best for each in outcome.deciding)
    return list(dict.fromkeys(reasons))


def _term_reasons(term: Term, context: Term, nodes: Target, field: Filter) -> list[Reason]:
    reasons, extra = [], by_key(context)
    for (key, is_field), own in by_key(term).items():
        group = extra.get((key, is_field), []) + own
        if (fit := key_fit(group, nodes)) is not Fit.FITS:
            text = f"{field.value} needs {_spelled(group)}, {_fact(group, fit, nodes)}"
            reasons.append(Reason(fit, field, text, key=key))
    if isinstance(nodes, PoolTemplates) and all(each.fit is not Fit.BLOCKED for each in reasons):
        reasons += _not_together((*context, *term), nodes, field)
    return reasons


def _not_together(term: Term, pool: PoolTemplates, field: Filter) -> list[Reason]:
    """Give a reason if each requirement holds for some instance type, but none meets them all."""
    varying = tuple(each for each in term if pool.varies(each.key))
    if len(by_key(varying)) < 2 or term_fit(varying, pool) is not Fit.BLOCKED:
        return []
    text = f"{field.value} needs {_spelled(varying)}, and no one instance type of the pool has all of that"
    return [Reason(Fit.BLOCKED, field, text, key=varying[-1].key)]


def _spelled(requirements: Sequence[Requirement]) -> str:
    return " and ".join(map(str, dict.fromkeys(requirements)))


def _fact(requirements: Sequence[Requirement], fit: Fit, nodes: Target) -> str:
    """Say what about the nodes stands against the requirements on one key."""
    first = requirements[0]
    values = nodes.values(first.key, is_field=first.is_field)
    if not is_satisfiable(requirements):
        return "which no node can satisfy"
    if fit is Fit.UNKNOWN:
        return "which the pool does not declare"
    if present := [value for value in values or () if value is not None]:
        shown = present if len(present) <= _MOST_VALUES else [*present[:_MOST_VALUES], "..."]
        return f"but the nodes have {', '.join(shown)}"
    if not values and first.key in nodes.conditions:
        return "which the pool's nodes cannot have"
    return "but the nodes lack that label"


# Judge a pod's requests against one empty node.


def size_reasons(
    pod: NodeRequirements, nodes: NodeTemplate | NodeGroup, *, is_one_of_many: bool = False
) -> Iterator[Reason]:
    """Say which requests a node cannot meet, or may not, and why a pool may not supply it."""
    if nodes.allocatable("pods") == 0:
        yield Reason(Fit.BLOCKED, Filter.RESOURCE, "the nodes have room for no pods", key="pods", available=0)
    for name, amount in pod.requests:
        if (fit := _fit(name, amount, nodes)) is not Fit.FITS:
            text = _shortage(name, amount, nodes, is_one_of_many=is_one_of_many)
            yield Reason(fit, Filter.RESOURCE, text, key=name, available=nodes.allocatable(name))
    if isinstance(nodes, NodeTemplate):
        yield from _supply_reasons(pod, nodes)


def best_shape(pod: NodeRequirements, groups: Sequence[tuple[Fit, Sequence[NodeTemplate]]]) -> NodeTemplate:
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


def _most(name: str, nodes: NodeTemplate | NodeGroup) -> int | None:
    if isinstance(nodes, NodeTemplate) and name in nodes.ceiling:
        return nodes.ceiling[name]
    return nodes.allocatable(name)


def _fit(name: str, amount: int, nodes: NodeTemplate | NodeGroup) -> Fit:
    least = nodes.allocatable(name)
    if least is not None and amount <= as_scheduled(name, least):
        return Fit.FITS
    most = _most(name, nodes)
    return Fit.UNKNOWN if most is None or amount <= as_scheduled(name, most) else Fit.BLOCKED


def _shortfall(pod: NodeRequirements, shape: NodeTemplate) -> float:
    """Return the shares of the requests that a shape is not sure to have, added up."""
    return sum(max(0, 1 - (shape.allocatable(name) or 0) / amount) for name, amount in pod.requests if amount > 0)


def _shortage(name: str, amount: int, nodes: NodeTemplate | NodeGroup, *, is_one_of_many: bool) -> str:
    least, most = nodes.allocatable(name), _most(name, nodes)
    machine = nodes.machine if isinstance(nodes, NodeTemplate) else None
    if least is None:
        if machine and machine.name and not machine.is_listed:
            return f"capacity for {name} is not declared, and placer does not know the type {machine.name}"
        return f"capacity for {name} is not declared"
    asks = f"it requests {name} {spell(amount)}"
    if (
        isinstance(nodes, NodeTemplate)
        and name in nodes.presumed_lacking
        and name not in nodes.capacity
        and not machine
    ):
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


def _supply_reasons(pod: NodeRequirements, shape: NodeTemplate) -> Iterator[Reason]:
    if shape.caveat:
        yield Reason(shape.caveat.fit, Filter.POOL, shape.caveat.text)
    elif shape.untested and pod.requests:
        text = f"placer does not know which instance types meet the pool's requirement on {shape.untested[0]}"
        yield Reason(Fit.UNKNOWN, Filter.POOL, text, key=shape.untested[0])


def judge(pod: NodeRequirements, nodes: Target) -> FilterResult:
    """Run every filter. A pool of many shapes is judged by the one that suits the pod best."""

    shared = (*_node_name(pod, nodes), *_taints(pod, nodes))
    if not isinstance(nodes, PoolTemplates):
        return FilterResult((*shared, *label_reasons(pod.constraints, nodes), *size_reasons(pod, nodes)))
    selected = _selected(pod.constraints, nodes)
    shape = best_shape(pod, selected or [(Fit.BLOCKED, nodes.shapes)])
    reasons = label_reasons(pod.constraints, shape if selected else nodes)
    labels = [replace(each, instead=shape.values(each.key) or ()) for each in reasons]
    return FilterResult((*shared, *labels, *size_reasons(pod, shape, is_one_of_many=len(nodes.shapes) > 1)))


@lru_cache(256)
def _selected(constraints: Constraints, pool: PoolTemplates) -> list[tuple[Fit, list[NodeTemplate]]]:
    """Return the groups of a pool's shapes that a selector and affinity do not rule out."""
    groups = pool.alike([each for term in constraints.alternatives() for each in term])
    fits = [(labels_fit(constraints, shapes[0]), shapes) for shapes in groups]
    return [(fit, shapes) for fit, shapes in fits if fit is not Fit.BLOCKED]


def _node_name(pod: NodeRequirements, nodes: Target) -> Iterator[Reason]:
    names = nodes.values(NODE_NAME, is_field=True)
    if pod.node_name and pod.node_name not in (names or ()):
        fit = Fit.UNKNOWN if names is None else Fit.BLOCKED
        yield Reason(fit, Filter.NODE_NAME, f"nodeName ties it to {pod.node_name}")


def _taints(pod: NodeRequirements, nodes: Target) -> Iterator[Reason]:
    for taint in nodes.taints:
        # A pod with nodeName skips the scheduler, and the kubelet heeds NoExecute alone.
        if not taint.blocks or (pod.node_name and taint.effect != NO_EXECUTE):
            continue
        fit = tolerated(taint, pod.tolerations)
        if fit is not Fit.FITS and _is_tolerated_for_it(pod, taint, nodes):
            continue
        if fit is Fit.BLOCKED:
            text = "the nodes are cordoned" if taint == CORDON else f"taint {taint} is not tolerated"
            yield Reason(fit, Filter.TAINT, text, taint)
        elif fit is Fit.UNKNOWN:
            text = f"its toleration may not cover taint {taint}"
            yield Reason(fit, Filter.TAINT, text, taint)


def _is_tolerated_for_it(pod: NodeRequirements, taint: Taint, nodes: Target) -> bool:
    """Admission adds a toleration for each extended resource that a pod requests, and on GKE one for Arm."""
    if pod.is_admitted or taint.effect != NO_SCHEDULE:
        return False
    if taint.key == ARCH:
        return any(nodes.labels.get(GKE_POOL, ())) and pod.constraints.implies(ARCH, "arm64")
    return nodes.adds_tolerations and quantities.is_extended(taint.key) and taint.key in dict(pod.requests)


# A pod's verdicts on all the targets.


class FilterResults(dict[str, FilterResult]):
    """By the target's name."""

    @property
    def fit(self) -> Fit:
        """The best of them."""
        return max((verdict.fit for verdict in self.values()), default=Fit.UNKNOWN)

    def names(self, fit: Fit) -> list[str]:
        """Return the targets with one verdict."""
        return [name for name, verdict in self.items() if verdict.fit is fit]
