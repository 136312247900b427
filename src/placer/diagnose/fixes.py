"""Give each obstacle its own fix."""

from __future__ import annotations

from collections.abc import Sequence

from placer.diagnose import remedies
from placer.diagnose.known import Known, blocking, is_device
from placer.diagnose.model import Advice, Obstacle, Speaker, Standing
from placer.kube import labels
from placer.kube.taints import Taint
from placer.profile.model import Pool
from placer.scheduler.causes import Cause
from placer.yamltext.render import inline

_SURE = "To run on {}, add to the pod spec:"
_UNSURE = "Only if the pod is meant for {}, add to the pod spec:"
_TARGETS = {Speaker.AUTOSCALER: "that group", Speaker.KARPENTER: "that NodePool"}
_BY_TAINT = {
    "node.kubernetes.io/not-ready": f"{remedies.USUAL[Cause.NODE_NOT_READY]} {remedies.NETWORK_NOT_READY}",
    "node.kubernetes.io/disk-pressure": remedies.DISK_FULL,
    "node.cloudprovider.kubernetes.io/uninitialized": remedies.NOT_INITIALISED,
}


def advise(obstacle: Obstacle, standing: Standing, known: Known, *, is_choice: bool = False) -> Advice:
    """Return what to do about an obstacle. `is_choice` says that the pod could be meant for several tainted pools."""
    if obstacle.speaker is Speaker.PLACER:
        return _measured(obstacle, standing, known)
    if obstacle.taint and obstacle.taint.caution:
        return Advice(obstacle=obstacle, standing=standing, fix=_guarded(obstacle, obstacle.taint, standing))
    if obstacle.cause is Cause.TAINT:
        is_sure = standing is Standing.DECIDING and not is_choice
        fix, pools = _toleration(obstacle, _SURE if is_sure else _UNSURE, known)
        # Opening every pool of an autoscaler would start machines in those that belong to others.
        is_opened = is_sure or (standing is Standing.DECIDING and not obstacle.speaker.adds_nodes)
        opened = tuple(pools) if is_opened else ()
        return Advice(obstacle=obstacle, standing=standing, fix=fix, is_placement=True, pools=opened)
    fix = obstacle.remedy or _usual(obstacle)
    is_selector = obstacle.cause is Cause.SELECTOR
    if is_selector and standing is Standing.BESIDE:
        fix = "That is as intended, unless the pod is meant for these too; then widen its selector."
    elif is_selector and (named := [pool for pool in known.pools if pool.labels]):
        lines = (f"  {pool.name}: {labels.spell(dict(pool.labels))}" for pool in named)
        fix = "\n".join([f"{fix} The pools' labels are:", *lines])
    return Advice(obstacle=obstacle, standing=standing, fix=fix, is_placement=is_selector)


def _measured(obstacle: Obstacle, standing: Standing, known: Known) -> Advice:
    """The snapshot has given the exact fix already."""
    pools: list[Pool] = []
    if obstacle.tolerable and standing is Standing.DECIDING:
        tainted = filter(known.could_run, known.with_taint(obstacle.tolerable[0]))
        pools = _safe(list(tainted)) or [_pool_of(obstacle.tolerable, "")]
    return Advice(
        obstacle=obstacle,
        standing=standing,
        fix=obstacle.remedy or (remedies.NOT_KNOWN if obstacle.cause is Cause.OTHER else _usual(obstacle)),
        is_placement=bool(obstacle.tolerable) or obstacle.cause is Cause.SELECTOR,
        pools=tuple(pools),
    )


def _safe(pools: Sequence[Pool]) -> list[Pool]:
    return [pool for pool in pools if not any(each.caution for each in blocking(pool))]


def _pool_of(taints: tuple[Taint, ...], name: str) -> Pool:
    """Return a pool of which only some taints are known."""
    key, value, _ = taints[0]
    return Pool(name=name or (value if value and value != "true" else key.rpartition("/")[2]).lower(), taints=taints)


def _usual(obstacle: Obstacle) -> str:
    is_new = obstacle.speaker.adds_nodes
    if obstacle.cause is Cause.SELECTOR and is_new:
        return remedies.NEW_NODE_LABELS
    if obstacle.cause is Cause.CAPACITY:
        if is_device(obstacle.resource):
            return remedies.NEW_NODE_LACKS_DEVICE if is_new else remedies.DEVICE
        if obstacle.resource.startswith("hugepages-"):
            return remedies.HUGE_PAGES
        if is_new:
            return remedies.NEW_NODE_TOO_SMALL
    return remedies.USUAL[obstacle.cause]


def _guarded(obstacle: Obstacle, taint: Taint, standing: Standing) -> str:
    if taint.is_fargate:
        warning = f"Do not tolerate it: {taint.caution}."
        return f"{warning} {remedies.FARGATE}" if standing is Standing.DECIDING else warning
    warning = f"Do not tolerate it unless you mean to: {taint.caution}."
    if taint.is_transient:
        return f"{_BY_TAINT.get(taint.key) or remedies.USUAL[obstacle.cause]}\n{warning}"
    if standing is not Standing.DECIDING:
        return warning
    if obstacle.nodes == obstacle.total == 1:
        return f"{warning}\n{remedies.ONLY_NODE}\n  kubectl taint nodes --all {taint.key}-"
    return f"{warning}\n{remedies.NO_WORKERS}"


def _snippet(taints: Sequence[Taint]) -> list[str]:
    taints = list(dict.fromkeys(taints))
    cautions = [f"    # Beware of {taint.key}: {taint.caution}." for taint in taints if taint.caution]
    return ["  tolerations:", *cautions, *(f"    - {inline(taint.toleration().data())}" for taint in taints)]


def _toleration(obstacle: Obstacle, opening: str, known: Known) -> tuple[str, list[Pool]]:
    taint = obstacle.taint
    if known.rules_out(taint):
        return remedies.NO_USE, []
    pools = list(filter(known.could_run, known.with_taint(taint)))
    if taint is None:
        fix, safe = _unnamed(pools, opening)
        if known.pools:
            return fix or remedies.PASSING_TAINT, safe
        return remedies.NAME_THE_GROUPS_TAINT if obstacle.speaker.adds_nodes else remedies.NAME_THE_TAINT, []
    lines = []
    target = obstacle.pool or _TARGETS.get(obstacle.speaker, "these nodes")
    if obstacle.speaker is Speaker.AUTOSCALER:
        lines.append(remedies.GROUP_AT_ZERO)
    # The scheduler names only a node's first taint, and never the effect.
    taints = [each for pool in pools for each in blocking(pool) if not _is_never_tolerated(each)] or [taint]
    lines += (opening.format(target), *_snippet(taints))
    return "\n".join(lines), _safe(pools) or [_pool_of((taint,), obstacle.pool)]


def _is_never_tolerated(taint: Taint) -> bool:
    return taint.is_transient or taint.is_fargate


def _unnamed(pools: Sequence[Pool], opening: str) -> tuple[str, list[Pool]]:
    lines, safe = [], []
    for pool in pools:
        if guarded := next((taint for taint in blocking(pool) if taint.caution), None):
            lines.append(f"Not {pool.name}, which has the taint {guarded.key}: {guarded.caution}.")
        else:
            safe.append(pool)
            lines += (opening.format(pool.name), *_snippet(blocking(pool)))
    return "\n".join(lines), safe
