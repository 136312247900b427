"""A document's data, and the span of text behind each value."""

from __future__ import annotations

from collections.abc import Iterator
from itertools import accumulate
from typing import Any, NamedTuple

from msgspec.structs import replace

from placer.core.locations import Location, Route

ALIAS = "*"
_STRIDE = 4096


class Leaf(NamedTuple):
    """A scalar or an alias. `start` includes any anchor or tag."""

    start: int
    end: int
    value: Any
    style: str
    """Empty for a plain scalar; else a quote, `|`, `>` or `ALIAS`."""
    anchor: str | None


class Branch:
    """A map or a list. A map's children are its keys and values in turn."""

    __slots__ = ("anchor", "children", "end", "flow", "inner", "is_map", "start", "value")

    start: int
    inner: int
    """Just inside the bracket; in block style, at the first key or by the first dash."""
    end: int
    """After the bracket; in block style, the end of the last leaf."""
    value: Any
    anchor: str | None
    flow: bool
    is_map: bool
    children: list[YamlNode]

    @property
    def last(self) -> YamlNode:
        """The last child, or one just like it."""
        return self.children[-1]

    def pairs(self) -> Iterator[tuple[YamlNode, YamlNode]]:
        """Yield a map's keys and values, duplicates and merge keys included."""
        children = iter(self.children)
        return zip(children, children, strict=True)

    def entry(self, index: int) -> YamlNode:
        """Return the value of an entry."""
        return self.children[2 * index + 1 if self.is_map else index]

    def repeated_keys(self) -> list[Duplicate]:
        """Return the keys that a map gives more than once."""
        seen: dict[str, int] = {}
        found = []
        for key in self.children[::2]:
            if isinstance(key.value, str):
                if key.value in seen:
                    found.append(Duplicate(key.value, seen[key.value], key.start))
                seen[key.value] = key.start
        return found


YamlNode = Leaf | Branch


class Duplicate(NamedTuple):
    """A key that a map gives twice, with the offset of each copy."""

    key: str
    first: int
    last: int


class Document:
    """One YAML document or JSON value."""

    def __init__(self, text: str, where: Location, root: YamlNode | None = None) -> None:
        self.text = text
        self.where = where
        self.root: YamlNode = root or Leaf(len(text), len(text), None, "", None)
        self.is_json = False
        self.shares = False
        """Whether an alias or a merge key lets one piece of text stand for several values."""
        self.duplicates: list[Duplicate] = []
        self.ignored_from: int | None = None
        """Where content follows a `...` line. kubectl drops it."""
        self._break = ""
        self._lines: list[int] = []
        """The line at every `_STRIDE`th character, once one has been asked for."""
        self._keys: dict[Branch, dict[Any, int]] = {}

    @property
    def data(self) -> Any:
        """The document as dicts, lists and scalars. Aliases share objects: never change it."""
        return self.root.value

    def line_at(self, offset: int) -> int:
        """Return the line in the file of an offset in this document."""
        text = self.text
        if not self._lines:
            self._break = "\n" if "\n" in text else "\r"
            counts = (text.count(self._break, start, start + _STRIDE) for start in range(0, len(text) + 1, _STRIDE))
            self._lines = list(accumulate(counts, initial=self.where.line))
        stride = offset // _STRIDE
        return self._lines[stride] + text.count(self._break, stride * _STRIDE, offset)

    def at(self, offset: int) -> Location:
        """Return the location of an offset in this document."""
        return replace(self.where, line=self.line_at(offset))

    def _index_of(self, key: str | int, node: Branch) -> int | None:
        """Return which entry of a map gives a key last. Each of thousands of keys may be asked for."""
        if node not in self._keys:
            self._keys[node] = {each.value: index for index, each in enumerate(node.children[::2])}
        return self._keys[node].get(key)

    def locate(self, route: Route) -> Location:
        """Return the location of a route, or of as much of it as is written out."""
        node, offset = self.root, self.root.start
        for step in route:
            if not isinstance(node, Branch):
                break
            if node.is_map:
                if (index := self._index_of(step, node)) is None:
                    break
                offset, node = node.children[2 * index].start, node.entry(index)
            elif isinstance(step, int) and step < len(node.children):
                node = node.children[step]
                offset = node.start
            else:
                break
        return self.at(offset)
