"""Decide which nodes must change for a document to hold new data, without leaks through anchors."""

from __future__ import annotations

from typing import Any

from placer.core.edits import Edit, Insert, Remove
from placer.yamltext.edit import block, flow, values
from placer.yamltext.edit.splice import Cut, Entries, Splicer
from placer.yamltext.scalars import MERGE, same
from placer.yamltext.tree import ALIAS, Branch, Leaf, YamlNode

RouteStep = str | int
_GONE = object()


class EditTrace:
    """What the edits did to one value of the old data.

    An edit's route is into the data as the edits before it left it. Here an entry goes by the key
    or index that it has in the text, and what happens inside a new value is of no interest.
    """

    __slots__ = ("inner", "is_replaced", "old", "origins", "removed")

    def __init__(self, old: Any) -> None:
        self.old = old
        self.is_replaced = False
        self.inner: dict[RouteStep, EditTrace] = {}
        """The entries that an edit reached."""
        self.removed: set[RouteStep] = set()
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
                trace.inner[origin] = EditTrace(trace.old[origin])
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
                self.inner[name] = inner = EditTrace(old)
                inner.replace(value[name])
            elif name not in value or not same(old, value[name]):
                self.removed.add(name)

    def _origin(self, step: RouteStep) -> RouteStep | None:
        """Return the old key or index of an entry, or None if the entry is new."""
        if isinstance(step, int):
            return self.origins[step]
        return step if step in self.old and step not in self.removed else None

    def _remove(self, step: RouteStep, origin: RouteStep | None) -> None:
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


def reconcile(splicer: Splicer, trace: EditTrace, wanted: Any) -> list[Cut]:
    """Return the cuts, in order, for the traced edits. `wanted` is the data that they give."""
    _Walk(splicer).visit(splicer.document.root, trace, wanted, key=None)
    return splicer.finish()


