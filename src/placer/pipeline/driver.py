"""Pass each document of the input through some stages. Nothing here opens a file or prints."""

from __future__ import annotations

import os
from collections import Counter
from collections.abc import Callable, Iterable, Sequence
from contextlib import AbstractContextManager, nullcontext
from enum import Enum
from typing import TYPE_CHECKING, NamedTuple

from msgspec import Struct, field

from placer.core.edits import Edit
from placer.core.errors import Failures, FieldError, PlacerError
from placer.core.findings import Finding, exit_code
from placer.core.locations import Location
from placer.inventory.inputs import Input, InputDocument
from placer.inventory.objects import Inventory
from placer.inventory.workload_objects import WorkloadObject
from placer.kube.objects import KubeObject
from placer.plan.planner import Plan, Status
from placer.profile.model import Rule
from placer.yamltext.source_file import SourceFile, Splice

if TYPE_CHECKING:
    from placer.pipeline.registry import Source

Progress = Callable[[int], None]
"""Told how many more bytes have been dealt with."""
Meter = Callable[[str], AbstractContextManager[Callable[[int, int], None]]]
"""Given a title, shows how many of some jobs are done."""


def no_meter(_: str) -> AbstractContextManager[Callable[[int, int], None]]:
    """Show nothing."""
    return nullcontext(lambda _done, _total: None)


class Task:
    """A workload object, and what planning made of it."""

    def __init__(self, entry: WorkloadObject) -> None:
        self.entry = entry
        self.plan: Plan | None = None
        self.failure: FieldError | None = None
        self.namespace_from: KubeObject | None = entry.found
        """The object in the document into whose namespace it goes; None if its source puts it elsewhere."""


class DocumentState(Struct, eq=False):
    """One document on its way through the stages. It is dropped after the last."""

    piece: InputDocument
    tasks: list[Task] = []
    edits: list[Edit] = []
    """What is to change in the document."""
    rewrites: list[Rewrite] = []
    """What is to change in the values files of its releases."""
    sources: list[Source] = []
    """Those that have expanded it."""


class Rewrite(NamedTuple):
    """A source, and the splices that change it."""

    source: SourceFile
    splices: list[Splice]
    is_wanted: bool = True
    """False for a file from a folder that has nothing for a cluster."""
    is_whole: bool = False
    """Whether the splices are right only if the file gets no others."""


class Errand(Enum):
    """What a pass is for, if it is not for its result. Each value is the title of its progress."""

    LIST = "Listing"
    """Sources note which charts they need."""
    RENDER = "Rendering"
    """Sources start their renders, which then go on side by side."""
    PLAN = "Planning"
    """Sources write nothing back."""
    SOLVE = "Finding values"
    """Sources start their searches for values in the same way."""


class Run(Struct, eq=False):
    """What the stages leave behind."""

    messages: list[Finding] = []
    """What to tell the user, in order."""
    errors: list[PlacerError] = []
    """Collected, so that one run shows them all."""
    manifests: set[Input] = set()
    """The inputs that hold any object for a cluster."""
    edits_files: bool = False
    """Whether the result is changes to files, so that those outside the input can change too."""
    places: bool = False
    """Whether it is to edit its input, and not just to look at it."""
    errand: Errand | None = None
    unexamined: Counter[str] = field(default_factory=Counter)
    """The custom kinds that are not known and show no sign of pods, each with its number of objects."""
    rewrites: list[Rewrite] = []
    rewrites_belong_together: bool = False
    """Whether some of them written without the others could break a build."""
    tally: Counter[Status] = field(default_factory=Counter)
    """How many workloads ended in each status."""
    settings: list[str] = []
    """The values that have changed for the pods that operators start."""
    plans: list[tuple[WorkloadObject, Plan]] = []
    """Kept only on request, since they hold every document in memory."""
    carried: list[tuple[WorkloadObject, Plan]] = []
    """The changes to releases that carry out the plans for what they render."""
    unused_rules: list[Rule] = []
    waits: list[Callable[[Callable[[int, int], None]], None]] = []
    """To call after an errand, with a way to show progress. Each returns once what it has started is done."""
    meter: Meter = no_meter
    trials: list[Callable[[Sequence[Rewrite], Callable[[int, int], None]], list[Finding]]] = []
    """To call before files are replaced, with the changes and a way to show progress. Each raises to stop that."""

    @property
    def changed(self) -> list[Rewrite]:
        """The sources that differ."""
        return [each for each in self.rewrites if each.splices]

    @property
    def written_plans(self) -> list[tuple[WorkloadObject, Plan]]:
        """The plans for the objects that stand in the input."""
        return [*(each for each in self.plans if each[0].is_written), *self.carried]

    @property
    def notes(self) -> list[Finding]:
        """What an ordinary run tells the user."""
        return [each for each in self.messages if not each.is_detail]

    def wait(self) -> None:
        """Return once all that its errand has started is done."""
        while self.waits:
            with self.meter(self.errand.value if self.errand else "") as progress:
                self.waits.pop()(progress)

    def amend(self, changes: Iterable[Rewrite]) -> None:
        """Add splices to the rewrites of their files, or add the files. What is there already is not added again."""
        positions: dict[str, int] = {}
        for change in changes:
            positions = positions or {os.path.realpath(each.source.name): at for at, each in enumerate(self.rewrites)}
            index = positions.setdefault(os.path.realpath(change.source.name), len(self.rewrites))
            if index == len(self.rewrites):
                self.rewrites.append(change)
            elif (old := self.rewrites[index]).splices and change.is_whole and old.splices != change.splices:
                message = "several releases read this file, and need different edits; give each a file of its own"
                self.errors.append(PlacerError(message, Location(change.source.name)))
            elif old.splices != change.splices:
                splices = sorted([*old.splices, *change.splices], key=lambda each: each.start)
                self.rewrites[index] = old._replace(splices=splices)

    def raise_errors(self, *, strict: bool = False) -> None:
        """Fail with everything that went wrong, and with each message that fails the run, if there is any."""
        errors = list(self.errors)
        for finding in self.messages:
            if code := exit_code([finding], strict=strict):
                errors.append(PlacerError(finding.text, finding.where))
                errors[-1].exit_code, errors[-1].gist = code, finding.gist
        if errors:
            raise Failures(errors)


class Stage:
    """One step. A `PlacerError` from `take` ends the reading of that input."""

    __slots__ = ()

    def begin(self, given: Input) -> None:
        """Start on an input."""

    def take(self, unit: DocumentState) -> None:
        """Do this stage's work on one document."""

    def finish(self) -> None:
        """Do what needs the whole input to have passed."""


def drive(inventory: Inventory, stages: Sequence[Stage], run: Run, progress: Progress | None = None) -> None:
    """Take one document at a time through all the stages, and then let each finish."""
    for given in inventory.inputs:
        for stage in stages:
            stage.begin(given)
        try:
            for piece in given.pieces():
                if progress:
                    progress(len(piece.chunk.text))
                unit = DocumentState(piece)
                for stage in stages:
                    stage.take(unit)
        except PlacerError as error:
            run.errors.append(error)
    for stage in stages:
        stage.finish()
