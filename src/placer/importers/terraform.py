"""The node pools of EKS, GKE and AKS in the output of `terraform show -json`, for a plan or a state."""

from __future__ import annotations

import re
from collections.abc import Iterator, Sequence
from typing import Any, NamedTuple

from msgspec.structs import replace

from placer.core.findings import Finding
from placer.importers import node_groups
from placer.importers.imported import Imported, Importer, for_each
from placer.importers.node_groups import Bounds, GkeGroup, Group, first, instance_types
from placer.kube.paths import get
from placer.kube.taints import NO_SCHEDULE, Taint
from placer.profile.fields import ProfileField
from placer.profile.reader import read_count, read_taints

ADVICE = (
    "run `terraform show -json | placer import` for the state, "
    "or `terraform plan -out plan && terraform show -json plan | placer import` for a plan"
)

_LATER = "not known until the plan is applied"
_MANIFESTS = ("kubectl_manifest", "kubernetes_manifest")
_DEFAULT_POOL = "default-pool"
_GCP_ZONE = re.compile(r"[a-z]+-[a-z]+[0-9]+-[a-z]")


class _Block(NamedTuple):
    """A resource or a block of one."""

    values: ProfileField
    unknown: Any
    """The same shape, with true for what a plan does not know yet."""
    label: str
    """What the configuration calls the resource."""

    def blocks(self, key: str) -> list[_Block]:
        """Return the nested blocks of one name."""
        listed = enumerate(self.values[key].items())
        return [_Block(item, get(self.unknown, (key, index)), self.label) for index, item in listed]

    def block(self, key: str) -> _Block:
        """Return a nested block that is there at most once."""
        return next(iter(self.blocks(key)), _Block(self.values[key], None, self.label))


def _read(item: ProfileField, result: Imported) -> None:
    unknown = {
        each["address"].text(): each["change"]["after_unknown"].value for each in item["resource_changes"].items()
    }
    by_type: dict[str, list[_Block]] = {}
    for resource in _resources((item["planned_values"] or item["values"])["root_module"]):
        block = _Block(resource["values"], unknown.get(resource["address"].text()), _label(resource))
        by_type.setdefault(resource["type"].text(), []).append(block)
    for block in by_type.get("aws_eks_node_group", ()):
        with block.values.blamed():
            _eks(block, by_type.get("aws_launch_template", ()), result)
    defaults = [
        pool for each in by_type.get("azurerm_kubernetes_cluster", ()) for pool in each.blocks("default_node_pool")
    ]
    for blocks, mode in ((defaults, "system"), (by_type.get("azurerm_kubernetes_cluster_node_pool", []), "")):
        for block in blocks:
            with block.values.blamed():
                _aks(block, mode, result)
    node_groups.add_gke(_gke_pools(by_type), result)
    for block in (block for name in _MANIFESTS for block in by_type.get(name, ())):
        if "NodePool" in (block.values["kind"].value, get(block.values.value, ("manifest", "kind"))):
            message = "Karpenter's NodePools are not read from Terraform; also import `kubectl get nodepools -o yaml`"
            result.notes.append(Finding.warning(message, item.where))
            break


def _resources(root: ProfileField) -> Iterator[ProfileField]:
    modules = [root]
    for module in modules:
        yield from (each for each in module["resources"].items() if each["mode"].text() != "data")
        modules += module["child_modules"].items()


def _label(resource: ProfileField) -> str:
    """Return the key of a `for_each`, if the resource or its module has one, and else the resource's name."""
    keys = re.findall(r'\["([^"\[]{1,200})"\]', resource["address"].text())
    return keys[-1] if keys else resource["name"].word()


def _is_unknown(marks: Any) -> bool:
    inner = marks.values() if isinstance(marks, dict) else marks if isinstance(marks, list) else ()
    return marks is True or any(map(_is_unknown, inner))


def _group(pool: _Block, config: _Block, *, name: str, labels: str, taints: str, types: str) -> Group:
    """Read what all three clouds have, given the attributes' names. `config` holds all but the name."""
    doubts = []
    if _is_unknown(get(config.unknown, (taints,))):
        doubts.append(f"some of its taints are {_LATER}, and are left out")
    if isinstance(marks := get(config.unknown, (labels,)), dict) and _is_unknown(marks):
        doubts.append(f"some of its labels are {_LATER}, and are left out")
    known_taints = [each.values for each in config.blocks(taints) if not _is_unknown(each.unknown)]
    return Group(
        name=pool.values[name].label_value() or pool.values[f"{name}_prefix"].text().rstrip("-") or pool.label,
        where=pool.values.where,
        is_named=bool(pool.values[name]),
        labels={
            key: value for key, value in config.values[labels].labels().items() if not _is_unknown(get(marks, (key,)))
        },
        taints=tuple(taint for each in known_taints for taint in read_taints(each)),
        instance_types=instance_types(config.values[types]),
        doubts=tuple(doubts),
    )


