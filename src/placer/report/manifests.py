"""The edited manifests themselves."""

from __future__ import annotations

import re
from collections.abc import Iterable, Sequence

from placer.pipeline.driver import Rewrite
from placer.yamltext.source_file import SourceFile, encode


def stream(rewrites: Sequence[Rewrite]) -> Iterable[bytes | memoryview]:
    """Return the results as the pieces of one stream that kubectl can read. A lone source keeps every byte."""
    wanted = [each for each in rewrites if each.is_wanted]
    if len(wanted) == 1:
        source, splices = wanted[0].source, wanted[0].splices
        return source.pieces(splices) if source.encoding == "utf-8" else [source.saved(splices)]
    sources = [SourceFile(each.source.name, each.source.edited(each.splices)) for each in wanted]
    is_json = [re.match(r"""\s*\{\s*["}]""", source.text[:256]) is not None for source in sources]
    pieces: list[bytes] = []
    for source, is_values in zip(sources, is_json, strict=True):
        if is_values and not all(is_json):
            # kubectl takes a stream for JSON if it starts with a brace.
            texts = [f"---\n{chunk.text}" for chunk in source.chunks()]
        else:
            needs_separator = pieces and not is_values and not source.text.startswith("---")
            texts = [f"---\n{source.text}" if needs_separator else source.text]
        pieces += (encode(text if text.endswith("\n") else text + "\n") for text in texts if text)
    return pieces
