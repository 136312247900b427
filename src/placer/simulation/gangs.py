"""Find the pods that start together: those of a Volcano Job, of a PodGroup, or of a job in a queue."""

from __future__ import annotations

from collections.abc import Hashable, Iterator, Sequence
from typing import NamedTuple

from msgspec import Struct, field
from msgspec.structs import replace

from placer.core.words import count
from placer.kube import gangs
from placer.kube.flavors import Flavored
from placer.kube.objects import Object
from placer.kube.paths import as_text, get
from placer.kube.requests import amounts
from placer.kube.resources import COSCHEDULING, VOLCANO
from placer.kube.workloads import Workload
from placer.scheduler.cluster_state import ClusterState, PodSet
from placer.scheduler.reasons import Cause, Reason
from placer.simulation.kueue import Kueue, group_of_pods
from placer.simulation.queues import demand, doubt_all, hold, one_by_one, whole_number
from placer.simulation.rollouts import Gang, Rollout
from placer.simulation.volcano import DEFAULT_QUEUE, Volcano, min_member, own_queue

_ONLY_FOR_QUOTAS = ("requests.", "limits.", "count/")
"""Volcano's controllers write such keys into `minResources`. No node has them."""


def _pod_group(pod_set: PodSet) -> tuple[str, str] | None:
    """Return the API group and the name of the PodGroup that some pods name."""
    if name := pod_set.pod.labels.get(f"{COSCHEDULING}/pod-group"):
        return COSCHEDULING, name
    if pod_set.pod.scheduler != gangs.VOLCANO_SCHEDULER:
        return None
    name = gangs.pod_marks(pod_set.workload, "annotations").get("scheduling.k8s.io/group-name")
    return (VOLCANO, name) if name else None


def _most_at_once(rollout: Rollout) -> int:
    """Return how many pods a rollout's group can have before any new one is ready."""
    replicas, kept = rollout.replicas or 0, len(rollout.kept)
    if rollout.rolling:
        # Each ReplicaSet has a group of its own.
        return min(replicas, kept + rollout.rolling.surge + rollout.rolling.unavailable)
    if any(slot.waits and not slot.replaces for slot in rollout.slots):
        return kept + sum(slot.replaces is not None for slot in rollout.slots) + 1
    return replicas


def _starved(name: str, minimum: int, most: int, rollouts: Sequence[Rollout]) -> Reason:
    """Return why a gang never starts whose controllers do not make enough pods."""
    message = f"{name} starts only with {count(minimum, 'pod')}, and has {most}"
    if minimum > sum(each.replicas or 0 for each in rollouts):
        return Reason(Cause.GANG, message, f"lower its minimum to {most}, or add pods")
    fix = "set spec.podManagementPolicy: Parallel"
    if rolling := rollouts[0].rolling:
        fix = f"use the strategy Recreate, or a maxSurge of {minimum - rolling.unavailable}"
    return Reason(Cause.GANG, f"{message} until a new one is ready", fix)


class GangMember(NamedTuple):
    """A rollout, with the flavors that Kueue could give it."""

    rollout: Rollout
    workload: Workload
    flavors: Sequence[Flavored]


class Gathering(Struct, kw_only=True, eq=False):
    """The rollouts that may turn out to be one gang."""

    gang: Gang
    queue: str = ""
    """Volcano's, if it schedules them."""
    pod_group: Object | None = None
    members: list[GangMember] = field(default_factory=list)


