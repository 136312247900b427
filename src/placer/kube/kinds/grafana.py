"""The Grafana operator."""

from __future__ import annotations

from placer.kube.formulas import Number, absent
from placer.kube.kinds.parts import POD, Listing
from placer.kube.sites import Contents, Pods, Site

KINDS: Listing = {
    "grafana.integreatly.org/Grafana": (
        Site(
            f"spec.deployment.{POD}",
            requires=".",
            when=absent("/spec.external"),
            component="grafana",
            contents=Contents(main=("grafana",), supplied=True),
            pods=Pods(count=Number("/spec.deployment.spec.replicas", 1)),
        ),
    ),
}
