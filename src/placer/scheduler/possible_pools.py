"""Nodes that may come, though placer cannot tell. No trial adds them, but no proof may rule them out."""

from __future__ import annotations

import re
from collections.abc import Iterator, Mapping, Sequence

from msgspec.structs import replace

from placer.importers.imported import identities
from placer.importers.nodes import pools_of
from placer.kube import labels
from placer.kube.affinity import Requirement, Term
from placer.kube.nodes import Node
from placer.kube.objects import Context, Object
from placer.kube.paths import as_list, as_text, get
from placer.kube.pod_info import NodeRequirements
from placer.kube.taints import Taint
from placer.pools.supply import Capacity, Supply
from placer.pools.targets import Caveat, Description, NodeTemplate, target
from placer.profile.model import Pool, descriptions
from placer.scheduler.reasons import Cause, Reason
from placer.scheduler.scalable_pools import NewNode, ScalablePool, is_member

_AUTOSCALER, _KARPENTER = "the cluster autoscaler", "Karpenter"
_IMAGES = {
    _AUTOSCALER: re.compile(r"(?:^|/)cluster-autoscaler(?:-amd64|-arm64)?(?:[:@]|$)"),
    _KARPENTER: re.compile(r"(?:^|/)karpenter(?:[/-]controller)?(?:[:@]|$)"),
}
# OpenShift's images have no names. Its operator runs whether or not there is an autoscaler.
_AUTOSCALER_POD = re.compile(r"cluster-autoscaler-(?!operator)")
_AUTOSCALER_EVENTS = ("TriggeredScaleUp", "NotTriggerScaleUp")
_AUTOSCALER_TAINTS = ("ToBeDeletedByClusterAutoscaler", "DeletionCandidateOfClusterAutoscaler")
_DESCRIBE = (
    "describe the node groups in a profile, each with its maxNodes, and pass it with -p; "
    "`placer import` makes one from your cloud's list of them"
)
_SAVE = "save the NodePools too, as `placer snapshot` does, or `placer import` them and pass the profile with -p"


class _Loosened(ScalablePool):
    """A known pool without its bounds, and without the sizes that are in doubt."""

    def __init__(self, pool: ScalablePool, caveat: Caveat) -> None:
        own = pool.description
        supply = replace(own.supply, max_nodes=None, limits={}, min_values={})
        super().__init__(replace(own, supply=supply, caveats=()))
        self.hope = Reason(Cause.OTHER, f"on pool {pool.name}, {caveat.text}", caveat.fix)
        self._caveat = caveat

    def candidates(self, pod: NodeRequirements) -> list[NewNode]:
        if not self._caveat.bears_on(dict(pod.requests)):
            return []
        is_open = self._caveat.is_about

        def sure(amounts: Capacity) -> Capacity:
            return {name: amount for name, amount in amounts.items() if not is_open(name)}

        requests = tuple((name, 0 if is_open(name) else amount) for name, amount in pod.requests)
        found = super().candidates(replace(pod, requests=requests))
        return [replace(each, capacity=sure(each.capacity), ceiling=sure(each.ceiling)) for each in found]


class _Open(ScalablePool):
    """Nodes of any size, with any labels that meet some conditions. With `asked`, only for pods that select by it."""

    def __init__(self, conditions: Mapping[str, Term], taints: tuple[Taint, ...] = (), asked: str = "") -> None:
        super().__init__(Description(name="", labels=dict.fromkeys(conditions, ()), taints=taints, supply=Supply()))
        common = target(self.description, scales_up=True)
        assert isinstance(common, NodeTemplate)
        self._target = replace(common, conditions={**common.conditions, **conditions}, has_no_other_labels=False)
        self._asked = asked

    def candidates(self, pod: NodeRequirements) -> list[NewNode]:
        return super().candidates(pod) if not self._asked or _selects_by(pod, self._asked) else []


def _selects_by(pod: NodeRequirements, key: str) -> bool:
    return any(each.key == key and not each.matches(None) for term in pod.constraints.alternatives() for each in term)


class PossiblePools:
    """Finds the pools that may be there beside the known ones."""

    def __init__(
        self, objects: Context, nodes: Sequence[Node], pools: Sequence[Pool], scalable: Sequence[ScalablePool]
    ) -> None:
        self._objects, self._nodes = objects, nodes
        self._described = [each for each in pools if each.supply.is_autoscaled or each.supply.max_nodes is not None]
        self._always = [*_loosened(scalable), *(self._unseen() if nodes else ())]
        self._taken = {each.name for each in scalable}

    def among(self, pods: Sequence[NodeRequirements]) -> list[ScalablePool]:
        """Return them, for a simulation of some pods."""
        found = list(self._always)
        asks_for_class = any(_selects_by(pod, labels.GKE_COMPUTE_CLASS) for pod in pods)
        if asks_for_class and any(labels.GKE_POOL in node.labels for node in self._nodes):
            pool = _Open(_other_than(self._described, (labels.GKE_COMPUTE_CLASS,)), asked=labels.GKE_COMPUTE_CLASS)
            fix = "describe the compute class as a pool in a profile, with its maxNodes, and pass it with -p"
            pool.hope = Reason(Cause.OTHER, "it asks for a compute class, for which GKE may add nodes", fix)
            found.append(pool)
        for number, each in enumerate(found):
            each.name = f"possible {number}"
            while each.name in self._taken:
                each.name += "+"
        return found

    def _unseen(self) -> Iterator[ScalablePool]:
        signs = dict(_signs(self._objects, self._nodes))
        if any(self._objects.listed("karpenter.sh", kind) for kind in ("NodePool", "Provisioner")):
            signs.pop(_KARPENTER, None)
        for maker, sign in signs.items():
            is_karpenter = maker == _KARPENTER
            nodes = [each for each in self._nodes if _is_karpenters(each.labels) is is_karpenter]
            described = [each for each in self._described if _is_karpenters(each.labels) is is_karpenter]
            rest = [node for node in nodes if not any(is_member(node, pool) for pool in self._described)]
            groups = pools_of(rest) if rest else []
            said = f"{maker} may add nodes ({sign}), and placer"
            fix = _SAVE if is_karpenter else _DESCRIBE
            # A profile that describes some groups is taken to have all that are scaled to zero.
            if not described:
                pool = _Open(_new_groups([*groups, *self._described], is_karpenter=is_karpenter))
                unseen = "its NodePools" if is_karpenter else "its node groups"
                pool.hope = Reason(Cause.OTHER, f"{said} cannot see {unseen}", fix)
                yield pool
            for group in groups:
                like = _like_karpenters(group) if is_karpenter else _like(group)
                like.hope = Reason(Cause.OTHER, f"{said} does not know how far {group.name} can grow", fix)
                yield like


