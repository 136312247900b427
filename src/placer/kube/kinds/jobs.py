"""Kinds that run batch and training jobs."""

from __future__ import annotations

from placer.kube.expressions import Count, Number, has, most, times
from placer.kube.kinds.parts import JOB, ONE, POD, Listing, Sites, job_size
from placer.kube.pod_spec_paths import Contents, GangSize, Pods, PodSpecPath

# JobSet.
_JOBS = "spec.replicatedJobs[*]"
_JOBSET_PODS = Pods(
    count=times(Number(f"/{_JOBS}.replicas", 1), job_size(f"{_JOBS}.template.spec")),
    given_labels={"jobset.sigs.k8s.io/jobset-name": "{name}", "jobset.sigs.k8s.io/replicatedjob-name": "{component}"},
)

# KEDA.
_SCALED_PODS = Pods(count=times(most(Number("/spec.minReplicaCount", 0), 1), job_size("spec.jobTargetRef")))

# Kubeflow's notebooks, and the jobs of its first training operator.
_POLICY = "/spec.runPolicy.schedulingPolicy"


def _roles(key: str, *main: str, default: Count = 1) -> Sites:
    role = f"spec.{key}ReplicaSpecs.*"
    replicas = Number(f"/{role}.replicas", default)
    # Gang scheduling is a setting of the operator. A policy is the only sign of it in a job.
    gang = GangSize(has(_POLICY), total=Number(f"{_POLICY}.minAvailable"), share=replicas)
    pods = Pods(count=replicas, gang=gang, given_labels={"training.kubeflow.org/job-name": "{name}"})
    return (PodSpecPath(f"{role}.template.spec", contents=Contents(main=main), pods=pods),)


# Volcano's jobs, whose pods start as a gang.
def _tasks(job: str, given_labels: dict[str, str]) -> Sites:
    replicas = Number(f"/{job}.tasks[*].replicas", 0)
    gang = GangSize(True, total=Number(f"/{job}.minAvailable"), share=Number(f"/{job}.tasks[*].minAvailable", replicas))
    labels = {"volcano.sh/task-spec": "{component}", **given_labels}
    return (PodSpecPath(f"{job}.tasks[*].template.spec", pods=Pods(count=replicas, gang=gang, given_labels=labels)),)


KINDS: Listing = {
    "jobset.x-k8s.io/JobSet": (PodSpecPath(f"{_JOBS}.{JOB}", pods=_JOBSET_PODS),),
    "keda.sh/ScaledJob": (PodSpecPath("spec.jobTargetRef.template.spec", pods=_SCALED_PODS),),
    "kubeflow.org/PyTorchJob": _roles("pytorch", "pytorch"),
    "kubeflow.org/TFJob": _roles("tf", "tensorflow"),
    # The default differs between its roles, and between the two operators that serve it.
    "kubeflow.org/MPIJob": _roles("mpi", default=None),
    "kubeflow.org/XGBoostJob": _roles("xgb", "xgboost"),
    "kubeflow.org/PaddleJob": _roles("paddle", "paddle"),
    "kubeflow.org/JAXJob": _roles("jax", "jax"),
    "kubeflow.org/Notebook": (PodSpecPath(POD, pods=ONE),),
    "batch.volcano.sh/Job": _tasks("spec", {"volcano.sh/job-name": "{name}"}),
    "batch.volcano.sh/CronJob": _tasks("spec.jobTemplate.spec", {}),
}
