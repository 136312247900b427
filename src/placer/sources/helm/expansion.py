"""Find a release's chart and render it, or say why that cannot be done."""

from __future__ import annotations

import os
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager, suppress
from functools import cache, partial
from typing import Any, ClassVar

from msgspec import Struct
from msgspec.structs import replace

from placer.core.errors import FieldError, PlacerError
from placer.core.findings import Finding
from placer.core.locations import Location, ResourceId
from placer.inventory.inputs import InputDocument
from placer.inventory.objects import Inventory
from placer.inventory.workload_objects import Skip, SkipReason, WorkloadFinder, WorkloadObject, always
from placer.kube.field_tables.table import NOT_MODELLED
from placer.kube.objects import IGNORE, KubeObject, finding_ids, identify, ignores
from placer.kube.paths import get, text_map
from placer.kube.resources import RENDERED_KINDS
from placer.pipeline.driver import DocumentState, Errand, Run, Task
from placer.pipeline.images import locked_facts
from placer.pipeline.registry import RELEASES, Source, SourceInputs, source_of
from placer.plan.planner import Planner, Status
from placer.profile.choice import Options, is_skipped
from placer.profile.model import Profile
from placer.sources.helm.chart import Chart
from placer.sources.helm.chart_store import ChartRef, WholeChart, can_fetch
from placer.sources.helm.guesses import doubts_about
from placer.sources.helm.operator_settings import probe
from placer.sources.helm.operators import with_started_pods
from placer.sources.helm.post_renderers import is_hook
from placer.sources.helm.release import References, Release, ReleaseObject, Unreadable, is_encrypted
from placer.sources.helm.rendered import Holder, Rendered, RenderedTask
from placer.sources.helm.renderer import (
    HelmFailed,
    Renderer,
    merges_documents,
)
from placer.sources.helm.renders import Renders

_FINDING = "chart-missing"
_NOT_AT_HAND = "its chart is not at hand"
_DEPENDENCY = "its chart's dependency"
_DEEPEST = 8
"""How many releases may each render the next."""


def release_object(obj: dict[str, Any], identity: ResourceId) -> ReleaseObject | None:
    """Read an object as its source does, if it is one that installs charts."""
    source = source_of(identity)
    return source.record.of(obj, identity) if source and issubclass(source, ReleaseSource) else None


def missing(chart: ChartRef, role: str = "its chart") -> Unreadable:
    """Say that a chart is not at hand, and how to get it."""
    problem = f"{role}, {chart}, is not at hand"
    if can_fetch(chart):
        return Unreadable(problem, "run `placer charts --fetch` on this file, or pass --charts DIR", _NOT_AT_HAND)
    if chart.has_variable or "${" in chart.pull_url:
        advice = "Flux fills in a variable to find it, so pull it yourself, and pass --charts DIR"
        return Unreadable(problem, advice, "its chart is found by a variable that the repository does not define")
    if chart.is_in_git:
        advice = "it is not in this repository; pass --charts with a folder that holds it"
        return Unreadable(problem, advice, "its chart is in another repository")
    advice = "no source with a URL was found for it; pass its source's file too, or --charts DIR"
    return Unreadable(problem, advice, "its chart is not at hand, and has no source with a URL")


@contextmanager
def with_dependencies_of(whole: WholeChart) -> Iterator[None]:
    """Render a chart. A dependency that is not at hand is in the way only if the values leave it on."""
    for dependency in whole.needed:
        raise missing(dependency, _DEPENDENCY)
    try:
        yield
    except HelmFailed as error:
        absent = [each for each, stored in whole.dependencies if stored is None]
        named = [each for each in absent if f"/{each.name}/" in error.message]
        for dependency in named or absent:
            raise missing(dependency, _DEPENDENCY) from None
        for dependency in (each for each, stored in whole.dependencies if stored and not stored.is_asked_for):
            raise missing(dependency, _DEPENDENCY) from None
        raise


def releases_of(record: ReleaseObject, references: References) -> list[Release]:
    """Return all of an object's releases, or raise if any cannot be read."""
    return [release for part in record.parts(references) for release in part.releases(references)]


class _Scope(Struct, frozen=True, kw_only=True):
    """Where an object that installs charts stands."""

    holder: Holder
    references: References
    above: tuple[ReleaseObject, ...] = ()
    """The objects that have each rendered the next, and the last of them this one."""
    origin: str = ""
    """The template that has."""
    marks: dict[str, str] = {}


