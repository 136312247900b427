"""What the planner has to say of one workload."""

from __future__ import annotations

from enum import Enum, auto

from placer.records import NamedTuple


class Level(Enum):
    """Who needs to hear a remark."""

    DETAIL = auto()
    """Only a user who asks for reasons."""
    NOTE = auto()
    WARNING = auto()
    SHORTFALL = auto()
    """A warning that some pod is not rightly placed. It fails `--strict`."""


class Remark(NamedTuple):
    """Something to tell the user."""

    text: str
    level: Level
    finding: str = ""
    """The ID under which `check` reports the same, if it has one of its own."""

    @property
    def is_warning(self) -> bool:
        """Whether even a quiet run shows it."""
        return self.level in (Level.WARNING, Level.SHORTFALL)
