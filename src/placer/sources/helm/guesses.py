"""Why a cluster may make other pods from a release than placer has rendered."""

from __future__ import annotations

import re
from collections.abc import Iterator, Sequence
from typing import Any

from msgspec.structs import replace

from placer.core.findings import Finding
from placer.core.locations import Route, dotted
from placer.core.words import first_of
from placer.inventory.repository import Repositories
from placer.kube.pod_spec_paths import FIELDS
from placer.kube.workloads import Workload
from placer.pipeline.driver import Task
from placer.sources.helm.chart_store import ChartRef, StoredChart, WholeChart
from placer.sources.helm.release import Release
from placer.sources.helm.revisions import Revision
from placer.sources.helm.value_paths import field_named
from placer.sources.kustomize.variables import has_variable, is_left_alone

_WRITE_IT = "define it in the repository, under a Kustomization's postBuild"
_UNKNOWN_VARIABLE = "it has a variable that the repository does not define"
_MOST_NAMED = 3
_HANDED_ON = ("env", "extraEnv", "extraEnvVars", "annotations", "podAnnotations")
"""Charts copy what is under these keys, and decide nothing by it."""


def doubts_about(release: Release, held: StoredChart, whole: WholeChart, tasks: Sequence[Task]) -> Iterator[Finding]:
    """Yield why a cluster may make other pods than the `tasks`, which were rendered with the `held` chart."""
    yield from release.doubts
    for chart, stored in ((release.chart, held), *whole.dependencies):
        if stored and not stored.is_asked_for:
            yield from _stand_in(chart, stored)
    if release.has_variables and (where := _where_variables_count(release, tasks)):
        yield Finding.shortfall(f"Flux fills in a variable in {where}", fix=_WRITE_IT, gist=_UNKNOWN_VARIABLE)


def _where_variables_count(release: Release, tasks: Sequence[Task]) -> str:
    """Say where, but not what is written there: a variable's default may be a secret."""
    routes = dict.fromkeys(deciding_variables(release.layers.given))
    if places := [dotted(route) or "the top level" for route in routes]:
        return f"its values, at {first_of(places, _MOST_NAMED)}"
    if release.post_renderers and has_variable(repr(release.post_renderers.listed)):
        return "its postRenderers"
    for task in tasks:
        if any(map(_shows_variable, task.entry.workloads)):
            return f"the name, namespace, labels, image or placement of {task.entry.identity}"
    return ""


def _stand_in(chart: ChartRef, held: StoredChart) -> Iterator[Finding]:
    if chart.has_variable:
        problem = f"Flux fills in a variable in its chart, {chart}, so it was rendered with version {held.version}"
        yield Finding.shortfall(problem, fix=_WRITE_IT, gist=_UNKNOWN_VARIABLE)
    elif not chart.is_in_git:
        problem = f"it asks for {chart}, but was rendered with version {held.version}, from {held.path}"
        yield Finding.shortfall(problem, fix="get the right one", gist="only another version of its chart is at hand")
    elif not re.search(rf"(?<![\d.]){re.escape(held.version)}$", chart.revision):
        problem = f"its chart is in another repository, so it was rendered with {held.path}"
        gist = "its chart is a copy from another repository"
        yield replace(Finding.warning(problem, fix="keep that copy up to date"), gist=gist)
        yield from Revision(chart.revision).doubts(Repositories().of(held.path), [held.path])


def _shows_variable(workload: Workload) -> bool:
    """Whether a variable has ended up in something that rules match on, or that the scheduler reads."""
    placement = [workload.field(name) for name in FIELDS]
    return has_variable(repr((workload.identity, workload.merged("labels"), workload.images(), placement)))


def uses_variables(obj: dict[str, Any], values: Any) -> bool:
    """Whether a release or its values have variables, which it does not tell Flux to leave."""
    return not is_left_alone(obj) and has_variable(repr((obj, values)))


def deciding_variables(value: Any, route: Route = ()) -> Iterator[Route]:
    """Yield the places in some values at which a variable may decide which pods there are, or where they go.

    A variable that is a whole value may become `false`, a number or a map. One inside other text leaves it text.
    """
    if isinstance(value, dict):
        for key, each in value.items():
            if key in _HANDED_ON:
                continue
            yield from [route] if has_variable(key) else deciding_variables(each, (*route, key))
    elif isinstance(value, list):
        for index, each in enumerate(value):
            yield from deciding_variables(each, (*route, index))
    elif isinstance(value, str) and has_variable(value):
        is_whole = value.strip().startswith("${") and value.strip().endswith("}")
        if is_whole or any(map(field_named, route)):
            yield route
