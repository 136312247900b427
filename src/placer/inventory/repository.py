"""The repository around the input. pre-commit passes only the files that changed, and others give them meaning."""

from __future__ import annotations

import os
import re
import stat
from collections.abc import Callable, Iterator, Sequence
from contextlib import suppress
from functools import cache, cached_property, partial

from placer import disk
from placer.core.errors import PlacerError
from placer.disk import is_inside
from placer.inventory.folders import SUFFIXES, Folder, is_helmfile, walk
from placer.inventory.inputs import FileRole, Input
from placer.inventory.kustomization_file import KUSTOMIZATIONS, Generator, KustomizationFile, kustomization_in
from placer.inventory.objects import Inventory, StoredObject
from placer.yamltext.source_file import SourceFile

MOST_FOLDERS = 20_000
"""A working folder outside any repository may be a whole disk."""
_SMALL = 1 << 20
GroupKind = tuple[str, str]


class Outside(Exception):
    """A path leads out of the repository."""


class Repository:
    """A Git work tree, or what stands in for one. Nothing is searched or read until it is asked for."""

    def __init__(self, root: str, is_excluded: Callable[[str], bool] | None = None) -> None:
        self.root = root
        self.is_excluded = is_excluded or (lambda _: False)
        """Tells whether the profile leaves a path out."""
        self.kustomization = cache(_read_kustomization)
        """Returns a kustomization by its path."""
        self.path = cache(self._path)
        """Joins a path from the repository's top, as one from the working folder."""
        self._holds_templates = cache(_holds_templates)
        self._patches_in = cache(self._patches_above)
        self._patches_of = cache(KustomizationFile.patch_files)
        self._mentioning: dict[tuple[GroupKind, ...], list[SourceFile]] = {}
        self._small: dict[str, SourceFile] = {}
        self._held: dict[tuple[GroupKind, ...], list[StoredObject]] = {}

    def _path(self, *parts: str) -> str:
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

    def role_of(self, path: str) -> FileRole:
        """Return what a file is for, whatever it holds."""
        folder = os.path.dirname(path)
        if self._holds_templates(folder):
            return FileRole.CHART_TEMPLATE
        patches = self._patches_in(folder)
        return FileRole.PATCH if patches and os.path.realpath(path) in patches else FileRole.MANIFEST

    def _patches_above(self, folder: str) -> set[str]:
        return {patch for path in kustomizations_above(folder) for patch in self._patches_of(self.kustomization(path))}

    @cached_property
    def _ignored(self) -> set[str]:
        from placer.inventory.git import ignored

        return ignored(self.root)

    def walk(self, top: str, on_error: Callable[[OSError], None] | None = None) -> Iterator[Folder]:
        """Walk a folder, less what Git ignores and the profile excludes. One that is so itself is walked whole."""
        heeds_git = self._ignored.isdisjoint(disk.folders_up(top))
        ignored, heeds_profile = self._ignored if heeds_git else set(), not self.is_excluded(top)

        def is_kept(path: str) -> bool:
            return path not in ignored and not (heeds_profile and self.is_excluded(path))

        for folder in walk(top, on_error=on_error):
            absolute = os.path.join(os.path.abspath(folder.path), "")
            for names in (folder.folders, folder.files):
                names[:] = [name for name in names if is_kept(absolute + name)]
            yield folder

    @cached_property
    def tracked(self) -> list[str]:
        """Its files that Git does not ignore, by their paths from the top."""
        found: list[str] = []
        for folder in walk(self.root, with_hidden=True):
            for names in (folder.folders, folder.files):
                names[:] = [
                    each for each in names if each != ".git" and os.path.join(folder.path, each) not in self._ignored
                ]
            found += (os.path.relpath(os.path.join(folder.path, name), self.root) for name in folder.files)
        return sorted(each.replace(os.sep, "/") for each in found)

    @cached_property
    def _search(self) -> tuple[list[str], bool]:
        """Its files, less those of other repositories and Python's environments, and whether that is all."""
        paths: list[str] = []
        for number, folder in enumerate(self.walk(self.root)):
            if number == MOST_FOLDERS:
                return paths, False
            if number and (disk.is_repository(folder.path) or "pyvenv.cfg" in folder.files):
                folder.folders.clear()
            else:
                paths += folder.paths((*SUFFIXES, "kustomization", ".gotmpl"))
        return paths, True

    @property
    def is_searched_whole(self) -> bool:
        """Whether it has few enough folders for the search to reach them all."""
        return self._search[1]

    @cached_property
    def kustomizations(self) -> list[str]:
        """The path of each."""
        return [path for path in self._search[0] if os.path.basename(path) in KUSTOMIZATIONS]

    @cached_property
    def helmfiles(self) -> list[str]:
        """The path of each."""
        return list(filter(is_helmfile, self._search[0]))

    @cached_property
    def charts(self) -> list[str]:
        """The folder of each."""
        return [os.path.dirname(path) for path in self._search[0] if os.path.basename(path) == "Chart.yaml"]

    @cached_property
    def amending(self) -> dict[tuple[str, str], list[str]]:
        """The kustomizations whose generators change a base's object, by that object's kind and name."""
        found: dict[tuple[str, str], list[str]] = {}
        for path in filter(os.path.isfile, self.kustomizations):
            with suppress(PlacerError):  # Following the overlays reports it.
                for each in self.kustomization(path).generators():
                    if each.amends:
                        found.setdefault((each.kind, each.name), []).append(path)
        return found

    def generated(self, generator: Generator, folder: str, read: set[str]) -> dict[str, str]:
        """Return a generator's data, and add its files to `read`. What cannot be read is left out."""
        data: dict[str, str] = {}
        for key, name in (*(("", each) for each in generator.envs), *generator.files.items()):
            with suppress(PlacerError, Outside):
                if os.path.isfile(path := self.path(os.path.relpath(folder, self.root), name)):
                    text = disk.read_file(path).text
                    read.add(path)
                    data.update({key: text} if key else re.findall(r"(?m)^[ \t]*([^#=\s]+)=([^\r\n]*)", text))
        return {**data, **generator.literals}

    def mentioning(self, *kinds: GroupKind) -> Sequence[SourceFile]:
        """Return the files that may hold any of some kinds."""
        if kinds not in self._mentioning:
            found = (each for each in map(self.source, self.files) if each and mentions(each, kinds))
            self._mentioning[kinds] = [SourceFile(os.path.relpath(each.name), each.raw) for each in found]
        return self._mentioning[kinds]

    @property
    def files(self) -> list[str]:
        """The absolute paths of its YAML and JSON files."""
        return [each for each in self._search[0] if not each.endswith(".gotmpl")]

    def source(self, path: str) -> SourceFile | None:
        """Return one of those if it can be read. A small one is read once, and large JSON is taken for data."""
        if path in self._small:
            return self._small[path]
        with suppress(OSError, PlacerError):
            status = os.stat(path)
            if stat.S_ISREG(status.st_mode) and status.st_size < _SMALL:
                return self._small.setdefault(path, disk.read_file(path))
            if stat.S_ISREG(status.st_mode) and not path.lower().endswith(".json"):
                return disk.read_file(path)
        return None

    def held(self, *kinds: GroupKind) -> Sequence[StoredObject]:
        """Return the objects of some kinds. Patches, templates and files that cannot be read hold none."""
        if kinds not in self._held:
            inputs = []
            for source in self.mentioning(*kinds):
                with suppress(PlacerError):
                    if self.role_of(source.name) is FileRole.MANIFEST:
                        inputs.append(Input(source=source, is_found=True, repository=self))
            self._held[kinds] = [each for kind in kinds for each in Inventory(inputs).held(*kind)]
        return self._held[kinds]


