"""Carry the plans for rendered objects back into the values that render them."""

from __future__ import annotations

from collections.abc import Iterator, Sequence

from msgspec.structs import replace

from placer.core.edits import Add, Edit, Remove, applied, under
from placer.core.errors import PlacerError
from placer.core.locations import dotted
from placer.pipeline.driver import DocumentState, Run
from placer.pipeline.stages import give_up
from placer.plan.draft import Change, edits_of
from placer.plan.planner import Plan
from placer.sources.helm.expansion import Rendered, RenderedTask
from placer.sources.helm.post_renderers import is_hook
from placer.sources.helm.release import setting
from placer.sources.helm.renderer import aligned
from placer.sources.helm.solver import MissReason, ReleaseSettings, ValueMiss, cause, place


def edit_releases(unit: DocumentState, tasks: Sequence[RenderedTask], run: Run) -> None:
    """Give a document the edits to the releases of some tasks, and mark the pods that none can place."""
    for rendered in dict.fromkeys(task.rendered for task in tasks if _has_changes(task)):
        try:
            outcome = _place(rendered, [task for task in tasks if task.rendered is rendered])
            edits = list(_edits(rendered, outcome))
        except PlacerError as error:
            error.where = rendered.where
            run.errors.append(error)
            continue
        holder = rendered.holder
        unit.edits += (under(holder.found.route, edit) for edit in edits)
        changes = [
            Change(edit, f"{'remove' if isinstance(edit, Remove) else 'set'} {dotted(edit.route)}") for edit in edits
        ]
        first = next(task.plan.placements[0] for task in tasks if task.rendered is rendered and task.plan)
        run.carried.append((holder, Plan(applied(holder.found.data, edits), [replace(first, changes=changes)])))


def _has_changes(task: RenderedTask) -> bool:
    return bool(task.plan and task.plan.changes)


def _place(rendered: Rendered, siblings: list[RenderedTask]) -> ReleaseSettings:
    tasks = list(filter(_has_changes, siblings))
    # The plans may be for objects from the cache, which may have had other random names.
    objects = rendered.objects()
    planned = {task.key: task.entry.found.data for task in siblings}
    keys = dict(zip(aligned(objects, planned), objects, strict=True))
    wanted = {
        keys[task.key]: applied(objects[keys[task.key]], edits_of(task.plan.changes)) for task in tasks if task.plan
    }
    outcome = place(rendered.renderer, rendered.layers, rendered.release.post_renderers, wanted)
    for task in tasks:
        if miss := outcome.misses.get(keys[task.key]):
            give_up(task, f"{cause(miss, keys[task.key])}; {_way_out(task, miss)}")
    return outcome


def _way_out(task: RenderedTask, miss: ValueMiss) -> str:
    post = task.rendered.release.post_renderers
    if post and not post.sees_hooks and is_hook(task.entry.found.data):
        return (
            "it is a hook, which Flux may not patch; if your Flux has `postRenderStrategy`, set it to `combined`, "
            "or else use placer's webhook or a `skip` rule"
        )
    if miss.obstacle is MissReason.OVERRIDDEN:
        return "move that setting in with the other values"
    first = "give both the same pool, " if miss.obstacle is MissReason.SHARED else ""
    means = "placer's webhook" if task.rendered.release.values_route else "placer as Helm's post-renderer"
    return f"{first}use {means}, or add a `skip` rule for it"


def _edits(rendered: Rendered, outcome: ReleaseSettings) -> Iterator[Edit]:
    release, obj = rendered.release, rendered.holder.found.data
    if outcome.layers.own != rendered.layers.own:
        if release.name_route and not outcome.layers.own:
            naming = [Add(release.name_route, release.install.name)]
            obj = applied(obj, naming)
            yield from naming
        yield from setting(obj, release.values_route, outcome.layers.own)
    if outcome.post_renderers and outcome.post_renderers is not release.post_renderers:
        yield from setting(obj, release.post_renderers_route, outcome.post_renderers.listed)
