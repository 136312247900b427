"""What holds room now, and lets go of it at a time that is not known.

The trials and the proofs take all of it to be gone. A rollout that runs then is tried again with it in place, and is
in doubt if it falls short.
"""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from functools import cached_property

from msgspec import Struct

from placer.core.locations import ResourceId
from placer.kube.objects import Object, identify
from placer.kube.paths import EACH_ITEM, as_list, as_text, find, get
from placer.kube.pod_info import claim_templates, claims
from placer.kube.timestamps import epoch_seconds
from placer.scheduler.cache import SchedulerCache
from placer.scheduler.claims import Claims
from placer.scheduler.cluster_state import ClusterState, PodSet, has_finished, owner_key
from placer.scheduler.reasons import Cause, Reason
from placer.scheduler.scheduler import Scheduler
from placer.simulation.new_pods import Quotas
from placer.simulation.observations import Observations
from placer.simulation.rollouts import Rollout

_LONG = 300
"""In seconds. Helm waits this long for a release by default."""
_PASSING_FINALIZERS = ("batch.kubernetes.io/job-tracking", "foregroundDeletion", "orphan")
"""Kubernetes' own controllers take these off at once."""
_MOST_NAMED = 3


class _Hold(Struct, frozen=True):
    """One thing that is on a node, and the doubt that it gives."""

    node: str
    reason: Reason
    pod_set: PodSet | None = None
    driver: str = ""
    """That of an attachment."""
    takes_quota: bool = False


