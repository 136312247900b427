"""A node must have what a pod requests, and a pool must be able to supply such a node."""

from __future__ import annotations

import copy
from bisect import bisect_left
from collections.abc import Iterable, Iterator, Sequence
from typing import TYPE_CHECKING

from msgspec.structs import replace

from placer.core.words import count, first_of
from placer.kube import quantities
from placer.kube.paths import get
from placer.kube.pod_info import NodeRequirements
from placer.kube.quantities import as_scheduled, spell
from placer.kube.requests import BY_DEVICE_CLASS, SIDES, amounts, requests
from placer.kube.taints import Fit
from placer.pools.targets import Caveat, NodeGroup, NodeTemplate, PoolTemplates, Target
from placer.scheduler.accelerator_nodes import holds_in_vain, wants_accelerator
from placer.scheduler.framework import NodePlugin, NodeTest, ResourceTest
from placer.scheduler.plugins.node_affinity import selected
from placer.scheduler.reasons import Cause, Cost, Reason

if TYPE_CHECKING:
    from placer.scheduler.cache import SchedulerCache
    from placer.scheduler.cluster_state import PodSet
    from placer.scheduler.cycle_state import CycleState, NearestNode
    from placer.scheduler.fixes import Steps

_FIELD, _PODS = "resources", "pods"
_MEBIBYTE = (1 << 20) * quantities.UNIT
_MORE_PODS = "add nodes, or raise the kubelet's maxPods; smaller requests do not help"
_LARGER_NODES = "add larger nodes"
_FULL = Reason(Cause.CAPACITY, "", cost=Cost.FULL)


class NodeResources(NodePlugin):
    """Compares requests with the size of an empty node, or with what other pods have left of it."""

    depends_on_pods = True
    fields = (_FIELD,)

    def judge(self, pod: NodeRequirements, nodes: Target, template: NodeTemplate | NodeGroup) -> Iterator[Reason]:
        if not isinstance(nodes, PoolTemplates) or not (nodes.caveats or nodes.min_values):
            yield from self._on_template(pod, nodes, template)
            return
        requested = dict(pod.requests)
        is_stopped = any(each.fit is Fit.BLOCKED for each in nodes.caveats)
        hopes = [each for each in nodes.caveats if each.may_help and each.bears_on(requested) and not is_stopped]
        for reason in self._on_template(pod, nodes, template):
            hope = next((each for each in hopes if not reason.is_about_size or each.is_about(reason.key)), None)
            if hope and reason.fit is Fit.BLOCKED:
                yield replace(reason, fit=Fit.UNKNOWN)
                yield from [_of_caveat(replace(hope, fit=Fit.UNKNOWN))] if hope.fit is Fit.FITS else []
            else:
                yield reason
        yield from doubts_about(pod, nodes, suiting(pod, nodes))

    def _on_template(
        self, pod: NodeRequirements, nodes: Target, template: NodeTemplate | NodeGroup
    ) -> Iterator[Reason]:
        if template.allocatable(_PODS) == 0:
            message = "the nodes have room for no pods"
            yield Reason(Cause.TOO_MANY_PODS, message, cost=Cost.NOT_OFFERED, field=_FIELD, key=_PODS, available=0)
        for name, amount in pod.requests:
            if (fit := _fit(name, amount, template)) is not Fit.FITS:
                is_one_of_many = isinstance(nodes, PoolTemplates) and len(nodes.shapes) > 1
                message = _shortage(name, amount, template, is_one_of_many=is_one_of_many)
                cause, cost = _too_small(_most(name, template))
                available = template.allocatable(name)
                yield Reason(cause, message, fit=fit, cost=cost, field=_FIELD, key=name, available=available)
        if isinstance(template, NodeTemplate):
            yield from _supply_reasons(pod, template)

    def fix(self, reasons: Sequence[Reason], nodes: Target, steps: Steps) -> None:
        for reason in reasons:
            if reason.cause is Cause.AUTOSCALER_LIMIT:
                steps.in_cluster(reason.fix or "raise the pool's maxNodes or limits")
            elif reason.cause is Cause.TOO_MANY_PODS:
                steps.in_cluster(_MORE_PODS)
            elif reason.cause is Cause.RESOURCE_NOT_OFFERED:
                steps.in_cluster(_use_other_nodes(reason.key))
            elif reason.available and reason.available >= _least_offered(requests(steps.workload).get(reason.key, 0)):
                _lower(reason.key, _rounded(reason.key, reason.available), steps)
            else:
                steps.in_cluster(_LARGER_NODES)

    def gap(self, pod: NodeRequirements, reason: Reason) -> float:
        amount = dict(pod.requests).get(reason.key)
        return max(0, 1 - (reason.available or 0) / amount) if amount else 0

    def prefilter(self, cycle: CycleState) -> Iterator[NodeTest]:
        return (_Resource(cycle.cache, name, amount) for name, amount in cycle.takes.items())


