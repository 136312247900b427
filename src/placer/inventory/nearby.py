"""The files around the input. pre-commit passes only those that changed, and others give them their meaning."""

from __future__ import annotations

import os
from collections.abc import Callable, Iterator, Sequence
from contextlib import suppress
from weakref import WeakKeyDictionary

from placer import disk
from placer.diagnostics.errors import PlacerError
from placer.diagnostics.locations import Location
from placer.diagnostics.notes import Note
from placer.inventory import files
from placer.inventory.inputs import Input, Use
from placer.inventory.objects import Held, Inventory
from placer.records import cached_property
from placer.yamltext.source import Source

MOST_FOLDERS = 20_000
"""A working folder outside any repository may be a whole disk."""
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
        self._held: dict[tuple[str, str], Sequence[Held]] = {}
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
    def _surroundings(self) -> files.Surroundings:
        return files.Surroundings()

    def held(self, group: str, kind: str) -> Sequence[Held]:
        """Return the objects of a kind. Patches, templates and files that cannot be read hold none."""
        if (group, kind) not in self._held:
            inputs = []
            for source in self._deploying if (group, kind) in files.DEPLOYERS else self._mentioning(group, kind):
                with suppress(PlacerError):
                    if self._surroundings.use_of(source.name) is Use.MANIFEST:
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


def searches_around(paths: Sequence[str], notes: list[Note]) -> list[Nearby]:
    """Search the repository of each of some files and folders. Add any warnings to `notes`."""
    searches = [Nearby(root) for root in roots_of(paths)]
    for each in searches:
        if not each.is_complete:
            message = f"the search for overlays stopped after {MOST_FOLDERS:,} folders; name each overlay too"
            notes.append(Note(message, Location(each.root), warning=True))
    return searches


def objects(inventory: Inventory, root: str, group: str, kind: str) -> Sequence[Held]:
    """Return the objects of a kind that are under a folder, and not in the input."""
    searches = _SEARCHES.setdefault(inventory, {})
    if root not in searches:
        searches[root] = Nearby(root)
    found = searches[root].held(group, kind)
    given = {os.path.abspath(each.source.name) for each in inventory.inputs} if found else set()
    return [each for each in found if os.path.abspath(each.piece.given.source.name) not in given]
