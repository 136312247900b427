"""The fields of a pod that scheduling reads. A snapshot keeps these, and no others."""

from __future__ import annotations

from enum import Enum, auto


class Topic(Enum):
    """What a field of a pod's spec bears on."""

    SIZE = auto()
    """What the pod takes from its node."""
    NODES = auto()
    """Which nodes it may use."""
    NEIGHBOURS = auto()
    """Which pods it may run beside, apart from what `affinity` says of that."""
    TURN = auto()
    """Who schedules it, and when."""
    LIFETIME = auto()
    """How long it stays, which quotas and controllers go by."""


SPEC = {
    **dict.fromkeys(("containers", "initContainers", "overhead", "resources", "hostNetwork"), Topic.SIZE),
    **dict.fromkeys(
        ("nodeSelector", "affinity", "tolerations", "os", "runtimeClassName", "resourceClaims"), Topic.NODES
    ),
    **dict.fromkeys(("topologySpreadConstraints", "volumes"), Topic.NEIGHBOURS),
    **dict.fromkeys(
        ("priority", "priorityClassName", "preemptionPolicy", "schedulerName", "schedulingGates"), Topic.TURN
    ),
    **dict.fromkeys(("activeDeadlineSeconds", "restartPolicy"), Topic.LIFETIME),
}
"""All but `nodeName`, in which alike pods differ."""
METADATA = (
    *("name", "namespace", "uid", "creationTimestamp"),
    *("deletionTimestamp", "deletionGracePeriodSeconds", "finalizers"),
)
"""Beside its labels, its owners and some annotations."""
CONTAINER = ("name", "image", "resources", "restartPolicy")
"""Beside its ports."""
PORT = ("containerPort", "hostPort", "hostIP", "protocol")
"""The API server fills in `hostPort` for a pod on the host's network, but a handwritten pod may lack it."""
EXCLUSIVE_DISKS = {
    "awsElasticBlockStore": ("volumeID",),
    "gcePersistentDisk": ("pdName",),
    "iscsi": ("iqn",),
    "rbd": ("pool", "image"),
}
"""The volumes that two pods on one node cannot both have, with the keys that name each."""
DISKS = {**EXCLUSIVE_DISKS, "azureDisk": ("diskURI",), "cinder": ("volumeID",), "portworxVolume": ("volumeID",)}
"""Those, and the others that count towards a node's attach limit."""
VOLUMES = frozenset((*DISKS, "persistentVolumeClaim", "ephemeral", "emptyDir", "vsphereVolume"))
OLD_CLASS = "volume.beta.kubernetes.io/storage-class"
"""The annotation that overrides a `storageClassName`, in an ephemeral volume's template too."""
STATUS = ("phase", "reason", "message", "nominatedNodeName", "startTime")
"""Beside some conditions, and the statuses of its containers."""
CONDITIONS = ("PodScheduled", "Ready", "PodResizePending")
CONTAINER_STATUSES = {"containers": "containerStatuses", "initContainers": "initContainerStatuses"}
CONTAINER_STATUS = ("resources", "allocatedResources")
"""What a container holds while it is resized."""
RESIZE = (*CONTAINER_STATUSES.values(), "conditions")
"""The parts of a status that bear on a pod's size."""


def about(topic: Topic) -> tuple[str, ...]:
    """Return the fields of a spec that bear on one topic."""
    return tuple(name for name, own in SPEC.items() if own is topic)
