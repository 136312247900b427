"""Argo CD's Application."""

from __future__ import annotations

import glob
import os
import posixpath
import re
from collections.abc import Iterator
from typing import Any, NamedTuple

from msgspec import Struct

from placer import disk
from placer.core.errors import FieldError
from placer.core.findings import Finding
from placer.core.locations import ResourceId, Route
from placer.inventory.folders import walk
from placer.inventory.kustomization_file import kustomization_in
from placer.inventory.repository import Repository
from placer.kube.installations import Installation, Tool
from placer.kube.paths import as_list, as_map, as_text, get
from placer.sources.helm.argocd_variables import BuildVariables
from placer.sources.helm.chart import is_chart_folder
from placer.sources.helm.chart_store import ChartRef, public
from placer.sources.helm.expansion import ReleaseSource
from placer.sources.helm.release import (
    References,
    Release,
    ReleaseObject,
    Unreadable,
    path_in,
    slots_in,
    typed_at,
    values_in_file,
    values_in_text,
)
from placer.sources.helm.renderer import LONGEST_NAME, Install
from placer.sources.helm.revisions import Revision
from placer.sources.helm.values import ValueLayers, Values, overlaid, typed, with_parameter
from placer.yamltext.read import documents

_PLACE_IT = "correct its path, or run `placer values --chart` on it where it is kept"
_NO_FILE = "one of its values files is not in this repository"
_MOVE_IT = "move that setting in with the other values"
_SKIP_IT = "annotate this with placer/skip"
_GLOB = re.compile(r"[*?[]")
_TOOLS = ("kustomize", "directory", "plugin", "helm")


class ApplicationSource(Struct, frozen=True, kw_only=True):
    """An Application's `source`, or one of its `sources`."""

    route: Route
    url: str
    revision: str
    chart: str
    path: str | None
    ref: str
    named_tool: str | None
    recurses: bool
    kustomize: dict[str, Any]
    names_helm: bool
    """Whether it has a `chart` or a `helm` key."""
    values_route: Route
    """Where its own values are, or would be."""

    @classmethod
    def of(cls, data: dict[str, Any], route: Route) -> ApplicationSource:
        """Read the one that stands at a route."""
        # Argo CD ignores `values` beside `valuesObject`.
        is_text = get(data, ("helm", "valuesObject")) is None and get(data, ("helm", "values"))
        return cls(
            route=route,
            url=as_text(data.get("repoURL")),
            revision=as_text(data.get("targetRevision")),
            chart=as_text(data.get("chart")),
            path=None if data.get("path") is None else as_text(data["path"]),
            ref=as_text(data.get("ref")),
            named_tool=_named_tool(data),
            recurses=get(data, ("directory", "recurse")) is True,
            kustomize=as_map(data.get("kustomize")),
            names_helm="chart" in data or "helm" in data,
            values_route=(*route, "helm", "values" if is_text else "valuesObject"),
        )

    def tool(self, folder: str) -> str:
        """Return what builds it from a folder: `helm`, `kustomize`, `directory` or `plugin`."""
        return self.named_tool or _found_tool(folder)

    def chart_in(self, repository: Repository) -> ChartRef | None:
        """Return its chart, if Argo CD is known to build it with Helm."""
        url, version = self.url, self.revision
        if self.named_tool not in (None, "helm"):
            return None
        if self.chart:
            # A registry is written without a scheme.
            return ChartRef(name=self.chart, version=version, url=url if "://" in url or not url else f"oci://{url}")
        if self.path is None:
            return None
        if url.startswith("oci://"):
            registry, _, name = public(url).rpartition("/")
            return ChartRef(name=name, version=version, url=registry)
        path = path_in(repository, self.path)
        if self.tool(path) != "helm":
            return None
        is_here = is_chart_folder(path) and not repository.is_other(url)
        name = os.path.basename(os.path.normpath(self.path)).strip(".")
        name = name or os.path.basename(public(url)).removesuffix(".git")
        here = path if is_here else ""
        return ChartRef(name=name, url=url, path=here, root=repository.root, is_in_git=True, revision=version)

    def unseen(self, repository: Repository) -> Unreadable | None:
        """Say what it is, if it is neither a chart nor a folder of manifests in this repository."""
        if self.chart_in(repository) or (self.path is None and self.ref and not self.chart):
            return None
        if self.chart:
            problem = f"its `{self.named_tool}` has Argo CD build its chart with another tool than Helm"
            return Unreadable(problem, f"pipe what that makes through placer or use its webhook, and {_SKIP_IT}")
        if self.path is None:
            advice = "if it is a patch, list it under `patches` in its kustomization"
            return Unreadable("its source names no chart or path", advice)
        path = path_in(repository, self.path)
        if self.url.startswith("oci://") or repository.is_other(self.url) or not os.path.isdir(path):
            problem = f"its folder, {self.path}, is not in this repository"
            return Unreadable(
                problem, f"run placer where that is kept, and {_SKIP_IT}", "its folder is not in this repository"
            )
        folders = walk(path, is_deep=self.recurses, with_hidden=True)
        if self.tool(path) == "plugin" or any(each.paths((".jsonnet",)) for each in folders):
            problem = f"a plugin or Jsonnet makes its objects from {self.path}"
            return Unreadable(problem, f"pipe those through placer or use its webhook, and {_SKIP_IT}")
        return None


