"""The pod that the cluster will really create, given the objects beside its workload."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Sequence
from typing import TYPE_CHECKING

from msgspec import Struct
from msgspec.structs import replace

from placer.core.edits import Replace, applied
from placer.core.locations import dotted
from placer.kube import pod_security
from placer.kube.additions import PRIORITY, SYSTEM_PRIORITIES, Addition, Refusal, is_absent, is_lacking, runtime_class
from placer.kube.field_tables.pods import is_pod_spec
from placer.kube.flavors import FLAVOR, Flavored, queued_for
from placer.kube.namespace_plugins import (
    NamespacePlugins,
)
from placer.kube.namespace_policy import SO_REFUSED, NamespacePolicy, namespace_policy, range_refusals, with_defaults
from placer.kube.objects import Context, Object, identify
from placer.kube.paths import as_list, as_text
from placer.kube.pod_info import (
    DEFAULT_SCHEDULER,
    BySpec,
    NodeRequirements,
    PodInfo,
)
from placer.kube.policies import names_a_policy, queue_name, queues_of
from placer.kube.requests import BY_DEVICE_CLASS, container_requests, requests
from placer.kube.resources import DRA, KUEUE
from placer.kube.unknowns import ADD_IT, Unknown
from placer.kube.workloads import Container, Workload

if TYPE_CHECKING:
    from placer.kube.devices import DeviceNeeds

_SCHEDULERS = (DEFAULT_SCHEDULER, "volcano", "scheduler-plugins-scheduler")
"""Those that are known to apply the default filters."""
RUNTIME = ("node.k8s.io", "RuntimeClass")
_FIELDS = {"runtimeClassName": RUNTIME, "priorityClassName": PRIORITY}
_MOST_UNKNOWNS = 5


# What refuses a pod, or leaves it open whether the pod runs, though it is known what it asks of a node.


def unmodelled(pod: PodInfo) -> Iterator[Unknown]:
    """Yield what placer cannot follow in a pod, new or live."""
    if pod.scheduler not in _SCHEDULERS:
        yield Unknown(f"placer does not know how the scheduler {pod.scheduler} places pods", may_help=True)
    for gate in pod.gates:
        if not gate.startswith(f"{KUEUE}/"):
            yield Unknown(f"it waits until something lifts its scheduling gate {gate}")


def claimed_devices(context: Context, workload: Workload, needs: NodeRequirements) -> DeviceNeeds | None:
    """Return the devices that a pod needs, if it needs any."""
    resources = [name for name, _ in needs.requests if "/" in name]
    may_be_backed = resources and (
        context.all(DRA, "DeviceClass") or any(BY_DEVICE_CLASS in each for each in resources)
    )
    if not (may_be_backed or workload.device_claim_entries()):
        return None
    from placer.kube.devices import devices_in

    return devices_in(context).needs(workload, needs.requests)


def device_unknowns(context: Context, workload: Workload, pod: PodInfo) -> list[Unknown]:
    """Return what is not known of the devices that a pod needs."""
    if (devices := claimed_devices(context, workload, pod.needs)) is None:
        return []
    if pod.needs.node_name and pod.device_claims:
        return [Unknown("it skips the scheduler, which is what allocates its devices", "remove nodeName", True)]
    return list(devices.unknowns)


# The classes that a pod names, which must exist, and the priority that it gets from one.


def _missing_classes(context: Context, workload: Workload) -> Iterator[Refusal]:
    """Yield a refusal for each class that a pod names and that does not exist."""
    for field, kind in _FIELDS.items():
        if (name := as_text(workload.spec.get(field))) and is_absent(context, kind, name):
            problem = f"{kind[1]} {name} does not exist, so the API server refuses its pods"
            yield Refusal(
                (*workload.route, field), problem, f"create the {kind[1]}, or correct the name", is_final=True
            )


def prioritised(context: Context, pod: PodInfo) -> PodInfo:
    """Return a pod with the priority of its class, or of the default class if it names none."""
    if pod.priority_class:
        own = context.find(*PRIORITY, "", pod.priority_class)
    else:
        own = min(
            (each for each in context.all(*PRIORITY) if each.get("globalDefault") is True), key=_value, default=None
        )
    if own is None:
        return replace(pod, priority=SYSTEM_PRIORITIES.get(pod.priority_class, pod.priority))
    preempts = pod.preempts and own.get("preemptionPolicy") != "Never"
    return replace(pod, priority_class=identify(own).name, priority=_value(own), preempts=preempts)


def _value(priority_class: Object) -> int:
    value = priority_class.get("value")
    return int(value) if isinstance(value, int | float) else 0


class Mutated(Struct, frozen=True, kw_only=True, eq=False):
    """What webhooks and policies make of a workload."""

    workload: Workload
    is_placed: bool = False
    """Whether placer's own gives it its pool."""
    additions: tuple[Addition, ...] = ()
    sidecars: tuple[Container, ...] = ()
    guess: str = ""
    """Why it may not get those."""
    doubts: tuple[str, ...] = ()


