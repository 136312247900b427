"""Tell cheaply whether admission could do anything to a pod, so that most runs never load `admission`."""

from __future__ import annotations

from placer.kube.objects import Context
from placer.kube.paths import as_text, get
from placer.kube.workloads import Workload

QUEUE_LABEL = "kueue.x-k8s.io/queue-name"


def queue_name(workload: Workload) -> str:
    """Return the LocalQueue that a workload names, if any."""
    for route in (("metadata",), (*workload.route[:-1], "metadata")):
        if name := get(workload.obj, (*route, "labels", QUEUE_LABEL)):
            return as_text(name)
    return ""


def names_a_policy(workload: Workload) -> bool:
    """Whether a workload names a RuntimeClass or a queue."""
    return bool(workload.spec.get("runtimeClassName") or queue_name(workload))


def has_namespace_policies(context: Context) -> bool:
    """Whether there is any object that could apply to a whole namespace."""
    return bool(context.all("", "Namespace") or context.all("", "LimitRange"))
