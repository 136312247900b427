"""Follow a HelmRelease through Flux's sources to its chart."""

from __future__ import annotations

import os
import posixpath
from collections.abc import Iterator, Sequence
from fnmatch import fnmatchcase
from pathlib import PurePosixPath
from typing import Any

from msgspec import Struct
from msgspec.structs import replace

from placer.core.findings import Finding
from placer.core.locations import Route
from placer.inventory.folders import walk
from placer.inventory.repository import Repository
from placer.kube.field_tables import unmodelled_in
from placer.kube.field_tables.table import NOT_MODELLED, Unmodelled
from placer.kube.objects import identify, ignores
from placer.kube.paths import as_list, as_map, as_text, get
from placer.sources.helm.chart import is_chart_folder
from placer.sources.helm.chart_store import ChartRef, public
from placer.sources.helm.release import References, Unreadable, path_in, typed_at
from placer.sources.helm.revisions import Revision

PASS_IT = "pass a file that holds it too"
_BY_HAND = "find its values with `placer values --chart`, and annotate it with placer/skip"
_CHART_REF = ("spec", "chartRef")
_TEMPLATE = ("spec", "chart", "spec")
_RENDERED_FROM = (".yaml", ".yml", ".tpl", ".tgz")


class SourcedChart(Struct, frozen=True, kw_only=True):
    """A release's chart, and the way to it."""

    chart: ChartRef
    sources: list[dict[str, Any]]
    """The objects on the way that are at hand, the one that fetches last."""
    route: Route = _CHART_REF
    """Where the release names the first."""
    values_files: Sequence[str] = ()
    """The files that take the place of its values.yaml, from the chart's top."""
    ignores_missing_files: bool = False
    paths: Sequence[str] = ()
    """The chart and those files from the top of a Git repository or a bucket."""

    def doubts(self, repository: Repository) -> Iterator[Finding]:
        """Yield a guess if it is rendered from the work tree, and Flux takes something else."""
        if self.chart.path:
            paths = [path_in(repository, each) for each in self.paths]
            yield from Revision(self.chart.revision).doubts(repository, paths)

    def unmodelled(self, references: References) -> Iterator[Unmodelled]:
        """Yield what its sources set that is not modelled and may change it, at the release's reference."""
        for source in (each for each in self.sources if not ignores(each, NOT_MODELLED)):
            for each in unmodelled_in(source):
                if not (self.paths and self._is_spared_by(each.route, get(source, each.route))):
                    where = references.locate(source, each.route)
                    problem = f"in its {identify(source)} ({where.file}:{where.line}), {each.problem}"
                    yield replace(each, route=self.route, problem=problem)

    def _is_spared_by(self, route: Route, value: Any) -> bool:
        """Whether a field is one that adds or drops a source's files, and touches none of this chart's."""
        paths = list(map(_from_top, self.paths))
        if route == ("spec", "ignore"):
            return not any(_is_ignored(each, as_text(value)) for each in self._files(paths))
        if route == ("spec", "sparseCheckout"):
            folders = [_from_top(as_text(each)) for each in as_list(value)]
            return all(any(map(path.is_relative_to, folders)) for path in paths)
        if route == ("spec", "prefix"):
            return all(f"{path}/".startswith(as_text(value)) for path in paths)
        if route == ("spec", "include"):
            names = (get(each, ("toPath",)) or get(each, ("repository", "name")) for each in as_list(value))
            targets = [_from_top(as_text(each)) for each in names]
            return not any(path.is_relative_to(each) or each.is_relative_to(path) for path in paths for each in targets)
        return False

    def _files(self, paths: Sequence[PurePosixPath]) -> Iterator[PurePosixPath]:
        top, *values_files = paths
        yield from values_files
        yield top if top.suffix == ".tgz" else top / "Chart.yaml"
        for folder in walk(self.chart.path) if self.chart.path else ():
            yield from (top / os.path.relpath(each, self.chart.path) for each in folder.paths(_RENDERED_FROM))


def _from_top(path: str) -> PurePosixPath:
    return PurePosixPath(posixpath.normpath(path.lstrip("/")))


