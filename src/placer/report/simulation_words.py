"""What every report of a simulation says, whatever its format."""

from __future__ import annotations

from collections import Counter
from collections.abc import Iterator

from placer.core.words import count
from placer.kube import quantities
from placer.records import NamedTuple
from placer.scheduler.results import Outcome, PoolUse, ResourceUse, Result, Verdict

_CELLS = 10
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


def use_rows(pools: tuple[PoolUse, ...]) -> Iterator[UseRow]:
    """Yield each pool's use, drawn as bars."""
    for pool in pools:
        changes = [f"{sign}{number:,}" for sign, number in (("+", pool.added), ("-", pool.removed)) if number]
        name, nodes = pool.name, " ".join([f"{pool.nodes:,}", *changes])
        for resource, before in pool.before.items():
            after = pool.after[resource]
            if any((*before, *after)):
                free = _amount(resource, max(after.allocatable - after.requested, 0))
                yield UseRow(name, nodes, resource, _bar(before), _bar(after), free)
                name = nodes = ""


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
