"""What a check is given, and what it gives back."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Mapping, Sequence
from functools import cached_property
from typing import NamedTuple

from placer.diagnostics.locations import Location, Route
from placer.kube.objects import Identity
from placer.kube.pods import Needs
from placer.kube.taints import Fit, Taint
from placer.kube.workloads import Workload
from placer.plan.planner import Placement
from placer.scheduler.filters import Verdict
from placer.scheduler.platforms import ImageFacts
from placer.scheduler.targets import NodeGroup, Target

ERROR, WARNING = "error", "warning"


class Cluster:
    """What workloads are judged against: a profile's pools, or groups of real nodes."""

    def __init__(self, places: Sequence[Target], facts: ImageFacts) -> None:
        self.places = {nodes.name: nodes for nodes in places}
        self.facts = facts
        self.groups = [each for each in places if isinstance(each, NodeGroup)]
        self.is_real = bool(self.groups)

    @cached_property
    def labels(self) -> dict[str, set[str]]:
        """Every label that some node is known to have, with its values."""
        found: dict[str, set[str]] = {}
        for nodes in self.places.values():
            for key, values in nodes.labels.items():
                if present := {value for value in values if value is not None}:
                    found.setdefault(key, set()).update(present)
        return found

    @cached_property
    def taints(self) -> list[Taint]:
        """Every taint, once."""
        return list(dict.fromkeys(taint for nodes in self.places.values() for taint in nodes.taints))


class Subject(NamedTuple):
    """One workload, with what is already known of it."""

    workload: Workload
    pod: Needs
    verdicts: Mapping[str, Verdict]
    """By pool. Empty for fields that only serve as defaults for other workloads."""
    placement: Placement | None
    """What `apply` would do, if there is a profile and it can tell."""
    is_templated: bool
    """Whether `${...}` and `{{...}}` in it are parameters that are filled in later."""

    @property
    def fit(self) -> Fit:
        """Its best verdict."""
        return max((verdict.fit for verdict in self.verdicts.values()), default=Fit.UNKNOWN)

    def places(self, fit: Fit) -> list[str]:
        """Return the pools with one verdict."""
        return [name for name, verdict in self.verdicts.items() if verdict.fit is fit]

    def route_to(self, field: str) -> Route:
        """Return the route of a scheduling field, or of the pod where the kind has none."""
        return self.workload.field_route(field) or self.workload.route


class Problem(NamedTuple):
    """What a check found. Further lines of `fix` are YAML to paste."""

    route: Route
    message: str
    fix: str


class Check(NamedTuple):
    """One kind of finding. This record feeds the reports, SARIF and the docs."""

    id: str
    severity: str
    summary: str
    run: Callable[[Subject, Cluster], Iterator[Problem]] | None = None
    """None for a check that looks at something other than one workload."""


class Finding(NamedTuple):
    """A problem, placed in the user's files."""

    id: str
    severity: str
    where: Location
    identity: Identity | None
    path: str
    message: str
    fix: str
