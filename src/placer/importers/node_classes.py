"""What a NodePool's node class says of its nodes."""

from __future__ import annotations

from msgspec import Struct, field
from msgspec.structs import replace

from placer.kube import labels
from placer.kube.affinity import Requirement, Term, allowed_values
from placer.kube.field_tables.karpenter import is_amount
from placer.pools.supply import Capacity, Kubelet
from placer.profile.fields import ProfileField
from placer.profile.reader import read_amount, read_count, read_kubelet, read_requirements

_DATA_DEVICES = {"bottlerocket": "/dev/xvdb", "windows": "/dev/sda1"}
_USUAL_DEVICE = "/dev/xvda"


class NodeClass(Struct, frozen=True):
    """The part of a node class that placer models."""

    kubelet: Kubelet | None = None
    requirements: Term = ()
    """The zones of its subnets, and the architectures of its images."""
    capacity: Capacity = field(default_factory=dict)


def plain_kubelet(settings: ProfileField) -> Kubelet:
    """Read a kubelet's settings, but for those that are expressions."""
    return read_kubelet(settings, lambda each: is_amount(each.value))


def read(item: ProfileField) -> NodeClass:
    """Read an EC2NodeClass, an AKSNodeClass or a NodeClass of EKS Auto Mode."""
    spec, status = item["spec"], item["status"]
    kubelet = plain_kubelet(spec["kubelet"])
    if spec["maxPods"]:
        kubelet = replace(kubelet, max_pods=read_count(spec["maxPods"]))
    aliases = (each["alias"].text().partition("@")[0] for each in spec["amiSelectorTerms"].items())
    family = (spec["amiFamily"].text() or next(filter(None, aliases), "")).lower().rstrip("0123456789")
    if family == "bottlerocket":
        kubelet = replace(kubelet, pods_per_core=None)
    images = [
        allowed_values(read_requirements(each["requirements"]), (labels.ARCH,)) for each in status["amis"].items()
    ]
    found = {
        labels.ZONE: [each["zone"].label_value() for each in status["subnets"].items()],
        labels.ARCH: [value for values in images for value in values or [""]],
    }
    requirements = (Requirement(key, "In", tuple(sorted(set(own)))) for key, own in found.items() if own and all(own))
    size = _disk(spec, family)
    capacity = {"ephemeral-storage": kubelet.left_of_disk(read_amount("ephemeral-storage", size))} if size else {}
    return NodeClass(kubelet, tuple(requirements), capacity)


def _disk(spec: ProfileField, family: str) -> ProfileField | None:
    """Return the size of the disk that pods use, unless the instance type decides it."""
    if spec["instanceStorePolicy"]:
        return None
    disks = spec["blockDeviceMappings"].items()
    device = _DATA_DEVICES.get(family, _USUAL_DEVICE)
    named = disks[-1:] if family == "custom" else [each for each in disks if each["deviceName"].text() == device]
    sizes = (each["ebs"]["volumeSize"] for each in (*(each for each in disks if each["rootVolume"].flag()), *named))
    return next(filter(None, sizes), spec["ephemeralStorage"]["size"])
