"""KubeRay's clusters, and the kinds that hold one."""

from __future__ import annotations

from placer.kube.formulas import (
    If,
    Is,
    Number,
    both,
    has,
    lacks,
    least,
    most,
    times,
)
from placer.kube.kinds.parts import (
    ONE,
    Listing,
    Sites,
    out_of_reach,
)
from placer.kube.sites import (
    FIRST,
    Contents,
    Pods,
    Role,
    Site,
)

_RAY = Contents(main=(FIRST,))


def _cluster(spec: str) -> Sites:
    group = f"{spec}.workerGroupSpecs[*]"
    wanted = most(Number(f"/{group}.replicas", 0), Number(f"/{group}.minReplicas", 0))
    pods = times(least(wanted, Number(f"/{group}.maxReplicas", wanted)), Number(f"/{group}.numOfHosts", 1))
    head = Pods(count=1, given_labels={"ray.io/node-type": "head", "ray.io/group": "headgroup"})
    workers = Pods(
        count=If(has(f"/{group}.suspend"), 0, pods),
        given_labels={"ray.io/node-type": "worker", "ray.io/group": "{component}"},
    )
    return (
        Site(f"{spec}.headGroupSpec.template.spec", component="head", contents=_RAY, pods=head),
        Site(f"{group}.template.spec", component="worker", contents=_RAY, pods=workers),
    )


def _job(spec: str) -> Sites:
    """A cluster and the pod that submits to it."""
    by_default = both(lacks("submitterPodTemplate"), Is("submissionMode", ("", "K8sJobMode")))
    advice = (
        "the default submitter pod takes no tolerations or selector from the head; add a whole submitterPodTemplate"
    )
    return (
        *_cluster(f"{spec}.rayClusterSpec"),
        Site(f"{spec}.submitterPodTemplate.spec", component="submitter", role=Role.HELPER, contents=_RAY, pods=ONE),
        out_of_reach(spec, "submitter", when=by_default, advice=advice, count=1),
    )


KINDS: Listing = {
    "ray.io/RayCluster": _cluster("spec"),
    "ray.io/RayJob": _job("spec"),
    "ray.io/RayCronJob": _job("spec.jobTemplate"),
    "ray.io/RayService": _cluster("spec.rayClusterConfig"),
}
