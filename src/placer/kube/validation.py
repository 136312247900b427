"""All that the API server would refuse in a workload's own fields."""

from __future__ import annotations

import re
from collections.abc import Callable, Iterable, Iterator, Sequence
from enum import Enum, auto
from typing import Any, NamedTuple

from msgspec import Struct

from placer.core.locations import Route
from placer.core.words import nearest, suggest
from placer.kube import affinity, labels, quantities, taints
from placer.kube.kinds import BUILT_IN
from placer.kube.paths import EACH_ITEM, as_list, as_map, get, type_name
from placer.kube.pod_spec_paths import AFFINITY, FIELDS, SELECTOR, TOLERATIONS
from placer.kube.quantities import spell
from placer.kube.requests import SIDES, amounts, container_requests, pod_level
from placer.kube.workloads import Workload

_STANDARD = ("cpu", "memory", "ephemeral-storage")
_HUGE_PAGES = "hugepages-"


# What the API server refuses in a selector, a toleration or an affinity.


class Flaw(Enum):
    """The sorts of fault that are not always final."""

    OTHER = auto()
    PLACEHOLDER = auto()
    """The value is a parameter that a later step may fill in."""
    NO_LIMIT = auto()
    """A request needs a limit, which a runtime may supply."""
    NO_CONTAINERS = auto()
    """A patch need not list any."""


class Mend(NamedTuple):
    """The scalar that belongs at a route. None means that the entry should go."""

    route: Route
    value: str | None


class Fault(Struct, frozen=True):
    """A value that would be refused, and how to mend it."""

    route: Route
    problem: str
    fix: str
    flaw: Flaw = Flaw.OTHER
    mend: Mend | None = None
    """The fix as data, where there is no choice to be made."""


def flaw_of(value: object) -> Flaw:
    """Return the sort of fault that a refused value has."""
    return Flaw.PLACEHOLDER if has_placeholder(value) else Flaw.OTHER


def has_placeholder(value: object) -> bool:
    """Whether any text in a value is a parameter: `$NAME`, `${...}`, `$(...)` or `{{...}}`."""
    text = str(value)
    return "{{" in text or ("$" in text and re.search(r"\$[A-Za-z_{(]", text) is not None)


Faults = Iterator[Fault]


def typed(value: Any, expected: type, route: Route) -> Faults:
    """Yield a fault unless a value is null or of the type."""
    if expected is int and isinstance(value, float) and value.is_integer():
        return
    if value is None or (isinstance(value, expected) and not isinstance(value, bool)):
        return
    scalar = expected is str and not isinstance(value, dict | list)
    wanted = "a whole number" if expected is int else type_name(expected)
    shown = repr(value) if isinstance(value, str) and has_placeholder(value) else type_name(type(value))
    flaw = flaw_of(value) if isinstance(value, str) else Flaw.OTHER
    problem = f"is {shown}, not {wanted}"
    if not scalar:
        yield Fault(route, problem, f"make it {wanted}", flaw)
        return
    # `1.10` and `yes` are read as 1.1 and true, so only the file knows how they were meant.
    is_exact = isinstance(value, int) and not isinstance(value, bool)
    text = getattr(value, "text", str(value))
    yield Fault(route, problem, "put it in quotes", flaw, Mend(route, text) if is_exact else None)


def _text(value: Any, route: Route, problem: Callable[[str], labels.Complaint | None]) -> Faults:
    yield from typed(value, str, route)
    if isinstance(value, str | None) and (found := problem(value or "")):
        yield Fault(route, found.problem, found.fix, flaw_of(value))


def _one_of(value: Any, route: Route, known: Sequence[str]) -> Faults:
    if value is None:
        yield Fault(route, "is missing", suggest("", known))
    elif value not in known:
        right = nearest(str(value), known)
        mend = Mend(route, right) if right else None
        yield Fault(route, f"cannot be {value!r}", suggest(str(value), known), flaw_of(value), mend)


def _each(value: Any, route: Route, check: Callable[[dict[str, Any], Route], Faults]) -> Faults:
    yield from typed(value, list, route)
    for index, item in enumerate(as_list(value)):
        at = (*route, index)
        yield from check(as_map(item), at) if isinstance(item, dict | None) else typed(item, dict, at)


def selector_faults(selector: Any, route: Route) -> Faults:
    """Check a map of labels."""
    yield from typed(selector, dict, route)
    for key, value in as_map(selector).items():
        yield from _text(key, (*route, key), labels.key_complaint)
        yield from _text(value, (*route, key), labels.value_complaint)


