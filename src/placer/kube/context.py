"""The other objects that a workload's meaning can depend on."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Protocol

from placer.kube.objects import Object


class Context(Protocol):
    """Finds objects, wherever they came from."""

    def all(self, group: str, kind: str) -> Sequence[Object]:
        """Return the objects of a kind."""

    def find(self, group: str, kind: str, namespace: str, name: str) -> Object | None:
        """Return one object. The namespace is empty for a kind that has none."""

    def listed(self, group: str, kind: str) -> bool:
        """Whether a cluster's objects of a kind are all known, so that one which is not found does not exist."""


class NoContext:
    """Knows of no other object."""

    def all(self, group: str, kind: str) -> Sequence[Object]:
        """Return nothing."""
        return ()

    def find(self, group: str, kind: str, namespace: str, name: str) -> Object | None:
        """Return nothing."""
        return None

    def listed(self, group: str, kind: str) -> bool:
        """Vouch for no kind."""
        return False


NO_CONTEXT: Context = NoContext()
