"""The table of pools: what each gives a pod, and what is known of its nodes' labels."""

from __future__ import annotations

import re
from collections.abc import Iterator
from typing import Any

from placer.kube import labels, quantities
from placer.kube.affinity import equalities
from placer.kube.taints import Taint
from placer.plan.conflicts import rival_groups
from placer.policy.cel import PolicyVariables, literal, table
from placer.pools.targets import NodeTemplate, PoolTemplates
from placer.profile.model import Pool, Profile, Resources

ABSENT = "<absent>"
"""Stands for the value of a label that a node lacks. No label can have it."""


def namesakes(profile: Profile) -> dict[str, Pool]:
    """Return the hardware profiles whose name alone does not tell which is meant, by `NAMESPACE/NAME`."""
    names = [name for _, name in profile.other_namespaces]
    return {
        f"{namespace}/{name}": pool
        for (namespace, name), pool in profile.other_namespaces.items()
        if names.count(name) > 1 or profile.pools.get(name) != pool
    }


def describe_pools(variables: PolicyVariables, profile: Profile) -> None:
    """Add a variable for each pool, and `pools`, which finds them by name."""
    entries = {}
    for key, pool in {**profile.pools, **namesakes(profile)}.items():
        name = variables.fresh("pool", key)
        own = profile if profile.pools.get(pool.name) is pool else profile.with_pool(pool)
        variables[name] = literal({field: value for field, value in _entry(pool, own).items() if value})
        entries[key] = f"${name}"
    variables["pools"] = table(entries)


def _entry(pool: Pool, profile: Profile) -> dict[str, Any]:
    nodes = profile.nodes[pool.name]
    common = nodes.common if isinstance(nodes, PoolTemplates) else nodes
    known = {key: values for key in _label_keys(pool, nodes) if (values := nodes.values(key))}
    return {
        "name": pool.name,
        "isRetired": pool.is_retired,
        "selects": [each.data() for each in equalities(pool.labels)],
        "tolerates": list(_tolerations(pool)),
        "workloadLabels": pool.workload_labels,
        "resources": resource_entries(pool.resources),
        "nodesHave": {
            key: [ABSENT if each is None else each for each in values]
            for key, values in known.items()
            if values != (None,)
        },
        "nodesLack": [key for key, values in known.items() if values == (None,)],
        "nodesMeet": [each.data() for key, term in common.conditions.items() if key not in known for each in term],
        "nodesMayHave": [key for key, values in common.labels.items() if common.has_no_other_labels and not values],
        "hasNoOtherLabels": common.has_no_other_labels,
        "rivals": [other.labels for other in rival_groups(pool, profile)],
    }


def _label_keys(pool: Pool, nodes: NodeTemplate | PoolTemplates) -> list[str]:
    keys = [*nodes.labels, *labels.PLATFORM_KEYS]
    types = pool.supply.instance_types
    # A list of every type that a pool may choose would be long, and out of date with the next one.
    if isinstance(nodes, PoolTemplates) and types and not any(re.search(r"[*?\[]", each) for each in types):
        keys += (key for shape in nodes.shapes for key in shape.labels)
    return sorted(set(keys))


def _tolerations(pool: Pool) -> Iterator[dict[str, Any]]:
    """Yield each toleration that a pod may need, with the taint that its own must cover to do without."""
    needs = [(taint, taint.toleration(any_value=pool.any_value)) for taint in pool.taints]
    needs += (
        (Taint(each.key, None if each.operator == "Exists" else each.value, each.effect), each)
        for each in pool.tolerations
    )
    for number, (taint, toleration) in enumerate(needs):
        value = {} if taint.value is None else {"value": taint.value}
        needed = {"id": f"{pool.name} {number}", "key": taint.key, **value, "effect": taint.effect or ""}
        yield {"taint": needed, "toleration": toleration.data()}


def resource_entries(resources: Resources) -> list[dict[str, Any]]:
    """Return an entry for each resource that a pool or a rule gives."""
    entries = []
    for name in {**resources.get("requests", {}), **resources.get("limits", {})}:
        sides = {side: amounts[name] for side, amounts in resources.items() if name in amounts}
        if quantities.is_exclusive(name):
            sides |= {"limits": sides.get("limits") or sides["requests"], "exclusive": "true"}
        entries.append({"name": name, **sides})
    return entries
