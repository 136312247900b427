"""The entry point: will this release run on this cluster, and what if some nodes were gone or tainted?"""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from functools import partial

from msgspec import Struct
from msgspec.structs import replace

from placer.core.errors import PlacerError
from placer.core.findings import Finding, Severity
from placer.core.locations import Location
from placer.core.words import suggest
from placer.inventory.workload_objects import WorkloadObject
from placer.kube.affinity import Requirement, Term
from placer.kube.pod_info import selects
from placer.kube.selectors import parse_selector
from placer.profile.model import Profile
from placer.scheduler.cluster_state import ClusterState
from placer.scheduler.scalable_pools import scalable_pools
from placer.simulation.observations import TrialProgress
from placer.simulation.results import Result, Verdict
from placer.simulation.rollout_builder import scaled_up
from placer.simulation.scenarios import Simulator


class WhatIf(Struct, frozen=True, kw_only=True):
    """What happens to the cluster first."""

    without: Sequence[str] = ()
    """Label selectors of nodes that are taken away."""
    without_each: str = ""
    """A label. The nodes with each of its values are taken away in turn."""
    retaint: bool = False

    def __bool__(self) -> bool:
        return bool(self.without or self.without_each or self.retaint)


def answer(
    cluster_state: ClusterState,
    entries: Sequence[WorkloadObject],
    profile: Profile,
    what_if: WhatIf,
    progress: TrialProgress,
) -> Result:
    """Simulate the workloads of some entries."""
    _require_nodes(cluster_state, profile, what_if)
    pools = scalable_pools(profile, cluster_state.snapshot)
    simulator = Simulator(
        cluster_state, [*entries, *scaled_up(cluster_state, entries)], list(profile.pools.values()), pools
    )
    without = [_selector(cluster_state, text) for text in what_if.without]

    def scenario(more: Term, progress: TrialProgress) -> Result:
        result = simulator.run([*without, more] if more else without, retaint=what_if.retaint, progress=progress)
        result = replace(result, without=" or ".join([*what_if.without, *map(str, more)]))
        return _with_limits(result, cluster_state, what_if)

    if not what_if.without_each:
        return scenario((), progress)
    values = _values(cluster_state, what_if.without_each)
    scenarios = tuple(
        scenario((Requirement(what_if.without_each, "In", (value,)),), partial(_part, progress, index, len(values)))
        for index, value in enumerate(values)
    )
    return replace(max(scenarios, key=lambda each: each.verdict), scenarios=scenarios)


def _part(progress: TrialProgress, index: int, parts: int, done: int, total: int) -> None:
    progress(index * total + done, parts * total)


def _require_nodes(cluster_state: ClusterState, profile: Profile, what_if: WhatIf) -> None:
    if what_if.retaint and not any(pool.labels and pool.taints for pool in profile.pools.values()):
        raise PlacerError("--retaint needs a profile with a pool that has labels and taints; pass one with -p")
    if cluster_state.nodes:
        return
    if gap := cluster_state.snapshot.gap("", "Node"):
        raise PlacerError(
            f"the cluster's Nodes could not be listed ({gap.reason}); take the snapshot with an account that may"
        )
    if what_if or cluster_state.existing_pods:
        raise PlacerError("there are no Nodes; save the cluster with `placer snapshot` and pass it with --cluster")
    if not scalable_pools(profile, cluster_state.snapshot):
        raise PlacerError(
            "there are no nodes to simulate on; pass --cluster with a `placer snapshot`, or -p with a profile's pools"
        )


def _values(cluster_state: ClusterState, key: str) -> list[str]:
    if values := sorted({node.labels[key] for node in cluster_state.nodes if key in node.labels}):
        return values
    keys = sorted({each for node in cluster_state.nodes for each in node.labels})
    raise PlacerError(f"no node has the label {key!r}; {suggest(key, keys)}")


def _selector(cluster_state: ClusterState, text: str) -> Term:
    selector = parse_selector(text)
    if not any(selects(selector, node.labels) for node in cluster_state.nodes):
        first = selector[0]
        values = _values(cluster_state, first.key)
        hint = f"; {suggest(first.values[0], values)}" if first.values and first.values[0] not in values else ""
        raise PlacerError(f"--without {text!r} selects no node{hint}")
    return selector


def _with_limits(result: Result, cluster_state: ClusterState, what_if: WhatIf) -> Result:
    """Say what the cluster's files leave out."""
    found = list(_skips(cluster_state, what_if))
    verdict = (
        max(result.verdict, Verdict.UNKNOWN)
        if any(each.severity is Severity.WARNING for each in found)
        else result.verdict
    )
    return replace(result, verdict=verdict, findings=(*result.findings, *found))


def _skips(cluster_state: ClusterState, what_if: WhatIf) -> Iterator[Finding]:
    snapshot = cluster_state.snapshot
    remark = partial(
        Finding,
        id="partial-cluster",
        where=Location(),
        identity=None,
        fix="save the whole cluster with `placer snapshot`",
    )
    if cluster_state.nodes and not snapshot.listed("", "Pod"):
        if what_if:
            yield remark(
                severity=Severity.WARNING,
                message="the cluster's Pods are not all known, so neither is which would move",
            )
        elif not snapshot.gap("", "Pod"):
            yield remark(severity=Severity.NOTE, message="--cluster holds no Pods, so its nodes are taken to be empty")
