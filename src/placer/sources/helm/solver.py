"""Find the values with which a chart renders the wanted objects, and prove it by rendering them."""

from __future__ import annotations

from base64 import b64decode
from collections.abc import Collection, Iterator, Mapping, Sequence
from contextlib import suppress
from enum import Enum, auto
from functools import reduce
from typing import Any

from msgspec import Struct
from msgspec.structs import replace

from placer.core.errors import PlacerError
from placer.core.locations import Route, dotted
from placer.kube.paths import as_map, get
from placer.sources.helm import embedded, value_paths
from placer.sources.helm.differences import NotThere, carried, differing, is_checksum, minus, plus, settled
from placer.sources.helm.operator_settings import Landing
from placer.sources.helm.post_renderers import PostRenderers
from placer.sources.helm.probes import PodField, Prober, ValueMap
from placer.sources.helm.renderer import (
    UNKNOWN_NAME,
    UNKNOWN_NAMESPACE,
    HelmFailed,
    PostRenderer,
    RenderedId,
    RenderedObjects,
    Renderer,
    aligned,
)
from placer.sources.helm.value_paths import MARKER, PREFERRED, REQUIRED, SCHEDULING, SchedulingField, ValuePath
from placer.sources.helm.values import ValueLayers, before_index, with_value
from placer.yamltext.source_file import decode

_IMPOSSIBLE: Any = object()
_PASSES = 2
"""Setting one value can uncover another, such as a `global` list, which a second pass then sets."""


# Choose the fewest value paths that give every field what is wanted, and change no other.


class ChosenValues(Struct, frozen=True):
    """The outcome of choosing."""

    values: dict[ValuePath, Any]
    unmet: set[PodField]
    """The fields that those values leave wrong."""


class ValueChooser:
    """Goes from the widest value path to the narrowest, and sets each if that saves setting others."""

    def __init__(self, reaches: Mapping[ValuePath, ValueMap], now: RenderedObjects, wanted: RenderedObjects) -> None:
        self._reaches = reaches
        self._now = now
        self._wanted = wanted
        self._order = sorted(reaches, key=lambda path: (-path.scope, -len(reaches[path].slots), _is_plain(path)))

    def choose(self) -> ChosenValues:
        """Return the value for each value path that has to change."""
        slots = {slot for reach in self._reaches.values() for slot in reach.slots}
        wrong = {slot for slot in slots if any(differing(*self._sides(slot), slot.route))}
        values: dict[ValuePath, Any] = {}
        for position, path in enumerate(self._order):
            later = self._order[position + 1 :]
            needs = {slot: self._value(path, slot) for slot in self._reaches[path].slots}
            best = self._cost(wrong & needs.keys(), path, later, self._reaches[path].value)
            spoilt = None
            for value in [need for slot, need in needs.items() if slot in wrong and need is not _IMPOSSIBLE]:
                others = {slot for slot, need in needs.items() if need is _IMPOSSIBLE or not _same(need, value, path)}
                stuck, count = self._cost(others, path, later, value)
                # On a tie the narrower value path is left to do it, unless this one holds the old placement.
                cost = (stuck, count + (0.5 if self._reaches[path].value else 1))
                if not stuck and cost < best:
                    best, values[path], spoilt = cost, value, others
            if spoilt is not None:
                wrong = (wrong - needs.keys()) | spoilt
        return ChosenValues(values, wrong)

    def _sides(self, slot: PodField) -> tuple[Any, Any]:
        return get(self._now[slot.key], slot.route), get(self._wanted.get(slot.key), slot.route)

    def _value(self, path: ValuePath, slot: PodField) -> Any:
        """Return what a value path must hold for a field to be as wanted."""
        reach, (now, wanted) = self._reaches[path], self._sides(slot)
        hidden = reach.slots[slot].hidden
        if slot.route[-1:] == path.inner:
            now, wanted, hidden = map(path.as_field, (now, wanted, hidden))
        try:
            whole = carried(plus(hidden, path.as_field(reach.value)), now, wanted)
        except NotThere:
            return _IMPOSSIBLE
        value = get(whole, path.inner)
        return value if settled(path.as_field(value)) == settled(whole) else _IMPOSSIBLE

    def _cost(self, slots: set[PodField], wide: ValuePath, later: list[ValuePath], value: Any) -> tuple[int, float]:
        """With `wide` at a value, return how many fields nothing can mend, and how many value paths the rest need."""
        menders = [next((path for path in later if self._mends(path, slot, wide, value)), None) for slot in slots]
        return menders.count(None), len(set(filter(None, menders)))

    def _mends(self, path: ValuePath, slot: PodField, wide: ValuePath, wide_value: Any) -> bool:
        touch = self._reaches[path].slots.get(slot)
        if touch is None or (value := self._value(path, slot)) is _IMPOSSIBLE:
            return False
        if wide in touch.beside:
            return _same(wide_value, self._reaches[wide].value, wide)
        # An empty value hides nothing.
        return bool(value) or not wide_value


