"""How many pods can run at the very most, whatever the order and however ties fall.

Everything here errs on the side of the pods: each pod that could ever leave is taken to be gone,
and each that could help another is taken to be there. A shortfall is therefore certain.
"""

from __future__ import annotations

from collections import Counter
from collections.abc import Iterable, Sequence

from placer.records import NamedTuple
from placer.simulation.cohorts import Cohort, Resident
from placer.simulation.controllers import Ledger
from placer.simulation.counts import Count
from placer.simulation.headroom import Headroom, headroom
from placer.simulation.rules import Rules, Skew
from placer.simulation.state import UNLIMITED
from placer.simulation.tasks import Slot, Task
from placer.simulation.victims import possible_victims

_FEW_COHORTS = 200
_MOST_HURDLES = 64


class Cap(NamedTuple):
    """The most pods of a cohort that each domain of a topology can have."""

    domains: list[str | None]
    most: dict[str | None, int]


class Reach(NamedTuple):
    """The most that a cohort can have."""

    rooms: dict[int, int]
    """On each node that can take any."""
    caps: list[Cap]
    headroom: Headroom
    """On the nodes that pools can add."""
    most: int


def _by_domain(rooms: dict[int, int], domains: Sequence[str | None]) -> Counter[str | None]:
    totals = Counter[str | None]()
    for node, room in rooms.items():
        totals[domains[node]] += room
    return totals


