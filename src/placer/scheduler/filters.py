"""The scheduler's node filters: taints, selector, required affinity and one node's capacity."""

from __future__ import annotations

from collections.abc import Iterator
from functools import lru_cache

from placer.kube import quantities
from placer.kube.affinity import NODE_NAME
from placer.kube.labels import ARCH, GKE_POOL
from placer.kube.needs import Constraints, Needs
from placer.kube.taints import CORDON, NO_EXECUTE, NO_SCHEDULE, Fit, Taint, tolerated
from placer.scheduler.label_filter import key_fit, label_reasons, labels_fit, term_fit
from placer.scheduler.reasons import Filter, Reason, Verdict
from placer.scheduler.targets import Offering, Shape, Target

__all__ = ["Filter", "Reason", "Verdict", "judge", "key_fit", "label_reasons", "labels_fit", "term_fit"]


def judge(pod: Needs, nodes: Target) -> Verdict:
    """Run every filter. A pool of many shapes is judged by the one that suits the pod best."""
    from placer.scheduler.size_filter import best_shape, size_reasons

    shared = (*_node_name(pod, nodes), *_taints(pod, nodes))
    if not isinstance(nodes, Offering):
        return Verdict((*shared, *label_reasons(pod.constraints, nodes), *size_reasons(pod, nodes)))
    selected = _selected(pod.constraints, nodes)
    shape = best_shape(pod, selected or [(Fit.BLOCKED, nodes.shapes)])
    reasons = label_reasons(pod.constraints, shape if selected else nodes)
    labels = [each._replace(instead=shape.values(each.key) or ()) for each in reasons]
    return Verdict((*shared, *labels, *size_reasons(pod, shape, is_one_of_many=len(nodes.shapes) > 1)))


@lru_cache(256)
def _selected(constraints: Constraints, pool: Offering) -> list[tuple[Fit, list[Shape]]]:
    """Return the groups of a pool's shapes that a selector and affinity do not rule out."""
    groups = pool.alike([each for term in constraints.alternatives() for each in term])
    fits = [(labels_fit(constraints, shapes[0]), shapes) for shapes in groups]
    return [(fit, shapes) for fit, shapes in fits if fit is not Fit.BLOCKED]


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
        if fit is not Fit.FITS and _is_tolerated_for_it(pod, taint, nodes):
            continue
        if fit is Fit.BLOCKED:
            text = "the nodes are cordoned" if taint == CORDON else f"taint {taint} is not tolerated"
            yield Reason(fit, Filter.TAINT, text, taint)
        elif fit is Fit.UNKNOWN:
            text = f"its toleration may not cover taint {taint}"
            yield Reason(fit, Filter.TAINT, text, taint)


def _is_tolerated_for_it(pod: Needs, taint: Taint, nodes: Target) -> bool:
    """Admission adds a toleration for each extended resource that a pod requests, and on GKE one for Arm."""
    if taint.effect != NO_SCHEDULE:
        return False
    if taint.key == ARCH:
        return any(nodes.labels.get(GKE_POOL, ())) and pod.constraints.implies(ARCH, "arm64")
    return nodes.adds_tolerations and quantities.is_extended(taint.key) and taint.key in dict(pod.requests)
