"""What the commands that edit say on stderr."""

from __future__ import annotations

from collections import Counter
from collections.abc import Iterator

from msgspec import Struct
from msgspec.structs import replace

from placer.core.words import count, first_of, printable
from placer.pipeline.driver import Run
from placer.plan.planner import Placement, Status
from placer.profile.model import REQUIRE

STATUSES = {
    Status.PLACED: "placed",
    Status.UNCHANGED: "already placed",
    Status.UNMATCHED: "matched no rule",
    Status.UNCONCERNED: "not in that pool",
    Status.SKIPPED: "skipped",
    Status.KEPT: "kept despite a conflict",
    Status.LEFT: "left alone",
    Status.UNPLACEABLE: "could not be placed",
    Status.CONFLICT: "in conflict",
}
_MOST_NAMED = 8


def unexamined(kinds: Counter[str], *, verbose: bool = False) -> Iterator[str]:
    """Yield one sentence that names the custom kinds that placer passed by, if there are any."""
    names = sorted(kinds)
    shown = names if verbose else names[:_MOST_NAMED]
    if names:
        rest = f" and {len(names) - len(shown):,} more (`placer check -v` lists them)" if shown != names else ""
        yield f"Not examined, as they show no sign of pods: {printable(', '.join(shown))}{rest}."


class Verb(Struct, frozen=True):
    """What a command does to workloads, as its summary says it."""

    done: str
    would: str


PLACE, MOVE, FREE = Verb("Placed", "Would place"), Verb("Moved", "Would move"), Verb("Changed", "Would change")


def summary(run: Run, *, is_dry: bool, noun: str = "workload", verb: Verb = PLACE) -> str:
    """Return the one closing line."""
    total, placed = sum(run.tally.values()), run.tally[Status.PLACED]
    more = list(unexamined(run.unexamined))
    if names := list(dict.fromkeys(run.settings)):
        changed = f"{'would change' if is_dry else 'changed'} {printable(first_of(names, _MOST_NAMED))}"
        more.insert(0, f"For the pods that operators start, {changed}.")
    if not total:
        return " ".join(("No workloads found.", *more))
    line = f"{verb.would if is_dry else verb.done} {placed:,} of {count(total, noun)}"
    if placed and len(run.rewrites) > 1:
        line += f" in {count(len(run.changed), 'file')}"
    if rest := [f"{number:,} {STATUSES[each]}" for each, number in run.tally.items() if each is not Status.PLACED]:
        line += f": {', '.join(rest)}"
    return " ".join((f"{line}.", *more))


def decision(placement: Placement) -> str:
    """Say what a workload gets, and on whose word."""
    choice = placement.choice
    if choice.skip:
        return f"skipped by {choice.source}: {choice.skip}"
    if placement.status is Status.UNCONCERNED:
        return STATUSES[placement.status]
    if choice.source and not choice.pools:
        return "taken out of the pool"
    parts = []
    if choice.pools:
        mode = "" if choice.mode == REQUIRE else f" ({choice.mode})"
        parts.append(f"pool {', '.join(choice.names)}{mode} by {choice.source}")
    if choice.architectures:
        parts.append(f"architectures {', '.join(choice.architectures)} by {choice.architectures_source}")
    return (
        "; ".join(parts)
        or "; ".join(f"resources by {rule}" for rule in choice.rules if rule.resources)
        or STATUSES[Status.UNMATCHED]
    )


def details(run: Run) -> Iterator[str]:
    """Yield the rule behind each change."""
    for entry, plan in run.plans:
        for placement in plan.placements:
            where = entry.locate(placement.workload.route)
            if len(plan.placements) > 1:
                where = replace(where, subject=f"{where.subject} [{placement.workload.components[0]}]")
            is_plain = placement.status in (Status.PLACED, Status.SKIPPED, Status.UNMATCHED, Status.UNCONCERNED)
            yield where.describe(decision(placement) + ("" if is_plain else f": {STATUSES[placement.status]}"))
            reasons = [change.reason for change in placement.changes]
            if placement.conflict:
                reasons.append(placement.conflict.problem)
            reasons += (each.text for each in placement.remarks if each.is_detail)
            for line in dict.fromkeys(reasons):
                yield "    " + printable(line)


def unused_rules(run: Run) -> Iterator[str]:
    """Yield the rules that matched nothing."""
    for rule in run.unused_rules:
        yield rule.where.describe(f"note: rule {rule.number} matched nothing")
