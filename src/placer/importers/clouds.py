"""The JSON that the clouds' own command lines print for node pools."""

from __future__ import annotations

import re
from collections.abc import Sequence

from placer.importers.model import Imported, Importer, each, exact, known
from placer.kube import labels
from placer.kube.taints import NO_SCHEDULE, Taint
from placer.profile.fields import Field
from placer.profile.model import Pool
from placer.profile.reading import read_taints

_AKS_SPOT = "kubernetes.azure.com/scalesetpriority"
_GKE_ARM_MACHINES = ("t2a-", "c4a-", "n4a-", "a4x-")
_GPU = "nvidia.com/gpu"


def _aks(item: Field, result: Imported) -> None:
    name, others, taints = item["name"].word(), item["nodeLabels"].labels(), list(read_taints(item["nodeTaints"]))
    others["agentpool"] = name
    if system := item["osType"].text():
        others[labels.OS] = system.lower()
    if size := item["vmSize"].text():
        # A `p` among a size's feature letters, as in Standard_D4ps_v5, means an Arm CPU.
        others[labels.ARCH] = "arm64" if re.match(r"(?i)standard_[a-z]+[0-9-]+[a-z]*p", size) else "amd64"
    if item["scaleSetPriority"].text().lower() == "spot":
        others[_AKS_SPOT] = "spot"
        taints.append(Taint(_AKS_SPOT, "spot", NO_SCHEDULE))
    result.add(Pool(name=name, labels={labels.AKS_POOL: name}, taints=exact(taints), other_labels=known(others)))


def _gke(items: Sequence[Field], result: Imported) -> None:
    has_plain_pool = any(not item["config"]["accelerators"] for item in items)
    for item in items:
        name, config, comment = item["name"].word(), item["config"], ""
        others, taints = config["labels"].labels(), list(read_taints(config["taints"]))
        for flag in ("spot", "preemptible"):
            if config[flag].flag():
                others[f"cloud.google.com/gke-{flag}"] = "true"
        for accelerator in config["accelerators"].items()[:1]:
            others["cloud.google.com/gke-accelerator"] = accelerator["acceleratorType"].label_value()
            if has_plain_pool and all(taint.key != _GPU for taint in taints):
                taints.append(Taint(_GPU, "present", NO_SCHEDULE))
                comment = f"GKE adds the {_GPU} taint if a pool without GPUs was there first."
        if config["imageType"].text().upper().startswith("WINDOWS"):
            others[labels.OS] = "windows"
        if machine := config["machineType"].text():
            others[labels.ARCH] = "arm64" if machine.startswith(_GKE_ARM_MACHINES) else "amd64"
        if others.get(labels.ARCH) == "arm64" and config["taintConfig"]["architectureTaintBehavior"].text() != "NONE":
            taints.append(Taint(labels.ARCH, "arm64", NO_SCHEDULE))
        result.add(
            Pool(name=name, labels={labels.GKE_POOL: name}, taints=exact(taints), other_labels=known(others)), comment
        )


def _eks(item: Field, result: Imported) -> None:
    group = item["nodegroup"] or item
    name, others, image = group["nodegroupName"].word(), group["labels"].labels(), group["amiType"].text()
    if group["capacityType"]:
        others[labels.EKS_CAPACITY] = group["capacityType"].label_value()
    if "ARM_64" in image or "x86_64" in image:
        others[labels.ARCH] = "arm64" if "ARM_64" in image else "amd64"
        others[labels.OS] = "windows" if image.startswith("WINDOWS") else "linux"
    result.add(
        Pool(
            name=name,
            labels={labels.EKS_POOL: name},
            taints=exact(read_taints(group["taints"])),
            other_labels=known(others),
        )
    )


def _has(item: Field, *keys: str) -> bool:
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
