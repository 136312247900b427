"""Plan `move` and `remove`: they follow what each workload does now, not the rules."""

from __future__ import annotations

from collections.abc import Sequence
from contextlib import suppress

from placer.diagnostics.errors import PlacerError
from placer.diagnostics.notes import Note
from placer.kube.context import Context
from placer.kube.paths import as_map, as_text, get
from placer.kube.pods import Constraints
from placer.kube.sites import TOLERATIONS, Layer
from placer.kube.workloads import Workload
from placer.plan import conflicts, queue, selector, tolerations
from placer.plan.draft import Draft, PodDraft
from placer.plan.leaving import Leaving, prune_emptied
from placer.plan.planner import Placement, Plan, Planner, Status
from placer.plan.pod import refuse_harm, schedule
from placer.plan.remarks import Level
from placer.plan.usage import Usage, usage
from placer.profile.choosing import HARDWARE_PROFILE, POOL, SKIP, By, Choice, Chooser, Options, Undecided, choose
from placer.profile.model import FAIL, PREFER, REQUIRE, TOLERATE, Pool, Profile
from placer.scheduler.platforms import ImageFacts


class Mover(Planner):
    """Takes workloads out of one pool, and into another if there is one."""

    def __init__(
        self, profile: Profile, options: Options, facts: ImageFacts, context: Context, *, old: str, new: str | None
    ) -> None:
        super().__init__(profile, options, facts, context)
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
        return Plan(draft.obj, placements)

    def _move(self, draft: Draft, workload: Workload) -> Placement:
        used = usage(workload, self.old, self.profile)
        if not used.verbs:
            return Placement(workload=workload, choice=Choice(), status=Status.UNCONCERNED)
        if skipping := self._skipping(workload):
            return Placement(workload=workload, choice=skipping, status=Status.SKIPPED)
        choice = Choice(
            pools=(self.new,) if self.new else (),
            source=Chooser(By.COMMAND),
            mode=REQUIRE if used.selects else PREFER if used.prefers else TOLERATE,
            on_conflict=self.options.on_conflict or self.profile.on_conflict or FAIL,
        )
        return self.attempt(draft, workload, choice, lambda pod: self._change(pod, used, choice))

    def _skipping(self, workload: Workload) -> Choice | None:
        if SKIP in workload.merged("annotations") or any(rule.skip for rule in self.profile.rules):
            with suppress(Undecided):
                choice = choose(workload, self.profile, self.options)
                return choice if choice.skip else None
        return None

    def _change(self, pod: PodDraft, used: Usage, choice: Choice) -> None:
        before = pod.workload
        leaving = Leaving(pod, self.old, self.profile, staying=used.others, successor=self.new)
        leaving.constraints()
        leaving.preferences()
        leaving.tolerations()
        leaving.workload_labels()
        if self.new:
            self._enter(pod, self.new, used, choice)
        prune_emptied(pod, before)
        self._follow_annotations(pod)
        if used.selects and self.old.resources and before.resource_blocks():
            pod.remark(f"its resources stay as they are, though {self.old.name} may have set them", Level.NOTE)
        if self.new and used.selects and pod.workload.obj is not before.obj:
            refuse_harm(pod, before, choice, self.profile, self.facts)

    def _enter(self, pod: PodDraft, new: Pool, used: Usage, choice: Choice) -> None:
        workload = pod.workload
        if used.selects and not conflicts.open_pools(Constraints.of(workload), [new], self.profile):
            # Something of the user's own rules the new pool out, and the policy says what then.
            schedule(pod, choice, self.profile)
        elif used.selects and not self.old.labels:
            selector.select(pod, new, Constraints.of(workload))
        if workload.layer is not Layer.DEFAULTS or workload.field_route(TOLERATIONS):
            tolerations.tolerate(pod, [new])
        if used.selects and not used.others:
            queue.label(pod, choice)

    def _follow_annotations(self, pod: PodDraft) -> None:
        """An annotation that still named the old pool would send the workload back on the next `apply`."""
        route = pod.workload.route
        for depth in range(len(route) + 1):
            at = (*route[:depth], "metadata", "annotations")
            annotations = as_map(get(pod.draft.obj, at))
            for key in (key for key in (POOL, *HARDWARE_PROFILE) if as_text(annotations.get(key)) == self.old.name):
                if self.new and (key == POOL or self.new.is_hardware_profile):
                    pod.draft.put((*at, key), self.new.name, f"name {self.new.name} in {key}")
                else:
                    pod.remark(f"its annotation {key} still names {self.old.name}; change or remove it", Level.WARNING)


def _one_pool(profile: Profile, name: str) -> Pool:
    if name == "*":
        raise PlacerError(f"name one pool, of: {', '.join(profile.pools)}")
    return profile.named((name,))[0]
