"""The words for each change to a pod that a fix can make."""

from __future__ import annotations

from collections.abc import Container, Iterable
from typing import TYPE_CHECKING, Any

from placer.core.locations import Route, dotted
from placer.kube.affinity import Requirement
from placer.kube.paths import get
from placer.kube.pod_spec_paths import SELECTOR, TOLERATIONS
from placer.kube.taints import Taint
from placer.kube.workloads import Workload
from placer.yamltext.render import inline

if TYPE_CHECKING:
    from typing_extensions import Self


def toleration_lines(taints: Iterable[Taint]) -> list[str]:
    """Return the items to paste into `tolerations`, after a warning for each taint that is rarely to be tolerated."""
    taints = list(dict.fromkeys(taints))
    cautions = [f"# Beware of {taint.key}: {taint.caution}." for taint in taints if taint.caution]
    return [*cautions, *(f"- {inline(taint.toleration().data())}" for taint in taints)]


class Steps:
    """The steps of a fix, as words. A check's `Repair` also makes their edits."""

    def __init__(self, workload: Workload, labels: Container[str] = (), *, is_manifest: bool = True) -> None:
        self.workload = workload
        self.labels = labels
        """Each label that some node has."""
        self.is_whole = True
        """Whether editing the object takes every step."""
        self.needs_cluster = False
        """Whether no change to the pod would rightly do."""
        self._is_manifest = is_manifest
        self._words: list[str] = []

    @property
    def text(self) -> str:
        """All of the steps. Indented lines are YAML to paste."""
        return "\nand ".join(dict.fromkeys(self._words))

    def place(self, field: str) -> str:
        """Name a field. A live pod's is not where its controller's manifest has it."""
        return dotted(self.workload.field_route(field) or self.workload.route) if self._is_manifest else f"its {field}"

    def _say(self, *lines: str) -> None:
        self._words.append("\n".join(lines))

    def _addition(self, field: str, lines: list[str]) -> list[str]:
        route = self.workload.field_route(field)
        if route is None:
            return [f"this kind has no {field}, so it cannot be changed here"]
        if get(self.workload.obj, route) or not self._is_manifest:
            return [f"add to {self.place(field)}:", *(f"  {line}" for line in lines)]
        return [f"add to {dotted(route[:-1])}:", f"  {route[-1]}:", *(f"    {line}" for line in lines)]

    def by_hand(self, words: str) -> Self:
        """Add a step that only a person can take."""
        self._say(words)
        self.is_whole = False
        return self

    def in_cluster(self, words: str) -> Self:
        """Add a step for the nodes, where changing the pod would leave one that cannot work or that does harm."""
        self.needs_cluster = True
        return self.by_hand(words)

    def tolerate(self, taints: Iterable[Taint]) -> Self:
        """Add a toleration for each taint."""
        self._say(*self._addition(TOLERATIONS, toleration_lines(taints)))
        return self

    def set_label(self, field: str, key: str, value: str) -> Self:
        """Make the selector, or each term that looks at a key, ask for one value of it."""
        if field == SELECTOR:
            self._say(f"set in {self.place(field)}:", f"  {inline(key)}: {inline(value)}")
        else:
            expression = inline(Requirement(key, "In", (value,)).data())
            self._say(f"replace the expressions on {key} in {self.place(field)} with:", f"  - {expression}")
        return self

    def drop_label(self, field: str, key: str) -> Self:
        """Make the selector or the required affinity stop looking at a key."""
        self._say(f"remove {key} from {self.place(field)}")
        return self

    def put(self, route: Route, value: Any, words: str = "") -> Self:
        """Set one value."""
        self._say(words)
        return self

    def remove(self, route: Route, words: str = "") -> Self:
        """Take one entry out."""
        self._say(words)
        return self

    def move(self, route: Route, destination: Route, words: str = "") -> Self:
        """Move or rename an entry, adding it to any map or list that is there already."""
        self._say(words)
        return self
