"""The Git repository that a release is in. No path that a release gives leads out of it."""

from __future__ import annotations

import os
import re

from placer import disk
from placer.disk import is_inside
from placer.records import cached_property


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
