"""Checks that a workload's pods can be scheduled, and can run where they land."""

from __future__ import annotations

from collections.abc import Hashable, Iterator, Sequence
from functools import lru_cache
from itertools import chain
from typing import Any

from msgspec.structs import replace

from placer.checks.fixes import Fix, Repair
from placer.checks.framework import Check, CheckContext, CheckedWorkload, Problem, workload_check
from placer.checks.placement import run_apply
from placer.core.findings import Severity
from placer.core.words import first_of
from placer.inventory.workload_objects import WorkloadObject
from placer.kube import quantities
from placer.kube.affinity import Requirement, equalities
from placer.kube.labels import ARCH, HOSTNAME, OS
from placer.kube.nodes import Node
from placer.kube.paths import get, text_map
from placer.kube.pod_info import Constraints, NodeRequirements, PodInfo
from placer.kube.pod_spec_paths import AFFINITY, SELECTOR, TOLERATIONS
from placer.kube.policies import queue_name
from placer.kube.quantities import UNIT
from placer.kube.requests import amounts
from placer.kube.taints import COMPUTE_TYPE, FARGATE, Fit, Taint, Toleration, given_tolerations
from placer.kube.validation import has_parameters
from placer.kube.workloads import Workload
from placer.plan.draft import edits_of
from placer.pools.targets import NodeGroup, target_name
from placer.scheduler import platforms
from placer.scheduler.accelerator_nodes import has_accelerator
from placer.scheduler.filters import judge, mend, nearest_first, shunned, to_mend
from placer.scheduler.platforms import ImageFacts, Mismatch
from placer.scheduler.plugins.node_affinity import is_renamed
from placer.scheduler.reasons import Cause, Cost, Reason

_MOST_REASONS = 12
_MOST_COMPARED = 50
_NEVER_MEANT = (Cost.NOT_OFFERED, Cost.GUARDED_TAINT, Cost.OTHER_NODE)
_PREFIX = "ml.azure.com/"
_TOLERATIONS = (
    *(Toleration(_PREFIX + name, "Equal", "true") for name in ("amlarc", "amlarc-workload")),
    # Each of these is tolerated with the name of the workload's own, which an InstanceType does not give.
    *(Toleration(_PREFIX + name, "Exists") for name in ("resource-group", "workspace", "compute")),
    *given_tolerations((), daemon=False, host_network=False),
)


def check_unschedulable(subject: CheckedWorkload, context: CheckContext) -> Iterator[Problem]:
    """Give each pool's reasons, and the fix for the pool that is nearest to what the pod asks for."""
    workload = subject.workload
    for refusal in context.admission.admit(workload).refusals if context.admission.affects(workload) else ():
        if refusal.is_from_queue:
            yield Problem(refusal.route, refusal.problem, refusal.fix)
            return
    if subject.verdicts.fit is not Fit.BLOCKED:
        return
    blockers = {name: verdict.deciding for name, verdict in subject.verdicts.items()}
    intended = subject.placement.choice.names if subject.placement else ()
    ranked = list(nearest_first(subject.needs, blockers, intended, context.costly))
    far = shunned(subject.needs, ranked[1:], intended, context.costly)
    ranked = [name for name in ranked if name not in far]
    lines = _reasons(blockers, context, set(_worth_naming(ranked, blockers, intended)[:_MOST_REASONS]))
    field = blockers[ranked[0]][0].field
    route = subject.route_to(field) if field in (TOLERATIONS, SELECTOR, AFFINITY) else workload.route
    nearest = _repair(subject, context, ranked[0])
    renames = any(is_renamed(each.key, context.labels) for each in blockers[ranked[0]])
    if workload.is_daemon and all(any(map(_selects_no_node, own)) for own in blockers.values()):
        message = "\n".join(["it selects no node, so it makes no pods until there is one", *lines])
        fix = "nothing, if such nodes come later; if they should be here now, check their labels"
        yield Problem(route, message, fix, severity=Severity.WARNING, fixes=[nearest.fix()] if renames else ())
        return
    headline = "no node can run it" if context.nodes else "no pool can run it, taking these pools for the whole cluster"
    message = "\n".join([headline, *lines])
    if renames:
        yield Problem(route, message, f"{nearest.text}, and then check again", fixes=[nearest.fix()])
        return
    advice = nearest.text if nearest.needs_cluster else f"{ranked[0]} is nearest; as a first step, {nearest.text}"
    # Where no edit opens the nearest target, its fix still comes first, and an edit for another is the second way.
    lead = "" if nearest.is_whole else f"{advice}\nor, "
    fixes = (_repair(subject, context, name).fix(f"{lead}to run on {name}, ") for name in ranked)
    yield Problem(route, message, advice, fixes=chain(_by_apply(subject, context), fixes))