def _same(left: Any, right: Any, path: ValuePath) -> bool:
    return bool(settled(left, path.field.value) == settled(right, path.field.value))


def _is_plain(path: ValuePath) -> bool:
    """Whether it has its field's own name. Such a value path goes last, and so wins a tie."""
    return path.route[-1] == path.field.value


class MissReason(Enum):
    """Why values cannot give an object what is wanted."""

    NO_VALUE = auto()
    SHARED = auto()
    """The value also reaches an object that needs something else."""
    FIXED = auto()
    """What has to go does not come from the value."""
    SIDE_EFFECT = auto()
    """Setting the value changes something else, or does not give what is wanted."""
    OVERRIDDEN = auto()
    """A layer above placer's sets the value."""
    REFUSED = auto()
    """The chart, or its schema, refuses the value."""


class ValueMiss(Struct, frozen=True):
    """An object that is left as it was."""

    obstacle: MissReason
    route: Route
    """The field of the object that cannot be set."""
    path: ValuePath | None = None
    other: RenderedId | None = None


class NewSetting(Struct, frozen=True):
    """What a value is to hold that is for an operator, and no pod's field."""

    path: ValuePath
    value: Any
    landings: tuple[Landing, ...]


class Goal(Struct, frozen=True):
    """What is asked of a release's values."""

    objects: RenderedObjects
    placed: Collection[RenderedId] = ()
    """The objects that get a pool, and so may take the tolerations of those that they share a value with."""
    settings: Mapping[RenderedId, Sequence[NewSetting]] = {}
    """By the stand-in for the pods that they are for."""


class Solution(Struct, frozen=True):
    """New values. Each wanted object is wholly as wanted under them, or unchanged and in `misses`."""

    layers: ValueLayers
    misses: dict[RenderedId, ValueMiss]


class _Ban(Struct, frozen=True):
    obstacle: MissReason
    other: RenderedId | None = None


