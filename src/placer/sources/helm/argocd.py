"""Argo CD's Application."""

from __future__ import annotations

import glob
import itertools
import os
import re
from collections.abc import Iterator
from typing import Any

from placer import disk
from placer.core.findings import Finding
from placer.core.locations import ResourceId, Route
from placer.inventory.files import KUSTOMIZATIONS
from placer.inventory.repository import Repository
from placer.kube.paths import as_list, as_map, as_text, get
from placer.sources.helm.chart import is_chart_folder
from placer.sources.helm.chart_store import ChartRef, public
from placer.sources.helm.helm_cli import Install
from placer.sources.helm.release import (
    Release,
    Surroundings,
    Unreadable,
    path_in,
    typed_at,
    values_in_file,
    values_in_text,
)
from placer.sources.helm.values import ValueLayers, Values, overlaid, typed, with_parameter
from placer.yamltext.read import documents

_LONGEST_NAME = 53
_PLACE_IT = "correct its path, or run `placer values --chart` on it where it is kept"
_MOVE_IT = "move that setting in with the other values"
_SKIP_IT = "annotate this with placer/skip"
_TOOLS = ("kustomize", "directory", "plugin", "helm")


def releases(obj: dict[str, Any], identity: ResourceId, around: Surroundings) -> Iterator[Release]:
    """Yield a release for each of an Application's sources that is a chart."""
    for route, chart in charts_of(obj, around):
        yield _Source(obj, identity, route, around.repository).release(chart)


def _sources(obj: dict[str, Any]) -> Iterator[tuple[Route, dict[str, Any]]]:
    several = typed_at(obj, ("spec", "sources"), list)
    routes: list[Route] = [("spec", "sources", index) for index in range(len(several))] or [("spec", "source")]
    return ((route, typed_at(obj, route, dict)) for route in routes)


def charts_of(obj: dict[str, Any], around: Surroundings) -> Iterator[tuple[Route, ChartRef]]:
    """Yield the sources that are charts, each with its route."""
    for route, source in _sources(obj):
        if chart := chart_of(source, around.repository):
            yield route, chart


def unseen(obj: dict[str, Any], around: Surroundings) -> Iterator[Unreadable]:
    """Name each source that is neither a chart nor a folder of manifests in this repository."""
    repository = around.repository
    if get(obj, ("spec", "sourceHydrator")):
        yield Unreadable("placer does not follow its sourceHydrator", f"place its dry source, and {_SKIP_IT}")
        return
    for _, source in _sources(obj):
        if chart_of(source, repository):
            continue
        if source.get("path") is None:
            if not source.get("ref"):
                advice = "if it is a patch, list it under `patches` in its kustomization"
                yield Unreadable("its source names no chart or path", advice)
            continue
        written, url = as_text(source["path"]), as_text(source.get("repoURL"))
        path = path_in(repository, written)
        if url.startswith("oci://") or repository.is_other(url) or not os.path.isdir(path):
            problem = f"its folder, {written}, is not in this repository"
            yield Unreadable(problem, f"run placer where that is kept, and {_SKIP_IT}")
        elif tool_of(source, path) == "plugin" or _has_jsonnet(path, source):
            problem = f"a plugin or Jsonnet makes its objects from {written}"
            yield Unreadable(problem, f"pipe those through placer or use its webhook, and {_SKIP_IT}")


def _has_jsonnet(folder: str, source: dict[str, Any]) -> bool:
    is_deep = get(source, ("directory", "recurse")) is True
    levels = itertools.islice(os.walk(folder), None if is_deep else 1)
    return any(name.endswith(".jsonnet") for _, _, names in levels for name in names)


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
    if any(os.path.isfile(os.path.join(folder, name)) for name in KUSTOMIZATIONS):
        return "kustomize"
    return "helm" if is_chart_folder(folder) else "directory"


def tool_of(source: dict[str, Any], folder: str) -> str:
    """Return what builds a source from a folder: `helm`, `kustomize`, `directory` or `plugin`."""
    return _named_tool(source) or _found_tool(folder)


def chart_of(source: dict[str, Any], repository: Repository) -> ChartRef | None:
    """Return the chart of a source that Argo CD is known to build with Helm."""
    url, version = as_text(source.get("repoURL")), as_text(source.get("targetRevision"))
    if name := as_text(source.get("chart")):
        # A registry is written without a scheme.
        return ChartRef(name=name, version=version, url=url if "://" in url or not url else f"oci://{url}")
    tool = _named_tool(source)
    if source.get("path") is None or tool not in (None, "helm"):
        return None
    if url.startswith("oci://"):
        registry, _, name = public(url).rpartition("/")
        return ChartRef(name=name, version=version, url=registry)
    written = as_text(source["path"])
    path = path_in(repository, written)
    if tool_of(source, path) != "helm":
        return None
    is_here = is_chart_folder(path) and not repository.is_other(url)
    name = os.path.basename(os.path.normpath(written)).strip(".") or os.path.basename(public(url)).removesuffix(".git")
    return ChartRef(name=name, url=url, path=path if is_here else "", root=repository.root, is_in_git=True)