# An empty node.


def _too_small(most: int | None) -> tuple[Cause, Cost]:
    return (Cause.RESOURCE_NOT_OFFERED, Cost.NOT_OFFERED) if most == 0 else (Cause.CAPACITY, Cost.TOO_SMALL)


def best_template(pod: NodeRequirements, groups: Sequence[tuple[Fit, Sequence[NodeTemplate]]]) -> NodeTemplate:
    """Return a node template that fits the pod, or else the closest. Each group comes with how its labels fit."""
    best, best_rank = groups[0][1][0], None
    for labels_fit, templates in groups:
        for template in templates:
            own = min([_fit(name, amount, template) for name, amount in pod.requests], default=Fit.FITS)
            supplied = min([reason.fit for reason in _supply_reasons(pod, template)], default=Fit.FITS)
            if template.allocatable("pods") == 0:
                own = Fit.BLOCKED
            if min(own, supplied, labels_fit) is Fit.FITS:
                return template
            rank = (min(own, supplied, labels_fit), min(own, supplied), -_shortfall(pod, template), supplied)
            if best_rank is None or rank > best_rank:
                best, best_rank = template, rank
    return best


def _most(name: str, nodes: NodeTemplate | NodeGroup) -> int | None:
    if isinstance(nodes, NodeTemplate) and name in nodes.ceiling:
        return nodes.ceiling[name]
    return nodes.allocatable(name)


def _fit(name: str, amount: int, nodes: NodeTemplate | NodeGroup) -> Fit:
    if name.startswith(BY_DEVICE_CLASS):
        return Fit.FITS
    least = nodes.allocatable(name)
    if least is not None and amount <= as_scheduled(name, least):
        return Fit.FITS
    most = _most(name, nodes)
    return Fit.UNKNOWN if most is None or amount <= as_scheduled(name, most) else Fit.BLOCKED


def _shortfall(pod: NodeRequirements, template: NodeTemplate) -> float:
    """Return the shares of the requests that a template is not sure to have, added up."""
    return sum(max(0, 1 - (template.allocatable(name) or 0) / amount) for name, amount in pod.requests if amount > 0)


def _shortage(name: str, amount: int, nodes: NodeTemplate | NodeGroup, *, is_one_of_many: bool) -> str:
    least, most = nodes.allocatable(name), _most(name, nodes)
    machine = nodes.machine if isinstance(nodes, NodeTemplate) else None
    if least is None:
        if machine and machine.name and not machine.is_listed:
            return f"capacity for {name} is not declared, and placer does not know the type {machine.name}"
        return f"capacity for {name} is not declared"
    asks = f"it requests {name} {spell(amount)}"
    is_presumed = isinstance(nodes, NodeTemplate) and name in nodes.presumed_lacking
    if is_presumed and name not in nodes.capacity and not machine:
        presumed = "placer takes the pool to have none, as only other pools declare it"
        return f"{asks}, and {presumed} (if it has some, add it to the pool's `capacity`)"
    node = machine.name if machine and machine.name else "a node"
    if is_one_of_many:
        node = f"the closest fit, {machine.name}," if machine and machine.name else "the closest fit"
    if most is None:
        sure = f"is sure to have only {spell(least)}" if least else "may have none"
        return f"{asks}, and {node} {sure}; the pool's `capacity` can say how much it has"
    if least != most and amount <= most:
        return f"{asks}, and {node} has between {spell(least)} and {spell(most)} for pods"
    if least != most:
        return f"{asks}, and {node} has at most {spell(most)}"
    return f"{asks}, and {node} has {spell(most) if most else 'none'}"


