"""The stages of `check` and `explain`."""

from __future__ import annotations

from collections.abc import Iterable, Iterator, Sequence

from msgspec import Struct
from msgspec.structs import replace

from placer.checks.catalogue import CHECKS, FOR_SETTINGS, working_fix
from placer.checks.charts import undeployed_charts
from placer.checks.fixes import Fix
from placer.checks.framework import Check, CheckContext, CheckedWorkload, Problem, doubts, with_unknowns
from placer.checks.placement import RUN_APPLY, not_placed
from placer.checks.schedulability import UNSCHEDULABLE
from placer.cluster import NO_CLUSTER, Cluster
from placer.core.edits import json_patch
from placer.core.errors import FieldError, PlacerError
from placer.core.findings import Finding, Severity
from placer.core.locations import Location, ResourceId, dotted
from placer.core.words import suggest
from placer.inventory.objects import Inventory
from placer.inventory.workload_objects import Skip, SkipReason, WorkloadObject
from placer.kube import kinds
from placer.kube.labels import PLATFORM_KEYS
from placer.kube.objects import IGNORE, finding_ids
from placer.kube.paths import as_text, get
from placer.kube.pod_info import NodeRequirements
from placer.kube.taints import Fit
from placer.pipeline import images
from placer.pipeline.driver import DocumentState, Progress, Run, Stage, Task, drive
from placer.pipeline.registry import openers
from placer.pipeline.stages import foreseeing, options_for, real_cluster, selection, survey
from placer.plan.mutations import whole_admission
from placer.plan.planner import Plan, Planner
from placer.pools.targets import Target
from placer.profile.choice import Options, Undecided
from placer.profile.model import Profile
from placer.scheduler.platforms import ImageFacts, no_facts
from placer.scheduler.reasons import FilterResults

_IDS = [check.id for check in CHECKS]
_HIDING = (
    SkipReason.UNKNOWN_KIND,
    SkipReason.NOT_RENDERED,
    SkipReason.CHART_MISSING,
    SkipReason.GUESSED,
    SkipReason.NOT_MODELLED,
)
_IGNORE_ROUTE = ("metadata", "annotations", IGNORE)


class Judged(Struct, frozen=True, kw_only=True, eq=False):
    """What is kept of a workload once its document is gone."""

    where: Location
    """Where its object starts."""
    identity: ResourceId
    path: str
    part: str
    """Which of its object's several pods it is; empty if there is only one."""
    verdicts: FilterResults
    doubts: tuple[str, ...]
    """What stands in the way of a verdict, apart from a pool's size."""
    subject: CheckedWorkload | None = None
    """Kept, with the plan, only on request, since they hold the document in memory."""
    plan: Plan | None = None


class Review:
    """Everything that checking some inputs gave."""

    def __init__(self, context: CheckContext) -> None:
        self.context = context
        self.run = Run(edits_files=True)
        self.workloads: list[Judged] = []
        self.findings: list[Finding] = []
        self.unchecked: list[Finding] = []
        self.ignored = 0
        self.known = 0
        """How many findings a baseline has taken out."""

    @property
    def is_in_doubt(self) -> bool:
        """Whether something that makes pods has no verdict, for want of more than a pool's size."""
        unseen = any(SkipReason(each.id) in _HIDING for each in self.unchecked)
        return unseen or any(each.doubts for each in self.workloads)

    def needs_new_node(self, judged: Judged) -> bool:
        """Whether a workload's best verdict holds only on nodes that a pool would have to add."""
        best = judged.verdicts.fit
        targets = [self.context.targets[name] for name in judged.verdicts.names(best)]
        return best is not Fit.BLOCKED and bool(targets) and all(each.scales_up for each in targets)