class Application(ReleaseObject, frozen=True, kw_only=True, eq=False):
    """Some charts and folders, which go to one destination."""

    destination: str
    """The namespace."""
    sources: list[ApplicationSource]
    has_hydrator: bool

    @classmethod
    def of(cls, obj: dict[str, Any], identity: ResourceId) -> Application:
        spec = as_map(obj.get("spec"))
        several: list[Route] = [("sources", index) for index in range(len(as_list(spec.get("sources"))))]
        routes = [("spec", *each) for each in several or [("source",)]]
        return cls(
            obj=obj,
            identity=identity,
            destination=as_text(get(spec, ("destination", "namespace"))),
            sources=[ApplicationSource.of(as_map(get(obj, route)), route) for route in routes],
            has_hydrator=bool(spec.get("sourceHydrator")),
        )

    def _charts(self, repository: Repository) -> Iterator[tuple[ApplicationSource, ChartRef]]:
        typed_at(self.obj, ("spec", "sources"), list)
        for source in self.sources:
            typed_at(self.obj, source.route, dict)
            if chart := source.chart_in(repository):
                yield source, chart

    def charts(self, references: References, /) -> list[ChartRef]:
        return [chart for _, chart in self._charts(references.repository)]

    def releases(self, references: References, /) -> list[Release]:
        repository = references.repository
        return [_HelmSettings(self, source, repository).release(chart) for source, chart in self._charts(repository)]

    def installation(self, repository: Repository) -> Installation:
        """Return what its objects belong to. Of what a folder beside its charts holds, nothing is known here."""
        policy = as_map(get(self.obj, ("spec", "syncPolicy")))
        automated = as_map(policy.get("automated"))
        prunes = automated.get("prune") is True and automated.get("enabled") is not False
        has_folder = any(each.path is not None and not each.chart_in(repository) for each in self.sources)
        return Installation(
            tool=Tool.ARGO_CD,
            name=self.identity.name,
            prunes=None if prunes and has_folder else prunes,
            prunes_last="PruneLast=true" in as_list(policy.get("syncOptions")),
            waits=True,
        )

    def unseen(self, references: References, /) -> list[Unreadable]:
        if self.has_hydrator:
            return [Unreadable("placer does not follow its sourceHydrator", f"place its dry source, and {_SKIP_IT}")]
        return [why for source in self.sources if (why := source.unseen(references.repository))]

    def values_routes(self) -> list[Route]:
        return [each.values_route for each in self.sources if each.names_helm or each.route[-1] == "source"]

    def is_meant_for_values(self, route: Route, /) -> bool:
        return "helm" in route

    def require_chart(self, route: Route, repository: Repository, /) -> None:
        source = next(each for each in self.sources if each.values_route == route)
        try:
            chart = source.chart_in(repository)
        except Unreadable as why:
            raise FieldError(f"{why.problem}; {why.advice}", route) from None
        if not chart:
            problem = "this source is not known to be a chart, and values would make Argo CD build it with Helm"
            raise FieldError(f"{problem}; if it is a chart, set its helm.releaseName first", source.route)


