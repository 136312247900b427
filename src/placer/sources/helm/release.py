"""A release, whichever tool it is written for."""

from __future__ import annotations

import os
import posixpath
from typing import TYPE_CHECKING, Any

from msgspec import Struct
from msgspec.structs import replace

from placer import disk
from placer.core.edits import Add, Edit, Remove, Replace
from placer.core.errors import FieldError, PlacerError
from placer.core.findings import Finding
from placer.core.locations import ResourceId, Route, dotted
from placer.inventory.repository import Outside, Repository
from placer.kube.paths import get, wrong_type
from placer.sources.helm import embedded
from placer.sources.helm.chart import Chart
from placer.sources.helm.chart_store import ChartRef
from placer.sources.helm.differences import edits_between
from placer.sources.helm.helm_cli import Install
from placer.sources.helm.post_renderers import PostRenderers
from placer.sources.helm.values import ValueLayers, Values, nested, overlaid, read_documents
from placer.yamltext.source_file import SourceFile

if TYPE_CHECKING:
    from placer.sources.helm.references import References


class Unreadable(Exception):
    """placer cannot tell what a release renders."""

    def __init__(self, problem: str, advice: str) -> None:
        super().__init__(problem, advice)
        self.problem = problem
        self.advice = advice


class Release(Struct, frozen=True, kw_only=True):
    """One chart, and the values that it is installed with."""

    chart: ChartRef
    install: Install
    layers: ValueLayers
    values_route: Route
    """Where `layers.own` is, or would be, in the object. It may be a string there."""
    name_route: Route | None = None
    """Where to write the release's name if its values all go, so that it is still built with Helm."""
    chart_files: tuple[str, ...] = ()
    """More values files, by their paths from the chart's top. They come before `layers`."""
    replaces_defaults: bool = False
    """Whether those files take the place of the chart's values.yaml."""
    ignores_missing_files: bool = False
    post_renderers: PostRenderers | None = None
    """None where the tool has no such thing."""
    post_renderers_route: Route = ()
    is_beside_object: bool = False
    """Whether it is installed into whichever namespace its object is put in."""
    doubts: tuple[Finding, ...] = ()
    has_variables: bool = False
    """Whether Flux puts something else in the place of each `${NAME}` in it."""

    def layers_for(self, chart: Chart) -> ValueLayers:
        """Return the values, with those that are in the chart's own files."""
        files = [self._file(chart, name) for name in self.chart_files]
        if self.replaces_defaults and "values.yaml" not in map(posixpath.normpath, self.chart_files):
            files.insert(0, _cancelling(self._file(chart, "values.yaml"), overlaid(*files)))
        return replace(self.layers, below=overlaid(*files, self.layers.below))

    def _file(self, chart: Chart, name: str) -> Values:
        inside = posixpath.normpath(name)
        if inside in chart.files:
            return values_in_file(SourceFile(f"{chart.path}/{inside}", chart.files[inside]))
        if self.chart.path and os.path.isfile(path := os.path.normpath(os.path.join(self.chart.path, inside))):
            return values_in_file(disk.read_file(path))
        if self.chart.is_in_git and not self.chart.path and inside.startswith(("../", "/")):
            raise Unreadable(f"its values file {name} is in another repository", "move those values into the release")
        if self.ignores_missing_files or inside == "values.yaml":
            return {}
        raise Unreadable(f"its values file {name} is not in the chart", "correct its path")


class ReleaseObject(Struct, frozen=True, kw_only=True, eq=False, dict=True):
    """An object that has some tool install charts. What cannot be told of it raises `Unreadable`."""

    obj: dict[str, Any]
    identity: ResourceId

    @classmethod
    def of(cls, obj: dict[str, Any], identity: ResourceId) -> ReleaseObject:
        """Read an object. A field of the wrong type is an error only once it is needed."""
        return cls(obj=obj, identity=identity)

    def charts(self, references: References, /) -> list[ChartRef]:
        """Return the charts that it asks for, which can be told even where their values cannot."""
        raise NotImplementedError

    def releases(self, references: References, /) -> list[Release]:
        """Return each chart with its values."""
        raise NotImplementedError

    def values_routes(self) -> list[Route]:
        """Return the places in it that hold a chart's values, or would."""
        raise NotImplementedError

    def unseen(self, _references: References, /) -> list[Unreadable]:
        """Return the other things that it deploys, and that placer cannot look into."""
        return []

    def hides_pods(self, _references: References, /) -> bool:
        """Whether it deploys anything but plain folders of this repository."""
        return True

    def is_meant_for_values(self, _route: Route, /) -> bool:
        """Whether a route outside its values can only be a slip for one inside them."""
        return False

    def require_chart(self, route: Route, repository: Repository, /) -> None:
        """Refuse values at one of its `values_routes` if they would change how it is built."""


