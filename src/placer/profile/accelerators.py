"""Which accelerators a pool is known to have."""

from __future__ import annotations

import re
from collections.abc import Iterable, Iterator
from fnmatch import fnmatchcase

from placer.kube.admission import claimed_devices
from placer.kube.nodes import read_node
from placer.kube.objects import Context
from placer.kube.paths import get, text_map
from placer.kube.pod_info import NodeRequirements
from placer.kube.quantities import is_extended
from placer.kube.requests import BY_DEVICE_CLASS, accelerators, amounts, is_accelerator, is_claim
from placer.kube.workloads import Workload
from placer.pools.targets import Target
from placer.profile.conditions import Flag, Globs
from placer.profile.model import Pool, Profile, Rule

_DEVICE = re.compile(r"/([^/]*gpu[^/]*|tpu|npu|ipu|fpga|neuron.*|gaudi|mig-.*)$")


def names_a_device(key: str) -> bool:
    """Whether a taint's key is an accelerator's resource name. Most keys with a domain are not."""
    return is_extended(key) and _DEVICE.search(key.lower()) is not None


def offered(target: Target) -> set[str]:
    """Return the accelerators that some nodes' capacity or taints show."""
    names = {name for name, amount in target.capacity.items() if amount and is_accelerator(name)}
    return names | {taint.key for taint in target.taints if names_a_device(taint.key)}


def known_accelerators(pool: Pool, profile: Profile, context: Context) -> set[str]:
    """Return the names and globs of the accelerators that anything says a pool has."""
    names = offered(profile.nodes[pool.name])
    names.update(each.key for each in pool.tolerations if names_a_device(each.key))
    names.update(name for side in pool.resources.values() for name in side if is_accelerator(name))
    for rule in _rules_for(pool, profile):
        names.update(name for side in rule.resources.values() for name in side if is_accelerator(name))
        for condition in rule.match.conditions("requests") if rule.match else ():
            patterns = condition.test.patterns if isinstance(condition.test, Globs) else ()
            names.update(each for each in patterns if "*" in each or is_accelerator(each))
    for node in context.all("", "Node") if pool.labels else ():
        if pool.labels.items() <= text_map(get(node, ("metadata", "labels"))).items():
            allocatable = amounts(node.get("status"), "allocatable")
            names.update(name for name, amount in allocatable.items() if amount and is_accelerator(name))
    return names


def _in_slices(workload: Workload, pool: Pool, context: Context) -> dict[str, bool]:
    """Tell whether a pool has each accelerator of a pod's that its nodes' ResourceSlices settle."""
    needs = claimed_devices(context, workload, NodeRequirements.of(workload))
    if needs is None or needs.problem or needs.unknowns:
        return {}
    own = (
        each
        for each in context.all("", "Node")
        if pool.labels.items() <= text_map(get(each, ("metadata", "labels"))).items()
    )
    nodes = [needs.catalog.with_backed(read_node(each)) for each in own]
    is_met = any(map(needs.fits_empty, nodes))
    claimed = (name for name in accelerators(workload) if is_claim(name) or name.startswith(BY_DEVICE_CLASS))
    return {**dict.fromkeys(claimed if nodes else (), is_met), **{name: True for node in nodes for name in node.backed}}


def lacking(
    asked: Iterable[str], pool: Pool, profile: Profile, context: Context, workload: Workload | None = None
) -> list[str]:
    """Return those of some accelerators that a pool is not known to have. Claims are looked up for a `workload`."""
    settled = _in_slices(workload, pool, context) if workload else {}
    known, target = known_accelerators(pool, profile, context), profile.nodes[pool.name]
    if not known and any(map(_takes_any_accelerator, _rules_for(pool, profile))):
        return [name for name in asked if settled.get(name) is False]
    tainted = [*(each.key for each in target.taints), *(each.key for each in pool.tolerations)]

    def is_known(name: str) -> bool:
        if is_claim(name):
            # A claim does not say which device it is for.
            return bool(known)
        # Nodes that offer slices of a GPU carry the taint of the whole one.
        is_sliced = "/mig-" in name and f"{name.partition('/')[0]}/gpu" in tainted
        return (
            name in tainted
            or is_sliced
            or bool(target.allocatable(name))
            or any(fnmatchcase(name, each) for each in known)
        )

    return [name for name in asked if not settled.get(name, is_known(name))]


def _rules_for(pool: Pool, profile: Profile) -> Iterator[Rule]:
    return (rule for rule in profile.rules if pool.name in rule.pools)


def _takes_any_accelerator(rule: Rule) -> bool:
    conditions = rule.match.conditions("accelerator") if rule.match else []
    return any(each.test == Flag(wanted=True) for each in conditions)
