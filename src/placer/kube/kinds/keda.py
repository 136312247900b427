"""KEDA."""

from __future__ import annotations

from placer.kube.expressions import Number, most, times
from placer.kube.kinds.parts import Listing, job_size
from placer.kube.pod_spec_paths import Pods, PodSpecPath

_PODS = Pods(count=times(most(Number("/spec.minReplicaCount", 0), 1), job_size("spec.jobTargetRef")))

KINDS: Listing = {"keda.sh/ScaledJob": (PodSpecPath("spec.jobTargetRef.template.spec", pods=_PODS),)}
