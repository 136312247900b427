"""A release, whichever tool it is written for."""

from __future__ import annotations

import os
import posixpath
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import suppress
from typing import Any, NamedTuple

from msgspec import Struct
from msgspec.structs import replace

from placer import disk
from placer.core.edits import Add, Edit, Remove, Replace
from placer.core.errors import FieldError, PlacerError
from placer.core.findings import Finding
from placer.core.locations import Location, ResourceId, Route, dotted
from placer.inventory.inputs import Input, Referent
from placer.inventory.kustomization_file import GENERATORS, kustomization_in
from placer.inventory.objects import Inventory, StoredObject
from placer.inventory.repository import Outside, Repositories, Repository, nearness
from placer.kube.field_tables import unmodelled_in
from placer.kube.field_tables.table import Unmodelled
from placer.kube.installations import Installation
from placer.kube.objects import identify
from placer.kube.paths import as_map, get, wrong_type
from placer.pipeline.driver import Rewrite
from placer.sources.helm import embedded
from placer.sources.helm.chart import Chart, chart_of_defaults
from placer.sources.helm.chart_store import ChartRef
from placer.sources.helm.differences import edits_between
from placer.sources.helm.post_renderers import PostRenderers
from placer.sources.helm.renderer import Install
from placer.sources.helm.values import ValueLayers, Values, nested, overlaid, read_documents
from placer.yamltext.source_file import SourceFile

UNSEEN = "unseen"
"""Stands in for one value that only the cluster has, so that a chart which requires it renders."""


class Unreadable(Exception):
    """placer cannot tell what a release renders."""

    def __init__(self, problem: str, advice: str, gist: str = "") -> None:
        super().__init__(problem, advice)
        self.gist = gist
        self.problem = problem
        self.advice = advice


class ValuesSlot(Struct, frozen=True, kw_only=True):
    """A values file that placement could be written into."""

    path: str
    layers: ValueLayers
    """All of the release's values, with the file's as `own`."""
    may_be_shared: bool = False
    """Whether it may be edited though other releases read it, if all of them need that edit."""
    listing: Callable[[], Rewrite] | None = None
    """For a file that has yet to be made, what adds it to the release. It raises `Unreadable` if it cannot."""


class Release(Struct, frozen=True, kw_only=True):
    """One chart, and the values that it is installed with."""

    chart: ChartRef
    install: Install
    layers: ValueLayers
    values_route: Route | None = None
    """Where `layers.own` is, or would be, in the object. It may be a string there. None if it cannot be edited."""
    slots: tuple[ValuesSlot, ...] = ()
    """Where else placement may go, the best place first."""
    way_out: str = ""
    """What to do if placement can go nowhere."""
    files: tuple[str, ...] = ()
    """The paths of its values files."""
    label: str = ""
    """What to call it, if its object makes several or is itself rendered."""
    marks: dict[str, str] = {}
    """Its own annotations, in that case."""
    is_post_rendered: bool = False
    """Whether Helm passes it through placer."""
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
    application: Installation | None = None
    """The Argo CD Application that applies its objects, if Helm does not."""
    waits: bool = False
    """Whether Helm is sure to wait for its workloads before the hooks that come after them."""

    @property
    def installation(self) -> Installation:
        """What its objects belong to in a cluster."""
        own = Installation(name=self.install.name, namespace=self.install.namespace, waits=self.waits)
        return self.application or own

    @property
    def reads(self) -> set[str]:
        """The real paths of the values files that it reads, with those of its charts in the repository."""
        defaults = (os.path.join(each, "values.yaml") for each in self.chart.folders)
        own = (os.path.join(self.chart.path, each) for each in self.chart_files if self.chart.path)
        return set(map(os.path.realpath, (*self.files, *defaults, *own)))

    def layers_for(self, chart: Chart, layers: ValueLayers | None = None) -> ValueLayers:
        """Return its values, or a slot's, with those that are in the chart's own files."""
        layers = layers or self.layers
        files = [self._file(chart, name) for name in self.chart_files]
        if self.replaces_defaults and "values.yaml" not in map(posixpath.normpath, self.chart_files):
            files.insert(0, _cancelling(self._file(chart, "values.yaml"), overlaid(*files)))
        return replace(layers, below=overlaid(*files, layers.below))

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

    @property
    def label(self) -> str:
        """What to call it, if it is one of its holder's `parts`."""
        return ""

    def parts(self, _references: References, /) -> Sequence[ReleaseObject]:
        """Return the objects that install the charts. Most are their own only part."""
        return [self]

    def doubts(self, _references: References, /) -> Iterable[Finding]:
        """Return why a cluster may have other `parts`."""
        return ()

    def escaped(self, text: str, /) -> str:
        """Return text as it must be written in the object to reach Helm unchanged."""
        return text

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

    def unmodelled(self, _references: References, /) -> Iterator[Unmodelled]:
        """Yield what is set and not modelled in it, and in the objects that it takes a chart from."""
        return unmodelled_in(self.obj)

    def is_meant_for_values(self, _route: Route, /) -> bool:
        """Whether a route outside its values can only be a slip for one inside them."""
        return False

    def require_chart(self, route: Route, repository: Repository, /) -> None:
        """Refuse values at one of its `values_routes` if they would change how it is built."""


