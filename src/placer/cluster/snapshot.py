"""What `--cluster` holds: a cluster's objects, and which kinds it cannot vouch for."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Iterator, Sequence
from typing import Any, NamedTuple

from msgspec import Struct
from msgspec.structs import replace

from placer.cluster.redaction import PodSlimmer, slim_object
from placer.cluster.resources import RECORD_KIND, RECORD_VERSION
from placer.core.errors import FieldError, PlacerError
from placer.core.findings import Finding
from placer.core.locations import Location, Route
from placer.kube.objects import identify
from placer.kube.paths import as_list, as_map, as_text, get, wrong_type

Object = dict[str, Any]
SAVE = "save the cluster with `placer snapshot`, or with `kubectl get nodes,pods -A -o json`"


class Gap(NamedTuple):
    """A kind of which some or all objects are missing, and why."""

    group: str
    kind: str
    reason: str


class _Held(Struct, frozen=True):
    data: Object
    file: str
    line: int


class Snapshot:
    """A cluster's objects as plain dicts. They share their parts, so none may be changed.

    An object replaces any earlier one of its name, and Secrets are dropped.
    """

    def __init__(self) -> None:
        self.notes: list[Finding] = []
        self._kinds: dict[tuple[str, str], dict[tuple[str, str], _Held]] = {}
        self._gaps: dict[tuple[str, str], Gap] = {}
        self._pods = PodSlimmer()

    @classmethod
    def of(cls, documents: Iterable[Any]) -> Snapshot:
        """Hold objects, or Lists of them, that are in memory already."""
        snapshot = cls()
        for document in documents:
            if document is not None:
                snapshot.add(document, lambda _: Location())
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

    def add_gap(self, gap: Gap) -> None:
        """Record that a kind could not be listed."""
        self._gaps.setdefault((gap.group, gap.kind), gap)

    def add(self, data: Any, locate: Callable[[Route], Location], implied: tuple[str, str] = ("", "")) -> None:
        """Hold an object or a List. `implied` is the apiVersion and kind of an object that gives none."""
        self._add(data, locate, implied, ())

    def _add(self, data: Any, locate: Callable[[Route], Location], implied: tuple[str, str], route: Route) -> None:
        if not isinstance(data, dict):
            raise PlacerError(f"this is not a Kubernetes object; {SAVE}", locate(route))
        api_version, kind = as_text(data.get("apiVersion")) or implied[0], as_text(data.get("kind")) or implied[1]
        try:
            if "items" in data and (kind.endswith("List") or "kind" not in data):
                inner = self._open_list(data)
                for index, item in enumerate(as_list(data["items"])):
                    self._add(item, locate, inner if inner[1] else implied, (*route, "items", index))
            elif (api_version, kind) == (RECORD_VERSION, RECORD_KIND):
                self._add_record(data)
            elif kind != "Secret":
                self._hold({**data, "apiVersion": api_version, "kind": kind}, locate(route))
        except FieldError as error:
            subject = str(identify(data, api_version, kind))
            raise PlacerError(error.message, replace(locate(route), subject=subject)) from None

    def _open_list(self, data: Object) -> tuple[str, str]:
        """Return the apiVersion and kind of a List's items. Even an empty PodList says that pods were listed."""
        identity = identify(data)
        if not identity.kind:
            # kubectl prints the kind after the items.
            raise FieldError(f"this List has no kind, so it was probably cut short; {SAVE}")
        if get(data, ("metadata", "continue")):
            raise FieldError(f"this is only the first page; {SAVE}")
        if not isinstance(data["items"], list | None):
            raise wrong_type(("items",), data["items"], list)
        if kind := identity.kind.removesuffix("List"):
            self._kinds.setdefault((identity.group, kind), {})
        return (identity.api_version if kind else ""), kind

    def _hold(self, data: Object, where: Location) -> None:
        group, kind, key = data["apiVersion"].rpartition("/")[0], data["kind"], _key(data)
        if (group, kind) == ("", "Pod"):
            _require_map(data, "spec")
            data = self._pods.slim(data)
        else:
            data = slim_object(data)
        self._kinds.setdefault((group, kind), {})[key] = _Held(data, where.file, where.line)

    def _add_record(self, record: Object) -> None:
        for each in map(as_map, as_list(record.get("listed"))):
            self._kinds.setdefault((as_text(each.get("group")), as_text(each.get("kind"))), {})
        for each in map(as_map, as_list(record.get("unlisted"))):
            self.add_gap(Gap(*(as_text(each.get(key)) for key in Gap._fields)))


def _require_map(data: Object, key: str) -> None:
    if not isinstance(data.get(key), dict):
        raise wrong_type((key,), data.get(key), dict)


def _key(data: Object) -> tuple[str, str]:
    if not data["kind"]:
        raise FieldError(f"this item has no kind; {SAVE}")
    if data["kind"] == "Status":
        raise FieldError(f"this is an error from the API server; {SAVE}")
    _require_map(data, "metadata")
    name = as_text(data["metadata"].get("name"))
    if not name:
        raise FieldError(f"has no metadata.name, so it is not from a cluster; {SAVE}")
    return as_text(data["metadata"].get("namespace")), name


def read_cluster(paths: Sequence[str]) -> Snapshot:
    """Read each `--cluster PATH`: `-`, a file, a folder or an archive. Later objects replace earlier ones."""
    from placer.cluster.reader import read_into

    snapshot = Snapshot()
    for path in paths:
        read_into(snapshot, path)
    return snapshot
