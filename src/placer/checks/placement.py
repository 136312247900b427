"""Checks that workloads and real nodes are as the profile says."""

from __future__ import annotations

import shlex
from collections import Counter
from collections.abc import Iterator, Sequence
from contextlib import suppress

from placer.checks.fixes import Fix, Repair
from placer.checks.framework import Check, CheckContext, CheckedWorkload, Problem, workload_check
from placer.core.errors import FieldError
from placer.core.findings import Severity
from placer.core.words import count
from placer.kube import labels
from placer.kube.affinity import equalities
from placer.kube.labels import POOL_NAME_KEYS, is_distinctive
from placer.kube.pod_info import own_tolerations
from placer.kube.pod_spec_paths import AFFINITY, FIELDS, SELECTOR, TOLERATIONS, Role
from placer.kube.policies import queue_name
from placer.kube.requests import accelerators
from placer.kube.taints import Fit, Taint, tolerated
from placer.kube.validation import has_parameters
from placer.plan.draft import edits_of
from placer.plan.move import Mover
from placer.plan.planner import Status
from placer.plan.usage import usage
from placer.plan.warnings import OPERATOR_PODS
from placer.pools.targets import Target
from placer.profile.choice import HARDWARE_PROFILE, Options
from placer.profile.model import REQUIRE, Pool
from placer.scheduler.plugins.node_affinity import term_fit
from placer.scheduler.reasons import FilterResult
from placer.yamltext.render import inline

RUN_APPLY = "run `placer apply -i` on"


def run_apply(context: CheckContext) -> str:
    """Return the fix that `apply` makes."""
    return f"{RUN_APPLY} {_its_file(context)}"


def _its_file(context: CheckContext) -> str:
    return "its manifest" if context.inventory.is_running else "this file"


@workload_check("not-placed", Severity.WARNING, "A rule gives it a pool, and `apply` would still change it.")
def not_placed(subject: CheckedWorkload, context: CheckContext) -> Iterator[Problem]:
    """Say what `apply` would do, or why it would refuse."""
    placement, route = subject.placement, subject.workload.route
    if placement is None or not placement.choice.pools:
        yield from _unwritten_hardware_profile(subject)
        return
    if has_parameters(subject.workload) and not subject.is_templated:
        return  # `needs-rendering` says so, once.
    if not subject.workload.origin.setting and context.admission.admit(subject.workload).is_placed:
        return
    if placement.status is Status.CONFLICT and placement.conflict:
        conflict = placement.conflict
        yield Problem(conflict.route, f"`placer apply` would stop at a {conflict.problem}", conflict.advice)
    elif placement.changes:
        choice = placement.choice
        reasons = "; ".join(dict.fromkeys(change.reason for change in placement.changes))
        message = f"it belongs in {' or '.join(choice.names)}, chosen by {choice.source}, but has yet to {reasons}"
        fixes = [Fix(run_apply(context), tuple(edits_of(placement.changes)))] if subject.is_first_change else []
        yield Problem(route, message, run_apply(context), fixes=fixes)
    for remark in placement.remarks:
        if remark.fails_strict and not remark.id:
            yield Problem(
                route, remark.text, "do as it says, or give the workload a rule with `skip`", gist=remark.gist
            )


@workload_check(OPERATOR_PODS, Severity.WARNING, "A chart's operator starts pods that placer cannot place.")
def operator_pods(subject: CheckedWorkload, _: CheckContext) -> Iterator[Problem]:
    """Say what `apply` says."""
    for each in subject.placement.remarks if subject.placement else ():
        if each.id == OPERATOR_PODS:
            yield Problem(subject.workload.route, each.message, each.fix, severity=each.severity, gist=each.gist)


def _unwritten_hardware_profile(subject: CheckedWorkload) -> Iterator[Problem]:
    """OpenShift AI's annotation does nothing by itself where its webhook does not see the object."""
    workload = subject.workload
    annotations = workload.merged("annotations")
    key = next((key for key in HARDWARE_PROFILE if annotations.get(key, "").strip()), None)
    if key is None or workload.role is not Role.MAIN or (subject.placement and subject.placement.choice.skip):
        return
    is_scheduled = queue_name(workload) or any(workload.field(field) for field in FIELDS)
    if not is_scheduled and (accelerators(workload) or not workload.resource_blocks()):
        message = f"it names the hardware profile {annotations[key]}, but has no selector or toleration from it"
        fix = "save the HardwareProfile to a file, and run `placer apply -p FILE -i` on this one"
        yield Problem(("metadata", "annotations", key), message, fix)


