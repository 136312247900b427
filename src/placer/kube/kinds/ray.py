"""KubeRay's clusters, and the kinds that hold one."""

from __future__ import annotations

from msgspec.structs import replace

from placer.kube.expressions import Copy, If, Is, Number, both, has, lacks, least, most, times
from placer.kube.kinds.parts import ONE, Listing, Sites, out_of_reach
from placer.kube.pod_spec_paths import FIRST, Contents, Fields, Pods, PodSpecPath, Role

_RAY = Contents(main=(FIRST,))
_SUBMITTER_RESOURCES = {"requests": {"cpu": "500m", "memory": "200Mi"}, "limits": {"cpu": "1", "memory": "1Gi"}}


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
        PodSpecPath(f"{spec}.headGroupSpec.template.spec", component="head", contents=_RAY, pods=head),
        PodSpecPath(f"{group}.template.spec", component="worker", contents=_RAY, pods=workers),
    )


def _job(spec: str) -> Sites:
    """A cluster and the pod that submits to it."""
    by_default = both(lacks(f"/{spec}.submitterPodTemplate"), Is(f"/{spec}.submissionMode", ("", "K8sJobMode")))
    head_image = f"/{spec}.rayClusterSpec.headGroupSpec.template.spec.containers[*].image"
    submitter = PodSpecPath(
        f"{spec}.submitterPodTemplate.spec", component="submitter", role=Role.HELPER, contents=_RAY, pods=ONE
    )
    # A template replaces the default pod as a whole, so a new one spells that pod out.
    container = {"name": "ray-job-submitter", "image": Copy(head_image), "resources": _SUBMITTER_RESOURCES}
    default = replace(
        submitter,
        requires=spec,
        when=both(by_default, has(head_image)),
        fields=Fields(stub={"restartPolicy": "Never", "containers": [container]}),
        contents=replace(_RAY, images=(head_image,), default_resources=_SUBMITTER_RESOURCES),
        caution="the new submitterPodTemplate has a copy of the head's image; change the two together",
    )
    advice = "the default submitter runs the image of a cluster that is elsewhere; add a whole submitterPodTemplate"
    return (
        *_cluster(f"{spec}.rayClusterSpec"),
        submitter,
        default,
        out_of_reach(spec, "submitter", when=both(by_default, lacks(head_image)), advice=advice, count=1),
    )


KINDS: Listing = {
    "ray.io/RayCluster": _cluster("spec"),
    "ray.io/RayJob": _job("spec"),
    "ray.io/RayCronJob": _job("spec.jobTemplate"),
    "ray.io/RayService": _cluster("spec.rayClusterConfig"),
}
