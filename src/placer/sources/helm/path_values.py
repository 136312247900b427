"""The stages of `values` without a chart, which writes at the paths that the user gives.

Helm merges maps with the chart's defaults and replaces lists.
"""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from functools import cached_property
from typing import Any

from msgspec import Struct
from msgspec.structs import replace

from placer.core.edits import Remove, Replace, applied, under
from placer.core.errors import Conflict, FieldError, PlacerError
from placer.core.findings import Finding
from placer.core.locations import Location, ResourceId, Route, dotted
from placer.core.words import first_of, nearest
from placer.inventory.objects import Inventory
from placer.kube import labels, pod_spec_paths
from placer.kube.paths import as_map, get, steps
from placer.kube.workloads import Workload
from placer.pipeline.driver import DocumentState, Run, Stage, drive
from placer.pipeline.stages import SpliceEdits, duplicate_notes
from placer.plan.draft import Change, Draft, PodDraft, Unsupported
from placer.plan.planner import Status
from placer.plan.pod import schedule
from placer.profile import model
from placer.profile.choice import By, Choice, ChosenBy, Options
from placer.profile.model import Profile, ValuesEntry
from placer.sources.helm import embedded, value_paths
from placer.sources.helm.chart import chart_of_defaults
from placer.sources.helm.release import setting
from placer.sources.helm.value_paths import SCHEDULING
from placer.sources.helm.values import (
    Values,
    merged,
    overlaid,
    read_values,
    without_nulls,
)
from placer.sources.helm.values_file import ValuesFile, open_values
from placer.yamltext import limits
from placer.yamltext.source_file import SourceFile, encode

_PRESETS = ("podAntiAffinityPreset", "podAffinityPreset", "podAntiAffinity", "antiAffinity")
_MOST_NAMED = 12
_BETTER = "or pass --chart, which needs no paths"
_DEEPEST = limits.DEPTH // 2
"""Leaves room for what is written there."""
_LONGEST_KEY = 1000
"""YAML allows a key 1,024 characters, with its quotes."""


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


# What a chart's defaults say about the paths that a user has chosen, when the chart itself is not at hand.


def _named(route: Route) -> str:
    return dotted(route) or "the top level"


def unknown_path(defaults: Values, at: Route, fields: Sequence[Route]) -> Iterator[str]:
    """Warn of a place of whose fields the defaults have none."""
    if any(route[-1] in as_map(get(defaults, route[:-1])) for route in fields):
        return
    depth = next((depth for depth, key in enumerate(at) if key not in as_map(get(defaults, at[:depth]))), len(at))
    present = get(defaults, at[:depth])
    if depth and not present:
        return  # An empty map is a chart's way of taking anything.
    if depth == len(at):
        yield f"the chart's defaults have no nodeSelector, tolerations or affinity here; check the path, {_BETTER}"
        return
    meant = nearest(str(at[depth]), as_map(present))
    advice = f"did you mean {dotted((*at[:depth], meant))}?" if meant else f"check it if it is no subchart, {_BETTER}"
    yield f"the chart's defaults have no {dotted(at[: depth + 1])}, so it may ignore these values; {advice}"


def left_out(defaults: Values, values: Values, fields: Sequence[Route]) -> Iterator[str]:
    """Name the components that have scheduling fields in the defaults, and get nothing."""
    written = {route[:-1] for route in fields}
    routes = [route for route in value_paths.declared(defaults) if value_paths.field_named(route[-1]) in SCHEDULING]
    placed = {route[:-1] for route in routes if get(values, route)}
    others = dict.fromkeys(route[:-1] for route in routes if route[:-1] not in written | placed)
    if places := [_named(place) for place in others if not _is_off(defaults, values, place)]:
        yield (
            f"the chart's defaults also have these fields at {first_of(places, _MOST_NAMED)}, "
            f"which stay unplaced; add each path, {_BETTER}"
        )


def _is_off(defaults: Values, values: Values, place: Route) -> bool:
    for depth in range(1, len(place) + 1):
        route = (*place[:depth], "enabled")
        if (get(defaults, route) if get(values, route) is None else get(values, route)) is False:
            return True
    return False


def lost_presets(effective: Values, affinity: Route) -> Iterator[str]:
    """Warn of the presets beside an affinity that was empty, which charts use only while it is."""
    for name in _PRESETS:
        preset = get(effective, (*affinity[:-1], name))
        if preset in ("soft", "hard"):
            yield (
                f"setting {affinity[-1]} turns off {name} (now: {preset}) in most charts, so the pods may no longer "
                "be spread; pass --chart, which keeps the preset"
            )


def _fields(entry: ValuesEntry) -> list[Route]:
    return [entry.at + steps(path) for path in (entry.selector, entry.tolerations, entry.affinity) if path]


