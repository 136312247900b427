"""The tree for what `plain` has read, made one collection at a time as it is looked at.

An edit or a message looks at a few collections in a document, and reading an edit back looks at none.
"""

from __future__ import annotations

from itertools import accumulate
from typing import Any

from placer.records import cached_property
from placer.yamltext.read.rows import BRACKETS, row_of
from placer.yamltext.tree import Branch, Leaf, Node

Sketch = tuple[Any, list[Any], int, int]
"""A collection's data, its parts, and the line and column at which it starts. `{}` and `[]` have no parts.

The parts are in the order of the text. Each is the number of a line that holds a key, a scalar or both, the
sketch of a collection, a node that is made already, or None for the value of a key that has none.
"""

_new = tuple.__new__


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
    def last(self) -> Node:
        return self._nodes(self._parts[-2:] if self._parts[-1] is None else self._parts[-1:])[-1]

    @cached_property
    def children(self) -> list[Node]:  # type: ignore[override]
        return self._nodes(self._parts)

    def _nodes(self, parts: list[Any]) -> list[Node]:
        lines = self._lines
        rows, lengths = lines.rows, lines.lengths
        nodes: list[Node] = []
        for part in parts:
            if type(part) is int:
                _, _, column, key, (first, last), value, style = rows[part]
                start = lengths[part] + part
                if key is not None:
                    nodes.append(_new(Leaf, (start + column, start + column + len(key), key, "", None)))
                if style is not None and style not in BRACKETS:
                    nodes.append(_new(Leaf, (start + first, start + last, value, style, None)))
            elif type(part) is tuple:
                nodes.append(Sketched(lines, part, self._column) if part[1] else _empty(lines, part))
            elif part is None:
                after_colon = nodes[-1].end + 1
                nodes.append(Leaf(after_colon, after_colon, None, "", None))
            else:
                nodes.append(part)
        return nodes


def _empty(lines: Lines, sketch: Sketch) -> Branch:
    node = Branch()
    node.value, node.children, number, column = sketch
    node.start = lines.start(number) + column
    node.inner, node.end = node.start + 1, node.start + 2
    node.is_map, node.flow, node.anchor = isinstance(node.value, dict), True, None
    return node
