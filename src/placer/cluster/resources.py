"""The kinds that decide where pods run, and what kubectl and the bundles call each."""

from __future__ import annotations

from msgspec import Struct


class Resource(Struct, frozen=True):
    """A kind, with its name in the API and any other name that a support bundle files it under."""

    api_version: str
    kind: str
    plural: str
    alias: str = ""

    @property
    def group(self) -> str:
        """The API group; empty for the core one."""
        return self.api_version.rpartition("/")[0]


RESOURCES = (
    Resource("v1", "Node", "nodes"),
    Resource("v1", "Namespace", "namespaces"),
    Resource("v1", "Pod", "pods"),
    Resource("v1", "PersistentVolume", "persistentvolumes", "pvs"),
    Resource("v1", "PersistentVolumeClaim", "persistentvolumeclaims", "pvcs"),
    Resource("v1", "ResourceQuota", "resourcequotas", "resource-quota"),
    Resource("v1", "LimitRange", "limitranges"),
    Resource("v1", "Service", "services"),
    Resource("v1", "ReplicationController", "replicationcontrollers"),
    Resource("apps/v1", "Deployment", "deployments"),
    Resource("apps/v1", "ReplicaSet", "replicasets"),
    Resource("apps/v1", "StatefulSet", "statefulsets"),
    Resource("apps/v1", "DaemonSet", "daemonsets"),
    Resource("batch/v1", "Job", "jobs"),
    Resource("batch/v1", "CronJob", "cronjobs"),
    Resource("autoscaling/v2", "HorizontalPodAutoscaler", "horizontalpodautoscalers"),
    Resource("policy/v1", "PodDisruptionBudget", "poddisruptionbudgets", "pod-disruption-budgets"),
    Resource("scheduling.k8s.io/v1", "PriorityClass", "priorityclasses"),
    Resource("node.k8s.io/v1", "RuntimeClass", "runtimeclasses"),
    Resource("storage.k8s.io/v1", "StorageClass", "storageclasses", "storage-classes"),
    Resource("storage.k8s.io/v1", "CSINode", "csinodes"),
    Resource("storage.k8s.io/v1", "CSIDriver", "csidrivers"),
    Resource("storage.k8s.io/v1", "CSIStorageCapacity", "csistoragecapacities"),
    Resource("storage.k8s.io/v1", "VolumeAttachment", "volumeattachments"),
)

# What add-ons define, by API group. The version is whichever the cluster prefers.
ADD_ONS = {
    "karpenter.sh": ("NodePool", "NodeClaim", "Provisioner"),
    "kueue.x-k8s.io": ("LocalQueue", "ClusterQueue", "Cohort", "ResourceFlavor", "WorkloadPriorityClass"),
    "scheduling.volcano.sh": ("PodGroup", "Queue"),
    "scheduling.x-k8s.io": ("PodGroup",),
    "serving.kserve.io": ("ServingRuntime", "ClusterServingRuntime"),
    "trainer.kubeflow.org": ("TrainingRuntime", "ClusterTrainingRuntime"),
}

# A snapshot's account of itself: one item of its List, which says what was listed and what was not.
RECORD_VERSION, RECORD_KIND = "placer/v1", "Snapshot"


def filed_as(name: str) -> Resource | None:
    """Return the kind that a bundle keeps in a file or folder of this name."""
    return next((each for each in RESOURCES if name and name in (each.plural, each.alias)), None)
