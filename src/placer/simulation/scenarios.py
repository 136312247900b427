"""Simulate a release on one version of a cluster."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from dataclasses import replace

from placer.inventory.entries import Entry
from placer.kube import kinds
from placer.kube.neighbours import Selector
from placer.kube.objects import Identity, identify
from placer.kube.paths import get
from placer.kube.pods import DEFAULT_SCHEDULER
from placer.kube.workloads import workloads
from placer.profile.model import Pool
from placer.scheduler.causes import Cause
from placer.scheduler.growth import Growth
from placer.simulation import budgets, remarks, updates, usage, verdicts
from placer.simulation.claims import Claims
from placer.simulation.cohorts import Cohort, Resident
from placer.simulation.controllers import Ledger
from placer.simulation.creating import Creator, not_modelled, unlisted, with_needs
from placer.simulation.disruptions import Disruption, by_owner, disrupt, locate
from placer.simulation.observing import Observations, Progress
from placer.simulation.planning import Planner
from placer.simulation.quotas import Quotas
from placer.simulation.results import Outcome, PoolUse, Reason, Remark, Result, Verdict
from placer.simulation.scheduling import Ground, Scheduler
from placer.simulation.tasks import Slot, Task
from placer.simulation.trials import Trial
from placer.simulation.world import World


def _key(identity: Identity) -> tuple[str, ...]:
    return identity.group, identity.kind, identity.namespace, identity.name


class Simulator:
    """Holds what all scenarios of one question share."""

    def __init__(
        self, world: World, entries: Sequence[Entry], pools: Sequence[Pool], growths: Sequence[Growth]
    ) -> None:
        self._world, self._entries, self._pools, self._growths = world, entries, pools, growths
        self._pool_names = usage.pool_names(world.nodes, pools, growths)
        claims = Claims(world)
        self._creator = Creator(world, claims, Quotas(world, claims))

    def run(self, without: Sequence[Selector], *, retaint: bool, progress: Progress) -> Result:
        """Apply the release, after taking some nodes away and perhaps tainting others."""
        world, quotas = self._world, self._creator.quotas
        disruption = disrupt(world, without, self._pools if retaint else ())
        # A bare Pod under a NoSchedule taint is never made again, so it never has to come back.
        moving = [
            *disruption.drained,
            *disruption.evicted,
            *(pod for pod in disruption.stranded if pod.cohort.is_recreated),
        ]
        released = Planner(self._creator, disruption.nodes, moving).plan(self._entries)
        own = {cohort for task in released for cohort in world.owned_by(task.identity)}
        others = [pod for pod in moving if pod.cohort not in own]
        tasks = [
            *self._waiting(own),
            *(each for task in released for each in _until_replaced(task)),
            *self._moved([pod for pod in others if pod.cohort.is_recreated], disruption),
            *released,
        ]
        scheduler = self._scheduler(disruption, without, tasks)
        for pod in moving:
            if pod.node in scheduler.state.index:
                scheduler.state.add(pod.cohort, scheduler.state.index[pod.node], -1)
        findings: list[Remark] = [*budgets.blocked_drains(world, disruption.drained), *disruption.remarks]
        use: list[PoolUse] = []

        def on_first(trial: Trial) -> None:
            use.extend(usage.pool_use(scheduler, self._pool_names))
            findings.extend([*remarks.preemptions(trial, tasks), *remarks.shared_volumes(trial, tasks)])

        seen = Observations(scheduler, quotas, tasks)
        seen.gather(on_first, progress)
        proofs = verdicts.prove(Ledger(scheduler, quotas), tasks, [task for task in tasks if task in seen.failures])
        if len(proofs.clash) > 1:
            findings.insert(0, remarks.clash(proofs.clash))
        outcomes = [verdicts.outcome(task, seen, proofs) for task in tasks if task.is_reported]
        outcomes += self._lost([pod for pod in others if not pod.cohort.is_recreated])
        is_certain = any(each.severity is Verdict.PENDING.severity for each in findings)
        verdict = Verdict.PENDING if is_certain else max((each.verdict for each in outcomes), default=Verdict.RUNS)
        return Result(verdict=verdict, workloads=tuple(outcomes), pools=tuple(use), findings=tuple(findings))

    def _scheduler(self, disruption: Disruption, without: Sequence[Selector], tasks: Sequence[Task]) -> Scheduler:
        growths, removed = [each.copy() for each in self._growths], {node.name for node in disruption.removed}
        for pool in growths:
            for node in pool.members:
                if node.name in removed:
                    pool.release(node)
        ground = Ground(
            nodes=disruption.nodes,
            pools=growths,
            daemons=list(self._daemons(tasks)) if growths else (),
            excluded=without,
            starts_empty=not self._world.nodes,
        )
        newcomers = [cohort for task in tasks for cohort in task.cohorts()]
        newcomers += [task.cohort for task in tasks if task.cohort and task.is_daemon]
        return Scheduler(self._world, self._creator.claims, ground, newcomers)

    def _daemons(self, tasks: Sequence[Task]) -> Iterator[Cohort]:
        """Yield the pods that a new node gets: from the release, the cluster's DaemonSets, or else their pods."""
        known = set()
        for task in tasks:
            if task.is_daemon and task.cohort:
                known.add(_key(task.identity))
                yield task.cohort
        for data in self._world.snapshot.all("apps", "DaemonSet"):
            if _key(identity := identify(data)) not in known:
                known.add(_key(identity))
                for workload in workloads(data, identity, kinds.BUILT_IN["apps", "DaemonSet"]):
                    yield self._creator.make(workload, {}).cohort
        for cohort in self._world.residents:
            if cohort.owner.kind == "DaemonSet" and _key(cohort.owner) not in known:
                known.add(_key(cohort.owner))
                yield untied(cohort)

    def _waiting(self, released: set[Cohort]) -> Iterator[Task]:
        """Yield the cluster's Pending pods, which take any room that opens."""
        pods = (
            pod for cohort in self._world.residents if cohort not in released for pod in cohort.members if not pod.node
        )
        for slot in updates.waiting_slots(list(pods)):
            if slot.cohort.pod.scheduler == DEFAULT_SCHEDULER and not slot.cohort.workload.spec.get("schedulingGates"):
                yield Task(identity=slot.cohort.owner, replicas=slot.number, slots=[slot], is_reported=False)

    def _moved(self, pods: Sequence[Resident], disruption: Disruption) -> Iterator[Task]:
        world, moving = self._world, {id(pod.data) for pod in pods}
        for owner, own in by_owner(world, pods).items():
            siblings = (pod for cohort in world.owned_by(owner) for pod in cohort.members)
            kept = [pod for pod in siblings if pod.node and id(pod.data) not in moving]
            doubts = self._creator.doubts(own[0].cohort)
            hopes = not_modelled(own[0].cohort.workload, own[0].cohort.pod)
            yield Task(
                identity=owner,
                where=locate(world, owner, own[0]),
                replicas=len(own) + len(kept),
                slots=updates.waiting_slots(own),
                kept=kept,
                doubts=[*hopes, *doubts, *(unlisted(world, budgets.BUDGETS) if disruption.removed else ())],
                hopes=[*hopes, *self._creator.hopes()],
            )

    def _lost(self, pods: Sequence[Resident]) -> Iterator[Outcome]:
        """Yield the outcome of each pod that has no controller."""
        for pod in pods:
            verdict, message = Verdict.PENDING, "it has no controller, so nothing makes it again"
            if owner := get(pod.data, ("metadata", "ownerReferences", 0, "kind")):
                verdict, message = (
                    Verdict.UNKNOWN,
                    f"it has no controller, and the {owner} that owns it may not make it again",
                )
            yield Outcome(
                where=self._world.snapshot.where(pod.data),
                identity=pod.cohort.owner,
                path="spec",
                replicas=1,
                scheduled=0,
                verdict=verdict,
                reasons=(Reason(Cause.OTHER, message, "run it from a Deployment or a Job"),),
            )


def _until_replaced(task: Task) -> Iterator[Task]:
    """Yield a task for each Pending pod that may find a node before its controller replaces it."""
    passing = {slot.cohort for slot in task.slots if slot.is_passing}
    for pod in (slot.replaces for slot in task.slots if slot.replaces):
        if not pod.node and pod.cohort not in passing and len(pod.cohort.members) == 1:
            slot = Slot(cohort=pod.cohort, exists=True, is_passing=True)
            yield Task(identity=task.identity, replicas=1, slots=[slot], is_reported=False)


def untied(cohort: Cohort) -> Cohort:
    """Return the pods that a DaemonSet would make for any node, going by one that it has made."""
    needs = cohort.pod.needs
    terms = [tuple(each for each in term if not each.is_field) for term in needs.constraints.terms or ()]
    constraints = needs.constraints._replace(terms=tuple(terms) if terms and all(terms) else None)
    return replace(with_needs(cohort, needs._replace(constraints=constraints)), members=[])