def _by_apply(subject: CheckedWorkload, context: CheckContext) -> Iterator[Fix]:
    if (placement := subject.placement) and placement.choice.pools and placement.changes and subject.is_first_change:
        words = f"{run_apply(context)}, which sends it to {' or '.join(placement.choice.names)}"
        yield Fix(words, tuple(edits_of(placement.changes)))


def _worth_naming(ranked: list[str], blockers: dict[str, list[Reason]], intended: Sequence[str]) -> list[str]:
    """Leave out the nodes that a pod was never meant for, if there are others."""
    costs = {name: max(each.cost for each in blockers[name]) for name in ranked}
    bar = next((each for each in _NEVER_MEANT if each > costs[ranked[0]]), None)
    return [name for name in ranked if bar is None or costs[name] < bar or name in intended]


def _selects_no_node(reason: Reason) -> bool:
    return reason.field in (SELECTOR, AFFINITY) or reason.cause is Cause.AUTOSCALER_LIMIT


def _repair(subject: CheckedWorkload, context: CheckContext, name: str) -> Repair:
    """Return the fix for a target. A group's nodes may fail by other labels and sizes, so it is for the nearest."""
    target, reasons = context.targets[name], subject.verdicts[name].deciding
    needs, *other_flavors = context.admission.admit(subject.workload).possible_needs
    if isinstance(target, NodeGroup) and not other_flavors:
        members = _unlike_members(target, tuple(each.key for each in reasons))
        blockers = {each: judge(needs, each).blockers for each in members}
        costly = [each for each in members if all(map(has_accelerator, each.members))]
        target = next(nearest_first(needs, blockers, costly=costly))
        reasons = [each for each in blockers[target] if each in reasons or not each.taint]
    repair = Repair(subject.workload, context.labels)
    mend(to_mend(reasons, context.labels), target, repair)
    return repair


@lru_cache(256)
def _unlike_members(group: NodeGroup, keys: tuple[str, ...]) -> list[NodeGroup]:
    """Return one of a group's nodes for each set of values that they have for some labels and resources."""
    unlike: dict[Hashable, Node] = {}
    for node in group.members:
        unlike.setdefault((*map(node.labels.get, keys), *map(node.capacity.get, keys), has_accelerator(node)), node)
    if not 1 < len(unlike) <= _MOST_COMPARED:
        return [group]
    return [NodeGroup(group.name, [node], adds_tolerations=group.adds_tolerations) for node in unlike.values()]


def _reasons(blockers: dict[str, list[Reason]], context: CheckContext, shown: set[str]) -> list[str]:
    return [
        f"{target_name(context.targets[name])}: {'; '.join(each.message for each in own)}"
        for name, own in blockers.items()
        if name in shown
    ]


def check_instance_types(context: CheckContext) -> Iterator[Problem]:
    """Judge the pod that AzureML makes from each InstanceType in the input, since it has no manifest."""
    for piece, found in context.inventory.held("amlarc.azureml.com", "InstanceType") if context.targets else ():
        needs = _needs(found.data)
        verdicts = {name: judge(needs, target) for name, target in context.targets.items()}
        if any(verdict.fit is not Fit.BLOCKED for verdict in verdicts.values()):
            continue
        lines = [f"{name}: {'; '.join(each.message for each in own.deciding)}" for name, own in verdicts.items()]
        tainted = [name for name, own in verdicts.items() if all(each.taint for each in own.deciding)]
        fix = "change its nodeSelector or resources to suit some nodes"
        if tainted:
            fix = (
                f"an InstanceType takes no tolerations, so replace the taints of {tainted[0]} with "
                f"{_PREFIX}amlarc-workload=true:NoSchedule, which AzureML tolerates"
            )
        message = "\n".join(["no node can run the pods that AzureML makes from it", *lines])
        yield Problem(("spec",), message, fix, where=piece.locate(found, ("spec",)), identity=found.identity)


