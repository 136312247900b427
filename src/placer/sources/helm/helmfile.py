"""helmfile's releases. A plain file is read directly, and any other from what `helmfile build` prints."""

from __future__ import annotations

import glob
import os
import posixpath
import re
from collections.abc import Iterator, Sequence
from contextlib import suppress
from functools import partial
from itertools import count
from typing import Any

from msgspec import Struct
from msgspec.structs import replace

from placer import disk
from placer.core.findings import Finding
from placer.core.locations import Location
from placer.inventory.folders import is_helmfile
from placer.inventory.inputs import FileRole, read_all
from placer.kube.field_tables import helmfile as tables
from placer.kube.paths import as_list, as_map, as_text, get, leaves, text_map
from placer.pipeline.registry import InputRequest
from placer.sources.helm import helmfile_build
from placer.sources.helm.chart import is_chart_folder
from placer.sources.helm.chart_store import ChartRef, public
from placer.sources.helm.helmfile_text import HelmfileText
from placer.sources.helm.listed import POST_RENDERED, ListedRelease, ListSource, open_lists
from placer.sources.helm.release import References, Release, Unreadable, ValuesSlot, path_in, slots_in, values_in_file
from placer.sources.helm.renderer import Install
from placer.sources.helm.values import ValueLayers, Values, overlaid, typed, with_parameter
from placer.yamltext.source_file import SourceFile

States = list[tuple[SourceFile, Sequence[ListedRelease]]]
_TEMPLATE = re.compile(rb"(?m)^[^#\r\n]*\{\{")
_WORKED_OUT = ("inherit", "condition", "valuesTemplate", "setTemplate", "installedTemplate", "conditionTemplate")


def role_of(path: str) -> FileRole:
    """Return what a file that holds releases is."""
    return FileRole.OTHER if is_helmfile(path) else FileRole.MANIFEST


class HelmfileSource(ListSource):
    """The workloads in their charts."""

    vouching = "give it the label `placer/ignore: chart-missing`"

    @classmethod
    def open(cls, request: InputRequest, name: str) -> None:
        states: States = []
        for path in request.helmfiles:
            for built in helmfile_build.build(path, request.environment):
                text = HelmfileText(disk.read_file(built.path))
                state = _State(
                    text, path, built.listed, built, request.environment or os.getenv("HELMFILE_ENVIRONMENT", "")
                )
                states.append((text.source, list(state.entries())))
        built_ones = {os.path.realpath(source.name) for source, _ in states}
        for given in request.files:
            if is_helmfile(given.source.name) and os.path.realpath(given.source.name) not in built_ones:
                states += (
                    each for each in read_plain(given.source) if os.path.realpath(each[0].name) not in built_ones
                )
        open_lists(request, name, states)


def _needs_helmfile(problem: str, path: str) -> Unreadable:
    advice = f"pass `--helmfile {path}`, and --environment if it has any, to have helmfile run its code"
    return Unreadable(problem, advice, "only helmfile can work it out, and --helmfile was not given")


def read_plain(source: SourceFile, above: Sequence[str] = ()) -> States:
    """Return a helmfile's releases, and those of the helmfiles that it lists, without running anything."""
    top = above[0] if above else source.name

    def unread(problem: str) -> States:
        entry = ListedRelease.unread(Location(source.name, 1), _needs_helmfile(problem, top))
        return [(source, [entry, *_mentioned_charts(source)])]

    if source.name.endswith(".gotmpl") or _TEMPLATE.search(source.content):
        return unread("it is a template")
    data: dict[str, Any] = {}
    for document in (as_map(each.data) for each in read_all(source)):
        lists = {key: as_list(data.get(key)) + each for key, each in document.items() if isinstance(each, list)}
        data = overlaid(data, document, lists)
    if key := next((each for each in ("bases", "defaultInherit") if data.get(each)), None):
        return unread(f"it has `{key}`")
    states: States = [(source, list(_State(HelmfileText(source), top, data).entries()))]
    for entry in as_list(data.get("helmfiles")):
        pattern = os.path.join(glob.escape(os.path.dirname(source.name)), as_text(get(entry, ("path",)) or entry))
        paths = [os.path.normpath(each) for each in sorted(glob.glob(pattern)) if os.path.isfile(each)]
        if not paths or get(entry, ("selectors",)) or any(each in (*above, source.name) for each in paths):
            return unread("an entry of its `helmfiles` is remote, missing, selective or circular")
        states += (state for path in paths for state in read_plain(disk.read_file(path), (*above, source.name)))
    return states


