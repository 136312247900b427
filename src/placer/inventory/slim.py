"""Cut a cluster's objects down to what scheduling needs, and let alike pods share their parts."""

from __future__ import annotations

import marshal
from typing import Any

LAST_APPLIED = "kubectl.kubernetes.io/last-applied-configuration"

_METADATA = ("name", "namespace", "uid", "creationTimestamp", "deletionTimestamp")
_OWNER = ("apiVersion", "kind", "name", "uid", "controller")
_SPEC = frozenset(
    (
        *("nodeSelector", "affinity", "tolerations", "topologySpreadConstraints", "hostNetwork", "os"),
        *("priority", "priorityClassName", "preemptionPolicy", "schedulerName", "schedulingGates"),
        *("runtimeClassName", "overhead", "resources", "resourceClaims", "activeDeadlineSeconds", "restartPolicy"),
    )
)
_CONTAINER = ("name", "image", "resources", "restartPolicy")
_STATUS = ("phase", "reason", "message", "nominatedNodeName", "startTime")
_CONDITIONS = ("PodScheduled", "Ready", "PodResizePending")
_DISKS = ("awsElasticBlockStore", "gcePersistentDisk", "azureDisk", "cinder", "iscsi", "rbd", "portworxVolume")
_VOLUMES = frozenset(("persistentVolumeClaim", "ephemeral", "emptyDir", "vsphereVolume", *_DISKS))
# Annotations that schedulers, admission, queues and autoscalers read. Others may hold anything, secrets included.
ANNOTATIONS = (
    *("scheduler.alpha.kubernetes.io/", "scheduling.k8s.io/", "openshift.io/node-selector", "placer/"),
    *("scheduling.volcano.sh/", "volcano.sh/", "kueue.x-k8s.io/", "cluster-autoscaler.kubernetes.io/", "karpenter.sh/"),
    *("controller.kubernetes.io/", "deployment.kubernetes.io/", "kubernetes.io/config.", "meta.helm.sh/"),
    *("pv.kubernetes.io/", "volume.kubernetes.io/", "volume.beta.kubernetes.io/", "storage.alpha.kubernetes.io/"),
    *("storageclass.kubernetes.io/", "storageclass.beta.kubernetes.io/", "autoscaling.knative.dev/"),
)


def picked(data: Any, keys: tuple[str, ...]) -> Any:
    """Keep some keys of a map. A value of another type stays, for whoever reads it to refuse."""
    return {key: data[key] for key in keys if key in data} if isinstance(data, dict) else data


def slim_object(data: dict[str, Any]) -> dict[str, Any]:
    """Drop the bookkeeping that makes up most of an object."""
    metadata = {key: value for key, value in data["metadata"].items() if key != "managedFields"}
    if isinstance(annotations := metadata.get("annotations"), dict):
        metadata["annotations"] = {key: value for key, value in annotations.items() if key != LAST_APPLIED}
    slim = {**data, "metadata": metadata}
    if data["kind"] == "Node" and isinstance(status := data.get("status"), dict):
        slim["status"] = {key: value for key, value in status.items() if key != "images"}
    return slim


class PodSlimmer:
    """Slims pods. Equal parts of the pods that it returns are one object, so none may be changed."""

    def __init__(self) -> None:
        self._parts: dict[bytes, Any] = {}
        self._specs: dict[bytes, dict[str, Any]] = {}

    def slim(self, pod: dict[str, Any]) -> dict[str, Any]:
        """Return a pod without what has no bearing on scheduling. Its metadata and spec are maps."""
        return {
            "apiVersion": "v1",
            "kind": "Pod",
            "metadata": self._metadata(pod["metadata"]),
            "spec": self._spec(pod["spec"]),
            "status": self._status(pod.get("status")),
        }

    def _shared(self, value: Any) -> Any:
        return self._parts.setdefault(_key(value), value)

    def _metadata(self, metadata: dict[str, Any]) -> dict[str, Any]:
        slim: dict[str, Any] = picked(metadata, _METADATA)
        if labels := metadata.get("labels"):
            slim["labels"] = self._shared(labels)
        if isinstance(owners := metadata.get("ownerReferences"), list):
            slim["ownerReferences"] = self._parts.get(_key(owners)) or self._shared([picked(o, _OWNER) for o in owners])
        if isinstance(annotations := metadata.get("annotations"), dict) and (
            kept := {key: value for key, value in annotations.items() if str(key).startswith(ANNOTATIONS)}
        ):
            slim["annotations"] = self._shared(kept)
        return slim

    def _spec(self, spec: dict[str, Any]) -> dict[str, Any]:
        rest = dict(spec)
        node = rest.pop("nodeName", None)
        # A spec that `placer snapshot` wrote is slim already, and most have been seen before.
        slim = self._specs.get(_key(rest))
        if slim is None:
            slim = {key: self._shared(value) for key, value in _slim_spec(rest).items()}
            slim = self._specs.setdefault(_key(slim), slim)
        return {**slim, "nodeName": node} if node else slim

    def _status(self, status: Any) -> dict[str, Any]:
        if not isinstance(status, dict):
            return {}
        slim: dict[str, Any] = picked(status, _STATUS)
        if isinstance(conditions := status.get("conditions"), list):
            slim["conditions"] = self._parts.get(_key(conditions)) or self._shared(_slim_conditions(conditions))
        for key in ("containerStatuses", "initContainerStatuses"):
            if isinstance(each := status.get(key), list) and (kept := _slim_statuses(each)):
                slim[key] = self._shared(kept)
        return slim


def _key(value: Any) -> bytes:
    try:
        # Later versions of the format mark the objects that are shared, so equal values would differ.
        return marshal.dumps(value, 2)
    except ValueError:
        return repr(value).encode()


def _slim_spec(spec: dict[str, Any]) -> dict[str, Any]:
    slim = {}
    for key, value in spec.items():
        if key in ("containers", "initContainers"):
            slim[key] = [_slim_container(each) for each in value] if isinstance(value, list) else value
        elif key == "volumes" and isinstance(value, list):
            if kept := [each for each in value if not isinstance(each, dict) or not _VOLUMES.isdisjoint(each)]:
                slim[key] = kept
        elif key in _SPEC:
            slim[key] = value
    return slim


def _slim_container(container: Any) -> Any:
    slim = picked(container, _CONTAINER)
    if isinstance(container, dict) and isinstance(ports := container.get("ports"), list):
        # The API server fills in `hostPort` for a pod on the host's network, but a handwritten pod may lack it.
        slim["ports"] = [picked(port, ("containerPort", "hostPort", "hostIP", "protocol")) for port in ports]
    return slim


def _slim_conditions(conditions: list[Any]) -> list[Any]:
    return [
        picked(
            each, ("type", "status", "reason") if each["type"] == "Ready" else ("type", "status", "reason", "message")
        )
        for each in conditions
        if isinstance(each, dict) and each.get("type") in _CONDITIONS
    ]


def _slim_statuses(statuses: list[Any]) -> list[Any]:
    """Keep what a container holds while it is resized, and why it waits."""
    kept = []
    for each in statuses:
        if not isinstance(each, dict):
            continue
        slim = picked(each, ("resources", "allocatedResources"))
        if isinstance(state := each.get("state"), dict) and "waiting" in state:
            slim["state"] = {"waiting": picked(state["waiting"], ("reason", "message"))}
        if slim:
            kept.append({**picked(each, ("name", "image")), **slim})
    return kept
