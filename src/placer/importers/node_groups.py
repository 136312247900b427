"""The pool that a node group of EKS, GKE or AKS makes, whichever tool described the group."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from typing import NamedTuple

from msgspec import Struct, field
from msgspec.structs import replace

from placer.core.locations import Location
from placer.importers.imported import Imported, exact, known
from placer.kube import labels
from placer.kube.quantities import UNIT
from placer.kube.taints import NO_SCHEDULE, Taint
from placer.pools.instances import table
from placer.pools.supply import Supply
from placer.profile.fields import ProfileField
from placer.profile.model import Pool
from placer.profile.reader import read_count

GPU = "nvidia.com/gpu"

_AKS_SPOT = "kubernetes.azure.com/scalesetpriority"
_MIG_SLICES = {"1g": 7, "2g": 3, "3g": 2}
_NO_NAME = "its name is not known until it is created, so only its own labels select it"


class Bounds(NamedTuple):
    """The fewest and the most nodes. None is not known."""

    least: int | None = None
    most: int | None = None

    @classmethod
    def read(cls, least: ProfileField, most: ProfileField) -> Bounds:
        """Read the two counts."""
        bounds = cls(read_count(least), read_count(most))
        if bounds.most is not None and (bounds.least or 0) > bounds.most:
            raise least.error(f"is above the most nodes, {bounds.most}")
        return bounds


class Group(Struct, frozen=True, kw_only=True):
    """What every cloud says of a node group."""

    name: str
    where: Location
    is_named: bool = True
    """False if the name that its nodes will carry is yet to be generated."""
    labels: Mapping[str, str] = field(default_factory=dict)
    taints: tuple[Taint, ...] = ()
    instance_types: tuple[str, ...] = ()
    zones: tuple[str, ...] = ()
    bounds: Bounds = field(default_factory=Bounds)
    most_pods: int | None = None
    gpus: int | None = None
    """If its instance type does not say."""
    doubts: tuple[str, ...] = ()
    """What could not be read, in words for the user."""

    def labelled(self, more: Mapping[str, str]) -> Group:
        """Return it with more labels. Empty values are left out."""
        return replace(self, labels={**self.labels, **{key: value for key, value in more.items() if value}})

    def tainted(self, taint: Taint) -> Group:
        """Return it with one more taint, unless it has one with that key."""
        return (
            self if any(each.key == taint.key for each in self.taints) else replace(self, taints=(*self.taints, taint))
        )


def first(listed: ProfileField) -> ProfileField:
    """Return a list's first item, or something absent if it has none."""
    return next(iter(listed.items()), listed)


def instance_types(given: ProfileField) -> tuple[str, ...]:
    """Read one type or a list of them."""
    return tuple(dict.fromkeys(filter(None, (item.label_value() for item in given.items()))))


def sized(group: Group) -> tuple[Supply, dict[str, tuple[str | None, ...]]]:
    """Return what a group can supply, and all the labels of its nodes."""
    machines = [table.lookup(name) for name in group.instance_types]
    others = known(dict(group.labels))
    if machines and all(each.arch for each in machines):
        others.setdefault(labels.ARCH, tuple(dict.fromkeys(each.arch for each in machines)))
    if group.zones:
        others[labels.ZONE] = group.zones
    capacity = {} if group.most_pods is None else {"pods": group.most_pods * UNIT}
    gpus = {each.devices.get(GPU) for each in machines} if group.gpus is None else {group.gpus}
    if len(gpus) == 1 and (number := gpus.pop()) is not None:
        capacity[GPU] = number * UNIT
    # A group that someone scaled to nothing by hand is still worth describing: it is there to be scaled up again.
    bounds = Bounds() if group.bounds.most == 0 else group.bounds
    supply = Supply(
        instance_types=group.instance_types,
        capacities=(capacity,) if capacity else (),
        min_nodes=bounds.least,
        max_nodes=bounds.most,
    )
    return supply, others


def caveats(group: Group) -> list[str]:
    """Return what a reader of a group's pool should know is missing from it."""
    found = list(group.doubts)
    if not group.is_named:
        found.append(_NO_NAME)
    if unlisted := [name for name in group.instance_types if not table.lookup(name).is_listed]:
        found.append(f"the size of {', '.join(unlisted)} is not known to placer; `capacity` can give it")
    if group.bounds.most == 0:
        found.append("it has no nodes, and does not scale up by itself")
    return found