def _mentioned_charts(source: SourceFile) -> list[ListedRelease]:
    """Return an entry that is skipped for each chart here that a template names, which is thus known to be deployed."""
    names = re.findall(r"(?m)\bchart: *[\"']?([\w./-]+)", source.text)
    folders = filter(is_chart_folder, (os.path.join(os.path.dirname(source.name), each) for each in names))

    def note(folder: str, references: References) -> None:
        references.inventory.used.add(os.path.realpath(folder))

    return [ListedRelease.named("", Location(source.name, 1), chart=partial(note, each)) for each in folders]


class _State(Struct, eq=False):
    """One state file."""

    text: HelmfileText
    top: str
    """The helmfile that leads to it."""
    data: dict[str, Any]
    built: helmfile_build.BuiltState | None = None
    environment: str = ""

    def entries(self) -> Iterator[ListedRelease]:
        defaults = list(tables.DEFAULTS.unmodelled(self.data.get("helmDefaults"), ("helmDefaults",)))
        for index, entry in enumerate(map(as_map, as_list(self.data.get("releases")))):
            name, condition = as_text(entry.get("name")), as_text(entry.get("condition"))
            is_off = self.built and condition and get(self.data, ("renderedvalues", *condition.split("."))) is False
            if entry.get("installed") is False or is_off:
                yield ListedRelease.named(name, Location(), chart=partial(self._note, entry))
                continue
            yield ListedRelease.named(
                name,
                self.text.where(name, as_text(entry.get("namespace"))),
                text_map(entry.get("labels")),
                chart=partial(self._chart, entry),
                release=partial(self._release, entry, index),
                fields=[*defaults, *tables.RELEASE.unmodelled(entry)],
            )

    def _path(self, references: References, name: str) -> str:
        folder = os.path.relpath(os.path.dirname(self.text.source.name) or os.curdir, references.repository.root)
        return path_in(references.repository, folder, name)

    def _note(self, entry: dict[str, Any], references: References) -> None:
        """A chart that this environment leaves out is not one that nothing deploys."""
        with suppress(Unreadable):
            references.inventory.used.update(chart.folders if (chart := self._chart(entry, references)) else ())

    def _chart(self, entry: dict[str, Any], references: References) -> ChartRef | None:
        """Return a release's chart; None for a folder of manifests, which are judged as they stand."""
        if not self.built and (key := next(filter(entry.get, _WORKED_OUT), None)):
            raise _needs_helmfile(f"it has `{key}`", self.text.source.name)
        written = as_text(self.data.get("chart") or entry.get("chart") or entry.get("directory"))
        version, (alias, _, name) = as_text(entry.get("version")), written.partition("/")
        if written.startswith("oci://"):
            url, _, name = public(written).rpartition("/")
            name, _, tag = name.partition(":")
            return ChartRef(name=name, version=version or tag, url=url)
        if "://" in written or "::" in written:
            name = posixpath.basename(public(written)).rpartition("@")[2]
            return ChartRef(name=name, is_in_git=True, revision=written.partition("ref=")[2].partition("&")[0])
        if written and os.path.exists(path := self._path(references, written)):
            is_chart = is_chart_folder(path) or os.path.isfile(path)
            return (
                ChartRef(name=os.path.basename(path), path=path, root=references.repository.root) if is_chart else None
            )
        if not name or alias in (".", "..", ""):
            raise Unreadable(f"its chart, {written or 'which it does not name'}, is not here", "correct its path")
        repository: dict[str, Any] = next(
            (each for each in as_list(self.data.get("repositories")) if get(each, ("name",)) == alias), {}
        )
        url = as_text(repository.get("url"))
        return ChartRef(
            name=name, version=version, url=f"oci://{url.removeprefix('oci://')}" if repository.get("oci") else url
        )

    def _release(self, entry: dict[str, Any], index: int, references: References, chart: ChartRef) -> Release:
        name = as_text(entry.get("name"))
        namespace = as_text(entry.get("namespace") or self.data.get("namespace"))
        layers, doubts = list(self._layers(entry, index, references)), []
        secrets = as_list(get(self.built and self.built.embedded, ("releases", index, "secrets")))
        if entry.get("secrets") and not secrets:
            doubts.append(
                Finding.shortfall("its `secrets` are encrypted", fix="pass --helmfile to have them decrypted")
            )
        if self.built and self.built.asks_cluster:
            problem = "its helmfile has kubectl or Helm get something from a cluster, which placer does not allow"
            doubts.append(Finding.shortfall(problem, fix="pass that in as a variable"))
        renderer = as_text(entry.get("postRenderer") or get(self.data, ("helmDefaults", "postRenderer")))
        is_post_rendered = os.path.basename(renderer) == "placer"
        if renderer and not is_post_rendered:
            doubts.append(
                Finding.shortfall("placer does not run its postRenderer", fix="check `helmfile template` too")
            )
        below, above = overlaid(*(values for _, values in layers)), overlaid(*map(as_map, secrets))
        above = overlaid(above, _settings(entry, overlaid(below, above)))
        # What helmfile has filled in may come from a secret.
        references.has_secret |= bool(secrets) or bool(self.built and not all(path for path, _ in layers))
        fresh = ValueLayers(below=below, above=above, has_secret=references.has_secret)
        slots = (each for each in slots_in(layers, chart, above) if not each.layers.is_defaults)
        slots = (replace(each, layers=replace(each.layers, has_secret=fresh.has_secret)) for each in slots)
        return Release(
            chart=chart,
            install=Install(
                name=name,
                namespace=namespace,
                kube_version=as_text(entry.get("kubeVersion") or self.data.get("kubeVersion")),
                api_versions=tuple(map(as_text, as_list(entry.get("apiVersions") or self.data.get("apiVersions")))),
            ),
            layers=fresh,
            slots=() if is_post_rendered else (*slots, self._new_file(entry, fresh)),
            files=tuple(path for path, _ in layers if path),
            doubts=tuple(doubts),
            is_post_rendered=is_post_rendered,
            way_out=POST_RENDERED if is_post_rendered else "",
        )

    def _layers(self, entry: dict[str, Any], index: int, references: References) -> Iterator[tuple[str, Values]]:
        """Yield each layer of values, with its path if it is a plain file."""
        listed: list[Any] = []
        for each in as_list(entry.get("values")):
            if isinstance(each, dict):
                listed.append(each)
                continue
            name = as_text(entry.get("valuesPathPrefix")) + as_text(each)
            if "://" in name and not self.built:
                raise _needs_helmfile("one of its values files is remote", self.text.source.name)
            paths = [""] if "://" in name else sorted(glob.glob(self._path(references, name)))
            if (
                not paths
                and (entry.get("missingFileHandler") or self.data.get("missingFileHandler") or "Error") == "Error"
            ):
                raise Unreadable(f"its values file {name} does not exist", "correct its path")
            listed += paths
        references.files.update(each for each in listed if each and isinstance(each, str))
        embedded = as_list(get(self.built and self.built.embedded, ("releases", index, "values")))
        if self.built and len(embedded) != len(listed):
            raise Unreadable("placer cannot tell which files helmfile takes its values from", "list each by its name")
        for number, each in enumerate(listed):
            is_file = isinstance(each, str) and each and not each.endswith(".gotmpl")
            if not (self.built or is_file or isinstance(each, dict)):
                raise _needs_helmfile(f"its values file {each} is a template", self.text.source.name)
            written = values_in_file(disk.read_file(each)) if is_file else as_map(each)
            values = as_map(embedded[number]) if self.built else written
            if not self.built and any(as_text(value).startswith("ref+") for _, value in leaves(values)):
                raise _needs_helmfile("its values refer to a store of secrets", self.text.source.name)
            yield (each if is_file and values == written else ""), values

    def _new_file(self, entry: dict[str, Any], layers: ValueLayers) -> ValuesSlot:
        source, name, namespace = self.text.source, as_text(entry.get("name")), as_text(entry.get("namespace"))
        environment = self.environment if source.name.endswith(".gotmpl") else ""
        namesakes = sum(get(each, ("name",)) == name for each in as_list(self.data.get("releases")))
        stem = re.sub(
            r"[^\w.-]", "-", "-".join(filter(None, ("placer", namespace * (namesakes > 1), name, environment)))
        )
        # Any file beside a nested state file, or in helmfile.d, may be taken for one.
        folder = os.path.dirname(os.path.abspath(self.top)).removesuffix(f"{os.sep}helmfile.d")
        paths = (os.path.join(folder, f"{stem}{f'-{number}' if number > 1 else ''}.yaml") for number in count(1))
        free = next(each for each in paths if not os.path.lexists(each))
        listed = os.path.relpath(free, os.path.dirname(os.path.abspath(source.name))).replace(os.sep, "/")
        listing = partial(self.text.listing, name, namespace, listed, environment)
        return ValuesSlot(path=os.path.relpath(free), layers=layers, listing=listing)


def _settings(entry: dict[str, Any], lower: Values) -> Values:
    above: Values = {}
    for key, read in (("set", typed), ("setString", str)):
        for each in map(as_map, as_list(entry.get(key))):
            texts = [read(as_text(item)) for item in as_list(each.get("values"))]
            if "file" not in each:
                above = with_parameter(
                    above, lower, as_text(each.get("name")), texts or read(as_text(each.get("value")))
                )
    return above
