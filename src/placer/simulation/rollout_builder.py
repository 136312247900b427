"""Turn each workload of a release into a rollout, by its kind and by what the cluster has of it."""

from __future__ import annotations

import re
from collections import Counter
from collections.abc import Iterator, Sequence
from functools import partial
from typing import Any

from msgspec import Struct
from msgspec.structs import replace

from placer.cluster.redaction import redacted
from placer.core.locations import ResourceId, Route
from placer.inventory.workload_objects import WorkloadObject, always
from placer.kube import kinds, quantities
from placer.kube.affinity import NODE_NAME
from placer.kube.field_tables.pods import unmodelled_fields
from placer.kube.flavors import Flavored
from placer.kube.installations import is_any_hook
from placer.kube.nodes import Node
from placer.kube.objects import KubeObject, Object, identify
from placer.kube.paths import as_list, as_map, as_text, get
from placer.kube.pod_info import NodeRequirements
from placer.kube.policies import queue_name
from placer.kube.taints import NO_SCHEDULE
from placer.kube.workloads import Workload, workloads
from placer.scheduler.cluster_state import TEMPLATE_HASH, ClusterState, ExistingPod, PodSet
from placer.scheduler.filters import NodeFilter
from placer.scheduler.reasons import Cause, Reason
from placer.scheduler.scheduler import MOST_PODS
from placer.simulation.gangs import Gangs
from placer.simulation.new_pods import Creator, unlisted
from placer.simulation.rollouts import PendingPods, Rolling, Rollout
from placer.simulation.updates import judge_update
from placer.simulation.upgrades import Step

# What the API server fills in, wherever in a template the key stands.
_DEFAULTS = {
    "dnsPolicy": "ClusterFirst",
    "restartPolicy": "Always",
    "schedulerName": "default-scheduler",
    "terminationGracePeriodSeconds": 30,
    "terminationMessagePath": "/dev/termination-log",
    "terminationMessagePolicy": "File",
    "protocol": "TCP",
    "defaultMode": 0o644,
    "apiVersion": "v1",
    "expirationSeconds": 3600,
    "volumeMode": "Filesystem",
    "divisor": "0",
}
# Labels that a Job's template is given, and flags that are left out when they are false.
_JOB_LABELS = ("controller-uid", "job-name", "batch.kubernetes.io/controller-uid", "batch.kubernetes.io/job-name")
_GIVEN = frozenset((*_JOB_LABELS, "creationTimestamp", TEMPLATE_HASH))
_AMOUNTS = ("requests", "limits", "overhead")
_REVISION = ("metadata", "annotations", "deployment.kubernetes.io/revision")
REVISION_HASH = "controller-revision-hash"
_REVISION_LABELS = {"Deployment": TEMPLATE_HASH, "StatefulSet": REVISION_HASH, "DaemonSet": REVISION_HASH}
_NEW_REVISION = "new-revision-of-{}"
_AUTOSCALERS = ("autoscaling", "HorizontalPodAutoscaler")
_MOST_DOUBTS = 5


# How each kind of controller gets from the pods that it has to those of its template.


def has_changed(new: Object, live: Object, route: Route) -> bool:
    """Whether two versions of an object differ in the pod template whose spec is at a route."""
    holder = route[:-1] if route[-1:] == ("spec",) else route
    return bool(_essence(get(redacted(new), holder), "") != _essence(get(redacted(live), holder), ""))


def _essence(value: Any, name: str) -> Any:
    """Return a part of a template without what is empty or a default, and with amounts as numbers."""
    if isinstance(value, list):
        return [_essence(each, name) for each in value]
    if not isinstance(value, dict):
        return value
    if name in _AMOUNTS:
        return {key: quantities.parse(each) for key, each in value.items()}
    pairs = ((key, _essence(each, key)) for key, each in _without_implied(value, name).items() if key not in _GIVEN)
    return {key: each for key, each in pairs if each and each != _DEFAULTS.get(key)}


