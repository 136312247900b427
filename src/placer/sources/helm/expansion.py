"""Find a release's chart and render it, or say why that cannot be done."""

from __future__ import annotations

import os
import re
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import suppress
from functools import partial
from typing import Any, ClassVar

from msgspec import Struct
from msgspec.structs import replace

from placer.core.errors import FieldError, PlacerError
from placer.core.findings import Finding
from placer.core.locations import Location, ResourceId, Route, dotted
from placer.core.words import first_of
from placer.inventory.inputs import Input, InputDocument
from placer.inventory.objects import Inventory
from placer.inventory.repository import Repositories
from placer.inventory.workload_objects import Skip, SkipReason, WorkloadFinder, WorkloadObject
from placer.kube.objects import IGNORE, KubeObject, identify, ignores
from placer.kube.paths import get, text_map
from placer.kube.pod_spec_paths import FIELDS
from placer.kube.resources import RENDERED_KINDS
from placer.kube.workloads import ObjectOrigin, Workload
from placer.pipeline.driver import DocumentState, Run, Task
from placer.pipeline.registry import Source, source_of
from placer.plan.planner import Status
from placer.profile.choice import is_skipped
from placer.profile.model import Profile
from placer.sources.helm.chart_store import ChartRef, ChartStore, StoredChart, can_fetch
from placer.sources.helm.copied_lists import hidden_by_copies
from placer.sources.helm.release import References, Release, ReleaseObject, Unreadable, is_encrypted
from placer.sources.helm.renderer import UNKNOWN_NAMESPACE, HelmFailed, RenderedId, RenderedObjects, Renderer
from placer.sources.helm.revisions import Revision
from placer.sources.helm.value_paths import field_named
from placer.sources.helm.values import ValueLayers, overlaid

_OWN_ANNOTATIONS = "placer/"
_INNER_RELEASE = Skip(
    SkipReason.CHART_MISSING,
    "it is a release that another chart renders, so what it deploys is decided in that chart's templates",
    "place that by itself, with `placer values --chart` if it is a chart, and annotate this with placer/skip",
)
_WRITE_IT = "write the value out"
_MOST_NAMED = 3
_FINDING = "chart-missing"
_VARIABLE = re.compile(r"(?<!\$)\$\{[A-Za-z_][^{}]*\}")
_SWITCH = "kustomize.toolkit.fluxcd.io/substitute"
_HANDED_ON = ("env", "extraEnv", "extraEnvVars", "annotations", "podAnnotations")
"""Charts copy what is under these keys, and decide nothing by it."""