def toleration_faults(item: dict[str, Any], route: Route) -> Faults:
    """Check one toleration."""
    types = {"key": str, "operator": str, "value": str, "effect": str, "tolerationSeconds": int}
    faults = [f for name, kind in types.items() for f in typed(item.get(name), kind, (*route, name))]
    if faults:
        yield from faults
        return
    key, value, effect = item.get("key"), item.get("value"), item.get("effect")
    operator = item.get("operator") or "Equal"
    if key:
        yield from _text(key, (*route, "key"), labels.key_complaint)
    elif operator != "Exists":
        yield Fault(route, "has no key", "give it a key, or `operator: Exists` to match every taint")
    if operator == "Equal":
        yield from _text(value, (*route, "value"), labels.value_complaint)
    elif operator in ("Gt", "Lt"):
        fix = "use Equal or Exists, unless your cluster enables TaintTolerationComparisonOperators"
        yield Fault((*route, "operator"), f"cannot be {operator!r} by default", fix)
    elif operator == "Exists" and value:
        at = (*route, "value")
        yield Fault(at, "must be empty with Exists", "remove it, or use `operator: Equal`", mend=Mend(at, None))
    else:
        yield from _one_of(operator, (*route, "operator"), ("Equal", "Exists"))
    if effect:
        yield from _one_of(effect, (*route, "effect"), taints.EFFECTS)
    if item.get("tolerationSeconds") is not None and effect != taints.NO_EXECUTE:
        fix = "remove it, or set `effect: NoExecute`"
        at = (*route, "tolerationSeconds")
        yield Fault(at, "is only for NoExecute", fix, mend=Mend(at, None))


def tolerations_faults(tolerations: Any, route: Route) -> Faults:
    """Check a list of tolerations."""
    return _each(tolerations, route, toleration_faults)


def _expression(
    item: dict[str, Any],
    route: Route,
    operators: Sequence[str] = affinity.OPERATORS,
    value_problem: Callable[[str], labels.Complaint | None] = labels.value_complaint,
) -> Faults:
    operator, values, at = item.get("operator"), as_list(item.get("values")), (*route, "values")
    yield from _text(item.get("key"), (*route, "key"), labels.key_complaint)
    yield from _one_of(operator, (*route, "operator"), operators)
    yield from typed(item.get("values"), list, at)
    if operator in ("In", "NotIn") and item.get("values") in (None, []):
        yield Fault(at, f"cannot be empty with {operator}", "list at least one value")
    elif operator in ("Exists", "DoesNotExist") and values:
        yield Fault(at, f"must be empty with {operator}", "remove the values, or use In or NotIn", mend=Mend(at, None))
    elif operator in ("Gt", "Lt") and len(values) != 1:
        yield Fault(at, f"must hold one value with {operator}", "give one whole number, in quotes")
    for index, value in enumerate(values):
        yield from _text(value, (*at, index), value_problem)


def _field(item: dict[str, Any], route: Route) -> Faults:
    values = item.get("values")
    yield from _one_of(item.get("key"), (*route, "key"), (affinity.NODE_NAME,))
    yield from _one_of(item.get("operator"), (*route, "operator"), ("In", "NotIn"))
    if not (isinstance(values, list) and len(values) == 1):
        yield Fault((*route, "values"), "must hold one node name", "give each node a term of its own")
    elif not (isinstance(values[0], str) and labels.is_dns_name(values[0])):
        yield Fault(
            (*route, "values", 0), f"{values[0]!r} is not a node name", "use a lower-case DNS name", flaw_of(values[0])
        )


def _term(term: dict[str, Any], route: Route) -> Faults:
    yield from _each(term.get("matchExpressions"), (*route, "matchExpressions"), _expression)
    yield from _each(term.get("matchFields"), (*route, "matchFields"), _field)


def _weight(item: dict[str, Any], route: Route) -> Faults:
    weight, at = item.get("weight"), (*route, "weight")
    if faults := list(typed(weight, int, at)):
        yield from faults
    elif not 1 <= (weight or 0) <= 100:
        yield Fault(at, "is not from 1 to 100", "give a weight in that range")


def _preference(item: dict[str, Any], route: Route) -> Faults:
    def expression(each: dict[str, Any], at: Route) -> Faults:
        # The API server checks the values of required terms only.
        return _expression(each, at, value_problem=lambda _: None)

    term, at = item.get("preference"), (*route, "preference")
    yield from _weight(item, route)
    yield from typed(term, dict, at)
    yield from _each(as_map(term).get("matchExpressions"), (*at, "matchExpressions"), expression)
    yield from _each(as_map(term).get("matchFields"), (*at, "matchFields"), _field)


