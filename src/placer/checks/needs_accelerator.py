"""A pod that asks for an accelerator, and is tied to a pool that is not known to have it."""

from __future__ import annotations

from collections.abc import Iterator, Sequence

from placer.checks.fixes import Fix
from placer.checks.model import Problem, Scene, Subject
from placer.diagnostics.errors import FieldError
from placer.kube.accelerators import accelerators
from placer.kube.sites import SELECTOR, Layer
from placer.kube.taints import Fit
from placer.plan import affinity, suitability
from placer.plan.draft import Draft, PodDraft, Unsupported, edits_of
from placer.plan.scheduling import schedule
from placer.profile.accelerators import lacking
from placer.profile.choosing import Choice
from placer.profile.model import REPLACE, REQUIRE, Pool


def check(subject: Subject, scene: Scene) -> Iterator[Problem]:
    """Judge the pools that `apply` would tie it to, or else those that it selects now."""
    workload, placement = subject.workload, subject.placement
    if workload.layer is not Layer.POD or not accelerators(workload):
        return
    is_chosen = bool(placement and placement.is_settled and placement.choice.pools and placement.choice.mode == REQUIRE)
    pools = placement.choice.pools if placement and is_chosen else _selected(subject, scene)
    missing = suitability.missing_accelerators(workload, pools, scene.profile, scene.inventory)
    if not missing or _is_on_their_nodes(missing, pools, scene):
        return
    message, advice = suitability.describe(missing, pools), suitability.advice(missing, pools)
    if placement and is_chosen:
        yield Problem(workload.route, f"{message}, chosen by {placement.choice.source}", advice)
    elif subject.verdicts.fit is not Fit.BLOCKED:
        yield Problem(subject.route_to(SELECTOR), message, advice, fixes=_moves(subject, scene))


def _selected(subject: Subject, scene: Scene) -> list[Pool]:
    """Return the pools that its selector and affinity keep it in; none if it can leave them."""
    alternatives = subject.needs.constraints.alternatives()
    labelled = [pool for pool in scene.profile.pools.values() if pool.labels]
    each_in = [[pool for pool in labelled if affinity.within(term, [pool])] for term in alternatives]
    return [pool for pool in labelled if any(pool in pools for pools in each_in)] if all(each_in) else []


def _is_on_their_nodes(missing: Sequence[str], pools: Sequence[Pool], scene: Scene) -> bool:
    nodes = (node for node in scene.nodes if any(pool.labels.items() <= node.labels.items() for pool in pools))
    return any(all(node.capacity.get(name) for name in missing) for node in nodes)


def _moves(subject: Subject, scene: Scene) -> Iterator[Fix]:
    workload, profile = subject.workload, scene.profile
    for pool in profile.pools.values():
        if pool.labels and not lacking(accelerators(workload), pool, profile, scene.inventory):
            pod = PodDraft(Draft(workload.obj), workload)
            try:
                schedule(pod, Choice(pools=(pool,), on_conflict=REPLACE), profile)
            except (FieldError, Unsupported):
                continue
            steps = "; ".join(dict.fromkeys(change.reason for change in pod.draft.changes))
            yield Fix(f"move it to {pool.name}: {steps}", tuple(edits_of(pod.draft.changes)))
