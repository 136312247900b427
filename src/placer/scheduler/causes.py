"""The reasons for which a pod does not run, as `simulate` and `diagnose` both name them."""

from __future__ import annotations

from enum import Enum


class Cause(Enum):
    """One kind of reason. The values are public: they appear as `id` in JSON."""

    TAINT = "taint"
    SELECTOR = "selector"
    CAPACITY = "capacity"
    RESOURCE_NOT_OFFERED = "resource-not-offered"
    TOO_MANY_PODS = "too-many-pods"
    CORDON = "cordon"
    NODE_NOT_READY = "node-not-ready"
    NO_NODES = "no-nodes"
    VOLUME_UNBOUND = "volume-unbound"
    VOLUME_ZONE = "volume-zone"
    VOLUME_LIMIT = "volume-limit"
    POD_AFFINITY = "pod-affinity"
    POD_ANTI_AFFINITY = "pod-anti-affinity"
    SPREAD = "spread"
    HOST_PORT = "host-port"
    QUOTA = "quota"
    GANG = "gang"
    QUEUE = "queue"
    AUTOSCALER_LIMIT = "autoscaler-limit"
    AUTOSCALER_BACKOFF = "autoscaler-backoff"
    IMAGE_PLATFORM = "image-platform"
    KUBELET_REFUSED = "kubelet-refused"
    OTHER = "other"
