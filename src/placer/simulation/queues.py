"""What Kueue's and Volcano's queues have in common: quotas that pods are admitted against."""

from __future__ import annotations

from collections import Counter
from collections.abc import Iterable, Sequence

from msgspec.structs import replace

from placer.kube.quantities import spell
from placer.scheduler.cluster_state import is_real
from placer.scheduler.reasons import Cause, Reason
from placer.simulation.new_pods import Allowance, Charge
from placer.simulation.rollouts import PendingPods, QueueAdmission, Rollout


class Allowances:
    """The lines of the queues' quotas. All who draw on one get the same object."""

    def __init__(self) -> None:
        self._known: dict[tuple[str, str], Allowance] = {}

    def of(self, quota: str, key: str, hard: int, used: int) -> Allowance:
        """Return one line."""
        return self._known.setdefault((quota, key), Allowance(quota=quota, key=key, hard=hard, used=used))


def demand(rollouts: Iterable[Rollout]) -> Counter[str]:
    """Return what the pods that some rollouts need take together."""
    total = Counter[str]()
    for rollout in rollouts:
        takes = rollout.pod_set.takes if rollout.pod_set else {}
        total.update({name: amount * rollout.wanted for name, amount in takes.items() if is_real(name)})
    return +total


def whole_number(text: str) -> int | None:
    """Read a count from a field or an annotation."""
    return int(text) if text.isdecimal() and len(text) <= 10 else None


def doubt_all(rollouts: Iterable[Rollout], reason: Reason, *, may_help: bool = False) -> None:
    """Give each of some rollouts a doubt."""
    for rollout in rollouts:
        rollout.doubts.append(reason)
        rollout.hopes += [reason] if may_help else []


def hold(rollouts: Iterable[Rollout], reason: Reason) -> None:
    """Let none of the pods start that some rollouts need."""
    for rollout in rollouts:
        rollout.slots = [_held(slot, reason) for slot in rollout.slots]


def _held(slot: PendingPods, reason: Reason) -> PendingPods:
    pod_set = slot.pod_set.but()
    pod_set.refusal = pod_set.refusal or reason
    return replace(slot, pod_set=pod_set, exists=False)


def is_affordable(admission: QueueAdmission) -> bool:
    """Whether there is quota for an admission before any other."""
    return all(each.used + amount <= each.hard for each, amount in admission.charges)


def affordable_pods(admission: QueueAdmission, pods: int, spent: Counter[Allowance] | None = None) -> int:
    """Return for how many of an admission's alike pods there is quota."""
    left = ((each.hard - each.used - (spent[each] if spent else 0), amount) for each, amount in admission.charges)
    return max(0, min([pods, *(room * pods // amount for room, amount in left)]))


def one_by_one(admissions: Sequence[QueueAdmission], rollout: Rollout, least: int = 1) -> QueueAdmission | None:
    """Return what becomes of alike pods if each takes the first way that has quota.

    It is None if that changes nothing: all have quota in the first way, or fewer than the `least` that can start.
    """
    if len(rollout.slots) != 1 or not admissions or is_affordable(admissions[0]):
        return None
    spent, slots, pods = Counter[Allowance](), [], rollout.wanted
    left = pods
    for each in admissions:
        if number := min(left, affordable_pods(each, pods, spent)):
            slots.append(replace(each.rollouts[rollout][0], number=number))
            spent.update({allowance: amount * number // pods for allowance, amount in each.charges})
            left -= number
    if not slots or pods - left < least:
        return None
    if left:
        each_takes = ((each, amount // pods) for each, amount in admissions[0].charges)
        full, amount = next(pair for pair in each_takes if pair[0].used + spent[pair[0]] + pair[1] > pair[0].hard)
        quota, enough = full.quota.rstrip(","), full.used + spent[full] + amount * left
        message = f"{full.quota} has too little {full.key} left for {left:,} of its pods"
        reason = Reason(Cause.QUEUE, message, f"raise {full.key} in {quota} to {spell(enough)}")
        slots.append(_held(replace(rollout.slots[0], number=left), reason))
    return QueueAdmission([Charge(*each) for each in spent.items()], {rollout: slots})
