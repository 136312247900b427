"""A node's labels must meet a pod's nodeSelector and required node affinity."""

from __future__ import annotations

from collections.abc import Callable, Container, Hashable, Iterator, Sequence
from difflib import SequenceMatcher
from functools import lru_cache
from typing import TYPE_CHECKING

from msgspec.structs import replace

from placer.core.locations import Route, dotted
from placer.core.words import meant
from placer.kube.affinity import NODE_NAME, REQUIRED, TERMS, Requirement, Term, by_key, is_satisfiable, passing
from placer.kube.labels import OS_KEYS, PLATFORM_KEYS
from placer.kube.nodes import Node
from placer.kube.pod_info import Constraints, NodeRequirements, own_tolerations
from placer.kube.pod_spec_paths import AFFINITY, SELECTOR, TOLERATIONS
from placer.kube.taints import Fit
from placer.kube.workloads import Workload
from placer.pools.targets import NodeGroup, NodeTemplate, PoolTemplates, Target
from placer.scheduler.framework import NodePlugin
from placer.scheduler.reasons import Cause, Cost, FilterResult, Reason

if TYPE_CHECKING:
    from placer.scheduler.fixes import Steps

_MOST_VALUES = 4
_MOST_COMPARED = 100
_RENAMED = {
    "node-role.kubernetes.io/master": "node-role.kubernetes.io/control-plane",
    "beta.kubernetes.io/os": "kubernetes.io/os",
    "beta.kubernetes.io/arch": "kubernetes.io/arch",
    "beta.kubernetes.io/instance-type": "node.kubernetes.io/instance-type",
    "failure-domain.beta.kubernetes.io/zone": "topology.kubernetes.io/zone",
    "failure-domain.beta.kubernetes.io/region": "topology.kubernetes.io/region",
    "karpenter.sh/provisioner-name": "karpenter.sh/nodepool",
}


class NodeAffinity(NodePlugin):
    """Compares a selector and required affinity with labels."""

    fields = (SELECTOR, AFFINITY)

    def judge(self, pod: NodeRequirements, nodes: Target, template: NodeTemplate | NodeGroup) -> list[Reason]:
        if not isinstance(nodes, PoolTemplates):
            return label_reasons(pod.constraints, nodes)
        reasons = label_reasons(pod.constraints, template if selected(pod.constraints, nodes) else nodes)
        return [replace(each, instead=template.values(each.key) or each.instead) for each in reasons]

    def fix(self, reasons: Sequence[Reason], nodes: Target, steps: Steps) -> None:
        for reason in reasons:
            _relabel(reason, steps)

    def gap(self, pod: NodeRequirements, reason: Reason) -> float:
        return 1 - _closest_value(pod.constraints, reason)[0]

    def likeness(self, pod: NodeRequirements) -> Callable[[Node], Hashable] | None:
        names: set[str] = set()
        listed: dict[str, set[str]] = {}
        exact: list[str] = []
        for each in _requirements(pod.constraints):
            if each.is_field:
                names.update(each.values)
            elif each.operator in ("Gt", "Lt") or each.key in PLATFORM_KEYS:
                exact.append(each.key)
            else:
                listed.setdefault(each.key, set()).update(each.values)

        def of(node: Node) -> Hashable:
            labels = node.labels
            return (
                node.name in names and node.name,
                *[labels[key] if labels.get(key) in values else key in labels for key, values in listed.items()],
                *map(labels.get, exact),
            )

        return of if names or listed or exact else None


# The test.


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
    reasons = _term_reasons(selector, (), nodes, SELECTOR)
    if constraints.terms is None:
        return reasons
    # The selector still narrows each term, apart from entries that already failed on their own.
    failed = {reason.key for reason in reasons if reason.fit is Fit.BLOCKED}
    context = tuple(each for each in selector if each.key not in failed)
    outcomes = [
        FilterResult(tuple(_term_reasons(term, context, nodes, AFFINITY))) for term in constraints.terms if term
    ]
    if not outcomes:
        text = "its required affinity has only empty terms, which match no node"
        return [*reasons, Reason(Cause.SELECTOR, text, cost=Cost.AFFINITY, field=AFFINITY)]
    best = max(outcome.fit for outcome in outcomes)
    if best is not Fit.FITS:
        reasons += (each for outcome in outcomes if outcome.fit is best for each in outcome.deciding)
    return list(dict.fromkeys(reasons))


def _term_reasons(term: Term, context: Term, nodes: Target, field: str) -> list[Reason]:
    reasons, extra = [], by_key(context)
    for (key, is_field), own in by_key(term).items():
        group = extra.get((key, is_field), []) + own
        if (fit := key_fit(group, nodes)) is not Fit.FITS:
            text = f"{field} needs {_spelled(group)}, {_fact(group, fit, nodes)}"
            reasons.append(_reason(group, nodes, text, fit, field))
    if isinstance(nodes, PoolTemplates) and all(each.fit is not Fit.BLOCKED for each in reasons):
        reasons += _not_together((*context, *term), nodes, field)
    return reasons