class PlanValues(Stage, Struct, dict=True):
    """Give a unit the edits that put placement at each of some places in its values."""

    file: ValuesFile
    entries: Sequence[ValuesEntry]
    profile: Profile
    options: Options
    defaults: Values | None
    run: Run
    changes: list[Change] = []

    @cached_property
    def _lower(self) -> Values:
        """A chart's own values.yaml is its defaults, so nothing lies underneath it."""
        return {} if chart_of_defaults(self.file.source.name) else self.defaults or {}

    def take(self, unit: DocumentState) -> None:
        run, document, root = self.run, unit.piece.document, self.file.root
        run.messages += duplicate_notes(document)
        texts = self._texts()
        draft, lower = Draft(self.file.values), self._lower
        for route, text in texts.items():
            # A string replaces the default whole, so it is planned as if it were all the user's own.
            draft.put(route, embedded.read_templated(text), "")
            lower = lower if get(lower, route) is None else applied(lower, [Remove(route)])
        start = draft.obj
        draft.changes.clear()
        for entry in self.entries:
            subject = _named(root + entry.at)
            try:
                status, warnings = plan_entry(draft, lower, entry, self.profile, self.options)
            except FieldError as error:
                error.where = replace(document.locate(root + error.route), subject=subject)
                run.errors.append(error)
                continue
            run.tally[status] += 1
            where = replace(document.locate(root + entry.at), subject=subject)
            warnings += self._doubts(entry, draft.obj)
            run.messages += (Finding.warning(each, where) for each in warnings)
        if self.defaults is not None:
            fields = [route for entry in self.entries for route in _fields(entry)]
            left = left_out(self.defaults, overlaid(draft.obj, self.file.above), fields)
            run.messages += (Finding.warning(each, Location(self.file.source.name)) for each in left)
        if not draft.changes:
            return
        if texts or not isinstance(get(document.data, root), dict):
            edits = setting(document.data, root, self._respelled(texts, start, draft.obj))
            reasons = "; ".join(dict.fromkeys(change.reason for change in draft.changes))
            self.changes = [Change(edit, reasons) for edit in edits]
        else:
            self.changes = [Change(under(root, change.edit), change.reason) for change in draft.changes]
        unit.edits += (change.edit for change in self.changes)

    def _texts(self) -> dict[Route, str]:
        """Return the fields that the chart takes as strings of YAML, each with the string that it gets now."""
        texts = {}
        for route in (route for entry in self.entries for route in _fields(entry)):
            own, default = get(self.file.values, route), get(self._lower, route)
            text = own or default
            if own is not None and not own and isinstance(default, str):
                text = ""  # The user has emptied it.
            if isinstance(text, str) and self._holds_yaml(route, text):
                texts[route] = text
        return texts

    def _holds_yaml(self, route: Route, text: str) -> bool:
        """Whether a string can be edited as YAML. Of any other, planning says that it is of the wrong type."""
        try:
            Draft(self.file.values).put(route, None, "")  # This fails if something above it is no map.
            return isinstance(embedded.read_templated(text), dict | list | None)
        except PlacerError:
            return False

    def _respelled(self, texts: dict[Route, str], start: Values, planned: Values) -> Values:
        """Return the user's values with the planned changes, and with text where the chart takes text."""
        for route, text in texts.items():
            if get(planned, route) == get(start, route):
                planned = _restored(planned, route, self.file.values)
            else:
                draft = Draft(planned)
                draft.put(route, embedded.write_templated(text, get(planned, route)), "")
                planned = draft.obj
        return planned

    def _doubts(self, entry: ValuesEntry, planned: Values) -> list[str]:
        if self.defaults is None:
            return []
        doubts = list(unknown_path(self.defaults, entry.at, _fields(entry)))
        before = merged(self._lower, self.file.values)
        if entry.affinity and get(planned, route := entry.at + steps(entry.affinity)) and not get(before, route):
            doubts += lost_presets(before, route)
        return doubts


def _restored(planned: Values, route: Route, own: Values) -> Any:
    """Return values with one field as the user had it. If they had none, the maps that were made for it go too."""
    if route[-1] in as_map(get(own, route[:-1])):
        return applied(planned, [Replace(route, get(own, route))])
    planned = applied(planned, [Remove(route)])
    for holder in (route[:depth] for depth in reversed(range(1, len(route)))):
        if get(planned, holder) or get(own, holder) is not None:
            break
        planned = applied(planned, [Remove(holder)])
    return planned


def write_values(
    source: SourceFile, entries: Sequence[ValuesEntry], profile: Profile, options: Options, defaults: SourceFile | None
) -> tuple[Run, list[Change], Values]:
    """Return the edit to a values file, the changes that it stands for, and the document before them."""
    for entry in entries:
        if max(map(len, [entry.at, *_fields(entry)])) > _DEEPEST:
            raise PlacerError(f"a path in the values is deeper than the limit of {_DEEPEST} levels", entry.where)
        if any(len(encode(str(key))) > _LONGEST_KEY for route in (entry.at, *_fields(entry)) for key in route):
            message = f"a key in a path in the values is longer than the limit of {_LONGEST_KEY} bytes; check the path"
            raise PlacerError(message, entry.where)
    file = open_values(source, [entry.at for entry in entries])
    root = file.root
    # In a release, a path may start at the top of the object or at the top of its values.
    entries = [replace(each, at=each.at[len(root) :]) if each.at[: len(root)] == root else each for each in entries]
    for route in (route for entry in entries for route in _fields(entry)):
        if get(file.above, route) is not None:
            message = f"a later document sets {dotted(route)}, which Helm 3 ignores and Helm 4 prefers"
            raise PlacerError(f"{message}; move it into the first", Location(source.name))
    chart = None if defaults is None else read_values(defaults)
    if root and isinstance(inner := get(chart, root), dict):
        chart = inner
    run = Run()
    run.messages += file.notes()
    planning = PlanValues(file, entries, profile=profile, options=options, defaults=chart, run=run)
    drive(Inventory([file]), [planning, SpliceEdits(run, drops_asides=False)], run)
    run.raise_errors()
    if defaults is None:
        message = "the chart's defaults still apply; to plan around them, pass `helm show values` to --defaults"
        run.messages.append(Finding(message))
    return run, planning.changes, next(file.pieces()).document.data or {}