def _loosened(pools: Sequence[ScalablePool]) -> Iterator[ScalablePool]:
    for pool in pools:
        for caveat in pool.description.caveats:
            # A node that is on its way comes even if its pool has stopped since.
            if caveat.may_help and (not pool.stop or caveat.resources == frozenset()):
                yield _Loosened(pool, caveat)


def _is_karpenters(own: Mapping[str, str]) -> bool:
    return any(key in own for key in labels.KARPENTER_POOL_KEYS)


def _like(group: Pool) -> ScalablePool:
    """The cluster autoscaler takes a group's next node to be like those that it has, in any zone."""
    others = {key: values for key, values in group.other_labels.items() if not labels.is_zone(key)}
    return ScalablePool(descriptions([replace(group, other_labels=others)], adds_tolerations=False)[0])


def _like_karpenters(group: Pool) -> ScalablePool:
    conditions = _new_groups((), is_karpenter=True)
    conditions.update((key, (Requirement(key, "In", (name,)),)) for key, name in identities(group))
    return _Open(conditions, group.taints)


def _other_than(pools: Sequence[Pool], keys: Sequence[str]) -> dict[str, Term]:
    """Return the conditions that some labels have none of the values that some pools give them."""
    found: dict[str, Term] = {}
    for key in keys:
        values = (value for pool in pools for value in (pool.labels.get(key), *pool.other_labels.get(key, ())))
        if taken := tuple(filter(None, values)):
            found[key] = (Requirement(key, "NotIn", taken),)
    return found


def _new_groups(known: Sequence[Pool], *, is_karpenter: bool) -> dict[str, Term]:
    """Return the conditions on a node of a group that is none of the known ones."""
    lacking = [key for key in labels.POOL_NAME_KEYS if (key in labels.KARPENTER_POOL_KEYS) is not is_karpenter]
    return {
        **_other_than(known, labels.POOL_NAME_KEYS),
        **{key: (Requirement(key, "DoesNotExist"),) for key in lacking},
    }


def _signs(objects: Context, nodes: Sequence[Node]) -> Iterator[tuple[str, str]]:
    """Yield each autoscaler with a sign of it, the plainest sign last."""
    for node in nodes:
        if _is_karpenters(node.labels):
            yield _KARPENTER, f"it made node {node.name}"
        elif node.name.startswith("gk3-"):
            yield _AUTOSCALER, "this is GKE Autopilot"
        elif labels.GKE_COMPUTE_CLASS in node.labels:
            yield _AUTOSCALER, f"node {node.name} is of a compute class"
        elif node.labels.get(labels.GKE_POOL, "").startswith("nap-"):
            yield _AUTOSCALER, f"node {node.name} was auto-provisioned"
        elif any(taint.key in _AUTOSCALER_TAINTS for taint in node.taints):
            yield _AUTOSCALER, f"node {node.name} has its taint"
    for _ in objects.all("cloud.google.com", "ComputeClass"):
        yield _AUTOSCALER, "the cluster has a ComputeClass"
    for event in (*objects.all("", "Event"), *objects.all("events.k8s.io", "Event")):
        routes = (("source", "component"), ("reportingComponent",), ("reportingController",))
        speakers = [get(event, route) for route in routes]
        if "karpenter" in speakers:
            yield _KARPENTER, "the cluster has its events"
        elif "cluster-autoscaler" in speakers or event.get("reason") in _AUTOSCALER_EVENTS:
            yield _AUTOSCALER, "the cluster has its events"
    for data in objects.all("apps", "Deployment"):
        if get(data, ("spec", "replicas")) != 0:
            containers = get(data, ("spec", "template", "spec", "containers"))
            yield from ((maker, f"it runs as Deployment {_name(data)}") for maker in _makers(containers))
    # A cluster holds the equal parts of its pods as one object.
    running = (pod for pod in objects.all("", "Pod") if get(pod, ("status", "phase")) not in ("Succeeded", "Failed"))
    for pod in {id(get(pod, ("spec", "containers"))): pod for pod in running}.values():
        by_name = [_AUTOSCALER] if _AUTOSCALER_POD.match(_name(pod)) else []
        makers = (*by_name, *_makers(get(pod, ("spec", "containers"))))
        yield from ((maker, f"it runs as pod {_name(pod)}") for maker in makers)


def _name(data: Object) -> str:
    return as_text(get(data, ("metadata", "name")))


def _makers(containers: object) -> Iterator[str]:
    images = [as_text(get(each, ("image",))) for each in as_list(containers)]
    return (maker for maker, pattern in _IMAGES.items() if any(map(pattern.search, images)))
