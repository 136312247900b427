"""Clear away what is left once a placement is gone: empty fields, and what placer had to add to hold them."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

from placer.diagnostics.locations import Route
from placer.edits import Remove, applied
from placer.kube.affinity import PREFERRED, REQUIRED
from placer.kube.formulas import holds
from placer.kube.paths import as_map, get, steps
from placer.kube.sites import AFFINITY, FIELDS, Site
from placer.kube.workloads import Workload
from placer.plan.draft import Draft, PodDraft
from placer.plan.usage import OBJECT_LABELS

_REASON = "nothing is left in it"


def prune_emptied(pod: PodDraft, before: Workload) -> None:
    """Remove the fields that edits have left without meaning. Those that they did not touch stay."""
    draft = pod.draft
    fields = {field: route for field in FIELDS if (route := before.field_route(field))}
    inner = [(*fields[AFFINITY], *PREFERRED), (*fields[AFFINITY], REQUIRED[0])] if AFFINITY in fields else []
    for route in (*inner, OBJECT_LABELS):
        if _is_touched(draft, before, route) and not get(draft.obj, route):
            draft.remove(route, _REASON)
    for field, route in fields.items():
        # In some kinds the affinity is the very map that holds the other fields.
        if route != before.route and _is_touched(draft, before, route) and _says_nothing(pod.workload, field, route):
            draft.remove(route, _REASON)


def prune_scaffolding(draft: Draft, before: Workload, kind: Sequence[Site]) -> None:
    """Remove the maps and list items that held a workload's fields and nothing else. `kind` is its object's sites.

    Later items of a list move up, so give an object's workloads last to first, once all are edited.
    """
    fields = filter(None, map(before.field_route, FIELDS))
    holders = dict.fromkeys(route[:depth] for route in fields for depth in range(1, len(route) + 1))
    for route in sorted(holders, key=len, reverse=True):
        if _is_touched(draft, before, route) and _is_scaffolding(draft.obj, route, before, kind):
            draft.remove(route, _REASON)


def _is_touched(draft: Draft, before: Workload, route: Route) -> bool:
    return get(draft.obj, route) not in (None, get(before.obj, route))


def _says_nothing(workload: Workload, field: str, route: Route) -> bool:
    """Whether a field is empty, or is only a copy of the value that it hides."""
    own = get(workload.obj, route)
    hidden = workload.inherited(field) or workload.operator_default(field)
    return not own or (own == hidden and not workload.merges(field))


def _is_scaffolding(obj: dict[str, Any], route: Route, workload: Workload, kind: Sequence[Site]) -> bool:
    """Whether a value on the way to a field holds no more than an edit would put there, were it absent."""
    value, position = get(obj, route), workload.position._replace(obj=obj)
    is_only_a_name = isinstance(route[-1], int) and [type(each) for each in as_map(value).values()] == [str]
    for site in (workload.site, *(each for each in kind if each.path == workload.site.path)):
        required = steps(site.path if site.requires is None else site.requires)
        stub = position.filled(site.fields.stub) if route == workload.route else None
        if len(route) > len(workload.root) + len(required) and (is_only_a_name or value in ({}, [], stub)):
            # An empty map may be what switches the pod on.
            without = position._replace(obj=applied(obj, [Remove(route)]))
            if holds(site.when, without) or not holds(site.when, position):
                return True
    return False
