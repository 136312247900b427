"""Kubernetes' own kinds."""

from __future__ import annotations

from placer.kube.kinds.parts import NONE, POD, REPLICAS, Listing, job_size
from placer.kube.pod_spec_paths import Pods, PodSpecPath

_REPLICATED = (PodSpecPath(POD, pods=REPLICAS),)
_DAEMON = (PodSpecPath(POD, pods=Pods(daemon=True)),)
_JOB_LABELS = {"job-name": "{name}", "batch.kubernetes.io/job-name": "{name}"}

KINDS: Listing = {
    "/Pod": (PodSpecPath("spec", pods=Pods(count=1, labels="/metadata.labels")),),
    "/PodTemplate": (PodSpecPath("template.spec", pods=NONE),),
    "/ReplicationController": _REPLICATED,
    "apps/Deployment ReplicaSet StatefulSet": _REPLICATED,
    "apps/DaemonSet": _DAEMON,
    "extensions/Deployment ReplicaSet": _REPLICATED,
    "extensions/DaemonSet": _DAEMON,
    "batch/Job": (PodSpecPath(POD, pods=Pods(count=job_size("spec"), given_labels=_JOB_LABELS)),),
    "batch/CronJob": (
        PodSpecPath("spec.jobTemplate.spec.template.spec", pods=Pods(count=job_size("spec.jobTemplate.spec"))),
    ),
}
