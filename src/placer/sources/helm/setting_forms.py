"""The forms in which a chart takes placement for its operator: data, or text that placer reads and writes."""

from __future__ import annotations

import json
import re
from collections.abc import Iterable
from contextlib import suppress
from enum import Enum, auto
from typing import Any

from msgspec import Struct

from placer.core.errors import PlacerError
from placer.kube.paths import as_list, as_map
from placer.kube.taints import EFFECTS, Toleration, parse_taint
from placer.profile.model import Pool
from placer.sources.helm import embedded
from placer.sources.helm.chart import Chart
from placer.sources.helm.value_paths import SchedulingField, ValuePath
from placer.sources.helm.values import without_nulls
from placer.yamltext.source_file import decode

_TAINT = re.compile(rf"[\w./-]+(?:=[\w.-]*)?:(?:{'|'.join(EFFECTS)}|[eE]ffect)")
_LABEL = re.compile(r"[\w./-]+([=:])[\w.-]+")


class Syntax(Enum):
    """How a value is spelled."""

    DATA = auto()
    JSON = auto()
    YAML = auto()
    PAIRS = auto()
    """Such as `key=value:Effect`, or `key:value`."""
    UNKNOWN = auto()


class ValueForm(Struct, frozen=True):
    """How one value is spelled."""

    field: SchedulingField
    syntax: Syntax
    separator: str = ""
    """What stands between pairs; empty if that is not known."""
    equals: str = "="
    """What stands between a label and its value."""

    def read(self, value: Any, pools: Iterable[Pool]) -> Any:
        """Return a value as a pod's field. In an unknown form, it has whatever of some pools it names."""
        if not value or self.syntax is Syntax.DATA:
            return without_nulls(value) or None
        if self.syntax is Syntax.PAIRS:
            pairs = _split(value)
            if self.field is SchedulingField.TOLERATIONS:
                return [parse_taint(each).toleration().data() for each in pairs]
            return dict(each.split(self.equals) for each in pairs)
        if self.syntax is not Syntax.UNKNOWN:
            return embedded.read_templated(value)
        words = set(re.findall(r"[\w./-]+", str(value)))
        if self.field is SchedulingField.TOLERATIONS:
            named = dict.fromkeys(each for pool in pools for each in pool.all_tolerations())
            return [each.data() for each in named if {each.key, each.value or each.key} <= words]
        labels = (label for pool in pools for label in pool.labels.items() if set(label) <= words)
        return dict(labels) if self.field is SchedulingField.SELECTOR else None

    def written(self, data: Any, old: Any) -> Any:
        """Return a pod's field as the value; None if this form cannot say it."""
        if self.syntax is Syntax.DATA:
            return data or ([] if self.field is SchedulingField.TOLERATIONS else {})
        if self.syntax is Syntax.YAML:
            return embedded.write_templated(old or "", data)
        if self.syntax is Syntax.JSON:
            return json.dumps(data, separators=(",", ":")) if data else ""
        pairs = [f"{key}{self.equals}{value}" for key, value in as_map(data).items()]
        for each in map(Toleration.of, as_list(data)):
            if each.seconds is not None or not (each.key and each.effect):
                return None
            pairs.append(str(each))
        return self.separator.join(pairs) if self.syntax is Syntax.PAIRS and (self.separator or not pairs[1:]) else None


def form_of(path: ValuePath, value: Any, chart: Chart) -> ValueForm:
    """Tell the form of a value from what it holds, or else from what the chart says of it."""
    field, expected = path.field, list if path.field is SchedulingField.TOLERATIONS else dict
    if not path.is_text:
        is_data = all(isinstance(each, dict) for each in as_list(value))
        return ValueForm(field, Syntax.DATA if is_data else Syntax.UNKNOWN)
    if not isinstance(value, str | None):
        return ValueForm(field, Syntax.UNKNOWN)
    with suppress(PlacerError):
        if value and isinstance(embedded.read_templated(value), expected):
            return ValueForm(field, Syntax.JSON if re.match(r'\s*[\[{][\s{]*["\]}]', value) else Syntax.YAML)
    hints, templates = _said_of(str(path.route[-1]), chart)
    pattern = {SchedulingField.TOLERATIONS: _TAINT, SchedulingField.SELECTOR: _LABEL}.get(field)
    if value and not (pattern and all(map(pattern.fullmatch, _split(value)))):
        return ValueForm(field, Syntax.UNKNOWN)
    if not value and re.search(r'JSON|\[\s*\{\s*\\?"', hints):
        return ValueForm(field, Syntax.JSON)
    if not value and re.search(r"YAML|- (?:key|effect|operator):", hints):
        return ValueForm(field, Syntax.YAML)
    if not (example := pattern and pattern.search(value or hints)):
        return ValueForm(field, Syntax.UNKNOWN)
    signs = {";": r'semi-?colon|\w; ?\S+[=:]|(?:join|split\w*) ";"', ",": r'comma|\w, ?\S+[=:]\w|(?:join|split\w*) ","'}
    texts = (hints, " ".join(re.findall(r'(?:join|split\w*) "."', templates)))
    marks = (mark for text in texts for mark, sign in signs.items() if re.search(sign, text))
    separator = next(iter([*re.findall("[;,] *", value or ""), *marks]), "")
    return ValueForm(field, Syntax.PAIRS, separator, example[1] if example.groups() else "=")


def _split(text: str) -> list[str]:
    return [each.strip() for each in re.split("[;,]", text) if each.strip()]


def _said_of(key: str, top: Chart) -> tuple[str, str]:
    """Return the comments and examples for a key in a chart's defaults, and the templates that name it."""
    charts = [chart for _, chart in top.scopes()]
    entry = re.compile(rf"(?m)((?:^ *#.*\n){{0,20}}) *(?:# *)?{re.escape(key)}:(.*)")
    hints = (
        part for chart in charts for each in entry.findall(decode(chart.files.get("values.yaml", b""))) for part in each
    )
    files = (text for chart in charts for name, text in chart.files.items() if name.startswith("templates/"))
    return " ".join(hints), decode(b"".join(text for text in files if key.encode() in text))
