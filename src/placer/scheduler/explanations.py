"""Say why a pod fits on no node: the deciding obstacle first, with the exact thing in the way."""

from __future__ import annotations

from collections.abc import Callable

from msgspec import Struct
from msgspec.structs import replace

from placer.core.words import count
from placer.kube import quantities
from placer.kube.labels import HOSTNAME
from placer.scheduler import filters, fixes
from placer.scheduler.cache import EACH_NODE, Count
from placer.scheduler.causes import Cause
from placer.scheduler.claims import Claim
from placer.scheduler.cycle_state import CycleState, Rejection, Skew, clashing_port
from placer.scheduler.node_fit import NodeFilter
from placer.scheduler.results import Reason

_MOST_REASONS = 3
# How far each obstacle puts a node from being one that the pod was meant for.
_DISTANCES = {Cause.CORDON: 5, Cause.NODE_NOT_READY: 5, Cause.TAINT: 12, Cause.SELECTOR: 30, Cause.VOLUME_ZONE: 8}
_FULL, _FROM_OTHER_PODS, _TOO_SMALL, _NOT_OFFERED, _GUARDED = 1, 2, 6, 20, 25


class NearestNode(Struct, frozen=True):
    """An obstacle, the node that it is shown on, and how many of the pod's nodes it closes."""

    rules: CycleState
    obstacle: Rejection
    node: int
    nodes: int
    missing: int
    """How many pods lack a node."""

    @property
    def name(self) -> str:
        """The node's name."""
        return self.rules.state.nodes[self.node].name

    @property
    def others(self) -> str:
        """Words for the other nodes that the obstacle closes."""
        return f" (likewise on {count(self.nodes - 1, 'more node')})" if self.nodes > 1 else ""

    def holder(self, pods: Count) -> str:
        """Name a pod that is counted in the node's domain."""
        state = self.rules.state
        for pod_set in pods.pod_sets:
            for node in state.nodes_of(pod_set):
                if pods.domains[node] == pods.domains[self.node]:
                    if member := next((each for each in pod_set.members if each.node == state.nodes[node].name), None):
                        return f"pod {pod_set.owner.namespace}/{member.name}"
                    owner = state.cluster_state.top_owner(pod_set)
                    return "another of its pods" if owner == self.rules.pod_set.owner else f"a pod of {owner}"
        return "another pod"


def explain(rules: CycleState, missing: int, only: int | None = None) -> list[Reason]:
    """Return why some pods fit nowhere, or not on the one node that will do. Empty if one would fit."""
    nodes = range(len(rules.state.nodes)) if only is None else [only]
    if problems := [claim.problem for claim in rules.claims if claim.problem]:
        return problems[:_MOST_REASONS]
    if not nodes:
        return [Reason(Cause.NO_NODES, "there are no nodes", "add nodes, or let a pool add them")]
    found = {node: list(rules.obstacles(node)) for node in nodes}
    if not all(found.values()):
        return []
    distances = {node: sum(_distance(rules, each, node) for each in own) for node, own in found.items()}
    ranked = sorted(found, key=distances.__getitem__)
    # Taints and selectors usually count other pools, which the pod was never meant for.
    standing = rules.standings[ranked[0]].blockers
    peers = [node for node in ranked if rules.standings[node].blockers == standing]
    closed: dict[Rejection, list[int]] = {}
    for node in peers:
        for each in found[node]:
            closed.setdefault(each, []).append(node)
    nearest = ranked[0]
    first = sorted(found[nearest], key=lambda each: (-_distance(rules, each, nearest), -len(closed[each])))
    reasons: list[Reason] = []
    covered: set[int] = set()
    for obstacle in dict.fromkeys([*first, *(() if standing else (found[node][0] for node in peers))]):
        own = closed[obstacle]
        if obstacle.cause is Cause.CAPACITY:
            own = [node for node in own if rules.state.allocatable(node, obstacle.key)] or own
        node = max(own, key=rules.state.free(obstacle.key).__getitem__) if obstacle.cause is Cause.CAPACITY else own[0]
        # What only comes of other pods is worth saying if it closes a node that the reasons so far leave open.
        is_news = _distance(rules, obstacle, node) > _FROM_OTHER_PODS or not covered.issuperset(own)
        if is_news and len(reasons) < _MOST_REASONS:
            reasons.append(_reason(NearestNode(rules, obstacle, node, len(own), missing)))
            covered.update(closed[obstacle])
    if rules.pod_set.pod.needs.node_name and rules.pod_set.pod.needs.node_name in rules.state.index:
        return [
            replace(each, cause=Cause.KUBELET_REFUSED, message=f"its kubelet refuses it: {each.message}")
            for each in reasons
        ]
    return reasons


