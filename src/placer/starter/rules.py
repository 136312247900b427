"""Find the fewest rules that give each pinned workload its pool, and change no workload."""

from __future__ import annotations

from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from functools import cache, cached_property, partial
from itertools import chain
from typing import Any, NamedTuple

from msgspec import Struct

from placer.cluster import Cluster
from placer.core.errors import FieldError
from placer.core.findings import Finding
from placer.core.locations import Location
from placer.core.words import count
from placer.kube.objects import controller
from placer.kube.pod_info import Constraints
from placer.kube.requests import accelerators
from placer.kube.workloads import Workload
from placer.plan.draft import Draft
from placer.plan.node_fields import within
from placer.plan.planner import Planner, Status
from placer.plan.usage import named_by
from placer.profile.accelerators import offered
from placer.profile.choice import POOL, Choice, skip_reason
from placer.profile.model import REQUIRE, TOLERATE, Pool, Profile
from placer.simulation.pool_use import pool_names
from placer.starter.pools import tells_a_pool

Conditions = tuple[tuple[str, str | bool], ...]
"""One alternative of a rule's `match`."""
_ACCELERATOR, _STORAGE, _DAEMON = ("accelerator", True), ("storage", True), ("kind", "DaemonSet")
_LIKELIEST = ("accelerator", "namespace", "storage")


class Pin(NamedTuple):
    """Where a workload must run. A DaemonSet's takes a rule of its own, since it is pinned only on request."""

    pools: tuple[str, ...]
    is_daemon: bool


class Running(Struct, frozen=True, eq=False, dict=True):
    """A workload, and the conditions that hold for it."""

    workload: Workload
    pin: Pin | None
    scope: Conditions
    """Its namespace, if rules may go by that."""
    traits: Conditions

    @property
    def has_own_name(self) -> bool:
        """Whether its manifest has its name. What a controller has made is known by another in a repository."""
        return controller(self.workload.obj) is None

    @cached_property
    def broad(self) -> set[Conditions]:
        """The conditions that it shares with others."""
        return {(), self.scope, *((*scope, each) for scope in ((), self.scope) for each in self.traits)}

    def named(self) -> list[Conditions]:
        """Return those that single it out, the shorter first."""
        identity = self.workload.identity
        return [(*self.scope, *kind, ("name", identity.name)) for kind in ((), (("kind", identity.kind),))]

    @cached_property
    def holds(self) -> set[Conditions]:
        """All of them."""
        return {*self.broad, *self.named()}


class FoundRule(Struct, frozen=True):
    """One rule, and how many workloads it explains."""

    pin: Pin
    match: list[Conditions]
    exclude: list[Conditions]
    workloads: int

    @property
    def names(self) -> int:
        """How many single workloads it names."""
        return sum("name" in dict(each) for each in (*self.match, *self.exclude))

    @property
    def by_namespace(self) -> bool:
        """Whether it needs to know a workload's namespace."""
        return any("namespace" in dict(each) for each in (*self.match, *self.exclude))

    @property
    def comment(self) -> str:
        """What it rests on."""
        return f"{count(self.workloads, 'workload')} today."

    @property
    def data(self) -> dict[str, Any]:
        """The rule as a profile has it."""
        pools, is_daemon = self.pin
        match = [(_DAEMON, *each) for each in self.match] if is_daemon else self.match
        parts = {
            "match": _merged(match),
            "exclude": _merged(self.exclude),
            "pool": pools[0] if len(pools) == 1 else list(pools),
        }
        return {key: value for key, value in {**parts, "mode": REQUIRE if is_daemon else ""}.items() if value}

    def passed_over(self, running: Sequence[Running]) -> Iterator[Running]:
        """Yield the workloads that it does not match."""
        match, exclude = set(self.match), set(self.exclude)
        for each in running:
            is_of_kind = each.workload.is_daemon or not self.pin.is_daemon
            if not is_of_kind or each.holds.isdisjoint(match) or not each.holds.isdisjoint(exclude):
                yield each


