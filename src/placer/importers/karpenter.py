"""Karpenter's NodePools, and the Provisioners that came before them."""

from __future__ import annotations

from placer.importers.imported import Imported, Importer, exact, for_each, known
from placer.kube import labels
from placer.kube.affinity import Requirement, Term, allowed_values
from placer.kube.paths import as_text, get
from placer.kube.quantities import UNIT
from placer.pools.instances import table as type_labels
from placer.pools.supply import Supply
from placer.profile.fields import ProfileField
from placer.profile.model import Pool
from placer.profile.reader import read_amounts, read_count, read_requirements, read_taints

GROUP, KINDS = "karpenter.sh", ("NodePool", "Provisioner")

_PREFIX_BY_CLASS = {
    "EC2NodeClass": type_labels.KARPENTER_AWS,
    "AWSNodeTemplate": type_labels.KARPENTER_AWS,
    "AKSNodeClass": type_labels.KARPENTER_AZURE,
}


def read(item: ProfileField, result: Imported) -> None:
    """Add the pool of one NodePool or Provisioner."""
    name, spec = item["metadata"]["name"].word(), item["spec"]
    is_provisioner = item["kind"].text() == "Provisioner"
    holder, nodes = (spec, spec) if is_provisioner else (spec["template"]["metadata"], spec["template"]["spec"])
    own_labels = holder["labels"].labels()
    requirements = read_requirements(nodes["requirements"])
    requirements += _of_provider(nodes["providerRef" if is_provisioner else "nodeClassRef"], requirements)
    most_pods = read_count(nodes["kubeletConfiguration" if is_provisioner else "kubelet"]["maxPods"])
    replicas = read_count(spec["replicas"])
    pool = Pool(
        name=name,
        labels={labels.PROVISIONER_POOL if is_provisioner else labels.KARPENTER_POOL: name},
        taints=exact(read_taints(nodes["taints"])),
        other_labels=known(own_labels),
        supply=Supply(
            requirements=requirements,
            capacities=() if most_pods is None else ({"pods": most_pods * UNIT},),
            min_nodes=replicas,
            max_nodes=replicas,
            limits=read_amounts(spec["limits"]["resources"] if is_provisioner else spec["limits"]),
        ),
        where=item.where,
    )
    name = result.define(
        pool, "" if _is_sized(requirements) else "It names no cloud, so its nodes' sizes are not known."
    )
    for taint in read_taints(nodes["startupTaints"]):
        result.startup_taints.setdefault(name, set()).add(taint.key)
        result.leave_out(name, taint, "it goes away once a node has started, and must not be tolerated")


def _of_provider(node_class: ProfileField, requirements: Term) -> Term:
    """Return a requirement that every node meets and that says which cloud it is on, unless one says so already."""
    group = node_class["group"].text() or node_class["apiVersion"].text()
    prefix = (
        type_labels.EKS_AUTO
        if group.startswith("eks.amazonaws.com")
        else _PREFIX_BY_CLASS.get(node_class["kind"].text())
    )
    if not prefix or type_labels.prefix_among([each.key for each in requirements]):
        return ()
    return (Requirement(prefix + "family", "Exists"),)


def _is_sized(requirements: Term) -> bool:
    keys = [each.key for each in requirements]
    return bool(type_labels.prefix_among(keys) or allowed_values(requirements, labels.INSTANCE_TYPE_KEYS))


def _recognises(kind: str, item: ProfileField) -> bool:
    """A NodePool with a slip in its kind counts, or its pool would go missing."""
    is_own = as_text(get(item.value, ("apiVersion",))).startswith(f"{GROUP}/")
    return kind in (f"{GROUP}/{each}" for each in KINDS) or (
        is_own and get(item.value, ("spec", "template")) is not None
    )


IMPORTER = Importer("Karpenter NodePool or Provisioner", _recognises, for_each(read))
