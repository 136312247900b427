"""Read JSON with the standard library, and find spans only where they are asked for."""

from __future__ import annotations

import json
import re
from typing import Any

from placer.core.errors import PlacerError
from placer.yamltext import limits
from placer.yamltext.layout import skip
from placer.yamltext.tree import Branch, Document, Duplicate, Leaf, YamlNode

_GAP = re.compile(r"[ \t\r\n,:]*")


class _Container(Branch):
    """An object or array whose children are scanned on first use."""

    __slots__ = ("decoder", "text")

    decoder: json.JSONDecoder
    text: str

    def __getattr__(self, name: str) -> list[YamlNode]:
        if name != "children":
            raise AttributeError(name)
        children: list[YamlNode] = []
        position = skip(_GAP, self.text, self.inner)
        while position < self.end - 1:
            value, end = self.decoder.raw_decode(self.text, position)
            children.append(_node(self.text, self.decoder, position, end, value))
            position = skip(_GAP, self.text, end)
        self.children = children
        return children


def _node(text: str, decoder: json.JSONDecoder, start: int, end: int, value: Any) -> YamlNode:
    if not isinstance(value, dict | list):
        return Leaf(start, end, value, '"' if text[start] == '"' else "", None)
    node = _Container()
    node.start, node.inner, node.end, node.value = start, start + 1, end, value
    node.anchor, node.flow, node.is_map = None, True, isinstance(value, dict)
    node.text, node.decoder = text, decoder
    return node


def _reject(constant: str) -> None:
    raise ValueError(constant)


def read_json(document: Document, *, spelled: bool) -> bool:
    """Fill in the document and return True if its text is one JSON object or array."""
    text, repeated = document.text, False

    def to_dict(pairs: list[tuple[str, Any]]) -> dict[str, Any]:
        nonlocal repeated
        result = dict(pairs)
        if len(result) != len(pairs):
            repeated = True
        return result

    numbers = str if spelled else None
    options: dict[str, Any] = {"parse_int": numbers, "parse_float": numbers}
    decoder = json.JSONDecoder(object_pairs_hook=to_dict, parse_constant=_reject, **options)
    start = len(text) - len(text.lstrip())
    try:
        value, end = decoder.raw_decode(text, start)
    except RecursionError:
        raise PlacerError(limits.TOO_DEEP, document.at(start)) from None
    except ValueError:
        return False
    if text[end:].strip():
        return False
    if _too_deep(value):
        raise PlacerError(limits.TOO_DEEP, document.at(start))
    document.root = _node(text, json.JSONDecoder(**options), start, end, value)
    document.is_json = True
    if repeated:
        document.duplicates = _duplicates(document.root)
    return True


def _too_deep(value: Any) -> bool:
    level = [value]
    for _ in range(limits.DEPTH):
        level = [
            child
            for parent in level
            for child in (parent.values() if type(parent) is dict else parent)
            if type(child) is dict or type(child) is list
        ]
        if not level:
            return False
    return True


def _duplicates(root: YamlNode) -> list[Duplicate]:
    found: list[Duplicate] = []
    pending = [root]
    while pending:
        if isinstance(node := pending.pop(), Branch):
            pending += node.children
            if node.is_map:
                found += node.repeated_keys()
    return sorted(found, key=lambda duplicate: duplicate.last)
