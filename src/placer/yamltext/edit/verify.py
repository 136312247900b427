"""Read an edit back before anyone else sees it."""

from __future__ import annotations

import marshal
from collections.abc import Sequence
from typing import Any

from placer.core.errors import PlacerError
from placer.yamltext.edit.splice import Cut, apply_cuts
from placer.yamltext.read import read
from placer.yamltext.scalars import same
from placer.yamltext.tree import Document

_LONGEST_TO_MARSHAL = 1 << 20
_BY_VALUE = 2
"""The version of `marshal` that gives the same bytes for the same data."""


class Expectation:
    """The data that an edited document must hold.

    It is sealed or copied before the editor runs, so no fault there can change it to match a wrong text.
    """

    __slots__ = ("_copy", "_seal")

    def __init__(self, document: Document, wanted: Any) -> None:
        text = document.text
        # An alias, which starts with a star, can make the data far larger than the text.
        is_small = len(text) < _LONGEST_TO_MARSHAL and not ("*" in text and "&" in text)
        # A seal is much faster than a copy, but it holds every string again.
        self._seal = _sealed(wanted) if is_small else None
        self._copy = None if self._seal else _copied(wanted, {})

    def is_met(self, document: Document, cuts: Sequence[Cut]) -> bool:
        """Whether the whole document, once cut, parses to the expected data."""
        try:
            edited = read(apply_cuts(document.text, cuts), document.where)
        except PlacerError:
            return False
        return (
            self._equals(edited.data)
            and (edited.is_json or not document.is_json)
            and len(edited.duplicates) <= len(document.duplicates)
        )

    def _equals(self, data: Any) -> bool:
        if self._seal is None:
            return same(data, self._copy)
        # The bytes also differ if only the order of some keys does.
        return _sealed(data) == self._seal or same(data, marshal.loads(self._seal))


def _sealed(data: Any) -> bytes | None:
    """Return data as bytes, or None if it has a type that is not built in."""
    try:
        return marshal.dumps(data, _BY_VALUE)
    except ValueError:
        return None


def _copied(value: Any, copies: dict[int, Any]) -> Any:
    """Copy every map and list once. Scalars cannot change, and may be megabytes long."""
    if not isinstance(value, dict | list):
        return value
    if id(value) not in copies:
        copies[id(value)] = copy = value.copy()
        for step, child in value.items() if isinstance(value, dict) else enumerate(value):
            copy[step] = _copied(child, copies)
    return copies[id(value)]
