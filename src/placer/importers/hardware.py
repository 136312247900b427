"""Open Data Hub's hardware and accelerator profiles, AzureML's instance types and Kueue's resource flavors."""

from __future__ import annotations

from msgspec.structs import replace

from placer.importers.imported import Imported, Importer, exact, for_each, of_kind
from placer.kube import quantities
from placer.profile.fields import ProfileField
from placer.profile.model import Pool, Resources
from placer.profile.reader import read_amount, read_taints, read_toleration

_QUEUE, _PRIORITY = "kueue.x-k8s.io/queue-name", "kueue.x-k8s.io/priority-class"


def _pool(item: ProfileField, node: ProfileField, resources: Resources) -> Pool:
    return Pool(
        name=item["metadata"]["name"].word(),
        labels=node["nodeSelector"].labels(),
        tolerations=tuple(map(read_toleration, node["tolerations"].items())),
        resources={side: amounts for side, amounts in resources.items() if amounts},
        is_hardware_profile=True,
        namespace=item["metadata"]["namespace"].text(),
        is_disabled=bool(_disabled(item)),
        where=item.where,
    )


def _disabled(item: ProfileField) -> str:
    is_off = (
        item["metadata"]["annotations"]["opendatahub.io/disabled"].flag() or item["spec"]["enabled"].flag() is False
    )
    return "This profile is disabled in Open Data Hub." if is_off else ""


def _bound(name: str, field: ProfileField) -> int | None:
    return read_amount(name, field) if field else None


def _hardware_profile(item: ProfileField, result: Imported) -> None:
    spec = item["spec"]
    requests, limits, bounds = {}, {}, {}
    for identifier in spec["identifiers"].items():
        name, default, most = identifier["identifier"].word(), identifier["defaultCount"], identifier["maxCount"]
        amount = read_amount(name, default)
        bounds[name] = _bound(name, identifier["minCount"]), _bound(name, most)
        if quantities.is_exclusive(name):
            # Kubernetes refuses an accelerator's limit unless it equals the request.
            if amount:
                requests[name] = limits[name] = default.text()
            continue
        requests[name] = default.text()
        if result.limits_at_default:
            limits[name] = default.text()
        elif most:
            limits[name] = (most if read_amount(name, most) >= amount else default).text()
    scheduling = spec["scheduling"]
    is_queue = scheduling["type"].text().lower() == "queue"
    pool = _pool(item, scheduling["node"] if scheduling else spec, {"requests": requests, "limits": limits})
    if is_queue:
        kueue = scheduling["kueue"]
        kueue["localQueueName"].word()
        labels = {_QUEUE: kueue["localQueueName"].label_value(), _PRIORITY: kueue["priorityClass"].label_value()}
        labels = {key: value for key, value in labels.items() if value and (key, value) != (_PRIORITY, "None")}
        pool = replace(pool, labels={}, tolerations=(), workload_labels=labels)
    result.add(replace(pool, bounds=bounds), "Kueue chooses the nodes." if is_queue else "", _disabled(item))


def _accelerator_profile(item: ProfileField, result: Imported) -> None:
    identifier = item["spec"]["identifier"]
    one = {identifier.label_key(identifier.word()): "1"}
    pool = _pool(item, item["spec"], {"requests": one, "limits": one})
    result.add(pool, "It gives no count, so workloads that ask for none get one.", _disabled(item))


def _instance_type(item: ProfileField, result: Imported) -> None:
    resources = {
        side: {
            name: value.text()
            for name, value in item["spec"]["resources"][side].entries()
            if value and read_amount(name, value)
        }
        for side in ("requests", "limits")
    }
    pool = replace(_pool(item, item["spec"], resources), is_hardware_profile=False)
    result.add(pool, "An InstanceType has no tolerations; add the pool's `taints` if it has any.")


def _resource_flavor(item: ProfileField, result: Imported) -> None:
    spec = item["spec"]
    taints = exact(read_taints(spec["nodeTaints"]))
    tolerations = tuple(map(read_toleration, spec["tolerations"].items()))
    name = item["metadata"]["name"].word()
    result.add(Pool(name=name, labels=spec["nodeLabels"].labels(), taints=taints, tolerations=tolerations))


FLAVORS = Importer("Kueue ResourceFlavor", of_kind("kueue.x-k8s.io/ResourceFlavor"), for_each(_resource_flavor))
PROFILES = (
    Importer(
        "HardwareProfile",
        of_kind("infrastructure.opendatahub.io/HardwareProfile", "dashboard.opendatahub.io/HardwareProfile"),
        for_each(_hardware_profile),
    ),
    Importer(
        "AcceleratorProfile", of_kind("dashboard.opendatahub.io/AcceleratorProfile"), for_each(_accelerator_profile)
    ),
    Importer("AzureML InstanceType", of_kind("amlarc.azureml.com/InstanceType"), for_each(_instance_type)),
)
"""Those that `-p` takes as they are."""
