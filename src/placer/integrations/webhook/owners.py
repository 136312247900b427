"""Tell from a Pod which workload it came from, so that rules match it as they match that file."""

from __future__ import annotations

from typing import Any

from placer.kube.kinds import Kinds
from placer.kube.objects import Identity, controller, identify
from placer.kube.paths import as_map, text_map
from placer.kube.workloads import Workload, admitted_pod

# A ReplicaSet is named for its own owner, followed by the hash that is in this label.
_ABOVE_REPLICA_SETS = {
    "pod-template-hash": ("apps/v1", "Deployment"),
    "rollouts-pod-template-hash": ("argoproj.io/v1alpha1", "Rollout"),
}
_KSERVE = "serving.kserve.io/inferenceservice"
_COMPONENT_KEYS = (
    "volcano.sh/task-spec",
    "training.kubeflow.org/replica-type",
    "training.kubeflow.org/job-role",
    "jobset.sigs.k8s.io/replicatedjob-name",
    "ray.io/node-type",
    "spark-role",
)


def _owner(pod: dict[str, Any], labels: dict[str, str], namespace: str) -> Identity:
    owner = controller(pod) or identify(pod, "v1", "Pod")
    if (owner.group, owner.kind) == ("apps", "ReplicaSet"):
        for key, kind in _ABOVE_REPLICA_SETS.items():
            if key in labels and owner.name.endswith(f"-{labels[key]}"):
                return Identity(*kind, owner.name.removesuffix(f"-{labels[key]}"), namespace)
    return Identity(owner.api_version, owner.kind, owner.name, namespace)


def as_workload(pod: dict[str, Any], namespace: str, kinds: Kinds) -> Workload:
    """Return the Pod as a workload with its owner's kind and name."""
    metadata = as_map(pod.get("metadata"))
    labels = text_map(metadata.get("labels"))
    marks = {**text_map(metadata.get("annotations")), **labels}
    identity = _owner(pod, labels, namespace)
    component = next(filter(None, map(marks.get, _COMPONENT_KEYS)), None)
    if _KSERVE in labels:
        component = labels.get("component")
    kind = kinds.get((identity.group, identity.kind), ())
    return admitted_pod(pod, identity, kind, component=component, is_kserve=_KSERVE in labels)
