"""Helm values come in layers. Maps merge, anything else replaces, and a null removes a default."""

from __future__ import annotations

import codecs
import re
from collections.abc import Callable, Iterable
from functools import reduce
from typing import Any

from msgspec import Struct, field
from msgspec.structs import replace

from placer.core.errors import PlacerError
from placer.core.locations import Route
from placer.kube.paths import as_list, as_map, get
from placer.yamltext.read import documents
from placer.yamltext.source_file import SourceFile

Values = dict[str, Any]
_EMPTY_FIRST_DOCUMENT = re.compile(rb"(?:[ \t]*(?:#[^\r\n]*)?\r?\n)*---[ \t]*(?:#[^\r\n]*)?\r?\n" * 2)
_STEP = re.compile(r"\[(\d{1,4})\]|((?:\\.|[^.\[\\])+)")
_SETTING = re.compile(r"(?:\\.|=\{[^{}]*\}|[^,])+")
_WORDS = {"true": True, "false": False, "null": None}


def overlaid(*layers: Values) -> Values:
    """Merge layers, lowest first, as Helm merges values files. Nulls stay, to act on the defaults."""
    return reduce(_over, layers, {})


def _over(lower: Values, upper: Values) -> Values:
    result = dict(lower)
    for key, value in upper.items():
        is_merged = isinstance(value, dict) and isinstance(lower.get(key), dict)
        result[key] = _over(lower[key], value) if is_merged else value
    return result


def without_nulls(value: Any) -> Any:
    """Return a value as a template sees it once the nulls have done their work."""
    if not isinstance(value, dict):
        return value
    return {key: without_nulls(each) for key, each in value.items() if each is not None}


def merged(defaults: Any, values: Any) -> Any:
    """Return what a template sees where some values lie over the chart's defaults."""
    return without_nulls(_over(as_map(defaults), values) if isinstance(values, dict) else values)


def starts_empty(source: SourceFile) -> bool:
    """Whether a file's first document holds nothing, and another follows."""
    content = source.content.removeprefix(codecs.BOM_UTF8).rstrip() + b"\n"
    return _EMPTY_FIRST_DOCUMENT.match(content) is not None


def read_documents(source: SourceFile) -> list[Values]:
    """Read a values file. Helm 3 takes only the first document, even if it is empty, and Helm 4 merges them all."""
    layers: list[Values] = [{}] if starts_empty(source) else []
    for document in documents(source):
        if not isinstance(document.data, dict):
            raise PlacerError("a values file is a map of `key: value` lines", document.locate(()))
        layers.append(document.data)
    return layers


def read_values(source: SourceFile) -> Values:
    """Read a chart's defaults, with all of their documents."""
    return overlaid(*read_documents(source))


class ValueLayers(Struct, frozen=True, kw_only=True):
    """What a chart is given: the one layer that placer edits, and those around it."""

    below: Values = field(default_factory=dict)
    own: Values = field(default_factory=dict)
    above: Values = field(default_factory=dict)
    combine: Callable[[Values], Values] | None = None
    """What a tool makes of `own`, if that does not simply lie over `below`."""
    has_secret: bool = False
    """Whether any of them came from a Secret."""
    is_defaults: bool = False
    """Whether `own` is the chart's own values.yaml, so that no earlier text of it lies underneath."""

    @property
    def given(self) -> Values:
        """All three as one values file."""
        return overlaid(self.below, self.combine(self.own) if self.combine else self.own, self.above)

    def setting(self, route: Route, value: Any, defaults: Values) -> ValueLayers:
        """Return the layers with the least in `own` that makes a chart with `defaults` see a value."""
        if (whole := before_index(route)) != route:
            route, value = (
                whole,
                with_value(get(overlaid(defaults, self.below, self.own), whole), route[len(whole) :], value),
            )
        lower = get(overlaid(defaults, self.below), route)
        least = _least(get(self.own, route), value, lower)
        if least is _ABSENT and self.is_defaults and value in _EMPTY and get(self.own, route) is not None:
            least = value  # The chart's templates count on the maps above it.
        return replace(self, own=_put(self.own, route, least))

    def taking(self, route: Route, other: ValueLayers) -> ValueLayers:
        """Return the layers with one value as another's `own` has it."""
        value = get(other.own, route := before_index(route))
        return replace(self, own=_put(self.own, route, _ABSENT if value is None else value))


