"""Drop and add the entries of a collection in block style."""

from __future__ import annotations

import re
from typing import Any

from msgspec.structs import replace

from placer.yamltext.edit.splice import Entries, Splicer
from placer.yamltext.tree import Branch, YamlNode

_ANCHOR_AND_TAG = r"[&!]\S*(?:[ \t]+[&!]\S*)?"


def rearrange(splicer: Splicer, node: Branch, entries: Entries, key: YamlNode | None) -> None:
    """Make the cuts for a collection's entries. `key` is its key, if its parent is a map."""
    collection = _Collection(splicer, node, entries)
    if entries.dropped:
        collection.drop(key)
    for index, added in entries.after.items():
        if index < 0:
            collection.prepend(added)
        else:
            collection.add_after(index, added)


class _Collection:
    def __init__(self, splicer: Splicer, node: Branch, entries: Entries) -> None:
        self._splicer = splicer
        self._layout = splicer.layout
        self._node = node
        self._entries = entries
        self._column = self._layout.column(self._layout.first_entry(node))

    def _start(self, index: int) -> int:
        return self._layout.entry_start(self._node, index)

    def _removal_end(self, index: int) -> int:
        return self._layout.removal_end(self._node.entry(index), self._column)

    def _lines(self, added: Any, like: int) -> list[str]:
        """Return the lines of new entries. A list's items are written as the one at `like` is."""
        splicer, style = self._splicer, self._splicer.block_style()
        if self._node.is_map:
            return style.lines(added, self._column)
        dash, item = self._start(like), self._node.entry(like)
        gap = item.start - dash if item.start <= self._layout.line_end(dash) else 2
        style = replace(style, item_indent=max(gap, 2))
        if isinstance(item, Branch) and item.flow and item.children:
            lead = " " * self._column + "-".ljust(style.item_indent)
            return [lead + each for each in splicer.flow_style(dash).entries(added)]
        return style.lines(added, self._column)

    def _joined(self, lines: list[str], position: int) -> str:
        """Return lines as text to put where an entry starts, after its indentation."""
        return self._splicer.newline(position).join(lines)[self._column :]

    def _add_before(self, index: int, added: Any) -> None:
        start = self._start(index)
        self._splicer.insert(start, self._joined([*self._lines(added, index), " " * self._column], start))

    def add_after(self, index: int, added: Any) -> None:
        value = self._node.entry(index)
        if self._node.is_map and self._layout.is_open_ended(value):
            # Only kubectl takes such a scalar to end in a line break, so it is best left last.
            self._add_before(index, added)
        else:
            self._splicer.insert_lines(self._layout.entry_end(value, self._column), self._lines(added, index))

    def prepend(self, added: Any) -> None:
        """Put items first, above the comments that describe the one that was first."""
        start = self._start(0)
        if len(self._splicer.ancestors) > 1 and self._layout.starts_line(start):
            self._splicer.insert_lines(self._layout.above_comments(start), self._lines(added, 0))
        else:
            self._add_before(0, added)

    def drop(self, key: YamlNode | None) -> None:
        splicer, layout, entries = self._splicer, self._layout, self._entries
        written = {index: self._stand_ins(index) for index in sorted(entries.dropped)}
        if entries.last_filled() < 0 and not self._mark_empty(key):
            written[0].append(" " * self._column + self._brackets)
        if 0 in written and not written[0] and not layout.starts_line(self._start(0)):
            self._drop_opening(written)
        chomping = None
        for index in range(entries.count):
            if index not in entries.dropped:
                chomping = layout.chomping(self._node.entry(index))
            elif written.get(index):
                start, chomping = self._start(index), None
                splicer.cut(start, self._removal_end(index), self._joined(written[index], start))
            elif index in written:
                start = layout.previous_line_end(self._start(index))
                if chomping is not None:
                    splicer.guard_scalar(start, chomping=chomping, column=self._column)
                splicer.cut(start, self._removal_end(index))

    def _stand_ins(self, index: int) -> list[str]:
        """Return the lines that take the place of a dropped entry."""
        lines = []
        if index in self._entries.written_out:
            comments = self._layout.comments(self._node, index, self._removal_end(index))
            lines += [" " * self._column + comment for comment in comments]
        if index in self._entries.instead:
            lines += self._lines(self._entries.instead[index], index)
        return lines

    @property
    def _brackets(self) -> str:
        return "{}" if self._node.is_map else "[]"

    def _mark_empty(self, key: YamlNode | None) -> bool:
        """Write `{}` or `[]` after the collection's anchor or key. Return False if it has neither."""
        if properties := re.compile(_ANCHOR_AND_TAG).match(self._splicer.text, self._node.start, self._start(0)):
            position = properties.end()
        elif key is not None:
            position = self._layout.after(key.end, ":") or key.end
        else:
            return False
        self._splicer.insert(position, " " + self._brackets)
        return True

    def _drop_opening(self, written: dict[int, list[str]]) -> None:
        """Drop the first entries, which follow a dash or open the text, and take them out of `written`."""
        layout, start, index = self._layout, self._start(0), 0
        while True:
            end = self._removal_end(index)
            del written[index]
            index += 1
            adjoins = index < self._entries.count and layout.previous_line_end(self._start(index)) == end
            if not adjoins or written.get(index) != []:
                break
        margin = layout.back_over(start, " \t")
        if adjoins:
            self._splicer.cut(start, self._start(index))
        else:
            self._splicer.cut(margin, end if margin else layout.after_break(end))
