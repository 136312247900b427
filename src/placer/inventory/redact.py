"""Take out of an object whatever could be secret, and still let a changed pod template be noticed."""

from __future__ import annotations

import hashlib
import json
from typing import Any

from placer.diagnostics.locations import Route, dotted
from placer.inventory.slim import ANNOTATIONS, PodSlimmer, picked
from placer.kube.paths import as_map, as_text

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
    metadata = picked(as_map(data.get("metadata")), _METADATA)
    return _map_without_private({"apiVersion": api_version, "kind": kind, "metadata": metadata, **body}, (), {})


def _without_private(value: Any, route: Route, withheld: dict[str, Any]) -> Any:
    if isinstance(value, list):
        return [_without_private(each, (*route, index), withheld) for index, each in enumerate(value)]
    if not isinstance(value, dict):
        return value
    return (
        _template(value) if "containers" in as_map(value.get("spec")) else _map_without_private(value, route, withheld)
    )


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
