"""Failures and notes, and where in the user's files they point."""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from typing import NamedTuple

Route = tuple[str | int, ...]
"""The keys and indexes that lead from the top of a document to one value."""


class Location(NamedTuple):
    """A place in the input. Every part is optional."""

    file: str = ""
    line: int = 0
    subject: str = ""
    template: str = ""

    def describe(self, message: str) -> str:
        """Put the place in front of a message: `file:line: Kind name: message`."""
        place = f"{self.file}:{self.line}" if self.file and self.line else self.file
        subject = f"{self.subject} (from {self.template})".strip() if self.template else self.subject
        return printable(": ".join(part for part in (place, subject, message) if part))


class Note(NamedTuple):
    """Something the user should know that does not stop the run."""

    message: str
    where: Location = Location()
    warning: bool = False

    def __str__(self) -> str:
        return self.where.describe(f"{'warning' if self.warning else 'note'}: {self.message}")


class PlacerError(Exception):
    """placer could not do what was asked. The text says where, why and how to mend it."""

    exit_code = 2

    def __init__(self, message: str, where: Location | None = None) -> None:
        super().__init__(message)
        self.message = message
        self.where = where or Location()

    def __str__(self) -> str:
        return self.where.describe(self.message)


class FieldError(PlacerError):
    """A fault at a route, raised by code that sees data but no text. Its caller finds the line."""

    def __init__(self, message: str, route: Route = ()) -> None:
        super().__init__(message)
        self.route = route


class Conflict(FieldError):
    """The input is sound, but a pod asks for something that the profile rules out."""

    exit_code = 1


class Failures(PlacerError):
    """Several failures, reported together so that one run shows them all."""

    def __init__(self, errors: Sequence[PlacerError]) -> None:
        super().__init__("\n".join(map(str, errors)))
        self.exit_code = max(error.exit_code for error in errors)

    def __str__(self) -> str:
        return self.message


def printable(text: str) -> str:
    """Escape line breaks and control codes, so that a name cannot forge a line of output."""
    if text.isprintable():
        return text
    return "".join(c if c.isprintable() else c.encode("unicode_escape").decode() for c in text)


def dotted(route: Route) -> str:
    """Spell a route as people write it: `spec.tasks[0].template`."""
    steps = (f"[{step}]" if isinstance(step, int) else f".{step}" for step in route)
    return "".join(steps).removeprefix(".")


def nearest(word: str, known: Iterable[str], cutoff: float = 0.6) -> str | None:
    """Return the known word that `word` most likely misspells."""
    from difflib import get_close_matches

    folded = {each.lower(): each for each in known}
    matches = get_close_matches(word.lower()[:200], folded, n=1, cutoff=cutoff)
    return folded[matches[0]] if matches else None


def suggest(word: str, known: Iterable[str]) -> str:
    """End an "unknown ..." message with the nearest spelling, or else the choices."""
    choices = list(known)
    if match := nearest(word, choices):
        return f"did you mean {match!r}?"
    return f"use one of: {', '.join(choices)}" if choices else "there are none to choose from"


def count(number: int, noun: str) -> str:
    """Return "1 file" or "2 files"."""
    return f"{number:,} {noun}{'' if number == 1 else 's'}"


def cause(error: OSError) -> str:
    """Return the system's reason without Python's errno and path around it."""
    return (error.strerror or str(error)).lower()
