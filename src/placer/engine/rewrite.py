"""Place the workloads in some inputs, as verified splices to their text."""

from __future__ import annotations

from collections import Counter
from collections.abc import Sequence
from typing import NamedTuple

from placer.diagnostics.errors import Conflict, Failures, FieldError, PlacerError
from placer.diagnostics.locations import Location
from placer.diagnostics.notes import Note
from placer.edits import Edit, under
from placer.engine.scan import Entry, Input, Progress, Scanner, duplicate_keys, unknown_kind
from placer.inventory import preamble
from placer.kube.sites import Layer
from placer.plan import planner as statuses
from placer.plan.planner import Placement, Plan, Planner, unselectable
from placer.profile.choosing import Undecided
from placer.profile.model import Rule
from placer.yamltext.edit import edit, in_source
from placer.yamltext.source import Source, Splice


class Rewrite(NamedTuple):
    """A source, and the splices that change it."""

    source: Source
    splices: list[Splice]
    is_wanted: bool = True
    """False for a file from a folder that has nothing for a cluster."""


class Run:
    """Everything that placing some inputs gave."""

    def __init__(self) -> None:
        self.rewrites: list[Rewrite] = []
        self.notes: list[Note] = []
        self.tally: Counter[str] = Counter()
        """How many workloads ended in each status."""
        self.plans: list[tuple[Entry, Plan]] = []
        """Kept only on request, since they hold every document in memory."""
        self.unused_rules: list[Rule] = []

    @property
    def changed(self) -> list[Rewrite]:
        """The sources that differ."""
        return [each for each in self.rewrites if each.splices]


def rewrite(
    inputs: Sequence[Input],
    planner: Planner,
    *,
    strict: bool = False,
    keep_plans: bool = False,
    progress: Progress | None = None,
) -> Run:
    """Plan and splice every input, or raise with everything that is wrong."""
    planner.require_work()
    return _Rewriter(inputs, planner, strict, keep_plans).run(progress)


class _Rewriter:
    def __init__(self, inputs: Sequence[Input], planner: Planner, strict: bool, keep_plans: bool) -> None:
        self._planner = planner
        self._strict = strict
        self._keep_plans = keep_plans
        self._scanner = Scanner(inputs, planner.profile.kinds, planner.options.namespace)
        self._run = Run()
        self._run.notes = self._scanner.notes
        self._used: set[tuple[int, Location]] = set()
        self._unselectable: set[str] = set()

    def run(self, progress: Progress | None) -> Run:
        run, scanner = self._run, self._scanner
        for given in scanner.inputs:
            source, splices = given.source, []
            if not given.is_opaque and (dropped := preamble.find(source)):
                splices.append(Splice(dropped.start, dropped.end, b""))
                run.notes.append(Note(f"dropped {dropped.what}", Location(source.name, 1)))
            for chunk, entries in scanner.documents(given, progress):
                document = entries[0].document
                for problem, fix, where in duplicate_keys(document) if document.duplicates else ():
                    run.notes.append(Note(f"{problem}; {fix}", where, warning=True))
                patch = [operation for entry in entries for operation in self._patch(entry)]
                if patch and not scanner.errors:
                    try:
                        splices += in_source(chunk, edit(document, patch))
                    except PlacerError as error:
                        scanner.errors.append(error)
            run.rewrites.append(Rewrite(source, splices, not given.is_found or source.name in scanner.manifests))
        if scanner.errors:
            raise Failures(scanner.errors)
        for name in sorted(self._unselectable):
            message = f"pool {name} has no labels, so its workloads get no selector and may run elsewhere"
            run.notes.append(Note(message))
        run.unused_rules = [rule for rule in self._planner.profile.rules if rule[:2] not in self._used]
        return run

    def _patch(self, entry: Entry) -> list[Edit]:
        run = self._run
        if entry.unknown_paths:
            problem, advice, line = unknown_kind(entry.found.identity, entry.unknown_paths)
            self._shortfall(f"{problem}; {advice}: {line}", entry.locate())
            return []
        if entry.left:
            run.tally[statuses.LEFT] += len(entry.workloads) or 1
            run.notes.append(Note(f"left alone, as {entry.left}", entry.locate()))
            return []
        try:
            plan = self._planner.plan(entry.workloads)
        except FieldError as error:
            errors = self._scanner.errors
            if not (isinstance(error, Undecided) and any(isinstance(each, Undecided) for each in errors)):
                errors.append(entry.located(error))
            return []
        for placement in plan.placements:
            self._record(entry, plan, placement)
        if self._keep_plans:
            run.plans.append((entry, plan))
        return [under(entry.found.route, change.edit) for change in plan.changes]

    def _shortfall(self, message: str, where: Location) -> None:
        """Report a pod that was not placed: a warning, or with `strict` a failure."""
        if self._strict:
            failure = Conflict(message)
            failure.where = where
            self._scanner.errors.append(failure)
        else:
            self._run.notes.append(Note(message, where, warning=True))

    def _record(self, entry: Entry, plan: Plan, placement: Placement) -> None:
        workload, status = placement.workload, placement.status
        for rule in placement.choice.rules:
            self._used.add(rule[:2])
        if status == statuses.CONFLICT and placement.conflict:
            self._scanner.errors.append(entry.located(placement.conflict))
        elif status == statuses.UNMATCHED and self._strict and not workload.obstacle:
            advice = "no rule matches it, and --strict wants one; add a rule with a `pool` or `skip`"
            self._shortfall(advice, entry.locate(workload.route))
        elif status in (statuses.PLACED, statuses.UNCHANGED) and (name := unselectable(placement.choice)):
            self._unselectable.add(name)
        for message, is_warning in placement.notes:
            where = entry.locate(workload.route)
            if status == statuses.UNPLACEABLE:
                self._shortfall(message, where)
            else:
                self._run.notes.append(Note(message, where, is_warning))
        if workload.inherits and status == statuses.UNCHANGED:
            # It is placed through the defaults above it.
            outer = plan.placements[0]
            status = outer.status if outer.workload.layer is Layer.DEFAULTS and outer.changes else status
        if workload.stands_alone(entry.workloads):
            self._run.tally[status] += 1
