"""Cut a source into pieces that can be read one at a time, and find the objects in each."""

from __future__ import annotations

import re
from collections.abc import Iterator
from typing import TYPE_CHECKING
from weakref import WeakKeyDictionary

from placer.diagnostics.locations import Location
from placer.inventory import preamble
from placer.kube.objects import Identity
from placer.kube.paths import as_text
from placer.yamltext import limits
from placer.yamltext.read import read, skim
from placer.yamltext.source import Chunk, Source, Span
from placer.yamltext.tree import Document

if TYPE_CHECKING:
    from placer.yamltext.parts import Parts

_HELM_3_TEMPLATE = re.compile(r"\s*# Source: ([^\r\n]+)")
_JSON_OBJECT = rb"\s*\{"
_ITEMS_OR_OTHER_KIND = rb"\n(?:items:|kind: \w+(?<!List)\r?\n)"
_LISTS: WeakKeyDictionary[Source, dict[Span, Parts | None]] = WeakKeyDictionary()
"""A source may be gone through several times, and is split only once."""

LARGE_LIST = 64 << 10
"""A smaller List is read faster whole."""


def chunks(source: Source) -> Iterator[Chunk]:
    """Yield the pieces of a source, after any preamble.

    A large List comes as that List without its items, and then as a List of one for each item.
    """
    skipped = preamble.find(source)
    start = skipped.end if skipped else 0
    if len(source.content) > limits.DOCUMENT_BYTES:
        # What is too large is refused before any time goes into the documents ahead of it.
        for span in source.spans(start):
            if span.size > limits.DOCUMENT_BYTES and not _parts(source, span):
                source.check_size(span)
    for span in source.spans(start):
        if span.size > LARGE_LIST and (parts := _parts(source, span)):
            yield parts.rest
            comment = _HELM_3_TEMPLATE.match(parts.rest.text)
            fields = {key: as_text(parts.data.get(key)) for key in ("apiVersion", "kind")}
            yield from parts.chunks(source, fields, f"# Source: {comment[1].splitlines()[0]}\n" if comment else "")
        else:
            yield source.chunk(span)


def _parts(source: Source, span: Span) -> Parts | None:
    """Return the items of a document that is a List and can be read an item at a time."""
    known = _LISTS.setdefault(source, {})
    if span not in known:
        known[span] = _split(source, span) if _may_be_list(source.content, span) else None
    return known[span]


def _may_be_list(content: bytes, span: Span) -> bool:
    """Tell most large documents, such as CRDs, from a List at a glance."""
    if content.startswith(b"items:", span.start) or re.compile(_JSON_OBJECT).match(content, *span):
        return True
    first = re.compile(_ITEMS_OR_OTHER_KIND).search(content, *span)
    return first is not None and first[0] == b"\nitems:"


def _split(source: Source, span: Span) -> Parts | None:
    from placer.yamltext.parts import split

    parts = split(source, span, "items")
    if parts is None or not as_text(parts.data.get("kind")).endswith("List"):
        return None
    for item in parts.spans:
        source.check_size(item, "this item of a List", "make it smaller")
    return parts


def read_all(source: Source, *, spelled: bool = False) -> Iterator[Document]:
    """Read each piece that is not empty."""
    for chunk in chunks(source):
        document = read_chunk(chunk, source, spelled=spelled)
        if document.data is not None:
            yield document


def read_chunk(chunk: Chunk, source: Source, *, spelled: bool = False) -> Document:
    """Read one piece. With `spelled`, numbers and booleans stay the text that was written."""
    comment = _HELM_3_TEMPLATE.match(chunk.text)
    where = Location(source.name, chunk.line, template=comment[1].strip() if comment else "")
    return read(chunk.text, where, spelled=spelled)


def sole_kind(chunk: Chunk) -> Identity | None:
    """Return the apiVersion and kind of a piece that is surely one object, without reading it."""
    keys = skim.top_level(chunk.text) or {}
    api_version, kind = keys.get("apiVersion"), keys.get("kind")
    if not (api_version and kind) or kind.endswith(("List", "Template")) or "items" in keys:
        return None
    return Identity(api_version, kind)
