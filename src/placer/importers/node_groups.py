"""The pool that a node group of EKS, GKE or AKS makes, whichever tool described the group."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from typing import NamedTuple

from msgspec import Struct, field
from msgspec.structs import replace

from placer.core.findings import Finding
from placer.core.locations import Location
from placer.importers.imported import Imported, Importer, exact, for_each, known, of_kind
from placer.kube import labels
from placer.kube.quantities import UNIT
from placer.kube.taints import NO_SCHEDULE, Taint, make_taint
from placer.pools.instances import table
from placer.pools.supply import Supply
from placer.profile.fields import ProfileField
from placer.profile.model import Pool
from placer.profile.reader import read_count, read_taints

GPU = "nvidia.com/gpu"
_AKS_SPOT = "kubernetes.azure.com/scalesetpriority"
_MIG_SLICES = {"1g": 7, "2g": 3, "3g": 2}
_NO_NAME = "its name is not known until it is created, so only its own labels select it"
_DEFAULT_TYPE = "m5.large"
_DEFAULT_COUNT = 2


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


def pool_of(group: Group, selector: Mapping[str, str]) -> Pool:
    """Return a group's pool, with what it can supply and all the labels of its nodes."""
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
    taints = exact(group.taints)
    return Pool(name=group.name, labels=selector, taints=taints, other_labels=others, supply=supply, where=group.where)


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
    selector = {key: group.name} if group.is_named else own_labels or {}
    name = result.define(pool_of(group, selector), *comments)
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


# The JSON that the clouds' own command lines print for node pools.


def _aks(item: ProfileField, result: Imported) -> None:
    is_autoscaled = item["enableAutoScaling"].flag()
    # A pool of the type VirtualMachines can mix sizes.
    mixed = [each["size"].label_value() for each in item["virtualMachinesProfile"]["scale"]["manual"].items()]
    group = Group(
        name=item["name"].word(),
        where=item.where,
        labels=item["nodeLabels"].labels(),
        taints=read_taints(item["nodeTaints"]),
        instance_types=tuple(filter(None, mixed)) or instance_types(item["vmSize"]),
        bounds=Bounds.read(item["minCount"], item["maxCount"])
        if is_autoscaled
        else Bounds.read(item["count"], item["count"]),
        most_pods=read_count(item["maxPods"]),
    )
    add_aks(
        group,
        result,
        system=item["osType"].label_value(),
        priority=item["scaleSetPriority"].text(),
        mode=item["mode"].label_value(),
    )


def _gke_bounds(scaling: ProfileField, zones: Sequence[str]) -> Bounds:
    """Without autoscaling there are none: the output has only the size that the pool began with."""
    if not scaling["enabled"].flag():
        return Bounds()
    totals = (scaling["totalMinNodeCount"], scaling["totalMaxNodeCount"])
    return gke_bounds(totals, (scaling["minNodeCount"], scaling["maxNodeCount"]), zones)


def _gke_group(item: ProfileField) -> GkeGroup:
    config, zones = item["config"], tuple(zone.label_value() for zone in item["locations"].items())
    accelerator = first(config["accelerators"])
    group = Group(
        name=item["name"].label_value() or item["name"].word(),
        where=item.where,
        labels=config["labels"].labels(),
        taints=read_taints(config["taints"]),
        instance_types=instance_types(config["machineType"]),
        zones=zones,
        bounds=_gke_bounds(item["autoscaling"], zones),
        most_pods=read_count(item["maxPodsConstraint"]["maxPodsPerNode"]),
        gpus=gke_gpus(
            accelerator["acceleratorCount"],
            accelerator["gpuPartitionSize"],
            accelerator["gpuSharingConfig"]["maxSharedClientsPerGpu"],
        ),
    )
    return GkeGroup(
        group=group,
        is_spot=bool(config["spot"].flag()),
        is_preemptible=bool(config["preemptible"].flag()),
        image=config["imageType"].text(),
        accelerator=accelerator["acceleratorType"].label_value(),
        taints_arm=config["taintConfig"]["architectureTaintBehavior"].text() != "NONE",
    )


def _gke(items: Sequence[ProfileField], result: Imported) -> None:
    add_gke(list(map(_gke_group, items)), result)


