"""Follow a sequence of edits back to the entries that the text holds."""

from __future__ import annotations

from collections.abc import Iterable
from typing import Any

from placer.edits import Edit, Insert, Remove
from placer.yamltext.scalars import same

Step = str | int


class Trace:
    """What the edits did to one value of the old data.

    An edit's route is into the data as the edits before it left it. Here an entry goes by the key
    or index that it has in the text, and what happens inside a new value is of no interest.
    """

    __slots__ = ("inner", "is_replaced", "old", "origins", "removed")

    def __init__(self, old: Any) -> None:
        self.old = old
        self.is_replaced = False
        self.inner: dict[Step, Trace] = {}
        """The entries that an edit reached."""
        self.removed: set[Step] = set()
        self.origins: list[int | None] = list(range(len(old))) if isinstance(old, list) else []
        """For each item that a list has now, its old index, or None if it is new."""

    @property
    def is_emptied(self) -> bool:
        """Whether this is a collection whose every old entry was removed."""
        return bool(self.removed) and len(self.removed) == len(self.old)

    def record(self, edit: Edit) -> None:
        """Take note of an edit whose route starts at this value."""
        trace = self
        for depth, step in enumerate(edit.route, 1):
            if trace.is_replaced:
                return
            is_last = depth == len(edit.route)
            if is_last and isinstance(edit, Insert):
                trace.origins.insert(int(step), None)
                return
            origin = trace._origin(step)
            if is_last and isinstance(edit, Remove):
                trace._remove(step, origin)
                return
            if origin is None:
                return
            if origin not in trace.inner:
                trace.inner[origin] = Trace(trace.old[origin])
            trace = trace.inner[origin]
        if not isinstance(edit, Remove):
            trace.replace(edit.value)

    def replace(self, value: Any) -> None:
        """Take note of a new value. Of a collection replaced by its like, only the entries that differ go."""
        if self.is_replaced or not _are_alike(self.old, value):
            self.is_replaced = True
            return
        self.inner, self.removed = {}, set()
        if isinstance(value, list):
            self.origins = _origins(self.old, value)
            self.removed.update(set(range(len(self.old))).difference(self.origins))
            return
        for name, old in self.old.items():
            if name in value and _are_alike(old, value[name]):
                self.inner[name] = inner = Trace(old)
                inner.replace(value[name])
            elif name not in value or not same(old, value[name]):
                self.removed.add(name)

    def _origin(self, step: Step) -> Step | None:
        """Return the old key or index of an entry, or None if the entry is new."""
        if isinstance(step, int):
            return self.origins[step]
        return step if step in self.old and step not in self.removed else None

    def _remove(self, step: Step, origin: Step | None) -> None:
        if isinstance(step, int):
            del self.origins[step]
        if origin is not None:
            self.removed.add(origin)


def _are_alike(old: Any, new: Any) -> bool:
    return bool(old) and isinstance(old, dict | list) and type(old) is type(new)


def _origins(old: list[Any], new: list[Any]) -> list[int | None]:
    """Match each new item with the next old one that equals it."""
    places: dict[str, list[int]] = {}
    for index in reversed(range(len(old))):
        places.setdefault(repr(old[index]), []).append(index)
    origins: list[int | None] = []
    reached = -1
    for item in new:
        candidates = places.get(repr(item), [])
        while candidates and candidates[-1] <= reached:
            candidates.pop()
        if candidates:
            reached = candidates[-1]
        origins.append(reached if candidates else None)
    return origins


def trace_of(data: Any, edits: Iterable[Edit]) -> Trace:
    """Return what some edits do to the data."""
    trace = Trace(data)
    for edit in edits:
        trace.record(edit)
    return trace
