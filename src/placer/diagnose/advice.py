"""Turn what was said of each pod into a diagnosis."""

from __future__ import annotations

import re
from collections.abc import Collection, Hashable, Iterable, Iterator, Sequence
from dataclasses import replace

from placer.diagnose import histories, remedies
from placer.diagnose.deciding import deciding
from placer.diagnose.fixes import advise
from placer.diagnose.known import Known, is_device
from placer.diagnose.model import Advice, Diagnosis, History, Obstacle, Speaker, Standing
from placer.profile.model import Pool
from placer.scheduler.causes import Cause

_SILENCE = Obstacle(
    cause=Cause.OTHER,
    speaker=Speaker.PLACER,
    text="it is Pending, and nothing here says why",
    remedy=remedies.SILENT,
)
_MENDED_IN_TEMPLATE = (
    Cause.TAINT,
    Cause.SELECTOR,
    Cause.CAPACITY,
    Cause.RESOURCE_NOT_OFFERED,
    Cause.POD_AFFINITY,
    Cause.POD_ANTI_AFFINITY,
    Cause.SPREAD,
    Cause.HOST_PORT,
    Cause.IMAGE_PLATFORM,
)


def diagnose(pods: Sequence[History], pools: Sequence[Pool], offered: Collection[str] | None = None) -> list[Diagnosis]:
    """Diagnose each pod, and group the alike. `offered` holds every resource that some node has, if that is known."""
    found = [(each, _diagnosis(each, pools, offered)) for each in pods]
    # Pods that were scheduled at once are worth a line only when there are no others.
    troubled = [
        diagnosis for history, diagnosis in found if diagnosis.advice or not diagnosis.nodes or _has_failed(history)
    ]
    return grouped(troubled or (diagnosis for _, diagnosis in found))


def grouped(diagnoses: Iterable[Diagnosis]) -> list[Diagnosis]:
    """Merge the diagnoses that say the same. Those with advice come first."""
    groups: dict[Hashable, list[Diagnosis]] = {}
    for each in diagnoses:
        said = tuple(
            (one.obstacle, one.obstacle.nodes, one.obstacle.total, one.standing, one.fix) for one in each.advice
        )
        groups.setdefault((said, each.notes), []).append(each)
    merged = [
        replace(
            alike[0],
            pods=tuple(dict.fromkeys(pod for each in alike for pod in each.pods)),
            nodes={pod: node for each in alike for pod, node in each.nodes.items()},
        )
        for alike in groups.values()
    ]
    return sorted(merged, key=lambda each: not each.advice)


def _has_failed(history: History) -> bool:
    return any(each.obstacles for each in history.statements)


def _diagnosis(history: History, pools: Sequence[Pool], offered: Collection[str] | None) -> Diagnosis:
    state = histories.state(history)
    nodes = {history.pod: state.node} if state.node is not None else {}
    current = [_against(each, offered) for each in state.current]
    earlier = state.earlier
    if history.measured:
        current, earlier = _with_measured(current, history.measured), []
    if not current and (nodes or state.is_scaling_up):
        note = remedies.SCHEDULED if nodes else remedies.SCALING_UP
        return Diagnosis(pods=(history.pod,), notes=(note,), nodes=nodes)
    current = current or [_SILENCE]
    devices = frozenset(each.resource for each in current if is_device(each.resource))
    known = Known(pools=pools, selector=history.selector, devices=devices)
    first = deciding(current, known, is_scaling_up=state.is_scaling_up)
    chosen = set(first)
    leading = [advise(each, Standing.DECIDING, known) for each in first]
    is_choice = len({pool.name for each in leading for pool in each.pools}) > 1
    if is_choice:
        leading = [advise(each, Standing.DECIDING, known, is_choice=True) for each in first]
    advice = (
        *leading,
        *(advise(each, Standing.BESIDE, known) for each in current if each not in chosen),
        *(advise(each, Standing.EARLIER, known) for each in earlier),
    )
    notes = [remedies.SCALING_UP] if state.is_scaling_up else []
    if history.measured == () and any(each.speaker is Speaker.SCHEDULER for each in current):
        notes.append(remedies.FITS_NOW)
    if is_choice:
        notes.append(remedies.CHOOSE_A_POOL)
    notes += (*_uncounted(state.current if history.measured is None else ()), *_replacement(history, advice))
    return Diagnosis(pods=(history.pod,), advice=advice, notes=tuple(notes), nodes=nodes)


def _with_measured(said: Sequence[Obstacle], measured: Sequence[Obstacle]) -> list[Obstacle]:
    """Put exact reasons in place of the scheduler's, unless the snapshot cannot tell what decides."""
    is_sure = measured[0].cause is not Cause.OTHER
    covered = {Cause.TAINT, Cause.SELECTOR, *(each.cause for each in measured)} if is_sure else set()
    if Cause.RESOURCE_NOT_OFFERED in covered:
        covered.add(Cause.CAPACITY)
    return [*measured, *(each for each in said if each.speaker is not Speaker.SCHEDULER or each.cause not in covered)]


def _against(obstacle: Obstacle, offered: Collection[str] | None) -> Obstacle:
    """Tell a device that is all in use from one that no node has."""
    resource = obstacle.resource
    if offered is None or obstacle.speaker.adds_nodes or not is_device(resource) or resource in offered:
        return obstacle
    return replace(obstacle, cause=Cause.RESOURCE_NOT_OFFERED, text=f"no node offers {resource} at all")


def _uncounted(obstacles: Sequence[Obstacle]) -> Iterator[str]:
    listed = [each for each in obstacles if each.speaker is Speaker.SCHEDULER]
    total, counted = max((each.total for each in listed), default=0), sum(each.nodes for each in listed)
    if counted < total and all(each.nodes for each in listed):
        yield (
            f"The message accounts for only {counted:,} of {total:,} nodes. Either it was cut short, or the pod is "
            "tied to certain nodes, as a DaemonSet's is."
        )


def _replacement(history: History, advice: Sequence[Advice]) -> Iterator[str]:
    """Warn where a mended template would not reach the pod."""
    if any(each.standing is Standing.DECIDING and each.obstacle.cause in _MENDED_IN_TEMPLATE for each in advice):
        if history.owner_kind == "StatefulSet":
            yield remedies.STATEFUL_SET
        elif not history.owner_kind and re.search(r"-\d{1,3}$", history.pod.name):
            yield remedies.PERHAPS_STATEFUL_SET


def pools_to_open(diagnoses: Sequence[Diagnosis]) -> list[Pool]:
    """Return the pools of the deciding fixes, under distinct names."""
    pools: dict[str, Pool] = {}
    seen: set[Hashable] = set()
    for advice in (each for diagnosis in diagnoses for each in diagnosis.advice):
        for pool in advice.pools:
            if (pool.name, pool.taints) in seen:
                continue
            seen.add((pool.name, pool.taints))
            if pool.name == advice.obstacle.pool and pool.name in pools:
                # Karpenter names each of a NodePool's taints on its own.
                pools[pool.name] = _with_taints(pools[pool.name], pool)
            else:
                name = pool.name
                while name in pools:
                    name = f"{name}-{len(pools) + 1}"
                pools[name] = replace(pool, name=name)
    return list(pools.values())


def _with_taints(pool: Pool, other: Pool) -> Pool:
    taints = {(each.key, each.effect): each for each in (*other.taints, *pool.taints)}
    return replace(pool, taints=tuple(sorted(taints.values(), key=str)))
