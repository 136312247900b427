"""Flux's `${VARIABLES}`, which a Kustomization's `postBuild` fills in after the build."""

from __future__ import annotations

import re
from contextlib import suppress
from typing import Any

from msgspec import Struct

from placer.core.errors import PlacerError
from placer.core.locations import Location
from placer.kube.objects import identify
from placer.kube.paths import as_map, get
from placer.pipeline.registry import is_expanded
from placer.yamltext.read import read

_VARIABLE = re.compile(r"(?<!\$)\$\{[A-Za-z_][^{}]*\}")
_EXPANSION = re.compile(r"\$\$|\$\{([A-Za-z_]\w*)((?:[^{}]|\$\{[^{}]*\}|\{\})*)\}")
_DEFAULT = re.compile(r"(?s):?[=-](.*)")
_SUBSTRING = re.compile(r":(\d{1,9})(?::(\d{1,9}))?")
_REPLACEMENT = re.compile(r"/(/?)([^/\\#%$][^/\\$]*)/([^/\\$]*)")
_QUOTED = re.compile(r"""^(?:[\s#,\[\]{}&*!|>'"%@`]|[-?:]\s)|:\s|\s#|[\s:]$|\n""")
"""What makes Flux's YAML put a string in quotes, so that it stays a string whatever is filled in."""
_WORD = re.compile(r"[A-Za-z/][\w./-]{5,}")
_SWITCH = "kustomize.toolkit.fluxcd.io/substitute"


def has_variable(text: str) -> bool:
    """Whether Flux may put something else into some text."""
    return _VARIABLE.search(text) is not None


def is_left_alone(obj: dict[str, Any]) -> bool:
    """Whether an object tells Flux to fill nothing in."""
    return any(get(obj, ("metadata", marks, _SWITCH)) == "disabled" for marks in ("labels", "annotations"))


class Variables(Struct, frozen=True):
    """What one Kustomization fills in. A variable that cannot be known stays as it is written."""

    known: dict[str, str | None]
    """None for one that is secret."""
    is_complete: bool
    """Whether there are no others, so that any other is empty."""

    def apply(self, obj: dict[str, Any]) -> dict[str, Any]:
        """Act as a step of a build. A release is filled in by its source, which has to keep the text too."""
        return obj if is_expanded(identify(obj)) else self.filled(obj)

    def filled(self, obj: dict[str, Any]) -> dict[str, Any]:
        """Return an object with the variables filled in."""
        if "${" not in repr(obj) or is_left_alone(obj):
            return obj
        # What Flux unescapes in a Kustomization is a variable for that one. Elsewhere it would be taken for one.
        return as_map(self._value(obj, "$" if identify(obj).kind == "Kustomization" else "$$"))

    def text(self, text: str, dollar: str = "$$") -> str:
        """Return some text with the variables filled in."""
        return _EXPANSION.sub(lambda found: self._expanded(found, dollar), text)

    def _value(self, value: Any, dollar: str) -> Any:
        if isinstance(value, dict):
            return {self.text(key, dollar): self._value(each, dollar) for key, each in value.items()}
        if isinstance(value, list):
            return [self._value(each, dollar) for each in value]
        if not (isinstance(value, str) and "$" in value):
            return value
        text = self.text(value, dollar)
        if text != value and not (_QUOTED.search(value) or _WORD.fullmatch(text)):
            with suppress(PlacerError):  # Flux would fail too.
                return get(read(f"value: {text}\n", Location()).data, ("value",))
        return text

    def _expanded(self, found: re.Match[str], dollar: str) -> str:
        name, form = found.groups()
        if name is None:
            return dollar
        value = self.known.get(name, "" if self.is_complete else None)
        if value is None or (form and has_variable(value)):
            return found[0]
        if default := _DEFAULT.fullmatch(form):
            return value or self.text(default[1], dollar)
        if part := _SUBSTRING.fullmatch(form):
            return value[int(part[1]) :][: int(part[2] or len(value))]
        if swap := _REPLACEMENT.fullmatch(form):
            return value.replace(swap[2], swap[3], -1 if swap[1] else 1)
        cases = {"^^": value.upper(), ",,": value.lower(), "^": value[:1].upper() + value[1:], "": value}
        return cases.get(form, found[0])