class Holds:
    """A cluster's pods that may stay terminating for long, its unused attachments, and its nominated pods."""

    def __init__(self, cluster_state: ClusterState, claims: Claims) -> None:
        self._cluster_state, self._claims = cluster_state, claims
        self._terminating: list[_Hold] = []
        self._by_owner: dict[tuple[str, str, str, str], list[_Hold]] = {}
        for existing in cluster_state.terminating:
            pod_set = existing.but()
            pod_set.is_terminating = True
            for pod in existing.members:
                if not (why := self._why_it_stays(pod.data)):
                    continue
                name, where = f"{pod_set.owner.namespace}/{pod.name}", f" on {pod.node}" if pod.node else ""
                message = f"it may have to wait for pod {name}{where}, which is terminating and {why}"
                reason = Reason(Cause.OTHER, message, "see that the pod goes, or wait for it")
                hold = _Hold(pod.node, reason, pod_set, takes_quota=self._takes_quota(pod.data))
                self._terminating += [hold] if pod.node and not has_finished(pod.data) else []
                for owner in cluster_state.owners(existing):
                    self._by_owner.setdefault(owner_key(owner), []).append(hold)

    @property
    def pod_sets(self) -> list[PodSet]:
        """Those of the terminating pods, of which a scheduler must know from its start."""
        return [each.pod_set for each in self._terminating if each.pod_set]

    def doubt(self, scheduler: Scheduler, quotas: Quotas, rollouts: Sequence[Rollout], seen: Observations) -> None:
        """Give a doubt to each rollout that ran in the trials, but may have to wait."""
        cache = scheduler.cache
        running = [each for each in rollouts if each.is_reported and each.slots and each not in seen.failures]
        for rollout in running:
            awaited = (*self._predecessors(rollout, cache), *self._sharers(rollout, cache))
            rollout.doubts += [each.reason for each in awaited[:_MOST_NAMED]]
        drivers = {claim.driver for each in running for own in each.pod_sets() for claim in self._claims.of(own)}
        attachments = self._attachments if any(map(self._claims.limits, drivers)) else ()
        holds = [
            each
            for each in (
                *self._terminating,
                *(each for each in attachments if each.driver in drivers),
                *self._nominations(rollouts),
            )
            if each.node in cache.index
        ]
        if not running or not holds:
            return
        held = Observations(scheduler, quotas, rollouts)
        with cache.trying(), quotas.holding(each.pod_set for each in holds if each.pod_set and each.takes_quota):
            for hold in holds:
                _take(scheduler, hold)
            held.gather()
        for rollout in filter(held.failures.__contains__, running):
            reasons = held.failures[rollout].reasons[:1]
            suspects = holds
            if any(each.cause is Cause.QUOTA for each in reasons):
                namespace = rollout.identity.namespace
                suspects = [each for each in holds if each.pod_set and each.pod_set.owner.namespace == namespace]
            rollout.doubts += [*_likeliest(scheduler, rollout, suspects), *reasons]

    def _predecessors(self, rollout: Rollout, cache: SchedulerCache) -> list[_Hold]:
        """Return the terminating pods for which a rollout's own controller waits, whatever room there is."""
        own = self._by_owner.get(owner_key(rollout.identity), [])
        if own and rollout.is_daemon:
            nodes = {slot.node for slot in rollout.slots}
            return [each for each in own if each.node in nodes]
        # The pods of a node that is taken away go with it.
        gone = self._cluster_state.tenants.keys() - cache.index.keys() if own else set()
        return [each for each in own if each.node not in gone and self._waits_for_its_pods(rollout.identity)]

    def _sharers(self, rollout: Rollout, cache: SchedulerCache) -> Iterator[_Hold]:
        """Yield the terminating pods that keep a disk of a rollout's on their node, which the scheduler overlooks."""
        claims = (claim for each in rollout.pod_sets() for claim in self._claims.of(each))
        disks = {each for each in claims if each.driver and each.modes == ("ReadWriteOnce",)}
        for hold in self._terminating if disks else ():
            if hold.pod_set and hold.node in cache.index and not disks.isdisjoint(self._claims.of(hold.pod_set)):
                yield hold

    def _waits_for_its_pods(self, identity: ResourceId) -> bool:
        data = self._cluster_state.find(*owner_key(identity))
        if identity.kind == "Deployment":
            return bool(get(data, ("spec", "strategy", "type")) == "Recreate")
        if identity.kind == "Job":
            policy = get(data, ("spec", "podReplacementPolicy"))
            return bool(policy == "Failed" or get(data, ("spec", "podFailurePolicy")))
        return identity.kind not in ("ReplicaSet", "ReplicationController", "CronJob")

    def _why_it_stays(self, pod: Object) -> str:
        """Say why a pod that is being deleted may not be gone soon. Empty if it will."""
        metadata = pod["metadata"]
        if finalizers := [each for each in as_list(metadata.get("finalizers")) if each not in _PASSING_FINALIZERS]:
            return f"has the finalizer {as_text(finalizers[0])}"
        if as_text(pod["spec"].get("nodeName")) in self._lost_nodes:
            return "cannot finish while its node is not ready"
        if self._is_overdue(pod):
            return f"should have been gone at {metadata['deletionTimestamp']}"
        end, grace = epoch_seconds(metadata["deletionTimestamp"]), metadata.get("deletionGracePeriodSeconds")
        bounds = [grace] if isinstance(grace, int) else []
        left = min([*bounds, end - self._now] if end and self._now else bounds, default=0)
        return f"may stay until {metadata['deletionTimestamp']}" if left > _LONG and not has_finished(pod) else ""

    def _takes_quota(self, pod: Object) -> bool:
        """Whether quotas still count a terminating pod. They stop one grace period after it should have gone."""
        end, grace = (pod["metadata"].get(key) for key in ("deletionTimestamp", "deletionGracePeriodSeconds"))
        return not isinstance(grace, int) or self._now - (epoch_seconds(end) or self._now) <= grace

    def _is_overdue(self, data: Object) -> bool:
        end = epoch_seconds(get(data, ("metadata", "deletionTimestamp")))
        return end is None or self._now - end > _LONG

    @cached_property
    def _now(self) -> float:
        """When the cluster was saved, or else the last time that it shows. The clock would make the answer vary."""
        snapshot = self._cluster_state.snapshot
        if saved := epoch_seconds(snapshot.saved_at):
            return saved
        route = ("status", "conditions", EACH_ITEM, "lastHeartbeatTime")
        times = {
            *(as_text(time) for node in snapshot.all("", "Node") for _, time in find(node, route)),
            *(as_text(pod["metadata"].get("creationTimestamp")) for pod in snapshot.all("", "Pod")),
        }
        return max(filter(None, map(epoch_seconds, times)), default=0)

    @cached_property
    def _lost_nodes(self) -> set[str]:
        return {
            identify(node).name
            for node in self._cluster_state.snapshot.all("", "Node")
            for each in as_list(get(node, ("status", "conditions")))
            if get(each, ("type",)) == "Ready" and as_text(each.get("status")).lower() != "true"
        }

    @cached_property
    def _attachments(self) -> list[_Hold]:
        """Those that the scheduler counts though no pod on their node uses them, and that are not about to go."""
        found, snapshot = [], self._cluster_state.snapshot
        used = set(self._mounted()) if self._claims.attachments else set()
        for name, attachments in self._claims.attachments.items():
            for each in attachments if get(snapshot.find("", "PersistentVolume", "", name), ("spec", "csi")) else ():
                node, driver = (as_text(get(each, ("spec", key))) for key in ("nodeName", "attacher"))
                is_going = get(each, ("metadata", "deletionTimestamp")) and not self._is_overdue(each)
                is_stuck = not is_going or get(each, ("status", "detachError")) is not None
                if is_stuck and (node, name) not in used:
                    message = f"volume {name} is still attached to {node}, though no pod there uses it"
                    fix = f"see why VolumeAttachment {identify(each).name} stays"
                    found.append(_Hold(node, Reason(Cause.VOLUME_LIMIT, message, fix), driver=driver))
        return found

    def _mounted(self) -> Iterator[tuple[str, str]]:
        """Yield each node with each volume that a pod there uses, even while it terminates."""
        snapshot = self._cluster_state.snapshot
        for pod in snapshot.all("", "Pod"):
            if (volumes := as_list(pod["spec"].get("volumes"))) and not has_finished(pod):
                identity = identify(pod)
                own = (f"{identity.name}-{identify(each).name}" for each in claim_templates(volumes))
                for name in (*claims(volumes), *own):
                    claim = snapshot.find("", "PersistentVolumeClaim", identity.namespace, name)
                    yield as_text(pod["spec"].get("nodeName")), as_text(get(claim, ("spec", "volumeName")))

    def _nominations(self, rollouts: Sequence[Rollout]) -> Iterator[_Hold]:
        """Yield the room that the scheduler keeps for Pending pods, other than those which the release deletes."""
        waiting = {slot.pod_set for rollout in rollouts for slot in rollout.slots if slot.exists}
        for pod in self._cluster_state.by_node.get("", ()):
            if pod.pod_set in waiting and (node := as_text(pod.data["status"].get("nominatedNodeName"))):
                message = (
                    f"{node} keeps room for pod {pod.pod_set.owner.namespace}/{pod.name}, which is nominated for it"
                )
                yield _Hold(node, Reason(Cause.CAPACITY, message, "add nodes"), pod.pod_set)


def _take(scheduler: Scheduler, hold: _Hold) -> None:
    node = scheduler.cache.index[hold.node]
    if hold.pod_set is None:
        scheduler.storage.attach(node, hold.driver)
    elif hold.pod_set.is_terminating:
        scheduler.cache.add(hold.pod_set, node)
    else:
        scheduler.nominate(hold.pod_set, node)


def _likeliest(scheduler: Scheduler, rollout: Rollout, holds: Sequence[_Hold]) -> list[Reason]:
    """Return the reasons of the holds that are in a rollout's way, as far as can be told from their nodes."""
    cycles = [scheduler.cycle(each) for each in rollout.pod_sets()]
    rivals = {other for cycle in cycles for barrier in cycle.barriers for other in barrier.pods.pod_sets}
    index = scheduler.cache.index
    near = [
        each
        for each in holds
        if each.pod_set in rivals or any(not cycle.results[index[each.node]].blockers for cycle in cycles)
    ]
    near.sort(key=lambda each: each.pod_set not in rivals)
    return [each.reason for each in (near or holds)[:_MOST_NAMED]]
