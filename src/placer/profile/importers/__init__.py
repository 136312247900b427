"""Turn other programs' descriptions of nodes, and CRDs, into profiles."""

from __future__ import annotations

from collections.abc import Iterator, Sequence

from placer.errors import Location, PlacerError
from placer.kube.objects import identify, objects
from placer.kube.paths import as_list, get
from placer.profile.fields import Field
from placer.profile.importers import clouds, crds, hardware, nodes, operators
from placer.profile.importers.model import Imported, Importer
from placer.profile.model import Profile
from placer.yamltext.read import documents
from placer.yamltext.source import Source
from placer.yamltext.tree import Document

IMPORTERS: tuple[Importer, ...] = (
    Importer("Nodes (`kubectl get nodes -o json`)", nodes.recognises, nodes.read),
    *hardware.IMPORTERS,
    *operators.IMPORTERS,
    *clouds.IMPORTERS,
    Importer("a CustomResourceDefinition", crds.recognises, crds.read),
)


def _items(document: Document) -> Iterator[tuple[str, Field]]:
    """Yield each object with its `group/Kind`, or each record of a cloud's JSON with none."""
    data = document.data
    if isinstance(data, dict) and identify(data).kind:
        for route, item, identity in objects(data):
            yield f"{identity.group}/{identity.kind}", Field(item, document.locate, route)
        return
    start = ("nodePools",) if get(data, ("nodePools",)) else ()
    records = as_list(get(data, start))
    for route in [(*start, index) for index in range(len(records))] or [()]:
        if isinstance(record := get(data, route), dict):
            yield "", Field(record, document.locate, route)


def _recognised(parsed: Sequence[Document]) -> dict[Importer, list[Field]]:
    found: dict[Importer, list[Field]] = {}
    for document in parsed:
        for kind, item in _items(document):
            if importer := next((each for each in IMPORTERS if each.recognises(kind, item)), None):
                found.setdefault(importer, []).append(item)
    return found


def import_all(sources: Sequence[Source]) -> Imported:
    """Import some sources, each of which must hold something that is known."""
    found: dict[Importer, list[Field]] = {}
    formats = f"`placer import` reads: {'; '.join(each.name for each in IMPORTERS)}"
    for source in sources:
        try:
            parsed = list(documents(source, spelled=True))
        except PlacerError as error:
            raise PlacerError(f"{error.message}. {formats}", error.where) from None
        if not (own := _recognised(parsed)):
            raise PlacerError(f"nothing here describes nodes. {formats}", Location(source.name, 1))
        for importer, items in own.items():
            found.setdefault(importer, []).extend(items)
    result = Imported()
    for importer, items in found.items():
        result.origins.append(importer.name)
        importer.read(items, result)
    return result


def as_profile(parsed: Sequence[Document]) -> Profile:
    """Read a file that was given as a profile but is a Kubernetes object or a cloud's JSON."""
    found, where = _recognised(parsed), parsed[0].locate(())
    direct = {importer: items for importer, items in found.items() if importer in hardware.IMPORTERS}
    if not direct:
        advice = "turn it into one with `placer import`" if found else "a profile has `pools:` and `rules:` at the top"
        raise PlacerError(f"this is not a profile; {advice}", where)
    imported, profile = Imported(), Profile()
    for importer, items in direct.items():
        importer.read(items, imported)
    profile.pools = {pool.name: pool for pool in imported.pools.values()}
    return profile
