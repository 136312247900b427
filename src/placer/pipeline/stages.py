"""The stages that find the workloads, and those of `apply`, which plan them and edit the text."""

from __future__ import annotations

from collections.abc import Callable
from functools import partial
from typing import TYPE_CHECKING

from msgspec import Struct
from msgspec.structs import replace

from placer.cluster import Cluster
from placer.core.edits import under
from placer.core.errors import FieldError, PlacerError
from placer.core.findings import Finding, Severity
from placer.core.locations import Location, ResourceId
from placer.inventory.files import WHY, is_generated
from placer.inventory.folders import is_chart_metadata
from placer.inventory.inputs import FileRole, Input, asides
from placer.inventory.objects import Inventory
from placer.inventory.workload_objects import VOUCH, Skip, SkipReason, WorkloadFinder, WorkloadObject
from placer.kube.field_tables.pods import unmodelled_fields
from placer.kube.field_tables.table import NOT_MODELLED
from placer.kube.paths import get, text_map
from placer.kube.pod_spec_paths import FieldScope
from placer.pipeline.driver import DocumentState, Errand, Meter, Progress, Rewrite, Run, Stage, Task, drive, no_meter
from placer.pipeline.registry import (
    ChooseInSources,
    ExpandSources,
    ForeseeInSources,
    WriteBack,
    may_hold_releases,
    openers,
)
from placer.plan.planner import Placement, Plan, Planner, Status, unselectable
from placer.plan.warnings import OPERATOR_PODS, USE_POLICY
from placer.profile.choice import HARDWARE_PROFILE, Options, Undecided, ignored_findings, names_hardware_profile
from placer.profile.model import Profile
from placer.yamltext.edit import edit, in_source
from placer.yamltext.source_file import Splice
from placer.yamltext.tree import Document

if TYPE_CHECKING:
    from placer.plan.schedulability import Schedulability

_NOT_FOR_A_CLUSTER = ("kustomize.config.k8s.io", "placer")
_ENCRYPTED = "it is encrypted with SOPS, so any edit would spoil it; move its secrets to a Secret, and decrypt the rest"


class SelectWorkloads(Stage):
    """Give a document a task for each object in it that holds pods."""

    def __init__(self, inventory: Inventory, profile: Profile, run: Run) -> None:
        self._finder = WorkloadFinder(inventory, profile.kinds)
        self._run = run

    def take(self, unit: DocumentState) -> None:
        piece = unit.piece
        if identity := self._finder.bystander(piece):
            self._count(unit, identity)
            return
        document = piece.document
        if document.ignored_from is not None:
            message = "kubectl ignores what follows `...`, and so does placer; put `---` before it"
            self._run.messages.append(Finding.warning(message, document.at(document.ignored_from)))
        for found in piece.objects():
            self._count(unit, found.identity)
            try:
                if entry := self._finder.entry(piece, found):
                    unit.tasks.append(Task(entry))
            except FieldError as error:
                error.where = piece.locate(found, error.route)
                self._run.errors.append(error)

    def finish(self) -> None:
        self._run.unexamined += self._finder.unexamined

    def _count(self, unit: DocumentState, identity: ResourceId) -> None:
        if identity.api_version and identity.group not in _NOT_FOR_A_CLUSTER:
            self._run.manifests.add(unit.piece.given)


def selection(inventory: Inventory, profile: Profile, run: Run) -> list[Stage]:
    """Return the stages after which a document has all of its tasks."""
    return [SelectWorkloads(inventory, profile, run), ExpandSources(inventory, profile, run)]


class _Visit(Stage, Struct):
    action: Callable[[WorkloadObject], None]

    def take(self, unit: DocumentState) -> None:
        for task in unit.tasks:
            if not task.entry.is_setting:
                self.action(task.entry)


def survey(
    inventory: Inventory, profile: Profile, action: Callable[[WorkloadObject], None], *, with_overlays: bool = False
) -> Run:
    """Show every workload object to a function. The result holds any errors, for the caller to raise or leave."""

    def stages(run: Run) -> list[Stage]:
        return [*selection(inventory, profile, run), _Visit(action)]

    run = Run()
    sources = openers(inventory, profile, run) if with_overlays else []
    drive(inventory, [*stages(run), *(stage for each in sources for stage in each.survey_stages(stages))], run)
    return run


