"""Plan one place in a chart's values. Helm merges maps with the chart's defaults and replaces lists."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

from msgspec.structs import replace

from placer.core.errors import Conflict, FieldError
from placer.core.locations import ResourceId, Route
from placer.kube import labels, pod_spec_paths
from placer.kube.paths import as_map, get
from placer.kube.workloads import Workload
from placer.plan.draft import Change, Draft, PodDraft, Unsupported
from placer.plan.planner import Status
from placer.plan.pod import schedule
from placer.profile import model
from placer.profile.choice import By, Choice, ChosenBy, Options
from placer.profile.model import Profile, ValuesEntry
from placer.sources.helm.values import merged, without_nulls


def _trial(view: dict[str, Any], entry: ValuesEntry, choice: Choice, profile: Profile) -> PodDraft:
    site = pod_spec_paths.described(
        ".", fields=dict(zip(pod_spec_paths.FIELDS, (entry.selector, entry.tolerations, entry.affinity), strict=True))
    )
    pod = PodDraft(Draft(view), Workload(view, ResourceId("", "values"), site, entry.at))
    # Charts write "nothing yet" as `{}`, `[]` or "" with no regard for the field's type.
    for route in filter(None, map(pod.workload.field_route, pod_spec_paths.FIELDS)):
        if get(view, route) in ({}, [], ""):
            pod.draft.remove(route, "")
    pod.draft.changes.clear()
    try:
        schedule(pod, choice, profile)
    except Unsupported as missing:
        raise FieldError(f"it needs {missing}, which its entry in the profile sets to null", entry.at) from None
    return pod


def _chooser(entry: ValuesEntry, options: Options) -> ChosenBy:
    if options.pool:
        return ChosenBy(By.FLAG)
    return ChosenBy(By.VALUES, where=entry.where) if entry.where.file else ChosenBy(By.DEFAULT)


def plan_entry(
    draft: Draft, defaults: dict[str, Any], entry: ValuesEntry, profile: Profile, options: Options
) -> tuple[Status, list[str]]:
    """Change the user's values in `draft`. Return the status and any warnings."""
    choice = Choice(
        pools=profile.named((options.pool,) if options.pool else entry.pools),
        source=_chooser(entry, options),
        mode=entry.mode or model.REQUIRE,
        on_conflict=options.on_conflict or entry.on_conflict or profile.on_conflict or model.FAIL,
    )
    may_drop_own = choice.on_conflict == model.REPLACE
    try:
        if choice.on_conflict == model.FAIL:
            # Values exist to override defaults, so only the user's own entries can be in conflict.
            _trial(merged({}, draft.obj), entry, choice, profile)
            choice = replace(choice, on_conflict=model.REPLACE)
        pod = _trial(merged(defaults, draft.obj), entry, choice, profile)
    except Conflict:
        if choice.on_conflict == model.KEEP:
            return Status.KEPT, []
        raise
    before, changes = len(draft.changes), pod.draft.changes
    for route in filter(None, map(pod.workload.field_route, pod_spec_paths.FIELDS)):
        if own := [change for change in changes if change.route[: len(route)] == route[: len(change.route)]]:
            _project(draft, route, get(pod.draft.obj, route), get(defaults, route), own)
    warnings = [each.text for each in pod.remarks if each.is_warning and may_drop_own]
    warnings += _warnings(pod, defaults, choice, profile)
    return Status.PLACED if len(draft.changes) > before else Status.UNCHANGED, warnings


def _project(draft: Draft, route: Route, wanted: Any, default: Any, changes: Sequence[Change]) -> None:
    """Write the least into the user's values for the merged ones to hold `wanted` at a route."""
    own, parent = get(draft.obj, route), as_map(get(draft.obj, route[:-1]))
    reason = next((each.reason for each in changes if each.route[: len(route)] == route), changes[-1].reason)
    if (merged(default, own) if route[-1] in parent else without_nulls(default)) == wanted:
        return
    if wanted is None and not default:
        if route[-1] in parent:
            draft.remove(route, reason)
    elif isinstance(wanted, dict) and isinstance(own, dict | None) and (own or default):
        for key in {**as_map(default), **as_map(own), **wanted}:
            _project(draft, (*route, key), wanted.get(key), as_map(default).get(key), changes)
    elif isinstance(wanted, list) and isinstance(own, list) and own:
        for change in changes:
            if change.route[: len(route)] == route:
                draft.repeat(change)
    else:
        draft.put(route, wanted, reason)


def _warnings(pod: PodDraft, defaults: dict[str, Any], choice: Choice, profile: Profile) -> list[str]:
    route = pod.workload.field_route(pod_spec_paths.SELECTOR)
    if route is None or choice.mode != model.REQUIRE:
        return []
    surviving = as_map(get(defaults, route)).keys() & as_map(get(pod.draft.obj, route)).keys()
    return [
        f"the chart's default selector on {key} stays, as no pool declares it; if the nodes lack it, set it to null"
        for key in sorted(surviving)
        if labels.is_custom(key) and all(profile.nodes[name].values(key) is None for name in choice.names)
    ]
