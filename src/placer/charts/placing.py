"""Give a release's pods what is wanted: by its values, and on Flux by a patch where no value reaches."""

from __future__ import annotations

from dataclasses import replace
from typing import Any

from placer.charts import knobs
from placer.charts.differences import minus
from placer.charts.helm import UNKNOWN_NAME, UNKNOWN_NAMESPACE, HelmFailed
from placer.charts.layers import Layers
from placer.charts.postrender import PostRenderers
from placer.charts.rendering import Key, Objects, Renderer, aligned
from placer.charts.solver import Miss, Obstacle, Search
from placer.diagnostics.errors import PlacerError
from placer.diagnostics.locations import dotted
from placer.records import dataclass


@dataclass(frozen=True, kw_only=True)
class Outcome:
    """A release's new settings."""

    layers: Layers
    post_renderers: PostRenderers | None
    misses: dict[Key, Miss]
    """The objects that stay as they were."""


def place(renderer: Renderer, layers: Layers, post: PostRenderers | None, wanted: Objects) -> Outcome:
    """Return settings under which the release installs the wanted objects, and the others as before."""
    first = renderer.render(layers)
    # An object that placer has patched before goes on being placed that way.
    patched = [key for key, obj in wanted.items() if post and post.has_own(obj)]
    search = Search(renderer, layers, post)
    solution = search.run({key: obj for key, obj in wanted.items() if key not in patched})
    new = _without_stand_ins(solution.layers, layers, search, renderer)
    misses = {**dict.fromkeys(patched, Miss(Obstacle.NO_VALUE, ())), **solution.misses}
    if post is not None and misses:
        rendered = aligned(renderer.render(new), first)
        before, again = post(first), renderer.render(layers, afresh=True)
        # A patch finds its object by name, so that must be the same on every render.
        for key in [key for key in misses if key in again]:
            if changed := post.giving(key, rendered, before[key], wanted[key]):
                post = changed
                del misses[key]
    return Outcome(layers=new, post_renderers=post, misses=misses)


def _without_stand_ins(new: Layers, old: Layers, search: Search, renderer: Renderer) -> Layers:
    """A preset that is copied into the values may name the release, so a made-up name must not go with it."""
    install = renderer.install
    unknown = [(UNKNOWN_NAME, "Name", "--release-name")] if install.name == UNKNOWN_NAME else []
    unknown += [] if install.namespace else [(UNKNOWN_NAMESPACE, "Namespace", "--namespace")]
    for word, attribute, flag in unknown:
        added = minus(new.own, old.own)
        if word not in repr(added):
            continue
        new = replace(new, own=_respelled(new.own, old.own, word, f"{{{{ .Release.{attribute} }}}}"))
        try:
            is_right = search.holds(new)
        except HelmFailed:
            is_right = False
        if not is_right:
            raise PlacerError(
                f"the values must repeat a default of the chart that holds the release's {attribute.lower()}; "
                f"pass {flag} with the one that you install it under"
            )
    return new


def _respelled(value: Any, old: Any, word: str, action: str) -> Any:
    if value == old:
        return value
    if isinstance(value, dict):
        before = old if isinstance(old, dict) else {}
        return {key: _respelled(each, before.get(key), word, action) for key, each in value.items()}
    if isinstance(value, list):
        return [_respelled(each, None, word, action) for each in value]
    return value.replace(word, action) if isinstance(value, str) else value


def cause(miss: Miss, key: Key) -> str:
    """Say why values cannot place an object."""
    depth = next((depth for depth, step in enumerate(miss.route, 1) if knobs.field_named(step)), 0)
    field = str(miss.route[depth - 1]) if depth else dotted(miss.route) or "placement"
    if miss.obstacle is Obstacle.SHARED:
        other = "another part of it" if miss.other == key else miss.other
        return f"it shares the value {miss.knob} with {other}, which needs something else"
    if miss.obstacle is Obstacle.FIXED:
        return f"the value {miss.knob} cannot take out what the chart itself puts in its {field}"
    if miss.obstacle is Obstacle.REFUSED:
        return f"the chart, or its schema, refuses what {miss.knob} would have to hold"
    if miss.obstacle is Obstacle.OVERRIDDEN:
        return f"a parameter, a targetPath or a later document overrides the value {miss.knob}"
    if miss.obstacle is Obstacle.SIDE_EFFECT and miss.other != key:
        return f"setting the value {miss.knob} would also change {miss.other}"
    if miss.obstacle is Obstacle.SIDE_EFFECT:
        return f"setting the value {miss.knob} changes it in other ways than are wanted"
    return f"no value of the chart sets its {field}"