class Rendered(Struct, frozen=True, kw_only=True, eq=False):
    """All that it takes to render a release again."""

    release: Release
    renderer: Renderer
    layers: ValueLayers
    holder: WorkloadObject
    """The object, or the values file, in which its values are."""
    where: Location
    """Where its pods are said to be."""
    references: References | None = None
    source: Source | None = None
    """Both are None for a chart that no release in a repository installs."""

    def objects(self) -> RenderedObjects:
        """Return what it installs."""
        rendered, post = self.renderer.render(self.layers), self.release.post_renderers
        return post(rendered) if post else rendered

    def cached_objects(self) -> RenderedObjects:
        """Return what it installs, perhaps less the data of Secrets. Values that may be secret are never cached."""
        if self.references and self.references.is_plain and not self.layers.has_secret:
            rendered, post = self.renderer.render_cached(self.layers), self.release.post_renderers
            with suppress(HelmFailed):  # A patch may need a Secret's data.
                return post(rendered) if post else rendered
        return self.objects()

    def doubts(self, objects: RenderedObjects, profile: Profile) -> Iterator[Finding]:
        """Yield why a cluster may get other pods than are in its `objects`, or than its values mean."""
        for template in self.renderer.behind_lookup(self.layers, objects):
            problem = f"{template} calls `lookup` and rendered nothing, so it may make pods in a cluster"
            yield Finding.shortfall(problem, fix="set that workload's values yourself, or use placer's webhook")
        yield from hidden_by_copies(self.layers, self.renderer.chart.defaults, profile)

    def identity(self, obj: dict[str, Any]) -> ResourceId:
        """Say which of its objects one is, with the namespace that it goes into, if that is known."""
        identity = identify(obj)
        is_unstated = identity.namespace in ("", UNKNOWN_NAMESPACE)
        return replace(identity, namespace=self.release.install.namespace) if is_unstated else identity

    def entry(self, key: RenderedId, obj: dict[str, Any], finder: WorkloadFinder) -> WorkloadObject | None:
        """Return the workload object for one of its objects, if that needs one."""
        # `placer/pool` and the like count on a release as on each of its objects.
        marks = text_map(get(self.holder.found.data, ("metadata", "annotations")))
        if own := {name: text for name, text in marks.items() if name.startswith(_OWN_ANNOTATIONS)}:
            own.update(text_map(get(obj, ("metadata", "annotations"))))
            obj = overlaid(obj, {"metadata": {"annotations": own}})
        found = KubeObject((), obj, self.identity(obj))
        entry = finder.entry(next(Input.of_data(obj).pieces()), found)
        if not (entry and entry.workloads) and self._hides_pods(found):
            entry = WorkloadObject(found=found, locator=self.locator(key), skip=_INNER_RELEASE)
        if entry is None:
            return None
        charts = "/".join(key.template.partition("/templates/")[0].split("/charts/"))
        origin = ObjectOrigin(path=self.where.file, chart=charts)
        workloads = [replace(each, origin=origin) for each in entry.workloads]
        return replace(entry, locator=self.locator(key), workloads=workloads, is_written=False)

    def _hides_pods(self, found: KubeObject) -> bool:
        """Whether one of its objects is a release in turn, as in an app of apps, and not just a folder of manifests."""
        inner = release_object(found.data, found.identity)
        if inner is None or is_skipped(found.data):
            return False
        try:
            return self.references is None or is_encrypted(found.data) or inner.hides_pods(self.references)
        except Unreadable:
            return True

    def locator(self, key: RenderedId) -> Callable[[Route], Location]:
        """Return what locates one of its objects. No part of that has a line of its own."""
        where = replace(self.where, subject=str(key), template=key.template)
        return lambda _: where

    def tasks(self, objects: RenderedObjects, finder: WorkloadFinder, run: Run) -> Iterator[RenderedTask]:
        """Yield a task for each of some of its objects that holds pods."""
        for key, obj in objects.items():
            try:
                if entry := self.entry(key, obj, finder):
                    yield RenderedTask(entry, self, key)
            except FieldError as error:
                error.where = self.locator(key)(())
                run.errors.append(error)


class RenderedTask(Task):
    """A task for an object that a chart renders."""

    def __init__(self, entry: WorkloadObject, rendered: Rendered, key: RenderedId) -> None:
        super().__init__(entry)
        self.rendered = rendered
        self.key = key
        self.namespace_from = rendered.holder.found if rendered.release.is_beside_object else None


def doubts_about(release: Release, held: StoredChart, tasks: Sequence[Task]) -> Iterator[Finding]:
    """Yield why a cluster may make other pods than the `tasks`, which were rendered with the `held` chart."""
    yield from release.doubts
    if not held.is_asked_for:
        yield from _stand_in(release.chart, held)
    if release.has_variables and (where := _where_variables_count(release, tasks)):
        yield Finding.shortfall(f"Flux fills in a variable in {where}", fix=_WRITE_IT)


def _where_variables_count(release: Release, tasks: Sequence[Task]) -> str:
    """Say where, but not what is written there: a variable's default may be a secret."""
    routes = dict.fromkeys(deciding_variables(release.layers.given))
    if places := [dotted(route) or "the top level" for route in routes]:
        return f"its values, at {first_of(places, _MOST_NAMED)}"
    if release.post_renderers and has_variable(repr(release.post_renderers.listed)):
        return "its postRenderers"
    for task in tasks:
        if any(map(_shows_variable, task.entry.workloads)):
            return f"the name, namespace, labels, image or placement of {task.entry.identity}"
    return ""


