"""What a deploy does besides applying objects: it deletes what is no longer rendered, and goes phase by phase."""

from __future__ import annotations

from collections.abc import Iterator, Mapping, Sequence
from functools import cached_property
from typing import NamedTuple

from msgspec.structs import replace

from placer.cluster.redaction import DIGEST
from placer.core.locations import ResourceId
from placer.inventory.workload_objects import WorkloadObject
from placer.kube import installations, kinds
from placer.kube.installations import INSTANCE, Installation, Timing, Tool, Turn
from placer.kube.objects import Object, controller, identify
from placer.kube.paths import as_map, get
from placer.kube.resources import RESOURCES, Need
from placer.scheduler.cluster_state import ClusterState, owner_key
from placer.simulation.rollouts import Phase, Rollout

_WORKLOADS = tuple(key for key in kinds.BUILT_IN if key != ("", "Pod"))
_OTHERS = tuple(
    (each.group, each.kind) for each in RESOURCES if each.need is Need.RENDERED and each.kind != "PersistentVolume"
)
_ENDING = (("batch", "Job"), ("", "Pod"))
_AWAITED = (*_ENDING, *(("apps", kind) for kind in ("Deployment", "StatefulSet", "DaemonSet", "ReplicaSet")))
_MOST_SUSPECTS = 3


class Deletion(NamedTuple):
    """An object of the cluster that a release no longer renders."""

    data: Object
    by: Installation
    doubt: str = ""
    """Why it may not be gone by the time that it matters."""


class Step(NamedTuple):
    """A workload object, and when it is applied. With None, it is a hook that this deploy does not run."""

    entry: WorkloadObject
    turn: Turn | None


