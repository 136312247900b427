"""The changes that would let a blocked pod onto some nodes, the least drastic first."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from difflib import SequenceMatcher

from placer.checks.fixes import Fix, Repair
from placer.checks.framework import CheckContext, CheckedWorkload
from placer.checks.labels import label_requirements
from placer.core.locations import dotted
from placer.core.words import meant
from placer.kube import quantities
from placer.kube.affinity import NODE_NAME, REQUIRED
from placer.kube.labels import PLATFORM_KEYS
from placer.kube.paths import get
from placer.kube.pod_info import own_tolerations
from placer.kube.pod_spec_paths import AFFINITY, TOLERATIONS
from placer.kube.requests import SIDES, amounts
from placer.pools.targets import Target
from placer.scheduler.filters import Filter, Reason

_RENAMED = {
    "node-role.kubernetes.io/master": "node-role.kubernetes.io/control-plane",
    "beta.kubernetes.io/os": "kubernetes.io/os",
    "beta.kubernetes.io/arch": "kubernetes.io/arch",
    "beta.kubernetes.io/instance-type": "node.kubernetes.io/instance-type",
    "failure-domain.beta.kubernetes.io/zone": "topology.kubernetes.io/zone",
    "failure-domain.beta.kubernetes.io/region": "topology.kubernetes.io/region",
    "karpenter.sh/provisioner-name": "karpenter.sh/nodepool",
}
_COSTS = {
    Filter.TAINT: 1,
    Filter.SELECTOR: 4,
    Filter.AFFINITY: 5,
    Filter.RESOURCE: 16,
    Filter.POOL: 24,
    Filter.NODE_NAME: 32,
}
_CAUTION_COST = 64
_HOPELESS_COST = 128
_LONGEST_COMPARED = 100


def nearest_first(subject: CheckedWorkload, context: CheckContext) -> list[str]:
    """Order the targets by how much would have to change, and then by how alike their labels are."""
    intended = subject.placement.choice.names if subject.placement else ()

    def distance(name: str) -> tuple[int, bool, float]:
        reasons, target = subject.verdicts[name].deciding, context.targets[name]
        likeness = sum(_closest_value(subject, target, each)[0] for each in reasons if each.key)
        return sum(_cost(subject, target, each) for each in reasons), name not in intended, -likeness

    return sorted(subject.verdicts, key=distance)


def _cost(subject: CheckedWorkload, target: Target, reason: Reason) -> int:
    if _is_hopeless(subject, target, reason):
        return _HOPELESS_COST
    return _CAUTION_COST if reason.taint and reason.taint.caution else _COSTS.get(reason.filter, _CAUTION_COST)


def _is_hopeless(subject: CheckedWorkload, target: Target, reason: Reason) -> bool:
    """Whether getting past a reason would leave a pod that cannot work, or that harms the cluster."""
    if reason.taint:
        return reason.taint.is_transient or reason.taint.is_fargate
    if reason.filter is Filter.RESOURCE:
        return not reason.available
    if reason.key in PLATFORM_KEYS:
        real = [value for value in target.values(reason.key) or () if value]
        return not any(meant(value, real) for value in _asked_values(subject, reason.key))
    return False


def _asked_values(subject: CheckedWorkload, key: str) -> list[str]:
    return [value for _, each in label_requirements(subject) if each.key == key for value in each.values]


def _closest_value(subject: CheckedWorkload, target: Target, reason: Reason) -> tuple[float, str | None]:
    """Return the target's value for a label that is most like what the pod asks for, and how alike they are."""
    asked = _asked_values(subject, reason.key)[:_LONGEST_COMPARED] or [""]
    values = [value for value in reason.instead or target.values(reason.key) or () if value is not None][
        :_LONGEST_COMPARED
    ]
    scored = [(max(SequenceMatcher(None, each, value).ratio() for each in asked), value) for value in values]
    return max(scored, key=lambda each: each[0], default=(0.0, None))


