"""The Prometheus operator."""

from __future__ import annotations

from placer.kube.expressions import Number, Test, times
from placer.kube.kinds.parts import OPERATED, Listing, Sites, in_mode
from placer.kube.pod_spec_paths import Pods, PodSpecPath


def _server(name: str, daemon: Test = False) -> Sites:
    pods = Pods(
        count=times(Number("replicas", 1), Number("shards", 1)),
        daemon=daemon,
        labels="podMetadata.labels",
        given_labels={"app.kubernetes.io/name": name, "app.kubernetes.io/instance": "{name}"},
    )
    return (PodSpecPath("spec", contents=OPERATED, pods=pods),)


KINDS: Listing = {
    "monitoring.coreos.com/Prometheus": _server("prometheus"),
    "monitoring.coreos.com/Alertmanager": _server("alertmanager"),
    "monitoring.coreos.com/ThanosRuler": _server("thanos-ruler"),
    "monitoring.coreos.com/PrometheusAgent": _server("prometheus-agent", daemon=in_mode("daemonset")),
}