class Gangs:
    """Gives rollouts their gangs."""

    def __init__(self, cluster_state: ClusterState) -> None:
        self._cluster_state, self._kueue, self._volcano = cluster_state, Kueue(cluster_state), Volcano(cluster_state)
        self._gatherings: dict[Hashable, Gathering] = {}

    def add(self, rollouts: Sequence[Rollout], flavors: Sequence[Sequence[Flavored]]) -> None:
        """Take the rollouts of one object, each with the flavors that its queue could give it."""
        pod_sets = [rollout.pod_set for rollout in rollouts if rollout.pod_set]
        minimum = gangs.minimum([each.workload for each in pod_sets])
        # Pods that run have been admitted, and a gang that has started is not held back again.
        has_started = any(rollout.kept or rollout.leaving() for rollout in rollouts)
        for index, (rollout, pod_set, own) in enumerate(zip(rollouts, pod_sets, flavors, strict=True)):
            workload = pod_set.workload
            self._kueue.doubt_unfollowed(rollout, workload, has_started=has_started)
            if not rollout.slots and (has_started or not any(each.slots for each in rollouts)):
                continue
            self._volcano.prioritise(rollout, workload)
            named = None if minimum else _pod_group(pod_set)
            pod_group = self._find(rollout, named) if named else None
            queue, least = own_queue(workload, is_gang=bool(minimum)), 0 if named else min_member(workload)
            if named and named[0] == VOLCANO:
                queue = as_text(get(pod_group, ("spec", "queue"))) or DEFAULT_QUEUE
            if has_started:
                self._update(rollout, queue, least)
                continue
            key, gang = self._new(rollouts[0], workload, named, pod_group, is_queued=bool(own))
            gathering = self._gatherings.setdefault(key, Gathering(gang=gang, queue=queue, pod_group=pod_group))
            gathering.members.append(GangMember(rollout, workload, own))
            if least > 1:
                gathering.gang.minimum = least
            if minimum:
                gathering.gang.minimum = minimum.total or 0
                gathering.gang.shares |= {rollout: share} if (share := minimum.shares[index]) else {}

    def settle(self) -> None:
        """Make the gangs, once all objects have been added."""
        for each in self._gatherings.values():
            self._settle(each)
        self._kueue.doubt_rivals()
        self._volcano.doubt_shares()

    def _find(self, rollout: Rollout, named: tuple[str, str]) -> Object | None:
        group, name = named
        if (data := self._cluster_state.find(group, "PodGroup", rollout.identity.namespace, name)) is None:
            rollout.doubts.append(Reason(Cause.GANG, f"its PodGroup {name} is not in the input or --cluster", "add it"))
        rollout.doubt(self._cluster_state.unmodelled(data), Cause.GANG)
        return data

    def _new(
        self,
        first: Rollout,
        workload: Workload,
        named: tuple[str, str] | None,
        pod_group: Object | None,
        *,
        is_queued: bool,
    ) -> tuple[Hashable, Gang]:
        """Return what tells a workload's gang from others, and that gang without members."""
        namespace = first.identity.namespace
        if named and pod_group:
            if known := self._gatherings.get((namespace, named)):
                return (namespace, named), known.gang
            existing_pods = (each for each in self._cluster_state.in_namespace(namespace) if _pod_group(each) == named)
            others = sum(len(each.members) for each in existing_pods)
            written = whole_number(as_text(get(pod_group, ("spec", "minMember")))) or 0
            return (namespace, named), Gang(name=f"PodGroup {named[1]}", minimum=max(0, written - others))
        if is_queued and (name := group_of_pods(workload)):
            return (namespace, name), Gang(name=f"the group {name}")
        return first, Gang(name=str(first.identity))

    def _update(self, rollout: Rollout, queue: str, minimum: int) -> None:
        """Hold the new pods of a workload that runs already to what Volcano asks of them."""
        if minimum > max(1, most := _most_at_once(rollout)):
            hold([rollout], _starved(str(rollout.identity), minimum, most, [rollout]))
        elif rollout.rolling:
            rollout.rolling = replace(rollout.rolling, together=minimum - len(rollout.kept))
        if queue:
            self._volcano.enqueue(queue, [rollout], None)

    def _settle(self, gathering: Gathering) -> None:
        gang, rollouts = gathering.gang, [each.rollout for each in gathering.members]
        if (most := sum(map(_most_at_once, rollouts))) < gang.minimum <= sum(each.replicas or 0 for each in rollouts):
            hold(rollouts, _starved(gang.name, gang.minimum, most, rollouts))
            return
        if gathering.queue:
            self._volcano.enqueue(gathering.queue, rollouts, gang)
        for reason in self._beyond_its_pods(gathering, rollouts):
            doubt_all(rollouts, reason)
        if any(each.flavors for each in gathering.members):
            admissions, gang.admissions = gang.admissions, ()
            self._kueue.admit(gang, gathering.members, admissions[0].charges if admissions else ())
        elif len(rollouts) == 1 and (dealt := one_by_one(gang.admissions, rollouts[0], gang.minimum)):
            gang.admissions, rollouts[0].slots = [dealt], list(dealt.rollouts[rollouts[0]])
        for rollout in rollouts if gang.minimum or gang.admissions else ():
            rollout.gang = gang

    def _beyond_its_pods(self, gathering: Gathering, rollouts: Sequence[Rollout]) -> Iterator[Reason]:
        """Yield a doubt if a PodGroup waits for more than its pods take, and that may not be free."""
        cluster_state, asked = self._cluster_state, amounts(get(gathering.pod_group, ("spec",)), "minResources")
        needed = demand(rollouts if asked else ())
        for key, amount in asked.items():
            if amount <= needed[key] or key.startswith(_ONLY_FOR_QUOTAS):
                continue
            used = cluster_state.used(key)
            free = sum(node.capacity.get(key, 0) - used[node.name] for node in cluster_state.nodes)
            if amount > min(free, self._volcano.left(gathering.queue, key)):
                message = (
                    f"the minResources of {gathering.gang.name} has more {key} than is free, or than its pods take"
                )
                yield Reason(Cause.GANG, message, "lower it to what the pods request")
