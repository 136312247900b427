"""Text that other programs print in front of their manifests."""

from __future__ import annotations

import re
from codecs import BOM_UTF8

from placer.records import NamedTuple
from placer.yamltext.source import Source

_HELM = rb"\s*(?:(?:Pulled|Digest): \S+[ \t]*\r?\n)+"
_APPLICATION = b"=== APPLICATION ==="
_REQUEST = rb"(?m)^=== SCHEDULER REQUEST ===[ \t]*\r?\n"


class Preamble(NamedTuple):
    """Where it is in the source's content, and what it is."""

    start: int
    end: int
    what: str


def find(source: Source) -> Preamble | None:
    """Return the preamble that a source starts with, if any."""
    content = source.content
    start = len(BOM_UTF8) if content.startswith(BOM_UTF8) else 0
    head = content[start : start + 4096]
    if head.lstrip().startswith(b"Pulled: ") and (found := re.match(_HELM, head)):
        return Preamble(start, start + found.end(), "Helm's `Pulled:` and `Digest:` lines")
    if b"\n" + _APPLICATION in b"\n" + head and (found := re.search(_REQUEST, content)):
        return Preamble(start, found.end(), "TorchX's text before the scheduler request")
    return None
