"""Read what was said of each pod, from Kubernetes objects or from any text."""

from __future__ import annotations

from collections.abc import Iterable, Iterator
from typing import Any

from msgspec.structs import replace

from placer.core.errors import PlacerError
from placer.diagnose import statements, transcript
from placer.diagnose.obstacles import Histories, History, PodName, Speaker, Statement
from placer.diagnose.statements import unknown
from placer.diagnose.transcript import plain
from placer.inventory.inputs import read_all
from placer.kube.objects import controller, identify, objects
from placer.kube.paths import as_list, as_map, as_text, get, text_map
from placer.kube.pod_info import as_workload
from placer.kube.requests import accelerators
from placer.kube.timestamps import epoch_seconds
from placer.yamltext.source_file import SourceFile

_TIMES = (
    ("series", "lastObservedTime"),
    ("lastTimestamp",),
    ("deprecatedLastTimestamp",),
    ("eventTime",),
    ("metadata", "creationTimestamp"),
)


def read_causes(source: SourceFile) -> list[History]:
    """Return the history of each pod that the source speaks of."""
    return of_objects(_objects(source)) or transcript.read(source.text)


def _objects(source: SourceFile) -> list[dict[str, Any]]:
    """Return the objects of a source that holds nothing else."""
    if "kind" not in source.text:
        return []
    try:
        data = [document.data for document in read_all(source)]
    except PlacerError:
        return []
    if not all(isinstance(each, dict) and "kind" in each for each in data):
        return []
    return [{**found.data, "kind": found.identity.kind} for each in data for found in objects(each)]


def of_objects(items: Iterable[dict[str, Any]]) -> list[History]:
    """Return what some Events say, and the status of Pods and of the objects that make them."""
    histories = Histories()
    # A status is the present, so it comes after every event.
    for item in sorted(items, key=lambda each: each["kind"] != "Event"):
        identity = identify(item)
        if identity.kind == "Event":
            about = as_map(item.get("involvedObject") or item.get("regarding"))
            text = as_text(item.get("message") or item.get("note"))
            said = _statements(text, is_failure=item.get("reason") == "FailedScheduling")
            if said:
                pod = _name(as_text(about.get("kind")), as_text(about.get("namespace")), as_text(about.get("name")))
                history = histories.of(pod) if pod.name else histories.nameless
                history.statements += (replace(each, time=_time(item)) for each in said)
        elif identity.kind == "Pod" or not _is_settled(item):
            history = histories.of(_name(identity.kind, identity.namespace, identity.name))
            history.statements += (replace(each, time=float("inf")) for each in _status(item))
            if identity.kind == "Pod":
                note_pod(history, item)
    return histories.all()


def _is_settled(item: dict[str, Any]) -> bool:
    """Whether an object's conditions are no reason for a pod to wait. A PodGroup keeps its old ones."""
    return item["kind"] == "Node" or get(item, ("status", "phase")) in ("Running", "Completed", "Finished")


def _name(kind: str, namespace: str, name: str) -> PodName:
    return PodName(namespace, name if kind in ("Pod", "") else f"{kind.lower()}/{name}")


def note_pod(history: History, pod: dict[str, Any]) -> None:
    """Keep what a Pod object says of itself."""
    owner = controller(pod)
    history.owner_kind = owner.kind if owner else "Pod"
    history.node = as_text(get(pod, ("spec", "nodeName")))
    history.is_pending = get(pod, ("status", "phase")) == "Pending"
    history.selector = text_map(get(pod, ("spec", "nodeSelector")))
    if get(pod, ("spec", "containers")):
        history.asks_for_accelerator = bool(accelerators(as_workload(pod, identify(pod))))


def _status(item: dict[str, Any]) -> Iterator[Statement]:
    status = as_map(item.get("status"))
    yield from _statements(as_text(status.get("message") or status.get("reason")))
    for condition in map(as_map, as_list(status.get("conditions"))):
        is_failure = condition.get("type") == "PodScheduled" and as_text(condition.get("status")).lower() == "false"
        yield from _statements(as_text(condition.get("message")), is_failure=is_failure)
    for container in (*as_list(status.get("initContainerStatuses")), *as_list(status.get("containerStatuses"))):
        yield from _statements(as_text(get(container, ("state", "waiting", "message"))))


def _statements(text: str, *, is_failure: bool = False) -> list[Statement]:
    text = plain(text.replace("`", ""))
    said = statements.read(text, is_event=True)
    if is_failure and text and not said:
        return [Statement(speaker=Speaker.SCHEDULER, obstacles=(unknown(text, Speaker.SCHEDULER),))]
    return said


def _time(event: dict[str, Any]) -> float | None:
    return epoch_seconds(next(filter(None, (as_text(get(event, route)) for route in _TIMES)), ""))
