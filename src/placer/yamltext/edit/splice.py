"""The text changes for each shape of edit: replace a value, or drop and add entries."""

from __future__ import annotations

import re
from collections.abc import Sequence
from typing import Any, NamedTuple

from placer.yamltext import render
from placer.yamltext.layout import Layout
from placer.yamltext.scalars import write
from placer.yamltext.tree import Branch, Document, Leaf, Node


class Cut(NamedTuple):
    """Replace `start:end` of a document's text."""

    start: int
    end: int
    new: str


def apply_cuts(text: str, cuts: Sequence[tuple[int, int, str]]) -> str:
    """Return the text with the cuts, which are in order, made."""
    pieces: list[str] = []
    position = 0
    for start, end, new in cuts:
        pieces += (text[position:start], new)
        position = end
    pieces.append(text[position:])
    return "".join(pieces)


class Splicer:
    """Collects cuts for one document.

    New lines go in at the end of an existing line and bring their line break in front, so a file
    without a final newline stays that way.
    """

    def __init__(self, document: Document) -> None:
        self.cuts: list[Cut] = []
        self.ancestors: list[Branch] = []
        """The collections around the edit in hand, outermost first."""
        self._document = document
        self._layout = Layout(document.text)
        self._has_cr = "\r" in document.text
        self._after_scalars: dict[int, tuple[str, int]] = {}
        """Removals that start right after a block scalar, with its chomping and its key's column."""

    def finish(self) -> list[Cut]:
        """Return the cuts in order, with none overlapping."""
        cuts: list[Cut] = []
        for cut in sorted(self.cuts, key=lambda cut: cut[:2]):
            if cuts and cut.start <= cuts[-1].end and not (cut.new or cuts[-1].new):
                cut = Cut(cuts[-1].start, max(cut.end, cuts.pop().end), "")
            elif cuts and cut.start < cuts[-1].end:
                cut = Cut(cuts[-1].end, max(cut.end, cuts[-1].end), cut.new)
            cuts.append(self._widened(cut) if cut.start in self._after_scalars and not cut.new else cut)
        last = cuts[-1] if cuts else None
        if last and last.start in self._after_scalars and last[1:] == (len(self._document.text), ""):
            # The line break after a block scalar is part of its value.
            cuts[-1] = last._replace(new=self._newline(last.start))
        return cuts

    def _widened(self, cut: Cut) -> Cut:
        """Take along the blank lines and deep comments that would otherwise join a block scalar."""
        layout, (chomping, column) = self._layout, self._after_scalars[cut.start]
        following = layout.line_start(layout.next_token(cut.end))
        between = self._document.text[cut.end : following]
        for line in re.finditer(r"\n( *)(#?)", between.removesuffix("\n")):
            if line[2] and len(line[1]) <= column:
                return cut._replace(end=layout.before_break(cut.end + line.start() + 1)) if chomping == "+" else cut
            if len(line[1]) > column:
                chomping = "+"
        return cut._replace(end=max(layout.before_break(following), cut.end)) if chomping == "+" else cut

    def replace(self, node: Node, value: Any, key: Node | None) -> None:
        """Put `value` in place of a node. `key` is its key, if its parent is a map."""
        if not self.ancestors:
            self._replace_root(node, value)
        elif self.ancestors[-1].flow:
            self._replace_in_flow(node, value, key)
        elif key is None:
            self._replace_item(node, value)
        else:
            self._replace_value(node, value, key)

    def rearrange(self, node: Branch, keep: Sequence[bool], added: Any) -> None:
        """Drop the entries that are not kept and append `added`. At least one is kept."""
        if node.flow:
            self._rearrange_flow(node, keep, added)
            return
        column = self._layout.column(self._layout.first_entry(node))
        if not all(keep):
            self._drop_block_entries(node, keep, column)
        if added:
            self._append_block(node, _last(keep), added, column)

    def _newline(self, position: int) -> str:
        """Return the line break in use at a position: the next one, else the one before."""
        text = self._document.text
        if not self._has_cr:
            return "\n"
        end = self._layout.line_end(position)
        if end == len(text):
            end = self._layout.before_break(self._layout.line_start(end))
        if text.startswith("\r", end):
            return "\r\n" if text.startswith("\r\n", end) else "\r"
        return "\n"

    def _insert_lines(self, position: int, lines: list[str]) -> None:
        newline = self._newline(position)
        self.cuts.append(Cut(position, position, newline + newline.join(lines)))

    def _block(self) -> render.BlockStyle:
        return render.block_style(self._layout, self.ancestors)

    def _flow(self, position: int) -> render.FlowStyle:
        newline = self._newline(position)
        return render.flow_style(self._layout, self.ancestors, newline, self._document.is_json)

    def _replace_root(self, node: Node, value: Any) -> None:
        newline, text = self._newline(node.start), self._document.text
        if self._document.is_json:
            new = render.FlowStyle(quote=True, indent="  ", newline=newline).value(value)
        else:
            new = render.dump(value).rstrip("\n").replace("\n", newline)
        if node.start == node.end:
            new = (newline if text and not text.endswith(("\n", "\r")) else "") + new + newline
        self.cuts.append(Cut(node.start, self._layout.content_end(node), new))

    def _replace_in_flow(self, node: Node, value: Any, key: Node | None) -> None:
        style = self._flow(node.start)
        margin = self._layout.indentation((key or node).start) if style.indent is not None else ""
        new = style.value(value, margin)
        if key is not None and node.start == node.end:
            # `{a: }` or `{a}`: there is no value to replace, and perhaps no colon.
            self.cuts.append(Cut(key.end, self._layout.after(key.end, ":") or key.end, f": {new}"))
        else:
            self.cuts.append(Cut(node.start, node.end, new))

    def _replace_item(self, node: Node, value: Any) -> None:
        gap = " " if node.start == node.end else ""
        column = self._layout.column(node.start) + len(gap)
        lines = [write(value)] if render.is_inline(value) else self._block().lines(value, column)
        new = gap + self._newline(node.start).join(lines).lstrip(" ")
        self.cuts.append(Cut(node.start, self._layout.content_end(node), new))

    def _replace_value(self, node: Node, value: Any, key: Node) -> None:
        layout = self._layout
        end = layout.content_end(node)
        if render.is_inline(value) and isinstance(node, Leaf) and node.start < node.end:
            self.cuts.append(Cut(node.start, end, write(value)))
            return
        colon = layout.after(key.end, ":") or key.end
        # The old value goes with the white space before it; comments on either side stay.
        old = Cut(max(layout.back_over(node.start, " \t\r\n"), colon), end, "")
        if render.is_inline(value):
            self.cuts += (Cut(colon, colon, " " + write(value)), old)
            return
        style = self._block()
        column = layout.column(self.ancestors[-1].inner) + style.step(value)
        self.cuts.append(old)
        self._insert_lines(layout.line_end(end), style.lines(value, column))

    def _append_block(self, node: Branch, last: int, added: Any, column: int) -> None:
        layout = self._layout
        value = layout.entry(node, last)
        if node.is_map:
            lines = self._block().lines(added, column)
        else:
            dash = layout.entry_start(node, last)
            gap = value.start - dash if value.start <= layout.line_end(dash) else 2
            style = self._block()._replace(item_indent=max(gap, 2))
            if isinstance(value, Branch) and value.flow and value.children:
                lead = " " * column + "-".ljust(style.item_indent)
                lines = [lead + item for item in self._flow(dash).entries(added)]
            else:
                lines = style.lines(added, column)
        if node.is_map and layout.is_open_ended(value):
            start = layout.entry_start(node, last)
            new = self._newline(start).join([*lines, " " * column])[column:]
            self.cuts.append(Cut(start, start, new))
        else:
            self._insert_lines(layout.entry_end(value, column), lines)

    def _drop_block_entries(self, node: Branch, keep: Sequence[bool], column: int) -> None:
        layout = self._layout
        first = keep.index(True)
        start = layout.entry_start(node, 0)
        if first and not layout.starts_line(start):
            # The first entry shares its line with a dash, so the next one moves up to it.
            self.cuts.append(Cut(start, layout.entry_start(node, first), ""))
            keep = [True] * first + list(keep[first:])
        chomping = None
        for index, kept in enumerate(keep):
            value = layout.entry(node, index)
            if kept:
                chomping = layout.chomping(value)
                continue
            start = layout.previous_line_end(layout.entry_start(node, index))
            end = layout.entry_end(value, column)
            if chomping is not None:
                self._after_scalars[start] = chomping, column
            self.cuts.append(Cut(start, end, ""))

    def _rearrange_flow(self, node: Branch, keep: Sequence[bool], added: Any) -> None:
        layout, last = self._layout, _last(keep)
        for index, kept in enumerate(keep):
            if not kept:
                self._drop_flow_entry(node, index, is_tail=index > last)
        start, end = layout.entry_start(node, last), layout.entry(node, last).end
        comma = layout.after(end, ",")
        trailing = layout.after(node.children[-1].end, ",") is not None
        own_line = layout.starts_line(start)
        if comma and not trailing and not (added and own_line):
            self.cuts.append(Cut(comma - 1, comma, ""))
        if not added:
            return
        style = self._flow(start)
        if not own_line:
            entries = style._replace(indent=None).entries(added)
            self.cuts.append(Cut(end, end, "".join(f",{style.space}{each}" for each in entries)))
            return
        if not comma:
            self.cuts.append(Cut(end, end, ","))
        value, margin = layout.entry(node, last), layout.indentation(start)
        if not node.is_map and isinstance(value, Branch) and value.end <= layout.line_end(start):
            style = style._replace(indent=None)
        new = ",".join(style.newline + margin + each for each in style.entries(added, margin))
        position = comma or end
        if layout.ends_line(position):
            position = layout.line_end(position)
        self.cuts.append(Cut(position, position, new + ("," if trailing else "")))

    def _drop_flow_entry(self, node: Branch, index: int, *, is_tail: bool) -> None:
        layout = self._layout
        start, end = layout.entry_start(node, index), layout.entry(node, index).end
        end = layout.after(end, ",") or end
        if layout.starts_line(start) and layout.ends_line(end):
            start, end = layout.previous_line_end(start), layout.line_end(end)
        elif is_tail:
            start = layout.back_over(start, " ")
        elif not layout.ends_line(end):
            end = layout.over(end, " ")
        self.cuts.append(Cut(start, end, ""))


def _last(keep: Sequence[bool]) -> int:
    return len(keep) - 1 - keep[::-1].index(True)
