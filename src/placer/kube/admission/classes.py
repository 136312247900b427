"""What refuses a pod, or leaves it open whether the pod runs, though it is known what it asks of a node."""

from __future__ import annotations

from collections.abc import Iterator

from msgspec import Struct
from msgspec.structs import replace

from placer.kube.admission.additions import Refusal
from placer.kube.context import Context
from placer.kube.objects import Object, identify
from placer.kube.paths import as_text
from placer.kube.pod_info import DEFAULT_SCHEDULER, PodInfo
from placer.kube.resources import KUEUE
from placer.kube.validation import has_placeholder
from placer.kube.workloads import Workload

ADD_IT = "add it to --cluster"
_SCHEDULERS = (DEFAULT_SCHEDULER, "volcano", "scheduler-plugins-scheduler")
"""Those that are known to apply the default filters."""
RUNTIME = ("node.k8s.io", "RuntimeClass")
PRIORITY = ("scheduling.k8s.io", "PriorityClass")
_FIELDS = {"runtimeClassName": RUNTIME, "priorityClassName": PRIORITY}
_SYSTEM_PRIORITIES = {"system-cluster-critical": 2_000_000_000, "system-node-critical": 2_000_001_000}


# What leaves it open whether a pod runs, though it is known what the pod asks of a node.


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


# The classes that a pod names, which must exist, and the priority that it gets from one.


def is_lacking(context: Context, kind: tuple[str, str], name: str) -> bool:
    """Whether a class is named and not at hand."""
    is_built_in = kind == PRIORITY and name in _SYSTEM_PRIORITIES
    return bool(name) and not is_built_in and context.find(*kind, "", name) is None


def is_absent(context: Context, kind: tuple[str, str], name: str) -> bool:
    """Whether a class is named and surely does not exist."""
    return context.listed(*kind) and is_lacking(context, kind, name) and not has_placeholder(name)


def refusals(context: Context, workload: Workload) -> Iterator[Refusal]:
    """Yield a refusal for each class that a pod names and that does not exist."""
    for field, kind in _FIELDS.items():
        if (name := as_text(workload.spec.get(field))) and is_absent(context, kind, name):
            problem = f"{kind[1]} {name} does not exist, so the API server refuses its pods"
            yield Refusal(
                (*workload.route, field), problem, f"create the {kind[1]}, or correct the name", is_final=True
            )


def prioritised(context: Context, pod: PodInfo) -> PodInfo:
    """Return a pod with the priority of its class, or of the default class if it names none."""
    if pod.priority_class:
        own = context.find(*PRIORITY, "", pod.priority_class)
    else:
        own = min(
            (each for each in context.all(*PRIORITY) if each.get("globalDefault") is True), key=_value, default=None
        )
    if own is None:
        return replace(pod, priority=_SYSTEM_PRIORITIES.get(pod.priority_class, pod.priority))
    preempts = pod.preempts and own.get("preemptionPolicy") != "Never"
    return replace(pod, priority_class=identify(own).name, priority=_value(own), preempts=preempts)


def _value(priority_class: Object) -> int:
    value = priority_class.get("value")
    return int(value) if isinstance(value, int | float) else 0
