"""Add the tolerations that pools need, by meaning and not by spelling."""

from __future__ import annotations

from collections.abc import Sequence

from placer.kube.needs import own_tolerations
from placer.kube.sites import TOLERATIONS
from placer.kube.taints import Fit, Toleration, tolerated
from placer.plan.draft import PodDraft
from placer.plan.remarks import Level
from placer.profile.model import Pool


def missing(present: Sequence[Toleration], pools: Sequence[Pool]) -> list[Toleration]:
    """Return the tolerations to add to those that are present."""
    have = list(present)
    for pool in pools:
        for taint in pool.taints:
            if tolerated(taint, have) is not Fit.FITS:
                have.append(taint.toleration(any_value=pool.any_value))
        for wanted in pool.tolerations:
            if not any(each.covers(wanted) for each in have):
                have.append(wanted)
    return have[len(present) :]


def tolerate(pod: PodDraft, pools: Sequence[Pool]) -> None:
    """Let a pod onto the pools."""
    workload = pod.workload
    present = own_tolerations(workload)
    if added := missing(present, pools):
        reason = f"tolerate {', '.join(map(str, added))}"
        pod.draft.extend(pod.writable(TOLERATIONS), [each.data() for each in added], reason)
        if workload.hides_outer_tolerations and not present:
            pod.remark("these tolerations replace any from its runtime or default template", Level.DETAIL)
