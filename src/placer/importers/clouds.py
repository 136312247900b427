"""The JSON that the clouds' own command lines print for node pools."""

from __future__ import annotations

from collections.abc import Sequence

from placer.importers import node_groups
from placer.importers.imported import Imported, Importer, each
from placer.importers.node_groups import Bounds, GkeGroup, Group, first, instance_types
from placer.profile.fields import ProfileField
from placer.profile.reader import read_count, read_taints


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
    node_groups.add_aks(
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
    return node_groups.gke_bounds(totals, (scaling["minNodeCount"], scaling["maxNodeCount"]), zones)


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
        gpus=node_groups.gke_gpus(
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
    node_groups.add_gke(list(map(_gke_group, items)), result)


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
    node_groups.add_eks(group, result, image=found["amiType"].text(), capacity_type=found["capacityType"].label_value())


def _has(item: ProfileField, *keys: str) -> bool:
    return any(key in item for key in keys)


IMPORTERS = (
    Importer(
        "the JSON of `az aks nodepool list`",
        lambda kind, item: not kind and "name" in item and _has(item, "vmSize", "nodeTaints", "nodeLabels"),
        each(_aks),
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
        each(_eks),
    ),
)
