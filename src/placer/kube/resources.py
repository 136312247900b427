"""The kinds that placer looks up: what the API calls each, its scope, and whether scheduling needs it."""

from __future__ import annotations

from enum import Enum, auto

from msgspec import Struct

NAMESPACED, CLUSTER = "Namespaced", "Cluster"
KUEUE, VOLCANO, COSCHEDULING = "kueue.x-k8s.io", "scheduling.volcano.sh", "scheduling.x-k8s.io"
DRA = "resource.k8s.io"
_ADMISSION = "admissionregistration.k8s.io"
WEBHOOKS, POLICIES, BINDINGS, KYVERNO_POLICIES = MUTATORS = (
    (_ADMISSION, "MutatingWebhookConfiguration"),
    (_ADMISSION, "MutatingAdmissionPolicy"),
    (_ADMISSION, "MutatingAdmissionPolicyBinding"),
    ("policies.kyverno.io", "MutatingPolicy"),
)


class Need(Enum):
    """Where scheduling needs a kind's objects from."""

    NONE = auto()
    """They are used if they are at hand."""
    SAVED = auto()
    """A snapshot lists them."""
    RENDERED = auto()
    """A snapshot lists them, and those that a chart renders count too."""


class Resource(Struct, frozen=True):
    """A kind, as the API serves it."""

    group: str
    version: str
    """Empty for an add-on's, where it is whichever the cluster prefers."""
    kind: str
    plural: str
    scope: str = NAMESPACED
    need: Need = Need.SAVED
    alias: str = ""
    """Another name that a support bundle files it under."""

    @property
    def api_version(self) -> str:
        """The group and version, as an object spells them."""
        return f"{self.group}/{self.version}" if self.group else self.version


