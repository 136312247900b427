"""Images and their platforms, as a table and as JSON."""

from __future__ import annotations

from collections.abc import Mapping
from typing import Any

from placer.oci.references import Image, LookupFailed

Answers = Mapping[str, Image | LookupFailed]


def table(answers: Answers) -> str:
    """Return a row for each image."""
    from placer.report import tables

    rows = [
        [name, ", ".join(each.platforms) if isinstance(each, Image) else "unknown"]
        for name, each in sorted(answers.items())
    ]
    return tables.table(["Image", "Platforms"], rows) if rows else "No images found.\n"


def _record(name: str, answer: Image | LookupFailed) -> dict[str, Any]:
    if isinstance(answer, LookupFailed):
        return {"image": name, "digest": None, "platforms": None, "error": str(answer)}
    return {"image": name, "digest": answer.digest, "platforms": list(answer.platforms)}


def document(answers: Answers) -> dict[str, Any]:
    """Return the list as JSON data. This shape is public."""
    return {"version": 1, "images": [_record(name, answers[name]) for name in sorted(answers)]}