def renamed(subject: CheckedWorkload, context: CheckContext) -> Iterator[Fix]:
    """Yield the fix for a pod that asks for a label by a name that nodes no longer have."""
    repair, words = Repair(subject.workload), []
    for route, each in label_requirements(subject):
        if (new := _RENAMED.get(each.key)) and new in context.labels and each.key not in context.labels:
            if route[-1] == each.key:
                repair.move(route, (*route[:-1], new))
            else:
                repair.put((*route, "key"), new)
            places = [dotted(route[:-1])]
            for index, toleration in enumerate(own_tolerations(subject.workload)):
                if toleration.key == each.key:
                    repair.put((*subject.route_to(TOLERATIONS), index, "key"), new)
                    places.append(dotted(subject.route_to(TOLERATIONS)))
            words.append(f"{each.key} was renamed {new}; change it in {' and '.join(dict.fromkeys(places))}")
    if words:
        yield repair.fix(words="\n".join(dict.fromkeys(words)))


def fixes(subject: CheckedWorkload, context: CheckContext, ranked: Sequence[str]) -> Iterator[Fix]:
    """Yield a fix for each target that a change to the pod could rightly open."""
    for fix in renamed(subject, context):
        # The pod knows which nodes it wants, so sending it to others would do harm.
        yield fix
        return
    for name in ranked:
        target, reasons = context.targets[name], subject.verdicts[name].deciding
        if not any(_is_hopeless(subject, target, each) for each in reasons):
            yield _repair(subject, target, reasons).fix(f"to run on {name}, ")


def advice(subject: CheckedWorkload, context: CheckContext, nearest: str) -> str:
    """Say what to do when no edit is proved to work."""
    if fix := next(renamed(subject, context), None):
        return f"{fix.text}, and then check again"
    target, reasons = context.targets[nearest], subject.verdicts[nearest].deciding
    hopeless = [each for each in reasons if _is_hopeless(subject, target, each)]
    if not hopeless:
        return _repair(subject, target, reasons).fix(f"{nearest} is nearest; as a first step, ").text
    if taint := hopeless[0].taint:
        return f"add nodes that suit it, or wait for some; do not tolerate {taint.key}, as {taint.caution}"
    if hopeless[0].filter is Filter.RESOURCE:
        return f"add nodes that have {hopeless[0].key}; if some should, check that its device plugin runs on them"
    return f"add nodes with the {hopeless[0].key} that it asks for, or use an image that suits the present ones"


def _repair(subject: CheckedWorkload, target: Target, reasons: Sequence[Reason]) -> Repair:
    repair = Repair(subject.workload)
    for reason in reasons:
        if reason.filter is Filter.NODE_NAME:
            repair.remove((*subject.workload.route, "nodeName"), "remove nodeName")
        elif reason.filter is Filter.POOL:
            repair.by_hand("raise the pool's maxNodes or limits")
        elif reason.filter is Filter.RESOURCE:
            _lower(repair, subject, reason.key, reason.available or 0)
        elif reason.filter in (Filter.SELECTOR, Filter.AFFINITY):
            _relabel(repair, subject, target, reason)
    if taints := [reason.taint for reason in reasons if reason.taint]:
        repair.tolerate(taints)
    return repair


def _relabel(repair: Repair, subject: CheckedWorkload, target: Target, reason: Reason) -> None:
    field, place = reason.filter.value, subject.route_to(reason.filter.value)
    if not reason.key:
        repair.remove((*subject.route_to(AFFINITY), *REQUIRED), f"fill in or remove the empty terms in {dotted(place)}")
    elif reason.key == NODE_NAME:
        repair.by_hand(f"name another node in {dotted(place)}")
    elif not any(each.key == reason.key for _, each in label_requirements(subject)):
        repair.by_hand(f"change the RuntimeClass, Namespace or queue that adds {reason.key}")
    elif (value := _closest_value(subject, target, reason)[1]) is None:
        repair.drop_label(field, reason.key)
    else:
        repair.set_label(field, reason.key, value)


def _lower(repair: Repair, subject: CheckedWorkload, resource: str, available: int) -> None:
    """Take what a node lacks off the container that asks for the most."""
    words = f"lower its request for {resource} to {quantities.spell(available)} or less"
    excess = dict(subject.needs.requests).get(resource, 0) - available
    asking = [
        ({**amounts(block, "limits"), **amounts(block, "requests")}.get(resource, 0), route)
        for route, block in subject.workload.resource_blocks()
    ]
    amount, route = max(asking, key=lambda each: each[0], default=(0, ()))
    if not 0 < excess < amount:
        repair.by_hand(words)
        return
    for side in SIDES if quantities.is_exclusive(resource) else ("requests",):
        if side == "requests" or get(subject.workload.obj, (*route, side, resource)) is not None:
            repair.put((*route, side, resource), quantities.spell(amount - excess), words)
