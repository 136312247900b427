"""Look instance types up. A cloud's table is read when one of its types is first needed."""

from __future__ import annotations

import re
from collections.abc import Collection, Mapping
from enum import Enum
from fnmatch import translate
from functools import cache
from pathlib import Path

from msgspec import Struct, field
from msgspec.structs import replace

from placer.kube import labels

_VARIES = "?"
_AWS_NAME = re.compile(
    r"(?P<family>(?P<category>[a-z]+)(?:-[0-9]+tb)?(?P<generation>[0-9]+)(?![0-9])[a-z0-9-]*)\.(?P<size>.*)"
)
_AZURE_NAME = re.compile(r"(?i)standard_(?P<family>[a-z])[a-z]*[0-9][0-9-]*(?P<features>[a-z]*)(?P<rest>_.*)?")
_GCP_NAME = re.compile(r"[a-z][a-z0-9]*-[a-z0-9-]+")
_GCP_CUSTOM = re.compile(r"(?:([a-z0-9]+)-)?custom-([0-9]{1,4})-([0-9]{1,9})(?:-ext)?")
KARPENTER_AWS, EKS_AUTO, KARPENTER_AZURE = PREFIXES = (
    "karpenter.k8s.aws/instance-",
    "eks.amazonaws.com/instance-",
    "karpenter.azure.com/sku-",
)
"""What each of Karpenter's providers puts before a fact, such as `family`, to make a label of it."""


class Cloud(Enum):
    """The values name the tables."""

    AWS = "aws"
    GCP = "gcp"
    AZURE = "azure"


class InstanceType(Struct, frozen=True, kw_only=True):
    """A kind of machine. Of one that no table lists, only what its name says is known."""

    name: str
    cloud: Cloud | None = None
    arch: str = ""
    cpus: int = 0
    memory: int = 0
    """In MiB."""
    pods: int | None = None
    """The most pods that its network interfaces allow, where that is fixed."""
    devices: Mapping[str, int | None] = field(default_factory=dict)
    """Its extended resources. None: it can have some, but the type does not say how many."""
    facts: Mapping[str, str | None] = field(default_factory=dict)
    """What labels say of it, by the ends of their keys, such as `family`. None: it has no such label."""

    @property
    def is_listed(self) -> bool:
        """Whether its size is known."""
        return bool(self.cpus)


def is_glob(name: str) -> bool:
    """Whether a name stands for several."""
    return any(mark in name for mark in "*?[")


def cloud_of(name: str) -> Cloud | None:
    """Return the cloud that spells its types like this name or glob."""
    if name.lower().startswith("standard_"):
        return Cloud.AZURE
    if "." in name:
        return Cloud.AWS
    return Cloud.GCP if _GCP_NAME.fullmatch(name) else None


def lookup(name: str) -> InstanceType:
    """Return the type with this name, spelled as it is given here."""
    cloud = cloud_of(name)
    if cloud is None:
        return InstanceType(name=name)
    if found := listed(cloud).get(name.lower()):
        return found if found.name == name else replace(found, name=name)
    if cloud is Cloud.GCP:
        return _unlisted_gcp(name)
    return InstanceType(name=name, cloud=cloud, arch=_arch_from_name(name), facts=_facts_from_name(name, cloud))


def unlisted_aws_family(family: str) -> InstanceType | None:
    """Return a nameless type of a family that the table lacks, or None if it has the family."""
    if any(each.facts["family"] == family for each in listed(Cloud.AWS).values()):
        return None
    facts = {**_facts_from_name(f"{family}.", Cloud.AWS), "family": family}
    facts.pop("size", None)
    return InstanceType(name="", cloud=Cloud.AWS, facts=facts)


def matching(glob: str) -> list[InstanceType]:
    """Return the listed types whose names match a glob, in any case."""
    cloud, pattern = cloud_of(glob), re.compile(translate(glob.lower()))
    tables = map(listed, [cloud] if cloud else Cloud)
    return [each for table in tables for name, each in table.items() if pattern.match(name)]


@cache
def listed(cloud: Cloud) -> Mapping[str, InstanceType]:
    """Return a cloud's types by their names in lower case."""
    text = Path(__file__).with_name(f"{cloud.value}.csv").read_text(encoding="utf-8")
    header, *rows = (line.split(",") for line in text.splitlines() if not line.startswith("#"))
    blank = dict.fromkeys(header, "")
    return {row[0].lower(): _from_row({**blank, **dict(zip(header, row, strict=False))}, cloud) for row in rows}


def _from_row(row: dict[str, str], cloud: Cloud) -> InstanceType:
    name, arch, cpus, memory = (row.pop(column) for column in ("name", "arch", "cpus", "memory"))
    pods = row.pop("pods", "")
    devices = {key: None if cell == _VARIES else int(cell) for key, cell in row.items() if cell and "/" in key}
    facts = {key: cell or None for key, cell in row.items() if "/" not in key}
    facts.update(_facts_from_name(name, cloud), cpu=cpus, memory=memory)
    if cloud is Cloud.AZURE:
        facts.update(_azure_gpu_facts(devices))
    if cloud is Cloud.GCP and devices and not facts["gpu-name"]:
        del facts["gpu-name"]  # The pool chooses what to attach.
    return InstanceType(
        name=name,
        cloud=cloud,
        arch=arch,
        cpus=int(cpus),
        memory=int(memory),
        pods=int(pods) if pods else None,
        devices=devices,
        facts=facts,
    )


def _azure_gpu_facts(devices: Mapping[str, int | None]) -> dict[str, str | None]:
    for resource, number in devices.items():
        maker: dict[str, str | None] = {"gpu-manufacturer": resource.partition(".")[0]}
        return maker if number is None else {**maker, "gpu-count": str(number)}
    return {"gpu-manufacturer": None, "gpu-name": None, "gpu-count": "0"}


def _facts_from_name(name: str, cloud: Cloud) -> dict[str, str | None]:
    if cloud is Cloud.GCP:
        return {"family": name.partition("-")[0]}
    if cloud is Cloud.AWS:
        parts = _AWS_NAME.fullmatch(name)
        return {**parts.groupdict(), "capability-flex": str("-flex" in name).lower()} if parts else {}
    if (parts := _AZURE_NAME.fullmatch(name)) is None:
        return {}
    version = re.search(r"_v([0-9]+)", name)
    return {"name": name, "family": parts["family"].upper(), "version": version[1] if version else "1"}


def _arch_from_name(name: str) -> str:
    parts = _AZURE_NAME.fullmatch(name)
    if parts is None:
        return ""
    # A `p` among a size's feature letters, as in Standard_D4ps_v5, means an Arm CPU. GPU sizes do not say.
    if "p" in parts["features"].lower():
        return "arm64"
    return "" if parts["family"].upper() == "N" else "amd64"


def _unlisted_gcp(name: str) -> InstanceType:
    """A type has its family's architecture, and a custom one has its size in its name."""
    custom = _GCP_CUSTOM.fullmatch(name)
    family = (custom[1] or "n1") if custom else name.partition("-")[0]
    relative = next((each for each in listed(Cloud.GCP).values() if each.facts["family"] == family), None)
    if relative is None:
        return InstanceType(name=name)
    named = InstanceType(name=name, cloud=Cloud.GCP, arch=relative.arch, facts={"family": family})
    if custom is None:
        return named
    return replace(named, cpus=int(custom[2]), memory=int(custom[3]), devices=dict.fromkeys(relative.devices))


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
