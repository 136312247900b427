"""A pod that asks for no accelerator, and can take room on nodes that have them."""

from __future__ import annotations

from collections.abc import Iterator, Sequence

from placer.checks.fixes import Fix, Repair
from placer.checks.model import Problem, Scene, Subject
from placer.kube.accelerators import accelerators, is_accelerator
from placer.kube.affinity import Requirement
from placer.kube.labels import POOL_NAME_KEYS, is_distinctive
from placer.kube.needs import own_tolerations
from placer.kube.sites import TOLERATIONS, Layer
from placer.kube.taints import Fit
from placer.profile.accelerators import names_a_device, offered
from placer.scheduler.filters import Filter, Verdict
from placer.scheduler.targets import NodeGroup, Target


def check(subject: Subject, scene: Scene) -> Iterator[Problem]:
    """Name the first such pool, if the pod can run on nodes without accelerators too."""
    workload = subject.workload
    if workload.is_daemon or workload.layer is not Layer.POD or subject.needs.node_name:
        return
    costly = [scene.targets[name] for name in scene.with_accelerators if _is_open(subject.verdicts.get(name))]
    if not costly or accelerators(workload):
        return
    plain = [name for name, verdict in subject.verdicts.items() if _would_do(verdict, scene.targets[name])]
    if plain:
        where = "some nodes that have them" if costly[0].name in plain else f"{costly[0].name}, which has them"
        message = f"it asks for no accelerator, but can land on {where}, though {plain[0]} has nodes that would do"
        advice = "taint the accelerator nodes, or send it to another pool"
        yield Problem(workload.route, message, advice, fixes=_fixes(subject, costly, scene))


def _is_open(verdict: Verdict | None) -> bool:
    return verdict is not None and all(
        each.fit is Fit.UNKNOWN and each.filter is Filter.RESOURCE for each in verdict.reasons
    )


def _would_do(verdict: Verdict, target: Target) -> bool:
    if not _is_open(verdict):
        return False
    if isinstance(target, NodeGroup) and not any(names_a_device(taint.key) for taint in target.taints):
        return not all(
            any(is_accelerator(key) and has for key, has in each.capacity.items()) for each in target.members
        )
    return not offered(target)


def _fixes(subject: Subject, costly: Sequence[Target], scene: Scene) -> Iterator[Fix]:
    """Try to take its tolerations of their taints away, and then to keep it off by a label."""
    taints = [taint for target in costly for taint in target.taints if taint.blocks]
    route, repair = subject.route_to(TOLERATIONS), Repair(subject.workload)
    for index, own in reversed(list(enumerate(own_tolerations(subject.workload)))):
        if own.key and any(own.tolerates(taint) is Fit.FITS for taint in taints):
            repair.remove((*route, index), f"remove its toleration of {own}")
    yield repair.fix()
    for key in sorted(scene.labels):
        values = {value for target in costly for value in target.values(key) or (None,)}
        if (is_distinctive(key) or key in POOL_NAME_KEYS) and None not in values:
            yield Repair(subject.workload).require((Requirement(key, "NotIn", tuple(sorted(map(str, values)))),)).fix()
