"""Find the pods that wait in a cluster, and measure what is in their way."""

from __future__ import annotations

from collections.abc import Hashable, Iterator, Sequence
from functools import cached_property

from msgspec.structs import replace

from placer.cluster import Cluster
from placer.core.errors import PlacerError
from placer.core.words import first_of, nearest, suggest
from placer.diagnose import events
from placer.diagnose.obstacles import History, Obstacle, PodName, Speaker, state_of
from placer.kube.objects import Object, identify
from placer.kube.paths import as_map, as_text, get
from placer.profile.model import Profile
from placer.scheduler.reasons import Reason
from placer.simulation.shortfalls import Explainer

_SAVE = "save the cluster with `placer snapshot`"


class Examiner:
    """Adds what a cluster shows to what was said of its pods."""

    def __init__(self, cluster: Cluster, profile: Profile) -> None:
        for kind in ("Pod", "Node"):
            if gap := cluster.gap("", kind):
                raise PlacerError(f"the cluster's {kind}s could not be listed: {gap.reason}")
        self._cluster, self._profile = cluster, profile
        self._measured: dict[Hashable, tuple[Obstacle, ...]] = {}

    @cached_property
    def _explainer(self) -> Explainer:
        return Explainer(self._cluster, self._profile)

    def waiting(self, wanted: PodName) -> list[History]:
        """Return the pods that wait or were refused, and the controllers and queues that hold some back.

        Only those of the `wanted` namespace count, if there is one. A pod that is named is returned in any state.
        """
        if not self._cluster.listed("", "Pod"):
            raise PlacerError(f"--cluster holds no Pods, so there is none to diagnose; {_SAVE}")
        own = self._within(wanted.namespace)
        if wanted.name:
            pod = _one(own, wanted)
            events_of_pod = (each for each in self._others({_name(pod): pod}) if each["kind"] == "Event")
            return [self._examined(each, pod) for each in events.of_objects([_with_phase(pod), *events_of_pod])]
        pods = {_name(each): each for each in own if _may_be_stuck(each)}
        return [
            self._examined(each, pods[each.pod]) if each.pod in pods else each
            for each in events.of_objects([*map(_with_phase, pods.values()), *self._others(pods)])
            if wanted.namespace in ("", each.pod.namespace) and (each.is_pending or state_of(each).current)
        ]

    def _within(self, namespace: str) -> list[Object]:
        pods = self._cluster.all("", "Pod")
        known = {identify(each).name for each in self._cluster.all("", "Namespace")}
        known.update(_name(each).namespace for each in pods if namespace)
        if namespace and namespace not in known:
            raise PlacerError(f"the cluster has no namespace {namespace!r}; {suggest(namespace, sorted(known))}")
        return [each for each in pods if not namespace or _name(each).namespace == namespace]

    def about(self, pasted: Sequence[History]) -> list[History]:
        """Return the pods of a pasted text, with what the cluster shows of those that it holds."""
        by_name: dict[PodName, list[Object]] = {}
        for pod in self._cluster.all("", "Pod"):
            for name in {_name(pod), PodName("", _name(pod).name)}:
                by_name.setdefault(name, []).append(pod)
        result = []
        for history in pasted:
            if len(namesakes := by_name.get(history.pod, [])) == 1:
                history = replace(history, pod=_name(namesakes[0]))
                events.note_pod(history, namesakes[0])
                history = self._examined(history, namesakes[0])
            result.append(history)
        return result

    def _others(self, pods: dict[PodName, Object]) -> Iterator[Object]:
        """Yield the events of some pods, and each other object, whose status may say why pods were not made."""
        for item in self._cluster:
            if item["kind"] == "Event":
                about = as_map(item.get("involvedObject") or item.get("regarding"))
                pod = pods.get(PodName(as_text(about.get("namespace")), as_text(about.get("name"))))
                # An event outlives its pod, and a StatefulSet gives the next one the same name.
                uids = {about.get("uid"), get(pod, ("metadata", "uid"))} - {None}
                if pod and about.get("kind") == "Pod" and len(uids) < 2:
                    yield item
            elif item["kind"] != "Pod":
                yield item

    def _examined(self, history: History, pod: Object) -> History:
        if history.node or _phase(pod) != "Pending" or not self._cluster.listed("", "Node"):
            return history
        # A cluster keeps equal parts of its pods as one object, so alike pods are measured once.
        parts = (get(pod, ("metadata", "labels")), *as_map(pod.get("spec")).values())
        key = (history.pod.namespace, *map(id, parts))
        if key not in self._measured:
            self._measured[key] = tuple(map(_obstacle, self._explainer.explain(pod)))
        return replace(history, measured=self._measured[key], is_pending=True)


def _one(pods: Sequence[Object], wanted: PodName) -> Object:
    found = [each for each in pods if _name(each).name == wanted.name]
    if len(found) > 1:
        namespaces = first_of([_name(each).namespace for each in found], 5)
        raise PlacerError(f"there is a pod {wanted.name!r} in each of {namespaces}; choose one with -n")
    if not found:
        close = nearest(wanted.name, [_name(each).name for each in pods])
        hint = f"did you mean {close!r}?" if close else "drop --pod to explain all that are Pending"
        raise PlacerError(f"the cluster has no pod {str(wanted)!r}; {hint}")
    return found[0]


def _name(pod: Object) -> PodName:
    identity = identify(pod)
    return PodName(identity.namespace, identity.name)


def _phase(pod: Object) -> str:
    return as_text(get(pod, ("status", "phase"))) or ("Running" if get(pod, ("spec", "nodeName")) else "Pending")


def _with_phase(pod: Object) -> Object:
    return {**pod, "status": {**as_map(pod.get("status")), "phase": _phase(pod)}}


def _may_be_stuck(pod: Object) -> bool:
    """A pod that its kubelet refused is Failed, and one that is being deleted needs no node."""
    return _phase(pod) in ("Pending", "Failed") and not get(pod, ("metadata", "deletionTimestamp"))


def _obstacle(reason: Reason) -> Obstacle:
    return Obstacle(
        cause=reason.cause,
        speaker=Speaker.PLACER,
        text=reason.message,
        remedy=f"Fix: {reason.fix}" if reason.fix else "",
        tolerable=reason.taints,
        sized_for=reason.sized_for,
    )
