"""YAML inside a string, which may hold a chart's `{{ }}` templates."""

from __future__ import annotations

import itertools
import re
from typing import Any

from placer.core.locations import Location
from placer.sources.helm.differences import edits_between
from placer.yamltext.edit import edit
from placer.yamltext.edit.splice import apply_cuts
from placer.yamltext.read import read
from placer.yamltext.render import dump

_ACTION = re.compile(r"\{\{(?:(?!\{\{).)*?\}\}", re.DOTALL)
_STAND_IN = re.compile(r"tpl-(\d+)-tpl")


def read_templated(text: str) -> Any:
    """Return the data in a string, with a word that is valid in any label standing in for each template action."""
    return read(_masked(text), Location()).data


def _masked(text: str) -> str:
    numbers = itertools.count()
    return _ACTION.sub(lambda _: f"tpl-{next(numbers)}-tpl", text)


def write_templated(text: str, data: Any) -> str:
    """Return a string changed to hold `data`, which came from `read_templated`."""
    actions = {str(number): action for number, action in enumerate(_ACTION.findall(text))}
    return _STAND_IN.sub(lambda word: actions.get(word[1], word[0]), rewritten(_masked(text), data))


def rewritten(text: str, data: Any, where: Location | None = None) -> str:
    """Return YAML text changed to hold `data`, with its comments and layout kept."""
    document = read(text, where or Location())
    if not document.data and not text.lstrip().startswith("#"):
        return dump(data) if data else ""
    if not data:
        return "".join(line for line in text.splitlines(keepends=True) if line.startswith("#"))
    return apply_cuts(text, edit(document, list(edits_between(document.data, data))))
