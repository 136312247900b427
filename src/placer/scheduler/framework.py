"""What a scheduler plugin is.

A plugin judges an empty node with `judge`, which is all that `check` needs. If its answer depends on other pods, its
`prefilter` gives the simulation tests that follow those pods as they come and go.
"""

from __future__ import annotations

from collections.abc import Callable, Hashable, Iterable, Sequence
from typing import TYPE_CHECKING

from placer.kube.nodes import Node
from placer.kube.pod_info import NodeRequirements
from placer.pools.targets import NodeGroup, NodeTemplate, Target
from placer.scheduler.reasons import Cause, Reason

if TYPE_CHECKING:
    from random import Random

    from placer.scheduler.cache import Count
    from placer.scheduler.cluster_state import PodSet
    from placer.scheduler.cycle_state import CycleState, NearestNode
    from placer.scheduler.fixes import Steps


_OTHER_PODS = Reason(Cause.OTHER, "")


class Plugin:
    """One of kube-scheduler's filters. It holds its test, its reason and its fix."""

    depends_on_pods = True
    """Whether the simulation asks `prefilter`. If not, it asks `judge`, once for all alike nodes."""

    def prefilter(self, cycle: CycleState) -> Iterable[NodeTest]:
        """Return the tests that a node must pass for one pod set, with all that can be worked out beforehand."""
        return ()


class NodePlugin(Plugin):
    """A filter that can judge a node, or a pool's next node, without knowing of other pods."""

    depends_on_pods = False
    fields: tuple[str, ...]
    """The fields of the pod spec that its reasons name."""

    def judge(self, pod: NodeRequirements, nodes: Target, template: NodeTemplate | NodeGroup) -> Iterable[Reason]:
        """Say what keeps a pod off some nodes, or may.

        For a pool of many node templates, `template` is the one whose labels and size suit the pod best.
        """
        raise NotImplementedError

    def fix(self, reasons: Sequence[Reason], nodes: Target, steps: Steps) -> None:
        """Add the steps that get a pod past some of this plugin's reasons."""
        raise NotImplementedError

    def on_node(self, reason: Reason, nearest: NearestNode) -> str:
        """Word a reason for the one node that `simulate` and `diagnose` show it on."""
        return f"on the nearest node, {nearest.name}, {reason.message}"

    def gap(self, pod: NodeRequirements, reason: Reason) -> float:
        """Return how unlike what the pod asks for the nodes are, from 0 to 1. It breaks ties between equal costs."""
        return 0

    def likeness(self, pod: NodeRequirements) -> Callable[[Node], Hashable] | None:
        """Return what tells nodes apart for a pod, so that alike ones are judged once. None if all are alike."""
        return lambda node: node.name


class NodeTest:
    """One thing that a pod needs of a node, given the other pods. Nodes are known by their place in the cache.

    Only `rejects` and `explain` must be written. The defaults tell the proofs nothing, so a shortfall that
    comes of such a test alone is `at-risk`, and never wrongly `pending`.
    """

    key = ""
    """The resource or topology key in question. A topology key says that all nodes of a domain fail together."""
    is_bounded = False
    """Whether filling a node up to `room` at once is near enough, when there are more pods than any cluster holds."""

    def rejects(self, node: int) -> bool:
        """Whether a node cannot take one more pod now."""
        raise NotImplementedError

    def explain(self, nearest: NearestNode) -> Reason:
        """Return the reason and the fix for a node that it rejects."""
        raise NotImplementedError

    def sketch(self, node: int) -> Reason:
        """Return as much of the reason as it takes to rank a node that it rejects."""
        return _OTHER_PODS

    def shown_on(self, nodes: list[int]) -> tuple[int, int]:
        """Return which of some rejected nodes to explain, and how many it stands for. The nearest comes first."""
        return nodes[0], len(nodes)

    def prepare(self, random: Random) -> None:
        """Do what happens before a node is sought for a pod."""

    def reserve(self, node: int) -> None:
        """Take what a pod that has been placed uses. Change state with the cache's `assign`, which can be undone."""

    def room(self, node: int, most: int) -> int:
        """Lower a bound on how many pods a node could take. It must hold in any order, whatever pods come later."""
        return most

    def rules_out(self, new_node: int) -> bool:
        """Whether a pool's new node that it rejects is sure to fail, whatever labels it turns out to have."""
        return False

    def is_rival(self, other: PodSet) -> bool:
        """Whether evicting a pod of another pod set might let a node pass."""
        return True

    def bars_preemption(self, node: int) -> bool:
        """Whether the scheduler does not even try to make room on a node by evicting pods."""
        return False


class CountTest(NodeTest):
    """A test that goes by how many of some pods are in a node's topology domain."""

    is_bounded = True

    def __init__(self, pods: Count) -> None:
        self.pods, self.key = pods, pods.topology.key

    def room(self, node: int, most: int) -> int:
        return 0 if self.pods.domains[node] is None else most

    def is_rival(self, other: PodSet) -> bool:
        return other in self.pods.pod_sets


class Barrier(CountTest):
    """Pods with which a pod may not share a topology domain."""

    def __init__(self, cycle: CycleState, key: str, pod_sets: Iterable[PodSet]) -> None:
        super().__init__(cycle.cache.count(cycle.cache.topology(key), pod_sets))
        self.repels_itself = cycle.pod_set in self.pods.pod_sets

    def rejects(self, node: int) -> bool:
        return self.pods.domains[node] in self.pods.pods

    def room(self, node: int, most: int) -> int:
        if (domain := self.pods.domains[node]) in self.pods.pods:
            return 0
        return min(most, 1) if self.repels_itself and domain is not None else most

    def rules_out(self, new_node: int) -> bool:
        return True


class ResourceTest(NodeTest):
    """An amount of one of the resources in a pod set's `takes`. The inner loops read it without a call."""

    def __init__(self, key: str, free: list[int], amount: int) -> None:
        self.key, self.free, self.amount = key, free, amount

    def rejects(self, node: int) -> bool:
        return self.free[node] < self.amount

    def rules_out(self, new_node: int) -> bool:
        return True
