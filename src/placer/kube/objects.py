"""Find the Kubernetes objects in a document, and say which each is."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from typing import Any, NamedTuple, Protocol

from placer.core.errors import FieldError
from placer.core.locations import Location, ResourceId, Route
from placer.kube.paths import as_list, as_map, as_text, get

IGNORE = "placer/ignore"

Object = dict[str, Any]
"""A Kubernetes object, as JSON or YAML gives it."""


class KubeObject(NamedTuple):
    """An object, and the route to it in its document."""

    route: Route
    data: Object
    identity: ResourceId


def identify(data: Object, api_version: str = "", kind: str = "") -> ResourceId:
    """Return an object's identity. The arguments stand in for what it leaves out."""
    metadata = as_map(data.get("metadata"))
    return ResourceId(
        as_text(data.get("apiVersion")) or api_version,
        as_text(data.get("kind")) or kind,
        as_text(metadata.get("name") or metadata.get("generateName")),
        as_text(metadata.get("namespace")),
    )


def objects(data: Any, route: Route = (), api_version: str = "", kind: str = "") -> Iterator[KubeObject]:
    """Yield a document's objects, opening Lists and OpenShift Templates.

    An object may lack its apiVersion; a map without a kind is not one.
    """
    if not isinstance(data, dict):
        return
    identity = identify(data, api_version, kind)
    if identity.kind == "Template" and identity.group in ("", "template.openshift.io"):
        key, inherited = "objects", ("", "")
    elif identity.kind and isinstance(data.get("items"), list):
        # kubectl takes anything that has `items` for a List, though other programs go by its kind.
        if not identity.kind.endswith("List"):
            yield KubeObject(route, data, identity)
        # The items of a PodList, as the API server returns it, carry no kind of their own.
        item_kind = identity.kind.removesuffix("List")
        key, inherited = "items", (identity.api_version if item_kind else "", item_kind)
    else:
        if identity.kind:
            yield KubeObject(route, data, identity)
        return
    for index, item in enumerate(as_list(data.get(key))):
        yield from objects(item, (*route, key, index), *inherited)


def require_whole(data: Object, advice: str) -> None:
    """Refuse a List that the API server has more of, as it would pass for an emptier cluster."""
    if get(data, ("metadata", "continue")):
        raise FieldError(f"this is only the first page; {advice}")


def controller(data: Object) -> ResourceId | None:
    """Return the object that manages this one and would undo an edit to it."""
    for owner in as_list(get(data, ("metadata", "ownerReferences"))):
        if as_map(owner).get("controller") is True:
            api_version, kind, name = map(as_text, map(owner.get, ("apiVersion", "kind", "name")))
            return ResourceId(api_version, kind, name, as_text(data["metadata"].get("namespace")))
    return None


def finding_ids(annotation: str) -> set[str]:
    """Return the IDs in the value of `placer/ignore`."""
    return set(annotation.lower().replace(",", " ").split())


def ignores(data: Any, finding: str) -> bool:
    """Whether an object's own annotation silences a finding."""
    return finding in finding_ids(as_text(get(data, ("metadata", "annotations", IGNORE))))


class Context(Protocol):
    """Finds objects, wherever they came from."""

    def all(self, group: str, kind: str) -> Sequence[Object]:
        """Return the objects of a kind."""

    def find(self, group: str, kind: str, namespace: str, name: str) -> Object | None:
        """Return one object. The namespace is empty for a kind that has none."""

    def saved(self, group: str, kind: str) -> Sequence[Object]:
        """Return the objects of a kind as the cluster has them now, whatever the input says."""

    def listed(self, group: str, kind: str) -> bool:
        """Whether a cluster's objects of a kind are all known, so that one which is not found does not exist."""

    def where(self, data: Object, route: Route = ()) -> Location:
        """Return where one of its objects is, or a field of that, as nearly as it is known."""


class NoContext:
    """Knows of no other object."""

    def all(self, group: str, kind: str) -> Sequence[Object]:
        """Return nothing."""
        return ()

    def find(self, group: str, kind: str, namespace: str, name: str) -> Object | None:
        """Return nothing."""
        return None

    saved = all

    def listed(self, group: str, kind: str) -> bool:
        """Vouch for no kind."""
        return False

    def where(self, data: Object, route: Route = ()) -> Location:
        """Return only the object's name."""
        return Location(subject=str(identify(data)))


NO_CONTEXT: Context = NoContext()
