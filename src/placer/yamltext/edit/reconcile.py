"""Decide which nodes must change for a document to hold new data, without leaks through anchors."""

from __future__ import annotations

from collections.abc import Mapping
from typing import Any

from placer.yamltext.edit.splice import Cut, Splicer
from placer.yamltext.layout import Layout
from placer.yamltext.scalars import MERGE, same
from placer.yamltext.tree import ALIAS, Branch, Document, Leaf, Node

_GONE = object()


def reconcile(document: Document, wanted: Any, origins: Mapping[int, Any]) -> list[Cut]:
    """Return the cuts, in order, that make the document read as `wanted`.

    `wanted` shares its unchanged parts with the document's data, and `origins` gives the original
    of each changed copy by its `id`.
    """
    walk = _Walk(document, origins)
    walk.visit(document.root, wanted, None)
    return walk.splicer.finish()


class _Walk:
    """Walks text and wanted data together, in the order of the text.

    An anchored node is edited where it stands. An alias stays only if its anchor will then give
    just what is wanted at the alias; otherwise the value is written out there.
    """

    def __init__(self, document: Document, origins: Mapping[int, Any]) -> None:
        self.splicer = Splicer(document)
        self._document = document
        self._layout = Layout(document.text)
        self._shares = document.shares
        self._origins = origins
        self._anchors: dict[str | None, Any] = {}
        """What each anchor seen so far will hold after the edit."""

    def visit(self, node: Node, wanted: Any, key: Node | None) -> None:
        if wanted is node.value and not self._shares:
            return
        if isinstance(node, Leaf) and node.style == ALIAS:
            if not same(self._anchors.get(node.anchor, _GONE), wanted):
                self.splicer.replace(node, wanted, key)
            return
        self._anchors[node.anchor] = wanted
        if isinstance(node, Branch) and node.children and type(wanted) is type(node.value):
            mark = len(self.splicer.cuts)
            self.splicer.ancestors.append(node)
            edited = self._map(node, wanted) if node.is_map else self._list(node, wanted)
            self.splicer.ancestors.pop()
            if edited:
                return
            del self.splicer.cuts[mark:]
        elif same(node.value, wanted):
            return
        self._forget(node)
        self.splicer.replace(node, wanted, key)

    def _forget(self, node: Node) -> None:
        """Record that the anchors in a node go with it."""
        if isinstance(node, Branch):
            for child in node.children:
                self._forget(child)
        elif node.style == ALIAS:
            return
        self._anchors[node.anchor] = _GONE

    def _finish(self, node: Branch, keep: list[bool], added: Any) -> bool:
        """Drop and add entries. Return False if the collection has to be written anew."""
        if not added and all(keep):
            return True
        # `[a: b]` holds a map without braces, which has room for one entry only.
        braceless = node.flow and node.inner == node.children[0].start == node.start
        if braceless or not any(keep):
            return False
        if added and not node.is_map and self._layout.is_open_ended(node):
            return False
        self.splicer.rearrange(node, keep, added)
        return True

    def _list(self, node: Branch, wanted: list[Any]) -> bool:
        keep, position = [], 0
        for child in node.children:
            item = wanted[position] if position < len(wanted) else _GONE
            kept = self._origins.get(id(item), _GONE) is child.value or same(item, child.value)
            keep.append(kept)
            if kept:
                self.visit(child, item, None)
                position += 1
            else:
                self._forget(child)
        return self._finish(node, keep, wanted[position:])

    def _map(self, node: Branch, wanted: dict[str, Any]) -> bool:
        if not (self._shares or self._document.duplicates):
            # Each key then stands once in the text, in the order of the data.
            for index, (name, old) in enumerate(node.value.items()):
                if wanted.get(name, old) is not old:
                    self.visit(node.children[2 * index + 1], wanted[name], node.children[2 * index])
            if wanted.keys() == node.value.keys():
                return True
            added = {name: value for name, value in wanted.items() if name not in node.value}
            return self._finish(node, [name in wanted for name in node.value], added)
        if any(key.value is MERGE for key in node.children[::2]):
            mark, anchors = len(self.splicer.cuts), dict(self._anchors)
            if (edited := self._entries(node, wanted, merge=True)) is not None:
                return edited
            del self.splicer.cuts[mark:]
            self._anchors = anchors
        return bool(self._entries(node, wanted, merge=False))

    def _entries(self, node: Branch, wanted: dict[str, Any], *, merge: bool) -> bool | None:
        """Edit a map, keeping its merge keys or not. None: they would give something unwanted."""
        pairs = list(node.pairs())
        winners = {key.value: value for key, value in pairs}
        given: dict[str, Any] = {}
        keep = []
        for key, value in pairs:
            name = key.value
            kept = merge if name is MERGE else name in wanted
            keep.append(kept)
            if not kept:
                self._forget(key)
                self._forget(value)
            elif name is MERGE:
                if not self._merge(value, key, given):
                    return None
            else:
                self.visit(key, name, None)
                # A value that a later entry overrides is never read, so it stays as it is.
                hidden = winners[name] is not value or (merge and not _wins(node, name, value))
                given[name] = value.value if hidden else wanted[name]
                self.visit(value, given[name], key)
        if merge:
            stale = [name for name in given if not same(given[name], wanted.get(name, _GONE))]
            if any(name in winners or name not in wanted for name in stale):
                return None
            for name in stale:
                del given[name]
        added = {name: value for name, value in wanted.items() if name not in given}
        return self._finish(node, keep, added)

    def _merge(self, node: Node, key: Node, given: dict[str, Any]) -> bool:
        """Add what a merge key will give after the edit. Return False if its anchor is gone."""
        is_list = isinstance(node, Branch) and not node.is_map
        parts = node.children if isinstance(node, Branch) and is_list else [node]
        if not all(isinstance(part, Leaf) for part in parts) or (is_list and node.anchor):
            self.visit(node, node.value, key)
            values = node.value if is_list else [node.value]
        else:
            values = [self._anchors.get(part.anchor) for part in parts]
        for value in reversed(values):
            if not isinstance(value, dict):
                return False
            given.update(value)
        return True


def _wins(node: Branch, name: str, value: Node) -> bool:
    return bool(node.value[name] is value.value)
