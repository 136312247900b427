"""A patch that placer wrote, and that hides what its base has gained since.

kustomize replaces a list of tolerations or of affinity terms whole, so such a patch repeats the base's items.
"""

from __future__ import annotations

from collections.abc import Iterator
from typing import Any

from placer.checks.model import Finding
from placer.checks.overlay_overrides import ID
from placer.diagnostics.exits import Severity
from placer.diagnostics.locations import Location
from placer.kube.affinity import PREFERRED, Term, read_term, read_terms
from placer.kube.needs import own_tolerations
from placer.kube.objects import identify
from placer.kube.paths import as_list, get
from placer.kube.sites import AFFINITY
from placer.kube.workloads import Workload, workloads
from placer.profile.model import Profile


def check(
    before: dict[str, Any], after: dict[str, Any], profile: Profile, *, where: Location, overlay: str
) -> Iterator[Finding]:
    """Compare an object before and after the patch. What concerns a pool does not count, as placer may remove that."""
    identity = identify(after)
    sites = profile.sites_of(identity)
    patched = {each.route: each for each in workloads(after, identity, sites)}
    for old in workloads(before, identity, sites):
        new = patched.get(old.route)
        if new and (lost := [*_tolerations(old, new, profile), *_requirements(old, new, profile)]):
            yield Finding(
                id=ID,
                severity=Severity.WARNING,
                where=where._replace(subject=str(identity)),
                identity=identity,
                path=old.path,
                message=f"this patch hides {' and '.join(dict.fromkeys(lost))} in its base",
                fix=f"add that to the patch, or take the file out of `transformers` in {overlay} and run placer again",
            )


def _tolerations(old: Workload, new: Workload, profile: Profile) -> Iterator[str]:
    pools = profile.pools.values()
    keys = {each.key for pool in pools for each in (*pool.taints, *profile.all_pools.taints)}
    keys.update(each.key for pool in pools for each in pool.tolerations)
    kept = own_tolerations(new)
    for toleration in own_tolerations(old):
        is_kept = toleration in kept or any(each.covers(toleration) for each in kept)
        if toleration.key not in keys and not is_kept:
            yield f"the toleration of {toleration}"


def _requirements(old: Workload, new: Workload, profile: Profile) -> Iterator[str]:
    keys = {key for nodes in profile.nodes.values() for key in nodes.labels}
    kept = {each for term in _terms(new) for each in term}
    for term in _terms(old):
        # A whole term goes if one of its requirements rules the pool out.
        if keys.isdisjoint(each.key for each in term):
            yield from (f"the affinity for {each}" for each in term if each not in kept)


def _terms(workload: Workload) -> list[Term]:
    affinity = workload.field(AFFINITY)
    preferred = [read_term(get(each, ("preference",))) for each in as_list(get(affinity, PREFERRED))]
    return [*(read_terms(affinity) or ()), *preferred]
