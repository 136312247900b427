"""Cut a cluster's objects down to what scheduling needs, and take out whatever could be secret."""

from __future__ import annotations

import hashlib
import json
import marshal
from typing import Any

from placer.core.locations import Route, dotted
from placer.kube import pod_fields
from placer.kube.field_tables.pods import CONTAINER, POD_SPEC
from placer.kube.field_tables.table import Bearing, FieldTable
from placer.kube.installations import MARKS, RELEASE_NAME, RESOURCE_POLICY
from placer.kube.paths import as_list, as_map, as_text
from placer.kube.resources import DRA, MUTATORS, NODE_CLASSES

LAST_APPLIED = "kubectl.kubernetes.io/last-applied-configuration"
_OWNER = ("apiVersion", "kind", "name", "uid", "controller")
# Annotations that schedulers, admission, queues and autoscalers read. Others may hold anything, secrets included.
ANNOTATIONS = (
    *("scheduler.alpha.kubernetes.io/", "scheduling.k8s.io/", "openshift.io/node-selector", "placer/"),
    *("scheduling.volcano.sh/", "volcano.sh/", "kueue.x-k8s.io/", "cluster-autoscaler.kubernetes.io/", "karpenter.sh/"),
    *("controller.kubernetes.io/", "deployment.kubernetes.io/", "kubernetes.io/config.", "meta.helm.sh/"),
    *("pv.kubernetes.io/", "volume.kubernetes.io/", "volume.beta.kubernetes.io/", "storage.alpha.kubernetes.io/"),
    *("storageclass.kubernetes.io/", "storageclass.beta.kubernetes.io/", "autoscaling.knative.dev/"),
    *("karpenter.k8s.aws/", "karpenter.azure.com/", "compatibility.karpenter.sh/v1beta1-kubelet-conversion"),
)
_OF_PODS = (*ANNOTATIONS, *MARKS)
DIGEST = "placer/withheld"
"""The annotation of a pod template that stands for all that was taken out of it."""
_PRIVATE = frozenset(
    (
        *("env", "envFrom", "command", "args", "lifecycle", "livenessProbe", "readinessProbe", "startupProbe"),
        *("volumeAttributes", "flexVolume", "gitRepo", "parameters", "mountOptions"),
    )
)
_METADATA = (
    *("name", "generateName", "namespace", "uid", "labels", "annotations", "ownerReferences"),
    *("generation", "creationTimestamp", "deletionTimestamp"),
)
# What the API server fills in. Leaving it out makes a manifest and its live object agree.
_DEFAULTS = {
    "apiVersion": "v1",
    "divisor": "0",
    "path": "/",
    "scheme": "HTTP",
    "initialDelaySeconds": 0,
    "timeoutSeconds": 1,
    "periodSeconds": 10,
    "successThreshold": 1,
    "failureThreshold": 3,
}
# `kubectl rollout restart` adds this, and a later apply leaves it there.
_RESTARTED = "kubectl.kubernetes.io/restartedAt"
_EVENT = ("involvedObject", "reason", "message", "type", "count", "source", "reportingComponent", "series")
_EVENT_TIMES = ("firstTimestamp", "lastTimestamp", "eventTime")
_KEPT: dict[tuple[str, str], dict[str, tuple[str, ...]]] = {
    ("v1", "Event"): dict.fromkeys(_EVENT + _EVENT_TIMES, ()),
    ("v1", "Service"): {"spec": ("selector",)},
    ("v1", "Node"): {"spec": (), "status": ("allocatable", "capacity", "conditions", "nodeInfo")},
    ("scheduling.k8s.io/v1", "PriorityClass"): dict.fromkeys(("value", "globalDefault", "preemptionPolicy"), ()),
}
"""For kinds of which little is needed: the keys to keep, each with its own keys to keep, or () for all."""
_SCOPE = ("name", "rules", "namespaceSelector", "objectSelector", "matchConstraints", "policyName", "matchResources")
_INJECTION = ("linkerd.io/inject", "kuma.io/sidecar-injection", "openservicemesh.io/sidecar-injection")
"""The annotations by which a namespace asks for a sidecar."""
_CLOUD_SETTINGS = {("karpenter.sh", "Provisioner"), *((each.group, each.kind) for each in NODE_CLASSES)}
"""Kinds that hold scripts, tags and the names of roles. Only their modelled fields keep their values."""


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
        slim: dict[str, Any] = picked(metadata, pod_fields.METADATA)
        if labels := metadata.get("labels"):
            slim["labels"] = self._shared(labels)
        if isinstance(owners := metadata.get("ownerReferences"), list):
            slim["ownerReferences"] = self._parts.get(_key(owners)) or self._shared([picked(o, _OWNER) for o in owners])
        if isinstance(annotations := metadata.get("annotations"), dict) and (
            kept := {key: value for key, value in annotations.items() if str(key).startswith(_OF_PODS)}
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
        slim: dict[str, Any] = picked(status, pod_fields.STATUS)
        if isinstance(conditions := status.get("conditions"), list):
            slim["conditions"] = self._parts.get(_key(conditions)) or self._shared(_slim_conditions(conditions))
        for key in pod_fields.CONTAINER_STATUSES.values():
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
        if key in pod_fields.CONTAINER_STATUSES:
            slim[key] = [_slim_container(each) for each in value] if isinstance(value, list) else value
        elif key == "volumes" and isinstance(value, list):
            kept = [each for each in value if not isinstance(each, dict) or not pod_fields.VOLUMES.isdisjoint(each)]
            if kept:
                slim[key] = kept
        elif key in pod_fields.SPEC:
            slim[key] = value
    return {**slim, **_unmodelled(POD_SPEC, spec)}


def _unmodelled(table: FieldTable, data: dict[str, Any]) -> dict[str, bool]:
    """Keep that a field which is not modelled is set, but not its value, which could be anything."""
    others = {key: value for key, value in data.items() if not isinstance(table.rule(key), FieldTable | Bearing)}
    return {str(each.route[0]): True for each in table.unmodelled(others)}


def _slim_container(container: Any) -> Any:
    slim = picked(container, pod_fields.CONTAINER)
    if isinstance(container, dict) and isinstance(ports := container.get("ports"), list):
        slim["ports"] = [picked(port, pod_fields.PORT) for port in ports]
    return {**slim, **_unmodelled(CONTAINER, container)} if isinstance(container, dict) else slim


def _slim_conditions(conditions: list[Any]) -> list[Any]:
    keys = ("type", "status", "reason")
    kept = (each for each in conditions if isinstance(each, dict) and each.get("type") in pod_fields.CONDITIONS)
    return [picked(each, keys if each["type"] == "Ready" else (*keys, "message")) for each in kept]


def _slim_statuses(statuses: list[Any]) -> list[Any]:
    """Keep what a container holds while it is resized, and why it waits."""
    kept = []
    for each in statuses:
        if not isinstance(each, dict):
            continue
        slim = picked(each, pod_fields.CONTAINER_STATUS)
        if isinstance(state := each.get("state"), dict) and "waiting" in state:
            slim["state"] = {"waiting": picked(state["waiting"], ("reason", "message"))}
        if slim:
            kept.append({**picked(each, ("name", "image")), **slim})
    return kept


# Take out of an object whatever could be secret, and still let a changed pod template be noticed.


def redacted(data: dict[str, Any]) -> dict[str, Any]:
    """Return an object as a snapshot holds it. Redacting it again changes nothing."""
    api_version, kind = as_text(data.get("apiVersion")), as_text(data.get("kind"))
    if (api_version, kind) == ("v1", "Pod"):
        pod = PodSlimmer().slim({**data, **{key: as_map(data.get(key)) for key in ("metadata", "spec")}})
        # The template of an ephemeral volume's claim has annotations of its own.
        if volumes := pod["spec"].get("volumes"):
            pod["spec"] = {**pod["spec"], "volumes": _without_private(volumes, (), {})}
        return pod
    body = {key: value for key, value in data.items() if key != "metadata"}
    if kept := _KEPT.get((api_version, kind)):
        body = {key: picked(data[key], keys) if keys else data[key] for key, keys in kept.items() if key in data}
    elif (key := (api_version.partition("/")[0], kind)) in _CLOUD_SETTINGS:
        from placer.kube.field_tables import karpenter

        body = karpenter.only_what_bears(karpenter.TABLES[key].fields, body)
    elif key[0] == DRA:
        # What a driver is told, and what it reports of a device, may hold anything.
        body = _without(body, ("config", "data", "networkData"))
    elif key in MUTATORS:
        webhooks = {"webhooks": list(map(_scope, as_list(data.get("webhooks"))))}
        body = webhooks if "webhooks" in data else {"spec": _scope(data.get("spec"))}
    metadata = picked(as_map(data.get("metadata")), _METADATA)
    slim = _map_without_private({"apiVersion": api_version, "kind": kind, "metadata": metadata, **body}, (), {})
    given = as_map(metadata.get("annotations"))
    marks = picked(given, (*MARKS, *(_INJECTION if kind == "Namespace" else ())))
    # An empty policy tells that there is none, which a snapshot that dropped the annotation does not.
    if marks := {**({RESOURCE_POLICY: ""} if RELEASE_NAME in given else {}), **marks}:
        slim["metadata"]["annotations"] = {**slim["metadata"].get("annotations", {}), **marks}
    return slim


def _without(value: Any, keys: tuple[str, ...]) -> Any:
    if isinstance(value, list):
        return [_without(each, keys) for each in value]
    if not isinstance(value, dict):
        return value
    return {
        key: each if key in ("attributes", "capacity") else _without(each, keys)
        for key, each in value.items()
        if key not in keys
    }


def _scope(mutator: Any) -> dict[str, Any]:
    """Keep which pods a webhook or a policy is for. Its address and its expressions may hold anything."""
    conditions = [picked(each, ("name",)) for each in as_list(as_map(mutator).get("matchConditions"))]
    return {**picked(as_map(mutator), _SCOPE), **({"matchConditions": conditions} if conditions else {})}


def _without_private(value: Any, route: Route, withheld: dict[str, Any]) -> Any:
    if isinstance(value, list):
        return [_without_private(each, (*route, index), withheld) for index, each in enumerate(value)]
    if not isinstance(value, dict):
        return value
    is_template = "containers" in as_map(value.get("spec"))
    return _template(value) if is_template else _map_without_private(value, route, withheld)


def _map_without_private(data: dict[str, Any], route: Route, withheld: dict[str, Any]) -> dict[str, Any]:
    kept = {}
    for key, value in data.items():
        if key == "annotations" and isinstance(value, dict):
            shown = {name: text for name, text in value.items() if str(name).startswith(ANNOTATIONS)}
            hidden = {str(name): text for name, text in value.items() if name not in shown and name != _RESTARTED}
            withheld[dotted((*route, key))] = hidden
            if shown:
                kept[key] = shown
        # A label may be called `env` too, but its value is text.
        elif key in _PRIVATE and (value is None or isinstance(value, dict | list)):
            withheld[dotted((*route, key))] = _without_defaults(value)
        else:
            kept[key] = _without_private(value, (*route, key), withheld)
    return kept


def _template(template: dict[str, Any]) -> dict[str, Any]:
    withheld: dict[str, Any] = {}
    kept = _map_without_private(template, (), withheld)
    text = json.dumps({route: value for route, value in withheld.items() if value}, sort_keys=True, default=str)
    # As short as Kubernetes' own pod-template-hash, which covers the same fields.
    digest = hashlib.sha256(text.encode()).hexdigest()[:8]
    metadata = as_map(kept.get("metadata"))
    annotations = {DIGEST: digest, **as_map(metadata.get("annotations"))}
    return {**kept, "metadata": {**metadata, "annotations": annotations}}


def _without_defaults(value: Any) -> Any:
    if isinstance(value, list):
        return list(map(_without_defaults, value))
    if not isinstance(value, dict):
        return value
    pairs = ((str(key), _without_defaults(each)) for key, each in value.items())
    return {key: each for key, each in pairs if each not in (None, "", [], {}, _DEFAULTS.get(key))}
