"""Say where an edit strands a helper pod, or erases something that placer cannot carry over."""

from __future__ import annotations

from dataclasses import replace

from placer.kube import hazards
from placer.kube.affinity import read_terms
from placer.kube.needs import Constraints
from placer.kube.sites import AFFINITY
from placer.kube.workloads import Workload
from placer.plan import conflicts
from placer.plan.draft import PodDraft
from placer.plan.remarks import Level
from placer.profile.choosing import Choice
from placer.profile.model import REQUIRE, Profile


def warn(pod: PodDraft, before: Workload, choice: Choice, profile: Profile) -> None:
    """Remark on each harm. `before` is the workload as it was found."""
    if before.runtime:
        _check_runtime(pod, before, choice, profile)
    for hazard in hazards.of_edit(before, pod.workload):
        pod.remark(hazard.text, Level.SHORTFALL if hazard.is_likely else Level.WARNING)


def _check_runtime(pod: PodDraft, before: Workload, choice: Choice, profile: Profile) -> None:
    after = replace(pod.workload, runtime=before.runtime)
    name = before.runtime.workload.identity if before.runtime else ""
    if (
        choice.pools
        and choice.mode == REQUIRE
        and not conflicts.open_pools(Constraints.of(after), choice.pools, profile)
    ):
        text = f"it also gets the nodeSelector and affinity of {name}, which rule out {' and '.join(choice.names)}"
        pod.remark(f"{text}; take those off the runtime, or give it the same pool", Level.SHORTFALL)
    inherited = read_terms(before.inherited(AFFINITY))
    if inherited and read_terms(before.field(AFFINITY)) == inherited != read_terms(after.field(AFFINITY)):
        text = f"its node affinity now replaces that of {name}; copy what it still needs from there"
        pod.remark(text, Level.SHORTFALL)
