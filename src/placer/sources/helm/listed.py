"""Releases that are entries in a file's list, and no Kubernetes objects."""

from __future__ import annotations

import os
from collections.abc import Callable, Iterable, Iterator, Sequence
from functools import partial
from typing import Any

from msgspec.structs import replace

from placer.core.locations import Location, ResourceId, Route
from placer.inventory.inputs import FileRole, Input, InputDocument
from placer.inventory.objects import Inventory
from placer.inventory.workload_objects import WorkloadObject, always
from placer.kube.field_tables.table import Unmodelled
from placer.kube.objects import KubeObject
from placer.pipeline.driver import DocumentState
from placer.pipeline.registry import InputRequest
from placer.sources.helm.chart_store import ChartRef
from placer.sources.helm.expansion import ReleaseSource
from placer.sources.helm.release import References, Release, ReleaseObject, Unreadable
from placer.sources.helm.rendered import Holder
from placer.yamltext.source_file import Chunk, SourceFile

POST_RENDERED = "it is placed by the post-renderer, which follows the profile; change the rule, or its values by hand"


class ListedRelease(ReleaseObject, frozen=True, kw_only=True, eq=False):
    """One entry, or with an empty name a whole file that cannot be read."""

    where: Location
    chart: Callable[[References], ChartRef | None]
    release: Callable[[References, ChartRef], Release] | None = None
    fields: Sequence[Unmodelled] = ()

    @classmethod
    def named(cls, name: str, where: Location, marks: dict[str, str] | None = None, **parts: Any) -> ListedRelease:
        """Return an entry. Its `marks` count as an object's annotations do."""
        identity = ResourceId("", "Release" if name else "", name)
        return cls(obj={"metadata": {"annotations": marks or {}}}, identity=identity, where=where, **parts)

    @classmethod
    def unread(cls, where: Location, why: Unreadable, name: str = "") -> ListedRelease:
        """Return one that says why it cannot be read."""

        def chart(_: References) -> None:
            raise why

        return cls.named(name, where, chart=chart)

    def charts(self, references: References, /) -> list[ChartRef]:
        return list(filter(None, [self.chart(references)]))

    def releases(self, references: References, /) -> list[Release]:
        return [self.release(references, chart) for chart in self.charts(references) if self.release]

    def values_routes(self) -> list[Route]:
        return []

    def unmodelled(self, _references: References, /) -> Iterator[Unmodelled]:
        return iter(self.fields)

    def holder(self, references: References) -> Holder:
        """Return what stands for it."""
        where = replace(self.where, subject=str(self.identity))
        entry = WorkloadObject(found=KubeObject((), self.obj, self.identity), locator=partial(always, where))
        return Holder(entry=entry, references=references)


class ReleaseList(Input, frozen=True, kw_only=True, eq=False):
    """A file that lists releases. It may be a template, so it is not read as a manifest."""

    entries: Sequence[ListedRelease]

    def pieces(self) -> Iterator[InputDocument]:
        yield InputDocument(self, Chunk("", 0, 1))

    def holders(self, inventory: Inventory) -> list[tuple[Holder, ReleaseObject]]:
        """Return what stands for each entry."""
        return [(each.holder(References(inventory, self)), each) for each in self.entries]


class ListSource(ReleaseSource):
    """Renders the entries of the files that it has opened."""

    def holders(self, unit: DocumentState, _objects: Sequence[KubeObject], /) -> Iterable[tuple[Holder, ReleaseObject]]:
        assert isinstance(unit.piece.given, ReleaseList)
        return unit.piece.given.holders(self.inventory)


def open_lists(request: InputRequest, name: str, lists: Iterable[tuple[SourceFile, Sequence[ListedRelease]]]) -> None:
    """Put some files into the input as lists of releases, each in its own place if it is there already."""
    positions = {os.path.realpath(each.source.name): index for index, each in enumerate(request.inputs)}
    for source, entries in lists:
        index = positions.setdefault(os.path.realpath(source.name), len(request.inputs))
        request.inputs[index : index + 1] = [
            ReleaseList(
                source=source,
                entries=entries,
                use=FileRole.OTHER,
                is_found=True,
                opened_by=name,
                repository=request.repositories.of(source.name),
            )
        ]
