"""The operators of metrics, logs, traces and dashboards."""

from __future__ import annotations

from msgspec.structs import replace

from placer.kube.expressions import Not, Number, Test, absent, has, most, times
from placer.kube.kinds.parts import OPERATED, POD, Listing, Sites, in_mode
from placer.kube.pod_spec_paths import Contents, Fields, Pods, PodSpecPath, Role


# The Prometheus operator.
def _prometheus(name: str, daemon: Test = False) -> Sites:
    pods = Pods(
        count=times(Number("replicas", 1), Number("shards", 1)),
        daemon=daemon,
        labels="podMetadata.labels",
        given_labels={"app.kubernetes.io/name": name, "app.kubernetes.io/instance": "{name}"},
    )
    return (PodSpecPath("spec", contents=OPERATED, pods=pods),)


# The VictoriaMetrics operator. All of its pods have the same fields.
_CONTENTS = replace(OPERATED, images=())
_COUNT = times(Number("replicaCount", 1), most(Number("shardCount", 1), 1))
_PODS = Pods(count=_COUNT, daemon=has("daemonSetMode", "k8sCollector.enabled"), labels="podMetadata.labels")
_SINGLE = PodSpecPath("spec", contents=_CONTENTS, pods=_PODS)


def _victoria_cluster(prefix: str) -> Sites:
    balancer = "spec.requestsLoadBalancer"
    return (
        PodSpecPath(f"spec.{prefix}storage", contents=_CONTENTS, pods=replace(_PODS, stateful=True)),
        PodSpecPath(f"spec.{prefix}select", contents=_CONTENTS, pods=_PODS),
        PodSpecPath(f"spec.{prefix}insert", contents=_CONTENTS, pods=_PODS),
        replace(
            _SINGLE,
            path=f"{balancer}.spec",
            requires=balancer,
            when=has(f"/{balancer}.enabled"),
            component="balancer",
            role=Role.HELPER,
        ),
    )


KINDS: Listing = {
    "grafana.integreatly.org/Grafana": (
        PodSpecPath(
            f"spec.deployment.{POD}",
            requires=".",
            when=absent("/spec.external"),
            component="grafana",
            contents=Contents(main=("grafana",), supplied=True),
            pods=Pods(count=Number("/spec.deployment.spec.replicas", 1)),
        ),
    ),
    "opentelemetry.io/OpenTelemetryCollector": (
        PodSpecPath(
            "spec",
            when=Not(in_mode("sidecar")),
            component="collector",
            # Its CRD refuses tolerations unless the default mode is spelled out.
            fields=Fields(stub={"mode": "deployment"}),
            contents=replace(OPERATED, containers=("additionalContainers[*]",)),
            pods=Pods(count=Number("replicas", 1), daemon=in_mode("daemonset")),
        ),
        PodSpecPath(
            "spec.targetAllocator",
            when=has("enabled"),
            role=Role.HELPER,
            contents=OPERATED,
            pods=Pods(count=Number("replicas", 1)),
        ),
    ),
    "monitoring.coreos.com/Prometheus": _prometheus("prometheus"),
    "monitoring.coreos.com/Alertmanager": _prometheus("alertmanager"),
    "monitoring.coreos.com/ThanosRuler": _prometheus("thanos-ruler"),
    "monitoring.coreos.com/PrometheusAgent": _prometheus("prometheus-agent", daemon=in_mode("daemonset")),
    "operator.victoriametrics.com/VMSingle VMAgent VMAlert VMAlertmanager VMAuth VMAnomaly VLSingle VLAgent VTSingle": (
        _SINGLE,
    ),
    "operator.victoriametrics.com/VMCluster": _victoria_cluster("vm"),
    "operator.victoriametrics.com/VLCluster": _victoria_cluster("vl"),
    "operator.victoriametrics.com/VTCluster": _victoria_cluster(""),
}
