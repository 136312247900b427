"""kustomize's field specs, which say where in an object a transformer writes, and who would see a change there."""

from __future__ import annotations

import re
from collections.abc import Mapping, Sequence
from typing import Any

from msgspec import Struct

from placer.core.locations import Route
from placer.kube.objects import identify
from placer.kube.paths import as_list, as_map, as_text, leaves

_BEARS_ON_PLACEMENT = re.compile(
    r"(?i)toleration|nodeSelector|affinity|nodeName|placer/|\bresources\b"
    r"|(^|\.)(spec|template|values|valuesObject|containers)(\.(\d+|\*|\[[^\]]*\]))?$"
)
_SEEN_BY = {
    "namespace": r"^metadata\.namespace$",
    "name": r"^metadata\.name$",
    "labels": r"\blabels\b",
    "annotations": r"\bannotations\b",
    "image": "image",
}


def bears_on_placement(path: str) -> bool:
    """Whether a change at a dotted path may change the placement itself."""
    return _BEARS_ON_PLACEMENT.search(path) is not None


def matched_by(path: str) -> tuple[str, ...]:
    """Return the keys of `match` that could see a change at a dotted path."""
    return ("expr", *(key for key, pattern in _SEEN_BY.items() if re.search(pattern, path)))


def seen_by(path: str) -> tuple[str, ...]:
    """Return those keys, or none if the change may be to the placement itself."""
    return () if bears_on_placement(path) else matched_by(path)


class FieldSpec(Struct, frozen=True):
    """A path through maps, and through every item of each list on the way."""

    path: tuple[str, ...]
    kind: str = ""
    group: str = ""
    version: str = ""
    create: bool = False

    @classmethod
    def all_in(cls, listed: Any) -> list[FieldSpec]:
        """Read a list of them."""
        return [
            cls(
                tuple(key.replace("\\/", "/") for key in re.findall(r"(?:\\/|[^/])+", as_text(each.get("path")))),
                as_text(each.get("kind")),
                as_text(each.get("group")),
                as_text(each.get("version")),
                each.get("create") is True,
            )
            for each in map(as_map, as_list(listed))
        ]

    @property
    def keys(self) -> tuple[str, ...]:
        """Its path, without the `[]` that marks a list."""
        return tuple(key.removesuffix("[]") for key in self.path)

    def picks(self, obj: dict[str, Any]) -> bool:
        """Whether it is for an object's kind."""
        identity = identify(obj)
        return all(getattr(self, key) in ("", getattr(identity, key)) for key in ("kind", "group", "version"))

    def reaches(self, obj: dict[str, Any]) -> bool:
        """Whether a transformer would write to an object."""
        return self.picks(obj) and (self.create or any(map(self.covers, (route for route, _ in leaves(obj)))))

    def covers(self, route: Route) -> bool:
        """Whether a route leads to its field, or into it."""
        return tuple(step for step in route if isinstance(step, str))[: len(self.path)] == self.keys

    def with_pairs(self, obj: dict[str, Any], pairs: Mapping[str, str]) -> dict[str, Any]:
        """Return an object with some entries in each map that it leads to."""
        return as_map(self._with_pairs(obj, self.path, pairs)) if pairs and self.path and self.picks(obj) else obj

    def _with_pairs(self, value: Any, path: Sequence[str], pairs: Mapping[str, str]) -> Any:
        if path and isinstance(value, list):
            return [self._with_pairs(each, path, pairs) for each in value]
        if not isinstance(value, dict):
            return value
        if not path:
            return {**value, **pairs}
        key = path[0].removesuffix("[]")
        if value.get(key) is None and not (self.create and key == path[0]):
            return value
        return {**value, key: self._with_pairs({} if value.get(key) is None else value[key], path[1:], pairs)}
