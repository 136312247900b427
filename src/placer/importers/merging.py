"""Tell that two sources describe one pool, and put what they say together."""

from __future__ import annotations

from dataclasses import fields, replace

from placer.kube import labels
from placer.profile.model import Pool
from placer.scheduler.supply import Supply

Identity = tuple[str, str]
"""A label that names a pool, with its value."""

_SUPPLY_WORDS = {
    "instance_types": "its instance types",
    "capacities": "its capacity",
    "requirements": "its requirements",
    "min_nodes": "minNodes",
    "max_nodes": "maxNodes",
    "limits": "its limits",
}


def identities(pool: Pool) -> list[Identity]:
    """Return the labels that name a pool. A group that eksctl manages has two."""
    found = []
    for key in labels.POOL_NAME_KEYS:
        values = (pool.labels[key],) if key in pool.labels else pool.other_labels.get(key, ())
        if len(values) == 1 and values[0]:
            found.append((key, values[0]))
    return found


def is_repeat(first: Pool, second: Pool) -> bool:
    """Whether a definition says what an earlier one did."""
    lasting = {taint for taint in second.taints if not taint.is_transient}
    others = {key: values for key, values in second.other_labels.items() if key not in second.labels}
    return (first.supply, set(first.taints), first.other_labels) == (second.supply, lasting, others)


def merge(first: Pool, second: Pool) -> tuple[Pool, list[str]]:
    """Fill a pool in from a second account of it. Also return what the two differ on; there the first holds."""
    other_labels = {**{key: (value,) for key, value in second.labels.items()}, **second.other_labels}
    differences = [
        f"the label {key}"
        for key, values in first.other_labels.items()
        if set(other_labels.get(key, values)) != set(values)
    ]
    supply, unsaid = first.supply, Supply()
    for part in (each.name for each in fields(Supply)):
        own, other = getattr(first.supply, part), getattr(second.supply, part)
        if own == getattr(unsaid, part):
            supply = replace(supply, **{part: other})
        elif other not in (own, getattr(unsaid, part)):
            differences.append(_SUPPLY_WORDS[part])
    if supply.max_nodes is not None and (supply.min_nodes or 0) > supply.max_nodes:
        supply = replace(supply, min_nodes=first.supply.min_nodes, max_nodes=first.supply.max_nodes)
        differences.append("its number of nodes")
    if first.supply.instance_types and set(second.supply.instance_types) - set(first.supply.instance_types):
        supply = replace(supply, capacities=first.supply.capacities)
    taken = {(taint.key, taint.effect): taint for taint in first.taints}
    differences += (
        f"the taint {each.key}" for each in second.taints if taken.get((each.key, each.effect), each) != each
    )
    taints = (*first.taints, *(each for each in second.taints if (each.key, each.effect) not in taken))
    return replace(
        first, taints=taints, other_labels={**other_labels, **first.other_labels}, supply=supply
    ), differences