def _stand_in(chart: ChartRef, held: StoredChart) -> Iterator[Finding]:
    if chart.has_variable:
        problem = f"Flux fills in a variable in its chart, {chart}, so it was rendered with version {held.version}"
        yield Finding.shortfall(problem, fix=_WRITE_IT)
    elif not chart.is_in_git:
        problem = f"it asks for {chart}, but was rendered with version {held.version}, from {held.path}"
        yield Finding.shortfall(problem, fix="get the right one")
    elif not re.search(rf"(?<![\d.]){re.escape(held.version)}$", chart.revision):
        problem = f"its chart is in another repository, so it was rendered with {held.path}"
        yield Finding.warning(problem, fix="keep that copy up to date")
        yield from Revision(chart.revision).doubts(Repositories().of(held.path), [held.path])


def _shows_variable(workload: Workload) -> bool:
    """Whether a variable has ended up in something that rules match on, or that the scheduler reads."""
    placement = [workload.field(name) for name in FIELDS]
    return has_variable(repr((workload.identity, workload.merged("labels"), workload.images(), placement)))


def chart_store_of(inventory: Inventory) -> ChartStore:
    """Return the charts of `--charts`, or else of PLACER_CHARTS."""
    return ChartStore(
        inventory.charts or [each for each in os.environ.get("PLACER_CHARTS", "").split(os.pathsep) if each]
    )


def release_object(obj: dict[str, Any], identity: ResourceId) -> ReleaseObject | None:
    """Read an object as its source does, if it is one that installs charts."""
    source = source_of(identity)
    return source.record.of(obj, identity) if source and issubclass(source, ReleaseSource) else None


def identity_in(inventory: Inventory, piece: InputDocument, found: KubeObject) -> ResourceId:
    """Return a release's identity, with the namespace that it will be created in."""
    return replace(found.identity, namespace=found.identity.namespace or inventory.namespace_in(piece.given))


def require_plain(obj: dict[str, Any]) -> None:
    """Refuse a release that is encrypted."""
    if is_encrypted(obj):
        problem = "it is encrypted with SOPS, so placer neither reads nor edits it"
        raise Unreadable(problem, "move its secrets to a Secret, and decrypt the rest")


def missing(chart: ChartRef) -> Unreadable:
    """Say that a chart is not at hand, and how to get it."""
    problem = f"its chart, {chart}, is not at hand"
    if can_fetch(chart):
        return Unreadable(problem, "run `placer charts --fetch` on this file, or pass --charts DIR")
    if chart.has_variable or "${" in chart.pull_url:
        return Unreadable(problem, "Flux fills in a variable to find it, so pull it yourself, and pass --charts DIR")
    if chart.is_in_git:
        return Unreadable(problem, "it is not in this repository; pass --charts with a folder that holds it")
    return Unreadable(problem, "no source with a URL was found for it; pass its source's file too, or --charts DIR")


