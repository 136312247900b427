"""Make the target that a pool's description stands for."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import field, replace

from placer.kube import labels
from placer.kube.affinity import NODE_NAME, Term, allowed_values, generated, passing
from placer.kube.taints import Fit, Taint
from placer.records import dataclass
from placer.scheduler.supply import Supply
from placer.scheduler.targets import Caveat, Offering, Shape, Values

_CAPACITY_TYPES = ("on-demand", "spot")


@dataclass(frozen=True, kw_only=True)
class Description:
    """What is said of one pool's nodes, and what the rest of the cluster lets placer presume."""

    name: str
    labels: Mapping[str, Values]
    taints: tuple[Taint, ...]
    supply: Supply
    presumed_absent: frozenset[str] = field(default_factory=frozenset)
    """Labels that its nodes lack unless it says otherwise."""
    presumed_lacking: frozenset[str] = field(default_factory=frozenset)
    """Likewise for resources."""
    adds_tolerations: bool = False


def target(pool: Description, *, scales_up: bool = False, caveat: Caveat | None = None) -> Shape | Offering:
    """Return what to judge pods against. With `scales_up`, it is a node that would join real ones."""
    supply = pool.supply
    own, conditions = _labels(pool)
    if scales_up:
        for key in (labels.HOSTNAME, NODE_NAME):
            conditions[key] = generated(key)
        own[labels.HOSTNAME] = ()
    if supply.max_nodes == 0:
        caveat = Caveat(Fit.BLOCKED, "the pool may have no nodes: its maxNodes is 0")
    common = Shape(
        pool.name,
        labels=own,
        taints=pool.taints,
        capacity={},
        presumed_lacking=pool.presumed_lacking,
        conditions=conditions,
        has_no_other_labels=scales_up or supply.requirements is not None,
        caveat=caveat,
        adds_tolerations=pool.adds_tolerations,
        scales_up=scales_up,
    )
    if supply.instance_types or supply.requirements or supply.limits or len(supply.capacities) > 1:
        return Offering(common, supply, pool.labels)
    return replace(common, capacity=supply.capacities[0]) if supply.capacities else common


def _labels(pool: Description) -> tuple[dict[str, Values], dict[str, Term]]:
    """Return the labels that all the pool's shapes share, and the conditions on those without a list of values."""
    conditions = pool.supply.conditions()
    present = {key for key, values in pool.labels.items() if any(value is not None for value in values)}
    present.update(key for key, own in conditions.items() if not passing(own, [None]))
    rivals = labels.rival_keys(present)
    found: dict[str, Values] = {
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
    return found, conditions
