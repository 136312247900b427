"""Read an edit back before anyone else sees it."""

from __future__ import annotations

import marshal
from collections.abc import Sequence
from typing import Any

from placer.diagnostics.errors import PlacerError
from placer.yamltext.edit import outline
from placer.yamltext.edit.splice import Cut, apply_cuts
from placer.yamltext.read import read
from placer.yamltext.scalars import same
from placer.yamltext.tree import Document

_LONGEST_TO_MARSHAL = 1 << 20
_BY_VALUE = 2
"""The version of `marshal` that gives the same bytes for the same data."""


class Expectation:
    """The data that an edited document must hold.

    It is sealed before the editor runs, so no fault there can change it to match a wrong text.
    """

    __slots__ = ("_after", "_before", "_seal")

    def __init__(self, document: Document, after: Any) -> None:
        # A seal is much faster than a copy, but it holds every string again.
        self._seal = _sealed(after) if _is_small(document) else None
        # Copied together, the two still share the parts that no edit reached.
        both = [document.data, after]
        self._before, self._after = both if self._seal else _copied(both, {})

    def is_met(self, document: Document, cuts: Sequence[Cut]) -> bool:
        """Whether the document, once cut, parses to the expected data."""
        if self._seal and _sealed(self._after) != self._seal:
            return _parses_to(document, cuts, marshal.loads(self._seal))
        shortened = outline.shorten(document, cuts, before=self._before, after=self._after)
        return bool(shortened and _parses_to(document, *shortened)) or _parses_to(document, cuts, self._after)


def _is_small(document: Document) -> bool:
    """An alias, which starts with a star, can make the data far larger than the text."""
    text = document.text
    return len(text) < _LONGEST_TO_MARSHAL and not ("*" in text and "&" in text)


def _sealed(data: Any) -> bytes | None:
    """Return data as bytes, or None if it has a type that is not built in."""
    try:
        return marshal.dumps(data, _BY_VALUE)
    except ValueError:
        return None


def _copied(container: Any, copies: dict[int, Any]) -> Any:
    """Copy every map and list once. Scalars cannot change, and may be megabytes long."""
    copies[id(container)] = copy = container.copy()
    for step, child in container.items() if isinstance(container, dict) else enumerate(container):
        if isinstance(child, dict | list):
            copy[step] = copies[id(child)] if id(child) in copies else _copied(child, copies)
    return copy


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
