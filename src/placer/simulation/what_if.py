"""The entry point: will this release run on this cluster, and what if some nodes were gone or tainted?"""

from __future__ import annotations

from collections.abc import Sequence
from functools import cache, partial

from msgspec import Struct
from msgspec.structs import replace

from placer.core.errors import PlacerError
from placer.core.findings import Finding, Severity
from placer.core.words import count
from placer.kube.affinity import Requirement, Term
from placer.kube.pod_info import Selector
from placer.profile.model import Profile
from placer.scheduler.cluster_state import ClusterState
from placer.scheduler.reasons import Reason
from placer.scheduler.scalable_pools import scalable_pools
from placer.simulation import remarks
from placer.simulation.named_nodes import selectors_of, values_of
from placer.simulation.new_pods import SAVE_ALL
from placer.simulation.observations import TrialProgress, ignore
from placer.simulation.results import Result, Verdict
from placer.simulation.simulator import Simulator
from placer.simulation.upgrades import Deletion, Upgrades

_MANY_SCENARIOS = 20


class WhatIf(Struct, frozen=True, kw_only=True):
    """What happens to the cluster first."""

    without: Sequence[str] = ()
    """The nodes that are taken away: label selectors, and the names of pools and nodes."""
    without_each: str = ""
    """A label. The nodes with each of its values are taken away in turn."""
    retaint: bool = False

    def __bool__(self) -> bool:
        return bool(self.without or self.without_each or self.retaint)


def answer(cluster_state: ClusterState, upgrades: Upgrades, what_if: WhatIf, progress: TrialProgress) -> Result:
    """Simulate some releases."""
    _require_nodes(cluster_state, cluster_state.profile, what_if)
    without = [each for text in what_if.without for each in selectors_of(cluster_state, text)]
    values = values_of(cluster_state, what_if.without_each) if what_if.without_each else []
    sure = [each for each in upgrades.deletions if not each.doubt]
    unsure = [each for each in upgrades.deletions if each.doubt]
    simulate = _Course(cluster_state, upgrades, sure, retaint=what_if.retaint)
    with_all_deleted = _Course(cluster_state, upgrades, upgrades.deletions, retaint=what_if.retaint)

    def scenario(more: Term, progress: TrialProgress) -> Result:
        gone = [*without, more] if more else without
        result = simulate(gone, progress, is_one_of_many=len(values) > _MANY_SCENARIOS)
        if unsure:
            result = _either(result, with_all_deleted(gone, ignore), remarks.may_be_deleted(unsure))
        for is_likely, deletions in () if more else upgrades.suspected():
            if is_likely or result.verdict is not Verdict.RUNS:
                other = _Course(cluster_state, upgrades, [*sure, *deletions], retaint=what_if.retaint)(gone, ignore)
                if other.verdict is not result.verdict:
                    hint = remarks.unnamed(cluster_state, deletions, other.verdict)
                    result = replace(result, findings=(*result.findings, hint))
        result = replace(result, without=" or ".join([*what_if.without, *map(str, more)]))
        return _with_limits(result, cluster_state, what_if)

    if not what_if.without_each:
        return scenario((), progress)
    scenarios = tuple(
        scenario((Requirement(what_if.without_each, "In", (value,)),), partial(_part, progress, index, len(values)))
        for index, value in enumerate(values)
    )
    return replace(max(scenarios, key=lambda each: each.verdict), scenarios=scenarios)


def as_it_stands(cluster_state: ClusterState) -> Result:
    """Return each pool's use with nothing applied, and what holds room in vain."""
    if not cluster_state.nodes:
        raise PlacerError("no input, and the cluster has no Nodes to show the use of; name a file or pipe input in")
    if gap := cluster_state.snapshot.gap("", "Pod"):
        raise PlacerError(f"the pools' use is not known, as the Pods could not be listed: {gap.reason}")
    findings = list(remarks.wasted_accelerators(cluster_state))
    if waiting := len(cluster_state.by_node.get("", ())):
        message = f"{count(waiting, 'pod')} {'is' if waiting == 1 else 'are'} Pending, and not counted"
        findings.append(Finding(message, id="pending-pods", fix="`placer diagnose` says why"))
    if strays := sum(
        len(pods) for node, pods in cluster_state.by_node.items() if node and node not in cluster_state.tenants
    ):
        message = f"the use leaves out {count(strays, 'pod')} on nodes that the cluster does not list"
        findings.append(Finding(message, severity=Severity.WARNING, id="partial-cluster", fix=SAVE_ALL))
    pools = Simulator(cluster_state, Upgrades(cluster_state, [], [], [], None), ()).use()
    result = Result(verdict=Verdict.RUNS, workloads=(), pools=pools, findings=tuple(findings), is_as_it_stands=True)
    return _with_limits(result, cluster_state, WhatIf())


class _Course:
    """Simulates scenarios in which the releases delete some objects."""

    def __init__(
        self, cluster_state: ClusterState, upgrades: Upgrades, deletions: Sequence[Deletion], *, retaint: bool
    ) -> None:
        self._simulator = cache(partial(Simulator, cluster_state, upgrades, deletions))
        self._retaint = retaint

    def __call__(self, gone: Sequence[Selector], progress: TrialProgress, *, is_one_of_many: bool = False) -> Result:
        result = self._simulator().run(gone, retaint=self._retaint, progress=progress, is_one_of_many=is_one_of_many)
        if result.verdict is Verdict.UNKNOWN and self._simulator().has_guessed:
            # What falls short even if each guess turns out well does not turn on a guess.
            best = self._simulator(is_hopeful=True).run(gone, retaint=self._retaint, progress=progress)
            return best if best.verdict is Verdict.PENDING else result
        return result


def _either(result: Result, other: Result, doubt: Reason) -> Result:
    """Return what is known if either of two results may be the true one."""
    verdicts = {(each.identity, each.path): each.verdict for each in other.workloads}
    workloads = tuple(
        each
        if verdicts.get((each.identity, each.path), Verdict.RUNS) is each.verdict
        else replace(each, verdict=Verdict.UNKNOWN, reasons=(doubt, *each.reasons))
        for each in result.workloads
    )
    if result.verdict is other.verdict:
        return replace(result, workloads=workloads)
    findings = tuple(each for each in result.findings if each.severity is not Severity.ERROR or each in other.findings)
    return replace(result, verdict=Verdict.UNKNOWN, workloads=workloads, findings=findings)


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


def _with_limits(result: Result, cluster_state: ClusterState, what_if: WhatIf) -> Result:
    """Say what the cluster's files leave out."""
    snapshot, verdict = cluster_state.snapshot, result.verdict
    if not cluster_state.nodes or snapshot.listed("", "Pod") or (snapshot.gap("", "Pod") and not what_if):
        return result
    message = f"the cluster's Pods are not all known, so neither is {'which would move' if what_if else 'its room'}"
    remark = Finding(message, severity=Severity.WARNING, id="partial-cluster", fix=SAVE_ALL)
    verdict = max(verdict, Verdict.UNKNOWN)
    return replace(result, verdict=verdict, findings=(*result.findings, remark))
