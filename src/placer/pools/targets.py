"""What a pod is judged against: a shape that a pool can supply, a pool of many shapes, or a group of real nodes."""

from __future__ import annotations

from collections.abc import Iterable, Mapping, Sequence
from functools import cached_property
from typing import TYPE_CHECKING

from msgspec import Struct, field
from msgspec.structs import replace

from placer.kube import labels
from placer.kube import labels as label_rules
from placer.kube.affinity import NODE_NAME, Requirement, Term, allowed_values, generated, passing
from placer.kube.nodes import Node
from placer.kube.taints import Fit, Taint
from placer.pools.supply import Capacity, Supply

if TYPE_CHECKING:
    from placer.pools.instances.table import InstanceType
    from placer.pools.instances.templates import TemplateBuilder

LabelValues = tuple[str | None, ...]
"""The values that a label has across some nodes. None stands for nodes without it.

Empty: the nodes get whichever value a pod asks for, within the target's `conditions`.
"""
_HARDWARE = (
    "nvidia.com/",
    "amd.com/",
    "aws.amazon.com/neuron",
    "habana.ai/",
    "google.com/tpu",
    "vpc.amazonaws.com/efa",
)
"""The resources that a node has only if its instance type does."""
_CAPACITY_TYPES = ("on-demand", "spot")


class Caveat(Struct, frozen=True):
    """Why a pool cannot, or may not, supply a shape, or may supply more than it seems to."""

    fit: Fit
    text: str
    fix: str = ""
    may_help: bool = False
    """Whether the pool may add nodes beyond its bounds, or larger ones."""
    resources: frozenset[str] | None = None
    """Those whose amounts on a node are in doubt. None: all."""

    def is_about(self, resource: str) -> bool:
        """Whether a node's amount of a resource is in doubt."""
        return self.resources is None or resource in self.resources

    def bears_on(self, requested: Iterable[str]) -> bool:
        """Whether it matters to a pod that requests some resources."""
        return not self.resources or not self.resources.isdisjoint(requested)


class NodeTemplate(Struct, frozen=True, kw_only=True, eq=False):
    """A kind of node that a pool can supply. What its description leaves out is not known."""

    name: str
    labels: Mapping[str, LabelValues]
    taints: tuple[Taint, ...]
    capacity: Capacity
    """The allocatable resources that one node is sure to have."""
    ceiling: Mapping[str, int | None] = field(default_factory=dict)
    """The most that it may have, where that is more. None: nothing is known to bound it."""
    presumed_lacking: frozenset[str] = frozenset()
    """Resources that it is taken to have none of, because only other pools declare them."""
    conditions: Mapping[str, Term] = field(default_factory=dict)
    """What is known of labels that have no list of values."""
    has_no_other_labels: bool = False
    """Whether a custom label that is not listed is absent."""
    machine: InstanceType | None = None
    untested: tuple[str, ...] = ()
    """Labels by which the pool chooses instance types, and whose value for this one is not known."""
    caveat: Caveat | None = None
    adds_tolerations: bool = False
    """Whether the cluster gives a pod a toleration for each extended resource that it requests."""
    scales_up: bool = False
    """Whether it stands for a node that is not there yet, beside real ones."""
    zone_keys: tuple[str, ...] = ()
    """Other labels that hold its zone."""

    @property
    def instance_type(self) -> str:
        """The name of its instance type, or "" if that is not known."""
        return self.machine.name if self.machine else ""

    def values(self, key: str, *, is_field: bool = False) -> LabelValues | None:
        """Return the values of a label or field, or None if they are not known."""
        if is_field:
            return None if key == NODE_NAME and not self.scales_up else ()
        if key not in self.labels and key in self.zone_keys:
            key = labels.ZONE
        if key not in self.labels and key in label_rules.PLATFORM_KEYS:
            key = key.removeprefix("beta.")
        if key not in self.labels and self.has_no_other_labels and label_rules.is_set_by_pool(key):
            return (None,)
        return self.labels.get(key)

    def allocatable(self, resource: str) -> int | None:
        """Return how much of a resource one node is sure to have, or None if that is not known."""
        if resource in self.capacity:
            return self.capacity[resource]
        if self.machine and (vendor := next(filter(resource.startswith, _HARDWARE), None)):
            # A GPU can be shared out under other names, such as nvidia.com/mig-1g.5gb.
            may_have = not self.machine.is_listed or any(each.startswith(vendor) for each in self.machine.devices)
            return None if may_have else 0
        return 0 if resource in self.presumed_lacking else None