class ArgoSource(ReleaseSource):
    """The workloads in the charts of an Application."""

    record = Application


def _named_tool(source: dict[str, Any]) -> str | None:
    """Return the tool that a source names. Argo CD drops a key with no settings, but for `plugin`."""
    named = (tool for tool in _TOOLS if _has_settings(source.get(tool)) or (tool, source.get(tool)) == ("plugin", {}))
    return next(named, None)


def _has_settings(value: Any) -> bool:
    return any(map(_has_settings, value.values())) if isinstance(value, dict) else bool(value)


def _found_tool(folder: str) -> str:
    """Return the tool that Argo CD builds a folder with when its source names none."""
    for path in sorted(glob.glob(os.path.join(glob.escape(folder), ".argocd-source*.yaml"))):
        overrides = documents(disk.read_file(path)) if os.path.isfile(path) else ()
        if (tool := next((_named_tool(as_map(each.data)) for each in overrides), None)) not in (None, "helm"):
            return tool
    if kustomization_in(folder):
        return "kustomize"
    return "helm" if is_chart_folder(folder) else "directory"


class _ValuesFile(NamedTuple):
    """An entry of `valueFiles` that is in this repository."""

    written: str
    source: ApplicationSource
    path: str
    is_glob: bool


class _HelmSettings:
    """Reads the `helm` of one source into a release."""

    def __init__(self, application: Application, source: ApplicationSource, repository: Repository) -> None:
        self._obj = application.obj
        self._sources = application.sources
        self._route = (*source.route, "helm")
        self._helm = typed_at(self._obj, self._route, dict)
        self._source = source
        self._repository = repository
        self._name = application.identity.name
        self._namespace = application.destination
        self._installation = application.installation(repository)
        self._doubts: list[Finding] = []
        self._variables = BuildVariables(
            name=self._name,
            namespace=application.identity.namespace,
            destination=application.destination,
            project=as_text(get(self._obj, ("spec", "project"))),
            url=source.url,
            path=source.path or "",
            revision=source.revision,
        )

    def release(self, chart: ChartRef) -> Release:
        helm = self._helm
        install = Install(
            name=as_text(helm.get("releaseName")) or self._name[:LONGEST_NAME].rstrip("-."),
            namespace=as_text(helm.get("namespace")) or self._namespace,
            kube_version=as_text(helm.get("kubeVersion")),
            api_versions=tuple(map(as_text, as_list(helm.get("apiVersions")))),
            has_tests=False,
            sees_cluster=False,
        )
        text_route, route = (*self._route, "values"), (*self._route, "valuesObject")
        if helm.get("valuesObject") is None and (text := typed_at(self._obj, text_route, str)):
            route, own = text_route, values_in_text(text, text_route)
        else:
            own = typed_at(self._obj, route, dict)
        files, chart_files = self._files(chart)
        below = overlaid(*(values for _, values in files))
        for name in (".argocd-source.yaml", f".argocd-source-{self._name}.yaml") if chart.path else ():
            if os.path.exists(os.path.join(chart.path, name)):
                problem = f"placer does not read the parameters in its chart's {name}"
                self._doubts.append(Finding.shortfall(problem, fix=_MOVE_IT))
        above = self._parameters(overlaid(below, own))
        return Release(
            chart=chart,
            install=install,
            layers=ValueLayers(below=below, own=own, above=above),
            application=self._installation,
            values_route=route,
            slots=tuple(slots_in(files, chart, overlaid(own, above))),
            files=tuple(path for path, _ in files),
            chart_files=tuple(chart_files),
            ignores_missing_files=helm.get("ignoreMissingValueFiles") is True,
            doubts=(*self._doubts, *self._variables.doubts()),
            name_route=(*self._route, "releaseName") if self._is_helm_by_its_values(chart) else None,
        )

    def _is_helm_by_its_values(self, chart: ChartRef) -> bool:
        """Whether Argo CD might build the source with another tool once its values are gone."""
        others = {key: value for key, value in self._helm.items() if key not in ("values", "valuesObject")}
        return chart.is_in_git and not _has_settings(others) and not (chart.path and _found_tool(chart.path) == "helm")

    def _files(self, chart: ChartRef) -> tuple[list[tuple[str, Values]], list[str]]:
        """Return the repository's files with their values, and the names of those in a packaged chart."""
        listed: list[_ValuesFile] = []
        packaged = []
        for written in map(as_text, typed_at(self._obj, (*self._route, "valueFiles"), list)):
            source, name = self._source_of(written)
            if "://" in name:
                raise Unreadable("one of its valueFiles is a URL, which placer does not fetch", "commit the file")
            if _GLOB.search(name) and ("{" in name or not (source or chart.path)):
                raise Unreadable(f"placer cannot tell which files its pattern {written} matches", "list them by name")
            if source or chart.path:
                parts = [name] if source or name.startswith("/") else [self._source.path or "", name]
                path = path_in(self._repository, *parts)
                listed.append(_ValuesFile(written, source or self._source, path, bool(_GLOB.search(name))))
            elif any(map(self._matches, listed)):
                raise Unreadable(f"its chart's own {name} comes after a file of the repository", "list it first")
            else:
                packaged.append(posixpath.normpath(name))
        self._compare_revisions(chart, listed)
        # Each file is read once, and one that is listed by name is read there, and not where a pattern matches it.
        named = {each.path for each in listed if not each.is_glob}
        paths = (path for each in listed for path in self._matches(each) if not (each.is_glob and path in named))
        values = [(path, values_in_file(disk.read_file(path))) for path in dict.fromkeys(paths)]
        return values, list(dict.fromkeys(packaged))

    def _source_of(self, written: str) -> tuple[ApplicationSource | None, str]:
        """Return the source that a values file's name refers to, if any, and the file's name in it."""
        first, _, rest = written.partition("/")
        source = next((each for each in self._sources if each.ref and f"${each.ref}" == first), None)
        is_unknown = source is None and first.startswith("$") and not self._variables.expanded(first)
        if is_unknown or (source and self._repository.is_other(source.url)):
            raise Unreadable(f"its values file {written} is not in this repository", _PLACE_IT, _NO_FILE)
        return source, self._variables.expanded(rest if source else written)

    def _matches(self, file: _ValuesFile) -> list[str]:
        found = glob.glob(file.path, recursive=True) if file.is_glob else [file.path]
        folder, name = os.path.split(file.path)
        if name.startswith("*"):
            # Argo CD's `*` takes hidden files too.
            found += glob.glob(os.path.join(folder, f".{name}"), recursive=True)
        # A folder's own files come before those of its subfolders.
        found.sort(key=lambda path: (os.path.dirname(path).split(os.sep), path))
        root = self._repository.root
        paths = [path_in(self._repository, os.path.relpath(each, root)) for each in found if os.path.isfile(each)]
        if not paths and self._helm.get("ignoreMissingValueFiles") is not True:
            raise Unreadable(f"its values file {file.written} is not in this repository", _PLACE_IT, _NO_FILE)
        return paths

    def _compare_revisions(self, chart: ChartRef, listed: list[_ValuesFile]) -> None:
        for source in self._sources:
            files = [each for each in listed if each.source is source]
            paths = [each.path for each in files if not each.is_glob]
            paths += [chart.path] if chart.path and source is self._source else []
            revision = Revision(source.revision, as_text(get(self._obj, (*source.route, "tagPrefix"))))
            self._doubts += revision.doubts(self._repository, paths, [each.path for each in files if each.is_glob])

    def _parameters(self, lower: Values) -> Values:
        above: Values = {}
        count = len(typed_at(self._obj, (*self._route, "parameters"), list))
        parameters = [typed_at(self._obj, (*self._route, "parameters", index), dict) for index in range(count)]
        # Helm takes each --set-string after every --set.
        for parameter in sorted(parameters, key=lambda each: each.get("forceString") is True):
            text = self._variables.expanded(as_text(parameter.get("value")))
            value = text if parameter.get("forceString") is True else typed(text)
            above = with_parameter(above, lower, as_text(parameter.get("name")), value)
        for each in as_list(self._helm.get("fileParameters")):
            name = as_text(get(each, ("name",)))
            self._doubts.append(Finding.shortfall(f"placer does not read its file parameter {name}", fix=_MOVE_IT))
        return above
