"""What `simulate` prints."""

from __future__ import annotations

from collections import Counter
from collections.abc import Iterator, Sequence
from typing import Any, NamedTuple

from msgspec.structs import astuple, replace

from placer.core.findings import Finding
from placer.core.locations import Location
from placer.core.words import count, first_of, printable
from placer.kube import quantities
from placer.report import json_records, text
from placer.report.text import lines, painted
from placer.simulation.results import Outcome, PoolUse, ResourceUse, Result, Verdict

_CELLS = 10
_MOST_NAMES = 5
_MEANINGS = {
    Verdict.RUNS: "every pod would be placed",
    Verdict.AT_RISK: "it depends on the order or the packing",
    Verdict.UNKNOWN: "something that decides it is not known",
    Verdict.PENDING: "not everything would run",
}
_STATES = {**{each: each.word for each in Verdict}, Verdict.RUNS: "placed", Verdict.AT_RISK: "at risk"}
_SIZES = ((1 << 40, "Ti"), (1 << 30, "Gi"), (1 << 20, "Mi"))


class UseRow(NamedTuple):
    """One resource of one pool. The pool's name and nodes are on its first row only."""

    pool: str
    nodes: str
    resource: str
    before: str
    after: str
    free: str


USE_HEADERS = UseRow("Pool", "Nodes", "Resource", "Before", "After", "Free")


def conclusion(result: Result) -> str:
    """Return what the verdict means, with the count of workloads that have each."""
    counts = Counter(each.verdict for each in result.workloads)
    meaning = _MEANINGS[result.verdict]
    if result.scenarios:
        good = sum(each.verdict is Verdict.RUNS for each in result.scenarios)
        return f"{meaning}. Everything runs in {good:,} of {count(len(result.scenarios), 'scenario')}."
    if result.is_as_it_stands and result.verdict is Verdict.RUNS:
        return "there is no input, so this is the cluster as it stands."
    if not counts:
        return "no pod has to be placed." if result.verdict is Verdict.RUNS else f"{meaning}."
    listed = ", ".join(f"{counts[each]:,} {_STATES[each]}" for each in sorted(counts, reverse=True))
    return f"{meaning}. Workloads: {listed}."


def share(outcome: Outcome) -> str:
    """Return how many of a workload's pods would run."""
    if outcome.replicas is None:
        return "the number of pods is not known"
    numbers = f"{outcome.scheduled:,} of {outcome.replicas:,}"
    if outcome.verdict is Verdict.UNKNOWN:
        return f"not known whether its {count(outcome.replicas, 'pod')} would run"
    if outcome.verdict is Verdict.AT_RISK:
        return f"{numbers} would run, depending on order and packing"
    return f"{numbers} would run"


def shortfalls(result: Result) -> list[Outcome]:
    """Return the workloads that may not run, the worst first."""
    return sorted((each for each in result.workloads if each.verdict), key=lambda each: -each.verdict)


def troubled(result: Result) -> list[Result]:
    """Return the result, or each of its scenarios that has something to report."""
    return [each for each in result.scenarios if each.verdict or each.findings] if result.scenarios else [result]


def use_table(result: Result, *, verbose: bool) -> list[Sequence[str]]:
    """Return the headers and the rows of the pools' use. Unless `verbose`, only what changes has a row."""
    rows = list(_use_rows(result.pools, is_whole=verbose or result.is_as_it_stands))
    if rows and result.is_as_it_stands:
        return [(*row[:4], row.free) for row in (USE_HEADERS._replace(before="Requested"), *rows)]
    return [USE_HEADERS, *rows] if rows else []


def _use_rows(pools: tuple[PoolUse, ...], *, is_whole: bool) -> Iterator[UseRow]:
    for pool in pools:
        changes = [f"{sign}{number:,}" for sign, number in (("+", pool.added), ("-", pool.removed)) if number]
        name, nodes = pool.name, " ".join([f"{pool.nodes:,}", *changes])
        for resource, before in pool.before.items():
            after = pool.after[resource]
            if any((*astuple(before), *astuple(after))) and (is_whole or before != after):
                free = _amount(resource, max(after.allocatable - after.requested, 0))
                yield UseRow(name, nodes, resource, _bar(before), _bar(after), free)
                name = nodes = ""


def added_zones(pools: tuple[PoolUse, ...]) -> Iterator[str]:
    """Yield where each pool's added nodes go."""
    for pool in (each for each in pools if each.zones):
        places = ", ".join(f"{number:,} in {zone}" for zone, number in pool.zones.items())
        yield f"Pool {pool.name} adds {count(pool.added, 'node')}: {places}."


