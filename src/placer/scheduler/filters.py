"""The scheduler's node filters: taints, selector, required affinity and one node's capacity."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from enum import Enum
from typing import NamedTuple

from placer.kube import quantities
from placer.kube.affinity import NODE_NAME, Requirement, Term, by_key, is_satisfiable, passing
from placer.kube.labels import ARCH, GKE_POOL, OS_KEYS
from placer.kube.pods import Constraints, Needs
from placer.kube.taints import CORDON, NO_EXECUTE, NO_SCHEDULE, Fit, Taint, tolerated
from placer.scheduler.targets import Target

_MOST_VALUES = 4


class Filter(Enum):
    """What keeps a pod off. The values of the two label filters are their fields' names."""

    TAINT = "taint"
    SELECTOR = "nodeSelector"
    AFFINITY = "affinity"
    RESOURCE = "resource"
    NODE_NAME = "nodeName"
    OPERATOR = "operator"
    """Something that the manifest does not show."""


class Reason(NamedTuple):
    """Why a pod is, or may be, kept off some nodes."""

    fit: Fit
    filter: Filter
    text: str
    taint: Taint | None = None
    key: str = ""
    """The label or resource in question."""


class Verdict(NamedTuple):
    """Whether a pod can run on some nodes, and every reason for doubt or refusal."""

    reasons: tuple[Reason, ...]

    @property
    def fit(self) -> Fit:
        """The worst of the reasons."""
        return min((reason.fit for reason in self.reasons), default=Fit.FITS)

    @property
    def deciding(self) -> list[Reason]:
        """The reasons that account for `fit`."""
        fit = self.fit
        return [reason for reason in self.reasons if reason.fit is fit]


def judge(pod: Needs, nodes: Target) -> Verdict:
    """Run every filter."""
    return Verdict(
        (
            *_node_name(pod, nodes),
            *_taints(pod, nodes),
            *label_reasons(pod.constraints, nodes),
            *_resources(pod, nodes),
        )
    )


def _node_name(pod: Needs, nodes: Target) -> Iterator[Reason]:
    names = nodes.values(NODE_NAME, is_field=True)
    if pod.node_name and pod.node_name not in (names or ()):
        fit = Fit.UNKNOWN if names is None else Fit.BLOCKED
        yield Reason(fit, Filter.NODE_NAME, f"nodeName ties it to {pod.node_name}")


def _taints(pod: Needs, nodes: Target) -> Iterator[Reason]:
    for taint in nodes.taints:
        # A pod with nodeName skips the scheduler, and the kubelet heeds NoExecute alone.
        if not taint.blocks or (pod.node_name and taint.effect != NO_EXECUTE):
            continue
        fit = tolerated(taint, pod.tolerations)
        if fit is not Fit.FITS and _gke_tolerates(pod, taint, nodes):
            continue
        if fit is Fit.BLOCKED:
            text = "the nodes are cordoned" if taint == CORDON else f"taint {taint} is not tolerated"
            yield Reason(fit, Filter.TAINT, text, taint)
        elif fit is Fit.UNKNOWN:
            text = f"its toleration may not cover taint {taint}"
            yield Reason(fit, Filter.TAINT, text, taint)


def _gke_tolerates(pod: Needs, taint: Taint, nodes: Target) -> bool:
    """GKE adds the toleration itself to a pod that requests a GPU or selects Arm."""
    if taint.effect != NO_SCHEDULE or not any(nodes.labels.get(GKE_POOL, ())):
        return False
    if taint.key == ARCH:
        return pod.constraints.implies(ARCH, "arm64")
    return quantities.is_extended(taint.key) and taint.key in dict(pod.requests)


def _resources(pod: Needs, nodes: Target) -> Iterator[Reason]:
    if nodes.allocatable("pods") == 0:
        yield Reason(Fit.BLOCKED, Filter.RESOURCE, "the nodes have room for no pods", key="pods")
    for name, amount in pod.requests:
        available = nodes.allocatable(name)
        if available is None:
            yield Reason(Fit.UNKNOWN, Filter.RESOURCE, f"capacity for {name} is not declared", key=name)
        elif amount > quantities.as_scheduled(name, available):
            has = quantities.spell(available) if available else "none"
            text = f"it requests {name} {quantities.spell(amount)}, and a node has {has}"
            yield Reason(Fit.BLOCKED, Filter.RESOURCE, text, key=name)


def key_fit(requirements: Sequence[Requirement], nodes: Target) -> Fit:
    """Judge requirements that all look at one label or field."""
    first = requirements[0]
    values = nodes.values(first.key, is_field=first.is_field)
    if values is not None:
        return Fit.FITS if passing(requirements, values) else Fit.BLOCKED
    if first.key in OS_KEYS and passing(requirements, ["linux"]):
        return Fit.FITS
    return Fit.UNKNOWN if is_satisfiable(requirements) else Fit.BLOCKED


def term_fit(requirements: Term, nodes: Target) -> Fit:
    """Judge requirements that must all hold."""
    return min([key_fit(group, nodes) for group in by_key(requirements).values()], default=Fit.FITS)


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
        Verdict(tuple(_term_reasons(term, context, nodes, Filter.AFFINITY))) for term in constraints.terms if term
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
        fit = key_fit(group, nodes)
        if fit is Fit.FITS:
            continue
        values = nodes.values(key, is_field=is_field)
        if not is_satisfiable(group):
            fact = "which no node can satisfy"
        elif values is None:
            fact = "which the pool does not declare"
        elif present := [value for value in values if value is not None]:
            shown = present if len(present) <= _MOST_VALUES else [*present[:_MOST_VALUES], "..."]
            fact = f"but the nodes have {', '.join(shown)}"
        else:
            fact = "but the nodes lack that label"
        wants = " and ".join(map(str, dict.fromkeys(group)))
        reasons.append(Reason(fit, field, f"{field.value} needs {wants}, {fact}", key=key))
    return reasons
