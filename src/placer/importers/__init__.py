"""Turn other programs' descriptions of nodes, and CRDs, into profiles."""

from __future__ import annotations

from collections.abc import Sequence

from placer.diagnostics.errors import PlacerError
from placer.diagnostics.locations import Location
from placer.importers import clouds, crds, eksctl, hardware, karpenter, nodes, operators
from placer.importers.model import Imported, Importer, records
from placer.profile.fields import Field
from placer.profile.model import Profile
from placer.yamltext.read import documents
from placer.yamltext.source import Source
from placer.yamltext.tree import Document

IMPORTERS: tuple[Importer, ...] = (
    Importer("Nodes (`kubectl get nodes -o json`)", nodes.recognises, nodes.read),
    *hardware.IMPORTERS,
    karpenter.IMPORTER,
    eksctl.IMPORTER,
    *operators.IMPORTERS,
    *clouds.IMPORTERS,
    Importer("a CustomResourceDefinition", crds.recognises, crds.read),
)


def _recognised(parsed: Sequence[Document]) -> dict[Importer, list[Field]]:
    found: dict[Importer, list[Field]] = {}
    for document in parsed:
        for kind, item in records(document):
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
        with items[0].blamed():
            importer.read(items, result)
    return result


def as_profile(parsed: Sequence[Document]) -> Profile:
    """Read a file that was given as a profile but is a Kubernetes object or a cloud's JSON."""
    found, where = _recognised(parsed), parsed[0].locate(())
    direct = {importer: items for importer, items in found.items() if importer in hardware.IMPORTERS}
    if not direct:
        takes = "-p takes one with `pools:` or `rules:`, a HardwareProfile, an AcceleratorProfile or an InstanceType"
        advice = "turn it into one with `placer import`" if found else takes
        raise PlacerError(f"this is not a profile; {advice}", where)
    profile = Profile()
    for importer, item in ((importer, item) for importer, items in direct.items() for item in items):
        imported = Imported()
        importer.read([item], imported)
        (pool,) = imported.pools.values()
        key = (item["metadata"]["namespace"].text(), pool.name)
        first = profile.pools.setdefault(pool.name, pool)
        can_share_name = first is pool or (first.is_hardware_profile and pool.is_hardware_profile)
        if key in profile.other_namespaces or not can_share_name:
            raise item.error(f"a second profile is named {pool.name}, so an annotation could mean either; keep one")
        if pool.is_hardware_profile:
            profile.other_namespaces[key] = pool
    return profile
