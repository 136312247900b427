"""One input, and the pieces that it is read in."""

from __future__ import annotations

from collections.abc import Collection, Iterator
from enum import Enum, auto
from typing import Any, ClassVar

from placer.diagnostics.locations import Location, Route
from placer.inventory import documents
from placer.kube.objects import Found, Identity, objects
from placer.kube.paths import as_text, get
from placer.records import NamedTuple, cached_property, dataclass
from placer.yamltext.read import skim
from placer.yamltext.source import Chunk, Source
from placer.yamltext.tree import Document, Leaf

_HELM_4_TEMPLATE = ("metadata", "annotations", "postrenderer.helm.sh/postrender-filename")


class Use(Enum):
    """What a file is for, going by its surroundings."""

    MANIFEST = auto()
    PATCH = auto()
    """A kustomization lists it as a patch."""
    CHART_TEMPLATE = auto()
    OTHER = auto()
    """It is no manifest, so it need not even be valid YAML."""


class Home(NamedTuple):
    """A namespace that objects get from what deploys them."""

    namespace: str = ""
    is_forced: bool = False
    """Whether it replaces their own, as a kustomization's does."""

    def of(self, own: str) -> str:
        """Return the namespace of an object that names `own`; empty if it is not known."""
        return self.namespace if self.is_forced else own or self.namespace


@dataclass(frozen=True, kw_only=True, eq=False)
class Input:
    """A source, and what its surroundings say about it."""

    source: Source
    use: Use = Use.MANIFEST
    is_found: bool = False
    """It came from searching a folder, and was not asked for by name."""
    namespace: str = ""
    """The namespace that its surroundings give to objects that name none."""
    data: Any = None
    """Its one document, if it came as data and has no text."""

    is_arranged: ClassVar[bool] = False
    """Whether kustomizations have a say in it. Only then is the code for them loaded."""

    @classmethod
    def of_data(cls, data: Any, name: str = "") -> Input:
        """Wrap an object or a List that has no text."""
        return cls(source=Source(name, b""), data=data)

    def namespace_of(self, own: str) -> str:
        """Return the namespace that one of its objects goes into, given its own; empty if that is not known."""
        return own or self.namespace

    @property
    def is_opaque(self) -> bool:
        """Whether it is not to be parsed."""
        return self.use in (Use.CHART_TEMPLATE, Use.OTHER)

    def pieces(self) -> Iterator[Piece]:
        """Yield its documents, none of them read yet."""
        if self.data is not None:
            document = Document("", Location(self.source.name))
            document.root = Leaf(0, 0, self.data, "", None)
            yield Piece(self, Chunk("", 0, 0), document)
        elif not self.is_opaque:
            yield from (Piece(self, chunk) for chunk in documents.chunks(self.source))


class Piece:
    """One document of an input. It is read when it is first needed."""

    def __init__(self, given: Input, chunk: Chunk, document: Document | None = None) -> None:
        self.given = given
        self.chunk = chunk
        self._document = document

    @property
    def document(self) -> Document:
        """Its data and spans."""
        if self._document is None:
            self._document = documents.read_chunk(self.chunk, self.given.source)
        return self._document

    @cached_property
    def sole_kind(self) -> Identity | None:
        """Its apiVersion and kind, if a glance shows that it is one object."""
        return documents.sole_kind(self.chunk)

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

    def objects(self) -> Iterator[Found]:
        """Yield the Kubernetes objects in it."""
        return objects(self.document.data)

    def locate(self, found: Found, route: Route = ()) -> Location:
        """Return where a route in one of its objects is, with the object's name and chart template."""
        where = self.document.locate(found.route + route)
        return Location(where.file, where.line, str(found.identity), self.template(found))

    def template(self, found: Found) -> str:
        """Return the chart template that one of its objects came from, if Helm says."""
        return as_text(get(found.data, _HELM_4_TEMPLATE)) or self.document.where.template
