"""How Kueue's queues admit jobs."""

from __future__ import annotations

from collections import Counter
from collections.abc import Iterator, Sequence
from itertools import islice, product
from math import prod

from msgspec import Struct
from msgspec.structs import replace

from placer.kube import quantities
from placer.kube.additions import is_absent
from placer.kube.field_tables.table import Unmodelled
from placer.kube.flavors import Flavored
from placer.kube.gangs import pod_marks
from placer.kube.objects import Object, identify
from placer.kube.paths import EACH_ITEM, as_list, as_map, as_text, find, get, text_map
from placer.kube.pod_info import PodTerm, read_selector
from placer.kube.policies import QUEUED_SINGLY, has_default_queue, queue_name, queues_of
from placer.kube.resources import KUEUE, RESOURCES
from placer.kube.unknowns import ADD_IT
from placer.kube.workloads import Workload
from placer.scheduler.cache import UNLIMITED
from placer.scheduler.cluster_state import PODS, ClusterState
from placer.scheduler.reasons import Cause, Reason
from placer.simulation.new_pods import Allowance, Charge
from placer.simulation.queues import (
    Allowances,
    affordable_pods,
    demand,
    doubt_all,
    hold,
    is_affordable,
    one_by_one,
    whole_number,
)
from placer.simulation.rollouts import Gang, QueueAdmission, Rollout

_MOST_ADMISSIONS = 64
_FLAVORS = ("spec", "resourceGroups", EACH_ITEM, "flavors", EACH_ITEM)
_PRIORITY = (KUEUE, "WorkloadPriorityClass")


def _lines(holder: Object | None, path: tuple[str, ...]) -> Iterator[tuple[str, str, Object]]:
    """Yield the flavor, the resource and the entry of each line in a ClusterQueue's spec or status."""
    for _, flavor in find(holder, path):
        for each in map(as_map, as_list(get(flavor, ("resources",)))):
            yield as_text(flavor.get("name")), as_text(each.get("name")), each


def _cohort_name(queue: Object) -> str:
    return as_text(get(queue, ("spec", "cohortName")) or get(queue, ("spec", "cohort")))


def _mark(workload: Workload, name: str) -> str:
    """Return one of Kueue's labels or annotations, from whichever level has it."""
    key = f"{KUEUE}/{name}"
    return workload.merged("annotations").get(key) or workload.merged("labels").get(key, "")


def _is_queued_singly(workload: Workload) -> bool:
    return (workload.identity.group, workload.identity.kind) in QUEUED_SINGLY


def group_of_pods(workload: Workload) -> str:
    """Return the name of the group with which some pods ask to be admitted."""
    return _mark(workload, "pod-group-name") if _is_queued_singly(workload) else ""


class QueuedRollout(Struct, frozen=True, eq=False):
    """A rollout, with its queues and the flavors that it could get."""

    rollout: Rollout
    workload: Workload
    flavors: Sequence[Flavored]
    local: Object
    queue: Object

    @property
    def flavor_names(self) -> list[str]:
        """Those of all the flavors that it could get."""
        return list(dict.fromkeys(name for each in self.flavors for name in each.names))


