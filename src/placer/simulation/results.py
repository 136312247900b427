"""What a simulation gives."""

from __future__ import annotations

from collections import Counter
from enum import IntEnum

from msgspec import Struct, field

from placer.core.findings import Finding, Severity
from placer.core.locations import Location, ResourceId
from placer.scheduler.reasons import Reason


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
    def finding(self) -> Finding:
        """The verdict as it counts towards the exit code."""
        if self is Verdict.PENDING:
            return Finding(self.word, severity=Severity.ERROR)
        return Finding(self.word) if self is Verdict.RUNS else Finding.shortfall(self.word)


class Outcome(Struct, frozen=True, kw_only=True):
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


class ResourceUse(Struct, frozen=True):
    """How much of a resource pods request, and how much there is, in billionths as `quantities` holds them."""

    requested: int
    allocatable: int


class PoolUse(Struct, frozen=True, kw_only=True):
    """A pool before and after. It ends with `nodes + added - removed` nodes."""

    name: str
    nodes: int
    added: int
    removed: int
    zones: dict[str, int] = {}
    """How many of the added nodes each zone gets, as far as that is known."""
    before: dict[str, ResourceUse]
    after: dict[str, ResourceUse]
    """By resource, with the same keys as `before`: cpu, memory, pods, and extended resources."""


class Result(Struct, frozen=True, kw_only=True):
    """The answer for a release, or for one scenario of `--without-each`."""

    verdict: Verdict
    """Can be worse than any workload's: of two that cannot both run, each is only at risk."""
    workloads: tuple[Outcome, ...]
    pools: tuple[PoolUse, ...]
    findings: tuple[Finding, ...] = ()
    unchecked: tuple[Finding, ...] = ()
    """What may make pods but was not simulated, with the reason. Any of these makes the verdict unknown at best."""
    notes: tuple[Finding, ...] = ()
    unexamined: Counter[str] = field(default_factory=Counter)
    """The custom kinds that are not known and show no sign of pods."""
    is_as_it_stands: bool = False
    """Whether nothing was asked but how full the cluster is."""
    without: str = ""
    """The selector of the nodes that were taken away."""
    scenarios: tuple[Result, ...] = ()
    """One for each value of `--without-each`. The other fields are then those of the worst."""
