"""What the user should know, though it does not stop the run."""

from __future__ import annotations

from placer.diagnostics.locations import Location
from placer.records import NamedTuple


class Note(NamedTuple):
    """Something the user should know that does not stop the run."""

    message: str
    where: Location = Location()
    warning: bool = False

    def __str__(self) -> str:
        return self.where.describe(f"{'warning' if self.warning else 'note'}: {self.message}")
