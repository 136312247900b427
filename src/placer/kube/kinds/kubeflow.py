"""Kubeflow's notebooks, and the jobs of its first training operator."""

from __future__ import annotations

from placer.kube.expressions import Count, Number, has
from placer.kube.kinds.parts import ONE, POD, Listing, Sites
from placer.kube.pod_spec_paths import Contents, GangSize, Pods, PodSpecPath

_POLICY = "/spec.runPolicy.schedulingPolicy"


def _roles(key: str, *main: str, default: Count = 1) -> Sites:
    role = f"spec.{key}ReplicaSpecs.*"
    replicas = Number(f"/{role}.replicas", default)
    # Gang scheduling is a setting of the operator. A policy is the only sign of it in a job.
    gang = GangSize(has(_POLICY), total=Number(f"{_POLICY}.minAvailable"), share=replicas)
    pods = Pods(count=replicas, gang=gang, given_labels={"training.kubeflow.org/job-name": "{name}"})
    return (PodSpecPath(f"{role}.template.spec", contents=Contents(main=main), pods=pods),)


KINDS: Listing = {
    "kubeflow.org/PyTorchJob": _roles("pytorch", "pytorch"),
    "kubeflow.org/TFJob": _roles("tf", "tensorflow"),
    # The default differs between its roles, and between the two operators that serve it.
    "kubeflow.org/MPIJob": _roles("mpi", default=None),
    "kubeflow.org/XGBoostJob": _roles("xgb", "xgboost"),
    "kubeflow.org/PaddleJob": _roles("paddle", "paddle"),
    "kubeflow.org/JAXJob": _roles("jax", "jax"),
    "kubeflow.org/Notebook": (PodSpecPath(POD, pods=ONE),),
}
