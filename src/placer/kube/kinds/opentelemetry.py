"""The OpenTelemetry operator."""

from __future__ import annotations

from msgspec.structs import replace

from placer.kube.expressions import Not, Number, has
from placer.kube.kinds.parts import OPERATED, Listing, in_mode
from placer.kube.pod_spec_paths import Fields, Pods, PodSpecPath, Role

KINDS: Listing = {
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
}
