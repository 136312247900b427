"""Which pods cannot be preempted without breaking a PodDisruptionBudget. The scheduler spares those if it can."""

from __future__ import annotations

from collections import Counter
from collections.abc import Iterable, Sequence
from functools import cached_property
from random import Random

from placer.kube.objects import identify
from placer.kube.paths import get
from placer.kube.pod_info import Selector, read_selector, selects
from placer.scheduler.cache import UNLIMITED, SchedulerCache
from placer.scheduler.cluster_state import PodSet

BUDGETS = ("policy", "PodDisruptionBudget")
_Key = tuple[str, str]
"""A budget's namespace and name."""


class Budgets:
    """The disruptions that each budget allows during a simulation."""

    def __init__(self, cache: SchedulerCache) -> None:
        self._cache = cache
        self._over: dict[PodSet, list[_Key]] = {}
        self._spent: dict[_Key, int] = {}

    def violating(self, pods: Sequence[PodSet], random: Random) -> list[bool]:
        """Say for each of a node's pods, the most important first, whether its eviction would break a budget."""
        left = Counter[_Key]()
        found = []
        for pod_set in pods:
            for key in (keys := self._of(pod_set)):
                left[key] = (left[key] if key in left else self._allowed(key, random)) - 1
            found.append(any(left[key] < 0 for key in keys))
        return found

    def spend(self, victims: Iterable[PodSet]) -> None:
        """Count some evictions."""
        for key in (key for each in victims for key in self._of(each)):
            self._cache.assign(self._spent, key, self._spent.get(key, 0) + 1)

    def _allowed(self, key: _Key, random: Random) -> int:
        """Leave to chance what depends on how soon the budget's controller sees pods come and go."""
        if (allowed := self._settled.get(key)) is None:
            return random.choice((0, UNLIMITED))
        return random.choice((allowed, allowed - self._spent[key])) if key in self._spent else allowed

    def _of(self, pod_set: PodSet) -> list[_Key]:
        if pod_set not in self._over:
            namespace, labels = pod_set.owner.namespace, pod_set.pod.labels
            own = self._selectors.get(namespace, {}).items() if labels else ()
            self._over[pod_set] = [(namespace, name) for name, selector in own if selects(selector, labels)]
        return self._over[pod_set]

    @cached_property
    def _selectors(self) -> dict[str, dict[str, Selector]]:
        found: dict[str, dict[str, Selector]] = {}
        for budget in self._cache.cluster_state.all(*BUDGETS):
            # Unlike eviction, preemption takes an empty selector to select nothing.
            if selector := read_selector(get(budget, ("spec", "selector"))):
                found.setdefault(identify(budget).namespace, {})[identify(budget).name] = selector
        return found

    @cached_property
    def _settled(self) -> dict[_Key, int]:
        """What the status allows, of each budget that the release leaves as it is and gives no new pods."""
        cluster_state, found = self._cache.cluster_state, {}
        growing = {key for each in self._cache.newcomers if not each.is_terminating for key in self._of(each)}
        for live in cluster_state.snapshot.all(*BUDGETS):
            key, allowed = (identify(live).namespace, identify(live).name), get(live, ("status", "disruptionsAllowed"))
            is_same = get(cluster_state.find(*BUDGETS, *key), ("spec",)) == live.get("spec")
            if isinstance(allowed, int) and is_same and key not in growing:
                found[key] = allowed
        return found
