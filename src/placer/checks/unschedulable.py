"""A workload that every pool blocks."""

from __future__ import annotations

from collections.abc import Iterator

from placer.checks import ways_in
from placer.checks.model import Problem, Scene, Subject
from placer.diagnostics.exits import Severity
from placer.diagnostics.words import count
from placer.kube.sites import TOLERATIONS
from placer.kube.taints import Fit
from placer.scheduler.filters import Filter, Reason
from placer.scheduler.targets import target_name

_MOST_REASONS = 12
_LABEL_FILTERS = (Filter.SELECTOR, Filter.AFFINITY)
_NO_NODE = (*_LABEL_FILTERS, Filter.POOL)


def check(subject: Subject, scene: Scene) -> Iterator[Problem]:
    """Give each pool's reasons, and the fix for the pool that is nearest to what the pod asks for."""
    workload = subject.workload
    for refusal in scene.admission.admit(workload).refusals if scene.admission.affects(workload) else ():
        if refusal.is_from_queue:
            yield Problem(refusal.route, refusal.problem, refusal.fix)
            return
    if subject.verdicts.fit is not Fit.BLOCKED:
        return
    blockers = {name: verdict.deciding for name, verdict in subject.verdicts.items()}
    ranked = ways_in.nearest_first(subject, scene)
    lines = _reasons(blockers, scene, set(ranked[:_MOST_REASONS]))
    first = blockers[ranked[0]][0].filter
    route = workload.route
    if first is Filter.TAINT or first in _LABEL_FILTERS:
        route = subject.route_to(TOLERATIONS if first is Filter.TAINT else first.value)
    if workload.is_daemon and all(any(each.filter in _NO_NODE for each in own) for own in blockers.values()):
        message = "\n".join(["it selects no node, so it makes no pods until there is one", *lines])
        fix = "nothing, if such nodes come later; if they should be here now, check their labels"
        yield Problem(route, message, fix, severity=Severity.WARNING, fixes=ways_in.renamed(subject, scene))
        return
    headline = "no node can run it" if scene.nodes else "no pool can run it, taking these pools for the whole cluster"
    advice = ways_in.advice(subject, scene, ranked[0])
    yield Problem(route, "\n".join([headline, *lines]), advice, fixes=ways_in.fixes(subject, scene, ranked))


def _reasons(blockers: dict[str, list[Reason]], scene: Scene, shown: set[str]) -> list[str]:
    lines = [
        f"{target_name(scene.targets[name])}: {'; '.join(each.text for each in own)}"
        for name, own in blockers.items()
        if name in shown
    ]
    if hidden := len(blockers) - len(lines):
        lines.append(f"and {count(hidden, 'more group')}; see -o json")
    return lines