def slots_in(layers: Sequence[tuple[str, Values]], chart: ChartRef, above: Values) -> Iterator[ValuesSlot]:
    """Yield a slot for each layer that has a path, the last first, and then one for the chart's own values.yaml."""
    defaults = os.path.join(chart.path, "values.yaml") if chart.path else ""
    listed = [index for index, (path, _) in enumerate(layers) if path and chart_of_defaults(path)]
    values = [each for _, each in layers]
    for index, (path, own) in reversed(list(enumerate(layers))):
        if path and index not in listed:
            below, upper = overlaid(*values[:index]), overlaid(*values[index + 1 :], above)
            yield ValuesSlot(path=path, layers=ValueLayers(below=below, own=own, above=upper))
    is_first = listed == [0] and os.path.realpath(layers[0][0]) == os.path.realpath(defaults)
    if os.path.isfile(defaults) and (is_first or not listed):
        with suppress(PlacerError, Unreadable):  # Rendering reports it.
            own, upper = values_in_file(disk.read_file(defaults)), overlaid(*values[len(listed) :], above)
            yield ValuesSlot(path=defaults, layers=ValueLayers(own=own, above=upper, is_defaults=True))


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
        raise Unreadable(
            problem, "keep charts and values files inside the repository", "a path leads out of the repository"
        ) from None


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


# Find what a release refers to: in the input, in its repository, or among what a kustomization generates.


class _Rank(NamedTuple):
    """Of several objects with one name, the highest is the one that a release means."""

    nearness: int
    is_in_input: bool
    names_namespace: bool


