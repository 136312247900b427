"""Every pod that could be preempted, in any order of events."""

from __future__ import annotations

from collections import Counter
from collections.abc import Iterator

from placer.simulation.cohorts import Cohort
from placer.simulation.rules import Rules
from placer.simulation.scheduling import Scheduler

_FEW_COHORTS = 200


def possible_victims(scheduler: Scheduler, arrivals: Counter[Cohort]) -> list[tuple[Cohort, int]]:
    """Return cohorts with their nodes, and add the victims' successors, which may preempt in turn, to the arrivals."""
    state, found = scheduler.state, dict[tuple[Cohort, int], None]()
    while preempters := [each for each in arrivals if scheduler.can_preempt(each)]:
        if len(arrivals) > _FEW_COHORTS:
            # With so many, it is not worth asking where each may go.
            highest = max(each.priority for each in preempters)
            pairs = [(each, node) for node, pods in enumerate(state.pods) for each in pods if each.priority < highest]
        else:
            demands = _demands(scheduler, arrivals)
            pairs = [pair for each in preempters for pair in _in_the_way(scheduler.rules(each), demands)]
        if not (new := [pair for pair in dict.fromkeys(pairs) if pair not in found]):
            break
        for cohort, node in new:
            found[cohort, node] = None
            if cohort.is_recreated:
                arrivals[cohort] += state.pods[node][cohort]
    return list(found)


def _demands(scheduler: Scheduler, arrivals: Counter[Cohort]) -> list[Counter[str]]:
    """Return how much the pods that may come could ask of each node."""
    demands = [Counter[str]() for _ in scheduler.state.nodes]
    for cohort, number in arrivals.items():
        rules = scheduler.rules(cohort)
        exclusive = [pods.domains for pods, _ in rules.barriers if cohort in pods.cohorts]
        for node, standing in enumerate(rules.standings):
            if not standing.blockers:
                most = 1 if cohort.is_tied or any(each[node] is not None for each in exclusive) else number
                for name, amount in cohort.takes.items():
                    demands[node][name] += amount * most
    return demands


def _in_the_way(rules: Rules, demands: list[Counter[str]]) -> Iterator[tuple[Cohort, int]]:
    """Yield the lesser pods that a cohort's pod might evict. On a node with room for all, that is few of them."""
    counted = (*(pods for pods, _ in rules.barriers), *(each.pods for each in rules.skews))
    rivals = {cohort for each in counted for cohort in each.cohorts}
    for node, pods in enumerate(rules.state.pods):
        if rules.standings[node].blockers:
            continue
        is_tight = any(free[node] < demands[node][obstacle.key] for free, _, obstacle in rules.requests)
        for cohort in pods:
            shares_a_limit = rules.claims and (cohort.claims or cohort.claim_templates)
            if cohort.priority < rules.cohort.priority and (is_tight or shares_a_limit or cohort in rivals):
                yield cohort, node