class ReleaseSource(Source):
    """Renders the charts that objects of one kind install, and writes placement into their values."""

    record: ClassVar[type[ReleaseObject]]
    """What reads that kind."""
    vouching: ClassVar[str] = f"annotate this with `{IGNORE}: {_FINDING}`"
    """How to say that a guess is right."""

    def __init__(self, inventory: Inventory, profile: Profile, run: Run) -> None:
        super().__init__(inventory, profile, run)
        self._renders = Renders.of(inventory)
        self._finder = WorkloadFinder(inventory, profile.kinds)
        self._real = cache(os.path.realpath)
        self._unit: DocumentState | None = None
        self._listed: list[tuple[Holder, Release]] = []
        """The releases of that document, rendered or not."""

    @classmethod
    def holder_of(cls, inventory: Inventory, piece: InputDocument, found: KubeObject) -> tuple[Holder, ReleaseObject]:
        """Read an object, with its variables filled in and with the namespace that it will be created in."""
        references = References(inventory, piece.given)

        def read(data: dict[str, Any]) -> ReleaseObject:
            identity = identify(data := references.filled(data))
            namespace = identity.namespace or inventory.namespace_in(piece.given)
            return cls.record.of(
                data,
                replace(
                    identity, api_version=found.identity.api_version, kind=found.identity.kind, namespace=namespace
                ),
            )

        record = read(found.data)
        is_as_written = record.obj == found.data and type(record).parts is ReleaseObject.parts
        holder = Holder(
            entry=WorkloadObject(found=found, locator=partial(piece.locate, found)),
            references=references,
            reread=None if is_as_written else lambda data: releases_of(read(data), references),
            escaped=record.escaped,
        )
        return holder, record

    @classmethod
    def takes(cls, inventory: Inventory, piece: InputDocument, found: KubeObject, /) -> SourceInputs:
        holder, record = cls.holder_of(inventory, piece, found)
        references = holder.references
        assert references
        try:
            return SourceInputs(
                repr((releases_of(record, references), list(record.unmodelled(references)))), references.files
            )
        except (Unreadable, PlacerError) as error:
            return SourceInputs(repr(error), references.files)

    def holders(self, unit: DocumentState, objects: Sequence[KubeObject], /) -> Iterable[tuple[Holder, ReleaseObject]]:
        """Return what stands for releases in a document."""
        return (self.holder_of(self.inventory, unit.piece, found) for found in objects)

    def expand(self, unit: DocumentState, objects: Sequence[KubeObject], /) -> None:
        if unit is not self._unit:
            self._unit, self._listed = unit, []
        is_base = unit.piece.given.is_judged_as_built
        for holder, record in self.holders(unit, objects) if self.run.places or not is_base else ():
            assert holder.references
            tasks = self._tasks(record, _Scope(holder=holder, references=holder.references))
            # What keeps a base from being rendered counts only if it holds for its builds, which then say so.
            unit.tasks += (each for each in tasks if not (is_base and each.entry.skip and each.entry.skip.cause))

    def foresee(self, unit: DocumentState) -> None:
        self._edit(unit, is_dry=True)

    def write_back(self, unit: DocumentState) -> None:
        self._edit(unit, is_dry=False)

    def _edit(self, unit: DocumentState, *, is_dry: bool) -> None:
        tasks = [task for task in unit.tasks if isinstance(task, RenderedTask) and task.rendered.source is self]
        if self.run.errand is not Errand.PLAN and any(task.plan and task.plan.changes for task in tasks):
            # This loads the solver, which a placed repository has no use for.
            from placer.sources.helm.release_edits import ReleaseEditor

            editor = ReleaseEditor(unit, tasks, self._listed, self.inventory, self.profile, self.run)
            (editor.foresee if is_dry else editor.edit)()

    def _tasks(self, record: ReleaseObject, scope: _Scope) -> list[Task]:
        """Return a task for each rendered object with pods, and one for each release that cannot be rendered."""
        entry, references = scope.holder.entry, scope.references
        if is_skipped(record.obj):
            self.run.tally[Status.SKIPPED] += 1
            with suppress(Unreadable, PlacerError):
                for release in releases_of(record, references):
                    self.inventory.used.update(release.reads, release.chart.folders)
            return []
        label = record.label or (str(record.identity) if scope.above else "")
        has_charts = False
        try:
            if is_encrypted(record.obj):
                problem = "it is encrypted with SOPS, so placer neither reads nor edits it"
                raise Unreadable(problem, "move its secrets to a Secret, and decrypt the rest")
            if (parts := record.parts(references)) != [record]:
                tasks = [*self._doubted(scope, label, record.doubts(references)), *self._unmodelled(record, scope)]
                return tasks + [task for part in parts for task in self._tasks(part, scope)]
            self._note_charts(record, scope, label)
            has_charts = True
            listed = [self._in_scope(each, record, scope, label) for each in record.releases(references)]
            tasks = [_omitted(entry, label, why) for why in record.unseen(references)]
            tasks += self._unmodelled(record, scope)
        except Unreadable as why:
            if not has_charts:
                self._note(scope, label, why.problem, why)
            return [_omitted(entry, label, why)]
        except PlacerError as error:
            if label:
                return [_omitted(entry, label, Unreadable(error.message, "correct it where it is written"))]
            self.run.errors.append(entry.located(error) if isinstance(error, FieldError) else error)
            return []
        for release in listed:
            self._listed.append((scope.holder, release))
            self.inventory.used.update(release.reads)
            try:
                tasks += self._render(release, record, scope)
            except Unreadable as why:
                tasks.append(_omitted(entry, label, why))
            except PlacerError as error:
                failure = Unreadable("its chart could not be rendered", str(error), f"its chart fails with {error}")
                tasks.append(_omitted(entry, label, failure))
        if not any(task.entry.skip and task.entry.skip.why is SkipReason.CHART_MISSING for task in tasks):
            self.inventory.installed += (each.installation for each in listed)
        return tasks

    def _unmodelled(self, record: ReleaseObject, scope: _Scope) -> list[Task]:
        found = () if ignores(record.obj, NOT_MODELLED) else record.unmodelled(scope.references)
        if scope.above:
            found = (replace(each, route=(), problem=f"in {record.identity}, {each.problem}") for each in found)
        return list(map(Task, scope.holder.entry.doubted(found)))

    def _note_charts(self, record: ReleaseObject, scope: _Scope, label: str) -> None:
        """A release's charts can be told even where its values cannot."""
        for chart in record.charts(scope.references):
            self.inventory.used.update(chart.folders)
            self._note(scope, label, chart)
            if self.run.errand is Errand.LIST and (held := self._renders.store.find(chart)):
                with suppress(PlacerError):  # Rendering reports it.
                    for dependency, _ in self._renders.store.open(chart, held).dependencies:
                        self._note(scope, label, dependency)

    def _note(self, scope: _Scope, label: str, chart: ChartRef | str, why: Unreadable | None = None) -> None:
        if self.run.errand is Errand.LIST:
            self._renders.listed[_place(scope.holder.entry, label), chart] = why

    def _in_scope(self, release: Release, record: ReleaseObject, scope: _Scope, label: str) -> Release:
        marks = {**scope.marks, **text_map(get(record.obj, ("metadata", "annotations")))}
        release = replace(
            release, label=label, marks=marks, slots=release.slots if label or release.values_route is None else ()
        )
        if not scope.above:
            return release
        way_out = (
            f"its values come from {scope.origin}, so set them there or in the values of {scope.above[-1].identity}"
        )
        return replace(release, values_route=None, name_route=None, is_beside_object=False, way_out=way_out)

    def _render(self, release: Release, record: ReleaseObject, scope: _Scope) -> list[Task]:
        held = self._renders.store.find(release.chart)
        if held is None:
            raise missing(release.chart)
        whole = self._renders.store.open(release.chart, held)
        paths = [
            *(each.path for _, each in whole.chart.scopes()),
            *(each.path for _, each in whole.dependencies if each),
        ]
        self.inventory.used.update(map(self._real, paths))
        if self.run.errand is Errand.LIST and not _may_render_releases(whole.chart):
            return []
        rendered = Rendered(
            release=release,
            renderer=Renderer(whole.chart, release.install),
            layers=release.layers_for(whole.chart),
            holder=scope.holder,
            source=self,
            where=scope.holder.entry.locate(release.values_route or ()),
        )
        key, job = _render_job(rendered)
        with with_dependencies_of(whole):
            if self.run.errand is Errand.RENDER:
                self._renders.start(key, job, self.run)
                return []
            rendered = replace(rendered, renderer=self._renders.result(key, job).fork())
        objects = rendered.cached_objects()
        for obj in (each for key, each in objects.items() if key.kind in RENDERED_KINDS):
            self.inventory.add_rendered(obj, rendered.identity(obj).namespace)
        inner = {key: own for key, obj in objects.items() if (own := self._inner(obj, rendered))}
        tasks = list(
            rendered.tasks({key: each for key, each in objects.items() if key not in inner}, self._finder, self.run)
        )
        if release.is_post_rendered:
            tasks = [self._post_rendered(each) for each in tasks]
        if self.run.errand is not Errand.LIST:
            tasks = with_started_pods(rendered, objects, tasks, self.profile)
        doubts = [*doubts_about(release, held, whole, tasks), *rendered.doubts(objects, self.profile)]
        doubts += release.post_renderers.doubts() if release.post_renderers else ()
        found = [*self._doubted(replace(scope, marks=release.marks), release.label, doubts), *tasks]
        references = (
            References(self.inventory, scope.references.given, list(objects.values())) if inner else scope.references
        )
        within = _Scope(
            holder=replace(scope.holder, references=references),
            references=references,
            above=(*scope.above, record),
            marks=release.marks,
        )
        for key, each in inner.items():
            found += self._inner_tasks(each, replace(within, origin=key.template))
        return found

    def _inner(self, obj: dict[str, Any], rendered: Rendered) -> ReleaseObject | None:
        identity = rendered.identity(obj)
        return None if (identity.group, identity.kind) in self.profile.kinds else release_object(obj, identity)

    def _inner_tasks(self, record: ReleaseObject, scope: _Scope) -> list[Task]:
        """An app of apps often renders itself too."""
        if any(
            (each.identity.kind, each.identity.name, each.obj.get("spec"))
            == (record.identity.kind, record.identity.name, record.obj.get("spec"))
            for each in scope.above
        ):
            return []
        if len(scope.above) < _DEEPEST:
            return self._tasks(record, scope)
        why = Unreadable(f"it is inside {_DEEPEST} other releases, which is the limit", "deploy it more directly")
        return [_omitted(scope.holder.entry, str(record.identity), why)]

    def _post_rendered(self, task: RenderedTask) -> RenderedTask:
        """Return a task as placer leaves it as Helm's post-renderer, to which Helm 3 sends no hooks."""
        entry, has_work = task.entry, self.profile.pools or self.profile.rules
        if entry.skip or not has_work or (is_hook(entry.found.data) and not merges_documents()):
            return task
        planner = Planner(self.profile, Options(self.inventory.namespace), locked_facts(self.profile), self.inventory)
        with suppress(FieldError):  # It is planned again, and that reports it.
            task.entry = task.rendered.entry(task.key, planner.plan(entry.workloads).obj, self._finder) or entry
        return task

    def _doubted(self, scope: _Scope, label: str, doubts: Iterable[Finding]) -> Iterator[Task]:
        """Yield a task for each guess that the release's annotation does not vouch for, and warn of other doubts."""
        entry = scope.holder.entry
        is_vouched_for = ignores(entry.found.data, _FINDING) or _FINDING in finding_ids(scope.marks.get(IGNORE, ""))
        for doubt in doubts:
            if not doubt.fails_strict:
                self.run.messages.append(replace(doubt, where=_place(entry, label)))
            elif not is_vouched_for:
                way_out = f"{doubt.fix}, or if it has no say in its pods, {self.vouching}"
                yield _skipped(entry, label, Skip(SkipReason.GUESSED, doubt.message, way_out, doubt.gist))


