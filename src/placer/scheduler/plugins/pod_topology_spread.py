"""No topology domain may have too many more of some pods than the emptiest one."""

from __future__ import annotations

from collections.abc import Sequence
from typing import TYPE_CHECKING

from placer.core.words import count
from placer.kube.nodes import Node
from placer.kube.pod_info import PodTerm, Spread, selects
from placer.scheduler.cache import Count, Topology
from placer.scheduler.framework import CountTest, Plugin
from placer.scheduler.reasons import Cause, Reason

if TYPE_CHECKING:
    from placer.scheduler.cycle_state import CycleState, NearestNode


class PodTopologySpread(Plugin):
    """Counts the pods of each constraint that says `DoNotSchedule`."""

    def prefilter(self, cycle: CycleState) -> list[Skew]:
        required = [each for each in cycle.pod_set.pod.spread if each.is_required]
        return [] if cycle.skips_scheduler else skews(cycle, required)


def skews(cycle: CycleState, constraints: list[Spread]) -> list[Skew]:
    """Count pods for constraints that hold together. A node counts only if it has all of their keys."""
    keys = frozenset(each.topology_key for each in constraints)
    cache, pod_set, found = cycle.cache, cycle.pod_set, []
    for each in constraints:
        # The scheduler counts no pod for an empty selector, though the pod itself matches it.
        term = PodTerm(each.topology_key, each.selector or None)
        counted = (other for other in cache.selected_by(term, pod_set.owner.namespace) if not other.is_terminating)
        pods = cache.count(_topology(cycle, each, keys), counted)
        found.append(Skew(pods, each, cache.nodes, int(selects(each.selector, pod_set.pod.labels))))
    return found


def _topology(cycle: CycleState, rule: Spread, keys: frozenset[str]) -> Topology:
    cache, results = cycle.cache, cycle.results

    def domain(node: int) -> str | None:
        for reason in results[node].blockers:
            if rule.honours_taints if reason.taint else rule.honours_affinity and reason.cause is Cause.SELECTOR:
                return None
        labels = cache.nodes[node].labels
        return labels[rule.topology_key] if labels.keys() >= keys else None

    key = (id(results), rule.topology_key, rule.honours_affinity, rule.honours_taints, keys)
    return cache.column(key, lambda: Topology(rule.topology_key, domain, len(cache.nodes)))


class Skew(CountTest):
    """A spread constraint, with the pods that it counts."""

    def __init__(self, pods: Count, rule: Spread, nodes: Sequence[Node], own: int) -> None:
        super().__init__(pods)
        self.rule, self._nodes = rule, nodes
        self.own = own
        """1 if the pod matches its own selector."""

    def rejects(self, node: int) -> bool:
        pods, rule = self.pods, self.rule
        if self.key not in self._nodes[node].labels:
            return True
        floor = pods.fewest() if len(pods.topology.sizes) >= rule.min_domains else 0
        return pods.at(node) + self.own - floor > rule.max_skew

    def explain(self, nearest: NearestNode) -> Reason:
        results, pods, rule = nearest.cycle.results, self.pods, self.rule
        key, domains = rule.topology_key, pods.topology.sizes
        if key not in self._nodes[nearest.node].labels:
            message = f"it spreads over the label {key}, which {nearest.name} lacks{nearest.others}"
            return Reason(Cause.SPREAD, message, "correct the topologyKey, or label the nodes")
        here = f"{nearest.domain(key)} has {count(pods.at(nearest.node), 'pod')} and maxSkew is {rule.max_skew}"
        if len(domains) < rule.min_domains:
            message = (
                f"minDomains is {rule.min_domains}, but its nodes have {count(len(domains), 'value')} of {key}; {here}"
            )
            return Reason(Cause.SPREAD, message, f"lower minDomains to {len(domains)}, or add nodes with other values")
        emptiest = min(domains, key=lambda each: pods.pods.get(each, 0))
        nodes = [node for node, domain in enumerate(pods.domains) if domain == emptiest]
        message, fix = f"{here}, while {emptiest} has {pods.fewest()}", "set whenUnsatisfiable: ScheduleAnyway"
        if all(any(each.taint for each in results[node].blockers) for node in nodes):
            message += " and counts although its nodes are tainted"
            fix = f"add to the constraint on {key}:\n  nodeTaintsPolicy: Honor"
        elif all(results[node].blockers for node in nodes):
            message += " and counts although the pod does not select its nodes"
            fix = f"set in the constraint on {key}:\n  nodeAffinityPolicy: Honor"
        else:
            message += " and can take no more"
            fix = f"make room in {emptiest}, or {fix}"
        return Reason(Cause.SPREAD, message, fix)
