"""Tell a verdict that lacks only a pool's size from one that is in real doubt."""

from __future__ import annotations

from placer.checks.model import Scene, Subject
from placer.kube.quantities import is_extended
from placer.kube.taints import Fit
from placer.profile.accelerators import lacking
from placer.scheduler.filters import Filter, Reason


def doubts(subject: Subject, scene: Scene) -> tuple[str, ...]:
    """Return what is not known on the target where the least is, apart from its size."""
    if not scene.targets:
        return ("there are no pools and no nodes to judge it against",)
    if subject.verdicts.fit is not Fit.UNKNOWN:
        return ()
    each_target = (
        tuple(each.text for each in subject.verdicts[name].deciding if not _is_about_size(each, name, scene))
        for name in subject.verdicts.names(Fit.UNKNOWN)
    )
    return min(each_target, key=len, default=())


def _is_about_size(reason: Reason, name: str, scene: Scene) -> bool:
    """For a device, it is a matter of size only once the pool is known to have some."""
    if reason.filter is not Filter.RESOURCE or reason.available is not None:
        return False
    if not is_extended(reason.key):
        return True
    pool = scene.profile.pools.get(name)
    return pool is not None and not lacking([reason.key], pool, scene.profile, scene.inventory)
