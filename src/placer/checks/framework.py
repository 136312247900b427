"""What a check is given, and what it gives back."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Mapping, Sequence
from functools import cached_property
from typing import TYPE_CHECKING

from msgspec import Struct
from msgspec.structs import replace

from placer.checks.fixes import Fix
from placer.cluster import Cluster
from placer.core.findings import Severity
from placer.core.locations import Location, ResourceId, Route
from placer.inventory.objects import Inventory
from placer.inventory.workload_objects import WorkloadObject
from placer.kube.admission import Admission
from placer.kube.pod_info import NodeRequirements, PodInfo
from placer.kube.pod_spec_paths import TOLERATIONS
from placer.kube.quantities import is_extended
from placer.kube.taints import Fit, Taint
from placer.kube.validation import has_parameters
from placer.kube.workloads import Workload
from placer.plan.mutations import whole_admission
from placer.plan.planner import Placement
from placer.pools.targets import NodeGroup, Target
from placer.profile.accelerators import lacking, offered
from placer.profile.model import Profile
from placer.scheduler.accelerator_nodes import has_accelerator
from placer.scheduler.filters import judge
from placer.scheduler.platforms import ImageFacts
from placer.scheduler.reasons import Cause, FilterResult, FilterResults, Reason
from placer.yamltext.tree import Document

if TYPE_CHECKING:
    from placer.simulation.empty_cluster import EmptyCluster

_FROM_OPERATOR = Reason(Cause.OTHER, "its operator or runtime supplies part of the pod", fit=Fit.UNKNOWN)
_FROM_PARAMETER = Reason(Cause.OTHER, "a parameter decides where it runs", fit=Fit.UNKNOWN)


class FilterCache:
    """Judges each distinct pod once, allowing for what its manifest does not show."""

    def __init__(self, targets: Mapping[str, Target], admission: Admission) -> None:
        self._targets = targets
        self._admission = admission
        self._known: dict[tuple[NodeRequirements, ...], FilterResults] = {}

    def verdicts(self, workload: Workload) -> FilterResults:
        """Return the verdict for each target, on the pod as admission leaves it."""
        if has_parameters(workload):
            return FilterResults(dict.fromkeys(self._targets, FilterResult((_FROM_PARAMETER,))))
        if workload.obstacle:
            return FilterResults(dict.fromkeys(self._targets, FilterResult((_FROM_OPERATOR,))))
        admitted = self._admission.admit(workload)
        verdicts = self._best(admitted.possible_needs)
        if admitted.at_best:
            best, hope = (
                self._best((admitted.at_best,)),
                FilterResult((Reason(Cause.OTHER, admitted.hope, fit=Fit.UNKNOWN),)),
            )
            verdicts = FilterResults(
                (name, hope if each.fit < best[name].fit else each) for name, each in verdicts.items()
            )
        doubts = [Reason(Cause.OTHER, text, fit=Fit.UNKNOWN) for text in admitted.doubts]
        may_gain_tolerations = bool(doubts)
        if workload.is_partial:
            doubts.append(_FROM_OPERATOR)
            # A list of its own replaces the runtime's tolerations; with none, those may well apply.
            may_gain_tolerations |= not (workload.field(TOLERATIONS) and workload.hides_outer_tolerations)
        if not doubts:
            return verdicts
        return FilterResults({name: _doubted(each, doubts, may_gain_tolerations) for name, each in verdicts.items()})

    def _best(self, possible: tuple[NodeRequirements, ...]) -> FilterResults:
        if possible not in self._known:
            self._known[possible] = FilterResults(
                (name, max((judge(needs, target) for needs in possible), key=lambda verdict: verdict.fit))
                for name, target in self._targets.items()
            )
        return self._known[possible]


def _doubted(verdict: FilterResult, doubts: list[Reason], may_gain_tolerations: bool) -> FilterResult:
    reasons = [
        replace(each, fit=Fit.UNKNOWN) if each.taint and may_gain_tolerations else each for each in verdict.reasons
    ]
    return FilterResult((*reasons, *doubts))


class CheckContext:
    """All that a check can see beside its own subject."""

    def __init__(
        self, *, inventory: Inventory, profile: Profile, targets: Sequence[Target], cluster: Cluster, facts: ImageFacts
    ) -> None:
        self.inventory = inventory
        self.profile = profile
        self.targets = {each.name: each for each in targets}
        self.cluster = cluster
        self.nodes = cluster.nodes
        """The real nodes, if there are any."""
        self.groups = [each for each in targets if isinstance(each, NodeGroup)]
        self.facts = facts
        self.admission = whole_admission(inventory, profile, facts)
        self.judge = FilterCache(self.targets, self.admission)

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
    def costly(self) -> set[str]:
        """Those of them that have no node without one."""
        mixed = {each.name for each in self.groups if not all(map(has_accelerator, each.members))}
        return set(self.with_accelerators) - mixed

    @cached_property
    def empty_cluster(self) -> EmptyCluster:
        """The cluster with no pods on it. The simulation is slow to import, and most runs never need it."""
        from placer.simulation.empty_cluster import EmptyCluster

        return EmptyCluster(self.groups, self.profile, self.inventory, self.inventory.namespace)

    @cached_property
    def taints(self) -> list[Taint]:
        """Every taint, once."""
        return list(dict.fromkeys(taint for target in self.targets.values() for taint in target.taints))


class CheckedWorkload(Struct, frozen=True, kw_only=True, eq=False):
    """One workload, with what is already known of it."""

    workload: Workload
    needs: NodeRequirements
    """As the manifest gives them."""
    verdicts: FilterResults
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


class Problem(Struct, frozen=True, eq=False):
    """What a check found."""

    route: Route
    message: str
    fix: str
    """What to do, if none of `fixes` proves to work."""
    fixes: Iterable[Fix] = ()
    """Edits that may mend it, the best first. They are made only as they are needed."""
    identity: ResourceId | None = None
    """The object that it is about, for a check of the whole run."""
    is_about_file: bool = False
    """Whether it is enough to say it once for each file."""
    severity: Severity | None = None
    """If it differs from the check's own."""
    where: Location | None = None
    """If it is not at the route."""
    path: str = ""
    """If it is not the route."""
    gist: str = ""


