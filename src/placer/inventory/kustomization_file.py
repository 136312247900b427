"""A kustomization's file: where it is, and what it lists. Everything that needs one reads it through here."""

from __future__ import annotations

import os
from typing import Any

from msgspec import Struct

from placer.inventory.inputs import InputDocument, pieces_of
from placer.kube.field_tables.kustomize import KUSTOMIZATION
from placer.kube.field_tables.table import FieldTable
from placer.kube.paths import as_list, as_map, as_text
from placer.yamltext.source_file import SourceFile

KUSTOMIZATIONS = ("kustomization.yaml", "kustomization.yml", "Kustomization")
GENERATORS = {"ConfigMap": "configMapGenerator", "Secret": "secretGenerator"}


def kustomization_in(folder: str) -> str | None:
    """Return the path of a folder's kustomization, if it has one."""
    return next(filter(os.path.isfile, (os.path.join(folder, name) for name in KUSTOMIZATIONS)), None)


def is_inline(entry: str) -> bool:
    """Whether an entry of `patchesStrategicMerge` is a patch itself, and not the path of one."""
    return "\n" in entry or entry.lstrip().startswith("{")


def spelling(key: str, data: dict[str, Any]) -> str:
    """Return a key as a map spells it. kustomize decodes with Go's JSON, which takes a field's name in any case."""
    return key if key in data else next((each for each in data if str(each).casefold() == key.casefold()), key)


def respelled(data: Any, table: FieldTable) -> Any:
    """Return data with its keys as a table spells them. A second spelling of one key stays, and so is not known."""
    if isinstance(data, list):
        return [respelled(each, table) for each in data]
    if not isinstance(data, dict):
        return data
    names = {} if data.keys() <= table.rules.keys() else {spelling(key, data): key for key in table.rules}
    renamed: dict[Any, Any] = {names.get(key, key): value for key, value in data.items()}
    return {
        key: respelled(value, rule) if isinstance(rule := table.rules.get(key), FieldTable) else value
        for key, value in renamed.items()
    }


class Generator(Struct, frozen=True, kw_only=True):
    """An entry that makes a ConfigMap or a Secret."""

    kind: str
    name: str
    amends: bool
    """Whether it changes an object that a base has."""
    literals: dict[str, str]
    files: dict[str, str]
    """The path of each key's file, from the kustomization's folder."""
    envs: list[str]
    replaces: bool

    @classmethod
    def of(cls, kind: str, entry: dict[str, Any]) -> Generator:
        """Read an entry."""
        literals = (as_text(each).partition("=") for each in as_list(entry.get("literals")))
        files = (as_text(each).rpartition("=") for each in as_list(entry.get("files")))
        return cls(
            kind=kind,
            name=as_text(entry.get("name")),
            amends=entry.get("behavior") in ("merge", "replace"),
            replaces=entry.get("behavior") == "replace",
            envs=[as_text(each) for each in (entry.get("env"), *as_list(entry.get("envs"))) if each],
            literals={key: value for key, _, value in literals},
            files={key or os.path.basename(path): path for key, _, path in files},
        )


class KustomizationFile(Struct, frozen=True, eq=False):
    """The document of a kustomization."""

    path: str
    piece: InputDocument | None
    """None if the file is empty."""
    data: dict[str, Any]
    """With its keys in their usual case."""

    @classmethod
    def of(cls, source: SourceFile) -> KustomizationFile:
        """Read a file. Only its first document counts."""
        pieces = pieces_of(source)
        if not pieces:
            return cls(source.name, None, {})
        return cls(source.name, pieces[0], respelled(as_map(pieces[0].document.data), KUSTOMIZATION.fields))

    def patch_files(self) -> set[str]:
        """Return the real paths of the files that it lists as patches."""
        keys = ("patches", "patchesStrategicMerge", "patchesJson6902")
        entries = (each for key in keys for each in as_list(self.data.get(key)))
        listed = (as_text(each.get("path") if isinstance(each, dict) else each) for each in entries)
        paths = (each for each in listed if each.isprintable() and not is_inline(each))
        return {os.path.realpath(os.path.join(os.path.dirname(self.path), each)) for each in paths}

    def generators(self) -> list[Generator]:
        """Return its entries for ConfigMaps and Secrets."""
        lists = ((kind, as_list(self.data.get(key))) for kind, key in GENERATORS.items())
        return [Generator.of(kind, as_map(each)) for kind, entries in lists for each in entries]
