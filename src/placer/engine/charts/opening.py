"""Find a release's chart and render it, or say why that cannot be done."""

from __future__ import annotations

import os
from collections.abc import Iterable, Iterator
from dataclasses import replace
from functools import partial

from placer.charts.releases import releases, unseen
from placer.charts.releases.model import Doubt, Release, Unreadable
from placer.charts.releases.surroundings import Around
from placer.charts.rendering import Renderer
from placer.charts.shelves import Shelves, Wanted, can_fetch
from placer.diagnostics.errors import FieldError, PlacerError
from placer.diagnostics.notes import Note
from placer.engine.charts.doubts import doubts_about
from placer.engine.charts.rendered import Rendered, is_skipped
from placer.engine.pipeline import Run, Task
from placer.inventory.entries import Entry, Finder
from placer.inventory.inputs import Piece
from placer.inventory.objects import Inventory
from placer.inventory.omissions import Omission, Why
from placer.kube.objects import Found, Identity
from placer.kube.paths import as_text, get
from placer.plan.planner import Status
from placer.profile.choosing import IGNORE, finding_ids
from placer.profile.model import Profile

_FINDING = "chart-missing"
_CONTEXT = frozenset(
    [
        *("PersistentVolumeClaim", "PersistentVolume", "StorageClass", "PriorityClass", "RuntimeClass"),
        *("PodDisruptionBudget", "HorizontalPodAutoscaler", "LimitRange", "ResourceQuota"),
    ]
)
"""The kinds without pods on which the scheduling of pods depends."""


def shelves_of(inventory: Inventory) -> Shelves:
    """Return the charts of `--charts`, or else of PLACER_CHARTS."""
    return Shelves(inventory.charts or [each for each in os.environ.get("PLACER_CHARTS", "").split(os.pathsep) if each])


def surroundings_of(inventory: Inventory, piece: Piece, found: Found) -> tuple[Identity, Around]:
    """Return a release's identity, with the namespace that it will be created in, and what lies around it."""
    identity = found.identity._replace(namespace=found.identity.namespace or inventory.namespace_in(piece.given))
    return identity, Around(inventory, piece.given.source.name)


def missing(chart: Wanted) -> Unreadable:
    """Say that a chart is not at hand, and how to get it."""
    problem = f"its chart, {chart}, is not at hand"
    if can_fetch(chart):
        return Unreadable(problem, "run `placer charts --fetch` on this file, or pass --charts DIR")
    if chart.has_variable or "${" in chart.pull_url:
        return Unreadable(problem, "Flux fills in a variable to find it, so pull it yourself, and pass --charts DIR")
    if chart.is_in_git:
        return Unreadable(problem, "it is not in this repository; pass --charts with a folder that holds it")
    return Unreadable(problem, "no source with a URL was found for it; pass its source's file too, or --charts DIR")


class Opener:
    """Turns releases into tasks."""

    def __init__(self, inventory: Inventory, profile: Profile, run: Run) -> None:
        self._inventory = inventory
        self._run = run
        self._shelves = shelves_of(inventory)
        self._finder = Finder(inventory, profile.kinds)

    def tasks(self, piece: Piece, found: Found) -> list[Task]:
        """Return a task for each rendered object with pods, and one for each release that cannot be rendered."""
        holder = Entry(found=found, locator=partial(piece.locate, found))
        if is_skipped(found):
            self._run.tally[Status.SKIPPED] += 1
            return []
        identity, around = surroundings_of(self._inventory, piece, found)
        try:
            listed = releases(found.data, identity, around)
            tasks = [_omitted(holder, why) for why in unseen(found.data, identity, around)]
        except Unreadable as why:
            return [_omitted(holder, why)]
        except PlacerError as error:
            self._run.errors.append(holder.located(error) if isinstance(error, FieldError) else error)
            return []
        for release in listed:
            try:
                tasks += self._render(release, holder, around)
            except Unreadable as why:
                tasks.append(_omitted(holder, why))
            except PlacerError as error:
                tasks.append(_omitted(holder, Unreadable("its chart could not be rendered", str(error))))
        return tasks

    def _render(self, release: Release, holder: Entry, around: Around) -> list[Task]:
        held = self._shelves.find(release.chart)
        if held is None:
            raise missing(release.chart)
        chart = self._shelves.open(release.chart, held)
        rendered = Rendered(
            release=release,
            renderer=Renderer(chart, release.install),
            layers=release.layers_for(chart),
            holder=holder,
            around=around,
            where=holder.locate(release.values_route),
        )
        objects = rendered.cached_objects()
        self._run.rendered_charts.update(os.path.realpath(each.path) for _, each in chart.scopes())
        for obj in (each for key, each in objects.items() if key.kind in _CONTEXT):
            self._inventory.add_rendered(obj, rendered.identity(obj).namespace)
        tasks = list(rendered.tasks(objects, self._finder, self._run))
        return [*self._doubted(holder, doubts_about(release, held, tasks)), *tasks]

    def _doubted(self, holder: Entry, doubts: Iterable[Doubt]) -> Iterator[Task]:
        """Yield a task for each guess that the release's annotation does not vouch for, and warn of other doubts."""
        is_vouched_for = _FINDING in finding_ids(as_text(get(holder.found.data, ("metadata", "annotations", IGNORE))))
        for problem, advice, is_guess in doubts:
            if not is_guess:
                self._run.messages.append(Note(f"{problem}; {advice}", holder.locate(), warning=True))
            elif not is_vouched_for:
                way_out = f"{advice}, or if it has no say in its pods, annotate this with `{IGNORE}: {_FINDING}`"
                yield Task(replace(holder, omission=Omission(Why.GUESSED, problem, way_out)))


def _omitted(holder: Entry, why: Unreadable) -> Task:
    return Task(replace(holder, omission=Omission(Why.CHART_MISSING, why.problem, why.advice)))