class Search:
    """Looks for values for one release."""

    def __init__(self, renderer: Renderer, layers: ValueLayers, post: PostRenderer | None = None) -> None:
        self._renderer = renderer
        self._chart = renderer.chart
        self._defaults = (self._chart.with_values_file(b"") if layers.is_defaults else self._chart).defaults
        self._start = layers
        self._post = post or (lambda objects: objects)
        self._first = renderer.render(layers)
        self._before = self._goal = self._post(self._first)
        self._misses: dict[RenderedId, ValueMiss] = {}
        self._banned: dict[ValuePath, _Ban] = {}
        self._volatile: set[PodField] | None = None
        """What differs on every render; None until that has to be known."""
        self._placed: Collection[RenderedId] = ()
        self._unions: dict[tuple[int, int], dict[PodField, Any]] = {}
        """The tolerations that fields take from others, for as long as no more is given up or banned."""
        self._written: dict[ValuePath, Any] = {}
        self._fields: set[SchedulingField] = set()
        self._affinities: set[str] = set()
        """These two say what the wanted changes touch, so that only that is probed."""

    def run(self, wanted: RenderedObjects, placed: Collection[RenderedId] = ()) -> Solution:
        """Return values that turn some of the rendered objects into `wanted`, and change nothing else."""
        self._placed = placed
        for slot in _differences(self._before, {**self._before, **wanted}):
            named = [found for step in slot.route if (found := value_paths.field_named(step))]
            self._fields.update(named[:1] or SCHEDULING)
            self._affinities.update(part for part in (REQUIRED, PREFERRED) if part in slot.route)
        self._affinities = self._affinities or {PREFERRED}
        # Each failed attempt gives up an object, bans a value path, or widens a field for the first time since either.
        while True:
            self._goal = {**self._before, **{key: obj for key, obj in wanted.items() if key not in self._misses}}
            for slot, shared in self._unions.get((len(self._misses), len(self._banned)), {}).items():
                whole = plus(get(self._goal[slot.key], slot.route), shared)
                self._goal[slot.key] = with_value(self._goal[slot.key], slot.route, whole)
            if layers := self._attempt(self._goal):
                return Solution(layers, self._misses)

    def holds(self, layers: ValueLayers) -> bool:
        """Whether other values render the same as the solution."""
        return not self._real(self._verified(layers), self._goal, self._written.items())

    def _render(self, layers: ValueLayers, *, afresh: bool = False, validate: bool = False) -> RenderedObjects:
        rendered = self._renderer.render(layers, afresh=afresh, validate=validate)
        return self._post(aligned(rendered, self._first))

    def _attempt(self, goal: RenderedObjects) -> ValueLayers | None:
        """Probe, set and render. Return None after giving up an object or banning a value path, to be called again."""
        layers, now, wrong = self._start, self._before, list(_differences(self._before, goal))
        used: dict[ValuePath, ValueMap] = {}
        shrunk: list[ValuePath] = []
        for _ in range(_PASSES):
            if not wrong:
                break
            prober = Prober(self._render, layers, self._defaults, self._affinities)
            reaches = self._probe(prober, wrong)
            usable = {path: reach for path, reach in reaches.items() if path not in self._banned}
            settings = ValueChooser(usable, now, goal).choose()
            met = {slot for reach in usable.values() for slot in reach.slots} - settings.unmet
            if unmet := [slot for slot in wrong if not _is_within(slot, met)]:
                if used:
                    break
                self._widen_or_give_up({slot: self._miss(slot, reaches) for slot in unmet}, reaches)
                return None
            for path in sorted(settings.values, key=lambda each: list(SchedulingField).index(each.field)):
                value = prober.spelled(path, settings.values[path])
                layers = layers.setting(path.route, value, self._defaults)
                used[path], self._written[path] = reaches[path], settings.values[path]
                if not minus(settings.values[path], reaches[path].value):
                    shrunk.append(path)
            try:
                now = self._verified(layers)
            except HelmFailed:
                self._ban_refused(used, layers)
                return None
            wrong = self._real(now, goal, self._written.items())
        if wrong:
            self._blame(wrong, used, layers)
            return None
        return self._tidied(layers, shrunk)

    def _widen_or_give_up(self, unmet: Mapping[PodField, ValueMiss], reaches: Mapping[ValuePath, ValueMap]) -> None:
        """Pods that share a list of tolerations can share its union. That is tried once the others are given up."""
        unions = self._unions.setdefault((len(self._misses), len(self._banned)), {})
        sharing = {
            slot: reaches[miss.path].slots
            for slot, miss in unmet.items()
            if miss.obstacle is MissReason.SHARED and miss.path and miss.path.field is SchedulingField.TOLERATIONS
            if slot not in unions and all(each.key in self._placed for each in reaches[miss.path].slots)
        }
        for slot in (each for each in unmet if each not in sharing):
            self._misses.setdefault(slot.key, unmet[slot])
        for slot, slots in sharing.items():
            added = (minus(*(get(side[each.key], each.route) for side in (self._goal, self._before))) for each in slots)
            unions.update(dict.fromkeys((slot, *slots), reduce(plus, added, [])))

    def with_settings(self, layers: ValueLayers, settings: Sequence[NewSetting]) -> ValueLayers | ValueMiss:
        """Return the layers with some settings, if each comes out where its marker did and nothing else changes."""
        new, first = layers, settings[0].path
        for each in settings:
            new = new.setting(each.path.route, each.value, self._defaults)
            self._written[each.path] = each.value
        try:
            changed = self._real(self._verified(new), self._verified(layers), ())
        except HelmFailed:
            return ValueMiss(MissReason.REFUSED, (), first)
        for each in settings:
            if get(layers.above, each.path.route) or not any(_is_at(slot, each.landings) for slot in changed):
                is_overridden = get(layers.above, each.path.route) is not None
                return ValueMiss(MissReason.OVERRIDDEN if is_overridden else MissReason.SIDE_EFFECT, (), each.path)
        landings = [landing for each in settings for landing in each.landings]
        wrong = self._real(self._verified(new), self._verified(layers), self._written.items())
        others = [slot for slot in wrong if not _is_at(slot, landings)]
        return ValueMiss(MissReason.SIDE_EFFECT, (), first, others[0].key) if others else new

    def _tidied(self, layers: ValueLayers, shrunk: list[ValuePath]) -> ValueLayers:
        """Drop each value of which a removal left only a copy of what the chart gives anyway."""
        for path in shrunk:
            if get(layers.own, before_index(path.route)):
                shorter = layers.taking(path.route, ValueLayers())
                with suppress(HelmFailed):
                    if self.holds(shorter):
                        layers = shorter
        return layers

    def _probe(self, prober: Prober, wrong: list[PodField]) -> dict[ValuePath, ValueMap]:
        candidates = [path for path in value_paths.likely(self._chart, prober.values) if path.field in self._fields]
        reaches = prober.probe(candidates)
        # A chart that indents only the first entry rightly lets a second one spill out of the field.
        if spilt := [path for path, reach in reaches.items() if reach.value and not any(map(_is_field, reach.slots))]:
            candidates = [replace(path, is_single=True) if path in spilt else path for path in candidates]
            reaches = prober.probe(candidates)
        for path in reaches:
            if isinstance(get(self._start.above, before_index(path.route)), list | str):
                self._banned[path] = _Ban(MissReason.OVERRIDDEN)
        slots = {slot for reach in reaches.values() for slot in reach.slots}
        if all(_is_within(slot, slots) for slot in wrong):
            return reaches
        # Try what the chart does not name, and as data what seemed to be text but showed no sign of it.
        retried = [path.other_form() for path in candidates if path.is_text and not prober.value(path)]
        routes = {path.route for path in candidates}
        guesses = [path for path in value_paths.guessed(self._chart, prober.values) if path.route not in routes]
        more = [path for path in retried if path.other_form() not in reaches]
        for slot in (slot for slot in wrong if not _is_within(slot, slots)):
            copied = value_paths.passed_on(prober.values, self._before.get(slot.key, {}), _field_of(slot.route))
            guesses += (path for path in copied if path.route not in routes)
        more += (path for path in dict.fromkeys(guesses) if path.field in self._fields)
        return {**reaches, **prober.probe([*reaches, *more])} if more else reaches

    def _verified(self, layers: ValueLayers) -> RenderedObjects:
        """Render new values, against the chart's schema unless the old ones fail it too."""
        if not self._chart.can_validate:
            return self._render(layers)
        try:
            return self._render(layers, validate=True)
        except HelmFailed:
            try:
                self._render(self._start, validate=True)
            except HelmFailed:
                return self._render(layers)
            raise

    def _real(
        self, now: RenderedObjects, goal: RenderedObjects, written: Collection[tuple[ValuePath, Any]]
    ) -> list[PodField]:
        """Return the differences that are no checksums, no copies of what is `written`, and not new on every render."""
        wrong = [
            slot
            for slot in _differences(now, goal)
            if not is_checksum(slot.route, now.get(slot.key), goal.get(slot.key))
            and not _is_copy(slot, now, goal, written)
        ]
        if wrong and self._volatile is None:
            self._volatile = set(_differences(self._render(self._start, afresh=True), self._before))
        return [slot for slot in wrong if slot not in (self._volatile or ())]

    def _ban_refused(self, used: Mapping[ValuePath, ValueMap], layers: ValueLayers) -> None:
        """Ban the value paths that the chart refuses on their own, or else all of them."""
        refused = [path for path in used if self._is_refused(self._start.taking(path.route, layers))]
        self._banned.update(dict.fromkeys(refused or used, _Ban(MissReason.REFUSED)))

    def _is_refused(self, layers: ValueLayers) -> bool:
        try:
            self._verified(layers)
        except HelmFailed:
            return True
        return False

    def _blame(self, wrong: list[PodField], used: Mapping[ValuePath, ValueMap], layers: ValueLayers) -> None:
        """Ban the value paths that are the likeliest cause of the first difference."""
        slot = wrong[0]
        suspects = (
            [path for path, reach in used.items() if _is_within(slot, set(reach.slots))]
            or [path for path, reach in used.items() if slot.key in reach.strays]
            or [path for path, reach in used.items() if any(each.key == slot.key for each in reach.slots)]
            or [path for path in used if self._changes(self._start.taking(path.route, layers), slot)]
            or list(used)
        )
        for path in suspects:
            is_overridden = get(self._start.above, path.route) is not None
            self._banned[path] = _Ban(MissReason.OVERRIDDEN if is_overridden else MissReason.SIDE_EFFECT, slot.key)
        if not suspects:
            self._misses[slot.key] = ValueMiss(MissReason.NO_VALUE, slot.route)

    def _changes(self, layers: ValueLayers, slot: PodField) -> bool:
        with suppress(HelmFailed):
            return slot in _differences(self._render(layers), self._before)
        return False

    def _miss(self, slot: PodField, reaches: Mapping[ValuePath, ValueMap]) -> ValueMiss:
        """Say why a field cannot be set, going by the narrowest value path that reaches it."""
        near = [path for path, reach in reaches.items() if _is_within(slot, set(reach.slots))]
        if not near:
            return ValueMiss(MissReason.NO_VALUE, slot.route)
        path = min(near, key=lambda each: len(reaches[each].slots))
        if ban := self._banned.get(path):
            return ValueMiss(ban.obstacle, slot.route, path, ban.other)
        other = next((each.key for each in reaches[path].slots if not _is_within(slot, {each})), None)
        return ValueMiss(MissReason.SHARED if other else MissReason.FIXED, slot.route, path, other)


