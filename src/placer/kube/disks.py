"""Disks that a pod names in its own volumes, and that two pods on one node cannot both have."""

from __future__ import annotations

from collections.abc import Iterable
from typing import Any

from placer.kube.paths import as_map, as_text
from placer.records import NamedTuple

_NAMES = {
    "awsElasticBlockStore": ("volumeID",),
    "gcePersistentDisk": ("pdName",),
    "iscsi": ("iqn",),
    "rbd": ("pool", "image"),
}


class Disk(NamedTuple):
    """One disk, as one pod mounts it."""

    kind: str
    name: str
    is_shareable: bool


def disks(volumes: Iterable[Any]) -> tuple[Disk, ...]:
    """Return the disks among some volumes. An EBS volume is never shared, and the others only for reading."""
    sources = ((kind, as_map(source)) for each in volumes for kind, source in as_map(each).items() if kind in _NAMES)
    return tuple(
        Disk(
            kind,
            "/".join(as_text(source.get(key)) or kind for key in _NAMES[kind]),
            source.get("readOnly") is True and kind != "awsElasticBlockStore",
        )
        for kind, source in sources
    )


def clash(own: Iterable[Disk], others: tuple[Disk, ...]) -> bool:
    """Whether two pods' disks keep them off one node."""
    return any(
        (one.kind, one.name) == (other.kind, other.name) and not (one.is_shareable and other.is_shareable)
        for one in own
        for other in others
    )
