"""Which pools a workload uses as it stands, and how."""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from typing import NamedTuple

from placer.kube.affinity import PREFERRED, Term, allowed_values, read_term
from placer.kube.paths import as_list, get, text_map
from placer.kube.pods import Constraints, own_tolerations
from placer.kube.sites import AFFINITY
from placer.kube.taints import Fit, Toleration, tolerated
from placer.kube.workloads import Workload
from placer.profile.model import Pool, Profile

OBJECT_LABELS = ("metadata", "labels")


class Usage(NamedTuple):
    """How a workload uses one pool."""

    selects: bool
    prefers: bool
    tolerates: bool
    others: tuple[Pool, ...]
    """The other pools that it uses, whose labels and tolerations must stay."""

    @property
    def verbs(self) -> list[str]:
        """What it does, in words. There are none if it does not use the pool."""
        done = {"selects": self.selects, "prefers": self.prefers, "tolerates": self.tolerates}
        return [verb for verb, is_so in done.items() if is_so]


def named_by(requirements: Term, pools: Iterable[Pool]) -> list[Pool]:
    """Return the pools whose every label some requirements ask for by value."""
    keys = {each.key for each in requirements}
    named = [
        pool
        for pool in pools
        if pool.labels
        and keys.issuperset(pool.labels)
        and all(value in (allowed_values(requirements, (key,)) or ()) for key, value in pool.labels.items())
    ]
    # A GPU pool often has another pool's labels and one more. Asking for them all means the GPU pool.
    return [pool for pool in named if not any(pool.labels.items() < other.labels.items() for other in named)]


def preferences(workload: Workload) -> list[Term]:
    """Return the term of each preference, in order."""
    return [read_term(get(each, ("preference",))) for each in as_list(get(workload.field(AFFINITY), PREFERRED))]


def serves(toleration: Toleration, pool: Pool) -> bool:
    """Whether a toleration is there for a pool. One without a key is there for no pool in particular."""
    covers_a_taint = any(toleration.tolerates(taint) is not Fit.BLOCKED for taint in pool.taints)
    return bool(toleration.key) and (covers_a_taint or any(map(toleration.covers, pool.tolerations)))


def _is_let_on(tolerations: Sequence[Toleration], pool: Pool) -> bool:
    keyed = [each for each in tolerations if each.key]
    return any(serves(each, pool) for each in keyed) and all(
        tolerated(taint, keyed) is not Fit.BLOCKED for taint in pool.taints if taint.blocks
    )


def _is_queued_for(workload: Workload, pool: Pool) -> bool:
    """A pool that has only `workloadLabels` is selected by those."""
    own = text_map(get(workload.obj, OBJECT_LABELS))
    return bool(pool.workload_labels) and not pool.labels and pool.workload_labels.items() <= own.items()


def usage(workload: Workload, pool: Pool, profile: Profile) -> Usage:
    """Return how a workload uses a pool."""
    pools, tolerations = profile.pools.values(), own_tolerations(workload)
    selected = [each for term in Constraints.of(workload).alternatives() for each in named_by(term, pools)]
    selected += (each for each in pools if _is_queued_for(workload, each))
    preferred = [each for term in preferences(workload) for each in named_by(term, pools)]
    # Tolerations alone say which pools are meant only where no label does.
    used = [*selected, *preferred] or [each for each in pools if _is_let_on(tolerations, each)]
    others = tuple({each.name: each for each in used if each.name != pool.name}.values())
    has_its_own = any(serves(each, pool) and not any(serves(each, other) for other in others) for each in tolerations)
    return Usage(
        selects=pool in selected,
        prefers=pool in preferred,
        tolerates=has_its_own or (pool in used and _is_let_on(tolerations, pool)),
        others=others,
    )
