"""The other objects that a workload's meaning can depend on."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any, Protocol


class Context(Protocol):
    """Finds objects, wherever they came from."""

    def all(self, group: str, kind: str) -> Sequence[dict[str, Any]]:
        """Return the objects of a kind."""

    def find(self, group: str, kind: str, namespace: str, name: str) -> dict[str, Any] | None:
        """Return one object. The namespace is empty for a kind that has none."""


class NoContext:
    """Knows of no other object."""

    def all(self, group: str, kind: str) -> Sequence[dict[str, Any]]:
        """Return nothing."""
        return ()

    def find(self, group: str, kind: str, namespace: str, name: str) -> dict[str, Any] | None:
        """Return nothing."""
        return None


NO_CONTEXT: Context = NoContext()