class References:
    """Looks up what one release refers to, and remembers which files that took."""

    def __init__(self, inventory: Inventory, given: Input, beside: Sequence[dict[str, Any]] = ()) -> None:
        """`beside` are the objects that a chart has rendered together with the release."""
        self.inventory, self.given, self._beside = inventory, given, beside
        self._surroundings = given.surroundings()
        self._found: dict[tuple[str, str, str], dict[str, Any] | None] = {}
        self._built: list[Referent] = []
        self.has_secret = False
        """Whether anything that was found for it came from a Secret, apart from its values."""
        self._file = given.source.name
        self.files = {self._file}
        """Those that it, and all that has been found for it, came from."""
        self._met: list[StoredObject] = []
        self.repository = given.repository or Repositories().of(self._file)

    @property
    def is_plain(self) -> bool:
        """Whether the release, and all that has been found for it, came from plain files in the repository."""
        root = self.repository.root
        # A file elsewhere, like a pipe, may be what a program has just decrypted.
        is_own = disk.is_repository(root) or root == os.getcwd()
        is_plain = is_own and not self.has_secret and not self._beside
        return is_plain and all(os.path.isfile(each) and disk.is_inside(each, root) for each in self.files)

    def filled(self, obj: dict[str, Any]) -> dict[str, Any]:
        """Return an object with the variables that its cluster is known to have filled in."""
        return self._surroundings.filled(obj)

    def _candidates(self, group: str, kind: str) -> dict[str, list[tuple[StoredObject, bool]]]:
        """Return the objects of a kind by name, each with whether it is in the input."""
        inventory, is_in_repository = self.inventory, bool(kind) and os.path.isfile(self._file)
        known: dict[object, dict[str, list[tuple[StoredObject, bool]]]] = inventory.kept.setdefault(References, {})
        if (key := (group, kind, is_in_repository and self.repository)) not in known:
            held = [(each, True) for each in (inventory.held(group, kind) if kind else ())]
            if is_in_repository and (others := self.repository.held((group, kind))):
                named = {os.path.abspath(each.source.name) for each in inventory.inputs}
                held += ((each, False) for each in others if os.path.abspath(each.piece.given.source.name) not in named)
            known[key] = {}
            for each in held:
                known[key].setdefault(each[0].found.identity.name, []).append(each)
        return known[key]

    def find(self, kind: str, name: str, namespace: str) -> dict[str, Any] | None:
        """Return an object. That of its own build or cluster counts; if there is none, the nearest does."""
        if (key := (kind, name, namespace)) not in self._found:
            self._found[key] = self._search(*key)
        return self._found[key]

    def _search(self, kind: str, name: str, namespace: str) -> dict[str, Any] | None:
        group = "" if kind in GENERATORS else "source.toolkit.fluxcd.io"
        for data in self._beside:
            if (identity := identify(data)) == replace(identity, kind=kind, name=name) and identity.group == group:
                return data
        if built := self._surroundings.find(group, kind, name, namespace):
            self._built.append(built)
            self.files.update(built.files)
            return built.data
        ranked = []
        for each, is_in_input in self._candidates(group, kind).get(name, ()):
            identity, file = each.found.identity, each.piece.given.source.name
            is_elsewhere = kind in GENERATORS and self._surroundings.is_for_another(file)
            if (identity.namespace in ("", namespace) or not namespace) and not is_elsewhere:
                ranked.append(
                    (_Rank(nearness(file, self._file), is_in_input, identity.namespace == namespace), each.found.data)
                )
                self.files.add(file)
                self._met.append(each)
        for path, data in self._generated(kind, name):
            ranked.append((_Rank(nearness(path, self._file), is_in_input=True, names_namespace=False), data))
        if not ranked:
            return None
        best = max(rank for rank, _ in ranked)
        first, *equals = (data for rank, data in ranked if rank == best)
        if any(_substance(each) != _substance(first) for each in equals):
            problem = f"there are several different {kind} objects named {name}, and any could be the one it means"
            raise Unreadable(problem, "give them different names, or keep the right one nearest to it")
        return self.filled(first)

    def locate(self, data: dict[str, Any], route: Route) -> Location:
        """Return where a route is in an object that `find` has returned."""
        places = (piece.locate(found, route) for piece, found in self._met if found.data is data)
        built = (each.where for each in self._built if each.data is data)
        return next(places, next(built, Location(self._file)))

    def _generated(self, kind: str, name: str) -> Iterator[tuple[str, dict[str, Any]]]:
        """Yield what the kustomizations beside and above the file generate under a name, each with its path."""
        if kind not in GENERATORS or not os.path.isfile(self._file):
            return
        for path in filter(None, map(kustomization_in, disk.folders_up(os.path.dirname(self._file)))):
            for generator in self.repository.kustomization(path).generators():
                if (generator.kind, generator.name) == (kind, name):
                    data = self.repository.generated(generator, os.path.dirname(path), self.files)
                    yield path, {"kind": kind, "stringData": data}

    def amender(self, kind: str, name: str) -> str | None:
        """Return the path of an overlay whose generator changes a ConfigMap or a Secret, if there is one."""
        if not os.path.isfile(self._file) or any(identify(each.data).name == name for each in self._built):
            return None
        own_folder = os.path.dirname(os.path.abspath(self._file))
        paths = self.repository.amending.get((kind, name), ())
        return next((os.path.relpath(each) for each in paths if os.path.dirname(each) != own_folder), None)


def _substance(data: dict[str, Any]) -> list[Any]:
    """Return the parts of a source or a ConfigMap that decide what is rendered."""
    spec = as_map(data.get("spec"))
    keys = ("url", "ref", "chart", "version", "sourceRef", "valuesFiles")
    return [data.get("data"), data.get("stringData"), *map(spec.get, keys)]
