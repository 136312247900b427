"""How Volcano's queues hold pods back."""

from __future__ import annotations

from collections import Counter
from collections.abc import Iterator, Sequence
from typing import Any

from msgspec.structs import replace

from placer.kube.additions import PRIORITY, is_absent, is_lacking
from placer.kube.admission import prioritised
from placer.kube.gangs import VOLCANO_SCHEDULER, pod_marks
from placer.kube.objects import Object, identify
from placer.kube.paths import as_map, as_text, get
from placer.kube.requests import amounts
from placer.kube.resources import VOLCANO
from placer.kube.unknowns import ADD_IT
from placer.kube.workloads import Workload
from placer.scheduler.cache import UNLIMITED
from placer.scheduler.cluster_state import ClusterState
from placer.scheduler.reasons import Cause, Reason
from placer.simulation.new_pods import Charge
from placer.simulation.queues import Allowances, demand, doubt_all, hold, whole_number
from placer.simulation.rollouts import Gang, QueueAdmission, Rollout

DEFAULT_QUEUE = "default"
_QUEUE_NAME = f"{VOLCANO}/queue-name"


def _job_spec(workload: Workload) -> dict[str, Any]:
    """Return the spec of the Volcano Job that a workload is a task of, if it is one."""
    is_task = workload.identity.group == "batch.volcano.sh"
    return as_map(get(workload.obj, workload.route[:-4])) if is_task else {}


def own_queue(workload: Workload, *, is_gang: bool) -> str:
    """Return the queue of pods that name no PodGroup; empty if Volcano does not schedule them."""
    if is_gang:
        by_policy = get(workload.obj, ("spec", "runPolicy", "schedulingPolicy", "queue"))
        return as_text(_job_spec(workload).get("queue") or by_policy) or DEFAULT_QUEUE
    # KubeRay takes this label for the PodGroup that it makes.
    by_label = get(workload.obj, ("metadata", "labels", "volcano.sh/queue-name"))
    if by_label and workload.identity.group == "ray.io":
        return as_text(by_label)
    if workload.spec.get("schedulerName") != VOLCANO_SCHEDULER:
        return ""
    return pod_marks(workload, "annotations").get(_QUEUE_NAME) or DEFAULT_QUEUE


def min_member(workload: Workload) -> int:
    """Return the minimum that a controller asks for in the PodGroup that Volcano makes for its pods."""
    if workload.identity.group not in ("apps", "batch") or workload.spec.get("schedulerName") != VOLCANO_SCHEDULER:
        return 0
    written = get(workload.obj, (*workload.route[:-3], "metadata", "annotations", f"{VOLCANO}/group-min-member"))
    return whole_number(as_text(written)) or 0


def _has_waiting_jobs(queue: Object | None) -> bool:
    return any(get(queue, ("status", key)) for key in ("pending", "inqueue"))


def _weight(queue: Object) -> int:
    return whole_number(as_text(get(queue, ("spec", "weight")))) or 1


