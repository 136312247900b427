"""Find the CustomResourceDefinition of a kind, without reading the others, which can be megabytes."""

from __future__ import annotations

import re
from contextlib import suppress
from typing import Any

from placer.diagnostics.errors import PlacerError
from placer.inventory.inputs import Piece, Use
from placer.inventory.objects import Inventory
from placer.kube.paths import get
from placer.records import cached_property

_GROUP, _KIND = "apiextensions.k8s.io", "CustomResourceDefinition"


class Definitions:
    """The CRDs in the input, and then those that the cluster has."""

    def __init__(self, inventory: Inventory) -> None:
        self._inventory = inventory

    def of(self, group: str, kind: str) -> dict[str, Any] | None:
        """Return the CRD of a kind. One in the input is looked for only if it could describe a pod."""
        named = re.compile(rf"""kind["']?\s*:\s*["']?{re.escape(kind)}\b""")
        candidates: list[dict[str, Any]] = []
        for piece in self._pieces:
            if piece.given.data is not None or (group in piece.chunk.text and named.search(piece.chunk.text)):
                with suppress(PlacerError):
                    candidates += (each.data for each in piece.objects() if each.identity.kind == _KIND)
        for crd in (*candidates, *self._inventory.cluster.all(_GROUP, _KIND)):
            if (get(crd, ("spec", "group")), get(crd, ("spec", "names", "kind"))) == (group, kind):
                return crd
        return None

    @cached_property
    def _pieces(self) -> list[Piece]:
        pieces: list[Piece] = []
        for given in self._inventory.inputs:
            if given.use is Use.MANIFEST and (given.data is not None or _KIND.encode() in given.source.content):
                with suppress(PlacerError):
                    pieces += (each for each in given.pieces() if given.data is not None or _may_serve(each.chunk.text))
        return pieces


def _may_serve(text: str) -> bool:
    return _KIND in text and any(word in text for word in ("tolerations", "nodeSelector", "emplate"))
