"""Whether applying an object changes its pod template, and so replaces its pods."""

from __future__ import annotations

from typing import Any

from placer.diagnostics.locations import Route
from placer.inventory.redact import redacted
from placer.kube import quantities
from placer.kube.paths import as_map, get
from placer.simulation.cohorts import Object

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
_GIVEN = frozenset(
    (
        *("controller-uid", "job-name", "batch.kubernetes.io/controller-uid", "batch.kubernetes.io/job-name"),
        *("creationTimestamp", "pod-template-hash"),
    )
)
_AMOUNTS = ("requests", "limits", "overhead")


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
    return {
        **container,
        "ports": [{**as_map(each), "hostPort": 0} for each in ports] if isinstance(ports, list) else ports,
    }
