"""A HelmRelease's `valuesFrom`: the values that it takes from ConfigMaps and Secrets."""

from __future__ import annotations

import base64
from typing import Any

from placer.charts import parameters
from placer.charts.knobs import field_named
from placer.charts.layers import Layers, Values, overlaid
from placer.charts.releases.model import Doubt, Surroundings, Unreadable, is_encrypted, typed_at, values_in_text
from placer.kube.paths import as_text, get
from placer.yamltext.source import decode

PASS_IT = "pass a file that holds it too"
_CIPHERTEXT = "ENC[AES256_GCM,"
_UNSEEN = "unseen"
"""Stands in for one value that only the cluster has, so that a chart which requires it renders."""


def layers_of(obj: dict[str, Any], namespace: str, around: Surroundings) -> tuple[Layers, list[Doubt]]:
    """Return a release's values, and a doubt for each part that cannot be read."""
    own = typed_at(obj, ("spec", "values"), dict)
    below: Values = {}
    above: Values = {}
    doubts = []
    has_secret = False
    for index in range(len(typed_at(obj, ("spec", "valuesFrom"), list))):
        route = ("spec", "valuesFrom", index)
        reference = typed_at(obj, route, dict)
        text, target = _text(reference, namespace, around), as_text(reference.get("targetPath"))
        kind, name = as_text(reference.get("kind")), as_text(reference.get("name"))
        has_secret |= kind == "Secret" and text is not None
        if text is not None and (overlay := around.amender(kind, name)):
            problem = f"{overlay} changes its values in {kind} {name}, which placer does not follow"
            doubts.append(Doubt(problem, "patch the release's own values in that overlay instead"))
        if text is None:
            doubts.append(_unread(reference))
            if target and not any(map(field_named, parameters.route_of(target))):
                above = parameters.with_parameter(above, overlaid(below, own), target, _UNSEEN)
        elif target:
            value = text if reference.get("literal") is True else _as_set(text)
            above = parameters.with_parameter(above, overlaid(below, own), target, value)
        else:
            below = overlaid(below, values_in_text(text, route))
    return Layers(below=below, own=own, above=above, has_secret=has_secret), doubts


def _unread(reference: dict[str, Any]) -> Doubt:
    """Say that some values cannot be read. A whole ConfigMap is too likely to hold placement to go on without it."""
    kind, name = as_text(reference.get("kind")), as_text(reference.get("name"))
    problem = f"its values in {kind} {name} are encrypted, or not in the input or the repository"
    if reference.get("optional") is True:
        return Doubt(problem, "they are optional, so placer goes on without them", is_guess=False)
    if kind == "Secret" or reference.get("targetPath"):
        return Doubt(problem, PASS_IT)
    raise Unreadable(problem, PASS_IT)


def _as_set(text: str) -> Any:
    is_quoted = len(text) > 1 and text[0] == text[-1] and text[0] in "'\""
    return text.strip("'\"") if is_quoted else parameters.typed(text)


def _text(reference: dict[str, Any], namespace: str, around: Surroundings) -> str | None:
    """Return what an entry refers to, if placer can read it."""
    holder = around.find(as_text(reference.get("kind")), as_text(reference.get("name")), namespace)
    if holder is None or is_encrypted(holder):
        return None
    key = as_text(reference.get("valuesKey")) or "values.yaml"
    text, data = get(holder, ("stringData", key)), get(holder, ("data", key))
    if text is None and data is not None:
        try:
            text = decode(base64.b64decode(as_text(data))) if holder["kind"] == "Secret" else data
        except ValueError:
            return None
    return None if text is None or _CIPHERTEXT in as_text(text) else as_text(text)
