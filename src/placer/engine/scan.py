"""Find the objects in some inputs that hold pods, and read no more than that takes."""

from __future__ import annotations

import json
import re
from collections.abc import Callable, Iterator, Sequence
from typing import NamedTuple

from placer.diagnostics.errors import FieldError, PlacerError
from placer.diagnostics.locations import Location, Route
from placer.diagnostics.notes import Note
from placer.diagnostics.spelling import nearest
from placer.inventory import preamble
from placer.kube import kinds
from placer.kube.kinds import Kinds
from placer.kube.objects import Found, Identity, controller, objects
from placer.kube.paths import as_text, get
from placer.kube.workloads import Workload, workloads
from placer.yamltext.read import read, skim
from placer.yamltext.source import Chunk, Source
from placer.yamltext.tree import Document

_KIND = re.compile(r"\nkind: (\w+)")
_HELM_3_TEMPLATE = re.compile(r"\s*# Source: ([^\r\n]+)")
_HELM_4_TEMPLATE = ("metadata", "annotations", "postrenderer.helm.sh/postrender-filename")

Progress = Callable[[int], None]
"""Told how many more bytes have been dealt with."""


class Input(NamedTuple):
    """A source, and what its surroundings say about it."""

    source: Source
    is_patch: bool = False
    """A kustomization lists it as a patch."""
    is_template: bool = False
    """It is under a chart's `templates/`."""
    is_foreign: bool = False
    """It is no manifest, so it need not even be valid YAML."""
    is_found: bool = False
    """It came from searching a folder, and was not asked for by name."""

    @property
    def is_opaque(self) -> bool:
        """Whether it is not to be parsed."""
        return self.is_template or self.is_foreign


class Entry(NamedTuple):
    """An object that holds pods, or seems to."""

    document: Document
    found: Found
    workloads: Sequence[Workload]
    left: str = ""
    """Why it must be left alone."""
    unknown_paths: Sequence[str] = ()
    """For a kind that is not in the table, where its pods seem to be."""

    def locate(self, route: Route = ()) -> Location:
        """Return where a route in the object is, with the object's name and chart template."""
        return _locate(self.document, self.found, route)

    def located(self, error: FieldError) -> PlacerError:
        """Give an error in this object its line."""
        error.where = self.locate(error.route)
        return error


def _locate(document: Document, found: Found, route: Route) -> Location:
    where = document.locate(found.route + route)
    template = as_text(get(found.data, _HELM_4_TEMPLATE)) or where.template
    return where._replace(subject=str(found.identity), template=template)


def unknown_kind(identity: Identity, paths: Sequence[str]) -> tuple[str, str, str]:
    """Return what to say of a kind that is not in the table, what to do, and the line to paste."""
    key = f"{identity.group or 'core'}/{identity.kind}"
    problem = f"{key} seems to hold pods, but placer does not know the kind"
    # Kubernetes' own groups take no custom kinds, so there it can only be a slip.
    groups = {kind: group for group, kind in reversed(list(kinds.BUILT_IN))}
    if identity.group in groups.values() and (meant := nearest(identity.kind, groups)):
        return (
            problem,
            "you may mean",
            f"{{apiVersion: {groups[meant] + '/' if groups[meant] else ''}v1, kind: {meant}}}",
        )
    quoted = ", ".join(json.dumps(path) for path in paths)
    return problem, "add to the profile", f"kinds: {{{key}: [{quoted}]}}"


def duplicate_keys(document: Document) -> Iterator[tuple[str, str, Location]]:
    """Yield the problem, the fix and the place of each key that a document gives twice."""
    for key, first, last in document.duplicates:
        lines = f"on lines {document.line_at(first)} and {document.line_at(last)}"
        yield f"{key!r} is given twice, {lines}, and only the last counts", "merge the two", document.at(last)


