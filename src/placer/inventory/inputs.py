"""One input, and the documents that it is read in."""

from __future__ import annotations

import re
from codecs import BOM_UTF8
from collections.abc import Collection, Iterator, Sequence
from enum import Enum, auto
from functools import cached_property
from typing import TYPE_CHECKING, Any, NamedTuple

from msgspec import Struct, field

from placer.core.locations import Location, ResourceId, Route
from placer.kube.installations import Installation
from placer.kube.objects import KubeObject, objects
from placer.kube.paths import as_text, get
from placer.yamltext import limits
from placer.yamltext.read import read, skim
from placer.yamltext.source_file import Chunk, SourceFile, Span
from placer.yamltext.tree import Document, Leaf

if TYPE_CHECKING:
    from placer.inventory.repository import Repository
    from placer.yamltext.parts import Parts

_HELM = rb"\s*(?:(?:Pulled|Digest): \S+[ \t]*\r?\n)+"
_REPORT = (
    rb"(?:(?!---|apiVersion:|kind:).*\n){0,20}?NAME: +([\w.-]+)(?![\w.-]).*\n"
    rb"(?:.*\n){0,3}?NAMESPACE: +([\w.-]+)(?![\w.-]).*\n(?:.*\n){0,3}?STATUS: "
)
_HOOKS, _MANIFEST, _NOTES = (rb"(?m)^%b:[ \t]*\r?\n" % each for each in (b"HOOKS", b"MANIFEST", b"NOTES"))
_APPLICATION = b"=== APPLICATION ==="
_REQUEST = rb"(?m)^=== SCHEDULER REQUEST ===[ \t]*\r?\n"
HELM_3_TEMPLATE = re.compile(r"\s*# Source: ([^\r\n]+)")
MAKES_PODS = re.compile(
    rb"containers:|nodeSelector|tolerations|kind: *(?:Deployment|StatefulSet|DaemonSet|Job|CronJob|Pod)\b"
)
"""What a chart's template has if it makes pods."""
_JSON_OBJECT = rb"\s*\{"
_ITEMS_OR_OTHER_KIND = rb"\n(?:items:|kind: \w+(?<!List)\r?\n)"
LARGE_LIST = 64 << 10
"""A smaller List is read faster whole."""
_HELM_4_TEMPLATE = ("metadata", "annotations", "postrenderer.helm.sh/postrender-filename")


class Aside(Struct, frozen=True):
    """Text that a program prints around its objects: where it is in the source's content, and what it is."""

    start: int
    end: int
    what: str


def _head(source: SourceFile) -> tuple[int, bytes]:
    start = len(BOM_UTF8) if source.content.startswith(BOM_UTF8) else 0
    return start, source.content[start : start + 4096]


def printed_release(source: SourceFile) -> Installation | None:
    """Return the release that a source is Helm's report on, as `helm upgrade --dry-run` prints one."""
    head = _head(source)[1]
    found = re.match(_REPORT, head) if b"NAMESPACE: " in head else None
    return Installation(name=found[1].decode(), namespace=found[2].decode()) if found else None


def asides(source: SourceFile) -> list[Aside]:
    """Return the parts of a source that are not YAML, in order."""
    content, (start, head) = source.content, _head(source)
    if printed_release(source) and (manifest := re.search(_MANIFEST, content)):
        hooks = re.compile(_HOOKS).search(content, start, manifest.end())
        notes = re.compile(_NOTES).search(content, manifest.end())
        spans = [(start, hooks.end()), manifest.span()] if hooks else [(start, manifest.end())]
        spans += [(notes.start(), len(content))] if notes else []
        return [Aside(*each, "Helm's text around the objects") for each in spans]
    if head.lstrip().startswith(b"Pulled: ") and (found := re.match(_HELM, head)):
        return [Aside(start, start + found.end(), "Helm's `Pulled:` and `Digest:` lines")]
    if b"\n" + _APPLICATION in b"\n" + head and (found := re.search(_REQUEST, content)):
        return [Aside(start, found.end(), "TorchX's text before the scheduler request")]
    return []


def _spans(source: SourceFile) -> Iterator[Span]:
    start = 0
    for index, aside in enumerate(asides(source)):
        yield from source.spans(start, aside.start) if index else ()
        start = aside.end
    yield from source.spans(start)