def _needs(data: dict[str, Any]) -> NodeRequirements:
    resources = get(data, ("spec", "resources"))
    asked = {**amounts(resources, "limits"), **amounts(resources, "requests")}
    return NodeRequirements(
        Constraints(equalities(text_map(get(data, ("spec", "nodeSelector"))))),
        _TOLERATIONS,
        tuple(sorted((name, quantities.as_scheduled(name, amount)) for name, amount in asked.items() if amount > 0)),
    )


def check_cannot_all_run(entry: WorkloadObject, context: CheckContext) -> Iterator[Problem]:
    """Simulate an object alone, unless it plainly has room."""
    if entry.skip or not (context.groups or _has_bounds(context)):
        return
    workloads = [each for each in entry.workloads if each.replicas and each.stands_alone(entry.workloads)]
    pods = sum(each.replicas or 0 for each in workloads)
    has_room = all(_has_room(each, pods, context) for each in workloads)
    if has_room or any(_is_left_to_others(each, context) for each in workloads):
        return
    said = set()
    for workload, outcome in context.empty_cluster.shortfalls(entry):
        first = outcome.reasons[0]
        if first not in said:
            said.add(first)
            running = f"only {outcome.scheduled:,}" if outcome.scheduled else "none"
            headline = f"{running} of its {outcome.replicas:,} pods can run, even on the empty cluster"
            yield Problem(workload.route, "\n".join([headline, *(each.message for each in outcome.reasons)]), first.fix)


def _has_bounds(context: CheckContext) -> bool:
    return any(pool.supply.max_nodes is not None or pool.supply.limits for pool in context.profile.pools.values())


def _has_room(workload: Workload, pods: int, context: CheckContext) -> bool:
    """Whether an object's pods can each have a node or all share one, and nothing asks for more than that."""
    pod = PodInfo.of(workload)
    if any(each.is_required for each in pod.spread) or queue_name(workload, context.inventory):
        return False
    if pods == 1:
        return True
    if any(each.topology_key != HOSTNAME for each in pod.anti_affinity):
        return False
    fitting = (context.targets[name] for name in context.judge.verdicts(workload).names(Fit.FITS))
    groups = [each for each in fitting if isinstance(each, NodeGroup)]
    if sum(len(each.members) for each in groups) >= pods:
        return True
    if pods != workload.replicas or pod.ports or pod.anti_affinity or context.admission.affects(workload):
        return False
    together = [(name, amount * pods) for name, amount in (*pod.needs.requests, ("pods", UNIT))]
    return any(
        all(node.capacity.get(name, 0) >= amount for node in each.members for name, amount in together)
        for each in groups
    )


def _is_left_to_others(workload: Workload, context: CheckContext) -> bool:
    """Whether not even one pod runs, which other checks report, or too little is known to tell."""
    if has_parameters(workload) or workload.obstacle or context.admission.admit(workload).refusals:
        return True
    return context.judge.verdicts(workload).fit is Fit.BLOCKED


@workload_check("arch-mismatch", Severity.ERROR, "The pod can land on an architecture that its image lacks.")
def arch_mismatch(subject: CheckedWorkload, context: CheckContext) -> Iterator[Problem]:
    """Report each image once, by what the lock says of it."""
    workload = subject.workload
    if context.facts is platforms.no_facts:
        return
    needs = context.admission.admit(workload).needs
    found = list(platforms.mismatches(workload, context.facts, context.targets.values(), needs))
    for image in dict.fromkeys(each.image for each in found):
        message = str(next(each for each in found if each.image == image))
        advice = "use images that share a platform with the nodes that it may use"
        yield Problem(workload.image_route(image), message, advice, fixes=_fixes(workload, context.facts, found))


def _fixes(workload: Workload, facts: ImageFacts, found: Sequence[Mismatch]) -> Iterator[Fix]:
    """Yield a selector for each platform that all the images have: only its OS, only its architecture, then both."""
    known = [facts(image) for image in workload.images()]
    built = [["/".join(each.split("/")[:2]) for each in own] for own in known if own is not None]
    common = [each.split("/") for each in sorted(set(platforms.shared(built)))]
    if any(not each.has for each in found):
        yield from (Repair(workload).select({OS: system}).fix() for system in dict(common))
    for _, architecture in common:
        fix = Repair(workload).select({ARCH: architecture}).fix()
        yield replace(fix, text=f"{fix.text}\nor give its rule `architectures: any` and run `placer apply`")
    yield from (Repair(workload).select({OS: system, ARCH: architecture}).fix() for system, architecture in common)


