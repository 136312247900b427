"""Elastic Cloud on Kubernetes, whose pod templates may be created."""

from __future__ import annotations

from placer.kube.formulas import (
    Number,
)
from placer.kube.kinds.parts import (
    Listing,
    Sites,
)
from placer.kube.sites import (
    FIRST,
    Contents,
    Pods,
    Site,
)


def _component(path: str, main: str, pods: Pods) -> Site:
    contents = Contents(main=(main,), supplied=True, images=("/spec.image",))
    return Site(f"{path}.podTemplate.spec", requires=path, contents=contents, pods=pods)


def _application(main: str) -> Sites:
    return (_component("spec", main, Pods(count=Number("/spec.count"))),)


def _shipper(main: str, *controllers: str) -> Sites:
    """The key that is present says which controller runs it."""
    return (
        _component("spec.daemonSet", main, Pods(daemon=True)),
        *(_component(f"spec.{key}", main, Pods(count=Number(f"/spec.{key}.replicas", 1))) for key in controllers),
    )


_NODES = Pods(
    count=Number("/spec.nodeSets[*].count"),
    stateful=True,
    given_labels={"elasticsearch.k8s.elastic.co/cluster-name": "{name}"},
)

KINDS: Listing = {
    "elasticsearch.k8s.elastic.co/Elasticsearch": (_component("spec.nodeSets[*]", "elasticsearch", _NODES),),
    "kibana.k8s.elastic.co/Kibana": _application("kibana"),
    "apm.k8s.elastic.co/ApmServer": _application("apm-server"),
    "logstash.k8s.elastic.co/Logstash": _application("logstash"),
    "enterprisesearch.k8s.elastic.co/EnterpriseSearch": _application("enterprise-search"),
    "maps.k8s.elastic.co/ElasticMapsServer": _application("maps"),
    "agent.k8s.elastic.co/Agent": _shipper("agent", "deployment", "statefulSet"),
    "beat.k8s.elastic.co/Beat": _shipper(FIRST, "deployment"),
}