def chunks(source: SourceFile, lists: dict[Span, Parts | None] | None = None) -> Iterator[Chunk]:
    """Yield the documents of a source, without its asides.

    A large List comes as that List without its items, and then as a List of one for each item.
    """
    lists = {} if lists is None else lists
    if len(source.content) > limits.DOCUMENT_BYTES:
        # What is too large is refused before any time goes into the documents ahead of it.
        for span in _spans(source):
            if span.size > limits.DOCUMENT_BYTES and not _parts(source, span, lists):
                source.check_size(span)
    for span in _spans(source):
        if span.size > LARGE_LIST and (parts := _parts(source, span, lists)):
            yield parts.rest
            comment = HELM_3_TEMPLATE.match(parts.rest.text)
            fields = {key: as_text(parts.data.get(key)) for key in ("apiVersion", "kind")}
            yield from parts.chunks(source, fields, f"# Source: {comment[1].splitlines()[0]}\n" if comment else "")
        else:
            yield source.chunk(span)


def _parts(source: SourceFile, span: Span, known: dict[Span, Parts | None]) -> Parts | None:
    """Return the items of a document that is a List and can be read an item at a time."""
    if span not in known:
        known[span] = _split(source, span) if _may_be_list(source.content, span) else None
    return known[span]


def _may_be_list(content: bytes, span: Span) -> bool:
    """Tell most large documents, such as CRDs, from a List at a glance."""
    if content.startswith(b"items:", span.start) or re.compile(_JSON_OBJECT).match(content, *span):
        return True
    first = re.compile(_ITEMS_OR_OTHER_KIND).search(content, *span)
    return first is not None and first[0] == b"\nitems:"


def _split(source: SourceFile, span: Span) -> Parts | None:
    from placer.yamltext.parts import split

    parts = split(source, span, "items")
    if parts is None or not as_text(parts.data.get("kind")).endswith("List"):
        return None
    for item in parts.spans:
        source.check_size(item, "this item of a List", "make it smaller")
    return parts


def read_all(source: SourceFile, *, spelled: bool = False) -> Iterator[Document]:
    """Read each document that is not empty."""
    for chunk in chunks(source):
        document = read_chunk(chunk, source, spelled=spelled)
        if document.data is not None:
            yield document


def read_chunk(chunk: Chunk, source: SourceFile, *, spelled: bool = False) -> Document:
    """Read one document. With `spelled`, numbers and booleans stay the text that was written."""
    comment = HELM_3_TEMPLATE.match(chunk.text)
    where = Location(source.name, chunk.line, template=comment[1].strip() if comment else "")
    return read(chunk.text, where, spelled=spelled)


def sole_kind(chunk: Chunk) -> ResourceId | None:
    """Return the apiVersion and kind of a document that is surely one object, without reading it."""
    keys = skim.top_level(chunk.text) or {}
    api_version, kind = keys.get("apiVersion"), keys.get("kind")
    if not (api_version and kind) or kind.endswith(("List", "Template")) or "items" in keys:
        return None
    return ResourceId(api_version, kind)


class FileRole(Enum):
    """What a file is for, going by its surroundings."""

    MANIFEST = auto()
    PATCH = auto()
    """A kustomization lists it as a patch."""
    CHART_TEMPLATE = auto()
    OTHER = auto()
    """It is no manifest, so it need not even be valid YAML."""


class TargetNamespace(Struct, frozen=True):
    """A namespace that objects get from what deploys them."""

    namespace: str = ""
    is_forced: bool = False
    """Whether it replaces their own, as a kustomization's does."""

    def of(self, own: str) -> str:
        """Return the namespace of an object that names `own`; empty if it is not known."""
        return self.namespace if self.is_forced else own or self.namespace


class Referent(NamedTuple):
    """An object that another refers to, as it is deployed."""

    data: dict[str, Any]
    where: Location
    files: Sequence[str]
    """Those that it is made from."""


class Surroundings:
    """What is deployed together with an input. This one knows of nothing."""

    def filled(self, obj: dict[str, Any]) -> dict[str, Any]:
        """Return an object with the variables that are known filled in."""
        return obj

    def is_for_another(self, _file: str, /) -> bool:
        """Whether a file is deployed only with other builds of the same input."""
        return False

    def find(self, _group: str, _kind: str, _name: str, _namespace: str, /) -> Referent | None:
        """Return an object of the same build, or else of the same cluster."""
        return None


