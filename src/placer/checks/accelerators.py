"""Checks that accelerators and the pods that ask for them go together."""

from __future__ import annotations

from collections.abc import Iterator, Sequence

from placer.checks.fixes import Fix, Repair
from placer.checks.framework import Check, CheckContext, CheckedWorkload, Problem, workload_check
from placer.core.errors import FieldError
from placer.core.findings import Severity
from placer.kube.affinity import Requirement
from placer.kube.labels import POOL_NAME_KEYS, is_distinctive
from placer.kube.pod_info import own_tolerations
from placer.kube.pod_spec_paths import SELECTOR, TOLERATIONS, FieldScope
from placer.kube.requests import accelerators, is_accelerator
from placer.kube.taints import Fit
from placer.plan import warnings
from placer.plan.draft import Draft, PodDraft, Unsupported, edits_of
from placer.plan.node_fields import within
from placer.plan.pod import schedule
from placer.pools.targets import NodeGroup, Target
from placer.profile.accelerators import lacking, names_a_device, offered
from placer.profile.choice import Choice
from placer.profile.model import REPLACE, REQUIRE, Pool
from placer.scheduler.accelerator_nodes import WASTES_ACCELERATOR
from placer.scheduler.reasons import FilterResult


@workload_check("needs-accelerator", Severity.WARNING, "It asks for an accelerator that its pool is not known to have.")
def needs_accelerator(subject: CheckedWorkload, context: CheckContext) -> Iterator[Problem]:
    """Judge the pools that `apply` would tie it to, or else those that it selects now."""
    workload, placement = subject.workload, subject.placement
    if workload.layer is not FieldScope.POD or not accelerators(workload):
        return
    is_chosen = bool(placement and placement.is_settled and placement.choice.pools and placement.choice.mode == REQUIRE)
    pools = placement.choice.pools if placement and is_chosen else _selected(subject, context)
    missing = warnings.missing_accelerators(workload, pools, context.profile, context.inventory)
    if not missing or _is_on_their_nodes(missing, pools, context):
        return
    message, advice = warnings.describe(missing, pools), warnings.advice(missing, pools)
    if placement and is_chosen:
        yield Problem(workload.route, f"{message}, chosen by {placement.choice.source}", advice)
    elif subject.verdicts.fit is not Fit.BLOCKED:
        yield Problem(subject.route_to(SELECTOR), message, advice, fixes=_moves(subject, context))


def _selected(subject: CheckedWorkload, context: CheckContext) -> list[Pool]:
    """Return the pools that its selector and affinity keep it in; none if it can leave them."""
    alternatives = subject.needs.constraints.alternatives()
    labelled = [pool for pool in context.profile.pools.values() if pool.labels]
    each_in = [[pool for pool in labelled if within(term, [pool])] for term in alternatives]
    return [pool for pool in labelled if any(pool in pools for pools in each_in)] if all(each_in) else []


def _is_on_their_nodes(missing: Sequence[str], pools: Sequence[Pool], context: CheckContext) -> bool:
    nodes = (node for node in context.nodes if any(pool.labels.items() <= node.labels.items() for pool in pools))
    return any(all(node.capacity.get(name) for name in missing) for node in nodes)


def _moves(subject: CheckedWorkload, context: CheckContext) -> Iterator[Fix]:
    workload, profile = subject.workload, context.profile
    for pool in profile.pools.values():
        if pool.labels and not lacking(accelerators(workload), pool, profile, context.inventory, workload):
            pod = PodDraft(Draft(workload.obj), workload)
            try:
                schedule(pod, Choice(pools=(pool,), on_conflict=REPLACE), profile)
            except (FieldError, Unsupported):
                continue
            steps = "; ".join(dict.fromkeys(change.reason for change in pod.draft.changes))
            yield Fix(f"move it to {pool.name}: {steps}", tuple(edits_of(pod.draft.changes)))


def _may_waste(subject: CheckedWorkload, context: CheckContext) -> Iterator[Problem]:
    """Name the first such pool, if the pod can run on nodes without accelerators too."""
    workload = subject.workload
    if (
        context.inventory.is_running
        or workload.is_daemon
        or workload.layer is not FieldScope.POD
        or subject.needs.node_name
    ):
        return
    costly = [context.targets[name] for name in context.with_accelerators if _is_open(subject.verdicts.get(name))]
    if not costly or accelerators(workload):
        return
    plain = [name for name, verdict in subject.verdicts.items() if _would_do(verdict, context.targets[name])]
    if plain:
        where = "some nodes that have them" if costly[0].name in plain else f"{costly[0].name}, which has them"
        message = f"it asks for no accelerator, but can land on {where}, though {plain[0]} has nodes that would do"
        advice = "taint the accelerator nodes, or send it to another pool"
        yield Problem(workload.route, message, advice, fixes=_fixes(subject, costly, context))


def _wastes_now(context: CheckContext) -> Iterator[Problem]:
    """For a cluster's own workloads, go by where their pods are."""
    if context.inventory.is_running and context.with_accelerators:
        from placer.scheduler.cluster_state import ClusterState
        from placer.simulation.remarks import wasted_accelerators

        for each in wasted_accelerators(ClusterState(context.cluster, context.profile)):
            if each.identity and context.inventory.namespace in ("", each.identity.namespace):
                yield Problem((), each.message, each.fix, identity=each.identity, where=each.where)


wastes_accelerator = Check(
    id=WASTES_ACCELERATOR,
    severity=Severity.NOTE,
    summary="It asks for no accelerator, but can land on nodes that have them.",
    on_workload=_may_waste,
    on_run=_wastes_now,
)


def _is_open(verdict: FilterResult | None) -> bool:
    return verdict is not None and all(each.fit is Fit.UNKNOWN and each.is_about_size for each in verdict.reasons)


def _would_do(verdict: FilterResult, target: Target) -> bool:
    if not _is_open(verdict):
        return False
    if isinstance(target, NodeGroup) and not any(names_a_device(taint.key) for taint in target.taints):
        return not all(
            any(is_accelerator(key) and has for key, has in each.capacity.items()) for each in target.members
        )
    return not offered(target)


def _fixes(subject: CheckedWorkload, costly: Sequence[Target], context: CheckContext) -> Iterator[Fix]:
    """Try to take its tolerations of their taints away, and then to keep it off by a label."""
    taints = [taint for target in costly for taint in target.taints if taint.blocks]
    route, repair = subject.route_to(TOLERATIONS), Repair(subject.workload)
    for index, own in reversed(list(enumerate(own_tolerations(subject.workload)))):
        if own.key and any(own.tolerates(taint) is Fit.FITS for taint in taints):
            repair.remove((*route, index), f"remove its toleration of {own}")
    yield repair.fix()
    for key in sorted(context.labels):
        values = {value for target in costly for value in target.values(key) or (None,)}
        if (is_distinctive(key) or key in POOL_NAME_KEYS) and None not in values:
            yield Repair(subject.workload).require((Requirement(key, "NotIn", tuple(sorted(map(str, values)))),)).fix()
