"""The pod that the cluster will really create, given the objects beside its workload."""

from __future__ import annotations

from msgspec import Struct
from msgspec.structs import replace

from placer.kube.admission import classes, namespaces, queues
from placer.kube.admission.additions import Addition, Refusal, runtime_class
from placer.kube.admission.classes import ADD_IT, Unknown, unmodelled
from placer.kube.admission.namespaces import NamespacePolicy, namespace_policy
from placer.kube.admission.queues import Flavored
from placer.kube.context import Context
from placer.kube.paths import as_text
from placer.kube.pod_info import NodeRequirements, PodInfo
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
        return (
            names_a_policy(workload)
            or not self._policy(workload).is_empty
            or any(classes.refusals(self._context, workload))
        )

    def admit(self, workload: Workload) -> Admitted:
        """Return the workload as the scheduler will meet it."""
        # One check after another asks about the same workload.
        if self._latest is None or self._latest[0] is not workload:
            self._latest = workload, self._admitted(workload)
        return self._latest[1]

    def created(self, admitted: Admitted) -> PodInfo:
        """Return all that scheduling reads of an admitted workload's pods."""
        return classes.prioritised(self._context, replace(PodInfo.of(admitted.workload), needs=admitted.needs))

    def unknowns(self, pod: PodInfo) -> list[Unknown]:
        """Return what leaves it open whether a new pod runs, beside the doubts about what is added to it."""
        found, named = list(unmodelled(pod)), (self._context, classes.PRIORITY, pod.priority_class)
        if classes.is_lacking(*named) and not classes.is_absent(*named):
            message = f"its PriorityClass {pod.priority_class} is not in the input or --cluster"
            found.insert(0, Unknown(message, ADD_IT, may_help=True))
        return found

    def _admitted(self, workload: Workload) -> Admitted:
        if not self.affects(workload):
            return Admitted(workload=workload, needs=NodeRequirements.of(workload))
        policy = self._policy(workload)
        workload = namespaces.with_defaults(workload, policy.limit_ranges)
        needs = NodeRequirements.of(workload)
        refusals = [*classes.refusals(self._context, workload), *namespaces.refusals(workload, policy.limit_ranges)]
        doubts = list(policy.doubts)
        additions: list[Addition] = list(policy.additions)
        if name := as_text(workload.spec.get("runtimeClassName")):
            if addition := runtime_class(self._context, name, workload):
                additions.append(addition)
            elif not classes.is_absent(self._context, classes.RUNTIME, name):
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
