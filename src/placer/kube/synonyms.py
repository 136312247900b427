"""Node labels that state the same fact, each in the words of another cloud or autoscaler."""

from __future__ import annotations

from collections.abc import Iterator

from placer.kube import labels
from placer.kube.affinity import Requirement

_ONLY_ON_SPOT = {"cloud.google.com/gke-spot": "true", "kubernetes.azure.com/scalesetpriority": "spot"}
_CAPACITY_TYPES = {
    labels.KARPENTER_CAPACITY: {"on-demand": "on-demand", "spot": "spot"},
    labels.EKS_CAPACITY: {"on-demand": "ON_DEMAND", "spot": "SPOT"},
    "cloud.google.com/gke-provisioning": {"on-demand": "standard", "spot": "spot"},
    "kubernetes.azure.com/priority": {"on-demand": "regular", "spot": "spot"},
    **{key: {"spot": value} for key, value in _ONLY_ON_SPOT.items()},
}
"""How each label spells each capacity type."""
KARPENTER_ZONE_KEYS = (
    "failure-domain.beta.kubernetes.io/zone",
    "topology.ebs.csi.aws.com/zone",
    "topology.disk.csi.azure.com/zone",
)
"""The labels that Karpenter takes for the zone, beside Kubernetes' own."""
OTHER_ZONE_KEYS = (*KARPENTER_ZONE_KEYS, "topology.gke.io/zone")
_SAME_VALUES = (
    (labels.ZONE, *OTHER_ZONE_KEYS),
    (*labels.INSTANCE_TYPE_KEYS, "karpenter.azure.com/sku-name"),
)


def restated(requirement: Requirement) -> Iterator[Requirement]:
    """Yield a requirement on the capacity type, the zone or the instance type under each other label for that."""
    key, operator, values, is_field = requirement
    if key in _ONLY_ON_SPOT and operator in ("Exists", "DoesNotExist"):
        operator, values = "In" if operator == "Exists" else "NotIn", (_ONLY_ON_SPOT[key],)
    if is_field or operator not in ("In", "NotIn"):
        return
    for keys in _SAME_VALUES:
        if key in keys:
            yield from (Requirement(other, operator, values) for other in keys if other != key)
    meant = [name for value in values for name, own in _CAPACITY_TYPES.get(key, {}).items() if own == value]
    for other, spelling in _CAPACITY_TYPES.items():
        if other != key and meant and all(name in spelling for name in meant):
            yield Requirement(other, operator, tuple([spelling[name] for name in meant]))
