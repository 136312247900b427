"""Files that another program writes afresh, so that an edit to them would not last."""

from __future__ import annotations

import re

from placer.inventory.files import STDIN
from placer.yamltext.source import Source

WHY = "its header says that the file is generated and must not be edited"
_HEADER = rb"(?:\xef\xbb\xbf|---|\s|#[^\r\n]*)*"
_FORBIDS = (
    rb"\b(?:do[\s#]+not|don(?:'|\xe2\x80\x99)?t|never|not[\s#]+(?:to[\s#]+)?be)[\s#]+"
    rb"(?:\w+ly[\s#]+|hand[ -])?(?:edit|modif|change)"
)
_MOST_BYTES = 8192


def is_generated(source: Source) -> bool:
    """Whether the comments at the top of a file say both that it is generated and that it must not be edited."""
    head = source.content[:_MOST_BYTES].lower()
    if source.name == STDIN or b"generated" not in head:
        return False
    header = re.match(_HEADER, head)
    return bool(header and b"generated" in header[0] and re.search(_FORBIDS, header[0]))
