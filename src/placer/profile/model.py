"""What a profile says, once it has been read and checked."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from typing import TYPE_CHECKING

from placer.diagnostics.errors import PlacerError
from placer.diagnostics.locations import NOWHERE, Location, Route
from placer.diagnostics.spelling import suggest
from placer.kube import kinds, labels, quantities
from placer.kube.sites import AFFINITY, SELECTOR, TOLERATIONS
from placer.kube.taints import Taint, Toleration
from placer.scheduler.targets import Shape, Values

if TYPE_CHECKING:
    from placer.profile.conditions import Match

REQUIRE, PREFER, TOLERATE = MODES = ("require", "prefer", "tolerate")
FAIL, KEEP, REPLACE = POLICIES = ("fail", "keep", "replace")
ALL_POOLS = "*"
ANY_ARCHITECTURE = ("any",)

Resources = Mapping[str, Mapping[str, str]]
"""Quantities by `requests` or `limits`, then by resource."""


@dataclass(frozen=True, kw_only=True)
class Pool:
    """Facts about some nodes, and what to give the workloads that go there."""

    name: str
    labels: Mapping[str, str] = field(default_factory=dict)
    taints: tuple[Taint, ...] = ()
    any_value: bool = False
    other_labels: Mapping[str, Values] = field(default_factory=dict)
    capacity: Mapping[str, int] = field(default_factory=dict)
    tolerations: tuple[Toleration, ...] = ()
    resources: Resources = field(default_factory=dict)
    workload_labels: Mapping[str, str] = field(default_factory=dict)
    is_hardware_profile: bool = False
    where: Location = NOWHERE

    def all_tolerations(self) -> list[Toleration]:
        """Return the tolerations that a pod with none would be given."""
        derived = [taint.toleration(any_value=self.any_value) for taint in self.taints]
        return list(dict.fromkeys([*derived, *self.tolerations]))


@dataclass(frozen=True, kw_only=True, repr=False)
class Rule:
    """Which workloads get what."""

    number: int
    where: Location
    match: Match | None = None
    exclude: Match | None = None
    pools: tuple[str, ...] = ()
    skip: str = ""
    mode: str = ""
    on_conflict: str = ""
    resources: Resources = field(default_factory=dict)
    container: str = ""
    architectures: tuple[str, ...] = ()

    @property
    def identity(self) -> tuple[int, Location]:
        """What tells it from every other rule, in any file."""
        return self.number, self.where

    def __str__(self) -> str:
        return f"rule {self.number} ({self.where.file}:{self.where.line})"


@dataclass(frozen=True, kw_only=True, eq=False, repr=False)
class ValuesEntry:
    """One place in a chart's values that takes a pool's placement."""

    at: Route
    pools: tuple[str, ...]
    selector: str | None = SELECTOR
    tolerations: str | None = TOLERATIONS
    affinity: str | None = AFFINITY
    mode: str = ""
    on_conflict: str = ""
    where: Location = NOWHERE


class Profile:
    """A loaded profile. Pass it to placer's functions; its attributes are private."""

    def __init__(self) -> None:
        self.pools: dict[str, Pool] = {}
        self.rules: list[Rule] = []
        self.values: list[ValuesEntry] = []
        self.own_kinds: kinds.Kinds = {}
        self.on_conflict = ""
        self.files: list[str] = []
        """The files that it was read from, weakest first."""
        self.path = ""
        """The file that the user named, if one did."""

    def overlay(self, other: Profile) -> None:
        """Lay another profile over this one."""
        self.pools.update(other.pools)
        # A profile that is reached twice through `extends` still gives each rule once.
        seen = {rule.identity for rule in other.rules}
        self.rules = other.rules + [rule for rule in self.rules if rule.identity not in seen]
        entries = {(each.at, each.selector): each for each in self.values + other.values}
        self.values = list(entries.values())
        self.own_kinds = {**self.own_kinds, **other.own_kinds}
        self.on_conflict = other.on_conflict or self.on_conflict
        self.files += other.files
        self.path = other.path or self.path

    def named(self, names: tuple[str, ...], where: Location | None = None) -> tuple[Pool, ...]:
        """Return the pools with these names."""
        if names == (ALL_POOLS,):
            return tuple(self.pools.values())
        for name in names:
            if name not in self.pools:
                raise PlacerError(f"unknown pool {name!r}; {suggest(name, self.pools)}", where)
        return tuple([self.pools[name] for name in names])

    @cached_property
    def kinds(self) -> kinds.Kinds:
        """The built-in kinds, and the profile's own."""
        return kinds.Table(self.own_kinds)

    @cached_property
    def nodes(self) -> dict[str, Shape]:
        """What each pool's description says of its nodes, given what the other pools declare."""
        pools = self.pools.values()
        keys = {key for pool in pools for key in (*pool.labels, *pool.other_labels)}
        absent: dict[str, Values] = {key: (None,) for key in keys if labels.is_distinctive(key)}
        zero = {name: 0 for pool in pools for name in pool.capacity if quantities.is_extended(name)}
        return {
            pool.name: Shape(
                pool.name,
                labels={**absent, **pool.other_labels, **{key: (value,) for key, value in pool.labels.items()}},
                taints=pool.taints,
                capacity={**zero, **pool.capacity},
            )
            for pool in pools
        }

    @cached_property
    def uses_images(self) -> bool:
        """Whether any rule needs to know about images."""
        return any(rule.architectures for rule in self.rules)


def check_selectable(pools: Sequence[Pool], mode: str, where: Location | None) -> None:
    """Refuse a list of pools that affinity could not express."""
    for pool in pools if len(pools) > 1 and mode != TOLERATE else ():
        if not pool.labels:
            raise PlacerError(
                f"pool {pool.name} has no labels, so it cannot be one of several to "
                f"{mode or REQUIRE}; give it labels, or set `mode: tolerate`",
                where,
            )