class Explanation(Struct, frozen=True):
    """The rules in order, and a note for each pinned workload that has none."""

    rules: list[FoundRule]
    notes: list[Finding]


def _merged(alternatives: Sequence[Conditions]) -> Any:
    """Write the alternatives that differ only in a name, or else only in a namespace, as one with a list."""
    groups: dict[tuple[str, Conditions], list[Any]] = {}
    for each in alternatives:
        own = dict(each)
        key = "name" if "name" in own else "namespace"
        groups.setdefault((key if key in own else "", tuple(one for one in each if one[0] != key)), []).append(
            own.get(key)
        )
    maps = [
        {**dict(rest), **({key: values[0] if len(values) == 1 else sorted(values)} if key else {})}
        for (key, rest), values in groups.items()
    ]
    return maps[0] if len(maps) == 1 else maps


def _is_left_alone(workload: Workload, pools: Sequence[Pool], mode: str, planner: Planner) -> bool:
    try:
        placement = planner.carry_out(Draft(workload.obj), workload, Choice(pools=tuple(pools), mode=mode))
    except FieldError:
        return False
    return placement.status in (Status.UNCHANGED, Status.LEFT)


def _pools_of(profile: Profile, constraints: Constraints) -> list[tuple[Pool, ...]]:
    """Return each pool that a workload cannot leave, the narrowest first, or else the several that it names."""
    terms = constraints.alternatives()
    pools = [each for each in profile.pools.values() if any(tells_a_pool(*label) for label in each.labels.items())]
    holding = [each for each in pools if terms and all(within(term, [each]) for term in terms)]
    if holding:
        return [(each,) for each in sorted(holding, key=lambda each: (-len(each.labels), -len(each.taints)))]
    named = [each for each in pools if any(each in named_by(term, pools) for term in terms)]
    return [tuple(named)] if named and all(within(term, named) for term in terms) else []


def explaining(workloads: Sequence[Workload], planner: Planner, *, by_namespace: bool) -> Explanation:
    """Return a rule for each set of pools that some workloads are pinned to."""
    rest, notes, pools_of = [], [], cache(partial(_pools_of, planner.profile))
    for each in workloads:
        annotations = each.merged("annotations")
        if skip_reason(annotations) or annotations.get(POOL):
            continue
        options = pools_of(Constraints.of(each))
        pools = next((own for own in options if _is_left_alone(each, own, REQUIRE, planner)), ())
        if options and not pools:
            notes.append(_note(each, f"it selects {options[0][0].name}, but lacks a toleration that `apply` would add"))
        pin = Pin(tuple(pool.name for pool in pools), each.is_daemon) if pools else None
        traits = (*[_ACCELERATOR] * bool(accelerators(each)), *[_STORAGE] * each.has_storage)
        rest.append(Running(each, pin, (("namespace", each.identity.namespace),) * by_namespace, traits))
    harms = {pin: set(_harmed(pin, rest, planner)) for pin in dict.fromkeys(each.pin for each in rest if each.pin)}
    rules = []
    while harms:
        # Once the few that differ have their rule, a broader one may do for the many.
        rule = min(
            (_rule_for(pin, rest, harmed) for pin, harmed in harms.items()),
            key=lambda each: (not each.pin.is_daemon, each.names, each.workloads),
        )
        del harms[rule.pin]
        rules += [rule] if rule.match else []
        rest = list(rule.passed_over(rest))
    notes += (
        _note(each.workload, "no condition tells it from the workloads that run elsewhere") for each in rest if each.pin
    )
    return Explanation(rules, notes)


def _note(workload: Workload, why: str) -> Finding:
    return Finding(f"it has no rule: {why}", Location(subject=workload.identity.path))


def _harmed(pin: Pin, running: Sequence[Running], planner: Planner) -> Iterator[Running]:
    """Yield the workloads that a pin's rule must not match. A DaemonSet would get only tolerations."""
    pools = planner.profile.named(pin.pools)
    for each in running:
        if each.pin == pin or (pin.is_daemon and not each.workload.is_daemon):
            continue
        mode = TOLERATE if each.workload.is_daemon and not pin.is_daemon else REQUIRE
        if (
            each.pin
            or not (mode == TOLERATE or each.workload.spec.get("nodeName"))
            or not _is_left_alone(each.workload, pools, mode, planner)
        ):
            yield each


