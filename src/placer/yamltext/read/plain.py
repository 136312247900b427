"""A short cut for ordinary block YAML, which gives the same tree as the parser's events.

Creating an event for each token is most of the cost of reading. Nearly every line of a manifest
is `key: value` or `- value`, and nearly every such line has been seen before, so these are read
here. Any other entry is handed to the parser, and on any doubt so is the whole document.
"""

from __future__ import annotations

import re
from collections.abc import Callable
from functools import lru_cache
from typing import Any

from placer.yamltext import scalars
from placer.yamltext.layout import has_odd_breaks
from placer.yamltext.tree import Branch, Leaf, Node

_PLAIN = r"""(?:[^-?:,\[\]{}#&*!|>'"%@` ]|-(?=[^ ]))[^ :]*(?:(?::(?=[^ ])| +(?=[^ #]))[^ :]*)*"""
_VALUE = r"""\{\}|\[\]|"[^"\\]*"|'[^']*'|""" + _PLAIN
_KEY = r"[A-Za-z][A-Za-z0-9_./-]*"
_LINE = re.compile(rf"( *)(?! )(- +(?! ))?(?:({_KEY}):(?: +(?! )|$))?({_VALUE})? *(?:(?<![^ ])#.*)?")
_LONGEST_LINE = 1000
_LONGEST_TEXT = 2 << 20
"""A string for each line of more would take too much memory."""
_DEEPEST = 60

# A row is its indentation, whether it has a dash, its key's column, its key, and then its value's
# start, end, data and style. A style of None means no value, and `_OTHER` one for the parser.
# With names for these, reading takes a tenth longer.
_Row = tuple[int, bool, int, str | None, int, int, Any, str | None]
_OTHER = "?"
_BRACKETS = frozenset("{[")

Parse = Callable[[str], Node | None]


@lru_cache(8192)
def _row(line: str) -> _Row | None:
    """Describe a line, or return None for a blank line or a comment."""
    line = line.removesuffix("\r")
    found = _LINE.fullmatch(line) if len(line) < _LONGEST_LINE and line.isprintable() else None
    margin, dash, key, text = found.groups() if found else ("", "", "", "")
    if found and not (dash or key or text):
        return None
    if found is None or key in scalars.WORDS or not (key or text):
        content = line.lstrip(" ")
        is_item = content == "-" or content.startswith("- ")
        return len(line) - len(content), is_item, 0, None, 0, 0, None, _OTHER
    style = text and (text[0] if text[0] in "\"'{[" else "")
    value = text and (text[1:-1] if style else scalars.resolve(text))
    return len(margin), bool(dash), found.start(3), key, *found.span(4), value, style


class _Doubt(Exception):
    """The parser must read the whole document."""


def _open(start: int, is_map: bool) -> Branch:
    node = Branch()
    node.start = node.inner = start
    node.is_map, node.flow, node.anchor = is_map, False, None
    node.children, node.value = [], {} if is_map else []
    return node


def read_plain(text: str, parse: Parse) -> Branch | None:
    """Return a document's root, or None to leave the document to the parser."""
    # The parser takes a byte order mark for the start of a file.
    if len(text) > _LONGEST_TEXT or has_odd_breaks(text) or "\ufeff" in text:
        return None
    try:
        return _read(text, parse)
    except _Doubt:
        return None