def _without_implied(data: dict[str, Any], name: str) -> dict[str, Any]:
    """Leave out the defaults that follow from another field."""
    data = dict(data)
    if account := data.pop("serviceAccount", None):
        data.setdefault("serviceAccountName", account)
    if "sizeLimit" in data:
        data["sizeLimit"] = quantities.parse(data["sizeLimit"])
    if isinstance(image := data.get("image"), str):
        last = image.rpartition("/")[2]
        is_latest = "@" not in last and (":" not in last or last.endswith(":latest"))
        data.setdefault("imagePullPolicy", "Always" if is_latest else "IfNotPresent")
    if name == "spec" and data.get("hostNetwork") is True:
        data["containers"] = [_on_host(as_map(each)) for each in data.get("containers") or ()]
    return data


def _on_host(container: dict[str, Any]) -> dict[str, Any]:
    ports = container.get("ports")
    if not isinstance(ports, list):
        return container
    return {**container, "ports": [{**as_map(each), "hostPort": 0} for each in ports]}


class Update(Struct, frozen=True):
    """What a controller starts from."""

    pod_set: PodSet
    current: list[ExistingPod]
    """Its pods that are made from the template as it will be."""
    outdated: list[ExistingPod]
    live: Object | None
    nodes: Sequence[Node]
    cluster_state: ClusterState
    selects: NodeRequirements
    """The needs by which a DaemonSet picks its nodes."""

    @property
    def spec(self) -> dict[str, Any]:
        """The object's own spec."""
        return as_map(self.pod_set.workload.obj.get("spec"))