def _sized(group: Group) -> Group:
    return (
        group if group.instance_types else replace(group, doubts=(*group.doubts, "its instance type is not given here"))
    )


def _eks(block: _Block, templates: Sequence[_Block], result: Imported) -> None:
    values, scaling = block.values, block.block("scaling_config").values
    group = _group(block, block, name="node_group_name", labels="labels", taints="taint", types="instance_types")
    used = block.block("launch_template").values
    for template in templates if not group.instance_types else ():
        if any(used[key] and used[key].value == template.values[key].value for key in ("id", "name")):
            group = replace(group, instance_types=instance_types(template.values["instance_type"]))
    group = replace(_sized(group), bounds=Bounds.read(scaling["min_size"], scaling["max_size"]))
    node_groups.add_eks(
        group, result, image=values["ami_type"].text(), capacity_type=values["capacity_type"].label_value()
    )


def _aks(block: _Block, mode: str, result: Imported) -> None:
    values = block.values
    group = _sized(_group(block, block, name="name", labels="node_labels", taints="node_taints", types="vm_size"))
    if values["only_critical_addons_enabled"].flag():
        group = group.tainted(Taint("CriticalAddonsOnly", "true", NO_SCHEDULE))
    # The provider renamed this in version 4.
    is_autoscaled = values["auto_scaling_enabled"].flag() or values["enable_auto_scaling"].flag()
    least, most = ("min_count", "max_count") if is_autoscaled else ("node_count", "node_count")
    node_groups.add_aks(
        replace(
            group, bounds=Bounds.read(values[least], values[most]), most_pods=read_count(values["max_pods"]) or None
        ),
        result,
        system=values["os_type"].label_value(),
        priority=values["priority"].text(),
        mode=mode or values["mode"].label_value(),
    )


def _gke_pools(by_type: dict[str, list[_Block]]) -> list[GkeGroup]:
    """In a state, a cluster also lists the pools that are resources of their own."""
    pools = [_gke(each, each) for each in by_type.get("google_container_node_pool", ())]
    names = {each.group.name for each in pools}
    for cluster in by_type.get("google_container_cluster", ()):
        if cluster.values["enable_autopilot"].flag():
            continue
        inner = [_gke(each, cluster) for each in cluster.blocks("node_pool")]
        if cluster.values["remove_default_node_pool"].flag():
            inner = [each for each in inner if each.group.name != _DEFAULT_POOL]
        elif not inner:
            default = _gke(cluster, cluster)
            inner = [replace(default, group=replace(default.group, name=_DEFAULT_POOL, is_named=True))]
        pools += (each for each in inner if each.group.name not in names)
    return pools


def _gke(block: _Block, parent: _Block) -> GkeGroup:
    values, config = block.values, block.block("node_config")
    group = _sized(_group(block, config, name="name", labels="labels", taints="taint", types="machine_type"))
    # Since version 5 of the provider, `taint` has only the taints that Terraform manages.
    taints = (*group.taints, *read_taints(config.values["effective_taints"]))
    zones = tuple(zone.label_value() for zone in values["node_locations"].items() if zone)
    if not zones and _GCP_ZONE.fullmatch(location := parent.values["location"].text()):
        zones = (location, *(zone.label_value() for zone in parent.values["node_locations"].items() if zone))
    accelerator = config.block("guest_accelerator").values
    has_accelerator = bool(read_count(accelerator["count"]))
    sharers = first(accelerator["gpu_sharing_config"])["max_shared_clients_per_gpu"]
    return GkeGroup(
        group=replace(
            group,
            taints=taints,
            zones=zones,
            bounds=_gke_bounds(block, zones),
            most_pods=read_count(values["max_pods_per_node"]) or None,
            gpus=node_groups.gke_gpus(accelerator["count"], accelerator["gpu_partition_size"], sharers) or None,
        ),
        is_spot=bool(config.values["spot"].flag()),
        is_preemptible=bool(config.values["preemptible"].flag()),
        image=config.values["image_type"].text(),
        accelerator=accelerator["type"].label_value() if has_accelerator else "",
        taints_arm=config.block("taint_config").values["architecture_taint_behavior"].text() != "NONE",
    )


def _gke_bounds(block: _Block, zones: Sequence[str]) -> Bounds:
    scaling, count = block.block("autoscaling").values, block.values["node_count"]
    if scaling:
        totals = (scaling["total_min_node_count"], scaling["total_max_node_count"])
        return node_groups.gke_bounds(totals, (scaling["min_node_count"], scaling["max_node_count"]), zones)
    fixed = read_count(count)
    return Bounds() if fixed is None or not zones else Bounds(fixed * len(zones), fixed * len(zones))


def is_raw_state(item: ProfileField) -> bool:
    """Whether a record is a state file itself, whose layout Terraform does not promise to keep."""
    return "terraform_version" in item and "lineage" in item


IMPORTER = Importer(
    "the JSON of `terraform show -json`",
    lambda kind, item: not kind and "format_version" in item and ("planned_values" in item or "values" in item),
    for_each(_read),
)
