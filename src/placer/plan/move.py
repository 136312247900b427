"""Plan `move` and `remove`: they follow what each workload does now, not the rules."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from contextlib import suppress
from functools import partial
from typing import TYPE_CHECKING

from msgspec.structs import replace

from placer.core.errors import PlacerError
from placer.core.findings import Finding
from placer.core.locations import Route
from placer.kube.objects import Context
from placer.kube.paths import as_text, get
from placer.kube.pod_info import Constraints, own_tolerations
from placer.kube.pod_spec_paths import AFFINITY, SELECTOR, TOLERATIONS, FieldScope
from placer.kube.taints import Fit
from placer.kube.validation import has_placeholder
from placer.kube.workloads import Workload
from placer.plan import conflicts
from placer.plan.conflicts import ConstraintTransfer, open_pools
from placer.plan.draft import Draft, PodDraft
from placer.plan.node_fields import tolerate
from placer.plan.planner import Placement, Plan, Planner, Status
from placer.plan.pod import label, refuse_harm, schedule
from placer.plan.remove import PoolRemoval, prune_emptied, prune_scaffolding
from placer.plan.usage import Usage, confining, marks, may_enter, preferences, usage
from placer.profile.choice import HARDWARE_PROFILE, POOL, By, Choice, ChosenBy, Options, Undecided, choose, skip_reason
from placer.profile.model import FAIL, PREFER, REQUIRE, TOLERATE, Pool, Profile
from placer.scheduler.platforms import ImageFacts
from placer.scheduler.plugins.node_affinity import key_fit, label_reasons

if TYPE_CHECKING:
    from placer.plan.schedulability import Schedulability

_TYPES = {SELECTOR: dict, TOLERATIONS: list, AFFINITY: dict}


# What `move` and `remove` cannot do for a workload, in words for the user.


def why_it_must_stay(workload: Workload, old: Pool, *, is_concerned: bool) -> str:
    """Return why a workload must be left as it is though it uses a pool, or may. It is empty if nothing is."""
    for field, expected in _TYPES.items():
        if (value := workload.field(field)) and not isinstance(value, expected):
            advice = "render the file first" if has_placeholder(value) else "`placer check` says what is wrong"
            return f"its {field} cannot be read, and may name {old.name}; {advice}"
    keys = {*marks(old), *(each.key for each in old.all_tolerations())}
    terms = (*Constraints.of(workload).alternatives(), *preferences(workload))
    entries = [(each.key, list(each.values)) for term in terms for each in term]
    entries += [(each.key, [each.value]) for each in own_tolerations(workload)]
    for key, values in entries:
        if has_placeholder(key) or (key in keys and has_placeholder(values)):
            return f"a placeholder decides whether {key} names {old.name}; change its value, or render the file first"
    if is_concerned and as_text(workload.spec.get("nodeName")):
        return "nodeName fixes its node; take that out first"
    return ""


def cannot_follow(workload: Workload, old: Pool, new: Pool, profile: Profile) -> Iterator[Finding]:
    """Warn if a workload's own constraints let it onto the old pool, but not onto the new."""
    constraints = Constraints.of(workload)
    if open_pools(constraints, [old, new], profile) == [old]:
        reasons = [
            each.message for each in label_reasons(constraints, profile.nodes[new.name]) if each.fit is Fit.BLOCKED
        ]
        why = "; ".join(reasons) or "it selects another pool"
        yield Finding.shortfall(f"it could run on {old.name}, but cannot on {new.name}: {why}")


def still_held(workload: Workload, old: Pool, profile: Profile) -> Iterator[Finding]:
    """Say what still ties a workload to a pool that it has just been taken out of."""
    if asked := confining(workload, old, profile):
        outcome = "stays there" if may_enter(workload, old) else "stays Pending"
        text = f"it asks for {' and '.join(map(str, asked))}, which {old.name} has and no other pool open to it does"
        yield Finding.shortfall(f"{text}; change that too, or it {outcome}")
    elif (used := usage(workload, old, profile)).tolerates and used.others:
        names = " and ".join(each.name for each in used.others)
        yield Finding(f"it still tolerates {old.name}, as it needs the same tolerations for {names}")