def _not_together(term: Term, pool: PoolTemplates, field: str) -> list[Reason]:
    """Give a reason if each requirement holds for some instance type, but none meets them all."""
    varying = tuple(each for each in term if pool.varies(each.key))
    if len(by_key(varying)) < 2 or term_fit(varying, pool) is not Fit.BLOCKED:
        return []
    text = f"{field} needs {_spelled(varying)}, and no one instance type of the pool has all of that"
    return [_reason(varying[-1:], pool, text, Fit.BLOCKED, field)]


def _reason(requirements: Sequence[Requirement], nodes: Target, message: str, fit: Fit, field: str) -> Reason:
    key = requirements[0].key
    values = nodes.values(key) or ()
    cost = Cost.SELECTOR if field == SELECTOR else Cost.AFFINITY
    if key in PLATFORM_KEYS:
        # Unless the value is a slip for one that the nodes have, the pod's images would not run there.
        real = [value for value in values if value]
        if not any(meant(value, real) for each in requirements for value in each.values):
            cost = Cost.OTHER_PLATFORM
    return Reason(Cause.SELECTOR, message, fit=fit, cost=cost, field=field, key=key, instead=values)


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


@lru_cache(256)
def selected(constraints: Constraints, pool: PoolTemplates) -> list[tuple[Fit, list[NodeTemplate]]]:
    """Return the groups of a pool's shapes that a selector and affinity do not rule out."""
    groups = pool.alike([each for term in constraints.alternatives() for each in term])
    fits = [(labels_fit(constraints, shapes[0]), shapes) for shapes in groups]
    return [(fit, shapes) for fit, shapes in fits if fit is not Fit.BLOCKED]


# The fix.


def label_requirements(workload: Workload) -> Iterator[tuple[Route, Requirement]]:
    """Yield what a manifest requires of labels, with where each is written."""
    selector, terms = Constraints.of(workload)
    for each in selector:
        yield (*(workload.field_route(SELECTOR) or workload.route), each.key), each
    for index, term in enumerate(terms or ()):
        for position, each in enumerate(term):
            if not each.is_field:
                affinity = workload.field_route(AFFINITY) or workload.route
                yield (*affinity, *TERMS, index, "matchExpressions", position), each


def is_renamed(key: str, labels: Container[str]) -> bool:
    """Whether the cluster, whose nodes have some labels, knows a label only by its newer name."""
    return key in _RENAMED and _RENAMED[key] in labels and key not in labels


def _requirements(constraints: Constraints) -> list[Requirement]:
    return [each for term in (constraints.selector, *(constraints.terms or ())) for each in term]


def _closest_value(constraints: Constraints, reason: Reason) -> tuple[float, str | None]:
    """Return the nodes' value for a label that is most like what the pod asks for, and how alike they are."""
    asked = [value for each in _requirements(constraints) if each.key == reason.key for value in each.values]
    values = [value for value in reason.instead if value is not None][:_MOST_COMPARED]
    scored = [
        (max(SequenceMatcher(None, each, value).ratio() for each in asked[:_MOST_COMPARED] or [""]), value)
        for value in values
    ]
    return max(scored, key=lambda each: each[0], default=(0.0, None))


def _relabel(reason: Reason, steps: Steps) -> None:
    workload, field, key = steps.workload, reason.field, reason.key
    routes = [route for route, each in label_requirements(workload) if each.key == key]
    if not key:
        route = (*(workload.field_route(AFFINITY) or workload.route), *REQUIRED)
        steps.remove(route, f"fill in or remove the empty terms in {steps.place(field)}")
    elif key == NODE_NAME:
        steps.by_hand(f"name another node in {steps.place(field)}")
    elif routes and is_renamed(key, steps.labels):
        _rename(key, routes, steps)
    elif reason.cost is Cost.OTHER_PLATFORM:
        steps.in_cluster(f"add nodes with the {key} that it asks for, or use an image that suits the present ones")
    elif not routes:
        steps.by_hand(f"change the RuntimeClass, Namespace or queue that adds {key}")
    elif (value := _closest_value(Constraints.of(workload), reason)[1]) is None:
        steps.drop_label(field, key)
    else:
        steps.set_label(field, key, value)


def _rename(key: str, routes: Sequence[Route], steps: Steps) -> None:
    """Give a label its newer name wherever the pod asks for it, and in its tolerations."""
    workload, new = steps.workload, _RENAMED[key]
    tolerations = workload.field_route(TOLERATIONS) or workload.route
    tolerating = [(*tolerations, index) for index, each in enumerate(own_tolerations(workload)) if each.key == key]
    places = dict.fromkeys(dotted(route[:-1]) for route in (*routes, *tolerating))
    words = f"{key} was renamed {new}; change it in {' and '.join(places)}"
    for route in (*routes, *tolerating):
        if route[-1] == key:
            steps.move(route, (*route[:-1], new), words)
        else:
            steps.put((*route, "key"), new, words)
