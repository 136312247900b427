"""What there is to tell the user, and the exit code that it adds up to."""

from __future__ import annotations

from collections.abc import Iterable
from enum import Enum, IntEnum

from placer.core.locations import Location
from placer.records import NamedTuple

# The exit codes, and the one place that chooses among them.


class Exit(IntEnum):
    """How a command ended."""

    OK = 0
    FOUND = 1
    """placer did its work, and the input falls short."""
    FAILED = 2
    """placer could not do its work."""
    INTERRUPTED = 130
    CLOSED_PIPE = 141


class Severity(Enum):
    """How much a result matters. The values are the words in every report."""

    NOTE = "note"
    WARNING = "warning"
    ERROR = "error"


def exit_code(severities: Iterable[Severity] = (), *, strict: bool = False, is_incomplete: bool = False) -> Exit:
    """Return the code for some results. `is_incomplete`: part of the input could not be read."""
    if is_incomplete:
        return Exit.FAILED
    failing = {Severity.ERROR, Severity.WARNING} if strict else {Severity.ERROR}
    return Exit.OK if failing.isdisjoint(severities) else Exit.FOUND


# What the user should know, though it does not stop the run.


class Note(NamedTuple):
    """Something the user should know that does not stop the run."""

    message: str
    where: Location = Location()
    warning: bool = False

    def __str__(self) -> str:
        return self.where.describe(f"{'warning' if self.warning else 'note'}: {self.message}")
