"""The file that `placer values` is given, and with `--chart`, the release that it makes with that chart."""

from __future__ import annotations

import os
from collections.abc import Iterator, Sequence
from functools import partial
from typing import Any

from placer.core.errors import FieldError, PlacerError
from placer.core.findings import Finding
from placer.core.locations import Location, ResourceId, Route, dotted
from placer.inventory.inputs import Input, InputDocument
from placer.inventory.objects import Inventory
from placer.inventory.repository import Repositories, Repository
from placer.inventory.workload_objects import WorkloadFinder, WorkloadObject
from placer.kube.objects import KubeObject, identify
from placer.kube.paths import get
from placer.pipeline.driver import DocumentState, Run, Stage, drive
from placer.pipeline.stages import CountResults, PlanWorkloads, SpliceEdits
from placer.plan.planner import Planner
from placer.sources.helm import helm_cli
from placer.sources.helm.chart import Chart, chart_of_defaults
from placer.sources.helm.chart_store import ChartRef
from placer.sources.helm.expansion import Rendered, RenderedTask, release_object
from placer.sources.helm.helm_cli import Install
from placer.sources.helm.release import Release, Unreadable, is_encrypted, typed_at, values_in_text
from placer.sources.helm.release_edits import edit_releases
from placer.sources.helm.renderer import Renderer
from placer.sources.helm.values import ValueLayers, Values, overlaid, read_documents, starts_empty
from placer.yamltext.source_file import Chunk, SourceFile

# Find the values in the file that `placer values` is given: the whole of it, or a part of a release.


class ValuesFile(Input, frozen=True, kw_only=True, eq=False):
    """An input of which one document is edited. That of a file with only comments, or nothing, is empty."""

    chunk: Chunk
    root: Route
    """Where the values are in that document; they may be a string there."""
    values: Values
    above: Values
    """The values in the documents after it. Helm 4 merges them over it, and Helm 3 ignores them."""

    def pieces(self) -> Iterator[InputDocument]:
        yield InputDocument(self, self.chunk)

    def notes(self) -> list[Finding]:
        """Return what the user should know of the file."""
        message = "Helm 3 reads only the first document of a values file, so placer edits that one"
        return [Finding(message, Location(self.source.name, self.chunk.line))] if self.above else []


def open_values(source: SourceFile, places: Sequence[Route] = ()) -> ValuesFile:
    """Choose the document to edit. Among Kubernetes objects, that is the one which has the `places`."""
    whole = Input(source=source)
    pieces = list(whole.pieces()) or [InputDocument(whole, Chunk("", len(source.content), 1))]
    filled = [piece for piece in pieces if piece.document.data is not None]
    for piece in filled:
        if not isinstance(piece.document.data, dict):
            raise PlacerError("a values file is a map of `key: value` lines", piece.document.locate(()))
    if len(filled) > 1 and all(map(_is_object, filled)):
        filled = [_holder(filled, places)]
    piece, *later = filled or pieces[-1:]
    data = piece.document.data or {}
    try:
        if is_encrypted(data):
            raise FieldError("it is encrypted with SOPS, so any edit would spoil it; write to a second values file")
        root = _root(data, places, Repositories().of(source.name))
        text = get(data, root)
        values = values_in_text(text, root) if isinstance(text, str) else typed_at(data, root, dict)
    except FieldError as error:
        error.where = piece.document.locate(error.route)
        raise
    except Unreadable as why:
        raise PlacerError(f"{why.problem}; {why.advice}", piece.document.locate(root)) from None
    if starts_empty(source) and not (filled and _is_object(piece)):
        message = "its first document is empty, and Helm 3 reads no other; remove the first `---`"
        raise PlacerError(message, Location(source.name, 1))
    above = overlaid(*(each.document.data for each in later))
    return ValuesFile(source=source, chunk=piece.chunk, root=root, values=values, above=above)


def _is_object(piece: InputDocument) -> bool:
    identity = identify(piece.document.data)
    return bool(identity.api_version and identity.kind)


def _holder(pieces: list[InputDocument], places: Sequence[Route]) -> InputDocument:
    having = [piece for piece in pieces if any(at and get(piece.document.data, at) is not None for at in places)]
    found = having or [piece for piece in pieces if _roots(piece.document.data)]
    if len(found) == 1:
        return found[0]
    if not found:
        problem = "none of the objects in this file is a release, or has the path to write at; check the path"
        raise PlacerError(problem, pieces[0].document.locate(()))
    lines = " and ".join(str(piece.document.locate(()).line) for piece in found[:2])
    advice = "use `placer apply`, which places each release by its own chart"
    raise PlacerError(f"the objects on lines {lines} both hold values; {advice}", found[1].document.locate(()))


def _roots(data: dict[str, Any]) -> list[Route]:
    record = release_object(data, identify(data))
    return record.values_routes() if record else []


def _root(data: dict[str, Any], places: Sequence[Route], repository: Repository) -> Route:
    record = release_object(data, identify(data))
    if record is None or not (roots := record.values_routes()):
        return ()
    root, *others = roots
    if others:
        raise FieldError("it has several charts; use `placer apply`, which places each by its own", others[0])
    for at in places:
        if at[:1] == ("spec",) and at[: len(root)] != root:
            if not record.is_meant_for_values(at):
                return ()
            raise FieldError(f"its values are at {dotted(root)}, not {dotted(at)}; write there", root)
    record.require_chart(root, repository)
    return root


# The stages of `values --chart`, which treats a chart and a values file as one release.


class ChartValues:
    """A chart with the values that it is installed with."""

    def __init__(self, chart: Chart, install: Install, source: SourceFile, others: Sequence[SourceFile]) -> None:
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


def _as_helm_reads(source: SourceFile) -> Values:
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
