"""Choose the fewest knobs that give every field what is wanted, and change no other."""

from __future__ import annotations

from collections.abc import Mapping
from typing import Any

from placer.charts.differences import NotThere, carried, differing, plus, settled
from placer.charts.knobs import Knob
from placer.charts.probing import Reach, Slot
from placer.charts.rendering import Objects
from placer.kube.paths import get
from placer.records import NamedTuple

_IMPOSSIBLE: Any = object()


class Settings(NamedTuple):
    """The outcome of choosing."""

    values: dict[Knob, Any]
    unmet: set[Slot]
    """The fields that those values leave wrong."""


class Chooser:
    """Goes from the widest knob to the narrowest, and sets each if that saves setting others."""

    def __init__(self, reaches: Mapping[Knob, Reach], now: Objects, wanted: Objects) -> None:
        self._reaches = reaches
        self._now = now
        self._wanted = wanted
        self._order = sorted(reaches, key=lambda knob: (-knob.scope, -len(reaches[knob].slots), _is_plain(knob)))

    def choose(self) -> Settings:
        """Return the value for each knob that has to change."""
        slots = {slot for reach in self._reaches.values() for slot in reach.slots}
        wrong = {slot for slot in slots if any(differing(*self._sides(slot), slot.route))}
        values: dict[Knob, Any] = {}
        for position, knob in enumerate(self._order):
            later = self._order[position + 1 :]
            needs = {slot: self._value(knob, slot) for slot in self._reaches[knob].slots}
            best = self._cost(wrong & needs.keys(), knob, later, self._reaches[knob].value)
            spoilt = None
            for value in [need for slot, need in needs.items() if slot in wrong and need is not _IMPOSSIBLE]:
                others = {slot for slot, need in needs.items() if need is _IMPOSSIBLE or not _same(need, value, knob)}
                stuck, count = self._cost(others, knob, later, value)
                # On a tie the narrower knob is left to do it, unless this one holds the old placement.
                cost = (stuck, count + (0.5 if self._reaches[knob].value else 1))
                if not stuck and cost < best:
                    best, values[knob], spoilt = cost, value, others
            if spoilt is not None:
                wrong = (wrong - needs.keys()) | spoilt
        return Settings(values, wrong)

    def _sides(self, slot: Slot) -> tuple[Any, Any]:
        return get(self._now[slot.key], slot.route), get(self._wanted.get(slot.key), slot.route)

    def _value(self, knob: Knob, slot: Slot) -> Any:
        """Return what a knob must hold for a slot to be as wanted."""
        reach, (now, wanted) = self._reaches[knob], self._sides(slot)
        try:
            whole = carried(plus(reach.slots[slot].hidden, knob.as_field(reach.value)), now, wanted)
        except NotThere:
            return _IMPOSSIBLE
        value = get(whole, knob.inner)
        return value if settled(knob.as_field(value)) == settled(whole) else _IMPOSSIBLE

    def _cost(self, slots: set[Slot], wide: Knob, later: list[Knob], value: Any) -> tuple[int, float]:
        """With `wide` at a value, return how many slots nothing can mend, and how many knobs the rest need."""
        menders = [next((knob for knob in later if self._mends(knob, slot, wide, value)), None) for slot in slots]
        return menders.count(None), len(set(filter(None, menders)))

    def _mends(self, knob: Knob, slot: Slot, wide: Knob, wide_value: Any) -> bool:
        touch = self._reaches[knob].slots.get(slot)
        if touch is None or (value := self._value(knob, slot)) is _IMPOSSIBLE:
            return False
        if wide in touch.beside:
            return _same(wide_value, self._reaches[wide].value, wide)
        # An empty value hides nothing.
        return bool(value) or not wide_value


def _same(left: Any, right: Any, knob: Knob) -> bool:
    return bool(settled(left, knob.field.value) == settled(right, knob.field.value))


def _is_plain(knob: Knob) -> bool:
    """Whether it has its field's own name. Such a knob goes last, and so wins a tie."""
    return knob.route[-1] == knob.field.value
