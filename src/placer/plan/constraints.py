"""Carry a pod's own constraints over to a pool that has other labels for the same facts."""

from __future__ import annotations

from collections.abc import Collection

from placer.core.findings import Finding
from placer.core.locations import Route
from placer.kube import labels, synonyms
from placer.kube.affinity import PREFERRED, TERMS, Requirement, read_term
from placer.kube.paths import as_list, get
from placer.kube.pod_info import Constraints
from placer.kube.pod_spec_paths import AFFINITY, SELECTOR
from placer.kube.taints import Fit
from placer.plan.draft import PodDraft
from placer.plan.node_fields import EXPRESSIONS
from placer.pools.targets import Target
from placer.scheduler.plugins.node_affinity import key_fit

_ON_EVERY_NODE = (labels.ZONE, labels.INSTANCE_TYPE)
_COMES_WITH = {labels.KARPENTER_CAPACITY: labels.KARPENTER_POOL_KEYS, labels.EKS_CAPACITY: (labels.EKS_POOL,)}
"""Labels that a node has if it has one of some others."""


class ConstraintTransfer:
    """One pod's constraints on their way to a pool. The `stale` ones go with an old pool, and are not carried."""

    def __init__(self, pod: PodDraft, nodes: Target, stale: Collection[Requirement] = ()) -> None:
        self._pod = pod
        self._nodes = nodes
        self._stale = stale
        self.carried: dict[Requirement, Requirement] = {}
        """What each requirement has become."""

    def demands(self) -> None:
        """Restate what the selector and the required terms ask for, which would rule the pool out."""
        pod = self._pod
        for old in Constraints.of(pod.workload).selector:
            new, own = self._restated(old), pod.own_selector()
            if new and old.key in own and own.get(new.key, new.values[0]) == new.values[0] and self._allows(new):
                route, reason = pod.writable(SELECTOR), self._record(old, new)
                if new.key not in own:
                    pod.draft.put((*route, new.key), new.values[0], reason)
                pod.draft.remove((*route, old.key), reason)
        self._in_terms(TERMS, (), "In")

    def exclusions(self) -> None:
        """Restate what the required terms rule out, since nodes that lack a label pass a `NotIn` on it."""
        self._in_terms(TERMS, (), "NotIn")

    def preferences(self) -> None:
        """Restate the preferred terms."""
        for operator in ("In", "NotIn"):
            self._in_terms(PREFERRED, ("preference",), operator)

    def _in_terms(self, terms: Route, inner: Route, operator: str) -> None:
        pod = self._pod
        listed = as_list(get(pod.workload.field(AFFINITY), terms)) if pod.workload.field_route(AFFINITY) else []
        for index, written in enumerate(listed):
            term = list(read_term(get(written, inner)))
            for at, old in enumerate(tuple(term)):
                new = self._restated(old)
                if new is None or new.operator != operator or new in term:
                    continue
                if self._allows(new):
                    route = (*pod.writable(AFFINITY), *terms, index, *inner, EXPRESSIONS)
                    term.append(new)
                    if operator == "In":
                        pod.draft.put((*route, at), new.data(), self._record(old, new))
                    else:
                        # The old one is harmless here, and may still hold the pod off other pools' nodes.
                        pod.draft.extend(route, [new.data()], self._record(old, new))
                elif operator == "NotIn" and terms == TERMS:
                    text = f"its {old} does not hold in pool {self._nodes.name}, where no node has {new}"
                    pod.remarks.append(Finding.warning(text))

    def _restated(self, old: Requirement) -> Requirement | None:
        """Return a requirement under the pool's own label, if the pool's nodes lack the one that it names."""
        others = [] if old in self._stale else list(synonyms.restated(old))
        if not others or self._nodes.values(old.key) != (None,):
            return None
        return next((each for each in others if self._has(each.key)), None)

    def _has(self, key: str) -> bool:
        if (values := self._nodes.values(key)) is not None:
            return values != (None,)
        return key in _ON_EVERY_NODE or any(any(self._nodes.values(each) or ()) for each in _COMES_WITH.get(key, ()))

    def _allows(self, requirement: Requirement) -> bool:
        return key_fit([requirement], self._nodes) is not Fit.BLOCKED

    def _record(self, old: Requirement, new: Requirement) -> str:
        self.carried[old] = new
        return f"carry {old} over to pool {self._nodes.name} as {new}"