def _supply_reasons(pod: NodeRequirements, template: NodeTemplate) -> Iterator[Reason]:
    if caveat := template.caveat:
        cause = Cause.AUTOSCALER_LIMIT if caveat.fit is Fit.BLOCKED else Cause.SELECTOR
        yield Reason(cause, caveat.text, caveat.fix, fit=caveat.fit, cost=Cost.POOL_LIMIT, field=_FIELD)
    elif template.untested and pod.requests:
        text = f"placer does not know which instance types meet the pool's requirement on {template.untested[0]}"
        yield Reason(Cause.SELECTOR, text, fit=Fit.UNKNOWN, field=_FIELD, key=template.untested[0])


def _of_caveat(caveat: Caveat) -> Reason:
    return Reason(Cause.OTHER, caveat.text, caveat.fix, fit=caveat.fit, cost=Cost.POOL_LIMIT, field=_FIELD)


def suiting(pod: NodeRequirements, pool: PoolTemplates) -> Iterator[NodeTemplate]:
    """Yield the shapes of a pool that are sure to suit a pod, the smaller ones of each kind first."""
    for _, shapes in selected(pod.constraints, pool):
        for shape in reversed(shapes):
            if not shape.caveat and all(_fit(name, amount, shape) is Fit.FITS for name, amount in pod.requests):
                yield shape


def doubts_about(pod: NodeRequirements, pool: PoolTemplates, choices: Iterable[NodeTemplate]) -> list[Reason]:
    """Return why a pool may add no node for a pod, though it has some shapes that suit it."""
    requested = dict(pod.requests)
    caveats = [each for each in pool.caveats if each.fit is Fit.UNKNOWN and each.bears_on(requested)]
    # Karpenter counts the values that instance types have, and a pod does not narrow a type's zones.
    values: dict[str, set[str | None]] = {key: set() for key in pool.min_values if pool.varies(key)}
    for shape in choices if values else ():
        for key, seen in list(values.items()):
            seen.update(filter(None, shape.values(key) or ()))
            if len(seen) >= pool.min_values[key]:
                del values[key]
        if not values:
            break
    for key, seen in values.items():
        text = (
            f"its minValues asks for {pool.min_values[key]} values of {key} and the pod is sure to leave only "
            f"{len(seen)}, so Karpenter may add no node unless its policy is BestEffort"
        )
        caveats.append(Caveat(Fit.UNKNOWN, text, "lower minValues, or let the pod run on more instance types"))
    return list(map(_of_caveat, caveats))


# A node with pods on it.