class Volcano:
    """Holds pods to their Queues."""

    def __init__(self, cluster_state: ClusterState) -> None:
        self._cluster_state, self._allowances = cluster_state, Allowances()
        self._users: dict[str, list[tuple[Rollout, bool]]] = {}
        """The rollouts in each queue that need pods, each with whether it has started."""

    def _live(self, name: str) -> Object | None:
        return self._cluster_state.snapshot.find(VOLCANO, "Queue", "", name)

    def _allocated(self, name: str) -> Counter[str]:
        return Counter(amounts(get(self._live(name), ("status",)), "allocated"))

    def left(self, name: str, key: str) -> int:
        """Return how much of a resource a queue may still take."""
        capability = amounts(get(self._cluster_state.find(VOLCANO, "Queue", "", name), ("spec",)), "capability")
        return capability.get(key, UNLIMITED) - self._allocated(name)[key]

    def prioritise(self, rollout: Rollout, workload: Workload) -> None:
        """Give the pods of a task the priority class of their Job, if they name none."""
        cluster_state, name = self._cluster_state, as_text(_job_spec(workload).get("priorityClassName"))
        if not name or workload.spec.get("priorityClassName") or not rollout.slots:
            return
        if is_absent(cluster_state, PRIORITY, name):
            message = f"PriorityClass {name} does not exist, so the API server refuses its pods"
            hold([rollout], Reason(Cause.OTHER, message, "create the PriorityClass, or correct the name"))
        elif is_lacking(cluster_state, PRIORITY, name):
            message = f"its PriorityClass {name} is not in the input or --cluster"
            doubt_all([rollout], Reason(Cause.OTHER, message, ADD_IT), may_help=True)
        else:
            for index, slot in enumerate(rollout.slots):
                if not slot.exists:
                    pod = prioritised(cluster_state, replace(slot.pod_set.pod, priority_class=name))
                    pod_set = slot.pod_set.but(priority_class=name, priority=pod.priority, preempts=pod.preempts)
                    rollout.slots[index] = replace(slot, pod_set=pod_set)

    def enqueue(self, name: str, rollouts: Sequence[Rollout], gang: Gang | None) -> None:
        """Hold some rollouts to a queue. Without a gang, they have started already."""
        cluster_state = self._cluster_state
        self._users.setdefault(name, []).extend((rollout, gang is None) for rollout in rollouts)
        if (state := as_text(get(self._live(name), ("status", "state")))) not in ("", "Open"):
            fix = "open it with `vcctl queue operate --action open`, or use another queue"
            hold(rollouts, Reason(Cause.QUEUE, f"Queue {name} is {state}, so Volcano starts no pod in it", fix))
            return
        queue = cluster_state.find(VOLCANO, "Queue", "", name)
        found, doubts = cluster_state.unmodelled(queue), list(self._doubts(name, queue, rollouts[0]))
        for rollout in rollouts:
            rollout.doubt(found, Cause.QUEUE)
            rollout.doubts += doubts
        used, needed = self._allocated(name), demand(rollouts)
        charges = [
            Charge(self._allowances.of(f"Queue {name}", key, hard, used[key]), needed[key])
            for key, hard in amounts(get(queue, ("spec",)), "capability").items()
            if needed[key]
        ]
        if gang and charges:
            gang.admissions = [QueueAdmission(charges, {rollout: rollout.slots for rollout in rollouts})]

    def _doubts(self, name: str, queue: Object | None, rollout: Rollout) -> Iterator[Reason]:
        cluster_state, namespace = self._cluster_state, rollout.identity.namespace
        if queue is None and name != DEFAULT_QUEUE:
            yield Reason(Cause.QUEUE, f"its Queue {name} is not in the input or --cluster", "add it")
        if name == "root" or any(get(each, ("spec", "parent")) == name for each in cluster_state.all(VOLCANO, "Queue")):
            message = f"Queue {name} has queues below it, and Volcano may take jobs only in those"
            yield Reason(Cause.QUEUE, message, "use a queue that has none below it")
        if _has_waiting_jobs(self._live(name)):
            yield Reason(Cause.QUEUE, f"other jobs wait in Queue {name}, and may start first")
        other = get(cluster_state.find("", "Namespace", "", namespace), ("metadata", "annotations", _QUEUE_NAME))
        if name == DEFAULT_QUEUE and other not in (None, name) and rollout.identity.group != "batch.volcano.sh":
            message = f"Namespace {namespace} names Queue {as_text(other)}, which counts only with an optional webhook"
            yield Reason(Cause.QUEUE, message, "name the queue in the workload or its PodGroup")

    def doubt_shares(self) -> None:
        """Doubt each queue that the release as a whole takes beyond what it is sure of."""
        for name, users in self._users.items():
            queue = self._cluster_state.find(VOLCANO, "Queue", "", name) or {}
            rollouts = [rollout for rollout, _ in users]
            needed = demand(rollouts)
            total = self._allocated(name) + needed
            is_updated = any(has_started for _, has_started in users)
            for key in needed:
                if is_updated and needed[key] > self.left(name, key):
                    message = f"Queue {name} has enough {key} for the release only if old pods make way in time"
                    doubt_all(rollouts, Reason(Cause.QUEUE, message, f"raise {key} in Queue {name}"))
                elif (share := self._share(name, queue, key)) is not None and total[key] > share:
                    message = f"other queues' guarantees or waiting jobs may leave Queue {name} too little {key}"
                    doubt_all(rollouts, Reason(Cause.QUEUE, message, f"give Queue {name} a guarantee of {key}"))

    def _share(self, name: str, queue: Object, key: str) -> int | None:
        """Return how much of a resource a queue is sure of; None if no other queue lays claim to any."""
        others = [
            each for each in self._cluster_state.all(VOLCANO, "Queue") if identify(each).name not in (name, "root")
        ]
        own, *theirs = (amounts(get(each, ("spec", "guarantee")), "resource").get(key, 0) for each in (queue, *others))
        share = sum(node.capacity.get(key, 0) for node in self._cluster_state.nodes) - sum(theirs)
        if any(_has_waiting_jobs(self._live(identify(each).name)) for each in others):
            return max(own, share * _weight(queue) // sum(map(_weight, (queue, *others))))
        return max(own, share) if any(theirs) else None
