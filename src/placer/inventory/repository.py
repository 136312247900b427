"""The repository around the input. pre-commit passes only the files that changed, and others give them meaning."""

from __future__ import annotations

import os
import re
from collections.abc import Callable, Iterator, Sequence
from contextlib import suppress
from functools import cached_property
from weakref import WeakKeyDictionary

from placer import disk
from placer.core.errors import PlacerError
from placer.core.findings import Finding
from placer.core.locations import Location
from placer.disk import is_inside
from placer.inventory import files
from placer.inventory.inputs import FileRole, Input
from placer.inventory.objects import Inventory, StoredObject
from placer.yamltext.source import Source

MOST_FOLDERS = 20_000
"""A working folder outside any repository may be a whole disk."""


# The Git repository that a release is in. No path that a release gives leads out of it.


class Outside(Exception):
    """A path leads out of the repository."""


class Repository:
    """A work tree, or failing that the folder that placer was run in."""

    def __init__(self, root: str) -> None:
        self.root = root

    @classmethod
    def around(cls, file: str) -> Repository:
        """Return the repository of a file. For a stream, that is the working folder's."""
        folder = os.path.dirname(os.path.abspath(file)) if os.path.isfile(file) else os.getcwd()
        *_, top = disk.folders_up(folder)
        if disk.is_repository(top):
            return cls(top)
        return cls(os.getcwd() if is_inside(folder, os.getcwd()) else folder)

    def path(self, *parts: str) -> str:
        """Join a path from the repository's top, as one from the working folder."""
        joined = os.path.join(self.root, *(part.lstrip("/") for part in parts))
        if "\0" in joined or not is_inside(joined, self.root):
            raise Outside
        return os.path.relpath(os.path.realpath(joined))

    def _config(self) -> str:
        """Return the path of its settings. In a linked work tree or a submodule, `.git` is a file that says where."""
        folder = os.path.join(self.root, ".git")
        if os.path.isfile(folder):
            folder = os.path.join(self.root, _first_line(folder).removeprefix("gitdir: "))
        if os.path.isfile(common := os.path.join(folder, "commondir")):
            folder = os.path.join(folder, _first_line(common))
        return os.path.join(folder, "config")

    @cached_property
    def _remotes(self) -> set[str]:
        try:
            with open(self._config(), encoding="utf-8", errors="replace") as stream:
                return {_project(url) for url in re.findall(r"(?m)^[ \t]*url[ \t]*=[ \t]*(\S+)", stream.read())}
        except (OSError, ValueError):
            return set()

    def is_other(self, url: str) -> bool:
        """Whether a Git URL is known to be none of its remotes. A fork or a mirror keeps the name."""
        return bool(url and self._remotes) and "$" not in url and _project(url) not in self._remotes


def _first_line(path: str) -> str:
    with open(path, encoding="utf-8", errors="surrogateescape") as stream:
        return stream.readline().strip()


def _project(url: str) -> str:
    return re.split("[/:]", url.rstrip("/").removesuffix(".git"))[-1].lower()


# The files around the input. pre-commit passes only those that changed, and others give them their meaning.


_SEARCHES: WeakKeyDictionary[Inventory, dict[str, Nearby]] = WeakKeyDictionary()


def root_of(folder: str) -> str:
    """Return the top of a folder's repository; failing that, the working folder if it holds the folder."""
    *_, top = above = list(disk.folders_up(folder))
    if disk.is_repository(top):
        return top
    return os.getcwd() if os.getcwd() in above else above[0]


def roots_of(paths: Sequence[str]) -> list[str]:
    """Return the root of each of some files and folders, once."""
    folders = dict.fromkeys(path if os.path.isdir(path) else os.path.dirname(path) for path in paths)
    return list(dict.fromkeys(map(root_of, folders)))


class Nearby:
    """The YAML files under one folder, leaving out hidden folders, other repositories and Python's environments."""

    def __init__(self, root: str) -> None:
        self.root = root
        self.paths: list[str] = []
        self.is_complete = True
        self._held: dict[tuple[str, str], Sequence[StoredObject]] = {}
        for number, (parent, folders, names) in enumerate(os.walk(root)):
            if number == MOST_FOLDERS:
                self.is_complete = False
                break
            if number and (".git" in folders or ".git" in names or "pyvenv.cfg" in names):
                folders.clear()
                continue
            folders[:] = sorted(filter(files.is_searched, folders))
            wanted = (name for name in sorted(names) if name.endswith((".yaml", ".yml", *files.KUSTOMIZATIONS)))
            self.paths += (os.path.join(parent, name) for name in wanted)

    @property
    def kustomizations(self) -> list[str]:
        """The path of each."""
        return [path for path in self.paths if os.path.basename(path) in files.KUSTOMIZATIONS]

    @property
    def builds_anything(self) -> bool:
        """Whether it has a kustomization, or an object that has Flux or Argo CD deploy a folder."""
        return bool(self.kustomizations) or bool(self._deploying)

    @cached_property
    def _deploying(self) -> list[Source]:
        """Every run asks for these, so one reading serves all their kinds."""
        return list(self._sources(files.may_deploy))

    @cached_property
    def _surroundings(self) -> files.FileRoles:
        return files.FileRoles()

    def held(self, group: str, kind: str) -> Sequence[StoredObject]:
        """Return the objects of a kind. Patches, templates and files that cannot be read hold none."""
        if (group, kind) not in self._held:
            inputs = []
            for source in self._deploying if (group, kind) in files.DEPLOYERS else self._mentioning(group, kind):
                with suppress(PlacerError):
                    if self._surroundings.use_of(source.name) is FileRole.MANIFEST:
                        inputs.append(Input(source=source, is_found=True))
            self._held[group, kind] = Inventory(inputs).held(group, kind)
        return self._held[group, kind]

    def _mentioning(self, group: str, kind: str) -> Iterator[Source]:
        words = [each.encode(errors="replace") for each in (group and f"{group}/", kind)]
        return self._sources(lambda source: all(word in source.content for word in words))

    def _sources(self, is_wanted: Callable[[Source], bool]) -> Iterator[Source]:
        for path in filter(os.path.isfile, self.paths):
            with suppress(PlacerError):
                source = disk.read_file(path)
                if is_wanted(source):
                    yield Source(os.path.relpath(path), source.raw)


def searches_around(paths: Sequence[str], notes: list[Finding]) -> list[Nearby]:
    """Search the repository of each of some files and folders. Add any warnings to `notes`."""
    searches = [Nearby(root) for root in roots_of(paths)]
    for each in searches:
        if not each.is_complete:
            message = f"the search for overlays stopped after {MOST_FOLDERS:,} folders; name each overlay too"
            notes.append(Finding.warning(message, Location(each.root)))
    return searches


def objects(inventory: Inventory, root: str, group: str, kind: str) -> Sequence[StoredObject]:
    """Return the objects of a kind that are under a folder, and not in the input."""
    searches = _SEARCHES.setdefault(inventory, {})
    if root not in searches:
        searches[root] = Nearby(root)
    found = searches[root].held(group, kind)
    given = {os.path.abspath(each.source.name) for each in inventory.inputs} if found else set()
    return [each for each in found if os.path.abspath(each.piece.given.source.name) not in given]