def _render_job(rendered: Rendered) -> tuple[object, Callable[[], Renderer]]:
    renderer, layers, may_cache = rendered.renderer, rendered.layers, rendered.may_cache

    def job() -> Renderer:
        renderer.prepare(layers, may_cache=may_cache)
        probe(renderer, layers, may_cache=may_cache)
        return renderer.fork()

    return (renderer.chart, renderer.install, may_cache, repr((layers.is_defaults and layers.own, layers.given))), job


def _may_render_releases(top: Chart) -> bool:
    texts = (text for _, chart in top.scopes() for name, text in chart.files.items() if name.startswith("templates/"))
    return any(group.encode() in text and kind.encode() in text for text in texts for group, kind in RELEASES)


def _place(entry: WorkloadObject, label: str) -> Location:
    where = entry.locate()
    return replace(where, subject=label, template=where.subject) if label else where


def _skipped(entry: WorkloadObject, label: str, skip: Skip) -> Task:
    if not label:
        return Task(replace(entry, skip=skip))
    kind, _, name = label.partition(" ")
    found = entry.found._replace(identity=replace(entry.found.identity, kind=kind, name=name))
    return Task(replace(entry, found=found, skip=skip, locator=partial(always, _place(entry, label)), is_written=False))


def _omitted(entry: WorkloadObject, label: str, why: Unreadable) -> Task:
    return _skipped(entry, label, Skip(SkipReason.CHART_MISSING, why.problem, why.advice, why.gist))
