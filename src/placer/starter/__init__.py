"""A first profile, from where a cluster's workloads run today."""

from __future__ import annotations

import glob
from collections.abc import Iterator, Sequence
from itertools import repeat
from typing import Any

from msgspec import Struct

from placer import loader
from placer.checks.charts import missing_releases
from placer.cluster import Cluster, node_pools
from placer.core.errors import FieldError
from placer.core.findings import Finding
from placer.core.locations import Location
from placer.core.words import count
from placer.inventory.objects import Inventory
from placer.inventory.workload_objects import SkipReason, WorkloadObject
from placer.kube.installations import RELEASE_NAME
from placer.kube.paths import get, text_map
from placer.kube.workloads import Workload
from placer.pipeline.driver import Run
from placer.pipeline.own_workloads import inventory_of
from placer.pipeline.stages import survey
from placer.plan.planner import Planner, Status
from placer.profile import writer
from placer.profile.choice import Options
from placer.profile.model import Profile
from placer.starter import pools, rules
from placer.yamltext.render import inline
from placer.yamltext.source_file import SourceFile

_TITLE = "The cluster's pools, and the rules that keep its workloads where they are pinned today."
_WIDEST = 120
_LEAVE_ALONE = {"match": {"name": "*"}, "skip": "no rule chooses its pool yet"}


class Starter(Struct, frozen=True, kw_only=True):
    """A profile's text, and what to say of it."""

    text: str
    summary: str
    notes: Sequence[Finding]
    has_workloads: bool
    """Whether the repository has any."""
    lacks_charts: bool
    namespace: str
    """The one in which the repository's workloads that name none run, if the rules need it."""


def start(cluster: Cluster, repository: Inventory, dumps: Sequence[str]) -> Starter:
    """Return the profile under which `apply` changes none of a cluster's workloads. It leaves out the `dumps`."""
    imported = node_pools.imported(cluster)
    own, run = _surveyed(inventory_of(cluster, Profile(), with_ended=True))
    run.raise_errors()
    running, (written, reading) = _workloads(own), _surveyed(repository)
    pools.relabel(imported, running, cluster.nodes)

    def text(lines: Sequence[str]) -> str:
        return writer.write(_TITLE, list(imported.pools.values()), {}, imported.comments, ["rules:", *lines])

    def planner(own: Sequence[dict[str, Any]]) -> Planner:
        source = SourceFile.of_text(loader.FILE_NAMES[0], text([line for each in own for line in _rule(each)]))
        return Planner(loader.load_source(source), Options(), context=cluster)

    bare, homes = planner([_LEAVE_ALONE]), _homes(_workloads(written), running)
    found = rules.explaining(running, bare, by_namespace=len(homes) < 2)
    kept = [each.data for each in found.rules]
    blocks = [[*writer.comment(each.comment, "  "), *_rule(each.data)] for each in found.rules] + [[]]
    disturbed = set(_disturbed(running, planner(kept or [_LEAVE_ALONE])))
    for proposal in reversed(list(rules.proposals(found, running, bare.profile, cluster))):
        at = sum(each.pin.is_daemon for each in found.rules) if "match" in proposal else len(kept)
        number = len(set(_disturbed(running, planner([*kept[:at], proposal, *kept[at:]]))) - disturbed)
        blocks[at][:0] = (f"  # This would change {count(number, 'running workload')}:", f"  # - {inline(proposal)}")
    lines = [line for block in blocks for line in block]
    if not kept:
        lines += (
            *writer.comment("No workload is pinned. Take this out once a rule has a pool.", "  "),
            *_rule(_LEAVE_ALONE),
        )
    if dumps:
        lines += ("# The saved cluster is no manifest.", f"exclude: {inline(list(map(glob.escape, dumps)))}")
    if releases := list(_releases(repository, running)):
        lines += writer.comment("No release that placer can read deploys these charts. Add any `values` files.")
        lines += ("# releases:", *(f"#   - {inline(each)}" for each in releases))
    message = "`apply` would change or refuse it, as its annotations choose a pool; name the pools to match"
    notes = [Finding.warning(message, Location(subject=running[each].identity.path)) for each in sorted(disturbed)]
    notes += (Finding.warning(f"not read: {each.message}", each.where) for each in reading.errors)
    needs_namespace = any(each.by_namespace for each in found.rules) and len(homes) == 1
    return Starter(
        text=text(lines),
        summary=_summary(len(imported.pools), found, len(running), len(releases)),
        notes=[*imported.notes, *found.notes, *notes],
        has_workloads=bool(written),
        lacks_charts=any(each.skip and each.skip.why is SkipReason.CHART_MISSING for each in written),
        namespace=next(iter(homes)) if needs_namespace else "",
    )


