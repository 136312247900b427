"""The plugins' tests for one pod set, and why it fits on no node: the deciding reason first."""

from __future__ import annotations

from collections.abc import Container, Mapping, Sequence
from itertools import compress, repeat
from typing import TypeVar

from msgspec import Struct
from msgspec.structs import replace

from placer.core.words import count
from placer.kube import quantities
from placer.kube.labels import HOSTNAME
from placer.kube.pod_info import NodeRequirements
from placer.pools.targets import NodeGroup, Target
from placer.profile.accelerators import offered
from placer.scheduler.cache import UNLIMITED, Column, Count, Masked, SchedulerCache
from placer.scheduler.cluster_state import PodSet, is_real
from placer.scheduler.filters import NodeFilter, judge, mend, nearest_first, plugin_of, shunned, to_mend
from placer.scheduler.fixes import Steps
from placer.scheduler.framework import Barrier, NodeTest, ResourceTest
from placer.scheduler.plugins import all_plugins
from placer.scheduler.plugins.volume_binding import Storage
from placer.scheduler.reasons import Cause, Cost, FilterResult, Reason

T = TypeVar("T", bound=NodeTest)
_MOST_REASONS = 3
_ELSEWHERE = Reason(Cause.OTHER, "", cost=Cost.FULL)
_GONE = FilterResult((Reason(Cause.NO_NODES, "the node is taken away", cost=Cost.OTHER_NODE),))