UNSCHEDULABLE = Check(
    id="unschedulable",
    severity=Severity.ERROR,
    summary="Every pool blocks the workload.",
    on_workload=check_unschedulable,
    on_run=check_instance_types,
)


CANNOT_ALL_RUN = Check(
    id="cannot-all-run",
    severity=Severity.ERROR,
    summary="Its replicas or its gang could not all run, even on the empty cluster.",
    on_object=check_cannot_all_run,
)


@workload_check(
    "daemonset-gap", Severity.WARNING, "A taint or an added selector keeps a DaemonSet off nodes that it selects."
)
def daemonset_gap(subject: CheckedWorkload, context: CheckContext) -> Iterator[Problem]:
    """Report all such pools together, but no retired one. With none left at all, it is `unschedulable` instead."""
    if not subject.workload.is_daemon or subject.verdicts.fit is Fit.BLOCKED:
        return
    gaps: dict[str, list[Taint]] = {}
    for name, verdict in subject.verdicts.items():
        if (pool := context.profile.pools.get(name)) and pool.is_retired:
            continue
        is_selected = all(each.taint or (each.is_about_size and each.fit is Fit.UNKNOWN) for each in verdict.reasons)
        taints = [each.taint for each in verdict.reasons if each.taint and each.fit is Fit.BLOCKED]
        if (
            is_selected
            and not any(taint.is_fargate for taint in taints)
            and (lasting := [taint for taint in taints if not taint.is_transient])
        ):
            gaps[name] = lasting
    if gaps:
        lines = [f"{name}: tainted {', '.join(map(str, taints))}" for name, taints in gaps.items()]
        message = "\n".join(["it selects nodes that it will not run on", *lines])
        fix = Repair(subject.workload).tolerate(taint for taints in gaps.values() for taint in taints).fix()
        yield Problem(subject.route_to(TOLERATIONS), message, fix.text, fixes=[fix])
    if context.admission.affects(subject.workload):
        yield from _kept_off_by_admission(subject, context)


def _kept_off_by_admission(subject: CheckedWorkload, context: CheckContext) -> Iterator[Problem]:
    """Its controller makes a pod for each node that it selects, and does not know what admission adds to the pod."""
    own, admitted = (
        context.admission.selected_by_controller(subject.workload),
        context.admission.admit(subject.workload),
    )
    added = [each for each in admitted.needs.constraints.selector if each not in own.constraints.selector]
    left_out = [
        name
        for name, target in context.targets.items()
        if judge(own, target).fit is not Fit.BLOCKED and subject.verdicts[name].fit is Fit.BLOCKED
    ]
    if added and left_out:
        selector = ", ".join(map(str, added))
        message = f"admission adds the selector {selector}, so its pods stay Pending in {first_of(left_out, 3)}"
        fix = "select the same in its own nodeSelector, or move it to a namespace without a selector"
        yield Problem(subject.route_to(SELECTOR), message, fix)


@workload_check("daemonset-on-fargate", Severity.WARNING, "A DaemonSet tolerates Fargate's nodes, which cannot run it.")
def daemonset_on_fargate(subject: CheckedWorkload, context: CheckContext) -> Iterator[Problem]:
    """The controller makes a pod for each node that passes the taints and labels, whether or not it has room."""
    if not subject.workload.is_daemon:
        return
    for name, verdict in subject.verdicts.items():
        is_kept_off = any(each.fit is Fit.BLOCKED and not each.is_about_size for each in verdict.reasons)
        if not is_kept_off and any(taint.is_fargate for taint in context.targets[name].taints):
            message = f"it tolerates Fargate's taint, so it leaves a Pending pod on each Fargate node, as in {name}"
            fix = Repair(subject.workload).require((Requirement(COMPUTE_TYPE, "NotIn", (FARGATE,)),)).fix()
            yield Problem(subject.route_to(TOLERATIONS), message, fix.text, fixes=[fix])
            return
