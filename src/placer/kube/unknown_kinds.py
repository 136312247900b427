"""Notice that an object of a kind that placer does not know makes pods."""

from __future__ import annotations

import re
from collections.abc import Iterator
from enum import Enum, auto
from functools import lru_cache
from typing import Any

from msgspec import Struct

from placer.core.locations import ResourceId
from placer.kube.paths import as_map
from placer.kube.pod_spec_paths import AFFINITY, SELECTOR, TOLERATIONS

_POD_SPEC_WORDS = re.compile("containers|tolerations")
_WORDS = re.compile("containers|tolerations|nodeSelector|nodeAffinity|mage|eplica|resources|[pP]odTemplate|podSpec")
_POD_SPEC_PATH = re.compile(r"([tT]emplate(s\[\*\])?\.spec|[pP]odSpec|\bpod\.spec)$")


class Reputation(Enum):
    """Whether a kind that placer has no description of makes pods, going by its name alone."""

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
    "resource.k8s.io": "ResourceClaim ResourceClaimTemplate ResourceSlice",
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


def reputation(identity: ResourceId) -> Reputation:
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


class Sign(Struct, frozen=True):
    """A map in an object, and its key that suggests a pod."""

    path: str
    key: str
    data: dict[str, Any]

    @property
    def is_pod_like(self) -> bool:
        """Whether the map seems to be a pod's own settings, and not just to mention one."""
        return self.key in ("containers", TOLERATIONS)

    @property
    def is_pod_spec(self) -> bool:
        """Whether it is Kubernetes' own pod spec, going by its containers and by what it is called."""
        return self.key == "containers" and _POD_SPEC_PATH.search(self.path) is not None


def may_show(identity: ResourceId, text: str) -> bool:
    """Whether the text of an object is worth reading for signs."""
    known = reputation(identity)
    if known is Reputation.NO_PODS:
        return False
    words = _POD_SPEC_WORDS if known is Reputation.KUBERNETES else _WORDS
    return known is Reputation.PODS or words.search(text) is not None


def signs(identity: ResourceId, data: dict[str, Any]) -> list[Sign]:
    """Return the signs of pods in an object, one for each path."""
    known = reputation(identity)
    if known is Reputation.NO_PODS:
        return []
    body = {key: value for key, value in data.items() if key not in ("metadata", "status")}
    found: dict[str, Sign] = {}
    for sign in _signs(body, ""):
        # Kubernetes' own kinds are all known, so only a pod spec under a misspelt name counts.
        if sign.is_pod_like or known is not Reputation.KUBERNETES:
            found.setdefault(sign.path, sign)
    return list(found.values())


def makes_pods(identity: ResourceId, data: dict[str, Any]) -> bool:
    """Whether an object seems to make pods, by its fields or by its API group."""
    return reputation(identity) is Reputation.PODS or bool(signs(identity, data))


def _signs(value: Any, path: str) -> Iterator[Sign]:
    if isinstance(value, list):
        for item in value:
            yield from _signs(item, f"{path}[*]")
    elif isinstance(value, dict):
        keys = [key for key, child in value.items() if path and _is_sign(key, child)]
        if keys:
            sign = Sign(path, next((key for key in ("containers", TOLERATIONS) if key in keys), keys[0]), value)
            yield sign
            if sign.is_pod_like:
                return
        for key, child in value.items():
            if key != AFFINITY:
                yield from _signs(child, f"{path}.{key}" if path else key)


def _is_sign(key: str, value: Any) -> bool:
    if key == "containers":
        return isinstance(value, list) and any({"image", "name"} & as_map(each).keys() for each in value)
    if key == TOLERATIONS:
        return isinstance(value, list)
    if key == SELECTOR:
        # With matchLabels, it picks nodes for a policy to act on.
        return isinstance(value, dict) and not {"matchLabels", "matchExpressions"} & value.keys()
    if key == AFFINITY:
        return "nodeAffinity" in as_map(value)
    if key == "resources":
        return any(as_map(as_map(value).get(side)).keys() - {"storage"} for side in ("requests", "limits"))
    if key in ("replicas", "replicaCount"):
        return isinstance(value, int)
    if key in ("image", "imageName", "dockerImage"):
        return bool(value) and isinstance(value, str | dict)
    return key in ("nodeAffinity", "podTemplate", "podTemplateSpec", "podSpec") and isinstance(value, dict)
