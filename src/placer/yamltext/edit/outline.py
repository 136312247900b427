"""A short cut for reading an edit back: leave untouched entries out of the text and the expected data.

In block style the parser is in the same state at the start of each entry of one collection. So with
no aliases, the text from one entry's start to the next can go without changing how the rest is read.
Entries that hold or border a cut stay, as does each collection's last.
"""

from __future__ import annotations

from bisect import bisect_left
from collections.abc import Sequence
from operator import attrgetter
from typing import Any

from placer.yamltext.edit.splice import Cut, span
from placer.yamltext.layout import Layout, has_odd_breaks
from placer.yamltext.tree import Branch, Document, Node

_WORTH_SHORTENING = 250
_ABSENT = object()
_START = attrgetter("start")


def shorten(document: Document, cuts: Sequence[Cut], *, before: Any, after: Any) -> tuple[list[Cut], Any] | None:
    """Return cuts that also leave entries out, and the data that they should give.

    `after` shares with `before` the parts that no edit reached. None: the document must be read whole.
    """
    root = document.root
    if not cuts or not isinstance(root, Branch) or root.flow:
        return None
    if document.shares or document.duplicates or has_odd_breaks(document.text):
        return None
    outline = _Outline(document, cuts)
    expected = outline.shorten(*outline.narrow(root, before, after))
    return sorted([*cuts, *outline.gaps], key=span), expected


class _Outline:
    def __init__(self, document: Document, cuts: Sequence[Cut]) -> None:
        self.gaps: list[Cut] = []
        self._layout = Layout(document.text)
        self._cuts = cuts
        self._ends = [cut.end for cut in cuts]

    def _touched(self, start: int, end: int) -> bool:
        index = bisect_left(self._ends, start)
        return index < len(self._cuts) and self._cuts[index].start <= end

    def narrow(self, node: Branch, before: Any, after: Any) -> tuple[Branch, Any, Any]:
        """Go down to the innermost map that holds every cut, and leave out all around it."""
        layout, first, last = self._layout, self._cuts[0].start, self._cuts[-1].end
        size = len(layout.text)
        start, end = 0, size
        while node.is_map and isinstance(after, dict) and after.keys() == before.keys():
            children = node.children
            index = bisect_left(children, first, key=_START) - 1
            child, key = children[index], children[index - 1].value
            stop = layout.line_start(children[index + 1].start) if index + 1 < len(children) else end
            is_value = index > 0 and index % 2 == 1
            if not (is_value and isinstance(child, Branch) and child.is_map and not child.flow):
                break
            if (last >= stop and stop < size) or child.start != child.inner or not layout.starts_line(child.start):
                break
            if [name for name, value in before.items() if value is not after[name] and name != key]:
                break
            node, before, after = child, before[key], after[key]
            start, end = layout.line_start(child.start), stop
        self.gaps += (Cut(0, start, ""), Cut(end, size, ""))
        return node, before, after

    def shorten(self, node: Branch, before: Any, after: Any) -> Any:
        if type(after) is not type(before):
            return after
        return self._map(node, before, after) if node.is_map else self._list(node, before, after)

    def _child(self, node: Node, before: Any, after: Any) -> Any:
        if isinstance(node, Branch) and not node.flow and node.end - node.start > _WORTH_SHORTENING:
            return self.shorten(node, before, after)
        return after

    def _map(self, node: Branch, before: dict[str, Any], after: dict[str, Any]) -> dict[str, Any]:
        children, first = node.children, self._cuts[0].start
        result, skipped = dict(after), 0
        # Most entries lie before every cut, and go as one gap.
        for name, following in zip(before, children[2::2], strict=False):
            if following.start >= first or after.get(name, _ABSENT) is not before[name]:
                break
            del result[name]
            skipped += 2
        if skipped:
            self.gaps.append(Cut(children[0].start, children[skipped].start, ""))
        for index in range(skipped, len(children), 2):
            key = children[index]
            old, wanted = before[key.value], after.get(key.value, _ABSENT)
            end = children[index + 2].start if index + 2 < len(children) else None
            if end is not None and wanted is old and not self._touched(key.start, end):
                self.gaps.append(Cut(key.start, end, ""))
                del result[key.value]
            elif wanted is not _ABSENT:
                result[key.value] = self._child(children[index + 1], old, wanted)
        return result

    def _list(self, node: Branch, before: list[Any], after: list[Any]) -> list[Any]:
        # Only leading items go, because after an edit the indexes may no longer agree.
        start = end = self._layout.first_entry(node)
        skipped = 0
        while skipped + 1 < min(len(before), len(after)):
            following = self._layout.entry_start(node, skipped + 1)
            if after[skipped] is not before[skipped] or self._touched(start, following):
                break
            skipped, end = skipped + 1, following
        if skipped:
            self.gaps.append(Cut(start, end, ""))
        rest = zip(node.children[skipped:], before[skipped:], after[skipped:], strict=False)
        return [self._child(*each) for each in rest] + after[len(before) :]
