"""Other things that install charts. placer cannot render them, so it lists each as unchecked."""

from __future__ import annotations

import os
from collections.abc import Iterator, Sequence
from functools import partial

from placer.core.locations import Location, ResourceId, Route
from placer.inventory.inputs import Input, InputDocument
from placer.inventory.workload_objects import Skip, SkipReason, WorkloadObject, always
from placer.kube.objects import KubeObject, identify
from placer.kube.paths import as_list, as_map, get
from placer.kube.unknown_kinds import makes_pods
from placer.pipeline.driver import DocumentState, Task
from placer.pipeline.registry import InputRequest, Source, installs_charts, is_expanded
from placer.sources.helm.chart_store import ChartRef
from placer.sources.helm.expansion import ReleaseSource
from placer.sources.helm.release import References, Release, ReleaseObject, Unreadable
from placer.yamltext.source_file import Chunk

_BY_HAND = "find its values with `placer values --chart`"


class Installer(ReleaseObject, frozen=True, kw_only=True, eq=False):
    """An object of k3s, Fleet, Crossplane, Cluster API or the Flux Operator."""

    def values_routes(self) -> list[Route]:
        return []

    def charts(self, _references: References, /) -> list[ChartRef]:
        if self._may_make_pods():
            problem = f"placer cannot render what a {self.identity.kind} installs"
            raise Unreadable(problem, f"{_BY_HAND}, and annotate this with placer/skip")
        return []

    def releases(self, references: References, /) -> list[Release]:
        self.charts(references)
        return []

    def _may_make_pods(self) -> bool:
        if self.identity.kind != "ResourceSet":
            return True
        spec = as_map(self.obj.get("spec"))
        parts = [spec, *map(as_map, as_list(spec.get("steps")))]
        held = ((identify(data), data) for part in parts for data in map(as_map, as_list(part.get("resources"))))
        return any(get(part, ("resourcesTemplate",)) for part in parts) or any(
            is_expanded(each) or each.kind == "Kustomization" or makes_pods(each, data) for each, data in held
        )


class InstallerSource(ReleaseSource):
    """Reports each such object."""

    record = Installer


class _InstallerFile(Input, frozen=True, kw_only=True, eq=False):
    def pieces(self) -> Iterator[InputDocument]:
        """It may be a template, so it is not read."""
        yield InputDocument(self, Chunk("", 0, 1))


class InstallerFileSource(Source):
    """Reports each helmfile and `fleet.yaml`."""

    @classmethod
    def open(cls, request: InputRequest, name: str) -> None:
        request.inputs = [
            _InstallerFile(source=each.source, is_found=each.is_found, opened_by=name)
            if installs_charts(each)
            else each
            for each in request.inputs
        ]

    def expand(self, unit: DocumentState, _objects: Sequence[KubeObject], /) -> None:
        path = unit.piece.given.source.name
        problem = f"placer cannot render the charts that {os.path.basename(path)} installs"
        entry = WorkloadObject(
            found=KubeObject((), {}, ResourceId("", "")),
            locator=partial(always, Location(path, 1)),
            skip=Skip(SkipReason.CHART_MISSING, problem, f"{_BY_HAND}, and leave this file out of the paths"),
        )
        unit.tasks.append(Task(entry))
