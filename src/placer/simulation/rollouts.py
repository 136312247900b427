"""What a controller has to do for one workload."""

from __future__ import annotations

from collections.abc import Iterable, Iterator, Mapping, Sequence

from msgspec import Struct, field

from placer.core.findings import Finding, Severity
from placer.core.locations import Location, ResourceId
from placer.kube.field_tables.table import Unmodelled
from placer.scheduler.cluster_state import ExistingPod, PodSet
from placer.scheduler.reasons import Cause, Reason
from placer.simulation.new_pods import Charge


class PendingPods(Struct, frozen=True, kw_only=True, eq=False):
    """Some alike pods that need a node."""

    pod_set: PodSet
    number: int = 1
    node: str = ""
    """The only one that will do, if there is one."""
    exists: bool = False
    """Whether they have been created, so that quotas count them already."""
    replaces: ExistingPod | None = None
    surges: bool = False
    """Whether the pod that it replaces stays until this one runs."""
    waits: bool = False
    """Whether it is held back while too many earlier slots are stuck."""
    is_passing: bool = False
    """Whether a later slot replaces it."""


class Rolling(Struct, frozen=True):
    """The bounds of a Deployment's rolling update, in pods."""

    surge: int
    unavailable: int
    together: int = 0
    """How many new pods must have a place before any starts."""


class QueueAdmission(Struct, frozen=True, eq=False):
    """One way in which a queue can admit a gang."""

    charges: Sequence[Charge]
    rollouts: Mapping[Rollout, Sequence[PendingPods]]


class Gang(Struct, kw_only=True, eq=False):
    """Pods of one or more workloads, none of which starts unless enough can."""

    name: str
    minimum: int = 0
    shares: dict[Rollout, int] = field(default_factory=dict)
    """How many pods it must have of each workload."""
    admissions: Sequence[QueueAdmission] = ()
    """Empty unless a queue must admit it."""
    doubts_without_room: list[Reason] = field(default_factory=list)
    """What is not known if it runs only by preempting, or on new nodes."""


class Phase(Struct, kw_only=True, eq=False):
    """Some objects of a release that are applied together: a hook, a sync wave, or all but the hooks."""

    earlier: Phase | None
    awaited: list[Rollout]
    """Those that must run, or end, before the next phase begins."""
    is_sure: bool
    """False if the next phase may begin without them."""

    def before(self) -> Iterator[Phase]:
        """Yield the earlier phases, the latest first."""
        phase = self.earlier
        while phase:
            yield phase
            phase = phase.earlier


class Rollout(Struct, kw_only=True, eq=False):
    """One workload's way from the pods that it has to those that it should have."""

    identity: ResourceId
    where: Location = field(default_factory=Location)
    path: str = ""
    replicas: int | None = 0
    pod_set: PodSet | None = None
    """The pods of its template."""
    slots: list[PendingPods] = field(default_factory=list)
    kept: list[ExistingPod] = field(default_factory=list)
    """Its running pods that are up to date."""
    surplus: int = 0
    """How many of those go, because it shrinks."""
    old: list[ExistingPod] = field(default_factory=list)
    """Pods that go: one by one if it is `rolling`, and otherwise at once."""
    withdrawn: list[ExistingPod] = field(default_factory=list)
    """Pods that wait, and that its slots count as not yet made."""
    rolling: Rolling | None = None
    window: int = 1
    """How many slots may be stuck before those that wait are held back."""
    gang: Gang | None = None
    doubts: list[Reason] = field(default_factory=list)
    """What is not known, and could keep its pods from running."""
    hopes: list[Reason] = field(default_factory=list)
    """What is not known, and could let its pods run where they seem not to."""
    refusal: Reason | None = None
    """Why the API server would refuse its object, or its controller would make no pods."""
    phase: Phase | None = None
    """None if its release is applied all at once."""
    batch: Rollout | None = None
    """What is played in its place, and in that of others like it."""
    ends: bool = False
    """Whether its pods end, and give up their room, once all of them have run."""
    is_daemon: bool = False
    is_reported: bool = True

    @property
    def wanted(self) -> int:
        """How many pods need a node."""
        return sum(slot.number for slot in self.slots)

    def gates(self) -> list[Phase]:
        """Return the phases that it is sure to wait for, the latest first."""
        return [each for each in self.phase.before() if each.is_sure] if self.phase else []

    def doubt(self, found: Iterable[Unmodelled], cause: Cause = Cause.OTHER) -> None:
        """Take some things that are not modelled among its doubts and its hopes."""
        for each in found:
            reason = Reason(cause, each.problem)
            self.doubts += [reason] if each.may_block else []
            self.hopes += [reason] if each.may_help else []

    def finding(self, name: str, message: str, fix: str, severity: Severity = Severity.WARNING) -> Finding:
        """Return a finding about its workload."""
        return Finding(message, self.where, severity, id=name, fix=fix, identity=self.identity)

    def pod_sets(self) -> Iterator[PodSet]:
        """Yield each pod set of which it may place pods."""
        admitted = (slot for each in (self.gang.admissions if self.gang else ()) for slot in each.rollouts[self])
        yield from dict.fromkeys(slot.pod_set for slot in (*self.slots, *admitted))

    def leaving(self) -> list[ExistingPod]:
        """Return the pods that may go."""
        replaced = (slot.replaces for slot in self.slots if slot.replaces)
        return [*self.old, *replaced, *(self.kept if self.surplus else ())]

    @property
    def unborn(self) -> int:
        """How many more pods of the old template are made, since a Deployment is scaled before it is rolled."""
        return max(0, (self.replicas or 0) - len(self.kept) - len(self.old)) if self.rolling else 0

    def hurdles(self, most: int) -> Iterator[tuple[PendingPods, list[ExistingPod]]]:
        """Yield some slots, each with the old pods that stay until one of its pods runs."""
        if self.rolling:
            if not self.rolling.unavailable and len(self.old) <= self.wanted:
                yield self.slots[0], self.old
            return
        replacing = [slot for slot in self.slots if slot.replaces]
        for slot in self.slots[:most] if replacing else ():
            if self.is_daemon:
                staying = [slot] if slot.surges else []
            else:
                staying = replacing[replacing.index(slot) + 1 :] if slot.replaces else replacing
            if staying:
                yield slot, [each.replaces for each in staying if each.replaces]
