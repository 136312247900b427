"""Plan `move` and `remove`: they follow what each workload does now, not the rules."""

from __future__ import annotations

from collections.abc import Sequence
from contextlib import suppress
from dataclasses import replace
from functools import partial
from typing import TYPE_CHECKING

from placer.diagnostics.errors import PlacerError
from placer.diagnostics.locations import Route
from placer.diagnostics.notes import Note
from placer.kube.context import Context
from placer.kube.needs import Constraints
from placer.kube.paths import as_text, get
from placer.kube.sites import TOLERATIONS, Layer
from placer.kube.workloads import Workload
from placer.plan import conflicts, leftovers, queue, tolerations
from placer.plan.carrying import Carrying
from placer.plan.draft import Draft, PodDraft
from placer.plan.leaving import Leaving
from placer.plan.planner import Placement, Plan, Planner, Status
from placer.plan.pod import refuse_harm
from placer.plan.pruning import prune_emptied, prune_scaffolding
from placer.plan.remarks import Level, Remark
from placer.plan.scheduling import schedule
from placer.plan.usage import Usage, usage
from placer.profile.choosing import HARDWARE_PROFILE, POOL, SKIP, By, Choice, Chooser, Options, Undecided, choose
from placer.profile.model import FAIL, PREFER, REQUIRE, TOLERATE, Pool, Profile
from placer.scheduler.platforms import ImageFacts

if TYPE_CHECKING:
    from placer.plan.schedulability import Schedulability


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
        self.old = _one_pool(profile, old)
        self.new = None if new is None else _one_pool(profile, new)
        if self.new:
            self.new.require_in_use()
        if self.new is self.old:
            raise PlacerError(f"{old} is both the pool to leave and the pool to go to; name two pools")

    def reminders(self) -> list[Note]:
        """Name the rules that would send workloads back on the next `apply`."""
        return [
            Note(f"rule {rule.number} still names {self.old.name}; change it before the next `apply`", rule.where)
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
        obstacle = leftovers.obstacle(workload, self.old, is_concerned=is_concerned)
        remarks = [] if used.verbs else list(leftovers.after(workload, self.old, self.new, self.profile))
        if not (is_concerned or obstacle or remarks):
            return untouched(status=Status.UNCONCERNED)
        if skipping := self._skipping(workload):
            return untouched(choice=skipping, status=Status.SKIPPED)
        if obstacle:
            return untouched(status=Status.UNPLACEABLE, remarks=[Remark(f"left alone: {obstacle}", Level.SHORTFALL)])
        if not is_concerned:
            return untouched(status=Status.UNCONCERNED, remarks=remarks)
        choice = Choice(
            pools=(self.new,) if self.new else (),
            source=Chooser(By.COMMAND),
            mode=REQUIRE if used.selects or used.is_confined else PREFER if used.prefers else TOLERATE,
            on_conflict=self.options.on_conflict or self.profile.on_conflict or FAIL,
        )
        done = self.attempt(draft, workload, choice, lambda pod: self._change(pod, used, choice))
        is_stuck = done.status is Status.UNCHANGED and any(each.level is Level.SHORTFALL for each in done.remarks)
        return replace(done, status=Status.UNPLACEABLE) if is_stuck else done

    def _skipping(self, workload: Workload) -> Choice | None:
        if SKIP in workload.merged("annotations") or any(rule.skip for rule in self.profile.rules):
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
                pod.remarks += leftovers.still_held(pod.workload, self.old, self.profile)
            elif choice.mode != REQUIRE:
                pod.remarks += leftovers.cannot_follow(before, self.old, self.new, self.profile)
        self._follow_annotations(pod)
        pod.remarks += leftovers.after(pod.workload, self.old, self.new, self.profile)
        if used.selects and self.old.resources and before.resource_blocks():
            pod.remark(f"its resources stay as they are, though {self.old.name} may have set them", Level.NOTE)
        if self.new and choice.mode == REQUIRE and pod.workload.obj is not before.obj:
            refuse_harm(pod, before, choice, self.profile, self.facts)

    def _leave(self, pod: PodDraft, used: Usage, choice: Choice) -> None:
        leaving = Leaving(pod, self.old, self.profile, staying=used.others, successor=self.new)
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
            carrying = Carrying(pod, self.profile.nodes[new.name])
            carrying.exclusions()
            if not used.others:
                carrying.preferences()
        if workload.layer is not Layer.DEFAULTS or workload.field_route(TOLERATIONS):
            tolerations.tolerate(pod, [new])
        if used.selects and not used.others:
            queue.label(pod, choice)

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
                pod.remark(f"its annotation {key} still names {self.old.name}; change or remove it", Level.WARNING)


def _one_pool(profile: Profile, name: str) -> Pool:
    if name == "*":
        raise PlacerError(f"name one pool, of: {', '.join(profile.pools)}")
    return profile.named((name,))[0]
