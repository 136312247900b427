"""Tie a pod to one pool through its nodeSelector."""

from __future__ import annotations

from placer.kube import labels, validation
from placer.kube.needs import Constraints
from placer.kube.paths import as_map
from placer.kube.sites import SELECTOR
from placer.plan.draft import PodDraft, refuse
from placer.profile.model import Pool


def select(pod: PodDraft, pool: Pool, constraints: Constraints) -> None:
    """Add the pool's labels, except those that the pod's constraints imply already."""
    workload = pod.workload
    if present := as_map(workload.field(SELECTOR)):
        # `spot: true` reads like the label "true", but the API server would refuse it.
        own = {key: present[key] for key in pool.labels if key in present}
        refuse(validation.selector_faults(own, workload.field_route(SELECTOR) or ()))
    added = {key: value for key, value in pool.labels.items() if not constraints.implies(key, value)}
    if added:
        pod.draft.update(pod.writable(SELECTOR), added, f"select {labels.spell(added)}")
