"""Play all rollouts out once, in one order and with one way of breaking ties."""

from __future__ import annotations

from collections import Counter
from collections.abc import Callable, Sequence

from msgspec import Struct

from placer.core.locations import ResourceId
from placer.scheduler.cache import UNLIMITED
from placer.scheduler.pod_sets import PodSet
from placer.scheduler.scheduler import Scheduler
from placer.scheduler.scores import TieBreaker
from placer.simulation.controllers import Controller, Ledger, Stall, controller
from placer.simulation.quotas import Quotas
from placer.simulation.rollouts import Gang, PendingPods, QueueAdmission, Rollout

_EARLY_RETRY = 0.5


class Script(Struct, frozen=True):
    """How one trial goes."""

    rollouts: Sequence[Rollout]
    """In the order in which they get their turns."""
    turns: int
    """In how many turns each places its pods."""
    tie_breaker: TieBreaker
    is_erratic: bool = False
    """Whether the order changes after each round, and others may get in between a pod's end and its successor."""


class GangController:
    """Starts the rollouts of a gang together, or not at all."""

    def __init__(self, ledger: Ledger, gang: Gang, rollouts: Sequence[Rollout]) -> None:
        self.ledger, self.gang, self._rollouts = ledger, gang, rollouts
        self.members = [Controller(ledger, rollout) for rollout in rollouts]
        self.has_started = False

    def admission(self) -> QueueAdmission | None:
        """Return the first way in which its queue has quota for it."""
        left = self.ledger.left
        return next((each for each in self.gang.admissions if all(left(a) >= n for a, n in each.charges)), None)

    def attempt(self) -> list[Controller] | None:
        """Place as many of its pods as fit; None if its queue does not admit it."""
        admission = self.admission()
        if self.gang.admissions and admission is None:
            return None
        self.ledger.spend(admission.charges if admission else (), 1)
        members = [
            Controller(self.ledger, rollout, admission.rollouts[rollout] if admission else None)
            for rollout in self._rollouts
        ]
        for each in members:
            if share := self.gang.shares.get(each.rollout, 0):
                each.step(share)
        while any([each.step(UNLIMITED) for each in members]):  # noqa: C419
            pass
        return members

    def step(self, stride: int) -> bool:
        """Try to start, or to place the pods beyond the minimum. Return whether anything changed."""
        if self.has_started:
            return any([each.step(stride) for each in self.members])  # noqa: C419
        scheduler = self.ledger.scheduler
        mark, preempted = scheduler.cache.mark(), len(scheduler.preempted)
        members = self.attempt()
        running = {each.rollout: (each.rollout.replicas or 0) - each.short for each in members or ()}
        self.has_started = (
            members is not None
            and sum(running.values()) >= self.gang.minimum
            and all(running[rollout] >= share for rollout, share in self.gang.shares.items())
        )
        if members is not None and self.has_started:
            self.members = members
        else:
            scheduler.cache.rewind(mark)
            del scheduler.preempted[preempted:]
        return self.has_started


class Trial:
    """One possible course of events. The scheduler's cache is left as it ends."""

    def __init__(
        self, scheduler: Scheduler, quotas: Quotas, script: Script, tick: Callable[[], None] | None = None
    ) -> None:
        self.scheduler, self._tick = scheduler, tick
        self.ledger = Ledger(scheduler, quotas, is_erratic=script.is_erratic)
        scheduler.begin(script.tie_breaker)
        if scheduler.node_set.starts_empty:
            scheduler.scaler.fill_minimums()
        self._alone = {rollout: controller(self.ledger, rollout) for rollout in script.rollouts if not rollout.gang}
        gangs: dict[Gang, list[Rollout]] = {}
        for rollout in script.rollouts:
            if rollout.gang:
                gangs.setdefault(rollout.gang, []).append(rollout)
        self.gangs = {gang: GangController(self.ledger, gang, rollouts) for gang, rollouts in gangs.items()}
        self.displaced = Controller(self.ledger, Rollout(identity=ResourceId("", "")))
        """Finds nodes for the successors of preempted pods."""
        self.lost = Counter[PodSet]()
        """Preempted pods that have no successor."""
        self._handled = 0
        self._leaving = {each.pod_set for rollout in script.rollouts for each in rollout.leaving()}
        self._leaving -= {each.pod_set for rollout in script.rollouts for each in rollout.kept}
        self._play(script)

    def _play(self, script: Script) -> None:
        turns: dict[Controller | GangController, int] = {}
        for rollout in script.rollouts:
            turns[self.gangs[rollout.gang] if rollout.gang else self._alone[rollout]] = (
                -(-rollout.wanted // script.turns) or 1
            )
        order = [*turns.items(), (self.displaced, UNLIMITED)]
        random, active = script.tie_breaker.random, order
        # Those that are stuck mostly try again once the others are through, as after the scheduler's back-off.
        while True:
            moved = [(each, stride) for each, stride in active if self._step(each, stride)]
            if not moved and len(active) == len(order):
                return
            if not moved or (script.is_erratic and random.random() < _EARLY_RETRY):
                moved = order
            active = random.sample(moved, len(moved)) if script.is_erratic else moved

    def _step(self, controller: Controller | GangController, stride: int) -> bool:
        has_changed = controller.step(stride)
        self._requeue()
        if self._tick:
            self._tick()
        return has_changed

    def _requeue(self) -> None:
        cache = self.scheduler.cache
        for victim, node, _ in self.scheduler.preempted[self._handled :]:
            if not victim.is_recreated:
                self.lost[victim] += 1
            elif victim not in self._leaving:
                self.displaced.add(
                    PendingPods(pod_set=victim, node=cache.nodes[node].name if victim.is_tied else "", exists=True)
                )
        self._handled = len(self.scheduler.preempted)

    def controller(self, rollout: Rollout) -> Controller:
        """Return what carried a rollout out."""
        if rollout.gang is None:
            return self._alone[rollout]
        return next(each for each in self.gangs[rollout.gang].members if each.rollout is rollout)

    def evicted(self, rollout: Rollout) -> list[PendingPods]:
        """Return a rollout's pods that were preempted and found no other node."""
        if not self.scheduler.preempted:
            return []
        own = {rollout.pod_set, *rollout.pod_sets(), *(each.pod_set for each in rollout.kept)}
        lost = (PendingPods(pod_set=pod_set, number=number, exists=True) for pod_set, number in self.lost.items())
        return [slot for slot in (*self.displaced.missing, *lost) if slot.pod_set in own]

    def short(self, rollout: Rollout) -> int:
        """Return how many of a rollout's pods do not run in the end."""
        return self.controller(rollout).short + sum(slot.number for slot in self.evicted(rollout))

    def stall(self, rollout: Rollout) -> Stall:
        """Return the first pod that a rollout lacks."""
        return self.controller(rollout).stall() or Stall(self.evicted(rollout)[0], is_created=True)
