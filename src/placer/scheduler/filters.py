"""Run the plugins that need no other pods, rank nodes by what they say, and gather their fixes."""

from __future__ import annotations

from collections.abc import Collection, Container, Hashable, Iterable, Iterator, Mapping, Sequence
from functools import cache
from itertools import groupby
from typing import TYPE_CHECKING, TypeVar

from placer.kube.nodes import Node
from placer.kube.pod_info import NodeRequirements
from placer.kube.taints import Fit
from placer.pools.targets import NodeGroup, NodeTemplate, PoolTemplates, Target
from placer.scheduler.accelerator_nodes import wants_accelerator
from placer.scheduler.framework import NodePlugin
from placer.scheduler.plugins import NODE_PLUGINS
from placer.scheduler.plugins.node_affinity import is_renamed, selected
from placer.scheduler.plugins.node_resources import best_template
from placer.scheduler.reasons import Cost, FilterResult, Reason

if TYPE_CHECKING:
    from placer.scheduler.fixes import Steps

K = TypeVar("K")

_BY_FIELD = {field: plugin for plugin in NODE_PLUGINS for field in plugin.fields}


def judge(pod: NodeRequirements, nodes: Target) -> FilterResult:
    """Judge a pod on empty nodes. A pool of many node templates is judged by the one that suits the pod best."""
    template: NodeTemplate | NodeGroup
    if isinstance(nodes, PoolTemplates):
        template = best_template(pod, selected(pod.constraints, nodes) or [(Fit.BLOCKED, nodes.shapes)])
    else:
        template = nodes
    return FilterResult(tuple([each for plugin in NODE_PLUGINS for each in plugin.judge(pod, nodes, template)]))


class NodeFilter:
    """Judges real nodes for one pod, by the plugins whose answer no other pod changes."""

    def __init__(self, pod: NodeRequirements, *, adds_tolerations: bool) -> None:
        self._pod, self._adds_tolerations = pod, adds_tolerations
        self._plugins = [each for each in NODE_PLUGINS if not each.depends_on_pods]
        self._likenesses = [likeness for each in self._plugins if (likeness := each.likeness(pod))]
        self._judged: dict[Hashable, FilterResult] = {}

    def result(self, node: Node) -> FilterResult:
        """Judge alike nodes once. A reason may then quote the label of another node that fails in the same way."""
        likeness = tuple([of(node) for of in self._likenesses])
        if (found := self._judged.get(likeness)) is None:
            found = self._judged[likeness] = self.afresh(node)
        return found

    def afresh(self, node: Node) -> FilterResult:
        """Judge a node on its own, so that the reasons quote its own labels."""
        group = NodeGroup(node.name, [node], adds_tolerations=self._adds_tolerations)
        return FilterResult(tuple(each for plugin in self._plugins for each in plugin.judge(self._pod, group, group)))


def plugin_of(reason: Reason) -> NodePlugin:
    """Return the node plugin that gave a reason."""
    return _BY_FIELD[reason.field]


def nearest_first(
    pod: NodeRequirements,
    blockers: Mapping[K, Sequence[Reason]],
    intended: Collection[K] = (),
    costly: Container[K] = (),
) -> Iterator[K]:
    """Order nodes or pools by how much would have to change, and then by how near they come to what the pod asks for.

    A profile means the pod for the `intended` ones, so their ordinary taints cost nothing. The `costly` ones have
    accelerators.
    """

    @cache
    def gap(reason: Reason) -> float:
        return plugin_of(reason).gap(pod, reason)

    costs: dict[K, int] = {
        name: sum([each.cost for each in reasons if not (each.cost is Cost.TAINT and name in intended)])
        for name, reasons in blockers.items()
    }
    for name in shunned(pod, blockers, intended, costly):
        costs[name] += Cost.NEEDLESS_ACCELERATOR
    for _, tied in groupby(sorted(costs, key=costs.__getitem__), costs.__getitem__):
        yield from sorted(
            tied, key=lambda name: (name not in intended, sum([gap(each) for each in blockers[name] if each.field]))
        )


def shunned(pod: NodeRequirements, names: Iterable[K], intended: Collection[K], costly: Container[K]) -> list[K]:
    """Return the nodes or pools that no fix should send a pod to, as it needs none of their accelerators."""
    return (
        []
        if not costly or wants_accelerator(pod)
        else [each for each in names if each in costly and each not in intended]
    )


def to_mend(reasons: Sequence[Reason], labels: Container[str]) -> list[Reason]:
    """Order one node's reasons, the deciding one first. `labels` holds each label that some node has."""
    # A pod that asks for a label by its old name knows which nodes it wants, so sending it to others would do harm.
    renamed = [each for each in reasons if is_renamed(each.key, labels)]
    return renamed or sorted(reasons, key=lambda each: (-each.cost, each.key))


def mend(reasons: Sequence[Reason], nodes: Target, steps: Steps) -> None:
    """Add each plugin's steps for its own reasons."""
    for plugin in dict.fromkeys(map(plugin_of, reasons)):
        plugin.fix([each for each in reasons if plugin_of(each) is plugin], nodes, steps)
