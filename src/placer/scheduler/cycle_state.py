"""The scheduler's filters for one pod set, worked out once and kept up to date as pods come and go."""

from __future__ import annotations

from collections.abc import Iterator

from msgspec import Struct

from placer.kube.pod_info import ANY_ADDRESS, HostPort, PodTerm, Spread, clash, selects
from placer.scheduler import filters
from placer.scheduler.cache import EACH_NODE, WHOLE_CLUSTER, Count, SchedulerCache, Topology
from placer.scheduler.causes import Cause
from placer.scheduler.claims import Claim
from placer.scheduler.node_fit import cause_of, standings
from placer.scheduler.pod_sets import PODS, PodSet, is_real
from placer.scheduler.volumes import Storage

ONE_POD_ONLY = "ReadWriteOncePod"


class Skew(Struct, frozen=True):
    """A spread constraint, with the pods that it counts."""

    rule: Spread
    pods: Count
    own: int
    """1 if the pod matches its own selector."""

    def floor(self) -> int:
        """Return the number that each domain is compared with."""
        return self.pods.fewest() if len(self.pods.topology.sizes) >= self.rule.min_domains else 0


class Rejection(Struct, frozen=True):
    """One thing that keeps a pod off a node."""

    cause: Cause
    key: str = ""
    """The resource or topology key in question."""
    source: filters.Reason | Count | Skew | Claim | None = None


def clashing_port(ports: tuple[HostPort, ...], others: tuple[HostPort, ...]) -> HostPort | None:
    """Return one of a pod's ports that another pod takes too."""
    for own in ports:
        for other in others:
            is_same_address = own.address == other.address or ANY_ADDRESS in (own.address, other.address)
            if is_same_address and (own.port, own.protocol) == (other.port, other.protocol):
                return own
    return None


def selected_by(state: SchedulerCache, term: PodTerm, own_namespace: str) -> list[PodSet]:
    """Return the pod sets, old and new, that a term of a pod in the namespace `own_namespace` selects."""
    cluster_state = state.cluster_state
    return [
        *cluster_state.about(term, own_namespace),
        *(each for each in state.newcomers if cluster_state.is_about(term, own_namespace, each)),
    ]