def run_errand(
    inventory: Inventory, profile: Profile, errand: Errand, planner: Planner | None = None, meter: Meter = no_meter
) -> Run:
    """Pass the input's releases through their sources, and wait for what that starts. Nothing else is read.

    Those that its overlays build go too, but not to be solved, since the edits to their bases may do.
    """

    def stages(_: Run) -> list[Stage]:
        planning = [ChooseInSources(planner), PlanWorkloads(planner), WriteBack()] if planner else []
        return [ExpandSources(inventory, profile, run), *planning]

    run = Run(edits_files=True, places=planner is not None, errand=errand, meter=meter)
    if may_hold_releases(inventory):
        sources = [] if errand is Errand.SOLVE else openers(inventory, profile, run)
        drive(inventory, [*stages(run), *(stage for each in sources for stage in each.survey_stages(stages))], run)
        run.wait()
    return run


def options_for(inventory: Inventory, profile: Profile, options: Options) -> Options:
    """Turn the default pool off if any object in the input names a hardware profile."""
    if options.pool or any(rule.pools for rule in profile.rules):
        return options
    # This takes a pass of its own, which most runs can be spared.
    if not (
        any(pool.is_hardware_profile for pool in profile.pools.values()) or any(map(_may_name_one, inventory.inputs))
    ):
        return options
    named: list[bool] = []

    def note(entry: WorkloadObject) -> None:
        own = text_map(get(entry.found.data, ("metadata", "annotations")))
        levels = [own, *(each.merged("annotations") for each in entry.workloads)]
        named.append(any(names_hardware_profile(each, profile) for each in levels))

    survey(inventory, profile, note, with_overlays=True)
    return replace(options, has_default=not any(named))


def _may_name_one(given: Input) -> bool:
    content = given.source.content if given.data is None else ascii(given.data).encode()
    return any(key.encode() in content for key in HARDWARE_PROFILE)


def real_cluster(inventory: Inventory, profile: Profile, cluster: Cluster) -> Schedulability | None:
    """Return what tests edits against the real nodes, if there are any."""
    if not cluster.nodes:
        return None
    from placer.plan.schedulability import Schedulability

    return Schedulability(profile, cluster, inventory)


class PlanWorkloads(Stage, Struct):
    """Give each task its plan or its failure, and the document the edits to its own text."""

    planner: Planner

    def take(self, unit: DocumentState) -> None:
        for task in unit.tasks:
            entry = task.entry
            if entry.skip:
                continue
            try:
                task.plan = self.planner.plan(entry.workloads)
            except FieldError as error:
                task.failure = error
                continue
            if entry.is_written:
                unit.edits += (under(entry.found.route, change.edit) for change in task.plan.changes)


def give_up(task: Task, why: str) -> None:
    """Leave a task's object as it is, and say why of each workload that was to change."""
    if task.plan:
        remarks = [Finding.shortfall(f"not placed: {why}", gist=why)]
        if task.entry.is_setting:
            message = f"it is for the pods that an operator starts, which are not placed: {why}"
            remark = Finding.shortfall(message, fix=USE_POLICY, id=OPERATOR_PODS, gist=why)
            remarks = [] if OPERATOR_PODS in ignored_findings(task.entry.workloads[0]) else [remark]
        placements = [
            replace(each, status=Status.UNPLACEABLE, changes=(), remarks=remarks) if each.changes else each
            for each in task.plan.placements
        ]
        task.plan = Plan(task.entry.found.data, placements)


class SkipEncrypted(Stage):
    """Drop the edits to an encrypted document, whose checksum covers every value. It goes right after planning."""

    def take(self, unit: DocumentState) -> None:
        if unit.edits and get(unit.piece.document.data, ("sops", "mac")) is not None:
            unit.edits.clear()
            for task in unit.tasks:
                give_up(task, _ENCRYPTED)


class SkipGenerated(Stage):
    """Drop the edits to a generated file that no kustomization can patch. It goes right after planning."""

    def take(self, unit: DocumentState) -> None:
        if unit.tasks and is_generated(unit.piece.given.source):
            unit.edits.clear()
            for task in unit.tasks:
                give_up(task, f"{WHY}; list it in a kustomization, or pipe its generator through placer")


