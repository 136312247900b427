"""Notice a `capacity` that was written for another instance type than its pool names now."""

from __future__ import annotations

from collections.abc import Iterator

from placer.core.findings import Finding
from placer.kube import labels
from placer.kube.quantities import UNIT, spell
from placer.pools.instances import reserved, table
from placer.pools.instances.table import InstanceType
from placer.pools.instances.templates import overstated
from placer.pools.supply import Capacity
from placer.profile.model import Pool

_LEAST_SHARE = 0.8
"""Of what a type usually leaves for pods. The next size down has at most three quarters."""


def mismatch(pool: Pool) -> Finding | None:
    """Return a warning if a pool's `capacity` does not suit one of its `instanceTypes`."""
    texts = (
        text
        for name, capacity in zip(pool.supply.instance_types, _capacities(pool), strict=False)
        for machine in (table.matching(name) if table.is_glob(name) else [table.lookup(name)])
        for text in _complaints(pool, machine, capacity)
    )
    if text := next(texts, ""):
        advice = "If it was written for another type, remove or correct it"
        return Finding.warning(f"the `capacity` of pool {pool.name} gives {text}. {advice}", pool.where)
    return None


def _capacities(pool: Pool) -> tuple[Capacity, ...]:
    own = pool.supply.capacities
    return own * len(pool.supply.instance_types) if len(own) == 1 else own


def _complaints(pool: Pool, machine: InstanceType, capacity: Capacity) -> Iterator[str]:
    if resource := overstated(machine, capacity):
        yield f"{resource} {spell(capacity[resource])}, more than {machine.name} has, so the type's own size is used"
    usual = reserved.allocatable(
        machine,
        is_openshift=labels.OPENSHIFT_OS in pool.label_keys(),
        is_windows="windows" in (pool.labels.get(labels.OS), *pool.other_labels.get(labels.OS, ())),
        most_pods=capacity.get("pods", 0) // UNIT or None,
    )
    # Huge pages are taken out of a node's allocatable memory.
    aside = {"cpu": 0, "memory": sum(amount for name, amount in capacity.items() if name.startswith("hugepages-"))}
    for name, extra in aside.items():
        if name in capacity and name in usual and capacity[name] + extra < usual[name].least * _LEAST_SHARE:
            leaves = spell(usual[name].least)
            yield f"{name} {spell(capacity[name])}, which is used, though {machine.name} leaves {leaves}"
