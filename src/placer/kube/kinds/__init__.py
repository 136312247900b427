"""Look a kind up. Each operator's kinds are described in a file of this package."""

from __future__ import annotations

from collections.abc import Iterator, Mapping
from functools import cache
from importlib import import_module

from placer.core.locations import ResourceId
from placer.kube.kinds import kubernetes
from placer.kube.kinds.parts import Listing, Sites

GroupKind = tuple[str, str]
"""A group and a kind."""

Kinds = Mapping[GroupKind, Sites]

FILES = {
    "acid.zalan.do": "zalando",
    "actions.github.com": "runners",
    "actions.summerwind.dev": "runners",
    "apps.kruise.io": "kruise",
    "apps.nvidia.com": "nim",
    "argoproj.io": "argo",
    "batch.volcano.sh": "volcano",
    "ceph.rook.io": "rook",
    "cert-manager.io": "cert_manager",
    "flink.apache.org": "flink",
    "grafana.integreatly.org": "grafana",
    "jobset.x-k8s.io": "jobset",
    "k8s.elastic.co": "elastic",
    "k8s.keycloak.org": "keycloak",
    "kafka.strimzi.io": "strimzi",
    "keda.sh": "keda",
    "kubeflow.org": "kubeflow",
    "kubevirt.io": "kubevirt",
    "leaderworkerset.x-k8s.io": "leaderworkerset",
    "minio.min.io": "minio",
    "mongodbcommunity.mongodb.com": "mongodb",
    "monitoring.coreos.com": "prometheus",
    "openshift.io": "openshift",
    "opentelemetry.io": "opentelemetry",
    "operator.victoriametrics.com": "victoria_metrics",
    "percona.com": "percona",
    "postgresql.cnpg.io": "cloudnative_pg",
    "rabbitmq.com": "rabbitmq",
    "ray.io": "ray",
    "seldon.io": "seldon",
    "serving.knative.dev": "knative",
    "serving.kserve.io": "kserve",
    "sparkoperator.k8s.io": "spark",
    "tekton.dev": "tekton",
    "trainer.kubeflow.org": "trainer",
    "workload.codeflare.dev": "app_wrapper",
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
_OLD_OPENSHIFT = (("", "DeploymentConfig"), ("", "BuildConfig"))
"""OpenShift 3 served these in the core group."""


class Table(Kinds):
    """A profile's own kinds over the known ones. An operator's file is loaded when its group is asked for."""

    def __init__(self, own: Kinds | None = None) -> None:
        self._first = {**BUILT_IN, **(own or {})}

    def __getitem__(self, key: GroupKind) -> Sites:
        if key in self._first:
            return self._first[key]
        return _of_group("openshift.io" if key in _OLD_OPENSHIFT else key[0])[key]

    def __iter__(self) -> Iterator[GroupKind]:
        return iter({**self._first, **{key: None for file in FILES.values() for key in _loaded(file)}})

    def __len__(self) -> int:
        return sum(1 for _ in self)


KNOWN = Table()

_CLUSTER_SCOPED = frozenset(
    [
        ("argoproj.io", "ClusterWorkflowTemplate"),
        ("cert-manager.io", "ClusterIssuer"),
        ("serving.kserve.io", "ClusterServingRuntime"),
        ("trainer.kubeflow.org", "ClusterTrainingRuntime"),
    ]
)


def is_cluster_scoped(identity: ResourceId) -> bool:
    """Whether a workload kind is known to have no namespace."""
    return (identity.group, identity.kind) in _CLUSTER_SCOPED
