"""The VictoriaMetrics operator. All of its pods have the same fields."""

from __future__ import annotations

from msgspec.structs import replace

from placer.kube.expressions import Number, has, most, times
from placer.kube.kinds.parts import OPERATED, Listing, Sites
from placer.kube.pod_spec_paths import Pods, PodSpecPath, Role

_CONTENTS = replace(OPERATED, images=())
_COUNT = times(Number("replicaCount", 1), most(Number("shardCount", 1), 1))
_PODS = Pods(count=_COUNT, daemon=has("daemonSetMode", "k8sCollector.enabled"), labels="podMetadata.labels")
_SINGLE = PodSpecPath("spec", contents=_CONTENTS, pods=_PODS)


def _cluster(prefix: str) -> Sites:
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
    "operator.victoriametrics.com/VMSingle VMAgent VMAlert VMAlertmanager VMAuth VMAnomaly VLSingle VLAgent VTSingle": (
        _SINGLE,
    ),
    "operator.victoriametrics.com/VMCluster": _cluster("vm"),
    "operator.victoriametrics.com/VLCluster": _cluster("vl"),
    "operator.victoriametrics.com/VTCluster": _cluster(""),
}
