"""What can be told from the text of a chart's templates: which make pods, and which depend on the cluster."""

from __future__ import annotations

import re
from collections import defaultdict
from collections.abc import Collection, Iterator
from functools import lru_cache
from typing import NamedTuple

from placer.core.locations import Route
from placer.inventory.inputs import MAKES_PODS
from placer.sources.helm.chart import Chart, values_named

LOOKUP = re.compile(rb"""lookup(?<![\w.$"-]lookup)(?=\s+["$.(`])""")
UPGRADE = re.compile(rb"Release\.(?:IsUpgrade|IsInstall|Revision)\b")
_COMMENT = re.compile(rb"(?s)\{\{-? ?/\*.*?\*/ ?-?\}\}")
_DEFINITION = re.compile(rb'define\s+"([^"]+)"')
_CALL = re.compile(rb'(?:include|template)\s+"([^"]+)"')
_VARIABLE = re.compile(rb"\$\w+")
_KIND = re.compile(rb"(?m)^kind: *[\"']?(\w+)")
_POD_KINDS = (b"Deployment", b"StatefulSet", b"DaemonSet", b"Job", b"CronJob", b"Pod")
_ACTION = re.compile(rb"(?s)\{\{.*?\}\}")
_QUOTED = re.compile(rb'"[^"\n]*"')
_DUMP = re.compile(rb"(?m)^.*(?:toYaml|Json|with |range ).*")
_NEAR = 6
"""How many lines from its key a template may still be working out a field."""


class Template(NamedTuple):
    """A file in the `templates` of a chart or a subchart."""

    chart: Chart
    file: str
    name: str
    """What Helm calls it after `# Source:`."""
    scope: Route
    """Where its chart's values are."""

    @property
    def text(self) -> bytes:
        """Its content, less comments."""
        return _COMMENT.sub(b"", self.chart.files[self.file])


def _templates(top: Chart, folders: tuple[str, ...] = ("templates/",)) -> Iterator[Template]:
    for route, chart in top.scopes():
        folder = "/charts/".join((top.name, *map(str, route)))
        files = (file for file in chart.files if file.startswith(folders))
        yield from (Template(chart, file, f"{folder}/{file}", route) for file in files)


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


@lru_cache(maxsize=256)
def named_beside(chart: Chart, key: str) -> list[Route]:
    """Return the values that the templates name on the lines around a key, outright or through a variable."""
    routes: set[Route] = set()
    for template in _templates(chart):
        text = template.text
        for around in re.findall(rb"(?m)(?:^.*\n)? *" + key.encode() + rb":.*\n?.*", text):
            sources = (re.findall(re.escape(name) + rb" *:?=.*", text) for name in set(_VARIABLE.findall(around)))
            routes |= values_named(b" ".join((around, *(line for each in sources for line in each))), template.scope)
    return sorted(routes)


@lru_cache(maxsize=256)
def may_hand_on(chart: Chart, holders: frozenset[Route]) -> list[str]:
    """Return the folder of each chart that may put tolerations anywhere but in a pod's field.

    `holders` are the maps of values with tolerations somewhere in them.
    """
    folders = set()
    for template in _templates(chart, ("templates/", "files/")):
        raw, is_file = template.chart.files[template.file], template.file.startswith("files/")
        has_no_pods = is_file or not set(_KIND.findall(raw)) <= set(_POD_KINDS)
        dumped = b" ".join(_DUMP.findall(raw)) if has_no_pods and not is_file else b""
        is_stray = b"oleration" in raw and _has_stray(template.text, has_no_pods=has_no_pods)
        if is_stray or not holders.isdisjoint(values_named(dumped, template.scope)):
            folders.add(template.name.removesuffix(template.file))
    return sorted(folders)


def _has_stray(text: bytes, *, has_no_pods: bool) -> bool:
    lines = text.splitlines()
    for number, line in enumerate(lines):
        if b"oleration" in line and any(b"oleration" in _QUOTED.sub(b"", each) for each in _ACTION.findall(line)):
            near = lines[max(number - _NEAR, 0) : number + _NEAR]
            if has_no_pods or re.search(rb"\bvalue:|--\w", b" ".join(lines[number : number + 3])):
                return True
            if not (b":=" in line or any(re.match(rb" *tolerations:", each) for each in near)):
                return True
    return False
