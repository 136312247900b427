"""Decide which nodes must change for a document to hold new data, without leaks through anchors."""

from __future__ import annotations

from typing import Any

from placer.yamltext.edit import block, flow, values
from placer.yamltext.edit.splice import Cut, Entries, Splicer
from placer.yamltext.edit.trace import Trace
from placer.yamltext.scalars import MERGE, same
from placer.yamltext.tree import ALIAS, Branch, Leaf, Node

_GONE = object()


def reconcile(splicer: Splicer, trace: Trace, wanted: Any) -> list[Cut]:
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

    def visit(self, node: Node, trace: Trace | None, wanted: Any, *, key: Node | None) -> None:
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
        trace = trace or Trace(node.value)
        if not trace.is_replaced and (isinstance(node, Leaf) or self._edit_entries(node, trace, wanted, key)):
            return
        self._forget(node)
        values.replace(self.splicer, node, wanted, key)

    def _forget(self, node: Node) -> None:
        """Record that the anchors in a node go with it."""
        if isinstance(node, Branch):
            for child in node.children:
                self._forget(child)
        elif node.style == ALIAS:
            return
        self._anchors[node.anchor] = _GONE

    def _edit_entries(self, node: Branch, trace: Trace, wanted: Any, key: Node | None) -> bool:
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

    def _list(self, node: Branch, trace: Trace, wanted: list[Any]) -> Entries:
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

    def _map(self, node: Branch, trace: Trace, wanted: dict[str, Any]) -> Entries | None:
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

    def _entries(self, node: Branch, trace: Trace, wanted: dict[str, Any], *, keep_merges: bool) -> Entries | None:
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
                    inner = Trace(value.value)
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

    def _merge(self, node: Node, key: Node, given: dict[str, Any]) -> bool:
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


def _stays(trace: Trace, name: str, wanted: Any) -> bool:
    """Whether a key that is wanted keeps its old entry.

    One that was removed and added again does so only if nothing is lost by it: if it comes back
    as it was, or if it is a collection that had been emptied first.
    """
    return name not in trace.removed or same(trace.old[name], wanted) or _was_emptied(trace.inner.get(name), wanted)


def _was_emptied(trace: Trace | None, wanted: Any) -> bool:
    return trace is not None and trace.is_emptied and not trace.is_replaced and type(trace.old) is type(wanted)
