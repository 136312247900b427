"""Turn other programs' descriptions of nodes, and CRDs, into profiles."""

from __future__ import annotations

import os
import re
from collections import Counter
from collections.abc import Iterable, Sequence

from placer.core.errors import PlacerError
from placer.core.findings import Finding
from placer.core.locations import Location
from placer.core.words import count
from placer.importers import crds, hardware, karpenter, machine_sets, node_groups, nodes, terraform
from placer.importers.imported import Imported, Importer, records
from placer.inventory import files
from placer.inventory.folders import walk
from placer.inventory.inputs import FileRole, Input, read_all
from placer.profile.fields import ProfileField
from placer.profile.model import Profile
from placer.yamltext.tree import Document

_TERRAFORM_SUFFIXES = (".tf", ".tf.json", ".tofu", ".tfvars", ".tfstate", ".tfplan")
_READ_SUFFIXES = (".yaml", ".yml", ".json")
_ZIP = b"PK\x03\x04"
_MAY_HOLD_POOLS = re.compile(
    rb"""kind["']?: *["']?(?:Node|NodePool|Provisioner|ClusterConfig|MachineSet|ResourceFlavor|\w{1,12}Profile)\b"""
    rb"""|kind["']?: *["']?(?:\w{0,3}NodeClass|NodeOverlay)\b"""
    rb"""|"(?:vmSize|machineType|nodegroupName|planned_values|root_module)":"""
)
_MOST_KINDS = 3

_NODES = Importer("Nodes (`kubectl get nodes -o json`)", nodes.recognises, nodes.read)
_CRDS = Importer("a CustomResourceDefinition", crds.recognises, crds.read)
IMPORTERS: tuple[Importer, ...] = (
    _NODES,
    *hardware.PROFILES,
    karpenter.IMPORTER,
    node_groups.EKSCTL,
    machine_sets.IMPORTER,
    hardware.FLAVORS,
    *node_groups.IMPORTERS,
    terraform.IMPORTER,
    _CRDS,
)
_FORMATS = f"`placer import` reads: {'; '.join(each.name for each in IMPORTERS)}"


def _importer_of(kind: str, item: ProfileField) -> Importer | None:
    return next((each for each in IMPORTERS if each.recognises(kind, item)), None)


def gather(paths: Sequence[str] | None) -> tuple[list[Input], list[Finding]]:
    """Read files, folders or stdin. Terraform's own files are not read, and the user is told what to run."""
    notes = []
    for path in paths or ():
        if os.path.isdir(path) and _has_files(path, (".tf", ".tofu")):
            notes.append(Finding(f"its Terraform files are not read; {terraform.ADVICE}", Location(path)))
        elif path.lower().endswith(_TERRAFORM_SUFFIXES):
            raise PlacerError(f"placer does not read Terraform's own files; {terraform.ADVICE}", Location(path))
    try:
        inputs, skipped = files.gather(paths)
    except PlacerError:
        if len(notes) == len(paths or ()) == 1 and not _has_files(notes[0].where.file, _READ_SUFFIXES):
            raise PlacerError(notes[0].message, notes[0].where) from None
        raise
    return inputs, [*notes, *(note for note in skipped if note.is_warning)]


def _has_files(folder: str, suffixes: tuple[str, ...]) -> bool:
    return any(each.paths(suffixes) for each in walk(folder))


def _discovered(inputs: Sequence[Input]) -> tuple[dict[Importer, list[ProfileField]], list[Finding]]:
    """Sort every record by its importer. A file that was named must hold objects or something to import."""
    found: dict[Importer, list[ProfileField]] = {}
    others: dict[str, list[ProfileField]] = {}
    for given in inputs:
        own = _records(given)
        is_understood = given.is_found
        for kind, item in own:
            if importer := _importer_of(kind, item):
                found.setdefault(importer, []).append(item)
            elif kind:
                others.setdefault(kind, []).append(item)
            elif terraform.is_raw_state(item) and not given.is_found:
                raise PlacerError(f"this is Terraform's own state file; {terraform.ADVICE}", item.where)
            is_understood = is_understood or bool(importer or kind)
        if not is_understood:
            raise PlacerError(f"nothing here describes nodes. {_FORMATS}", Location(given.source.name, 1))
    if not found:
        where = Location(inputs[0].source.name, 1) if len(inputs) == 1 else None
        raise PlacerError(f"nothing here describes nodes. {_FORMATS}", where)
    for importer, items in found.items():
        items += (item for kind in importer.companions for item in others.pop(kind, ()))
    kinds = Counter(kind.rpartition("/")[2] for kind, items in others.items() for _ in items)
    return found, [_passed_over(kinds)] if kinds else []


