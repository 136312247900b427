"""Set a pool's `workloadLabels`, by which Kueue and its like admit a workload."""

from __future__ import annotations

from placer.diagnostics.errors import Conflict
from placer.kube import labels
from placer.kube.paths import get, text_map
from placer.plan.conflicts import KEEP_ADVICE
from placer.plan.draft import PodDraft
from placer.profile.choosing import Choice
from placer.profile.model import REPLACE

_LABELS = ("metadata", "labels")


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