def node_affinity_faults(data: Any, route: Route) -> Faults:
    """Check the `nodeAffinity` of an affinity."""
    node, required_key = affinity.REQUIRED
    own, at = as_map(data).get(node), (*route, *affinity.TERMS)
    required = as_map(own).get(required_key)
    yield from typed(data, dict, route)
    yield from typed(own, dict, (*route, node))
    yield from typed(required, dict, at[:-1])
    if isinstance(required, dict):
        if required.get(affinity.TERMS[-1]) in (None, []):
            yield Fault(at, "needs at least one term", f"add a term, or remove {required_key}")
        yield from _each(required.get(affinity.TERMS[-1]), at, _term)
    preferred = as_map(own).get(affinity.PREFERRED[1])
    yield from _each(preferred, (*route, *affinity.PREFERRED), _preference)


def _pod_term(term: dict[str, Any], route: Route) -> Faults:
    def expression(each: dict[str, Any], at: Route) -> Faults:
        return _expression(each, at, affinity.OPERATORS[:4])

    if term.get("topologyKey") in (None, ""):
        yield Fault(route, "has no topologyKey", "add one, such as kubernetes.io/hostname")
    else:
        yield from _text(term["topologyKey"], (*route, "topologyKey"), labels.key_complaint)
    yield from typed(term.get("namespaces"), list, (*route, "namespaces"))
    for name in ("labelSelector", "namespaceSelector"):
        selector, at = as_map(term.get(name)), (*route, name)
        yield from typed(term.get(name), dict, at)
        yield from selector_faults(selector.get("matchLabels"), (*at, "matchLabels"))
        yield from _each(selector.get("matchExpressions"), (*at, "matchExpressions"), expression)


def _weighted_pod_term(item: dict[str, Any], route: Route) -> Faults:
    yield from _weight(item, route)
    yield from _pod_term(as_map(item.get("podAffinityTerm")), (*route, "podAffinityTerm"))


def affinity_faults(data: Any, route: Route) -> Faults:
    """Check node affinity, pod affinity and pod anti-affinity."""
    yield from node_affinity_faults(data, route)
    required, preferred = affinity.REQUIRED[1], affinity.PREFERRED[1]
    for name in ("podAffinity", "podAntiAffinity"):
        rules, at = as_map(data).get(name), (*route, name)
        yield from typed(rules, dict, at)
        yield from _each(as_map(rules).get(required), (*at, required), _pod_term)
        yield from _each(as_map(rules).get(preferred), (*at, preferred), _weighted_pod_term)


FIELD_CHECKS = {SELECTOR: selector_faults, TOLERATIONS: tolerations_faults, AFFINITY: affinity_faults}


def has_parameters(workload: Workload) -> bool:
    """Whether a scheduling field holds a placeholder."""
    return has_placeholder([workload.field(field) for field in FIELDS])


# What the API server refuses in requests and limits.


def name_fault(name: str, route: Route) -> Faults:
    """Check the name of a container's resource."""
    if found := labels.key_complaint(name):
        yield Fault(route, found.problem, found.fix, flaw_of(name))
    elif "/" not in name and name not in _STANDARD and not name.startswith(_HUGE_PAGES):
        fix = suggest(name, (*_STANDARD, "nvidia.com/gpu")) if name.lower() != "gpu" else "use nvidia.com/gpu"
        yield Fault(route, "is not a standard resource, so it needs a domain", fix)
    elif quantities.is_extended(name) and name.startswith("requests."):
        yield Fault(route, "is a quota's name for a resource", "drop `requests.`")


def amount_fault(name: str, value: Any, route: Route) -> Faults:
    """Check one request or limit."""
    amount = 0 if value is None else quantities.parse(value)
    if amount is None:
        yield Fault(route, f"{value!r} is not a quantity", quantities.ADVICE, flaw_of(value))
    elif amount < 0:
        yield Fault(route, "is negative", "use zero or more")
    elif quantities.is_extended(name) and quantities.round_up(amount, quantities.MILLI) % quantities.UNIT:
        yield Fault(route, "is not a whole number", "extended resources cannot be split; round it")
    elif name.startswith(_HUGE_PAGES):
        page = quantities.parse(name.removeprefix(_HUGE_PAGES))
        if not page or page < 0 or page % quantities.UNIT or quantities.as_scheduled(name, amount) % page:
            yield Fault(route, "is not a whole number of pages", "use a multiple of the page size")