class CycleState:
    """Decides which nodes can take one more pod of a pod set. Its tests stay up to date as pods come and go."""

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

    def spares(self) -> dict[int, int]:
        """Return the `spare` of each node that has any, and that nothing but other pods can close."""
        nodes: Sequence[int] = range(len(self.results))
        for each in self.requests:
            free, amount = each.free, each.amount
            nodes = [node for node in nodes if free[node] >= amount]
        nodes = [node for node in nodes if not self.results[node].blockers]
        columns = ([each.free[node] // each.amount for node in nodes] for each in self.requests)
        return dict(zip(nodes, map(min, repeat(UNLIMITED), *columns), strict=True))

    def rooms(self) -> dict[int, int]:
        """Return the `room` of each node that has any."""
        self.cache.work += len(self.results)
        found = self.spares()
        for test in self.tests:
            found = {node: room for node, most in found.items() if (room := test.room(node, most))}
        return found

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
    needs = replace(
        needs, requests=tuple((name, 1) for name, _ in needs.requests if quantities.is_extended(name)), devices=None
    )

    def column() -> Column[FilterResult]:
        result = NodeFilter(needs, adds_tolerations=cache.cluster_state.adds_tolerations).result
        return Masked(lambda node: result(cache.nodes[node]), len(cache.nodes), _GONE)

    return cache.column((FilterResult, needs), column).values


class NearestNode(Struct, frozen=True):
    """The node that a reason is shown on, and how many of the pod's nodes the reason closes."""

    cycle: CycleState
    node: int
    nodes: int
    missing: int
    """How many pods lack a node."""

    @property
    def name(self) -> str:
        """The node's name."""
        return self.cycle.cache.nodes[self.node].name

    @property
    def others(self) -> str:
        """Words for the other nodes that the reason closes."""
        return f" (likewise on {count(self.nodes - 1, 'more node')})" if self.nodes > 1 else ""

    def domain(self, key: str) -> str:
        """Name the node's domain in a topology."""
        return self.name if key == HOSTNAME else f"{key}={self.cycle.cache.domain(self.node, key)}"

    def holder(self, pods: Count) -> str:
        """Name a pod that is counted in the node's domain."""
        cache = self.cycle.cache
        for pod_set in pods.pod_sets:
            for node in cache.nodes_of(pod_set):
                if pods.domains[node] == pods.domains[self.node]:
                    if member := next((each for each in pod_set.members if each.node == cache.nodes[node].name), None):
                        return f"pod {pod_set.owner.namespace}/{member.name}"
                    owner = cache.cluster_state.top_owner(pod_set)
                    return "another of its pods" if owner == self.cycle.pod_set.owner else f"a pod of {owner}"
        return "another pod"


def explain(cycle: CycleState, missing: int, only: int | None = None) -> list[Reason]:
    """Return why some pods fit nowhere, or not on the one node that will do. Empty if one would fit."""
    cache, needs = cycle.cache, cycle.pod_set.pod.needs
    nodes = sorted(cache.index.values()) if only is None else [only]
    if problems := [claim.problem for claim in cycle.claims if claim.problem]:
        return problems[:_MOST_REASONS]
    if not nodes:
        return [Reason(Cause.NO_NODES, "there are no nodes", "add nodes, or let a pool add them")]
    failed: dict[int, list[NodeTest]] = {node: [] for node in nodes}
    for test in (*cycle.requests, *cycle.tests):
        for node in filter(test.rejects, nodes):
            failed[node].append(test)
    sketches = {node: [*_blockers(cycle, node), *[each.sketch(node) for each in own]] for node, own in failed.items()}
    if not all(sketches.values()):
        return []

    # Taints and selectors usually count other pools, which the pod was never meant for.
    costly = set(compress(range(len(cache.nodes)), cache.accelerated))
    nearest = next(nearest_first(needs, sketches, costly=costly))
    blockers, far = cycle.results[nearest].blockers, set(shunned(needs, nodes, (), costly))
    peers = {
        node: own
        for node, own in sketches.items()
        if cycle.results[node].blockers == blockers and (node in far) == (nearest in far)
    }
    unfit = {node for node, own in peers.items() for each in own if each.cost >= Cost.TOO_SMALL and each.is_about_size}
    reasons = _reasons(cycle, {node: failed[node] for node in nearest_first(needs, peers)}, unfit, missing)
    if needs.node_name and needs.node_name in cache.index:
        return [
            replace(each, cause=Cause.KUBELET_REFUSED, message=f"its kubelet refuses it: {each.message}")
            for each in reasons
        ]
    return reasons


def explain_pools(pod_set: PodSet, pools: Mapping[str, Target]) -> list[Reason]:
    """Return what keeps a pod off the pool that is nearest to taking it."""
    blockers = {name: judge(pod_set.pod.needs, pool).deciding for name, pool in pools.items()}
    labels = {key for pool in pools.values() for key, values in pool.labels.items() if values != (None,)}
    name = next(nearest_first(pod_set.pod.needs, blockers, costly={name for name in pools if offered(pools[name])}))
    return [
        replace(
            each, message=f"on the nearest pool, {name}, {each.message}", fix=_fix(each, pod_set, pools[name], labels)
        )
        for each in to_mend(blockers[name], labels)
    ]


def _blockers(cycle: CycleState, node: int) -> list[Reason]:
    """Return the reasons that a node shares with those like it, each with the node's own value for the label."""
    if not cycle.results[node].blockers:
        return []
    labels = cycle.cache.nodes[node].labels
    return [
        replace(each, instead=(labels.get(each.key),)) if each.key else each for each in cycle.results[node].blockers
    ]


def _reasons(cycle: CycleState, peers: Mapping[int, list[NodeTest]], unfit: set[int], missing: int) -> list[Reason]:
    """Explain the first of some nodes that differ only in their size and pods, and then those that this leaves open."""
    nearest = next(iter(peers))
    closed: dict[NodeTest, list[int]] = {}
    for node, tests in peers.items():
        for test in tests:
            closed.setdefault(test, []).append(node)
    reasons = _own_reasons(NearestNode(cycle, nearest, len(peers), missing))
    covered = set(peers if reasons else ())
    first = sorted(peers[nearest], key=lambda each: (-each.sketch(nearest).cost, -len(closed[each])))

    def lasting(node: int, but: NodeTest) -> list[Reason]:
        sketches = (each.sketch(node) for each in peers[node] if each is not but)
        return [each for each in sketches if each.cost > Cost.OTHER_PODS]

    # The `unfit` could not take the pod even when empty, so they get no reason of their own.
    elsewhere = (tests[0] for node, tests in peers.items() if node not in unfit)
    for test in dict.fromkeys([*first, *(() if reasons else elsewhere)]):
        # What stops the nearest node comes before what stops only others.
        sketch, nodes = test.sketch(nearest) if test in first else _ELSEWHERE, closed[test]
        if sketch.cost > Cost.OTHER_PODS:
            # The fixes must all be for one kind of node.
            others = lasting(nearest, test)
            nodes = [node for node in nodes if lasting(node, test) == others]
        node, number = test.shown_on(nodes)
        # What only comes of other pods is worth saying if it closes a node that the reasons so far leave open.
        if test.sketch(node).cost > Cost.OTHER_PODS or not covered.issuperset(nodes):
            reason = test.explain(NearestNode(cycle, node, number, missing))
            reasons.append(replace(reason, cost=sketch.cost, key=sketch.key))
            covered.update(closed[test])
    return to_mend(reasons, cycle.cache.labels)[:_MOST_REASONS]


def _own_reasons(nearest: NearestNode) -> list[Reason]:
    """Return what keeps a pod off a node whatever else runs."""
    cache, pod_set = nearest.cycle.cache, nearest.cycle.pod_set
    node = cache.nodes[nearest.node]
    result = NodeFilter(pod_set.pod.needs, adds_tolerations=cache.cluster_state.adds_tolerations).afresh(node)
    group = NodeGroup(node.name, [node], adds_tolerations=cache.cluster_state.adds_tolerations)
    return [
        replace(each, message=plugin_of(each).on_node(each, nearest), fix=_fix(each, pod_set, group, cache.labels))
        for each in result.blockers
    ]


def _fix(reason: Reason, pod_set: PodSet, nodes: Target, labels: Container[str]) -> str:
    steps = Steps(pod_set.workload, labels, is_manifest=pod_set.template is not None)
    mend([reason], nodes, steps)
    return f"if it is meant for these nodes, {steps.text}" if reason.taints else steps.text
