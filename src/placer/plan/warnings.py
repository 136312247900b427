"""Say where an edit does harm that is no conflict, or ties a pod to a pool that does not suit it."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from typing import Any

from msgspec.structs import replace

from placer.core.findings import Finding, Severity
from placer.kube.affinity import read_terms
from placer.kube.expressions import holds
from placer.kube.objects import IGNORE, Context
from placer.kube.paths import get
from placer.kube.pod_info import Constraints
from placer.kube.pod_spec_paths import AFFINITY, RESOURCES, FieldScope, Role
from placer.kube.quantities import spell
from placer.kube.requests import SIDES, accelerators, amounts, is_claim
from placer.kube.taints import Fit
from placer.kube.workloads import Workload
from placer.plan import conflicts
from placer.plan.draft import PodDraft
from placer.profile.choice import Choice, ignored_findings, named_hardware_namespace
from placer.profile.model import REQUIRE, Pool, Profile

OPERATOR_PODS = "operator-pods"
USE_POLICY = f"have `placer policy` place those pods, and then add the annotation `{IGNORE}: {OPERATOR_PODS}`"
NEEDS_ACCELERATOR = "needs-accelerator"


def _written(workload: Workload, field: str) -> Any:
    if field == RESOURCES:
        main = workload.own_container()
        route = workload.resources_route or (main and (*main.route, RESOURCES))
        return (route and get(workload.obj, route)) or None
    route = workload.field_route(field)
    return route and get(workload.obj, route)


def warn(pod: PodDraft, before: Workload, choice: Choice, profile: Profile) -> None:
    """Say where an edit strands a helper pod, or erases what placer cannot carry over. `before` is as found."""
    if before.runtime:
        _check_runtime(pod, before, choice, profile)
    after = pod.workload
    for hazard in after.site.hazards:
        changes = ((_written(before, field), _written(after, field)) for field in hazard.fields)
        is_touched = any(old != new and (old is None or not hazard.only_if_new) for old, new in changes)
        if is_touched and holds(hazard.when, after.position):
            pod.remarks.append(Finding(hazard.text, severity=Severity.WARNING, fails_strict=hazard.is_likely))


def _check_runtime(pod: PodDraft, before: Workload, choice: Choice, profile: Profile) -> None:
    after = replace(pod.workload, runtime=before.runtime)
    name = before.runtime.workload.identity if before.runtime else ""
    is_tied = choice.pools and choice.mode == REQUIRE
    if is_tied and not conflicts.open_pools(Constraints.of(after), choice.pools, profile):
        text = f"it also gets the nodeSelector and affinity of {name}, which rule out {' and '.join(choice.names)}"
        pod.remarks.append(Finding.shortfall(f"{text}; take those off the runtime, or give it the same pool"))
    inherited = read_terms(before.inherited(AFFINITY))
    if inherited and read_terms(before.field(AFFINITY)) == inherited != read_terms(after.field(AFFINITY)):
        text = f"its node affinity now replaces that of {name}; copy what it still needs from there"
        pod.remarks.append(Finding.shortfall(text))


def remarks(workload: Workload, choice: Choice, profile: Profile, context: Context) -> Iterator[Finding]:
    """Yield what to say of a workload that has been given its choice."""
    if workload.origin.role and OPERATOR_PODS not in ignored_findings(workload):
        from placer.kube.mutators import Mutators

        if Mutators(context).places(workload.identity.namespace, {}) is not Fit.FITS:
            yield _may_start_pods(workload.origin.role, profile)
    if choice.mode != REQUIRE or not choice.pools or workload.layer is not FieldScope.POD:
        return
    if (missing := missing_accelerators(workload, choice.pools, profile, context)) and (
        NEEDS_ACCELERATOR not in ignored_findings(workload)
    ):
        text = f"{describe(missing, choice.pools)}, chosen by {choice.source}; {advice(missing, choice.pools)}"
        yield Finding.shortfall(f"{text} [{NEEDS_ACCELERATOR}]", id=NEEDS_ACCELERATOR)
    if _may_hide_one(workload, choice):
        yield Finding("its runtime is not in the input or --cluster, so it is taken to need no accelerator")
    pool = choice.pools[0]
    if len(choice.pools) == 1 and pool.is_hardware_profile:
        yield from (Finding.warning(text) for text in _against_hardware_profile(workload, pool, profile, context))


def _may_start_pods(role: str, profile: Profile) -> Finding:
    message = f"its {role} lets it start pods, and placer finds no value of its chart for those"
    gist = "a role that may start pods"
    if all(any(taint.blocks for taint in pool.taints) for pool in profile.pools.values() if not pool.is_retired):
        return Finding.shortfall(
            f"{message}, though every pool is tainted", fix=USE_POLICY, id=OPERATOR_PODS, gist=gist
        )
    return Finding(message, fix="if they need a pool, use `placer policy`", id=OPERATOR_PODS, gist=gist)


def _may_hide_one(workload: Workload, choice: Choice) -> bool:
    """Whether a rule about accelerators passed over a pod whose resources come from an object that is not at hand."""
    if not workload.is_partial or workload.runtime or workload.role is not Role.MAIN or workload.resource_blocks():
        return False
    return any(each.key in ("accelerator", "requests") for miss in choice.misses for each in miss.failed)


def missing_accelerators(workload: Workload, pools: Sequence[Pool], profile: Profile, context: Context) -> list[str]:
    """Return what a pod that is tied to some pools asks for, if none of them is known to have it all."""
    asked = accelerators(workload)
    if not asked or not all(pool.labels for pool in pools):
        return []
    from placer.profile.accelerators import lacking

    return min((lacking(asked, pool, profile, context, workload) for pool in pools), key=len, default=[])


def describe(missing: Sequence[str], pools: Sequence[Pool]) -> str:
    """Say what is wrong."""
    names = " or ".join(pool.name for pool in pools)
    return f"it asks for {' and '.join(missing)}, which is not known to be in its pool, {names}"


def advice(missing: Sequence[str], pools: Sequence[Pool]) -> str:
    """Say how to mend the profile."""
    resource = "the device" if is_claim(missing[0]) else missing[0]
    return (
        "send it elsewhere with a rule such as `match: {accelerator: true}`, "
        f"or add {resource} to the `capacity` of {pools[0].name} if its nodes have it"
    )


def _against_hardware_profile(workload: Workload, pool: Pool, profile: Profile, context: Context) -> Iterator[str]:
    from placer.profile.accelerators import known_accelerators

    if (named := named_hardware_namespace(workload)) and pool.namespace not in ("", named):
        yield f"it names a hardware profile in {named}, but the {pool.name} that was given is from {pool.namespace}"
    if pool.is_disabled:
        yield f"the hardware profile {pool.name} is disabled"
    if workload.role is Role.HELPER:
        if pool.labels and not accelerators(workload) and known_accelerators(pool, profile, context):
            yield (
                f"its {workload.components[-1]} needs no accelerator, but the hardware profile {pool.name} holds it "
                "to nodes that have them; give that component a rule of its own"
            )
        return
    container = workload.own_container()
    blocks = [container.data.get("resources")] if container else [block for _, block in workload.resource_blocks()]
    for name, (least, most) in pool.bounds.items():
        asked = [amounts(block, side)[name] for block in blocks for side in SIDES if name in amounts(block, side)]
        if asked and most is not None and max(asked) > most:
            yield f"it asks for {name} {spell(max(asked))}, above the maxCount of {spell(most)} in {pool.name}"
        elif asked and least is not None and min(asked) < least:
            yield f"it asks for {name} {spell(min(asked))}, below the minCount of {spell(least)} in {pool.name}"
