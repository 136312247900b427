"""What a simulation gives."""

from __future__ import annotations

from collections import Counter
from dataclasses import dataclass, field
from enum import IntEnum

from placer.core.findings import Note, Severity
from placer.core.locations import Location
from placer.kube.objects import ResourceId
from placer.kube.taints import Taint
from placer.records import NamedTuple
from placer.scheduler.causes import Cause


class Verdict(IntEnum):
    """Whether pods would run, ordered so that `max` is the worst."""

    RUNS = 0
    AT_RISK = 1
    UNKNOWN = 2
    PENDING = 3

    @property
    def word(self) -> str:
        """The verdict as reports spell it."""
        return self.name.lower().replace("_", "-")

    @property
    def severity(self) -> Severity:
        """How much it matters, which decides the exit code."""
        if self is Verdict.RUNS:
            return Severity.NOTE
        return Severity.ERROR if self is Verdict.PENDING else Severity.WARNING


class Reason(NamedTuple):
    """Why pods fall short, or may. Further lines of `fix` are YAML to paste."""

    cause: Cause
    message: str
    fix: str = ""
    taints: tuple[Taint, ...] = ()
    """Those that the fix tolerates."""


@dataclass(frozen=True, kw_only=True)
class Outcome:
    """What becomes of one workload."""

    where: Location
    identity: ResourceId
    path: str
    replicas: int | None
    """How many pods it should have; None if that is not known."""
    scheduled: int
    """How many run in the end. After a stuck rollout, only those of the new template count."""
    verdict: Verdict
    reasons: tuple[Reason, ...] = ()
    """The deciding one comes first. Empty if it runs."""


class ResourceUse(NamedTuple):
    """How much of a resource pods request, and how much there is, in billionths as `quantities` holds them."""

    requested: int
    allocatable: int


@dataclass(frozen=True, kw_only=True)
class PoolUse:
    """A pool before and after. It ends with `nodes + added - removed` nodes."""

    name: str
    nodes: int
    added: int
    removed: int
    before: dict[str, ResourceUse]
    after: dict[str, ResourceUse]
    """By resource, with the same keys as `before`: cpu, memory, pods, and extended resources."""


@dataclass(frozen=True, kw_only=True)
class Remark:
    """A finding about something other than one workload's own pods, such as those that it would evict."""

    id: str
    severity: Severity
    where: Location
    identity: ResourceId | None
    message: str
    fix: str = ""


@dataclass(frozen=True, kw_only=True)
class Result:
    """The answer for a release, or for one scenario of `--without-each`."""

    verdict: Verdict
    """Can be worse than any workload's: of two that cannot both run, each is only at risk."""
    workloads: tuple[Outcome, ...]
    pools: tuple[PoolUse, ...]
    findings: tuple[Remark, ...] = ()
    unchecked: tuple[tuple[Location, str], ...] = ()
    """What may make pods but was not simulated, with the reason. Any of these makes the verdict unknown at best."""
    notes: tuple[Note, ...] = ()
    unexamined: Counter[str] = field(default_factory=Counter)
    """The custom kinds that are not known and show no sign of pods."""
    without: str = ""
    """The selector of the nodes that were taken away."""
    scenarios: tuple[Result, ...] = ()
    """One for each value of `--without-each`. The other fields are then those of the worst."""
