"""Drop and add the entries of a collection in brackets, in YAML or JSON."""

from __future__ import annotations

from typing import Any

from msgspec.structs import replace

from placer.yamltext.edit.splice import Cut, Entries, Splicer, apply_cuts
from placer.yamltext.render import FlowStyle
from placer.yamltext.tree import Branch


def fill(splicer: Splicer, node: Branch, added: Any) -> bool:
    """Fill an empty collection if it holds a comment. Any other is better written anew."""
    if "#" not in splicer.text[node.inner : node.end]:
        return False
    splicer.insert(node.inner, ", ".join(FlowStyle().entries(added)))
    return True


def rearrange(splicer: Splicer, node: Branch, entries: Entries) -> None:
    """Make the cuts for a collection's entries."""
    collection, last = _Collection(splicer, node, entries), entries.last_filled()
    removals = [
        collection.removal(index, is_tail=index > last) for index in sorted(entries.dropped - entries.instead.keys())
    ]
    if last < 0:
        before, after = Cut(0, node.inner, ""), Cut(node.end - 1, len(splicer.text), "")
        if not apply_cuts(splicer.text, [before, *removals, after]).strip():
            splicer.cut(node.inner, node.end - 1)
            return
    splicer.cuts += removals
    for index, added in entries.instead.items():
        collection.swap(index, added)
    for index, added in entries.after.items():
        if index < 0:
            collection.prepend(added)
        else:
            collection.add_after(index, added, is_last=index == last)
    if last >= 0 and last not in entries.after:
        collection.end_at(last)


class _Collection:
    def __init__(self, splicer: Splicer, node: Branch, entries: Entries) -> None:
        self._splicer = splicer
        self._layout = splicer.layout
        self._node = node
        self._entries = entries
        self._has_final_comma = self._comma(entries.count - 1) is not None

    def _start(self, index: int) -> int:
        return self._layout.entry_start(self._node, index)

    def _comma(self, index: int) -> int | None:
        """Return the position after the comma that follows an entry."""
        return self._layout.after(self._node.entry(index).end, ",")

    def _texts(self, added: Any, like: int) -> tuple[list[str], str]:
        """Return new entries written as the one at `like` is, and the white space to put before each."""
        layout, start, value = self._layout, self._start(like), self._node.entry(like)
        style = self._splicer.flow_style(start)
        if not layout.starts_line(start):
            return replace(style, indent=None).entries(added), style.space
        if not self._node.is_map and isinstance(value, Branch) and value.end <= layout.line_end(start):
            style = replace(style, indent=None)
        margin = layout.indentation(start)
        return style.entries(added, margin), style.newline + margin

    def _kept_comments(self, index: int) -> str:
        """Return the comments inside a merge key's entry, each ending its line."""
        if index not in self._entries.written_out:
            return ""
        start = self._start(index)
        following = self._splicer.newline(start) + " " * self._layout.column(start)
        comments = self._layout.comments(self._node, index, self._node.entry(index).end)
        return "".join(f" {comment}{following}" for comment in comments)

    def _owns_line(self, index: int, end: int) -> bool:
        """Whether an entry has its lines to itself, so that the comment after it is its own."""
        is_alone = self._layout.starts_line(self._start(index)) and self._layout.ends_line(end)
        return is_alone and index not in self._entries.written_out

    def removal(self, index: int, *, is_tail: bool) -> Cut:
        layout = self._layout
        start, end = self._start(index), self._comma(index) or self._node.entry(index).end
        if self._owns_line(index, end):
            start, end = layout.previous_line_end(start), layout.line_end(end)
        elif not (is_tail or layout.ends_line(end)):
            end = layout.over(end, " ")
        elif not layout.starts_line(start):
            start = layout.back_over(start, " ")
        return Cut(start, end, self._kept_comments(index))

    def swap(self, index: int, added: Any) -> None:
        texts, space = self._texts(added, index)
        end = self._node.entry(index).end
        self._splicer.cut(self._start(index), end, self._kept_comments(index) + f",{space}".join(texts))
        end = self._comma(index) or end
        if self._owns_line(index, end):
            self._splicer.cut(end, self._layout.line_end(end))

    def prepend(self, added: Any) -> None:
        texts, space = self._texts(added, 0)
        start = self._start(0)
        if self._layout.starts_line(start):
            self._splicer.insert(self._layout.above_comments(start), "".join(f"{space}{each}," for each in texts))
        else:
            self._splicer.insert(start, "".join(f"{each},{space}" for each in texts))

    def add_after(self, index: int, added: Any, *, is_last: bool) -> None:
        layout, splicer = self._layout, self._splicer
        texts, space = self._texts(added, index)
        end, comma = self._node.entry(index).end, self._comma(index)
        if not layout.starts_line(self._start(index)):
            splicer.insert(end, "".join(f",{space}{each}" for each in texts))
            if is_last:
                self.end_at(index)
            return
        if not comma:
            splicer.insert(end, ",")
        position = comma or end
        if layout.ends_line(position):
            position = layout.line_end(position)
        closing = "," if self._has_final_comma or not is_last else ""
        splicer.insert(position, ",".join(space + each for each in texts) + closing)

    def end_at(self, index: int) -> None:
        """Take the comma from the entry that is now last, unless the old last one had one too."""
        if (comma := self._comma(index)) and not self._has_final_comma:
            self._splicer.cut(comma - 1, comma)
