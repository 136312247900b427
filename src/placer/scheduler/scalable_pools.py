"""The nodes that a pool can add, within its bounds."""

from __future__ import annotations

import copy
from collections.abc import Hashable, Iterable, Iterator, Mapping, Sequence
from functools import cache

from msgspec import Struct
from msgspec.structs import replace

from placer.cluster import Cluster
from placer.importers.imported import identities
from placer.kube import labels
from placer.kube.affinity import ANY_OTHER, Requirement, Term, by_key, examples, passing
from placer.kube.nodes import Node
from placer.kube.objects import Context
from placer.kube.paths import as_list, as_text, find, get, steps, text_map
from placer.kube.pod_info import NodeRequirements
from placer.kube.quantities import UNIT
from placer.kube.synonyms import KARPENTER_ZONE_KEYS, OTHER_ZONE_KEYS
from placer.kube.taints import NO_SCHEDULE, Fit, Taint, tolerated
from placer.pools.instances import table, templates
from placer.pools.instances import table as type_labels
from placer.pools.instances.reserved import USUAL_PODS
from placer.pools.node_groups import group_nodes
from placer.pools.supply import Capacity, Kubelet, Supply
from placer.pools.targets import (
    Caveat,
    Description,
    LabelValues,
    NodeTemplate,
    PoolTemplates,
    Target,
    label_values,
    target,
)
from placer.profile.model import Pool, Profile, descriptions
from placer.scheduler.filters import judge
from placer.scheduler.plugins.node_affinity import term_fit
from placer.scheduler.plugins.node_resources import doubts_about, suiting
from placer.scheduler.reasons import Cause, FilterResult, Reason

_COMMON_ACCELERATORS = ("nvidia.com/gpu", "amd.com/gpu", "aws.amazon.com/neuron", "google.com/tpu")
LIST_ZONES = "list the pool's zones in the profile, or save its node class with `placer snapshot`"
_ZONE_TERMS = {
    ("", "PersistentVolume"): "spec.nodeAffinity.required.nodeSelectorTerms[*].matchExpressions[*]",
    ("storage.k8s.io", "StorageClass"): "allowedTopologies[*].matchLabelExpressions[*]",
}
GENERATED = "generated"
"""Stands for a label's value that nothing at hand names."""


class NewNode(Struct, frozen=True, kw_only=True, eq=False):
    """One node that a pool could add for a pod."""

    labels: Mapping[str, str]
    """Those that are known, without a hostname."""
    taints: tuple[Taint, ...]
    capacity: Capacity
    """What it is sure to have for pods. A resource that is missing is not known."""
    ceiling: Capacity
    """The most that it may have. A resource that is missing has no known bound."""
    size: Capacity
    """What it counts against the pool's limits."""
    verdict: FilterResult
    """For the pod that was asked about; never blocked."""
    instance_type: str
    doubts: tuple[Reason, ...] = ()
    """Why the pool may not add it at all."""

    def node(self, name: str) -> Node:
        """Return it as a real node."""
        return Node(name, {**self.labels, labels.HOSTNAME: name}, self.taints, self.capacity)


