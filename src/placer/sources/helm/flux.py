"""Flux's HelmRelease."""

from __future__ import annotations

import base64
import hashlib
import os
import posixpath
from typing import Any

from msgspec import Struct

from placer.core.findings import Finding
from placer.core.locations import ResourceId, Route
from placer.kube.paths import as_list, as_map, as_text, get
from placer.sources.helm.chart import is_chart_folder
from placer.sources.helm.chart_store import ChartRef, public
from placer.sources.helm.expansion import ReleaseSource, uses_variables
from placer.sources.helm.post_renderers import PostRenderers
from placer.sources.helm.release import (
    References,
    Release,
    ReleaseObject,
    Unreadable,
    is_encrypted,
    path_in,
    typed_at,
    values_in_text,
)
from placer.sources.helm.renderer import LONGEST_NAME, Install
from placer.sources.helm.value_paths import field_named
from placer.sources.helm.values import ValueLayers, Values, overlaid, route_of, typed, with_parameter
from placer.yamltext.source_file import decode, encode

PASS_IT = "pass a file that holds it too"
_CIPHERTEXT = "ENC[AES256_GCM,"
_UNSEEN = "unseen"
"""Stands in for one value that only the cluster has, so that a chart which requires it renders."""
_VALUES = ("spec", "values")
_POST_RENDERERS = ("spec", "postRenderers")
_BY_HAND = "find its values with `placer values --chart`, and annotate it with placer/skip"


class ValuesReference(Struct, frozen=True, kw_only=True):
    """An entry of `valuesFrom`: values in a ConfigMap or a Secret."""

    route: Route
    kind: str
    name: str
    key: str
    target_path: str
    is_optional: bool
    is_literal: bool

    @classmethod
    def at(cls, obj: dict[str, Any], route: Route) -> ValuesReference:
        """Read the entry at a route."""
        entry = typed_at(obj, route, dict)
        return cls(
            route=route,
            kind=as_text(entry.get("kind")),
            name=as_text(entry.get("name")),
            key=as_text(entry.get("valuesKey")) or "values.yaml",
            target_path=as_text(entry.get("targetPath")),
            is_optional=entry.get("optional") is True,
            is_literal=entry.get("literal") is True,
        )

    def text(self, namespace: str, references: References) -> str | None:
        """Return what it refers to, if placer can read it."""
        holder = references.find(self.kind, self.name, namespace)
        if holder is None or is_encrypted(holder):
            return None
        text, data = get(holder, ("stringData", self.key)), get(holder, ("data", self.key))
        if text is None and data is not None:
            try:
                text = decode(base64.b64decode(as_text(data))) if holder["kind"] == "Secret" else data
            except ValueError:
                return None
        return None if text is None or _CIPHERTEXT in as_text(text) else as_text(text)

    def unread(self) -> Finding:
        """Say that it cannot be read. A whole ConfigMap is too likely to hold placement to go on without it."""
        problem = f"its values in {self.kind} {self.name} are encrypted, or not in the input or the repository"
        if self.is_optional:
            return Finding.warning(problem, fix="they are optional, so placer goes on without them")
        if self.kind == "Secret" or self.target_path:
            return Finding.shortfall(problem, fix=PASS_IT)
        raise Unreadable(problem, PASS_IT)


class HelmRelease(ReleaseObject, frozen=True, kw_only=True, eq=False):
    """A release of one chart."""

    install: Install
    target_namespace: str
    ignores_missing_files: bool
    post_renders_hooks: bool

    @classmethod
    def of(cls, obj: dict[str, Any], identity: ResourceId) -> HelmRelease:
        spec = as_map(obj.get("spec"))
        target = as_text(spec.get("targetNamespace"))
        name = as_text(spec.get("releaseName")) or (f"{target}-{identity.name}" if target else identity.name)
        has_tests = get(spec, ("test", "enable")) is True
        return cls(
            obj=obj,
            identity=identity,
            install=Install(name=_shortened(name), namespace=target or identity.namespace, has_tests=has_tests),
            target_namespace=target,
            ignores_missing_files=get(spec, ("chart", "spec", "ignoreMissingValuesFiles")) is True,
            post_renders_hooks=spec.get("postRenderStrategy") in ("combined", "separate"),
        )

    def values_routes(self) -> list[Route]:
        return [_VALUES]

    def charts(self, references: References, /) -> list[ChartRef]:
        return [_chart_of(self.obj, self.identity.namespace, references)[0]]

    def releases(self, references: References, /) -> list[Release]:
        chart, values_files = _chart_of(self.obj, self.identity.namespace, references)
        layers, doubts = self._layers(references)
        release = Release(
            chart=chart,
            install=self.install,
            layers=layers,
            values_route=_VALUES,
            chart_files=tuple(values_files),
            replaces_defaults=bool(values_files),
            ignores_missing_files=self.ignores_missing_files,
            post_renderers=PostRenderers(
                typed_at(self.obj, _POST_RENDERERS, list),
                sees_hooks=self.post_renders_hooks,
                metadata=typed_at(self.obj, ("spec", "commonMetadata"), dict),
            ),
            post_renderers_route=_POST_RENDERERS,
            is_beside_object=not self.target_namespace,
            doubts=tuple(doubts),
            has_variables=uses_variables(self.obj, layers.given),
        )
        return [release]

    def _layers(self, references: References) -> tuple[ValueLayers, list[Finding]]:
        """Return its values, and a doubt for each part that cannot be read."""
        own = typed_at(self.obj, _VALUES, dict)
        below: Values = {}
        above: Values = {}
        doubts = []
        has_secret = False
        for index in range(len(typed_at(self.obj, ("spec", "valuesFrom"), list))):
            entry = ValuesReference.at(self.obj, ("spec", "valuesFrom", index))
            text, target = entry.text(self.identity.namespace, references), entry.target_path
            has_secret |= entry.kind == "Secret" and text is not None
            if text is not None and (overlay := references.amender(entry.kind, entry.name)):
                problem = f"{overlay} changes its values in {entry.kind} {entry.name}, which placer does not follow"
                doubts.append(Finding.shortfall(problem, fix="patch the release's own values in that overlay instead"))
            if text is None:
                doubts.append(entry.unread())
                if target and not any(map(field_named, route_of(target))):
                    above = with_parameter(above, overlaid(below, own), target, _UNSEEN)
            elif target:
                above = with_parameter(above, overlaid(below, own), target, text if entry.is_literal else _as_set(text))
            else:
                below = overlaid(below, values_in_text(text, entry.route))
        return ValueLayers(below=below, own=own, above=above, has_secret=has_secret), doubts


