"""Cut a source into pieces that can be read one at a time, and find the objects in each."""

from __future__ import annotations

import re
from collections.abc import Iterator

from placer.diagnostics.locations import Location
from placer.inventory import preamble
from placer.kube.objects import Found, Identity, objects
from placer.yamltext.read import read, skim
from placer.yamltext.source import Chunk, Source
from placer.yamltext.tree import Document

_HELM_3_TEMPLATE = re.compile(r"\s*# Source: ([^\r\n]+)")


def chunks(source: Source) -> Iterator[Chunk]:
    """Yield the pieces of a source, after any preamble."""
    skipped = preamble.find(source)
    return source.chunks(skipped.end if skipped else 0)


def read_chunk(chunk: Chunk, source: Source, *, spelled: bool = False) -> Document:
    """Read one piece. With `spelled`, numbers and booleans stay the text that was written."""
    comment = _HELM_3_TEMPLATE.match(chunk.text)
    where = Location(source.name, chunk.line, template=comment[1].strip() if comment else "")
    return read(chunk.text, where, spelled=spelled)


def objects_in(chunk: Chunk, document: Document) -> Iterator[Found]:
    """Yield the objects in a piece that has been read."""
    return objects(document.data)


def sole_kind(chunk: Chunk) -> Identity | None:
    """Return the apiVersion and kind of a piece that is surely one object, without reading it."""
    keys = skim.top_level(chunk.text) or {}
    api_version, kind = keys.get("apiVersion"), keys.get("kind")
    if not (api_version and kind) or kind.endswith(("List", "Template")):
        return None
    return Identity(api_version, kind)


def is_sound(chunk: Chunk) -> bool:
    """Whether a piece that has a `sole_kind` is valid, with nothing that needs a full reading."""
    return skim.is_sound(chunk.text)
