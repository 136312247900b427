"""What is known of a kind that placer has no description of, from its name alone."""

from __future__ import annotations

import re
from enum import Enum, auto
from functools import lru_cache

from placer.kube.objects import Identity


class Reputation(Enum):
    """Whether a kind makes pods."""

    NO_PODS = auto()
    """It makes none that could be placed from it, whatever its fields look like."""
    KUBERNETES = auto()
    """It is of one of Kubernetes' own groups."""
    PODS = auto()
    """It belongs to an operator whose work is to run pods."""
    NONE = auto()


_NO_PODS = {
    "": "ConfigMap Secret Node Event",
    "apps": "ControllerRevision",
    "apiextensions.k8s.io": "CustomResourceDefinition",
    "node.k8s.io": "RuntimeClass",
    "placer": "Placer",
    "kustomize.config.k8s.io": "Kustomization Component",
    "gateway.networking.k8s.io": "GatewayClass HTTPRoute GRPCRoute TCPRoute TLSRoute UDPRoute ReferenceGrant",
    "infrastructure.opendatahub.io": "HardwareProfile",
    "dashboard.opendatahub.io": "HardwareProfile AcceleratorProfile",
    "opendatahub.io": "OdhDashboardConfig",
    "amlarc.azureml.com": "InstanceType",
    "argoproj.io": "Application ApplicationSet AppProject",
    "cert-manager.io": "Certificate CertificateRequest",
    "monitoring.coreos.com": "ServiceMonitor PodMonitor PrometheusRule Probe ScrapeConfig AlertmanagerConfig",
    "kafka.strimzi.io": "KafkaTopic KafkaUser KafkaConnector KafkaRebalance",
    "keda.sh": "ScaledObject TriggerAuthentication ClusterTriggerAuthentication",
    "scheduling.volcano.sh": "Queue PodGroup",
    "image.openshift.io": "ImageStream ImageStreamTag",
    "route.openshift.io": "Route",
    # The pods of these belong to the objects that use them.
    "tekton.dev": "Task ClusterTask Pipeline StepAction",
    "serving.kserve.io": "ClusterStorageContainer TrainedModel",
    "kubeflow.org": "PodDefault",
    "mlops.seldon.io": "Model Pipeline Experiment",
    "flink.apache.org": "FlinkSessionJob FlinkStateSnapshot",
}
_NO_PODS_GROUPS = (
    # These quote pod specs as patterns, patches or chart values.
    *("kyverno.io", "gatekeeper.sh", "toolkit.fluxcd.io", "metrics.k8s.io", "kueue.x-k8s.io"),
    # The images and replicas of these are of machines.
    *("karpenter.sh", "karpenter.k8s.aws", "karpenter.azure.com", "cluster.x-k8s.io", "machine.openshift.io"),
    *("eksctl.io", "kind.x-k8s.io", "k3d.io", "instancetype.kubevirt.io"),
    *("networking.istio.io", "security.istio.io", "external-secrets.io"),
)
_PODS_GROUPS = (
    *("ray.io", "kubeflow.org", "batch.volcano.sh", "sparkoperator.k8s.io", "spark.apache.org", "flink.apache.org"),
    *("serving.kserve.io", "apps.nvidia.com", "kubernetes.dask.org", "kaito.sh", "kubeai.org", "milvus.io", "k6.io"),
    *("percona.com", "acid.zalan.do", "postgres-operator.crunchydata.com", "k8s.mariadb.com", "mysql.oracle.com"),
    *("mongodb.com", "redis.opstreelabs.in", "databases.spotahome.com", "dragonflydb.io", "clickhouse.altinity.com"),
    *("cassandra.datastax.com", "k8ssandra.io", "scylla.scylladb.com", "pingcap.com", "crdb.cockroachlabs.com"),
    *("k8s.elastic.co", "opensearch.opster.io", "cluster.redpanda.com", "kafka.strimzi.io", "minio.min.io"),
    *("operator.victoriametrics.com", "jaegertracing.io", "tempo.grafana.com", "loki.grafana.com", "k8s.keycloak.org"),
    *("install.istio.io", "operator.knative.dev", "operator.tigera.io", "actions.summerwind.dev", "actions.github.com"),
    *("keycloak.org", "kiali.io", "sailoperator.io", "maistra.io", "broker.amq.io", "org.eclipse.che"),
)
_PODS_KINDS = (("argoproj.io", "ArgoCD"), ("nvidia.com", "ClusterPolicy"), ("metallb.io", "MetalLB"))
_SETTINGS = re.compile(
    r"(Users?|Team|Roles?|Grant|Binding|Policy|Profile|Topic|Schema|Database|Connection|Rule|Scrape|Probe|Config|"
    r"Configuration|Template|Autoscaler|Client|Realm|Address)$"
)
"""An operator's kinds with such names configure what runs already."""


def reputation(identity: Identity) -> Reputation:
    """Return what a kind's name says of it."""
    return _reputation(identity.group, identity.kind)


@lru_cache(maxsize=1024)
def _reputation(group: str, kind: str) -> Reputation:
    def is_under(groups: tuple[str, ...]) -> bool:
        return any(f".{group}".endswith(f".{each}") for each in groups)

    if kind in _NO_PODS.get(group, "").split() or is_under(_NO_PODS_GROUPS):
        return Reputation.NO_PODS
    if (group, kind) in _PODS_KINDS:
        return Reputation.PODS
    if is_under(_PODS_GROUPS):
        return Reputation.NONE if _SETTINGS.search(kind) else Reputation.PODS
    # A Gateway's controller may well run a proxy for it.
    is_own = "." not in group or (group.endswith(".k8s.io") and group != "gateway.networking.k8s.io")
    return Reputation.KUBERNETES if is_own else Reputation.NONE
