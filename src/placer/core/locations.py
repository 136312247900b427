"""Places in the user's files, and in the data that they hold."""

from __future__ import annotations

from placer.core.words import printable
from placer.records import NamedTuple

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


NOWHERE = Location()


def dotted(route: Route) -> str:
    """Spell a route as people write it: `spec.tasks[0].template`."""
    steps = (f"[{step}]" if isinstance(step, int) else f".{step}" for step in route)
    return "".join(steps).removeprefix(".")