def _is_ignored(path: PurePosixPath, rules: str) -> bool:
    """The last rule that matches a file or a folder above it counts. Unlike Git, Flux looks into an ignored folder."""
    for line in reversed(rules.splitlines()):
        pattern = line.rstrip().removeprefix("!").rstrip("/")
        if pattern and not line.startswith("#"):
            steps = pattern.lstrip("/").split("/") if "/" in pattern else ["**", pattern]
            if _starts_with(path.parts, steps):
                return not line.startswith("!")
    return False


def _starts_with(parts: Sequence[str], steps: Sequence[str]) -> bool:
    reached = {0}
    for step in steps:
        if step == "**" and reached:
            reached = set(range(min(reached), len(parts) + 1))
        else:
            reached = {index + 1 for index in reached if index < len(parts) and fnmatchcase(parts[index], step)}
    return bool(reached)


def chart_of(obj: dict[str, Any], namespace: str, references: References) -> SourcedChart:
    """Return the chart of a HelmRelease."""
    reference = typed_at(obj, _CHART_REF, dict)
    if not reference:
        return _from_template(typed_at(obj, _TEMPLATE, dict), namespace, references)
    source = _referred(reference, namespace, references)
    named = f"{as_text(reference.get('kind'))} {as_text(reference.get('name'))}"
    if source is None:
        raise Unreadable(f"its chart is not at hand, as {named} is not in the input or the repository", PASS_IT)
    spec = as_map(source.get("spec"))
    if source["kind"] == "HelmChart":
        found = _from_template(spec, as_text(reference.get("namespace")) or namespace, references)
        return replace(found, sources=[source, *found.sources], route=_CHART_REF)
    if source["kind"] != "OCIRepository":
        raise Unreadable(f"its chart comes from {named}, which exists only in the cluster", _BY_HAND)
    url, _, name = public(as_text(spec.get("url"))).rpartition("/")
    version = next(filter(None, (as_text(get(spec, ("ref", key))) for key in ("digest", "semver", "tag"))), "latest")
    chart = ChartRef(name=name, version=version, url=url, is_plain_http=spec.get("insecure") is True)
    return SourcedChart(chart=chart, sources=[source])


def _referred(reference: Any, namespace: str, references: References) -> dict[str, Any] | None:
    kind, name, own_namespace = (as_text(get(reference, (key,))) for key in ("kind", "name", "namespace"))
    return references.find(kind, name, own_namespace or namespace)


def _from_template(spec: dict[str, Any], namespace: str, references: References) -> SourcedChart:
    name = as_text(spec.get("chart"))
    if not name:
        problem = "it names no chart, and no kustomization lists it as a patch"
        raise Unreadable(problem, "list it under `patches`, or delete it if it is no longer used")
    source = _referred(spec.get("sourceRef"), namespace, references)
    url = as_text(get(source, ("spec", "url")))
    # `valuesFile` is the key of Flux's beta versions.
    files = [as_text(each) for each in (spec.get("valuesFile"), *as_list(spec.get("valuesFiles"))) if each]
    is_plain_http = get(source, ("spec", "insecure")) is True
    found = SourcedChart(
        chart=ChartRef(name=name, version=as_text(spec.get("version")), url=url, is_plain_http=is_plain_http),
        sources=[source] if source else [],
        route=(*_TEMPLATE, "sourceRef"),
        values_files=files,
        ignores_missing_files=spec.get("ignoreMissingValuesFiles") is True,
    )
    if get(spec, ("sourceRef", "kind")) not in ("GitRepository", "Bucket"):
        return found
    path = path_in(references.repository, name)
    is_here = (is_chart_folder(path) or os.path.isfile(path)) and not references.repository.is_other(url)
    refs = (as_text(get(source, ("spec", "ref", key))) for key in ("commit", "name", "semver", "tag", "branch"))
    wanted = ChartRef(
        name=os.path.basename(name.rstrip("/")),
        url=url,
        path=path if is_here else "",
        root=references.repository.root,
        is_in_git=True,
        revision=next(filter(None, refs), ""),
    )
    # The files' paths start at the top of the source, which for a packaged chart is the chart's own.
    if is_here:
        inside = [os.path.relpath(path_in(references.repository, each), path) for each in files]
    else:
        inside = [posixpath.relpath(f"/{each}", f"/{name}") for each in files]
    return replace(found, chart=wanted, values_files=inside, paths=[name, *files])
