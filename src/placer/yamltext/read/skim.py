"""Tell what a document is without building it, so that most of a stream is only syntax-checked."""

from __future__ import annotations

import re

from placer.yamltext import limits
from placer.yamltext.layout import has_odd_breaks

# Of the levels that the limit allows, a quarter may be in brackets. A column of indentation has
# room for two of the rest: a map, and a list that is not indented.
_DEEPEST_BRACKETS = limits.DEPTH // 4
_WIDEST_MARGIN = (limits.DEPTH - _DEEPEST_BRACKETS) // 2
_MOST_BRACKETS = 40_000

_AT_THE_MARGIN = r"\n([^ \r\n#].*)"
_OPENING = r"(?m)^(?! *(?:#|\r?$))(\w.*)?"
_ENTRY = r"""(\w+):(?:[ ]+(["']?)([\w./-]+)\2[ ]*(?: #.*)?\r?$| |\r?$)"""
_NOT_BRACKETS = bytes(set(range(256)) - set(b"[]{}"))


def top_level(text: str) -> dict[str, str | None] | None:
    """Return the top-level keys of a plainly written block map, with their one-word values.

    Return None on any doubt. A line inside a quoted string may add a key that is not real, but
    no real key is missed, and a repeated key counts as doubt.
    """
    opening = re.compile(_OPENING).search(text)
    if opening is None or not opening[1] or has_odd_breaks(text):
        return None
    keys: dict[str, str | None] = {}
    for line in (opening[1], *re.compile(_AT_THE_MARGIN).findall(text, opening.end())):
        if line.startswith("- "):
            continue
        entry = re.match(_ENTRY, line)
        if entry is None or entry[1] in keys:
            return None
        keys[entry[1]] = entry[3]
    return keys


def is_sound(content: bytes) -> bool:
    """Whether a document that has a `top_level` is valid, with nothing that needs a full reading."""
    from placer.yamltext.read.libyaml import is_well_formed

    has_wide_margin = b"\n" + b" " * _WIDEST_MARGIN in content.replace(b"-", b" ").replace(b"?", b" ")
    return not (has_wide_margin or _has_deep_brackets(content)) and is_well_formed(_masked(content))


def _has_deep_brackets(content: bytes) -> bool:
    """libyaml takes quadratic time on deep brackets, so these are counted first."""
    brackets = content.translate(None, _NOT_BRACKETS)
    if len(brackets) > _MOST_BRACKETS:
        return True
    depth = 0
    for bracket in brackets.replace(b"[]", b"").replace(b"{}", b""):
        depth = depth + 1 if bracket in b"[{" else max(depth - 1, 0)
        if depth > _DEEPEST_BRACKETS:
            return True
    return False


def _masked(content: bytes) -> bytes:
    """Make the parser stop at just the aliases and template markers that are not text.

    `@` is harmless inside a scalar, but cannot start one.
    """
    masked = bytearray(content)
    # A search for one byte is ten times as fast as one for two.
    brace = content.find(b"{")
    while brace >= 0:
        if content.startswith(b"{{", brace):
            masked[brace] = ord("@")
        brace = content.find(b"{", brace + 1)
    return bytes(masked).replace(b"*", b"@")
