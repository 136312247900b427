"""A file that holds values, and the document in it that is edited."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from typing import Any

from placer.core.errors import FieldError, PlacerError
from placer.core.findings import Finding
from placer.core.locations import Location, Route, dotted
from placer.inventory.inputs import Input, InputDocument
from placer.inventory.repository import Repositories, Repository
from placer.kube.objects import identify
from placer.kube.paths import get
from placer.sources.helm.expansion import release_object
from placer.sources.helm.release import Unreadable, is_encrypted, typed_at, values_in_text
from placer.sources.helm.values import (
    Values,
    overlaid,
    starts_empty,
)
from placer.yamltext.source_file import Chunk, SourceFile


class ValuesFile(Input, frozen=True, kw_only=True, eq=False):
    """An input of which one document is edited. That of a file with only comments, or nothing, is empty."""

    chunk: Chunk
    root: Route
    """Where the values are in that document; they may be a string there."""
    values: Values
    above: Values
    """The values in the documents after it. Helm 4 merges them over it, and Helm 3 ignores them."""

    def pieces(self) -> Iterator[InputDocument]:
        yield InputDocument(self, self.chunk)

    def notes(self) -> list[Finding]:
        """Return what the user should know of the file."""
        message = "Helm 3 reads only the first document of a values file, so placer edits that one"
        return [Finding(message, Location(self.source.name, self.chunk.line))] if self.above else []


def open_values(source: SourceFile, places: Sequence[Route] = ()) -> ValuesFile:
    """Choose the document to edit. Among Kubernetes objects, that is the one which has the `places`."""
    whole = Input(source=source)
    pieces = list(whole.pieces()) or [InputDocument(whole, Chunk("", len(source.content), 1))]
    filled = [piece for piece in pieces if piece.document.data is not None]
    for piece in filled:
        if not isinstance(piece.document.data, dict):
            raise PlacerError("a values file is a map of `key: value` lines", piece.document.locate(()))
    if len(filled) > 1 and all(map(_is_object, filled)):
        filled = [_holder(filled, places)]
    piece, *later = filled or pieces[-1:]
    data = piece.document.data or {}
    try:
        if is_encrypted(data):
            raise FieldError("it is encrypted with SOPS, so any edit would spoil it; write to a second values file")
        root = _root(data, places, Repositories().of(source.name))
        text = get(data, root)
        values = values_in_text(text, root) if isinstance(text, str) else typed_at(data, root, dict)
    except FieldError as error:
        error.where = piece.document.locate(error.route)
        raise
    except Unreadable as why:
        raise PlacerError(f"{why.problem}; {why.advice}", piece.document.locate(root)) from None
    if starts_empty(source) and not (filled and _is_object(piece)):
        message = "its first document is empty, and Helm 3 reads no other; remove the first `---`"
        raise PlacerError(message, Location(source.name, 1))
    above = overlaid(*(each.document.data for each in later))
    return ValuesFile(source=source, chunk=piece.chunk, root=root, values=values, above=above)


def _is_object(piece: InputDocument) -> bool:
    identity = identify(piece.document.data)
    return bool(identity.api_version and identity.kind)


def _holder(pieces: list[InputDocument], places: Sequence[Route]) -> InputDocument:
    having = [piece for piece in pieces if any(at and get(piece.document.data, at) is not None for at in places)]
    found = having or [piece for piece in pieces if _roots(piece.document.data)]
    if len(found) == 1:
        return found[0]
    if not found:
        problem = "none of the objects in this file is a release, or has the path to write at; check the path"
        raise PlacerError(problem, pieces[0].document.locate(()))
    lines = " and ".join(str(piece.document.locate(()).line) for piece in found[:2])
    advice = "use `placer apply`, which places each release by its own chart"
    raise PlacerError(f"the objects on lines {lines} both hold values; {advice}", found[1].document.locate(()))


def _roots(data: dict[str, Any]) -> list[Route]:
    record = release_object(data, identify(data))
    return record.values_routes() if record else []


def _root(data: dict[str, Any], places: Sequence[Route], repository: Repository) -> Route:
    record = release_object(data, identify(data))
    if record is None or not (roots := record.values_routes()):
        return ()
    root, *others = roots
    if others:
        raise FieldError("it has several charts; use `placer apply`, which places each by its own", others[0])
    for at in places:
        if at[:1] == ("spec",) and at[: len(root)] != root:
            if not record.is_meant_for_values(at):
                return ()
            raise FieldError(f"its values are at {dotted(root)}, not {dotted(at)}; write there", root)
    record.require_chart(root, repository)
    return root
