"""A workload that every pool blocks."""

from __future__ import annotations

from collections.abc import Iterator

from placer.checks import fixes
from placer.checks.model import Problem, Scene, Subject
from placer.diagnostics.locations import dotted
from placer.diagnostics.words import count
from placer.kube import quantities
from placer.kube.sites import AFFINITY, SELECTOR, TOLERATIONS
from placer.kube.taints import Fit
from placer.scheduler.filters import Filter, Reason
from placer.scheduler.targets import Target
from placer.yamltext.render import inline

_MOST_REASONS = 12
_COSTS = {Filter.TAINT: 1, Filter.SELECTOR: 4, Filter.AFFINITY: 5, Filter.RESOURCE: 16, Filter.NODE_NAME: 32}
_CAUTION_COST = 64


def check(subject: Subject, scene: Scene) -> Iterator[Problem]:
    """Give each pool's reasons, and the fix for the pool that takes the least."""
    if subject.verdicts.fit is not Fit.BLOCKED:
        return
    blockers = {name: verdict.deciding for name, verdict in subject.verdicts.items()}
    intended = subject.placement.choice.names if subject.placement else ()

    def cost(name: str) -> tuple[int, bool]:
        reasons = blockers[name]
        total = sum(_CAUTION_COST if each.taint and each.taint.caution else _COSTS[each.filter] for each in reasons)
        return total, name not in intended

    ranked = sorted(blockers, key=cost)
    shown = [name for name in blockers if name in ranked[:_MOST_REASONS]]
    lines = [f"{name}: {'; '.join(each.text for each in blockers[name])}" for name in shown]
    if hidden := len(ranked) - len(shown):
        lines.append(f"and {count(hidden, 'more group')}; see -o json")
    headline = "no node can run it" if scene.nodes else "no pool can run it, taking these pools for the whole cluster"
    best = ranked[0]
    first = blockers[best][0].filter
    field = TOLERATIONS if first is Filter.TAINT else first.value
    route = subject.route_to(field) if field in (TOLERATIONS, SELECTOR, AFFINITY) else subject.workload.route
    steps = _steps(subject, scene.targets[best], blockers[best])
    yield Problem(route, "\n".join([headline, *lines]), f"to run on {best}, " + "\nand ".join(steps))


def _steps(subject: Subject, nodes: Target, reasons: list[Reason]) -> list[str]:
    steps = [_step(subject, nodes, reason) for reason in reasons if not reason.taint]
    if taints := [reason.taint for reason in reasons if reason.taint]:
        steps.append("\n".join(fixes.tolerate(subject.workload, taints)))
    return list(dict.fromkeys(steps))


def _step(subject: Subject, nodes: Target, reason: Reason) -> str:
    if reason.filter is Filter.NODE_NAME:
        return "remove nodeName"
    if reason.filter is Filter.RESOURCE:
        if available := nodes.allocatable(reason.key):
            return f"lower its request for {reason.key} to {quantities.spell(available)} or less"
        return f"use nodes that have {reason.key}, or drop the request"
    place = dotted(subject.route_to(reason.filter.value))
    if not reason.key:
        return f"fill in or remove the empty terms in {place}"
    values = [value for value in nodes.values(reason.key) or () if value is not None]
    if not values:
        return f"remove {reason.key} from {place}"
    if reason.filter is Filter.SELECTOR:
        return f"set in {place}:\n  {inline(reason.key)}: {inline(values[0])}"
    expression = {"key": reason.key, "operator": "In", "values": values[:1]}
    return f"replace the expressions on {reason.key} in one term of {place} with:\n  - {inline(expression)}"
