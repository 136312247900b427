"""Turn each workload of a release into a rollout, by its kind and by what the cluster has of it."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from functools import partial

from msgspec.structs import replace

from placer.core.locations import Location, ResourceId, Route
from placer.inventory.workload_objects import WorkloadObject
from placer.kube import kinds
from placer.kube.admission import Flavored
from placer.kube.nodes import Node
from placer.kube.objects import KubeObject, Object, identify
from placer.kube.paths import as_list, as_text, get
from placer.kube.policies import queue_name
from placer.kube.workloads import Workload, workloads
from placer.scheduler.cluster_state import TEMPLATE_HASH, ClusterState
from placer.scheduler.pod_sets import ExistingPod
from placer.scheduler.reasons import Cause, Reason
from placer.simulation import updates
from placer.simulation.new_pods import Creator, unlisted
from placer.simulation.queues import Gangs
from placer.simulation.rollouts import Rollout
from placer.simulation.updates import Update, has_changed

REVISION_HASH = "controller-revision-hash"

_REVISION_LABELS = {"Deployment": TEMPLATE_HASH, "StatefulSet": REVISION_HASH, "DaemonSet": REVISION_HASH}
_NEW_REVISION = "new-revision-of-{}"
_AUTOSCALERS = ("autoscaling", "HorizontalPodAutoscaler")
_MOST_DOUBTS = 5
_DEPLOY_HOOKS = ("pre-install", "post-install", "pre-upgrade", "post-upgrade")


class RolloutBuilder:
    """Plans the rollouts of a release on some nodes."""

    def __init__(self, creator: Creator, nodes: Sequence[Node], displaced: Sequence[ExistingPod] = ()) -> None:
        self._displaced = {id(pod.data) for pod in displaced}
        self._creator, self._cluster_state, self._nodes = creator, creator.cluster_state, nodes
        self._autoscalers = {
            (
                identify(each).namespace,
                *(as_text(get(each, ("spec", "scaleTargetRef", key))) for key in ("kind", "name")),
            ): each
            for each in self._cluster_state.all(*_AUTOSCALERS)
        }

    def plan(self, entries: Sequence[WorkloadObject]) -> list[Rollout]:
        """Return a rollout for each workload."""
        gangs, rollouts = Gangs(self._cluster_state), []
        for entry in entries:
            templates = [replace(each, identity=self._identity(entry)) for each in entry.workloads]
            planned = [self._rollout(entry, each) for each in templates if each.stands_alone(templates)]
            own = [rollout for rollout, _ in planned]
            if (entry.identity.group, entry.identity.kind) not in kinds.BUILT_IN and own:
                updates.operated(own, self._cluster_state.live(own[0].identity), self._pods(own[0].identity))
            gangs.add(own, [flavors for _, flavors in planned])
            rollouts += own
        return rollouts

    def _pods(self, identity: ResourceId) -> list[ExistingPod]:
        """Return an object's pods. One that a what-if displaces waits for a node."""
        pods = (pod for pod_set in self._cluster_state.owned_by(identity) for pod in pod_set.members)
        return [replace(pod, node="") if id(pod.data) in self._displaced else pod for pod in pods]

    def _identity(self, entry: WorkloadObject) -> ResourceId:
        return replace(entry.identity, namespace=entry.identity.namespace or self._cluster_state.namespace)

    def _rollout(self, entry: WorkloadObject, workload: Workload) -> tuple[Rollout, tuple[Flavored, ...]]:
        identity, cluster_state = workload.identity, self._cluster_state
        live = cluster_state.live(identity)
        is_built_in = (identity.group, identity.kind) in kinds.BUILT_IN
        pods = self._pods(identity) if is_built_in else []
        is_changed = bool(pods) and (live is None or has_changed(workload.obj, live, workload.route))
        key = _REVISION_LABELS.get(identity.kind, "") if is_built_in else ""
        revision = _NEW_REVISION.format(identity.name)
        if key and pods and not is_changed:
            revision = updates.current_revision(cluster_state, identity, pods, key) or revision
        made = self._creator.make(workload, {key: revision} if key else {})
        rollout = Rollout(
            identity=identity,
            where=entry.locate(),
            path=workload.path,
            replicas=self._replicas(workload, live),
            pod_set=made.pod_set,
            hopes=made.hopes,
        )
        if is_built_in and (rollout.replicas is not None or workload.is_daemon):
            is_current = [not is_changed and pod.pod_set.labels.get(key, revision) == revision for pod in pods]
            current = [pod for pod, holds in zip(pods, is_current, strict=True) if holds]
            outdated = [pod for pod, holds in zip(pods, is_current, strict=True) if not holds]
            updates.built_in(rollout, Update(made.pod_set, current, outdated, live, self._nodes, cluster_state))
        elif workload.is_daemon:
            updates.daemon_set(rollout, Update(made.pod_set, [], [], None, self._nodes, cluster_state))
        if rollout.replicas is None:
            rollout.doubts.append(Reason(Cause.OTHER, "the object does not say how many pods it makes at once"))
        if rollout.slots or (rollout.replicas and not is_built_in):
            replaced = (
                slot.replaces.pod_set for slot in rollout.slots if slot.replaces and identity.kind == "StatefulSet"
            )
            others = (each for pod_set in (*rollout.pod_sets(), *replaced) for each in self._creator.doubts(pod_set))
            rollout.doubts += list(dict.fromkeys([*made.doubts, *others]))[:_MOST_DOUBTS]
        if pods and live is None and identity.kind != "Pod":
            message = f"the cluster has its pods but not the {identity.kind}, so they were taken to be replaced"
            rollout.hopes.append(Reason(Cause.OTHER, message, f"add the cluster's {identity.kind}s to --cluster"))
        rollout.doubts += self._doubts(entry, workload, live)
        return rollout, made.flavors

    def _doubts(self, entry: WorkloadObject, workload: Workload, live: Object | None) -> list[Reason]:
        identity, cluster_state = workload.identity, self._cluster_state
        is_scaled = identity.kind in ("Deployment", "StatefulSet")
        found = unlisted(cluster_state, (identity.group, identity.kind), *([_AUTOSCALERS] if is_scaled else []))
        if live is None and not entry.identity.namespace:
            others = (identify(each) for each in cluster_state.snapshot.all(identity.group, identity.kind))
            if twin := next((each for each in others if each.name == identity.name), None):
                message = f"it names no namespace, and the cluster has a {identity} in {twin.namespace}"
                found.append(
                    Reason(
                        Cause.OTHER, message, f"pass -n {twin.namespace} to update that one, or -n {identity.namespace}"
                    )
                )
        return found

    def _replicas(self, workload: Workload, live: Object | None) -> int | None:
        data, identity, replicas = workload.obj, workload.identity, workload.replicas
        if replicas is None:
            return None
        hooks = as_text(get(data, ("metadata", "annotations", "helm.sh/hook")))
        is_suspended = get(data, ("spec", "suspend")) is True and (
            identity.kind == "CronJob" or not queue_name(workload)
        )
        if is_suspended or (hooks and not any(each in hooks for each in _DEPLOY_HOOKS)):
            return 0
        if identity.kind in ("Job", "Pod") and live and not hooks and _has_ended(live):
            return 0
        if (identity.group, identity.kind) not in kinds.BUILT_IN:
            return replicas
        # An apply leaves a field that the manifest does not have.
        if get(data, ("spec", "replicas")) is None and isinstance(now := get(live, ("spec", "replicas")), int):
            replicas = now
        if replicas and (scaler := self._autoscalers.get((identity.namespace, identity.kind, identity.name))):
            least, most = (get(scaler, ("spec", key)) for key in ("minReplicas", "maxReplicas"))
            replicas = max(replicas, least) if isinstance(least, int) else replicas
            replicas = min(replicas, most) if isinstance(most, int) else replicas
        return max(replicas, 0)


