"""Kueue's and Volcano's queues, and the gangs of pods that start together."""

from __future__ import annotations

from collections import Counter
from collections.abc import Iterator, Sequence
from itertools import islice, product

from msgspec.structs import replace

from placer.kube import gangs, quantities
from placer.kube.admission import Flavored
from placer.kube.objects import Object, identify
from placer.kube.paths import EACH_ITEM, as_list, as_map, as_text, find, get
from placer.kube.pod_info import PodTerm, read_selector
from placer.kube.policies import queue_name
from placer.kube.requests import amounts
from placer.kube.resources import KUEUE
from placer.scheduler.cache import UNLIMITED
from placer.scheduler.cluster_state import PODS, ClusterState, PodSet, is_real
from placer.scheduler.reasons import Cause, Reason
from placer.simulation.new_pods import Allowance, Charge
from placer.simulation.rollouts import Gang, QueueAdmission, Rollout

VOLCANO = "scheduling.volcano.sh"
_MOST_ADMISSIONS = 64
_FLAVORS = ("spec", "resourceGroups", EACH_ITEM, "flavors", EACH_ITEM)
_PLUGINS = "scheduling.x-k8s.io"
_PLUGINS_LABEL = f"{_PLUGINS}/pod-group"
_VOLCANO_ANNOTATIONS = ("scheduling.k8s.io/group-name", f"{VOLCANO}/group-name")


def _demand(rollout: Rollout) -> dict[str, int]:
    takes = rollout.pod_set.takes if rollout.pod_set else {}
    return {name: amount * rollout.wanted for name, amount in takes.items() if is_real(name)}


def _lines(holder: Object | None, path: tuple[str, ...]) -> Iterator[tuple[str, str, Object]]:
    """Yield the flavor, the resource and the entry of each line in a ClusterQueue's spec or status."""
    for _, flavor in find(holder, path):
        for each in map(as_map, as_list(get(flavor, ("resources",)))):
            yield as_text(flavor.get("name")), as_text(each.get("name")), each


def _cohort_name(queue: Object) -> str:
    return as_text(get(queue, ("spec", "cohortName")) or get(queue, ("spec", "cohort")))


