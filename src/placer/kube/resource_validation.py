"""What the API server refuses in requests and limits."""

from __future__ import annotations

from collections.abc import Iterable
from typing import Any

from placer.diagnostics.locations import Route
from placer.diagnostics.spelling import suggest
from placer.kube import labels, quantities
from placer.kube.paths import as_map
from placer.kube.quantities import spell
from placer.kube.requests import SIDES, amounts, container_requests, pod_level
from placer.kube.validation import Fault, Faults, Flaw, Mend, flaw_of, typed
from placer.kube.workloads import Workload

_STANDARD = ("cpu", "memory", "ephemeral-storage")
_HUGE_PAGES = "hugepages-"


def name_fault(name: str, route: Route) -> Faults:
    """Check the name of a container's resource."""
    if found := labels.key_complaint(name):
        yield Fault(route, found.problem, found.fix, flaw_of(name))
    elif "/" not in name and name not in _STANDARD and not name.startswith(_HUGE_PAGES):
        fix = suggest(name, (*_STANDARD, "nvidia.com/gpu")) if name.lower() != "gpu" else "use nvidia.com/gpu"
        yield Fault(route, "is not a standard resource, so it needs a domain", fix)
    elif quantities.is_extended(name) and name.startswith("requests."):
        yield Fault(route, "is a quota's name for a resource", "drop `requests.`")


def amount_fault(name: str, value: Any, route: Route) -> Faults:
    """Check one request or limit."""
    amount = 0 if value is None else quantities.parse(value)
    if amount is None:
        yield Fault(route, f"{value!r} is not a quantity", quantities.ADVICE, flaw_of(value))
    elif amount < 0:
        yield Fault(route, "is negative", "use zero or more")
    elif quantities.is_extended(name) and quantities.round_up(amount, quantities.MILLI) % quantities.UNIT:
        yield Fault(route, "is not a whole number", "extended resources cannot be split; round it")
    elif name.startswith(_HUGE_PAGES):
        page = quantities.parse(name.removeprefix(_HUGE_PAGES))
        if not page or page < 0 or page % quantities.UNIT or quantities.as_scheduled(name, amount) % page:
            yield Fault(route, "is not a whole number of pages", "use a multiple of the page size")


def block_faults(block: Any, route: Route, defaulted: Iterable[str] = ()) -> Faults:
    """Check one `resources` block, to which the API server will add requests for `defaulted`."""
    yield from typed(block, dict, route)
    for side in SIDES:
        written = as_map(block).get(side)
        yield from typed(written, dict, (*route, side))
        for name, value in as_map(written).items():
            yield from name_fault(name, (*route, side, name))
            yield from amount_fault(name, value, (*route, side, name))
    limits = amounts(block, "limits")
    for name, request in amounts(block, "requests").items():
        at, limit = (*route, "requests", name), limits.get(name)
        raised = Mend((*route, "limits", name), spell(request))
        if quantities.is_exclusive(name) and limit != request:
            fix = f'set both to one number, as in `limits: {{{name}: "{spell(request)}"}}`'
            if limit is None:
                yield Fault(at, "has no limit", fix, Flaw.NO_LIMIT, raised)
            else:
                yield Fault(at, f"differs from its limit of {spell(limit)}", fix, mend=raised)
        elif limit is not None and request > limit:
            yield Fault(
                at, f"is above its limit of {spell(limit)}", f"raise the limit to {spell(request)}", mend=raised
            )
    names = {name for side in SIDES for name in as_map(as_map(block).get(side))}
    if any(name.startswith(_HUGE_PAGES) for name in names) and not {*names, *defaulted} & {"cpu", "memory"}:
        yield Fault(route, "has huge pages alone", "add a cpu or memory request")


def resource_faults(workload: Workload) -> Faults:
    """Check every container's resources, and the pod's own against them."""
    for route, block in workload.resource_blocks():
        yield from block_faults(block, route)
    if (whole := pod_level(workload)) is not None:
        yield from _pod_level_faults(workload, whole, (*workload.route, "resources"))


def _pod_level_faults(workload: Workload, whole: Any, route: Route) -> Faults:
    limits, requests = amounts(whole, "limits"), amounts(whole, "requests")
    needed = container_requests(workload.containers())
    yield from block_faults(whole, route, needed if limits else ())
    for name, amount in {**limits, **requests}.items():
        at = (*route, "requests" if name in requests else "limits", name)
        if name not in ("cpu", "memory") and not name.startswith(_HUGE_PAGES):
            yield Fault(at, "cannot be set for a pod as a whole", "move it to a container")
        elif needed.get(name, amount) > amount:
            total = spell(needed[name])
            yield Fault(
                at, f"is below the containers' requests of {total}", f"raise it to {total}", mend=Mend(at, total)
            )
    for container in workload.containers():
        for name, limit in amounts(container.data.get("resources"), "limits").items():
            if not container.is_init and limit > limits.get(name, limit):
                at = (*container.route, "resources", "limits", name)
                yield Fault(
                    at,
                    f"is above the pod's limit of {spell(limits[name])}",
                    "lower it to that",
                    mend=Mend(at, spell(limits[name])),
                )
