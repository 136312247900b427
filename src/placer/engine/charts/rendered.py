"""A release with its chart at hand, and the tasks for what it renders."""

from __future__ import annotations

from collections.abc import Callable, Iterator
from contextlib import suppress
from dataclasses import replace
from typing import Any

from placer.charts.helm import UNKNOWN_NAMESPACE, HelmFailed
from placer.charts.layers import Layers, overlaid
from placer.charts.releases import charts_of, unseen
from placer.charts.releases.model import Release, Surroundings, Unreadable
from placer.charts.rendering import Key, Objects, Renderer
from placer.diagnostics.errors import FieldError
from placer.diagnostics.locations import Location, Route
from placer.engine.pipeline import Run, Task
from placer.engine.releases import KINDS
from placer.inventory.entries import Entry, Finder
from placer.inventory.inputs import Input
from placer.inventory.omissions import Omission, Why
from placer.kube.objects import Found, Identity, identify
from placer.kube.paths import get, text_map
from placer.kube.workloads import Origin
from placer.profile.choosing import SKIP
from placer.records import dataclass

_OWN_ANNOTATIONS = "placer/"
_INNER_RELEASE = Omission(
    Why.CHART_MISSING,
    "it is a release that another chart renders, so what it deploys is decided in that chart's templates",
    "place that by itself, with `placer values --chart` if it is a chart, and annotate this with placer/skip",
)


def is_skipped(found: Found) -> bool:
    """Whether a release is annotated to be left out, chart and all."""
    return text_map(get(found.data, ("metadata", "annotations"))).get(SKIP, "false").strip().lower() != "false"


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
    around: Surroundings | None = None
    """None for a chart that no release in a repository installs."""

    def objects(self) -> Objects:
        """Return what it installs."""
        rendered, post = self.renderer.render(self.layers), self.release.post_renderers
        return post(rendered) if post else rendered

    def cached_objects(self) -> Objects:
        """Return what it installs, perhaps less the data of Secrets. Values that may be secret are never cached."""
        if self.around and self.around.is_plain and not self.layers.has_secret:
            rendered, post = self.renderer.render_cached(self.layers), self.release.post_renderers
            with suppress(HelmFailed):  # A patch may need a Secret's data.
                return post(rendered) if post else rendered
        return self.objects()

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
        found = Found((), obj, self.identity(obj))
        entry = finder.entry(next(Input.of_data(obj).pieces()), found)
        if not (entry and entry.workloads) and self._hides_pods(found):
            entry = Entry(found=found, locator=self.locator(key), omission=_INNER_RELEASE)
        if entry is None:
            return None
        charts = "/".join(key.template.partition("/templates/")[0].split("/charts/"))
        origin = Origin(path=self.where.file, chart=charts)
        workloads = [replace(each, origin=origin) for each in entry.workloads]
        return replace(entry, locator=self.locator(key), workloads=workloads, is_written=False)

    def _hides_pods(self, found: Found) -> bool:
        """Whether one of its objects is a release in turn, as in an app of apps, and not just a folder of manifests."""
        identity = found.identity
        if (identity.group, identity.kind) not in KINDS or is_skipped(found):
            return False
        if identity.kind != "Application" or self.around is None:
            return True
        try:
            return bool(charts_of(found.data, identity, self.around) or unseen(found.data, identity, self.around))
        except Unreadable:
            return True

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


class RenderedTask(Task):
    """A task for an object that a chart renders."""

    def __init__(self, entry: Entry, rendered: Rendered, key: Key) -> None:
        super().__init__(entry)
        self.rendered = rendered
        self.key = key
