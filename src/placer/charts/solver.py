"""Find the values with which a chart renders the wanted objects, and prove it by rendering them."""

from __future__ import annotations

from collections.abc import Iterator, Mapping
from contextlib import suppress
from enum import Enum, auto

from placer.charts import knobs
from placer.charts.choosing import Chooser
from placer.charts.differences import differing, is_checksum, minus
from placer.charts.helm import HelmFailed
from placer.charts.knobs import PREFERRED, REQUIRED, SCHEDULING, Field, Knob
from placer.charts.layers import Layers
from placer.charts.probing import Prober, Reach, Slot
from placer.charts.rendering import Key, Objects, PostRenderer, Renderer, aligned
from placer.diagnostics.locations import Route
from placer.kube.paths import get
from placer.records import NamedTuple

_PASSES = 2
"""Setting one value can uncover another, such as a `global` list, which a second pass then sets."""


class Obstacle(Enum):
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


class Miss(NamedTuple):
    """An object that is left as it was."""

    obstacle: Obstacle
    route: Route
    """The field of the object that cannot be set."""
    knob: Knob | None = None
    other: Key | None = None


class Solution(NamedTuple):
    """New values. Each wanted object is wholly as wanted under them, or unchanged and in `misses`."""

    layers: Layers
    misses: dict[Key, Miss]


class _Ban(NamedTuple):
    obstacle: Obstacle
    other: Key | None = None


