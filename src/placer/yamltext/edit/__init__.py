"""Apply a JSON Patch to a document's text."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from typing import Any

import jsonpatch

from placer.diagnostics.errors import PlacerError
from placer.edits import Edit, json_patch
from placer.yamltext.edit.reconcile import reconcile
from placer.yamltext.edit.splice import Cut
from placer.yamltext.edit.verify import reads_as
from placer.yamltext.source import Chunk, Splice, encode
from placer.yamltext.tree import Document


def edit(document: Document, edits: Sequence[Edit]) -> list[Cut]:
    """Return verified cuts that make the document read as `jsonpatch` says it should."""
    expected, origins = patched(document.data, json_patch(document.data, edits))
    try:
        cuts = reconcile(document, expected, origins)
        is_right = reads_as(document, cuts, expected)
    except RecursionError:
        raise PlacerError("this document is nested too deeply to edit; flatten it", document.at(0)) from None
    if not is_right:
        raise PlacerError(
            "this layout cannot be edited safely, so nothing was changed; write this part as "
            "plain block YAML, or make the change by hand from `-o jsonpatch`",
            document.at(cuts[0].start if cuts else 0),
        )
    return cuts


def patched(data: Any, patch: Sequence[dict[str, Any]]) -> tuple[Any, dict[int, Any]]:
    """Return the patched data, and the original of each container that was copied, by `id`.

    Each container on an operation's path is copied first. That leaves `data` as it was, and parts
    shared through an alias behave as the separate values that they stand for.
    """
    origins: dict[int, Any] = {}
    copies = []  # Holding them keeps their ids from being used again.

    def own(container: Any) -> Any:
        if id(container) in origins or not isinstance(container, dict | list):
            return container
        copies.append(copy := container.copy())
        origins[id(copy)] = container
        return copy

    owned = None
    for operation in patch:
        # Neighbouring operations mostly share their parent, which is then a copy already.
        if (parent_path := operation["path"].rpartition("/")[0]) != owned:
            data = parent = own(data)
            for part in parent_path.split("/")[1:]:
                step = int(part) if isinstance(parent, list) else _unescape(part)
                parent[step] = own(parent[step])
                parent = parent[step]
        owned = parent_path if operation["path"] else None
        data = jsonpatch.JsonPatch.operations[operation["op"]](operation).apply(data)
    return data, origins


def _unescape(part: str) -> str:
    return part.replace("~1", "/").replace("~0", "~")


def in_source(chunk: Chunk, cuts: Sequence[Cut]) -> Iterator[Splice]:
    """Turn cuts in a document's characters into splices in its source's bytes."""
    offset, position = chunk.offset, 0
    for start, end, new in cuts:
        begin = offset + len(encode(chunk.text[position:start]))
        offset, position = begin + len(encode(chunk.text[start:end])), end
        yield Splice(begin, offset, encode(new))