class FluxSource(ReleaseSource):
    """The workloads that Flux's helm-controller installs."""

    record = HelmRelease


def _as_set(text: str) -> Any:
    is_quoted = len(text) > 1 and text[0] == text[-1] and text[0] in "'\""
    return text.strip("'\"") if is_quoted else typed(text)


def _shortened(name: str) -> str:
    """Return the name that Flux gives a release, which Helm allows only so many characters."""
    if len(name) <= LONGEST_NAME:
        return name
    return f"{name[:40]}-{hashlib.sha256(encode(name)).hexdigest()[:12]}"


def _referred(reference: Any, namespace: str, references: References) -> dict[str, Any] | None:
    kind, name, own_namespace = (as_text(get(reference, (key,))) for key in ("kind", "name", "namespace"))
    return references.find(kind, name, own_namespace or namespace)


def _chart_of(obj: dict[str, Any], namespace: str, references: References) -> tuple[ChartRef, list[str]]:
    """Return the chart, and the files that take the place of its values.yaml."""
    reference = typed_at(obj, ("spec", "chartRef"), dict)
    if not reference:
        return _from_template(typed_at(obj, ("spec", "chart", "spec"), dict), namespace, references)
    source = _referred(reference, namespace, references)
    named = f"{as_text(reference.get('kind'))} {as_text(reference.get('name'))}"
    if source is None:
        raise Unreadable(f"its chart is not at hand, as {named} is not in the input or the repository", PASS_IT)
    spec = as_map(source.get("spec"))
    if source["kind"] == "HelmChart":
        return _from_template(spec, as_text(reference.get("namespace")) or namespace, references)
    if source["kind"] != "OCIRepository":
        raise Unreadable(f"its chart comes from {named}, which exists only in the cluster", _BY_HAND)
    url, _, name = public(as_text(spec.get("url"))).rpartition("/")
    version = next(filter(None, (as_text(get(spec, ("ref", key))) for key in ("digest", "semver", "tag"))), "latest")
    return ChartRef(name=name, version=version, url=url, is_plain_http=spec.get("insecure") is True), []


def _from_template(spec: dict[str, Any], namespace: str, references: References) -> tuple[ChartRef, list[str]]:
    name = as_text(spec.get("chart"))
    if not name:
        raise Unreadable("it names no chart", "if it is a patch, list it under `patches` in its kustomization")
    source = as_map(get(_referred(spec.get("sourceRef"), namespace, references), ("spec",)))
    url = as_text(source.get("url"))
    # `valuesFile` is the key of Flux's beta versions.
    files = [as_text(each) for each in (spec.get("valuesFile"), *as_list(spec.get("valuesFiles"))) if each]
    if get(spec, ("sourceRef", "kind")) not in ("GitRepository", "Bucket"):
        version = as_text(spec.get("version"))
        return ChartRef(name=name, version=version, url=url, is_plain_http=source.get("insecure") is True), files
    path = path_in(references.repository, name)
    is_here = (is_chart_folder(path) or os.path.isfile(path)) and not references.repository.is_other(url)
    wanted = ChartRef(
        name=os.path.basename(name.rstrip("/")),
        url=url,
        path=path if is_here else "",
        root=references.repository.root,
        is_in_git=True,
    )
    # The files' paths start at the top of the source, which for a packaged chart is the chart's own.
    if is_here:
        return wanted, [os.path.relpath(path_in(references.repository, each), path) for each in files]
    return wanted, [posixpath.relpath(f"/{each}", f"/{name}") for each in files]
