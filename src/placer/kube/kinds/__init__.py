"""Look a kind up in the table, and notice pods in kinds that are not in it."""

from __future__ import annotations

from collections.abc import Iterator, Mapping
from functools import cache
from importlib import import_module
from typing import Any

from placer.kube.kinds import kubernetes
from placer.kube.kinds.parts import Listing, Sites
from placer.kube.objects import Identity
from placer.kube.sites import FIELDS

Key = tuple[str, str]
"""A group and a kind."""

Kinds = Mapping[Key, Sites]

FILES = {
    "actions.github.com": "runners",
    "flink.apache.org": "flink",
    "apps.kruise.io": "kruise",
    "argoproj.io": "argo",
    "batch.volcano.sh": "volcano",
    "jobset.x-k8s.io": "jobset",
    "k8s.elastic.co": "elastic",
    "kafka.strimzi.io": "strimzi",
    "keda.sh": "keda",
    "kubeflow.org": "kubeflow",
    "kubevirt.io": "kubevirt",
    "leaderworkerset.x-k8s.io": "leaderworkerset",
    "monitoring.coreos.com": "prometheus",
    "openshift.io": "openshift",
    "opentelemetry.io": "opentelemetry",
    "postgresql.cnpg.io": "cloudnative_pg",
    "rabbitmq.com": "rabbitmq",
    "ray.io": "ray",
    "seldon.io": "seldon",
    "serving.knative.dev": "knative",
    "serving.kserve.io": "kserve",
    "sparkoperator.k8s.io": "spark",
    "tekton.dev": "tekton",
    "trainer.kubeflow.org": "trainer",
}
"""The file of this package that has the kinds of a group, and of the groups under it."""


def _expand(listing: Listing) -> Kinds:
    entries = ((key.split("/"), sites) for key, sites in listing.items())
    return {(group, kind): sites for (group, kinds), sites in entries for kind in kinds.split()}


def listing(file: str) -> Listing:
    """Return the kinds in one of `FILES` as they are written there."""
    found: Listing = import_module(f"{__name__}.{file}").KINDS
    return found


@cache
def _loaded(file: str) -> Kinds:
    return _expand(listing(file))


def _of_group(group: str) -> Kinds:
    while group and group not in FILES:
        group = group.partition(".")[2]
    return _loaded(FILES[group]) if group else {}


BUILT_IN = _expand(kubernetes.KINDS)


class Table(Kinds):
    """A profile's own kinds over the known ones. An operator's file is loaded when its group is asked for."""

    def __init__(self, own: Kinds | None = None) -> None:
        self._first = {**BUILT_IN, **(own or {})}

    def __getitem__(self, key: Key) -> Sites:
        if key in self._first:
            return self._first[key]
        # OpenShift 3 served this kind in the core group.
        return _of_group("openshift.io" if key == ("", "DeploymentConfig") else key[0])[key]

    def __iter__(self) -> Iterator[Key]:
        return iter({**self._first, **{key: None for file in FILES.values() for key in _loaded(file)}})

    def __len__(self) -> int:
        return sum(1 for _ in self)


KNOWN = Table()

_CLUSTER_SCOPED = frozenset(
    [
        ("argoproj.io", "ClusterWorkflowTemplate"),
        ("serving.kserve.io", "ClusterServingRuntime"),
        ("trainer.kubeflow.org", "ClusterTrainingRuntime"),
    ]
)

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
    """Whether a workload kind is known to have no namespace."""
    return (identity.group, identity.kind) in _CLUSTER_SCOPED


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
