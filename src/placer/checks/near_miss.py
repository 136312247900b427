"""A toleration or label that differs from a real one by case or a typo."""

from __future__ import annotations

from collections.abc import Iterator

from placer.checks.model import Problem, Scene, Subject
from placer.checks.unknown_label import label_requirements
from placer.diagnostics.spelling import meant
from placer.kube import labels
from placer.kube.pods import own_tolerations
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
    for route, each in label_requirements(subject):
        if right := meant(each.key, {*scene.labels, *_ALWAYS_REAL}):
            yield Problem(
                route, f"no node has the label {each.key}, but {right} exists", f"change it to {inline(right)}"
            )
            continue
        real = scene.labels.get(each.key, set()) | _ALWAYS_REAL.get(each.key, set())
        for value in (value for value in each.values if value not in real):
            right = meant(value, real)
            # A cloud's values are alike by design: m5.large and m5.xlarge are both real.
            if right and (
                labels.is_distinctive(each.key)
                or each.key in (labels.OS, *labels.POOL_NAME_KEYS)
                or right.lower() == value.lower()
            ):
                message = f"no node has {each.key}={value}, but {each.key}={right} exists"
                yield Problem(route, message, f"change the value to {inline(right)}")
    for index, toleration in enumerate(own_tolerations(subject.workload)):
        route = (*subject.route_to(TOLERATIONS), index)
        values = {taint.value for taint in scene.taints if taint.key == toleration.key}
        if right := meant(toleration.key, {taint.key for taint in scene.taints}):
            message = f"it tolerates {toleration.key}, but the taint is {right}"
            yield Problem((*route, "key"), message, f"change the key to {inline(right)}")
        elif toleration.operator == "Equal" and (right := meant(toleration.value, filter(None, values))):
            message = f"it tolerates {toleration.key}={toleration.value}, but the taint's value is {right}"
            yield Problem((*route, "value"), message, f"change the value to {inline(right)}")