def _differences(left: RenderedObjects, right: RenderedObjects) -> Iterator[PodField]:
    for key in {**left, **right}:
        yield from (PodField(key, route) for route in differing(left.get(key), right.get(key)))


def _is_copy(
    slot: PodField, now: RenderedObjects, goal: RenderedObjects, written: Collection[tuple[ValuePath, Any]]
) -> bool:
    """Whether some text differs only as the values that it holds a copy of."""
    texts = [get(side.get(slot.key), slot.route) for side in (now, goal)]
    if not (written and all(isinstance(each, str | None) for each in texts)):
        return False
    try:
        if slot.key.kind == "Secret" and slot.route[0] == "data":
            texts = [decode(b64decode(each or "", validate=True)) for each in texts]
        new, old = (embedded.read_templated(each or "") for each in texts)
    except (PlacerError, ValueError):
        return False

    def is_written(route: Route) -> bool:
        return any(
            any(
                route[start:][: len(whole)] == whole
                for whole in [before_index(path.route)]
                for start in range(len(route))
            )
            or (path.field is SchedulingField.TOLERATIONS and _same(get(new, route), value, path))
            for path, value in written
        )

    return isinstance(new or old, dict | list) and all(map(is_written, differing(new, old)))


def _is_at(slot: PodField, landings: Sequence[Landing]) -> bool:
    """Whether a difference is where a marker lands. A new item moves those after it, so its whole list counts."""
    places = (
        before_index(each.route) if each.is_whole else each.route
        for each in landings
        if each.key.template == slot.key.template
    )
    return any(_is_around(slot.route, place) for place in places)


