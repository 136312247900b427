"""A workload that still uses a retired pool."""

from __future__ import annotations

import shlex
from collections.abc import Iterator
from contextlib import suppress

from placer.checks.fixes import Fix
from placer.checks.model import Problem, Scene, Subject
from placer.diagnostics.errors import FieldError
from placer.kube.needs import own_tolerations
from placer.kube.sites import AFFINITY, SELECTOR, TOLERATIONS
from placer.plan.draft import edits_of
from placer.plan.moving import Mover
from placer.plan.usage import serves, usage
from placer.profile.choosing import Options
from placer.profile.model import Pool


def check(subject: Subject, scene: Scene) -> Iterator[Problem]:
    """Say how it uses each such pool."""
    for pool in scene.profile.pools.values() if subject.verdicts else ():
        if not pool.is_retired:
            continue
        used = usage(subject.workload, pool, scene.profile)
        is_selected = used.selects or used.is_confined
        # A toleration that a pool in use needs as well is no trace of this one.
        if is_selected or used.prefers or (used.tolerates and _has_own_toleration(subject, pool, used.others)):
            reason = f": {pool.retired}" if pool.retired else ""
            message = f"it still {' and '.join(used.verbs)} pool {pool.name}, which is retired{reason}"
            field = SELECTOR if is_selected else AFFINITY if used.prefers else TOLERATIONS
            name = shlex.quote(pool.name)
            advice = f"run `placer move {name} POOL -i` or `placer remove {name} -i` on this file"
            yield Problem(subject.route_to(field), message, advice, fixes=_fixes(subject, pool, scene))


def _has_own_toleration(subject: Subject, pool: Pool, others: tuple[Pool, ...]) -> bool:
    own = own_tolerations(subject.workload)
    return any(serves(each, pool) and not any(serves(each, other) for other in others) for each in own)


def _fixes(subject: Subject, pool: Pool, scene: Scene) -> Iterator[Fix]:
    """Yield the move to the one pool that the rules give it, if there is one."""
    chosen = subject.placement.choice.pools if subject.placement else ()
    if len(chosen) == 1 and not chosen[0].is_retired:
        new = chosen[0].name
        mover = Mover(scene.profile, Options(), scene.facts, scene.inventory, old=pool.name, new=new)
        with suppress(FieldError):
            edits = tuple(edits_of(mover.plan([subject.workload]).changes))
            yield Fix(f"run `placer move {shlex.join([pool.name, new])} -i` on this file", edits)
