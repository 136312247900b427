"""Why a NodePool adds no nodes, or may not add those that it seems to."""

from __future__ import annotations

from collections.abc import Iterator

from msgspec.structs import replace

from placer.core.locations import Route
from placer.kube.field_tables import unmodelled_in
from placer.kube.field_tables.table import NOT_MODELLED
from placer.kube.objects import identify, ignores
from placer.kube.paths import get
from placer.kube.taints import Fit
from placer.pools.targets import Caveat
from placer.profile.fields import ProfileField

_IGNORE = f"if it changes nothing for these pods, annotate that object with `placer/ignore: {NOT_MODELLED}`"
_MEND = "mend what the status of that object reports"
_DELETED: Route = ("metadata", "deletionTimestamp")


def located(item: ProfileField, route: Route, problem: str) -> str:
    """Return a problem with its object and its place."""
    return replace(item.at(route), subject=str(identify(item.value))).describe(problem)


def of_object(item: ProfileField, *, may_recover: bool = False) -> Iterator[Caveat]:
    """Yield what stops an object, and what is not modelled in it. With `may_recover`, its status may be out of date."""
    data, is_heeded = item.value, not ignores(item.value, NOT_MODELLED)
    for each in unmodelled_in(data):
        text, is_condition = located(item, each.route, each.problem), each.route[:2] == ("status", "conditions")
        is_false = is_condition and str(get(data, (*each.route, "status"))).lower() == "false"
        if each.route == _DELETED:
            yield Caveat(Fit.BLOCKED, f"{text}, so Karpenter adds no nodes", "make it again, or use another pool")
        elif is_false and not may_recover:
            yield Caveat(Fit.BLOCKED, f"{text}, so Karpenter adds no nodes", _MEND)
        elif is_heeded:
            fit = Fit.UNKNOWN if each.may_block else Fit.FITS
            resources = _overlaid(item) if each.route == ("spec", "capacity") and each.is_known else None
            yield Caveat(fit, text, _MEND if is_condition else _IGNORE, each.may_help, resources)
    for each_condition in item["status"]["conditions"].items() if is_heeded else ():
        # It is Unknown until a pool's first node, and Karpenter goes on trying while it is False.
        if each_condition["type"].text() == "NodeRegistrationHealthy" and each_condition["status"].flag() is False:
            yield Caveat(Fit.UNKNOWN, located(item, (), "its latest nodes failed to join the cluster"), _MEND)


def _overlaid(overlay: ProfileField) -> frozenset[str]:
    """Return the resources that a NodeOverlay changes. Huge pages come out of memory."""
    names = [name for name, _ in overlay["spec"]["capacity"].entries()]
    return frozenset([*names, *("memory" for name in names if name.startswith("hugepages-"))])


def of_claim(claim: ProfileField) -> Iterator[Caveat]:
    """Yield what a NodeClaim that has no node yet leaves open."""
    text = located(claim, (), "its node is on the way, and may have room")
    yield Caveat(Fit.FITS, text, "take a new snapshot once it has joined", may_help=True, resources=frozenset())
    yield from of_object(claim)
