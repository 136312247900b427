"""What the descriptions of several kinds have in common."""

from __future__ import annotations

from collections.abc import Mapping

from placer.kube.formulas import Count, Is, Number, Test, has, least
from placer.kube.sites import FIELDS, Contents, Fields, Inheritance, Pods, Site

Sites = tuple[Site, ...]
Listing = Mapping[str, Sites]
"""Sites by `group/Kind`. Kinds of one group that are alike share a key, with spaces between them."""

POD = "spec.template.spec"
JOB = "template.spec.template.spec"

SETS_A_FIELD = has(*FIELDS)
PARTIAL = Inheritance(partial=True)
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


def out_of_reach(path: str, component: str, *, when: Test, advice: str, count: Count = None) -> Site:
    """Return a pod that cannot be placed from this object."""
    return Site(
        path,
        when=when,
        component=component,
        fields=Fields(None, None, None),
        inheritance=PARTIAL,
        contents=no_containers(),
        pods=Pods(count=count),
        obstacle=advice,
    )