class ReleaseSource(Source):
    """Renders the charts that objects of one kind install, and writes placement into their values."""

    record: ClassVar[type[ReleaseObject]]
    """What reads that kind."""

    def __init__(self, inventory: Inventory, profile: Profile, run: Run) -> None:
        super().__init__(inventory, profile, run)
        self._store = chart_store_of(inventory)
        self._finder = WorkloadFinder(inventory, profile.kinds)

    def expand(self, unit: DocumentState, objects: Sequence[KubeObject], /) -> None:
        for found in objects:
            unit.tasks += self._tasks(unit.piece, found)

    def write_back(self, unit: DocumentState) -> None:
        if tasks := [task for task in unit.tasks if isinstance(task, RenderedTask) and task.rendered.source is self]:
            # This loads the solver, which `check` has no use for.
            from placer.sources.helm.release_edits import edit_releases

            edit_releases(unit, tasks, self.run)

    def _tasks(self, piece: InputDocument, found: KubeObject) -> list[Task]:
        """Return a task for each rendered object with pods, and one for each release that cannot be rendered."""
        holder = WorkloadObject(found=found, locator=partial(piece.locate, found))
        if is_skipped(found.data):
            self.run.tally[Status.SKIPPED] += 1
            return []
        record = self.record.of(found.data, identity_in(self.inventory, piece, found))
        references = References(self.inventory, piece.given)
        try:
            require_plain(found.data)
            listed = record.releases(references)
            tasks = [_omitted(holder, why) for why in record.unseen(references)]
            tasks += map(Task, holder.doubted(record.unmodelled(references)))
        except Unreadable as why:
            return [_omitted(holder, why)]
        except PlacerError as error:
            self.run.errors.append(holder.located(error) if isinstance(error, FieldError) else error)
            return []
        for release in listed:
            try:
                tasks += self._render(release, holder, references)
                tasks += self._doubted(holder, release.post_renderers.doubts() if release.post_renderers else ())
            except Unreadable as why:
                tasks.append(_omitted(holder, why))
            except PlacerError as error:
                tasks.append(_omitted(holder, Unreadable("its chart could not be rendered", str(error))))
        return tasks

    def _render(self, release: Release, holder: WorkloadObject, references: References) -> list[Task]:
        held = self._store.find(release.chart)
        if held is None:
            raise missing(release.chart)
        chart = self._store.open(release.chart, held)
        rendered = Rendered(
            release=release,
            renderer=Renderer(chart, release.install),
            layers=release.layers_for(chart),
            holder=holder,
            references=references,
            source=self,
            where=holder.locate(release.values_route),
        )
        objects = rendered.cached_objects()
        self.run.rendered_charts.update(os.path.realpath(each.path) for _, each in chart.scopes())
        for obj in (each for key, each in objects.items() if key.kind in RENDERED_KINDS):
            self.inventory.add_rendered(obj, rendered.identity(obj).namespace)
        tasks = list(rendered.tasks(objects, self._finder, self.run))
        doubts = (*doubts_about(release, held, tasks), *rendered.doubts(objects, self.profile))
        return [*self._doubted(holder, doubts), *tasks]

    def _doubted(self, holder: WorkloadObject, doubts: Iterable[Finding]) -> Iterator[Task]:
        """Yield a task for each guess that the release's annotation does not vouch for, and warn of other doubts."""
        is_vouched_for = ignores(holder.found.data, _FINDING)
        for doubt in doubts:
            if not doubt.fails_strict:
                self.run.messages.append(replace(doubt, where=holder.locate()))
            elif not is_vouched_for:
                way_out = f"{doubt.fix}, or if it has no say in its pods, annotate this with `{IGNORE}: {_FINDING}`"
                yield Task(replace(holder, skip=Skip(SkipReason.GUESSED, doubt.message, way_out)))


def _omitted(holder: WorkloadObject, why: Unreadable) -> Task:
    return Task(replace(holder, skip=Skip(SkipReason.CHART_MISSING, why.problem, why.advice)))


# Flux's `${VARIABLES}`, which get their values in the cluster, after placer has seen a release.


def has_variable(text: str) -> bool:
    """Whether Flux may put something else into some text."""
    return _VARIABLE.search(text) is not None


def uses_variables(obj: dict[str, Any], values: Any) -> bool:
    """Whether a release or its values have variables, which it does not tell Flux to leave."""
    is_off = any(get(obj, ("metadata", marks, _SWITCH)) == "disabled" for marks in ("labels", "annotations"))
    return not is_off and has_variable(repr((obj, values)))


def deciding_variables(value: Any, route: Route = ()) -> Iterator[Route]:
    """Yield the places in some values at which a variable may decide which pods there are, or where they go.

    A variable that is a whole value may become `false`, a number or a map. One inside other text leaves it text.
    """
    if isinstance(value, dict):
        for key, each in value.items():
            if key in _HANDED_ON:
                continue
            yield from [route] if has_variable(key) else deciding_variables(each, (*route, key))
    elif isinstance(value, list):
        for index, each in enumerate(value):
            yield from deciding_variables(each, (*route, index))
    elif isinstance(value, str) and has_variable(value):
        is_whole = value.strip().startswith("${") and value.strip().endswith("}")
        if is_whole or any(map(field_named, route)):
            yield route
