"""Carry out one choice on one pod."""

from __future__ import annotations

from placer.diagnostics.errors import Conflict
from placer.kube.needs import Needs
from placer.kube.sites import Layer
from placer.kube.taints import Fit
from placer.kube.workloads import Workload
from placer.plan import queue, resources
from placer.plan.conflicts import KEEP_ADVICE
from placer.plan.draft import PodDraft
from placer.plan.precedents import Precedents
from placer.plan.remarks import Level
from placer.profile.choosing import Choice
from placer.profile.model import REQUIRE, Profile
from placer.scheduler import platforms
from placer.scheduler.filters import judge
from placer.scheduler.platforms import ImageFacts


def place(pod: PodDraft, choice: Choice, profile: Profile, facts: ImageFacts, precedents: Precedents) -> None:
    """Make the changes, or raise `Conflict` or `Unsupported` with some of them made."""
    before = pod.workload
    pools = precedents.schedule(pod, choice, profile)
    if choice.mode == REQUIRE:
        resources.size(pod, choice)
        queue.label(pod, choice)
    if choice.architectures and (before.layer is not Layer.OVERRIDE or before.knows_its_images):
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
    placed = Needs.of(after)
    verdicts = {nodes.name: judge(placed, nodes) for nodes in places}
    targets = choice.names if choice.pools and choice.mode == REQUIRE else tuple(verdicts)
    if any(verdicts[name].fit is not Fit.BLOCKED for name in targets):
        return
    why = ". ".join(f"{name}: {'; '.join(each.text for each in verdicts[name].deciding)}" for name in targets)
    original = Needs.of(before)
    if all(verdict.fit is Fit.BLOCKED for verdict in verdicts.values()) and any(
        judge(original, nodes).fit is not Fit.BLOCKED for nodes in places
    ):
        advice = f"Lower its requests, choose another pool, {KEEP_ADVICE}"
        raise Conflict(f"conflict: once placed it would stay Pending. {why}", advice, after.route)
    pod.remark(f"it does not fit its pool. {why}", Level.WARNING)
