"""Run a number of trials, and keep what they show."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Sequence
from functools import partial
from itertools import accumulate, islice
from random import Random
from typing import NamedTuple

from msgspec import Struct

from placer.kube.taints import Fit
from placer.scheduler.causes import Cause
from placer.scheduler.explanations import explain
from placer.scheduler.node_fit import cause_of
from placer.scheduler.pod_sets import PodSet
from placer.scheduler.results import Reason
from placer.scheduler.scheduler import MOST_PODS, Scheduler
from placer.scheduler.scores import TieBreaker
from placer.simulation import shortfalls
from placer.simulation.quotas import Quotas
from placer.simulation.rollouts import Rollout
from placer.simulation.trials import Script, Trial

MOST_TRIALS = 48

_FEWEST_TRIALS, _TRUSTED_TRIALS = 2, 12
_MOST_WORK = 400_000
_STEPS = 100
_TURNS = (1, 2, 8, 8)
_NOISES = (0.5, 0.5, 4)
"""The scheduler's own scores are whole numbers. More noise stands for the parts of them that are left out."""

TrialProgress = Callable[[int, int], None]
"""Told how many of how many steps are done."""


def ignore(*_: object) -> None:
    """Stand in for a function that is told of progress."""


class Tally(NamedTuple):
    """How many pods a workload should have, and how many run."""

    replicas: int | None
    running: int


class Failure(Struct, frozen=True):
    """How a task fell short in the first trial in which it did."""

    tally: Tally
    reasons: list[Reason]
    vague: list[Reason]
    """What is not known, and might have let it run."""


def _scripts(tasks: Sequence[Rollout]) -> Iterator[Script]:
    """Yield the order of the release, then the one that is hardest on large pods, then random ones."""

    def bulk(task: Rollout) -> tuple[int, ...]:
        takes = task.slots[0].pod_set.takes if task.slots else {}
        return task.is_daemon, len(takes), takes.get("cpu", 0), takes.get("memory", 0)

    yield Script(tasks, 1, TieBreaker(Random(0), _NOISES[0]))
    yield Script(sorted(tasks, key=bulk), 1, TieBreaker(Random(1), _NOISES[0]))
    yield Script(tasks[::-1], 1, TieBreaker(Random(2), _NOISES[0]))
    for seed in range(3, MOST_TRIALS):
        random = Random(seed)
        tie_breaker = TieBreaker(random, _NOISES[seed % len(_NOISES)])
        yield Script(random.sample(tasks, len(tasks)), _TURNS[seed % len(_TURNS)], tie_breaker, is_erratic=True)


