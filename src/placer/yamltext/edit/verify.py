"""Read an edit back before anyone else sees it."""

from __future__ import annotations

import pickle
from collections.abc import Sequence
from typing import Any

from placer.diagnostics.errors import PlacerError
from placer.yamltext.edit import outline
from placer.yamltext.edit.splice import Cut, apply_cuts
from placer.yamltext.read import read
from placer.yamltext.scalars import same
from placer.yamltext.tree import Document


class Expectation:
    """The data that an edited document must hold.

    It is sealed as bytes before the editor runs, so no fault there can change it to match a wrong text.
    """

    __slots__ = ("_sealed",)

    def __init__(self, before: Any, after: Any) -> None:
        # Sealed together, the two still share the parts that no edit reached.
        self._sealed = pickle.dumps((before, after), pickle.HIGHEST_PROTOCOL)

    def is_met(self, document: Document, cuts: Sequence[Cut]) -> bool:
        """Whether the document, once cut, parses to the expected data."""
        before, after = pickle.loads(self._sealed)
        shortened = outline.shorten(document, cuts, before=before, after=after)
        return bool(shortened and _parses_to(document, *shortened)) or _parses_to(document, cuts, after)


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
