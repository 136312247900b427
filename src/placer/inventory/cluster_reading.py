"""Fill a Snapshot from `placer snapshot` or `kubectl get` output, a must-gather or a support bundle."""

from __future__ import annotations

import codecs
import gc
import re
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

from placer import disk
from placer.diagnostics.errors import PlacerError
from placer.diagnostics.locations import Location
from placer.diagnostics.notes import Note
from placer.inventory import documents
from placer.inventory.cluster import Gap, Snapshot
from placer.inventory.cluster_files import STDIN, Member, members
from placer.inventory.cluster_kinds import Resource, filed_as
from placer.inventory.json_stream import JsonStream, Value
from placer.kube.objects import identify, objects
from placer.kube.paths import as_text

_BLOCK = 1 << 20
_JSON_START = re.compile(r'\s*(?:\{\s*["}]|\[)')
_BUNDLE, _MUST_GATHER = "cluster-resources", "cluster-scoped-resources"
_RESOURCE_FOLDERS = (_BUNDLE, _MUST_GATHER, "namespaces")
_SAVE = "save the cluster with `placer snapshot`, or with `kubectl get nodes,pods -A -o json`"


def read_into(snapshot: Snapshot, path: str) -> None:
    """Add everything at one path."""
    found, layouts = 0, set()
    failures: list[tuple[tuple[str, ...], PlacerError]] = []
    with _collector_paused():
        for member in members(path):
            layouts.update({_BUNDLE, _MUST_GATHER}.intersection(member.parts))
            try:
                found += _File(snapshot, member).read()
            except PlacerError as error:
                if not member.parts:
                    raise
                failures.append((member.parts, error))
    if failures and not layouts:
        raise failures[0][1]
    for parts, failure in failures:
        _record_failure(snapshot, parts, failure)
    where = Location(STDIN if path == "-" else path)
    if not found:
        raise PlacerError(f"holds no Kubernetes objects; {_SAVE}", where)
    if _MUST_GATHER in layouts:
        message = "a must-gather holds only the namespaces that it gathered, so the pods of others are not counted"
        snapshot.notes.append(Note(message, where, warning=True))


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


def _record_failure(snapshot: Snapshot, parts: tuple[str, ...], failure: PlacerError) -> None:
    """One broken file of a bundle leaves its kind unknown, and the rest usable."""
    if resource := _filed_kind(parts):
        snapshot.add_gap(Gap(resource.group, resource.kind, str(failure)))
    if not set(parts).isdisjoint(_RESOURCE_FOLDERS):
        snapshot.notes.append(Note(f"skipped: {failure.message}", failure.where, warning=True))


def _filed_kind(parts: tuple[str, ...]) -> Resource | None:
    """Return the kind that a bundle keeps at a path."""
    top = next((index for index, part in enumerate(parts) if part in _RESOURCE_FOLDERS), None)
    if top is None:
        return None
    names = [part.partition(".")[0].removesuffix("-errors") for part in parts[top + 1 :]]
    if parts[top] == _BUNDLE:
        return filed_as(names[0])
    # A must-gather has GROUP/KIND/NAME.yaml, NAMESPACE/GROUP/KIND.yaml and NAMESPACE/pods/NAME/NAME.yaml.
    return next(filter(None, map(filed_as, names[1:3])), None)


class _File:
    """One file on its way into a snapshot."""

    def __init__(self, snapshot: Snapshot, member: Member) -> None:
        self._snapshot, self._member = snapshot, member
        self._filed = _filed_kind(member.parts)
        self._found = 0

    def read(self) -> int:
        """Return how many objects and Lists the file held."""
        member = self._member
        if _BUNDLE in member.parts and member.parts[-1].endswith("-errors.json"):
            self._read_errors()
            return 0
        head = member.stream.peek(1)
        encoding = "utf-16" if head.startswith((codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE)) else "utf-8-sig"
        if _JSON_START.match(head.decode(encoding, "replace")):
            blocks = codecs.iterdecode(iter(lambda: member.stream.read(_BLOCK), b""), encoding, "replace")
            self._read_json(JsonStream(member.name, blocks))
        else:
            self._read_yaml()
        return self._found

    def _read_errors(self) -> None:
        """A support bundle keeps what it was refused in a file beside what it listed."""
        if self._filed and self._member.stream.read(_BLOCK).strip() not in (b"", b"null", b"[]", b"{}"):
            reason = f"the support bundle could not list them all; see {self._member.name}"
            self._snapshot.add_gap(Gap(self._filed.group, self._filed.kind, reason))

    def _read_json(self, stream: JsonStream) -> None:
        waiting: list[Value] = []
        for value in stream:
            if value.within is None:
                for item in waiting:
                    self._add_item(item)
                waiting.clear()
                self._add_document(value.data, value.line)
            elif isinstance(value.data, dict) and "kind" not in value.data and "kind" not in value.within:
                # With its keys sorted, a List names the kind of its items only after them.
                waiting.append(value)
            else:
                self._add_item(value)
        for item in waiting:
            self._add_item(item)

    def _add_item(self, item: Value) -> None:
        data, within = item.data, item.within or {}
        if not isinstance(data, dict):
            if within:
                raise PlacerError(f"this item is not an object; {_SAVE}", Location(self._member.name, item.line))
            return
        api_version, kind = data.get("apiVersion"), data.get("kind")
        if not (isinstance(api_version, str) and isinstance(kind, str)):
            listed = as_text(within.get("kind")).removesuffix("List")
            implied = (as_text(within.get("apiVersion")), listed) if listed else ("", "")
            if self._filed and not listed:
                implied = (self._filed.api_version, self._filed.kind)
            identity = identify(data, *implied)
            api_version, kind = identity.api_version, identity.kind
        if kind.endswith("List"):
            self._add_document(data, item.line)
        elif kind:
            self._add(data, api_version, kind, item.line)
        elif "kind" in within:
            raise PlacerError(f"this item has no kind; {_SAVE}", Location(self._member.name, item.line))

    def _add_document(self, data: Any, line: int) -> None:
        self._add_list(data, line)
        for found in objects(data):
            self._add(found.data, found.identity.api_version, found.identity.kind, line)

    def _read_yaml(self) -> None:
        source = disk.read_stream(self._member.name, self._member.stream)
        for chunk in documents.chunks(source):
            document = documents.read_chunk(chunk, source)
            self._add_list(document.data, chunk.line)
            for found in documents.objects_in(chunk, document):
                self._add(
                    found.data, found.identity.api_version, found.identity.kind, document.locate(found.route).line
                )

    def _add_list(self, data: Any, line: int) -> None:
        """A PodList says that pods were listed, even when it is empty."""
        if not (isinstance(data, dict) and "items" in data and (identity := identify(data)).kind.endswith("List")):
            return
        if isinstance(metadata := data.get("metadata"), dict) and metadata.get("continue"):
            raise PlacerError(f"this List is only the first page; {_SAVE}", Location(self._member.name, line))
        self._found += 1
        if kind := identity.kind.removesuffix("List"):
            self._snapshot.add_listed(identity.group, kind)

    def _add(self, data: dict[str, Any], api_version: str, kind: str, line: int) -> None:
        if kind == "Status" and not self._member.parts:
            raise PlacerError(f"this is an error from the API server; {_SAVE}", Location(self._member.name, line))
        # A bundle also holds discovery documents and programs' settings, which have a kind but no name.
        nameless = self._member.parts and not self._filed and "metadata" not in data
        if not nameless and not (kind.endswith("List") and data.get("items", ()) is None):
            self._snapshot.add(data, api_version, kind, self._member.name, line)
            self._found += 1
