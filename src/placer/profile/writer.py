"""Print pools and kinds as a commented profile."""

from __future__ import annotations

import textwrap
from collections.abc import Iterable, Iterator, Mapping, Sequence
from typing import Any

from placer.core.words import printable
from placer.kube import quantities
from placer.kube.affinity import Requirement
from placer.pools.supply import Capacity, Kubelet, Supply
from placer.profile.model import Pool
from placer.profile.reader import VERSION
from placer.yamltext.render import inline

_SAID_IF_EMPTY = ("requirements", "minNodes", "maxNodes")


def comment(text: str, indent: str = "") -> list[str]:
    """Return text as comment lines."""
    return [f"{indent}# {line}" for line in textwrap.wrap(printable(text), 96 - len(indent), break_on_hyphens=False)]


def _pool(pool: Pool) -> Iterator[str]:
    sections: dict[str, Any] = {
        "labels": pool.labels,
        "taints": [str(taint) for taint in pool.taints],
        "tolerate": "exists" if pool.any_value else "",
        "tolerations": [each.data() for each in pool.tolerations],
        "workloadLabels": pool.workload_labels,
        "resources": pool.resources,
        **_supply(pool.supply),
        "otherLabels": {
            key: values[0] if values[0] is not None and len(values) == 1 else list(values)
            for key, values in pool.other_labels.items()
        },
    }
    # A count of 0 says something, and so does an empty list of requirements.
    said = {name: value for name, value in sections.items() if value or (name in _SAID_IF_EMPTY and value is not None)}
    yield f"  {inline(pool.name)}:" + ("" if said else " {}")
    for name, value in said.items():
        if isinstance(value, dict):
            yield f"    {name}:"
            yield from (f"      {inline(key)}: {inline(item)}" for key, item in value.items())
        elif value and isinstance(value, list) and name != "instanceTypes":
            yield f"    {name}:"
            yield from (f"      - {inline(item)}" for item in value)
        else:
            yield f"    {name}: {inline(value)}"


def _supply(supply: Supply) -> dict[str, Any]:
    capacities, own = [_spelled(each) for each in supply.capacities], supply.requirements
    return {
        "instanceTypes": list(supply.instance_types),
        "capacity": capacities[0] if len(capacities) == 1 else capacities,
        "requirements": None if own is None else [_requirement(each, supply.min_values.get(each.key)) for each in own],
        "minNodes": supply.min_nodes,
        "maxNodes": supply.max_nodes,
        "limits": _spelled(supply.limits),
        "kubelet": _kubelet(supply.kubelet or Kubelet()),
    }


def _kubelet(kubelet: Kubelet) -> dict[str, Any]:
    settings = {
        "maxPods": kubelet.max_pods,
        "podsPerCore": kubelet.pods_per_core,
        "kubeReserved": _spelled(kubelet.kube_reserved),
        "systemReserved": _spelled(kubelet.system_reserved),
        "evictionHard": dict(kubelet.eviction_hard),
    }
    return {name: value for name, value in settings.items() if value not in (None, {})}


def _spelled(amounts: Capacity) -> dict[str, str]:
    return {name: quantities.spell(amount) for name, amount in amounts.items()}


def _requirement(requirement: Requirement, min_values: int | None) -> dict[str, Any]:
    return {name: value for name, value in {**requirement.data(), "minValues": min_values}.items() if value}


def write(
    title: str,
    pools: Sequence[Pool],
    kinds: Mapping[str, Sequence[Any]],
    comments: Mapping[str, Sequence[str]],
    ending: Iterable[str] = (),
) -> str:
    """Return a profile's text. `comments` go above the pool or kind of the same name."""

    def about(name: str) -> list[str]:
        return [line for text in comments.get(name, ()) for line in comment(text, "  ")]

    lines = [*comment(title), f"version: {VERSION}"]
    if pools:
        lines.append("pools:")
    for pool in pools:
        lines += (*about(pool.name), *_pool(pool))
    if kinds:
        lines.append("kinds:")
    for name, sites in kinds.items():
        lines += (*about(name), f"  {inline(name)}:", *(f"    - {inline(site)}" for site in sites))
    return "".join(f"{line}\n" for line in (*lines, *ending))
