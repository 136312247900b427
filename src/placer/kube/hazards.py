"""Which of a kind's hazards an edit has run into."""

from __future__ import annotations

from typing import Any

from placer.kube.formulas import holds
from placer.kube.paths import get
from placer.kube.sites import RESOURCES, Hazard
from placer.kube.workloads import Workload


def _written(workload: Workload, field: str) -> Any:
    if field == RESOURCES:
        main = workload.own_container()
        route = workload.resources_route or (main and (*main.route, RESOURCES))
        return (route and get(workload.obj, route)) or None
    route = workload.field_route(field)
    return route and get(workload.obj, route)


def of_edit(before: Workload, after: Workload) -> list[Hazard]:
    """Return the hazards in the difference between two states of a workload."""
    met = []
    for hazard in after.site.hazards:
        changes = ((_written(before, field), _written(after, field)) for field in hazard.fields)
        is_touched = any(old != new and (old is None or not hazard.only_if_new) for old, new in changes)
        if is_touched and holds(hazard.when, after.position):
            met.append(hazard)
    return met