def _rule_for(pin: Pin, rest: Sequence[Running], harmed: set[Running]) -> FoundRule:
    own = [each for each in rest if each.pin == pin]
    scopes = {each.scope for each in own}
    others = [each for each in rest if each in harmed]
    neighbours = _by_scope(each for each in others if each.scope in scopes)
    unsafe = {one for each in chain(*neighbours.values()) for one in each.holds}
    unsafe.update((one,) for each in others for one in each.traits)
    match = dict.fromkeys(_broad(own, unsafe | {()} if others else unsafe))
    exclude: dict[Conditions, None] = {}
    needed = {one for each in own for one in each.named()}
    for scope, members in _by_scope(each for each in own if match.keys().isdisjoint(each.holds)).items():
        exceptions = neighbours.get(scope, [])
        names = [_name(each, needed) if each.has_own_name else None for each in exceptions[: len(members)]]
        if scope and len(exceptions) < len(members) and all(names):
            match[scope] = None
            exclude.update(dict.fromkeys(filter(None, names)))
        else:
            named = (each for each in members if each.has_own_name or each.workload.identity.kind != "Pod")
            match.update(dict.fromkeys(filter(None, (_name(each, unsafe) for each in named))))
    return FoundRule(pin, list(match), list(exclude), sum(not match.keys().isdisjoint(each.holds) for each in own))


def _by_scope(running: Iterable[Running]) -> dict[Conditions, list[Running]]:
    found: dict[Conditions, list[Running]] = {}
    for each in running:
        found.setdefault(each.scope, []).append(each)
    return found


def _name(running: Running, taken: set[Conditions]) -> Conditions | None:
    return next((each for each in running.named() if each not in taken), None)


def _broad(own: Sequence[Running], unsafe: set[Conditions]) -> list[Conditions]:
    """Take the safe conditions that hold for the most workloads first, and keep those that some workload needs."""
    covers: dict[Conditions, list[Running]] = {}
    for each in own:
        for one in (one for one in each.broad if one not in unsafe):
            covers.setdefault(one, []).append(each)

    def rank(one: Conditions) -> tuple[int, int, int, str]:
        return -len(covers[one]), len(one) or len(_LIKELIEST), _LIKELIEST.index(one[0][0]) if one else 0, str(one)

    chosen, times = sorted(covers, key=rank), Counter(chain(*covers.values()))
    for one in reversed(chosen):
        if all(times[each] > 1 for each in covers[one]):
            times.subtract(covers.pop(one))
    return [one for one in chosen if one in covers]


def proposals(
    found: Explanation, running: Sequence[Workload], profile: Profile, cluster: Cluster
) -> Iterator[dict[str, Any]]:
    """Yield the usual rules that today's placement does not show. One with a `match` goes ahead of the others."""
    pools = [each for each in profile.pools.values() if not any(taint.caution for taint in each.taints)]
    matches = [one for each in found.rules if not each.pin.is_daemon for one in each.match]
    if tainted := [each.name for each in pools if each.taints] if any(each.is_daemon for each in running) else []:
        yield {"match": dict([_DAEMON]), "pool": tainted, "mode": TOLERATE}
    costly = [each.name for each in pools if offered(profile.nodes[each.name]) and each.labels]
    if costly and (_ACCELERATOR,) not in matches:
        yield {"match": dict([_ACCELERATOR]), "pool": costly[0] if len(costly) == 1 else costly}
    sizes = Counter(pool_names(cluster.nodes, list(profile.pools.values()), ()).values())
    plain = [each for each in pools if each.name not in costly]
    general = max(plain, key=lambda each: (not each.taints, sizes[each.name]), default=None)
    if general and () not in matches and (general.labels or general.taints):
        yield {**({"exclude": dict([_ACCELERATOR])} if costly else {}), "pool": general.name, "onConflict": "keep"}