Problems = Iterable[Problem]
WorkloadCheck = Callable[[CheckedWorkload, CheckContext], Problems]


def _nothing(*_: object) -> Problems:
    return ()


class Check(Struct, frozen=True, kw_only=True, eq=False):
    """One kind of finding, and what it looks at. This record feeds the reports, SARIF and the docs."""

    id: str
    severity: Severity
    summary: str
    on_workload: WorkloadCheck = _nothing
    on_object: Callable[[WorkloadObject, CheckContext], Problems] = _nothing
    on_document: Callable[[Document, CheckContext], Problems] = _nothing
    on_run: Callable[[CheckContext], Problems] = _nothing


def workload_check(id: str, severity: Severity, summary: str) -> Callable[[WorkloadCheck], Check]:
    """Make a function into a check that looks only at workloads."""
    return lambda function: Check(id=id, severity=severity, summary=summary, on_workload=function)


def with_unknowns(subject: CheckedWorkload, context: CheckContext) -> CheckedWorkload:
    """Put a workload's verdicts in doubt for what `simulate` could not tell either, if there is a cluster to go by.

    The checks go by the verdicts without this, since none of it changes which nodes suit the pod.
    """
    if not context.cluster.is_given:
        return subject
    unknowns = context.admission.unknowns(subject.workload, PodInfo.of(subject.workload))
    reasons = [Reason(Cause.OTHER, each.message, fit=Fit.UNKNOWN) for each in unknowns]
    if not reasons:
        return subject
    verdicts = {name: _doubted(each, reasons, False) for name, each in subject.verdicts.items()}
    return replace(subject, verdicts=FilterResults(verdicts))


def doubts(subject: CheckedWorkload, context: CheckContext) -> tuple[str, ...]:
    """Return what is not known on the target where the least is, apart from its size."""
    if not context.targets:
        return ("there are no pools and no nodes to judge it against",)
    if subject.verdicts.fit is not Fit.UNKNOWN:
        return ()
    each_target = (
        tuple(each.message for each in subject.verdicts[name].deciding if not _is_about_size(each, name, context))
        for name in subject.verdicts.names(Fit.UNKNOWN)
    )
    return min(each_target, key=len, default=())


def _is_about_size(reason: Reason, name: str, context: CheckContext) -> bool:
    """For a device, it is a matter of size only once the pool is known to have some."""
    if not reason.is_about_size or reason.available is not None:
        return False
    if not is_extended(reason.key):
        return True
    pool = context.profile.pools.get(name)
    return pool is not None and not lacking([reason.key], pool, context.profile, context.inventory)