def _surveyed(inventory: Inventory) -> tuple[list[WorkloadObject], Run]:
    entries: list[WorkloadObject] = []
    return entries, survey(inventory, Profile(), entries.append, with_overlays=not inventory.is_running)


def _workloads(entries: Sequence[WorkloadObject]) -> list[Workload]:
    return [each for entry in entries if not entry.skip for each in entry.workloads]


def _homes(written: Sequence[Workload], running: Sequence[Workload]) -> set[str]:
    """Return the namespaces in which the manifests that name none run. A new one would go to `default`."""
    unnamed = {(each.identity.kind, each.identity.name) for each in written if not each.identity.namespace}
    homes = {each.identity.namespace for each in running if (each.identity.kind, each.identity.name) in unnamed}
    return homes or ({"default"} if unnamed else set())


def _rule(data: dict[str, Any]) -> list[str]:
    first, *rest = _lines(data, 4)
    return [f"  - {first.lstrip()}", *rest]


def _lines(value: dict[str, Any] | list[Any], depth: int) -> Iterator[str]:
    """Yield a map or a list in block style, with each part that is short enough on one line."""
    indent = " " * depth
    for lead, each in (
        ((f"{key}:", each) for key, each in value.items()) if isinstance(value, dict) else zip(repeat("-"), value)
    ):
        line = f"{indent}{lead} {inline(each)}"
        is_alternatives = isinstance(each, list) and isinstance(each[0], dict)
        if not isinstance(each, dict | list) or (len(line) <= _WIDEST and not is_alternatives):
            yield line
        elif lead == "-":
            first, *rest = _lines(each, depth + 2)
            yield from (f"{indent}- {first.lstrip()}", *rest)
        else:
            yield from (f"{indent}{lead}", *_lines(each, depth + 2))


def _disturbed(running: Sequence[Workload], planner: Planner) -> Iterator[int]:
    """Yield the position of each workload that `apply` would change or refuse."""
    for index, workload in enumerate(running):
        try:
            if planner.plan([workload]).placements[0].status in (Status.PLACED, Status.CONFLICT):
                yield index
        except FieldError:
            yield index


def _releases(repository: Inventory, running: Sequence[Workload]) -> Iterator[dict[str, str]]:
    """Yield an entry for each release of an undeployed chart that the cluster shows, or else one for the chart."""
    installed: dict[str, dict[tuple[str, str], None]] = {}
    for each in running:
        labels, annotations = (text_map(get(each.obj, ("metadata", key))) for key in ("labels", "annotations"))
        if name := annotations.get(RELEASE_NAME):
            installed.setdefault(labels.get("helm.sh/chart", ""), {})[name, each.identity.namespace] = None
    for _, entry in missing_releases(repository, Profile()):
        prefix = f"{entry['name']}-"
        own = [key for chart, keys in installed.items() if chart.removeprefix(prefix)[:1].isdigit() for key in keys]
        yield from [{"name": name, "namespace": namespace, "chart": entry["chart"]} for name, namespace in own] or [
            entry
        ]


def _summary(pools: int, found: rules.Explanation, workloads: int, releases: int) -> str:
    rules_made = f"no rule, as no pool is selected by any of {count(workloads, 'workload')}"
    if explained := sum(each.workloads for each in found.rules):
        rules_made = f"{count(len(found.rules), 'rule')} for {explained:,} of {count(workloads, 'workload')}"
    made = f"{count(pools, 'pool')}, and {rules_made}"
    return f"{made}. Its comments propose {count(releases, 'release')}." if releases else f"{made}."
