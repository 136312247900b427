"""Find a release's chart and render it, or say why that cannot be done."""

from __future__ import annotations

import os
from dataclasses import replace
from functools import partial

from placer.charts.releases import releases
from placer.charts.releases.model import Release, Unreadable
from placer.charts.releases.surroundings import Around
from placer.charts.rendering import Renderer
from placer.charts.shelves import Held, Shelves, Wanted, can_fetch
from placer.diagnostics.errors import FieldError, PlacerError
from placer.diagnostics.notes import Note
from placer.engine.charts.caching import Renders
from placer.engine.charts.rendered import Rendered
from placer.engine.pipeline import Run, Task
from placer.inventory.entries import Entry, Finder
from placer.inventory.inputs import Piece
from placer.inventory.objects import Inventory
from placer.inventory.omissions import Omission, Why
from placer.kube.objects import Found, Identity
from placer.kube.paths import get, text_map
from placer.plan.planner import Status
from placer.profile.choosing import SKIP
from placer.profile.model import Profile


def shelves_of(inventory: Inventory) -> Shelves:
    """Return the charts of `--charts`, or else of PLACER_CHARTS."""
    return Shelves(inventory.charts or [each for each in os.environ.get("PLACER_CHARTS", "").split(os.pathsep) if each])


def is_skipped(found: Found) -> bool:
    """Whether a release is annotated to be left out, chart and all."""
    return text_map(get(found.data, ("metadata", "annotations"))).get(SKIP, "false").strip().lower() != "false"


def surroundings_of(inventory: Inventory, piece: Piece, found: Found) -> tuple[Identity, Around]:
    """Return a release's identity, with the namespace that it will be created in, and what lies around it."""
    identity = found.identity._replace(namespace=found.identity.namespace or inventory.namespace_in(piece.given))
    return identity, Around(inventory, piece.given.source.name)


def missing(chart: Wanted) -> Unreadable:
    """Say that a chart is not at hand, and how to get it."""
    problem = f"its chart, {chart}, is not at hand"
    if can_fetch(chart):
        return Unreadable(problem, "run `placer charts --fetch` on this file, or pass --charts DIR")
    if chart.is_in_git:
        return Unreadable(problem, "it is not in this repository; pass --charts with a folder that holds it")
    return Unreadable(problem, "no source with a URL was found for it; pass its source's file too, or --charts DIR")


def substitute(chart: Wanted, held: Held) -> str:
    """Say that a chart stands in for the one that a release asks for."""
    if chart.is_in_git:
        return f"its chart is in another repository, so it was rendered with {held.path}, which may differ"
    return f"it asks for {chart}, but was rendered with version {held.version}, from {held.path}, which may differ"


class Opener:
    """Turns releases into tasks."""

    def __init__(self, inventory: Inventory, profile: Profile, run: Run) -> None:
        self._inventory = inventory
        self._run = run
        self._shelves = shelves_of(inventory)
        self._finder = Finder(inventory, profile.kinds)
        self._renders = Renders(profile, self._finder, inventory.cluster)

    def tasks(self, piece: Piece, found: Found) -> list[Task]:
        """Return a task for each rendered object with pods, and one for each release that cannot be rendered."""
        holder = Entry(found=found, locator=partial(piece.locate, found))
        if is_skipped(found):
            self._run.tally[Status.SKIPPED] += 1
            return []
        try:
            listed = releases(found.data, *surroundings_of(self._inventory, piece, found))
        except Unreadable as why:
            return [_omitted(holder, why)]
        except PlacerError as error:
            self._run.errors.append(holder.located(error) if isinstance(error, FieldError) else error)
            return []
        tasks: list[Task] = []
        for release in listed:
            try:
                tasks += self._render(release, holder)
            except Unreadable as why:
                tasks.append(_omitted(holder, why))
            except PlacerError as error:
                tasks.append(_omitted(holder, Unreadable("its chart could not be rendered", str(error))))
        return tasks

    def _render(self, release: Release, holder: Entry) -> list[Task]:
        held = self._shelves.find(release.chart)
        if held is None:
            raise missing(release.chart)
        chart = self._shelves.open(release.chart, held)
        rendered = Rendered(
            release=release,
            renderer=Renderer(chart, release.install),
            layers=release.layers_for(chart),
            holder=holder,
            where=holder.locate(release.values_route),
        )
        objects = self._renders.objects(rendered)
        self._run.rendered_charts.update(os.path.realpath(each.path) for _, each in chart.scopes())
        doubts = [*release.doubts, *([] if held.is_asked_for else [substitute(release.chart, held)])]
        self._run.messages += (Note(doubt, holder.locate(), warning=True) for doubt in doubts)
        for obj in filter(self._renders.is_context, objects.values()):
            self._inventory.add_rendered(obj, rendered.identity(obj).namespace)
        return list(rendered.tasks(objects, self._finder, self._run))


def _omitted(holder: Entry, why: Unreadable) -> Task:
    return Task(replace(holder, omission=Omission(Why.CHART_MISSING, why.problem, why.advice)))