NODE_CLASSES = (
    Resource("karpenter.k8s.aws", "", "EC2NodeClass", "ec2nodeclasses", CLUSTER),
    Resource("karpenter.azure.com", "", "AKSNodeClass", "aksnodeclasses", CLUSTER),
    Resource("eks.amazonaws.com", "", "NodeClass", "nodeclasses", CLUSTER),
)
RESOURCES = (
    Resource("", "v1", "Node", "nodes", CLUSTER),
    Resource("", "v1", "Namespace", "namespaces", CLUSTER),
    Resource("", "v1", "Pod", "pods"),
    Resource("", "v1", "PersistentVolume", "persistentvolumes", CLUSTER, Need.RENDERED, "pvs"),
    Resource("", "v1", "PersistentVolumeClaim", "persistentvolumeclaims", NAMESPACED, Need.RENDERED, "pvcs"),
    Resource("", "v1", "ResourceQuota", "resourcequotas", NAMESPACED, Need.RENDERED, "resource-quota"),
    Resource("", "v1", "LimitRange", "limitranges", NAMESPACED, Need.RENDERED),
    Resource("", "v1", "Service", "services"),
    Resource("", "v1", "ReplicationController", "replicationcontrollers"),
    Resource("apps", "v1", "Deployment", "deployments"),
    Resource("apps", "v1", "ReplicaSet", "replicasets"),
    Resource("apps", "v1", "StatefulSet", "statefulsets"),
    Resource("apps", "v1", "DaemonSet", "daemonsets"),
    Resource("batch", "v1", "Job", "jobs"),
    Resource("batch", "v1", "CronJob", "cronjobs"),
    Resource("autoscaling", "v2", "HorizontalPodAutoscaler", "horizontalpodautoscalers", NAMESPACED, Need.RENDERED),
    Resource(
        "policy",
        "v1",
        "PodDisruptionBudget",
        "poddisruptionbudgets",
        NAMESPACED,
        Need.RENDERED,
        "pod-disruption-budgets",
    ),
    Resource("scheduling.k8s.io", "v1", "PriorityClass", "priorityclasses", CLUSTER, Need.RENDERED),
    Resource("node.k8s.io", "v1", "RuntimeClass", "runtimeclasses", CLUSTER, Need.RENDERED),
    Resource("storage.k8s.io", "v1", "StorageClass", "storageclasses", CLUSTER, Need.RENDERED, "storage-classes"),
    Resource("storage.k8s.io", "v1", "CSINode", "csinodes", CLUSTER),
    Resource("storage.k8s.io", "v1", "CSIDriver", "csidrivers", CLUSTER),
    Resource("storage.k8s.io", "v1", "CSIStorageCapacity", "csistoragecapacities"),
    Resource("storage.k8s.io", "v1", "VolumeAttachment", "volumeattachments", CLUSTER),
    Resource(DRA, "v1", "DeviceClass", "deviceclasses", CLUSTER, Need.RENDERED),
    Resource(DRA, "v1", "ResourceSlice", "resourceslices", CLUSTER),
    Resource(DRA, "v1", "ResourceClaim", "resourceclaims", NAMESPACED, Need.RENDERED),
    Resource(DRA, "v1", "ResourceClaimTemplate", "resourceclaimtemplates", NAMESPACED, Need.RENDERED),
    Resource(DRA, "", "DeviceTaintRule", "devicetaintrules", CLUSTER),
    Resource(WEBHOOKS[0], "v1", WEBHOOKS[1], "mutatingwebhookconfigurations", CLUSTER),
    Resource(POLICIES[0], "", POLICIES[1], "mutatingadmissionpolicies", CLUSTER),
    Resource(BINDINGS[0], "", BINDINGS[1], "mutatingadmissionpolicybindings", CLUSTER),
    Resource(KYVERNO_POLICIES[0], "", KYVERNO_POLICIES[1], "mutatingpolicies", CLUSTER),
    Resource("karpenter.sh", "", "NodePool", "nodepools", CLUSTER),
    Resource("karpenter.sh", "", "NodeClaim", "nodeclaims", CLUSTER),
    Resource("karpenter.sh", "", "Provisioner", "provisioners", CLUSTER),
    Resource("karpenter.sh", "", "NodeOverlay", "nodeoverlays", CLUSTER),
    *NODE_CLASSES,
    Resource(KUEUE, "", "LocalQueue", "localqueues", NAMESPACED, Need.RENDERED),
    Resource(KUEUE, "", "ClusterQueue", "clusterqueues", CLUSTER, Need.RENDERED),
    Resource(KUEUE, "", "Cohort", "cohorts", CLUSTER, Need.RENDERED),
    Resource(KUEUE, "", "ResourceFlavor", "resourceflavors", CLUSTER, Need.RENDERED),
    Resource(KUEUE, "", "Topology", "topologies", CLUSTER, Need.RENDERED),
    Resource(KUEUE, "", "WorkloadPriorityClass", "workloadpriorityclasses", CLUSTER, Need.RENDERED),
    Resource(VOLCANO, "", "PodGroup", "podgroups", NAMESPACED, Need.RENDERED),
    Resource(VOLCANO, "", "Queue", "queues", CLUSTER, Need.RENDERED),
    Resource(COSCHEDULING, "", "PodGroup", "podgroups", NAMESPACED, Need.RENDERED),
    Resource("serving.kserve.io", "", "ServingRuntime", "servingruntimes"),
    Resource("serving.kserve.io", "", "ClusterServingRuntime", "clusterservingruntimes", CLUSTER),
    Resource("trainer.kubeflow.org", "", "TrainingRuntime", "trainingruntimes"),
    Resource("trainer.kubeflow.org", "", "ClusterTrainingRuntime", "clustertrainingruntimes", CLUSTER),
    Resource("apiextensions.k8s.io", "v1", "CustomResourceDefinition", "customresourcedefinitions", CLUSTER, Need.NONE),
    Resource("config.openshift.io", "", "Scheduler", "schedulers", CLUSTER, Need.NONE),
)
BUILT_IN = tuple(each for each in RESOURCES if each.version and each.need is not Need.NONE)
"""Kubernetes' own kinds that a snapshot lists."""
ADD_ONS = tuple(each for each in RESOURCES if not each.version and each.need is not Need.NONE)
"""The others that it lists."""
CLUSTER_WIDE = frozenset((each.group, each.kind) for each in RESOURCES if each.scope == CLUSTER)
"""The group and kind of those that have no namespace."""
RENDERED_KINDS = frozenset(each.kind for each in RESOURCES if each.need is Need.RENDERED)
"""The kinds without pods, in a chart's output, on which the scheduling of pods depends."""