class Queues:
    """Gives gangs the ways in which their queues can admit them."""

    def __init__(self, cluster_state: ClusterState) -> None:
        self._cluster_state = cluster_state
        self._allowances: dict[tuple[str, str], Allowance] = {}

    def _allowance(self, quota: str, key: str, hard: int, used: int) -> Allowance:
        return self._allowances.setdefault((quota, key), Allowance(quota=quota, key=key, hard=hard, used=used))

    def volcano(self, gang: Gang, rollouts: Sequence[Rollout]) -> None:
        """Hold a gang to the capability of its Volcano Queue."""
        spec = get(rollouts[0].pod_set.workload.obj, ("spec",)) if rollouts[0].pod_set else None
        name = as_text(get(spec, ("queue",)) or get(spec, ("runPolicy", "schedulingPolicy", "queue"))) or "default"
        queue = self._cluster_state.find(VOLCANO, "Queue", "", name)
        if queue is None and name != "default":
            doubt = Reason(Cause.QUEUE, f"its Queue {name} is not in the input or --cluster", "add it")
            for rollout in rollouts:
                rollout.doubts.append(doubt)
        used = amounts(get(self._cluster_state.snapshot.find(VOLCANO, "Queue", "", name), ("status",)), "allocated")
        demand = sum((Counter(_demand(rollout)) for rollout in rollouts), Counter[str]())
        charges = [
            Charge(self._allowance(f"Queue {name}", key, hard, used.get(key, 0)), demand[key])
            for key, hard in amounts(get(queue, ("spec",)), "capability").items()
            if demand[key]
        ]
        if charges:
            gang.admissions = [QueueAdmission(charges, {rollout: rollout.slots for rollout in rollouts})]

    def kueue(self, gang: Gang, rollouts: Sequence[Rollout], flavors: Sequence[Sequence[Flavored]]) -> None:
        """Give a gang one admission for each choice of flavors, in the order that Kueue tries them."""
        name = next(filter(None, (queue_name(rollout.pod_set.workload) for rollout in rollouts if rollout.pod_set)))
        local = self._cluster_state.find(KUEUE, "LocalQueue", rollouts[0].identity.namespace, name)
        queue = self._cluster_state.find(KUEUE, "ClusterQueue", "", as_text(get(local, ("spec", "clusterQueue")))) or {}
        options = [
            [
                (each.names, [replace(slot, pod_set=slot.pod_set.but(needs=each.needs)) for slot in rollout.slots])
                for each in own
            ]
            or [((), rollout.slots)]
            for rollout, own in zip(rollouts, flavors, strict=True)
        ]
        admissions = []
        for choice in islice(product(*options), _MOST_ADMISSIONS):
            totals = Counter[Allowance]()
            for rollout, (names, _) in zip(rollouts, choice, strict=True):
                for resource, amount in _demand(rollout).items():
                    totals.update(dict.fromkeys(self._kueue_allowances(queue, names, resource), amount))
            slots = {rollout: own for rollout, (_, own) in zip(rollouts, choice, strict=True)}
            admissions.append(QueueAdmission([Charge(*each) for each in totals.items() if each[1]], slots))
        gang.admissions = admissions
        namespace = rollouts[0].identity.namespace
        takes = PodTerm("", (), (), read_selector(get(queue, ("spec", "namespaceSelector"))))
        if not self._cluster_state.reaches(takes, "", namespace):
            message = f"the namespaceSelector of ClusterQueue {identify(queue).name} does not select {namespace}"
            closed = Reason(Cause.QUEUE, message, "label the namespace, or set namespaceSelector: {}")
            for rollout in rollouts:
                if takes.namespace_selector is None or self._cluster_state.find("", "Namespace", "", namespace):
                    for pod_set in (slot.pod_set for each in admissions for slot in each.rollouts[rollout]):
                        pod_set.refusal = closed
                else:
                    rollout.doubts.append(closed)
        for rollout in rollouts:
            rollout.slots = list(admissions[0].rollouts[rollout])
            rollout.doubts += self._doubts(queue, local)
            rollout.hopes += self._hopes(queue)

    def _kueue_allowances(self, queue: Object, flavors: tuple[str, ...], resource: str) -> list[Allowance]:
        title = f"ClusterQueue {identify(queue).name}"
        own = [
            (flavor, line) for flavor, name, line in _lines(queue, _FLAVORS) if name == resource and flavor in flavors
        ]
        if not own:
            # Kueue admits no job that asks for a resource which its queue does not cover.
            return [] if resource == PODS else [self._allowance(title, resource, 0, 0)]
        (flavor, line), cohort = own[0], _cohort_name(queue)
        key, nominal = f"{resource} of flavor {flavor}", quantities.parse(line.get("nominalQuota")) or 0
        borrowable = quantities.parse(line.get("borrowingLimit")) if cohort else 0
        hard = UNLIMITED if borrowable is None else nominal + borrowable
        found = [self._allowance(title, key, hard, self._reserved(queue, flavor, resource))]
        return [*found, self._cohort_allowance(queue, flavor, resource)] if cohort else found

    def _cohort_allowance(self, queue: Object, flavor: str, resource: str) -> Allowance:
        name, total, used, is_shared_alike = _cohort_name(queue), 0, 0, True
        members = [each for each in self._cluster_state.all(KUEUE, "ClusterQueue") if _cohort_name(each) == name]
        for member in (*members, *filter(None, [self._cluster_state.find(KUEUE, "Cohort", "", name)])):
            for line in (each for *key, each in _lines(member, _FLAVORS) if key == [flavor, resource]):
                nominal = quantities.parse(line.get("nominalQuota")) or 0
                lendable = quantities.parse(line.get("lendingLimit"))
                withheld = 0 if lendable is None or identify(member) == identify(queue) else nominal - lendable
                total += nominal
                used += max(self._reserved(member, flavor, resource), withheld)
                is_shared_alike &= lendable is None
        title = f"cohort {name}" if is_shared_alike else f"cohort {name}, for ClusterQueue {identify(queue).name},"
        return self._allowance(title, f"{resource} of flavor {flavor}", total, used)

    def _reserved(self, queue: Object, flavor: str, resource: str) -> int:
        lines = _lines(self._cluster_state.live(identify(queue)), ("status", "flavorsReservation", EACH_ITEM))
        return sum(quantities.parse(each.get("total")) or 0 for *key, each in lines if key == [flavor, resource])

    def _doubts(self, queue: Object, local: Object | None) -> list[Reason]:
        name, found = identify(queue).name, []
        if any(get(each, ("spec", "stopPolicy")) not in (None, "None") for each in (queue, local)):
            found.append(Reason(Cause.QUEUE, f"its queue, or ClusterQueue {name}, is stopped", "remove the stopPolicy"))
        if get(queue, ("spec", "admissionChecks")) or get(queue, ("spec", "admissionChecksStrategy")):
            found.append(Reason(Cause.QUEUE, f"ClusterQueue {name} has admission checks, which placer does not model"))
        if get(self._cluster_state.live(identify(queue)), ("status", "pendingWorkloads")):
            found.append(Reason(Cause.QUEUE, f"other jobs wait in ClusterQueue {name}, and may be admitted first"))
        return found

    def _hopes(self, queue: Object) -> list[Reason]:
        name, policies = identify(queue).name, as_map(get(queue, ("spec", "preemption")))
        parent = get(self._cluster_state.find(KUEUE, "Cohort", "", _cohort_name(queue)), ("spec", "parentName"))
        preempts = any(
            policies.get(key) not in (None, "Never") for key in ("withinClusterQueue", "reclaimWithinCohort")
        )
        is_in_use = any(each.used for each in self._allowances.values())
        if parent or (preempts and is_in_use):
            return [Reason(Cause.QUEUE, f"ClusterQueue {name} may preempt other jobs, or borrow from a wider cohort")]
        return []


