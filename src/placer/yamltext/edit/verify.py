"""Read an edit back before anyone else sees it."""

from __future__ import annotations

import marshal
from collections.abc import Sequence
from contextlib import suppress
from typing import Any

from placer.diagnostics.errors import PlacerError
from placer.yamltext.edit import outline
from placer.yamltext.edit.splice import Cut, apply_cuts
from placer.yamltext.read import read
from placer.yamltext.scalars import same
from placer.yamltext.tree import Document

_LONGEST_TO_MARSHAL = 1 << 20


class Expectation:
    """The data that an edited document must hold.

    It is copied before the editor runs and never handed out, so no fault there can change it to match a wrong text.
    """

    __slots__ = ("_after", "_before")

    def __init__(self, document: Document, after: Any) -> None:
        # Copied together, the two still share the parts that no edit reached.
        self._before, self._after = _copy([document.data, after], size=len(document.text))

    def is_met(self, document: Document, cuts: Sequence[Cut]) -> bool:
        """Whether the document, once cut, parses to the expected data."""
        shortened = outline.shorten(document, cuts, before=self._before, after=self._after)
        return bool(shortened and _parses_to(document, *shortened)) or _parses_to(document, cuts, self._after)


def _copy(data: list[Any], *, size: int) -> Any:
    if size < _LONGEST_TO_MARSHAL:
        # This is three times as fast, but it copies the strings too, and takes only built-in types.
        with suppress(ValueError):
            return marshal.loads(marshal.dumps(data))
    return _copied(data, {})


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
