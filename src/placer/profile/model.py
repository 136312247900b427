"""What a profile says, once it has been read and checked."""

from __future__ import annotations

from collections.abc import Collection, Mapping, Sequence
from functools import cached_property
from typing import TYPE_CHECKING

from msgspec import Struct, field
from msgspec.structs import replace

from placer.core.errors import PlacerError
from placer.core.locations import NOWHERE, Location, ResourceId, Route
from placer.core.words import suggest
from placer.kube import kinds, labels, quantities
from placer.kube.pod_spec_paths import AFFINITY, SELECTOR, TOLERATIONS, PodSpecPath
from placer.kube.taints import Taint, Toleration
from placer.pools.supply import Supply
from placer.pools.targets import Caveat, Description, LabelValues

if TYPE_CHECKING:
    from placer.pools.targets import NodeTemplate, PoolTemplates
    from placer.profile.conditions import Match, PathGlobs

REQUIRE, PREFER, TOLERATE = MODES = ("require", "prefer", "tolerate")
FAIL, KEEP, REPLACE = POLICIES = ("fail", "keep", "replace")
ALL_POOLS = "*"
ANY_ARCHITECTURE = ("any",)
Resources = Mapping[str, Mapping[str, str]]
"""Quantities by `requests` or `limits`, then by resource."""


def descriptions(pools: Collection[Pool], adds_tolerations: bool) -> list[Description]:
    """Return what each pool's description says of its nodes, given what the other pools declare."""
    keys = {key for pool in pools for key in pool.label_keys()}
    absent = frozenset(filter(labels.is_distinctive, keys))
    declared = {name for pool in pools for capacity in pool.supply.capacities for name in capacity}
    extended = frozenset(filter(quantities.is_extended, declared))
    return [
        Description(
            name=pool.name,
            labels={**pool.other_labels, **{key: (value,) for key, value in pool.labels.items()}},
            taints=pool.taints,
            supply=pool.supply,
            caveats=pool.caveats,
            presumed_absent=absent,
            presumed_lacking=extended - _hinted_resources(pool),
            adds_tolerations=adds_tolerations,
        )
        for pool in pools
    ]


def _hinted_resources(pool: Pool) -> set[str]:
    """Return the resources that a pool is tainted for or gives out, and does not count on any shape."""
    hinted = {each.key for each in pool.all_tolerations()}
    hinted.update(name for amounts in pool.resources.values() for name in amounts)
    return hinted.difference(*pool.supply.capacities)


class Pool(Struct, frozen=True, kw_only=True):
    """Facts about some nodes, and what to give the workloads that go there."""

    name: str
    labels: Mapping[str, str] = field(default_factory=dict)
    taints: tuple[Taint, ...] = ()
    any_value: bool = False
    other_labels: Mapping[str, LabelValues] = field(default_factory=dict)
    supply: Supply = field(default_factory=Supply)
    caveats: tuple[Caveat, ...] = ()
    """What the objects that it was read from leave open. A profile has none."""
    tolerations: tuple[Toleration, ...] = ()
    resources: Resources = field(default_factory=dict)
    workload_labels: Mapping[str, str] = field(default_factory=dict)
    retired: str | None = None
    """Why workloads should leave it, which may be empty. None if it is in use."""
    is_hardware_profile: bool = False
    bounds: Mapping[str, tuple[int | None, int | None]] = field(default_factory=dict)
    """The least and the most of each resource that a HardwareProfile allows."""
    namespace: str = ""
    is_disabled: bool = False
    where: Location = NOWHERE

    @property
    def is_retired(self) -> bool:
        """Whether no workload should be placed on it."""
        return self.retired is not None

    def require_in_use(self, where: Location | None = None) -> None:
        """Refuse to place workloads on it if it is retired."""
        if self.is_retired:
            reason = f" ({self.retired})" if self.retired else ""
            raise PlacerError(f"pool {self.name} is retired{reason}; choose another pool", where)

    def label_keys(self) -> list[str]:
        """Return the key of each label that it says anything of."""
        return [*self.labels, *self.other_labels, *(each.key for each in self.supply.requirements or ())]

    def all_tolerations(self) -> list[Toleration]:
        """Return the tolerations that a pod with none would be given."""
        derived = [taint.toleration(any_value=self.any_value) for taint in self.taints]
        return list(dict.fromkeys([*derived, *self.tolerations]))


class Shared(Struct, frozen=True):
    """The labels and taints that `allPools` adds to every pool."""

    labels: Mapping[str, str] = {}
    taints: tuple[Taint, ...] = ()

    def added_to(self, pool: Pool) -> Pool:
        """Return a pool with these too. What the pool itself says of a label or a taint holds."""
        own = {(taint.key, taint.effect) for taint in pool.taints}
        keys = pool.label_keys()
        return replace(
            pool,
            labels={**pool.labels, **{key: value for key, value in self.labels.items() if key not in keys}},
            taints=(*pool.taints, *(taint for taint in self.taints if (taint.key, taint.effect) not in own)),
        )


class Rule(Struct, frozen=True, kw_only=True):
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


class ValuesEntry(Struct, frozen=True, kw_only=True, eq=False):
    """One place in a chart's values that takes a pool's placement."""

    at: Route
    pools: tuple[str, ...]
    selector: str | None = SELECTOR
    tolerations: str | None = TOLERATIONS
    affinity: str | None = AFFINITY
    mode: str = ""
    on_conflict: str = ""
    where: Location = NOWHERE


