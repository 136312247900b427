"""Tell what a document is without building it, so that most of a stream is only syntax-checked."""

from __future__ import annotations

import re

from ruamel.yaml.cyaml import CParser
from ruamel.yaml.error import YAMLError

from placer.yamltext import limits

_MARGIN_LINE = re.compile(r"\n([^ \r\n#][^\n]*)")
_FIRST_CONTENT = re.compile(r"\n *[^ \r\n#]")
_ENTRY = re.compile(r"""(\w+):(?:[ ]+(["']?)([\w./-]+)\2[ ]*(?: #.*)?\r?$| |\r?$)""")
_ALIAS = re.compile(r"\*[\w-]+(?=[\s,\]}:]|$)")
_TEMPLATE = re.compile(r"\{\{")
_NOT_BRACKETS = bytes(set(range(256)) - set(b"[]{}"))
_MOST_BRACKETS = 40_000
_SHALLOW = limits.DEPTH // 4


def top_level(text: str) -> dict[str, str | None] | None:
    """Return the top-level keys of a plainly written block map, with their one-word values.

    Return None on any doubt. A line inside a quoted string may add a key that is not real, but
    no real key is missed, and a key that seems to stand twice counts as doubt.
    """
    text = "\n" + text
    first = _FIRST_CONTENT.search(text)
    if first is None:
        return {}
    if len(first[0]) > 2 or text.count("\r") != text.count("\r\n"):
        return None
    keys: dict[str, str | None] = {}
    for line in _MARGIN_LINE.findall(text):
        if line.startswith("- ") and keys:
            continue
        entry = _ENTRY.match(line)
        if entry is None or entry[1] in keys:
            return None
        keys[entry[1]] = entry[3]
    return keys


def is_sound(text: str) -> bool:
    """Whether a document is valid YAML with nothing that only a full reading could judge."""
    if _starts_a_value(text, _ALIAS) or _starts_a_value(text, _TEMPLATE) or _may_be_deep(text):
        return False
    try:
        CParser(text).raw_parse()
    except (YAMLError, UnicodeError):
        return False
    return True


def _starts_a_value(text: str, pattern: re.Pattern[str]) -> bool:
    for match in pattern.finditer(text):
        position = match.start() - 1
        while position >= 0 and text[position] in " \t":
            position -= 1
        if position < 0 or text[position] in ":-?,[{\n":
            return True
    return False


def _may_be_deep(text: str) -> bool:
    """Whether the nesting could pass the limit. libyaml takes quadratic time on deep brackets."""
    if " " * _SHALLOW in text or "- " * 8 in text or "? " * 8 in text:
        return True
    brackets = text.encode("utf-8", "replace").translate(None, _NOT_BRACKETS)
    if len(brackets) > _MOST_BRACKETS:
        return True
    depth = 0
    for bracket in brackets.replace(b"[]", b"").replace(b"{}", b""):
        depth = depth + 1 if bracket in b"[{" else max(depth - 1, 0)
        if depth > _SHALLOW:
            return True
    return False
