"""A pod that can land on an architecture or an operating system that its image lacks."""

from __future__ import annotations

from collections.abc import Iterator, Sequence

from placer.checks.fixes import Fix, Repair
from placer.checks.model import Problem, Scene, Subject
from placer.kube.labels import ARCH, OS
from placer.kube.workloads import Workload
from placer.scheduler import platforms
from placer.scheduler.platforms import ImageFacts, Mismatch


def check(subject: Subject, scene: Scene) -> Iterator[Problem]:
    """Report each image once, by what the lock says of it."""
    workload = subject.workload
    if scene.facts is platforms.no_facts:
        return
    needs = scene.admission.admit(workload).needs
    found = list(platforms.mismatches(workload, scene.facts, scene.targets.values(), needs))
    for image in dict.fromkeys(each.image for each in found):
        message = str(next(each for each in found if each.image == image))
        advice = "use images that share a platform with the nodes that it may use"
        yield Problem(workload.image_route(image), message, advice, fixes=_fixes(workload, scene.facts, found))


def _fixes(workload: Workload, facts: ImageFacts, found: Sequence[Mismatch]) -> Iterator[Fix]:
    """Yield a selector for each platform that all the images have: only its OS, only its architecture, then both."""
    known = [facts(image) for image in workload.images()]
    built = [["/".join(each.split("/")[:2]) for each in own] for own in known if own is not None]
    common = [each.split("/") for each in sorted(set(platforms.shared(built)))]
    if any(not each.has for each in found):
        yield from (Repair(workload).select({OS: system}).fix() for system in dict(common))
    for _, architecture in common:
        fix = Repair(workload).select({ARCH: architecture}).fix()
        yield fix._replace(text=f"{fix.text}\nor give its rule `architectures: any` and run `placer apply`")
    yield from (Repair(workload).select({OS: system, ARCH: architecture}).fix() for system, architecture in common)
