"""Flux's HelmRelease."""

from __future__ import annotations

import base64
import hashlib
import os
from typing import Any

from placer.charts import parameters
from placer.charts.chart import is_chart_folder
from placer.charts.helm import Install
from placer.charts.knobs import field_named
from placer.charts.layers import Layers, Values, overlaid
from placer.charts.postrender import PostRenderers
from placer.charts.releases.model import (
    Release,
    Surroundings,
    Unreadable,
    is_encrypted,
    path_in,
    typed_at,
    values_in_text,
)
from placer.charts.shelves import Wanted
from placer.kube.objects import Identity
from placer.kube.paths import as_list, as_map, as_text, get
from placer.yamltext.source import decode, encode

_LONGEST_NAME = 53
_PASS_IT = "pass a file that holds it too"
_BY_HAND = "find its values with `placer values --chart`, and annotate it with placer/skip"
_CIPHERTEXT = "ENC[AES256_GCM,"
_UNSEEN = "unseen"
"""Stands in for one value that only the cluster has, so that a chart which requires it renders."""


def release(obj: dict[str, Any], identity: Identity, around: Surroundings) -> Release:
    """Read a HelmRelease."""
    spec = typed_at(obj, ("spec",), dict)
    doubts: list[str] = []
    chart, values_files = chart_of(obj, identity.namespace, around)
    target = as_text(spec.get("targetNamespace"))
    name = as_text(spec.get("releaseName")) or (f"{target}-{identity.name}" if target else identity.name)
    install = Install(
        name=_shortened(name),
        namespace=target or identity.namespace,
        has_tests=get(spec, ("test", "enable")) is True,
    )
    if chart.is_in_git:
        # Their paths start at the top of the source, which for a packaged chart is the chart's own.
        values_files = [
            os.path.relpath(path_in(around.repository, each), chart.path) if chart.path else each
            for each in values_files
        ]
    return Release(
        chart=chart,
        install=install,
        layers=_layers(obj, identity.namespace, around, doubts),
        values_route=("spec", "values"),
        chart_files=tuple(values_files),
        replaces_defaults=bool(values_files),
        ignores_missing_files=get(spec, ("chart", "spec", "ignoreMissingValuesFiles")) is True,
        post_renderers=PostRenderers(
            typed_at(obj, ("spec", "postRenderers"), list),
            sees_hooks=spec.get("postRenderStrategy") in ("combined", "separate"),
        ),
        doubts=tuple(doubts),
    )


def _shortened(name: str) -> str:
    """Return the name that Flux gives a release, which Helm allows only so many characters."""
    if len(name) <= _LONGEST_NAME:
        return name
    return f"{name[:40]}-{hashlib.sha256(encode(name)).hexdigest()[:12]}"


def _referred(reference: Any, namespace: str, around: Surroundings) -> dict[str, Any] | None:
    kind, name, own_namespace = (as_text(get(reference, (key,))) for key in ("kind", "name", "namespace"))
    return around.find(kind, name, own_namespace or namespace)


def chart_of(obj: dict[str, Any], namespace: str, around: Surroundings) -> tuple[Wanted, list[str]]:
    """Return the chart, and the files that take the place of its values.yaml."""
    reference = typed_at(obj, ("spec", "chartRef"), dict)
    if not reference:
        return _from_template(typed_at(obj, ("spec", "chart", "spec"), dict), namespace, around)
    source = _referred(reference, namespace, around)
    named = f"{as_text(reference.get('kind'))} {as_text(reference.get('name'))}"
    if source is None:
        raise Unreadable(f"its chart is not at hand, as {named} is not in the input or the repository", _PASS_IT)
    spec = as_map(source.get("spec"))
    if source["kind"] == "HelmChart":
        return _from_template(spec, as_text(reference.get("namespace")) or namespace, around)
    if source["kind"] != "OCIRepository":
        raise Unreadable(f"its chart comes from {named}, which exists only in the cluster", _BY_HAND)
    url, _, name = as_text(spec.get("url")).rstrip("/").rpartition("/")
    version = next(filter(None, (as_text(get(spec, ("ref", key))) for key in ("digest", "semver", "tag"))), "latest")
    return Wanted(name=name, version=version, url=url, is_plain_http=spec.get("insecure") is True), []


def _from_template(spec: dict[str, Any], namespace: str, around: Surroundings) -> tuple[Wanted, list[str]]:
    name = as_text(spec.get("chart"))
    if not name:
        raise Unreadable("it names no chart", "if it is a patch, list it under `patches` in its kustomization")
    source = as_map(get(_referred(spec.get("sourceRef"), namespace, around), ("spec",)))
    url, files = as_text(source.get("url")), [as_text(each) for each in as_list(spec.get("valuesFiles"))]
    if get(spec, ("sourceRef", "kind")) not in ("GitRepository", "Bucket"):
        version = as_text(spec.get("version"))
        return Wanted(name=name, version=version, url=url, is_plain_http=source.get("insecure") is True), files
    path = path_in(around.repository, name)
    is_here = (is_chart_folder(path) or os.path.isfile(path)) and not around.repository.is_other(url)
    wanted = Wanted(
        name=os.path.basename(name.rstrip("/")),
        url=url,
        path=path if is_here else "",
        root=around.repository.root,
        is_in_git=True,
    )
    return wanted, files


def _layers(obj: dict[str, Any], namespace: str, around: Surroundings, doubts: list[str]) -> Layers:
    own = typed_at(obj, ("spec", "values"), dict)
    below: Values = {}
    above: Values = {}
    for index in range(len(typed_at(obj, ("spec", "valuesFrom"), list))):
        route = ("spec", "valuesFrom", index)
        reference = typed_at(obj, route, dict)
        named = f"{as_text(reference.get('kind'))} {as_text(reference.get('name'))}"
        text, target = _text(reference, namespace, around), as_text(reference.get("targetPath"))
        if text is not None and target:
            is_quoted = len(text) > 1 and text[0] == text[-1] and text[0] in "'\""
            value = text.strip("'\"") if is_quoted else parameters.typed(text)
            above = parameters.with_parameter(above, overlaid(below, own), target, value)
        elif text is not None:
            below = overlaid(below, values_in_text(text, route))
        elif target and not any(map(field_named, parameters.route_of(target))):
            above = parameters.with_parameter(above, overlaid(below, own), target, _UNSEEN)
        elif reference.get("kind") == "Secret" or reference.get("optional") is True:
            doubts.append(f"placer cannot read its values in {named}, and takes them to hold no placement")
        else:
            raise Unreadable(f"its values in {named} are encrypted, or not in the input or the repository", _PASS_IT)
    return Layers(below=below, own=own, above=above)


def _text(reference: dict[str, Any], namespace: str, around: Surroundings) -> str | None:
    """Return what an entry of `valuesFrom` refers to, if placer can read it."""
    holder = _referred(reference, namespace, around)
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
