"""A short cut for ordinary block YAML, which gives the same tree as the parser's events.

Creating an event for each token is most of the cost of reading. Nearly every line of a manifest
is `key: value` or `- value`, and nearly every such line has been seen before, so these are read
here. Any other entry is handed to the parser, and on any doubt so is the whole document.
"""

from __future__ import annotations

import re
from collections.abc import Callable
from functools import cached_property, lru_cache
from itertools import accumulate
from typing import Any

from placer.yamltext import scalars
from placer.yamltext.layout import has_odd_breaks
from placer.yamltext.tree import Branch, Leaf, YamlNode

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
Sketch = tuple[Any, list[Any], int, int]
"""A collection's data, its parts, and the line and column at which it starts. `{}` and `[]` have no parts.

The parts are in the order of the text. Each is the number of a line that holds a key, a scalar or both, the
sketch of a collection, a node that is made already, or None for the value of a key that has none.
"""
_new = tuple.__new__
_LONGEST_TEXT = 2 << 20
"""A string for each line of more would take too much memory."""
_DEEPEST = 60
Parse = Callable[[str], YamlNode | None]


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


# The tree for what has been read, made one collection at a time as it is looked at. An edit or a message looks at a
# few collections in a document, and reading an edit back looks at none.


class Lines:
    """The lines of a text, numbered from 0."""

    def __init__(self, text: str) -> None:
        self.text = text
        self._lines = text.split("\n")
        self.rows: list[Any] = list(map(row_of, self._lines))

    @cached_property
    def lengths(self) -> list[int]:
        """For each line, the length of those before it without their line feeds."""
        return list(accumulate(map(len, self._lines), initial=0))

    def start(self, number: int) -> int:
        """Return the offset of a line."""
        return self.lengths[number] + number


class Sketched(Branch):
    """A collection in block style whose place and children are worked out on demand."""

    flow, anchor = False, None

    def __init__(self, lines: Lines, sketch: Sketch, outer_column: int) -> None:
        self._lines, self._outer_column = lines, outer_column
        self.value, self._parts, self._number, self._column = sketch
        self.is_map = type(self.value) is dict

    @property
    def start(self) -> int:  # type: ignore[override]
        return self._lines.start(self._number) + self._column

    @property
    def inner(self) -> int:  # type: ignore[override]
        # The parser marks a list that is not indented after its dash.
        return self.start + (self._column == self._outer_column)

    @property
    def end(self) -> int:  # type: ignore[override]
        return self.last.end

    @cached_property
    def last(self) -> YamlNode:
        return self._nodes(self._parts[-2:] if self._parts[-1] is None else self._parts[-1:])[-1]

    @cached_property
    def children(self) -> list[YamlNode]:  # type: ignore[override]
        return self._nodes(self._parts)

    def _nodes(self, parts: list[Any]) -> list[YamlNode]:
        lines = self._lines
        rows, lengths = lines.rows, lines.lengths
        nodes: list[YamlNode] = []
        for part in parts:
            if type(part) is int:
                _, _, column, key, (first, last), value, style = rows[part]
                start = lengths[part] + part
                if key is not None:
                    nodes.append(_new(Leaf, (start + column, start + column + len(key), key, "", None)))
                if style is not None and style not in BRACKETS:
                    nodes.append(_new(Leaf, (start + first, start + last, value, style, None)))
            elif type(part) is tuple:
                nodes.append(Sketched(lines, part, self._column) if part[1] else _empty_leaf(lines, part))
            elif part is None:
                after_colon = nodes[-1].end + 1
                nodes.append(Leaf(after_colon, after_colon, None, "", None))
            else:
                nodes.append(part)
        return nodes


def _empty_leaf(lines: Lines, sketch: Sketch) -> Branch:
    node = Branch()
    node.value, node.children, number, column = sketch
    node.start = lines.start(number) + column
    node.inner, node.end = node.start + 1, node.start + 2
    node.is_map, node.flow, node.anchor = isinstance(node.value, dict), True, None
    return node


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
