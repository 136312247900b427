"""Read a cluster from `placer snapshot` or `kubectl get` output, a must-gather or a support bundle."""

from __future__ import annotations

import codecs
import gc
import json
import re
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from typing import Any

from msgspec.structs import replace

from placer import disk
from placer.cluster import Cluster, Gap, SavedObject
from placer.cluster.files import STDIN, DamagedError, Member, Unopened, members
from placer.cluster.redaction import PodSlimmer, slim_object
from placer.core.errors import FieldError, PlacerError
from placer.core.findings import Finding
from placer.core.locations import Location, Route
from placer.inventory.inputs import chunks, read_chunk
from placer.kube.field_tables import unmodelled_in
from placer.kube.nodes import Node, is_node, is_quoted, read_node
from placer.kube.objects import Object, identify, objects, require_whole
from placer.kube.paths import as_list, as_map, as_text, get, wrong_type
from placer.kube.resources import BUILT_IN, DRA, Resource
from placer.yamltext import limits
from placer.yamltext.json_stream import JsonItem, JsonStream
from placer.yamltext.source_file import SourceFile

SAVE = "save the cluster with `placer snapshot`, or with `kubectl get nodes,pods -A -o json`"
RECORD_VERSION, RECORD_KIND = "placer/v1", "Snapshot"
"""A snapshot's account of itself: one item of its List, which says what was listed and what was not."""
_NO_LINES: Mapping[Route, int] = {}
_BLOCK = 1 << 20
_BYTES_FOR_AN_OBJECT = 512
"""A JSON file may hold one object for each so many bytes of the limit on a stream."""
_JSON_START = re.compile(r'\s*(?:\{\s*["}]|\[)')
_BUNDLE, _MUST_GATHER = "cluster-resources", "cluster-scoped-resources"
_RESOURCE_FOLDERS = (_BUNDLE, _MUST_GATHER, "namespaces")


