"""What leaves it open whether a pod runs, though it is known what the pod asks of a node."""

from __future__ import annotations

from collections.abc import Iterator

from msgspec import Struct

from placer.kube.pod_info import DEFAULT_SCHEDULER, PodInfo
from placer.kube.resources import KUEUE

ADD_IT = "add it to --cluster"
_SCHEDULERS = (DEFAULT_SCHEDULER, "volcano", "scheduler-plugins-scheduler")
"""Those that are known to apply the default filters."""


class Unknown(Struct, frozen=True):
    """Something that could keep a pod from running."""

    message: str
    fix: str = ""
    may_help: bool = False
    """Whether it could also get the pod a place that placer does not find."""


def unmodelled(pod: PodInfo) -> Iterator[Unknown]:
    """Yield what placer cannot follow in a pod, new or live."""
    if pod.scheduler not in _SCHEDULERS:
        yield Unknown(f"placer does not know how the scheduler {pod.scheduler} places pods", may_help=True)
    if pod.device_claims:
        message = "it claims devices through dynamic resource allocation, which placer does not model"
        yield Unknown(message, "compare its claims with `kubectl get resourceslices`")
    for gate in pod.gates:
        if not gate.startswith(f"{KUEUE}/"):
            yield Unknown(f"it waits until something lifts its scheduling gate {gate}")
