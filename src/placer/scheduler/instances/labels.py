"""The labels that a node gets from its instance type."""

from __future__ import annotations

from collections.abc import Collection

from placer.kube import labels
from placer.scheduler.instances.table import Cloud, InstanceType

KARPENTER_AWS, EKS_AUTO, KARPENTER_AZURE = PREFIXES = (
    "karpenter.k8s.aws/instance-",
    "eks.amazonaws.com/instance-",
    "karpenter.azure.com/sku-",
)
"""What each of Karpenter's providers puts before a fact, such as `family`, to make a label of it."""
CLOUDS = {KARPENTER_AWS: Cloud.AWS, EKS_AUTO: Cloud.AWS, KARPENTER_AZURE: Cloud.AZURE}

_GKE_FAMILY = "cloud.google.com/machine-family"
_AKS_ACCELERATOR = "kubernetes.azure.com/accelerator"
_FIXED_KEYS = {*labels.INSTANCE_TYPE_KEYS, *labels.ARCH_KEYS, labels.GKE_ACCELERATOR, _GKE_FAMILY, _AKS_ACCELERATOR}
_CHOSEN_AT_LAUNCH = KARPENTER_AWS + "tenancy"


def depends_on_type(key: str) -> bool:
    """Whether a node's instance type decides a label."""
    return key in _FIXED_KEYS or (key.startswith(PREFIXES) and key != _CHOSEN_AT_LAUNCH)


def prefix_among(keys: Collection[str]) -> str:
    """Return the prefix of the provider whose labels are among some, or "" if there is none."""
    return next((prefix for prefix in PREFIXES if any(key.startswith(prefix) for key in keys)), "")


def usual_prefix(cloud: Cloud | None) -> str:
    """Return the prefix that Karpenter uses on a cloud, or "" if that is not known."""
    return next((prefix for prefix in PREFIXES if CLOUDS[prefix] is cloud), "")


def of_type(machine: InstanceType, prefix: str) -> dict[str, str | None]:
    """Return what is known of a node's labels. None: it lacks the label."""
    found: dict[str, str | None] = {}
    if machine.name:
        found.update(dict.fromkeys(labels.INSTANCE_TYPE_KEYS, machine.name))
    if machine.arch:
        found.update(dict.fromkeys(labels.ARCH_KEYS, machine.arch))
    if prefix and CLOUDS[prefix] is machine.cloud:
        found.update((prefix + fact, value) for fact, value in machine.facts.items())
    if machine.cloud is Cloud.GCP:
        found[_GKE_FAMILY] = machine.facts["family"]
        if "gpu-name" in machine.facts:
            found[labels.GKE_ACCELERATOR] = machine.facts["gpu-name"]
    if machine.cloud is Cloud.AZURE and "nvidia.com/gpu" in machine.devices:
        found[_AKS_ACCELERATOR] = "nvidia"
    return found
