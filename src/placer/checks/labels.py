"""Checks of labels and taints that no node is known to have."""

from __future__ import annotations

from collections.abc import Iterator

from placer.checks.fixes import Repair
from placer.checks.framework import CheckContext, CheckedWorkload, Problem, workload_check
from placer.core.findings import Severity
from placer.core.locations import Route
from placer.core.words import meant
from placer.kube import labels
from placer.kube.labels import is_custom, key_problem
from placer.kube.pod_info import own_tolerations
from placer.kube.pod_spec_paths import AFFINITY, SELECTOR, TOLERATIONS
from placer.scheduler.plugins.node_affinity import label_requirements
from placer.yamltext.render import inline

_ALWAYS_REAL = {
    labels.OS: {"linux", "windows"},
    labels.ARCH: {"amd64", "arm64"},
    "kubernetes.io/hostname": set(),
    "topology.kubernetes.io/zone": set(),
    "node.kubernetes.io/instance-type": set(),
}


@workload_check("unknown-label", Severity.WARNING, "It selects on a custom label that no pool declares.")
def unknown_label(subject: CheckedWorkload, context: CheckContext) -> Iterator[Problem]:
    """Report each such label once. A likely typo is left to `near-miss`."""
    seen = set()
    for route, each in label_requirements(subject.workload) if subject.verdicts else ():
        key = each.key
        needs_it = each.operator not in ("NotIn", "DoesNotExist") and is_custom(key) and not key_problem(key)
        if needs_it and key not in seen and key not in context.labels and not meant(key, context.labels):
            seen.add(key)
            if not context.nodes:
                fix = "if nodes have it, add it to their pool's `otherLabels`; if not, remove it"
                yield Problem(route, f"it selects on {key}, which no pool declares", fix)
            elif subject.workload.is_daemon:
                yield Problem(route, f"it selects on {key}, which no node has", "label the nodes that should run it")
            else:
                words, field = "label some nodes with it, or remove it", SELECTOR if route[-1] == key else AFFINITY
                fix_by_removal = Repair(subject.workload).drop_label(field, key).fix(words=words)
                yield Problem(route, f"it selects on {key}, which no node has", words, fixes=[fix_by_removal])


@workload_check("near-miss", Severity.WARNING, "A toleration or label differs from a real one by case or a typo.")
def near_miss(subject: CheckedWorkload, context: CheckContext) -> Iterator[Problem]:
    """Compare keys first, and values only under a real key."""
    yield from _labels(subject, context)
    yield from _tolerations(subject, context)


def _problem(route: Route, message: str, repair: Repair, words: str) -> Problem:
    return Problem(route, message, words, fixes=[repair.fix(words=words)])


def _labels(subject: CheckedWorkload, context: CheckContext) -> Iterator[Problem]:
    for route, each in label_requirements(subject.workload):
        in_selector = route[-1] == each.key
        if right := meant(each.key, {*context.labels, *_ALWAYS_REAL}):
            repair = Repair(subject.workload)
            if in_selector:
                repair.move(route, (*route[:-1], right))
            else:
                repair.put((*route, "key"), right)
            message = f"no node has the label {each.key}, but {right} exists"
            yield _problem(route, message, repair, f"change it to {inline(right)}")
            continue
        real = context.labels.get(each.key, set()) | _ALWAYS_REAL.get(each.key, set())
        # A cloud's values are alike by design: m5.large and m5.xlarge are both real.
        is_own = labels.is_distinctive(each.key) or each.key in (labels.OS, *labels.POOL_NAME_KEYS)
        for index, value in enumerate(each.values):
            right = None if value in real else meant(value, real)
            if right and (is_own or right.lower() == value.lower()):
                repair = Repair(subject.workload).put(route if in_selector else (*route, "values", index), right)
                message = f"no node has {each.key}={value}, but {each.key}={right} exists"
                yield _problem(route, message, repair, f"change the value to {inline(right)}")


def _tolerations(subject: CheckedWorkload, context: CheckContext) -> Iterator[Problem]:
    for index, toleration in enumerate(own_tolerations(subject.workload)):
        values = {taint.value for taint in context.taints if taint.key == toleration.key}
        if right := meant(toleration.key, {taint.key for taint in context.taints}):
            part, message = "key", f"it tolerates {toleration.key}, but the taint is {right}"
        elif toleration.operator == "Equal" and (right := meant(toleration.value, filter(None, values))):
            part = "value"
            message = f"it tolerates {toleration.key}={toleration.value}, but the taint's value is {right}"
        else:
            continue
        route = (*subject.route_to(TOLERATIONS), index, part)
        yield _problem(
            route, message, Repair(subject.workload).put(route, right), f"change the {part} to {inline(right)}"
        )
