"""Find what can be imported in some files, and say what is passed over."""

from __future__ import annotations

import os
import re
from collections import Counter
from collections.abc import Sequence
from typing import NamedTuple

from placer.core.errors import PlacerError
from placer.core.findings import Finding
from placer.core.locations import Location
from placer.core.words import count
from placer.importers import terraform
from placer.importers.imported import Importer, records
from placer.inventory import files
from placer.inventory.folders import walk
from placer.inventory.inputs import FileRole, Input, read_all
from placer.profile.fields import ProfileField

_TERRAFORM_SUFFIXES = (".tf", ".tf.json", ".tofu", ".tfvars", ".tfstate", ".tfplan")
_READ_SUFFIXES = (".yaml", ".yml", ".json")
_ZIP = b"PK\x03\x04"
_MAY_HOLD_POOLS = re.compile(
    rb"""kind["']?: *["']?(?:Node|NodePool|Provisioner|ClusterConfig|MachineSet|ResourceFlavor|\w{1,12}Profile)\b"""
    rb"""|"(?:vmSize|machineType|nodegroupName|planned_values|root_module)":"""
)
_MOST_KINDS = 3


class Discovery(NamedTuple):
    """The records that each importer recognises, and what to tell the user of the rest."""

    records: dict[Importer, list[ProfileField]]
    notes: list[Finding]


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


def recognised(inputs: Sequence[Input], importers: Sequence[Importer]) -> Discovery:
    """Sort every record by its importer. A file that was named must hold objects or something to import."""
    formats = f"`placer import` reads: {'; '.join(each.name for each in importers)}"
    found: dict[Importer, list[ProfileField]] = {}
    others: Counter[str] = Counter()
    for given in inputs:
        own = _records(given, formats)
        is_understood = given.is_found
        for kind, item in own:
            if importer := next((each for each in importers if each.recognises(kind, item)), None):
                found.setdefault(importer, []).append(item)
            elif kind:
                others[kind.rpartition("/")[2]] += 1
            elif terraform.is_raw_state(item) and not given.is_found:
                raise PlacerError(f"this is Terraform's own state file; {terraform.ADVICE}", item.where)
            is_understood = is_understood or bool(importer or kind)
        if not is_understood:
            raise PlacerError(f"nothing here describes nodes. {formats}", Location(given.source.name, 1))
    if not found:
        where = Location(inputs[0].source.name, 1) if len(inputs) == 1 else None
        raise PlacerError(f"nothing here describes nodes. {formats}", where)
    return Discovery(found, [_passed_over(others)] if others else [])


def _records(given: Input, formats: str) -> list[tuple[str, ProfileField]]:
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
            raise PlacerError(f"{error.message}. {formats}", error.where) from None
        return []


def _passed_over(kinds: Counter[str]) -> Finding:
    names = [name for name, _ in kinds.most_common(_MOST_KINDS)]
    listed = ", ".join([*names, "..."] if len(kinds) > len(names) else names)
    return Finding(f"passed over {count(kinds.total(), 'other object')} ({listed})")
