"""A key that a map gives twice."""

from __future__ import annotations

from collections.abc import Iterator

from placer.checks.model import Problem, Scene
from placer.yamltext.tree import Document


def check(document: Document, _: Scene | None = None) -> Iterator[Problem]:
    """Point at the copy that counts."""
    for key, first, last in document.duplicates:
        lines = f"on lines {document.line_at(first)} and {document.line_at(last)}"
        message = f"{key!r} is given twice, {lines}, and only the last counts"
        yield Problem((), message, "merge the two", where=document.at(last))
