"""A short cut for ordinary block YAML, which gives the same tree as the parser's events.

Creating an event for each token is most of the cost of reading. Nearly every line of a manifest
is `key: value` or `- value`, and nearly every such line has been seen before, so these are read
here. Any other entry is handed to the parser, and on any doubt so is the whole document.
"""

from __future__ import annotations

import re
from collections.abc import Callable
from typing import Any

from placer.yamltext.layout import has_odd_breaks
from placer.yamltext.read.rows import BRACKETS, FOR_THE_PARSER
from placer.yamltext.read.sketch import Lines, Sketch, Sketched
from placer.yamltext.tree import Branch, Node

_LONGEST_TEXT = 2 << 20
"""A string for each line of more would take too much memory."""
_DEEPEST = 60

Parse = Callable[[str], Node | None]


class _Doubt(Exception):
    """The parser must read the whole document."""


def read_plain(text: str, parse: Parse) -> Branch | None:
    """Return a document's root, or None to leave the document to the parser."""
    # The parser takes a byte order mark for the start of a file.
    if len(text) > _LONGEST_TEXT or has_odd_breaks(text) or "\ufeff" in text:
        return None
    lines = Lines(text)
    try:
        return Sketched(lines, _sketch(lines, parse), outer_column=-1)
    except _Doubt:
        return None


def _sketch(lines: Lines, parse: Parse) -> Sketch:
    # The root is read as the value of a key that stands left of the margin.
    current: Sketch = ({}, [], 0, -1)
    data, parts, _, level = top = current
    in_map = True
    stack: list[Sketch] = []
    waiting: str | None = "root"
    inner: Any

    for number, row in enumerate(lines.rows):
        if row is None:
            continue
        indent, is_item, column, key, span, value, style = row
        if waiting is not None:
            if key is None and style in BRACKETS and not is_item and indent > level >= 0:
                # Helm's `toYaml` puts an empty collection on a line of its own.
                parts.append(empty := _empty(style, number, span[0]))
                data[waiting], waiting = empty[0], None
                continue
            if indent > level or (is_item and indent == level):
                stack.append(current)
                data[waiting] = inner = [] if is_item else {}
                parts.append(current := (inner, [], number, indent))
                data, parts, in_map, level = inner, current[1], not is_item, indent
                if len(stack) > _DEEPEST:
                    raise _Doubt
            else:
                parts.append(None)
            waiting = None
        while indent != level or is_item is in_map:
            if indent > level or (indent == level and in_map):
                raise _Doubt
            data, parts, _, level = current = stack.pop()
            in_map = type(data) is dict

        if key is not None:
            if is_item:
                stack.append(current)
                data.append(inner := {})
                parts.append(current := (inner, [], number, column))
                data, parts, in_map, level = inner, current[1], True, column
            elif key in data:
                raise _Doubt
            data[key] = value
        elif style is FOR_THE_PARSER:
            _adopt(current, lines, number, parse, depth=len(stack))
            continue
        elif is_item:
            data.append(value)
        else:
            raise _Doubt
        parts.append(number)
        if style is None:
            waiting = key
        elif style in BRACKETS:
            parts.append(empty := _empty(style, number, span[0]))
            data[-1 if key is None else key] = empty[0]

    if not stack:
        raise _Doubt
    if waiting is not None:
        parts.append(None)
    root: Sketch = top[1][0]
    return root


def _empty(style: str, number: int, column: int) -> Sketch:
    return {} if style == "{" else [], [], number, column


def _entry_end(text: str, position: int, indent: int) -> int:
    """Return where the lines from `position` on stop being blank or indented further."""
    following = re.compile(rf"\n(?! {{{indent + 1}}}| *\r?\n| +\Z)").search(text, position - 1)
    return following.end() if following else len(text)


def _adopt(collection: Sketch, lines: Lines, number: int, parse: Parse, *, depth: int) -> None:
    """Have the parser read the entry that starts on a line, and blank out its other lines."""
    data, parts, _, indent = collection
    start, end = lines.start(number), _entry_end(lines.text, lines.start(number + 1), indent)
    entry = parse(lines.text[start:end])
    if not isinstance(entry, Branch) or entry.flow or type(entry.value) is not type(data):
        raise _Doubt
    if (entry.start, entry.inner, len(entry.value)) != (indent, indent, 1):
        raise _Doubt
    if entry.is_map:
        # An explicit `? key` has its value in what looks like the next entry.
        if entry.children[0].start != indent or entry.value.keys() & data.keys():
            raise _Doubt
        data.update(entry.value)
    else:
        data += entry.value
    _move(entry, start, depth)
    parts += entry.children
    stop = number + lines.text.count("\n", start, end) if end < len(lines.text) else len(lines.rows)
    lines.rows[number:stop] = [None] * (stop - number)


def _move(node: Branch, distance: int, depth: int) -> None:
    if depth > 2 * _DEEPEST:
        raise _Doubt
    node.start, node.inner, node.end = node.start + distance, node.inner + distance, node.end + distance
    for index, child in enumerate(node.children):
        if isinstance(child, Branch):
            _move(child, distance, depth + 1)
        else:
            node.children[index] = child._replace(start=child.start + distance, end=child.end + distance)
