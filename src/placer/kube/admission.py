"""The pod that the cluster will really create, given the objects beside its workload."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Mapping, Sequence
from itertools import islice, product
from typing import TYPE_CHECKING, Any

from msgspec import Struct
from msgspec.structs import replace

from placer.core.edits import Replace, applied
from placer.core.locations import Route, dotted
from placer.kube import namespace_plugins, pod_security, quantities
from placer.kube.affinity import Term, equalities
from placer.kube.field_tables.pods import is_pod_spec
from placer.kube.namespace_plugins import (
    ALLOWED_TOLERATIONS,
    DEFAULT_TOLERATIONS,
    NODE_SELECTOR,
    OPENSHIFT_SELECTOR,
    NamespacePlugins,
)
from placer.kube.objects import Context, Object, identify
from placer.kube.paths import as_list, as_map, as_text, find, get, steps, text_map
from placer.kube.pod_info import (
    DEFAULT_SCHEDULER,
    BySpec,
    Constraints,
    NodeRequirements,
    PodInfo,
    own_tolerations,
    selects,
)
from placer.kube.pod_spec_paths import SELECTOR, TOLERATIONS
from placer.kube.policies import names_a_policy, queue_name, queues_of
from placer.kube.quantities import UNIT, is_exclusive, spell
from placer.kube.requests import BY_DEVICE_CLASS, SIDES, Amounts, amounts, container_requests, requests
from placer.kube.resources import DRA, KUEUE
from placer.kube.taints import Fit, Taint, Toleration, tolerated
from placer.kube.unknowns import ADD_IT, Unknown
from placer.kube.validation import Mend, has_placeholder
from placer.kube.workloads import Container, Workload, overlaid

if TYPE_CHECKING:
    from placer.kube.devices import DeviceNeeds

_SCHEDULERS = (DEFAULT_SCHEDULER, "volcano", "scheduler-plugins-scheduler")
"""Those that are known to apply the default filters."""
RUNTIME = ("node.k8s.io", "RuntimeClass")
PRIORITY = ("scheduling.k8s.io", "PriorityClass")
_FIELDS = {"runtimeClassName": RUNTIME, "priorityClassName": PRIORITY}
_SYSTEM_PRIORITIES = {"system-cluster-critical": 2_000_000_000, "system-node-critical": 2_000_001_000}
_SO = "so the API server refuses the pod"
_MOST_COMBINATIONS = 256
_MOST_UNKNOWNS = 5


# What one object adds to a pod, and how it can refuse one.


class Refusal(Struct, frozen=True):
    """A reason for which the pod would never be created, or never be let out of its queue."""

    route: Route
    problem: str
    fix: str
    mend: Mend | None = None
    is_from_queue: bool = False
    is_final: bool = False
    """Whether it holds whatever else is not known of the pod."""
    unless: str = ""
    """What placer cannot see, and that would let the pod through. Empty if it is sure."""

    @property
    def text(self) -> str:
        """The problem, with its condition."""
        return f"{self.problem}, unless {self.unless}" if self.unless else self.problem


class Addition(Struct, frozen=True):
    """The selector, tolerations and overhead that an object gives to pods."""

    giver: str
    selector: Mapping[str, str] = {}
    tolerations: tuple[Toleration, ...] = ()
    overhead: Mapping[str, int] = {}
    unless: str = ""
    """Why it may not be added after all."""
    terms: tuple[Term, ...] | None = None
    """Required node affinity, for a pod that has none."""

    @property
    def narrows(self) -> bool:
        """Whether it keeps a pod off some nodes."""
        return bool(self.selector or self.terms)

    @property
    def is_empty(self) -> bool:
        """Whether it adds nothing."""
        return not (self.narrows or self.tolerations or self.overhead)

    def clashes(self, needs: NodeRequirements) -> dict[str, str]:
        """Return the entries of a pod's nodeSelector to which this gives another value."""
        selected = {each.key: each.values[0] for each in needs.constraints.selector}
        return {key: selected[key] for key, value in self.selector.items() if selected.get(key, value) != value}

    def refusals(self, needs: NodeRequirements, workload: Workload) -> Iterator[Refusal]:
        """Yield a refusal for each clash."""
        route = workload.field_route(SELECTOR) or workload.route
        for key, own in self.clashes(needs).items():
            given = f"{key}={self.selector[key]}"
            problem = f"it selects {key}={own}, but {self.giver} adds {given}, so the API server refuses the pod"
            fix = f"select {given}, or change {self.giver}"
            yield Refusal((*route, key), problem, fix, Mend((*route, key), self.selector[key]), unless=self.unless)

    def added_to(self, needs: NodeRequirements) -> NodeRequirements:
        """Return a pod's needs with this added."""
        selector = tuple(dict.fromkeys(needs.constraints.selector + equalities(self.selector)))
        requests = dict(needs.requests)
        for name, amount in self.overhead.items():
            requests[name] = requests.get(name, 0) + amount
        return replace(
            needs,
            constraints=Constraints(selector, needs.constraints.terms or self.terms or needs.constraints.terms),
            tolerations=needs.tolerations + self.tolerations,
            requests=tuple(sorted(requests.items())),
        )