def duplicate_notes(document: Document) -> list[Finding]:
    """Return a warning for each key that a document gives twice."""
    from placer.checks.fields import check_duplicate_key

    return [
        Finding.warning(f"{each.message}; {each.fix}", each.where or document.where)
        for each in check_duplicate_key(document)
    ]


class CountResults(Stage, Struct):
    """Count the statuses, pass on the remarks, and turn conflicts into errors."""

    profile: Profile
    run: Run
    keep_plans: bool
    _used: set[tuple[int, Location]] = set()
    _unselectable: set[str] = set()

    def take(self, unit: DocumentState) -> None:
        if unit.tasks and unit.piece.document.duplicates:
            self.run.messages += duplicate_notes(unit.piece.document)
        for task in unit.tasks:
            self._account(task)

    def finish(self) -> None:
        for name in sorted(self._unselectable):
            message = f"pool {name} has no labels, so its workloads get no selector and may run elsewhere"
            self.run.messages.append(Finding(message))
        self.run.unused_rules = [rule for rule in self.profile.rules if rule.identity not in self._used]

    def _account(self, task: Task) -> None:
        run, entry, skip = self.run, task.entry, task.entry.skip
        if skip and skip.why is SkipReason.UNKNOWN_KIND:
            from placer.checks.unchecked import one_line

            self._shortfall(one_line(entry), entry.locate())
        elif skip and skip.why is SkipReason.NO_API_VERSION:
            self._shortfall("it has no apiVersion, so it was not placed; add one", entry.locate(), Severity.DETAIL)
            self._leave(entry, skip)
        elif skip and skip.why is SkipReason.CHART_MISSING:
            run.tally[Status.UNPLACEABLE] += 1
            self._shortfall(f"unchecked, as {skip.detail}; {skip.advice}", entry.locate(), gist=skip.cause)
        elif skip and skip.why is SkipReason.GUESSED:
            self._shortfall(f"its pods are a guess, as {skip.detail}; {skip.advice}", entry.locate(), gist=skip.cause)
        elif skip and skip.why is SkipReason.NOT_MODELLED:
            doubt = Finding.shortfall(skip.detail, entry.locate(), fix=skip.advice, id=skip.why.value, gist=skip.cause)
            run.messages.append(doubt)
        elif skip:
            self._leave(entry, skip)
        elif task.failure:
            self._fail(entry, task.failure)
        elif task.plan:
            for placement in task.plan.placements:
                self._record(entry, task.plan, placement)
            if self.keep_plans:
                run.plans.append((entry, task.plan))

    def _leave(self, entry: WorkloadObject, skip: Skip) -> None:
        self.run.tally[Status.LEFT] += len(entry.workloads) or 1
        self.run.messages.append(skip.at(entry.locate(), "left alone, as "))

    def _fail(self, entry: WorkloadObject, error: FieldError) -> None:
        errors = self.run.errors
        if not (isinstance(error, Undecided) and any(isinstance(each, Undecided) for each in errors)):
            errors.append(entry.located(error))

    def _shortfall(self, message: str, where: Location, severity: Severity = Severity.WARNING, gist: str = "") -> None:
        self.run.messages.append(Finding(message, where, severity, fails_strict=True, gist=gist))

    def _record(self, entry: WorkloadObject, plan: Plan, placement: Placement) -> None:
        workload, status = placement.workload, placement.status
        self._used.update(rule.identity for rule in placement.choice.rules)
        if status is Status.CONFLICT and placement.conflict:
            self.run.errors.append(entry.located(placement.conflict))
        elif status is Status.UNMATCHED and not (workload.obstacle or workload.origin.operators):
            advice = "no rule matches it, and --strict wants one; add a rule with a `pool` or `skip`"
            self._shortfall(advice, entry.locate(workload.route), Severity.DETAIL)
        elif placement.is_settled and (name := unselectable(placement.choice)):
            self._unselectable.add(name)
        # The fields that are known and not modelled bear on whether pods start, and not on what is written here.
        for each in unmodelled_fields(workload) if placement.is_settled else ():
            if not each.is_known:
                self.run.messages.append(
                    Finding.shortfall(
                        each.problem, entry.locate(each.route), fix=VOUCH, id=NOT_MODELLED, gist=each.problem
                    )
                )
        said = (each for each in placement.remarks if not each.is_detail)
        self.run.messages += (replace(each, where=entry.locate(workload.route)) for each in said)
        if workload.inherits and status is Status.UNCHANGED:
            # It is placed through the defaults above it.
            outer = plan.placements[0]
            status = outer.status if outer.workload.layer is FieldScope.DEFAULTS and outer.changes else status
        if entry.is_setting:
            self.run.settings += [entry.identity.name] if status is Status.PLACED else []
        elif workload.stands_alone(entry.workloads):
            self.run.tally[status] += 1