class Repositories:
    """Gives all the files of a repository the same `Repository`, so that one run searches it once."""

    def __init__(self, is_excluded: Callable[[str], bool] | None = None) -> None:
        self._by_root = cache(partial(Repository, is_excluded=is_excluded))
        self._root_of = cache(_root_of)
        self.of = cache(self._of)
        """Returns the repository of a file or a folder. For a stream, that is the working folder's."""

    def _of(self, path: str) -> Repository:
        if os.path.isfile(path) or not os.path.exists(path):
            folder = os.path.dirname(path)
        else:
            folder = path if os.path.isdir(path) else ""
        return self._by_root(self._root_of(folder))

    def of_all(self, paths: Sequence[str]) -> list[Repository]:
        """Return the repository of each of some files and folders, once."""
        return list(dict.fromkeys(map(self.of, paths)))


def _root_of(folder: str) -> str:
    """Return the top of a folder's work tree; failing that, the working folder if it holds the folder."""
    *_, top = above = list(disk.folders_up(folder))
    if disk.is_repository(top):
        return top
    return os.getcwd() if is_inside(above[0], os.getcwd()) else above[0]


def mentions(source: SourceFile, kinds: Sequence[GroupKind]) -> bool:
    """Whether a file has the words that an object of one of some kinds would have."""
    return any(all(word.encode(errors="replace") in source.content for word in kind) for kind in kinds)


def kustomizations_above(folder: str) -> Iterator[str]:
    """Yield a folder's kustomization, and each above it that names the way down. Others have no say in it."""
    below = ""
    for each in disk.folders_up(folder):
        if path := kustomization_in(each):
            try:
                is_near = os.fsencode(below) in disk.read_file(path).content
            except PlacerError:
                is_near = not below
            if is_near:
                yield path
        below = os.path.basename(each)


def nearness(first: str, second: str) -> int:
    """Return how much of their paths two files share."""
    return len(os.path.commonpath([os.path.abspath(first), os.path.abspath(second)]))


def _read_kustomization(path: str) -> KustomizationFile:
    return KustomizationFile.of(disk.read_file(os.path.relpath(path)))


def _holds_templates(folder: str) -> bool:
    return any(
        os.path.basename(each) == "templates" and os.path.isfile(os.path.join(each, os.pardir, "Chart.yaml"))
        for each in disk.folders_up(folder)
    )


def _first_line(path: str) -> str:
    with open(path, encoding="utf-8", errors="surrogateescape") as stream:
        return stream.readline().strip()


def _project(url: str) -> str:
    return re.split("[/:]", url.rstrip("/").removesuffix(".git"))[-1].lower()
