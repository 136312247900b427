"""The fields that `replacements` and `vars` read, and copy to other places in a build."""

from __future__ import annotations

import re
from collections.abc import Sequence
from typing import Any

from placer.diagnostics.locations import Location
from placer.kube.objects import Identity
from placer.kube.paths import as_map, as_text, get
from placer.records import dataclass

_PART = re.compile(r"\[([^\]]*)\]|((?:\\\.|[^.\[])+)")


@dataclass(frozen=True, kw_only=True, eq=False)
class Read:
    """A step that reads one field of one object."""

    where: Location
    source: dict[str, Any]
    """Which object."""
    path: str
    is_var: bool = False
    """A var picks its object where it is declared, and reads it only when the whole build is done."""

    def picks(self, names: Sequence[Identity]) -> bool:
        """Whether it means an object, by any name that it has had."""
        keys = [key for key in ("group", "kind", "name", "namespace") if self.source.get(key)]
        full = (each._replace(namespace=each.namespace or "default") for each in names)
        return any(all(getattr(each, key) == as_text(self.source[key]) for key in keys) for each in full)

    def value_in(self, obj: Any) -> Any:
        """Return what it reads; None where kustomize would find nothing, and fail."""
        for bracketed, plain in _PART.findall(self.path):
            part = bracketed or plain.replace("\\.", ".")
            obj = _item(obj, part) if isinstance(obj, list) else as_map(obj).get(part)
        return None if obj in ({}, []) else obj


def _item(items: list[Any], part: str) -> Any:
    """Return the item at an index, the last for `-`, or the first that has `key=value`."""
    key, equals, value = part.partition("=")
    if equals:
        return next((each for each in items if str(get(each, (key,)) if key else each) == value), None)
    return {str(index): each for index, each in enumerate(items)}.get(str(len(items) - 1) if part == "-" else part)
