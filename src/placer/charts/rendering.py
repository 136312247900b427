"""The objects that a chart renders, named so that two renders can be compared."""

from __future__ import annotations

import re
from collections.abc import Callable, Iterator
from typing import Any

from placer.charts import helm
from placer.charts.chart import Chart
from placer.charts.helm import HelmFailed, Install
from placer.charts.layers import Values
from placer.diagnostics.errors import PlacerError
from placer.diagnostics.locations import Location
from placer.kube.objects import Found, objects
from placer.records import NamedTuple
from placer.yamltext.read import read
from placer.yamltext.source import Source

_TEMPLATE = re.compile(r"\s*# Source: ([^\r\n]+)")
_DEFINITION = re.compile(r"(?m)^kind: CustomResourceDefinition\s*$")


class Key(NamedTuple):
    """Which object of a render this is."""

    template: str
    kind: str
    name: str
    repeat: int = 0
    """How many before it in the template have the same kind and name."""

    def __str__(self) -> str:
        return f"{self.kind} {self.name}".strip()


Objects = dict[Key, dict[str, Any]]
PostRenderer = Callable[[Objects], Objects]


class Renderer:
    """Renders one chart for one install, and never the same values twice."""

    def __init__(self, chart: Chart, install: Install, *, has_secret: bool = False) -> None:
        self.chart = chart
        self.install = install
        self._has_secret = has_secret
        self._done: dict[tuple[str, bool], Objects] = {}
        self._read: dict[str, list[Found]] = {}

    def render(self, values: Values, *, validate: bool = False, afresh: bool = False) -> Objects:
        """Return the objects. Those that two renders print alike are the very same in both."""
        request = repr(values), validate
        if afresh or request not in self._done:
            output = helm.template(self.chart, values, self.install, validate=validate, has_secret=self._has_secret)
            rendered = self._objects(Source(self.chart.name, output))
            if afresh:
                return rendered
            self._done[request] = rendered
        return self._done[request]

    def _objects(self, output: Source) -> Objects:
        result: Objects = {}
        template = ""
        for chunk in output.chunks():
            if comment := _TEMPLATE.match(chunk.text):
                template = comment[1].strip()
            for found in self._found(chunk.text, template):
                key = Key(template, found.identity.kind, found.identity.name)
                while key in result:
                    key = key._replace(repeat=key.repeat + 1)
                result[key] = found.data
        return result

    def _found(self, text: str, template: str) -> list[Found]:
        if text not in self._read:
            try:
                # Definitions are most of many charts' output, and hold no pods.
                data = None if _DEFINITION.search(text) else read(text, Location()).data
            except PlacerError as error:
                raise HelmFailed(f"what {template} renders cannot be read: {error.message}") from None
            self._read[text] = list(objects(data))
        return self._read[text]


def aligned(rendered: Objects, first: Objects) -> Objects:
    """Give objects the keys that they have in an earlier render, though their names may be random."""
    unpaired = [key for key in first if key not in rendered]
    return dict(_paired(rendered, first, unpaired)) if unpaired else rendered


def _paired(rendered: Objects, first: Objects, unpaired: list[Key]) -> Iterator[tuple[Key, dict[str, Any]]]:
    for key, obj in rendered.items():
        alike = (each for each in unpaired if (each.template, each.kind) == (key.template, key.kind))
        if key not in first and (earlier := next(alike, None)):
            unpaired.remove(earlier)
            yield earlier, obj
        else:
            yield key, obj
