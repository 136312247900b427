"""Findings about a simulation that are not one workload's verdict."""

from __future__ import annotations

from collections import Counter
from collections.abc import Iterator, Sequence

from placer.diagnostics.exits import Severity
from placer.diagnostics.words import count
from placer.kube.objects import Identity
from placer.simulation.results import Remark
from placer.simulation.tasks import Task
from placer.simulation.trials import Trial

_MOST_NAMES = 5


def _listed(names: Sequence[str]) -> str:
    if len(names) > _MOST_NAMES:
        names = [*names[: _MOST_NAMES - 1], f"{len(names) - _MOST_NAMES + 1:,} more"]
    return " and ".join(filter(None, [", ".join(names[:-1]), names[-1]]))


def clash(tasks: Sequence[Task]) -> Remark:
    """Return the error for workloads of which each might run, but not all."""
    names = _listed(list(dict.fromkeys(str(task.identity) for task in tasks)))
    return Remark(
        id="cannot-run-together",
        severity=Severity.ERROR,
        where=tasks[-1].where,
        identity=tasks[-1].identity,
        message=f"{names} cannot all have their pods; which one falls short depends on the order",
        fix="make the fix that is given for one of them",
    )


def preemptions(trial: Trial, tasks: Sequence[Task]) -> Iterator[Remark]:
    """Yield a warning for each workload that evicts pods which were running."""
    world = trial.scheduler.state.world
    evictions = [each for each in trial.scheduler.preempted if each.victim.members]
    homeless = {*trial.lost, *(slot.cohort for slot in trial.displaced.missing)}
    for task in tasks if evictions else ():
        own = set(task.cohorts())
        victims = [each.victim for each in evictions if each.by in own]
        if not victims or not task.is_reported:
            continue
        owners = Counter[Identity](map(world.top_owner, victims))
        message = "to run, it preempts " + _listed(
            [f"{count(number, 'pod')} of {each}" for each, number in owners.items()]
        )
        if stuck := list(dict.fromkeys(str(world.top_owner(each)) for each in victims if each in homeless)):
            message += f"; {_listed(stuck)} would not get all back"
        yield Remark(
            id="preempts",
            severity=Severity.WARNING,
            where=task.where,
            identity=task.identity,
            message=message,
            fix="if that is not meant, add nodes or lower its priority",
        )


def shared_volumes(trial: Trial, tasks: Sequence[Task]) -> Iterator[Remark]:
    """Yield a warning for each disk that pods on two nodes may want at once, which the scheduler does not prevent."""
    scheduler = trial.scheduler
    for task in tasks:
        for cohort in task.cohorts() if task.is_reported else ():
            overlaps = (
                task.rolling
                and task.rolling.surge
                and any(set(cohort.claims) & set(pod.cohort.claims) for pod in task.old)
            )
            homes = scheduler.state.homes(cohort)
            for claim in scheduler.storage.claims.of(cohort) if homes and (overlaps or len(homes) > 1) else ():
                volume = scheduler.storage.volume(claim)
                if claim.is_per_pod or claim.modes != ("ReadWriteOnce",) or not volume:
                    continue
                if sum(map(volume.reaches, scheduler.state.nodes)) > 1:
                    yield Remark(
                        id="shared-volume",
                        severity=Severity.WARNING,
                        where=task.where,
                        identity=task.identity,
                        message=f"claim {claim.name} is ReadWriteOnce, so a pod on a second node cannot start",
                        fix="use the strategy Recreate and one replica, or a ReadWriteMany claim",
                    )