def runtime_class(context: Context, name: str, workload: Workload) -> Addition | None:
    """Return what a RuntimeClass adds to a workload, or None if the class is not at hand."""
    data = context.find("node.k8s.io", "RuntimeClass", "", name)
    if data is None:
        return None
    scheduling = as_map(data.get("scheduling"))
    # A pod from a cluster has been given its overhead already.
    overhead = {} if workload.spec.get("overhead") else amounts(data.get("overhead"), "podFixed")
    return Addition(
        giver=f"RuntimeClass {name}",
        selector=text_map(scheduling.get("nodeSelector")),
        tolerations=tuple(map(Toleration.of, as_list(scheduling.get("tolerations")))),
        overhead={key: quantities.as_scheduled(key, amount) for key, amount in overhead.items() if amount > 0},
    )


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


def is_lacking(context: Context, kind: tuple[str, str], name: str) -> bool:
    """Whether a class is named and not at hand."""
    is_built_in = kind == PRIORITY and name in _SYSTEM_PRIORITIES
    return bool(name) and not is_built_in and context.find(*kind, "", name) is None


def is_absent(context: Context, kind: tuple[str, str], name: str) -> bool:
    """Whether a class is named and surely does not exist."""
    return context.listed(*kind) and is_lacking(context, kind, name) and not has_placeholder(name)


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
        return replace(pod, priority=_SYSTEM_PRIORITIES.get(pod.priority_class, pod.priority))
    preempts = pod.preempts and own.get("preemptionPolicy") != "Never"
    return replace(pod, priority_class=identify(own).name, priority=_value(own), preempts=preempts)


def _value(priority_class: Object) -> int:
    value = priority_class.get("value")
    return int(value) if isinstance(value, int | float) else 0


# What a namespace does to its pods: its annotations, and its LimitRanges.


class LimitRangeItem(Struct, frozen=True, kw_only=True, eq=False):
    """One item of a LimitRange: the defaults that it gives to containers, and the bounds that it holds them to."""

    name: str
    is_for_pods: bool
    """Whether it bounds the sum of a pod's containers, and not each of them."""
    default_requests: Amounts
    default_limits: Amounts
    least: Amounts
    most: Amounts
    ratios: Amounts


def read_limits(limit_range: dict[str, Any]) -> Iterator[LimitRangeItem]:
    """Yield the items that are about pods, with the defaults that the API server fills in."""
    for item in map(as_map, as_list(get(limit_range, ("spec", "limits")))):
        if item.get("type") in ("Container", "Pod"):
            least, most = amounts(item, "min"), amounts(item, "max")
            limits = {**most, **amounts(item, "default")}
            yield LimitRangeItem(
                name=identify(limit_range).name,
                is_for_pods=item["type"] == "Pod",
                default_requests={**least, **limits, **amounts(item, "defaultRequest")},
                default_limits=limits,
                least=least,
                most=most,
                ratios=amounts(item, "maxLimitRequestRatio"),
            )


def _blocks(workload: Workload) -> list[Route]:
    """Return where the resources are that will stand in the pod just as they are written."""
    if workload.is_partial or not workload.is_sized:
        return []
    if workload.is_supplied:
        route = workload.resources_route
        return [route] if route and get(workload.obj, route) else []
    return [(*container.route, "resources") for container in workload.containers()]


def with_defaults(workload: Workload, ranges: Sequence[LimitRangeItem]) -> Workload:
    """Return a workload with the requests and limits that it lacks filled in."""
    ranges = [each for each in ranges if not each.is_for_pods]
    edits = []
    for route in _blocks(workload) if ranges else ():
        block = as_map(get(workload.obj, route))
        own_requests, own_limits = (as_map(block.get(side)) for side in SIDES)
        # A container's own limit has become its request before any default is looked at.
        requests, limits = {**own_limits, **own_requests}, dict(own_limits)
        for each in ranges:
            requests = {**{name: spell(amount) for name, amount in each.default_requests.items()}, **requests}
            limits = {**{name: spell(amount) for name, amount in each.default_limits.items()}, **limits}
        edits.append(Replace(route, {**block, "requests": requests, "limits": limits}))
    return workload.within(applied(workload.obj, edits)) if edits else workload


