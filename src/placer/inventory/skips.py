"""The reasons for which something in the input is neither placed nor judged."""

from __future__ import annotations

from enum import Enum, auto

from placer.core.locations import Location
from placer.records import NamedTuple


class SkipReason(Enum):
    """A reason. `report/phrases.py` has the words for each."""

    CHART_MISSING = auto()
    """A release could not be turned into its workloads. The detail says why."""
    CHART_TEMPLATE = auto()
    GENERATED = auto()
    """Its file must not be edited, so it is placed and judged in the kustomizations that build it."""
    GUESSED = auto()
    """A release was rendered without something that only the cluster has. The detail says what."""
    NO_API_VERSION = auto()
    NO_TEMPLATE = auto()
    OVERLAID = auto()
    """The detail lists the namespaces that its overlays give it, in which the rules would decide differently."""
    OWNED = auto()
    PATCH = auto()
    UNKNOWN_KIND = auto()
    UNREADABLE = auto()
    NOT_RENDERED = auto()
    """An overlay could not be turned into its workloads. The detail says why."""


class Skip(NamedTuple):
    """A reason, with the name or cause that completes it."""

    why: SkipReason
    detail: str = ""
    advice: str = ""


class Skipped(NamedTuple):
    """A skip, and where in the input it is."""

    where: Location
    skip: Skip
