"""A pod as admission meets it, and the names by which placer's own webhook and policy are known in a cluster."""

from __future__ import annotations

from typing import Any

from placer.core.locations import ResourceId
from placer.kube.kinds import Kinds
from placer.kube.objects import controller, identify
from placer.kube.paths import as_map, text_map
from placer.kube.workloads import Workload, admitted_pod

NAME = "placer"
LABELS = {"app.kubernetes.io/name": NAME}
OPT_IN_LABEL = "placer/enabled"
# A ReplicaSet is named for its own owner, followed by the hash that is in this label.
ABOVE_REPLICA_SETS = {
    "pod-template-hash": ("apps/v1", "Deployment"),
    "rollouts-pod-template-hash": ("argoproj.io/v1alpha1", "Rollout"),
}
KSERVE = "serving.kserve.io/inferenceservice"
COMPONENT_KEYS = (
    "volcano.sh/task-spec",
    "training.kubeflow.org/replica-type",
    "training.kubeflow.org/job-role",
    "jobset.sigs.k8s.io/replicatedjob-name",
    "ray.io/node-type",
    "spark-role",
)


def _owner(pod: dict[str, Any], labels: dict[str, str], namespace: str) -> ResourceId:
    owner = controller(pod) or identify(pod, "v1", "Pod")
    if (owner.group, owner.kind) == ("apps", "ReplicaSet"):
        for key, kind in ABOVE_REPLICA_SETS.items():
            if key in labels and owner.name.endswith(f"-{labels[key]}"):
                return ResourceId(*kind, owner.name.removesuffix(f"-{labels[key]}"), namespace)
    return ResourceId(owner.api_version, owner.kind, owner.name, namespace)


def at_admission(pod: dict[str, Any], namespace: str, kinds: Kinds) -> Workload:
    """Return the Pod as a workload with its owner's kind and name, so that rules match it as they match its owner."""
    metadata = as_map(pod.get("metadata"))
    labels = text_map(metadata.get("labels"))
    marks = {**text_map(metadata.get("annotations")), **labels}
    identity = _owner(pod, labels, namespace)
    component = next(filter(None, map(marks.get, COMPONENT_KEYS)), None)
    if KSERVE in labels:
        component = labels.get("component")
    kind = kinds.get((identity.group, identity.kind), ())
    return admitted_pod(pod, identity, kind, component=component, is_kserve=KSERVE in labels)


def opted_in(*excluded: str) -> dict[str, Any]:
    """Return the selector of the namespaces whose pods placer places."""
    never = {"key": "kubernetes.io/metadata.name", "operator": "NotIn", "values": sorted({*excluded, "kube-system"})}
    return {"matchLabels": {OPT_IN_LABEL: "true"}, "matchExpressions": [never]}
