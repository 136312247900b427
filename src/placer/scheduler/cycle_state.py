"""The plugins' tests for one pod set, worked out once and kept up to date as pods come and go."""

from __future__ import annotations

from typing import TypeVar

from msgspec.structs import replace

from placer.kube import quantities
from placer.kube.pod_info import (
    NodeRequirements,
)
from placer.scheduler.cache import Column, SchedulerCache
from placer.scheduler.filters import NodeFilter
from placer.scheduler.framework import Barrier, NodeTest, ResourceTest
from placer.scheduler.plugins import all_plugins
from placer.scheduler.plugins.volume_binding import Storage
from placer.scheduler.pod_sets import PodSet, is_real
from placer.scheduler.reasons import FilterResult, Reason

T = TypeVar("T", bound=NodeTest)


class CycleState:
    """Decides which nodes can take one more pod of a pod set."""

    def __init__(self, cache: SchedulerCache, storage: Storage, pod_set: PodSet) -> None:
        self.cache, self.storage, self.pod_set = cache, storage, pod_set
        self.skips_scheduler = bool(pod_set.pod.needs.node_name)
        """A pod with nodeName does, and the kubelet looks at nothing but its own node."""
        self.results = _results(cache, pod_set.pod.needs)
        """For each node, what the plugins that depend on no other pod say."""
        self.takes = {name: amount for name, amount in pod_set.takes.items() if is_real(name)}
        self.claims = [] if self.skips_scheduler else storage.claims.of(pod_set)
        self.tests: list[NodeTest] = []
        """All but the requests."""
        self.requests: list[ResourceTest] = []
        for plugin in all_plugins():
            for test in plugin.prefilter(self):
                if isinstance(test, ResourceTest):
                    self.requests.append(test)
                else:
                    self.tests.append(test)
        self.tests.sort(key=lambda each: not isinstance(each, Barrier))
        self.barriers = self.tests_of(Barrier)
        self.is_plain = len(self.barriers) == len(self.tests)
        """Whether a node that cannot take a pod stays so, however many others of the pod set are placed."""

    def tests_of(self, kind: type[T]) -> list[T]:
        """Return the tests of one class."""
        return [each for each in self.tests if isinstance(each, kind)]

    def obstacle(self, node: int) -> Reason | NodeTest | None:
        """Return the first thing that keeps a pod off a node."""
        self.cache.work += 1
        if blockers := self.results[node].blockers:
            return blockers[0]
        for request in self.requests:
            if request.free[node] < request.amount:
                return request
        for test in self.tests:
            if test.rejects(node):
                return test
        return None

    def failed(self, node: int) -> list[NodeTest]:
        """Return all of the tests that reject a node."""
        return [each for each in (*self.requests, *self.tests) if each.rejects(node)]

    def spare(self, node: int) -> int:
        """Return how many pods a node's free resources would hold."""
        return max(0, min([each.free[node] // each.amount for each in self.requests]))

    def room(self, node: int) -> int:
        """Return how many pods a node could take, leaving out the rules for which order matters."""
        self.cache.work += 1
        if self.results[node].blockers:
            return 0
        room = self.spare(node)
        for test in self.tests:
            room = room and test.room(node, room)
        return room


def _results(cache: SchedulerCache, needs: NodeRequirements) -> list[FilterResult]:
    # Of the requests, only the names of extended resources bear on these plugins, through taints.
    needs = replace(needs, requests=tuple((name, 1) for name, _ in needs.requests if quantities.is_extended(name)))

    def column() -> Column[FilterResult]:
        result = NodeFilter(needs, adds_tolerations=cache.cluster_state.adds_tolerations).result
        return Column(lambda node: result(cache.nodes[node]), len(cache.nodes))

    return cache.column((FilterResult, needs), column).values
