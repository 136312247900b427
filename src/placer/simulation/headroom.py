"""The most that the nodes which pools can add could hold of one cohort."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import replace

from placer.kube.labels import HOSTNAME, ZONE
from placer.records import NamedTuple
from placer.scheduler.causes import Cause
from placer.simulation.cohorts import Cohort
from placer.simulation.counts import EACH_NODE, WHOLE_CLUSTER
from placer.simulation.rules import Rules
from placer.simulation.scaling import Offer
from placer.simulation.scheduling import Scheduler
from placer.simulation.state import UNLIMITED


class Headroom(NamedTuple):
    """An upper bound on pods, and the offers that could take any."""

    pods: int
    offers: Sequence[Offer]

    def domains(self, key: str) -> set[str | None] | None:
        """Return the values that new nodes can have for a topology key; None if there is no end to them."""
        if key == WHOLE_CLUSTER:
            return {""}
        values = {each.node.labels.get(key) for each in self.offers}
        return None if key in (HOSTNAME, EACH_NODE) or None in values else values


def headroom(scheduler: Scheduler, cohort: Cohort) -> Headroom:
    """Return what all pools together could add for a cohort."""
    rules, scaler = scheduler.rules(cohort), scheduler.scaler
    offers = [] if cohort.is_tied or cohort.pod.needs.node_name else scaler.offers(cohort.pod.needs, at_start=True)
    rooms = {offer: room for offer in offers if (room := _room(scheduler, rules, offer))}
    total = 0
    for name, pool in scaler.at_start.items():
        own = {offer: room for offer, room in rooms.items() if offer.pool == name}
        if own:
            by_count = UNLIMITED if pool.max_nodes is None else (pool.max_nodes - pool.count) * max(own.values())
            by_limits = (
                max(left * room // offer.node.size[resource] for offer, room in own.items())
                for resource, left in pool.left.items()
                if all(offer.node.size.get(resource) for offer in own)
            )
            total += min([by_count, *by_limits])
    return Headroom(total, list(rooms))


def _room(scheduler: Scheduler, rules: Rules, offer: Offer) -> int:
    """Return how many pods a new node could take, at its largest and with any label that is not known."""
    with scheduler.state.trying():
        place = scheduler.scaler.add(
            offer._replace(node=replace(offer.node, capacity={"pods": UNLIMITED, **offer.node.ceiling}))
        )
        if room := rules.room(place):
            return room
        for obstacle in rules.obstacles(place):
            if obstacle.cause in (Cause.SPREAD, Cause.POD_AFFINITY):
                continue
            if obstacle.cause is not Cause.VOLUME_ZONE or ZONE in offer.node.labels:
                return 0
        return min(free[place] // amount for free, amount, _ in rules.requests)
