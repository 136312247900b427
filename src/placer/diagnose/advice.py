"""Say what to do about each cause of a FailedScheduling."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from typing import NamedTuple

from placer.checks import fixes
from placer.diagnose import events
from placer.diagnose.events import Cause, Count
from placer.kube import labels
from placer.kube.taints import Taint
from placer.profile.model import Pool

NAME_THE_TAINT = (
    "This Kubernetes does not name the taint. To find it, run\n"
    "  kubectl get nodes -o json > nodes.json\n"
    "and then diagnose again with --nodes nodes.json."
)
_ADVICE = {
    events.RESOURCE: "No such node has that much free. Lower the request, free some room, or add larger nodes.",
    events.CORDON: "Run `kubectl uncordon` on them once their maintenance is over.",
    events.VOLUME: "This is about storage. See `kubectl describe pvc`, and check the StorageClass and its zone.",
    events.NO_NODES: "The cluster has no nodes. Check `kubectl get nodes` and the autoscaler.",
    events.OTHER: "This is not about taints or node labels, so placer cannot judge it.",
}


class Advice(NamedTuple):
    """A cause, and what to do. Indented lines of `fix` are to paste."""

    cause: Cause
    extent: Count
    is_placement: bool
    fix: str
    pools: Sequence[Pool] = ()
    """The pools that the fix would open."""


def diagnose(causes: Mapping[Cause, Count], pools: Sequence[Pool]) -> list[Advice]:
    """Advise on each cause. `pools` is what is known of the cluster, if anything."""
    advice = []
    for cause, count in causes.items():
        if cause.taint:
            advice.append(_named_taint(cause, cause.taint, count, pools))
        elif cause.kind == events.TAINT:
            advice.append(_unnamed_taint(cause, count, pools))
        elif cause.kind == events.SELECTOR:
            known = [f"  {pool.name}: {labels.spell(dict(pool.labels))}" for pool in pools if pool.labels]
            lines = ["That is as intended if they are not the pod's pool. If they are, mend its selector;"]
            lines.append("the pools' labels are:" if known else "`placer check --nodes` names the label at fault.")
            advice.append(Advice(cause, count, True, "\n".join(lines + known)))
        else:
            advice.append(Advice(cause, count, False, _ADVICE[cause.kind]))
    return advice


def _snippet(taints: Sequence[Taint]) -> list[str]:
    return ["  tolerations:", *(f"    {line}" for line in fixes.cautions(taints) + fixes.tolerations_yaml(taints))]


def _blocking(pool: Pool) -> list[Taint]:
    return [taint for taint in pool.taints if taint.blocks]


def _named_taint(cause: Cause, taint: Taint, count: Count, pools: Sequence[Pool]) -> Advice:
    if taint.caution:
        return Advice(cause, count, False, f"Do not tolerate it unless you mean to: {taint.caution}.")
    known = [
        pool
        for pool in pools
        if any(each.key == taint.key and each.value in (None, taint.value) for each in pool.taints)
    ]
    # The scheduler names only a node's first taint, and never the effect.
    taints = [each for pool in known for each in _blocking(pool)] or [taint]
    name = (taint.value if taint.value and taint.value != "true" else taint.key.rpartition("/")[2]).lower()
    lines = ["To run on these nodes, add to the pod spec:", *_snippet(taints)]
    return Advice(cause, count, True, "\n".join(lines), known or [Pool(name, taints=(taint,))])


def _unnamed_taint(cause: Cause, count: Count, pools: Sequence[Pool]) -> Advice:
    lines, safe = [], []
    for pool in filter(_blocking, pools):
        if guarded := next((taint for taint in _blocking(pool) if taint.caution), None):
            lines.append(f"Not {pool.name}, unless you mean to tolerate {guarded.key}: {guarded.caution}.")
        else:
            safe.append(pool)
            lines += (f"To run on {pool.name}, add to the pod spec:", *_snippet(_blocking(pool)))
    if pools and not lines:
        lines.append("No known pool has a lasting taint, so it is a passing one or the pools are out of date.")
        lines.append("See: kubectl get nodes -o custom-columns=NAME:.metadata.name,TAINTS:.spec.taints")
    return Advice(cause, count, True, "\n".join(lines) or NAME_THE_TAINT, safe)


def pools_to_open(advice: Sequence[Advice]) -> list[Pool]:
    """Return the pools of all the fixes, under distinct names."""
    pools: dict[str, Pool] = {}
    for pool in (pool for each in advice for pool in each.pools):
        if pool not in pools.values():
            name = pool.name if pool.name not in pools else f"{pool.name}-{len(pools) + 1}"
            pools[name] = pool
    return [pool._replace(name=name) for name, pool in pools.items()]