class UndeployedCharts(Stage, Struct):
    """Fail `--strict` for each chart in the input that no release deploys. It goes last."""

    inventory: Inventory
    profile: Profile
    run: Run

    def finish(self) -> None:
        inputs = self.inventory.inputs
        if any(each.use is FileRole.CHART_TEMPLATE or is_chart_metadata(each.source.name) for each in inputs):
            from placer.checks.charts import undeployed_charts

            self.run.messages += undeployed_charts(self.inventory, self.profile)


class SpliceEdits(Stage, Struct):
    """Give the run a rewrite for each input."""

    run: Run
    drops_asides: bool = True
    _splices: dict[Input, list[Splice]] = {}
    _others: list[Rewrite] = []

    def begin(self, given: Input) -> None:
        self._splices[given] = []
        if self.drops_asides and not given.is_opaque and (dropped := asides(given.source)):
            self._splices[given] += (Splice(each.start, each.end, b"") for each in dropped)
            self.run.messages.append(Finding(f"dropped {dropped[0].what}", Location(given.source.name, 1)))

    def take(self, unit: DocumentState) -> None:
        self._others += unit.rewrites
        # After an error nothing will be written, so the work would be wasted.
        if not unit.edits or self.run.errors:
            return
        piece = unit.piece
        try:
            self._splices[piece.given] += in_source(piece.chunk, edit(piece.document, unit.edits))
        except PlacerError as error:
            self.run.errors.append(error)

    def finish(self) -> None:
        for given, splices in self._splices.items():
            is_wanted = not given.is_found or given in self.run.manifests
            self.run.rewrites.append(Rewrite(given.source, sorted(splices, key=lambda each: each.start), is_wanted))
        self.run.amend(self._others)


def foreseeing(planner: Planner) -> list[Stage]:
    """Return the stages that plan, and that mark what `apply` is known to leave as it is."""
    return [ChooseInSources(planner), PlanWorkloads(planner), SkipEncrypted(), SkipGenerated(), ForeseeInSources()]


def _planning(inventory: Inventory, planner: Planner, run: Run, *, keep_plans: bool = False) -> list[Stage]:
    planner.require_work()
    return [
        *selection(inventory, planner.profile, run),
        ChooseInSources(planner),
        PlanWorkloads(planner),
        SkipEncrypted(),
        *([SkipGenerated()] if run.edits_files else []),
        WriteBack(),
        CountResults(planner.profile, run, keep_plans=keep_plans),
    ]


def rewrite(
    inventory: Inventory,
    planner: Planner,
    *,
    strict: bool = False,
    keep_plans: bool = False,
    edits_files: bool = False,
    progress: Progress | None = None,
    meter: Meter = no_meter,
) -> Run:
    """Plan and splice every input, or raise with everything that is wrong."""
    for errand in (Errand.RENDER, Errand.SOLVE):
        run_errand(inventory, planner.profile, errand, planner, meter)
    run = Run(edits_files=edits_files, places=True, meter=meter)
    stages = [*_planning(inventory, planner, run, keep_plans=keep_plans), SpliceEdits(run)]
    again = partial(_planning, inventory, planner)
    for source in openers(inventory, planner.profile, run):
        stages += source.rewrite_stages(again)
    stages.append(UndeployedCharts(inventory, planner.profile, run))
    if planner.leaves:
        from placer.pipeline.stray_values import StrayValues

        stages.append(StrayValues(inventory, planner.leaves, planner.profile, run))
    drive(inventory, stages, run, progress)
    run.raise_errors(strict=strict)
    return run


def plan_only(inventory: Inventory, planner: Planner) -> Run:
    """Plan inputs that have no text to splice."""
    run = Run()
    drive(inventory, _planning(inventory, planner, run, keep_plans=True), run)
    run.raise_errors()
    return run