class _Resource(ResourceTest):
    """What each pod takes of one resource."""

    def __init__(self, cache: SchedulerCache, name: str, amount: int) -> None:
        super().__init__(name, cache.free(name), amount)
        self._cache = cache

    def sketch(self, node: int) -> Reason:
        has = self._cache.sizes(self.key)[node]
        if self.key == _PODS:
            return Reason(Cause.TOO_MANY_PODS, "", cost=Cost.OTHER_PODS if has else Cost.NOT_OFFERED)
        if has >= self.amount:
            return _FULL
        cause, cost = _too_small(has)
        return Reason(cause, "", cost=cost, field=_FIELD, key=self.key, available=has)

    def shown_on(self, nodes: list[int]) -> tuple[int, int]:
        if self.key == _PODS:
            return super().shown_on(nodes)
        offering = list(filter(self._cache.sizes(self.key).__getitem__, nodes)) or nodes
        return max(offering, key=self.free.__getitem__), len(offering)

    def explain(self, nearest: NearestNode) -> Reason:
        name, has = self.key, self._cache.allocatable(nearest.node, self.key)
        if name == _PODS:
            message = f"{nearest.name} has all {has // quantities.UNIT} pods that it allows{nearest.others}"
            return Reason(Cause.TOO_MANY_PODS, message, _MORE_PODS)
        asks = f"it requests {name} {spell(self.amount)}"
        if not has:
            message = f"{asks}, and none of its nodes offers any"
            return Reason(Cause.RESOURCE_NOT_OFFERED, message, _use_other_nodes(name))
        free = _rounded(name, max(0, self.free[nearest.node]))
        where = nearest.name if nearest.nodes == 1 else f"the best of {nearest.nodes:,} nodes, {nearest.name},"
        message = f"{asks}, and {where} has {spell(free)} free of {spell(_rounded(name, has))}"
        request = self._largest_request(nearest)
        if not request and has < self.amount and nearest.missing == 1:
            request = free
        ways = [_lowering(name, request)] if request >= _least_offered(self.amount) else []
        more = self._more_room(nearest)
        fix = ", or ".join([*_clearing(nearest), *ways, more])
        return Reason(Cause.CAPACITY, message, fix, sized_for=0 if more == _LARGER_NODES else nearest.missing)

    def _more_room(self, nearest: NearestNode) -> str:
        if nearest.cycle.pod_set.is_tied:
            return f"free some {self.key} on the node, or give it a priority class that preempts other pods"
        if not (each := _room_when_empty(nearest.cycle, nearest.node)):
            return _LARGER_NODES
        nodes = count(-(-nearest.missing // each), "node")
        if self._cache.accelerated[nearest.node] and not wants_accelerator(nearest.cycle.pod_set.pod.needs):
            return f"add {nodes} as large as {nearest.name}, without accelerators"
        return f"add {nodes} like {nearest.name}"

    def _largest_request(self, nearest: NearestNode) -> int:
        """Return the most that each pod can ask for if all are to fit; 0 if no modest cut alone does it."""
        cycle, missing = nearest.cycle, nearest.missing
        cache, pod_set = cycle.cache, cycle.pod_set
        is_shared = any(not each.pods.topology.is_per_node for each in cycle.barriers)
        if not cycle.is_plain or is_shared or pod_set.is_tied or any(each.node for each in pod_set.members):
            return 0
        others = copy.copy(cycle)
        others.requests = [each for each in cycle.requests if each is not self]
        free, step, nodes_of = self.free, _step(self.key), dict(cache.nodes_of(pod_set))
        wanted, least = missing + sum(nodes_of.values()), _least_offered(self.amount)
        with cache.trying():
            for node, number in nodes_of.items():
                cache.add(pod_set, node, -number)
            if sum([left // least for left in free if left >= least]) < wanted:
                return 0
            rooms = others.rooms()
            costly = cache.accelerated
            if not (costly[nearest.node] or wants_accelerator(pod_set.pod.needs)):
                rooms = {node: room for node, room in rooms.items() if not costly[node]}
            places = [(free[node], room) for node, room in rooms.items() if free[node] >= step]

        def is_too_much(steps: int) -> bool:
            return sum([min(room, left // (steps * step)) for left, room in places]) < wanted

        most = min(self.amount, max((left for left, _ in places), default=0), step << 40) // step
        return bisect_left(range(1, most + 1), True, key=is_too_much) * step


def _room_when_empty(cycle: CycleState, node: int) -> int:
    """Return how many of the pods a node would take if it had only its DaemonSets' pods."""
    cache = cycle.cache
    daemons = [(each, number) for each, number in cache.pods[node].items() if each.is_tied]
    room = min(
        (cache.allocatable(node, name) - sum(each.takes.get(name, 0) * number for each, number in daemons)) // amount
        for name, amount in cycle.takes.items()
    )
    return max(0, min(room, 1) if any(each.repels_itself for each in cycle.barriers) else room)


# The fixes.


def _clearing(nearest: NearestNode) -> Iterator[str]:
    """Yield the fix that moves pods which use no accelerator out of the way of some that would, if that helps."""
    cycle, cache = nearest.cycle, nearest.cycle.cache
    if not wants_accelerator(cycle.pod_set.pod.needs):
        return
    devices = [each for each in cycle.requests if quantities.is_extended(each.key)]
    gained, nodes, owners = 0, list[str](), dict[str, None]()
    for node in (each for each in cache.index.values() if cache.accelerated[each]):
        if gained >= nearest.missing or cycle.results[node].blockers or any(each.rejects(node) for each in devices):
            continue
        tenants = {each: number for each, number in cache.pods[node].items() if holds_in_vain(each)}
        with cache.trying():
            moved, room = _make_room(cycle, node, tenants, nearest.missing - gained)
        if room:
            gained += room
            nodes.append(cache.nodes[node].name)
            named = map(cache.cluster_state.top_owner, moved)
            owners.update(dict.fromkeys(f"{each.kind} {each.namespace}/{each.name}" for each in named))
    if gained:
        uses = "uses" if len(owners) == 1 else "use"
        part = f" to make room for {gained:,} of the {nearest.missing:,} pods" if gained < nearest.missing else ""
        yield f"move {first_of(list(owners), 3)}, which {uses} no accelerator, off {first_of(nodes, 3)}{part}"


def _make_room(cycle: CycleState, node: int, tenants: dict[PodSet, int], wanted: int) -> tuple[list[PodSet], int]:
    """Take off a node those of some pods that are in the way, and return them with the room that this leaves."""
    for pod_set, number in tenants.items():
        cycle.cache.add(pod_set, node, -number)
    room, moved = 0 if cycle.obstacle(node) else min(wanted, cycle.room(node)), []
    for pod_set in sorted(tenants, key=lambda each: each.takes.get("cpu", 0)) if room else ():
        cycle.cache.add(pod_set, node, tenants[pod_set])
        if cycle.obstacle(node) or cycle.room(node) < room:
            cycle.cache.add(pod_set, node, -tenants[pod_set])
            moved.append(pod_set)
    return moved, room if moved else 0


def _least_offered(amount: int) -> int:
    """Return the lowest request with which a pod may well still work. A cut of more than a third is no fix."""
    return amount - amount // 3


def _step(resource: str) -> int:
    """Return the unit in which people write a resource."""
    if resource == "cpu":
        return quantities.MILLI
    is_bytes = resource in ("memory", "ephemeral-storage") or resource.startswith("hugepages-")
    return _MEBIBYTE if is_bytes else quantities.UNIT


def _rounded(resource: str, amount: int) -> int:
    """Round an amount down to the unit in which people write it."""
    return amount - amount % _step(resource) or amount


def _use_other_nodes(resource: str) -> str:
    plugin = ", and see that its device plugin runs on them" if quantities.is_extended(resource) else ""
    return f"use nodes that have {resource}{plugin}"


def _lowering(resource: str, amount: int) -> str:
    return f"lower its request for {resource} to {spell(amount)}"


def _lower(resource: str, available: int, steps: Steps) -> None:
    """Take what a node lacks off the container that asks for the most."""
    words = _lowering(resource, available)
    excess = requests(steps.workload).get(resource, 0) - available
    asking = [
        ({**amounts(block, "limits"), **amounts(block, "requests")}.get(resource, 0), route)
        for route, block in steps.workload.resource_blocks()
    ]
    amount, route = max(asking, key=lambda each: each[0], default=(0, ()))
    if not 0 < excess < amount:
        steps.by_hand(words)
        return
    for side in SIDES if quantities.is_exclusive(resource) else ("requests",):
        if side == "requests" or get(steps.workload.obj, (*route, side, resource)) is not None:
            steps.put((*route, side, resource), spell(amount - excess), words)
