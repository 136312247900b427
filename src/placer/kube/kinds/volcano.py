"""Volcano's jobs, whose pods start as a gang."""

from __future__ import annotations

from placer.kube.formulas import Number
from placer.kube.kinds.parts import Listing, Sites
from placer.kube.sites import Gang, Pods, Site


def _tasks(job: str, given_labels: dict[str, str]) -> Sites:
    replicas = Number(f"/{job}.tasks[*].replicas", 0)
    gang = Gang(True, total=Number(f"/{job}.minAvailable"), share=Number(f"/{job}.tasks[*].minAvailable", replicas))
    labels = {"volcano.sh/task-spec": "{component}", **given_labels}
    return (Site(f"{job}.tasks[*].template.spec", pods=Pods(count=replicas, gang=gang, given_labels=labels)),)


KINDS: Listing = {
    "batch.volcano.sh/Job": _tasks("spec", {"volcano.sh/job-name": "{name}"}),
    "batch.volcano.sh/CronJob": _tasks("spec.jobTemplate.spec", {}),
}
