"""The stage that runs the checks."""

from __future__ import annotations

from collections.abc import Iterable, Iterator
from dataclasses import dataclass

from placer.checks.catalogue import CHECKS
from placer.checks.doubts import doubts
from placer.checks.fixes import Fix
from placer.checks.model import Check, Finding, Problem, Scene, Subject
from placer.checks.proving import working_fix
from placer.diagnostics.errors import FieldError
from placer.diagnostics.locations import Location, dotted
from placer.diagnostics.notes import Note
from placer.diagnostics.spelling import suggest
from placer.edits import json_patch
from placer.engine.pipeline import Run, Stage, Task, Unit
from placer.inventory.entries import Entry
from placer.inventory.inputs import Input, Use
from placer.inventory.omissions import Omission, Omitted, Why
from placer.kube import kinds
from placer.kube.needs import Needs
from placer.kube.objects import Identity
from placer.kube.paths import as_text, get
from placer.kube.taints import Fit
from placer.plan.planner import Plan, Planner
from placer.profile.choosing import IGNORE, Undecided, finding_ids
from placer.scheduler.verdicts import Verdicts

_IDS = [check.id for check in CHECKS]
_IGNORE_ROUTE = ("metadata", "annotations", IGNORE)


@dataclass(frozen=True, kw_only=True, eq=False, slots=True)
class Judged:
    """What is kept of a workload once its document is gone."""

    where: Location
    """Where its object starts."""
    identity: Identity
    path: str
    part: str
    """Which of its object's several pods it is; empty if there is only one."""
    verdicts: Verdicts
    doubts: tuple[str, ...]
    """What stands in the way of a verdict, apart from a pool's size."""
    subject: Subject | None = None
    """Kept, with the plan, only on request, since they hold the document in memory."""
    plan: Plan | None = None


class Review:
    """Everything that checking some inputs gave."""

    def __init__(self, scene: Scene) -> None:
        self.scene = scene
        self.run = Run()
        self.run.rendered_charts = scene.rendered_charts
        self.workloads: list[Judged] = []
        self.findings: list[Finding] = []
        self.unchecked: list[Omitted] = []
        self.ignored = 0

    @property
    def is_in_doubt(self) -> bool:
        """Whether something that makes pods has no verdict, for want of more than a pool's size."""
        hiding = (Why.UNKNOWN_KIND, Why.NOT_RENDERED, Why.CHART_MISSING, Why.GUESSED)
        unseen = any(each.omission.why in hiding for each in self.unchecked)
        return unseen or any(each.doubts for each in self.workloads)

    def needs_new_node(self, judged: Judged) -> bool:
        """Whether a workload's best verdict holds only on nodes that a pool would have to add."""
        best = judged.verdicts.fit
        targets = [self.scene.targets[name] for name in judged.verdicts.names(best)]
        return best is not Fit.BLOCKED and bool(targets) and all(each.scales_up for each in targets)


