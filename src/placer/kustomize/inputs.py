"""An input that kustomizations build, or have built."""

from __future__ import annotations

from collections.abc import Sequence
from typing import TYPE_CHECKING, ClassVar

from placer.inventory.inputs import Home, Input
from placer.records import dataclass

if TYPE_CHECKING:
    from placer.kustomize.cases import Case
    from placer.kustomize.output import Output
    from placer.kustomize.tree import Tree


@dataclass(frozen=True, kw_only=True, eq=False)
class Arranged(Input):
    """An input, with what the kustomizations around it say."""

    is_arranged: ClassVar[bool] = True

    homes: Sequence[Home] = ()
    """Each namespace that some build gives it."""
    tree: Tree | None = None
    """For a file, the kustomizations around it."""
    reaches_out: bool = True
    """Whether the overlays of it that are not in the input count too."""
    is_patched: bool = False
    """Whether it is a generated file, which its kustomizations are to patch."""
    output: Output | None = None
    """For what `kustomize build` printed, where that came from."""
    case: Case | None = None
    """For one object that placer has built itself, where that came from."""

    def namespace_of(self, own: str) -> str:
        """Return the namespace that one of its objects goes into; empty if its builds do not agree."""
        namespaces = {home.of(own) for home in self.homes} or {own}
        return namespaces.pop() if len(namespaces) == 1 else ""
