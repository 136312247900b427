"""Strict, located access to the values in a profile."""

from __future__ import annotations

import os
from collections.abc import Callable, Collection, Iterator
from contextlib import contextmanager
from typing import Any

from placer.core.errors import FieldError, PlacerError
from placer.core.locations import Location, Route, dotted
from placer.core.words import suggest
from placer.kube import labels
from placer.kube.paths import as_text, type_name
from placer.kube.validation import Faults
from placer.yamltext.scalars import WORDS


class ProfileField:
    """A value with its place. An absent or empty one is false."""

    def __init__(self, value: Any, locate: Callable[[Route], Location], route: Route = ()) -> None:
        self.value = value
        self.route = route
        self._locate = locate

    def __bool__(self) -> bool:
        return self.value not in (None, "", [], {})

    def __getitem__(self, key: str) -> ProfileField:
        return ProfileField(self._map().get(key), self._locate, (*self.route, key))

    def __contains__(self, key: str) -> bool:
        return key in self._map()

    @property
    def where(self) -> Location:
        """Its file and line."""
        return self._locate(self.route)

    @property
    def folder(self) -> str:
        """Where its paths start from: the folder of its file, if it has one."""
        return os.path.dirname(self.where.file) if os.path.isfile(self.where.file) else ""

    def at(self, route: Route) -> Location:
        """Return the file and line of something inside it."""
        return self._locate(self.route + route)

    def error(self, message: str) -> PlacerError:
        """Return an error at this value."""
        return PlacerError(f"{dotted(self.route)}: {message}" if self.route else message, self.where)

    @contextmanager
    def blamed(self) -> Iterator[None]:
        """Place errors that have no location at this value."""
        try:
            yield
        except FieldError as error:
            raise self.error(error.message) from None

    def refuse(self, faults: Faults) -> None:
        """Raise the first of some faults, whose routes start at this value."""
        for fault in faults:
            raise ProfileField(None, self._locate, self.route + fault.route).error(f"{fault.problem}; {fault.fix}")

    def _map(self) -> dict[str, Any]:
        if isinstance(self.value, dict):
            return self.value
        if self:
            raise self.error(f"is {type_name(type(self.value))}; make it a map of `key: value` lines")
        return {}

    def only(self, known: Collection[str]) -> ProfileField:
        """Refuse any other key."""
        for key in self._map():
            if key not in known:
                place = f" in {dotted(self.route)}" if self.route else ""
                raise PlacerError(f"unknown key {key!r}{place}; {suggest(key, known)}", self[key].where)
        return self

    def entries(self) -> Iterator[tuple[str, ProfileField]]:
        """Yield a map's keys and values."""
        return ((key.strip(), self[key]) for key in self._map())

    def items(self) -> list[ProfileField]:
        """Return a list's items. A lone value counts as a list of one."""
        if not isinstance(self.value, list):
            return [self] if self else []
        return [ProfileField(item, self._locate, (*self.route, i)) for i, item in enumerate(self.value)]

    def text(self) -> str:
        """Return a scalar as it was spelled, or "" if it is absent."""
        if self and isinstance(self.value, dict | list):
            raise self.error(f"is {type_name(type(self.value))}; make it a single value")
        return as_text(self.value).strip()

    def word(self) -> str:
        """Return a scalar that must be there."""
        if not (text := self.text()):
            raise self.error("is empty; give it a value")
        return text

    def words(self) -> tuple[str, ...]:
        """Return one scalar or a list of them, each once."""
        return tuple(dict.fromkeys(item.word() for item in self.items()))

    def choice(self, known: Collection[str]) -> str:
        """Return one of some lower-case words, or "" if it is absent."""
        text = self.text()
        if text and text.lower() not in known:
            raise self.error(f"unknown value {text!r}; {suggest(text, known)}")
        return text.lower()

    def flag(self) -> bool | None:
        """Return a boolean, or None if the value is not one."""
        value = WORDS.get(self.text().lower())
        return value if isinstance(value, bool) else None

    def label_key(self, key: str) -> str:
        """Check the key that this value stands under."""
        if problem := labels.key_problem(key):
            raise self.error(problem)
        return key

    def label_value(self) -> str:
        """Return a valid label value."""
        if problem := labels.value_problem(text := self.text()):
            raise self.error(problem)
        return text

    def labels(self) -> dict[str, str]:
        """Return a map of valid labels."""
        return {value.label_key(key): value.label_value() for key, value in self.entries()}