class PoolTemplates:
    """A pool that may supply several shapes. They are worked out when first needed."""

    def __init__(self, common: NodeTemplate, pool: Description) -> None:
        self.common = common
        """What all its nodes share."""
        self.name = common.name
        self.labels = common.labels
        self.taints = common.taints
        self.conditions = common.conditions
        self.adds_tolerations = common.adds_tolerations
        self.scales_up = common.scales_up
        self.caveats = pool.caveats
        self.min_values = pool.supply.min_values
        self._supply = pool.supply
        self._declared = pool.labels
        self._values: dict[str, LabelValues | None] = {}
        self._alike: dict[frozenset[str], list[list[NodeTemplate]]] = {}

    @cached_property
    def _shaper(self) -> TemplateBuilder:
        from placer.pools.instances.templates import TemplateBuilder

        return TemplateBuilder(self.common, self._supply, self._declared)

    @cached_property
    def shapes(self) -> list[NodeTemplate]:
        """Every shape, those with the most memory first."""
        return sorted(self._shaper.shapes(), key=lambda shape: -shape.capacity.get("memory", 0))

    @cached_property
    def capacity(self) -> Capacity:
        """The most of each resource that any shape is sure to have. No one node need have them all."""
        return _largest(shape.capacity for shape in self.shapes)

    def varies(self, key: str) -> bool:
        """Whether a label can differ from shape to shape."""
        from placer.pools.instances.table import depends_on_type

        return depends_on_type(key)

    def values(self, key: str, *, is_field: bool = False) -> LabelValues | None:
        """Return the values of a label or field across all shapes, or None if they are not all known."""
        if is_field or not self.varies(key):
            return self.common.values(key, is_field=is_field)
        if key not in self._values:
            each = [shape.values(key) for shape in self.shapes]
            merged = tuple(dict.fromkeys(value for values in reversed(each) for value in values or ()))
            self._values[key] = None if None in each else merged
        return self._values[key]

    def allocatable(self, resource: str) -> int | None:
        """Return the most of a resource that one node is sure to have, or None if that is not known."""
        amounts = {shape.allocatable(resource) for shape in self.shapes}
        return max(filter(None, amounts), default=None if None in amounts else 0)

    def samples(self, requirements: Sequence[Requirement]) -> list[NodeTemplate]:
        """Return one shape for each way in which its nodes answer some requirements."""
        if not any(self.varies(each.key) for each in requirements):
            return [self.common]
        return [shapes[0] for shapes in self.alike(requirements)]

    def alike(self, requirements: Sequence[Requirement]) -> list[list[NodeTemplate]]:
        """Group the shapes that some requirements cannot tell apart."""
        keys = frozenset(each.key for each in requirements if self.varies(each.key))
        if keys not in self._alike:
            groups: dict[tuple[LabelValues | None, ...], list[NodeTemplate]] = {}
            for shape in self.shapes:
                groups.setdefault(tuple([shape.values(key) for key in keys]), []).append(shape)
            self._alike[keys] = list(groups.values())
        return [*self._alike[keys], *([shape] for shape in self._shaper.newcomers(requirements))]


class NodeGroup:
    """Real nodes with the same taints. All is known of them, so a label that is not listed is absent."""

    conditions: Mapping[str, Term] = {}
    scales_up = False

    def __init__(self, name: str, members: Sequence[Node], *, adds_tolerations: bool) -> None:
        self.name = name
        self.members = members
        self.node_names = tuple(node.name for node in members)
        self.taints = members[0].taints
        self.labels = label_values(members)
        self.capacity = _largest(node.capacity for node in members)
        """The most of each resource that any member has."""
        self.adds_tolerations = adds_tolerations

    def values(self, key: str, *, is_field: bool = False) -> LabelValues:
        """Return the values of a label or field."""
        if is_field:
            return self.node_names if key == NODE_NAME else ()
        return self.labels.get(key, (None,))

    def allocatable(self, resource: str) -> int | None:
        """Return how much of a resource one node has; None if the nodes were saved without their status."""
        return self.capacity.get(resource, 0) if self.capacity else None


Target = NodeTemplate | PoolTemplates | NodeGroup


def target_name(target: Target) -> str:
    """Return what messages call a target."""
    return f"{target.name}, after scaling up" if target.scales_up else target.name


