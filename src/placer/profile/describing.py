"""What each pool's description says of its nodes, given what the other pools declare."""

from __future__ import annotations

from collections.abc import Collection
from typing import TYPE_CHECKING

from placer.kube import labels, quantities
from placer.scheduler.describing import Description
from placer.scheduler.targets import Values

if TYPE_CHECKING:
    from placer.profile.model import Pool


def descriptions(pools: Collection[Pool], adds_tolerations: bool | None) -> list[Description]:
    """Describe each pool. If it is not said whether admission adds tolerations, the labels tell."""
    keys = {key for pool in pools for key in pool.label_keys()}
    absent = frozenset(filter(labels.is_distinctive, keys))
    declared = {name for pool in pools for capacity in pool.supply.capacities for name in capacity}
    extended = frozenset(filter(quantities.is_extended, declared))
    return [
        Description(
            name=pool.name,
            labels=_labels(pool),
            taints=pool.taints,
            supply=pool.supply,
            presumed_absent=absent,
            presumed_lacking=extended - _hinted_resources(pool),
            adds_tolerations=labels.is_managed(keys) if adds_tolerations is None else adds_tolerations,
        )
        for pool in pools
    ]


def _labels(pool: Pool) -> dict[str, Values]:
    return {**pool.other_labels, **{key: (value,) for key, value in pool.labels.items()}}


def _hinted_resources(pool: Pool) -> set[str]:
    """Return the resources that a pool is tainted for or gives out, and does not count on any shape."""
    hinted = {each.key for each in pool.all_tolerations()}
    hinted.update(name for amounts in pool.resources.values() for name in amounts)
    return hinted.difference(*pool.supply.capacities)
