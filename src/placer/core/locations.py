"""Places in the user's files, and in the data that they hold."""

from __future__ import annotations

from msgspec import Struct

from placer.core.words import printable

Route = tuple[str | int, ...]
"""The keys and indexes that lead from the top of a document to one value."""


class Location(Struct, frozen=True, order=True):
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


class ResourceId(Struct, frozen=True):
    """Which object this is. An empty namespace is not known."""

    api_version: str
    kind: str
    name: str = ""
    namespace: str = ""

    @property
    def group(self) -> str:
        """The API group; empty for the core one."""
        return self.api_version.rpartition("/")[0]

    @property
    def version(self) -> str:
        """The API version without its group."""
        return self.api_version.rpartition("/")[2]

    @property
    def path(self) -> str:
        """What finds it in a cluster: `namespace/kind/name`."""
        return "/".join(filter(None, (self.namespace, self.kind.lower(), self.name)))

    def __str__(self) -> str:
        return f"{self.kind} {self.name}".strip()


def dotted(route: Route) -> str:
    """Spell a route as people write it: `spec.tasks[0].template`."""
    steps = (f"[{step}]" if isinstance(step, int) else f".{step}" for step in route)
    return "".join(steps).removeprefix(".")
