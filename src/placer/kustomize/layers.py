"""A kustomization as placer keeps it, and the files that it lists."""

from __future__ import annotations

import os
from collections.abc import Sequence
from dataclasses import field
from functools import partial
from typing import Any

from placer import disk
from placer.diagnostics.errors import PlacerError
from placer.diagnostics.locations import Location
from placer.inventory.files import KUSTOMIZATIONS
from placer.kube.paths import as_text, get, text_map
from placer.kustomize.steps import Step
from placer.kustomize.texts import PatchText, Spot
from placer.profile.choosing import IGNORE, SKIP, finding_ids
from placer.records import NamedTuple, dataclass
from placer.yamltext.source import Source


class Unseen(NamedTuple):
    """Something that gives a build objects which are in no file here."""

    where: Location
    what: str


@dataclass(frozen=True, kw_only=True, eq=False)
class Layer:
    """A kustomization, or an object that has Flux or Argo CD build a folder."""

    name: str
    """What to call it in a message."""
    file: str
    """The real path of the file that it is written in."""
    spot: Spot
    resources: Sequence[str] = ()
    """Real paths of files, and of folders that have a kustomization."""
    components: Sequence[str] = ()
    patches: Sequence[Step] = ()
    later: Sequence[Step] = ()
    """The steps that kustomize runs after `patches`."""
    unseen: Sequence[Unseen] = ()
    extends: Layer | None = None
    """The kustomization to which Flux or Argo CD adds these parts before it builds."""
    is_component: bool = False
    is_deployer: bool = False
    is_skipped: bool = False
    """Whether it is annotated to be left out, or runs placer as a function."""
    is_trusted: bool = False
    """Whether it is annotated to need no warning of what placer cannot follow in it."""
    files: set[str] = field(default_factory=set)
    """The real paths of its patches and transformers."""


def kustomization_in(folder: str) -> str | None:
    """Return the path of a folder's kustomization, if it has one."""
    return next(filter(os.path.isfile, (os.path.join(folder, name) for name in KUSTOMIZATIONS)), None)


def is_skipped(data: Any) -> bool:
    """Whether an object is annotated to be left out."""
    return text_map(get(data, ("metadata", "annotations"))).get(SKIP, "false").strip().lower() != "false"


def is_trusted(data: Any) -> bool:
    """Whether an object is annotated to silence the warnings of what placer cannot follow."""
    ignored = finding_ids(as_text(get(data, ("metadata", "annotations", IGNORE))))
    return "overlay-overrides" in ignored or "needs-rendering" in ignored


class Library:
    """Reads each file once, so that a patch which several kustomizations list is one text."""

    def __init__(self, sources: dict[str, Source]) -> None:
        self._sources = dict(sources)
        self._texts: dict[str, PatchText] = {}

    def source(self, real: str) -> Source:
        """Return a file by its real path."""
        if real not in self._sources:
            if os.path.exists(real) and not os.path.isfile(real):
                raise PlacerError("is not a regular file", Location(os.path.relpath(real)))
            self._sources[real] = disk.read_file(os.path.relpath(real))
        return self._sources[real]

    def text(self, real: str) -> PatchText:
        """Return the patches in a file."""
        return self._texts.setdefault(real, PatchText(partial(self.source, real), file=real))