class ScalablePool:
    """One pool, and how much of its bounds its nodes have used."""

    def __init__(self, pool: Description, members: Sequence[Node] = (), other_zones: Sequence[str] = ()) -> None:
        """`other_zones` are those that it may reach too, if it lists none."""
        self.name = pool.name
        self.members = members
        self.min_nodes = pool.supply.min_nodes or 0
        self.max_nodes = pool.supply.max_nodes
        self.is_autoscaled = pool.supply.is_autoscaled
        self.count = len(members)
        """How many nodes it has now."""
        self.description = _like(members, pool)
        self.stop = pool.stop
        """Why it adds no nodes, whatever its bounds."""
        self.hope: Reason | None = None
        """For a pool that placer only suspects, why it may add nodes. Proofs count those, and trials do not."""
        self.left = dict(pool.supply.limits)
        """What remains of each of its limits."""
        for node in members if self.left else ():
            self._take(_size(node), 1)
        doubts = tuple(each for each in pool.caveats if each.fit is not Fit.BLOCKED)
        self._target = target(replace(self.description, caveats=doubts), scales_up=True)
        self._zones = tuple(dict.fromkeys(node.labels[labels.ZONE] for node in members if labels.ZONE in node.labels))
        self._other_zones = other_zones
        self._offers: dict[NodeRequirements, list[NewNode]] = {}
        self._choices: dict[NodeRequirements, list[tuple[NodeTemplate, Capacity]]] = {}

    def copy(self) -> ScalablePool:
        """Return one that counts its nodes apart from this one."""
        other = copy.copy(self)
        other.left = dict(self.left)
        return other

    @property
    def is_full(self) -> bool:
        """Whether it has as many nodes as it may."""
        return self.max_nodes is not None and self.count >= self.max_nodes

    def target(self, name: str) -> NodeTemplate | PoolTemplates:
        """Return its next node, to judge pods against."""
        pool = replace(self.description, name=name, supply=replace(self.description.supply, limits=dict(self.left)))
        full = Caveat(Fit.BLOCKED, f"the pool is at its maxNodes, {self.max_nodes}") if self.is_full else None
        return target(pool, scales_up=True, caveat=full)

    def candidates(self, pod: NodeRequirements) -> list[NewNode]:
        """Return the nodes that it could add now for a pod: the sure ones first, and then the smallest first."""
        if self.is_full or self.stop:
            return []
        if pod not in self._offers:
            offers = list(_offers(pod, self._target, self._zones))
            offers += self._elsewhere(pod, {each.labels.get(labels.ZONE) for each in offers})
            self._offers[pod] = sorted(_as_members_show(offers, self.members, self.description.supply), key=_preference)
        found = [each for each in self._offers[pod] if not templates.beyond(each.size, self.left)]
        doubts = tuple(self._doubts(pod)) if found else ()
        return [replace(each, doubts=(*each.doubts, *doubts)) for each in found] if doubts else found

    def _elsewhere(self, pod: NodeRequirements, offered: set[str | None]) -> Iterator[NewNode]:
        """Yield the nodes that it may add in zones where it has none today."""
        if not self._zones or self.values(labels.ZONE) is not None:
            return
        asked = pod.constraints.allowed((labels.ZONE, *self.description.zone_keys)) or ()
        zones = [each for each in dict.fromkeys((*self._other_zones, *asked, GENERATED)) if each not in offered]
        for offer in _offers(pod, self._target, zones):
            if (zone := offer.labels.get(labels.ZONE)) in zones:
                where = "another zone" if zone == GENERATED else zone
                doubt = Reason(Cause.OTHER, f"it is not known whether a node can be added in {where}", LIST_ZONES)
                yield replace(offer, doubts=(doubt,))

    def values(self, key: str) -> LabelValues | None:
        """Return the values that its new nodes can have for a label, or None if there is no list of them."""
        return self._target.values(key) or None

    def _doubts(self, pod: NodeRequirements) -> list[Reason]:
        pool = self._target
        if not isinstance(pool, PoolTemplates):
            return []
        if pod not in self._choices:
            shapes = suiting(pod, pool) if pool.min_values else ()
            self._choices[pod] = [(shape, templates.whole_size(shape)) for shape in shapes]
        within_limits = (shape for shape, size in self._choices[pod] if not templates.beyond(size, self.left))
        return doubts_about(pod, pool, within_limits)

    def add(self, node: NewNode) -> None:
        """Count a node against its bounds."""
        self.count += 1
        self._take(node.size, 1)

    def release(self, node: Node) -> None:
        """Stop counting a node that was taken away."""
        self.count -= 1
        self._take(_size(node), -1)

    def _take(self, size: Capacity, times: int) -> None:
        for resource in self.left:
            self.left[resource] -= size.get(resource, 0) * times


def _size(node: Node) -> Capacity:
    return templates.counted(table.lookup(node.labels.get(labels.INSTANCE_TYPE, "")), node.capacity)


def _like(members: Sequence[Node], pool: Description) -> Description:
    """Fill a node group's description in from its nodes, as the cluster autoscaler does."""
    supply = pool.supply
    if not members or supply.requirements is not None:
        return pool
    is_sized = bool(supply.instance_types)
    shared: dict[str, LabelValues] = {
        key: values
        for key, values in label_values(members).items()
        if None not in values
        and len(values) == 1
        and key != labels.HOSTNAME
        and not (is_sized and type_labels.depends_on_type(key))
        # A group may span zones in which it has no node today.
        and not labels.is_zone(key)
    }
    if not (is_sized or supply.capacities):
        seen = {tuple(sorted(node.capacity.items())): node.capacity for node in members if node.capacity}
        supply = replace(supply, capacities=tuple(seen.values()))
    return replace(pool, labels={**shared, **pool.labels}, supply=supply)


