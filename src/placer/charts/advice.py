"""What a chart's defaults say about the paths that a user has chosen, when the chart itself is not at hand."""

from __future__ import annotations

from collections.abc import Iterator, Sequence

from placer.charts import knobs
from placer.charts.knobs import SCHEDULING
from placer.charts.layers import Values
from placer.diagnostics.locations import Route, dotted
from placer.diagnostics.spelling import nearest
from placer.kube.paths import as_map, get

_PRESETS = ("podAntiAffinityPreset", "podAffinityPreset", "podAntiAffinity", "antiAffinity")
_MOST_NAMED = 12
_BETTER = "or pass --chart, which needs no paths"


def _named(route: Route) -> str:
    return dotted(route) or "the top level"


def unknown_path(defaults: Values, at: Route, fields: Sequence[Route]) -> Iterator[str]:
    """Warn of a place of whose fields the defaults have none."""
    if any(route[-1] in as_map(get(defaults, route[:-1])) for route in fields):
        return
    depth = next((depth for depth, key in enumerate(at) if key not in as_map(get(defaults, at[:depth]))), len(at))
    present = get(defaults, at[:depth])
    if depth and not present:
        return  # An empty map is a chart's way of taking anything.
    if depth == len(at):
        yield f"the chart's defaults have no nodeSelector, tolerations or affinity here; check the path, {_BETTER}"
        return
    meant = nearest(str(at[depth]), as_map(present))
    advice = f"did you mean {dotted((*at[:depth], meant))}?" if meant else f"check it if it is no subchart, {_BETTER}"
    yield f"the chart's defaults have no {dotted(at[: depth + 1])}, so it may ignore these values; {advice}"


def left_out(defaults: Values, values: Values, fields: Sequence[Route]) -> Iterator[str]:
    """Name the components that have scheduling fields in the defaults, and get nothing."""
    written = {route[:-1] for route in fields}
    routes = [route for route in knobs.declared(defaults) if knobs.field_named(route[-1]) in SCHEDULING]
    placed = {route[:-1] for route in routes if get(values, route)}
    places = [
        _named(place)
        for place in dict.fromkeys(route[:-1] for route in routes)
        if place not in written | placed and not _is_off(defaults, values, place)
    ]
    if places:
        more = f" and {len(places) - _MOST_NAMED} more" if len(places) > _MOST_NAMED else ""
        yield (
            f"the chart's defaults also have these fields at {', '.join(places[:_MOST_NAMED])}{more}, "
            f"which stay unplaced; add each path, {_BETTER}"
        )


def _is_off(defaults: Values, values: Values, place: Route) -> bool:
    for depth in range(1, len(place) + 1):
        route = (*place[:depth], "enabled")
        if (get(defaults, route) if get(values, route) is None else get(values, route)) is False:
            return True
    return False


def lost_presets(effective: Values, affinity: Route) -> Iterator[str]:
    """Warn of the presets beside an affinity that was empty, which charts use only while it is."""
    for name in _PRESETS:
        preset = get(effective, (*affinity[:-1], name))
        if preset in ("soft", "hard"):
            yield (
                f"setting {affinity[-1]} turns off {name} (now: {preset}) in most charts, so the pods may no longer "
                "be spread; pass --chart, which keeps the preset"
            )
