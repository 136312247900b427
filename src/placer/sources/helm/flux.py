"""Flux's HelmRelease."""

from __future__ import annotations

import base64
import hashlib
from collections.abc import Iterator
from functools import partial
from typing import Any

from msgspec import Struct
from msgspec.structs import replace

from placer.core.errors import FieldError
from placer.core.findings import Finding
from placer.core.locations import ResourceId, Route
from placer.kube.field_tables.table import Unmodelled
from placer.kube.paths import as_map, as_text, get
from placer.sources.helm.chart_store import ChartRef
from placer.sources.helm.expansion import ReleaseSource
from placer.sources.helm.flux_sources import PASS_IT, SourcedChart, chart_of
from placer.sources.helm.flux_values import ReferredValues, combined
from placer.sources.helm.guesses import uses_variables
from placer.sources.helm.post_renderers import PostRenderers
from placer.sources.helm.release import (
    UNSEEN,
    References,
    Release,
    ReleaseObject,
    Unreadable,
    is_encrypted,
    typed_at,
    values_in_text,
)
from placer.sources.helm.renderer import LONGEST_NAME, Install
from placer.sources.helm.value_paths import field_named
from placer.sources.helm.values import ValueLayers, route_of, typed
from placer.yamltext.source_file import decode, encode

_CIPHERTEXT = "ENC[AES256_GCM,"
_VALUES = ("spec", "values")
_POST_RENDERERS = ("spec", "postRenderers")
_SEES_HOOKS = {"combined": True, "separate": True, "nohooks": False}
_HOOK_EVENTS = {"install": "install", "upgrade": "upgrade", "rollback": "rollback", "uninstall": "delete"}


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
        gist = f"its values are in a {self.kind} that is encrypted or not at hand"
        if self.is_optional:
            return replace(Finding.warning(problem, fix="they are optional, so placer goes on without them"), gist=gist)
        if self.kind == "Secret" or self.target_path:
            return Finding.shortfall(problem, fix=PASS_IT, gist=gist)
        raise Unreadable(problem, PASS_IT, gist)


class HelmRelease(ReleaseObject, frozen=True, kw_only=True, eq=False):
    """A release of one chart."""

    install: Install
    target_namespace: str
    _charts: dict[References, SourcedChart] = {}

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
        )

    def values_routes(self) -> list[Route]:
        return [_VALUES]

    def _sourced(self, references: References) -> SourcedChart:
        if references not in self._charts:
            self._charts[references] = chart_of(self.obj, self.identity.namespace, references)
        return self._charts[references]

    def charts(self, references: References, /) -> list[ChartRef]:
        return [self._sourced(references).chart]

    def unmodelled(self, references: References, /) -> Iterator[Unmodelled]:
        yield from super().unmodelled(references)
        yield from self._sourced(references).unmodelled(references)

    def releases(self, references: References, /) -> list[Release]:
        sourced = self._sourced(references)
        layers, doubts = self._layers(references)
        release = Release(
            chart=sourced.chart,
            install=self.install,
            layers=layers,
            values_route=_VALUES,
            chart_files=tuple(sourced.values_files),
            replaces_defaults=bool(sourced.values_files),
            ignores_missing_files=sourced.ignores_missing_files,
            post_renderers=self._post_renderers(),
            post_renderers_route=_POST_RENDERERS,
            is_beside_object=not self.target_namespace,
            doubts=(*doubts, *sourced.doubts(references.repository)),
            has_variables=uses_variables(self.obj, layers.given),
            waits=not any(get(self.obj, ("spec", action, "disableWait")) for action in ("install", "upgrade")),
        )
        return [release]

    def _post_renderers(self) -> PostRenderers:
        spec = as_map(self.obj.get("spec"))
        off = [event for action, event in _HOOK_EVENTS.items() if get(spec, (action, "disableHooks")) is True]
        return PostRenderers(
            typed_at(self.obj, _POST_RENDERERS, list),
            sees_hooks=_SEES_HOOKS.get(as_text(spec.get("postRenderStrategy"))),
            metadata=typed_at(self.obj, ("spec", "commonMetadata"), dict),
            disabled_hooks=frozenset(f"{time}-{event}" for event in off for time in ("pre", "post")),
        )

    def _layers(self, references: References) -> tuple[ValueLayers, list[Finding]]:
        """Return its values, and a doubt for each part that cannot be read."""
        own = typed_at(self.obj, _VALUES, dict)
        entries: list[ReferredValues] = []
        doubts = []
        has_secret = False
        for index in range(len(typed_at(self.obj, ("spec", "valuesFrom"), list))):
            entry = ValuesReference.at(self.obj, ("spec", "valuesFrom", index))
            text, target = entry.text(self.identity.namespace, references), route_of(entry.target_path)
            has_secret |= entry.kind == "Secret" and text is not None
            if text is not None and (overlay := references.amender(entry.kind, entry.name)):
                problem = f"{overlay} changes its values in {entry.kind} {entry.name}, which placer does not follow"
                doubts.append(Finding.shortfall(problem, fix="patch the release's own values in that overlay instead"))
            if entry.target_path and not (target and isinstance(target[0], str)):
                raise FieldError("a targetPath starts with a key, as in `db.password`", (*entry.route, "targetPath"))
            if text is None:
                doubts.append(entry.unread())
                if target and not any(map(field_named, target)):
                    entries.append(ReferredValues(target, UNSEEN))
            elif target:
                entries.append(ReferredValues(target, text if entry.is_literal else _as_set(text)))
            else:
                entries.append(ReferredValues((), values_in_text(text, entry.route)))
        combine = partial(combined, entries) if any(each.route for each in entries) else None
        return ValueLayers(below=combined(entries, {}), own=own, combine=combine, has_secret=has_secret), doubts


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
