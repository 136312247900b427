"""Read an edit back before anyone else sees it."""

from __future__ import annotations

from bisect import bisect_left
from collections.abc import Sequence
from operator import attrgetter, itemgetter
from typing import Any

from placer.diagnostics.errors import PlacerError
from placer.yamltext.edit.splice import Cut, apply_cuts
from placer.yamltext.layout import Layout
from placer.yamltext.read import read
from placer.yamltext.scalars import same
from placer.yamltext.tree import Branch, Document

_WORTH_SHORTENING = 250
_ABSENT = object()
_SPAN, _START = itemgetter(0, 1), attrgetter("start")


def reads_as(document: Document, cuts: Sequence[Cut], expected: Any) -> bool:
    """Whether the document, once cut, parses to `expected`."""
    root = document.root
    if cuts and isinstance(root, Branch) and not (root.flow or document.shares or document.duplicates):
        outline = _Outline(document, cuts)
        shortened = outline.shorten(*outline.narrow(root, expected))
        if _parses_to(document, sorted([*cuts, *outline.gaps], key=_SPAN), shortened):
            return True
    return _parses_to(document, cuts, expected)


def _parses_to(document: Document, cuts: Sequence[tuple[int, int, str]], expected: Any) -> bool:
    try:
        edited = read(apply_cuts(document.text, cuts), document.where)
    except PlacerError:
        return False
    return (
        same(edited.data, expected)
        and (edited.is_json or not document.is_json)
        and len(edited.duplicates) <= len(document.duplicates)
    )


class _Outline:
    """Leaves untouched entries out of both the text and the expected data, to parse less.

    In block style the parser is in the same state at the start of each entry of one collection.
    So with no aliases, the text from one entry's start to the next can go without changing how
    the rest is read. Entries that hold or border a cut stay, as does each collection's last.
    """

    def __init__(self, document: Document, cuts: Sequence[Cut]) -> None:
        self.gaps: list[tuple[int, int, str]] = []
        self._layout = Layout(document.text)
        self._cuts = cuts
        self._ends = [cut.end for cut in cuts]

    def _touched(self, start: int, end: int) -> bool:
        index = bisect_left(self._ends, start)
        return index < len(self._cuts) and self._cuts[index].start <= end

    def narrow(self, node: Branch, expected: Any) -> tuple[Branch, Any]:
        """Go down to the innermost map that holds every cut, and leave out all around it."""
        first, last, size = self._cuts[0].start, self._cuts[-1].end, len(self._layout.text)
        start, end = 0, size
        while node.is_map and isinstance(expected, dict) and expected.keys() == node.value.keys():
            children = node.children
            index = bisect_left(children, first, key=_START) - 1
            child, key = children[index], children[index - 1].value
            stop = self._layout.line_start(children[index + 1].start) if index + 1 < len(children) else end
            if not (index > 0 and index % 2 and isinstance(child, Branch) and child.is_map and not child.flow):
                break
            if (
                (last >= stop and stop < size)
                or child.start != child.inner
                or not self._layout.starts_line(child.start)
            ):
                break
            if [name for name, value in node.value.items() if value is not expected[name] and name != key]:
                break
            node, expected, start, end = child, expected[key], self._layout.line_start(child.start), stop
        self.gaps += ((0, start, ""), (end, size, ""))
        return node, expected

    def shorten(self, node: Branch, expected: Any) -> Any:
        if type(expected) is not type(node.value):
            return expected
        return self._map(node, expected) if node.is_map else self._list(node, expected)

    def _child(self, node: object, expected: Any) -> Any:
        if isinstance(node, Branch) and not node.flow and node.end - node.start > _WORTH_SHORTENING:
            return self.shorten(node, expected)
        return expected

    def _map(self, node: Branch, expected: dict[str, Any]) -> dict[str, Any]:
        result, children, gaps, first = dict(expected), node.children, self.gaps, self._cuts[0].start
        for key, value, following in zip(children[::2], children[1::2], [*children[2::2], None], strict=True):
            name = key.value
            wanted = expected.get(name, _ABSENT)
            if following and wanted is value.value:
                start, end = key.start, following.start
                if end < first or not self._touched(start, end):
                    gaps.append((start, end, ""))
                    del result[name]
                    continue
            if wanted is not _ABSENT:
                result[name] = self._child(value, wanted)
        return result

    def _list(self, node: Branch, expected: list[Any]) -> list[Any]:
        # Only leading items go, because after an edit the indexes may no longer agree.
        start = end = self._layout.first_entry(node)
        skipped = 0
        while skipped + 1 < min(len(node.children), len(expected)):
            following = self._layout.entry_start(node, skipped + 1)
            if expected[skipped] is not node.value[skipped] or self._touched(start, following):
                break
            skipped, end = skipped + 1, following
        if skipped:
            self.gaps.append((start, end, ""))
        rest = zip(node.children[skipped:], expected[skipped:], strict=False)
        return [self._child(child, item) for child, item in rest] + expected[len(node.children) :]