class _Source:
    """One source of an Application."""

    def __init__(self, obj: dict[str, Any], identity: ResourceId, route: Route, repository: Repository) -> None:
        self._obj = obj
        self._route = (*route, "helm")
        self._helm = typed_at(obj, self._route, dict)
        self._folder = as_text(get(obj, (*route, "path")))
        self._repository = repository
        self._name = identity.name
        self._namespace = as_text(get(obj, ("spec", "destination", "namespace")))
        self._doubts: list[Finding] = []

    def release(self, chart: ChartRef) -> Release:
        helm = self._helm
        install = Install(
            name=as_text(helm.get("releaseName")) or self._name[:_LONGEST_NAME].rstrip("-."),
            namespace=as_text(helm.get("namespace")) or self._namespace,
            kube_version=as_text(helm.get("kubeVersion")),
            api_versions=tuple(map(as_text, as_list(helm.get("apiVersions")))),
            has_tests=False,
        )
        text_route, route = (*self._route, "values"), (*self._route, "valuesObject")
        # Argo CD ignores `values` beside `valuesObject`.
        if helm.get("valuesObject") is None and (text := typed_at(self._obj, text_route, str)):
            route, own = text_route, values_in_text(text, text_route)
        else:
            own = typed_at(self._obj, route, dict)
        below, chart_files = self._files(chart)
        for name in (".argocd-source.yaml", f".argocd-source-{self._name}.yaml") if chart.path else ():
            if os.path.exists(os.path.join(chart.path, name)):
                self._doubts.append(
                    Finding.shortfall(f"placer does not read the parameters in its chart's {name}", fix=_MOVE_IT)
                )
        return Release(
            chart=chart,
            install=install,
            layers=ValueLayers(below=below, own=own, above=self._parameters(overlaid(below, own))),
            values_route=route,
            chart_files=tuple(chart_files),
            ignores_missing_files=helm.get("ignoreMissingValueFiles") is True,
            doubts=tuple(self._doubts),
            name_route=(*self._route, "releaseName") if self._is_helm_by_its_values(chart) else None,
        )

    def _is_helm_by_its_values(self, chart: ChartRef) -> bool:
        """Whether Argo CD might build the source with another tool once its values are gone."""
        others = {key: value for key, value in self._helm.items() if key not in ("values", "valuesObject")}
        return chart.is_in_git and not _has_settings(others) and not (chart.path and _found_tool(chart.path) == "helm")

    def _expanded(self, text: str) -> str:
        known = {"NAME": self._name, "NAMESPACE": self._namespace}
        return re.sub(r"\$\{?ARGOCD_APP_(NAME|NAMESPACE)\b\}?", lambda found: known[found[1]], text)

    def _files(self, chart: ChartRef) -> tuple[Values, list[str]]:
        """Return the values in the repository's files, and the names of those in a packaged chart."""
        names = [self._expanded(as_text(each)) for each in typed_at(self._obj, (*self._route, "valueFiles"), list)]
        paths: list[str] = []
        packaged = []
        for name in names:
            if "://" in name:
                raise Unreadable("one of its valueFiles is a URL, which placer does not fetch", "commit the file")
            if name.startswith("$") or chart.path:
                paths += self._matches(name)
            elif paths:
                raise Unreadable(f"its chart's own {name} comes after a file of the repository", "list it first")
            else:
                packaged.append(name)
        return overlaid(*(values_in_file(disk.read_file(path)) for path in paths)), packaged

    def _matches(self, name: str) -> list[str]:
        if name.startswith("$"):
            reference, _, rest = name[1:].partition("/")
            sources = map(as_map, as_list(get(self._obj, ("spec", "sources"))))
            source = next((each for each in sources if each.get("ref") == reference), None)
            if source is None or self._repository.is_other(as_text(source.get("repoURL"))):
                raise Unreadable(f"its values file {name} is not in this repository", _PLACE_IT)
            parts = [rest]
        else:
            parts = [name] if name.startswith("/") else [self._folder, name]
        pattern = path_in(self._repository, *parts)
        found = [pattern] if os.path.isfile(pattern) else glob.glob(pattern, recursive=True)
        # A folder's own files come before those of its subfolders.
        found.sort(key=lambda path: (os.path.dirname(path).split(os.sep), path))
        root = self._repository.root
        paths = [path_in(self._repository, os.path.relpath(each, root)) for each in found if os.path.isfile(each)]
        if not paths and self._helm.get("ignoreMissingValueFiles") is not True:
            raise Unreadable(f"its values file {name} is not in this repository", _PLACE_IT)
        return paths

    def _parameters(self, lower: Values) -> Values:
        above: Values = {}
        for index in range(len(typed_at(self._obj, (*self._route, "parameters"), list))):
            parameter = typed_at(self._obj, (*self._route, "parameters", index), dict)
            text = self._expanded(as_text(parameter.get("value")))
            value = text if parameter.get("forceString") is True else typed(text)
            above = with_parameter(above, lower, as_text(parameter.get("name")), value)
        for each in as_list(self._helm.get("fileParameters")):
            name = as_text(get(each, ("name",)))
            self._doubts.append(Finding.shortfall(f"placer does not read its file parameter {name}", fix=_MOVE_IT))
        return above
