"""The stages of `values --chart`, which treats a chart and a values file as one release."""

from __future__ import annotations

import os
from collections.abc import Sequence
from functools import partial

from msgspec import Struct
from msgspec.structs import replace

from placer.core.errors import PlacerError
from placer.core.locations import Location, ResourceId
from placer.inventory.inputs import Input
from placer.inventory.objects import Inventory
from placer.inventory.workload_objects import Skip, SkipReason, WorkloadFinder, WorkloadObject
from placer.kube.objects import KubeObject, identify
from placer.pipeline.driver import DocumentState, Run, Stage, Task, drive
from placer.pipeline.registry import is_expanded
from placer.pipeline.stages import CountResults, PlanWorkloads, SpliceEdits
from placer.plan.planner import Planner
from placer.profile.choice import is_skipped
from placer.profile.model import Profile
from placer.sources.helm.chart import chart_of_defaults
from placer.sources.helm.chart_store import ChartOrigin, ChartRef, ChartStore, StoredChart
from placer.sources.helm.expansion import with_dependencies_of
from placer.sources.helm.guesses import doubts_about
from placer.sources.helm.operators import with_started_pods
from placer.sources.helm.release import Release, Unreadable, is_encrypted
from placer.sources.helm.release_edits import ReleaseEditor
from placer.sources.helm.rendered import Holder, Rendered, RenderedTask
from placer.sources.helm.renderer import Install, Renderer, merges_documents
from placer.sources.helm.values import (
    ValueLayers,
    Values,
    overlaid,
    read_documents,
    with_settings,
)
from placer.sources.helm.values_file import open_values
from placer.yamltext.source_file import SourceFile

_INNER_RELEASE = Skip(
    SkipReason.CHART_MISSING,
    "it is a release in turn, whose pods are not this chart's own",
    "list this chart under `releases` in the profile, and run `placer apply`",
)


class ChartValues:
    """A chart with the values that it is installed with."""

    def __init__(
        self,
        path: str,
        store: ChartStore,
        install: Install,
        source: SourceFile,
        others: Sequence[SourceFile],
        settings: Sequence[str],
    ) -> None:
        wanted, self._held = ChartRef(name=path, path=path), StoredChart(path, "", ChartOrigin.FOLDER)
        self._whole = store.open(wanted, self._held)
        chart = self._whole.chart
        self._file = file = open_values(source)
        piece = next(file.pieces())
        if file.root:
            advice = f"run `placer apply --charts {chart.path}` on it"
            raise PlacerError(f"this is a release, not a values file; {advice}", piece.document.locate(()))
        self.values = file.values
        above = file.above if file.above and merges_documents() else {}
        # What FILE holds now will be gone, so it is no layer of its own even if -f names it too.
        given = overlaid(*(_as_helm_reads(each) for each in others if not _is_same_file(each.name, source.name)))
        if _is_same_file(source.name, os.path.join(chart.path, "values.yaml")):
            layers = ValueLayers(own=file.values, above=overlaid(above, given), is_defaults=True)
        elif folder := chart_of_defaults(source.name):
            message = f"these are the defaults of the chart in {folder}; pass that as --chart, or name another file"
            raise PlacerError(message, Location(source.name))
        else:
            layers = ValueLayers(below=given, own=file.values, above=above)
        layers = replace(layers, above=overlaid(layers.above, with_settings(layers.given, settings)))
        found = KubeObject((), file.values, ResourceId("", ""))
        self._rendered = Rendered(
            release=Release(chart=ChartRef(name=chart.name), install=install, layers=layers, values_route=()),
            renderer=Renderer(chart, install),
            layers=layers,
            holder=Holder(entry=WorkloadObject(found=found, locator=partial(piece.locate, found))),
            where=Location(chart.path),
        )
        try:
            with with_dependencies_of(self._whole):
                objects = list(self._rendered.objects().values())
        except Unreadable as why:
            advice = f"pass --charts DIR, or run `helm dependency build {path}`"
            raise PlacerError(f"{why.problem}; {advice}", Location(path)) from None
        listed = Input.of_data({"apiVersion": "v1", "kind": "List", "items": objects}, chart.path)
        self.inventory = Inventory([listed], namespace=install.namespace)
        """What it renders."""

    def place(self, planner: Planner, *, strict: bool) -> Run:
        """Return the edit to the values file, or raise with everything that is wrong."""
        planner.require_work()
        run = Run()
        run.messages += self._file.notes()
        doubts = [*doubts_about(self._rendered.release, self._held, self._whole, ())]
        doubts += self._rendered.doubts(self._rendered.objects(), planner.profile)
        run.messages += (replace(each, where=Location(self._file.source.name)) for each in doubts)
        stages = [
            _Tasks(self._rendered, WorkloadFinder(self.inventory, planner.profile.kinds), planner.profile, run),
            PlanWorkloads(planner),
            _Edits(self.inventory, planner.profile, run),
            CountResults(planner.profile, run, keep_plans=True),
            SpliceEdits(run, drops_asides=False),
        ]
        drive(Inventory([self._file]), stages, run)
        run.raise_errors(strict=strict)
        return run


def _is_same_file(first: str, second: str) -> bool:
    return os.path.isfile(first) and os.path.isfile(second) and os.path.samefile(first, second)


def _as_helm_reads(source: SourceFile) -> Values:
    layers = read_documents(source)
    if any(map(is_encrypted, layers)):
        advice = f"pass `-f <(sops decrypt {source.name})`"
        raise PlacerError(f"it is encrypted with SOPS, so its values are not known; {advice}", Location(source.name))
    is_merged = any(layers[1:]) and merges_documents()
    return overlaid(*(layers if is_merged else layers[:1]))


class _Tasks(Stage, Struct):
    rendered: Rendered
    finder: WorkloadFinder
    profile: Profile
    run: Run

    def take(self, unit: DocumentState) -> None:
        objects = self.rendered.objects()
        inner = {key: obj for key, obj in objects.items() if is_expanded(identify(obj))}
        tasks = self.rendered.tasks(
            {key: obj for key, obj in objects.items() if key not in inner}, self.finder, self.run
        )
        unit.tasks += with_started_pods(self.rendered, objects, list(tasks), self.profile)
        for key, obj in inner.items():
            if not is_skipped(obj):
                found = KubeObject((), obj, identify(obj))
                unit.tasks.append(
                    Task(WorkloadObject(found=found, locator=self.rendered.locator(key), skip=_INNER_RELEASE))
                )


class _Edits(Stage, Struct):
    inventory: Inventory
    profile: Profile
    run: Run

    def take(self, unit: DocumentState) -> None:
        tasks = [task for task in unit.tasks if isinstance(task, RenderedTask)]
        ReleaseEditor(unit, tasks, (), self.inventory, self.profile, self.run).edit()
