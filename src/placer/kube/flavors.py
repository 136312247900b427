"""What Kueue adds to a pod: the labels and tolerations of the flavors that its queue gives it."""

from __future__ import annotations

from collections.abc import Iterator
from itertools import islice, product
from typing import Any

from msgspec import Struct

from placer.kube.additions import Addition, Refusal, is_absent
from placer.kube.objects import Context
from placer.kube.paths import as_list, as_map, as_text, find, get, steps, text_map
from placer.kube.pod_info import (
    NodeRequirements,
    selects,
)
from placer.kube.policies import queue_name, queues_of
from placer.kube.resources import KUEUE
from placer.kube.taints import Fit, Taint, Toleration, tolerated
from placer.kube.workloads import Workload

_MOST_COMBINATIONS = 256


class Flavored(Struct, frozen=True):
    """A pod's needs under one flavor from each group of resources that it asks for."""

    names: tuple[str, ...]
    needs: NodeRequirements


class Queued(Struct, frozen=True):
    """What a queue makes of a pod."""

    flavors: tuple[Flavored, ...] = ()
    refusals: tuple[Refusal, ...] = ()
    doubts: tuple[str, ...] = ()


FLAVOR = (KUEUE, "ResourceFlavor")


def _absent(kind: str, name: str) -> Queued:
    return Queued(doubts=(f"Kueue's {kind} {name} is not in the input or --cluster",))


def queued_for(context: Context, workload: Workload, needs: NodeRequirements) -> Queued:
    """Return each way in which a workload's queue could admit it, whatever quota is left."""
    if not (name := queue_name(workload, context)) or needs.node_name:
        return Queued()
    local, queue = queues_of(workload, context)
    if not local:
        return _absent("LocalQueue", name)
    cluster_name = as_text(get(local, ("spec", "clusterQueue")))
    if not queue:
        return _absent("ClusterQueue", cluster_name)
    # One flavor that is missing stops the whole queue.
    for flavor in (as_text(each) for _, each in find(queue, steps("spec.resourceGroups[*].flavors[*].name"))):
        if is_absent(context, FLAVOR, flavor):
            problem = f"ResourceFlavor {flavor} does not exist, so ClusterQueue {cluster_name} admits no job"
            fix = "create the ResourceFlavor, or take it out of the ClusterQueue"
            return Queued(refusals=(Refusal(workload.route, problem, fix, is_from_queue=True),))
        if context.find(*FLAVOR, "", flavor) is None:
            return _absent("ResourceFlavor", flavor)
    groups: list[list[Addition]] = []
    for names in _flavor_names(queue, needs):
        flavors = {each: context.find(*FLAVOR, "", each) for each in names}
        suitable = [each for each in (_suitable(key, as_map(data), needs) for key, data in flavors.items()) if each]
        if not suitable:
            problem = (
                f"no flavor of ClusterQueue {cluster_name} ({', '.join(names)}) suits its selector and "
                "tolerations, so Kueue never admits it"
            )
            fix = "tolerate a flavor's nodeTaints and select nothing against its nodeLabels, or use another queue"
            return Queued(refusals=(Refusal(workload.route, problem, fix, is_from_queue=True),))
        groups.append(suitable)
    return Queued(flavors=tuple(_combined(each, needs) for each in islice(product(*groups), _MOST_COMBINATIONS)))


def _flavor_names(queue: dict[str, Any], needs: NodeRequirements) -> Iterator[list[str]]:
    """Yield the flavors of each group of resources from which the pod asks for something."""
    asked = {"pods", *dict(needs.requests)}
    for group in map(as_map, as_list(get(queue, ("spec", "resourceGroups")))):
        if not asked.isdisjoint(map(as_text, as_list(group.get("coveredResources")))):
            yield [as_text(get(each, ("name",))) for each in as_list(group.get("flavors"))]


def _suitable(name: str, flavor: dict[str, Any], needs: NodeRequirements) -> Addition | None:
    spec = as_map(flavor.get("spec"))
    tolerations = tuple(map(Toleration.of, as_list(spec.get("tolerations"))))
    addition = Addition(name, text_map(spec.get("nodeLabels")), tolerations)
    for written in map(text_map, as_list(spec.get("nodeTaints"))):
        taint = Taint(written.get("key", ""), written.get("value", ""), written.get("effect"))
        if taint.blocks and tolerated(taint, needs.tolerations + tolerations) is Fit.BLOCKED:
            return None
    # Kueue holds an affinity against the flavor's own labels, and leaves its other keys to the scheduler.
    labels = addition.selector
    terms = [tuple(each for each in term if each.key in labels) for term in needs.constraints.terms or ((),)]
    return addition if not addition.clashes(needs) and any(selects(term, labels) for term in terms) else None


def _combined(flavors: tuple[Addition, ...], needs: NodeRequirements) -> Flavored:
    for flavor in flavors:
        needs = flavor.added_to(needs)
    return Flavored(tuple(each.giver for each in flavors), needs)
