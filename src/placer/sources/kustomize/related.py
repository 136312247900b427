"""Find the kustomizations that may have to do with some folders, from their words alone, without reading YAML."""

from __future__ import annotations

import os
import re
import stat
from collections import defaultdict
from collections.abc import Iterable

from placer.inventory.repository import Repository
from placer.pipeline.registry import DEPLOYERS

_WORD = re.compile(r"""(?<![^\s,\[{"'=])(?!-\s)[^\s,\[\]{}"':=#]+(?![^\s,\]}"'])""")
_ODD = re.compile(r"""[\s,\[\]{}"':=#\\]""")
_ANYWHERE = ""


def related(repository: Repository, folders: Iterable[str]) -> list[str]:
    """Return the folder of each kustomization that is linked to some folders by any chain of paths, in either way."""
    top = os.path.realpath(repository.root)
    own = {top + os.path.dirname(path)[len(repository.root) :]: path for path in repository.kustomizations}
    if repository.mentioning(*DEPLOYERS) or any(_ODD.search(each, len(repository.root)) for each in repository.files):
        return list(own)
    links = defaultdict(list)
    for folder, path in own.items():
        source = repository.source(path)
        for other in {_folder_of(folder, word, own) for word in _WORD.findall(source.text)} if source else [_ANYWHERE]:
            links[folder].append(other)
            links[other].append(folder)
    reached = [_ANYWHERE, *map(os.path.realpath, folders)]
    seen = set(reached)
    for folder in reached:
        reached += (new := [each for each in links.get(folder, ()) if each not in seen])
        seen.update(new)
    return [each for each in own if each in seen]


def _folder_of(folder: str, word: str, known: dict[str, str]) -> str:
    """Return the folder that a word leads to. A link, or a folder that was not searched, may lead anywhere."""
    path = os.path.normpath(os.path.join(folder, word))
    if path in known:
        return path
    try:
        is_file = stat.S_ISREG(os.lstat(path).st_mode)
    except (OSError, ValueError):
        return folder
    return (os.path.realpath(os.path.dirname(path)) if "/" in word else folder) if is_file else _ANYWHERE