class _Walk:
    """Walks the text, the trace and the wanted data together, in the order of the text.

    An anchored node is edited where it stands. An alias stays only if its anchor will then give
    just what is wanted at the alias; otherwise the value is written out there.
    """

    def __init__(self, splicer: Splicer) -> None:
        self.splicer, document = splicer, splicer.document
        self._shares = document.shares
        self._is_one_to_one = not (document.shares or document.duplicates)
        """Whether each key stands once in the text, in the order of the data."""
        self._anchors: dict[str | None, Any] = {}
        """What each anchor seen so far will hold after the edit."""

    def visit(self, node: YamlNode, trace: EditTrace | None, wanted: Any, *, key: YamlNode | None) -> None:
        """Edit a node. Without a trace no edit reached it, but an alias in it may yet have to go."""
        if trace and trace.is_replaced and same(node.value, wanted):
            trace = None
        if trace is None and not self._shares:
            return
        if isinstance(node, Leaf) and node.style == ALIAS:
            if not same(self._anchors.get(node.anchor, _GONE), wanted):
                values.replace(self.splicer, node, wanted, key)
            return
        self._anchors[node.anchor] = wanted
        trace = trace or EditTrace(node.value)
        if not trace.is_replaced and (isinstance(node, Leaf) or self._edit_entries(node, trace, wanted, key)):
            return
        self._forget(node)
        values.replace(self.splicer, node, wanted, key)

    def _forget(self, node: YamlNode) -> None:
        """Record that the anchors in a node go with it."""
        if isinstance(node, Branch):
            for child in node.children:
                self._forget(child)
        elif node.style == ALIAS:
            return
        self._anchors[node.anchor] = _GONE

    def _edit_entries(self, node: Branch, trace: EditTrace, wanted: Any, key: YamlNode | None) -> bool:
        """Edit a collection entry by entry. Return False if it has to be written anew."""
        splicer = self.splicer
        if not node.children:
            return not wanted or flow.fill(splicer, node, wanted)
        mark = len(splicer.cuts)
        splicer.ancestors.append(node)
        entries = self._map(node, trace, wanted) if node.is_map else self._list(node, trace, wanted)
        is_edited = True
        if entries and entries.differ:
            if not node.flow:
                block.rearrange(splicer, node, entries, key)
            elif node.inner == node.children[0].start == node.start:
                # `[a: b]` holds a map without braces, which has room for one entry only.
                del splicer.cuts[mark:]
                is_edited = False
            else:
                flow.rearrange(splicer, node, entries)
        splicer.ancestors.pop()
        return is_edited

    def _list(self, node: Branch, trace: EditTrace, wanted: list[Any]) -> Entries:
        entries = Entries(len(node.children))
        kept, previous = {}, -1
        origins = [None] * len(wanted) if trace.is_emptied else trace.origins
        for origin, item in zip(origins, wanted, strict=True):
            if origin is None:
                entries.after.setdefault(previous, []).append(item)
            else:
                kept[origin], previous = item, origin
        for index, child in enumerate(node.children):
            if index in kept:
                self.visit(child, trace.inner.get(index), kept[index], key=None)
            else:
                entries.dropped.add(index)
                self._forget(child)
        if 0 in entries.dropped and -1 in entries.after:
            entries.instead[0] = entries.after.pop(-1)
        return entries

    def _map(self, node: Branch, trace: EditTrace, wanted: dict[str, Any]) -> Entries | None:
        """Edit a map's values, and return what becomes of its entries, if anything may."""
        if self._is_one_to_one and not trace.removed:
            # Nearly every edit comes this way, which looks only at the entries on its route.
            names = list(node.value)
            for name, inner in trace.inner.items():
                index = 2 * names.index(name)
                self.visit(node.children[index + 1], inner, wanted[str(name)], key=node.children[index])
            if len(wanted) == len(names):
                return None
            entries = Entries(len(names))
            entries.append({name: value for name, value in wanted.items() if name not in node.value})
            return entries
        if any(key.value is MERGE for key in node.children[::2]):
            mark, anchors = len(self.splicer.cuts), dict(self._anchors)
            if merged := self._entries(node, trace, wanted, keep_merges=True):
                return merged
            del self.splicer.cuts[mark:]
            self._anchors = anchors
        return self._entries(node, trace, wanted, keep_merges=False)

    def _entries(self, node: Branch, trace: EditTrace, wanted: dict[str, Any], *, keep_merges: bool) -> Entries | None:
        """Edit a map, keeping its merge keys or not. None: they would give something unwanted."""
        pairs = list(node.pairs())
        entries = Entries(len(pairs))
        last = {key.value: index for index, (key, _) in enumerate(pairs)}
        merges = MERGE in last
        given: dict[str, Any] = {}
        for index, (key, value) in enumerate(pairs):
            name = key.value
            if name is MERGE and keep_merges:
                if not self._merge(value, key, given):
                    return None
                continue
            # A value that a later entry overrides is never read, so it stays as it is.
            wins = name is not MERGE and last[name] == index and (not merges or node.value[name] is value.value)
            is_read = wins or (last[name] == index and not keep_merges)
            if name in wanted and _stays(trace, name, wanted[name]):
                given[name] = wanted[name] if is_read else value.value
                self.visit(key, None, name, key=None)
                inner = trace.inner.get(name)
                if not wins or (name in trace.removed and not _was_emptied(inner, wanted[name])):
                    # The edits were not made to this text: another entry hid it, or they cancel out.
                    inner = EditTrace(value.value)
                    inner.replace(given[name])
                self.visit(value, inner, given[name], key=key)
                continue
            entries.dropped.add(index)
            self._forget(key)
            self._forget(value)
            if name is MERGE:
                entries.written_out.add(index)
            elif name in wanted and is_read:
                given[name] = wanted[name]
                entries.instead[index] = {name: wanted[name]}
        if keep_merges:
            stale = [name for name in given if not same(given[name], wanted.get(name, _GONE))]
            if any(name in last or name not in wanted for name in stale):
                return None
            for name in stale:
                del given[name]
        entries.append({name: value for name, value in wanted.items() if name not in given})
        return entries

    def _merge(self, node: YamlNode, key: YamlNode, given: dict[str, Any]) -> bool:
        """Add what a merge key will give after the edit. Return False if its anchor is gone."""
        is_list = isinstance(node, Branch) and not node.is_map
        parts = node.children if isinstance(node, Branch) and is_list else [node]
        if not all(isinstance(part, Leaf) for part in parts) or (is_list and node.anchor):
            self.visit(node, None, node.value, key=key)
            maps = node.value if is_list else [node.value]
        else:
            maps = [self._anchors.get(part.anchor) for part in parts]
        for each in reversed(maps):
            if not isinstance(each, dict):
                return False
            given.update(each)
        return True


def _stays(trace: EditTrace, name: str, wanted: Any) -> bool:
    """Whether a key that is wanted keeps its old entry.

    One that was removed and added again does so only if nothing is lost by it: if it comes back
    as it was, or if it is a collection that had been emptied first.
    """
    return name not in trace.removed or same(trace.old[name], wanted) or _was_emptied(trace.inner.get(name), wanted)


def _was_emptied(trace: EditTrace | None, wanted: Any) -> bool:
    return trace is not None and trace.is_emptied and not trace.is_replaced and type(trace.old) is type(wanted)