def _cancelling(defaults: Values, kept: Values) -> Values:
    """Return the nulls that remove each default which `kept` does not give again."""
    nulls: Values = {}
    for key, value in defaults.items():
        if key not in kept:
            nulls[key] = None
        elif isinstance(value, dict) and isinstance(kept[key], dict):
            nulls[key] = _cancelling(value, kept[key])
    return nulls


def typed_at(obj: dict[str, Any], route: Route, expected: type) -> Any:
    """Return the value at a route, or an empty one. Anything of another type on the way is an error."""
    for depth in range(1, len(route) + 1):
        value = get(obj, route[:depth])
        kind = expected if depth == len(route) else list if isinstance(route[depth], int) else dict
        if value is None:
            return expected()
        if not isinstance(value, kind):
            raise wrong_type(route[:depth], value, kind)
    return get(obj, route)


def is_encrypted(data: Any) -> bool:
    """Whether a document is one that SOPS has encrypted. Any edit would fail its checksum."""
    return get(data, ("sops", "mac")) is not None


def values_in_text(text: str, route: Route) -> Values:
    """Read the values in a string that the release holds, or refers to, at a route."""
    try:
        return _sole(read_documents(SourceFile.of_text("", text)), f"its values in {dotted(route)}")
    except PlacerError as error:
        raise FieldError(
            f"in line {error.where.line} of the values in {dotted(route)}: {error.message}", route
        ) from None


def values_in_file(source: SourceFile) -> Values:
    """Read a values file that a release lists."""
    layers = read_documents(source)
    if any(map(is_encrypted, layers)):
        raise Unreadable(f"its values file {source.name} is encrypted with SOPS", "move its secrets to a Secret")
    return _sole(layers, f"its values in {source.name}")


def _sole(layers: list[Values], named: str) -> Values:
    """Return the values of the only document. Which Helm a controller is built with is not known here."""
    if any(layers[1:]):
        raise Unreadable(f"{named} are several documents, which Helm 3 and 4 read differently", "merge them into one")
    return overlaid(*layers)


def path_in(repository: Repository, *parts: str) -> str:
    """Return a path that a release gives from the top of its repository."""
    try:
        return repository.path(*parts)
    except Outside:
        problem = f"its path {parts[-1]} leads out of the repository, where placer does not follow"
        raise Unreadable(problem, "keep charts and values files inside the repository") from None


# Turn new values into edits of the object that holds them.


def setting(obj: Any, route: Route, value: Any) -> list[Edit]:
    """Return the edits that put data at a route. If a string of YAML is there, they edit inside it."""
    present = get(obj, route)
    if isinstance(present, str):
        text = embedded.rewritten(present, value)
        return [Replace(route, text) if text else _removal(obj, route)]
    if not route and not (present and value):
        return [Replace((), value)]
    if not value:
        return [_removal(obj, route)]
    return list(edits_between(present, value, route)) if present else [_addition(obj, route, value)]


def _addition(obj: Any, route: Route, value: Any) -> Edit:
    """Return the edit that sets a value which is missing or empty, with any maps above it."""
    depth = next((depth for depth in range(1, len(route)) if not get(obj, route[:depth])), len(route))
    edit = Replace if route[depth - 1] in get(obj, route[: depth - 1]) else Add
    return edit(route[:depth], nested(route[depth:], value))


def _removal(obj: Any, route: Route) -> Edit:
    """Return the edit that takes a value out, with any map that held nothing else."""
    while len(route) > 2 and len(get(obj, route[:-1])) == 1:
        route = route[:-1]
    return Remove(route)
