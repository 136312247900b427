"""A file's bytes: its encoding, the documents in it, and its text after edits."""

from __future__ import annotations

import json
import re
from collections.abc import Iterator, Sequence
from contextlib import suppress
from typing import NamedTuple

from msgspec import Struct

from placer.core.errors import PlacerError
from placer.core.locations import Location
from placer.yamltext import limits

_LEAD = re.compile(rb"(?:\r?\n?\xef\xbb\xbf)*")
_SEPARATOR = re.compile(rb"(?:\xef\xbb\xbf)*---(?!-)[ \t]*")
_JSON_START = re.compile(rb"\s*[{\[]")
_JSON_JOIN = rb"[}\]]\s*[{\[]"


class Splice(NamedTuple):
    """Replace `start:end` of a source's content."""

    start: int
    end: int
    new: bytes


class Span(NamedTuple):
    """A stretch of a source's content."""

    start: int
    end: int

    @property
    def size(self) -> int:
        """How many bytes it has."""
        return self.end - self.start


class Chunk(Struct, frozen=True):
    """One document's text, and where it starts in its source.

    The text of a list's item starts with a made-up frame, which is counted as if it stood just before the item.
    """

    text: str
    offset: int
    line: int
    span: Span | None = None
    """Where all of it is, unless some of it is made up."""


def encode(text: str) -> bytes:
    """Turn text back into the bytes that it came from, invalid UTF-8 included."""
    return text.encode("utf-8", "surrogateescape")


def decode(content: bytes | memoryview) -> str:
    """Read UTF-8. As in kubectl, a stray Latin-1 byte is no error; `encode` restores it."""
    return str(content, "utf-8", "surrogateescape")


class SourceFile:
    """One file or stream, held as UTF-8.

    It stays in bytes and is decoded a document at a time, since a single emoji would make a
    `str` of the whole take four bytes a character.
    """

    def __init__(self, name: str, raw: bytes) -> None:
        if len(raw) > (most := limits.stream_bytes()):
            advice = f"split it, or raise the limit with {limits.STREAM_VARIABLE}={4 * most >> 20}"
            raise PlacerError(f"larger than the limit of {most >> 20} MiB a stream; {advice}", Location(name, 1))
        self.name = name
        self.raw = raw
        self.encoding = _encoding(raw)
        self.content = raw
        if self.encoding != "utf-8":
            try:
                self.content = raw.decode(self.encoding).encode()
            except UnicodeDecodeError as error:
                line = raw[: error.start].decode(self.encoding, "replace").count("\n") + 1
                message = f"not valid {self.encoding.upper()} text; save it as UTF-8"
                raise PlacerError(message, Location(name, line)) from None
        only_cr = b"\n" not in self.content and b"\r" in self.content
        self._break = b"\r" if only_cr else b"\n"
        self._counted = 0, 1
        """The last offset whose line was asked for, and that line."""

    @classmethod
    def of_text(cls, name: str, text: str) -> SourceFile:
        """Wrap text that is already decoded."""
        try:
            return cls(name, encode(text))
        except UnicodeEncodeError as error:
            where = Location(name, text.count("\n", 0, error.start) + 1)
            raise PlacerError("holds a lone surrogate, which is not text", where) from None

    @property
    def text(self) -> str:
        """The whole content, without its byte order mark."""
        return decode(self.content).lstrip("\ufeff")

    def line_at(self, offset: int) -> int:
        """Return the line that holds an offset."""
        known, line = self._counted
        if known > offset:
            known, line = 0, 1
        line += self.content.count(self._break, known, offset)
        self._counted = offset, line
        return line

    def chunk(self, span: Span) -> Chunk:
        """Return some of the content as text."""
        text = decode(memoryview(self.content)[span.start : span.end])
        return Chunk(text, span.start, self.line_at(span.start), span)

    def bytes_of(self, chunk: Chunk) -> bytes:
        """Return one of its chunks as UTF-8."""
        return self.content[chunk.span.start : chunk.span.end] if chunk.span else encode(chunk.text)

    def chunks(self) -> Iterator[Chunk]:
        """Yield each document, whatever its size."""
        return map(self.chunk, self.spans())

    def check_size(self, span: Span, what: str = "this document", advice: str = "split it") -> None:
        """Refuse a document that is too large to read."""
        if span.size > limits.DOCUMENT_BYTES:
            message = f"{what} is larger than the limit of {limits.DOCUMENT_BYTES >> 20} MiB; {advice}"
            first = re.compile(rb"\S").search(self.content, span.start, span.end)
            raise PlacerError(message, Location(self.name, self.line_at(first.start() if first else span.start)))

    def spans(self, start: int = 0, end: int | None = None) -> Iterator[Span]:
        """Yield where each document between two places lies, split as kubectl and Helm do."""
        content = self.content
        end = len(content) if end is None else end
        if opening := _SEPARATOR.match(content, start, end):
            start = opening.end()
        for found in re.compile(self._break + b"---").finditer(content, start, end):
            if separator := _SEPARATOR.match(content, found.start() + 1):
                yield from self._values(start, found.start() + 1)
                start = separator.end()
        yield from self._values(start, end)

    def _values(self, start: int, end: int) -> Iterator[Span]:
        """Split concatenated JSON, as `jq` prints it; anything else is one document."""
        content = self.content
        if lead := _LEAD.match(content, start, end):
            start = lead.end()
        if _JSON_START.match(content, start, end) and re.compile(_JSON_JOIN).search(content, start, end):
            from placer.yamltext.jsonspans import NotJson, Scanner

            scanner = Scanner(content, start, end)
            with suppress(NotJson):
                scanner.skip()
                while scanner.peek() in (b"{", b"["):
                    yield Span(start, scanner.position)
                    start = scanner.position
                    scanner.skip()
        if end > start:
            yield Span(start, end)

    def pieces(self, splices: Sequence[Splice]) -> Iterator[bytes | memoryview]:
        """Yield the UTF-8 content with the splices, which are in order, made. Nothing is copied."""
        view, position = memoryview(self.content), 0
        for start, end, new in splices:
            yield from (view[position:start], new)
            position = end
        yield view[position:]

    def edited(self, splices: Sequence[Splice]) -> bytes:
        """Return those pieces as one."""
        return b"".join(self.pieces(splices))

    def saved(self, splices: Sequence[Splice]) -> bytes:
        """Return the edited content in the encoding that it came in."""
        if not splices:
            return self.raw
        content = self.edited(splices)
        return content if self.encoding == "utf-8" else content.decode().encode(self.encoding)


def _encoding(raw: bytes) -> str:
    """YAML tells encodings apart as JSON does. The byte order is named, so that an edit is saved in it."""
    name = json.detect_encoding(raw).removesuffix("-sig")
    return f"{name}-{'le' if raw[0] == 0xFF else 'be'}" if name in ("utf-16", "utf-32") else name