class Judging(Stage):
    """Judge each workload, and keep the findings that no annotation silences."""

    def __init__(self, review: Review, planner: Planner, *, keep_subjects: bool, keep_patches: bool) -> None:
        self._review = review
        self._scene = review.scene
        self._planner = planner
        self._keep_subjects = keep_subjects
        self._keep_patches = keep_patches
        self._said: set[tuple[str, str]] = set()
        """The problems about a whole file that have been reported, by file and ID."""

    def begin(self, given: Input) -> None:
        if given.use is Use.CHART_TEMPLATE:
            self._review.unchecked.append(Omitted(Location(given.source.name), Omission(Why.CHART_TEMPLATE)))

    def take(self, unit: Unit) -> None:
        review = self._review
        for task in unit.tasks:
            entry = task.entry
            try:
                findings = list(self._examine(task))
            except FieldError as error:
                review.run.errors.append(entry.located(error))
                continue
            if task is unit.tasks[0]:
                for check in CHECKS:
                    findings += self._findings(check, check.on_document(unit.piece.document, self._scene), entry)
            distinct = dict.fromkeys(findings)
            ignored = self._ignored(entry, as_text(get(entry.found.data, _IGNORE_ROUTE)))
            kept = [each for each in distinct if each.id not in ignored]
            review.ignored += len(distinct) - len(kept)
            review.findings += sorted(kept, key=lambda finding: finding.where.line)

    def finish(self) -> None:
        unread = dict.fromkeys(error.where._replace(template="") for error in self._review.run.errors)
        self._review.unchecked += (Omitted(where, Omission(Why.UNREADABLE)) for where in unread)
        for check in CHECKS:
            self._review.findings += self._findings(check, check.on_run(self._scene), None)

    def _ignored(self, entry: Entry, annotation: str) -> set[str]:
        """Return the IDs that an annotation silences."""
        ids = finding_ids(annotation)
        for unknown in sorted(ids.difference(_IDS)):
            message = f"{IGNORE} names the unknown finding {unknown!r}; {suggest(unknown, _IDS)}"
            self._review.run.messages.append(Note(message, entry.locate(_IGNORE_ROUTE), warning=True))
        return ids

    def _examine(self, task: Task) -> Iterator[Finding]:
        entry, review = task.entry, self._review
        for check in CHECKS:
            yield from self._findings(check, check.on_object(entry, self._scene), entry)
        if entry.omission:
            review.unchecked.append(Omitted(entry.locate(), entry.omission))
            return
        if task.failure and not isinstance(task.failure, Undecided):
            # A fault in a field is left to `invalid-field`, but rules that cannot decide are an error.
            for workload in entry.workloads:
                self._planner.choose(workload)
        for subject in self._subjects(task):
            ignored = self._ignored(entry, subject.workload.merged("annotations").get(IGNORE, ""))
            for check in CHECKS:
                findings = self._findings(check, check.on_workload(subject, self._scene), entry, subject)
                if check.id in ignored:
                    review.ignored += len(findings)
                else:
                    yield from findings

    def _subjects(self, task: Task) -> Iterator[Subject]:
        entry, identity = task.entry, task.entry.identity
        is_templated = "objects" in entry.found.route or (identity.group, identity.kind) not in kinds.BUILT_IN
        placements = task.plan.placements if task.plan else []
        first_changed = next((each.workload for each in placements if each.changes), None)
        for workload in entry.workloads:
            is_pod, needs = workload.stands_alone(entry.workloads), Needs.of(workload)
            subject = Subject(
                workload=workload,
                needs=needs,
                verdicts=self._scene.judge.verdicts(workload) if is_pod else Verdicts(),
                placement=next((each for each in placements if each.workload is workload), None),
                is_first_change=first_changed is workload,
                is_templated=is_templated,
            )
            if is_pod:
                self._review.workloads.append(self._judged(task, subject))
            yield subject

    def _judged(self, task: Task, subject: Subject) -> Judged:
        workload = subject.workload
        return Judged(
            where=task.entry.locate(),
            identity=workload.identity,
            path=workload.path,
            part=workload.components[0] if len(task.entry.workloads) > 1 else "",
            verdicts=subject.verdicts,
            doubts=doubts(subject, self._scene),
            subject=subject if self._keep_subjects else None,
            plan=task.plan if self._keep_subjects else None,
        )

    def _findings(
        self, check: Check, problems: Iterable[Problem], entry: Entry | None, subject: Subject | None = None
    ) -> list[Finding]:
        """Place some problems in the user's files, each with a fix that has been tried."""
        findings = []
        for problem in problems:
            where = problem.where or (entry.locate(problem.route) if entry else Location())
            if problem.is_about_file:
                if (where.file, check.id) in self._said:
                    continue
                self._said.add((where.file, check.id))
            fix = (
                working_fix(check, problem, subject, self._scene, needs_edits=self._keep_patches)
                if subject
                else Fix(problem.fix)
            )
            has_patch = fix.edits and self._keep_patches and entry and entry.is_written
            finding = Finding(
                id=check.id,
                severity=problem.severity or check.severity,
                where=where._replace(subject=str(entry.identity)) if entry else where,
                identity=entry.identity if entry else problem.identity,
                path=problem.path or dotted(problem.route),
                message=problem.message,
                fix=fix.text,
                patch=json_patch(subject.workload.obj, fix.edits) if subject and has_patch else None,
            )
            findings.append(finding)
        return findings