class RunChecks(Stage, Struct):
    """Judge each workload, and keep the findings that no annotation silences."""

    review: Review
    planner: Planner
    keep_subjects: bool
    keep_patches: bool
    _said: set[tuple[str, str]] = set()
    """The problems about a whole file that have been reported, by file and ID."""

    def take(self, unit: DocumentState) -> None:
        review = self.review
        for task in unit.tasks:
            entry = task.entry
            try:
                findings = list(self._examine(task))
            except FieldError as error:
                review.run.errors.append(entry.located(error))
                continue
            if task is unit.tasks[0]:
                for check in CHECKS:
                    findings += self._findings(
                        check, check.on_document(unit.piece.document, self.review.context), entry
                    )
            distinct = {replace(each, patch=None): each for each in findings}.values()
            ignored = self._ignored(entry, as_text(get(entry.found.data, _IGNORE_ROUTE)))
            kept = [each for each in distinct if each.id not in ignored]
            review.ignored += len(distinct) - len(kept)
            review.findings += sorted(kept, key=lambda finding: finding.where.line)

    def finish(self) -> None:
        unread = dict.fromkeys(replace(error.where, template="") for error in self.review.run.errors)
        self.review.unchecked += (Skip(SkipReason.UNREADABLE).at(where) for where in unread)
        for check in CHECKS:
            self.review.findings += self._findings(check, check.on_run(self.review.context), None)

    def _ignored(self, entry: WorkloadObject, annotation: str) -> set[str]:
        """Return the IDs that an annotation silences."""
        ids = finding_ids(annotation)
        for unknown in sorted(ids.difference(_IDS)):
            message = f"{IGNORE} names the unknown finding {unknown!r}; {suggest(unknown, _IDS)}"
            self.review.run.messages.append(Finding.warning(message, entry.locate(_IGNORE_ROUTE)))
        return ids

    def _examine(self, task: Task) -> Iterator[Finding]:
        entry, review = task.entry, self.review
        for check in CHECKS:
            yield from self._findings(check, check.on_object(entry, self.review.context), entry)
        if entry.skip:
            review.unchecked.append(entry.skip.at(entry.locate()))
            return
        if task.failure and not isinstance(task.failure, Undecided):
            # A fault in a field is left to `invalid-field`, but rules that cannot decide are an error.
            for workload in entry.workloads:
                self.planner.choose(workload)
        for subject in self._subjects(task):
            ignored = self._ignored(entry, subject.workload.merged("annotations").get(IGNORE, ""))
            said: set[str] = set()
            for check in FOR_SETTINGS if entry.is_setting else CHECKS:
                findings = self._findings(check, check.on_workload(subject, self.review.context), entry, subject)
                if check.id in ignored:
                    review.ignored += len(findings)
                    continue
                said.update(each.id for each in findings if each.severity is Severity.ERROR)
                yield from (each for each in findings if not (UNSCHEDULABLE.id in said and _is_unplaced(each)))

    def _subjects(self, task: Task) -> Iterator[CheckedWorkload]:
        entry, identity = task.entry, task.entry.identity
        is_templated = "objects" in entry.found.route or (identity.group, identity.kind) not in kinds.BUILT_IN
        placements = task.plan.placements if task.plan else []
        first_changed = next((each.workload for each in placements if each.changes), None)
        for workload in entry.workloads:
            is_pod, needs = workload.stands_alone(entry.workloads), NodeRequirements.of(workload)
            subject = CheckedWorkload(
                workload=workload,
                needs=needs,
                verdicts=self.review.context.judge.verdicts(workload) if is_pod else FilterResults(),
                placement=next((each for each in placements if each.workload is workload), None),
                is_first_change=first_changed is workload,
                is_templated=is_templated,
            )
            if is_pod and not entry.is_setting:
                self.review.workloads.append(self._judged(task, subject))
            yield subject

    def _judged(self, task: Task, subject: CheckedWorkload) -> Judged:
        workload, subject = subject.workload, with_unknowns(subject, self.review.context)
        return Judged(
            where=task.entry.locate(),
            identity=workload.identity,
            path=workload.path,
            part=workload.components[0] if len(task.entry.workloads) > 1 else "",
            verdicts=subject.verdicts,
            doubts=doubts(subject, self.review.context),
            subject=subject if self.keep_subjects else None,
            plan=task.plan if self.keep_subjects else None,
        )

    def _name(self, entry: WorkloadObject) -> str:
        return entry.identity.path if self.review.context.inventory.is_running else str(entry.identity)

    def _findings(
        self,
        check: Check,
        problems: Iterable[Problem],
        entry: WorkloadObject | None,
        subject: CheckedWorkload | None = None,
    ) -> list[Finding]:
        """Place some problems in the user's files, each with a fix that has been tried."""
        findings = []
        for problem in problems:
            where = problem.where or (entry.locate(problem.route) if entry else Location())
            if problem.is_about_file:
                if (where.file, check.id) in self._said:
                    continue
                self._said.add((where.file, check.id))
            fix = Fix(problem.fix)
            if subject:
                fix = working_fix(check, problem, subject, self.review.context, needs_edits=self.keep_patches)
            has_patch = fix.edits and self.keep_patches and entry and entry.is_written
            severity = problem.severity or check.severity
            finding = Finding(
                id=check.id,
                severity=severity,
                fails_strict=severity is Severity.WARNING,
                where=replace(where, subject=self._name(entry)) if entry else where,
                identity=entry.identity if entry else problem.identity,
                path=problem.path or dotted(problem.route),
                message=problem.message,
                fix=fix.text,
                gist=problem.gist,
                patch=json_patch(subject.workload.obj, fix.edits) if subject and has_patch else None,
            )
            findings.append(finding)
        return findings


