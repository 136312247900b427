"""How each kind of controller gets from the pods that it has to those of its template."""

from __future__ import annotations

import re
from collections.abc import Sequence
from dataclasses import replace
from typing import Any

from placer.inventory.redact import redacted
from placer.kube.affinity import NODE_NAME
from placer.kube.nodes import Node
from placer.kube.objects import Identity, identify
from placer.kube.paths import as_list, as_map, as_text, get
from placer.kube.taints import NO_SCHEDULE
from placer.records import NamedTuple
from placer.scheduler.causes import Cause
from placer.simulation.cohorts import Cohort, Object, Resident
from placer.simulation.results import Reason
from placer.simulation.scheduling import MOST_PODS
from placer.simulation.standings import Judge
from placer.simulation.tasks import Rolling, Slot, Task
from placer.simulation.world import World

_REVISION = ("metadata", "annotations", "deployment.kubernetes.io/revision")


class Change(NamedTuple):
    """What a controller starts from."""

    cohort: Cohort
    current: list[Resident]
    """Its pods that are made from the template as it will be."""
    outdated: list[Resident]
    live: Object | None
    nodes: Sequence[Node]
    world: World

    @property
    def spec(self) -> dict[str, Any]:
        """The object's own spec."""
        return as_map(self.cohort.workload.obj.get("spec"))


