"""Label syntax, and what is known about particular labels."""

from __future__ import annotations

import re
from typing import NamedTuple

OS, ARCH = "kubernetes.io/os", "kubernetes.io/arch"
OS_KEYS = (OS, "beta.kubernetes.io/os")
ARCH_KEYS = (ARCH, "beta.kubernetes.io/arch")
PLATFORM_KEYS = (*OS_KEYS, *ARCH_KEYS)

AKS_POOL = "kubernetes.azure.com/agentpool"
GKE_POOL = "cloud.google.com/gke-nodepool"
EKS_POOL = "eks.amazonaws.com/nodegroup"
EKS_CAPACITY = "eks.amazonaws.com/capacityType"
EKSCTL_POOL = "alpha.eksctl.io/nodegroup-name"
KARPENTER_POOL = "karpenter.sh/nodepool"
PROVISIONER_POOL = "karpenter.sh/provisioner-name"
POOL_NAME_KEYS = (AKS_POOL, "agentpool", GKE_POOL, EKS_POOL, EKSCTL_POOL, KARPENTER_POOL, PROVISIONER_POOL)
"""Labels in which a cloud or an autoscaler names a node's pool."""

_SYSTEM_DOMAINS = (
    ".kubernetes.io",
    ".k8s.io",
    ".kubernetes.azure.com",
    ".cloud.google.com",
    ".gke.io",
    ".amazonaws.com",
    ".k8s.aws",
    ".aws.com",
    ".eksctl.io",
    ".karpenter.sh",
    ".karpenter.azure.com",
    ".node.openshift.io",
)
_ONLY_WHERE_TRUE = (
    "node-role.kubernetes.io/",
    "kubernetes.azure.com/scalesetpriority",
    "kubernetes.azure.com/accelerator",
    "cloud.google.com/gke-spot",
    "cloud.google.com/gke-preemptible",
    "cloud.google.com/gke-accelerator",
)

_NAME = re.compile(r"[A-Za-z0-9](?:[A-Za-z0-9_.-]{0,61}[A-Za-z0-9])?")
_DNS_PART = re.compile(r"[a-z0-9](?:[a-z0-9-]*[a-z0-9])?")
_NAME_RULE = "up to 63 letters, digits, '-', '_' or '.', with a letter or digit at each end"


def is_dns_name(text: str) -> bool:
    """Whether text is a DNS subdomain, as node names and label prefixes must be."""
    return len(text) <= 253 and all(map(_DNS_PART.fullmatch, text.split(".")))


class Complaint(NamedTuple):
    """What is wrong with some text, and how to mend it."""

    problem: str
    fix: str


def key_complaint(key: str) -> Complaint | None:
    """Check a label, taint or resource key."""
    prefix, slash, name = key.rpartition("/")
    if slash and not is_dns_name(prefix):
        return Complaint(f"{key!r} is not a valid key", "the part before '/' must be a lower-case DNS name")
    return None if _NAME.fullmatch(name) else Complaint(f"{key!r} is not a valid key", f"use {_NAME_RULE}")


def value_complaint(value: str) -> Complaint | None:
    """Check a label or taint value."""
    if not value or _NAME.fullmatch(value):
        return None
    return Complaint(f"{value!r} is not a valid value", f"use {_NAME_RULE}")


def key_problem(key: str) -> str | None:
    """Say in one sentence what is wrong with a key."""
    return ": ".join(key_complaint(key) or ()) or None


def value_problem(value: str) -> str | None:
    """Say in one sentence what is wrong with a value."""
    return ": ".join(value_complaint(value) or ()) or None


def is_custom(key: str) -> bool:
    """Whether a label is a site's own, not one that Kubernetes or a cloud puts on nodes."""
    prefix = key.rpartition("/")[0]
    return key not in POOL_NAME_KEYS and not f".{prefix}".endswith(_SYSTEM_DOMAINS)


def is_distinctive(key: str) -> bool:
    """Whether a label on one pool can be taken as absent from pools that do not declare it."""
    return is_custom(key) or key.startswith(_ONLY_WHERE_TRUE)


def spell(labels: dict[str, str]) -> str:
    """Return labels as kubectl prints them."""
    return ", ".join(f"{key}={value}" for key, value in labels.items())
