"""Which pools a workload uses as it stands, and how."""

from __future__ import annotations

from collections.abc import Collection, Iterable, Sequence

from msgspec import Struct

from placer.kube import labels
from placer.kube.affinity import Term, allowed_values, read_preferences
from placer.kube.paths import get, text_map
from placer.kube.pod_info import Constraints, own_tolerations
from placer.kube.pod_spec_paths import AFFINITY
from placer.kube.taints import Fit, Toleration, tolerated
from placer.kube.workloads import Workload
from placer.profile.model import Pool, Profile
from placer.scheduler.plugins.node_affinity import key_fit, labels_fit

OBJECT_LABELS = ("metadata", "labels")


class Usage(Struct, frozen=True):
    """How a workload uses one pool."""

    selects: bool
    prefers: bool
    tolerates: bool
    has_own_toleration: bool
    """Whether it has one that serves this pool and none of the `others`."""
    is_confined: bool
    """Whether its labels leave it no other pool, though they need not name this one."""
    others: tuple[Pool, ...]
    """The other pools that it uses, whose labels and tolerations must stay."""

    @property
    def verbs(self) -> list[str]:
        """What it does, in words. There are none if it does not use the pool."""
        done = {"selects": self.selects or self.is_confined, "prefers": self.prefers, "tolerates": self.tolerates}
        return [verb for verb, is_so in done.items() if is_so]


def marks(pool: Pool) -> dict[str, str]:
    """Return the labels that stand for a pool: those that placer writes, and any other that holds its name."""
    names = {key: values[0] for key, values in pool.other_labels.items() if len(values) == 1}
    return {**{key: name for key, name in names.items() if name and key in labels.POOL_NAME_KEYS}, **pool.labels}


def named_by(requirements: Term, pools: Collection[Pool]) -> list[Pool]:
    """Return the pools that some requirements ask for: by all their labels, or by some that no other pool has."""
    keys = {each.key for each in requirements}
    asked = {(key, value) for key in keys for value in allowed_values(requirements, (key,)) or ()}
    named = [pool for pool in pools if pool.labels and pool.labels.items() <= asked]
    # A GPU pool often has another pool's labels and one more. Asking for them all means the GPU pool.
    named = [pool for pool in named if not any(pool.labels.items() < other.labels.items() for other in named)]
    return named + [pool for pool in pools if pool not in named and _is_singled_out(pool, asked, pools)]


def _is_singled_out(pool: Pool, asked: set[tuple[str, str]], pools: Collection[Pool]) -> bool:
    own = marks(pool)
    part = asked.intersection(own.items())
    is_telling = any(labels.is_custom(key) or key in labels.POOL_NAME_KEYS for key, _ in part)
    is_contradicted = any(key in own and (key, own[key]) not in asked for key, _ in asked)
    return is_telling and not is_contradicted and not any(_has(other, part) for other in pools if other != pool)


def _has(pool: Pool, wanted: Iterable[tuple[str, str]]) -> bool:
    conditions = pool.supply.conditions()
    return all(
        value in (pool.labels.get(key), *pool.other_labels.get(key, ()))
        or (key in conditions and all(each.matches(value) for each in conditions[key]))
        for key, value in wanted
    )


def selected_pools(workload: Workload, profile: Profile) -> list[Pool]:
    """Return the pools that a workload's selector and required affinity name, or whose queue it is in."""
    pools = profile.pools.values()
    named = [each for term in Constraints.of(workload).alternatives() for each in named_by(term, pools)]
    queued = [each for each in pools if each.workload_labels and not each.labels and _is_labelled_for(workload, each)]
    return _told_apart([*named, *queued], workload)


def _told_apart(pools: Sequence[Pool], workload: Workload) -> list[Pool]:
    """Of pools with the same labels, keep those whose tolerations and workload labels it has too, if any."""
    whole = [each for each in pools if may_enter(workload, each) and _is_labelled_for(workload, each)]
    return [each for each in pools if each in whole or not any(each.labels == other.labels for other in whole)]


