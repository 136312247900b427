"""A pod must be near some pods and away from others, and those may keep it away too."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from typing import TYPE_CHECKING

from placer.core.words import count
from placer.kube.labels import HOSTNAME
from placer.scheduler.cache import Count
from placer.scheduler.cluster_state import PodSet
from placer.scheduler.framework import Barrier, CountTest, NodeTest, Plugin
from placer.scheduler.reasons import Cause, Reason

if TYPE_CHECKING:
    from placer.scheduler.cycle_state import CycleState, NearestNode


class InterPodAffinity(Plugin):
    """Counts the pods that required affinity and anti-affinity terms select."""

    def prefilter(self, cycle: CycleState) -> Iterator[NodeTest]:
        if not cycle.skips_scheduler:
            yield from _anti_affinity(cycle)
            yield from _affinity(cycle)


def _anti_affinity(cycle: CycleState) -> Iterator[Barrier]:
    cache, pod_set, cluster_state = cycle.cache, cycle.pod_set, cycle.cache.cluster_state
    by_key: dict[str, list[PodSet]] = {}
    for term in pod_set.pod.anti_affinity:
        by_key.setdefault(term.topology_key, []).extend(cache.selected_by(term, pod_set.owner.namespace))
    newcomers = ((term, [each]) for each in cache.newcomers for term in each.pod.anti_affinity)
    for term, holders in (*cluster_state.repellers(pod_set.owner.namespace), *newcomers):
        if cluster_state.is_about(term, holders[0].owner.namespace, pod_set):
            by_key.setdefault(term.topology_key, []).extend(holders)
    return (_Repulsion(cycle, key, pod_sets) for key, pod_sets in by_key.items() if pod_sets)


def _affinity(cycle: CycleState) -> list[Attraction]:
    cache, pod_set, namespace = cycle.cache, cycle.pod_set, cycle.pod_set.owner.namespace
    if not (terms := pod_set.pod.affinity):
        return []
    matching = [
        each
        for each in cache.selected_by(terms[0], namespace)
        if all(cache.cluster_state.is_about(term, namespace, each) for term in terms[1:])
    ]
    counts = [cache.count(cache.topology(term.topology_key), matching) for term in terms]
    return [Attraction(each, counts, pod_set) for each in counts]


class _Repulsion(Barrier):
    def explain(self, nearest: NearestNode) -> Reason:
        key, holder, missing = self.key, nearest.holder(self.pods), nearest.missing
        message = f"anti-affinity keeps it from {nearest.domain(key)}, which has {holder}{nearest.others}"
        more = count(missing, "node") if key == HOSTNAME else f"nodes with {count(missing, 'more value')} of {key}"
        fix = f"make the anti-affinity preferred and not required, or add {more}"
        return Reason(Cause.POD_ANTI_AFFINITY, message, fix)


class Attraction(CountTest):
    """One affinity term, with a count of the pods that match all of the terms."""

    def __init__(self, pods: Count, all_terms: Sequence[Count], pod_set: PodSet) -> None:
        super().__init__(pods)
        self._all_terms = all_terms
        self._attracts_itself = pod_set in pods.pod_sets

    @property
    def is_first(self) -> bool:
        """Whether the pod matches its own affinity and no pod does yet, so that it may go anywhere."""
        return self._attracts_itself and not any(each.pods for each in self._all_terms)

    def rejects(self, node: int) -> bool:
        return not self.pods.at(node) and (self.pods.domains[node] is None or not self.is_first)

    def is_rival(self, other: PodSet) -> bool:
        return False

    def bars_preemption(self, node: int) -> bool:
        return bool(self.pods.pods) and not self.pods.at(node)

    def explain(self, nearest: NearestNode) -> Reason:
        pods, key, terms = self.pods, self.key, nearest.cycle.pod_set.pod.affinity
        requirements = dict.fromkeys(str(each) for term in terms for each in term.selector or ())
        wanted = " and ".join(requirements) or "its selector"
        if pods.domains[nearest.node] is None:
            message = f"its pod affinity needs the label {key}, which {nearest.name} lacks{nearest.others}"
            return Reason(Cause.POD_AFFINITY, message, "correct the topologyKey")
        if not pods.pods:
            fix = "deploy that pod too, name its namespace in the term, or make the affinity preferred"
            return Reason(Cause.POD_AFFINITY, f"its pod affinity needs a pod with {wanted}, and none runs", fix)
        message = f"its pod affinity needs a pod with {wanted}, and {nearest.domain(key)} has none{nearest.others}"
        return Reason(Cause.POD_AFFINITY, message, "make room beside those pods, or make the affinity preferred")