def add(group: Group, key: str, result: Imported, *comments: str, own_labels: Mapping[str, str] | None = None) -> None:
    """Add a group's pool. `key` is the label that holds its name; with no name, `own_labels` select it."""
    supply, others = sized(group)
    selector = {key: group.name} if group.is_named else own_labels or {}
    pool = Pool(
        name=group.name,
        labels=selector,
        taints=exact(group.taints),
        other_labels=others,
        supply=supply,
        where=group.where,
    )
    name = result.define(pool, *comments)
    for text in caveats(group):
        result.remark(name, text)


def add_aks(group: Group, result: Imported, *, system: str, priority: str, mode: str) -> None:
    """Add an AKS node pool."""
    own = group.labels
    name = group.name if group.is_named else ""
    group = group.labelled({"agentpool": name, labels.OS: system.lower(), "kubernetes.azure.com/mode": mode.lower()})
    if priority.lower() == "spot":
        group = group.labelled({_AKS_SPOT: "spot"}).tainted(Taint(_AKS_SPOT, "spot", NO_SCHEDULE))
    add(group, labels.AKS_POOL, result, own_labels=own)


def add_eks(group: Group, result: Imported, *, image: str, capacity_type: str) -> None:
    """Add a managed node group of EKS."""
    own = group.labels
    group = group.labelled({labels.EKS_CAPACITY: capacity_type})
    if "ARM_64" in image or "x86_64" in image:
        system = "windows" if image.startswith("WINDOWS") else "linux"
        group = group.labelled({labels.ARCH: "arm64" if "ARM_64" in image else "amd64", labels.OS: system})
    add(group, labels.EKS_POOL, result, own_labels=own)


class GkeGroup(Struct, frozen=True, kw_only=True):
    """A GKE node pool."""

    group: Group
    is_spot: bool = False
    is_preemptible: bool = False
    image: str = ""
    accelerator: str = ""
    taints_arm: bool = True

    @property
    def has_gpus(self) -> bool:
        """Whether its nodes have GPUs, attached or built in."""
        return bool(self.accelerator) or any(table.lookup(name).devices.get(GPU) for name in self.group.instance_types)


def gke_bounds(
    totals: tuple[ProfileField, ProfileField], in_each_zone: tuple[ProfileField, ProfileField], zones: Sequence[str]
) -> Bounds:
    """Read an autoscaled pool's bounds, which GKE takes either in all or for each zone. It leaves out a zero."""
    if read_count(totals[1]):
        least, most = Bounds.read(*totals)
        return Bounds(least or 0, most)
    least, most = Bounds.read(*in_each_zone)
    return Bounds((least or 0) * max(len(zones), 1), most * len(zones) if most and zones else None)


def gke_gpus(count: ProfileField, partition: ProfileField, sharers: ProfileField) -> int | None:
    """Return how many GPUs a node offers, counting each slice and each share as one."""
    number = read_count(count)
    slices = _MIG_SLICES.get(partition.text().partition(".")[0], 1)
    return None if number is None else number * slices * (read_count(sharers) or 1)


def add_gke(pools: Sequence[GkeGroup], result: Imported) -> None:
    """Add a cluster's node pools."""
    has_plain_pool = not all(each.has_gpus for each in pools)
    for each in pools:
        group, comment = each.group, ""
        machines = [table.lookup(name) for name in group.instance_types]
        group = group.labelled(
            {
                "cloud.google.com/gke-spot": "true" if each.is_spot else "",
                "cloud.google.com/gke-preemptible": "true" if each.is_preemptible else "",
                labels.GKE_ACCELERATOR: each.accelerator,
                labels.OS: "windows" if each.image.upper().startswith("WINDOWS") else "",
            }
        )
        if each.has_gpus and has_plain_pool and all(taint.key != GPU for taint in group.taints):
            group = group.tainted(Taint(GPU, "present", NO_SCHEDULE))
            comment = f"GKE adds the {GPU} taint if a pool without GPUs was there first."
        if not each.has_gpus and any(machine.facts.get("family") == "n1" for machine in machines):
            group = replace(group, gpus=0)
        if each.taints_arm and any(machine.arch == "arm64" for machine in machines):
            group = group.tainted(Taint(labels.ARCH, "arm64", NO_SCHEDULE))
        add(group, labels.GKE_POOL, result, comment, own_labels=each.group.labels)
