"""Helm replaces a list whole, so placer copies the items below it. Find what such a copy has come to hide."""

from __future__ import annotations

from collections.abc import Iterator
from typing import Any

from placer.core.findings import Finding
from placer.core.locations import Route, dotted
from placer.kube.paths import as_list, as_text, get, leaves
from placer.profile.model import Profile
from placer.sources.helm import value_paths
from placer.sources.helm.value_paths import SCHEDULING
from placer.sources.helm.values import ValueLayers, Values, overlaid

_Entries = set[tuple[str, str]]


def hidden_by_copies(layers: ValueLayers, defaults: Values, profile: Profile) -> Iterator[Finding]:
    """Yield a doubt for each list that has a pool's entry, and lacks an entry of the list that it replaces."""
    lower = layers.below if layers.is_defaults else overlaid(defaults, layers.below)
    for route in _lists(layers.own):
        own, source = (_entries(get(each, route)) for each in (layers.own, lower))
        kept, offered = ({key for key, _ in each} - profile.pool_keys for each in (own, source))
        hidden = sorted({key for key, _ in source - own} & offered)
        # A list that shares no key with the one below was written to replace it, and so may an empty one have been.
        is_copy = bool(kept & offered) or (not kept and get(layers.below, route) is not None)
        if hidden and is_copy and get(layers.above, route) is None and any(key in profile.pool_keys for key, _ in own):
            where = "its chart's defaults" if get(layers.below, route) is None else "the values below it"
            problem = f"its list {dotted(route)} hides the entry for {' and '.join(hidden)} in {where}"
            yield Finding.shortfall(problem, fix="add that to the list")


def _lists(values: Values) -> list[Route]:
    """Return the routes of the outermost lists in scheduling fields."""
    indexed = (route for route, _ in leaves(values) if any(isinstance(step, int) for step in route))
    routes = dict.fromkeys(route[: [isinstance(step, int) for step in route].index(True)] for route in indexed)
    return [route for route in routes if any(value_paths.field_named(step) in SCHEDULING for step in route)]


def _entries(items: Any) -> _Entries:
    """Return each toleration or requirement in a list, with its key."""
    holders = (get(items, route[:-1]) for route, _ in leaves(as_list(items)) if route[-1:] == ("key",))
    return {
        (as_text(each["key"]), repr([each.get(name) for name in ("value", "values", "effect")])) for each in holders
    }