class Observations:
    """What became of each task, in the first trial and at its worst."""

    def __init__(self, scheduler: Scheduler, quotas: Quotas, tasks: Sequence[Rollout]) -> None:
        self._scheduler, self._quotas, self._tasks = scheduler, quotas, tasks
        self._reported = [task for task in tasks if task.is_reported]
        self.tallies: dict[Rollout, Tally] = {}
        """In the first trial."""
        self.failures: dict[Rollout, Failure] = {}
        self.doubts: dict[Rollout, list[Reason]] = {}
        """About the nodes that its pods went to in the first trial."""
        self.crowded: set[Rollout] = set()
        """Those that ran, but with too little to spare for the few trials that a large cluster gets."""

    def gather(
        self, on_first: Callable[[Trial], None] = ignore, progress: TrialProgress = ignore, most: int = MOST_TRIALS
    ) -> None:
        """Run trials until their share of work is used up. The work is counted, so the same input gets the same."""
        state = self._scheduler.state
        start, pods = state.work, min(MOST_PODS, sum(task.wanted for task in self._tasks)) + 1

        def tick(trials: int) -> None:
            by_work = max(trials / MOST_TRIALS, (state.work - start) / _MOST_WORK)
            by_pods = (trials + min(1, self._scheduler.steps / pods)) / _FEWEST_TRIALS
            progress(int(_STEPS * min(1, by_work, by_pods)), _STEPS)

        for index, script in enumerate(islice(_scripts(self._tasks), most)):
            with state.trying():
                trial = Trial(self._scheduler, self._quotas, script, partial(tick, index))
                self._take(trial, is_first=not index)
                if not index:
                    on_first(trial)
                if (state.work - start) * _TRUSTED_TRIALS > _MOST_WORK * (index + 1):
                    self.crowded.update(self._crowded(trial))
            work = state.work - start
            is_settled = len(self.failures) == len(self._reported) or not any(task.slots for task in self._tasks)
            if is_settled or (index + 1 >= _FEWEST_TRIALS and work >= _MOST_WORK):
                return

    def _take(self, trial: Trial, *, is_first: bool) -> None:
        for task in self._reported:
            short, added, gaps = trial.short(task), *self._on_new_nodes(task)
            replicas = None if task.replicas is None else task.replicas + added
            tally = Tally(replicas, max(0, (replicas or 0) - short - len(gaps)))
            if is_first:
                self.tallies[task] = tally
                self.doubts[task] = list(dict.fromkeys(each for own in task.pod_sets() for each in self._doubts(own)))
                self.doubts[task] += self._on_preemption(task)
            if task in self.failures:
                continue
            if short:
                vague = shortfalls.vague(self._scheduler, trial.stall(task).slot.pod_set)
                self.failures[task] = Failure(tally, shortfalls.reasons(trial, task), vague)
            elif gaps and task.pod_set:
                self.failures[task] = Failure(
                    tally, explain(self._scheduler.rules(task.pod_set), len(gaps), gaps[0]), []
                )

    def _crowded(self, trial: Trial) -> Iterator[Rollout]:
        """Yield the tasks that vie for nodes on which there would be no room for them if they came last."""
        scheduler, state = self._scheduler, self._scheduler.state
        is_anyone_short = any(trial.short(task) for task in self._reported)
        used = {task: {node for own in task.pod_sets() for node in state.nodes_of(own)} for task in self._reported}
        for task in self._reported:
            pod_set = next(task.pod_sets(), None)
            if pod_set is None or task.is_daemon or task in self.failures or task in self.crowded:
                continue
            rules, wanted = scheduler.rules(pod_set), task.wanted if is_anyone_short else 1
            standings = rules.standings
            nodes = (node for node in reversed(range(len(standings))) if not standings[node].blockers)
            spare = (max(0, min([free[node] // amount for free, amount, _ in rules.requests])) for node in nodes)
            if any(total >= wanted for total in accumulate(spare)) or scheduler.scaler.offers(pod_set.pod.needs):
                continue
            if any(other is not task and not standings[node].blockers for other, own in used.items() for node in own):
                yield task

    def _on_new_nodes(self, task: Rollout) -> tuple[int, list[int]]:
        """Return how many added nodes should have a DaemonSet's pod, and which of them have none."""
        scheduler = self._scheduler
        if not (task.is_daemon and task.pod_set and scheduler.scaler.added):
            return 0, []
        standings, nodes_of = scheduler.rules(task.pod_set).standings, scheduler.state.nodes_of(task.pod_set)
        nodes = [node for node in scheduler.scaler.added if not standings[node].blockers]
        return len(nodes), [node for node in nodes if node not in nodes_of]

    def _on_preemption(self, task: Rollout) -> list[Reason]:
        """Return a doubt if a gang runs only by preempting, which its scheduler may not be set up to do."""
        own = set(task.pod_sets()) if task.gang and task.gang.minimum else set()
        if own and any(each.by in own for each in self._scheduler.preempted):
            return [Reason(Cause.GANG, "it fits only if its gang scheduler is set up to preempt", "add nodes")]
        return []

    def _doubts(self, pod_set: PodSet) -> Iterator[Reason]:
        state, scaler, needs = self._scheduler.state, self._scheduler.scaler, pod_set.pod.needs
        nodes_of = state.nodes_of(pod_set)
        for place in nodes_of:
            node, doubts = state.nodes[place], self._scheduler.rules(pod_set).standings[place].doubts
            yield from (Reason(cause_of(each), each.text) for each in doubts)
            if place < state.real and not node.capacity and needs.requests:
                yield Reason(
                    Cause.CAPACITY,
                    "a node was saved without its status, so its size is not known",
                    "save it with `kubectl get nodes -o json`",
                )
        added = [scaler.added[place] for place in nodes_of if place in scaler.added]
        for pool in dict.fromkeys(each.pool for each in added):
            offers = scaler.at_start[pool].candidates(needs)
            if offers and offers[0].verdict.fit is Fit.UNKNOWN:
                yield from shortfalls.pool_doubts(pool, offers[0].verdict.deciding)