class Search:
    """Looks for values for one release."""

    def __init__(self, renderer: Renderer, layers: Layers, post: PostRenderer | None = None) -> None:
        self._renderer = renderer
        self._chart = renderer.chart
        self._defaults = (self._chart.with_values_file(b"") if layers.is_defaults else self._chart).defaults
        self._start = layers
        self._post = post or (lambda objects: objects)
        self._first = renderer.render(layers)
        self._before = self._goal = self._post(self._first)
        self._misses: dict[Key, Miss] = {}
        self._banned: dict[Knob, _Ban] = {}
        self._volatile: set[Slot] | None = None
        """What differs on every render; None until that has to be known."""
        self._fields: set[Field] = set()
        self._affinities: set[str] = set()
        """These two say what the wanted changes touch, so that only that is probed."""

    def run(self, wanted: Objects) -> Solution:
        """Return values that turn some of the rendered objects into `wanted`, and change nothing else."""
        for slot in _differences(self._before, {**self._before, **wanted}):
            named = [found for step in slot.route if (found := knobs.field_named(step))]
            self._fields.update(named[:1] or SCHEDULING)
            self._affinities.update(part for part in (REQUIRED, PREFERRED) if part in slot.route)
        self._affinities = self._affinities or {PREFERRED}
        # Each failed attempt gives up an object or bans a knob, so this ends.
        while True:
            self._goal = {**self._before, **{key: obj for key, obj in wanted.items() if key not in self._misses}}
            if layers := self._attempt(self._goal):
                return Solution(layers, self._misses)

    def holds(self, layers: Layers) -> bool:
        """Whether other values render the same as the solution."""
        return not self._real(self._verified(layers), self._goal)

    def _render(self, layers: Layers, *, afresh: bool = False, validate: bool = False) -> Objects:
        rendered = self._renderer.render(layers, afresh=afresh, validate=validate)
        return self._post(aligned(rendered, self._first))

    def _attempt(self, goal: Objects) -> Layers | None:
        """Probe, set and render. Return None after giving up an object or banning a knob, to be called again."""
        layers, now, wrong = self._start, self._before, list(_differences(self._before, goal))
        used: dict[Knob, Reach] = {}
        shrunk: list[Knob] = []
        for _ in range(_PASSES):
            if not wrong:
                break
            prober = Prober(self._render, layers, self._defaults, self._affinities)
            reaches = self._probe(prober, wrong)
            usable = {knob: reach for knob, reach in reaches.items() if knob not in self._banned}
            settings = Chooser(usable, now, goal).choose()
            met = {slot for reach in usable.values() for slot in reach.slots} - settings.unmet
            if unmet := [slot for slot in wrong if not _is_within(slot, met)]:
                if used:
                    break
                for slot in unmet:
                    self._misses.setdefault(slot.key, self._miss(slot, reaches))
                return None
            for knob in sorted(settings.values, key=lambda each: list(Field).index(each.field)):
                value = prober.spelled(knob, settings.values[knob])
                layers = layers.setting(knob.route, value, self._defaults)
                used[knob] = reaches[knob]
                if not minus(settings.values[knob], reaches[knob].value):
                    shrunk.append(knob)
            try:
                now = self._verified(layers)
            except HelmFailed:
                self._ban_refused(used, layers)
                return None
            wrong = self._real(now, goal)
        if wrong:
            self._blame(wrong, used)
            return None
        return self._tidied(layers, shrunk)

    def _tidied(self, layers: Layers, shrunk: list[Knob]) -> Layers:
        """Drop each value of which a removal left only a copy of what the chart gives anyway."""
        for knob in shrunk:
            if get(layers.own, knob.route):
                shorter = layers.taking(knob.route, Layers())
                with suppress(HelmFailed):
                    if self.holds(shorter):
                        layers = shorter
        return layers

    def _probe(self, prober: Prober, wrong: list[Slot]) -> dict[Knob, Reach]:
        candidates = [knob for knob in knobs.likely(self._chart, prober.values) if knob.field in self._fields]
        reaches = prober.probe(candidates)
        for knob in reaches:
            if isinstance(get(self._start.above, knob.route), list | str):
                self._banned[knob] = _Ban(Obstacle.OVERRIDDEN)
        slots = {slot for reach in reaches.values() for slot in reach.slots}
        if all(_is_within(slot, slots) for slot in wrong):
            return reaches
        # Try what the chart does not name, and as data what seemed to be text but showed no sign of it.
        retried = [knob.other_form() for knob in candidates if knob.is_text and not prober.value(knob)]
        routes = {knob.route for knob in candidates}
        guesses = [knob for knob in knobs.guessed(self._chart, prober.values) if knob.route not in routes]
        more = [knob for knob in retried if knob.other_form() not in reaches]
        more += (knob for knob in guesses if knob.field in self._fields)
        return {**reaches, **prober.probe([*reaches, *more])} if more else reaches

    def _verified(self, layers: Layers) -> Objects:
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

    def _real(self, now: Objects, goal: Objects) -> list[Slot]:
        """Return the differences that are neither checksums nor different on every render."""
        wrong = [
            slot
            for slot in _differences(now, goal)
            if not is_checksum(slot.route, now.get(slot.key), goal.get(slot.key))
        ]
        if wrong and self._volatile is None:
            self._volatile = set(_differences(self._render(self._start, afresh=True), self._before))
        return [slot for slot in wrong if slot not in (self._volatile or ())]

    def _ban_refused(self, used: Mapping[Knob, Reach], layers: Layers) -> None:
        """Ban the knobs that the chart refuses on their own, or else all of them."""
        refused = [knob for knob in used if self._is_refused(self._start.taking(knob.route, layers))]
        self._banned.update(dict.fromkeys(refused or used, _Ban(Obstacle.REFUSED)))

    def _is_refused(self, layers: Layers) -> bool:
        try:
            self._verified(layers)
        except HelmFailed:
            return True
        return False

    def _blame(self, wrong: list[Slot], used: Mapping[Knob, Reach]) -> None:
        """Ban the knobs that are the likeliest cause of the first difference."""
        slot = wrong[0]
        suspects = (
            [knob for knob, reach in used.items() if _is_within(slot, set(reach.slots))]
            or [knob for knob, reach in used.items() if slot.key in reach.strays]
            or [knob for knob, reach in used.items() if any(each.key == slot.key for each in reach.slots)]
            or list(used)
        )
        for knob in suspects:
            is_overridden = get(self._start.above, knob.route) is not None
            self._banned[knob] = _Ban(Obstacle.OVERRIDDEN if is_overridden else Obstacle.SIDE_EFFECT, slot.key)
        if not suspects:
            self._misses[slot.key] = Miss(Obstacle.NO_VALUE, slot.route)

    def _miss(self, slot: Slot, reaches: Mapping[Knob, Reach]) -> Miss:
        """Say why a field cannot be set, going by the narrowest knob that reaches it."""
        near = [knob for knob, reach in reaches.items() if _is_within(slot, set(reach.slots))]
        if not near:
            return Miss(Obstacle.NO_VALUE, slot.route)
        knob = min(near, key=lambda each: len(reaches[each].slots))
        if ban := self._banned.get(knob):
            return Miss(ban.obstacle, slot.route, knob, ban.other)
        other = next((each.key for each in reaches[knob].slots if not _is_within(slot, {each})), None)
        return Miss(Obstacle.SHARED if other else Obstacle.FIXED, slot.route, knob, other)


def _differences(left: Objects, right: Objects) -> Iterator[Slot]:
    for key in {**left, **right}:
        yield from (Slot(key, route) for route in differing(left.get(key), right.get(key)))


def _is_within(slot: Slot, fields: set[Slot]) -> bool:
    return any(Slot(slot.key, slot.route[:depth]) in fields for depth in range(1, len(slot.route) + 1))
