"""Elastic Cloud on Kubernetes, whose pod templates may be created."""

from __future__ import annotations

from msgspec.structs import replace

from placer.kube.expressions import NAME, Number, lacks
from placer.kube.kinds.parts import Listing, Sites
from placer.kube.pod_spec_paths import AFFINITY, FIRST, RESOURCES, Contents, Fields, Hazard, Pods, PodSpecPath

_ERASED_RESOURCES = Hazard(
    (RESOURCES,),
    "ECK sets its default requests and limits only on a container that has none, so these erase them; "
    "give the container its memory yourself",
    when=lacks("containers[*].resources.limits.memory", "containers[*].resources.requests.memory"),
    only_if_new=True,
)


def _component(path: str, main: str, pods: Pods, shorthand: str = "/spec.resources") -> PodSpecPath:
    contents = Contents(main=(main,), supplied=True, images=("/spec.image",), also_read=(shorthand,))
    return PodSpecPath(
        f"{path}.podTemplate.spec", requires=path, contents=contents, pods=pods, hazards=(_ERASED_RESOURCES,)
    )


def _application(main: str) -> Sites:
    return (_component("spec", main, Pods(count=Number("/spec.count"))),)


def _shipper(main: str, *controllers: str) -> Sites:
    """The key that is present says which controller runs it."""
    return (
        _component("spec.daemonSet", main, Pods(daemon=True)),
        *(_component(f"spec.{key}", main, Pods(count=Number(f"/spec.{key}.replicas", 1))) for key in controllers),
    )


def _node_sets() -> Sites:
    label = "elasticsearch.k8s.elastic.co/cluster-name"
    pods = Pods(count=Number("/spec.nodeSets[*].count"), stateful=True, given_labels={label: "{name}"})
    site = _component("spec.nodeSets[*]", "elasticsearch", pods, "/spec.nodeSets[*].resources")
    # ECK adds this anti-affinity and this memory only while the manifest has nothing in their place.
    term = {"labelSelector": {"matchLabels": {label: NAME}}, "topologyKey": "kubernetes.io/hostname"}
    apart = {"preferredDuringSchedulingIgnoredDuringExecution": [{"weight": 100, "podAffinityTerm": term}]}
    contents = replace(site.contents, default_resources={"requests": {"memory": "2Gi"}, "limits": {"memory": "2Gi"}})
    return (
        replace(site, fields=Fields(defaults={AFFINITY: {"podAntiAffinity": apart}}), contents=contents, hazards=()),
    )


KINDS: Listing = {
    "elasticsearch.k8s.elastic.co/Elasticsearch": _node_sets(),
    "kibana.k8s.elastic.co/Kibana": _application("kibana"),
    "apm.k8s.elastic.co/ApmServer": _application("apm-server"),
    "logstash.k8s.elastic.co/Logstash": _application("logstash"),
    "enterprisesearch.k8s.elastic.co/EnterpriseSearch": _application("enterprise-search"),
    "maps.k8s.elastic.co/ElasticMapsServer": _application("maps"),
    "agent.k8s.elastic.co/Agent": _shipper("agent", "deployment", "statefulSet"),
    "beat.k8s.elastic.co/Beat": _shipper(FIRST, "deployment"),
}
