"""Read plain scalars as kubectl does, and write strings so that every reader agrees."""

from __future__ import annotations

import json
import math
import re
from typing import Any

MERGE = object()
"""The plain key `<<`."""


class Spelled(int):
    """An integer such as `0440` that keeps its spelling when it is written out again."""

    text: str


def _cases(*words: str) -> list[str]:
    return [case for word in words for case in (word, word.title(), word.upper())]


NULLS: dict[str, Any] = dict.fromkeys(["", "~", *_cases("null")])
WORDS: dict[str, Any] = {
    **NULLS,
    **dict.fromkeys(_cases("y", "yes", "on", "true"), True),
    **dict.fromkeys(_cases("n", "no", "off", "false"), False),
    **dict.fromkeys(_cases(".inf", "+.inf"), math.inf),
    **dict.fromkeys(_cases("-.inf"), -math.inf),
    **dict.fromkeys([".nan", ".NaN", ".NAN"], math.nan),
}
NUMBER_STARTS = frozenset("0123456789+-.")

_INTEGER = re.compile(r"[-+]?(?:0[xX][0-9a-fA-F]+|0[oO][0-7]+|0[bB][01]+|(0[0-7]+)|0|[1-9][0-9]*)")
_FLOAT = re.compile(r"[-+]?(?:\.[0-9]+|[0-9]+(?:\.[0-9]*)?)(?:[eE][-+]?[0-9]+)?")
_BARE = re.compile(r"[A-Za-z][A-Za-z0-9._/-]*|[0-9]+(?:[KMGTP]i|[mkMGT])")
_UNPRINTABLE = "[\x7f-\x9f\u2028\u2029\ud800-\udfff\ufeff\ufffe\uffff]"
_LONGEST_NUMBER = 400


def number(text: str) -> int | float | str:
    """Resolve a plain scalar that starts like a number; it may turn out to be a string."""
    if len(text) > _LONGEST_NUMBER:
        return text
    digits = text if text[0] == "." else text.replace("_", "")
    if match := _INTEGER.fullmatch(digits):
        value = int(digits, 8 if match[1] else 0)
        if str(value) == text:
            return value
        spelled = Spelled(value)
        spelled.text = text
        return spelled
    if _FLOAT.fullmatch(digits) and math.isfinite(real := float(digits)):
        return real
    return text


def resolve(text: str) -> Any:
    """Return the value of a plain scalar."""
    if text in WORDS:
        return WORDS[text]
    return number(text) if text[0] in NUMBER_STARTS else text


def tagged(text: str, tag: str) -> Any:
    """Return the value of a scalar with a tag. kubectl reads an unknown tag as a string."""
    name = tag.removeprefix("tag:yaml.org,2002:")
    if name in ("int", "float", "bool", "null"):
        return resolve(text)
    if name == "binary":
        from base64 import b64decode

        try:
            return b64decode(text).decode(errors="replace")
        except ValueError:
            return text
    return text


def as_key(value: Any) -> str:
    """Spell a key that resolved to a number, a boolean or null, as JSON needs a string."""
    if isinstance(value, float) and value.is_integer():
        return str(int(value))
    return value if isinstance(value, str) else json.dumps(value)


def write(value: Any, *, quote: bool = False) -> str:
    """Spell a scalar or an empty collection. With `quote`, every string is quoted."""
    if isinstance(value, str):
        if not quote and value not in WORDS and _BARE.fullmatch(value):
            return value
        quoted = json.dumps(value, ensure_ascii=False)
        if value.isascii() and value.isprintable():
            return quoted
        return re.sub(_UNPRINTABLE, lambda match: f"\\u{ord(match[0]):04x}", quoted)
    if isinstance(value, Spelled):
        return value.text
    if isinstance(value, float) and not math.isfinite(value):
        return ".nan" if math.isnan(value) else "-.inf" if value < 0 else ".inf"
    return json.dumps(value)


def same(left: Any, right: Any) -> bool:
    """Compare data as JSON would. `==` alone takes `true` for 1."""
    if left is right:
        return True
    if type(left) is str:
        return bool(left == right)
    if isinstance(left, dict):
        if not isinstance(right, dict) or left.keys() != right.keys():
            return False
        for key, value in left.items():  # Most values are strings, and a call for each is slow.
            if not (value == right[key] if type(value) is str else same(value, right[key])):
                return False
        return True
    if isinstance(left, list):
        return isinstance(right, list) and len(left) == len(right) and all(map(same, left, right))
    if isinstance(left, float) and math.isnan(left):
        return isinstance(right, float) and math.isnan(right)
    return bool(left == right) and isinstance(left, bool) == isinstance(right, bool)
