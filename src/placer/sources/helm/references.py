"""Find what a release refers to: in the input, in its repository, or among what a kustomization generates."""

from __future__ import annotations

import os
from collections.abc import Iterator
from contextlib import suppress
from typing import Any, NamedTuple

from placer import disk
from placer.core.errors import PlacerError
from placer.inventory.inputs import Input
from placer.inventory.kustomization_file import GENERATORS, Generator, kustomization_in
from placer.inventory.objects import Inventory
from placer.inventory.repository import Repositories
from placer.kube.paths import as_map
from placer.sources.helm.release import Unreadable, path_in


class _Rank(NamedTuple):
    """Of several objects with one name, the highest is the one that a release means."""

    nearness: int
    is_in_input: bool
    names_namespace: bool


class References:
    """Looks up what one release refers to, and remembers which files that took."""

    def __init__(self, inventory: Inventory, given: Input) -> None:
        self._inventory = inventory
        self._file = given.source.name
        self._read = {self._file}
        self.repository = given.repository or Repositories().of(self._file)

    @property
    def is_plain(self) -> bool:
        """Whether the release, and all that has been found for it, came from plain files in the repository."""
        root = self.repository.root
        # A file elsewhere, like a pipe, may be what a program has just decrypted.
        is_own = disk.is_repository(root) or root == os.getcwd()
        return is_own and all(os.path.isfile(each) and disk.is_inside(each, root) for each in self._read)

    def find(self, kind: str, name: str, namespace: str) -> dict[str, Any] | None:
        """Return an object. A repository may hold several of one name, and then the nearest counts."""
        group = "" if kind in GENERATORS else "source.toolkit.fluxcd.io"
        held = [*self._inventory.held(group, kind)] if kind else []
        if kind and os.path.isfile(self._file) and (others := self.repository.held((group, kind))):
            named = {os.path.abspath(each.source.name) for each in self._inventory.inputs}
            held += (each for each in others if os.path.abspath(each.piece.given.source.name) not in named)
        inputs = set(self._inventory.inputs)
        ranked = []
        for each in held:
            identity, given = each.found.identity, each.piece.given
            if identity.name == name and (identity.namespace in ("", namespace) or not namespace):
                rank = _Rank(self._nearness(given.source.name), given in inputs, identity.namespace == namespace)
                ranked.append((rank, each.found.data))
                self._read.add(given.source.name)
        for path, data in self._generated(kind, name):
            ranked.append((_Rank(self._nearness(path), is_in_input=True, names_namespace=False), data))
        if not ranked:
            return None
        best = max(rank for rank, _ in ranked)
        first, *equals = (data for rank, data in ranked if rank == best)
        if any(_substance(each) != _substance(first) for each in equals):
            problem = f"there are several different {kind} objects named {name}, and any could be the one it means"
            raise Unreadable(problem, "give them different names, or keep the right one nearest to it")
        return first

    def _nearness(self, file: str) -> int:
        """Return how much of its path another file shares with this one."""
        return len(os.path.commonpath([os.path.abspath(file), os.path.abspath(self._file)]))

    def _generated(self, kind: str, name: str) -> Iterator[tuple[str, dict[str, Any]]]:
        """Yield what the kustomizations beside and above the file generate under a name, each with its path."""
        if kind not in GENERATORS or not os.path.isfile(self._file):
            return
        for path in filter(None, map(kustomization_in, disk.folders_up(os.path.dirname(self._file)))):
            for generator in self.repository.kustomization(path).generators():
                if (generator.kind, generator.name) == (kind, name):
                    yield path, {"kind": kind, "stringData": self._data_of(generator, os.path.dirname(path))}

    def _data_of(self, generator: Generator, folder: str) -> dict[str, str]:
        """Leave out any file that cannot be read. A release then says that those values are missing."""
        data = dict(generator.literals)
        for key, name in generator.files.items():
            path = path_in(self.repository, os.path.relpath(folder, self.repository.root), name)
            with suppress(PlacerError):
                if os.path.isfile(path):
                    data[key] = disk.read_file(path).text
        return data

    def amender(self, kind: str, name: str) -> str | None:
        """Return the path of an overlay whose generator changes a ConfigMap or a Secret, if there is one."""
        if not os.path.isfile(self._file):
            return None
        own_folder = os.path.dirname(os.path.abspath(self._file))
        paths = self.repository.amending.get((kind, name), ())
        return next((os.path.relpath(each) for each in paths if os.path.dirname(each) != own_folder), None)


def _substance(data: dict[str, Any]) -> list[Any]:
    """Return the parts of a source or a ConfigMap that decide what is rendered."""
    spec = as_map(data.get("spec"))
    return [data.get("data"), data.get("stringData"), *(spec.get(key) for key in ("url", "ref", "chart", "version"))]
