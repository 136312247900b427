"""JobSet."""

from __future__ import annotations

from placer.kube.expressions import Number, times
from placer.kube.kinds.parts import JOB, Listing, job_size
from placer.kube.pod_spec_paths import Pods, PodSpecPath

_EACH = "spec.replicatedJobs[*]"
_PODS = Pods(
    count=times(Number(f"/{_EACH}.replicas", 1), job_size(f"{_EACH}.template.spec")),
    given_labels={"jobset.sigs.k8s.io/jobset-name": "{name}", "jobset.sigs.k8s.io/replicatedjob-name": "{component}"},
)

KINDS: Listing = {"jobset.x-k8s.io/JobSet": (PodSpecPath(f"{_EACH}.{JOB}", pods=_PODS),)}
