"""Find the workloads of a release, and simulate them."""

from __future__ import annotations

from msgspec.structs import replace

from placer.checks.charts import undeployed_charts
from placer.cluster import Cluster
from placer.core.errors import PlacerError
from placer.core.findings import Finding
from placer.inventory.objects import Inventory
from placer.inventory.workload_objects import Skip, SkipReason, WorkloadObject
from placer.kube.installations import Installation
from placer.kube.paths import get
from placer.pipeline.images import locked_facts
from placer.pipeline.registry import openers
from placer.pipeline.stages import survey
from placer.profile.model import Profile
from placer.scheduler.cluster_state import ClusterState
from placer.simulation.observations import TrialProgress, ignore
from placer.simulation.results import Result, Verdict
from placer.simulation.upgrades import Upgrades
from placer.simulation.what_if import WhatIf, answer, as_it_stands

_MAKE_NO_PODS_THEMSELVES = (SkipReason.OWNED, SkipReason.NO_TEMPLATE)


def simulate(
    inventory: Inventory,
    cluster: Cluster,
    profile: Profile,
    what_if: WhatIf,
    *,
    release_name: str = "",
    progress: TrialProgress = ignore,
) -> Result:
    """Simulate the inventory's objects on a cluster, or on the profile's pools if that has no nodes.

    With `release_name`, those that no release in the input renders are all of that release.
    """
    if not (inventory.inputs or what_if or release_name):
        return as_it_stands(ClusterState(cluster, profile))
    entries: list[WorkloadObject] = []
    run = survey(inventory, profile, entries.append)
    run.raise_errors()
    omitted = [
        *(Skip(SkipReason.CHART_TEMPLATE).at(each.where) for each in undeployed_charts(inventory, profile)),
        *(each.skip.at(each.locate()) for each in entries if each.skip),
        *(each for source in openers(inventory, profile, run) for each in source.omissions()),
    ]
    unchecked = tuple(each for each in omitted if SkipReason(each.id) not in _MAKE_NO_PODS_THEMSELVES)
    if not (run.manifests or entries or unchecked or what_if):
        raise PlacerError("the input holds no Kubernetes objects; pass a release, or a what-if such as --without")
    if release_name and not run.manifests:
        raise PlacerError("--release-name needs the release's objects, and the input holds none")
    printed = [each.installation for each in inventory.inputs if each.installation]
    if other := next((each.name for each in printed if release_name not in ("", each.name)), None):
        raise PlacerError(f"--release-name is {release_name}, but the input is Helm's report on {other}; drop the flag")
    cluster_state = ClusterState(cluster, profile, inventory, inventory.namespace, locked_facts(profile))
    applied, repeats = _latest([each for each in entries if not each.skip], cluster_state.namespace)
    named = Installation(name=release_name, namespace=inventory.namespace) if release_name and not printed else None
    upgrades = Upgrades(
        cluster_state, applied, [each for each in entries if each.skip], [*inventory.installed, *printed], named
    )
    result = answer(cluster_state, upgrades, what_if, progress)
    floor = Verdict.UNKNOWN if unchecked else Verdict.RUNS
    return replace(
        result,
        verdict=max(result.verdict, floor),
        scenarios=tuple(replace(each, verdict=max(each.verdict, floor)) for each in result.scenarios),
        unchecked=unchecked,
        notes=(*run.notes, *repeats),
        unexamined=run.unexamined,
    )


def _latest(entries: list[WorkloadObject], namespace: str) -> tuple[list[WorkloadObject], list[Finding]]:
    """Of two objects with one name, an apply leaves the later. Return those, and a warning for each other."""
    latest: dict[object, WorkloadObject] = {}
    notes = []
    for entry in entries:
        identity, is_named = entry.identity, get(entry.found.data, ("metadata", "name"))
        key = (identity.group, identity.kind, identity.namespace or namespace, identity.name) if is_named else entry
        if key in latest:
            later = entry.locate()
            message = f"not simulated, as it is given again{f' at {later.file}:{later.line}' if later.file else ''}"
            notes.append(Finding.warning(message, latest[key].locate()))
        latest[key] = entry
    return list(latest.values()), notes