def _distance(rules: CycleState, obstacle: Rejection, node: int) -> int:
    if obstacle.cause is Cause.CAPACITY:
        has = rules.state.allocatable(node, obstacle.key)
        return _FULL if has >= rules.pod_set.takes[obstacle.key] else _TOO_SMALL if has else _NOT_OFFERED
    source = obstacle.source
    if obstacle.cause is Cause.TAINT and isinstance(source, filters.Reason) and source.taint and source.taint.caution:
        return _GUARDED
    return _DISTANCES.get(obstacle.cause, _FROM_OTHER_PODS)


def _reason(spot: NearestNode) -> Reason:
    source = spot.obstacle.source
    if isinstance(source, filters.Reason):
        return _standing(spot, source)
    if isinstance(source, Skew):
        return _spread(spot, source)
    if isinstance(source, Claim):
        return _volume(spot, source)
    return _NEIGHBOURS[spot.obstacle.cause](spot, source) if source else _resource(spot)


def _standing(spot: NearestNode, like: filters.Reason) -> Reason:
    state, cause = spot.rules.state, spot.obstacle.cause
    judge = NodeFilter(spot.rules.pod_set.pod.needs, adds_tolerations=state.cluster_state.adds_tolerations)
    own = judge.afresh(state.nodes[spot.node]).blockers
    reason = next(
        (each for each in own if (each.filter, each.key, each.taint) == (like.filter, like.key, like.taint)), like
    )
    if cause is Cause.CORDON:
        return Reason(cause, f"{spot.name} is cordoned{spot.others}", f"kubectl uncordon {spot.name}")
    if cause is Cause.NODE_NOT_READY:
        return Reason(
            cause, f"{spot.name} is not ready: it has taint {reason.taint}{spot.others}", "mend or replace the node"
        )
    if reason.taint:
        message = f"it does not tolerate taint {reason.taint} on {spot.name}{spot.others}"
        return Reason(cause, message, fixes.toleration(reason.taint), () if reason.taint.caution else (reason.taint,))
    message = f"on the nearest node, {spot.name}, {reason.text}"
    if reason.filter is filters.Filter.NODE_NAME:
        return Reason(cause, f"{reason.text}, and there is no such node", "remove nodeName")
    if values := sorted(state.topology(reason.key).sizes):
        return Reason(cause, message, f"select a value of {reason.key} that nodes have: {', '.join(values[:5])}")
    return Reason(cause, message, f"add a node with the label {reason.key}, or do not select it" if reason.key else "")


def _resource(spot: NearestNode) -> Reason:
    rules, name = spot.rules, spot.obstacle.key
    state, asked = rules.state, quantities.spell(rules.pod_set.takes[name])
    has = state.allocatable(spot.node, name)
    if spot.obstacle.cause is Cause.TOO_MANY_PODS:
        message = f"{spot.name} has all {has // quantities.UNIT} pods that it allows{spot.others}"
        return Reason(
            Cause.TOO_MANY_PODS, message, "add nodes, or raise the kubelet's maxPods; smaller requests do not help"
        )
    if not has:
        fix = f"use nodes that have {name}"
        if quantities.is_extended(name):
            fix += ", and see that its device plugin runs on them"
        return Reason(Cause.RESOURCE_NOT_OFFERED, f"it requests {name} {asked}, and none of its nodes offers any", fix)
    free = fixes.rounded(name, max(0, state.free(name)[spot.node]))
    where = f"{spot.name} has" if spot.nodes == 1 else f"the best of {spot.nodes:,} nodes, {spot.name}, has"
    message = f"it requests {name} {asked}, and {where} {free} free of {fixes.rounded(name, has)}"
    return Reason(Cause.CAPACITY, message, fixes.capacity(rules, name, spot.node, spot.missing))


def _domain(spot: NearestNode, key: str) -> str:
    return spot.name if key == HOSTNAME else f"{key}={spot.rules.state.domain(spot.node, key)}"


def _port(spot: NearestNode, pods: Count) -> Reason:
    state, pod_set = spot.rules.state, spot.rules.pod_set
    port = next(filter(None, (clashing_port(pod_set.ports, each.ports) for each in state.pods[spot.node])))
    message = f"host port {port.port}/{port.protocol} on {spot.name} is held by {spot.holder(pods)}{spot.others}"
    return Reason(
        Cause.HOST_PORT, message, "use a Service in place of the host port, or another port, or add a node for each pod"
    )


def _anti_affinity(spot: NearestNode, pods: Count) -> Reason:
    key = pods.topology.key
    message = f"anti-affinity keeps it from {_domain(spot, key)}, which has {spot.holder(pods)}{spot.others}"
    more = (
        count(spot.missing, "node") if key == HOSTNAME else f"nodes with {count(spot.missing, 'more value')} of {key}"
    )
    return Reason(Cause.POD_ANTI_AFFINITY, message, f"make the anti-affinity preferred and not required, or add {more}")


