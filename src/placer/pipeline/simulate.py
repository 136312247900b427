"""Find the workloads of a release, and simulate them."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import replace

from placer.cluster.snapshot import Snapshot
from placer.core.errors import PlacerError
from placer.core.findings import Note
from placer.core.locations import Location
from placer.inventory.inputs import FileRole
from placer.inventory.objects import Inventory
from placer.inventory.skips import Skip, Skipped, SkipReason
from placer.inventory.workload_objects import WorkloadObject
from placer.kube.paths import get
from placer.pipeline.selection import survey
from placer.profile.model import Profile
from placer.scheduler.cluster_state import ClusterState
from placer.scheduler.results import Result, Verdict
from placer.simulation.observations import TrialProgress, ignore
from placer.simulation.what_if import WhatIf, answer

_MAKE_NO_PODS_THEMSELVES = (SkipReason.OWNED, SkipReason.NO_TEMPLATE)


def simulate(
    inventory: Inventory,
    cluster: Snapshot,
    profile: Profile,
    what_if: WhatIf,
    *,
    because: Callable[[Skip], str],
    progress: TrialProgress = ignore,
) -> Result:
    """Simulate the inventory's objects on a cluster, or on the profile's pools if that has no nodes."""
    entries: list[WorkloadObject] = []
    run = survey(inventory, profile, entries.append)
    run.raise_errors()
    templates = (each for each in inventory.inputs if each.use is FileRole.CHART_TEMPLATE)
    omitted = [
        *(Skipped(Location(each.source.name), Skip(SkipReason.CHART_TEMPLATE)) for each in templates),
        *(Skipped(each.locate(), each.skip) for each in entries if each.skip),
    ]
    unchecked = tuple((where, because(each)) for where, each in omitted if each.why not in _MAKE_NO_PODS_THEMSELVES)
    if not (run.manifests or unchecked or what_if):
        raise PlacerError("the input holds no Kubernetes objects; pass a release, or a what-if such as --without")
    cluster_state = ClusterState(cluster, inventory, inventory.namespace)
    applied, repeats = _latest([each for each in entries if not each.skip], cluster_state.namespace)
    result = answer(cluster_state, applied, profile, what_if, progress)
    floor = Verdict.UNKNOWN if unchecked else Verdict.RUNS
    return replace(
        result,
        verdict=max(result.verdict, floor),
        scenarios=tuple(replace(each, verdict=max(each.verdict, floor)) for each in result.scenarios),
        unchecked=unchecked,
        notes=(*(each for each in run.messages if isinstance(each, Note)), *repeats),
        unexamined=run.unexamined,
    )


def _latest(entries: list[WorkloadObject], namespace: str) -> tuple[list[WorkloadObject], list[Note]]:
    """Of two objects with one name, an apply leaves the later. Return those, and a warning for each other."""
    latest: dict[object, WorkloadObject] = {}
    notes = []
    for entry in entries:
        identity, is_named = entry.identity, get(entry.found.data, ("metadata", "name"))
        key = (identity.group, identity.kind, identity.namespace or namespace, identity.name) if is_named else entry
        if key in latest:
            later = entry.locate()
            message = f"not simulated, as it is given again{f' at {later.file}:{later.line}' if later.file else ''}"
            notes.append(Note(message, latest[key].locate(), warning=True))
        latest[key] = entry
    return list(latest.values()), notes