def _with_sidecars(
    workload: Workload, needs: NodeRequirements, sidecars: Sequence[Container]
) -> tuple[Workload, NodeRequirements]:
    """Quotas count a sidecar's limits too, so where it can, it goes into the workload itself."""
    if workload.is_supplied or not is_pod_spec(workload):
        return workload, Addition("", overhead=container_requests(sidecars)).added_to(needs)
    spec = dict(workload.spec)
    for each in sidecars:
        key = "initContainers" if each.is_init else "containers"
        spec[key] = [*as_list(spec.get(key)), each.data]
    injected = workload.within(applied(workload.obj, [Replace(workload.route, spec)]))
    before, after = requests(workload), requests(injected)
    more = {name: amount - before.get(name, 0) for name, amount in after.items() if amount != before.get(name)}
    return injected, Addition("", overhead=more).added_to(needs)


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
    at_best: NodeRequirements | None = None
    """Its needs if each addition that is in doubt turns out in its favour; `needs` takes the other case."""
    hope: str = ""
    """What that depends on."""
    is_placed: bool = False
    """Whether placer's own webhook or policy gives it its pool."""
    is_guessed: bool = False
    """Whether the hope comes from what other pods show."""

    @property
    def possible_needs(self) -> tuple[NodeRequirements, ...]:
        """What the scheduler may be asked for: one set of needs for each flavor of a queue."""
        return tuple(each.needs for each in self.flavors) or (self.needs,)


