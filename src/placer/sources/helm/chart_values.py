"""The stages of `values --chart`, which treats a chart and a values file as one release."""

from __future__ import annotations

import os
from collections.abc import Sequence
from functools import partial

from placer.core.errors import PlacerError
from placer.core.locations import Location, ResourceId
from placer.inventory.inputs import Input
from placer.inventory.objects import Inventory
from placer.inventory.workload_objects import WorkloadFinder, WorkloadObject
from placer.kube.objects import KubeObject
from placer.pipeline.driver import DocumentState, Run, Stage, drive
from placer.pipeline.stages import CountResults, PlanWorkloads, SpliceEdits
from placer.plan.planner import Planner
from placer.sources.helm import helm_cli
from placer.sources.helm.chart import Chart, chart_of_defaults
from placer.sources.helm.chart_store import ChartRef
from placer.sources.helm.expansion import Rendered, RenderedTask
from placer.sources.helm.helm_cli import Install
from placer.sources.helm.release import Release, is_encrypted
from placer.sources.helm.release_edits import edit_releases
from placer.sources.helm.renderer import Renderer
from placer.sources.helm.values import ValueLayers, Values, overlaid, read_documents
from placer.sources.helm.values_file import open_values
from placer.yamltext.source import Source


class ChartValues:
    """A chart with the values that it is installed with."""

    def __init__(self, chart: Chart, install: Install, source: Source, others: Sequence[Source]) -> None:
        self._file = file = open_values(source)
        piece = next(file.pieces())
        if file.root:
            advice = f"run `placer apply --charts {chart.path}` on it"
            raise PlacerError(f"this is a release, not a values file; {advice}", piece.document.locate(()))
        self.values = file.values
        above = file.above if file.above and helm_cli.merges_documents() else {}
        # What FILE holds now will be gone, so it is no layer of its own even if -f names it too.
        given = overlaid(*(_as_helm_reads(each) for each in others if not _is_same_file(each.name, source.name)))
        if _is_same_file(source.name, os.path.join(chart.path, "values.yaml")):
            layers = ValueLayers(own=file.values, above=overlaid(above, given), is_defaults=True)
        elif folder := chart_of_defaults(source.name):
            message = f"these are the defaults of the chart in {folder}; pass that as --chart, or name another file"
            raise PlacerError(message, Location(source.name))
        else:
            layers = ValueLayers(below=given, own=file.values, above=above)
        found = KubeObject((), file.values, ResourceId("", ""))
        self._rendered = Rendered(
            release=Release(chart=ChartRef(name=chart.name), install=install, layers=layers, values_route=()),
            renderer=Renderer(chart, install),
            layers=layers,
            holder=WorkloadObject(found=found, locator=partial(piece.locate, found)),
            where=Location(chart.path),
        )
        objects = list(self._rendered.objects().values())
        listed = Input.of_data({"apiVersion": "v1", "kind": "List", "items": objects}, chart.path)
        self.inventory = Inventory([listed], namespace=install.namespace)
        """What it renders."""

    def place(self, planner: Planner, *, strict: bool) -> Run:
        """Return the edit to the values file, or raise with everything that is wrong."""
        planner.require_work()
        run = Run()
        run.messages += self._file.notes()
        stages = [
            _Tasks(self._rendered, WorkloadFinder(self.inventory, planner.profile.kinds), run),
            PlanWorkloads(planner),
            _Edits(run),
            CountResults(planner.profile, run, keep_plans=True),
            SpliceEdits(run, drops_preamble=False),
        ]
        drive(Inventory([self._file]), stages, run)
        run.raise_errors(strict=strict)
        return run


def _is_same_file(first: str, second: str) -> bool:
    return os.path.isfile(first) and os.path.isfile(second) and os.path.samefile(first, second)


def _as_helm_reads(source: Source) -> Values:
    layers = read_documents(source)
    if any(map(is_encrypted, layers)):
        advice = f"pass `-f <(sops decrypt {source.name})`"
        raise PlacerError(f"it is encrypted with SOPS, so its values are not known; {advice}", Location(source.name))
    is_merged = any(layers[1:]) and helm_cli.merges_documents()
    return overlaid(*(layers if is_merged else layers[:1]))


class _Tasks(Stage):
    def __init__(self, rendered: Rendered, finder: WorkloadFinder, run: Run) -> None:
        self._rendered = rendered
        self._finder = finder
        self._run = run

    def take(self, unit: DocumentState) -> None:
        unit.tasks += self._rendered.tasks(self._rendered.objects(), self._finder, self._run)


class _Edits(Stage):
    def __init__(self, run: Run) -> None:
        self._run = run

    def take(self, unit: DocumentState) -> None:
        edit_releases(unit, [task for task in unit.tasks if isinstance(task, RenderedTask)], self._run)
