"""A workload of which one pod fits, but not all of its replicas or its gang, even on the empty cluster."""

from __future__ import annotations

from collections.abc import Iterator
from typing import TYPE_CHECKING
from weakref import WeakKeyDictionary

from placer.checks.model import Problem, Scene
from placer.inventory.entries import Entry
from placer.kube.labels import HOSTNAME
from placer.kube.parameters import has_parameters
from placer.kube.pods import Pod
from placer.kube.policies import queue_name
from placer.kube.quantities import UNIT
from placer.kube.taints import Fit
from placer.kube.workloads import Workload
from placer.scheduler.targets import NodeGroup

if TYPE_CHECKING:
    from placer.simulation.alone import EmptyCluster

_clusters: WeakKeyDictionary[Scene, EmptyCluster] = WeakKeyDictionary()


def check(entry: Entry, scene: Scene) -> Iterator[Problem]:
    """Simulate an object alone, unless it plainly has room."""
    if entry.omission or not (scene.groups or _has_bounds(scene)):
        return
    workloads = [each for each in entry.workloads if each.replicas and each.stands_alone(entry.workloads)]
    pods = sum(each.replicas or 0 for each in workloads)
    if all(_has_room(each, pods, scene) for each in workloads) or any(
        _is_left_to_others(each, scene) for each in workloads
    ):
        return
    said = set()
    for workload, outcome in _empty_cluster(scene).shortfalls(entry):
        first = outcome.reasons[0]
        if first not in said:
            said.add(first)
            running = f"only {outcome.scheduled:,}" if outcome.scheduled else "none"
            headline = f"{running} of its {outcome.replicas:,} pods can run, even on the empty cluster"
            yield Problem(workload.route, "\n".join([headline, *(each.message for each in outcome.reasons)]), first.fix)


def _has_bounds(scene: Scene) -> bool:
    return any(pool.supply.max_nodes is not None or pool.supply.limits for pool in scene.profile.pools.values())


def _has_room(workload: Workload, pods: int, scene: Scene) -> bool:
    """Whether an object's pods can each have a node or all share one, and nothing asks for more than that."""
    pod = Pod.of(workload)
    if any(each.is_required for each in pod.spread) or queue_name(workload):
        return False
    if pods == 1:
        return True
    if any(each.topology_key != HOSTNAME for each in pod.anti_affinity):
        return False
    fitting = (scene.targets[name] for name in scene.judge.verdicts(workload).names(Fit.FITS))
    groups = [each for each in fitting if isinstance(each, NodeGroup)]
    if sum(len(each.members) for each in groups) >= pods:
        return True
    if pods != workload.replicas or pod.ports or pod.anti_affinity or scene.admission.affects(workload):
        return False
    together = [(name, amount * pods) for name, amount in (*pod.needs.requests, ("pods", UNIT))]
    return any(
        all(node.capacity.get(name, 0) >= amount for node in each.members for name, amount in together)
        for each in groups
    )


def _is_left_to_others(workload: Workload, scene: Scene) -> bool:
    """Whether not even one pod runs, which other checks report, or too little is known to tell."""
    if has_parameters(workload) or workload.obstacle or scene.admission.admit(workload).refusals:
        return True
    return scene.judge.verdicts(workload).fit is Fit.BLOCKED


def _empty_cluster(scene: Scene) -> EmptyCluster:
    # The simulation is slow to import, and most runs never need it.
    from placer.simulation.alone import EmptyCluster

    if scene not in _clusters:
        _clusters[scene] = EmptyCluster(scene.groups, scene.profile, scene.inventory, scene.inventory.namespace)
    return _clusters[scene]
