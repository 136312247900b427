"""Carry the plans for rendered objects back into the values that render them."""

from __future__ import annotations

import os
import re
from collections.abc import Callable, Iterator, Sequence
from contextlib import suppress
from typing import Any

from msgspec import Struct
from msgspec.structs import replace

from placer import disk
from placer.core.edits import Add, Edit, Remove, Replace, applied, under
from placer.core.errors import PlacerError
from placer.core.locations import Route, dotted
from placer.inventory.files import is_generated
from placer.inventory.objects import Inventory
from placer.kube.paths import get, leaves
from placer.pipeline.driver import DocumentState, Errand, Rewrite, Run
from placer.pipeline.stages import give_up
from placer.plan.draft import Change, edits_of
from placer.plan.planner import Placement, Plan
from placer.profile.model import Profile
from placer.sources.helm import embedded
from placer.sources.helm.differences import NotThere, rebased
from placer.sources.helm.operators import HOLDER, SettingTask
from placer.sources.helm.post_renderers import is_hook
from placer.sources.helm.readers import Readers
from placer.sources.helm.release import Release, Unreadable, ValuesSlot, setting
from placer.sources.helm.rendered import Holder, Rendered, RenderedTask
from placer.sources.helm.renderer import aligned
from placer.sources.helm.renders import Renders
from placer.sources.helm.solver import Goal, MissReason, NewSetting, ReleaseSettings, ValueMiss, cause, place
from placer.sources.helm.templates import pod_templates
from placer.sources.helm.value_paths import SCHEDULING, field_named
from placer.sources.helm.values import ValueLayers
from placer.sources.helm.values_file import open_values
from placer.yamltext.edit import edit, in_source
from placer.yamltext.source_file import SourceFile

_TOLERATIONS = re.compile(rb"[tT]olerations")
_OWN_FILE = "give each a values file of its own"


class _Refused(Exception):
    """Placement cannot go into some slot. The text says why."""


class _Attempt(Struct, frozen=True, kw_only=True):
    """What it takes to write into one slot, and what that does for each release which reads it."""

    outcomes: dict[Rendered, ReleaseSettings]
    edits: Sequence[Edit] = ()
    rewrites: Sequence[Rewrite] = ()

    @property
    def misses(self) -> int:
        return sum(len(each.misses) for each in self.outcomes.values())


