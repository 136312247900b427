"""What Kueue adds to a pod: the labels and tolerations of the flavors that its queue gives it."""

from __future__ import annotations

from collections.abc import Iterator
from itertools import islice, product
from typing import Any

from msgspec import Struct

from placer.kube.admission.additions import Addition, Refusal
from placer.kube.context import Context
from placer.kube.paths import as_list, as_map, as_text, get, text_map
from placer.kube.pod_info import NodeRequirements
from placer.kube.policies import queue_name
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


def _absent(kind: str, name: str) -> Queued:
    return Queued(doubts=(f"Kueue's {kind} {name} is not in the input or --cluster",))


def admit(context: Context, workload: Workload, needs: NodeRequirements) -> Queued:
    """Return each way in which a workload's queue could admit it, whatever quota is left."""
    if not (name := queue_name(workload)) or needs.node_name:
        return Queued()
    if (local := context.find(KUEUE, "LocalQueue", workload.identity.namespace, name)) is None:
        return _absent("LocalQueue", name)
    cluster_name = as_text(get(local, ("spec", "clusterQueue")))
    if (queue := context.find(KUEUE, "ClusterQueue", "", cluster_name)) is None:
        return _absent("ClusterQueue", cluster_name)
    groups: list[list[Addition]] = []
    for names in _flavor_names(queue, needs):
        flavors = {each: context.find(KUEUE, "ResourceFlavor", "", each) for each in names}
        if missing := [each for each, data in flavors.items() if data is None]:
            return _absent("ResourceFlavor", missing[0])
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
    return None if addition.clashes(needs) else addition


def _combined(flavors: tuple[Addition, ...], needs: NodeRequirements) -> Flavored:
    for flavor in flavors:
        needs = flavor.added_to(needs)
    return Flavored(tuple(each.giver for each in flavors), needs)
