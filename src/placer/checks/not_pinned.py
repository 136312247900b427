"""A pod that may use a dedicated pool but is not kept to it."""

from __future__ import annotations

from collections.abc import Iterator

from placer.checks.fixes import Repair
from placer.checks.model import Problem, Scene, Subject
from placer.kube.labels import POOL_NAME_KEYS, is_distinctive
from placer.kube.needs import own_tolerations
from placer.kube.sites import TOLERATIONS
from placer.kube.taints import Fit
from placer.plan.planner import Status
from placer.profile.model import REQUIRE
from placer.scheduler.filters import Filter, Verdict
from placer.scheduler.targets import Target


def _is_open(verdict: Verdict) -> bool:
    # Undeclared capacity is no reason to think that a pod stays away, unless it needs a device.
    return all(
        each.fit is Fit.UNKNOWN and each.filter is Filter.RESOURCE and "/" not in each.key for each in verdict.reasons
    )


def check(subject: Subject, scene: Scene) -> Iterator[Problem]:
    """Report the first pool whose own taint the pod names, if it can run elsewhere too."""
    workload, placement = subject.workload, subject.placement
    if workload.is_daemon or subject.needs.node_name:
        return
    if placement and placement.choice.pools:
        choice = placement.choice
        if choice.mode != REQUIRE or (len(choice.pools) > 1 and placement.status is Status.UNCHANGED):
            return
    named = [each for each in own_tolerations(workload) if each.key]
    reachable = [scene.targets[name] for name, verdict in subject.verdicts.items() if named and _is_open(verdict)]

    def tolerated_keys(nodes: Target) -> list[str]:
        dedicating = (taint for taint in nodes.taints if taint.blocks and not taint.caution)
        return [taint.key for taint in dedicating if any(each.tolerates(taint) is Fit.FITS for each in named)]

    # A taint that every pool has dedicates none of them.
    everywhere = {key for nodes in reachable for key in tolerated_keys(nodes)}
    everywhere = {key for key in everywhere if all(key in tolerated_keys(nodes) for nodes in scene.targets.values())}
    dedicated = [nodes for nodes in reachable if set(tolerated_keys(nodes)) - everywhere]
    elsewhere = [nodes for nodes in reachable if nodes not in dedicated]
    if not (dedicated and elsewhere):
        return
    pool = dedicated[0]
    key = next(key for key in tolerated_keys(pool) if key not in everywhere)
    others = ", ".join(each.name for each in elsewhere[:5])
    message = f"it tolerates {key}, the taint of {pool.name}, but can land on {others} too"
    advice = f"give {pool.name} a label of its own, and select it"
    labels = _telling_label(pool, elsewhere)
    fixes = [Repair(workload).select(labels).fix()] if labels else []
    yield Problem(subject.route_to(TOLERATIONS), message, advice, fixes=fixes)


def _telling_label(pool: Target, others: list[Target]) -> dict[str, str]:
    for key in sorted(pool.labels, key=lambda key: not (key in POOL_NAME_KEYS or is_distinctive(key))):
        value, *more = pool.labels[key]
        if value is not None and not more and all(value not in nodes.labels.get(key, ()) for nodes in others):
            return {key: value}
    return {}