class ReleaseEditor:
    """Edits the releases of one document. A slot of None stands for the values in a release's own object."""

    def __init__(
        self,
        unit: DocumentState,
        tasks: Sequence[RenderedTask],
        listed: Sequence[tuple[Holder, Release]],
        inventory: Inventory,
        profile: Profile,
        run: Run,
    ) -> None:
        self._unit, self._listed, self._inventory, self._profile, self._run = unit, listed, inventory, profile, run
        self._renders = Renders.of(inventory)
        self._tasks: dict[Rendered, list[RenderedTask]] = {}
        for task in tasks:
            if isinstance(task, SettingTask) and any(each.value is None for each in _new_settings(task)):
                give_up(task, "placer does not know how to write it in the form that it takes; set it by hand")
            self._tasks.setdefault(task.rendered, []).append(task)
        self._changing = {id(each.release): each for each, own in self._tasks.items() if any(map(_has_changes, own))}
        self._tried: dict[object, _Attempt | _Refused] = {}
        self._settled: set[Rendered] = set()

    def edit(self) -> None:
        """Give the document its edits, and mark the pods that none can place."""
        for rendered in self._changing.values():
            if self._run.errand is Errand.SOLVE:
                for slot in self._slots(rendered)[:1]:
                    self._renders.start(*self._job(rendered, slot), self._run)
                continue
            try:
                if attempt := self._settle(rendered):
                    self._carry_out(rendered, attempt)
            except PlacerError as error:
                error.where = error.where if error.where.line else rendered.where
                self._run.errors.append(error)

    def foresee(self) -> None:
        """Mark those pods, in the releases that show a sign of having any. A search takes several renders."""
        for rendered in self._changing.values():
            tasks, release = self._tasks[rendered], rendered.release
            settable = {each.name for each in pod_templates(rendered.renderer.chart, _TOLERATIONS)}
            is_partly_placed = any(
                task.plan and not task.plan.changes and task.plan.placements[0].is_settled for task in tasks
            )
            is_plain = release.values_route is not None and not release.label
            if is_partly_placed or not is_plain or any(task.key.template not in settable for task in tasks):
                with suppress(PlacerError):  # `apply` reports it.
                    self._settle(rendered)

    def _slots(self, rendered: Rendered) -> list[ValuesSlot | None]:
        """What has to be taken out is best taken out where it is written."""
        release = rendered.release
        slots = [*([None] if release.values_route is not None else []), *release.slots]
        changes = (change for task in self._tasks[rendered] if task.plan for change in task.plan.changes)
        if any(isinstance(each.edit, Remove | Replace) for each in changes):
            slots.sort(key=lambda each: not self._names_a_pool((each or release).layers))
        return slots

    def _names_a_pool(self, layers: ValueLayers) -> bool:
        placing = (each for each in leaves(layers.own) if any(field_named(step) in SCHEDULING for step in each[0]))
        return any(not self._profile.pool_keys.isdisjoint((route[-1], str(value))) for route, value in placing)

    def _settle(self, rendered: Rendered) -> _Attempt | None:
        """Choose the first slot that places the most, and give up the rest."""
        if rendered in self._settled:
            return None
        best, refusals = None, []
        for slot in self._slots(rendered):
            attempt = self._attempt(rendered, slot)
            if isinstance(attempt, _Refused):
                refusals.append(str(attempt))
            elif self._settled.isdisjoint(attempt.outcomes) and (best is None or attempt.misses < best.misses):
                best = attempt
                if not best.misses:
                    break
        if best is None:
            why = "; ".join(filter(None, (*refusals[:1], rendered.release.way_out or _OWN_FILE * (not refusals))))
            for task in filter(_has_changes, self._tasks[rendered]):
                give_up(task, why)
            return None
        self._settled.update(best.outcomes)
        for each, outcome in best.outcomes.items():
            for task in self._tasks[each]:
                if miss := outcome.misses.get(task.key):
                    give_up(task, "; ".join(filter(None, (cause(miss, task.key), self._way_out(task, miss)))))
        return best

    def _attempt(self, rendered: Rendered, slot: ValuesSlot | None) -> _Attempt | _Refused:
        key = os.path.realpath(slot.path) if slot else (rendered.holder, rendered.release.values_route)
        if key not in self._tried:
            try:
                self._tried[key] = self._in_file(rendered, slot) if slot else self._in_object(rendered)
            except _Refused as refusal:
                self._tried[key] = refusal
        return self._tried[key]

    def _in_object(self, rendered: Rendered) -> _Attempt:
        holder, route = rendered.holder, rendered.release.values_route
        own = [release for each, release in self._listed if each is holder]
        readers = [self._changing.get(id(each)) for each in own if each.values_route == route] or [rendered]
        outcomes, results = {}, []
        for reader in readers:
            if reader:
                outcomes[reader] = self._solved(reader, None)
                results.append(list(_edits(reader, outcomes[reader])))
            if reader is None or results[0] != results[-1]:
                raise _Refused(f"its template serves releases that need different edits; {_OWN_FILE}")
        if holder.reread and results[0]:
            wanted = {id(each.release): outcome.layers.own for each, outcome in outcomes.items()}
            expected = [(each.chart, wanted.get(id(each), each.layers.own)) for each in own]
            try:
                again = holder.reread(applied(holder.entry.found.data, results[0]))
            except (Unreadable, PlacerError):
                again = []
            if [(each.chart, each.layers.own) for each in again] != expected:
                raise _Refused(f"what is written in its template would not reach it as it is; {_OWN_FILE}")
        return _Attempt(outcomes=outcomes, edits=results[0])

    def _in_file(self, rendered: Rendered, slot: ValuesSlot) -> _Attempt:
        real = os.path.realpath(slot.path)
        given = (each for each in self._inventory.inputs if not (each.is_found or self._run.edits_files))
        if not (self._run.edits_files or any(os.path.realpath(each.source.name) == real for each in given)):
            raise _Refused(f"its values are in {slot.path}, which only -i and --diff change")
        source = SourceFile(slot.path, b"") if slot.listing else disk.read_file(slot.path)
        if is_generated(source):
            raise _Refused(f"its values file {slot.path} is generated; set the values in what it is generated from")
        others = [each for _, each in self._listed if each is not rendered.release and real in each.reads]
        holders = Readers.of(self._inventory, self._profile, rendered.holder).of_file(real)
        shared = _Refused(f"other releases read {slot.path} too, and do not need the same edit; {_OWN_FILE}")
        if (others and not slot.may_be_shared) or holders - {each.key for each, _ in self._listed}:
            raise _Refused(f"other releases read {slot.path} too; {_OWN_FILE}")
        outcomes = {rendered: self._solved(rendered, slot)}
        values = outcomes[rendered].layers.own
        for other in others if values != slot.layers.own else ():
            reader = self._changing.get(id(other))
            theirs = next((each for each in other.slots if os.path.realpath(each.path) == real), None)
            if reader is None or theirs is None:
                raise shared
            outcomes[reader] = self._solved(reader, theirs)
            if outcomes[reader].layers.own != values:
                raise shared
        if values == slot.layers.own:
            return _Attempt(outcomes=outcomes)
        piece = next(open_values(source).pieces())
        splices = in_source(piece.chunk, edit(piece.document, setting(piece.document.data, (), values)))
        try:
            listing = [slot.listing()] if slot.listing else []
        except Unreadable as why:
            raise _Refused(f"{why.problem}; {why.advice}") from None
        return _Attempt(outcomes=outcomes, rewrites=[Rewrite(source, list(splices), False, is_whole=True), *listing])

    def _solved(self, rendered: Rendered, slot: ValuesSlot | None) -> ReleaseSettings:
        return self._renders.result(*self._job(rendered, slot))

    def _job(self, rendered: Rendered, slot: ValuesSlot | None) -> tuple[object, Callable[[], ReleaseSettings]]:
        renderer, post = rendered.renderer.fork(), rendered.release.post_renderers
        layers = rendered.release.layers_for(renderer.chart, slot.layers) if slot else rendered.layers
        tasks = [task for task in self._tasks[rendered] if not task.entry.is_setting]
        planned = {task.key: task.entry.found.data for task in tasks}
        edits = {task.key: edits_of(task.plan.changes) for task in tasks if task.plan and task.plan.changes}
        placed = [task.key for task in tasks if task.plan and all(map(_gets_a_pool, task.plan.placements))]
        own = (task for task in self._tasks[rendered] if isinstance(task, SettingTask))
        settings = {task.key: new for task in own if (new := _new_settings(task))}

        def job() -> ReleaseSettings:
            # The plans may be for objects from the cache, which may have had other random names.
            objects = post(renderer.render(layers)) if post else renderer.render(layers)
            keys = dict(zip(aligned(objects, planned), objects, strict=True))
            wanted = {keys[key]: applied(objects[keys[key]], own) for key, own in edits.items()}
            outcome = place(renderer, layers, post, Goal(wanted, {keys[key] for key in placed}, settings))
            misses = {key: miss for key in (*edits, *settings) if (miss := outcome.misses.get(keys.get(key, key)))}
            return replace(outcome, misses=misses)

        patching = post and (post.listed, post.sees_hooks, post.metadata, sorted(post.disabled_hooks))
        return (renderer.chart, renderer.install, repr((layers, patching, edits, placed, settings))), job

    def _way_out(self, task: RenderedTask, miss: ValueMiss) -> str:
        release = task.rendered.release
        post = release.post_renderers
        if post and not post.sees_hooks and is_hook(task.entry.found.data):
            return (
                "it is a hook, which Flux may not patch; if your Flux has `postRenderStrategy`, set it to `combined`, "
                "or else use `placer policy` or a `skip` rule"
            )
        if miss.obstacle is MissReason.OVERRIDDEN:
            return release.way_out or "move that setting in with the other values"
        if task.entry.is_setting:
            return ""
        first = ""
        if miss.obstacle is MissReason.SHARED:
            sharing = (each.plan for each in self._tasks[task.rendered] if each.key in (task.key, miss.other))
            modes = {each.choice.mode for plan in sharing if plan for each in plan.placements}
            first = "give both the same pool and `mode`, " if len(modes) > 1 else "give both the same pool, "
        means = "placer as Helm's post-renderer" if release.install.sees_cluster and not post else "`placer policy`"
        return f"{first}use {means}, or add a `skip` rule for it"

    def _carry_out(self, rendered: Rendered, attempt: _Attempt) -> None:
        entry, edits = rendered.holder.entry, attempt.edits
        self._unit.rewrites += attempt.rewrites
        self._run.rewrites_belong_together |= len(attempt.rewrites) > 1
        self._unit.edits += (under(entry.found.route, each) for each in edits)
        changes = [
            Change(each, f"{'remove' if isinstance(each, Remove) else 'set'} {dotted(each.route)}") for each in edits
        ]
        first = next(task.plan.placements[0] for task in self._tasks[rendered] if task.plan)
        self._run.carried.append((entry, Plan(applied(entry.found.data, edits), [replace(first, changes=changes)])))