def scaled(value: Any, default: int | str, total: int, *, up: bool) -> int:
    """Read a number of pods that may be written as a percentage of a total."""
    text = as_text(default if value is None else value).strip()
    if not re.fullmatch("[0-9]{1,20}%?", text):
        text = str(default)
    if not text.endswith("%"):
        return int(text)
    hundredths = int(text[:-1]) * total
    return -(-hundredths // 100) if up else hundredths // 100


def current_revision(world: World, identity: Identity, pods: Sequence[Resident], key: str) -> str:
    """Return the value of the revision label on the pods of an object's template as the cluster has it."""
    if identity.kind == "StatefulSet" and (newest := get(world.live(identity), ("status", "updateRevision"))):
        return as_text(newest) if any(key in pod.cohort.labels for pod in pods) else ""

    def age(pod: Resident) -> tuple[int, str]:
        number = as_text(get(world.live(pod.cohort.owner), _REVISION))
        return int(number) if number.isdecimal() else 0, as_text(pod.data["metadata"].get("creationTimestamp"))

    return max(pods, key=age).cohort.labels.get(key, "")


def built_in(task: Task, change: Change) -> None:
    """Fill in the task of one of Kubernetes' own kinds."""
    kind, pods = task.identity.kind, [*change.current, *change.outdated]
    if kind == "DaemonSet":
        daemon_set(task, change)
    elif kind == "StatefulSet":
        _stateful_set(task, change)
    elif kind == "Deployment" and change.spec.get("paused") is not True:
        _deployment(task, change)
    elif kind in ("Job", "CronJob", "Pod"):
        _run_once(task, change)
    else:
        # A ReplicaSet, like a paused Deployment, leaves its pods as they are.
        _resize(task, change.cohort, pods)


def _resize(task: Task, cohort: Cohort, pods: list[Resident]) -> None:
    replicas = task.replicas or 0
    task.kept = [pod for pod in pods if pod.node]
    task.surplus = max(0, len(task.kept) - replicas)
    waiting = [pod for pod in pods if not pod.node]
    lacking = max(0, replicas - len(task.kept))
    task.old += waiting[lacking:]
    task.slots = waiting_slots(waiting[:lacking])
    if lacking > len(waiting):
        task.slots.append(Slot(cohort=cohort, number=lacking - len(waiting)))


def waiting_slots(pods: Sequence[Resident]) -> list[Slot]:
    """Return the slots of pods that exist, or are made again as they are, and need a node."""
    numbers: dict[Cohort, int] = {}
    for pod in pods:
        numbers[pod.cohort] = numbers.get(pod.cohort, 0) + 1
    return [Slot(cohort=cohort, number=number, exists=True) for cohort, number in numbers.items()]


def _run_once(task: Task, change: Change) -> None:
    """A Job's template and a Pod cannot be changed, so a new one takes the place of the old."""
    is_same = change.live is not None and (task.identity.kind == "Pod" or not change.outdated)
    pods = [*change.current, *change.outdated]
    if is_same and pods:
        task.replicas = (
            len(pods) if get(change.live, ("status", "succeeded")) or task.identity.kind != "Job" else task.replicas
        )
    task.old = [] if is_same else pods
    _resize(task, change.cohort, pods if is_same else [])


def _deployment(task: Task, change: Change) -> None:
    replicas, strategy = task.replicas or 0, as_map(change.spec.get("strategy"))
    task.old = list(change.outdated)
    _resize(task, change.cohort, change.current)
    if not change.outdated or not task.slots or strategy.get("type") == "Recreate" or replicas > MOST_PODS:
        return
    bounds = as_map(strategy.get("rollingUpdate"))
    surge = scaled(bounds.get("maxSurge"), "25%", replicas, up=True)
    unavailable = scaled(bounds.get("maxUnavailable"), "25%", replicas, up=False)
    task.rolling = Rolling(surge, unavailable if surge or unavailable else 1)
    # The pods of a rollout that is under way, and that wait already, are counted as not yet made.
    task.withdrawn = [pod for pod in change.current if not pod.node]
    task.slots = [Slot(cohort=change.cohort, number=task.wanted)]


def _stateful_set(task: Task, change: Change) -> None:
    spec, replicas = change.spec, task.replicas or 0
    start = scaled(get(spec, ("ordinals", "start")), 0, 0, up=False)
    partition = start + scaled(get(spec, ("updateStrategy", "rollingUpdate", "partition")), 0, 0, up=False)
    is_ordered = spec.get("podManagementPolicy") != "Parallel"
    pods = {_ordinal(pod.name): pod for pod in (*change.current, *change.outdated)}
    task.old = [pod for ordinal, pod in pods.items() if not start <= ordinal < start + replicas]
    pods = {ordinal: pod for ordinal, pod in pods.items() if start <= ordinal < start + replicas}
    outdated = {_ordinal(pod.name) for pod in change.outdated}
    rolls = get(spec, ("updateStrategy", "type")) != "OnDelete"
    rolled = sorted((each for each in pods if rolls and each in outdated and each >= partition), reverse=True)
    claims = _Claims(task.identity, change)
    following = start
    for ordinal in (*sorted({*pods, *claims.ordinals(start, start + replicas)}), start + replicas):
        if ordinal > following:
            task.slots.append(Slot(cohort=claims.fresh, number=ordinal - following, waits=is_ordered))
        following = ordinal + 1
        if (pod := pods.get(ordinal)) is None:
            if ordinal < start + replicas:
                task.slots.append(Slot(cohort=claims.cohort(ordinal), waits=is_ordered))
        elif not pod.node and (is_ordered or ordinal not in rolled):
            # The controller waits for this pod as it is, even if the new template would mend it.
            task.slots.append(Slot(cohort=pod.cohort, exists=True, waits=is_ordered, is_passing=ordinal in rolled))
        elif ordinal not in rolled:
            task.kept.append(pod)
    task.slots += [Slot(cohort=claims.cohort(each), replaces=pods[each], waits=True) for each in rolled]


def _ordinal(name: str) -> int:
    number = name.rpartition("-")[2]
    return int(number) if re.fullmatch("[0-9]{1,10}", number) else -1


class _Claims:
    """A StatefulSet's pods differ in their claims, if those exist already."""

    def __init__(self, identity: Identity, change: Change) -> None:
        self._namespace, self._base, self._world = identity.namespace, change.cohort, change.world
        templates = [as_map(each) for each in as_list(change.spec.get("volumeClaimTemplates"))]
        self._templates = {f"{identify(each).name}-{identity.name}-": each for each in templates}
        self.fresh = (
            replace(self._base, claim_templates=(*self._base.claim_templates, *templates)) if templates else self._base
        )

    def ordinals(self, start: int, end: int) -> set[int]:
        claims = self._world.all("", "PersistentVolumeClaim") if self._templates else []
        names = (each.name for each in map(identify, claims) if each.namespace == self._namespace)
        found = (_ordinal(name) for name in names if name.rpartition("-")[0] + "-" in self._templates)
        return {each for each in found if start <= each < end}

    def cohort(self, ordinal: int) -> Cohort:
        named = {f"{prefix}{ordinal}": each for prefix, each in self._templates.items()}
        existing = [name for name in named if self._world.find("", "PersistentVolumeClaim", self._namespace, name)]
        if not existing:
            return self.fresh
        others = (each for name, each in named.items() if name not in existing)
        return replace(
            self._base, claims=(*self._base.claims, *existing), claim_templates=(*self._base.claim_templates, *others)
        )


def daemon_set(task: Task, change: Change) -> None:
    """Fill in the task of a workload that has one pod on each node that it selects and tolerates."""
    judge = Judge(change.cohort.pod.needs, adds_tolerations=change.world.adds_tolerations)
    outdated = {_node_of(pod): pod for pod in change.outdated}
    pods = {**{_node_of(pod): pod for pod in change.current}, **outdated}
    strategy = as_map(change.spec.get("updateStrategy"))
    bounds, rolls = as_map(strategy.get("rollingUpdate")), strategy.get("type") != "OnDelete"
    surges, replacements = scaled(bounds.get("maxSurge"), 0, 100, up=True) > 0, []
    for node in change.nodes:
        blockers, pod = judge.standing(node).blockers, pods.get(node.name)
        if blockers:
            # A pod that is there already stays under a NoSchedule taint.
            if pod and not all(each.taint and each.taint.effect == NO_SCHEDULE for each in blockers):
                task.old.append(pod)
        elif pod is None:
            task.slots.append(Slot(cohort=change.cohort, node=node.name))
        elif rolls and node.name in outdated:
            # An old pod that does not run is replaced at once.
            slot = Slot(
                cohort=change.cohort,
                node=node.name,
                replaces=pod,
                surges=surges and bool(pod.node),
                waits=bool(pod.node),
            )
            replacements.append(slot)
        elif pod.node:
            task.kept.append(pod)
        else:
            task.slots.append(Slot(cohort=pod.cohort, node=node.name, exists=True))
    task.slots += replacements
    task.replicas, task.is_daemon = len(task.kept) + len(task.slots), True
    task.window = max(1, scaled(bounds.get("maxSurge" if surges else "maxUnavailable"), 1, task.replicas, up=True))


def _node_of(pod: Resident) -> str:
    """Return the node that a DaemonSet's pod is on, or is tied to while it waits."""
    if pod.node:
        return pod.node
    tied = (each for term in pod.cohort.pod.needs.constraints.terms or () for each in term if each.key == NODE_NAME)
    return next((value for each in tied for value in each.values), "")


def operated(tasks: Sequence[Task], live: Object | None, pods: list[Resident]) -> None:
    """Fill in the tasks of an operator's object. How it replaces pods is not known."""
    first = tasks[0]
    if live and first.cohort and redacted(first.cohort.workload.obj).get("spec") == redacted(live).get("spec"):
        first.slots = waiting_slots([pod for pod in pods if not pod.node])
        return
    for task in tasks:
        if task.cohort and task.replicas and not task.is_daemon:
            own = [pod for pod in pods if _is_like(pod.cohort, task.cohort)][: task.replicas]
            taken = {id(pod.data) for pod in own}
            pods = [pod for pod in pods if id(pod.data) not in taken]
            _resize(task, task.cohort, own)
    for task in tasks if pods else ():
        if task.slots:
            message = f"placer does not know in which order the operator replaces the pods of a {task.identity.kind}"
            task.doubts.append(Reason(Cause.OTHER, message))
            first.old = pods


def _is_like(resident: Cohort, new: Cohort) -> bool:
    return (
        resident.takes == new.takes
        and new.labels.items() <= resident.labels.items()
        and resident.pod.needs.constraints == new.pod.needs.constraints
    )