def _is_around(route: Route, place: Route) -> bool:
    # The marker in a map is one of its keys.
    place = place[:-1] if MARKER.search(str(place[-1])) else place
    return route[: len(place)] == place[: len(route)] or ("nodeAffinity" in route and "nodeAffinity" in place)


def _field_of(route: Route) -> Route:
    """Return the route of the field that a route leads into; empty if there is none."""
    return route[: next((depth for depth, step in enumerate(route, 1) if value_paths.field_named(step)), 0)]


def _is_field(slot: PodField) -> bool:
    return value_paths.field_named(slot.route[-1]) is not None


def _is_within(slot: PodField, fields: set[PodField]) -> bool:
    return any(PodField(slot.key, slot.route[:depth]) in fields for depth in range(1, len(slot.route) + 1))


# Give a release's pods what is wanted: by its values, and on Flux by a patch where no value reaches.


class ReleaseSettings(Struct, frozen=True, kw_only=True):
    """A release's new settings."""

    layers: ValueLayers
    post_renderers: PostRenderers | None
    misses: dict[RenderedId, ValueMiss]
    """The objects that stay as they were."""


def place(renderer: Renderer, layers: ValueLayers, post: PostRenderers | None, goal: Goal) -> ReleaseSettings:
    """Return settings under which the release installs the wanted objects, and the others as before."""
    first, wanted = renderer.render(layers), goal.objects
    # An object that placer has patched before goes on being placed that way.
    patched = [key for key, obj in wanted.items() if post and post.has_own(obj)]
    search = Search(renderer, layers, post)
    placed = [key for key in goal.placed if key in first and not (post and post.has_own(first[key]))]
    solution = search.run({key: obj for key, obj in wanted.items() if key not in patched}, placed)
    new = _without_stand_ins(solution.layers, layers, search, renderer)
    misses = {**dict.fromkeys(patched, ValueMiss(MissReason.NO_VALUE, ())), **solution.misses}
    for key, settings in goal.settings.items():
        if isinstance(outcome := search.with_settings(new, settings), ValueMiss):
            misses[key] = outcome
        else:
            new = outcome
    if post is not None and misses:
        rendered = aligned(renderer.render(new), first)
        before, again = post(first), renderer.render(layers, afresh=True)
        # A patch finds its object by name, so that must be the same on every render.
        for key in [key for key in misses if key in again]:
            if changed := post.giving(key, rendered, before[key], wanted[key]):
                post = changed
                del misses[key]
    return ReleaseSettings(layers=new, post_renderers=post, misses=misses)


