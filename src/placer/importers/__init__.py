"""Turn other programs' descriptions of nodes, and CRDs, into profiles."""

from __future__ import annotations

from collections.abc import Sequence

from placer.core.errors import PlacerError
from placer.importers import crds, discovery, hardware, karpenter, kueue, machine_sets, node_groups, nodes, terraform
from placer.importers.imported import Imported, Importer, records
from placer.importers.node_groups import IMPORTER
from placer.inventory.inputs import Input
from placer.profile.fields import ProfileField
from placer.profile.model import Profile
from placer.yamltext.tree import Document

_NODES = Importer("Nodes (`kubectl get nodes -o json`)", nodes.recognises, nodes.read)
_CRDS = Importer("a CustomResourceDefinition", crds.recognises, crds.read)
IMPORTERS: tuple[Importer, ...] = (
    _NODES,
    *hardware.IMPORTERS,
    karpenter.IMPORTER,
    IMPORTER,
    machine_sets.IMPORTER,
    *kueue.IMPORTERS,
    *node_groups.IMPORTERS,
    terraform.IMPORTER,
    _CRDS,
)


def _recognised(parsed: Sequence[Document]) -> dict[Importer, list[ProfileField]]:
    found: dict[Importer, list[ProfileField]] = {}
    for document in parsed:
        for kind, item in records(document):
            if importer := next((each for each in IMPORTERS if each.recognises(kind, item)), None):
                found.setdefault(importer, []).append(item)
    return found


def import_all(inputs: Sequence[Input], *, limits_at_default: bool = False) -> Imported:
    """Import all that some inputs describe. Nodes come last, to fill in the pools that they belong to."""
    found, notes = discovery.recognised(inputs, IMPORTERS)
    result = Imported(limits_at_default=limits_at_default)
    if _CRDS in found and len(found) > 1:
        # Someone who imports a folder of pools has not asked for the CRDs that lie beside them.
        beside = {given.source.name for given in inputs if given.is_found}
        found[_CRDS] = [item for item in found[_CRDS] if item.where.file not in beside]
    for importer in sorted(found, key=lambda each: each is _NODES):
        if items := found[importer]:
            result.origins.append(importer.name)
            with items[0].blamed():
                importer.read(items, result)
    result.notes += notes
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
