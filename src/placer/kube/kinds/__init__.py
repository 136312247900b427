"""Look a kind up. The kinds are described in the files of this package, by operator or by subject."""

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
    "workload.codeflare.dev": "app_wrapper",
    "argoproj.io": "argo",
    "cert-manager.io": "identity",
    "postgresql.cnpg.io": "databases",
    "k8s.elastic.co": "elastic",
    "flink.apache.org": "flink",
    "grafana.integreatly.org": "monitoring",
    "jobset.x-k8s.io": "jobs",
    "keda.sh": "jobs",
    "k8s.keycloak.org": "identity",
    "serving.knative.dev": "serving",
    "apps.kruise.io": "serving",
    "serving.kserve.io": "kserve",
    "kubeflow.org": "jobs",
    "kubevirt.io": "kubevirt",
    "leaderworkerset.x-k8s.io": "serving",
    "minio.min.io": "storage",
    "mongodbcommunity.mongodb.com": "databases",
    "apps.nvidia.com": "serving",
    "openshift.io": "openshift",
    "opentelemetry.io": "monitoring",
    "percona.com": "databases",
    "monitoring.coreos.com": "monitoring",
    "rabbitmq.com": "messaging",
    "ray.io": "ray",
    "ceph.rook.io": "storage",
    "actions.github.com": "ci",
    "actions.summerwind.dev": "ci",
    "seldon.io": "seldon",
    "sparkoperator.k8s.io": "spark",
    "kafka.strimzi.io": "messaging",
    "tekton.dev": "ci",
    "trainer.kubeflow.org": "trainer",
    "operator.victoriametrics.com": "monitoring",
    "batch.volcano.sh": "jobs",
    "acid.zalan.do": "databases",
}
"""The file that has the kinds of a group, and of the groups under it, in the order of the manual."""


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
    """A profile's own kinds over the known ones. A file is loaded when one of its groups is asked for."""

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
