"""Describe one line of ordinary block YAML, for the short cut in `plain`."""

from __future__ import annotations

import re
from functools import lru_cache
from typing import Any

from placer.yamltext import scalars

_PLAIN = r"""(?:[^-?:,\[\]{}#&*!|>'"%@` ]|-(?=[^ ]))[^ :]*(?:$|(?:(?::(?=[^ ])| +(?=[^ #]))[^ :]*)*)"""
_VALUE = r"""\{\}|\[\]|"[^"\\]*"|'[^']*'|""" + _PLAIN
_KEY = r"[A-Za-z][A-Za-z0-9_./-]*"
# `(?:x|)` is matched faster than `x?`.
_LINE = re.compile(rf"( *)(?! )(?:(- +)(?! )|)(?:({_KEY}):(?: +(?! )|$)|)(?:({_VALUE})|) *(?:$|(?<![^ ])#.*)")
_LONGEST_LINE = 1000

Row = tuple[int, bool, int, str | None, tuple[int, int], Any, str | None]
"""Indentation, whether there is a dash, the key's column, the key, and the value's span, data and style.

A style of None means no value. With names for these, reading takes a tenth longer.
"""
FOR_THE_PARSER = "?"
"""The style of a line that is not plain."""
BRACKETS = frozenset("{[")
"""The styles of an empty map and an empty list."""


@lru_cache(8192)
def row_of(line: str) -> Row | None:
    """Describe a line, or return None for a blank line or a comment."""
    line = line.removesuffix("\r")
    if len(line) < _LONGEST_LINE and line.isprintable() and (found := _LINE.fullmatch(line)):
        margin, dash, key, text = found.groups()
        if not (key or text or dash):
            return None
        if (key or text) and key not in scalars.WORDS:
            style = text and (text[0] if text[0] in "\"'{[" else "")
            value = text and (text[1:-1] if style else scalars.resolve(text))
            return len(margin), dash is not None, found.start(3), key, found.span(4), value, style
    content = line.lstrip(" ")
    is_item = content == "-" or content.startswith("- ")
    return len(line) - len(content), is_item, 0, None, (0, 0), None, FOR_THE_PARSER
