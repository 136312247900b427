"""What a source of workloads is: something that makes objects which the input does not spell out."""

from __future__ import annotations

import os
from collections.abc import Callable, Sequence
from enum import Enum, auto
from functools import cached_property
from typing import TYPE_CHECKING

from msgspec import Struct, field

from placer.core.findings import Finding
from placer.core.locations import Location
from placer.inventory.files import STDIN
from placer.inventory.inputs import Input
from placer.inventory.objects import Inventory
from placer.inventory.repository import MOST_FOLDERS, Repositories, Repository, kustomizations_above
from placer.kube.objects import KubeObject
from placer.pipeline.driver import DocumentState, Run, Stage
from placer.plan.planner import Planner
from placer.profile.model import Profile

if TYPE_CHECKING:
    from placer.pipeline.review import Review


class Purpose(Enum):
    """What a command does with its input."""

    FILES = auto()
    """It changes or judges files, so every overlay of them matters."""
    STREAM = auto()
    """It prints the objects, so an overlay matters only if it is in the input."""
    RELEASE = auto()
    """It takes the objects as they are for one deploy, and so follows no overlay."""


class InputRequest(Struct, kw_only=True, eq=False, dict=True):
    """What a command was asked to read, and what has been read so far."""

    paths: Sequence[str]
    kustomization: str | None
    """The folder that `-k` names."""
    profile: Profile | None
    purpose: Purpose
    only_manifests: bool
    repositories: Repositories = field(default_factory=Repositories)
    inputs: list[Input] = []
    notes: list[Finding] = []

    @property
    def files(self) -> list[Input]:
        """The inputs other than stdin."""
        return [each for each in self.inputs if each.source.name != STDIN]

    @property
    def folders(self) -> list[str]:
        """The folders that the input comes from."""
        if self.kustomization is not None:
            return [self.kustomization]
        return list(dict.fromkeys(os.path.dirname(each.source.name) for each in self.files))

    @cached_property
    def built_from(self) -> list[str]:
        """The folders of the kustomizations in and above those."""
        return [os.path.dirname(path) for folder in self.folders for path in kustomizations_above(folder)]

    @cached_property
    def searched(self) -> list[Repository]:
        """The repositories of the paths. One that is too large to search whole gets a warning."""
        found = self.repositories.of_all([each for each in self.paths if each != "-"] or self.folders)
        message = f"the search for overlays stopped after {MOST_FOLDERS:,} folders; name each overlay too"
        self.notes += (Finding.warning(message, Location(each.root)) for each in found if not each.is_searched_whole)
        return found


class Source:
    """Expands into workloads, and writes the edits to them back. Each step does nothing unless it is overridden.

    `expand`, `choose` and `write_back` see one document at a time. A source that has opened an input can also
    add stages, for what it builds out of several documents.
    """

    def __init__(self, inventory: Inventory, profile: Profile, run: Run) -> None:
        self.inventory = inventory
        self.profile = profile
        self.run = run

    @classmethod
    def open(cls, request: InputRequest, name: str) -> None:
        """Add or replace inputs, before any is read. Those whose `opened_by` is `name` come to this source."""

    def expand(self, unit: DocumentState, objects: Sequence[KubeObject], /) -> None:
        """Add to a document's tasks, or amend them. The `objects` are those of the source's own kinds."""

    def choose(self, unit: DocumentState, planner: Planner) -> None:
        """Settle, right before planning, whatever in the tasks depends on how they would be planned."""

    def write_back(self, unit: DocumentState) -> None:
        """Turn the plans for the tasks that it added into edits of the document."""

    def rewrite_stages(self, _planning: Callable[[Run], Sequence[Stage]], /) -> list[Stage]:
        """Return the stages that edit other files, after splicing. The argument makes the stages that plan."""
        return []

    def review_stages(self, _review: Review, _judging: Callable[[Review], Sequence[Stage]], /) -> list[Stage]:
        """Return the stages that add its builds to a review. The second argument makes the stages that judge."""
        return []

    def survey_stages(self, _looking: Callable[[Run], Sequence[Stage]], /) -> list[Stage]:
        """Return the stages that pass its builds through those that the argument makes."""
        return []
