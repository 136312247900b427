"""A release that has been rendered, and the tasks for its workloads."""

from __future__ import annotations

import os
from collections.abc import Callable, Iterator
from contextlib import suppress
from typing import Any

from msgspec import Struct
from msgspec.structs import replace

from placer.core.errors import FieldError
from placer.core.findings import Finding
from placer.core.locations import Location, ResourceId, Route
from placer.inventory.inputs import Input
from placer.inventory.workload_objects import WorkloadFinder, WorkloadObject
from placer.kube.objects import KubeObject, identify
from placer.kube.paths import get, text_map
from placer.kube.workloads import ObjectOrigin
from placer.pipeline.driver import Run, Task
from placer.pipeline.registry import Source
from placer.profile.model import Profile
from placer.sources.helm.copied_lists import hidden_by_copies
from placer.sources.helm.release import References, Release
from placer.sources.helm.renderer import UNKNOWN_NAMESPACE, HelmFailed, RenderedId, RenderedObjects, Renderer
from placer.sources.helm.values import ValueLayers, overlaid

_OWN_ANNOTATIONS = "placer/"


class Holder(Struct, frozen=True, kw_only=True, eq=False):
    """What stands in the input for some releases: an object, an entry in a list, or a values file."""

    entry: WorkloadObject
    references: References | None = None
    """None for a chart that no release in a repository installs."""
    reread: Callable[[dict[str, Any]], list[Release]] | None = None
    """Returns its releases as they would be after an edit, if what is written in it is not just what they get."""
    escaped: Callable[[str], str] = str

    @property
    def key(self) -> tuple[str, str]:
        """Its file and its name."""
        where = self.entry.locate()
        return os.path.realpath(where.file), where.subject


class Rendered(Struct, frozen=True, kw_only=True, eq=False):
    """All that it takes to render a release again."""

    release: Release
    renderer: Renderer
    layers: ValueLayers
    holder: Holder
    where: Location
    """Where its pods are said to be."""
    source: Source | None = None

    @property
    def may_cache(self) -> bool:
        """Values that may be secret are never cached."""
        references = self.holder.references
        return bool(references and references.is_plain) and not self.layers.has_secret

    @property
    def marks(self) -> dict[str, str]:
        """`placer/pool` and the like count on a release as on each of its objects."""
        marks = {**text_map(get(self.holder.entry.found.data, ("metadata", "annotations"))), **self.release.marks}
        return {name: text for name, text in marks.items() if name.startswith(_OWN_ANNOTATIONS)}

    def objects(self) -> RenderedObjects:
        """Return what it installs."""
        rendered, post = self.renderer.render(self.layers), self.release.post_renderers
        return post(rendered) if post else rendered

    def cached_objects(self) -> RenderedObjects:
        """Return what it installs, perhaps less the data of Secrets."""
        if self.may_cache:
            rendered, post = self.renderer.render_cached(self.layers), self.release.post_renderers
            with suppress(HelmFailed):  # A patch may need a Secret's data.
                return post(rendered) if post else rendered
        return self.objects()

    def doubts(self, objects: RenderedObjects, profile: Profile) -> Iterator[Finding]:
        """Yield why a cluster may get other pods than are in its `objects`, or than its values mean."""
        for template in self.renderer.behind_lookup(self.layers, objects, may_cache=self.may_cache):
            problem = f"{template} calls `lookup` and rendered nothing, so it may make pods in a cluster"
            yield Finding.shortfall(problem, fix="set that workload's values yourself, or use `placer policy`")
        defaults, layers = self.renderer.chart.defaults, (self.layers, *(each.layers for each in self.release.slots))
        yield from dict.fromkeys(doubt for each in layers for doubt in hidden_by_copies(each, defaults, profile))

    def identity(self, obj: dict[str, Any]) -> ResourceId:
        """Say which of its objects one is, with the namespace that it goes into, if that is known."""
        identity = identify(obj)
        is_unstated = identity.namespace in ("", UNKNOWN_NAMESPACE)
        return replace(identity, namespace=self.release.install.namespace) if is_unstated else identity

    def entry(self, key: RenderedId, obj: dict[str, Any], finder: WorkloadFinder) -> WorkloadObject | None:
        """Return the workload object for one of its objects, if that needs one."""
        if own := self.marks:
            own.update(text_map(get(obj, ("metadata", "annotations"))))
            obj = overlaid(obj, {"metadata": {"annotations": own}})
        entry = finder.entry(next(Input.of_data(obj).pieces()), KubeObject((), obj, self.identity(obj)))
        if entry is None:
            return None
        workloads = [replace(each, origin=self.origin(key)) for each in entry.workloads]
        return replace(
            entry,
            locator=self.locator(key),
            workloads=workloads,
            is_written=False,
            installation=self.release.installation,
        )

    def origin(self, key: RenderedId) -> ObjectOrigin:
        """Say where one of its objects comes from."""
        charts = "/".join(key.template.partition("/templates/")[0].split("/charts/"))
        # A rule can name the files of a release that has no object of its own.
        via = () if self.holder.entry.found.identity.api_version else (*self.release.files, self.renderer.chart.path)
        return ObjectOrigin(path=self.where.file, chart=charts, via=via)

    def locator(self, key: RenderedId) -> Callable[[Route], Location]:
        """Return what locates one of its objects. No part of that has a line of its own."""
        template = " in ".join(filter(None, (key.template, self.release.label)))
        where = replace(self.where, subject=str(key), template=template)
        return lambda _: where

    def tasks(self, objects: RenderedObjects, finder: WorkloadFinder, run: Run) -> Iterator[RenderedTask]:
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

    def __init__(self, entry: WorkloadObject, rendered: Rendered, key: RenderedId) -> None:
        super().__init__(entry)
        self.rendered = rendered
        self.key = key
        self.namespace_from = rendered.holder.entry.found if rendered.release.is_beside_object else None
