"""Decide how sure each answer is: `pending` needs a proof, and `runs` needs every trial to agree."""

from __future__ import annotations

from collections.abc import Sequence

from placer.records import NamedTuple
from placer.scheduler.causes import Cause
from placer.simulation.bounds import BestCase
from placer.simulation.controllers import Ledger
from placer.simulation.observing import Observations
from placer.simulation.packing import Packer
from placer.simulation.results import Outcome, Reason, Verdict
from placer.simulation.tasks import Gang, Task

_FEW_TASKS = 12


class Proofs(NamedTuple):
    """What is certain, whatever the order and however ties fall."""

    short: set[Task]
    """Each of these lacks a pod."""
    clash: Sequence[Task] = ()
    """At least one of these does."""


def prove(ledger: Ledger, tasks: Sequence[Task], failed: Sequence[Task]) -> Proofs:
    """Find out which of the tasks that fell short in some trial fall short in all."""
    failed = [task for task in failed if not task.hopes]
    if not failed:
        return Proofs(set())
    with ledger.scheduler.state.trying():
        best = BestCase(ledger, tasks)
        packer, most = Packer(best), {task: best.most(task) for task in failed}
        short = {task for task in failed if most[task] < task.wanted or best.is_deadlocked(task)}
        short.update(task for task in failed if task not in short and len(task.slots) > 1 and packer.clash([task]))
        for gang in dict.fromkeys(task.gang for task in failed if task.gang):
            members = [task for task in tasks if task.gang is gang]
            if all(task in most for task in members) and _never_starts(gang, members, most, packer):
                short.update(members)
        certain = [task for task in tasks if task.is_reported and task.slots and not task.hopes]
        return Proofs(short, () if short else _clash(packer, failed, certain))


def _never_starts(gang: Gang, members: list[Task], most: dict[Task, int], packer: Packer) -> bool:
    if sum(most[task] for task in members) < gang.minimum or any(most[each] < n for each, n in gang.shares.items()):
        return True
    return gang.minimum >= sum(task.wanted for task in members) and packer.clash(members)


def _clash(packer: Packer, failed: Sequence[Task], tasks: Sequence[Task]) -> list[Task]:
    """Return a few tasks that cannot all be carried out, if there are any."""
    found = next((list(each) for each in (failed, tasks) if packer.clash(each)), [])
    for task in found[:] if len(found) <= _FEW_TASKS else ():
        if packer.clash(rest := [each for each in found if each is not task]):
            found = rest
    return found


def outcome(task: Task, seen: Observations, proofs: Proofs) -> Outcome:
    """Return the answer for one workload."""
    verdict, reasons = _verdict(task, seen, proofs)
    replicas, running = seen.tallies[task]
    return Outcome(
        where=task.where,
        identity=task.identity,
        path=task.path,
        replicas=replicas,
        scheduled=running,
        verdict=verdict,
        reasons=tuple(dict.fromkeys(reasons)),
    )


def _verdict(task: Task, seen: Observations, proofs: Proofs) -> tuple[Verdict, list[Reason]]:
    doubts, failure = [*task.doubts, *seen.doubts[task]], seen.failures.get(task)
    if failure is None and task in seen.crowded and not doubts:
        message = "other workloads fill its nodes too, and those could have no room left if its pods came last"
        return Verdict.AT_RISK, [Reason(Cause.CAPACITY, message, "add nodes, or give it a higher priority class")]
    if failure is None:
        return Verdict.UNKNOWN if doubts else Verdict.RUNS, doubts
    if task in proofs.short or list(proofs.clash) == [task]:
        return Verdict.PENDING, failure.reasons
    if open_ended := [*task.hopes, *failure.vague, *doubts]:
        return Verdict.UNKNOWN, [*open_ended, *failure.reasons]
    first, *others = failure.reasons
    if failure.tally != seen.tallies[task]:
        first = first._replace(message=f"in another order only {failure.tally.running:,} would run: {first.message}")
    return Verdict.AT_RISK, [first, *others]
