"""The inventory: which objects the input holds, and where."""

from __future__ import annotations

import os
import re
from collections.abc import Iterable, Iterator, Sequence
from contextlib import suppress
from functools import cached_property
from typing import Any, NamedTuple

from msgspec import Struct

from placer.core.errors import PlacerError
from placer.core.locations import Location, ResourceId, Route
from placer.inventory.inputs import FileRole, Input, InputDocument
from placer.kube.installations import Installation
from placer.kube.objects import NO_CONTEXT, Context, KubeObject, controller, identify
from placer.kube.paths import as_map
from placer.kube.resources import CLUSTER_WIDE

_SCALAR_END = rb"""(?:List)?(?:["']|[ \t]*(?:[\r\n,}#]|$))"""


class ObjectPosition(NamedTuple):
    """Which object stands where."""

    identity: ResourceId
    where: Location


class StoredObject(NamedTuple):
    """An object with its data, and the document of the input that holds it."""

    piece: InputDocument
    found: KubeObject


class Inventory(Struct, eq=False, dict=True):
    """Finds objects in the inputs, and then among those that the cluster has already.

    Nothing is read until it is asked for, and only the kinds that are asked for keep their data,
    so a stream is never in memory whole. A document that cannot be read is passed over here,
    since the pipeline reports it.
    """

    inputs: Sequence[Input]
    namespace: str = ""
    """The namespace of objects that name none; empty if it is not known."""
    cluster: Context = NO_CONTEXT
    charts: Sequence[str] = ()
    """The folders that hold the charts of releases."""
    used: set[str] = set()
    """The real paths of the charts and values files that releases have been seen to use."""
    installed: list[Installation] = []
    """The releases that have been rendered."""
    kept: dict[type, Any] = {}
    """What sources keep for the whole command, by its class."""
    _held: dict[tuple[str, str], list[StoredObject]] = {}
    _named: dict[tuple[str, str], dict[tuple[str, str], dict[str, Any]]] = {}

    @property
    def size(self) -> int:
        """How many bytes the inputs have."""
        return sum(len(each.source.content) for each in self.inputs)

    @property
    def is_running(self) -> bool:
        """Whether it holds a cluster's own workloads."""
        return any(each.is_running for each in self.inputs)

    @property
    def chart_folders(self) -> Sequence[str]:
        """Those of `--charts`, or else of PLACER_CHARTS."""
        return self.charts or [each for each in os.environ.get("PLACER_CHARTS", "").split(os.pathsep) if each]

    @cached_property
    def records(self) -> list[ObjectPosition]:
        """Every object in the inputs."""
        return [ObjectPosition(found.identity, piece.locate(found)) for piece, found in _objects(_pieces(self.inputs))]

    @cached_property
    def _by_name(self) -> dict[tuple[str, str, str, str], ObjectPosition]:
        return {
            (each.group, each.kind, each.namespace, each.name): ObjectPosition(each, where)
            for each, where in self.records
        }

    def owner_of(self, data: dict[str, Any]) -> ObjectPosition | None:
        """Return the controller of an object, if that is in the inputs too."""
        if (owner := controller(data)) is None:
            return None
        keys = ((owner.group, owner.kind, namespace, owner.name) for namespace in (owner.namespace, ""))
        return next(filter(None, map(self._by_name.get, keys)), None)

    def held(self, group: str, kind: str) -> Sequence[StoredObject]:
        """Return the objects of a kind in the inputs. Patches are not objects."""
        if (group, kind) not in self._held:
            self._held[group, kind] = [
                each
                for each in _objects(self._pieces_with(kind))
                if each.found.identity.kind == kind and each.found.identity.group == group
            ]
        return self._held[group, kind]

    def all(self, group: str, kind: str) -> Sequence[dict[str, Any]]:
        """Return the objects of a kind. One in the inputs replaces the cluster's of the same name."""
        own = self._own(group, kind)
        existing = ((identify(each), each) for each in self.cluster.all(group, kind))
        kept = [data for each, data in existing if (each.namespace, each.name) not in own]
        return [*own.values(), *kept]

    def find(self, group: str, kind: str, namespace: str, name: str) -> dict[str, Any] | None:
        """Return one object. One in the inputs whose namespace is not known is taken to be in any."""
        own = self._own(group, kind)
        return own.get((namespace, name)) or own.get(("", name)) or self.cluster.find(group, kind, namespace, name)

    def saved(self, group: str, kind: str) -> Sequence[dict[str, Any]]:
        """Return the cluster's own objects of a kind."""
        return self.cluster.all(group, kind)

    def listed(self, group: str, kind: str) -> bool:
        """Whether the cluster's objects of a kind are all known."""
        return self.cluster.listed(group, kind)

    def where(self, data: dict[str, Any], route: Route = ()) -> Location:
        """Return where an object is, or a field of that. One that a chart renders has no line."""
        identity = identify(data)
        for piece, found in self.held(identity.group, identity.kind):
            if found.identity.name == identity.name and found.identity.namespace in ("", identity.namespace):
                return piece.locate(found, route)
        return self.cluster.where(data, route)

    def add_rendered(self, data: dict[str, Any], namespace: str) -> None:
        """Count an object that a release renders into a namespace among those of the inputs."""
        identity = identify(data)
        namespace = "" if (identity.group, identity.kind) in CLUSTER_WIDE else namespace
        data = {**data, "metadata": {**as_map(data.get("metadata")), "namespace": namespace}}
        self._own(identity.group, identity.kind).setdefault((namespace, identity.name), data)

    def namespace_in(self, given: Input) -> str:
        """Return the namespace of an input's objects that name none; empty if it is not known."""
        return given.namespace or self.namespace

    def _own(self, group: str, kind: str) -> dict[tuple[str, str], dict[str, Any]]:
        """Return the inputs' objects of a kind, each with the namespace that it will be created in."""
        if (group, kind) not in self._named:
            named = self._named[group, kind] = {}
            for piece, (_, data, identity) in self.held(group, kind):
                namespace = piece.given.namespace_of(identity.namespace) or self.namespace
                if (group, kind) in CLUSTER_WIDE:
                    namespace = ""
                if namespace != identity.namespace:
                    data = {**data, "metadata": {**as_map(data.get("metadata")), "namespace": namespace}}
                named[namespace, identity.name] = data
        return self._named[group, kind]

    def _pieces_with(self, kind: str) -> Iterator[InputDocument]:
        """Yield the documents that may hold a kind, going by a search for its name as a whole scalar."""
        name = kind.encode(errors="replace")
        for given in self.inputs:
            if given.use is not FileRole.MANIFEST:
                continue
            if given.data is None and not _mentions(given.source.content, name):
                continue
            # The items of a PodList name no kind of their own.
            is_typed_list = name + b"List" in given.source.content
            for piece in _pieces([given]):
                content = given.source.bytes_of(piece.chunk)
                may_hold_one = given.data is not None or is_typed_list or _mentions(content, name)
                if may_hold_one and (piece.sole_kind is None or piece.sole_kind.kind == kind):
                    yield piece


def _mentions(content: bytes, name: bytes) -> bool:
    """Whether a name, or that of its List, ends a scalar. One pattern for all of this is five times as slow."""
    start = content.find(name)
    while start >= 0:
        end = start + len(name)
        if re.compile(_SCALAR_END).match(content, end) and not re.match(rb"[\w-]", content[start - 1 : start]):
            return True
        start = content.find(name, end)
    return False


def _pieces(inputs: Iterable[Input]) -> Iterator[InputDocument]:
    for given in inputs:
        with suppress(PlacerError):
            yield from given.pieces()


def _objects(pieces: Iterable[InputDocument]) -> Iterator[StoredObject]:
    for piece in pieces:
        with suppress(PlacerError):
            yield from (StoredObject(piece, found) for found in piece.objects())