def _is_unplaced(finding: Finding) -> bool:
    return finding.id == not_placed.id and finding.fix.startswith(RUN_APPLY)


class _UndeployedCharts(Stage, Struct):
    review: Review

    def finish(self) -> None:
        context = self.review.context
        for finding in undeployed_charts(context.inventory, context.profile):
            self.review.findings.append(finding)
            self.review.unchecked.append(Skip(SkipReason.CHART_TEMPLATE).at(finding.where))


def review(
    inventory: Inventory,
    profile: Profile,
    options: Options,
    *,
    cluster: Cluster = NO_CLUSTER,
    keep_subjects: bool = False,
    keep_patches: bool = False,
    unread: Sequence[PlacerError] = (),
    progress: Progress | None = None,
) -> Review:
    """Check against the real nodes if there are any, and otherwise against the profile's pools.

    What could not be read or judged is in the run's errors, after those that `unread` gives.
    """
    facts = images.locked_facts(profile)
    targets = _targets(inventory, profile, cluster, facts)
    result = Review(CheckContext(inventory=inventory, profile=profile, targets=targets, cluster=cluster, facts=facts))
    result.run.errors += unread
    options = options_for(inventory, profile, options)
    planner = Planner(profile, options, facts, inventory, real_cluster(inventory, profile, cluster))

    def stages(review: Review) -> list[Stage]:
        planning = foreseeing(planner) if profile.pools or profile.rules else []
        judging = RunChecks(review, planner, keep_subjects=keep_subjects, keep_patches=keep_patches)
        return [*selection(inventory, profile, review.run), *planning, judging]

    builds = [stage for each in openers(inventory, profile, result.run) for stage in each.review_stages(result, stages)]
    drive(inventory, [*stages(result), *builds, _UndeployedCharts(result)], result.run, progress)
    return result


def _targets(inventory: Inventory, profile: Profile, cluster: Cluster, facts: ImageFacts) -> Sequence[Target]:
    if not cluster.is_given:
        return list(profile.nodes.values())
    from placer.scheduler import scalable_pools

    # Which nodes are alike depends on what every pod asks, so that is read in a pass of its own.
    # It also renders each chart, whose classes another release may name.
    asked: set[NodeRequirements] = set()
    admission = whole_admission(inventory, profile, facts)

    def note(entry: WorkloadObject) -> None:
        if not entry.skip:
            admitted = list(map(admission.admit, entry.workloads))
            asked.update(needs for each in admitted for needs in (*each.possible_needs, each.at_best) if needs)

    survey(inventory, profile, note, with_overlays=True)
    return scalable_pools.targets(profile, cluster, asked, () if facts is no_facts else PLATFORM_KEYS)
