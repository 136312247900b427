"""Flux's `${VARIABLES}`, which get their values in the cluster, after placer has seen a release."""

from __future__ import annotations

import re
from collections.abc import Iterator
from typing import Any

from placer.core.locations import Route
from placer.kube.paths import get
from placer.sources.helm.value_paths import field_named

_VARIABLE = re.compile(r"(?<!\$)\$\{[A-Za-z_][^{}]*\}")
_SWITCH = "kustomize.toolkit.fluxcd.io/substitute"
_HANDED_ON = ("env", "extraEnv", "extraEnvVars", "annotations", "podAnnotations")
"""Charts copy what is under these keys, and decide nothing by it."""


def has_variable(text: str) -> bool:
    """Whether Flux may put something else into some text."""
    return _VARIABLE.search(text) is not None


def are_in(obj: dict[str, Any], values: Any) -> bool:
    """Whether a release or its values have variables, which it does not tell Flux to leave."""
    is_off = any(get(obj, ("metadata", marks, _SWITCH)) == "disabled" for marks in ("labels", "annotations"))
    return not is_off and has_variable(repr((obj, values)))


def deciding(value: Any, route: Route = ()) -> Iterator[Route]:
    """Yield the places in some values at which a variable may decide which pods there are, or where they go.

    A variable that is a whole value may become `false`, a number or a map. One inside other text leaves it text.
    """
    if isinstance(value, dict):
        for key, each in value.items():
            if key in _HANDED_ON:
                continue
            yield from [route] if has_variable(key) else deciding(each, (*route, key))
    elif isinstance(value, list):
        for index, each in enumerate(value):
            yield from deciding(each, (*route, index))
    elif isinstance(value, str) and has_variable(value):
        is_whole = value.strip().startswith("${") and value.strip().endswith("}")
        if is_whole or any(map(field_named, route)):
            yield route
