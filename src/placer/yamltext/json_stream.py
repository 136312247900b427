"""Read JSON of any size, holding one item of a List at a time."""

from __future__ import annotations

import json
import re
from collections.abc import Iterator
from io import BytesIO
from typing import Any, NamedTuple

from placer.core.errors import PlacerError
from placer.core.locations import Location
from placer.yamltext import limits

_SPACE = re.compile(r"[\s\ufeff]*")
# An error this close to the end of what has arrived may be a word or an escape that was cut in two.
_LONGEST_TOKEN = 16


class JsonItem(NamedTuple):
    """An item of a List or array, or a top-level map. `within` holds the List's keys so far."""

    data: Any
    line: int
    within: dict[str, Any] | None


class JsonStream:
    """One or more JSON values, arriving as blocks of text."""

    def __init__(self, name: str, blocks: Iterator[str]) -> None:
        self._name, self._blocks = name, blocks
        self._text, self._at = "", 0
        self._line, self._counted = 1, 0
        self._decode = json.JSONDecoder().raw_decode

    def __iter__(self) -> Iterator[JsonItem]:
        """Yield each item as it arrives. A List follows its items, with its `items` empty."""
        while first := self._peek():
            if first == "[":
                yield from self._items({})
            elif first in "-#":
                return
            else:
                yield from self._map()

    def rest(self) -> bytes:
        """Return any YAML that follows the last value, after enough blank lines to keep its line numbers.

        It ends just past the limit on a stream, if it is longer.
        """
        if not self._peek():
            return b""
        rest, most = BytesIO(), limits.stream_bytes()
        rest.write(b"\n" * min(self._line_at(self._at) - 1, most) + self._text[self._at :].encode())
        while rest.tell() <= most and (block := next(self._blocks, None)) is not None:
            rest.write(block.encode())
        return rest.getvalue()

    def _map(self) -> Iterator[JsonItem]:
        line = self._line_at(self._at)
        data: dict[str, Any] = {}
        self._take("{")
        more = self._peek() != "}" or self._take("}") == ","
        while more:
            if self._peek() != '"':
                self._take('"')
            key = self._value()
            self._take(":")
            if key == "items" and self._peek() == "[":
                data[key] = []
                yield from self._items(data)
            else:
                data[key] = self._value()
            more = self._take(",}") == ","
        yield JsonItem(data, line, None)

    def _items(self, within: dict[str, Any]) -> Iterator[JsonItem]:
        self._take("[")
        more = self._peek() != "]" or self._take("]") == ","
        while more:
            self._peek()
            line = self._line_at(self._at)
            yield JsonItem(self._value(), line, within)
            more = self._take(",]") == ","

    def _peek(self) -> str:
        """Move to the next character that is not space and return it, or "" at the end."""
        while True:
            space = _SPACE.match(self._text, self._at)
            self._at = space.end() if space else self._at
            if self._at < len(self._text) or not self._fill():
                return self._text[self._at : self._at + 1]

    def _take(self, allowed: str) -> str:
        found = self._peek()
        if not found:
            raise self._cut_short()
        if found not in allowed:
            raise self._invalid(f"expecting {' or '.join(map(repr, allowed))}", self._at)
        self._at += 1
        return found

    def _value(self) -> Any:
        self._peek()
        while True:
            try:
                value, end = self._decode(self._text, self._at)
            except json.JSONDecodeError as error:
                cut = error.pos + _LONGEST_TOKEN > len(self._text) or error.msg.startswith("Unterminated")
                if not cut:
                    raise self._invalid(error.msg.lower().removesuffix(" at"), error.pos) from None
                if not self._fill():
                    raise self._cut_short() from None
            except RecursionError:
                raise PlacerError(limits.TOO_DEEP, self._where(self._at)) from None
            except ValueError:
                raise self._invalid("a number is too long", self._at) from None
            else:
                # A number may go on in the next block.
                if end + _LONGEST_TOKEN < len(self._text) or not self._fill():
                    self._at = end
                    return value

    def _fill(self) -> bool:
        """Drop what has been read and add a block. False, with nothing changed, at the end."""
        block = next(self._blocks, None)
        if block is None:
            return False
        if len(self._text) - self._at > limits.DOCUMENT_BYTES:
            message = f"this object is larger than the limit of {limits.DOCUMENT_BYTES >> 20} MiB"
            raise PlacerError(f"{message}; save the cluster again with `placer snapshot`", self._where(self._at))
        self._line_at(self._at)
        self._text, self._at, self._counted = self._text[self._at :] + block, 0, 0
        return True

    def _line_at(self, offset: int) -> int:
        self._line += self._text.count("\n", self._counted, offset)
        self._counted = offset
        return self._line

    def _where(self, offset: int) -> Location:
        return Location(self._name, self._line_at(offset))

    def _invalid(self, problem: str, offset: int) -> PlacerError:
        return PlacerError(f"not valid JSON: {problem}; save the cluster again", self._where(offset))

    def _cut_short(self) -> PlacerError:
        where = self._where(len(self._text.rstrip()))
        return PlacerError("the JSON stops in the middle, so part of the cluster is missing; save it again", where)