def _read(text: str, parse: Parse) -> Branch:
    # The root is read as the value of a key that stands left of the margin.
    top = node = _open(0, True)
    children, data, in_map, level = node.children, node.value, True, -1
    stack: list[tuple[Branch, int]] = []
    waiting: str | None = "root"
    new, lines = tuple.__new__, text.split("\n")
    offset = resume = 0

    for line, row in zip(lines, map(_row, lines), strict=True):
        start, offset = offset, offset + len(line) + 1
        if row is None or start < resume:
            continue
        indent, is_item, column, key, value_start, value_end, value, style = row
        if waiting is not None:
            if key is None and style in _BRACKETS and not is_item and indent > level >= 0:
                # Helm's `toYaml` puts an empty collection on a line of its own.
                children.append(_empty(Leaf(start + value_start, start + value_end, None, style, None)))
                data[waiting], waiting = children[-1].value, None
                continue
            if indent > level or (is_item and indent == level):
                stack.append((node, level))
                node = _open(start + indent, not is_item)
                if indent == level:
                    node.inner += 1  # The parser marks a list that is not indented after its dash.
                children.append(node)
                data[waiting] = node.value
                children, data, in_map, level = node.children, node.value, not is_item, indent
                if len(stack) > _DEEPEST:
                    raise _Doubt
            else:
                children.append(_nothing(children))
            waiting = None
        while indent < level or (indent == level and not (in_map or is_item)):
            node.end = children[-1].end
            node, level = stack.pop()
            children, data, in_map = node.children, node.value, node.is_map
        if indent != level or is_item is in_map:
            raise _Doubt

        if style is _OTHER:
            resume = _entry_end(text, offset, indent)
            _adopt(node, parse(text[start:resume]), start=start, indent=indent, depth=len(stack))
            continue
        if key is not None:
            if is_item:
                stack.append((node, level))
                node = _open(start + column, True)
                children.append(node)
                data.append(node.value)
                children, data, in_map, level = node.children, node.value, True, column
            elif key in data:
                raise _Doubt
            column += start
            children.append(new(Leaf, (column, column + len(key), key, "", None)))
            if style is None:
                waiting, data[key] = key, None
                continue
        elif not is_item:
            raise _Doubt
        leaf: Any = new(Leaf, (start + value_start, start + value_end, value, style, None))
        if style and style in _BRACKETS:
            leaf = _empty(leaf)
            value = leaf.value
        children.append(leaf)
        if key is None:
            data.append(value)
        else:
            data[key] = value

    if not stack:
        raise _Doubt
    if waiting is not None:
        children.append(_nothing(children))
    for branch in (node, *(each for each, _ in stack[:0:-1])):
        branch.end = branch.children[-1].end
    (root,) = top.children
    assert isinstance(root, Branch)
    return root


def _nothing(children: list[Node]) -> Leaf:
    """Return the empty value of the last key, which stands just after its colon."""
    position = children[-1].end + 1
    return Leaf(position, position, None, "", None)


def _empty(place: Leaf) -> Branch:
    node = _open(place.start, place.style == "{")
    node.inner, node.end, node.flow = place.start + 1, place.end, True
    return node


def _entry_end(text: str, position: int, indent: int) -> int:
    """Return where the lines from `position` on stop being blank or indented further."""
    following = re.compile(rf"\n(?! {{{indent + 1}}}| *\r?\n| +\Z)").search(text, position - 1)
    return following.end() if following else len(text)


def _adopt(node: Branch, part: Node | None, *, start: int, indent: int, depth: int) -> None:
    """Add the one entry of a collection that the parser read at `start` to another."""
    if not isinstance(part, Branch) or part.flow or part.is_map is not node.is_map:
        raise _Doubt
    if (part.start, part.inner, len(part.value)) != (indent, indent, 1):
        raise _Doubt
    if node.is_map:
        # An explicit `? key` has its value in what looks like the next entry.
        if part.children[0].start != indent or part.value.keys() & node.value.keys():
            raise _Doubt
        node.value.update(part.value)
    else:
        node.value += part.value
    _move(part, start, depth)
    node.children += part.children


def _move(node: Branch, distance: int, depth: int) -> None:
    if depth > 2 * _DEEPEST:
        raise _Doubt
    node.start, node.inner, node.end = node.start + distance, node.inner + distance, node.end + distance
    for index, child in enumerate(node.children):
        if isinstance(child, Branch):
            _move(child, distance, depth + 1)
        else:
            node.children[index] = child._replace(start=child.start + distance, end=child.end + distance)
