"""Kinds that keep replicas of a server running."""

from __future__ import annotations

from typing import Any

from msgspec.structs import replace

from placer.kube.expressions import Count, If, Number, Position, Test, has, most, plus, present, times
from placer.kube.kinds.parts import POD, REPLICAS, Listing, Sites, no_containers
from placer.kube.paths import as_map
from placer.kube.pod_spec_paths import Contents, Fields, Pods, PodSpecPath


# Knative Serving.
def _scale(name: str, default: Count) -> Count:
    return Number("/spec.template.metadata.annotations", default, key=f"autoscaling.knative.dev/{name}")


_REVISION = PodSpecPath(
    POD,
    contents=Contents(main=("user-container",)),
    pods=Pods(
        count=most(_scale("min-scale", _scale("minScale", 0)), _scale("initial-scale", _scale("initialScale", 1)))
    ),
    caution="Knative refuses these fields unless config-features enables "
    "kubernetes.podspec-nodeselector, -tolerations and -affinity; a named revision needs a new name",
)

# LeaderWorkerSet.
_GROUP = "spec.leaderWorkerTemplate"
_SET_LABELS = {"leaderworkerset.sigs.k8s.io/name": "{name}"}
# The size counts the leader, which is made from the workers' template unless it has its own.
_WORKERS = plus(Number(f"/{_GROUP}.size", 1), If(present(f"/{_GROUP}.leaderTemplate"), -1, 0))

# NVIDIA's NIM operator.
_GPU = "nvidia.com/gpu"


def _given_gpu(at: Position) -> dict[str, Any]:
    """A service that asks for no GPU is given as many as its model's profile needs, which is at least one."""
    if at.get("draResources") or any(_GPU in as_map(at.get(f"resources.{side}")) for side in ("requests", "limits")):
        return {}
    return {"limits": {_GPU: at.get("multiNode.parallelism.tensor") or 1}}


def _service(path: str, when: Test = True) -> Sites:
    contents = Contents(
        containers=("sidecarContainers[*]",),
        supplied=True,
        resources="resources",
        reader=_given_gpu,
        claims=("draResources[*]",),
    )
    count = times(Number("replicas", 1), Number("multiNode.parallelism.pipeline", 1))
    return (PodSpecPath(path, when=when, contents=contents, pods=Pods(count=count, labels="labels")),)


def _cache_size(at: Position) -> dict[str, Any]:
    return {"requests": as_map(at.get("resources"))}


_CACHE = PodSpecPath(
    "spec",
    fields=Fields(affinity=None),
    contents=replace(no_containers(sized=False), reader=_cache_size),
    pods=Pods(count=1, stateful=True),
    caution="a nodeSelector takes the place of the operator's default, which is the nodes with an NVIDIA card",
)

KINDS: Listing = {
    "serving.knative.dev/Service Configuration": (_REVISION,),
    "apps.kruise.io/CloneSet StatefulSet": (PodSpecPath(POD, pods=REPLICAS),),
    "apps.kruise.io/DaemonSet": (PodSpecPath(POD, pods=Pods(daemon=True)),),
    "leaderworkerset.x-k8s.io/LeaderWorkerSet": (
        PodSpecPath(
            f"{_GROUP}.leaderTemplate.spec",
            component="leader",
            pods=Pods(count=REPLICAS.count, given_labels=_SET_LABELS),
        ),
        PodSpecPath(
            f"{_GROUP}.workerTemplate.spec",
            component="worker",
            pods=Pods(count=times(REPLICAS.count, _WORKERS), given_labels=_SET_LABELS),
        ),
    ),
    "apps.nvidia.com/NIMService": _service("spec"),
    "apps.nvidia.com/NIMPipeline": _service("spec.services[*].spec", has("/spec.services[*].enabled")),
    "apps.nvidia.com/NIMCache": (_CACHE,),
}
