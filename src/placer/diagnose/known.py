"""What `--nodes` or a profile tells of the cluster, as it bears on one pod."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import dataclass

from placer.kube.taints import Taint
from placer.profile.model import Pool
from placer.records import cached_property


def is_device(resource: str) -> bool:
    """Whether a resource is one that a plugin must offer, as a GPU is."""
    return "/" in resource


def blocking(pool: Pool) -> list[Taint]:
    """Return the taints that keep pods off a pool."""
    return [taint for taint in pool.taints if taint.blocks]


def devices_of(pool: Pool) -> set[str]:
    """Return the devices that a pool is declared to offer."""
    return {name for shape in pool.supply.capacities for name, amount in shape.items() if amount and is_device(name)}


@dataclass(frozen=True, kw_only=True)
class Known:
    """The pools, and what the pod is known to ask of them."""

    pools: Sequence[Pool]
    selector: Mapping[str, str]
    devices: frozenset[str]

    @cached_property
    def _declared(self) -> set[str]:
        """A profile need not list devices, so one counts as missing from a pool only if another declares it."""
        return {device for device in self.devices if any(device in devices_of(pool) for pool in self.pools)}

    def could_run(self, pool: Pool) -> bool:
        """Whether a pool is in use, and nothing but taints is known to keep the pod off it."""
        for key, value in self.selector.items():
            values = (pool.labels[key],) if key in pool.labels else pool.other_labels.get(key)
            if values and value not in values:
                return False
        return not pool.is_retired and (not pool.supply.capacities or self._declared <= devices_of(pool))

    def with_taint(self, taint: Taint | None) -> list[Pool]:
        """Return the pools that have a taint, or any taint if it was not named."""
        if taint is None:
            return list(filter(blocking, self.pools))
        return [
            pool
            for pool in self.pools
            if any(
                each.key == taint.key and (None in (each.value, taint.value) or each.value == taint.value)
                for each in pool.taints
            )
        ]

    def rules_out(self, taint: Taint | None) -> bool:
        """Whether tolerating a taint is known not to help."""
        pools = self.with_taint(taint)
        return bool(pools) and not any(map(self.could_run, pools))