class CycleState:
    """Decides which nodes can take one more pod of a pod set."""

    def __init__(self, state: SchedulerCache, storage: Storage, pod_set: PodSet) -> None:
        self.state, self.storage, self.pod_set = state, storage, pod_set
        pod = pod_set.pod
        self.standings = standings(state, pod.needs)
        self.claims = storage.claims.of(pod_set)
        self.requests = [
            (state.free(name), amount, Rejection(Cause.TOO_MANY_PODS if name == PODS else Cause.CAPACITY, name))
            for name, amount in pod_set.takes.items()
            if is_real(name)
        ]
        self.barriers = list(self._ports())
        """Counts of the pods that it may not share a domain with."""
        self.attractions: list[Count] = []
        """For each affinity term, a count of the pods that match all of the terms."""
        self.skews: list[Skew] = []
        # A pod with nodeName skips the scheduler, and the kubelet looks at nothing but its own node.
        if pod.needs.node_name:
            self.claims = []
            return
        self.barriers += (*self._anti_affinity(), *self._sole_claims(), *self._disks())
        if pod.affinity:
            own_namespace = pod_set.owner.namespace
            first, *others = pod.affinity
            candidates = selected_by(state, first, own_namespace)
            matching = [
                each
                for each in candidates
                if all(state.cluster_state.is_about(term, own_namespace, each) for term in others)
            ]
            self.attractions = [state.count(state.topology(term.topology_key), matching) for term in pod.affinity]
        self.skews = self.spread([each for each in pod.spread if each.is_required])

    def _barrier(self, cause: Cause, key: str, pod_sets: list[PodSet]) -> tuple[Count, Rejection]:
        count = self.state.count(self.state.topology(key), pod_sets)
        return count, Rejection(cause, key, count)

    def _ports(self) -> Iterator[tuple[Count, Rejection]]:
        if ports := self.pod_set.ports:
            holders = (*self.state.cluster_state.port_holders, *self.state.newcomers)
            yield self._barrier(
                Cause.HOST_PORT, EACH_NODE, [each for each in holders if clashing_port(ports, each.ports)]
            )

    def _anti_affinity(self) -> Iterator[tuple[Count, Rejection]]:
        state, pod_set, cluster_state = self.state, self.pod_set, self.state.cluster_state
        by_key: dict[str, list[PodSet]] = {}
        for term in pod_set.anti_affinity:
            by_key.setdefault(term.topology_key, []).extend(selected_by(state, term, pod_set.owner.namespace))
        newcomers = ((term, [each]) for each in state.newcomers for term in each.anti_affinity)
        for term, holders in (*cluster_state.repellers(pod_set.owner.namespace), *newcomers):
            if cluster_state.is_about(term, holders[0].owner.namespace, pod_set):
                by_key.setdefault(term.topology_key, []).extend(holders)
        return (self._barrier(Cause.POD_ANTI_AFFINITY, key, pod_sets) for key, pod_sets in by_key.items() if pod_sets)

    def _disks(self) -> Iterator[tuple[Count, Rejection]]:
        if own := self.pod_set.disks:
            users = [
                each
                for each in (*self.state.cluster_state.existing_pods, *self.state.newcomers)
                if clash(own, each.disks)
            ]
            yield self._barrier(Cause.VOLUME_LIMIT, EACH_NODE, users)

    def _sole_claims(self) -> Iterator[tuple[Count, Rejection]]:
        namespace = self.pod_set.owner.namespace
        for claim in self.claims:
            if ONE_POD_ONLY in claim.modes and not claim.is_per_pod:
                others = (*self.state.cluster_state.in_namespace(namespace), *self.state.newcomers)
                users = [each for each in others if claim.name in each.claims and each.owner.namespace == namespace]
                count = self.state.count(self.state.topology(WHOLE_CLUSTER), users)
                yield count, Rejection(Cause.VOLUME_LIMIT, WHOLE_CLUSTER, count)

    def spread(self, constraints: list[Spread]) -> list[Skew]:
        """Count pods for constraints that hold together. A node counts only if it has all of their keys."""
        keys = frozenset(each.topology_key for each in constraints)
        pod_set, skews = self.pod_set, []
        for each in constraints:
            # The scheduler counts no pod for an empty selector, though the pod itself matches it.
            term = PodTerm(each.topology_key, each.selector or None)
            count = self.state.count(self._topology(each, keys), selected_by(self.state, term, pod_set.owner.namespace))
            skews.append(Skew(each, count, int(selects(each.selector, pod_set.labels))))
        return skews

    def _topology(self, rule: Spread, keys: frozenset[str]) -> Topology:
        state, standings = self.state, self.standings

        def domain(node: int) -> str | None:
            labels, standing = state.nodes[node].labels, standings[node]
            if standing.blockers and (
                (rule.honours_affinity and not standing.is_selected)
                or (rule.honours_taints and not standing.is_tolerated)
            ):
                return None
            return labels[rule.topology_key] if labels.keys() >= keys else None

        key = (id(standings), rule.topology_key, rule.honours_affinity, rule.honours_taints, keys)
        return state.column(key, lambda: Topology(rule.topology_key, domain, len(state.nodes)))

    @property
    def attracts_itself(self) -> bool:
        """Whether it matches its own affinity, so that the first such pod may go anywhere."""
        return bool(self.attractions) and self.pod_set in self.attractions[0].pod_sets

    @property
    def is_plain(self) -> bool:
        """Whether a node that cannot take a pod stays so, however many others of the pod set are placed."""
        return not self.skews and not self.claims and not self.attractions

    def obstacle(self, node: int) -> Rejection | None:
        """Return the first thing that keeps a pod off a node."""
        self.state.work += 1
        return next(self.obstacles(node), None)

    def obstacles(self, node: int) -> Iterator[Rejection]:
        """Yield all that keeps a pod off a node."""
        for reason in self.standings[node].blockers:
            yield Rejection(cause_of(reason), reason.key, reason)
        for free, amount, obstacle in self.requests:
            if free[node] < amount:
                yield obstacle
        for count, obstacle in self.barriers:
            if count.domains[node] in count.pods:
                yield obstacle
        if self.claims:
            yield from (Rejection(cause, "", claim) for cause, claim in self.storage.obstacles(self.pod_set, node))
        for skew in self.skews:
            count = skew.pods
            has_key = skew.rule.topology_key in self.state.nodes[node].labels
            if not has_key or count.at(node) + skew.own - skew.floor() > skew.rule.max_skew:
                yield Rejection(Cause.SPREAD, count.topology.key, skew)
        for count in self.attractions:
            if not count.at(node) and (count.domains[node] is None or not self._is_first()):
                yield Rejection(Cause.POD_AFFINITY, count.topology.key, count)

    def _is_first(self) -> bool:
        return self.attracts_itself and not any(count.pods for count in self.attractions)

    def room(self, node: int) -> int:
        """Return how many pods a node could take, leaving out the rules for which order matters."""
        self.state.work += 1
        if self.standings[node].blockers:
            return 0
        room = min([free[node] // amount for free, amount, _ in self.requests])
        for count, _ in self.barriers:
            if count.domains[node] is not None:
                room = min(room, 0 if count.at(node) else 1 if self.pod_set in count.pod_sets else room)
        if any(count.domains[node] is None for count in (*self.attractions, *(each.pods for each in self.skews))):
            return 0
        if room > 0 and self.claims:
            room = min(room, self.storage.room(self.pod_set, node))
        return max(room, 0)
