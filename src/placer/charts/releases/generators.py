"""The ConfigMaps and Secrets that kustomizations generate, from which a Flux release may take values."""

from __future__ import annotations

import os
from collections.abc import Iterator
from contextlib import suppress
from typing import Any

from placer import disk
from placer.charts.releases.model import path_in
from placer.charts.repository import Repository
from placer.diagnostics.errors import PlacerError
from placer.inventory.nearby import Nearby
from placer.kube.paths import as_list, as_map, as_text, get
from placer.records import NamedTuple
from placer.yamltext.read import documents

KEYS = {"ConfigMap": "configMapGenerator", "Secret": "secretGenerator"}


class Generator(NamedTuple):
    """One entry of a kustomization's list."""

    file: str
    kind: str
    entry: dict[str, Any]

    @property
    def amends(self) -> bool:
        """Whether it changes an object that a base has."""
        return self.entry.get("behavior") in ("merge", "replace")

    def makes(self, kind: str, name: str) -> bool:
        """Whether it is for an object."""
        return (self.kind, self.entry.get("name")) == (kind, name)

    def generated(self, repository: Repository) -> dict[str, Any]:
        """Return its object, less any file that cannot be read. A release then says that those values are missing."""
        data = {}
        for literal in map(as_text, as_list(self.entry.get("literals"))):
            key, _, value = literal.partition("=")
            data[key] = value
        folder = os.path.relpath(os.path.dirname(self.file), repository.root)
        for listed in map(as_text, as_list(self.entry.get("files"))):
            key, _, name = listed.rpartition("=")
            path = path_in(repository, folder, name)
            with suppress(PlacerError):
                if os.path.isfile(path):
                    data[key or os.path.basename(name)] = disk.read_file(path).text
        return {"kind": self.kind, "stringData": data}


def generators_in(file: str) -> Iterator[Generator]:
    """Yield those of one kustomization."""
    for document in documents(disk.read_file(os.path.relpath(file))):
        for kind, key in KEYS.items():
            yield from (Generator(file, kind, as_map(each)) for each in as_list(get(document.data, (key,))))


def amending(root: str) -> list[Generator]:
    """Return those in a repository that change a base's object."""
    found: list[Generator] = []
    for file in filter(os.path.isfile, Nearby(root).kustomizations):
        with suppress(PlacerError):  # Following the overlays reports it.
            found += (each for each in generators_in(file) if each.amends)
    return found