def label_values(nodes: Sequence[Node]) -> Mapping[str, LabelValues]:
    """Return the values of each label that any of some nodes has, in the order met."""
    found: dict[str, dict[str | None, None]] = {}
    holders: dict[str, int] = {}
    for index, node in enumerate(nodes):
        for key, value in node.labels.items():
            values = found.setdefault(key, {})
            if holders.get(key, 0) < index:
                values[None] = None
            values[value] = None
            holders[key] = holders.get(key, 0) + 1
    return {
        key: tuple(values if holders[key] == len(nodes) else {**values, None: None}) for key, values in found.items()
    }


def _largest(capacities: Iterable[Capacity]) -> Capacity:
    largest: dict[str, int] = {}
    for capacity in capacities:
        for resource, amount in capacity.items():
            largest[resource] = max(amount, largest.get(resource, 0))
    return largest


class Description(Struct, frozen=True, kw_only=True):
    """What is said of one pool's nodes, and what the rest of the cluster lets placer presume."""

    name: str
    labels: Mapping[str, LabelValues]
    taints: tuple[Taint, ...]
    supply: Supply
    presumed_absent: frozenset[str] = field(default_factory=frozenset)
    """Labels that its nodes lack unless it says otherwise."""
    presumed_lacking: frozenset[str] = field(default_factory=frozenset)
    """Likewise for resources."""
    adds_tolerations: bool = False
    caveats: tuple[Caveat, ...] = ()
    zone_keys: tuple[str, ...] = ()

    @property
    def stop(self) -> Caveat | None:
        """Why it adds no nodes at all, if that is so."""
        return next((each for each in self.caveats if each.fit is Fit.BLOCKED), None)


def target(pool: Description, *, scales_up: bool = False, caveat: Caveat | None = None) -> NodeTemplate | PoolTemplates:
    """Return what to judge pods against. With `scales_up`, it is a node that would join real ones."""
    supply = pool.supply
    own, conditions = _labels(pool)
    if scales_up:
        for key in (labels.HOSTNAME, NODE_NAME):
            conditions[key] = generated(key)
        own[labels.HOSTNAME] = ()
    if supply.max_nodes == 0:
        caveat = Caveat(Fit.BLOCKED, "the pool may have no nodes: its maxNodes is 0")
    common = NodeTemplate(
        name=pool.name,
        labels=own,
        taints=pool.taints,
        capacity={},
        presumed_lacking=pool.presumed_lacking,
        conditions=conditions,
        has_no_other_labels=scales_up or supply.requirements is not None,
        caveat=pool.stop or caveat,
        adds_tolerations=pool.adds_tolerations,
        scales_up=scales_up,
        zone_keys=pool.zone_keys,
    )
    has_types = supply.instance_types or supply.requirements or len(supply.capacities) > 1
    if has_types or supply.limits or supply.kubelet or pool.caveats:
        return PoolTemplates(common, pool)
    return replace(common, capacity=supply.capacities[0]) if supply.capacities else common


def _labels(pool: Description) -> tuple[dict[str, LabelValues], dict[str, Term]]:
    """Return the labels that all the pool's shapes share, and the conditions on those without a list of values."""
    conditions = pool.supply.conditions()
    present = {key for key, values in pool.labels.items() if any(value is not None for value in values)}
    present.update(key for key, own in conditions.items() if not passing(own, [None]))
    rivals = labels.rival_keys(present)
    found: dict[str, LabelValues] = {
        key: (None,) for key in (*sorted(pool.presumed_absent), *rivals) if key not in conditions
    }
    if labels.GKE_COMPUTE_CLASS in present and labels.GKE_POOL in rivals:
        found[labels.GKE_POOL], conditions[labels.GKE_POOL] = (), generated(labels.GKE_POOL)
    is_karpenter = pool.supply.requirements is not None and present.intersection(labels.KARPENTER_POOL_KEYS)
    if is_karpenter and (bought := passing(conditions.get(labels.KARPENTER_CAPACITY, ()), _CAPACITY_TYPES)):
        found[labels.KARPENTER_CAPACITY] = tuple(bought)
    for key, own in pool.supply.conditions().items():
        if listed := allowed_values(own, (key,)):
            found[key] = tuple(listed)
        elif any(each.operator == "DoesNotExist" for each in own):
            found[key] = (None,)
        elif labels.is_set_by_pool(key):
            found[key] = ()
    for key, values in pool.labels.items():
        found[key] = tuple(passing(conditions[key], values)) or values if key in conditions else values
    if labels.ZONE not in found and (zones := next(filter(None, map(found.get, pool.zone_keys)), None)):
        found[labels.ZONE] = zones
    return found, conditions
