"""The Grafana operator."""

from __future__ import annotations

from placer.kube.expressions import Number, absent
from placer.kube.kinds.parts import POD, Listing
from placer.kube.pod_spec_paths import Contents, Pods, PodSpecPath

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
}
