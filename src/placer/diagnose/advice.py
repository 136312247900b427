"""Turn what was said of each pod into a diagnosis."""

from __future__ import annotations

import re
from collections.abc import Collection, Hashable, Iterable, Iterator, Mapping, Sequence
from functools import cached_property

from msgspec import Struct
from msgspec.structs import replace

from placer.diagnose import remedies
from placer.diagnose.obstacles import Advice, Diagnosis, History, Obstacle, Relevance, Speaker, state_of
from placer.kube import labels
from placer.kube.taints import Taint
from placer.profile.model import Pool
from placer.scheduler.fixes import toleration_lines
from placer.scheduler.reasons import Cause

_BEFORE_OR_AFTER_NODES = (Cause.KUBELET_REFUSED, Cause.IMAGE_PLATFORM, Cause.QUOTA, Cause.QUEUE, Cause.VOLUME_UNBOUND)
_IN_OWN_POOL = (
    Cause.POD_ANTI_AFFINITY,
    Cause.SPREAD,
    Cause.VOLUME_ZONE,
    Cause.VOLUME_LIMIT,
    Cause.RESOURCE_NOT_OFFERED,
    Cause.DEVICE,
    Cause.CAPACITY,
    Cause.TOO_MANY_PODS,
    Cause.HOST_PORT,
    Cause.POD_AFFINITY,
    Cause.NO_NODES,
    Cause.OTHER,
)
"""With the nearest miss first. Affinity is late: it marks out nodes, and what stops the pod on those matters more."""
_ORDER = {cause: index for index, cause in enumerate((*_BEFORE_OR_AFTER_NODES, *_IN_OWN_POOL))}
_STATES = (Cause.NODE_NOT_READY, Cause.CORDON)
_NEEDS_ONE_NODE = (Cause.VOLUME_ZONE, Cause.POD_ANTI_AFFINITY, Cause.POD_AFFINITY, Cause.SPREAD, Cause.HOST_PORT)
_CANNOT_GROW = (Cause.AUTOSCALER_BACKOFF, Cause.AUTOSCALER_LIMIT)
_ACCELERATOR = re.compile("gpu|nvidia|tpu|neuron|gaudi|accelerator", re.IGNORECASE)
_SURE = "To run on {}, add to the pod spec:"
_UNSURE = "Only if the pod is meant for {}, add to the pod spec:"
_TARGETS = {Speaker.AUTOSCALER: "that group", Speaker.KARPENTER: "that NodePool"}
_BY_TAINT = {
    "node.kubernetes.io/not-ready": f"{remedies.USUAL[Cause.NODE_NOT_READY]} {remedies.NETWORK_NOT_READY}",
    "node.kubernetes.io/disk-pressure": remedies.DISK_FULL,
    "node.cloudprovider.kubernetes.io/uninitialized": remedies.NOT_INITIALISED,
}
_SILENCE = Obstacle(
    cause=Cause.OTHER, speaker=Speaker.PLACER, text="it is Pending, and nothing here says why", remedy=remedies.SILENT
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


# What `--nodes` or a profile tells of the cluster, as it bears on one pod.


def is_device(resource: str) -> bool:
    """Whether a resource is one that a plugin must offer, as a GPU is."""
    return "/" in resource


def blocking(pool: Pool) -> list[Taint]:
    """Return the taints that keep pods off a pool."""
    return [taint for taint in pool.taints if taint.blocks]


def devices_of(pool: Pool) -> set[str]:
    """Return the devices that a pool is declared to offer."""
    return {name for shape in pool.supply.capacities for name, amount in shape.items() if amount and is_device(name)}


class Known(Struct, frozen=True, kw_only=True, dict=True):
    """The pools, and what the pod is known to ask of them."""

    pools: Sequence[Pool]
    selector: Mapping[str, str]
    devices: frozenset[str]
    shuns_accelerators: bool = False
    """Whether its spec shows that it asks for none, and selects no nodes."""

    @cached_property
    def _declared(self) -> set[str]:
        """A profile need not list devices, so one counts as missing from a pool only if another declares it."""
        return {device for device in self.devices if any(device in devices_of(pool) for pool in self.pools)}

    def could_run(self, pool: Pool) -> bool:
        """Whether a pool is in use, and nothing but taints is known to keep the pod off it."""
        for key, value in self.selector.items():
            values = (pool.labels[key],) if key in pool.labels else pool.other_labels.get(key)
            if values and value not in values:
                return False
        return not pool.is_retired and (not pool.supply.capacities or self._declared <= devices_of(pool))

    def with_taint(self, taint: Taint | None) -> list[Pool]:
        """Return the pools that have a taint, or any taint if it was not named."""
        if taint is None:
            return list(filter(blocking, self.pools))
        return [
            pool
            for pool in self.pools
            if any(
                each.key == taint.key and (None in (each.value, taint.value) or each.value == taint.value)
                for each in pool.taints
            )
        ]

    def rules_out(self, taint: Taint | None) -> bool:
        """Whether tolerating a taint is known not to help."""
        pools = self.with_taint(taint)
        return bool(pools) and not any(map(self.could_run, pools))


# Tell the causes that decide from those that only count the pools a pod was never meant for. Every program stops at the
# first test that a node fails, and taints and labels are tested first. So a node that failed any other test is one that
# the pod was meant for, and what stopped it there is what matters.


def deciding(obstacles: Sequence[Obstacle], known: Known, *, is_scaling_up: bool) -> list[Obstacle]:
    """Return the obstacles that decide, with the one to mend first at the front."""
    live = [each for each in obstacles if not each.speaker.adds_nodes]
    future = [each for each in obstacles if each.speaker.adds_nodes]
    measured = [each for each in live if each.speaker is Speaker.PLACER]
    if measured and measured[0].cause is not Cause.OTHER:
        # A pool that cannot grow matters only together with what the pod lacks on its nodes.
        lacking = [each for each in measured if each.cause not in _CANNOT_GROW]
        first = [*_having(live, (Cause.QUEUE,)), *_having(measured, _CANNOT_GROW), *lacking[:1]]
    else:
        first = _among([each for each in live if each not in measured] or live, known)
    if any(each.cause in _BEFORE_OR_AFTER_NODES for each in first):
        chosen = first
    elif is_scaling_up:
        # The pod suits the pool that is growing, so the tainted ones are not its own.
        chosen = [*_having(future, _CANNOT_GROW), *(each for each in first if each.cause is not Cause.TAINT)]
    else:
        chosen = _with_new_nodes(first, live, future, known)
    # A gang that is not ready follows from whatever stops one of its members.
    return list(dict.fromkeys([*chosen, *_having(obstacles, (Cause.GANG,))])) or list(obstacles[:1])


def _having(obstacles: Sequence[Obstacle], causes: Sequence[Cause]) -> list[Obstacle]:
    return [each for each in obstacles if each.cause in causes]


def _own(obstacles: Sequence[Obstacle]) -> list[Obstacle]:
    """Return what stopped the pod once it had passed the taints and labels."""
    own = [each for each in obstacles if each.cause in _ORDER or each.in_own_pool]
    return sorted(own, key=lambda each: _ORDER.get(each.cause, _ORDER[Cause.CAPACITY]))


def _tolerable(obstacles: Sequence[Obstacle], known: Known) -> list[Obstacle]:
    taints = _having(obstacles, (Cause.TAINT,))
    found = [each for each in taints if not (each.taint and each.taint.caution) and not known.rules_out(each.taint)]
    plain = [each for each in found if not _on_accelerators(each)]
    return plain if plain and known.shuns_accelerators else found


def _on_accelerators(obstacle: Obstacle) -> bool:
    return bool(obstacle.taint and _ACCELERATOR.search(f"{obstacle.taint} {obstacle.pool}"))


def _guarding_devices(taints: Sequence[Obstacle], known: Known) -> list[Obstacle]:
    """Return the taints of the pools with the device that the pod found on no node that it may use."""
    if not known.devices or not taints:
        return []
    offering = [pool for pool in known.pools if known.devices <= devices_of(pool) and known.could_run(pool)]
    if offering:
        closed = [pool for each in taints for pool in known.with_taint(each.taint)]
        if any(not blocking(pool) or pool not in closed for pool in offering):
            return []
        return [each for each in taints if any(pool in offering for pool in known.with_taint(each.taint))]
    wants_accelerator = any(map(_ACCELERATOR.search, known.devices))
    return [
        each
        for each in taints
        if (each.taint and each.taint.key in known.devices) or (wants_accelerator and _on_accelerators(each))
    ]


def _among(obstacles: Sequence[Obstacle], known: Known) -> list[Obstacle]:
    """Choose among the reasons for one set of nodes."""
    own = _own(obstacles)
    if not own:
        return _at_the_door(obstacles, known)
    # Some releases give several reasons for one node, and then every node may have failed the first tests too.
    turned_away = _having(obstacles, (Cause.TAINT, Cause.SELECTOR))
    if any(0 < each.total <= _nodes(turned_away) for each in turned_away):
        return [*_at_the_door(obstacles, known), *own]
    # The one node that would do may be the one that is down.
    states = _having(obstacles, _STATES) if _having(own, _NEEDS_ONE_NODE) else []
    return [*_guarding_devices(_tolerable(obstacles, known), known), *own, *states]


def _nodes(obstacles: Sequence[Obstacle]) -> int:
    return sum(each.nodes for each in obstacles)


def _at_the_door(obstacles: Sequence[Obstacle], known: Known) -> list[Obstacle]:
    """Choose among taints, selectors and the states of nodes, which are tested first."""
    states, taints = _having(obstacles, _STATES), _tolerable(obstacles, known)
    selectors = _having(obstacles, (Cause.SELECTOR,))
    if known.selector and any(known.with_taint(each.taint) for each in taints) and not states:
        # The selector names a tainted pool, so it is right to rule out the rest.
        return taints
    # A few nodes are always coming or going in a large cluster; where they are most, they are the pod's pool.
    if _nodes(states) < _nodes(taints):
        chosen = [*taints, *states, *selectors] if selectors else [*states, *taints]
    else:
        chosen = [*states, *(taints if selectors or not states else ()), *selectors]
    return chosen or _having(obstacles, (Cause.TAINT,))


def _with_new_nodes(
    first: list[Obstacle], live: Sequence[Obstacle], future: Sequence[Obstacle], known: Known
) -> list[Obstacle]:
    """Weigh what the autoscaler said against `first`, which decides on the nodes that exist."""
    taints = _tolerable(future, known)
    stuck = sorted(_having(future, _CANNOT_GROW), key=lambda each: _CANNOT_GROW.index(each.cause))
    # An autoscaler that gives no reason says nothing against the scheduler's.
    own = [each for each in _own(future) if each.cause is not Cause.OTHER]
    if not live:
        return [*_guarding_devices(taints, known), *stuck, *own] or _among(future, known)
    reached = _own(live)
    guarding = _guarding_devices(_tolerable(first, known), known)
    others = [each for each in first if each.cause is not Cause.TAINT or each in guarding]
    if devices := _guarding_devices(taints, known):
        return [*devices, *others]
    # cluster-autoscaler passes over a full group before it tests the pod, so that group may be a stranger's.
    if stuck and (reached or _having(stuck, (Cause.AUTOSCALER_BACKOFF,))):
        return [*stuck, *others]
    # Karpenter's reason for a pool that the pod may use says more than the state of the nodes that exist.
    if own and (not reached or any(each.speaker is Speaker.KARPENTER for each in own)):
        return [*own, *(others if reached else ())]
    live_keys = {each.taint.key for each in live if each.taint}
    at_zero = [each for each in taints if each.taint and each.taint.key not in live_keys]
    if not reached:
        return [*at_zero, *(first if _tolerable(first, known) or not at_zero else others), *stuck]
    # A pod that its own nodes cannot hold may be meant for a pool at zero, if just one could take it.
    fitting = [each for each in at_zero if not _on_accelerators(each)]
    is_short = all(each.cause in (Cause.CAPACITY, Cause.RESOURCE_NOT_OFFERED, Cause.NO_NODES) for each in reached)
    is_one_pool = len({each.pool or each.taint for each in fitting}) == 1
    if not (is_short and is_one_pool):
        return first
    return [*fitting, *first] if known.devices else [*first, *fitting]


def advise(obstacle: Obstacle, standing: Relevance, known: Known, *, is_choice: bool = False) -> Advice:
    """Return what to do about an obstacle. `is_choice` says that the pod could be meant for several tainted pools."""
    if obstacle.speaker is Speaker.PLACER:
        return _measured(obstacle, standing, known)
    if obstacle.taint and obstacle.taint.caution:
        return Advice(obstacle=obstacle, standing=standing, fix=_guarded(obstacle, obstacle.taint, standing))
    if standing is not Relevance.DECIDING and _on_accelerators(obstacle) and not known.devices:
        return Advice(obstacle=obstacle, standing=standing, fix=remedies.ACCELERATOR_NODES)
    if obstacle.cause is Cause.TAINT:
        is_sure = standing is Relevance.DECIDING and not is_choice
        fix, pools = _toleration(obstacle, _SURE if is_sure else _UNSURE, known)
        # Opening every pool of an autoscaler would start machines in those that belong to others.
        is_opened = is_sure or (standing is Relevance.DECIDING and not obstacle.speaker.adds_nodes)
        opened = tuple(pools) if is_opened else ()
        return Advice(obstacle=obstacle, standing=standing, fix=fix, is_placement=True, pools=opened)
    fix = obstacle.remedy or _usual(obstacle)
    is_selector = obstacle.cause is Cause.SELECTOR
    if is_selector and standing is Relevance.BESIDE:
        fix = "That is as intended, unless the pod is meant for these too; then widen its selector."
    elif is_selector and (named := [pool for pool in known.pools if pool.labels]):
        lines = (f"  {pool.name}: {labels.spell(dict(pool.labels))}" for pool in named)
        fix = "\n".join([f"{fix} The pools' labels are:", *lines])
    return Advice(obstacle=obstacle, standing=standing, fix=fix, is_placement=is_selector)


def _measured(obstacle: Obstacle, standing: Relevance, known: Known) -> Advice:
    """The snapshot has given the exact fix already."""
    pools: list[Pool] = []
    if obstacle.tolerable and standing is Relevance.DECIDING:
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


def _guarded(obstacle: Obstacle, taint: Taint, standing: Relevance) -> str:
    if taint.is_fargate:
        warning = f"Do not tolerate it: {taint.caution}."
        return f"{warning} {remedies.FARGATE}" if standing is Relevance.DECIDING else warning
    warning = f"Do not tolerate it unless you mean to: {taint.caution}."
    if taint.is_transient:
        return f"{_BY_TAINT.get(taint.key) or remedies.USUAL[obstacle.cause]}\n{warning}"
    if standing is not Relevance.DECIDING:
        return warning
    if obstacle.nodes == obstacle.total == 1:
        return f"{warning}\n{remedies.ONLY_NODE}\n  kubectl taint nodes --all {taint.key}-"
    return f"{warning}\n{remedies.NO_WORKERS}"


def _snippet(taints: Sequence[Taint]) -> list[str]:
    return ["  tolerations:", *(f"    {line}" for line in toleration_lines(taints))]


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
    taints = [each for pool in pools for each in blocking(pool) if not (each.is_transient or each.is_fargate)]
    lines += (opening.format(target), *_snippet(taints or [taint]))
    return "\n".join(lines), _safe(pools) or [_pool_of((taint,), obstacle.pool)]


def _unnamed(pools: Sequence[Pool], opening: str) -> tuple[str, list[Pool]]:
    lines, safe = [], []
    for pool in pools:
        if guarded := next((taint for taint in blocking(pool) if taint.caution), None):
            lines.append(f"Not {pool.name}, which has the taint {guarded.key}: {guarded.caution}.")
        else:
            safe.append(pool)
            lines += (opening.format(pool.name), *_snippet(blocking(pool)))
    return "\n".join(lines), safe


def diagnose(pods: Sequence[History], pools: Sequence[Pool], offered: Collection[str] | None = None) -> list[Diagnosis]:
    """Diagnose each pod, and group the alike. `offered` holds every resource that some node has, if that is known."""
    found = [(each, _diagnosis(each, pools, offered)) for each in pods]
    # Pods that were scheduled at once are worth a line only when there are no others.
    troubled = [
        diagnosis
        for history, diagnosis in found
        if diagnosis.advice or not diagnosis.nodes or any(each.obstacles for each in history.statements)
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


def _diagnosis(history: History, pools: Sequence[Pool], offered: Collection[str] | None) -> Diagnosis:
    state = state_of(history)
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
    shuns = history.asks_for_accelerator is False and not history.selector
    known = Known(pools=pools, selector=history.selector, devices=devices, shuns_accelerators=shuns)
    first = deciding(current, known, is_scaling_up=state.is_scaling_up)
    chosen = set(first)
    leading = [advise(each, Relevance.DECIDING, known) for each in first]
    is_choice = len({pool.name for each in leading for pool in each.pools}) > 1
    if is_choice:
        leading = [advise(each, Relevance.DECIDING, known, is_choice=True) for each in first]
    advice = (
        *leading,
        *(advise(each, Relevance.BESIDE, known) for each in current if each not in chosen),
        *(advise(each, Relevance.EARLIER, known) for each in earlier),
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
    if any(each.standing is Relevance.DECIDING and each.obstacle.cause in _MENDED_IN_TEMPLATE for each in advice):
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
