"""What a namespace does to its pods: its annotations, and its LimitRanges."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from typing import Any

from msgspec import Struct
from msgspec.structs import replace

from placer.core.edits import Replace, applied
from placer.core.locations import Route
from placer.kube import namespace_plugins, pod_security
from placer.kube.additions import Addition, Refusal
from placer.kube.namespace_plugins import (
    ALLOWED_TOLERATIONS,
    DEFAULT_TOLERATIONS,
    NODE_SELECTOR,
    OPENSHIFT_SELECTOR,
    NamespacePlugins,
)
from placer.kube.objects import Context, Object, identify
from placer.kube.paths import as_list, as_map, as_text, get, text_map
from placer.kube.pod_info import (
    own_tolerations,
)
from placer.kube.pod_spec_paths import TOLERATIONS
from placer.kube.quantities import UNIT, is_exclusive, spell
from placer.kube.requests import SIDES, Amounts, amounts, container_requests
from placer.kube.taints import Toleration
from placer.kube.validation import Mend
from placer.kube.workloads import Workload, overlaid

SO_REFUSED = "so the API server refuses the pod"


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


def range_refusals(workload: Workload, ranges: Sequence[LimitRangeItem]) -> Iterator[Refusal]:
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
                problem = f"Namespace {self.name} does not allow a toleration of {own}, {SO_REFUSED}"
                yield Refusal(
                    (*route, index), problem, f"remove it, or {allow}", Mend((*route, index), None), unless=unless
                )
        for addition in additions:
            for added in (each for each in addition.tolerations if not self._allows(each)):
                problem = (
                    f"Namespace {self.name} does not allow the toleration of {added} from {addition.giver}, "
                    f"{SO_REFUSED}"
                )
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
