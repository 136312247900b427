"""A pod that can land on an architecture that its image lacks."""

from __future__ import annotations

from collections.abc import Iterator

from placer.checks import fixes
from placer.checks.model import Problem, Scene, Subject
from placer.kube.labels import ARCH
from placer.scheduler import platforms


def check(subject: Subject, scene: Scene) -> Iterator[Problem]:
    """Report each image once, by what the lock says of it."""
    workload = subject.workload
    found = list(platforms.mismatches(workload, scene.facts, scene.targets.values()))
    if not found:
        return
    images = platforms.image_architectures(workload, scene.facts, platforms.system_on(workload, scene.targets.values()))
    common = platforms.shared([has for has in images.values() if has is not None])
    fix = "use images that share an architecture"
    if common:
        fix = (
            "\n".join(fixes.select(workload, {ARCH: common[0]}))
            + "\nor give its rule `architectures: any` and run `placer apply`"
        )
    for image in dict.fromkeys(each.image for each in found):
        yield Problem(workload.image_route(image), str(next(each for each in found if each.image == image)), fix)
