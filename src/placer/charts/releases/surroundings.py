"""Find what a release refers to: in the input, in its repository, or among what a kustomization generates."""

from __future__ import annotations

import os
from collections.abc import Iterator
from contextlib import suppress
from functools import cached_property
from typing import Any

from placer import disk
from placer.charts.releases.model import Unreadable, path_in
from placer.charts.repository import Repository
from placer.diagnostics.errors import PlacerError
from placer.inventory import nearby
from placer.inventory.files import KUSTOMIZATIONS
from placer.inventory.objects import Inventory
from placer.kube.paths import as_list, as_map, as_text, get
from placer.yamltext.read import documents

_GENERATORS = {"ConfigMap": "configMapGenerator", "Secret": "secretGenerator"}


class Around:
    """The surroundings of the releases in one file."""

    def __init__(self, inventory: Inventory, file: str) -> None:
        self._inventory = inventory
        self._file = file

    @cached_property
    def repository(self) -> Repository:
        """The repository that the file is in."""
        return Repository.around(self._file)

    def find(self, kind: str, name: str, namespace: str) -> dict[str, Any] | None:
        """Return an object. A repository may hold several of one name, and then the nearest counts."""
        group = "" if kind in _GENERATORS else "source.toolkit.fluxcd.io"
        held = [*self._inventory.held(group, kind)] if kind else []
        if kind and os.path.isfile(self._file):
            held += nearby.objects(self._inventory, self.repository.root, group, kind)
        inputs = set(self._inventory.inputs)
        ranked = [
            (
                (self._nearness(each.piece.given.source.name), each.piece.given in inputs, own == namespace),
                each.found.data,
            )
            for each in held
            if each.found.identity.name == name
            and ((own := each.found.identity.namespace) == namespace or not own or not namespace)
        ]
        ranked += (((self._nearness(path), True, False), data) for path, data in self._generated(kind, name))
        if not ranked:
            return None
        best = max(rank for rank, _ in ranked)
        first, *others = (data for rank, data in ranked if rank == best)
        if any(_substance(each) != _substance(first) for each in others):
            problem = f"there are several different {kind} objects named {name}, and any could be the one it means"
            raise Unreadable(problem, "give them different names, or keep the right one nearest to it")
        return first

    def _nearness(self, file: str) -> int:
        """Return how much of its path another file shares with this one."""
        return len(os.path.commonpath([os.path.abspath(file), os.path.abspath(self._file)]))

    def _generated(self, kind: str, name: str) -> Iterator[tuple[str, dict[str, Any]]]:
        if kind not in _GENERATORS or not os.path.isfile(self._file):
            return
        for folder in disk.folders_up(os.path.dirname(self._file)):
            for path in filter(os.path.isfile, (os.path.join(folder, each) for each in KUSTOMIZATIONS)):
                for document in documents(disk.read_file(os.path.relpath(path))):
                    for generator in map(as_map, as_list(get(document.data, (_GENERATORS[kind],)))):
                        if generator.get("name") == name:
                            yield path, {"kind": kind, "stringData": dict(self._entries(generator, folder))}

    def _entries(self, generator: dict[str, Any], folder: str) -> Iterator[tuple[str, str]]:
        for literal in map(as_text, as_list(generator.get("literals"))):
            key, _, value = literal.partition("=")
            yield key, value
        for listed in map(as_text, as_list(generator.get("files"))):
            key, _, name = listed.rpartition("=")
            path = path_in(self.repository, os.path.relpath(folder, self.repository.root), name)
            with suppress(PlacerError):  # The release then says that these values are not at hand.
                if os.path.isfile(path):
                    yield key or os.path.basename(name), disk.read_file(path).text


def _substance(data: dict[str, Any]) -> list[Any]:
    """Return the parts of a source or a ConfigMap that decide what is rendered."""
    spec = as_map(data.get("spec"))
    return [data.get("data"), data.get("stringData"), *(spec.get(key) for key in ("url", "ref", "chart", "version"))]
