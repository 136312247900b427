"""Take the alike pods of many small objects together, so that cost follows their kinds and not their number."""

from __future__ import annotations

from collections.abc import Hashable, Iterable, Sequence

from placer.kube.pod_spec_paths import AFFINITY
from placer.scheduler.cluster_state import PodSet
from placer.simulation.new_pods import Quotas
from placer.simulation.rollouts import PendingPods, Rollout

_MANY = 50
"""With fewer objects, each takes its own turn."""


def watched_labels(pod_sets: Iterable[PodSet]) -> dict[str, set[str]]:
    """Return the labels by which some pods' rules tell other pods apart, each with the values that they name."""
    pods = (each.pod for each in pod_sets)
    found: dict[str, set[str]] = {}
    for rule in {rule for pod in pods for own in (pod.affinity, pod.anti_affinity, pod.spread) for rule in own}:
        for each in rule.selector or ():
            found.setdefault(each.key, set()).update(each.values)
    return found


def likeness(pod_set: PodSet, watched: dict[str, set[str]]) -> Hashable:
    """Return what is equal for pod sets that no filter can tell apart."""
    pod = pod_set.pod
    labels = frozenset(
        (key, value if value in watched[key] else None) for key, value in pod.labels.items() if key in watched
    )
    return (
        *(pod_set.owner.kind, pod_set.owner.namespace, labels),
        *(
            pod.needs,
            pod.ports,
            pod.claims,
            repr(pod.claim_templates),
            pod.disks,
            repr(pod.device_claims and pod_set.workload.device_claim_entries()),
        ),
        *(pod.affinity, pod.anti_affinity, pod.spread, pod.priority, pod.preempts, pod.scheduler, pod.gates),
    )


def _is_simple(rollout: Rollout) -> bool:
    """Whether it only makes new pods, all at once."""
    has_more = rollout.kept or rollout.old or rollout.gang or rollout.phase or rollout.ends or rollout.is_daemon
    if has_more or rollout.hopes or rollout.refusal or len(rollout.slots) != 1 or not rollout.is_reported:
        return False
    slot = rollout.slots[0]
    return not (slot.exists or slot.waits or slot.replaces or slot.pod_set.refusal)


def batched(rollouts: Sequence[Rollout], existing: Sequence[PodSet], quotas: Quotas) -> list[Rollout]:
    """Return the rollouts to play. One that stands for several becomes the `batch` of each."""
    simple = list(filter(_is_simple, rollouts))
    if len(simple) < _MANY:
        return list(rollouts)
    watched = watched_labels([*existing, *(each for rollout in rollouts for each in rollout.pod_sets())])
    groups: dict[Hashable, list[Rollout]] = {}
    for rollout in simple:
        pod_set = rollout.slots[0].pod_set
        key = (likeness(pod_set, watched), repr(pod_set.workload.field(AFFINITY)), *quotas.charges(pod_set))
        groups.setdefault(key, []).append(rollout)
    for members in (each for each in groups.values() if len(each) > 1):
        first, number = members[0], sum(each.wanted for each in members)
        slot = PendingPods(pod_set=first.slots[0].pod_set, number=number)
        batch = Rollout(identity=first.identity, where=first.where, replicas=number, pod_set=slot.pod_set, slots=[slot])
        for each in members:
            each.batch = batch
    return list(dict.fromkeys(each.batch or each for each in rollouts))