def after(workload: Workload, old: Pool, new: Pool | None, profile: Profile) -> Iterator[Finding]:
    """Yield what still ties a workload to the old pool, or keeps it from that pool alone."""
    if workload.runtime and usage(workload.runtime.workload, old, profile).verbs:
        name = workload.runtime.workload.identity
        yield Finding(f"it also gets {old.name} from {name}, which must leave that pool too")
    own = marks(old)
    terms = (*Constraints.of(workload).alternatives(), *preferences(workload))
    for each in dict.fromkeys(each for term in terms for each in term):
        avoids_it = each.operator == "NotIn" and own.get(each.key) in each.values
        if new and avoids_it and key_fit([each], profile.nodes[new.name]) is not Fit.BLOCKED:
            text = f"its {each} keeps it off {old.name} but not off {new.name}; change that if it should"
            yield Finding.warning(text)


class Mover(Planner):
    """Takes workloads out of one pool, and into another if there is one."""

    def __init__(
        self,
        profile: Profile,
        options: Options,
        facts: ImageFacts,
        context: Context,
        *,
        old: str,
        new: str | None,
        cluster: Schedulability | None = None,
    ) -> None:
        super().__init__(profile, options, facts, context, cluster)
        self.old = self.leaves = _one_pool(profile, old)
        self.new = None if new is None else _one_pool(profile, new)
        if self.new:
            self.new.require_in_use()
        if self.new is self.old:
            raise PlacerError(f"{old} is both the pool to leave and the pool to go to; name two pools")

    def reminders(self) -> list[Finding]:
        """Name the rules that would send workloads back on the next `apply`."""
        return [
            Finding(f"rule {rule.number} still names {self.old.name}; change it before the next `apply`", rule.where)
            for rule in self.profile.rules
            if self.old.name in rule.pools
        ]

    def plan(self, workloads: Sequence[Workload]) -> Plan:
        """Plan the workloads of one object. Defaults come first, so the pods under them inherit the move."""
        draft = Draft(workloads[0].obj)
        placements = [self._move(draft, workload) for workload in workloads]
        if changed := [index for index, each in enumerate(placements) if each.changes]:
            mark, last = draft.mark(), placements[changed[-1]]
            for index in reversed(changed):
                prune_scaffolding(draft, workloads[index], self.profile.sites_of(workloads[index].identity))
            placements[changed[-1]] = replace(last, changes=[*last.changes, *draft.changes[mark.changes :]])
        return Plan(draft.obj, placements)

    def _move(self, draft: Draft, workload: Workload) -> Placement:
        untouched = partial(Placement, workload=workload, choice=Choice())
        # What a runtime gives is changed in the runtime.
        used = usage(replace(workload, runtime=None), self.old, self.profile)
        is_concerned = bool(used.verbs or self._annotations(workload))
        obstacle = why_it_must_stay(workload, self.old, is_concerned=is_concerned)
        remarks = [] if used.verbs else list(after(workload, self.old, self.new, self.profile))
        if not (is_concerned or obstacle or remarks):
            return untouched(status=Status.UNCONCERNED)
        if skipping := self._skipping(workload):
            return untouched(choice=skipping, status=Status.SKIPPED)
        if obstacle:
            return untouched(status=Status.UNPLACEABLE, remarks=[Finding.shortfall(f"left alone: {obstacle}")])
        if not is_concerned:
            return untouched(status=Status.UNCONCERNED, remarks=remarks)
        choice = Choice(
            pools=(self.new,) if self.new else (),
            source=ChosenBy(By.COMMAND),
            mode=REQUIRE if used.selects or used.is_confined else PREFER if used.prefers else TOLERATE,
            on_conflict=self.options.on_conflict or self.profile.on_conflict or FAIL,
        )
        done = self.attempt(draft, workload, choice, lambda pod: self._change(pod, used, choice))
        is_stuck = done.status is Status.UNCHANGED and any(each.fails_strict for each in done.remarks)
        return replace(done, status=Status.UNPLACEABLE) if is_stuck else done

    def _skipping(self, workload: Workload) -> Choice | None:
        if skip_reason(workload.merged("annotations")) or any(rule.skip for rule in self.profile.rules):
            with suppress(Undecided):
                choice = choose(workload, self.profile, self.options)
                return choice if choice.skip else None
        return None

    def _change(self, pod: PodDraft, used: Usage, choice: Choice) -> None:
        before = pod.workload
        if used.verbs:
            self._leave(pod, used, choice)
            prune_emptied(pod, before)
            if self.new is None:
                pod.remarks += still_held(pod.workload, self.old, self.profile)
            elif choice.mode != REQUIRE:
                pod.remarks += cannot_follow(before, self.old, self.new, self.profile)
        self._follow_annotations(pod)
        pod.remarks += after(pod.workload, self.old, self.new, self.profile)
        if used.selects and self.old.resources and before.resource_blocks():
            pod.remarks.append(Finding(f"its resources stay as they are, though {self.old.name} may have set them"))
        if self.new and choice.mode == REQUIRE and pod.workload.obj is not before.obj:
            refuse_harm(pod, before, choice, self.profile, self.facts)

    def _leave(self, pod: PodDraft, used: Usage, choice: Choice) -> None:
        leaving = PoolRemoval(pod, self.old, self.profile, staying=used.others, successor=self.new)
        if used.selects:
            leaving.constraints()
        if used.prefers:
            leaving.preferences()
        leaving.workload_labels()
        if self.new:
            self._enter(pod, self.new, used, choice)
        # These go last, because an emptied list would give way to an inherited one.
        leaving.tolerations()

    def _enter(self, pod: PodDraft, new: Pool, used: Usage, choice: Choice) -> None:
        workload = pod.workload
        # Where something of the user's own rules the new pool out, the policy says what then.
        is_ruled_out = not conflicts.open_pools(Constraints.of(workload), [new], self.profile)
        if (choice.mode == REQUIRE and is_ruled_out) or (used.selects and not self.old.labels):
            schedule(pod, choice, self.profile)
        if choice.mode == REQUIRE and not is_ruled_out:
            carrying = ConstraintTransfer(pod, self.profile.nodes[new.name])
            carrying.exclusions()
            if not used.others:
                carrying.preferences()
        if workload.layer is not FieldScope.DEFAULTS or workload.field_route(TOLERATIONS):
            tolerate(pod, [new])
        if used.selects and not used.others:
            label(pod, choice)

    def _annotations(self, workload: Workload) -> list[Route]:
        """Return the route of each annotation on the way to a pod that names the old pool."""
        holders = [(*workload.route[:depth], "metadata", "annotations") for depth in range(len(workload.route) + 1)]
        routes = [(*holder, key) for holder in holders for key in (POOL, *HARDWARE_PROFILE)]
        return [route for route in routes if as_text(get(workload.obj, route)) == self.old.name]

    def _follow_annotations(self, pod: PodDraft) -> None:
        """An annotation that still named the old pool would send the workload back on the next `apply`."""
        for route in self._annotations(pod.workload):
            key = route[-1]
            if self.new and (key == POOL or self.new.is_hardware_profile):
                pod.draft.put(route, self.new.name, f"name {self.new.name} in {key}")
            else:
                pod.remarks.append(
                    Finding.warning(f"its annotation {key} still names {self.old.name}; change or remove it")
                )


def _one_pool(profile: Profile, name: str) -> Pool:
    if name == "*":
        raise PlacerError(f"name one pool, of: {', '.join(profile.pools)}")
    return profile.named((name,))[0]