def _without_stand_ins(new: ValueLayers, old: ValueLayers, search: Search, renderer: Renderer) -> ValueLayers:
    """A preset that is copied into the values may name the release, so a made-up name must not go with it."""
    install = renderer.install
    unknown = [(UNKNOWN_NAME, "Name", "--release-name")] if install.name == UNKNOWN_NAME else []
    unknown += [] if install.namespace else [(UNKNOWN_NAMESPACE, "Namespace", "--namespace")]
    for word, attribute, flag in unknown:
        added = minus(new.own, old.own)
        if word not in repr(added):
            continue
        new = replace(new, own=_respelled(new.own, old.own, word, f"{{{{ .Release.{attribute} }}}}"))
        with suppress(HelmFailed):
            if search.holds(new):
                continue
        raise PlacerError(
            f"the values must repeat a default of the chart that holds the release's {attribute.lower()}; "
            f"pass {flag} with the one that you install it under"
        )
    return new


def _respelled(value: Any, old: Any, word: str, action: str) -> Any:
    if value == old:
        return value
    if isinstance(value, dict):
        return {key: _respelled(each, as_map(old).get(key), word, action) for key, each in value.items()}
    if isinstance(value, list):
        return [_respelled(each, None, word, action) for each in value]
    return value.replace(word, action) if isinstance(value, str) else value


def cause(miss: ValueMiss, key: RenderedId) -> str:
    """Say why values cannot place an object."""
    field = str(own[-1]) if (own := _field_of(miss.route)) else dotted(miss.route) or "placement"
    if miss.obstacle is MissReason.SHARED:
        other = "another part of it" if miss.other == key else miss.other
        return f"it shares the value {miss.path} with {other}, which needs something else"
    if miss.obstacle is MissReason.FIXED:
        return f"the value {miss.path} cannot take out what the chart itself puts in its {field}"
    if miss.obstacle is MissReason.REFUSED:
        return f"the chart, or its schema, refuses what {miss.path} would have to hold"
    if miss.obstacle is MissReason.OVERRIDDEN:
        return f"a parameter or a later document overrides the value {miss.path}"
    if miss.obstacle is MissReason.SIDE_EFFECT and miss.other not in (key, None):
        return f"setting the value {miss.path} would also change {miss.other}"
    if miss.obstacle is MissReason.SIDE_EFFECT:
        return f"setting the value {miss.path} changes it in other ways than are wanted"
    return f"no value of the chart sets its {field}"
