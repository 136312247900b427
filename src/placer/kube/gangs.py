"""What an object says of its gang: how many of its pods must be able to start before any does."""

from __future__ import annotations

from collections.abc import Sequence

from msgspec import Struct

from placer.kube.expressions import count, holds
from placer.kube.paths import get, text_map
from placer.kube.workloads import Workload

VOLCANO_SCHEDULER = "volcano"


class Minimum(Struct, frozen=True):
    """The smallest gang that starts. None is a number that the object does not tell."""

    total: int | None
    shares: tuple[int | None, ...]
    """For each workload in turn, how many of its own pods the gang must have."""


def minimum(workloads: Sequence[Workload]) -> Minimum | None:
    """Return the gang that the workloads of one object form, or None if their pods start one by one."""
    gangs = [(each, gang) for each in workloads if (gang := each.site.pods.gang) and holds(gang.when, each.position)]
    if not gangs:
        return None
    shares = {each.route: count(gang.share, each.position) for each, gang in gangs}
    known = [share for share in shares.values() if share is not None]
    whole = sum(known) if len(known) == len(shares) else None
    first, gang = gangs[0]
    total = count(gang.total, first.position) or whole
    # A gang that is smaller than its parts' shares may be made up of any of them.
    is_loose = total is not None and whole is not None and total < whole
    return Minimum(total, tuple(0 if is_loose else shares.get(each.route, 0) for each in workloads))


def pod_marks(workload: Workload, key: str) -> dict[str, str]:
    """Return the `labels` or `annotations` of a workload's pods. An operator may hand down those of any level."""
    if workload.identity.group in ("", "apps", "batch"):
        return text_map(get(workload.obj, (*workload.route[:-1], "metadata", key)))
    return workload.merged(key)
