"""Parse one document the way that kubectl does."""

from __future__ import annotations

import re
from collections.abc import Iterator

from placer.core.errors import PlacerError
from placer.core.locations import Location
from placer.yamltext.read.plain import read_plain
from placer.yamltext.source_file import SourceFile
from placer.yamltext.tree import Document, YamlNode

_JSON_START = re.compile(r"\s*[{\[]")


def read(text: str, where: Location, *, spelled: bool = False) -> Document:
    """Read one document. With `spelled`, numbers and booleans stay the text that was written."""
    if _JSON_START.match(text):
        from placer.yamltext.read.jsontree import read_json

        document = Document(text, where)
        if read_json(document, spelled=spelled):
            return document
    elif not spelled and (root := read_plain(text, read_part)):
        return Document(text, where, root)
    return parse(text, where, spelled=spelled)


def read_part(text: str) -> YamlNode | None:
    """Read an entry for the short cut; None if it is unsound, or shares or repeats anything."""
    try:
        part = parse(text, Location())
    except PlacerError:
        return None
    return None if part.shares or part.duplicates or part.ignored_from else part.root


def documents(source: SourceFile, *, spelled: bool = False) -> Iterator[Document]:
    """Read every document of a source that is not empty."""
    for span in source.spans():
        source.check_size(span)
        chunk = source.chunk(span)
        document = read(chunk.text, Location(source.name, chunk.line), spelled=spelled)
        if document.data is not None:
            yield document


def parse(text: str, where: Location, *, spelled: bool = False) -> Document:
    """Read one document with libyaml alone."""
    # Loading it takes longer than reading a small file does, and most never need it.
    from placer.yamltext.read import libyaml

    return libyaml.parse(text, where, spelled=spelled)
