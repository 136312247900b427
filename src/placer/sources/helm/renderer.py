"""The objects that a chart renders, named so that two renders can be compared."""

from __future__ import annotations

import re
from collections.abc import Callable, Iterator
from typing import Any

from msgspec import Struct
from msgspec.structs import replace

from placer.core.errors import PlacerError
from placer.core.locations import Location
from placer.disk import cache
from placer.inventory.inputs import HELM_3_TEMPLATE
from placer.kube.objects import objects
from placer.sources.helm import helm_cli
from placer.sources.helm.chart import Chart
from placer.sources.helm.helm_cli import HelmFailed, Install
from placer.sources.helm.values import ValueLayers, Values, overlaid
from placer.yamltext.read import read
from placer.yamltext.source_file import Chunk, SourceFile, Splice, encode

_CACHE = "renders"
_LABEL_MAPS = ("nodeSelector", "labels", "matchLabels")
_DEFINITION = re.compile(r"(?m)^kind: CustomResourceDefinition\s*$")


class RenderedId(Struct, frozen=True):
    """Which object of a render this is."""

    template: str
    kind: str
    name: str
    repeat: int = 0
    """How many before it in the template have the same kind and name."""

    def __str__(self) -> str:
        return f"{self.kind} {self.name}".strip()


RenderedObjects = dict[RenderedId, dict[str, Any]]
PostRenderer = Callable[[RenderedObjects], RenderedObjects]


class Renderer(Struct, eq=False):
    """Renders one chart for one install, and never the same values twice."""

    chart: Chart
    install: Install
    _outputs: dict[tuple[str, bool], bytes] = {}
    _read: dict[str, Any] = {}

    def render(self, layers: ValueLayers, *, validate: bool = False, afresh: bool = False) -> RenderedObjects:
        """Return the objects. Those that two renders print alike are the very same in both."""
        return self._objects(self._template(layers, validate) if afresh else self._output(layers, validate))

    def render_cached(self, layers: ValueLayers) -> RenderedObjects:
        """Return the objects less the data of Secrets, from the disk if an earlier run has left them there."""
        self.chart.require_dependencies()
        key = helm_cli.fingerprint(*self._given(layers), self.install)
        output = cache.read(_CACHE, key) if key else None
        if output is None:
            output = self._without_secrets(self._output(layers, validate=False))
            if key:
                cache.write(_CACHE, key, output)
        return self._objects(output)

    def _given(self, layers: ValueLayers) -> tuple[Chart, Values]:
        """Return the chart and the values that Helm gets once the layers are in their files."""
        if layers.is_defaults:
            return self.chart.with_values_file(helm_cli.as_file(layers.own)), overlaid(layers.below, layers.above)
        return self.chart, layers.given

    def _template(self, layers: ValueLayers, validate: bool) -> bytes:
        return helm_cli.template(*self._given(layers), self.install, validate=validate, has_secret=layers.has_secret)

    def _output(self, layers: ValueLayers, validate: bool) -> bytes:
        request = repr((layers.own if layers.is_defaults else None, layers.given)), validate
        if request not in self._outputs:
            self._outputs[request] = self._template(layers, validate)
        return self._outputs[request]

    def _documents(self, output: SourceFile) -> Iterator[tuple[Chunk, str, Any]]:
        """Yield each document with its template and its data."""
        template = ""
        for chunk in output.chunks():
            if comment := HELM_3_TEMPLATE.match(chunk.text):
                template = comment[1].strip()
            if chunk.text not in self._read:
                self._read[chunk.text] = _manifest(chunk.text, template)
            yield chunk, template, self._read[chunk.text]

    def _objects(self, output: bytes) -> RenderedObjects:
        result: RenderedObjects = {}
        for _, template, data in self._documents(SourceFile(self.chart.name, output)):
            for found in objects(data):
                key = RenderedId(template, found.identity.kind, found.identity.name)
                while key in result:
                    key = replace(key, repeat=key.repeat + 1)
                result[key] = found.data
        return result

    def _without_secrets(self, output: bytes) -> bytes:
        source, splices = SourceFile(self.chart.name, output), []
        for chunk, template, data in self._documents(source):
            if chunk.span and "Secret" in chunk.text and (kept := _less_secret_data(data)) != data:
                splices.append(
                    Splice(*chunk.span, encode(f"\n# Source: {template}\n") + helm_cli.as_file(kept) + b"\n")
                )
        return source.edited(splices)


def _manifest(text: str, template: str) -> Any:
    """Read one document of Helm's output, as the API server will store it."""
    subject = f"what {template} renders" if template else "what helm prints"
    try:
        # Definitions are most of many charts' output, and hold no pods.
        data = None if _DEFINITION.search(text) else read(text, Location()).data
    except PlacerError as error:
        raise HelmFailed(f"{subject} cannot be read: {error.message}") from None
    if data not in (None, {}) and not (isinstance(data, dict) and data.get("kind")):
        raise HelmFailed(f"{subject} is not a manifest; run `helm template` by hand to see it")
    _fill_null_labels(data)
    return data


def _fill_null_labels(value: Any, key: str = "") -> None:
    """Helm passes on a null that removes no default, and in a map of labels that is stored as empty text."""
    if isinstance(value, list):
        for each in value:
            _fill_null_labels(each)
    elif isinstance(value, dict):
        for name, each in value.items():
            if each is None and key in _LABEL_MAPS:
                value[name] = ""
            elif isinstance(each, dict | list):
                _fill_null_labels(each, name)


def _less_secret_data(value: Any, *, is_secret: bool = False) -> Any:
    """Return data without what any Secret in it holds, even one inside a List or another object."""
    if isinstance(value, list):
        return [_less_secret_data(each, is_secret=is_secret) for each in value]
    if not isinstance(value, dict):
        return value
    if is_secret or value.get("kind") == "Secret":
        return {key: each for key, each in value.items() if key not in ("data", "stringData")}
    holds_secrets = value.get("kind") == "SecretList"
    return {key: _less_secret_data(each, is_secret=holds_secrets and key == "items") for key, each in value.items()}


def aligned(rendered: RenderedObjects, first: RenderedObjects) -> RenderedObjects:
    """Give objects the keys that they have in an earlier render, though their names may be random."""
    unpaired = [key for key in first if key not in rendered]
    return dict(_paired(rendered, first, unpaired)) if unpaired else rendered


def _paired(
    rendered: RenderedObjects, first: RenderedObjects, unpaired: list[RenderedId]
) -> Iterator[tuple[RenderedId, dict[str, Any]]]:
    for key, obj in rendered.items():
        alike = (each for each in unpaired if (each.template, each.kind) == (key.template, key.kind))
        if key not in first and (earlier := next(alike, None)):
            unpaired.remove(earlier)
            yield earlier, obj
        else:
            yield key, obj