def scaled_up(cluster_state: ClusterState, entries: Sequence[WorkloadObject]) -> Iterator[WorkloadObject]:
    """Yield the cluster's workloads that are not in a release, but that one of its autoscalers makes larger."""
    own = {
        (each.identity.namespace or cluster_state.namespace, each.identity.kind, each.identity.name) for each in entries
    }
    for (namespace, _), scaler in cluster_state.released(*_AUTOSCALERS).items():
        kind, name = (as_text(get(scaler, ("spec", "scaleTargetRef", key))) for key in ("kind", "name"))
        live = None if (namespace, kind, name) in own else cluster_state.snapshot.find("apps", kind, namespace, name)
        least, now = get(scaler, ("spec", "minReplicas")), get(live, ("spec", "replicas"))
        if live and isinstance(least, int) and isinstance(now, int) and least > now:
            found = KubeObject((), live, identify(live))
            yield WorkloadObject(
                found=found,
                locator=partial(_always, cluster_state.snapshot.where(live)),
                workloads=list(workloads(live, found.identity, kinds.BUILT_IN.get(("apps", kind), ()))),
            )


def _always(where: Location, _: Route) -> Location:
    return where


def _has_ended(live: Object) -> bool:
    conditions = as_list(get(live, ("status", "conditions")))
    ends = (each for each in conditions if get(each, ("type",)) in ("Complete", "Failed"))
    return get(live, ("status", "phase")) in ("Succeeded", "Failed") or any(
        each.get("status") == "True" for each in ends
    )