def _records(given: Input) -> list[tuple[str, ProfileField]]:
    source = given.source
    if (
        given.is_found
        and not _MAY_HOLD_POOLS.search(source.content)
        and b"CustomResourceDefinition" not in source.content
    ):
        return []
    if source.raw.startswith(_ZIP):
        raise PlacerError(f"this is an archive. If it is a Terraform plan, {terraform.ADVICE}", Location(source.name))
    is_needed = not given.is_found or _MAY_HOLD_POOLS.search(source.content)
    if given.use is FileRole.CHART_TEMPLATE and is_needed:
        raise PlacerError("this is a chart's template; import the output of `helm template`", Location(source.name))
    try:
        return [each for document in read_all(source, spelled=True) for each in records(document)]
    except PlacerError as error:
        if is_needed:
            raise PlacerError(f"{error.message}. {_FORMATS}", error.where) from None
        return []


def _passed_over(kinds: Counter[str]) -> Finding:
    names = [name for name, _ in kinds.most_common(_MOST_KINDS)]
    listed = ", ".join([*names, "..."] if len(kinds) > len(names) else names)
    return Finding(f"passed over {count(kinds.total(), 'other object')} ({listed})")


def _recognised(parsed: Sequence[Document]) -> dict[Importer, list[ProfileField]]:
    found: dict[Importer, list[ProfileField]] = {}
    for document in parsed:
        for kind, item in records(document):
            if importer := _importer_of(kind, item):
                found.setdefault(importer, []).append(item)
    return found


def import_all(inputs: Sequence[Input], *, limits_at_default: bool = False) -> Imported:
    """Import all that some inputs describe. Nodes come last, to fill in the pools that they belong to."""
    found, notes = _discovered(inputs)
    if _CRDS in found and len(found) > 1:
        # Someone who imports a folder of pools has not asked for the CRDs that lie beside them.
        beside = {given.source.name for given in inputs if given.is_found}
        found[_CRDS] = [item for item in found[_CRDS] if item.where.file not in beside]
    result = _read(found, limits_at_default=limits_at_default)
    result.notes += notes
    return result


def import_objects(items: Iterable[tuple[str, ProfileField]], *, limits_at_default: bool = False) -> Imported:
    """Import the pools of a cluster's objects, each given with its `group/Kind`."""
    found: dict[Importer, list[ProfileField]] = {}
    others: dict[str, list[ProfileField]] = {}
    for kind, item in items:
        if (importer := _importer_of(kind, item)) is None:
            others.setdefault(kind, []).append(item)
        elif importer is not _CRDS:
            found.setdefault(importer, []).append(item)
    for importer, own in found.items():
        own += (item for kind in importer.companions for item in others.get(kind, ()))
    return _read(found, limits_at_default=limits_at_default)


def _read(found: dict[Importer, list[ProfileField]], *, limits_at_default: bool) -> Imported:
    result = Imported(limits_at_default=limits_at_default)
    for importer in sorted(found, key=lambda each: each is _NODES):
        if items := found[importer]:
            result.origins.append(importer.name)
            with items[0].blamed():
                importer.read(items, result)
    return result


def as_profile(parsed: Sequence[Document]) -> Profile:
    """Read a file that was given as a profile but is a Kubernetes object or a cloud's JSON."""
    found, where = _recognised(parsed), parsed[0].locate(())
    direct = {importer: items for importer, items in found.items() if importer in hardware.PROFILES}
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
