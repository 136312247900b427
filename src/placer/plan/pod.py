"""Carry out one choice on one pod."""

from __future__ import annotations

from placer.core.errors import Conflict
from placer.core.findings import Finding
from placer.kube import labels, pod_spec_paths
from placer.kube.paths import get, text_map
from placer.kube.pod_info import Constraints, NodeRequirements
from placer.kube.pod_spec_paths import FieldScope
from placer.kube.taints import Fit
from placer.kube.workloads import Workload
from placer.plan import conflicts, resources
from placer.plan.conflicts import KEEP_ADVICE
from placer.plan.draft import PodDraft
from placer.plan.node_fields import prefer, require, select, tolerate
from placer.profile.choice import Choice
from placer.profile.model import PREFER, REPLACE, REQUIRE, Pool, Profile
from placer.scheduler import platforms
from placer.scheduler.filters import judge
from placer.scheduler.platforms import ImageFacts

_LABELS = ("metadata", "labels")


# Write the fields that take a pod to its pools.


def schedule(pod: PodDraft, choice: Choice, profile: Profile) -> list[Pool]:
    """Write the tolerations, selector and affinity. Return the pools that stay open to the pod."""
    pools, workload = list(choice.pools), pod.workload

    def is_written_here(field: str) -> bool:
        # Defaults that lack a field leave it to the pods under them.
        return workload.layer is not FieldScope.DEFAULTS or workload.field_route(field) is not None

    is_moved = False
    if pools and choice.mode == REQUIRE:
        constraints = Constraints.of(pod.workload)
        if not (pools := conflicts.open_pools(constraints, choice.pools, profile)):
            conflicts.resolve(pod, choice, profile)
            is_moved = True
            constraints = Constraints.of(pod.workload)
            pools = conflicts.open_pools(constraints, choice.pools, profile)
        if len(choice.pools) == 1 and workload.field_route(pod_spec_paths.SELECTOR):
            select(pod, pools[0], constraints)
        elif is_written_here(pod_spec_paths.AFFINITY):
            require(pod, choice.pools, profile.nodes)
    elif pools and choice.mode == PREFER and is_written_here(pod_spec_paths.AFFINITY):
        prefer(pod, [pool.labels for pool in pools], f"prefer {', then '.join(choice.names)}")
    if is_written_here(pod_spec_paths.TOLERATIONS):
        tolerate(pod, pools)
    if is_moved:
        from placer.plan.remove import prune_emptied

        prune_emptied(pod, workload)
    return pools


# Set a pool's `workloadLabels`, by which Kueue and its like admit a workload.


def label(pod: PodDraft, choice: Choice) -> None:
    """Put a lone pool's workload labels on the object."""
    if len(choice.pools) != 1 or not (wanted := choice.pools[0].workload_labels):
        return
    present = text_map(get(pod.draft.obj, _LABELS))
    changed = {key: value for key, value in wanted.items() if present.get(key) != value}
    for key, value in changed.items():
        if present.get(key) and choice.on_conflict != REPLACE:
            raise Conflict(
                f"conflict with pool {choice.names[0]}, chosen by {choice.source}: the pool sets the label "
                f"{key}={value}, but it has {present[key]}",
                f"Move it with --on-conflict replace, {KEEP_ADVICE}",
                (*_LABELS, key),
            )
    pod.draft.update(_LABELS, changed, f"label it {labels.spell(changed)}")


def place(pod: PodDraft, choice: Choice, profile: Profile, facts: ImageFacts) -> None:
    """Make the changes, or raise `Conflict` or `Unsupported` with some of them made."""
    before = pod.workload
    pools = schedule(pod, choice, profile)
    if choice.mode == REQUIRE:
        resources.size(pod, choice)
        label(pod, choice)
    if choice.architectures and (before.layer is not FieldScope.OVERRIDE or before.knows_its_images):
        from placer.plan import architectures

        tied = [profile.nodes[pool.name] for pool in pools if choice.mode == REQUIRE]
        architectures.constrain(pod, choice, facts, tied)
    if pod.workload.obj is not before.obj:
        refuse_harm(pod, before, choice, profile, facts)


def refuse_harm(pod: PodDraft, before: Workload, choice: Choice, profile: Profile, facts: ImageFacts) -> None:
    """Refuse a placement after which `check` would report an error that it did not before."""
    if facts is platforms.no_facts and not (choice.architectures or profile.has_sizes):
        return
    after, places = pod.workload, profile.nodes.values()
    mismatch = None if facts is platforms.no_facts else next(platforms.mismatches(after, facts, places), None)
    if mismatch and not any(platforms.mismatches(before, facts, places)):
        advice = f"Add `architectures` to the rule, choose another pool, {KEEP_ADVICE}"
        raise Conflict(f"conflict: once placed {mismatch}", advice, after.route)
    if not places or not (choice.architectures or profile.has_sizes):
        return
    placed = NodeRequirements.of(after)
    verdicts = {nodes.name: judge(placed, nodes) for nodes in places}
    targets = choice.names if choice.pools and choice.mode == REQUIRE else tuple(verdicts)
    if any(verdicts[name].fit is not Fit.BLOCKED for name in targets):
        return
    why = ". ".join(f"{name}: {'; '.join(each.message for each in verdicts[name].deciding)}" for name in targets)
    original = NodeRequirements.of(before)
    if all(verdict.fit is Fit.BLOCKED for verdict in verdicts.values()) and any(
        judge(original, nodes).fit is not Fit.BLOCKED for nodes in places
    ):
        advice = f"Lower its requests, choose another pool, {KEEP_ADVICE}"
        raise Conflict(f"conflict: once placed it would stay Pending. {why}", advice, after.route)
    pod.remarks.append(Finding.warning(f"it does not fit its pool. {why}"))
