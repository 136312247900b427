"""Look a kind up in the table, and notice pods in kinds that are not in it."""

from __future__ import annotations

from collections.abc import Iterator, Mapping
from typing import Any

from placer.kube import kind_table
from placer.kube.objects import Identity
from placer.kube.sites import FIELDS, Site

Kinds = Mapping[tuple[str, str], tuple[Site, ...]]
"""Sites by group and kind."""


def _expand(table: Mapping[str, tuple[Site, ...]]) -> Kinds:
    entries = ((key.split("/"), sites) for key, sites in table.items())
    return {(group, kind): sites for (group, kinds), sites in entries for kind in kinds.split()}


BUILT_IN = _expand(kind_table.BUILT_IN)
KNOWN: Kinds = {**BUILT_IN, **_expand(kind_table.CUSTOM)}

POD_WORDS = ("containers", "podTemplate", *FIELDS[:2])
"""A document of an unknown kind with none of these words holds no pod."""

_HOLD_NO_PODS = frozenset(
    [
        ("", "ConfigMap"),
        ("", "Secret"),
        ("", "Node"),
        ("", "Event"),
        ("apps", "ControllerRevision"),
        ("apiextensions.k8s.io", "CustomResourceDefinition"),
        ("node.k8s.io", "RuntimeClass"),
        ("kueue.x-k8s.io", "ResourceFlavor"),
        ("kueue.x-k8s.io", "Workload"),
        ("infrastructure.opendatahub.io", "HardwareProfile"),
        ("dashboard.opendatahub.io", "HardwareProfile"),
        ("dashboard.opendatahub.io", "AcceleratorProfile"),
        ("amlarc.azureml.com", "InstanceType"),
        ("kustomize.config.k8s.io", "Kustomization"),
        ("kustomize.config.k8s.io", "Component"),
        ("argoproj.io", "Application"),
        ("argoproj.io", "ApplicationSet"),
        ("placer", "Placer"),
    ]
)
# These quote pod specs as patterns, patches or chart values.
_QUOTING_GROUPS = ("kyverno.io", "gatekeeper.sh", "toolkit.fluxcd.io", "metrics.k8s.io")


def holds_no_pods(identity: Identity) -> bool:
    """Whether a kind is known to describe no pod, whatever its fields look like."""
    group = identity.group
    return (group, identity.kind) in _HOLD_NO_PODS or group.endswith(_QUOTING_GROUPS)


def is_cluster_scoped(identity: Identity) -> bool:
    """Whether a workload kind has no namespace."""
    return identity.kind.startswith("Cluster") and identity.kind != "Cluster"


def seeming_pod_paths(data: dict[str, Any]) -> list[str]:
    """Return the paths in an unknown object that look like pod specs."""
    body = {key: value for key, value in data.items() if key not in ("metadata", "status")}
    return list(dict.fromkeys(_pod_paths(body, "")))


def _pod_paths(value: Any, path: str) -> Iterator[str]:
    if isinstance(value, list):
        for item in value:
            yield from _pod_paths(item, f"{path}[*]")
    elif isinstance(value, dict):
        containers = value.get("containers")
        has_containers = isinstance(containers, list) and any(
            isinstance(each, dict) and ("image" in each or "name" in each) for each in containers
        )
        if path and (has_containers or isinstance(value.get("tolerations"), list)):
            yield path
            return
        for key, child in value.items():
            yield from _pod_paths(child, f"{path}.{key}" if path else key)
