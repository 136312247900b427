"""Find what a release refers to: in the input, in its repository, or among what a kustomization generates."""

from __future__ import annotations

import os
from collections.abc import Iterator
from contextlib import suppress
from functools import cached_property
from typing import Any, NamedTuple
from weakref import WeakKeyDictionary

from msgspec import Struct

from placer import disk
from placer.core.errors import PlacerError
from placer.inventory.files import KUSTOMIZATIONS
from placer.inventory.objects import Inventory
from placer.inventory.repository import Nearby, Repository, objects
from placer.kube.paths import as_list, as_map, as_text, get
from placer.sources.helm.release import Unreadable, path_in
from placer.yamltext.read import documents

KEYS = {"ConfigMap": "configMapGenerator", "Secret": "secretGenerator"}


# The ConfigMaps and Secrets that kustomizations generate, from which a Flux release may take values.


class Generator(Struct, frozen=True):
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


_AMENDING: WeakKeyDictionary[Inventory, dict[str, list[Generator]]] = WeakKeyDictionary()
"""Each repository is searched once in a run."""


class _Rank(NamedTuple):
    """Of several objects with one name, the highest is the one that a release means."""

    nearness: int
    is_in_input: bool
    names_namespace: bool


class Around:
    """The surroundings of the releases in one file."""

    def __init__(self, inventory: Inventory, file: str) -> None:
        self._inventory = inventory
        self._file = file
        self._read = {file}

    @cached_property
    def repository(self) -> Repository:
        """The repository that the file is in."""
        return Repository.around(self._file)

    @property
    def is_plain(self) -> bool:
        """Whether the release, and all that has been found for it, came from plain files in the repository."""
        root = self.repository.root
        # A file elsewhere, like a pipe, may be what a program has just decrypted.
        is_own = disk.is_repository(root) or root == os.getcwd()
        return is_own and all(os.path.isfile(each) and disk.is_inside(each, root) for each in self._read)

    def find(self, kind: str, name: str, namespace: str) -> dict[str, Any] | None:
        """Return an object. A repository may hold several of one name, and then the nearest counts."""
        group = "" if kind in KEYS else "source.toolkit.fluxcd.io"
        held = [*self._inventory.held(group, kind)] if kind else []
        if kind and os.path.isfile(self._file):
            held += objects(self._inventory, self.repository.root, group, kind)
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
        first, *others = (data for rank, data in ranked if rank == best)
        if any(_substance(each) != _substance(first) for each in others):
            problem = f"there are several different {kind} objects named {name}, and any could be the one it means"
            raise Unreadable(problem, "give them different names, or keep the right one nearest to it")
        return first

    def _nearness(self, file: str) -> int:
        """Return how much of its path another file shares with this one."""
        return len(os.path.commonpath([os.path.abspath(file), os.path.abspath(self._file)]))

    def _generated(self, kind: str, name: str) -> Iterator[tuple[str, dict[str, Any]]]:
        """Yield what the kustomizations beside and above the file generate under a name, each with its path."""
        if kind not in KEYS or not os.path.isfile(self._file):
            return
        for folder in disk.folders_up(os.path.dirname(self._file)):
            for path in filter(os.path.isfile, (os.path.join(folder, each) for each in KUSTOMIZATIONS)):
                for generator in generators_in(path):
                    if generator.makes(kind, name):
                        yield path, generator.generated(self.repository)

    def amender(self, kind: str, name: str) -> str | None:
        """Return the path of an overlay whose generator changes a ConfigMap or a Secret, if there is one."""
        if not os.path.isfile(self._file):
            return None
        root, known = self.repository.root, _AMENDING.setdefault(self._inventory, {})
        if root not in known:
            known[root] = amending(root)
        own_folder = os.path.dirname(os.path.abspath(self._file))
        files = (each.file for each in known[root] if each.makes(kind, name))
        return next((os.path.relpath(each) for each in files if os.path.dirname(each) != own_folder), None)


def _substance(data: dict[str, Any]) -> list[Any]:
    """Return the parts of a source or a ConfigMap that decide what is rendered."""
    spec = as_map(data.get("spec"))
    return [data.get("data"), data.get("stringData"), *(spec.get(key) for key in ("url", "ref", "chart", "version"))]