class Kueue:
    """Gives gangs the ways in which their queues can admit them."""

    def __init__(self, cluster_state: ClusterState) -> None:
        self._cluster_state, self._allowances = cluster_state, Allowances()
        self._jobs: list[tuple[Gang, QueuedRollout]] = []
        self._sized_alone: list[tuple[Gang, Rollout]] = []
        """Those whose size or flavors were worked out as if no other job of the release drew on the same quota."""

    def doubt_unfollowed(self, rollout: Rollout, workload: Workload, *, has_started: bool) -> None:
        """Doubt what a queue does to a workload that is not a new job of a kind that Kueue knows."""
        if not (name := queue_name(workload, self._cluster_state)):
            if rollout.slots and has_default_queue(workload, self._cluster_state):
                message = "Kueue may put each of its pods in its namespace's LocalQueue default"
                doubt_all([rollout], Reason(Cause.QUEUE, message), may_help=True)
        elif has_started and rollout.slots:
            message = f"placer does not model how queue {name} admits an update"
            doubt_all([rollout], Reason(Cause.QUEUE, message), may_help=True)
        elif has_started:
            for each in queues_of(workload, self._cluster_state):
                if get(each, ("spec", "stopPolicy")) == "HoldAndDrain":
                    message = f"{identify(each)} evicts the jobs that it has admitted"
                    rollout.doubts.append(Reason(Cause.QUEUE, message, "remove its stopPolicy"))

    def admit(
        self, gang: Gang, members: Sequence[tuple[Rollout, Workload, Sequence[Flavored]]], others: Sequence[Charge]
    ) -> None:
        """Give a gang one admission for each choice of flavors, in Kueue's order. Each has some other charges too."""
        rollouts = [rollout for rollout, _, _ in members]
        queued = [QueuedRollout(*each, *queues_of(each[1], self._cluster_state)) for each in members if each[2]]
        if closed := next((reason for each in queued for reason in self._closed(each)), None):
            hold(rollouts, closed)
            return
        gang.admissions = self._admissions(queued, rollouts, others)
        if len(rollouts) == len(rollouts[0].slots) == 1 and not gang.minimum:
            self._fit_in_part(gang, queued[0])
        for rollout in rollouts:
            rollout.slots = list(gang.admissions[0].rollouts[rollout])
        for each in queued:
            each.rollout.doubt(self._unmodelled(each, gang), Cause.QUEUE)
            each.rollout.doubts += self._doubts(each, rollouts)
        if prod(len(each.flavors) for each in queued) > _MOST_ADMISSIONS:
            for rollout in rollouts:
                rollout.hopes.append(Reason(Cause.QUEUE, f"placer tries only {_MOST_ADMISSIONS} choices of flavors"))
        self._jobs += ((gang, each) for each in queued)

    def doubt_rivals(self) -> None:
        """Doubt what the release's jobs do to one another, once all have been given their admissions."""
        drawers: dict[Allowance, set[Gang]] = {}
        blocked: dict[str, tuple[Gang, Rollout]] = {}
        for gang, job in self._jobs:
            for charge in (charge for each in gang.admissions for charge in each.charges):
                drawers.setdefault(charge.allowance, set()).add(gang)
            is_strict = get(job.queue, ("spec", "queueingStrategy")) == "StrictFIFO"
            if is_strict and not any(map(is_affordable, gang.admissions)):
                blocked.setdefault(identify(job.queue).name, (gang, job.rollout))
        for gang, rollout in self._sized_alone:
            if any(len(drawers[charge.allowance]) > 1 for each in gang.admissions for charge in each.charges):
                message = "Kueue may admit it with fewer pods or other flavors, if other jobs of the release come first"
                rollout.hopes.append(Reason(Cause.QUEUE, message))
        for gang, job in self._jobs:
            if (head := blocked.get(name := identify(job.queue).name)) and head[0] is not gang:
                message = f"ClusterQueue {name} admits jobs strictly in order, and has no quota for {head[1].identity}"
                job.rollout.doubts.append(Reason(Cause.QUEUE, message))

    # What keeps a job out, whatever quota is left.

    def _closed(self, job: QueuedRollout) -> Iterator[Reason]:
        cluster_state, namespace = self._cluster_state, job.workload.identity.namespace
        yield from filter(None, map(self._stopped, (job.queue, job.local)))
        if self._may_be_unselected(job) and (
            get(job.queue, ("spec", "namespaceSelector")) is None or cluster_state.find("", "Namespace", "", namespace)
        ):
            yield self._unselected(job)
        if is_absent(cluster_state, _PRIORITY, name := _mark(job.workload, "priority-class")):
            message = f"WorkloadPriorityClass {name} does not exist, so Kueue never admits it"
            yield Reason(Cause.QUEUE, message, "create the WorkloadPriorityClass, or correct the name")
        pods = job.workload.replicas
        if (least := self._least(job.workload)) is not None and pods is not None and not 0 < least < pods:
            message = f"its job-min-parallelism is not above 0 and below its {pods:,} pods, so Kueue refuses it"
            yield Reason(Cause.QUEUE, message, "correct or remove the annotation")

    def _stopped(self, queue: Object) -> Reason | None:
        identity, cluster_state = identify(queue), self._cluster_state
        title = f"{identity.kind} {identity.name}"
        if get(queue, ("spec", "stopPolicy")) not in (None, "None"):
            return Reason(Cause.QUEUE, f"{title} is stopped, so it admits no job", "remove its stopPolicy")
        conditions = map(as_map, as_list(get(cluster_state.live(identity), ("status", "conditions"))))
        active = next((each for each in conditions if each.get("type") == "Active"), {})
        # A release with objects of Kueue's own may be what mends the queue.
        kinds = ("AdmissionCheck", *(each.kind for each in RESOURCES if each.group == KUEUE))
        if as_text(active.get("status")).lower() != "false" or any(cluster_state.released(KUEUE, k) for k in kinds):
            return None
        why = f" ({why})" if (why := as_text(active.get("reason"))) else ""
        fix = f"see what it lacks with `kubectl describe {identity.kind.lower()}`"
        return Reason(Cause.QUEUE, f"{title} is not active{why}, so it admits no job", fix)

    def _may_be_unselected(self, job: QueuedRollout) -> bool:
        takes = PodTerm("", (), (), read_selector(get(job.queue, ("spec", "namespaceSelector"))))
        return not self._cluster_state.reaches(takes, "", job.workload.identity.namespace)

    def _unselected(self, job: QueuedRollout) -> Reason:
        name, namespace = identify(job.queue).name, job.workload.identity.namespace
        message = f"the namespaceSelector of ClusterQueue {name} does not select {namespace}"
        return Reason(Cause.QUEUE, message, "label the namespace, or set namespaceSelector: {}")

    # What a job draws on.

    def _admissions(
        self, queued: Sequence[QueuedRollout], rollouts: Sequence[Rollout], others: Sequence[Charge]
    ) -> list[QueueAdmission]:
        options = [[self._flavored(job, each) for each in job.flavors] for job in queued]
        admissions = []
        for choice in islice(product(*options), _MOST_ADMISSIONS):
            totals, slots = Counter(dict(others)), {rollout: rollout.slots for rollout in rollouts}
            for each in choice:
                totals.update(dict(each.charges))
                slots.update({rollout: list(own) for rollout, own in each.rollouts.items()})
            admissions.append(QueueAdmission([Charge(*each) for each in totals.items()], slots))
        return admissions

    def _flavored(self, job: QueuedRollout, flavored: Flavored) -> QueueAdmission:
        charges = [
            Charge(allowance, amount)
            for resource, amount in demand([job.rollout]).items()
            for allowance in self._drawn_on(job.queue, flavored.names, resource)
        ]
        slots = [replace(slot, pod_set=slot.pod_set.but(needs=flavored.needs)) for slot in job.rollout.slots]
        return QueueAdmission(charges, {job.rollout: slots})

    def _least(self, workload: Workload) -> int | None:
        """Return the fewest pods with which a Job accepts to be admitted; 0 if that cannot be read."""
        is_job = workload.identity.group == "batch"
        written = get(workload.obj, (*workload.route[:-3], "metadata", "annotations", f"{KUEUE}/job-min-parallelism"))
        return whole_number(as_text(written)) or 0 if is_job and written is not None else None

    def _fit_in_part(self, gang: Gang, job: QueuedRollout) -> None:
        """Shrink a Job that accepts partial admission, or admit pods one by one if Kueue takes them so."""
        rollout, ways, pods = job.rollout, gang.admissions, job.rollout.wanted
        if least := self._least(job.workload):
            number = min(pods, max([least, *(affordable_pods(each, pods) for each in ways)]))
            rollout.replicas = number
            gang.admissions = [
                QueueAdmission(
                    [Charge(allowance, amount * number // pods) for allowance, amount in each.charges],
                    {rollout: [replace(slot, number=number) for slot in each.rollouts[rollout]]},
                )
                for each in ways
            ]
            self._sized_alone += [(gang, rollout)] if number > least else []
        elif pods > 1 and _is_queued_singly(job.workload) and not group_of_pods(job.workload):
            if dealt := one_by_one(ways, rollout):
                gang.admissions = [dealt, *ways] if len(ways) > 1 else [dealt]
            self._sized_alone += [(gang, rollout)] if len(ways) > 1 else []

    def _drawn_on(self, queue: Object, flavors: tuple[str, ...], resource: str) -> list[Allowance]:
        title = f"ClusterQueue {identify(queue).name}"
        own = [
            (flavor, line) for flavor, name, line in _lines(queue, _FLAVORS) if name == resource and flavor in flavors
        ]
        if not own:
            # Kueue admits no job that asks for a resource which its queue does not cover.
            return [] if resource == PODS else [self._allowances.of(title, resource, 0, 0)]
        (flavor, line), cohort = own[0], _cohort_name(queue)
        key, nominal = f"{resource} of flavor {flavor}", quantities.parse(line.get("nominalQuota")) or 0
        borrowable = quantities.parse(line.get("borrowingLimit")) if cohort else 0
        hard = UNLIMITED if borrowable is None else nominal + borrowable
        found = [self._allowances.of(title, key, hard, self._reserved(queue, flavor, resource))]
        return [*found, self._cohort_allowance(queue, flavor, resource)] if cohort else found

    def _cohort(self, queue: Object) -> list[Object]:
        """Return the ClusterQueues that share quota with one, itself included, and their Cohort."""
        if not (name := _cohort_name(queue)):
            return [queue]
        members = (each for each in self._cluster_state.all(KUEUE, "ClusterQueue") if _cohort_name(each) == name)
        cohort = self._cluster_state.find(KUEUE, "Cohort", "", name)
        return [*(each for each in members if not self._stopped(each)), *filter(None, [cohort])]

    def _cohort_allowance(self, queue: Object, flavor: str, resource: str) -> Allowance:
        name, total, used, is_shared_alike = _cohort_name(queue), 0, 0, True
        for member in self._cohort(queue):
            for line in (each for *key, each in _lines(member, _FLAVORS) if key == [flavor, resource]):
                nominal = quantities.parse(line.get("nominalQuota")) or 0
                lendable = quantities.parse(line.get("lendingLimit"))
                withheld = 0 if lendable is None or identify(member) == identify(queue) else nominal - lendable
                total += nominal
                used += max(self._reserved(member, flavor, resource), withheld)
                is_shared_alike &= lendable is None
        title = f"cohort {name}" if is_shared_alike else f"cohort {name}, for ClusterQueue {identify(queue).name},"
        return self._allowances.of(title, f"{resource} of flavor {flavor}", total, used)

    def _reserved(self, queue: Object, flavor: str, resource: str) -> int:
        lines = _lines(self._cluster_state.live(identify(queue)), ("status", "flavorsReservation", EACH_ITEM))
        return sum(quantities.parse(each.get("total")) or 0 for *key, each in lines if key == [flavor, resource])

    # What is not known.

    def _doubts(self, job: QueuedRollout, rollouts: Sequence[Rollout]) -> Iterator[Reason]:
        cluster_state, workload = self._cluster_state, job.workload
        if self._may_be_unselected(job):
            yield self._unselected(job)
        if get(cluster_state.live(identify(job.queue)), ("status", "pendingWorkloads")):
            message = f"other jobs wait in ClusterQueue {identify(job.queue).name}, and may be admitted first"
            yield Reason(Cause.QUEUE, message)
        if (name := _mark(workload, "priority-class")) and not cluster_state.find(*_PRIORITY, "", name):
            yield Reason(Cause.QUEUE, f"Kueue's WorkloadPriorityClass {name} is not in the input or --cluster", ADD_IT)
        if name := group_of_pods(workload):
            pods = sum(each.wanted for each in rollouts)
            if whole_number(_mark(workload, "pod-group-total-count")) != pods:
                message = f"its pod-group-total-count is not the {pods:,} that the release has in the group {name}"
                yield Reason(Cause.GANG, message, "pass all of the group's pods")

    def _unmodelled(self, job: QueuedRollout, gang: Gang) -> Iterator[Unmodelled]:
        """Yield what the tables find in the objects that a job depends on, as far as it could bear on that job."""
        cluster_state, cohort = self._cluster_state, _cohort_name(job.queue)
        found_in, find = cluster_state.unmodelled, cluster_state.find
        yield from found_in(job.local)
        yield from found_in(find(*_PRIORITY, "", _mark(job.workload, "priority-class")))
        is_in_use = any(charge.allowance.used for each in gang.admissions for charge in each.charges)
        for holder in self._cohort(job.queue):
            is_sibling = identify(holder).kind == "ClusterQueue" and identify(holder).name != identify(job.queue).name
            for each in found_in(holder):
                is_lent = each.route[:2] == _FLAVORS[:2]
                if (is_lent or not is_sibling) and _bears_on(job, holder, each, is_in_use=is_in_use):
                    yield each
        for child in cluster_state.all(KUEUE, "Cohort") if cohort else ():
            if get(child, ("spec", "parentName")) == cohort:
                yield from found_in(child)
        for name in job.flavor_names:
            yield from self._in_flavor(job, find(KUEUE, "ResourceFlavor", "", name) or {}, gang)
        if _mark(job.workload, "prebuilt-workload-name") and not _mark(job.workload, "pod-group-name"):
            yield Unmodelled((), "it names a prebuilt Workload, which placer does not read", may_help=True)

    def _in_flavor(self, job: QueuedRollout, flavor: Object, gang: Gang) -> Iterator[Unmodelled]:
        cluster_state, name = self._cluster_state, as_text(get(flavor, ("spec", "topologyName")))
        topology, found = cluster_state.find(KUEUE, "Topology", "", name), cluster_state.unmodelled(flavor)
        marks = pod_marks(job.workload, "annotations")
        level = marks.get(f"{KUEUE}/podset-preferred-topology")
        asks = bool(level) or marks.get(f"{KUEUE}/podset-unconstrained-topology") == "true"
        if asks and not name:
            problem = f"it asks for a topology, which ResourceFlavor {identify(flavor).name} does not have"
            yield Unmodelled((), problem)
        if topology and (asks or self._has_only_topologies(job.queue)) and self._spans(topology, flavor, level):
            # Such a job is admitted wherever its pods fit, but only into room that is free today.
            message = f"ResourceFlavor {identify(flavor).name} has a topology, so Kueue counts only room that is free"
            gang.doubts_without_room.append(Reason(Cause.QUEUE, message, "add nodes"))
            found = [each for each in found if each.route != ("spec", "topologyName")]
        yield from (*found, *cluster_state.unmodelled(topology))

    def _has_only_topologies(self, queue: Object) -> bool:
        names = (as_text(name) for _, name in find(queue, (*_FLAVORS, "name")))
        flavors = (self._cluster_state.find(KUEUE, "ResourceFlavor", "", name) for name in names)
        return all(get(each, ("spec", "topologyName")) for each in flavors)

    def _spans(self, topology: Object, flavor: Object, preferred: str | None) -> bool:
        """Whether a topology holds all of a flavor's nodes, and any level that a job prefers."""
        levels = {as_text(each) for _, each in find(topology, ("spec", "levels", EACH_ITEM, "nodeLabel"))}
        labels = text_map(get(flavor, ("spec", "nodeLabels"))).items()
        nodes = (each for each in self._cluster_state.nodes if labels <= each.labels.items())
        return (not preferred or preferred in levels) and all(levels <= each.labels.keys() for each in nodes)


def _bears_on(job: QueuedRollout, holder: Object, found: Unmodelled, *, is_in_use: bool) -> bool:
    """Whether something in a ClusterQueue or a Cohort could change what becomes of a job."""
    has_a_choice = len(job.flavors) > 1
    match found.route:
        case ("spec", "resourceGroups", _, "flavors", _, *_):
            return get(holder, (*found.route[:5], "name")) in job.flavor_names
        case ("spec", "admissionChecksStrategy", "admissionChecks", _, *_):
            flavors = as_list(get(holder, (*found.route[:4], "onFlavors")))
            return not flavors or any(each in job.flavor_names for each in flavors)
        case ("spec", "preemption", *_) if found.is_known:
            return is_in_use
        case ("spec", "flavorFungibility", "whenCanPreempt"):
            return has_a_choice and is_in_use
        case ("spec", "flavorFungibility", "whenCanBorrow" | "preference"):
            return has_a_choice and bool(_cohort_name(holder))
        case ("spec", "concurrentAdmissionPolicy"):
            return has_a_choice
    return True
