"""Whether one object's pods could all run if they had the cluster to themselves."""

from __future__ import annotations

from collections import Counter
from collections.abc import Sequence

from msgspec import Struct
from msgspec.structs import replace

from placer.cluster import Cluster
from placer.core.edits import Remove, applied
from placer.core.locations import Location, Route
from placer.inventory.workload_objects import WorkloadObject
from placer.kube.labels import HOSTNAME
from placer.kube.nodes import Node
from placer.kube.objects import Context, Object
from placer.kube.paths import get
from placer.kube.pod_spec_paths import AFFINITY
from placer.kube.workloads import Workload
from placer.pools.targets import NodeGroup
from placer.profile.model import Profile
from placer.scheduler.cluster_state import ClusterState
from placer.scheduler.possible_pools import PossiblePools
from placer.scheduler.scalable_pools import scalable_pools
from placer.scheduler.scheduler import NodeSet, Scheduler
from placer.simulation.controllers import Ledger
from placer.simulation.new_pods import Creator
from placer.simulation.observations import Observations
from placer.simulation.proofs import outcomes, prove
from placer.simulation.results import Outcome
from placer.simulation.rollout_builder import RolloutBuilder
from placer.simulation.upgrades import Upgrades

_ABOUT_VOLUMES = ("PersistentVolumeClaim", "PersistentVolume", "StorageClass", "CSINode")
_ABOUT_OTHER_PODS = (*_ABOUT_VOLUMES, "ResourceQuota", "PodGroup")


class _Unshared(Struct, frozen=True):
    """Hides the objects whose effect depends on what else runs."""

    context: Context

    def all(self, group: str, kind: str) -> Sequence[Object]:
        return () if kind in _ABOUT_OTHER_PODS else self.context.all(group, kind)

    def find(self, group: str, kind: str, namespace: str, name: str) -> Object | None:
        return None if kind in _ABOUT_OTHER_PODS else self.context.find(group, kind, namespace, name)

    def saved(self, group: str, kind: str) -> Sequence[Object]:
        return () if kind in _ABOUT_OTHER_PODS else self.context.saved(group, kind)

    def listed(self, group: str, kind: str) -> bool:
        return kind not in _ABOUT_OTHER_PODS and self.context.listed(group, kind)

    def where(self, data: Object, route: Route = ()) -> Location:
        return self.context.where(data, route)


def _unattracted(workload: Workload) -> Workload:
    """Drop a pod's affinity, since the pods that it wants to be near are not on an empty cluster."""
    route = (*(workload.field_route(AFFINITY) or ()), "podAffinity")
    return workload.within(applied(workload.obj, [Remove(route)])) if get(workload.obj, route) else workload


class EmptyCluster:
    """Some nodes, or a profile's pools, with no pod on them."""

    def __init__(self, groups: Sequence[NodeGroup], profile: Profile, context: Context, namespace: str) -> None:
        self._groups = groups
        self._nodes = [node for group in groups for node in group.members]
        cluster = replace(Cluster.of(context.all("karpenter.sh", "NodePool")), nodes=self._nodes)
        self._cluster_state = ClusterState(cluster, profile, _Unshared(context), namespace)
        self._pools = scalable_pools(profile, cluster, context)
        self._possible = PossiblePools(context, self._nodes, cluster.pools(profile, context), self._pools)
        self._samples: dict[tuple[frozenset[str], int], list[Node]] = {}

    def shortfalls(self, entry: WorkloadObject) -> list[tuple[Workload, Outcome]]:
        """Return the workloads of an object that are certain to lack pods."""
        creator = Creator(self._cluster_state)
        alone = replace(entry, workloads=list(map(_unattracted, entry.workloads)))
        upgrades = Upgrades(self._cluster_state, [alone], (), (), None)
        planned = RolloutBuilder(creator, ()).plan(upgrades.steps[:1])
        upgrades.arrange([*planned, *([] for _ in upgrades.steps[1:])], {})
        tasks = planned[0]
        pod_sets = [pod_set for task in tasks for pod_set in task.pod_sets()]
        keys = frozenset(rule.topology_key for each in pod_sets for rule in each.pod.spread)
        keys |= {term.topology_key for each in pod_sets for term in each.pod.anti_affinity}
        pools = [*self._pools, *self._possible.among([each.pod.needs for each in pod_sets])]
        # Most objects fit on a few nodes of each kind, which is much quicker to find out.
        for nodes in (self._sample(keys - {HOSTNAME}, sum(task.wanted for task in tasks)), self._nodes):
            scheduler = Scheduler(self._cluster_state, creator.claims, NodeSet(nodes=nodes, pools=pools), pod_sets)
            seen = Observations(scheduler, creator.quotas, tasks)
            seen.gather(most=1)
            if not seen.failures:
                return []
        proofs = prove(Ledger(scheduler, creator.quotas), tasks, list(seen.failures))
        certain = [task for task in seen.failures if task in proofs.short or task in proofs.clash]
        by_path = {each.path: each for each in entry.workloads}
        return [(by_path[each.path], each) for each in outcomes(certain, seen, proofs)]

    def _sample(self, keys: frozenset[str], pods: int) -> list[Node]:
        """Return a node for each pod, and one more, from each group and each set of topology domains."""
        if (keys, pods) not in self._samples:
            taken = Counter[tuple[str | None, ...]]()
            sample = self._samples[keys, pods] = []
            for group in self._groups:
                for node in group.members:
                    likeness = (group.name, *map(node.labels.get, keys))
                    taken[likeness] += 1
                    if taken[likeness] <= pods + 1:
                        sample.append(node)
        return self._samples[keys, pods]
