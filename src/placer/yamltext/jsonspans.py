"""Find where JSON values start and end in bytes of any size, decoding only a window at a time."""

from __future__ import annotations

import json
import re
from collections.abc import Iterator

from placer.yamltext import limits

WINDOW = 1 << 20
_SPACE = re.compile(rb"[ \t\r\n]*")
_CLOSING_QUOTE = re.compile(rb'(?<!\\)(?:\\\\)*"')
_CLOSING = {b"{": b"}", b"[": b"]"}


class NotJson(Exception):
    """The bytes stop being JSON at a position."""

    def __init__(self, position: int) -> None:
        self.position = position


class Scanner:
    """Steps through `content[start:end]`."""

    def __init__(self, content: bytes, start: int, end: int) -> None:
        self.position = start
        self._content, self._end = content, end
        self._window, self._base = "", start
        self._decode = json.JSONDecoder().raw_decode

    def peek(self) -> bytes:
        """Step over white space, and return the next byte if there is one."""
        space = _SPACE.match(self._content, self.position, self._end)
        self.position = space.end() if space else self.position
        return self._content[self.position : min(self.position + 1, self._end)]

    def entries(self) -> Iterator[bytes]:
        """Enter an object or array. Yield each key as it is written (for an item, nothing).

        The position is then right after the colon, bracket or comma, and the caller steps over the value.
        """
        opening = self._take(b"{", b"[")
        closing, inside = _CLOSING[opening], self.position
        if self.peek() == closing:
            self.position += 1
            return
        self.position = inside
        while True:
            yield self._key() if opening == b"{" else b""
            if self._take(b",", closing) == closing:
                return

    def skip(self, depth: int = 0) -> None:
        """Step over one value."""
        first = self.peek()
        if self._decodes() or self._decodes(afresh=True):
            return
        if first in _CLOSING and depth < limits.DEPTH:
            for _ in self.entries():
                self.skip(depth + 1)
        elif first == b'"' and (quote := _CLOSING_QUOTE.search(self._content, self.position + 1, self._end)):
            self.position = quote.end()
        else:
            raise NotJson(self.position)

    def _key(self) -> bytes:
        if self.peek() != b'"':
            raise NotJson(self.position)
        start = self.position
        self.skip()
        key = self._content[start : self.position]
        self._take(b":")
        return key

    def _take(self, *allowed: bytes) -> bytes:
        if (found := self.peek()) not in allowed:
            raise NotJson(self.position)
        self.position += 1
        return found

    def _decodes(self, *, afresh: bool = False) -> bool:
        """Step over a value if it lies within the window, which `afresh` first moves to it."""
        if afresh:
            # Latin-1 keeps offsets equal to byte counts.
            self._base = self.position
            self._window = self._content[self._base : min(self._base + WINDOW, self._end)].decode("latin-1")
        try:
            _, stop = self._decode(self._window, self.position - self._base)
        except (ValueError, RecursionError):
            return False
        # A number that is cut short still decodes, as `1` does from `1e+`.
        is_cut = self._base + len(self._window) < self._end
        if is_cut and stop + len("e+") >= len(self._window) and self._window[stop - 1].isdigit():
            return False
        self.position = self._base + stop
        return True