class Input(Struct, frozen=True, kw_only=True, eq=False):
    """A source, and what its surroundings say about it."""

    source: SourceFile
    use: FileRole = FileRole.MANIFEST
    is_found: bool = False
    """It came from searching a folder, and was not asked for by name."""
    namespace: str = ""
    """The namespace that its surroundings give to objects that name none."""
    installation: Installation | None = None
    """The release that its objects are all of, if it says so."""
    data: Any = None
    """Its one document, if it came as data and has no text."""
    is_running: bool = False
    """Whether its objects are a cluster's own, so that there is no file to edit."""
    repository: Repository | None = None
    """The repository that its file is in."""
    opened_by: str = ""
    """The registered name of the workload source that has a say in all of its objects, if one has."""
    lists: dict[Span, Parts | None] = field(default_factory=dict)
    """Its large Lists. It may be gone through several times, and each is split only once."""

    @classmethod
    def of_file(cls, source: SourceFile, **known: Any) -> Input:
        """Wrap a file or a stream that the user gave."""
        release = printed_release(source)
        return cls(source=source, installation=release, namespace=release.namespace if release else "", **known)

    @classmethod
    def of_data(cls, data: Any, name: str = "") -> Input:
        """Wrap an object or a List that has no text."""
        return cls(source=SourceFile(name, b""), data=data)

    @property
    def is_judged_as_built(self) -> bool:
        """Whether its releases are deployed only as some builds make them, which are judged in its place."""
        return False

    def surroundings(self) -> Surroundings:
        """Return what is deployed together with it."""
        return Surroundings()

    def namespace_of(self, own: str) -> str:
        """Return the namespace that one of its objects goes into, given its own; empty if that is not known."""
        return own or self.namespace

    @property
    def is_opaque(self) -> bool:
        """Whether it is not to be parsed."""
        return self.use in (FileRole.CHART_TEMPLATE, FileRole.OTHER)

    def pieces(self) -> Iterator[InputDocument]:
        """Yield its documents, none of them read yet."""
        if self.data is not None:
            document = Document("", Location(self.source.name))
            document.root = Leaf(0, 0, self.data, "", None)
            yield InputDocument(self, Chunk("", 0, 0), document)
        elif not self.is_opaque:
            yield from (InputDocument(self, chunk) for chunk in chunks(self.source, self.lists))


class InputDocument:
    """One document of an input. It is read when it is first needed."""

    def __init__(self, given: Input, chunk: Chunk, document: Document | None = None) -> None:
        self.given = given
        self.chunk = chunk
        self._document = document

    @property
    def document(self) -> Document:
        """Its data and spans."""
        if self._document is None:
            self._document = read_chunk(self.chunk, self.given.source)
        return self._document

    @cached_property
    def sole_kind(self) -> ResourceId | None:
        """Its apiVersion and kind, if a glance shows that it is one object."""
        return sole_kind(self.chunk)

    @property
    def is_sound(self) -> bool:
        """Whether, given a `sole_kind`, it is valid and has nothing that needs a full reading."""
        return skim.is_sound(self.given.source.bytes_of(self.chunk))

    def may_hold(self, kinds: Collection[tuple[str, str]]) -> bool:
        """Whether it may hold an object of one of some groups and kinds. It is not read to find out."""
        if self.given.data is not None:
            return True
        if self._document is None and self.sole_kind:
            return (self.sole_kind.group, self.sole_kind.kind) in kinds
        return any(group in self.chunk.text and kind in self.chunk.text for group, kind in kinds)

    def objects(self) -> Iterator[KubeObject]:
        """Yield the Kubernetes objects in it."""
        return objects(self.document.data)

    def locate(self, found: KubeObject, route: Route = ()) -> Location:
        """Return where a route in one of its objects is, with the object's name and chart template."""
        where = self.document.locate(found.route + route)
        subject = found.identity.path if self.given.is_running else str(found.identity)
        return Location(where.file, where.line, subject, self.template(found))

    def template(self, found: KubeObject) -> str:
        """Return the chart template that one of its objects came from, if Helm says."""
        return as_text(get(found.data, _HELM_4_TEMPLATE)) or self.document.where.template


def pieces_of(source: SourceFile) -> list[InputDocument]:
    """Read the documents of a source that are not empty."""
    return [piece for piece in Input(source=source).pieces() if piece.document.data is not None]
