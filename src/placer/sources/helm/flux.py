"""Flux's HelmRelease."""

from __future__ import annotations

import base64
import hashlib
import os
import posixpath
from typing import Any

from placer.core.findings import Finding
from placer.core.locations import ResourceId
from placer.kube.paths import as_list, as_map, as_text, get
from placer.sources.helm import variables
from placer.sources.helm.chart import is_chart_folder
from placer.sources.helm.chart_store import ChartRef, public
from placer.sources.helm.helm_cli import Install
from placer.sources.helm.post_renderers import PostRenderers
from placer.sources.helm.release import (
    Release,
    Surroundings,
    Unreadable,
    is_encrypted,
    path_in,
    typed_at,
    values_in_text,
)
from placer.sources.helm.value_paths import field_named
from placer.sources.helm.values import ValueLayers, Values, overlaid, route_of, typed, with_parameter
from placer.yamltext.source import decode, encode

PASS_IT = "pass a file that holds it too"
_CIPHERTEXT = "ENC[AES256_GCM,"
_UNSEEN = "unseen"
"""Stands in for one value that only the cluster has, so that a chart which requires it renders."""
_LONGEST_NAME = 53
_BY_HAND = "find its values with `placer values --chart`, and annotate it with placer/skip"


# A HelmRelease's `valuesFrom`: the values that it takes from ConfigMaps and Secrets.


def layers_of(obj: dict[str, Any], namespace: str, around: Surroundings) -> tuple[ValueLayers, list[Finding]]:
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
            doubts.append(Finding.shortfall(problem, fix="patch the release's own values in that overlay instead"))
        if text is None:
            doubts.append(_unread(reference))
            if target and not any(map(field_named, route_of(target))):
                above = with_parameter(above, overlaid(below, own), target, _UNSEEN)
        elif target:
            value = text if reference.get("literal") is True else _as_set(text)
            above = with_parameter(above, overlaid(below, own), target, value)
        else:
            below = overlaid(below, values_in_text(text, route))
    return ValueLayers(below=below, own=own, above=above, has_secret=has_secret), doubts


def _unread(reference: dict[str, Any]) -> Finding:
    """Say that some values cannot be read. A whole ConfigMap is too likely to hold placement to go on without it."""
    kind, name = as_text(reference.get("kind")), as_text(reference.get("name"))
    problem = f"its values in {kind} {name} are encrypted, or not in the input or the repository"
    if reference.get("optional") is True:
        return Finding.warning(problem, fix="they are optional, so placer goes on without them")
    if kind == "Secret" or reference.get("targetPath"):
        return Finding.shortfall(problem, fix=PASS_IT)
    raise Unreadable(problem, PASS_IT)


def _as_set(text: str) -> Any:
    is_quoted = len(text) > 1 and text[0] == text[-1] and text[0] in "'\""
    return text.strip("'\"") if is_quoted else typed(text)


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


def release(obj: dict[str, Any], identity: ResourceId, around: Surroundings) -> Release:
    """Read a HelmRelease."""
    spec = typed_at(obj, ("spec",), dict)
    chart, values_files = chart_of(obj, identity.namespace, around)
    layers, doubts = layers_of(obj, identity.namespace, around)
    target = as_text(spec.get("targetNamespace"))
    name = as_text(spec.get("releaseName")) or (f"{target}-{identity.name}" if target else identity.name)
    install = Install(
        name=_shortened(name),
        namespace=target or identity.namespace,
        has_tests=get(spec, ("test", "enable")) is True,
    )
    return Release(
        chart=chart,
        install=install,
        layers=layers,
        values_route=("spec", "values"),
        chart_files=tuple(values_files),
        replaces_defaults=bool(values_files),
        ignores_missing_files=get(spec, ("chart", "spec", "ignoreMissingValuesFiles")) is True,
        post_renderers=PostRenderers(
            typed_at(obj, ("spec", "postRenderers"), list),
            sees_hooks=spec.get("postRenderStrategy") in ("combined", "separate"),
            metadata=typed_at(obj, ("spec", "commonMetadata"), dict),
        ),
        doubts=tuple(doubts),
        has_variables=variables.are_in(obj, layers.given),
    )


def _shortened(name: str) -> str:
    """Return the name that Flux gives a release, which Helm allows only so many characters."""
    if len(name) <= _LONGEST_NAME:
        return name
    return f"{name[:40]}-{hashlib.sha256(encode(name)).hexdigest()[:12]}"


def _referred(reference: Any, namespace: str, around: Surroundings) -> dict[str, Any] | None:
    kind, name, own_namespace = (as_text(get(reference, (key,))) for key in ("kind", "name", "namespace"))
    return around.find(kind, name, own_namespace or namespace)


def chart_of(obj: dict[str, Any], namespace: str, around: Surroundings) -> tuple[ChartRef, list[str]]:
    """Return the chart, and the files that take the place of its values.yaml."""
    reference = typed_at(obj, ("spec", "chartRef"), dict)
    if not reference:
        return _from_template(typed_at(obj, ("spec", "chart", "spec"), dict), namespace, around)
    source = _referred(reference, namespace, around)
    named = f"{as_text(reference.get('kind'))} {as_text(reference.get('name'))}"
    if source is None:
        raise Unreadable(f"its chart is not at hand, as {named} is not in the input or the repository", PASS_IT)
    spec = as_map(source.get("spec"))
    if source["kind"] == "HelmChart":
        return _from_template(spec, as_text(reference.get("namespace")) or namespace, around)
    if source["kind"] != "OCIRepository":
        raise Unreadable(f"its chart comes from {named}, which exists only in the cluster", _BY_HAND)
    url, _, name = public(as_text(spec.get("url"))).rpartition("/")
    version = next(filter(None, (as_text(get(spec, ("ref", key))) for key in ("digest", "semver", "tag"))), "latest")
    return ChartRef(name=name, version=version, url=url, is_plain_http=spec.get("insecure") is True), []


def _from_template(spec: dict[str, Any], namespace: str, around: Surroundings) -> tuple[ChartRef, list[str]]:
    name = as_text(spec.get("chart"))
    if not name:
        raise Unreadable("it names no chart", "if it is a patch, list it under `patches` in its kustomization")
    source = as_map(get(_referred(spec.get("sourceRef"), namespace, around), ("spec",)))
    url = as_text(source.get("url"))
    # `valuesFile` is the key of Flux's beta versions.
    files = [as_text(each) for each in (spec.get("valuesFile"), *as_list(spec.get("valuesFiles"))) if each]
    if get(spec, ("sourceRef", "kind")) not in ("GitRepository", "Bucket"):
        version = as_text(spec.get("version"))
        return ChartRef(name=name, version=version, url=url, is_plain_http=source.get("insecure") is True), files
    path = path_in(around.repository, name)
    is_here = (is_chart_folder(path) or os.path.isfile(path)) and not around.repository.is_other(url)
    wanted = ChartRef(
        name=os.path.basename(name.rstrip("/")),
        url=url,
        path=path if is_here else "",
        root=around.repository.root,
        is_in_git=True,
    )
    # The files' paths start at the top of the source, which for a packaged chart is the chart's own.
    if is_here:
        return wanted, [os.path.relpath(path_in(around.repository, each), path) for each in files]
    return wanted, [posixpath.relpath(f"/{each}", f"/{name}") for each in files]
