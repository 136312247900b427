"""Volcano's jobs, whose pods start as a gang."""

from __future__ import annotations

from placer.kube.expressions import Number
from placer.kube.kinds.parts import Listing, Sites
from placer.kube.pod_spec_paths import GangSize, Pods, PodSpecPath


def _tasks(job: str, given_labels: dict[str, str]) -> Sites:
    replicas = Number(f"/{job}.tasks[*].replicas", 0)
    gang = GangSize(True, total=Number(f"/{job}.minAvailable"), share=Number(f"/{job}.tasks[*].minAvailable", replicas))
    labels = {"volcano.sh/task-spec": "{component}", **given_labels}
    return (PodSpecPath(f"{job}.tasks[*].template.spec", pods=Pods(count=replicas, gang=gang, given_labels=labels)),)


KINDS: Listing = {
    "batch.volcano.sh/Job": _tasks("spec", {"volcano.sh/job-name": "{name}"}),
    "batch.volcano.sh/CronJob": _tasks("spec.jobTemplate.spec", {}),
}
