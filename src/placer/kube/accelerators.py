"""Which accelerators a pod asks for, however it asks."""

from __future__ import annotations

import re

from placer.kube.quantities import is_extended
from placer.kube.requests import requested_names
from placer.kube.workloads import Workload

_CLAIM = "claim "

# Vendors are too many to list, so any extended resource counts but for those known to be something else:
# network devices and addresses, devices for virtual machines and FUSE, enclaves, and CPU by another name.
_OTHER_DEVICES = (
    r"(^|\.)(vpc\.amazonaws\.com|gke\.io\.networks|kubevirt\.io|sgx\.intel\.com|squat\.ai|smarter-devices"
    r"|aws\.ec2\.nitro|workload\.openshift\.io|aliyun|tke\.cloud\.tencent\.com)/(?!.*gpu)"
    r"|rdma|sriov|roce|infiniband|mlnx|mellanox|hostdev|netdev|dpdk|[/_-](fuse|kvm|tun|eni|nics?|ib)$"
)
_IN_KUBERNETES_DOMAIN = r"^deviceclass\.resource\.kubernetes\.io/|kubernetes\.io/.*gpu"


def is_accelerator(resource: str) -> bool:
    """Whether a resource is a GPU, a slice of one, a TPU or any other vendor's like device."""
    if "/" not in resource:
        return False
    if not is_extended(resource):
        return bool(re.search(_IN_KUBERNETES_DOMAIN, resource))
    return not re.search(_OTHER_DEVICES, resource.lower())


def is_claim(name: str) -> bool:
    """Whether a name from `accelerators` is of a claim, which no node lists in its capacity."""
    return name.startswith(_CLAIM)


def accelerators(workload: Workload) -> tuple[str, ...]:
    """Return what a pod asks for: resource names, and `claim NAME` for each device that it claims."""
    resources = requested_names(workload, is_accelerator)
    return (*resources, *[f"{_CLAIM}{name}" for name in workload.device_claims()])
