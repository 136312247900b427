"""Write new values as text, in the style of the text around them."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from functools import lru_cache
from typing import Any

from msgspec import Struct

from placer.yamltext.layout import Layout
from placer.yamltext.scalars import write
from placer.yamltext.tree import Branch


def is_inline(value: Any) -> bool:
    """Whether a value is a scalar or empty, and so has no block form."""
    return not value or not isinstance(value, (dict, list))


def is_literal(value: Any) -> bool:
    """Whether a value is whole lines of text that a `|` block gives back unchanged."""
    if not (isinstance(value, str) and value.endswith("\n")):
        return False
    lines = value[:-1].split("\n")
    return bool(lines[0][:1].strip() and lines[-1].strip()) and all(line.isprintable() for line in lines)


@lru_cache(256)
def _string_entry(key: str, value: str) -> str:
    """Spell `key: value`. A run writes the same few again and again."""
    return f"{write(key)}: {write(value)}"


class BlockStyle(Struct, frozen=True):
    """How far nested block collections are indented."""

    indent: int = 2
    list_indent: int = 2
    """From a key to the dashes of its list."""
    item_indent: int = 2
    """From a dash to its item."""
    literals: bool = False
    """Whether to write text as `|` blocks."""

    def lines(self, value: Any, column: int = 0) -> list[str]:
        """Return the lines of a map or list whose keys or dashes stand at `column`."""
        margin = " " * column
        lines: list[str] = []
        if isinstance(value, dict):
            for key, child in value.items():
                if type(child) is str and not child.endswith("\n"):
                    lines.append(margin + _string_entry(key, child))
                elif self.literals and is_literal(child):
                    lines += (f"{margin}{write(key)}: |", *self.text_lines(child, column))
                elif is_inline(child):
                    lines.append(f"{margin}{write(key)}: {write(child)}")
                else:
                    lines.append(f"{margin}{write(key)}:")
                    lines += self.lines(child, column + self.step(child))
            return lines
        dash = margin + "-".ljust(self.item_indent)
        for item in value:
            if is_inline(item):
                lines.append(dash + write(item))
            else:
                first, *rest = self.lines(item, len(dash))
                lines += (dash + first[len(dash) :], *rest)
        return lines

    def text_lines(self, text: str, column: int) -> list[str]:
        """Return the lines of a `|` block whose key stands at `column`."""
        margin = " " * (column + self.indent)
        return [line and margin + line for line in text.removesuffix("\n").split("\n")]

    def step(self, value: Any) -> int:
        """Return how far a collection is indented under its key."""
        return self.indent if isinstance(value, dict) else self.list_indent


def block_style(layout: Layout, ancestors: Sequence[Branch], *, literals: bool) -> BlockStyle:
    """Copy the indentation of the map and the list that are nearest to an edit."""
    indent = dashes = None
    for parent, child in _nested(ancestors):
        first = layout.first_entry(child)
        step = layout.column(first) - layout.column(parent.inner)
        if child.is_map:
            indent = indent or step
        elif dashes is None:
            item = child.children[0].start
            gap = item - first if item <= layout.line_end(first) else 2
            dashes = step, max(gap, 2)
        if indent and dashes:
            break
    indent = indent or 2
    list_indent, item_indent = dashes or (indent, 2)
    return BlockStyle(indent=indent, list_indent=list_indent, item_indent=item_indent, literals=literals)


def _nested(ancestors: Sequence[Branch]) -> Iterator[tuple[Branch, Branch]]:
    """Yield block maps with their block children: the ancestors' first, then all the rest."""
    pending = list(reversed(ancestors))
    for parent in pending:
        # One item shows a list's style, and a List may have thousands.
        for child in parent.children if parent.is_map else parent.children[:1]:
            if isinstance(child, Branch) and not child.flow:
                if parent.is_map:
                    yield parent, child
                if child not in ancestors:
                    pending.append(child)


class FlowStyle(Struct, frozen=True):
    """How bracketed YAML or JSON is laid out."""

    quote: bool = False
    space: str = " "
    indent: str | None = None
    """One level of indentation, or None to keep everything on one line."""
    newline: str = "\n"

    def value(self, value: Any, margin: str = "") -> str:
        """Return a value's text. Any further lines are indented from `margin`."""
        if is_inline(value):
            return write(value, quote=self.quote)
        opening, closing = "{}" if isinstance(value, dict) else "[]"
        if self.indent is None:
            return opening + f",{self.space}".join(self.entries(value)) + closing
        inner = margin + self.indent
        lines = ",".join([self.newline + inner + entry for entry in self.entries(value, inner)])
        return opening + lines + self.newline + margin + closing

    def entries(self, value: Any, margin: str = "") -> list[str]:
        """Return the text of each entry of a map or list."""
        if not isinstance(value, dict):
            return [self.value(item, margin) for item in value]
        return [f"{write(key, quote=self.quote)}:{self.space}{self.value(value[key], margin)}" for key in value]


def flow_style(layout: Layout, ancestors: Sequence[Branch], *, newline: str, is_json: bool) -> FlowStyle:
    """Copy the quoting, spacing and line breaks of the innermost of the ancestors."""
    node, indent = ancestors[-1], None
    if node.flow and layout.starts_line(node.children[0].start):
        outer, inner = layout.indentation(node.inner), layout.indentation(node.children[0].start)
        indent = inner[len(outer) :] or ("" if is_json else "  ")
    for sample in (node.children[-1], *reversed(ancestors)):
        if isinstance(sample, Branch) and sample.flow and sample.is_map and sample.children:
            key, value = sample.children[:2]
            quote = is_json or layout.text.startswith('"', key.start)
            space = "" if quote and value.start == key.end + 1 else " "
            return FlowStyle(quote=quote, space=space, indent=indent, newline=newline)
    return FlowStyle(quote=is_json, indent=indent, newline=newline)


def dump(value: Any) -> str:
    """Return data that has no text yet as block YAML."""
    lines = [write(value)] if is_inline(value) else BlockStyle(literals=True).lines(value)
    return "".join(line + "\n" for line in lines)


def inline(value: Any) -> str:
    """Return data as one line of YAML, for messages."""
    return FlowStyle().value(value)
