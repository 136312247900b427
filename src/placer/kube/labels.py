"""Label syntax, and what is known about particular labels."""

from __future__ import annotations

import re
from collections.abc import Collection, Iterable, Mapping
from typing import NamedTuple

OS, ARCH = "kubernetes.io/os", "kubernetes.io/arch"
OS_KEYS = (OS, "beta.kubernetes.io/os")
ARCH_KEYS = (ARCH, "beta.kubernetes.io/arch")
PLATFORM_KEYS = (*OS_KEYS, *ARCH_KEYS)
ARCHITECTURES = ("amd64", "arm64", "arm", "386", "ppc64le", "s390x", "riscv64", "loong64", "mips64le")
HOSTNAME, ZONE = "kubernetes.io/hostname", "topology.kubernetes.io/zone"
INSTANCE_TYPE = "node.kubernetes.io/instance-type"
INSTANCE_TYPE_KEYS = (INSTANCE_TYPE, "beta.kubernetes.io/instance-type")
OPENSHIFT_OS = "node.openshift.io/os_id"

AKS_POOL = "kubernetes.azure.com/agentpool"
GKE_POOL = "cloud.google.com/gke-nodepool"
EKS_POOL = "eks.amazonaws.com/nodegroup"
EKS_CAPACITY = "eks.amazonaws.com/capacityType"
EKSCTL_POOL = "alpha.eksctl.io/nodegroup-name"
KARPENTER_POOL = "karpenter.sh/nodepool"
PROVISIONER_POOL = "karpenter.sh/provisioner-name"
POOL_NAME_KEYS = (AKS_POOL, "agentpool", GKE_POOL, EKS_POOL, EKSCTL_POOL, KARPENTER_POOL, PROVISIONER_POOL)
"""Labels in which a cloud or an autoscaler names a node's pool."""
KARPENTER_POOL_KEYS = (KARPENTER_POOL, PROVISIONER_POOL)
KARPENTER_CAPACITY = "karpenter.sh/capacity-type"
GKE_COMPUTE_CLASS = "cloud.google.com/compute-class"
GKE_ACCELERATOR = "cloud.google.com/gke-accelerator"

_NODE_MAKERS = (
    (EKS_POOL, EKSCTL_POOL, EKS_CAPACITY),
    (
        *KARPENTER_POOL_KEYS,
        KARPENTER_CAPACITY,
        *(f"karpenter.k8s.aws/instance-{fact}" for fact in ("category", "family", "generation", "size")),
        "karpenter.azure.com/sku-family",
    ),
    (AKS_POOL, "agentpool"),
    (GKE_POOL,),
    (GKE_COMPUTE_CLASS,),
)
"""For each program that makes nodes, the labels that only it sets. A node has one maker."""
_MANAGED_DOMAINS = (
    "eks.amazonaws.com/",
    "alpha.eksctl.io/",
    "karpenter.k8s.aws/",
    "kubernetes.azure.com/",
    "karpenter.azure.com/",
    "cloud.google.com/gke-",
    GKE_COMPUTE_CLASS,
)
SET_BY_KUBERNETES = (INSTANCE_TYPE, "node.kubernetes.io/windows-build")

SYSTEM_DOMAINS = (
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
ONLY_WHERE_TRUE = (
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
    return key not in POOL_NAME_KEYS and not f".{prefix}".endswith(SYSTEM_DOMAINS)


def is_distinctive(key: str) -> bool:
    """Whether a label on one pool can be taken as absent from pools that do not declare it."""
    return is_custom(key) or key.startswith(ONLY_WHERE_TRUE)


def is_set_by_pool(key: str) -> bool:
    """Whether a new node has a label only if the definition of its pool gives it."""
    return is_distinctive(key) or (key.startswith("node.kubernetes.io/") and key not in SET_BY_KUBERNETES)


def is_zone(key: str) -> bool:
    """Whether a label names a node's zone, as Kubernetes' own and each storage driver's do."""
    return key.endswith(("/zone", "/zone-id"))


def rival_keys(keys: Collection[str]) -> list[str]:
    """Return the labels by which a pod selects nodes that another program made than those with these labels.

    No node is in both an EKS, eksctl, AKS or GKE pool and a Karpenter NodePool, or is chosen both by a GKE
    pool's name and by a compute class.
    """
    # A pool's name says most. `agentpool` says nothing: it has no prefix, and other installers use it too.
    telling = {key for key in keys if key != "agentpool"}
    telling = telling.intersection(POOL_NAME_KEYS) or telling
    own = [maker for maker in _NODE_MAKERS if telling.intersection(maker)]
    rivals = [key for maker in _NODE_MAKERS if own and maker not in own for key in maker if key not in keys]
    if len(named := [key for key in KARPENTER_POOL_KEYS if key in keys]) == 1:
        rivals += (key for key in KARPENTER_POOL_KEYS if key not in named)
    return rivals


def is_managed(keys: Iterable[str]) -> bool:
    """Whether some node labels show that the cluster is on EKS, AKS or GKE."""
    return any(key.startswith(_MANAGED_DOMAINS) for key in keys)


def spell(labels: Mapping[str, str]) -> str:
    """Return labels as kubectl prints them."""
    return ", ".join(f"{key}={value}" for key, value in labels.items())