def _as_members_show(offers: Iterable[NewNode], members: Sequence[Node], supply: Supply) -> Iterator[NewNode]:
    """Give new nodes the pod limit of a NodePool's present ones, unless its description has one."""
    kubelet = supply.kubelet or Kubelet()
    is_said = kubelet.max_pods is not None or kubelet.pods_per_core or any("pods" in own for own in supply.capacities)
    shown: dict[str, int] = {}
    for node in members if supply.requirements is not None and not is_said else ():
        if pods := node.capacity.get("pods"):
            name = node.labels.get(labels.INSTANCE_TYPE, "")
            shown[name] = min(pods, shown.get(name, pods))
    # A limit that is below a type's own is the pool's, and so holds for other types too.
    lowered = [pods for name, pods in shown.items() if pods < (table.lookup(name).pods or USUAL_PODS) * UNIT]
    for offer in offers:
        # Where the node class is known and has no limit, the nodes may be older than it is.
        if offer.instance_type and offer.instance_type in shown and supply.kubelet is None:
            own = {"pods": shown[offer.instance_type]}
            yield replace(offer, capacity={**offer.capacity, **own}, ceiling={**offer.ceiling, **own})
        elif lowered:
            least = min(offer.capacity.get("pods", USUAL_PODS * UNIT), *lowered)
            yield replace(offer, capacity={**offer.capacity, "pods": least})
        else:
            yield offer


def _preference(node: NewNode) -> tuple[bool, int, bool, int, int, str]:
    has_accelerator = any(node.capacity.get(resource) for resource in _COMMON_ACCELERATORS)
    # A CPU costs about as much as 8 GiB.
    bulk = node.size.get("cpu", 0) * 8 + node.size.get("memory", 0) // 2**30
    return (
        bool(node.doubts),
        -node.verdict.fit,
        has_accelerator,
        bulk,
        -node.capacity.get("pods", UNIT),
        node.instance_type,
    )


def _offers(pod: NodeRequirements, pool: NodeTemplate | PoolTemplates, zones: Sequence[str]) -> Iterator[NewNode]:
    """Yield a node for each zone and size that does not block a pod. `zones` serve if the pool names none."""
    if judge(pod, pool).fit is Fit.BLOCKED:
        return
    terms = pod.constraints.alternatives()
    groups = pool.alike([each for term in terms for each in term]) if isinstance(pool, PoolTemplates) else [[pool]]
    seen: set[Hashable] = set()
    for group in groups:
        fits = [term_fit(term, group[0]) for term in terms]
        best = max(fits)
        usable = [term for term, fit in zip(terms, fits, strict=True) if fit is best]
        for shape in group if best is not Fit.BLOCKED else ():
            kind = (best, *shape.capacity.items(), shape.values(labels.ARCH), shape.caveat, shape.untested)
            if kind not in seen:
                seen.add(kind)
                yield from _nodes(pod, shape, usable, zones)


def _nodes(
    pod: NodeRequirements, shape: NodeTemplate, terms: Sequence[Term], zones: Sequence[str]
) -> Iterator[NewNode]:
    verdict = judge(pod, shape)
    if verdict.fit is Fit.BLOCKED:
        return
    resources = [*shape.capacity, *_COMMON_ACCELERATORS, *shape.presumed_lacking, *dict(pod.requests)]
    capacity = {name: amount for name in resources if (amount := shape.allocatable(name)) is not None}
    ceiling = {name: most for name, most in {**capacity, **shape.ceiling}.items() if most is not None}
    taints = tuple(Taint(each.key, each.value or "", each.effect or NO_SCHEDULE) for each in shape.taints)
    by_zone: dict[str | None, dict[str, str]] = {}
    for term in terms:
        asked = {key: own for (key, is_field), own in by_key(term).items() if not is_field}
        chosen = {key: next(iter(_choices(key, asked.get(key, ()), shape)), None) for key in (*shape.labels, *asked)}
        chosen.pop(labels.HOSTNAME, None)
        if chosen.get(labels.OS) is None:
            chosen[labels.OS] = "linux"
        zone_keys = (labels.ZONE, *shape.zone_keys)
        of_zone = [each._replace(key=labels.ZONE) for key in zone_keys for each in asked.get(key, ())]
        wanted = (*of_zone, *shape.conditions.get(labels.ZONE, ()))
        seen = passing(wanted, zones) if shape.values(labels.ZONE) is None else []
        for zone in seen or _choices(labels.ZONE, of_zone, shape) or [None]:
            found = {**chosen, **dict.fromkeys(zone_keys, zone)}
            by_zone.setdefault(zone, {key: value for key, value in found.items() if value is not None})
    for own in by_zone.values():
        yield NewNode(
            labels=own,
            taints=taints,
            capacity=capacity,
            ceiling=ceiling,
            size=templates.whole_size(shape),
            verdict=verdict,
            instance_type=shape.instance_type,
        )


