"""Find the objects that hold pods, and read no more than that takes."""

from __future__ import annotations

import re
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import partial

from placer.diagnostics.errors import FieldError, PlacerError
from placer.diagnostics.locations import Location, Route
from placer.inventory import documents
from placer.inventory.inputs import Piece, Use
from placer.inventory.objects import Inventory
from placer.inventory.omissions import Omission, Why
from placer.kube import kinds
from placer.kube.kinds import Kinds
from placer.kube.objects import Found, Identity
from placer.kube.workloads import Workload, workloads

_KIND = re.compile(r"\nkind: (\w+)")


@dataclass(frozen=True, kw_only=True, eq=False)
class Entry:
    """An object that holds pods, or seems to."""

    found: Found
    locator: Callable[[Route], Location]
    workloads: Sequence[Workload] = ()
    omission: Omission | None = None
    """Why it is neither placed nor judged."""
    unknown_paths: Sequence[str] = ()
    """For a kind that is not known, where its pods seem to be."""
    is_written: bool = True
    """Whether it stands in the document, and is not rendered from something that does."""

    @property
    def identity(self) -> Identity:
        """Which object it is, with the namespace that it will be created in."""
        return self.workloads[0].identity if self.workloads else self.found.identity

    def locate(self, route: Route = ()) -> Location:
        """Return where a route in the object is, with the object's name and chart template."""
        return self.locator(route)

    def located(self, error: FieldError) -> PlacerError:
        """Give an error in this object its line."""
        error.where = self.locate(error.route)
        return error


class Finder:
    """Tells which objects are entries."""

    def __init__(self, inventory: Inventory, table: Kinds) -> None:
        self._inventory = inventory
        self._table = table
        self._surely_read = {kind for _, kind in kinds.BUILT_IN}

    def bystander(self, piece: Piece) -> Identity | None:
        """Return the kind of a piece that surely holds no pod, and is sound without being read."""
        text = piece.chunk.text
        # Most documents are settled by a glance, and a wrong guess here costs only a full reading.
        if (glance := _KIND.search(text)) and glance[1] in self._surely_read:
            return None
        identity = documents.sole_kind(piece.chunk)
        if identity is None or (identity.group, identity.kind) in self._table:
            return None
        if not kinds.holds_no_pods(identity) and any(word in text for word in kinds.POD_WORDS):
            return None
        return identity if documents.is_sound(piece.chunk) else None

    def entry(self, piece: Piece, found: Found) -> Entry | None:
        """Return the entry for an object, if it needs one."""
        entry = partial(Entry, found=found, locator=partial(piece.locate, found))
        identity, is_patch = found.identity, piece.given.use is Use.PATCH
        if not identity.api_version:
            has_pods = "metadata" in found.data and kinds.seeming_pod_paths(found.data)
            return entry(omission=Omission(Why.NO_API_VERSION)) if has_pods else None
        sites = self._table.get((identity.group, identity.kind))
        if sites is None:
            paths = [] if kinds.holds_no_pods(identity) or is_patch else kinds.seeming_pod_paths(found.data)
            return entry(omission=Omission(Why.UNKNOWN_KIND), unknown_paths=paths) if paths else None
        if is_patch:
            return entry(omission=Omission(Why.PATCH))
        if not identity.namespace and self._inventory.namespace:
            identity = identity._replace(namespace=self._inventory.namespace)
        pods = list(workloads(found.data, identity, sites))
        if not pods:
            return entry(omission=Omission(Why.NO_TEMPLATE)) if sites else None
        if owner := self._inventory.owner_of(found.data):
            return entry(workloads=pods, omission=Omission(Why.OWNED, str(owner.identity)))
        return entry(workloads=pods)
