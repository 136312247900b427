"""The node groups in eksctl's ClusterConfig."""

from __future__ import annotations

from msgspec.structs import replace

from placer.core.findings import Finding
from placer.importers import node_groups
from placer.importers.imported import Imported, Importer, each, of_kind
from placer.importers.node_groups import Bounds, Group, instance_types
from placer.kube import labels
from placer.kube.taints import Taint, make_taint
from placer.profile.fields import ProfileField
from placer.profile.reader import read_count, read_taints

_DEFAULT_TYPE = "m5.large"
_DEFAULT_COUNT = 2


def _read(item: ProfileField, result: Imported) -> None:
    for entry in item["nodeGroups"].items():
        with entry.blamed():
            node_groups.add(_group(entry), labels.EKSCTL_POOL, result)
    for entry in item["managedNodeGroups"].items():
        group = _group(entry)
        if entry["spot"].flag():
            group = group.labelled({labels.EKS_CAPACITY: "SPOT"})
        elif not entry["instanceMarketOptions"]:
            group = group.labelled({labels.EKS_CAPACITY: "ON_DEMAND"})
        with entry.blamed():
            node_groups.add(group, labels.EKS_POOL, result)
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


IMPORTER = Importer("eksctl ClusterConfig", of_kind("eksctl.io/ClusterConfig"), each(_read))
