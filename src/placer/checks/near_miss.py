"""A toleration or label that differs from a real one by case or a typo."""

from __future__ import annotations

from collections.abc import Iterator

from placer.checks.fixes import Repair
from placer.checks.model import Problem, Scene, Subject
from placer.checks.unknown_label import label_requirements
from placer.diagnostics.locations import Route
from placer.diagnostics.spelling import meant
from placer.kube import labels
from placer.kube.needs import own_tolerations
from placer.kube.sites import TOLERATIONS
from placer.yamltext.render import inline

_ALWAYS_REAL = {
    labels.OS: {"linux", "windows"},
    labels.ARCH: {"amd64", "arm64"},
    "kubernetes.io/hostname": set(),
    "topology.kubernetes.io/zone": set(),
    "node.kubernetes.io/instance-type": set(),
}


def check(subject: Subject, scene: Scene) -> Iterator[Problem]:
    """Compare keys first, and values only under a real key."""
    yield from _labels(subject, scene)
    yield from _tolerations(subject, scene)


def _problem(route: Route, message: str, repair: Repair, words: str) -> Problem:
    return Problem(route, message, words, fixes=[repair.fix(words=words)])


def _labels(subject: Subject, scene: Scene) -> Iterator[Problem]:
    for route, each in label_requirements(subject):
        in_selector = route[-1] == each.key
        if right := meant(each.key, {*scene.labels, *_ALWAYS_REAL}):
            repair = Repair(subject.workload)
            if in_selector:
                repair.move(route, (*route[:-1], right))
            else:
                repair.put((*route, "key"), right)
            message = f"no node has the label {each.key}, but {right} exists"
            yield _problem(route, message, repair, f"change it to {inline(right)}")
            continue
        real = scene.labels.get(each.key, set()) | _ALWAYS_REAL.get(each.key, set())
        # A cloud's values are alike by design: m5.large and m5.xlarge are both real.
        is_own = labels.is_distinctive(each.key) or each.key in (labels.OS, *labels.POOL_NAME_KEYS)
        for index, value in enumerate(each.values):
            right = None if value in real else meant(value, real)
            if right and (is_own or right.lower() == value.lower()):
                repair = Repair(subject.workload).put(route if in_selector else (*route, "values", index), right)
                message = f"no node has {each.key}={value}, but {each.key}={right} exists"
                yield _problem(route, message, repair, f"change the value to {inline(right)}")


def _tolerations(subject: Subject, scene: Scene) -> Iterator[Problem]:
    for index, toleration in enumerate(own_tolerations(subject.workload)):
        values = {taint.value for taint in scene.taints if taint.key == toleration.key}
        if right := meant(toleration.key, {taint.key for taint in scene.taints}):
            part, message = "key", f"it tolerates {toleration.key}, but the taint is {right}"
        elif toleration.operator == "Equal" and (right := meant(toleration.value, filter(None, values))):
            part, message = (
                "value",
                f"it tolerates {toleration.key}={toleration.value}, but the taint's value is {right}",
            )
        else:
            continue
        route = (*subject.route_to(TOLERATIONS), index, part)
        yield _problem(
            route, message, Repair(subject.workload).put(route, right), f"change the {part} to {inline(right)}"
        )