def preferences(workload: Workload) -> list[Term]:
    """Return the term of each preference, in order."""
    return read_preferences(workload.field(AFFINITY))


def serves(toleration: Toleration, pool: Pool) -> bool:
    """Whether a toleration is there for a pool. One without a key is there for no pool in particular."""
    covers_a_taint = any(toleration.tolerates(taint) is not Fit.BLOCKED for taint in pool.taints)
    return bool(toleration.key) and (covers_a_taint or any(map(toleration.covers, pool.tolerations)))


def may_enter(workload: Workload, pool: Pool) -> bool:
    """Whether none of a pool's taints keeps a workload off."""
    return _passes(own_tolerations(workload), pool)


def _passes(tolerations: Sequence[Toleration], pool: Pool) -> bool:
    return all(tolerated(taint, tolerations) is not Fit.BLOCKED for taint in pool.taints if taint.blocks)


def _is_let_on(tolerations: Sequence[Toleration], pool: Pool) -> bool:
    keyed = [each for each in tolerations if each.key]
    return any(serves(each, pool) for each in keyed) and _passes(keyed, pool)


def _is_labelled_for(workload: Workload, pool: Pool) -> bool:
    return pool.workload_labels.items() <= text_map(get(workload.obj, OBJECT_LABELS)).items()


def _is_implied(other: Pool, pool: Pool) -> bool:
    """Whether another pool has the same nodes and writes nothing more, so that a workload shows no sign of it."""
    return (
        bool(pool.labels)
        and other.labels == pool.labels
        and set(other.all_tolerations()) <= set(pool.all_tolerations())
        and other.workload_labels.items() <= pool.workload_labels.items()
    )


def confining(workload: Workload, pool: Pool, profile: Profile) -> Term:
    """Return the labels of a pool that a workload asks for, if they leave it no other pool in use."""
    constraints, nodes = Constraints.of(workload), profile.nodes[pool.name]
    asked = [
        each
        for term in constraints.alternatives()
        for each in term
        if each.operator == "In" and set(each.values).intersection(nodes.values(each.key) or ()) - {"linux"}
    ]
    if not asked or labels_fit(constraints, nodes) is Fit.BLOCKED:
        return ()
    others = [(each, profile.nodes[each.name]) for each in profile.pools.values() if each != pool]
    for other, its_nodes in others:
        is_open = not other.is_retired and may_enter(workload, other)
        if is_open and labels_fit(constraints, its_nodes) is not Fit.BLOCKED:
            return ()
    # Nodes that the profile leaves out may have any well-known label, unless some pool shows that it sets nodes apart.
    return tuple(
        each
        for each in dict.fromkeys(asked)
        if labels.is_custom(each.key) or any(key_fit([each], its_nodes) is Fit.BLOCKED for _, its_nodes in others)
    )


def usage(workload: Workload, pool: Pool, profile: Profile) -> Usage:
    """Return how a workload uses a pool."""
    pools, tolerations = profile.pools.values(), own_tolerations(workload)
    selected = selected_pools(workload, profile)
    preferred = _told_apart([each for term in preferences(workload) for each in named_by(term, pools)], workload)
    # Tolerations alone say which pools are meant only where no label does.
    used = [*selected, *preferred] or [each for each in pools if _is_let_on(tolerations, each)]
    others = [
        each for each in pools if each in used and each != pool and not (pool in used and _is_implied(each, pool))
    ]
    has_its_own = any(serves(each, pool) and not any(serves(each, other) for other in others) for each in tolerations)
    return Usage(
        selects=pool in selected,
        prefers=pool in preferred,
        tolerates=has_its_own or (pool in used and _is_let_on(tolerations, pool)),
        has_own_toleration=has_its_own,
        is_confined=not selected and may_enter(workload, pool) and bool(confining(workload, pool, profile)),
        others=tuple(others),
    )