def _eks(item: ProfileField, result: Imported) -> None:
    found = item["nodegroup"] or item
    types, scaling = instance_types(found["instanceTypes"]), found["scalingConfig"]
    is_hidden = found["launchTemplate"] and not types
    group = Group(
        name=found["nodegroupName"].word(),
        where=item.where,
        labels=found["labels"].labels(),
        taints=read_taints(found["taints"]),
        instance_types=types,
        bounds=Bounds.read(scaling["minSize"], scaling["maxSize"]),
        doubts=("its launch template holds its instance type; add that as `instanceTypes`",) if is_hidden else (),
    )
    add_eks(group, result, image=found["amiType"].text(), capacity_type=found["capacityType"].label_value())


def _has(item: ProfileField, *keys: str) -> bool:
    return any(key in item for key in keys)


IMPORTERS = (
    Importer(
        "the JSON of `az aks nodepool list`",
        lambda kind, item: not kind and "name" in item and _has(item, "vmSize", "nodeTaints", "nodeLabels"),
        for_each(_aks),
    ),
    Importer(
        "the JSON of `gcloud container node-pools list`",
        lambda kind, item: (
            not kind
            and "name" in item
            and isinstance(item["config"].value, dict)
            and _has(item["config"], "machineType", "taints", "labels")
        ),
        _gke,
    ),
    Importer(
        "the JSON of `aws eks describe-nodegroup`",
        lambda kind, item: not kind and _has(item, "nodegroup", "nodegroupName"),
        for_each(_eks),
    ),
)


# The node groups in eksctl's ClusterConfig.


def _read(item: ProfileField, result: Imported) -> None:
    for entry in item["nodeGroups"].items():
        with entry.blamed():
            add(_group(entry), labels.EKSCTL_POOL, result)
    for entry in item["managedNodeGroups"].items():
        group = _group(entry)
        if entry["spot"].flag():
            group = group.labelled({labels.EKS_CAPACITY: "SPOT"})
        elif not entry["instanceMarketOptions"]:
            group = group.labelled({labels.EKS_CAPACITY: "ON_DEMAND"})
        with entry.blamed():
            add(group, labels.EKS_POOL, result)
    if item["autoModeConfig"]["enabled"].flag():
        message = "Auto Mode's pools are not in this file; also import `kubectl get nodepools -o yaml`"
        result.notes.append(Finding.warning(message, item["autoModeConfig"].where))


def _group(entry: ProfileField) -> Group:
    name = entry["name"].word()
    group = Group(
        name=name,
        where=entry.where,
        labels={labels.EKSCTL_POOL: name, **entry["labels"].labels()},
        taints=_taints(entry["taints"]),
        zones=tuple(zone.label_value() for zone in entry["availabilityZones"].items()),
        bounds=_bounds(entry),
        most_pods=read_count(entry["maxPodsPerNode"]) or None,
    ).labelled({labels.OS: "windows" if entry["amiFamily"].text().startswith("Windows") else ""})
    for given in (entry["instancesDistribution"]["instanceTypes"], entry["instanceTypes"], entry["instanceType"]):
        if given and given.value != "mixed":
            return replace(group, instance_types=instance_types(given))
    if chooser := next((key for key in ("instanceSelector", "launchTemplate") if entry[key]), None):
        return replace(group, doubts=(f"its {chooser} decides its instance types; add them as `instanceTypes`",))
    return replace(group, instance_types=(_DEFAULT_TYPE,))


def _bounds(entry: ProfileField) -> Bounds:
    """A bound that is not given is the desired size, which in turn is the least size or else two."""
    least, most = Bounds.read(entry["minSize"], entry["maxSize"])
    desired = next(each for each in (read_count(entry["desiredCapacity"]), least, _DEFAULT_COUNT) if each is not None)
    if most is None:
        most = max(desired, least or 0)
    return Bounds(min(desired, most) if least is None else least, most)


def _taints(field: ProfileField) -> tuple[Taint, ...]:
    if not isinstance(field.value, dict):
        return read_taints(field)
    taints = []
    for key, written in field.entries():
        value, _, effect = written.text().rpartition(":")
        with written.blamed():
            taints.append(make_taint(key, value, effect))
    return tuple(taints)


EKSCTL = Importer("eksctl ClusterConfig", of_kind("eksctl.io/ClusterConfig"), for_each(_read))
