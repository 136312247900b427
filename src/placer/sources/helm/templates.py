"""What can be told from the text of a chart's templates: which make pods, and which depend on the cluster."""

from __future__ import annotations

import re
from collections import defaultdict
from collections.abc import Collection, Iterator
from functools import lru_cache
from typing import NamedTuple

from placer.inventory.inputs import MAKES_PODS
from placer.sources.helm.chart import Chart

LOOKUP = re.compile(rb"""lookup(?<![\w.$"-]lookup)(?=\s+["$.(`])""")
UPGRADE = re.compile(rb"Release\.(?:IsUpgrade|IsInstall|Revision)\b")
_COMMENT = re.compile(rb"(?s)\{\{-? ?/\*.*?\*/ ?-?\}\}")
_DEFINITION = re.compile(rb'define\s+"([^"]+)"')
_CALL = re.compile(rb'(?:include|template)\s+"([^"]+)"')


class Template(NamedTuple):
    """A file in the `templates` of a chart or a subchart."""

    chart: Chart
    file: str
    name: str
    """What Helm calls it after `# Source:`."""

    @property
    def text(self) -> bytes:
        """Its content, less comments."""
        return _COMMENT.sub(b"", self.chart.files[self.file])


def _templates(top: Chart) -> Iterator[Template]:
    for route, chart in top.scopes():
        folder = "/charts/".join((top.name, *map(str, route)))
        yield from (Template(chart, file, f"{folder}/{file}") for file in chart.files if file.startswith("templates/"))


def _is_partial(file: str) -> bool:
    return file.rpartition("/")[2].startswith("_")


def _using(templates: list[Template], words: re.Pattern[bytes]) -> list[Template]:
    """Return the templates that have some words, or call a named template that leads to them."""
    callers: dict[bytes, list[bytes]] = defaultdict(list)
    waiting = []
    for template in templates:
        _, *parts = _DEFINITION.split(template.text)
        for name, body in zip(parts[::2], parts[1::2], strict=True):
            waiting += [name] if words.search(body) else []
            for called in _CALL.findall(body):
                callers[called].append(name)
    named = set()
    while waiting:
        named.add(name := waiting.pop())
        waiting += callers.pop(name, ())
    return [each for each in templates if words.search(each.text) or named.intersection(_CALL.findall(each.text))]


@lru_cache(maxsize=256)
def pod_templates(chart: Chart, words: re.Pattern[bytes]) -> list[Template]:
    """Return the templates that may make pods, and that use some words."""
    templates = list(_templates(chart))
    if not any(words.search(each.chart.files[each.file]) for each in templates):
        return []
    with_pods = set(_using(templates, MAKES_PODS))
    printed = (each for each in with_pods if not (_is_partial(each.file) or each.file.endswith("NOTES.txt")))
    return sorted(set(printed).intersection(_using(templates, words)), key=lambda each: each.name)


def only(top: Chart, templates: Collection[Template], *, fails_at_lookup: bool = False) -> Chart:
    """Return a chart whose other templates print nothing."""
    kept = {(each.chart, each.file) for each in templates}

    def content(chart: Chart, file: str) -> bytes:
        text = chart.files[file]
        if not ((chart, file) in kept or _is_partial(file) or _DEFINITION.search(text)):
            return b""
        return LOOKUP.sub(b"fail", text) if fails_at_lookup else text

    return top.with_templates(content)