class Upgrades:
    """The releases that some workloads belong to.

    `known` are those that were rendered whole, and `named` is that of the objects which were given as they are.
    `others` are the workload objects that are in the input but are not simulated.
    """

    def __init__(
        self,
        cluster_state: ClusterState,
        entries: Sequence[WorkloadObject],
        others: Sequence[WorkloadObject],
        known: Sequence[Installation],
        named: Installation | None,
    ) -> None:
        self._cluster_state, self.entries, self._others = cluster_state, entries, others
        self._loose = [each for each in entries if each.installation is None]
        self._named = self._resolved(named) if named else None
        self._known = list(dict.fromkeys([*map(self._in_namespace, known), *filter(None, [self._named])]))
        self._actions: dict[Installation, tuple[str, ...]] = {}

    def _identity(self, entry: WorkloadObject) -> ResourceId:
        return replace(entry.identity, namespace=entry.identity.namespace or self._cluster_state.namespace)

    def _in_namespace(self, release: Installation) -> Installation:
        is_unstated = release.tool is Tool.HELM and not release.namespace
        return replace(release, namespace=self._cluster_state.namespace) if is_unstated else release

    @cached_property
    def _owned(self) -> dict[Installation | None, list[Object]]:
        """The cluster's objects by their release. What a controller makes has only copies of its annotations."""
        found: dict[Installation | None, list[Object]] = {}
        for data in (
            each for kind in (*_WORKLOADS, ("", "Pod"), *_OTHERS) for each in self._cluster_state.snapshot.all(*kind)
        ):
            metadata = data["metadata"]
            if not (metadata.get("ownerReferences") and controller(data)) and not metadata.get("deletionTimestamp"):
                found.setdefault(installations.owner(data), []).append(data)
        return found

    @cached_property
    def _rendered(self) -> set[tuple[str, str, str, str]]:
        others = ((*kind, *key) for kind in _OTHERS for key in self._cluster_state.released(*kind))
        return {*(owner_key(self._identity(each)) for each in (*self.entries, *self._others)), *others}

    def _resolved(self, named: Installation) -> Installation:
        """Find out from the cluster whose release a name is, and in which namespace."""
        used = {self._cluster_state.namespace, *(self._identity(each).namespace for each in self._loose)}
        places = {named.namespace} if named.namespace else used
        namesakes = [each for each in self._owned if each and each.name == named.name]
        near = (each for each in namesakes if each.namespace in places)
        return next(near, next((each for each in namesakes if each.tool is Tool.ARGO_CD), self._in_namespace(named)))

    @cached_property
    def _counterparts(self) -> list[Installation | None]:
        """The release of each loose workload that the cluster has."""
        found = (self._cluster_state.live(self._identity(each)) for each in self._loose)
        return [installations.owner(each) for each in found if each and not installations.is_any_hook(each)]

    @cached_property
    def _unnamed(self) -> Installation:
        """How the loose objects are applied, as far as they and the cluster show."""
        tools = {each.tool for each in self._counterparts if each}
        if len(tools) == 1:
            return Installation(tool=(tool := tools.pop()), waits=tool is Tool.ARGO_CD)
        is_for_argo = any(installations.is_for_argo(each.found.data) for each in self._loose)
        return Installation(tool=Tool.ARGO_CD if is_for_argo else Tool.HELM)

    def release_of(self, entry: WorkloadObject) -> Installation:
        """Return what applies an object."""
        return self._in_namespace(entry.installation) if entry.installation else self._named or self._unnamed

    @cached_property
    def steps(self) -> list[Step]:
        """Each time that a workload is applied. A hook may be both before and after the rest."""
        return [Step(entry, turn) for entry in self.entries for turn in self._turns(entry) or [None]]

    def _turns(self, entry: WorkloadObject) -> Sequence[Turn | None]:
        """Where it may be an install or an upgrade, the hooks of both count."""
        release = self.release_of(entry)
        if not installations.is_any_hook(entry.found.data):
            return installations.turns(entry.found.data, release.tool)
        if release not in self._actions:
            self._actions[release] = self._actions_of(release)
        return installations.turns(entry.found.data, release.tool, self._actions[release])

    def _actions_of(self, release: Installation) -> tuple[str, ...]:
        if release.tool is Tool.HELM and (self._own(release) if release.name else any(self._counterparts)):
            return ("upgrade",)
        own = (each for each in self.entries if self.release_of(each) == release)
        lasting = [each.identity for each in own if not installations.is_any_hook(each.found.data)]
        would_show = any(
            (each.group, each.kind) in _WORKLOADS and self._cluster_state.listed(each.group, each.kind)
            for each in lasting
        )
        return ("install",) if release.tool is Tool.HELM and release.name and would_show else ("install", "upgrade")

    def _own(self, release: Installation) -> list[Object]:
        if release.tool is Tool.HELM:
            return self._owned.get(Installation(name=release.name, namespace=release.namespace), [])
        return self._owned.get(Installation(tool=release.tool, name=release.name, prunes=None, waits=True), [])

    @cached_property
    def deletions(self) -> list[Deletion]:
        """What the known releases delete, or may."""
        return [each for release in self._known for each in self._deleted_by(release)]

    def _deleted_by(self, release: Installation) -> Iterator[Deletion]:
        if release.prunes is False:
            return
        found = [(each, "") for each in self._own(release)]
        if release.tool is Tool.ARGO_CD and not found:
            labelled = (each for each in self._owned.get(None, ()) if _instance(each) == release.name)
            found = [(each, f"Argo CD may track its objects by the label {INSTANCE}") for each in labelled]
        for data, doubt in found:
            identity = identify(data)
            if owner_key(identity) in self._rendered or installations.is_spared(data, release.tool):
                continue
            if release.prunes is None:
                doubt = "it is not known whether Argo CD prunes it"
            elif (identity.group, identity.kind) in _OTHERS:
                doubt = "pods may be made before it is gone"
            elif release.tool is Tool.HELM and _lost_its_policy(data):
                doubt = "the snapshot is too old to show whether Helm keeps it"
            yield Deletion(data, release, doubt)

    def suspected(self) -> Iterator[tuple[bool, list[Deletion]]]:
        """For each release that some of Helm's output may be, yield whether that is likely and what it would delete."""
        output = [each for each in self._loose if each.locate().template or _is_helms(each.found.data)]
        if not output or (self._named and self._own(self._named)):
            return
        namespaces = {self._identity(each).namespace for each in output}
        instances = {_instance(each.found.data) for each in output}
        near = [each for each in self._owned if each and each.namespace in namespaces and each not in self._known]
        likely = [each for each in near if each in self._counterparts or each.name in instances]
        for release in (likely or near)[:_MOST_SUSPECTS]:
            if deletions := list(self._deleted_by(release)):
                yield bool(likely), deletions

    def arrange(self, applied: Sequence[Sequence[Rollout]], deleted: Mapping[Rollout, Deletion]) -> None:
        """Give the rollouts of each step their phase, and mark those whose pods end before the deploy does."""
        orders: dict[Installation, dict[Turn, list[Rollout]]] = {}
        hooks: set[Rollout] = set()
        for (entry, turn), rollouts in zip(self.steps, applied, strict=True):
            if turn and rollouts:
                orders.setdefault(self.release_of(entry), {}).setdefault(turn, []).extend(rollouts)
                hooks.update(rollouts if installations.is_any_hook(entry.found.data) else ())
        for rollout, turn in _pruning(deleted):
            release = own if (own := deleted[rollout].by) in self._known else self._named or self._unnamed
            orders.setdefault(release, {}).setdefault(turn, []).append(rollout)
        for release, order in orders.items():
            _chain(release, [order[turn] for turn in sorted(order)], hooks)


