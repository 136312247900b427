"""What `--cluster` holds: a cluster's objects, and which kinds it cannot vouch for."""

from __future__ import annotations

from collections.abc import Iterable, Iterator, Sequence
from typing import Any, NamedTuple

from placer.diagnostics.errors import FieldError, PlacerError
from placer.diagnostics.locations import Location
from placer.diagnostics.notes import Note
from placer.inventory.cluster_kinds import RECORD_KIND, RECORD_VERSION
from placer.inventory.slim import PodSlimmer, slim_object
from placer.kube.objects import identify, objects
from placer.kube.paths import as_list, as_map, as_text, wrong_type

Object = dict[str, Any]


class Gap(NamedTuple):
    """A kind of which some or all objects are missing, and why."""

    group: str
    kind: str
    reason: str


class _Held(NamedTuple):
    data: Object
    file: str
    line: int


class Snapshot:
    """A cluster's objects as plain dicts. They share their parts, so none may be changed."""

    def __init__(self) -> None:
        self.notes: list[Note] = []
        self._kinds: dict[tuple[str, str], dict[tuple[str, str], _Held]] = {}
        self._gaps: dict[tuple[str, str], Gap] = {}
        self._pods = PodSlimmer()

    @classmethod
    def of(cls, documents: Iterable[Any]) -> Snapshot:
        """Hold objects, or Lists of them, that are in memory already."""
        snapshot = cls()
        for document in documents:
            for found in objects(document):
                snapshot.add(found.data, found.identity.api_version, found.identity.kind)
        return snapshot

    def __iter__(self) -> Iterator[Object]:
        return (held.data for kind in self._kinds.values() for held in kind.values())

    def all(self, group: str, kind: str) -> list[Object]:
        """Return every object of a kind, in the order read. The core group is ""."""
        return [held.data for held in self._kinds.get((group, kind), {}).values()]

    def find(self, group: str, kind: str, namespace: str, name: str) -> Object | None:
        """Return one object. The namespace of a cluster-wide one is ""."""
        held = self._kinds.get((group, kind), {}).get((namespace, name))
        return held.data if held else None

    def where(self, data: Object) -> Location:
        """Return the file and line at which an object starts, with its kind and name."""
        identity = identify(data)
        held = self._kinds.get((identity.group, identity.kind), {}).get((identity.namespace, identity.name))
        return Location(held.file, held.line, str(identity)) if held else Location(subject=str(identity))

    @property
    def gaps(self) -> list[Gap]:
        """The kinds that could not be listed."""
        return list(self._gaps.values())

    def gap(self, group: str, kind: str) -> Gap | None:
        """Return why a kind could not be listed, if that is known to have happened."""
        return self._gaps.get((group, kind))

    def listed(self, group: str, kind: str) -> bool:
        """Whether a kind was listed, so that an object which is not here does not exist."""
        return (group, kind) in self._kinds and (group, kind) not in self._gaps

    def add_listed(self, group: str, kind: str) -> None:
        """Record that a kind was listed, though it may have no objects."""
        self._kinds.setdefault((group, kind), {})

    def add_gap(self, gap: Gap) -> None:
        """Record that a kind could not be listed."""
        self._gaps.setdefault((gap.group, gap.kind), gap)

    def add(self, data: Object, api_version: str, kind: str, file: str = "", line: int = 0) -> None:
        """Hold one object, in place of any earlier one of its name. Secrets are dropped."""
        group = api_version.rpartition("/")[0]
        if (api_version, kind) == (RECORD_VERSION, RECORD_KIND):
            self._add_record(data)
            return
        if (group, kind) == ("", "Secret"):
            return
        try:
            key = _key(data)
            if (group, kind) == ("", "Pod"):
                _require_map(data, "spec")
                data = self._pods.slim(data)
            else:
                data = slim_object({**data, "apiVersion": api_version, "kind": kind})
        except FieldError as error:
            subject = str(identify(data, api_version, kind))
            raise PlacerError(error.message, Location(file, line, subject)) from None
        self._kinds.setdefault((group, kind), {})[key] = _Held(data, file, line)

    def _add_record(self, record: Object) -> None:
        for each in map(as_map, as_list(record.get("listed"))):
            self.add_listed(as_text(each.get("group")), as_text(each.get("kind")))
        for each in map(as_map, as_list(record.get("unlisted"))):
            self.add_gap(Gap(*(as_text(each.get(key)) for key in Gap._fields)))


def _require_map(data: Object, key: str) -> None:
    if not isinstance(data.get(key), dict):
        raise wrong_type((key,), data.get(key), dict)


def _key(data: Object) -> tuple[str, str]:
    _require_map(data, "metadata")
    name = as_text(data["metadata"].get("name"))
    if not name:
        raise FieldError("has no metadata.name, so it is not from a cluster; save the cluster with `placer snapshot`")
    return as_text(data["metadata"].get("namespace")), name


def read_cluster(paths: Sequence[str]) -> Snapshot:
    """Read each `--cluster PATH`: `-`, a file, a folder or an archive. Later objects replace earlier ones."""
    from placer.inventory.cluster_reading import read_into

    snapshot = Snapshot()
    for path in paths:
        read_into(snapshot, path)
    return snapshot
