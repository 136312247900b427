"""Create and delete pods as Kubernetes' controllers do, a few at a time."""

from __future__ import annotations

from collections import Counter
from collections.abc import Callable, Iterable, Sequence

from msgspec import Struct
from msgspec.structs import replace

from placer.core.locations import ResourceId
from placer.scheduler.cache import UNLIMITED
from placer.scheduler.cluster_state import ExistingPod, PodSet
from placer.scheduler.scheduler import Scheduler
from placer.scheduler.scores import TieBreaker
from placer.simulation.new_pods import Allowance, Charge, Quotas
from placer.simulation.rollouts import Gang, PendingPods, Phase, Rolling, Rollout

_RANKED_EACH_TIME = 64
_PAUSE = 0.5
_MOST_OLD = 10_000
_NOWHERE = " "
"""The node of a pod that will never have one."""
_EARLY_RETRY = 0.5
_HASTE = 0.5
"""The chance that a deploy does not wait where it need not."""


class Ledger:
    """What has been created and deleted in one trial, as far as quotas care."""

    def __init__(self, scheduler: Scheduler, quotas: Quotas, *, is_erratic: bool = False) -> None:
        self.scheduler, self.quotas = scheduler, quotas
        self.deleted: set[PodSet] = set()
        """The pod sets of one pod whose pod has been deleted."""
        self._is_erratic = is_erratic
        self._spent: dict[Allowance, int] = {}

    def pauses(self) -> bool:
        """Whether others get a turn after some pods have been deleted, as they do while those shut down."""
        return self._is_erratic and self.scheduler.tie_breaker.random.random() < _PAUSE

    def left(self, allowance: Allowance) -> int:
        """Return how much of an allowance is not in use."""
        return allowance.hard - allowance.used - self._spent.get(allowance, 0)

    def lacking(self, charges: Iterable[Charge]) -> list[Charge]:
        """Return the charges for which too little is left."""
        return [each for each in charges if self.left(each.allowance) < each.amount]

    def spend(self, charges: Iterable[Charge], times: int) -> None:
        """Take from allowances, or give back if `times` is negative."""
        for allowance, amount in charges:
            self.scheduler.cache.assign(self._spent, allowance, self._spent.get(allowance, 0) + amount * times)

    def allowed(self, pod_set: PodSet) -> int:
        """Return how many more pods of a pod set the API server would create."""
        quotas = (self.left(each) // amount for each, amount in self.quotas.charges(pod_set))
        return 0 if pod_set.refusal else max(0, min(quotas, default=UNLIMITED))

    def create(self, pod_set: PodSet, number: int) -> int:
        """Create up to a number of pods, and return how many the API server allows."""
        allowed = min(number, self.allowed(pod_set))
        self.spend(self.quotas.charges(pod_set), allowed)
        return allowed

    def delete(self, pod: ExistingPod) -> None:
        """Delete a pod, which may have been preempted or never placed."""
        cache = self.scheduler.cache
        nodes_of = cache.nodes_of(pod.pod_set)
        # One that was waiting at the start may have found a node since.
        node = cache.index.get(pod.node) if pod.node or len(pod.pod_set.members) > 1 else next(iter(nodes_of), None)
        if node is not None and node in nodes_of:
            cache.add(pod.pod_set, node, -1)
        self.spend(self.quotas.charges(pod.pod_set), -1)
        if len(pod.pod_set.members) == 1:
            self.deleted.add(pod.pod_set)

    def by_dispensability(self, pods: Sequence[ExistingPod], related: Iterable[PodSet]) -> list[ExistingPod]:
        """Sort pods so that the last is the one that a ReplicaSet deletes first."""
        cache, crowds = self.scheduler.cache, Counter[str]()
        for pod_set in dict.fromkeys(related):
            crowds.update({cache.nodes[node].name: number for node, number in cache.nodes_of(pod_set).items()})
        chance = self.scheduler.tie_breaker.random.random
        return sorted(
            pods, key=lambda each: (each.node not in cache.index, not each.is_ready, crowds[each.node], chance())
        )


class Stall(Struct, frozen=True):
    """Where a controller is stuck."""

    slot: PendingPods
    is_created: bool
    """False if it is the API server that refuses the pod."""
    old: int = 0
    """How many old pods wait for this one."""


class Controller:
    """Works through a rollout's slots."""

    def __init__(self, ledger: Ledger, rollout: Rollout, slots: Sequence[PendingPods] | None = None) -> None:
        self.ledger, self.rollout = ledger, rollout
        self.missing = {slot: slot.number for slot in (rollout.slots if slots is None else slots)}
        self._uncreated = {slot: slot.number for slot in self.missing if not slot.exists}
        self._replaced: set[PendingPods] = set()
        self._has_begun = False

    def add(self, slot: PendingPods) -> None:
        """Take on pods that exist already."""
        self.missing[slot] = slot.number

    @property
    def short(self) -> int:
        """How many pods it still lacks."""
        return sum(self.missing.values())

    def stall(self) -> Stall | None:
        """Return the first of the pods that it lacks."""
        slot = next(iter(self.missing), None)
        if slot is None:
            return None
        waiting = sum(each.replaces is not None and each not in self._replaced for each in self.missing)
        return Stall(slot, self._uncreated.get(slot, 0) < self.missing[slot], waiting)

    def step(self, stride: int) -> bool:
        """Place up to `stride` pods, and return whether anything changed."""
        has_changed = not self._has_begun and self._begin()
        if has_changed and self.ledger.pauses():
            return True
        stuck = 0
        for slot in list(self.missing):
            if slot.waits and stuck >= self.rollout.window:
                continue
            if slot.is_passing and slot.pod_set in self.ledger.deleted:
                del self.missing[slot]
                continue
            if slot.replaces and not slot.surges and self._replace(slot, slot.replaces):
                has_changed = True
                if self.ledger.pauses():
                    break
            asked = min(stride, self.missing[slot])
            placed = self._fill(slot, asked)
            has_changed |= placed > 0
            stuck += placed < asked
            stride -= placed
            if not stride:
                break
        return has_changed

    def _begin(self) -> bool:
        rollout, self._has_begun = self.rollout, True
        going = list(rollout.old)
        if rollout.surplus:
            ranked = self.ledger.by_dispensability(rollout.kept, (each.pod_set for each in rollout.kept))
            going += ranked[-rollout.surplus :]
        for pod in going:
            self.ledger.delete(pod)
        return bool(going)

    def _replace(self, slot: PendingPods, pod: ExistingPod) -> bool:
        if slot in self._replaced:
            return False
        self._replaced.add(slot)
        self.ledger.delete(pod)
        return True

    def _fill(self, slot: PendingPods, asked: int) -> int:
        scheduler, uncreated = self.ledger.scheduler, self._uncreated.get(slot, 0)
        waiting = self.missing[slot] - uncreated
        if waiting < asked:
            created = self.ledger.create(slot.pod_set, asked - waiting)
            self._uncreated[slot], waiting = uncreated - created, waiting + created
        placed = scheduler.place(slot.pod_set, min(asked, waiting), scheduler.cache.index.get(slot.node))
        self.missing[slot] -= placed
        if not self.missing[slot]:
            del self.missing[slot]
            if slot.replaces:
                self._replace(slot, slot.replaces)
        return placed


class RollingController(Controller):
    """Rolls a Deployment from its old pods to those of its one slot."""

    def __init__(self, ledger: Ledger, rollout: Rollout, bounds: Rolling) -> None:
        super().__init__(ledger, rollout)
        (self._slot,) = rollout.slots
        self._bounds, self._old, self._unborn = bounds, list(rollout.old), rollout.unborn
        self._replicas = rollout.replicas or 0
        self._is_ranked = False

    def stall(self) -> Stall | None:
        stall = super().stall()
        return stall and replace(stall, old=len(self._old))

    def step(self, stride: int) -> bool:
        has_changed = not self._has_begun and self._begin()
        goal = self.short - stride
        while True:
            has_moved = self.ledger.scheduler.tie_breaker.random.choice((True, False)) and self._scale_up(
                self.short - goal
            )
            if self._scale_down():
                if self.ledger.pauses():
                    return True
                has_moved = True
            has_moved |= self._scale_up(self.short - goal)
            has_changed |= has_moved
            if not has_moved or self.short <= goal:
                return has_changed

    def _begin(self) -> bool:
        """Scale the old ReplicaSet up to the new count first, as the controller does."""
        self._has_begun, scheduler, model = True, self.ledger.scheduler, self._old[-1]
        cache, pod_set = scheduler.cache, model.pod_set
        for pod in self.rollout.withdrawn:
            self.ledger.delete(pod)
        while self._unborn and len(self._old) < _MOST_OLD and self.ledger.create(pod_set, 1):
            self._unborn -= 1
            is_placed = scheduler.place(pod_set, 1)
            self._old.append(ExistingPod(pod_set, cache.nodes[scheduler.last_node].name if is_placed else _NOWHERE, {}))
            if not is_placed:
                break
        return len(self._old) > len(self.rollout.old)

    def _scale_up(self, most: int) -> bool:
        available = self._replicas - self.short
        allowed = self._replicas + self._bounds.surge - available - len(self._old) - self._unborn
        asked = min(allowed, most, self.short)
        return asked > 0 and self._fill(self._slot, asked) > 0

    def _scale_down(self) -> bool:
        unready = self.short if self._slot.number - self.short >= self._bounds.together else self._slot.number
        spare = len(self._old) + self._unborn - unready + self._bounds.unavailable
        unborn = max(0, min(spare, self._unborn))
        self._unborn -= unborn
        going = min(spare - unborn, len(self._old))
        if going > 0 and (len(self._old) <= _RANKED_EACH_TIME or not self._is_ranked):
            related = (self._slot.pod_set, *(each.pod_set for each in self._old))
            self._old, self._is_ranked = self.ledger.by_dispensability(self._old, related), True
        for _ in range(going):
            self.ledger.delete(self._old.pop())
        return unborn + going > 0 and spare > 0


# Play all rollouts out once, in one order and with one way of breaking ties.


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

    def attempt(self) -> list[Controller] | None:
        """Place as many of its pods as fit; None if its queue does not admit it."""
        admission = next((each for each in self.gang.admissions if not self.ledger.lacking(each.charges)), None)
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
    """One possible course of events. The scheduler's cache is left as it ends.

    `on_settled` is told of each rollout whose pods are about to end, or which is stuck ahead of a later phase. Such a
    phase would never begin. It is played all the same, to show what else is wrong.
    """

    def __init__(
        self,
        scheduler: Scheduler,
        quotas: Quotas,
        script: Script,
        tick: Callable[[], None] | None = None,
        on_settled: Callable[[Trial, Rollout], None] | None = None,
    ) -> None:
        self.scheduler, self._tick, self._on_settled = scheduler, tick, on_settled
        self.settled: set[Rollout] = set()
        self.ledger = Ledger(scheduler, quotas, is_erratic=script.is_erratic)
        scheduler.begin(script.tie_breaker)
        scheduler.scaler.fill_minimums()
        self._alone: dict[Rollout, Controller] = {}
        gangs: dict[Gang, list[Rollout]] = {}
        for rollout in script.rollouts:
            if rollout.gang:
                gangs.setdefault(rollout.gang, []).append(rollout)
            elif rollout.rolling:
                self._alone[rollout] = RollingController(self.ledger, rollout, rollout.rolling)
            else:
                self._alone[rollout] = Controller(self.ledger, rollout)
        self.gangs = {gang: GangController(self.ledger, gang, rollouts) for gang, rollouts in gangs.items()}
        self.displaced = Controller(self.ledger, Rollout(identity=ResourceId("", "")))
        """Finds nodes for the successors of preempted pods."""
        self.lost = Counter[PodSet]()
        """Preempted pods that have no successor."""
        self._handled = 0
        self._leaving = {each.pod_set for rollout in script.rollouts for each in rollout.leaving()}
        self._leaving -= {each.pod_set for rollout in script.rollouts for each in rollout.kept}
        self._play(script)

    def _actor(self, rollout: Rollout) -> Controller | GangController:
        return self.gangs[rollout.gang] if rollout.gang else self._alone[rollout]

    def _play(self, script: Script) -> None:
        random = script.tie_breaker.random
        strides = {self._actor(rollout): -(-rollout.wanted // script.turns) or 1 for rollout in script.rollouts}
        phases = list(dict.fromkeys(each.phase for each in script.rollouts if each.phase))
        is_hasty = bool(phases) and script.is_erratic and random.random() < _HASTE
        self._unfinished = [each for each in phases if each.is_sure or not is_hasty]
        self._staged = [each for each in script.rollouts if each.phase or each.ends]
        order = active = self._order(strides)
        # Those that are stuck mostly try again once the others are through, as after the scheduler's back-off.
        while True:
            moved = [(each, stride) for each, stride in active if self._step(each, stride)]
            is_stuck = not moved and len(active) == len(order)
            if self._staged and self._advance(is_stuck=is_stuck):
                moved = order = self._order(strides)
            elif is_stuck:
                return
            elif not moved or (script.is_erratic and random.random() < _EARLY_RETRY):
                moved = order
            active = random.sample(moved, len(moved)) if script.is_erratic else moved

    def _order(self, strides: dict[Controller | GangController, int]) -> list[tuple[Controller | GangController, int]]:
        """Return who has a turn now, and with how many pods."""
        unfinished = set(self._unfinished)
        phases = {each.phase for each in self._staged if each.phase}
        self._ahead: set[Phase] = {each for each in phases if not unfinished.isdisjoint(each.before())}
        idle = {self._actor(each) for each in self._staged if each in self.settled or each.phase in self._ahead}
        return [*(each for each in strides.items() if each[0] not in idle), (self.displaced, UNLIMITED)]

    def _advance(self, *, is_stuck: bool) -> bool:
        """End the pods and the phases that are through, and return whether there were any."""
        begun = (each for each in self._staged if each not in self.settled and each.phase not in self._ahead)
        ended = [each for each in begun if each.ends and not self.short(each)]
        for rollout in ended:
            self._settle(rollout)
            self._end(rollout)
        current = [each for each in self._unfinished if each not in self._ahead]
        through = [each for each in current if not any(map(self.short, each.awaited))]
        for phase in current if is_stuck and not (ended or through) else ():
            through.append(phase)
            is_last = not any(each.earlier is phase for each in self._ahead)
            for rollout in filter(self.short, phase.awaited) if phase.is_sure and not is_last else ():
                self._settle(rollout)
        self._unfinished = [each for each in self._unfinished if each not in through]
        return bool(ended or through)

    def _settle(self, rollout: Rollout) -> None:
        self.settled.add(rollout)
        if self._on_settled:
            self._on_settled(self, rollout)

    def _end(self, rollout: Rollout) -> None:
        cache = self.scheduler.cache
        for pod_set in dict.fromkeys([*rollout.pod_sets(), *(each.pod_set for each in rollout.kept)]):
            for node, number in list(cache.nodes_of(pod_set).items()):
                cache.add(pod_set, node, -number)
                self.ledger.spend(self.ledger.quotas.charges(pod_set), -number)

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
                only = cache.nodes[node].name if victim.is_tied else ""
                self.displaced.add(PendingPods(pod_set=victim, node=only, exists=True))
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