class Admission:
    """Admits workloads among one set of objects."""

    def __init__(self, context: Context, mutate: Callable[[Workload], Mutated | None] = lambda _: None) -> None:
        self._context = context
        self._mutate = mutate
        self._needs = BySpec(NodeRequirements.of)
        self._plugins = NamespacePlugins(context)
        self._policies: dict[str, NamespacePolicy] = {}
        self._consulted: dict[str, list[Object]] = {}
        self._latest: tuple[Workload, Admitted] | None = None

    def _policy(self, workload: Workload) -> NamespacePolicy:
        namespace = workload.identity.namespace
        if namespace not in self._policies:
            self._policies[namespace] = namespace_policy(self._context, namespace, self._plugins)
        return self._policies[namespace]

    def affects(self, workload: Workload) -> bool:
        """Whether anything at all could be added to a workload, or refuse it."""
        return (
            names_a_policy(workload, self._context)
            or not self._policy(workload).is_empty
            or any(_missing_classes(self._context, workload))
        )

    def admit(self, workload: Workload) -> Admitted:
        """Return the workload as the scheduler will meet it."""
        # One check after another asks about the same workload.
        if self._latest is None or self._latest[0] is not workload:
            self._latest = workload, self._with_devices(self._admitted(workload))
        return self._latest[1]

    def _with_devices(self, admitted: Admitted) -> Admitted:
        if (devices := claimed_devices(self._context, admitted.workload, admitted.needs)) is None:
            return admitted
        return replace(
            admitted,
            needs=replace(admitted.needs, devices=devices),
            at_best=admitted.at_best and replace(admitted.at_best, devices=devices),
            flavors=tuple(Flavored(each.names, replace(each.needs, devices=devices)) for each in admitted.flavors),
        )

    def queued_by(self, workload: Workload) -> list[Object]:
        """Return a workload's Kueue queues, and the flavors that it could get."""
        if not queue_name(workload, self._context):
            return []
        names = dict.fromkeys(name for each in self.admit(workload).flavors for name in each.names)
        flavors = (self._context.find(*FLAVOR, "", name) for name in names)
        return [each for each in (*queues_of(workload, self._context), *flavors) if each]

    def created(self, admitted: Admitted) -> PodInfo:
        """Return all that scheduling reads of an admitted workload's pods."""
        return prioritised(self._context, PodInfo.of(admitted.workload, needs=admitted.needs))

    def unknowns(self, workload: Workload, pod: PodInfo) -> list[Unknown]:
        """Return what leaves it open whether a new pod runs, beside the doubts about what is added to it."""
        found = [*unmodelled(pod), *device_unknowns(self._context, workload, pod)]
        named = (self._context, PRIORITY, pod.priority_class)
        if is_lacking(*named) and not is_absent(*named):
            message = f"its PriorityClass {pod.priority_class} is not in the input or --cluster"
            found.insert(0, Unknown(message, ADD_IT, may_help=True))
        return [*found, *(Unknown(each.text, each.fix) for each in self.insecurities(workload) if each.unless)][
            :_MOST_UNKNOWNS
        ]

    def insecurities(self, workload: Workload) -> Iterator[Refusal]:
        """Yield what the Pod Security level of a workload's namespace refuses in it, or may."""
        policy = self._policy(workload)
        if (level := policy.security) is None:
            return
        rule, relax = f"the Pod Security level {level.name} of Namespace {policy.name}", "or change the level"
        # OpenShift gives each pod what its level demands.
        is_filled_in = self._plugins.is_openshift
        if (
            level.name == pod_security.RESTRICTED
            and not is_filled_in
            and (workload.is_supplied or not is_pod_spec(workload))
        ):
            yield Refusal(workload.route, f"{rule} refuses its pods", "", unless="its operator makes them comply")
        if not is_pod_spec(workload):
            return
        for breach in dict.fromkeys(pod_security.breaches(workload, level)):
            field = dotted(breach.route)
            if not breach.demand:
                unless = "" if breach.is_sure else "the API server's version allows it"
                unless = unless or ("" if self._context.listed("", "Namespace") else "the cluster exempts it")
                yield Refusal(
                    breach.route, f"{rule} forbids {field}, {SO_REFUSED}", f"remove it, {relax}", unless=unless
                )
            elif not (is_filled_in or workload.is_supplied):
                fix = f"set it to {breach.demand}, {relax}"
                yield Refusal(breach.route, f"{rule} demands {field}, {SO_REFUSED}", fix, unless="a webhook adds that")

    def selected_by_controller(self, workload: Workload) -> NodeRequirements:
        """Return the needs by which a DaemonSet picks its nodes. Only OpenShift's knows what a namespace adds."""
        needs = NodeRequirements.of(workload)
        additions = self._policy(workload).additions
        for addition in additions if additions and self._plugins.is_openshift else ():
            needs = Addition(addition.giver, addition.selector).added_to(needs)
        return needs

    def consulted(self, workload: Workload) -> list[Object]:
        """Return the objects, of Kubernetes' own kinds, that have a say in a workload's new pods."""
        context, namespace = self._context, workload.identity.namespace
        if namespace not in self._consulted:
            bounds = (each for kind in ("LimitRange", "ResourceQuota") for each in context.all("", kind))
            own = [each for each in bounds if identify(each).namespace == namespace]
            self._consulted[namespace] = [*filter(None, [context.find("", "Namespace", "", namespace)]), *own]
        names = ((kind, as_text(workload.spec.get(field))) for field, kind in _FIELDS.items())
        classes = (context.find(*kind, "", name) for kind, name in names if name)
        return [*self._consulted[namespace], *filter(None, classes)]

    def _admitted(self, workload: Workload) -> Admitted:
        policy = self._policy(workload)
        workload = with_defaults(workload, policy.limit_ranges)
        if not ((mutated := self._mutate(workload)) or self.affects(workload)):
            return Admitted(workload=workload, needs=self._needs(workload))
        mutated = mutated or Mutated(workload=workload)
        workload = mutated.workload
        needs = NodeRequirements.of(workload)
        refusals = [*_missing_classes(self._context, workload), *range_refusals(workload, policy.limit_ranges)]
        refusals += (each for each in self.insecurities(workload) if not each.unless)
        if policy.is_terminating:
            problem, fix = (
                f"Namespace {policy.name} is being deleted, {SO_REFUSED}",
                "wait until it is gone, and make it again",
            )
            refusals.insert(0, Refusal(workload.route, problem, fix, is_final=True))
        doubts = [*policy.doubts, *mutated.doubts]
        additions: list[Addition] = list(policy.additions)
        if name := as_text(workload.spec.get("runtimeClassName")):
            if addition := runtime_class(self._context, name, workload):
                additions.append(addition)
            elif not is_absent(self._context, RUNTIME, name):
                doubts.append(f"its RuntimeClass {name} is not in the input or --cluster")
        refusals += policy.refusals(workload, additions)
        at_best, hope = needs, ""
        for addition in (*additions, *mutated.additions):
            refusals += (clashes := list(addition.refusals(needs, workload)))
            if not addition.unless or (addition.narrows and not clashes):
                needs = addition.added_to(needs)
            if not addition.unless or not addition.narrows:
                at_best = addition.added_to(at_best)
            if addition.unless:
                what = "a node selector" if addition.narrows else "tolerations"
                hope = f"{addition.giver} adds {what}, unless {addition.unless}"
        if mutated.sidecars:
            at_best = at_best if mutated.guess else _with_sidecars(workload, at_best, mutated.sidecars)[1]
            (workload, needs), hope = _with_sidecars(workload, needs, mutated.sidecars), hope or mutated.guess
        queued = queued_for(self._context, workload, needs)
        return Admitted(
            workload=workload,
            needs=needs,
            flavors=queued.flavors,
            refusals=(*refusals, *queued.refusals),
            doubts=(*doubts, *queued.doubts),
            at_best=at_best if hope else None,
            hope=hope,
            is_placed=mutated.is_placed,
            is_guessed=bool(mutated.guess) or any(each.unless for each in mutated.additions),
        )
