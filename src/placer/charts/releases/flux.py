"""Flux's HelmRelease."""

from __future__ import annotations

import hashlib
import os
import posixpath
from typing import Any

from placer.charts.chart import is_chart_folder
from placer.charts.helm import Install
from placer.charts.postrender import PostRenderers
from placer.charts.releases import variables
from placer.charts.releases.model import Release, Surroundings, Unreadable, path_in, typed_at
from placer.charts.releases.values_from import PASS_IT, layers_of
from placer.charts.shelves import Wanted, public
from placer.kube.objects import Identity
from placer.kube.paths import as_list, as_map, as_text, get
from placer.yamltext.source import encode

_LONGEST_NAME = 53
_BY_HAND = "find its values with `placer values --chart`, and annotate it with placer/skip"


def release(obj: dict[str, Any], identity: Identity, around: Surroundings) -> Release:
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


def chart_of(obj: dict[str, Any], namespace: str, around: Surroundings) -> tuple[Wanted, list[str]]:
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
    return Wanted(name=name, version=version, url=url, is_plain_http=spec.get("insecure") is True), []


def _from_template(spec: dict[str, Any], namespace: str, around: Surroundings) -> tuple[Wanted, list[str]]:
    name = as_text(spec.get("chart"))
    if not name:
        raise Unreadable("it names no chart", "if it is a patch, list it under `patches` in its kustomization")
    source = as_map(get(_referred(spec.get("sourceRef"), namespace, around), ("spec",)))
    url = as_text(source.get("url"))
    # `valuesFile` is the key of Flux's beta versions.
    files = [as_text(each) for each in (spec.get("valuesFile"), *as_list(spec.get("valuesFiles"))) if each]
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
    # The files' paths start at the top of the source, which for a packaged chart is the chart's own.
    if is_here:
        return wanted, [os.path.relpath(path_in(around.repository, each), path) for each in files]
    return wanted, [posixpath.relpath(f"/{each}", f"/{name}") for each in files]
