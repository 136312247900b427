"""Play all tasks out once, in one order and with one run of luck."""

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

    tasks: Sequence[Rollout]
    """In the order in which they get their turns."""
    turns: int
    """In how many turns each places its pods."""
    tie_breaker: TieBreaker
    is_erratic: bool = False
    """Whether the order changes after each round, and others may get in between a pod's end and its successor."""


class GangController:
    """Starts the tasks of a gang together, or not at all."""

    def __init__(self, ledger: Ledger, gang: Gang, tasks: Sequence[Rollout]) -> None:
        self.ledger, self.gang, self._tasks = ledger, gang, tasks
        self.members = [Controller(ledger, task) for task in tasks]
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
        members = [Controller(self.ledger, task, admission.tasks[task] if admission else None) for task in self._tasks]
        for each in members:
            if share := self.gang.shares.get(each.task, 0):
                each.step(share)
        while any([each.step(UNLIMITED) for each in members]):  # noqa: C419
            pass
        return members

    def step(self, stride: int) -> bool:
        """Try to start, or to place the pods beyond the minimum. Return whether anything changed."""
        if self.has_started:
            return any([each.step(stride) for each in self.members])  # noqa: C419
        scheduler = self.ledger.scheduler
        mark, preempted = scheduler.state.mark(), len(scheduler.preempted)
        members = self.attempt()
        running = {each.task: (each.task.replicas or 0) - each.short for each in members or ()}
        self.has_started = (
            members is not None
            and sum(running.values()) >= self.gang.minimum
            and all(running[task] >= share for task, share in self.gang.shares.items())
        )
        if members is not None and self.has_started:
            self.members = members
        else:
            scheduler.state.rewind(mark)
            del scheduler.preempted[preempted:]
        return self.has_started


class Trial:
    """One possible course of events. The scheduler's state is left as it ends."""

    def __init__(
        self, scheduler: Scheduler, quotas: Quotas, script: Script, tick: Callable[[], None] | None = None
    ) -> None:
        self.scheduler, self._tick = scheduler, tick
        self.ledger = Ledger(scheduler, quotas, is_erratic=script.is_erratic)
        scheduler.begin(script.tie_breaker)
        if scheduler.node_set.starts_empty:
            scheduler.scaler.fill_minimums()
        self._alone = {task: controller(self.ledger, task) for task in script.tasks if not task.gang}
        gangs: dict[Gang, list[Rollout]] = {}
        for task in script.tasks:
            if task.gang:
                gangs.setdefault(task.gang, []).append(task)
        self.gangs = {gang: GangController(self.ledger, gang, tasks) for gang, tasks in gangs.items()}
        self.displaced = Controller(self.ledger, Rollout(identity=ResourceId("", "")))
        """Finds nodes for the successors of preempted pods."""
        self.lost = Counter[PodSet]()
        """Preempted pods that have no successor."""
        self._handled = 0
        self._leaving = {each.pod_set for task in script.tasks for each in task.leaving()}
        self._leaving -= {each.pod_set for task in script.tasks for each in task.kept}
        self._play(script)

    def _play(self, script: Script) -> None:
        turns: dict[Controller | GangController, int] = {}
        for task in script.tasks:
            turns[self.gangs[task.gang] if task.gang else self._alone[task]] = -(-task.wanted // script.turns) or 1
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
        state = self.scheduler.state
        for victim, node, _ in self.scheduler.preempted[self._handled :]:
            if not victim.is_recreated:
                self.lost[victim] += 1
            elif victim not in self._leaving:
                self.displaced.add(
                    PendingPods(pod_set=victim, node=state.nodes[node].name if victim.is_tied else "", exists=True)
                )
        self._handled = len(self.scheduler.preempted)

    def controller(self, task: Rollout) -> Controller:
        """Return what carried a task out."""
        if task.gang is None:
            return self._alone[task]
        return next(each for each in self.gangs[task.gang].members if each.task is task)

    def evicted(self, task: Rollout) -> list[PendingPods]:
        """Return a task's pods that were preempted and found no other node."""
        if not self.scheduler.preempted:
            return []
        own = {task.pod_set, *task.pod_sets(), *(each.pod_set for each in task.kept)}
        lost = (PendingPods(pod_set=pod_set, number=number, exists=True) for pod_set, number in self.lost.items())
        return [slot for slot in (*self.displaced.missing, *lost) if slot.pod_set in own]

    def short(self, task: Rollout) -> int:
        """Return how many of a task's pods do not run in the end."""
        return self.controller(task).short + sum(slot.number for slot in self.evicted(task))

    def stall(self, task: Rollout) -> Stall:
        """Return the first pod that a task lacks."""
        return self.controller(task).stall() or Stall(self.evicted(task)[0], is_created=True)