def _has_changes(task: RenderedTask) -> bool:
    return bool(task.plan and task.plan.changes)


def _gets_a_pool(placement: Placement) -> bool:
    return placement.is_settled and bool(placement.choice.pools)


def _new_settings(task: SettingTask) -> list[NewSetting]:
    """Return the settings that a task's plan changes."""
    changed = []
    for each in task.settings if task.plan else ():
        route = (HOLDER, each.path.field.value, *each.path.inner)
        if task.plan and (data := get(task.plan.obj, route)) != get(task.entry.found.data, route):
            changed.append(NewSetting(each.path, each.form.written(data, each.value), each.landings))
    return changed


def _edits(rendered: Rendered, outcome: ReleaseSettings) -> Iterator[Edit]:
    release, holder = rendered.release, rendered.holder
    obj, post = holder.entry.found.data, release.post_renderers
    if outcome.layers.own != rendered.layers.own:
        assert release.values_route is not None
        if release.name_route and not outcome.layers.own:
            naming = [
                Add(release.name_route, get(obj, (*release.name_route[:2], "metadata", "name")) or release.install.name)
            ]
            obj = applied(obj, naming)
            yield from naming
        yield from _setting(holder, obj, release.values_route, rendered.layers.own, outcome.layers.own)
    if post and outcome.post_renderers and outcome.post_renderers.listed != post.listed:
        yield from _setting(holder, obj, release.post_renderers_route, post.listed, outcome.post_renderers.listed)


def _setting(holder: Holder, obj: dict[str, Any], route: Route, old: Any, new: Any) -> list[Edit]:
    """Return the edits that turn `old` into `new`, and keep each variable or template that `old` was filled in from."""
    if holder.reread is None:
        return setting(obj, route, new)
    written = get(obj, route)
    try:
        if not (isinstance(written, str) and "{{" in written):
            data = embedded.read_templated(written) if isinstance(written, str) else written
            return setting(obj, route, rebased(data, old, new, holder.escaped))
        data = rebased(embedded.read_templated(written), old, new, holder.escaped)
        return [Replace(route, embedded.write_templated(written, data))]
    except (NotThere, PlacerError):
        problem = f"what has to change in {dotted(route)} is filled in from a variable or a template"
        raise _Refused(f"{problem}; change it where it is defined") from None
