"""What the descriptions of several kinds have in common."""

from __future__ import annotations

import re
from collections.abc import Mapping, Sequence
from typing import Any

from placer.core.errors import FieldError
from placer.kube.expressions import Count, Is, Number, Test, has, least
from placer.kube.objects import Context, identify
from placer.kube.paths import as_text
from placer.kube.pod_spec_paths import AFFINITY, FIELDS, SELECTOR, Contents, Fields, Inheritance, Pods, PodSpecPath
from placer.kube.workloads import Workload, workloads

Sites = tuple[PodSpecPath, ...]
Listing = Mapping[str, Sites]
"""Sites by `group/Kind`. Kinds of one group that are alike share a key, with spaces between them."""

POD = "spec.template.spec"
JOB = "template.spec.template.spec"

SETS_A_FIELD = has(*FIELDS)
PARTIAL = Inheritance(partial=True)
OVER_RUNTIME = Inheritance(merged=(SELECTOR, AFFINITY), partial=True)
"""A strategic merge over another object's template: maps add up, and a list of tolerations replaces."""
REPLICAS = Pods(count=Number("/spec.replicas", 1))
ONE = Pods(count=1)
NONE = Pods(count=0)
"""A template makes no pods until another object refers to it."""

OPERATED = Contents(resources="resources", images=("image",), supplied=True)
"""The main container's image and resources are beside the scheduling fields, and sidecars are listed."""


def no_containers(*, resources: str | None = None, images: tuple[str, ...] = (), sized: Test = True) -> Contents:
    """Return the contents of a pod whose containers are all its operator's."""
    return Contents(containers=(), init_containers=(), supplied=True, resources=resources, images=images, sized=sized)


def under(*paths: str) -> dict[str, tuple[str, ...]]:
    """Return the `sources` of a site below some pod specs, nearest first."""
    return {field: tuple(f"/{path}.{field}" for path in paths) for field in FIELDS}


def in_mode(mode: str) -> Test:
    """Test the object's `spec.mode`."""
    return Is("/spec.mode", (mode,))


def job_size(spec: str) -> Count:
    """Return how many pods the Job with this spec runs at once."""
    parallelism = Number(f"/{spec}.parallelism", 1)
    return least(parallelism, Number(f"/{spec}.completions", parallelism))


def out_of_reach(path: str, component: str, *, when: Test, advice: str, count: Count = None) -> PodSpecPath:
    """Return a pod that cannot be placed from this object."""
    return PodSpecPath(
        path,
        when=when,
        component=component,
        fields=Fields(None, None, None),
        inheritance=PARTIAL,
        contents=no_containers(),
        pods=Pods(count=count),
        obstacle=advice,
    )


def referred(
    workload: Workload, context: Context, kind: str, name: Any, *, is_namespaced: bool = True
) -> dict[str, Any] | None:
    """Return the object of a kind, of the workload's own group, that it names."""
    identity = workload.identity
    namespace = identity.namespace if is_namespaced else ""
    return context.find(identity.group, kind, namespace, as_text(name)) if as_text(name) else None


def templates_of(data: dict[str, Any] | None, kind: Sequence[PodSpecPath]) -> list[Workload]:
    """Return the templates of an object that a workload refers to. A broken one is reported where it stands."""
    try:
        return list(workloads(data, identify(data), kind)) if data else []
    except FieldError:
        return []


def jvm_bytes(value: Any, unit: str) -> int | None:
    """Read a size such as 512m or 2g, which counts in powers of 1024. `unit` is that of a bare number."""
    found = re.fullmatch(r"([0-9]{1,18}) *(?:([kmgtp])i?b?|(b))?", as_text(value).strip().lower())
    return int(found[1]) * 1024 ** "bkmgtp".index(found[2] or found[3] or unit) if found else None
