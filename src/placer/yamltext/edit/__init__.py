"""Make edits to a document's data by changing as little of its text as can be."""

from __future__ import annotations

import re
from collections.abc import Iterator, Sequence

from placer.core.edits import Edit, applied
from placer.core.errors import PlacerError
from placer.yamltext.edit.reconcile import EditTrace, reconcile
from placer.yamltext.edit.splice import Cut, Splicer
from placer.yamltext.edit.verify import Expectation
from placer.yamltext.source_file import Chunk, Splice, encode
from placer.yamltext.tree import Document


def edit(document: Document, edits: Sequence[Edit]) -> list[Cut]:
    """Return verified cuts that make the document read as its data does after the edits.

    Comments inside a removed entry or a replaced value go with it. Every other byte stays.
    """
    wanted = applied(document.data, edits)
    try:
        expectation = Expectation(document, wanted)
        trace = EditTrace(document.data)
        for each in edits:
            trace.record(each)
        # Text reads best as a `|` block, but one would swallow a comment that is indented after it.
        for literals in (True, False):
            cuts = reconcile(Splicer(document, literals=literals), trace, wanted)
            if expectation.is_met(document, cuts):
                return cuts
    except RecursionError:
        raise PlacerError("this document is nested too deeply to edit; flatten it", document.at(0)) from None
    raise _refusal(document, cuts)


def _refusal(document: Document, cuts: Sequence[Cut]) -> PlacerError:
    ends_lines_with_cr = "\r" in document.text and "\n" not in document.text
    if not ends_lines_with_cr and (odd := re.search("\r(?!\n)|[\x85\u2028\u2029]", document.text)):
        return PlacerError(
            f"this line holds U+{ord(odd[0]):04X}, which YAML takes for a line break, so the document "
            "cannot be edited safely and nothing was changed; use a line feed in its place",
            document.at(odd.start()),
        )
    return PlacerError(
        "this layout cannot be edited safely, so nothing was changed; write this part as "
        "plain block YAML, or make the change by hand from `-o jsonpatch`",
        document.at(cuts[0].start if cuts else 0),
    )


def in_source(chunk: Chunk, cuts: Sequence[Cut]) -> Iterator[Splice]:
    """Turn cuts in a document's characters into splices in its source's bytes."""
    offset, position = chunk.offset, 0
    for start, end, new in cuts:
        begin = offset + len(encode(chunk.text[position:start]))
        offset, position = begin + len(encode(chunk.text[start:end])), end
        yield Splice(begin, offset, encode(new))
