"""Plan one object: a pure function of the object, the profile and facts about images."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Sequence
from enum import Enum, auto
from functools import cached_property, partial
from typing import TYPE_CHECKING, Any

from msgspec import Struct
from msgspec.structs import replace

from placer.core.errors import Conflict, FieldError, PlacerError
from placer.core.findings import Finding
from placer.core.locations import Location, Route
from placer.kube.objects import NO_CONTEXT, Context
from placer.kube.paths import as_text
from placer.kube.pod_spec_paths import FieldScope
from placer.kube.policies import has_namespace_policies, names_a_policy
from placer.kube.validation import has_parameters
from placer.kube.workloads import Workload
from placer.plan import warnings
from placer.plan.conflicts import KEEP_ADVICE
from placer.plan.draft import Change, Draft, PodDraft, Unsupported
from placer.plan.pod import place
from placer.plan.warnings import warn
from placer.profile.choice import Choice, Options, choose
from placer.profile.model import KEEP, REQUIRE, TOLERATE, Pool, Profile
from placer.scheduler.platforms import ImageFacts, no_facts

if TYPE_CHECKING:
    from placer.kube.admission import Admission
    from placer.plan.schedulability import Schedulability

_NAMES_NONE = "left alone, as it names no hardware profile and others in the input do"


class Status(Enum):
    """What became of a workload. `report/summary.py` has the words for each."""

    PLACED = auto()
    UNCHANGED = auto()
    UNMATCHED = auto()
    UNCONCERNED = auto()
    """It does not use the pool that is being left."""
    SKIPPED = auto()
    KEPT = auto()
    """It is in conflict, and the policy is to leave it so."""
    LEFT = auto()
    UNPLACEABLE = auto()
    CONFLICT = auto()


class Placement(Struct, frozen=True, kw_only=True, eq=False):
    """What became of one workload."""

    workload: Workload
    choice: Choice
    status: Status
    changes: Sequence[Change] = ()
    remarks: Sequence[Finding] = ()
    conflict: Conflict | None = None

    @property
    def is_settled(self) -> bool:
        """Whether it ends up with what was chosen for it."""
        return self.status in (Status.PLACED, Status.UNCHANGED)


class Plan(Struct, frozen=True):
    """An object after placement, and how it came about."""

    obj: dict[str, Any]
    placements: list[Placement]

    @property
    def changes(self) -> list[Change]:
        """Every change, in order."""
        return [change for placement in self.placements for change in placement.changes]


class Planner:
    """Plans objects under one profile."""

    leaves: Pool | None = None
    """The pool that it takes workloads out of."""

    def __init__(
        self,
        profile: Profile,
        options: Options,
        facts: ImageFacts = no_facts,
        context: Context = NO_CONTEXT,
        cluster: Schedulability | None = None,
    ) -> None:
        if options.pool:
            try:
                for pool in profile.named((options.pool,)):
                    pool.require_in_use()
            except PlacerError as error:
                raise PlacerError(f"--pool: {error.message}") from None
        self.profile = profile
        self.options = options
        self.facts = facts
        self.context = context
        self._cluster = cluster
        # Only these keys look at anything that placer writes.
        self._rules_see_edits = any(
            match.conditions(key)
            for rule in profile.rules
            for match in filter(None, (rule.match, rule.exclude))
            for key in ("expr", "requests", "accelerator", "labels")
        )

    def require_work(self) -> None:
        """Refuse a profile that could place nothing, rather than pass manifests through."""
        if not (self.profile.pools or self.profile.rules):
            raise PlacerError("the profile has no pools and no rules; add `pools:`", Location(self.profile.path))

    def choose(self, workload: Workload) -> Choice:
        """Return what a workload is to get."""
        return choose(workload, self.profile, self.options)

    def wanted_images(self, workloads: Sequence[Workload]) -> Iterator[tuple[str, Route]]:
        """Yield the images that planning these workloads will ask about, with where each is named."""
        for workload in workloads:
            if workload.knows_its_images and not _is_bound(workload) and self.choose(workload).architectures:
                yield from ((image, workload.image_route(image)) for image in workload.images())

    def plan(self, workloads: Sequence[Workload]) -> Plan:
        """Plan the workloads of one object."""
        plan = self._plan(workloads)
        if plan.obj is not workloads[0].obj and self._rules_see_edits:
            self._refuse_unstable(plan)
        return plan

    def admit(self, pod: Workload) -> Plan:
        """Plan a pod as it is created."""
        if not pod.is_daemon:
            return self.plan([pod])
        # It is tied to one node already, so anything but a toleration could strand it.
        draft, choice = Draft(pod.obj), replace(self.choose(pod), mode=TOLERATE, architectures=())
        placement = self.carry_out(draft, pod, choice)
        return Plan(draft.obj, [placement])

    def _plan(self, workloads: Sequence[Workload]) -> Plan:
        if len(workloads) == 1 and (only := workloads[0]).layer is FieldScope.POD:
            draft = Draft(only.obj)
            placement = self.carry_out(draft, only, self.choose(only))
            return Plan(draft.obj, [placement])
        chosen = [(workload, self.choose(workload)) for workload in workloads]
        if all(workload.layer is FieldScope.POD for workload in workloads):
            return self._each(chosen)
        # Defaults serve every pod under them, so they are used only if all are to get the same.
        pods = [choice for each, choice in chosen if each.inherits and each.layer is FieldScope.POD]
        common = pods[0] if pods else chosen[0][1]
        if not pods or (len({choice.outcome for choice in pods}) == 1 and not common.architectures):
            plan = self._each([(each, own if each.layer is FieldScope.POD else common) for each, own in chosen])
            kept = next((each for each in plan.placements if each.status is Status.KEPT), None)
            if kept is None:
                return plan
            if not pods:
                return Plan(workloads[0].obj, [kept])
        advice = "the object's templates get different placements, so no default can serve the pods that rely on this"
        separate = []
        for workload, choice in chosen:
            if workload.layer is FieldScope.POD:
                separate.append((workload, choice))
            elif workload.serves_unlisted:
                separate.append((workload, common))
        return self._each(separate, layer_obstacle=advice)

    def _each(self, chosen: Sequence[tuple[Workload, Choice]], layer_obstacle: str = "") -> Plan:
        draft = Draft(chosen[0][0].obj)
        placements = [
            self.carry_out(draft, workload, choice, "" if workload.layer is FieldScope.POD else layer_obstacle)
            for workload, choice in chosen
        ]
        return Plan(draft.obj, placements)

    def carry_out(self, draft: Draft, workload: Workload, choice: Choice, obstacle: str = "") -> Placement:
        """Change one workload in a draft, wholly or not at all."""
        placement = partial(Placement, workload=workload, choice=choice)
        if choice.skip:
            return placement(status=Status.SKIPPED)
        if not (choice.pools or choice.architectures or choice.resources):
            remarks = [] if self.options.has_default else [Finding(_NAMES_NONE)]
            return placement(status=Status.UNMATCHED, remarks=remarks)
        if _is_bound(workload):
            return placement(status=Status.LEFT, remarks=[Finding("left alone, as nodeName fixes its node")])
        if obstacle := obstacle or workload.obstacle:
            text = f"{workload.components[-1]} was not placed: {obstacle}"
            return placement(status=Status.UNPLACEABLE, remarks=[Finding.shortfall(text)])
        return self.attempt(draft, workload, choice, lambda pod: self._place(pod, choice))

    def _place(self, pod: PodDraft, choice: Choice) -> None:
        for pool in choice.pools:
            if pool.is_retired:
                problem = f"conflict: pool {pool.name}, chosen by {choice.source}, is retired"
                raise Conflict(problem, f"Choose another pool, {KEEP_ADVICE}", pod.workload.route)
        place(pod, choice, self._profile_for(choice), self.facts)

    def attempt(
        self, draft: Draft, workload: Workload, choice: Choice, change: Callable[[PodDraft], None]
    ) -> Placement:
        """Make a change to one workload, and undo it if it cannot be made whole or would do harm."""
        placement = partial(Placement, workload=workload, choice=choice)
        pod, mark = PodDraft(draft, workload), draft.mark()
        try:
            change(pod)
            changed = pod.workload
            self._require_admitted(workload, changed, choice)
            if self._cluster:
                self._cluster.require(workload, pod, choice)
        except Unsupported as missing:
            draft.undo(mark)
            text = f"not placed: it needs {missing}, and {workload.path} has no such field"
            return placement(status=Status.UNPLACEABLE, remarks=[Finding.shortfall(text)])
        except Conflict as found:
            draft.undo(mark)
            conflict = _unrendered(found) if has_parameters(workload) else found
            return placement(status=Status.KEPT if choice.on_conflict == KEEP else Status.CONFLICT, conflict=conflict)
        if workload.runtime or changed.site.hazards:
            warn(pod, workload, choice, self.profile)
        changes = draft.changes[mark.changes :]
        pod.remarks += warnings.remarks(changed, choice, self._profile_for(choice), self.context)
        if changes and workload.site.caution:
            pod.remarks.append(Finding(workload.site.caution))
        return placement(status=Status.PLACED if changes else Status.UNCHANGED, changes=changes, remarks=pod.remarks)

    @cached_property
    def _has_policies(self) -> bool:
        return has_namespace_policies(self.context)

    @cached_property
    def _admission(self) -> Admission:
        from placer.kube.admission import Admission

        return Admission(self.context)

    def _require_admitted(self, before: Workload, after: Workload, choice: Choice) -> None:
        """Raise a conflict for the first thing that admission refuses after an edit, and did not before."""
        if after.obj is before.obj or not (names_a_policy(after, self.context) or self._has_policies):
            return
        refusals = self._admission.admit(after).refusals if self._admission.affects(after) else ()
        known = {each.problem for each in self._admission.admit(before).refusals} if refusals else set()
        for refusal in refusals:
            if refusal.problem not in known:
                chosen = f" with pool {' or '.join(choice.names)}, chosen by {choice.source}" if choice.pools else ""
                advice = f"Choose another pool, change the profile or that object, {KEEP_ADVICE}"
                raise Conflict(f"conflict{chosen}: once placed, {refusal.text}", advice, refusal.route)

    def _profile_for(self, choice: Choice) -> Profile:
        """Return the profile in which a hardware profile from another namespace stands for its namesake."""
        if self.profile.other_namespaces:
            for pool in choice.pools:
                if self.profile.pools.get(pool.name) != pool:
                    return self.profile.with_pool(pool)
        return self.profile

    def _refuse_unstable(self, plan: Plan) -> None:
        """Refuse an edit after which the rules would decide otherwise."""
        for first in plan.placements:
            if first.workload.layer is not FieldScope.POD or first.status is Status.CONFLICT:
                continue
            placed = first.workload.within(plan.obj)
            choice = self.choose(placed)
            if choice.rules == first.choice.rules:
                continue
            second = self.carry_out(Draft(plan.obj), placed, choice)
            if second.changes or second.conflict or (choice.pools and choice.names != first.choice.names):
                old, new = (
                    " and ".join(str(rule) for rule in own.rules if rule not in other.rules)
                    or str(own.source or "no rule")
                    for own, other in ((first.choice, choice), (choice, first.choice))
                )
                raise FieldError(
                    f"the edit under {old} would make {new} win on the next run; reorder the "
                    "rules, or narrow a match so that both runs agree",
                    placed.route,
                )


def _unrendered(conflict: Conflict) -> Conflict:
    problem = "conflict: a placeholder decides where it runs, so the file needs rendering"
    return Conflict(problem, f"Render it first, as in `envsubst < FILE | placer apply`, {KEEP_ADVICE}", conflict.route)


def _is_bound(workload: Workload) -> bool:
    return bool(as_text(workload.spec.get("nodeName")))


def unselectable(choice: Choice) -> str | None:
    """Return the name of a lone pool that a pod should be tied to, but that has no labels."""
    if len(choice.pools) == 1 and choice.mode != TOLERATE:
        pool = choice.pools[0]
        if not (pool.labels or (choice.mode == REQUIRE and pool.workload_labels)):
            return pool.name
    return None