class ClusterBuilder:
    """Gathers a cluster's objects. One replaces any earlier one of its name, and Secrets are dropped."""

    def __init__(self) -> None:
        self.notes: list[Finding] = []
        self.nodes_read = 0
        self._saved_at = ""
        self._kinds: dict[tuple[str, str], dict[tuple[str, str], SavedObject]] = {}
        self._gaps: dict[tuple[str, str], Gap] = {}
        self._nodes: dict[str, Node] = {}
        self._pods = PodSlimmer()

    def build(self) -> Cluster:
        """Return all that was added."""
        nodes, notes = tuple(self._nodes.values()), tuple(self.notes)
        cluster = Cluster(kinds=self._kinds, gaps=self._gaps, nodes=nodes, notes=notes, saved_at=self._saved_at)
        if not any(get(each, ("spec", "extendedResourceName")) for each in cluster.all(DRA, "DeviceClass")):
            return cluster
        from placer.kube.devices import Devices

        return replace(cluster, nodes=tuple(map(Devices(cluster).with_backed, nodes)))

    def add_gap(self, gap: Gap) -> None:
        """Record that a kind could not be listed."""
        self._gaps.setdefault((gap.group, gap.kind), gap)

    def add(
        self, data: Any, locate: Callable[[Route], Location], implied: tuple[str, str] = ("", ""), route: Route = ()
    ) -> None:
        """Hold an object or a List. `implied` is the apiVersion and kind of an object that gives none."""
        if not isinstance(data, dict):
            raise PlacerError(f"this is not a Kubernetes object; {SAVE}", locate(route))
        api_version, kind = as_text(data.get("apiVersion")) or implied[0], as_text(data.get("kind")) or implied[1]
        try:
            if "items" in data and (kind.endswith("List") or "kind" not in data):
                inner = self._open_list(data)
                for index, item in enumerate(as_list(data["items"])):
                    self.add(item, locate, inner if inner[1] else implied, (*route, "items", index))
            elif (api_version, kind) == (RECORD_VERSION, RECORD_KIND):
                self._add_record(data)
            elif kind != "Secret":
                self._hold({**data, "apiVersion": api_version, "kind": kind}, locate, route)
        except FieldError as error:
            subject = str(identify(data, api_version, kind))
            raise PlacerError(error.message, replace(locate((*route, *error.route)), subject=subject)) from None

    def _open_list(self, data: Object) -> tuple[str, str]:
        """Return the apiVersion and kind of a List's items. Even an empty PodList says that pods were listed."""
        identity = identify(data)
        if not identity.kind:
            # kubectl prints the kind after the items.
            raise FieldError(f"this List has no kind, so it was probably cut short; {SAVE}")
        require_whole(data, SAVE)
        if not isinstance(data["items"], list | None):
            raise wrong_type(("items",), data["items"], list)
        if kind := identity.kind.removesuffix("List"):
            self._kinds.setdefault((identity.group, kind), {})
        return (identity.api_version if kind else ""), kind

    def _hold(self, data: Object, locate: Callable[[Route], Location], route: Route) -> None:
        group, kind, key = data["apiVersion"].rpartition("/")[0], data["kind"], _key(data)
        if (group, kind) == ("", "Pod"):
            _require_map(data, "spec")
            data = self._pods.slim(data)
        elif is_node(group, kind, data):
            node, kind = read_node(data), "Node"
            self._nodes[node.name] = node
            self.nodes_read += 1
            data = slim_object({**data, "kind": kind})
        else:
            data = slim_object(data)
        where = locate(route)
        # JSON is not read line by line, and the pods of a large dump are too many to walk.
        found = unmodelled_in(data) if kind != "Pod" and locate((*route, "metadata")).line != where.line else ()
        lines = {each.route: locate((*route, *each.route)).line for each in found}
        self._kinds.setdefault((group, kind), {})[key] = SavedObject(data, where.file, where.line, lines or _NO_LINES)

    def _add_record(self, record: Object) -> None:
        self._saved_at = as_text(get(record, ("metadata", "creationTimestamp")))
        for each in map(as_map, as_list(record.get("listed"))):
            self._kinds.setdefault((as_text(each.get("group")), as_text(each.get("kind"))), {})
        for each in map(as_map, as_list(record.get("unlisted"))):
            self.add_gap(Gap(*(as_text(each.get(key)) for key in Gap._fields)))


def _require_map(data: Object, key: str) -> None:
    if not isinstance(data.get(key), dict):
        raise wrong_type((key,), data.get(key), dict)


def _key(data: Object) -> tuple[str, str]:
    if not data["kind"]:
        raise FieldError(f"this item has no kind; {SAVE}")
    if data["kind"] == "Status":
        raise FieldError(f"this is an error from the API server; {SAVE}")
    _require_map(data, "metadata")
    name = as_text(data["metadata"].get("name"))
    if not name:
        raise FieldError(f"has no metadata.name, so it is not from a cluster; {SAVE}")
    return as_text(data["metadata"].get("namespace")), name


def read(paths: Sequence[str], nodes: str | None) -> Cluster:
    """Read each path: `-`, a file, a folder or an archive. Later objects replace earlier ones."""
    builder = ClusterBuilder()
    with _collector_paused():
        for path in paths:
            _read_path(builder, path)
        if nodes is not None:
            before = builder.nodes_read
            _read_path(builder, nodes)
            if builder.nodes_read == before:
                message = "holds no Node; save the output of `kubectl get nodes -o json`"
                raise PlacerError(message, Location(_name(nodes), 1))
    return builder.build()


def _name(path: str) -> str:
    return STDIN if path == "-" else path


def _read_path(builder: ClusterBuilder, path: str) -> None:
    if not _read_files(builder, path):
        raise PlacerError(f"holds no JSON or YAML files; {SAVE}", Location(_name(path)))


