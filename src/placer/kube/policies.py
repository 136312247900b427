"""Tell cheaply whether admission could do anything to a pod, so that most runs never load `admission`."""

from __future__ import annotations

from placer.kube.objects import NO_CONTEXT, Context, Object
from placer.kube.paths import as_text, get
from placer.kube.resources import KUEUE
from placer.kube.workloads import Workload

QUEUE_LABEL = f"{KUEUE}/queue-name"
_DEFAULT_QUEUE = "default"
_UNMANAGED_NAMESPACES = ("kube-system", "kueue-system")
_MANAGED = (
    *(("", "Pod"), ("apps", "Deployment")),
    *(("batch", "Job"), ("batch", "CronJob"), ("apps", "StatefulSet"), ("jobset.x-k8s.io", "JobSet")),
    *(("ray.io", "RayJob"), ("ray.io", "RayCluster"), ("ray.io", "RayService"), ("kubeflow.org", "MPIJob")),
    *(("trainer.kubeflow.org", "TrainJob"), ("workload.codeflare.dev", "AppWrapper")),
    ("leaderworkerset.x-k8s.io", "LeaderWorkerSet"),
)
"""The kinds that Kueue manages as it is installed."""
QUEUED_SINGLY = (("", "Pod"), ("apps", "Deployment"), ("apps", "ReplicaSet"), ("apps", "DaemonSet"))
"""The kinds of which Kueue admits each pod by itself."""


def queue_name(workload: Workload, context: Context = NO_CONTEXT) -> str:
    """Return the LocalQueue that a workload names or, among some objects, that Kueue gives it."""
    for route in ((), ("spec", "jobTemplate"), workload.route[:-1]):
        if name := get(workload.obj, (*route, "metadata", "labels", QUEUE_LABEL)):
            return as_text(name)
    is_defaulted = (
        has_default_queue(workload, context) and (workload.identity.group, workload.identity.kind) in _MANAGED
    )
    return _DEFAULT_QUEUE if is_defaulted else ""


def queues_of(workload: Workload, context: Context) -> tuple[Object, Object]:
    """Return a workload's LocalQueue and ClusterQueue. One that is not at hand is empty."""
    local = context.find(KUEUE, "LocalQueue", workload.identity.namespace, queue_name(workload, context)) or {}
    return local, context.find(KUEUE, "ClusterQueue", "", as_text(get(local, ("spec", "clusterQueue")))) or {}


def has_default_queue(workload: Workload, context: Context) -> bool:
    """Whether a workload's namespace has a LocalQueue for the jobs that name none."""
    namespace = workload.identity.namespace
    return bool(context.find(KUEUE, "LocalQueue", namespace, _DEFAULT_QUEUE)) and namespace not in _UNMANAGED_NAMESPACES


def names_a_policy(workload: Workload, context: Context) -> bool:
    """Whether a workload names a RuntimeClass, or is in a queue."""
    return bool(workload.spec.get("runtimeClassName") or queue_name(workload, context))


def has_namespace_policies(context: Context) -> bool:
    """Whether there is any object that could apply to a whole namespace."""
    return bool(context.all("", "Namespace") or context.all("", "LimitRange"))
