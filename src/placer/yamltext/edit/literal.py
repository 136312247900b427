"""Change the lines of a `|` block, and leave its header and the other lines as they are."""

from __future__ import annotations

import re
from difflib import SequenceMatcher

from placer.yamltext.edit.splice import Splicer
from placer.yamltext.tree import Leaf

_LINE = re.compile(r"(?:\r\n|\r|\n)([^\r\n]*)")


def rewrite(splicer: Splicer, node: Leaf, text: str) -> bool:
    """Make the cuts that give a block new text. Return False if its header does not suit that text."""
    old_body, new_body = node.value.rstrip("\n"), text.rstrip("\n")
    if not (old_body.strip() and new_body.strip()) or node.value[len(old_body) :] != text[len(new_body) :]:
        return False
    old, new = old_body.split("\n"), new_body.split("\n")
    header_end = splicer.layout.line_end(splicer.text.index("|", node.start))
    written = list(_LINE.finditer(splicer.text, header_end, node.end))
    if len(written) < len(old):
        return False
    margin = next(" " * (len(line[1]) - len(value)) for line, value in zip(written, old, strict=False) if value.strip())
    ends = [header_end, *(line.end() for line in written)]
    for tag, old_from, old_to, new_from, new_to in SequenceMatcher(None, old, new).get_opcodes():
        if tag != "equal":
            newline = splicer.newline(ends[old_from])
            lines = [newline + (line and margin + line) for line in new[new_from:new_to]]
            splicer.cut(ends[old_from], ends[old_to], "".join(lines))
    return True