class Scanner:
    """Walks the documents of some inputs. Errors are collected so that one run shows them all."""

    def __init__(self, inputs: Sequence[Input], table: Kinds, namespace: str = "") -> None:
        self.inputs = inputs
        self.notes: list[Note] = []
        self.errors: list[PlacerError] = []
        self.manifests: set[str] = set()
        """The names of the sources that hold any object for a cluster."""
        self._table = table
        self._surely_read = {kind for _, kind in kinds.BUILT_IN}
        self._namespace = namespace
        self._names: dict[str, set[tuple[str, str, str]]] = {}

    def entries(self, progress: Progress | None = None) -> Iterator[Entry]:
        """Yield the entries of all inputs."""
        for each in self.inputs:
            for _, entries in self.documents(each, progress):
                yield from entries

    def documents(self, given: Input, progress: Progress | None = None) -> Iterator[tuple[Chunk, list[Entry]]]:
        """Yield each document of one input that has entries."""
        try:
            for chunk in _chunks(given):
                if progress:
                    progress(len(chunk.text))
                if self._is_bystander(chunk.text, given.source):
                    continue
                if entries := self._read(chunk, given):
                    yield chunk, entries
        except PlacerError as error:
            self.errors.append(error)

    def _count(self, source: Source, identity: Identity) -> None:
        if identity.group not in ("kustomize.config.k8s.io", "placer"):
            self.manifests.add(source.name)

    def _is_bystander(self, text: str, source: Source) -> bool:
        """Whether a document surely holds no pod, and is sound without being built."""
        # Most documents are settled by a glance, and a wrong guess here costs only a full reading.
        if (glance := _KIND.search(text)) and glance[1] in self._surely_read:
            return False
        identity = _skim(text)
        if identity is None or identity.kind.endswith(("List", "Template")):
            return False
        if (identity.group, identity.kind) in self._table:
            return False
        if not kinds.holds_no_pods(identity) and any(word in text for word in kinds.POD_WORDS):
            return False
        self._count(source, identity)
        return skim.is_sound(text)

    def _read(self, chunk: Chunk, given: Input) -> list[Entry]:
        document = _document(chunk, given.source)
        if document.ignored_from is not None:
            message = "kubectl ignores what follows `...`, and so does placer; put `---` before it"
            self.notes.append(Note(message, document.at(document.ignored_from), warning=True))
        entries = []
        for found in objects(document.data):
            try:
                if entry := self._entry(document, found, given):
                    entries.append(entry)
            except FieldError as error:
                error.where = _locate(document, found, error.route)
                self.errors.append(error)
        return entries

    def _entry(self, document: Document, found: Found, given: Input) -> Entry | None:
        identity = found.identity
        if not identity.api_version:
            if "metadata" in found.data and kinds.seeming_pod_paths(found.data):
                return Entry(document, found, (), "it has no apiVersion")
            return None
        self._count(given.source, identity)
        sites = self._table.get((identity.group, identity.kind))
        if sites is None:
            paths = [] if kinds.holds_no_pods(identity) or given.is_patch else kinds.seeming_pod_paths(found.data)
            return Entry(document, found, (), unknown_paths=paths) if paths else None
        if given.is_patch:
            return Entry(
                document, found, (), "a kustomization lists it as a patch, where a new list would replace the base's"
            )
        if not identity.namespace and self._namespace:
            identity = identity._replace(namespace=self._namespace)
        pods = list(workloads(found.data, identity, sites))
        if not pods:
            return Entry(document, found, (), "it holds no pod template") if sites else None
        owner = controller(found.data)
        if owner and self._is_present(owner):
            return Entry(document, found, pods, f"its controller, {owner}, is in the same input")
        return Entry(document, found, pods)

    def _is_present(self, owner: Identity) -> bool:
        """Whether an object is in the inputs. They are read again, once for each owning kind."""
        if owner.kind not in self._names:
            names = self._names[owner.kind] = set()
            for given in self.inputs:
                try:
                    for chunk in _chunks(given):
                        skimmed = _skim(chunk.text)
                        if skimmed is None or skimmed.kind.endswith((owner.kind, "List", "Template")):
                            found = objects(_document(chunk, given.source).data)
                            same_kind = (each.identity for each in found if each.identity.kind == owner.kind)
                            names.update((each.group, each.name, each.namespace) for each in same_kind)
                except PlacerError:
                    continue  # The main pass reports it.
        return any((owner.group, owner.name, space) in self._names[owner.kind] for space in (owner.namespace, ""))


def _chunks(given: Input) -> Iterator[Chunk]:
    if given.is_opaque:
        return iter(())
    skipped = preamble.find(given.source)
    return given.source.chunks(skipped.end if skipped else 0)


def _skim(text: str) -> Identity | None:
    keys = skim.top_level(text) or {}
    api_version, kind = keys.get("apiVersion"), keys.get("kind")
    return Identity(api_version, kind) if api_version and kind else None


def _document(chunk: Chunk, source: Source) -> Document:
    comment = _HELM_3_TEMPLATE.match(chunk.text)
    return read(chunk.text, Location(source.name, chunk.line, "", comment[1].strip() if comment else ""))
