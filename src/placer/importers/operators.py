"""Karpenter's node pools, eksctl's node groups and Kueue's resource flavors."""

from __future__ import annotations

from placer.importers.model import Imported, Importer, each, exact, known, of_kind
from placer.kube import labels
from placer.kube.taints import Taint, make_taint
from placer.profile.fields import Field
from placer.profile.model import Pool
from placer.profile.reading import read_taints, read_toleration


def _karpenter(item: Field, result: Imported) -> None:
    name, spec = item["metadata"]["name"].word(), item["spec"]
    is_provisioner = item["kind"].text() == "Provisioner"
    holder, nodes = (spec, spec) if is_provisioner else (spec["template"]["metadata"], spec["template"]["spec"])
    others = known(holder["labels"].labels())
    for requirement in nodes["requirements"].items():
        if requirement["operator"].text() == "In" and requirement["values"]:
            key = requirement.label_key(requirement["key"].word())
            others[key] = tuple(value.label_value() for value in requirement["values"].items())
    key = labels.PROVISIONER_POOL if is_provisioner else labels.KARPENTER_POOL
    pool = Pool(name=name, labels={key: name}, taints=exact(read_taints(nodes["taints"])), other_labels=others)
    result.add(
        pool, "Its startup taints go away by themselves, and must not be tolerated." if nodes["startupTaints"] else ""
    )


def _eksctl_taints(field: Field) -> list[Taint]:
    if not isinstance(field.value, dict):
        return list(read_taints(field))
    taints = []
    for key, written in field.entries():
        value, _, effect = written.text().rpartition(":")
        with written.blamed():
            taints.append(make_taint(key, value, effect))
    return taints


def _eksctl(item: Field, result: Imported) -> None:
    for section, key in (("nodeGroups", labels.EKSCTL_POOL), ("managedNodeGroups", labels.EKS_POOL)):
        for group in item[section].items():
            name = group["name"].word()
            others = {labels.EKSCTL_POOL: name, **group["labels"].labels()}
            if key == labels.EKS_POOL and group["spot"].flag():
                others[labels.EKS_CAPACITY] = "SPOT"
            if group["amiFamily"].text().startswith("Windows"):
                others[labels.OS] = "windows"
            result.add(
                Pool(
                    name=name,
                    labels={key: name},
                    taints=exact(_eksctl_taints(group["taints"])),
                    other_labels=known(others),
                )
            )


def _resource_flavor(item: Field, result: Imported) -> None:
    spec = item["spec"]
    taints, tolerations = (
        exact(read_taints(spec["nodeTaints"])),
        tuple(map(read_toleration, spec["tolerations"].items())),
    )
    result.add(
        Pool(
            name=item["metadata"]["name"].word(),
            labels=spec["nodeLabels"].labels(),
            taints=taints,
            tolerations=tolerations,
        )
    )


IMPORTERS = (
    Importer(
        "Karpenter NodePool or Provisioner",
        of_kind("karpenter.sh/NodePool", "karpenter.sh/Provisioner"),
        each(_karpenter),
    ),
    Importer("eksctl ClusterConfig", of_kind("eksctl.io/ClusterConfig"), each(_eksctl)),
    Importer("Kueue ResourceFlavor", of_kind("kueue.x-k8s.io/ResourceFlavor"), each(_resource_flavor)),
)