class BestCase:
    """Takes all pods that may leave off a scheduler's state. The caller rewinds it afterwards."""

    def __init__(self, ledger: Ledger, tasks: Sequence[Task]) -> None:
        self.ledger, self.scheduler, self.state = ledger, ledger.scheduler, ledger.scheduler.state
        self.arrivals = Counter[Cohort]()
        """How many pods of each cohort may be placed at some time."""
        self.lifted: dict[Cohort, Counter[int]] = {}
        """The pods that may leave, by node."""
        # A pod that is not known of could satisfy an affinity or even out a spread.
        is_vague = any(task.hopes or task.replicas is None for task in tasks)
        self._knows_all_pods = not is_vague and not self.state.world.snapshot.gap("", "Pod")
        self._preemptible: set[tuple[Cohort, int]] = set()
        self._rooms: dict[Cohort, dict[int, int]] = {}
        self._headrooms: dict[Cohort, Headroom] = {}
        for task in tasks:
            for cohort in task.cohorts():
                self.arrivals[cohort] += sum(each.number for each in task.slots if each.cohort is cohort) or task.wanted
            if task.unborn:
                self.arrivals[task.old[-1].cohort] += task.unborn
        for victim, home in possible_victims(self.scheduler, self.arrivals):
            self._preemptible.add((victim, home))
            self._lift(victim, home, self.state.pods[home][victim])
        for pod in (pod for task in tasks for pod in (*task.leaving(), *task.withdrawn)):
            node = self.state.index.get(pod.node)
            if node is None:
                ledger.spend(ledger.quotas.charges(pod.cohort), -1)
            elif (pod.cohort, node) not in self._preemptible:
                self._lift(pod.cohort, node, 1)

    def _lift(self, cohort: Cohort, node: int, number: int) -> None:
        self.state.add(cohort, node, -number)
        self.ledger.spend(self.ledger.quotas.charges(cohort), -number)
        self.lifted.setdefault(cohort, Counter())[node] += number

    def most(self, task: Task) -> int:
        """Return how many of the pods that a task needs can run at the most."""
        ways = [task.slots]
        if task.gang and task.gang.admissions:
            left = self.ledger.left
            ways = [
                list(each.tasks[task]) for each in task.gang.admissions if all(left(a) >= n for a, n in each.charges)
            ]
        return max(map(self._most, ways), default=0)

    def _most(self, slots: Sequence[Slot]) -> int:
        by_cohort: dict[Cohort, list[Slot]] = {}
        for slot in slots:
            by_cohort.setdefault(slot.cohort, []).append(slot)
        total = 0
        for cohort, own in by_cohort.items():
            reach = self.reach(cohort)
            possible = sum(each.number for each in own if not each.node or self.state.index[each.node] in reach.rooms)
            existing = sum(each.number for each in own if each.exists)
            total += min(possible, reach.most, existing + self.ledger.allowed(cohort))
        return total

    def is_deadlocked(self, task: Task) -> bool:
        """Whether some new pod cannot start while the old ones that wait for it are there."""
        for slot, staying in task.hurdles(_MOST_HURDLES):
            with self.state.trying():
                kept = [pod for pod in staying if self._put_back(pod)]
                arrivals, self._rooms, self._headrooms = self.arrivals.copy(), {}, {}
                if task.rolling:
                    self.arrivals[slot.cohort] = 0
                is_stuck = not self._most([slot])
                self.arrivals, self._rooms, self._headrooms = arrivals, {}, {}
                for pod in kept:
                    self.lifted[pod.cohort][self.state.index[pod.node]] += 1
            if is_stuck:
                return True
        return False

    def _put_back(self, pod: Resident) -> bool:
        node = self.state.index.get(pod.node)
        if node is None or (pod.cohort, node) in self._preemptible:
            return False
        self.state.add(pod.cohort, node)
        self.ledger.spend(self.ledger.quotas.charges(pod.cohort), 1)
        self.lifted[pod.cohort][node] -= 1
        return True

    def _plain_rooms(self, cohort: Cohort) -> dict[int, int]:
        if cohort not in self._rooms:
            room = self.scheduler.rules(cohort).room
            self._rooms[cohort] = {node: each for node in range(len(self.state.nodes)) if (each := room(node))}
        return self._rooms[cohort]

    def _headroom(self, cohort: Cohort) -> Headroom:
        if cohort not in self._headrooms:
            self._headrooms[cohort] = headroom(self.scheduler, cohort)
        return self._headrooms[cohort]

    def reach(self, cohort: Cohort) -> Reach:
        """Return the most that a cohort can have, if it has the cluster to itself."""
        rules, extra = self.scheduler.rules(cohort), self._headroom(cohort)
        rooms, caps = self._plain_rooms(cohort), []
        most = self._volumes(rules, rooms) if not extra.pods else UNLIMITED
        is_closed = self._knows_all_pods and not extra.pods
        if is_closed and rules.attractions:
            rooms, within_one = self._attracted(rules, rooms)
            most = min(most, within_one)
        for count, _ in rules.barriers:
            if cohort in count.cohorts:
                caps.append(
                    Cap(
                        count.domains,
                        {each: 1 if each is not None else UNLIMITED for each in _by_domain(rooms, count.domains)},
                    )
                )
        for skew in rules.skews * 2 if is_closed else ():
            if cap := self._spread(rules, skew, rooms):
                caps.append(cap)
                rooms = {node: each for node, room in rooms.items() if (each := min(room, cap.most[cap.domains[node]]))}
        most = min(most, sum(rooms.values()) + extra.pods)
        for cap in caps:
            totals = _by_domain(rooms, cap.domains)
            most = min(most, sum(min(total, cap.most[each]) for each, total in totals.items()) + extra.pods)
        for count, _ in rules.barriers if extra.pods else ():
            if cohort in count.cohorts and (values := extra.domains(count.topology.key)) is not None:
                own = _by_domain(rooms, count.domains)
                most = min(most, own.pop(None, 0) + len((own.keys() | values) - count.pods.keys()))
        return Reach(rooms, caps, extra, most)

    def _volumes(self, rules: Rules, rooms: dict[int, int]) -> int:
        """Pods that each need a volume which exists cannot outnumber those; pods that share one must all reach it."""
        most, nodes = UNLIMITED, self.state.nodes
        for claim in rules.claims:
            if claim.volume or claim.supply:
                continue
            served = [
                sum(room for node, room in rooms.items() if each.reaches(nodes[node])) for each in claim.candidates
            ]
            most = min(most, sum(map(bool, served)) if claim.is_per_pod else max(served, default=0))
        return most

    def _helpers(self, count: Count, cohort: Cohort) -> Counter[str | None] | None:
        """Return how many of a count's pods each domain may have at some time, leaving out a cohort's own.

        None if that cannot be bounded.
        """
        totals = Counter(count.pods)
        others = [each for each in count.cohorts if self.arrivals[each] and each is not cohort]
        if len(others) > _FEW_COHORTS or any(self._headroom(each).pods for each in others):
            return None
        if any(each in count.cohorts for each in self.scheduler.ground.daemons) and self.scheduler.ground.pools:
            return None
        for each in count.cohorts:
            totals.update(_by_domain(self.lifted.get(each, {}), count.domains))
        for each in others:
            rooms = _by_domain(self._plain_rooms(each), count.domains)
            totals.update({domain: min(room, self.arrivals[each]) for domain, room in rooms.items()})
        del totals[None]
        return +totals

    def _attracted(self, rules: Rules, rooms: dict[int, int]) -> tuple[dict[int, int], int]:
        """Return the nodes on which a pod's affinity could be met, and the most pods that it allows."""
        counts = rules.attractions
        helpers = [self._helpers(count, rules.cohort) for count in counts]
        known = [each for each in helpers if each is not None]
        if len(known) < len(helpers):
            return rooms, UNLIMITED
        if not rules.attracts_itself or any(count.pods for count in counts):
            pairs = list(zip(counts, known, strict=True))
            return {
                node: room for node, room in rooms.items() if all(count.domains[node] in own for count, own in pairs)
            }, UNLIMITED
        # The first pod may go anywhere, and the others must follow it or a pod of another cohort.
        helped = _by_domain(rooms, counts[0].domains)
        alone = [total for domain, total in helped.items() if domain not in known[0]]
        return rooms, sum(helped.values()) - sum(alone) + max(alone, default=0)

    def _spread(self, rules: Rules, skew: Skew, rooms: dict[int, int]) -> Cap | None:
        count, cohort, rule = skew.pods, rules.cohort, skew.rule
        if (ever := self._helpers(count, cohort)) is None:
            return None
        own, counts_itself = _by_domain(rooms, count.domains), cohort in count.cohorts
        if counts_itself:
            is_exclusive = any(
                cohort in each.cohorts and each.topology.key == rule.topology_key for each, _ in rules.barriers
            )
            ever.update(
                {domain: min(room, 1 if is_exclusive else room, self.arrivals[cohort]) for domain, room in own.items()}
            )
        domains = count.topology.sizes
        has_enough = len(domains) >= rule.min_domains or self.scheduler.ground.pools
        highest = (min((ever[each] for each in domains), default=0) if has_enough else 0) + rule.max_skew
        left = {domain: highest - count.pods.get(domain, 0) for domain in own}
        if counts_itself:
            return Cap(count.domains, {domain: max(0, each) for domain, each in left.items()})
        return Cap(count.domains, {domain: UNLIMITED if each >= skew.own else 0 for domain, each in left.items()})


def cohorts_of(slots: Iterable[Slot]) -> Counter[Cohort]:
    """Return how many pods of each cohort some slots hold in the end."""
    totals = Counter[Cohort]()
    for slot in slots:
        totals[slot.cohort] += 0 if slot.is_passing else slot.number
    return +totals
