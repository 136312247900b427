"""Write CEL. Whatever comes from a profile goes in through `literal` or `matches`, and so stays text."""

from __future__ import annotations

import json
import re
from collections.abc import Iterable, Mapping, Sequence
from fnmatch import fnmatchcase
from itertools import groupby
from textwrap import dedent, indent
from typing import Any

_STRING = r'"(?:\\.|[^"\\])*"'
_TOKEN = re.compile(r"(?s)\[(?:!|(?!!)).[^\]]*\]|.")
_WIDTH = 100


def literal(value: Any) -> str:
    """Return data as CEL. The parts of a list or a map must have one type, so unlike ones are made dynamic."""
    if isinstance(value, str):
        text = json.dumps(value, ensure_ascii=False)
        return re.sub(r"[^ -~]", lambda each: f"\\U{ord(each[0]):08x}", text)
    if not isinstance(value, Mapping | Sequence):
        return json.dumps(value)
    items = list(value.values() if isinstance(value, Mapping) else value)
    parts = [literal(each) if _are_alike(items) else f"dyn({literal(each)})" for each in items]
    if isinstance(value, Mapping):
        return _enclosed("{", [f"{literal(key)}: {part}" for key, part in zip(value, parts, strict=True)], "}")
    return _enclosed("[", parts, "]")


def _are_alike(items: Sequence[Any]) -> bool:
    return len(set(map(_type, items))) < 2


def _type(value: Any) -> str:
    if isinstance(value, str) or not isinstance(value, Mapping | Sequence):
        return type(value).__name__
    items = list(value.values() if isinstance(value, Mapping) else value)
    return f"{isinstance(value, Mapping)}({_type(items[0]) if items and _are_alike(items) else len(items) > 0})"


def _enclosed(opening: str, parts: Sequence[str], closing: str) -> str:
    line = ", ".join(parts)
    if len(line) <= _WIDTH and "\n" not in line:
        return f"{opening}{line}{closing}"
    return "\n".join((opening, indent(",\n".join(parts), "  "), closing))


def table(entries: Mapping[str, str]) -> str:
    """Return a map of expressions."""
    return _enclosed("{", [f"{literal(key)}: dyn({each})" for key, each in entries.items()], "}")


def matches(subject: str, globs: Sequence[str]) -> str:
    """Return the test that some text fits one of some globs."""
    if not any(re.search(r"[*?\[]", each) for each in globs):
        return f"{subject} == {literal(globs[0])}" if len(globs) == 1 else f"{subject} in {literal(globs)}"
    patterns = ("".join(map(_pattern, _TOKEN.findall(each))) for each in globs)
    return f"{subject}.matches({literal('^(' + '|'.join(patterns) + ')$')})"


def _pattern(token: str) -> str:
    if len(token) == 1:
        return {"*": ".*", "?": "."}.get(token) or re.sub(r"[.+^$(){}|\[\]\\]", r"\\\g<0>", token)
    # Python reads odd sets in its own way, so it is asked about each character that a name can have.
    fitting = [code for code in range(32, 127) if fnmatchcase(chr(code), token)]
    runs = ([code for _, code in run] for _, run in groupby(enumerate(fitting), lambda each: each[1] - each[0]))
    ranges = "".join("-".join(dict.fromkeys(map(_in_set, (run[0], run[-1])))) for run in runs)
    return f"[{ranges}]" if ranges else r"[^\s\S]"


def _in_set(code: int) -> str:
    return chr(code) if chr(code).isalnum() else f"\\x{code:02x}"


def any_of(tests: Iterable[str]) -> str:
    """Return the test that one of some tests holds."""
    return _joined(list(tests), "||") or "false"


def all_of(tests: Iterable[str]) -> str:
    """Return the test that all of some tests hold."""
    return _joined(list(tests), "&&") or "true"


def _joined(tests: list[str], operator: str) -> str:
    parts = [f"({each})" if tests[1:] and _is_compound(each) else each for each in tests]
    return f" {operator}{' ' if sum(map(len, parts)) <= _WIDTH else chr(10)}".join(parts)


def _is_compound(text: str) -> bool:
    text, before = re.sub(_STRING, "", text), ""
    while text != before:
        before, text = text, re.sub(r"\([^()]*\)", "", text)
    return any(each in text for each in ("||", "&&", " ? "))


def first(cases: Iterable[tuple[str, str]], otherwise: str) -> str:
    """Return the value of the first case whose test holds."""
    listed = list(cases)
    if len(listed) <= 20:
        return "".join(f"{test} ? {value} :\n" for test, value in listed) + otherwise
    # The parser takes only so many levels.
    found = _enclosed("[", [f"{test} ? dyn([{value}]) : dyn([])" for test, value in listed], "]")
    return f"({found}.filter(each, size(each) > 0) + [dyn([{otherwise}])])[0][0]"


class PolicyVariables:
    """A policy's variables, each after those that it uses. In an expression, `$name` stands for one."""

    def __init__(self) -> None:
        self._expressions: dict[str, str] = {}

    def __setitem__(self, name: str, expression: str) -> None:
        self._expressions[name] = spelled(expression)

    def fresh(self, *words: object) -> str:
        """Return a name made of some words, which no variable has yet."""
        name = re.sub(r"[^A-Za-z0-9]+", "_", "_".join(map(str, words))).strip("_")
        while name in self._expressions:
            name += "x"
        return name

    def used_by(self, *expressions: str) -> list[dict[str, str]]:
        """Return those that some expressions need, as a policy lists them."""
        needed = {name for each in expressions for name in _names(each)}
        for name, expression in reversed(self._expressions.items()):
            needed.update(_names(expression) if name in needed else ())
        return [{"name": name, "expression": each} for name, each in self._expressions.items() if name in needed]


def spelled(expression: str) -> str:
    """Return an expression as a policy holds it."""
    text = re.sub(
        rf"{_STRING}|\$", lambda each: "variables." if each[0] == "$" else each[0], dedent(expression)
    ).strip()
    # With a line break at its end it is printed as a block, in which quotes need no escapes.
    return f"{text}\n" if "\n" in text or '"' in text else text


def _names(expression: str) -> list[str]:
    return re.findall(r"\bvariables\.(\w+)", re.sub(_STRING, "", expression))