def _is_open(verdict: FilterResult) -> bool:
    # Undeclared capacity is no reason to think that a pod stays away, unless it needs a device.
    return all(each.fit is Fit.UNKNOWN and each.is_about_size and "/" not in each.key for each in verdict.reasons)


@workload_check("not-pinned", Severity.WARNING, "It tolerates a dedicated pool's taint but can land elsewhere.")
def not_pinned(subject: CheckedWorkload, context: CheckContext) -> Iterator[Problem]:
    """Report the first pool whose own taint the pod names, if it can run elsewhere too."""
    workload, placement = subject.workload, subject.placement
    if workload.is_daemon or subject.needs.node_name:
        return
    if placement and placement.choice.pools:
        choice = placement.choice
        if choice.mode != REQUIRE or (len(choice.pools) > 1 and placement.status is Status.UNCHANGED):
            return
    named = [each for each in own_tolerations(workload) if each.key]
    reachable = [context.targets[name] for name, verdict in subject.verdicts.items() if named and _is_open(verdict)]

    def tolerated_keys(nodes: Target) -> list[str]:
        dedicating = (taint for taint in nodes.taints if taint.blocks and not taint.caution)
        return [taint.key for taint in dedicating if any(each.tolerates(taint) is Fit.FITS for each in named)]

    # A taint that every pool has dedicates none of them.
    everywhere = {key for nodes in reachable for key in tolerated_keys(nodes)}
    everywhere = {key for key in everywhere if all(key in tolerated_keys(nodes) for nodes in context.targets.values())}
    dedicated = [nodes for nodes in reachable if set(tolerated_keys(nodes)) - everywhere]
    elsewhere = [nodes for nodes in reachable if nodes not in dedicated]
    if not (dedicated and elsewhere):
        return
    pool = dedicated[0]
    key = next(key for key in tolerated_keys(pool) if key not in everywhere)
    others = ", ".join(each.name for each in elsewhere[:5])
    message = f"it tolerates {key}, the taint of {pool.name}, but can land on {others} too"
    advice = f"give {pool.name} a label of its own, and select it"
    labels = _telling_label(pool, elsewhere)
    fixes = [Repair(workload).select(labels).fix()] if labels else []
    yield Problem(subject.route_to(TOLERATIONS), message, advice, fixes=fixes)


def _telling_label(pool: Target, others: list[Target]) -> dict[str, str]:
    for key in sorted(pool.labels, key=lambda key: not (key in POOL_NAME_KEYS or is_distinctive(key))):
        value, *more = pool.labels[key]
        if value is not None and not more and all(value not in nodes.labels.get(key, ()) for nodes in others):
            return {key: value}
    return {}


@workload_check("retired-pool", Severity.WARNING, "It still selects, prefers or tolerates a retired pool.")
def retired_pool(subject: CheckedWorkload, context: CheckContext) -> Iterator[Problem]:
    """Say how it uses each such pool."""
    for pool in context.profile.pools.values() if subject.verdicts else ():
        if not pool.is_retired:
            continue
        used = usage(subject.workload, pool, context.profile)
        is_selected = used.selects or used.is_confined
        # A toleration that a pool in use needs as well is no trace of this one.
        if is_selected or used.prefers or used.has_own_toleration:
            reason = f": {pool.retired}" if pool.retired else ""
            message = f"it still {' and '.join(used.verbs)} pool {pool.name}, which is retired{reason}"
            field = SELECTOR if is_selected else AFFINITY if used.prefers else TOLERATIONS
            name = shlex.quote(pool.name)
            advice = f"run `placer move {name} POOL -i` or `placer remove {name} -i` on {_its_file(context)}"
            yield Problem(subject.route_to(field), message, advice, fixes=_fixes(subject, pool, context))