def _chain(release: Installation, groups: Sequence[list[Rollout]], hooks: set[Rollout]) -> None:
    earlier = None
    for group in groups:
        is_sure = release.waits or all(each in hooks for each in group)
        waited_for = _ENDING if release.tool is Tool.HELM and group[0] in hooks else _AWAITED
        awaited = [each for each in group if each.is_reported and _kind(each) in waited_for]
        phase = earlier = Phase(earlier=earlier, awaited=awaited, is_sure=is_sure)
        for rollout in group:
            is_waited_out = is_sure and group is not groups[-1] and _kind(rollout) == ("batch", "Job")
            rollout.ends = rollout.is_reported and _kind(rollout) in _ENDING and (rollout in hooks or is_waited_out)
            rollout.phase = phase if len(groups) > 1 else None


def _pruning(deleted: Mapping[Rollout, Deletion]) -> Iterator[tuple[Rollout, Turn]]:
    """Argo CD prunes in the waves that the objects had, but in reverse."""
    own = {rollout: installations.turns(each.data, each.by.tool)[0] for rollout, each in deleted.items()}
    waves: dict[Installation, list[Turn]] = {}
    for rollout, turn in sorted(own.items(), key=lambda each: each[1]):
        if turn not in (met := waves.setdefault(deleted[rollout].by, [])):
            met.append(turn)
    for rollout, (data, release, _) in deleted.items():
        is_last = release.tool is Tool.ARGO_CD and (
            release.prunes_last or installations.has_option(data, "PruneLast=true")
        )
        yield rollout, Turn(Timing.PRUNE_LAST) if is_last else waves[release][-1 - waves[release].index(own[rollout])]


def _kind(rollout: Rollout) -> tuple[str, str]:
    return rollout.identity.group, rollout.identity.kind


def _instance(data: Object) -> object:
    return get(data, ("metadata", "labels", INSTANCE))


def _is_helms(data: Object) -> bool:
    return bool(get(data, ("metadata", "labels", "app.kubernetes.io/managed-by")) == "Helm")


def _lost_its_policy(live: Object) -> bool:
    """Whether a snapshot has dropped the annotation. One that keeps it writes it even if it is not set."""
    spec = get(live, ("spec", "jobTemplate", "spec")) or live.get("spec")
    is_redacted = get(spec, ("template", "metadata", "annotations", DIGEST)) is not None
    return is_redacted and installations.RESOURCE_POLICY not in as_map(live["metadata"].get("annotations"))
