"""The pod that the cluster will really create, given the objects beside its workload."""

from __future__ import annotations

from msgspec import Struct

from placer.kube.admission import namespaces, queues
from placer.kube.admission.additions import Addition, Refusal, runtime_class
from placer.kube.admission.namespaces import NamespacePolicy, namespace_policy
from placer.kube.admission.queues import Flavored
from placer.kube.context import Context
from placer.kube.paths import as_text
from placer.kube.pod_info import NodeRequirements
from placer.kube.policies import names_a_policy
from placer.kube.workloads import Workload

__all__ = ["Admission", "Admitted", "Flavored", "Refusal"]


class Admitted(Struct, frozen=True, kw_only=True, eq=False):
    """What admission makes of a workload."""

    workload: Workload
    """With the defaults of any LimitRange written into its containers."""
    needs: NodeRequirements
    """With all that is added but a queue's flavor."""
    flavors: tuple[Flavored, ...] = ()
    """Each way in which its Kueue queue could admit it, in the order that Kueue tries them."""
    refusals: tuple[Refusal, ...] = ()
    doubts: tuple[str, ...] = ()
    """What it names that is not at hand, and that may add a selector, tolerations or overhead."""


class Admission:
    """Admits workloads among one set of objects."""

    def __init__(self, context: Context) -> None:
        self._context = context
        self._policies: dict[str, NamespacePolicy] = {}
        self._latest: tuple[Workload, Admitted] | None = None

    def _policy(self, workload: Workload) -> NamespacePolicy:
        namespace = workload.identity.namespace
        if namespace not in self._policies:
            self._policies[namespace] = namespace_policy(self._context, namespace)
        return self._policies[namespace]

    def affects(self, workload: Workload) -> bool:
        """Whether anything at all could be added to a workload, or refuse it."""
        return names_a_policy(workload) or not self._policy(workload).is_empty

    def admit(self, workload: Workload) -> Admitted:
        """Return the workload as the scheduler will meet it."""
        # One check after another asks about the same workload.
        if self._latest is None or self._latest[0] is not workload:
            self._latest = workload, self._admitted(workload)
        return self._latest[1]

    def _admitted(self, workload: Workload) -> Admitted:
        if not self.affects(workload):
            return Admitted(workload=workload, needs=NodeRequirements.of(workload))
        policy = self._policy(workload)
        workload = namespaces.with_defaults(workload, policy.limit_ranges)
        needs = NodeRequirements.of(workload)
        refusals = list(namespaces.refusals(workload, policy.limit_ranges))
        doubts = list(policy.doubts)
        additions: list[Addition] = list(policy.additions)
        if name := as_text(workload.spec.get("runtimeClassName")):
            if addition := runtime_class(self._context, name, workload):
                additions.append(addition)
            else:
                doubts.append(f"its RuntimeClass {name} is not in the input or --cluster")
        refusals += policy.refusals(workload, additions)
        for addition in additions:
            refusals += addition.refusals(needs, workload)
            needs = addition.added_to(needs)
        queued = queues.admit(self._context, workload, needs)
        return Admitted(
            workload=workload,
            needs=needs,
            flavors=queued.flavors,
            refusals=(*refusals, *queued.refusals),
            doubts=(*doubts, *queued.doubts),
        )
