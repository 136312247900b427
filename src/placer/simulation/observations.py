"""Run a number of trials, and keep what they show."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Sequence
from functools import partial
from itertools import accumulate, islice
from random import Random
from typing import NamedTuple

from msgspec import Struct
from msgspec.structs import replace

from placer.kube.gangs import VOLCANO_SCHEDULER
from placer.kube.taints import Fit
from placer.scheduler.budgets import BUDGETS
from placer.scheduler.cluster_state import PodSet
from placer.scheduler.cycle_state import explain
from placer.scheduler.reasons import Cause, Reason
from placer.scheduler.scheduler import MOST_PODS, Scheduler
from placer.scheduler.scores import TieBreaker
from placer.simulation import shortfalls
from placer.simulation.controllers import Script, Trial
from placer.simulation.new_pods import Quotas, unlisted
from placer.simulation.rollouts import Rollout

MOST_TRIALS = 48

_FEWEST_TRIALS, _TRUSTED_TRIALS = 2, 12
_MOST_WORK = 400_000
_STEPS = 100
_QUICK_SAMPLE = 30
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
    """How a rollout fell short in the first trial in which it did."""

    tally: Tally
    reasons: list[Reason]
    vague: list[Reason]
    """What is not known, and might have let it run."""


def _scripts(rollouts: Sequence[Rollout]) -> Iterator[Script]:
    """Yield the order of the release, then the one that is hardest on large pods, then random ones."""

    def bulk(rollout: Rollout) -> tuple[int, ...]:
        takes = rollout.slots[0].pod_set.takes if rollout.slots else {}
        return rollout.is_daemon, len(takes), takes.get("cpu", 0), takes.get("memory", 0)

    yield Script(rollouts, 1, TieBreaker(Random(0), _NOISES[0]))
    yield Script(sorted(rollouts, key=bulk), 1, TieBreaker(Random(1), _NOISES[0]))
    yield Script(rollouts[::-1], 1, TieBreaker(Random(2), _NOISES[0]))
    for seed in range(3, MOST_TRIALS):
        random = Random(seed)
        tie_breaker = TieBreaker(random, _NOISES[seed % len(_NOISES)])
        yield Script(random.sample(rollouts, len(rollouts)), _TURNS[seed % len(_TURNS)], tie_breaker, is_erratic=True)


class Observations:
    """What became of each rollout, in the first trial and at its worst."""

    def __init__(self, scheduler: Scheduler, quotas: Quotas, rollouts: Sequence[Rollout]) -> None:
        self._scheduler, self._quotas, self._rollouts = scheduler, quotas, rollouts
        self._reported = [rollout for rollout in rollouts if rollout.is_reported]
        self.tallies: dict[Rollout, Tally] = {}
        """In the first trial."""
        self.failures: dict[Rollout, Failure] = {}
        self.doubts: dict[Rollout, list[Reason]] = {}
        """About the nodes that its pods went to in the first trial."""
        self.crowded: set[Rollout] = set()
        """Those that ran, but with too little to spare for the few trials that a large cluster gets."""
        self._needy: set[Rollout] = set()

    def gather(
        self,
        on_first: Callable[[Trial], None] = ignore,
        progress: TrialProgress = ignore,
        most: int = MOST_TRIALS,
        *,
        is_one_of_many: bool = False,
    ) -> None:
        """Run trials until their share of work is used up. The work is counted, so the same input gets the same.

        For one of many scenarios, the fewest trials will do while there is room to spare.
        """
        cache = self._scheduler.cache
        start, pods = cache.work, min(MOST_PODS, sum(rollout.wanted for rollout in self._rollouts)) + 1

        def tick(trials: int) -> None:
            by_work = max(trials / MOST_TRIALS, (cache.work - start) / _MOST_WORK)
            by_pods = (trials + min(1, self._scheduler.steps / pods)) / _FEWEST_TRIALS
            progress(int(_STEPS * min(1, by_work, by_pods)), _STEPS)

        for index, script in enumerate(islice(_scripts(self._rollouts), most)):
            if is_one_of_many and not index:
                script = replace(script, tie_breaker=script.tie_breaker._replace(sample=_QUICK_SAMPLE))
            with cache.trying():
                on_doubtful: dict[Rollout, list[Reason]] = {}
                take = partial(self._take, is_first=not index, on_doubtful=on_doubtful)
                trial = Trial(self._scheduler, self._quotas, script, partial(tick, index), take)
                for rollout in self._reported:
                    if rollout not in trial.settled:
                        take(trial, rollout)
                if not index:
                    on_first(trial)
                if (cache.work - start) * _TRUSTED_TRIALS > _MOST_WORK * (index + 1):
                    self.crowded.update(self._crowded(trial))
                is_roomy = is_one_of_many and self._is_roomy(is_first=not index)
            if on_doubtful:
                self._try_without(on_doubtful, script)
            work = cache.work - start
            is_idle = not any(rollout.slots for rollout in self._rollouts)
            is_settled = is_idle or is_roomy or len(self.failures) == len(self._reported)
            if is_settled or (index + 1 >= _FEWEST_TRIALS and work >= _MOST_WORK):
                return

    def _take(
        self, trial: Trial, rollout: Rollout, *, is_first: bool, on_doubtful: dict[Rollout, list[Reason]]
    ) -> None:
        short, added, gaps = trial.short(rollout), *self._on_new_nodes(rollout)
        replicas = None if rollout.replicas is None else rollout.replicas + added
        tally = Tally(replicas, max(0, (replicas or 0) - short - len(gaps)))
        if is_first:
            self.tallies[rollout] = tally
            doubts = dict.fromkeys(each for own in rollout.pod_sets() for each in self._doubts(own))
            self.doubts[rollout] = [*doubts, *self._on_preemption(rollout)]
        if reasons := self._on_doubtful_nodes(rollout):
            on_doubtful[rollout] = reasons
        if rollout in self.failures:
            return
        if short:
            vague = shortfalls.vague(self._scheduler, trial.stall(rollout).slot.pod_set)
            self.failures[rollout] = Failure(tally, shortfalls.reasons(trial, rollout), vague)
        elif gaps and rollout.pod_set:
            why = explain(self._scheduler.cycle(rollout.pod_set), len(gaps), gaps[0])
            self.failures[rollout] = Failure(tally, why, [])

    def _on_doubtful_nodes(self, rollout: Rollout) -> list[Reason]:
        """Return why the pools may not add the nodes that a rollout's pods are on."""
        cache, added = self._scheduler.cache, self._scheduler.scaler.added
        if not added or rollout.is_daemon or rollout in self._needy:
            return []
        offers = (added[place] for own in rollout.pod_sets() for place in cache.nodes_of(own) if place in added)
        return list(dict.fromkeys(each for pool, node in offers for each in shortfalls.pool_doubts(pool, node.doubts)))

    def _try_without(self, doubts: dict[Rollout, list[Reason]], script: Script) -> None:
        """Repeat a trial without doubtful nodes. Only the rollouts that then fall short needed them."""
        scaler = self._scheduler.scaler
        with self._scheduler.cache.trying():
            scaler.shuns_doubt = True
            trial = Trial(self._scheduler, self._quotas, script, ignore)
            scaler.shuns_doubt = False
            # One that had other nodes can be crowded out by those that lose theirs.
            shared = list(dict.fromkeys(each for own in doubts.values() for each in own))
            for rollout in self._reported:
                is_new = rollout in doubts or (rollout not in self.failures and rollout not in self._needy)
                if is_new and trial.short(rollout):
                    self._needy.add(rollout)
                    self.doubts[rollout] += doubts.get(rollout, shared)

    def _crowded(self, trial: Trial) -> Iterator[Rollout]:
        """Yield the rollouts that vie for nodes on which there would be no room for them if they came last."""
        scheduler, cache = self._scheduler, self._scheduler.cache
        is_anyone_short = any(trial.short(rollout) for rollout in self._reported)
        used = {
            rollout: {node for own in rollout.pod_sets() for node in cache.nodes_of(own)} for rollout in self._reported
        }
        for rollout in self._reported:
            pod_set = next(rollout.pod_sets(), None)
            if pod_set is None or rollout.is_daemon or rollout in self.failures or rollout in self.crowded:
                continue
            cycle, wanted = scheduler.cycle(pod_set), rollout.wanted if is_anyone_short else 1
            results = cycle.results
            if any(total >= wanted for total in accumulate(cycle.spares().values())) or scheduler.scaler.offers(
                pod_set.pod.needs
            ):
                continue
            if any(other is not rollout and not results[node].blockers for other, own in used.items() for node in own):
                yield rollout

    def _is_roomy(self, *, is_first: bool) -> bool:
        """Whether each pod could still go to as many nodes as there are pods to place.

        Where a pod closes only its own node to the others, no order can then fail.
        """
        scheduler, wanted = self._scheduler, sum(rollout.wanted for rollout in self._rollouts)
        if self.failures or scheduler.preempted or scheduler.scaler.added:
            return False
        for cycle in (scheduler.cycle(each) for rollout in self._reported for each in rollout.pod_sets()):
            if is_first and not (cycle.is_plain and all(each.pods.topology.is_per_node for each in cycle.barriers)):
                return False
            open_nodes = (node for node in range(len(cycle.results)) if not cycle.obstacle(node))
            if next(islice(open_nodes, wanted, None), None) is None:
                return False
        return True

    def _on_new_nodes(self, rollout: Rollout) -> tuple[int, list[int]]:
        """Return how many added nodes should have a DaemonSet's pod, and which of them have none."""
        scheduler = self._scheduler
        if not (rollout.is_daemon and rollout.pod_set and scheduler.scaler.added):
            return 0, []
        results, nodes_of = scheduler.cycle(rollout.pod_set).results, scheduler.cache.nodes_of(rollout.pod_set)
        nodes = [node for node in scheduler.scaler.added if not results[node].blockers]
        return len(nodes), [node for node in nodes if node not in nodes_of]

    def _on_preemption(self, rollout: Rollout) -> list[Reason]:
        """Return the doubts about how room is made: for a gang, for Volcano's pods, or past unknown budgets."""
        scheduler, gang, own = self._scheduler, rollout.gang, set(rollout.pod_sets())
        preempts = any(each.by in own for each in scheduler.preempted)
        if preempts and ((gang and gang.minimum) or any(each.pod.scheduler == VOLCANO_SCHEDULER for each in own)):
            return [Reason(Cause.GANG, "it fits only if its gang scheduler is set up to preempt", "add nodes")]
        places = (place for each in own for place in scheduler.cache.nodes_of(each))
        makes_room = gang and (preempts or any(each in scheduler.scaler.added for each in places))
        return [
            *(gang.doubts_without_room if gang and makes_room else []),
            *(unlisted(scheduler.cache.cluster_state, BUDGETS) if scheduler.preempted else []),
        ]

    def _doubts(self, pod_set: PodSet) -> Iterator[Reason]:
        cache, scaler, needs = self._scheduler.cache, self._scheduler.scaler, pod_set.pod.needs
        nodes_of = cache.nodes_of(pod_set)
        # Pods that have not moved are in no doubt.
        for place in filter(cache.changed.__contains__, nodes_of):
            node, reasons = cache.nodes[place], self._scheduler.cycle(pod_set).results[place].reasons
            yield from (Reason(each.cause, each.message) for each in reasons if each.fit is Fit.UNKNOWN)
            unmodelled = cache.cluster_state.unmodelled_on(node.name) if place < cache.real else ()
            yield from (Reason(Cause.OTHER, each.problem) for each in unmodelled)
            if place < cache.real and not node.capacity and needs.requests:
                message = "a node was saved without its status, so its size is not known"
                yield Reason(Cause.CAPACITY, message, "save it with `kubectl get nodes -o json`")
        added = [scaler.added[place] for place in nodes_of if place in scaler.added]
        for pool in dict.fromkeys(each.pool for each in added):
            offers = scaler.at_start[pool].candidates(needs)
            if offers and offers[0].verdict.fit is Fit.UNKNOWN:
                yield from shortfalls.pool_doubts(pool, offers[0].verdict.deciding)
