"""The stage that says what became of each workload."""

from __future__ import annotations

from placer.diagnostics.errors import FieldError, Shortfall
from placer.diagnostics.locations import Location
from placer.diagnostics.notes import Note
from placer.engine.pipeline import Run, Stage, Task, Unit
from placer.inventory.entries import Entry
from placer.inventory.objects import Inventory
from placer.inventory.omissions import Omitted, Why
from placer.kube.sites import Layer
from placer.plan.planner import Placement, Plan, Status, unselectable
from placer.plan.remarks import Level
from placer.profile.choosing import Undecided
from placer.profile.model import Profile
from placer.yamltext.tree import Document


def duplicate_notes(document: Document) -> list[Note]:
    """Return a warning for each key that a document gives twice."""
    from placer.checks import duplicate_key

    return [
        Note(f"{each.message}; {each.fix}", each.where or document.where, warning=True)
        for each in duplicate_key.check(document)
    ]


class Accounting(Stage):
    """Count the statuses, pass on the remarks, and turn conflicts into errors."""

    def __init__(self, profile: Profile, run: Run, *, strict: bool, keep_plans: bool) -> None:
        self._profile = profile
        self._run = run
        self._strict = strict
        self._keep_plans = keep_plans
        self._used: set[tuple[int, Location]] = set()
        self._unselectable: set[str] = set()

    def take(self, unit: Unit) -> None:
        if unit.tasks and unit.piece.document.duplicates:
            self._run.messages += duplicate_notes(unit.piece.document)
        for task in unit.tasks:
            self._account(task)

    def finish(self) -> None:
        for name in sorted(self._unselectable):
            message = f"pool {name} has no labels, so its workloads get no selector and may run elsewhere"
            self._run.messages.append(Note(message))
        self._run.unused_rules = [rule for rule in self._profile.rules if rule.identity not in self._used]

    def _account(self, task: Task) -> None:
        run, entry = self._run, task.entry
        if entry.omission and entry.omission.why is Why.UNKNOWN_KIND:
            from placer.checks import unknown_kind

            self._shortfall(unknown_kind.one_line(entry), entry.locate())
        elif entry.omission and entry.omission.why is Why.NO_API_VERSION and self._strict:
            self._shortfall("it has no apiVersion, so it was not placed; add one", entry.locate())
        elif entry.omission and entry.omission.why is Why.CHART_MISSING:
            run.tally[Status.UNPLACEABLE] += 1
            self._shortfall(f"unchecked, as {entry.omission.detail}; {entry.omission.advice}", entry.locate())
        elif entry.omission and entry.omission.why is Why.GUESSED:
            message = f"its pods are a guess, as {entry.omission.detail}; {entry.omission.advice}"
            self._shortfall(message, entry.locate())
        elif entry.omission:
            run.tally[Status.LEFT] += len(entry.workloads) or 1
            run.messages.append(Omitted(entry.locate(), entry.omission))
        elif task.failure:
            self._fail(entry, task.failure)
        elif task.plan:
            for placement in task.plan.placements:
                self._record(entry, task.plan, placement)
            if self._keep_plans:
                run.plans.append((entry, task.plan))

    def _fail(self, entry: Entry, error: FieldError) -> None:
        errors = self._run.errors
        if not (isinstance(error, Undecided) and any(isinstance(each, Undecided) for each in errors)):
            errors.append(entry.located(error))

    def _shortfall(self, message: str, where: Location) -> None:
        """Report something that was left undone: a warning, or with `strict` a failure."""
        if self._strict:
            self._run.errors.append(Shortfall(message, where))
        else:
            self._run.messages.append(Note(message, where, warning=True))

    def _record(self, entry: Entry, plan: Plan, placement: Placement) -> None:
        workload, status = placement.workload, placement.status
        self._used.update(rule.identity for rule in placement.choice.rules)
        if status is Status.CONFLICT and placement.conflict:
            self._run.errors.append(entry.located(placement.conflict))
        elif status is Status.UNMATCHED and self._strict and not workload.obstacle:
            advice = "no rule matches it, and --strict wants one; add a rule with a `pool` or `skip`"
            self._shortfall(advice, entry.locate(workload.route))
        elif placement.is_settled and (name := unselectable(placement.choice)):
            self._unselectable.add(name)
        for text, level, _ in placement.remarks:
            if level is Level.SHORTFALL:
                self._shortfall(text, entry.locate(workload.route))
            elif level is not Level.DETAIL:
                self._run.messages.append(Note(text, entry.locate(workload.route), level is Level.WARNING))
        if workload.inherits and status is Status.UNCHANGED:
            # It is placed through the defaults above it.
            outer = plan.placements[0]
            status = outer.status if outer.workload.layer is Layer.DEFAULTS and outer.changes else status
        if workload.stands_alone(entry.workloads):
            self._run.tally[status] += 1


class UnrenderedCharts(Stage):
    """With `strict`, fail for each chart whose templates are in the input and were passed over."""

    def __init__(self, inventory: Inventory, run: Run, *, strict: bool) -> None:
        self._inventory = inventory
        self._run = run
        self._strict = strict

    def finish(self) -> None:
        if self._strict:
            from placer.checks.needs_rendering import CHART_ADVICE, unrendered_charts

            message = f"this chart's templates make pods, and were not placed; {CHART_ADVICE}"
            charts = unrendered_charts(self._inventory, self._run.rendered_charts)
            self._run.errors += (Shortfall(message, where) for where in charts)
