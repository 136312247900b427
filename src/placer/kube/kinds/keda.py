"""KEDA."""

from __future__ import annotations

from placer.kube.formulas import Number, most, times
from placer.kube.kinds.parts import Listing, job_size
from placer.kube.sites import Pods, Site

_PODS = Pods(count=times(most(Number("/spec.minReplicaCount", 0), 1), job_size("spec.jobTargetRef")))

KINDS: Listing = {"keda.sh/ScaledJob": (Site("spec.jobTargetRef.template.spec", pods=_PODS),)}