def scaled(value: Any, default: int | str, total: int, *, up: bool) -> int:
    """Read a number of pods that may be written as a percentage of a total."""
    text = as_text(default if value is None else value).strip()
    if not re.fullmatch("[0-9]{1,20}%?", text):
        text = str(default)
    if not text.endswith("%"):
        return int(text)
    hundredths = int(text[:-1]) * total
    return -(-hundredths // 100) if up else hundredths // 100


def current_revision(cluster_state: ClusterState, identity: ResourceId, pods: Sequence[ExistingPod], key: str) -> str:
    """Return the value of the revision label on the pods of an object's template as the cluster has it."""
    if identity.kind == "StatefulSet" and (newest := get(cluster_state.live(identity), ("status", "updateRevision"))):
        return as_text(newest) if any(key in pod.pod_set.pod.labels for pod in pods) else ""

    def age(pod: ExistingPod) -> tuple[int, str]:
        number = as_text(get(cluster_state.live(pod.pod_set.owner), _REVISION))
        return int(number) if number.isdecimal() else 0, as_text(pod.data["metadata"].get("creationTimestamp"))

    return max(pods, key=age).pod_set.pod.labels.get(key, "")


def built_in(rollout: Rollout, change: Update) -> None:
    """Fill in the rollout of one of Kubernetes' own kinds."""
    kind, pods = rollout.identity.kind, [*change.current, *change.outdated]
    if kind == "DaemonSet":
        daemon_set(rollout, change)
    elif kind == "StatefulSet":
        _stateful_set(rollout, change)
    elif kind == "Deployment" and change.spec.get("paused") is not True:
        _deployment(rollout, change)
    elif kind in ("Job", "CronJob", "Pod"):
        _run_once(rollout, change)
    else:
        # A ReplicaSet, like a paused Deployment, leaves its pods as they are.
        _resize(rollout, change.pod_set, pods)


def _resize(rollout: Rollout, pod_set: PodSet, pods: list[ExistingPod]) -> None:
    replicas = rollout.replicas or 0
    rollout.kept = [pod for pod in pods if pod.node]
    rollout.surplus = max(0, len(rollout.kept) - replicas)
    waiting = [pod for pod in pods if not pod.node]
    lacking = max(0, replicas - len(rollout.kept))
    rollout.old += waiting[lacking:]
    rollout.slots = waiting_slots(waiting[:lacking])
    if lacking > len(waiting):
        rollout.slots.append(PendingPods(pod_set=pod_set, number=lacking - len(waiting)))


def waiting_slots(pods: Sequence[ExistingPod]) -> list[PendingPods]:
    """Return the slots of pods that exist, or are made again as they are, and need a node."""
    numbers = Counter(pod.pod_set for pod in pods)
    return [PendingPods(pod_set=pod_set, number=number, exists=True) for pod_set, number in numbers.items()]


def _run_once(rollout: Rollout, change: Update) -> None:
    """A Job's template and a Pod cannot be changed, so a new one takes the place of the old."""
    is_same = change.live is not None and (rollout.identity.kind == "Pod" or not change.outdated)
    pods = [*change.current, *change.outdated]
    if is_same and pods and (get(change.live, ("status", "succeeded")) or rollout.identity.kind != "Job"):
        rollout.replicas = len(pods)
    rollout.old = [] if is_same else pods
    _resize(rollout, change.pod_set, pods if is_same else [])


def _deployment(rollout: Rollout, change: Update) -> None:
    replicas, strategy = rollout.replicas or 0, as_map(change.spec.get("strategy"))
    rollout.old = list(change.outdated)
    _resize(rollout, change.pod_set, change.current)
    if not change.outdated or not rollout.slots or strategy.get("type") == "Recreate" or replicas > MOST_PODS:
        return
    bounds = as_map(strategy.get("rollingUpdate"))
    surge = scaled(bounds.get("maxSurge"), "25%", replicas, up=True)
    unavailable = scaled(bounds.get("maxUnavailable"), "25%", replicas, up=False)
    rollout.rolling = Rolling(surge, unavailable if surge or unavailable else 1)
    # The pods of a rollout that is under way, and that wait already, are counted as not yet made.
    rollout.withdrawn = [pod for pod in change.current if not pod.node]
    rollout.slots = [PendingPods(pod_set=change.pod_set, number=rollout.wanted)]


def _stateful_set(rollout: Rollout, change: Update) -> None:
    spec, replicas = change.spec, rollout.replicas or 0
    start = scaled(get(spec, ("ordinals", "start")), 0, 0, up=False)
    partition = start + scaled(get(spec, ("updateStrategy", "rollingUpdate", "partition")), 0, 0, up=False)
    is_ordered = spec.get("podManagementPolicy") != "Parallel"
    pods = {_ordinal(pod.name): pod for pod in (*change.current, *change.outdated)}
    rollout.old = [pod for ordinal, pod in pods.items() if not start <= ordinal < start + replicas]
    pods = {ordinal: pod for ordinal, pod in pods.items() if start <= ordinal < start + replicas}
    outdated = {_ordinal(pod.name) for pod in change.outdated}
    rolls = get(spec, ("updateStrategy", "type")) != "OnDelete"
    rolled = sorted((each for each in pods if rolls and each in outdated and each >= partition), reverse=True)
    claims = _Claims(rollout.identity, change)
    following = start
    for ordinal in (*sorted({*pods, *claims.ordinals(start, start + replicas)}), start + replicas):
        if ordinal > following:
            rollout.slots.append(PendingPods(pod_set=claims.fresh, number=ordinal - following, waits=is_ordered))
        following = ordinal + 1
        if (pod := pods.get(ordinal)) is None:
            if ordinal < start + replicas:
                rollout.slots.append(PendingPods(pod_set=claims.pod_set(ordinal), waits=is_ordered))
        elif not pod.node and (is_ordered or ordinal not in rolled):
            # The controller waits for this pod as it is, even if the new template would mend it.
            rollout.slots.append(
                PendingPods(pod_set=pod.pod_set, exists=True, waits=is_ordered, is_passing=ordinal in rolled)
            )
        elif ordinal not in rolled:
            rollout.kept.append(pod)
    rollout.slots += [PendingPods(pod_set=claims.pod_set(each), replaces=pods[each], waits=True) for each in rolled]


def _ordinal(name: str) -> int:
    number = name.rpartition("-")[2]
    return int(number) if re.fullmatch("[0-9]{1,10}", number) else -1


class _Claims:
    """A StatefulSet's pods differ in their claims, if those exist already."""

    def __init__(self, identity: ResourceId, change: Update) -> None:
        self._namespace, self._base, self._cluster_state = identity.namespace, change.pod_set, change.cluster_state
        templates = [as_map(each) for each in as_list(change.spec.get("volumeClaimTemplates"))]
        self._templates = {f"{identify(each).name}-{identity.name}-": each for each in templates}
        self.fresh = (
            self._base.but(claim_templates=(*self._base.pod.claim_templates, *templates)) if templates else self._base
        )

    def ordinals(self, start: int, end: int) -> set[int]:
        claims = self._cluster_state.all("", "PersistentVolumeClaim") if self._templates else []
        names = (each.name for each in map(identify, claims) if each.namespace == self._namespace)
        found = (_ordinal(name) for name in names if name.rpartition("-")[0] + "-" in self._templates)
        return {each for each in found if start <= each < end}

    def pod_set(self, ordinal: int) -> PodSet:
        named = {f"{prefix}{ordinal}": each for prefix, each in self._templates.items()}
        existing = [
            name for name in named if self._cluster_state.find("", "PersistentVolumeClaim", self._namespace, name)
        ]
        if not existing:
            return self.fresh
        others = (each for name, each in named.items() if name not in existing)
        return self._base.but(
            claims=(*self._base.pod.claims, *existing), claim_templates=(*self._base.pod.claim_templates, *others)
        )


def daemon_set(rollout: Rollout, change: Update) -> None:
    """Fill in the rollout of a workload that has one pod on each node that it selects and tolerates."""
    judge = NodeFilter(change.selects, adds_tolerations=change.cluster_state.adds_tolerations)
    outdated = {_node_of(pod): pod for pod in change.outdated}
    pods = {**{_node_of(pod): pod for pod in change.current}, **outdated}
    strategy = as_map(change.spec.get("updateStrategy"))
    bounds, rolls = as_map(strategy.get("rollingUpdate")), strategy.get("type") != "OnDelete"
    surges, replacements = scaled(bounds.get("maxSurge"), 0, 100, up=True) > 0, []
    for node in change.nodes:
        blockers, pod = judge.result(node).blockers, pods.get(node.name)
        if blockers:
            # A pod that is there already stays under a NoSchedule taint.
            if pod and not all(each.taint and each.taint.effect == NO_SCHEDULE for each in blockers):
                rollout.old.append(pod)
        elif pod is None:
            rollout.slots.append(PendingPods(pod_set=change.pod_set, node=node.name))
        elif rolls and node.name in outdated:
            # An old pod that does not run is replaced at once.
            slot = PendingPods(
                pod_set=change.pod_set,
                node=node.name,
                replaces=pod,
                surges=surges and bool(pod.node),
                waits=bool(pod.node),
            )
            replacements.append(slot)
        elif pod.node:
            rollout.kept.append(pod)
        else:
            rollout.slots.append(PendingPods(pod_set=pod.pod_set, node=node.name, exists=True))
    rollout.slots += replacements
    rollout.replicas, rollout.is_daemon = len(rollout.kept) + len(rollout.slots), True
    at_once = bounds.get("maxSurge" if surges else "maxUnavailable")
    rollout.window = max(1, scaled(at_once, 1, rollout.replicas, up=True))


def _node_of(pod: ExistingPod) -> str:
    """Return the node that a DaemonSet's pod is on, or is tied to while it waits."""
    if pod.node:
        return pod.node
    tied = (each for term in pod.pod_set.pod.needs.constraints.terms or () for each in term if each.key == NODE_NAME)
    return next((value for each in tied for value in each.values), "")


def operated(rollouts: Sequence[Rollout], live: Object | None, pods: list[ExistingPod]) -> None:
    """Fill in the rollouts of an operator's object. How it replaces pods is not known."""
    first = rollouts[0]
    if live and first.pod_set and redacted(first.pod_set.workload.obj).get("spec") == redacted(live).get("spec"):
        first.slots = waiting_slots([pod for pod in pods if not pod.node])
        return
    for rollout in rollouts:
        if rollout.pod_set and rollout.replicas and not rollout.is_daemon:
            own = [pod for pod in pods if _is_like(pod.pod_set, rollout.pod_set)][: rollout.replicas]
            taken = {id(pod.data) for pod in own}
            pods = [pod for pod in pods if id(pod.data) not in taken]
            _resize(rollout, rollout.pod_set, own)
    for rollout in rollouts if pods else ():
        if rollout.slots:
            message = f"placer does not know in which order the operator replaces the pods of a {rollout.identity.kind}"
            rollout.doubts.append(Reason(Cause.OTHER, message))
            first.old = pods


def _is_like(existing_pod: PodSet, new: PodSet) -> bool:
    return (
        existing_pod.takes == new.takes
        and new.pod.labels.items() <= existing_pod.pod.labels.items()
        and existing_pod.pod.needs.constraints == new.pod.needs.constraints
    )


def _scale_target(autoscaler: Object) -> tuple[str, str, str]:
    """Return the namespace, kind and name of what an autoscaler scales."""
    target = as_map(get(autoscaler, ("spec", "scaleTargetRef")))
    return identify(autoscaler).namespace, as_text(target.get("kind")), as_text(target.get("name"))


class RolloutBuilder:
    """Plans the rollouts of a release on some nodes."""

    def __init__(self, creator: Creator, nodes: Sequence[Node], displaced: Sequence[ExistingPod] = ()) -> None:
        self._displaced = {id(pod.data) for pod in displaced}
        self._creator, self._cluster_state, self._nodes = creator, creator.cluster_state, nodes
        self._autoscalers = {_scale_target(each): each for each in self._cluster_state.all(*_AUTOSCALERS)}

    def plan(self, steps: Sequence[Step]) -> list[list[Rollout]]:
        """Return a rollout for each workload of each step."""
        gangs, rollouts = Gangs(self._cluster_state), []
        for entry, turn in steps:
            identity = replace(entry.identity, namespace=entry.identity.namespace or self._cluster_state.namespace)
            templates = [replace(each, identity=identity) for each in entry.workloads]
            planned = [
                self._rollout(entry, each, is_applied=bool(turn)) for each in templates if each.stands_alone(templates)
            ]
            own = [rollout for rollout, _ in planned]
            if (entry.identity.group, entry.identity.kind) not in kinds.BUILT_IN and own:
                operated(own, self._cluster_state.live(own[0].identity), self._pods(own[0].identity))
            gangs.add(own, [flavors for _, flavors in planned])
            rollouts.append(own)
        gangs.settle()
        return rollouts

    def deletion(self, data: Object) -> Rollout:
        """Return the rollout that deletes an object of the cluster, with its pods."""
        identity = identify(data)
        is_daemon = identity.kind == "DaemonSet"
        return Rollout(identity=identity, old=self._pods(identity), is_daemon=is_daemon, is_reported=False)

    def _pods(self, identity: ResourceId) -> list[ExistingPod]:
        """Return an object's pods. One that a what-if displaces waits for a node."""
        pods = (pod for pod_set in self._cluster_state.owned_by(identity) for pod in pod_set.members)
        return [replace(pod, node="") if id(pod.data) in self._displaced else pod for pod in pods]

    def _rollout(
        self, entry: WorkloadObject, workload: Workload, *, is_applied: bool
    ) -> tuple[Rollout, tuple[Flavored, ...]]:
        identity, cluster_state = workload.identity, self._cluster_state
        live = cluster_state.live(identity)
        is_built_in = (identity.group, identity.kind) in kinds.BUILT_IN
        pods = self._pods(identity) if is_built_in else []
        is_changed = bool(pods) and (live is None or has_changed(workload.obj, live, workload.route))
        key = _REVISION_LABELS.get(identity.kind, "") if is_built_in else ""
        revision = _NEW_REVISION.format(identity.name)
        if key and pods and not is_changed:
            revision = current_revision(cluster_state, identity, pods, key) or revision
        made = self._creator.make(workload, {key: revision} if key else {})
        rollout = Rollout(
            identity=identity,
            where=entry.locate(),
            path=workload.path,
            replicas=self._replicas(workload, live) if is_applied else 0,
            pod_set=made.pod_set,
            hopes=made.hopes,
        )
        selects = self._creator.selected(workload) if workload.is_daemon else made.pod_set.pod.needs
        if not is_applied:
            return rollout, made.flavors
        if is_built_in and (rollout.replicas is not None or workload.is_daemon):
            is_current = [not is_changed and pod.pod_set.pod.labels.get(key, revision) == revision for pod in pods]
            current = [pod for pod, holds in zip(pods, is_current, strict=True) if holds]
            outdated = [pod for pod, holds in zip(pods, is_current, strict=True) if not holds]
            built_in(rollout, Update(made.pod_set, current, outdated, live, self._nodes, cluster_state, selects))
        elif workload.is_daemon:
            daemon_set(rollout, Update(made.pod_set, [], [], None, self._nodes, cluster_state, selects))
        if rollout.replicas is None:
            rollout.doubts.append(Reason(Cause.OTHER, "the object does not say how many pods it makes at once"))
        if rollout.slots or (rollout.replicas and not is_built_in):
            replaced = (
                slot.replaces.pod_set for slot in rollout.slots if slot.replaces and identity.kind == "StatefulSet"
            )
            others = (each for pod_set in (*rollout.pod_sets(), *replaced) for each in self._creator.doubts(pod_set))
            rollout.doubts += list(dict.fromkeys([*made.doubts, *others]))[:_MOST_DOUBTS]
        self._add_unmodelled(rollout, entry, workload, live if is_built_in else None)
        if pods and live is None and identity.kind != "Pod":
            message = f"the cluster has its pods but not the {identity.kind}, so they were taken to be replaced"
            rollout.hopes.append(Reason(Cause.OTHER, message, f"add the cluster's {identity.kind}s to --cluster"))
        rollout.doubts += self._doubts(entry, workload, live)
        return rollout, made.flavors

    def _add_unmodelled(self, rollout: Rollout, entry: WorkloadObject, workload: Workload, live: Object | None) -> None:
        """`live` is the cluster's version of an object of Kubernetes' own."""
        identity, new = workload.identity, workload.obj
        if rollout.slots or (rollout.replicas and not live):
            rollout.doubt(self._creator.unmodelled(workload, entry.locate))
        elif identity.kind != "Pod":
            # No pod seems to be made, but a field that placer does not know may make some.
            found = (each for each in unmodelled_fields(workload) if not each.is_known)
            changed = (each for each in found if get(new, each.route) != get(live, each.route))
            rollout.doubt(each.at(entry.locate(each.route)) for each in changed)
        scaler = self._autoscalers.get((identity.namespace, identity.kind, identity.name))
        rollout.doubt(self._cluster_state.unmodelled(scaler))
        if live:
            has_new_template = identity.kind == "Job" and has_changed(new, live, workload.route)
            judge_update(rollout, new, live, has_new_template=has_new_template)

    def _doubts(self, entry: WorkloadObject, workload: Workload, live: Object | None) -> list[Reason]:
        identity, cluster_state = workload.identity, self._cluster_state
        is_scaled = identity.kind in ("Deployment", "StatefulSet")
        found = unlisted(cluster_state, (identity.group, identity.kind), *([_AUTOSCALERS] if is_scaled else []))
        if live is None and not entry.identity.namespace:
            others = (identify(each) for each in cluster_state.snapshot.all(identity.group, identity.kind))
            if twin := next((each for each in others if each.name == identity.name), None):
                message = f"it names no namespace, and the cluster has a {identity} in {twin.namespace}"
                fix = f"pass -n {twin.namespace} to update that one, or -n {identity.namespace}"
                found.append(Reason(Cause.OTHER, message, fix))
        return found

    def _replicas(self, workload: Workload, live: Object | None) -> int | None:
        data, identity, replicas = workload.obj, workload.identity, workload.replicas
        if replicas is None:
            return None
        is_suspended = get(data, ("spec", "suspend")) is True and (
            identity.kind == "CronJob" or not queue_name(workload, self._cluster_state)
        )
        if is_suspended:
            return 0
        if identity.kind in ("Job", "Pod") and live and not is_any_hook(data) and _has_ended(live):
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
    for scaler in cluster_state.released(*_AUTOSCALERS).values():
        namespace, kind, name = _scale_target(scaler)
        live = None if (namespace, kind, name) in own else cluster_state.snapshot.find("apps", kind, namespace, name)
        least, now = get(scaler, ("spec", "minReplicas")), get(live, ("spec", "replicas"))
        if live and isinstance(least, int) and isinstance(now, int) and least > now:
            found = KubeObject((), live, identify(live))
            yield WorkloadObject(
                found=found,
                locator=partial(always, cluster_state.snapshot.where(live)),
                workloads=list(workloads(live, found.identity, kinds.BUILT_IN.get(("apps", kind), ()))),
            )


def _has_ended(live: Object) -> bool:
    conditions = as_list(get(live, ("status", "conditions")))
    ends = (each for each in conditions if get(each, ("type",)) in ("Complete", "Failed"))
    phase = get(live, ("status", "phase"))
    return phase in ("Succeeded", "Failed") or any(each.get("status") == "True" for each in ends)
