"""How each node's labels and taints suit a pod. Alike nodes are judged once."""

from __future__ import annotations

from collections.abc import Hashable

from msgspec import Struct
from msgspec.structs import replace

from placer.kube import quantities
from placer.kube.labels import GKE_POOL
from placer.kube.nodes import Node
from placer.kube.pod_info import NodeRequirements
from placer.kube.taints import CORDON, Fit, Taint
from placer.pools.targets import NodeGroup
from placer.scheduler import filters
from placer.scheduler.cache import Column, SchedulerCache
from placer.scheduler.causes import Cause
from placer.scheduler.filters import Filter, judge


class NodeFit(Struct, frozen=True):
    """What a node's labels and taints say to a pod."""

    blockers: tuple[filters.Reason, ...]
    doubts: tuple[filters.Reason, ...] = ()

    @property
    def is_selected(self) -> bool:
        """Whether the node passes the pod's selector and required affinity."""
        return all(each.filter is Filter.TAINT for each in self.blockers)

    @property
    def is_tolerated(self) -> bool:
        """Whether the pod tolerates the node's taints."""
        return all(each.filter is not Filter.TAINT for each in self.blockers)


def cause_of(reason: filters.Reason) -> Cause:
    """Return the public name of a node filter's reason."""
    if reason.taint:
        return _taint_cause(reason.taint)
    if reason.filter is Filter.RESOURCE:
        return Cause.TOO_MANY_PODS if reason.key == "pods" else Cause.CAPACITY
    return Cause.OTHER if reason.filter is Filter.OPERATOR else Cause.SELECTOR


def _taint_cause(taint: Taint) -> Cause:
    if taint.key == CORDON.key:
        return Cause.CORDON
    return Cause.NODE_NOT_READY if taint.is_transient else Cause.TAINT


class NodeFilter:
    """Judges nodes for one pod. A reason's text may quote the label of another node that fails in the same way."""

    def __init__(self, needs: NodeRequirements, *, adds_tolerations: bool) -> None:
        self._needs, self._adds_tolerations = needs, adds_tolerations
        self._names = {needs.node_name}
        self._listed: dict[str, set[str]] = {}
        self._compared: list[str] = []
        self._judged: dict[Hashable, NodeFit] = {}
        for each in (each for term in (needs.constraints.selector, *(needs.constraints.terms or ())) for each in term):
            if each.is_field:
                self._names.update(each.values)
            elif each.operator in ("Gt", "Lt"):
                self._compared.append(each.key)
            else:
                self._listed.setdefault(each.key, set()).update(each.values)

    def standing(self, node: Node) -> NodeFit:
        """Return what a node's labels and taints say to the pod."""
        labels = node.labels
        likeness = (
            node.taints,
            GKE_POOL in labels,
            node.name in self._names and node.name,
            *[labels[key] if labels.get(key) in listed else key in labels for key, listed in self._listed.items()],
            *map(labels.get, self._compared),
        )
        if likeness not in self._judged:
            self._judged[likeness] = self.afresh(node)
        return self._judged[likeness]

    def afresh(self, node: Node) -> NodeFit:
        """Judge a node on its own, so that the reasons quote its own labels."""
        verdict = judge(self._needs, NodeGroup(node.name, [node], adds_tolerations=self._adds_tolerations))
        reasons = [each for each in verdict.reasons if each.filter is not Filter.RESOURCE]
        return NodeFit(
            tuple(each for each in reasons if each.fit is Fit.BLOCKED),
            tuple(each for each in reasons if each.fit is Fit.UNKNOWN),
        )


def standings(state: SchedulerCache, needs: NodeRequirements) -> list[NodeFit]:
    """Return each node's standing."""
    # Of the requests, only the names of extended resources bear on taints.
    needs = replace(needs, requests=tuple((name, 1) for name, _ in needs.requests if quantities.is_extended(name)))

    def column() -> Column[NodeFit]:
        standing = NodeFilter(needs, adds_tolerations=state.cluster_state.adds_tolerations).standing
        return Column(lambda node: standing(state.nodes[node]), len(state.nodes))

    return state.column((NodeFit, needs), column).values
