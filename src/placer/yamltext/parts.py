"""Cut a large document into one small document for each item of a list at its top level.

A part is an item's own text inside a made-up frame, which gives it the key and the depth that it
has in the whole. It is read and edited like any other document.
"""

from __future__ import annotations

import json
import re
from collections.abc import Iterator, Mapping
from typing import Any

from placer.core.errors import PlacerError
from placer.core.locations import Location
from placer.yamltext import limits
from placer.yamltext.jsonspans import NotJson, Scanner
from placer.yamltext.layout import has_odd_breaks
from placer.yamltext.read import read, skim
from placer.yamltext.read.libyaml import UnknownAlias
from placer.yamltext.scalars import write
from placer.yamltext.source_file import Chunk, SourceFile, Span, decode, encode
from placer.yamltext.tree import Branch

_FIRST_CONTENT = re.compile(rb"\n( *)(?:(-)(?=\s)|[^\s#])")


class Parts:
    """A document whose list is held as spans."""

    def __init__(self, key: str, *, rest: Chunk, data: dict[str, Any], is_json: bool) -> None:
        self.rest = rest
        """The document with the list left empty. It is sound, and not for editing."""
        self.data = data
        """What `rest` holds."""
        self.spans: list[Span] = []
        """One for each item, or for each run of items that cannot be read apart."""
        self._key, self._is_json = key, is_json

    def chunks(self, source: SourceFile, fields: Mapping[str, str], comment: str = "") -> Iterator[Chunk]:
        """Yield the parts. The frame of each has `fields`, and in YAML starts with the lines of `comment`."""
        if self._is_json:
            opening, closing = json.dumps({**fields, self._key: []}).removesuffix("]}"), "]}"
        else:
            lines = [f"{name}: {write(value)}\n" for name, value in fields.items()]
            opening, closing = f"{comment}{''.join(lines)}{self._key}:\n", ""
        content, line, counted = source.content, self.rest.line - opening.count("\n"), self.rest.offset
        for start, end in self.spans:
            line, counted = line + content.count(b"\n", counted, start), start
            yield Chunk(opening + decode(content[start:end]) + closing, start - len(encode(opening)), line)


def split(source: SourceFile, span: Span, key: str) -> Parts | None:
    """Return the parts of a document, or None if it has to be read whole.

    A document that is too large for that is refused here if its list has a fault, to say where.
    """
    try:
        is_json = Scanner(source.content, *span).peek() == b"{"
        return _split_json(source, span, key) if is_json else _split_yaml(source, span, key)
    except PlacerError:
        if span.size > limits.DOCUMENT_BYTES:
            raise
        return None


def _frame(source: SourceFile, whole: Span, inside: Span, key: str, *, is_json: bool) -> Parts | None:
    """Read what lies around a list. None: it is no plain map that has the list at that place."""
    if whole.size - inside.size > limits.DOCUMENT_BYTES:
        return None
    head, tail = decode(source.content[whole.start : inside.start]), decode(source.content[inside.end : whole.end])
    rest = Chunk(head + ("[]" if is_json else " []\n") + tail, whole.start, source.line_at(whole.start))
    try:
        document = read(rest.text, Location())
    except PlacerError:
        return None
    root = document.root
    if not isinstance(root, Branch) or not root.is_map or document.shares or document.duplicates:
        return None
    is_there = any(name.value == key and 0 <= value.start - len(head) <= 1 for name, value in root.pairs())
    if not is_there or document.ignored_from is not None or document.is_json is not is_json:
        return None
    return Parts(key, rest=rest, data=root.value, is_json=is_json)


def _split_json(source: SourceFile, span: Span, key: str) -> Parts | None:
    scanner, wanted = Scanner(source.content, *span), json.dumps(key).encode()
    inside, items = None, []
    try:
        for name in scanner.entries():
            if name != wanted or inside or scanner.peek() != b"[":
                scanner.skip()
                continue
            opening = scanner.position
            for _ in scanner.entries():
                start = scanner.position
                scanner.skip()
                items.append(Span(start, scanner.position))
            inside = Span(opening, scanner.position)
    except NotJson as error:
        if not items:
            return None
        where = Location(source.name, source.line_at(error.position))
        raise PlacerError("not valid JSON; check that it is whole, and the quotes and brackets here", where) from None
    if parts := inside and _frame(source, span, inside, key, is_json=True):
        parts.spans = items
    return parts


def _split_yaml(source: SourceFile, span: Span, key: str) -> Parts | None:
    content = source.content
    entry = re.compile(rb"(?m)^(%s:)(?:[ \t]+(?:#[^\r\n]*)?)?\r?$" % re.escape(key.encode())).search(content, *span)
    first = entry and _FIRST_CONTENT.search(content, entry.end(), span.end)
    if not (entry and first and first[2]) or has_odd_breaks(decode(content[entry.start() : first.end()])):
        return None
    starts, end, indent = [entry.end() + 1], span.end, len(first[1])
    shallow = re.compile(rb"\n(?! {%d})( *)(?:(-)(?=\s|\Z)|[^\s#])" % (indent + 1))
    for line in shallow.finditer(content, first.end(), span.end):
        if not line[2] or len(line[1]) < indent:
            end = line.start() + 1
            break
        starts.append(line.start() + 1)
    if parts := _frame(source, span, Span(entry.end(1), end), key, is_json=False):
        parts.spans = _Runs(source, key).of(list(map(Span, starts, [*starts[1:], end])))
    return parts


class _Runs:
    """Joins the items that cannot be read apart.

    An item was found by its indentation alone. If it holds an alias to another item, or a quote
    goes on past it, then it does not parse by itself; and if all do, the cuts were right.
    """

    def __init__(self, source: SourceFile, key: str) -> None:
        self._source, self._key = source, key

    def of(self, items: list[Span]) -> list[Span]:
        runs: list[Span] = []
        index = 0
        while index < len(items):
            run, index = items[index], index + 1
            while run.size <= limits.DOCUMENT_BYTES and (fault := self._fault(run)):
                # Doubling the run each time keeps the work in proportion to the text.
                start, end = run
                while isinstance(fault, UnknownAlias) and runs and run.start - start < run.size:
                    start = runs.pop().start
                while index < len(items) and end - run.end < max(run.size, run.start - start):
                    end, index = items[index].end, index + 1
                if run == (start, end) or end - start > limits.DOCUMENT_BYTES:
                    raise self._located(fault, run)
                run = Span(start, end)
            runs.append(run)
        return runs

    def _located(self, fault: PlacerError, run: Span) -> PlacerError:
        where = Location(self._source.name, self._source.line_at(run.start) + fault.where.line)
        if isinstance(fault, UnknownAlias):
            message = "this alias has no anchor in the items near it, and the list is too large to read whole"
            return PlacerError(f"{message}; write the value out", where)
        return PlacerError(fault.message, where)

    def _fault(self, run: Span) -> PlacerError | None:
        """Return why a run cannot be read by itself, with its first line counted as 0."""
        text = f"{self._key}:\n{decode(self._source.content[run.start : run.end])}"
        if not has_odd_breaks(text) and skim.is_sound(encode(text)):
            return None
        try:
            document = read(text, Location(line=-1))
        except PlacerError as error:
            return error.with_traceback(None)
        if isinstance(document.root, Branch) and len(document.root.children) == 2 and document.ignored_from is None:
            return None
        return PlacerError("an unusual line break ends the list inside this item; use line feeds")
