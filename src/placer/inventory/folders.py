"""The one walk through folders, and the files that a search takes."""

from __future__ import annotations

import os
import re
from collections.abc import Callable, Iterator
from typing import NamedTuple

YAML_SUFFIXES = (".yaml", ".yml")
SUFFIXES = (*YAML_SUFFIXES, ".json")
_HELMFILE = re.compile(r"(?:^|/)(?:helmfile(?:[.-][^/]*)?|helmfile\.d/[^/]+)\.ya?ml(?:\.gotmpl)?$")


def is_helmfile(path: str) -> bool:
    """Whether a file has one of helmfile's usual names."""
    return "helmfile" in path and _HELMFILE.search(path.replace(os.sep, "/")) is not None


def is_chart_metadata(path: str) -> bool:
    """Whether a file is one in which a chart may list its dependencies."""
    folder, name = os.path.split(path)
    return name in ("Chart.yaml", "requirements.yaml") and os.path.isfile(os.path.join(folder, "Chart.yaml"))


class Folder(NamedTuple):
    """A folder on a walk, with its names in order."""

    path: str
    folders: list[str]
    """Those that the walk goes into next. Clear it to go no deeper."""
    files: list[str]

    def paths(self, suffixes: tuple[str, ...]) -> list[str]:
        """Return the paths of its files that have one of some suffixes, in any case."""
        return [os.path.join(self.path, name) for name in self.files if name.lower().endswith(suffixes)]


def walk(
    top: str, *, is_deep: bool = True, with_hidden: bool = False, on_error: Callable[[OSError], None] | None = None
) -> Iterator[Folder]:
    """Yield a folder and those under it. Links are not followed; hidden folders and node_modules are left out."""
    for path, folders, files in os.walk(top, onerror=on_error):
        folders[:] = sorted(name for name in folders if is_deep and (with_hidden or _is_searched(name)))
        yield Folder(path, folders, sorted(files))


def _is_searched(name: str) -> bool:
    return not name.startswith(".") and name != "node_modules"
