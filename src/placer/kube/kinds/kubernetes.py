"""Kubernetes' own kinds."""

from __future__ import annotations

from placer.kube.kinds.parts import NONE, POD, REPLICAS, Listing, job_size
from placer.kube.sites import Pods, Site

_REPLICATED = (Site(POD, pods=REPLICAS),)
_DAEMON = (Site(POD, pods=Pods(daemon=True)),)
_JOB_LABELS = {"job-name": "{name}", "batch.kubernetes.io/job-name": "{name}"}

KINDS: Listing = {
    "/Pod": (Site("spec", pods=Pods(count=1, labels="/metadata.labels")),),
    "/PodTemplate": (Site("template.spec", pods=NONE),),
    "/ReplicationController": _REPLICATED,
    "apps/Deployment ReplicaSet StatefulSet": _REPLICATED,
    "apps/DaemonSet": _DAEMON,
    "extensions/Deployment ReplicaSet": _REPLICATED,
    "extensions/DaemonSet": _DAEMON,
    "batch/Job": (Site(POD, pods=Pods(count=job_size("spec"), given_labels=_JOB_LABELS)),),
    "batch/CronJob": (Site("spec.jobTemplate.spec.template.spec", pods=Pods(count=job_size("spec.jobTemplate.spec"))),),
}
