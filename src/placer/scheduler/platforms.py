"""Which CPU architectures a pod's images run on, and which it could be scheduled onto."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Iterator, Sequence

from msgspec import Struct

from placer.kube.affinity import equalities
from placer.kube.labels import ARCH, ARCH_KEYS, OS
from placer.kube.pod_info import Constraints, NodeRequirements, operating_system
from placer.kube.taints import Fit
from placer.kube.workloads import Workload
from placer.pools.targets import NodeTemplate, Target
from placer.scheduler.filters import judge
from placer.scheduler.plugins.node_affinity import labels_fit

ImageFacts = Callable[[str], Iterable[str] | None]
"""Gives an image's platforms, such as `linux/arm/v7`, or None if they are not known."""


def no_facts(_: str) -> None:
    """Know nothing of any image."""


def image_architectures(workload: Workload, facts: ImageFacts, system: str) -> dict[str, list[str] | None]:
    """Return what each of a workload's images has for one operating system."""
    result: dict[str, list[str] | None] = {}
    for image in workload.images():
        platforms = facts(image)
        parts = [platform.split("/") for platform in platforms or ()]
        found = sorted({part[1] for part in parts if part[0] == system})
        result[image] = None if platforms is None else found
    return result


def shared(builds: Sequence[list[str]]) -> list[str]:
    """Return the architectures that are in every list."""
    return [each for each in builds[0] if all(each in has for has in builds)]


def system_on(workload: Workload, places: Iterable[Target]) -> str:
    """Return the OS that a pod will run under: its own choice, else its nodes', else Linux."""
    declared = {nodes.values(OS) for nodes in places}
    return operating_system(workload) or ("windows" if declared == {("windows",)} else "linux")


def on_architecture(constraints: Constraints, architecture: str) -> Constraints:
    """Return constraints narrowed to one architecture."""
    return constraints._replace(selector=constraints.selector + equalities({ARCH: architecture}))


def may_run(constraints: Constraints, architecture: str, nodes: Target) -> bool:
    """Whether the labels allow a pod onto nodes of one architecture in a set."""
    return labels_fit(on_architecture(constraints, architecture), nodes) is not Fit.BLOCKED


class Mismatch(Struct, frozen=True):
    """A pod can land on an architecture that one of its images lacks."""

    image: str
    has: list[str]
    architecture: str
    place: str
    system: str

    def __str__(self) -> str:
        place = f" in {self.place}" if self.place else ""
        if not self.has:
            return f"it can land on {self.system} nodes{place}, but {self.image} has no build for that OS"
        return f"it can land on {self.architecture} nodes{place}, but {self.image} has only {', '.join(self.has)}"


ANYWHERE = NodeTemplate(name="", labels={}, taints=(), capacity={})


def mismatches(
    workload: Workload, facts: ImageFacts, places: Iterable[Target], needs: NodeRequirements | None = None
) -> Iterator[Mismatch]:
    """Yield what could go wrong on architectures that the nodes, or the pod itself, name."""
    if facts is no_facts or all(facts(image) is None for image in workload.images()):
        return
    pod = needs or NodeRequirements.of(workload)
    for nodes in list(places) or [ANYWHERE]:
        if judge(pod, nodes).fit is Fit.BLOCKED:
            continue
        system = system_on(workload, [nodes])
        images = image_architectures(workload, facts, system)
        for architecture in nodes.values(ARCH) or pod.constraints.allowed(ARCH_KEYS) or ():
            if architecture and may_run(pod.constraints, architecture, nodes):
                for image, has in images.items():
                    if has is not None and architecture not in has:
                        yield Mismatch(image, has, architecture, nodes.name, system)