# Find the pods that start together: those of a Volcano Job, of a PodGroup, or of a job in a queue.


def _pod_group(pod_set: PodSet) -> tuple[str, str] | None:
    """Return the API group and the name of the PodGroup that some pods name."""
    if name := pod_set.pod.labels.get(_PLUGINS_LABEL):
        return _PLUGINS, name
    annotations = pod_set.workload.merged("annotations") if pod_set.pod.scheduler == "volcano" else {}
    return next(((VOLCANO, annotations[key]) for key in _VOLCANO_ANNOTATIONS if key in annotations), None)


class Gangs:
    """Gives rollouts their gangs."""

    def __init__(self, cluster_state: ClusterState) -> None:
        self._cluster_state, self._queues = cluster_state, Queues(cluster_state)
        self._groups: dict[tuple[str, str, str], Gang] = {}

    def add(self, rollouts: Sequence[Rollout], flavors: Sequence[Sequence[Flavored]]) -> None:
        """Take the rollouts of one object, each with the flavors that its queue could give it."""
        pod_sets = [rollout.pod_set for rollout in rollouts if rollout.pod_set]
        # Pods that run have been admitted, and a gang that has started is not held back again.
        has_started = any(rollout.kept or rollout.leaving() for rollout in rollouts)
        if has_started or not any(rollout.slots for rollout in rollouts):
            for rollout in rollouts:
                if rollout.slots and rollout.pod_set and (queue := queue_name(rollout.pod_set.workload)):
                    doubt = Reason(Cause.QUEUE, f"placer does not model how queue {queue} admits an update")
                    rollout.doubts.append(doubt)
                    rollout.hopes.append(doubt)
            return
        gang = Gang(name=str(rollouts[0].identity))
        if minimum := gangs.minimum([each.workload for each in pod_sets]):
            gang.minimum = minimum.total or 0
            gang.shares = {rollout: share for rollout, share in zip(rollouts, minimum.shares, strict=True) if share}
            self._queues.volcano(gang, rollouts)
        if any(flavors):
            self._queues.kueue(gang, rollouts, flavors)
        for rollout, pod_set in zip(rollouts, pod_sets, strict=True):
            rollout.gang = gang if gang.minimum or gang.admissions else self._named(rollout, pod_set)

    def _named(self, rollout: Rollout, pod_set: PodSet) -> Gang | None:
        if (named := _pod_group(pod_set)) is None:
            return None
        (group, name), namespace = named, rollout.identity.namespace
        data = self._cluster_state.find(group, "PodGroup", namespace, name)
        if data is None:
            rollout.doubts.append(Reason(Cause.GANG, f"its PodGroup {name} is not in the input or --cluster", "add it"))
            return None
        if (group, namespace, name) not in self._groups:
            written = as_text(get(data, ("spec", "minMember")))
            existing_pods = (each for each in self._cluster_state.in_namespace(namespace) if _pod_group(each) == named)
            others = sum(len(each.members) for each in existing_pods)
            minimum = max(0, (int(written) if written.isdecimal() else 0) - others)
            self._groups[group, namespace, name] = Gang(name=f"PodGroup {name}", minimum=minimum)
        return self._groups[group, namespace, name]
