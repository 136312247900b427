"""The reasons for which a cluster may make other pods of a release than placer has rendered."""

from __future__ import annotations

from collections.abc import Iterator, Sequence

from placer.charts.releases import variables
from placer.charts.releases.model import Doubt, Release
from placer.charts.shelves import Held, Wanted
from placer.diagnostics.locations import dotted
from placer.engine.pipeline import Task
from placer.kube.sites import FIELDS
from placer.kube.workloads import Workload

_WRITE_IT = "write the value out"
_MOST_NAMED = 3


def doubts_about(release: Release, held: Held, tasks: Sequence[Task]) -> Iterator[Doubt]:
    """Yield all of them, for a release that was rendered with the `held` chart and gave the `tasks`."""
    yield from release.doubts
    if not held.is_asked_for:
        yield _stand_in(release.chart, held)
    if release.has_variables and (where := _where_variables_count(release, tasks)):
        yield Doubt(f"Flux fills in a variable in {where}", _WRITE_IT)


def _where_variables_count(release: Release, tasks: Sequence[Task]) -> str:
    """Say where, but not what is written there: a variable's default may be a secret."""
    routes = dict.fromkeys(variables.deciding(release.layers.given))
    if places := [dotted(route) or "the top level" for route in routes]:
        more = f" and {len(places) - _MOST_NAMED} more" if len(places) > _MOST_NAMED else ""
        return f"its values, at {', '.join(places[:_MOST_NAMED])}{more}"
    if release.post_renderers and variables.has_variable(repr(release.post_renderers.listed)):
        return "its postRenderers"
    for task in tasks:
        if any(map(_shows_variable, task.entry.workloads)):
            return f"the name, namespace, labels, image or placement of {task.entry.identity}"
    return ""


def _stand_in(chart: Wanted, held: Held) -> Doubt:
    if chart.has_variable:
        problem = f"Flux fills in a variable in its chart, {chart}, so it was rendered with version {held.version}"
        return Doubt(problem, _WRITE_IT)
    if chart.is_in_git:
        problem = f"its chart is in another repository, so it was rendered with {held.path}"
        return Doubt(problem, "keep that copy up to date", is_guess=False)
    problem = f"it asks for {chart}, but was rendered with version {held.version}, from {held.path}"
    return Doubt(problem, "their pods may differ, so get the right one", is_guess=False)


def _shows_variable(workload: Workload) -> bool:
    """Whether a variable has ended up in something that rules match on, or that the scheduler reads."""
    placement = [workload.field(name) for name in FIELDS]
    return variables.has_variable(repr((workload.identity, workload.merged("labels"), workload.images(), placement)))