def _range_refusals(workload: Workload, ranges: Sequence[LimitRangeItem]) -> Iterator[Refusal]:
    """Yield what the ranges refuse in a workload that has its defaults."""
    for each in ranges:
        if not each.is_for_pods:
            for route in _blocks(workload):
                block = get(workload.obj, route)
                yield from _breaches(each, amounts(block, "requests"), amounts(block, "limits"), route)
        elif _blocks(workload) and not workload.is_supplied:
            yield from _breaches(each, _total(workload, "requests"), _total(workload, "limits"), workload.route)


def _total(workload: Workload, side: str) -> Amounts:
    containers = workload.containers()
    if side == "limits":
        containers = [
            replace(each, data={**each.data, "resources": {side: get(each.data, ("resources", side))}})
            for each in containers
        ]
    whole = amounts(workload.spec.get("resources"), side)
    return {**container_requests(containers), **whole}


def _breaches(bounds: LimitRangeItem, requests: Amounts, limits: Amounts, route: Route) -> Iterator[Refusal]:
    def refusal(name: str, problem: str, fix: str) -> Refusal:
        subject = f"the pod's {name}" if bounds.is_for_pods else f"a container's {name}"
        return Refusal(route, f"{subject} {problem} LimitRange {bounds.name}, so the API server refuses the pod", fix)

    for name, limit in () if bounds.is_for_pods else bounds.default_limits.items():
        request = requests.get(name, 0)
        if limits.get(name) == limit and (request > limit or (request != limit and is_exclusive(name))):
            problem = f"request of {spell(request)} does not suit the default limit of {spell(limit)} from"
            yield refusal(name, problem, f"give it a {name} limit of {spell(request)} too")
    for name, least in bounds.least.items():
        if min(requests.get(name, -1), limits.get(name, least)) < least:
            yield refusal(name, f"request is below the minimum of {spell(least)} in", f"ask for {spell(least)} or more")
    for name, most in bounds.most.items():
        if name not in limits or max(limits[name], requests.get(name, 0)) > most:
            problem = f"is not held to the maximum of {spell(most)} in"
            yield refusal(name, problem, f"set its request and limit to {spell(most)} or less")
    for name, ratio in bounds.ratios.items():
        request, limit = requests.get(name, 0), limits.get(name, 0)
        if not (request and limit) or limit * UNIT > ratio * request:
            problem = f"limit is not within {ratio / UNIT:g} times its request, as is demanded by"
            yield refusal(name, problem, "set both, and bring them closer together")


class NamespacePolicy(Struct, frozen=True, kw_only=True, eq=False):
    """All that applies to every pod of one namespace."""

    name: str
    additions: tuple[Addition, ...]
    allowed_tolerations: tuple[Toleration, ...]
    """If there are any, a pod may have no toleration beyond them."""
    allows_all_if: str
    """Why those may not hold."""
    limit_ranges: tuple[LimitRangeItem, ...]
    doubts: tuple[str, ...]
    is_terminating: bool
    security: pod_security.Level | None

    @property
    def is_empty(self) -> bool:
        """Whether it leaves pods as they are."""
        is_guarded = self.allowed_tolerations or self.is_terminating or self.security
        return not (is_guarded or self.additions or self.limit_ranges or self.doubts)

    def refusals(self, workload: Workload, additions: Sequence[Addition]) -> Iterator[Refusal]:
        """Yield a refusal for each toleration that is not allowed, whether it is the pod's own or added."""
        route, unless = workload.field_route(TOLERATIONS) or workload.route, self.allows_all_if
        allow = f"add it to the annotation {ALLOWED_TOLERATIONS}"
        for index, own in enumerate(own_tolerations(workload)):
            if not self._allows(own):
                problem = f"Namespace {self.name} does not allow a toleration of {own}, {_SO}"
                yield Refusal(
                    (*route, index), problem, f"remove it, or {allow}", Mend((*route, index), None), unless=unless
                )
        for addition in additions:
            for added in (each for each in addition.tolerations if not self._allows(each)):
                problem = f"Namespace {self.name} does not allow the toleration of {added} from {addition.giver}, {_SO}"
                yield Refusal(workload.route, problem, allow, unless=unless)

    def _allows(self, toleration: Toleration) -> bool:
        return not self.allowed_tolerations or any(each.covers(toleration) for each in self.allowed_tolerations)


def _namespace(context: Context, name: str) -> Object | None:
    """Return a Namespace as an apply leaves it, which keeps what others have put on it."""
    own = context.find("", "Namespace", "", name) if name else None
    live = next((each for each in context.saved("", "Namespace") if each["metadata"].get("name") == name), None)
    return {**overlaid(live, own), "status": live.get("status")} if live and own else own


def _unless_off(plugin: str, is_on: bool | None) -> str:
    return "" if is_on else f"the admission plugin {plugin} is off, as it is by default; no running pod shows which"


