"""NVIDIA's NIM operator."""

from __future__ import annotations

from typing import Any

from msgspec.structs import replace

from placer.kube.expressions import Number, Position, Test, has, times
from placer.kube.kinds.parts import Listing, Sites, no_containers
from placer.kube.paths import as_map
from placer.kube.pod_spec_paths import Contents, Fields, Pods, PodSpecPath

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
    "apps.nvidia.com/NIMService": _service("spec"),
    "apps.nvidia.com/NIMPipeline": _service("spec.services[*].spec", has("/spec.services[*].enabled")),
    "apps.nvidia.com/NIMCache": (_CACHE,),
}
