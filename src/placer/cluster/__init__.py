"""A real cluster, as it was saved: what `--cluster` and `--nodes` give to every command."""

from __future__ import annotations

from collections.abc import Iterable, Iterator, Mapping, Sequence
from typing import Any, NamedTuple

from msgspec import Struct

from placer.core.findings import Finding
from placer.core.locations import Location, ResourceId, Route
from placer.kube.nodes import Node
from placer.kube.objects import Context, Object, identify
from placer.profile.model import Pool, Profile


class Gap(NamedTuple):
    """A kind of which some or all objects are missing, and why."""

    group: str
    kind: str
    reason: str


class SavedObject(Struct, frozen=True):
    """An object, and where it starts."""

    data: Object
    file: str
    line: int
    lines: Mapping[Route, int] = {}
    """Where each thing is that is not modelled, if that is known and is another line."""


class Cluster(Struct, frozen=True, kw_only=True, eq=False):
    """A cluster's objects as plain dicts, and its nodes. The objects share their parts, so none may be changed."""

    kinds: Mapping[tuple[str, str], Mapping[tuple[str, str], SavedObject]] = {}
    """By group and kind, and then by namespace and name."""
    gaps: Mapping[tuple[str, str], Gap] = {}
    """The kinds that could not be listed."""
    nodes: Sequence[Node] = ()
    notes: Sequence[Finding] = ()
    """What to say of how it was read."""
    saved_at: str = ""
    """When `placer snapshot` saved it, if that did."""
    goes_by_name: bool = False
    """Whether its objects are known by their names alone, and not by where they were saved."""

    @staticmethod
    def load(paths: Sequence[str] | None, nodes: str | None = None) -> Cluster:
        """Read each `--cluster PATH`, and then `--nodes`, which is one more that must hold a Node."""
        if not paths and nodes is None:
            return NO_CLUSTER
        from placer.cluster.reader import read

        return read(paths or (), nodes)

    @staticmethod
    def of(documents: Iterable[Any]) -> Cluster:
        """Hold objects, or Lists of them, that are in memory already."""
        from placer.cluster.reader import ClusterBuilder

        builder = ClusterBuilder()
        for document in documents:
            if document is not None:
                builder.add(document, lambda _: Location())
        return builder.build()

    def __iter__(self) -> Iterator[Object]:
        return (saved.data for kind in self.kinds.values() for saved in kind.values())

    @property
    def is_given(self) -> bool:
        """Whether there is a cluster to go by at all."""
        return self is not NO_CLUSTER

    def all(self, group: str, kind: str) -> list[Object]:
        """Return every object of a kind, in the order read. The core group is ""."""
        return [saved.data for saved in self.kinds.get((group, kind), {}).values()]

    saved = all

    def find(self, group: str, kind: str, namespace: str, name: str) -> Object | None:
        """Return one object. The namespace of a cluster-wide one is ""."""
        saved = self.kinds.get((group, kind), {}).get((namespace, name))
        return saved.data if saved else None

    def where(self, data: Object, route: Route = ()) -> Location:
        """Return where an object starts, or where something in it is that is not modelled, with its kind and name."""
        identity = identify(data)
        saved = self.kinds.get((identity.group, identity.kind), {}).get((identity.namespace, identity.name))
        if saved is None or self.goes_by_name:
            return Location(subject=self.name_of(identity))
        return Location(saved.file, saved.lines.get(route, saved.line), str(identity))

    def name_of(self, identity: ResourceId) -> str:
        """Return the words for one of its objects."""
        return identity.path if self.goes_by_name else str(identity)

    def gap(self, group: str, kind: str) -> Gap | None:
        """Return why a kind could not be listed, if that is known to have happened."""
        return self.gaps.get((group, kind))

    def listed(self, group: str, kind: str) -> bool:
        """Whether a kind was listed, so that an object which is not here does not exist."""
        return (group, kind) in self.kinds and (group, kind) not in self.gaps

    def pools(self, profile: Profile, applied: Context | None = None) -> list[Pool]:
        """Return a profile's pools and the cluster's NodePools. Where both describe one, the cluster is right.

        `applied` has the objects as they are once a release is applied.
        """
        from placer.cluster.node_pools import with_node_pools

        return with_node_pools(profile, self, applied or self)

    def adds_tolerations(self, profile: Profile) -> bool:
        """Whether admission gives a new pod a toleration for each extended resource that it requests.

        Real nodes show which cloud this is. A profile's labels may be for another cluster, so they count only alone.
        """
        if self.nodes:
            return profile.adds_tolerations_with({key for node in self.nodes for key in node.labels})
        return profile.adds_tolerations_with({key for pool in self.pools(profile) for key in pool.label_keys()})


NO_CLUSTER = Cluster()
