"""Other things that install charts. placer cannot render them, so it lists each as unchecked."""

from __future__ import annotations

from placer.core.locations import Location, Route
from placer.kube.objects import identify
from placer.kube.paths import as_list, as_map, get
from placer.kube.unknown_kinds import makes_pods
from placer.pipeline.registry import InputRequest, is_expanded, is_for_fleet
from placer.sources.helm.chart_store import ChartRef
from placer.sources.helm.expansion import ReleaseSource
from placer.sources.helm.listed import ListedRelease, ListSource, open_lists
from placer.sources.helm.release import References, Release, ReleaseObject, Unreadable

_DECLARE_IT = "declare it under `releases` in the profile"


class Installer(ReleaseObject, frozen=True, kw_only=True, eq=False):
    """An object of k3s, Fleet, Crossplane, Cluster API or the Flux Operator."""

    def values_routes(self) -> list[Route]:
        return []

    def charts(self, _references: References, /) -> list[ChartRef]:
        if self._may_make_pods():
            problem = f"placer cannot render what a {self.identity.kind} installs"
            raise Unreadable(problem, f"{_DECLARE_IT}, and annotate this with placer/skip")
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


class FleetSource(ListSource):
    """Reports each `fleet.yaml` that installs a chart."""

    @classmethod
    def open(cls, request: InputRequest, name: str) -> None:
        why = Unreadable("placer cannot render what Fleet installs", f"{_DECLARE_IT}, and `exclude` this file")
        sources = [each.source for each in request.files if is_for_fleet(each)]
        open_lists(request, name, ((each, [ListedRelease.unread(Location(each.name, 1), why)]) for each in sources))