def _fixes(subject: CheckedWorkload, pool: Pool, context: CheckContext) -> Iterator[Fix]:
    """Yield the move to the one pool that the rules give it, if there is one."""
    chosen = subject.placement.choice.pools if subject.placement else ()
    if len(chosen) == 1 and not chosen[0].is_retired:
        new = chosen[0].name
        mover = Mover(context.profile, Options(), context.facts, context.inventory, old=pool.name, new=new)
        with suppress(FieldError):
            edits = tuple(edits_of(mover.plan([subject.workload]).changes))
            yield Fix(f"run `placer move {shlex.join([pool.name, new])} -i` on {_its_file(context)}", edits)


def _unlisted(pool: Pool, taints: Sequence[Taint]) -> list[Taint]:
    listed = pool.all_tolerations()
    return [taint for taint in taints if not taint.is_transient and tolerated(taint, listed) is not Fit.FITS]


def _may_be_empty(pool: Pool, context: CheckContext) -> bool:
    """Whether it is retired or autoscaled, by its own account or as part of a NodePool in the cluster."""
    selector = equalities(pool.labels)
    growing = (each for each in context.targets.values() if each.scales_up)
    return pool.is_retired or pool.supply.is_autoscaled or any(term_fit(selector, each) is Fit.FITS for each in growing)


def check_pool_drift(context: CheckContext) -> Iterator[Problem]:
    """Compare each pool with the nodes that have its labels."""
    pools, nodes = list(context.profile.pools.values()) if context.nodes else [], context.nodes
    keys = list({key for pool in pools for key in pool.labels})
    alike: dict[tuple[tuple[str | None, ...], tuple[Taint, ...]], list[str]] = {}
    for node in nodes:
        alike.setdefault((tuple([node.labels.get(key) for key in keys]), node.taints), []).append(node.name)
    sizes: Counter[str] = Counter()
    drift: dict[str, dict[Taint, list[str]]] = {}
    for (values, taints), names in alike.items():
        own = set(zip(keys, values, strict=True))
        matching = [pool for pool in pools if pool.labels.items() <= own]
        sizes.update({pool.name: len(names) for pool in matching})
        # A GPU pool often has another pool's labels and one more; its nodes are its own.
        closest = [
            pool for pool in matching if not any(pool.labels.items() < other.labels.items() for other in matching)
        ]
        if not all(_unlisted(pool, taints) for pool in closest):
            continue
        for pool in closest:
            # Without labels, only a shared taint key says that a node is in the pool.
            if pool.labels or {each.key for each in pool.taints} & {each.key for each in taints}:
                for taint in _unlisted(pool, taints):
                    drift.setdefault(pool.name, {}).setdefault(taint, []).extend(names)
    for pool in pools:
        path = f"pools.{pool.name}"
        if not sizes[pool.name] and not _may_be_empty(pool, context):
            message = f"pool {pool.name} has no nodes: none is labelled {labels.spell(dict(pool.labels))}"
            fix = "check its labels; if it scales to zero, say so with `minNodes: 0`"
            yield Problem((), message, fix, severity=Severity.WARNING, where=pool.where, path=path)
        for taint, names in drift.get(pool.name, {}).items():
            nodes_with_it = f"{count(len(names), 'node')} such as {names[0]}"
            message = f"pool {pool.name} does not list the taint {taint}, which is on {nodes_with_it}"
            fix = f"add to {path}.taints:\n  - {inline(str(taint))}" + (
                f"\n  # Beware: {taint.caution}." if taint.caution else ""
            )
            # Pods still run on the pool's other nodes, and `import` leaves such a taint out.
            is_partial = pool.labels.keys() & set(labels.POOL_NAME_KEYS) and len(names) < sizes[pool.name]
            severity = Severity.ERROR if taint.blocks and not is_partial else Severity.WARNING
            yield Problem((), message, fix, severity=severity, where=pool.where, path=path)


POOL_DRIFT = Check(
    id="pool-drift",
    severity=Severity.ERROR,
    summary="A pool's real nodes carry taints that the profile does not list.",
    on_run=check_pool_drift,
)