def _read_files(builder: ClusterBuilder, path: str) -> int:
    """Return how many files there were."""
    files, is_must_gather = 0, False
    bundles: set[tuple[str, ...]] = set()
    archives: list[Unopened] = []
    failures: list[tuple[tuple[str, ...], PlacerError]] = []
    for member in members(path):
        bundles.update(_bundles_around(member.parts))
        is_must_gather |= _MUST_GATHER in member.parts
        if isinstance(member, Member):
            files += 1
            try:
                _File(builder, member).read()
            except DamagedError:
                raise
            except PlacerError as error:
                failures.append((member.parts, error.with_traceback(None)))
        elif member.problem:
            failures.append((member.parts, PlacerError(member.problem, Location(member.name))))
        else:
            archives.append(member)

    def is_bundled(parts: tuple[str, ...]) -> bool:
        return any(parts[:depth] in bundles for depth in range(len(parts)))

    for parts, failure in failures:
        if not is_bundled(parts):
            raise failure
        _record_failure(builder, parts, failure)
    if is_must_gather:
        message = "a must-gather holds only the namespaces that it gathered, so the pods of others are not counted"
        builder.notes.append(Finding.warning(message, Location(_name(path))))
    # A bundle's own archives hold logs, databases and older copies of its objects.
    return files + sum(_read_files(builder, each.name) for each in archives if not is_bundled(each.parts))


def _bundles_around(parts: tuple[str, ...]) -> Iterator[tuple[str, ...]]:
    """Yield the top folder of any bundle that a path shows. A must-gather's has a folder for each image in it."""
    if _BUNDLE in parts:
        yield parts[: parts.index(_BUNDLE)]
    if _MUST_GATHER in parts:
        yield parts[: parts.index(_MUST_GATHER)][:-1]


@contextmanager
def _collector_paused() -> Iterator[None]:
    """Parsed data has no cycles, and looking for them again and again would double the time."""
    enabled = gc.isenabled()
    gc.disable()
    try:
        yield
    finally:
        if enabled:
            gc.enable()


def _record_failure(builder: ClusterBuilder, parts: tuple[str, ...], failure: PlacerError) -> None:
    """One broken file of a bundle leaves its kind unknown, and the rest usable."""
    if resource := _filed_kind(parts):
        builder.add_gap(Gap(resource.group, resource.kind, str(failure)))
        builder.notes.append(Finding.warning(f"skipped: {failure.message}", failure.where))
    elif set(parts[1:]) & {"custom-resources", _MUST_GATHER, "namespaces"} and not isinstance(failure, _Empty):
        builder.notes.append(Finding(f"skipped: {failure.message}", failure.where))


def _filed_kind(parts: tuple[str, ...]) -> Resource | None:
    """Return the kind that a bundle keeps at a path."""
    top = next((index for index, part in enumerate(parts) if part in _RESOURCE_FOLDERS), None)
    if top is None:
        return None
    names = [part.partition(".")[0].removesuffix("-errors") for part in parts[top + 1 :]]
    if parts[top] == _BUNDLE:
        return _filed_as(names[0])
    # A must-gather has GROUP/KIND/NAME.yaml, NAMESPACE/GROUP/KIND.yaml and NAMESPACE/pods/NAME/NAME.yaml.
    return next(filter(None, map(_filed_as, names[1:3])), None)


def _filed_as(name: str) -> Resource | None:
    return next((each for each in BUILT_IN if name and name in (each.plural, each.alias)), None)


def _unquoted_nodes(data: Any) -> list[Route]:
    """Find the Nodes to read as they are spelled: a handwritten label `1.10` is not `1.1`, nor `yes` `true`."""
    tops: list[Route] = [(index,) for index in range(len(data))] if isinstance(data, list) else [()]
    found = (each for top in tops for each in objects(get(data, top), top))
    return [
        route for route, each, identity in found if is_node(identity.group, identity.kind, each) and not is_quoted(each)
    ]


class _Empty(PlacerError):
    """A file with nothing from a cluster in it."""