class DeclaredRelease(Struct, frozen=True, kw_only=True, eq=False):
    """An entry of `releases`. Its paths start from the working folder."""

    name: str
    namespace: str
    chart: str
    """A path, or with a `repo` a name."""
    repo: str
    version: str
    values: tuple[str, ...]
    settings: tuple[tuple[str, str], ...]
    edit: str
    has_post_renderer: bool
    marks: dict[str, str]
    """They count as a release's annotations do."""
    where: Location


class Profile:
    """A loaded profile. Pass it to placer's functions; its attributes are private."""

    def __init__(self) -> None:
        self.pools: dict[str, Pool] = {}
        self.other_namespaces: dict[tuple[str, str], Pool] = {}
        """Every HardwareProfile by its namespace and name. `pools` holds only the first of each name."""
        self.all_pools = Shared()
        self.adds_tolerations: bool | None = None
        """Whether admission tolerates the extended resources that a pod requests. None: node labels tell."""
        self.rules: list[Rule] = []
        self.values: list[ValuesEntry] = []
        self.releases: list[DeclaredRelease] = []
        self.exclude: list[PathGlobs] = []
        self.own_kinds: kinds.Kinds = {}
        self.on_conflict = ""
        self.on_conflict_at = NOWHERE
        self.files: list[str] = []
        """The files that it was read from, weakest first."""
        self.path = ""
        """The file that the user named, if one did."""

    def overlay(self, other: Profile) -> None:
        """Lay another profile over this one."""
        self.pools.update(other.pools)
        replaced = {name for name, pool in other.pools.items() if not pool.is_hardware_profile}
        kept = {key: pool for key, pool in self.other_namespaces.items() if pool.name not in replaced}
        self.other_namespaces = {**kept, **other.other_namespaces}
        taints = {(taint.key, taint.effect): taint for taint in (*self.all_pools.taints, *other.all_pools.taints)}
        self.all_pools = Shared({**self.all_pools.labels, **other.all_pools.labels}, tuple(taints.values()))
        if other.adds_tolerations is not None:
            self.adds_tolerations = other.adds_tolerations
        # A profile that is reached twice through `extends` still gives each rule once.
        seen = {rule.identity for rule in other.rules}
        self.rules = other.rules + [rule for rule in self.rules if rule.identity not in seen]
        entries = {(each.at, each.selector): each for each in self.values + other.values}
        self.values = list(entries.values())
        self.releases = list(dict.fromkeys(self.releases + other.releases))
        self.exclude = list(dict.fromkeys(self.exclude + other.exclude))
        self.own_kinds = {**self.own_kinds, **other.own_kinds}
        if other.on_conflict:
            self.on_conflict, self.on_conflict_at = other.on_conflict, other.on_conflict_at
        self.files += other.files
        self.path = other.path or self.path

    def excludes(self, path: str) -> bool:
        """Whether `exclude` leaves a file or a folder out."""
        return any(each.covers(path) for each in self.exclude)

    def with_pool(self, pool: Pool) -> Profile:
        """Return a copy in which a pool takes the place of its namesake."""
        copy = Profile()
        copy.overlay(self)
        copy.pools[pool.name] = pool
        return copy

    def named(self, names: tuple[str, ...], where: Location | None = None) -> tuple[Pool, ...]:
        """Return the pools with these names. `*` is those in use."""
        if names == (ALL_POOLS,):
            return tuple([pool for pool in self.pools.values() if pool.retired is None])
        for name in names:
            if name not in self.pools:
                raise PlacerError(f"unknown pool {name!r}; {suggest(name, self.pools)}", where)
        return tuple([self.pools[name] for name in names])

    @cached_property
    def kinds(self) -> kinds.Kinds:
        """The built-in kinds, and the profile's own."""
        return kinds.Table(self.own_kinds)

    def sites_of(self, identity: ResourceId) -> Sequence[PodSpecPath]:
        """Return where an object of some kind keeps its pods."""
        return self.kinds.get((identity.group, identity.kind), ())

    @cached_property
    def nodes(self) -> dict[str, NodeTemplate | PoolTemplates]:
        """What each pool's description says of its nodes, given what the other pools declare."""
        from placer.pools.targets import target

        adds_tolerations = self.adds_tolerations_with(
            {key for pool in self.pools.values() for key in pool.label_keys()}
        )
        return {each.name: target(each) for each in descriptions(self.pools.values(), adds_tolerations)}

    @cached_property
    def pool_keys(self) -> set[str]:
        """The keys of the pools' labels, taints and tolerations, which placer may add to a pod or take out."""
        keys = {each.key for pool in self.pools.values() for each in (*pool.taints, *self.all_pools.taints)}
        keys.update(each.key for pool in self.pools.values() for each in pool.tolerations)
        return keys.union(*(nodes.labels for nodes in self.nodes.values()))

    def adds_tolerations_with(self, label_keys: Collection[str]) -> bool:
        """Whether admission adds tolerations: as the profile says, or else as the cloud with these labels does."""
        return labels.is_managed(label_keys) if self.adds_tolerations is None else self.adds_tolerations

    @cached_property
    def has_sizes(self) -> bool:
        """Whether any pool says how large its nodes are."""
        return any(pool.supply != Supply() for pool in self.pools.values()) and any(
            nodes.capacity for nodes in self.nodes.values()
        )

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
