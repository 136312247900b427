"""Knative Serving."""

from __future__ import annotations

from placer.kube.expressions import Count, Number, most
from placer.kube.kinds.parts import POD, Listing
from placer.kube.pod_spec_paths import Contents, Pods, PodSpecPath


def _scale(name: str, default: Count) -> Count:
    return Number("/spec.template.metadata.annotations", default, key=f"autoscaling.knative.dev/{name}")


_REVISION = PodSpecPath(
    POD,
    contents=Contents(main=("user-container",)),
    pods=Pods(
        count=most(_scale("min-scale", _scale("minScale", 0)), _scale("initial-scale", _scale("initialScale", 1)))
    ),
    caution="Knative refuses these fields unless config-features enables "
    "kubernetes.podspec-nodeselector, -tolerations and -affinity; a named revision needs a new name",
)

KINDS: Listing = {"serving.knative.dev/Service Configuration": (_REVISION,)}