def _affinity(spot: NearestNode, pods: Count) -> Reason:
    key, terms = pods.topology.key, spot.rules.pod_set.pod.affinity
    wanted = " and ".join(dict.fromkeys(str(each) for term in terms for each in term.selector or ())) or "its selector"
    if pods.domains[spot.node] is None:
        return Reason(
            Cause.POD_AFFINITY,
            f"its pod affinity needs the label {key}, which {spot.name} lacks{spot.others}",
            "correct the topologyKey",
        )
    if not pods.pods:
        fix = "deploy that pod too, name its namespace in the term, or make the affinity preferred"
        return Reason(Cause.POD_AFFINITY, f"its pod affinity needs a pod with {wanted}, and none runs", fix)
    message = f"its pod affinity needs a pod with {wanted}, and {_domain(spot, key)} has none{spot.others}"
    return Reason(Cause.POD_AFFINITY, message, "make room beside those pods, or make the affinity preferred")


def _sole_claim(spot: NearestNode, pods: Count) -> Reason:
    what = f"disk on {spot.name}" if pods.topology.key == EACH_NODE else "ReadWriteOncePod claim"
    message = f"its {what} is mounted by {spot.holder(pods)}"
    return Reason(Cause.VOLUME_LIMIT, message, "give each pod a claim of its own, as a StatefulSet does")


_NEIGHBOURS: dict[Cause, Callable[[NearestNode, Count], Reason]] = {
    Cause.HOST_PORT: _port,
    Cause.POD_ANTI_AFFINITY: _anti_affinity,
    Cause.POD_AFFINITY: _affinity,
    Cause.VOLUME_LIMIT: _sole_claim,
}


def _spread(spot: NearestNode, skew: Skew) -> Reason:
    rules, pods, rule = spot.rules, skew.pods, skew.rule
    key, domains = rule.topology_key, pods.topology.sizes
    if key not in rules.state.nodes[spot.node].labels:
        message = f"it spreads over the label {key}, which {spot.name} lacks{spot.others}"
        return Reason(Cause.SPREAD, message, "correct the topologyKey, or label the nodes")
    here = f"{_domain(spot, key)} has {count(pods.at(spot.node), 'pod')} and maxSkew is {rule.max_skew}"
    if len(domains) < rule.min_domains:
        message = (
            f"minDomains is {rule.min_domains}, but its nodes have {count(len(domains), 'value')} of {key}; {here}"
        )
        return Reason(Cause.SPREAD, message, f"lower minDomains to {len(domains)}, or add nodes with other values")
    emptiest = min(domains, key=lambda each: pods.pods.get(each, 0))
    nodes = [node for node, domain in enumerate(pods.domains) if domain == emptiest]
    message, fix = f"{here}, while {emptiest} has {pods.fewest()}", "set whenUnsatisfiable: ScheduleAnyway"
    if all(not rules.standings[node].is_tolerated for node in nodes):
        message += " and counts although its nodes are tainted"
        fix = f"add to the constraint on {key}:\n  nodeTaintsPolicy: Honor"
    elif all(rules.standings[node].blockers for node in nodes):
        message += " and counts although the pod does not select its nodes"
        fix = f"set in the constraint on {key}:\n  nodeAffinityPolicy: Honor"
    else:
        message += " and can take no more"
        fix = f"make room in {emptiest}, or {fix}"
    return Reason(Cause.SPREAD, message, fix)


def _volume(spot: NearestNode, claim: Claim) -> Reason:
    cause, storage = spot.obstacle.cause, spot.rules.storage
    if cause is Cause.VOLUME_LIMIT:
        limit = storage.claims.limits(claim.driver)[spot.name]
        message = f"{spot.name} attaches at most {count(limit, 'volume')} of {claim.driver}{spot.others}"
        return Reason(cause, message, "add nodes, or use a type that attaches more volumes")
    if volume := storage.volume(claim):
        what = f"volume {volume.name} of claim {claim.name}" if volume.name else f"the new volume of claim {claim.name}"
        fix = f"let it run on a node with {volume}, and see that one has room"
        if claim.is_immediate and not claim.volume:
            fix = f"set volumeBindingMode: WaitForFirstConsumer in StorageClass {claim.storage_class}"
        return Reason(cause, f"{what} needs {volume}, which {spot.name} does not have{spot.others}", fix)
    if claim.supply:
        message = f"class {claim.storage_class} makes volumes only for {claim.supply}, not on {spot.name}{spot.others}"
        return Reason(cause, message, "widen its allowedTopologies, or let the pod run there")
    kind = f"of class {claim.storage_class}" if claim.storage_class else "without a class"
    message = f"claim {claim.name} finds no free volume {kind} for {spot.name}{spot.others}, and nothing makes one"
    return Reason(cause, message, "create a PersistentVolume that suits it, or use a class with a provisioner")
