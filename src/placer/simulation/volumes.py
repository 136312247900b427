"""What is not modelled in the claims that a rollout's pods mount, and in the objects behind those."""

from __future__ import annotations

from collections.abc import Iterator
from itertools import islice

from placer.kube.field_tables.table import Unmodelled
from placer.kube.paths import get
from placer.scheduler.claims import STORAGE, Claim, Claims
from placer.scheduler.cluster_state import ClusterState, PodSet
from placer.scheduler.reasons import Cause
from placer.simulation.rollouts import Rollout

_MOST_NAMED = 3


class VolumeDoubts:
    """Follows each claim to its volumes, its class and its driver."""

    def __init__(self, cluster_state: ClusterState, claims: Claims) -> None:
        self._cluster_state, self._claims = cluster_state, claims
        self._objects: dict[tuple[str, str], list[Unmodelled]] = {}
        self._drivers: dict[str, list[Unmodelled]] = {}

    def add_to(self, rollout: Rollout) -> None:
        """Give a rollout the doubts and the hopes of the pods that it places."""
        found = dict.fromkeys(
            each for own in rollout.pod_sets() for claim in self._claims.of(own) for each in self._of(claim, own)
        )
        rollout.doubt(islice((each for each in found if each.may_help), _MOST_NAMED), Cause.VOLUME_UNBOUND)
        rollout.doubt(islice((each for each in found if not each.may_help), _MOST_NAMED), Cause.VOLUME_UNBOUND)

    def _of(self, claim: Claim, pod_set: PodSet) -> Iterator[Unmodelled]:
        if claim.name and not claim.is_per_pod:
            yield from self._own(claim, pod_set)
        if claim.problem:
            return
        if claim.selected_node:
            problem = (
                f"the volume of claim {claim.name} is being made for {claim.selected_node}, and may reach more nodes"
            )
            yield Unmodelled((), problem, may_block=False, may_help=True)
        for volume in [claim.volume] if claim.volume else claim.candidates:
            yield from self._named("", "PersistentVolume", volume.name)
            for attachment in self._claims.attachments.get(volume.name, ()):
                yield from self._cluster_state.unmodelled(attachment)
        yield from self._named(STORAGE, "StorageClass", claim.storage_class)
        for driver in dict.fromkeys([claim.driver, *(each.driver for each in claim.candidates)]):
            yield from self._driver(driver)

    def _own(self, claim: Claim, pod_set: PodSet) -> Iterator[Unmodelled]:
        owner = pod_set.owner
        key = ("", "PersistentVolumeClaim", owner.namespace, claim.name)
        for each in self._cluster_state.unmodelled(self._cluster_state.find(*key)):
            # What its spec says of making a volume is nothing to a claim that has one.
            if not (claim.volume and each.is_known and each.route[0] == "spec"):
                yield each
        is_from_template = owner.kind == "StatefulSet" and claim.name.rpartition("-")[0].endswith(f"-{owner.name}")
        if is_from_template and get(self._cluster_state.snapshot.find(*key), ("metadata", "deletionTimestamp")):
            problem = f"claim {claim.name} is being deleted, and its StatefulSet makes another only once it is gone"
            yield Unmodelled((), problem, may_help=True)

    def _named(self, group: str, kind: str, name: str) -> list[Unmodelled]:
        if (kind, name) not in self._objects:
            self._objects[kind, name] = self._cluster_state.unmodelled(self._cluster_state.find(group, kind, "", name))
        return self._objects[kind, name]

    def _driver(self, name: str) -> list[Unmodelled]:
        if name not in self._drivers:
            # A driver's nodes are mostly alike, so the first that has something stands for all.
            nodes = (self._named(STORAGE, "CSINode", each) for each in self._claims.nodes_with(name))
            self._drivers[name] = [*self._named(STORAGE, "CSIDriver", name), *next(filter(None, nodes), ())]
        return self._drivers[name]
