"""Gather a cluster from its objects and Lists, and note which kinds they cannot vouch for."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

from msgspec.structs import replace

from placer.cluster import Cluster, Gap, SavedObject
from placer.cluster.redaction import PodSlimmer, slim_object
from placer.core.errors import FieldError, PlacerError
from placer.core.findings import Finding
from placer.core.locations import Location, Route
from placer.kube.nodes import Node, is_node, read_node
from placer.kube.objects import Object, identify, require_whole
from placer.kube.paths import as_list, as_map, as_text, wrong_type

SAVE = "save the cluster with `placer snapshot`, or with `kubectl get nodes,pods -A -o json`"
RECORD_VERSION, RECORD_KIND = "placer/v1", "Snapshot"
"""A snapshot's account of itself: one item of its List, which says what was listed and what was not."""


class ClusterBuilder:
    """Gathers a cluster's objects. One replaces any earlier one of its name, and Secrets are dropped."""

    def __init__(self) -> None:
        self.notes: list[Finding] = []
        self.nodes_read = 0
        self._kinds: dict[tuple[str, str], dict[tuple[str, str], SavedObject]] = {}
        self._gaps: dict[tuple[str, str], Gap] = {}
        self._nodes: dict[str, Node] = {}
        self._pods = PodSlimmer()

    def build(self) -> Cluster:
        """Return all that was added."""
        return Cluster(kinds=self._kinds, gaps=self._gaps, nodes=tuple(self._nodes.values()), notes=tuple(self.notes))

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
            raise PlacerError(error.message, replace(locate((*route, *error.route)), subject=subject)) from None

    def _open_list(self, data: Object) -> tuple[str, str]:
        """Return the apiVersion and kind of a List's items. Even an empty PodList says that pods were listed."""
        identity = identify(data)
        if not identity.kind:
            # kubectl prints the kind after the items.
            raise FieldError(f"this List has no kind, so it was probably cut short; {SAVE}")
        require_whole(data, SAVE)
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
        elif is_node(group, kind, data):
            node, kind = read_node(data), "Node"
            self._nodes[node.name] = node
            self.nodes_read += 1
            data = slim_object({**data, "kind": kind})
        else:
            data = slim_object(data)
        self._kinds.setdefault((group, kind), {})[key] = SavedObject(data, where.file, where.line)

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
