"""Read an edit back before anyone else sees it."""

from __future__ import annotations

from bisect import bisect_left
from collections.abc import Sequence
from typing import Any

from placer.errors import PlacerError
from placer.yamltext.layout import Layout
from placer.yamltext.read import read
from placer.yamltext.scalars import same
from placer.yamltext.splice import Cut, apply_cuts
from placer.yamltext.tree import Branch, Document

_WORTH_SHORTENING = 120
_ABSENT = object()


def reads_as(document: Document, cuts: Sequence[Cut], expected: Any) -> bool:
    """Whether the document, once cut, parses to `expected`."""
    root = document.root
    if isinstance(root, Branch) and not (root.flow or document.shares or document.duplicates):
        outline = _Outline(document, cuts)
        shortened = outline.shorten(root, expected)
        if _parses_to(document, sorted([*cuts, *outline.gaps], key=lambda cut: cut[:2]), shortened):
            return True
    return _parses_to(document, cuts, expected)


def _parses_to(document: Document, cuts: Sequence[Cut], expected: Any) -> bool:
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
        self.gaps: list[Cut] = []
        self._layout = Layout(document.text)
        self._cuts = cuts
        self._ends = [cut.end for cut in cuts]

    def _touched(self, start: int, end: int) -> bool:
        index = bisect_left(self._ends, start)
        return index < len(self._cuts) and self._cuts[index].start <= end

    def shorten(self, node: Branch, expected: Any) -> Any:
        if type(expected) is not type(node.value):
            return expected
        return self._map(node, expected) if node.is_map else self._list(node, expected)

    def _child(self, node: object, expected: Any) -> Any:
        if isinstance(node, Branch) and not node.flow and node.end - node.start > _WORTH_SHORTENING:
            return self.shorten(node, expected)
        return expected

    def _map(self, node: Branch, expected: dict[str, Any]) -> dict[str, Any]:
        result, children = dict(expected), node.children
        for index in range(0, len(children), 2):
            key, value = children[index], children[index + 1]
            if index + 2 < len(children) and expected.get(key.value, _ABSENT) is value.value:
                following = children[index + 2].start
                if not self._touched(key.start, following):
                    self.gaps.append(Cut(key.start, following, ""))
                    del result[key.value]
                    continue
            if key.value in expected:
                result[key.value] = self._child(value, expected[key.value])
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
            self.gaps.append(Cut(start, end, ""))
        rest = zip(node.children[skipped:], expected[skipped:], strict=False)
        return [self._child(child, item) for child, item in rest] + expected[len(node.children) :]
