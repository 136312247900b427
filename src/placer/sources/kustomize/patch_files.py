"""The text of a patch, in a file of its own or in a string, and how changes get back into it."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from functools import cached_property
from typing import Any

from msgspec import Struct

from placer.core.edits import Edit, Replace
from placer.core.locations import Location, Route
from placer.inventory.files import is_generated
from placer.inventory.inputs import InputDocument, pieces_of
from placer.inventory.kustomization_file import spelling
from placer.kube.paths import as_map, get
from placer.sources.helm.differences import edits_between
from placer.yamltext.edit import edit, in_source
from placer.yamltext.source_file import SourceFile, Splice, decode


class SourcePosition(Struct, frozen=True):
    """A value in a document."""

    piece: InputDocument
    route: Route = ()
    any_case: bool = False
    """Whether the keys inside it may be spelled in any case."""

    @property
    def value(self) -> Any:
        """What is written there."""
        return get(self.piece.document.data, self.route)

    @property
    def where(self) -> Location:
        """Its file and line."""
        return self.piece.document.locate(self.route)

    def at(self, *steps: str | int) -> SourcePosition:
        """Return a position inside this one."""
        route = self.route
        for step in steps:
            around = as_map(get(self.piece.document.data, route)) if self.any_case else {}
            route += (spelling(step, around) if isinstance(step, str) else step,)
        return SourcePosition(self.piece, route, self.any_case)


class PatchText(Struct, eq=False, dict=True):
    """One or more patches as YAML or JSON. It is read when it is first needed."""

    read: Callable[[], SourceFile]
    file: str
    """The real path of the file that it is written in; empty if no edit there could change it."""
    holder: SourcePosition | None = None
    """The string that it is, if it is not a whole file."""

    @classmethod
    def of_string(cls, text: str, holder: SourcePosition, file: str) -> PatchText:
        """Wrap an inline patch. Something else may have changed the string since it was written."""
        source = SourceFile.of_text(holder.where.file, text)
        return cls(lambda: source, file=file if holder.value == text else "", holder=holder)

    @cached_property
    def source(self) -> SourceFile:
        """Its own text."""
        return self.read()

    @cached_property
    def pieces(self) -> list[InputDocument]:
        """Its documents."""
        return pieces_of(self.source)

    @cached_property
    def patches(self) -> list[Any]:
        """The data of each document."""
        return [piece.document.data for piece in self.pieces]

    @property
    def is_editable(self) -> bool:
        """False too if SOPS has encrypted it, since its checksum covers every value, or if it is generated."""
        if is_generated(self.holder.piece.given.source if self.holder else self.source):
            return False
        around = [self.holder.piece.document.data] if self.holder else []
        return bool(self.file) and not any(get(each, ("sops",)) for each in [*self.patches, *around])

    def locate(self, index: int, route: Route = ()) -> Location:
        """Return where a route in one of its patches is."""
        return self.holder.where if self.holder else self.pieces[index].document.locate(route)

    def splices(self, patches: Sequence[Any]) -> Iterator[Splice]:
        """Yield the changes to its own text that make it hold other patches."""
        for piece, new in zip(self.pieces, patches, strict=True):
            if edits := list(edits_between(piece.document.data, new)):
                yield from in_source(piece.chunk, edit(piece.document, edits))


def in_order(splices: Iterable[Splice]) -> list[Splice]:
    """Sort the changes to one file. Those at one offset keep their order."""
    return sorted(splices, key=lambda each: each.start)


def written(
    changed: Mapping[PatchText, Sequence[Any]], others: Mapping[InputDocument, Sequence[Edit]]
) -> dict[SourceFile, list[Splice]]:
    """Return the changes to files that give some texts new patches, and make some other edits."""
    splices: dict[SourceFile, list[Splice]] = defaultdict(list)
    strings = defaultdict(list, {piece: list(each) for piece, each in others.items() if each})
    for text, patches in changed.items():
        own = list(text.splices(patches))
        if own and text.holder:
            strings[text.holder.piece].append(Replace(text.holder.route, decode(text.source.edited(own))))
        elif own:
            splices[text.source] += own
    for piece, edits in strings.items():
        splices[piece.given.source] += in_source(piece.chunk, edit(piece.document, edits))
    return splices
