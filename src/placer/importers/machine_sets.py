"""OpenShift's MachineSets, and the MachineAutoscalers that scale them."""

from __future__ import annotations

from collections.abc import Hashable, Sequence

from msgspec.structs import replace

from placer.importers import node_groups
from placer.importers.imported import Imported, Importer, PoolKey, known, of_kind
from placer.importers.node_groups import Bounds, Group, first, instance_types
from placer.kube import labels
from placer.kube.paths import as_text, get
from placer.profile.fields import ProfileField
from placer.profile.reader import read_count, read_taints

_MACHINE = "machine.openshift.io/machine"
_SIZE_ANNOTATION = "machine.openshift.io/cluster-api-autoscaler-node-group-{}-size"
_WORKER = {"node-role.kubernetes.io/worker": ""}
_SYSTEMS = ("rhcos", "rhel", "scos", "fedora")


def identity_of(node: ProfileField) -> PoolKey:
    """Return what ties a Node to its MachineSet: a machine's name is the set's with a suffix."""
    machine = as_text(get(node.value, ("metadata", "annotations", _MACHINE)))
    return _MACHINE, machine.rpartition("/")[2].rpartition("-")[0]


def _read(items: Sequence[ProfileField], result: Imported) -> None:
    """Make one pool of the sets that differ only in their zone."""
    scalers = {
        item["spec"]["scaleTargetRef"]["name"].text(): Bounds.read(
            item["spec"]["minReplicas"], item["spec"]["maxReplicas"]
        )
        for item in items
        if item["kind"].text() == "MachineAutoscaler"
    }
    groups = {group.name: group for group in (_group(item) for item in items if item["kind"].text() == "MachineSet")}
    alike: dict[Hashable, list[Group]] = {}
    for group in groups.values():
        key = (frozenset(group.labels.items()), frozenset(group.taints), group.instance_types or group.name, group.gpus)
        alike.setdefault(key, []).append(replace(group, bounds=scalers.get(group.name, group.bounds)))
    for members in alike.values():
        _add(members, result)


def _group(item: ProfileField) -> Group:
    spec, annotations = item["spec"]["template"]["spec"], item["metadata"]["annotations"]
    provider = spec["providerSpec"]["value"]
    least, most = (annotations[_SIZE_ANNOTATION.format(side)] for side in ("min", "max"))
    replicas = item["spec"]["replicas"]
    types = instance_types(provider["instanceType"] or provider["vmSize"] or provider["machineType"])
    zone = provider["placement"]["availabilityZone"].label_value() or provider["zone"].label_value()
    if zone and provider["vmSize"]:
        zone = f"{provider['location'].label_value()}-{zone}" if provider["location"] else ""
    is_windows = item["spec"]["template"]["metadata"]["labels"]["machine.openshift.io/os-id"].text() == "Windows"
    return Group(
        name=item["metadata"]["name"].word(),
        where=item.where,
        labels=spec["metadata"]["labels"].labels(),
        taints=read_taints(spec["taints"]),
        instance_types=types,
        zones=(zone,) if zone else (),
        bounds=Bounds.read(least, most) if most else Bounds.read(replicas, replicas),
        gpus=read_count(first(provider["gpus"])["count"]),
        doubts=()
        if types
        else ("it names no instance type, so its size is not known unless you import its nodes too",),
    ).labelled({labels.OS: "windows" if is_windows else ""})


def _add(members: Sequence[Group], result: Imported) -> None:
    zones = [zone for each in members for zone in each.zones] if all(each.zones for each in members) else []
    group = replace(
        members[0],
        name=_shared_name([each.name for each in members]),
        zones=tuple(dict.fromkeys(zones)),
        bounds=Bounds(_total([each.bounds.least for each in members]), _total([each.bounds.most for each in members])),
    )
    pool = node_groups.pool_of(group, group.labels or _WORKER)
    systems = ("Windows",) if group.labels.get(labels.OS) == "windows" else _SYSTEMS
    pool = replace(pool, other_labels={**pool.other_labels, **known(_WORKER), labels.OPENSHIFT_OS: systems})
    name = result.add(
        pool,
        f"The MachineSets {', '.join(each.name for each in members)}." if len(members) > 1 else "",
        "" if group.labels else "It gives its nodes no label, so this selects every worker.",
    )
    result.defined.update({(_MACHINE, each.name): name for each in members})
    for text in node_groups.caveats(group):
        result.remark(name, text)


def _total(counts: Sequence[int | None]) -> int | None:
    return None if None in counts else sum(filter(None, counts))


def _shared_name(names: Sequence[str]) -> str:
    """Return the words that some names begin with."""
    shared = []
    for words in zip(*(name.split("-") for name in names), strict=False):
        if len(set(words)) > 1:
            break
        shared.append(words[0])
    return "-".join(shared) or names[0]


IMPORTER = Importer(
    "OpenShift MachineSet",
    of_kind("machine.openshift.io/MachineSet", "autoscaling.openshift.io/MachineAutoscaler"),
    _read,
)
