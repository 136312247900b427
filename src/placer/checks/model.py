"""What a check is given, and what it gives back."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Sequence
from dataclasses import KW_ONLY, dataclass, field
from typing import Any

from placer.checks.fixes import Fix
from placer.checks.verdicts import Judge
from placer.diagnostics.exits import Severity
from placer.diagnostics.locations import Location, Route
from placer.inventory.entries import Entry
from placer.inventory.objects import Inventory
from placer.kube.admission import Admission
from placer.kube.needs import Needs
from placer.kube.nodes import Node
from placer.kube.objects import Identity
from placer.kube.taints import Taint
from placer.kube.workloads import Workload
from placer.plan.planner import Placement
from placer.profile.accelerators import offered
from placer.profile.model import Profile
from placer.records import cached_property
from placer.scheduler.platforms import ImageFacts
from placer.scheduler.targets import NodeGroup, Target
from placer.scheduler.verdicts import Verdicts
from placer.yamltext.tree import Document


class Scene:
    """All that a check can see beside its own subject."""

    def __init__(
        self,
        *,
        inventory: Inventory,
        profile: Profile,
        targets: Sequence[Target],
        nodes: Sequence[Node],
        facts: ImageFacts,
    ) -> None:
        self.inventory = inventory
        self.profile = profile
        self.targets = {each.name: each for each in targets}
        self.nodes = nodes
        """The real nodes, if there are any."""
        self.groups = [each for each in targets if isinstance(each, NodeGroup)]
        self.facts = facts
        self.admission = Admission(inventory)
        self.rendered_charts: set[str] = set()
        """The real paths of the charts whose workloads have been rendered and judged."""
        self.judge = Judge(self.targets, self.admission)

    @cached_property
    def labels(self) -> dict[str, set[str]]:
        """Every label that some node is known to have, with its values."""
        found: dict[str, set[str]] = {}
        for target in self.targets.values():
            for key, values in target.labels.items():
                if values != (None,):
                    found.setdefault(key, set()).update(value for value in values if value is not None)
        return found

    @cached_property
    def with_accelerators(self) -> list[str]:
        """The names of the targets whose capacity or taints show an accelerator."""
        return [name for name, target in self.targets.items() if offered(target)]

    @cached_property
    def taints(self) -> list[Taint]:
        """Every taint, once."""
        return list(dict.fromkeys(taint for target in self.targets.values() for taint in target.taints))


@dataclass(frozen=True, kw_only=True, eq=False)
class Subject:
    """One workload, with what is already known of it."""

    workload: Workload
    needs: Needs
    """As the manifest gives them."""
    verdicts: Verdicts
    """Empty for fields that only serve as defaults for other workloads."""
    placement: Placement | None
    """What `apply` would do, if there is a profile and it can tell."""
    is_first_change: bool
    """Whether the placement's changes can be made without those of the object's other pods."""
    is_templated: bool
    """Whether its kind fills in parameters such as `${...}` by itself."""

    def route_to(self, field: str) -> Route:
        """Return the route of a scheduling field, or of the pod where the kind has none."""
        return self.workload.field_route(field) or self.workload.route


@dataclass(frozen=True, eq=False)
class Problem:
    """What a check found."""

    route: Route
    message: str
    fix: str
    """What to do, if none of `fixes` proves to work."""
    _: KW_ONLY
    fixes: Iterable[Fix] = ()
    """Edits that may mend it, the best first. They are made only as they are needed."""
    identity: Identity | None = None
    """The object that it is about, for a check of the whole run."""
    is_about_file: bool = False
    """Whether it is enough to say it once for each file."""
    severity: Severity | None = None
    """If it differs from the check's own."""
    where: Location | None = None
    """If it is not at the route."""
    path: str = ""
    """If it is not the route."""


Problems = Iterable[Problem]


def _nothing(*_: object) -> Problems:
    return ()


@dataclass(frozen=True, kw_only=True, eq=False)
class Check:
    """One kind of finding, and what it looks at. This record feeds the reports, SARIF and the docs."""

    id: str
    severity: Severity
    summary: str
    on_workload: Callable[[Subject, Scene], Problems] = _nothing
    on_object: Callable[[Entry, Scene], Problems] = _nothing
    on_document: Callable[[Document, Scene], Problems] = _nothing
    on_run: Callable[[Scene], Problems] = _nothing


@dataclass(frozen=True, kw_only=True, slots=True)
class Finding:
    """A problem, placed in the user's files."""

    id: str
    severity: Severity
    where: Location
    identity: Identity | None
    path: str
    message: str
    fix: str
    patch: Sequence[dict[str, Any]] | None = field(default=None, compare=False)
    """The fix as a JSON Patch to the object, if it has one and that was asked for."""