def _choices(key: str, asked: Sequence[Requirement], shape: NodeTemplate) -> list[str | None]:
    """Return the values that a new node could have for a label, given what the pod asks of it."""
    if values := shape.values(key):
        return passing(asked, values)
    both = [*asked, *shape.conditions.get(key, ())]
    if any(each.operator == "In" for each in asked):
        return list(examples(both))
    return [GENERATED if value == ANY_OTHER else value for value in examples(both)][:1]


def targets(
    profile: Profile, cluster: Cluster, pods: Iterable[NodeRequirements], keys: Iterable[str] = ()
) -> list[Target]:
    """Return the groups of real nodes, and then the next node of each autoscaled pool, which `scales_up`.

    Without real nodes, return the pools. Nodes that the pods cannot tell apart and that agree on the labels
    in `keys` are one group.
    """
    nodes, adds_tolerations = cluster.nodes, cluster.adds_tolerations(profile)
    if not nodes:
        return [target(each) for each in descriptions(cluster.pools(profile), adds_tolerations)]
    found: dict[str, Target] = {
        each.name: each for each in group_nodes(nodes, pods, keys, adds_tolerations=adds_tolerations)
    }
    for scalable_pool in scalable_pools(profile, cluster):
        name = scalable_pool.name
        while name in found:
            name += "+new"
        found[name] = scalable_pool.target(name)
    return list(found.values())


def scalable_pools(
    profile: Profile, cluster: Cluster, applied: Context | None = None, *, with_planned: bool = False
) -> list[ScalablePool]:
    """Return the pools that can add nodes. Without real nodes, that is all of them.

    A planned pool has a minimum of nodes, and none of them yet.
    """
    nodes, pools, found = cluster.nodes, cluster.pools(profile, applied), []
    seen = cache(lambda: {key for node in nodes for key in node.labels})
    zones = cache(lambda: _named_zones(nodes, applied or cluster))
    for pool, description in zip(pools, descriptions(pools, cluster.adds_tolerations(profile)), strict=True):
        may_be_planned = with_planned and pool.supply.min_nodes and not pool.is_retired
        if pool.supply.is_autoscaled or not nodes or may_be_planned:
            members = [node for node in nodes if is_member(node, pool)]
            if pool.supply.is_autoscaled or not members:
                is_karpenters = pool.supply.requirements is not None
                keys = (
                    key for key in OTHER_ZONE_KEYS if key in seen() or (is_karpenters and key in KARPENTER_ZONE_KEYS)
                )
                found.append(
                    ScalablePool(replace(description, zone_keys=tuple(keys)), members, zones() if members else ())
                )
    return found


def _named_zones(nodes: Sequence[Node], objects: Context) -> list[str]:
    """Return each zone that a node is in, or that a volume is or may be in."""
    keys = (labels.ZONE, *OTHER_ZONE_KEYS)
    found = [node.labels.get(labels.ZONE) for node in nodes]
    for kind, path in _ZONE_TERMS.items():
        for data in objects.all(*kind):
            found += map(text_map(get(data, ("metadata", "labels"))).get, keys)
            terms = (each for _, each in find(data, steps(path)) if get(each, ("key",)) in keys)
            found += (as_text(value) for each in terms for value in as_list(each.get("values")))
    return list(dict.fromkeys(filter(None, found)))


def is_member(node: Node, pool: Pool) -> bool:
    """Whether a real node belongs to a pool."""
    if not pool.labels.items() <= node.labels.items():
        return False
    if identities(pool):
        return True
    # Other pools may share these labels, so all else that is known of the pool must hold too.
    tolerations = pool.all_tolerations()
    return all(node.labels.get(key) in values for key, values in pool.other_labels.items()) and all(
        taint.is_transient or tolerated(taint, tolerations) is Fit.FITS for taint in node.taints
    )