class _File:
    """One file on its way into a cluster."""

    def __init__(self, builder: ClusterBuilder, member: Member) -> None:
        self._builder, self._member = builder, member
        self._filed = _filed_kind(member.parts)
        # The objects of an older support bundle are in bare arrays, and only the file's name gives their kind.
        self._implied = (self._filed.api_version, self._filed.kind) if self._filed else ("", "")
        self._is_empty = True

    def read(self) -> None:
        member = self._member
        if _BUNDLE in member.parts and member.parts[-1].endswith("-errors.json"):
            self._read_errors()
            return
        head = member.stream.peek(1)
        encoding = json.detect_encoding(head)
        if _JSON_START.match(head.decode(encoding, "replace")):
            blocks = codecs.iterdecode(self._blocks(), encoding, "replace")
            self._read_json(JsonStream(member.name, blocks))
        else:
            self._read_yaml(disk.read_stream(member.name, member.stream))
        # A bundle writes `null` or `[]` for a namespace with none of a kind.
        if self._is_empty and not (self._filed and head.strip() in (b"null", b"[]")):
            raise _Empty(f"holds no Kubernetes objects; {SAVE}", Location(member.name))

    def _blocks(self) -> Iterator[bytes]:
        """A small file can unpack to any size, so only plain JSON is read without a limit."""
        size, most = 0, limits.stream_bytes()
        while block := self._member.stream.read(_BLOCK):
            size += len(block)
            if self._member.is_compressed and size > most:
                raise self._too_large(f"unpacks to more than the limit of {most >> 20} MiB; unpack it first", 1)
            yield block

    def _too_large(self, problem: str, line: int) -> PlacerError:
        setting = f"{limits.STREAM_VARIABLE}={4 * limits.stream_bytes() >> 20}"
        return PlacerError(f"{problem}, or raise the limit with {setting}", Location(self._member.name, line))

    def _read_errors(self) -> None:
        """A support bundle keeps what it was refused in a file beside what it listed."""
        if self._filed and self._member.stream.read(_BLOCK).strip() not in (b"", b"null", b"[]", b"{}"):
            reason = f"the support bundle could not list them all; see {self._member.name}"
            self._builder.add_gap(Gap(self._filed.group, self._filed.kind, reason))

    def _read_json(self, stream: JsonStream) -> None:
        waiting: list[JsonItem] = []
        most = limits.stream_bytes() // _BYTES_FOR_AN_OBJECT
        for number, value in enumerate(stream):
            if number > most:
                raise self._too_large(f"holds more than the limit of {most:,} objects; split it", value.line)
            if value.within is None:
                self._add_items(waiting)
                self._add_document(value.data, self._at(value.line))
            else:
                waiting.append(value)
                # With its keys sorted, a List names the kind of its items only after them.
                if "kind" in value.within or "kind" in as_map(value.data):
                    self._add_items(waiting)
        self._add_items(waiting)
        if rest := stream.rest():
            self._read_yaml(SourceFile(self._member.name, rest))

    def _add_items(self, items: list[JsonItem]) -> None:
        for data, line, within in items:
            listed = as_text(within.get("kind")).removesuffix("List") if within else ""
            implied = (as_text(as_map(within).get("apiVersion")), listed) if listed else self._implied
            self._builder.add(data, self._at(line), implied)
            self._is_empty = False
        items.clear()

    def _at(self, line: int) -> Callable[[Route], Location]:
        return lambda _: Location(self._member.name, line)

    def _read_yaml(self, source: SourceFile) -> None:
        for chunk in chunks(source):
            document = read_chunk(chunk, source)
            if routes := _unquoted_nodes(document.data):
                spelled = read_chunk(chunk, source, spelled=True).data
                for route in routes:
                    get(document.data, route).update(get(spelled, route))
            if isinstance(document.data, list):
                lines = (document.locate((index,)).line for index in range(len(document.data)))
                self._add_items([JsonItem(data, line, {}) for data, line in zip(document.data, lines, strict=True)])
            elif isinstance(document.data, dict):
                self._add_document(document.data, document.locate)

    def _add_document(self, data: dict[str, Any], locate: Callable[[Route], Location]) -> None:
        if data.keys().isdisjoint(("kind", "items", "apiVersion")):
            return
        self._is_empty = False
        # A folder may also hold programs' settings, such as a kustomization, which have a kind and no name.
        if not self._member.parts or self._filed or not data.keys().isdisjoint(("metadata", "items")):
            self._builder.add(data, locate, self._implied)