def _bar(use: ResourceUse) -> str:
    if not use.allocatable:
        return "-"
    # Only a pool that is really full is drawn full, and only an unused one empty.
    percent = 100 * use.requested // use.allocatable
    cells = min(percent * _CELLS // 100, _CELLS) or int(use.requested > 0)
    shown = "<1" if use.requested and not percent else percent
    return f"{'█' * cells}{'░' * (_CELLS - cells)} {shown:>3}%"


def _amount(resource: str, amount: int) -> str:
    """Spell an amount to a tenth, rounded down."""
    is_bytes = resource in ("memory", "ephemeral-storage") or resource.startswith("hugepages-")
    size, suffix = next((each for each in _SIZES if is_bytes and amount >= each[0] * quantities.UNIT), (1, ""))
    whole, tenths = divmod(amount * 10 // (size * quantities.UNIT), 10)
    return f"{whole:,}.{tenths}{suffix}" if tenths else f"{whole:,}{suffix}"


def findings(result: Result) -> Iterator[Finding]:
    """Yield all that is wrong, for formats that have only findings."""
    for scenario in troubled(result):
        lead = f"without {scenario.without}: " if scenario.without else ""
        for outcome in shortfalls(scenario):
            reasons, verdict = outcome.reasons, outcome.verdict
            yield replace(
                verdict.finding,
                id=reasons[0].cause.value if reasons else verdict.word,
                where=place_of(outcome),
                message="\n".join([f"{lead}{verdict.word}: {share(outcome)}", *(each.message for each in reasons)]),
                fix="\n".join(each.fix for each in reasons if each.fix),
            )
        yield from (replace(each, message=lead + each.message) for each in scenario.findings)
    for each in result.unchecked:
        yield Finding.shortfall(f"not simulated, as {each.message}", each.where, id="not-simulated")


def place_of(outcome: Outcome) -> Location:
    """Return where a workload is, with its name."""
    return replace(outcome.where, subject=outcome.where.subject or str(outcome.identity))


def as_text(result: Result, *, colour: bool, verbose: bool = False) -> str:
    """Return what falls short and why, then each pool's use, and last the verdict."""
    blocks = [list(_scenario(each, colour=colour, verbose=verbose)) for each in troubled(result)]
    blocks.append([each.where.describe(f"not simulated, as {each.message}") for each in result.unchecked])
    if rows := use_table(result, verbose=verbose):
        title = [f"Pools without {printable(result.without)}:"] if result.scenarios else []
        blocks.append([*title, *_columns(rows), *map(printable, added_zones(result.pools))])
    if result.scenarios:
        verdicts = [(each.without, each.verdict.word) for each in result.scenarios]
        blocks.append(_columns([("Without", "Verdict"), *verdicts]))
    blocks.append([f"{painted(result.verdict.word, colour=colour)}: {conclusion(result)}"])
    return "\n".join("".join(f"{line}\n" for line in block) for block in blocks if block)


def summary(result: Result) -> Iterator[str]:
    """Yield the verdict for stderr, to go with a format that is meant for a program."""
    yield from (each.where.describe(f"not simulated, as {each.message}") for each in result.unchecked)
    yield f"{result.verdict.word}: {conclusion(result)}"


def _scenario(result: Result, *, colour: bool, verbose: bool) -> Iterator[str]:
    short = shortfalls(result)
    if result.without and (short or result.findings):
        yield f"Without {printable(result.without)}:"
    groups: dict[object, list[Outcome]] = {}
    for each in short:
        fixes = tuple(reason.fix for reason in each.reasons)
        said = fixes if any(fixes) else tuple(reason.message for reason in each.reasons)
        groups.setdefault(id(each) if verbose else (each.verdict, said), []).append(each)
    for group in groups.values():
        yield from lines(_in_full(group), colour=colour, label=group[0].verdict.word)
    yield from text.findings(result.findings, colour=colour, verbose=verbose).splitlines()


def _in_full(group: Sequence[Outcome]) -> Finding:
    """Return the shortfall of some workloads that have the same fixes, with each reason followed by its own."""
    first, *others = group
    parts = [share(first)]
    missing = sum((each.replicas or 0) - each.scheduled for each in group)
    for index, reason in enumerate(first.reasons):
        lead = "fix, for each of these workloads" if others and 0 < reason.sized_for < missing else "fix"
        parts += filter(
            None, [f"also: {reason.message}" if index else reason.message, reason.fix and f"{lead}: {reason.fix}"]
        )
    if others:
        names = [place_of(each).subject for each in others]
        parts.append(f"likewise {first_of(names, _MOST_NAMES)}")
    return Finding("\n".join(parts), place_of(first), id=first.reasons[0].cause.value if first.reasons else "")


def _columns(rows: Sequence[Sequence[str]]) -> list[str]:
    """Align cells without folding any, since a folded bar would mislead."""
    cells = [list(map(printable, row)) for row in rows]
    widths = [max(map(len, column)) for column in zip(*cells, strict=True)]
    return ["  ".join(cell.ljust(width) for cell, width in zip(row, widths, strict=True)).rstrip() for row in cells]


def document(result: Result) -> dict[str, Any]:
    """Return the report as JSON. This shape is public: add to it, but change nothing."""
    report = {"version": 1, **_answer(result)}
    report["unchecked"] = json_records.unchecked(result.unchecked)
    if result.scenarios:
        report["scenarios"] = list(map(_answer, result.scenarios))
    return report


def _answer(result: Result) -> dict[str, Any]:
    return {
        "verdict": result.verdict.word,
        **({"without": result.without} if result.without else {}),
        "workloads": list(map(_workload, result.workloads)),
        "pools": list(map(_pool, result.pools)),
        "findings": list(map(json_records.finding, result.findings)),
    }


def _workload(outcome: Outcome) -> dict[str, Any]:
    return {
        **json_records.place(outcome.where, outcome.identity),
        "path": outcome.path,
        "replicas": outcome.replicas,
        "scheduled": outcome.scheduled,
        "verdict": outcome.verdict.word,
        "reasons": [{"id": each.cause.value, "message": each.message, "fix": each.fix} for each in outcome.reasons],
    }


def _pool(pool: PoolUse) -> dict[str, Any]:
    return {
        "name": pool.name,
        "nodes": pool.nodes,
        "added": pool.added,
        "removed": pool.removed,
        "zones": pool.zones,
        "before": _uses(pool.before),
        "after": _uses(pool.after),
    }


def _uses(uses: dict[str, ResourceUse]) -> dict[str, Any]:
    return {
        name: {"requested": _number(use.requested), "allocatable": _number(use.allocatable)}
        for name, use in uses.items()
    }


def _number(amount: int) -> int | float:
    """Return an amount in its resource's own unit: cores, bytes or pieces."""
    whole, rest = divmod(amount, quantities.UNIT)
    return amount / quantities.UNIT if rest else whole