def namespace_policy(context: Context, name: str, plugins: NamespacePlugins) -> NamespacePolicy:
    """Read a namespace's policy. One that is not at hand is taken to have no labels or annotations."""
    namespace = _namespace(context, name)
    annotations = text_map(get(namespace, ("metadata", "annotations")))
    if namespace and OPENSHIFT_SELECTOR not in annotations and NODE_SELECTOR not in annotations:
        settings = context.find("config.openshift.io", "Scheduler", "", "cluster")
        annotations[OPENSHIFT_SELECTOR] = as_text(get(settings, ("spec", "defaultNodeSelector")))
    selects = NODE_SELECTOR in annotations and plugins.selects
    tolerates = bool(annotations.keys() & {DEFAULT_TOLERATIONS, ALLOWED_TOLERATIONS}) and plugins.tolerates
    in_force = {OPENSHIFT_SELECTOR: True, NODE_SELECTOR: selects}
    texts = {key: annotations.get(key, "") for key, is_on in in_force.items() if is_on is not False}
    selectors = {key: namespace_plugins.read_selector(text) for key, text in texts.items()}
    lists = {
        key: namespace_plugins.read_tolerations("" if tolerates is False else annotations.get(key, ""))
        for key in (DEFAULT_TOLERATIONS, ALLOWED_TOLERATIONS)
    }
    giver, unless_off = f"Namespace {name}", _unless_off("PodTolerationRestriction", tolerates)
    additions = [
        Addition(giver, selector, unless=_unless_off("PodNodeSelector", in_force[key]))
        for key, selector in selectors.items()
        if selector
    ]
    if defaults := lists[DEFAULT_TOLERATIONS]:
        additions.append(Addition(giver, tolerations=defaults, unless=unless_off))
    ranges = (each for each in context.all("", "LimitRange") if identify(each).namespace == name)
    unread = (key for key, value in (*selectors.items(), *lists.items()) if value is None)
    return NamespacePolicy(
        name=name,
        additions=tuple(additions),
        allowed_tolerations=lists[ALLOWED_TOLERATIONS] or (),
        allows_all_if=unless_off,
        limit_ranges=tuple(limits for each in ranges for limits in read_limits(each)),
        doubts=tuple(f"the annotation {key} of {giver} cannot be read" for key in unread),
        is_terminating=bool(get(namespace, ("metadata", "deletionTimestamp")))
        or get(namespace, ("status", "phase")) == "Terminating",
        security=pod_security.Level.of(text_map(get(namespace, ("metadata", "labels")))),
    )


# What Kueue adds to a pod: the labels and tolerations of the flavors that its queue gives it.


class Flavored(Struct, frozen=True):
    """A pod's needs under one flavor from each group of resources that it asks for."""

    names: tuple[str, ...]
    needs: NodeRequirements


class Queued(Struct, frozen=True):
    """What a queue makes of a pod."""

    flavors: tuple[Flavored, ...] = ()
    refusals: tuple[Refusal, ...] = ()
    doubts: tuple[str, ...] = ()


_FLAVOR = (KUEUE, "ResourceFlavor")


def _absent(kind: str, name: str) -> Queued:
    return Queued(doubts=(f"Kueue's {kind} {name} is not in the input or --cluster",))


def _queued(context: Context, workload: Workload, needs: NodeRequirements) -> Queued:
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
        if is_absent(context, _FLAVOR, flavor):
            problem = f"ResourceFlavor {flavor} does not exist, so ClusterQueue {cluster_name} admits no job"
            fix = "create the ResourceFlavor, or take it out of the ClusterQueue"
            return Queued(refusals=(Refusal(workload.route, problem, fix, is_from_queue=True),))
        if context.find(*_FLAVOR, "", flavor) is None:
            return _absent("ResourceFlavor", flavor)
    groups: list[list[Addition]] = []
    for names in _flavor_names(queue, needs):
        flavors = {each: context.find(*_FLAVOR, "", each) for each in names}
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
        flavors = (self._context.find(*_FLAVOR, "", name) for name in names)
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
                yield Refusal(breach.route, f"{rule} forbids {field}, {_SO}", f"remove it, {relax}", unless=unless)
            elif not (is_filled_in or workload.is_supplied):
                fix = f"set it to {breach.demand}, {relax}"
                yield Refusal(breach.route, f"{rule} demands {field}, {_SO}", fix, unless="a webhook adds that")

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
        refusals = [*_missing_classes(self._context, workload), *_range_refusals(workload, policy.limit_ranges)]
        refusals += (each for each in self.insecurities(workload) if not each.unless)
        if policy.is_terminating:
            problem, fix = (
                f"Namespace {policy.name} is being deleted, {_SO}",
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
        queued = _queued(self._context, workload, needs)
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