def block_faults(block: Any, route: Route, defaulted: Iterable[str] = ()) -> Faults:
    """Check one `resources` block, to which the API server will add requests for `defaulted`."""
    yield from typed(block, dict, route)
    for side in SIDES:
        written = as_map(block).get(side)
        yield from typed(written, dict, (*route, side))
        for name, value in as_map(written).items():
            yield from name_fault(name, (*route, side, name))
            yield from amount_fault(name, value, (*route, side, name))
    limits = amounts(block, "limits")
    for name, request in amounts(block, "requests").items():
        at, limit = (*route, "requests", name), limits.get(name)
        raised = Mend((*route, "limits", name), spell(request))
        if quantities.is_exclusive(name) and limit != request:
            fix = f'set both to one number, as in `limits: {{{name}: "{spell(request)}"}}`'
            if limit is None:
                yield Fault(at, "has no limit", fix, Flaw.NO_LIMIT, raised)
            else:
                yield Fault(at, f"differs from its limit of {spell(limit)}", fix, mend=raised)
        elif limit is not None and request > limit:
            yield Fault(
                at, f"is above its limit of {spell(limit)}", f"raise the limit to {spell(request)}", mend=raised
            )
    names = {name for side in SIDES for name in as_map(as_map(block).get(side))}
    if any(name.startswith(_HUGE_PAGES) for name in names) and not {*names, *defaulted} & {"cpu", "memory"}:
        yield Fault(route, "has huge pages alone", "add a cpu or memory request")


def resource_faults(workload: Workload) -> Faults:
    """Check every container's resources, and the pod's own against them."""
    for route, block in workload.resource_blocks():
        yield from block_faults(block, route)
    if (whole := pod_level(workload)) is not None:
        yield from _pod_level_faults(workload, whole, (*workload.route, "resources"))


def _pod_level_faults(workload: Workload, whole: Any, route: Route) -> Faults:
    limits, requests = amounts(whole, "limits"), amounts(whole, "requests")
    needed = container_requests(workload.containers())
    yield from block_faults(whole, route, needed if limits else ())
    for name, amount in {**limits, **requests}.items():
        at = (*route, "requests" if name in requests else "limits", name)
        if name not in ("cpu", "memory") and not name.startswith(_HUGE_PAGES):
            yield Fault(at, "cannot be set for a pod as a whole", "move it to a container")
        elif needed.get(name, amount) > amount:
            total = spell(needed[name])
            yield Fault(
                at, f"is below the containers' requests of {total}", f"raise it to {total}", mend=Mend(at, total)
            )
    for container in workload.containers():
        for name, limit in amounts(container.data.get("resources"), "limits").items():
            if not container.is_init and limit > limits.get(name, limit):
                at = (*container.route, "resources", "limits", name)
                most = spell(limits[name])
                yield Fault(at, f"is above the pod's limit of {most}", "lower it to that", mend=Mend(at, most))


def container_faults(workload: Workload) -> Faults:
    """Check that each list of containers is a list of maps, and that a pod of one of Kubernetes' own kinds has one."""
    contents, identity = workload.site.contents, workload.identity
    paths = (*contents.containers, *contents.init_containers)
    for path in paths:
        # A path that a profile gives is there in both forms, as it may name one container or a list.
        if (holder := path.removesuffix(EACH_ITEM)) in paths:
            continue
        for route, value in workload.found(holder):
            yield from typed(value, list, route)
            for index, item in enumerate(as_list(value)):
                if item is None:
                    yield Fault((*route, index), "is empty", "fill it in, or remove it")
                yield from typed(item, dict, (*route, index))
    # An operator may add the containers itself.
    if (identity.group, identity.kind) in BUILT_IN and workload.spec.get("containers") in (None, []):
        yield Fault(workload.route, "has no containers", "list at least one under `containers`", Flaw.NO_CONTAINERS)


def unreadable(pod: Workload) -> Faults:
    """Yield what keeps the requests of a cluster's pod from being added up."""
    yield from container_faults(pod)
    for route, block in (*pod.resource_blocks(), ((*pod.route, "resources"), pod.spec.get("resources"))):
        yield from typed(block, dict, route)
        for side in SIDES:
            written = as_map(block).get(side)
            yield from typed(written, dict, (*route, side))
            for name, value in as_map(written).items():
                if value is not None and quantities.parse(value) is None:
                    yield Fault((*route, side, name), "is not a quantity", quantities.ADVICE)


def faults(workload: Workload) -> Faults:
    """Yield every fault in a workload's own containers, scheduling fields and resources."""
    yield from container_faults(workload)
    for field, validate in FIELD_CHECKS.items():
        if (route := workload.field_route(field)) is not None:
            yield from validate(get(workload.obj, route), route)
    if workload.is_sized:
        # A runtime may supply the limit.
        yield from (
            each for each in resource_faults(workload) if not (workload.is_partial and each.flaw is Flaw.NO_LIMIT)
        )