_ABSENT: Any = object()
_EMPTY: tuple[Any, ...] = (None, "", [], {})


def _least(own: Any, wanted: Any, lower: Any) -> Any:
    """Return what to write over `lower` to get `wanted`, keeping what `own` already says rightly."""
    if not (isinstance(wanted, dict) and isinstance(lower, dict)):
        is_needless = wanted == lower or (wanted in _EMPTY and lower in _EMPTY)
        return _ABSENT if is_needless else wanted
    mine, result = as_map(own), {}
    seen = merged(lower, mine)
    for key in {**mine, **lower, **wanted}:
        if seen.get(key) == wanted.get(key):
            least = mine.get(key, _ABSENT)
        elif key in lower:
            least = _least(mine.get(key), wanted.get(key), lower[key])
        else:
            least = wanted.get(key, _ABSENT)
        if least is not _ABSENT:
            result[key] = least
    return result or _ABSENT


def _put(values: Any, route: Route, value: Any) -> Any:
    """Return a copy with a value set, or with it removed along with the maps that this empties."""
    key, result = str(route[0]), dict(as_map(values))
    if len(route) > 1:
        if value is _ABSENT and not as_map(result.get(key)):
            return result
        value = _put(result.get(key), route[1:], value) or _ABSENT
    if value is _ABSENT:
        result.pop(key, None)
    else:
        result[key] = value
    return result


def nested(route: Route, value: Any) -> Any:
    """Return a value inside the maps that a route names."""
    for key in reversed(route):
        value = {key: value}
    return value


def before_index(route: Route) -> Route:
    """Return the route of the outermost list on a route, or the whole of one with none. Helm replaces a list whole."""
    return route[: next((depth for depth, step in enumerate(route) if isinstance(step, int)), len(route))]


def over_with(above: Values, lower: Values, route: Route, value: Any) -> Values:
    """Return the top layer with one more value. An index edits the list that the lower layers give."""
    if not (whole := before_index(route)):
        return above
    present = None if whole == route else get(overlaid(lower, above), whole)
    return overlaid(above, nested(whole, with_value(present, route[len(whole) :], value)))


# Values that are given as `--set` takes them: Argo CD's parameters and Flux's `targetPath`.


def route_of(name: str) -> Route:
    r"""Split a name such as `tolerations[0].key` or `nodeSelector.example\.com/pool`."""
    return tuple(int(index) if index else re.sub(r"\\(.)", r"\1", key) for index, key in _STEP.findall(name))


def typed(text: str) -> Any:
    """Return the value that `--set` makes of some text."""
    if text.startswith("{") and text.endswith("}"):
        return [typed(each) for each in text[1:-1].split(",")]
    if re.fullmatch(r"0|[-+]?[1-9][0-9]{0,17}", text):
        return int(text)
    return _WORDS.get(text.lower(), text)


def with_parameter(above: Values, lower: Values, name: str, value: Any) -> Values:
    """Return the top layer with one more value."""
    return over_with(above, lower, route_of(name), value)


def with_settings(lower: Values, settings: Iterable[str]) -> Values:
    """Return the top layer that some `--set` flags give. Each is `name=value`, or several with commas between."""
    above: Values = {}
    for pair in (found for each in settings for found in _SETTING.findall(each)):
        name, equals, text = re.sub(r"\\,", ",", pair).partition("=")
        if not (equals and route_of(name)):
            raise PlacerError("--set takes name=value, as in image.tag=1.2; write a comma in a value as \\,")
        above = with_parameter(above, lower, name, typed(text))
    return above


def with_value(data: Any, route: Route, value: Any) -> Any:
    """Return a copy of some data with a value set, and whatever is missing on the way to it."""
    if not route:
        return value
    step, rest = route[0], route[1:]
    if isinstance(step, str):
        return {**as_map(data), step: with_value(as_map(data).get(step), rest, value)}
    items = as_list(data) + [None] * (step + 1 - len(as_list(data)))
    items[step] = with_value(items[step], rest, value)
    return items
