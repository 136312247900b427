"""A release with its chart at hand, and the tasks for what it renders."""

from __future__ import annotations

from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from typing import Any

from placer.charts.helm import UNKNOWN_NAMESPACE
from placer.charts.layers import Layers, overlaid
from placer.charts.releases.model import Release
from placer.charts.rendering import Key, Objects, Renderer
from placer.diagnostics.errors import FieldError
from placer.diagnostics.locations import Location, Route
from placer.engine.pipeline import Run, Task
from placer.engine.releases import KINDS
from placer.inventory.entries import Entry, Finder
from placer.inventory.inputs import Input
from placer.inventory.omissions import Omission, Why
from placer.kube.objects import Found, Identity, identify
from placer.kube.paths import as_list, as_map, get, text_map
from placer.kube.workloads import Origin

_OWN_ANNOTATIONS = "placer/"


@dataclass(frozen=True, kw_only=True, eq=False)
class Rendered:
    """All that it takes to render a release again."""

    release: Release
    renderer: Renderer
    layers: Layers
    holder: Entry
    """The object, or the values file, in which its values are."""
    where: Location
    """Where its pods are said to be."""

    def objects(self) -> Objects:
        """Return what it installs."""
        rendered, post = self.renderer.render(self.layers.given), self.release.post_renderers
        return post(rendered) if post else rendered

    def identity(self, obj: dict[str, Any]) -> Identity:
        """Say which of its objects one is, with the namespace that it goes into, if that is known."""
        identity = identify(obj)
        is_unstated = identity.namespace in ("", UNKNOWN_NAMESPACE)
        return identity._replace(namespace=self.release.install.namespace) if is_unstated else identity

    def entry(self, key: Key, obj: dict[str, Any], finder: Finder) -> Entry | None:
        """Return the entry for one of its objects, if that needs one."""
        # `placer/pool` and the like count on a release as on each of its objects.
        marks = text_map(get(self.holder.found.data, ("metadata", "annotations")))
        if own := {name: text for name, text in marks.items() if name.startswith(_OWN_ANNOTATIONS)}:
            obj = overlaid(
                obj, {"metadata": {"annotations": {**own, **text_map(get(obj, ("metadata", "annotations")))}}}
            )
        entry = finder.entry(next(Input.of_data(obj).pieces()), Found((), obj, self.identity(obj)))
        if entry is None or not entry.workloads:
            entry = _inner_release(Found((), obj, self.identity(obj)), self.locator(key)) or entry
        if entry is None:
            return None
        charts = "/".join(key.template.partition("/templates/")[0].split("/charts/"))
        origin = Origin(path=self.where.file, chart=charts)
        workloads = [replace(each, origin=origin) for each in entry.workloads]
        return replace(entry, locator=self.locator(key), workloads=workloads, is_written=False)

    def locator(self, key: Key) -> Callable[[Route], Location]:
        """Return what locates one of its objects. No part of that has a line of its own."""
        where = self.where._replace(subject=str(key), template=key.template)
        return lambda _: where

    def tasks(self, objects: Objects, finder: Finder, run: Run) -> Iterator[RenderedTask]:
        """Yield a task for each of some of its objects that holds pods."""
        for key, obj in objects.items():
            try:
                if entry := self.entry(key, obj, finder):
                    yield RenderedTask(entry, self, key)
            except FieldError as error:
                error.where = self.locator(key)(())
                run.errors.append(error)


def _inner_release(found: Found, locator: Callable[[Route], Location]) -> Entry | None:
    """Return an entry that says so if a chart renders another release, as an app of apps does."""
    identity, spec = found.identity, as_map(found.data.get("spec"))
    sources = map(as_map, [spec.get("source"), *as_list(spec.get("sources"))])
    has_chart = identity.kind != "Application" or any("chart" in each or "helm" in each for each in sources)
    if (identity.group, identity.kind) not in KINDS or not has_chart:
        return None
    problem = "it is a release that another chart renders, so its values are in that chart's templates"
    advice = "find them with `placer values --chart` on its own chart, and add them there"
    return Entry(found=found, locator=locator, omission=Omission(Why.CHART_MISSING, problem, advice))


class RenderedTask(Task):
    """A task for an object that a chart renders."""

    def __init__(self, entry: Entry, rendered: Rendered, key: Key) -> None:
        super().__init__(entry)
        self.rendered = rendered
        self.key = key
