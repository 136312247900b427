"""Carry out one choice on one pod."""

from __future__ import annotations

from typing import Any

from placer.core.errors import Conflict, FieldError
from placer.core.findings import Finding
from placer.core.locations import Route
from placer.core.words import suggest
from placer.kube import labels, pod_spec_paths, quantities
from placer.kube.paths import as_map, as_text, get, text_map
from placer.kube.pod_info import Constraints, NodeRequirements
from placer.kube.pod_spec_paths import FieldScope, Role
from placer.kube.requests import SIDES
from placer.kube.taints import Fit
from placer.kube.validation import resource_faults, typed
from placer.kube.workloads import Container, Workload
from placer.plan import conflicts
from placer.plan.conflicts import KEEP_ADVICE
from placer.plan.draft import PodDraft, refuse
from placer.plan.node_fields import prefer, require, select, tolerate
from placer.profile.choice import Choice
from placer.profile.model import PREFER, REPLACE, REQUIRE, Pool, Profile
from placer.scheduler import platforms
from placer.scheduler.filters import judge
from placer.scheduler.platforms import ImageFacts

_LABELS = ("metadata", "labels")
DEFAULT_CONTAINER = "kubectl.kubernetes.io/default-container"


def schedule(pod: PodDraft, choice: Choice, profile: Profile) -> list[Pool]:
    """Write the tolerations, selector and affinity. Return the pools that stay open to the pod."""
    pools, workload = list(choice.pools), pod.workload

    def is_written_here(field: str) -> bool:
        # Defaults that lack a field leave it to the pods under them.
        return workload.layer is not FieldScope.DEFAULTS or workload.field_route(field) is not None

    is_moved = False
    if pools and choice.mode == REQUIRE:
        constraints = Constraints.of(pod.workload)
        if not (pools := conflicts.open_pools(constraints, choice.pools, profile)):
            conflicts.resolve(pod, choice, profile)
            is_moved = True
            constraints = Constraints.of(pod.workload)
            pools = conflicts.open_pools(constraints, choice.pools, profile)
        if len(choice.pools) == 1 and workload.field_route(pod_spec_paths.SELECTOR):
            select(pod, pools[0], constraints)
        elif is_written_here(pod_spec_paths.AFFINITY):
            require(pod, choice.pools, profile.nodes)
    elif pools and choice.mode == PREFER and is_written_here(pod_spec_paths.AFFINITY):
        prefer(pod, [pool.labels for pool in pools], f"prefer {', then '.join(choice.names)}")
    if is_written_here(pod_spec_paths.TOLERATIONS):
        tolerate(pod, pools)
    if is_moved:
        from placer.plan.remove import prune_emptied

        prune_emptied(pod, workload)
    return pools


def label(pod: PodDraft, choice: Choice) -> None:
    """Put a lone pool's workload labels on the object. Kueue and its like admit it by those."""
    if len(choice.pools) != 1 or not (wanted := choice.pools[0].workload_labels):
        return
    present = text_map(get(pod.draft.obj, _LABELS))
    changed = {key: value for key, value in wanted.items() if present.get(key) != value}
    for key, value in changed.items():
        if present.get(key) and choice.on_conflict != REPLACE:
            raise Conflict(
                f"conflict with pool {choice.names[0]}, chosen by {choice.source}: the pool sets the label "
                f"{key}={value}, but it has {present[key]}",
                f"Move it with --on-conflict replace, {KEEP_ADVICE}",
                (*_LABELS, key),
            )
    pod.draft.update(_LABELS, changed, f"label it {labels.spell(changed)}")


def place(pod: PodDraft, choice: Choice, profile: Profile, facts: ImageFacts) -> None:
    """Make the changes, or raise `Conflict` or `Unsupported` with some of them made."""
    before = pod.workload
    pools = schedule(pod, choice, profile)
    if choice.mode == REQUIRE:
        size(pod, choice)
        label(pod, choice)
    if choice.architectures and (before.layer is not FieldScope.OVERRIDE or before.knows_its_images):
        from placer.plan import architectures

        tied = [profile.nodes[pool.name] for pool in pools if choice.mode == REQUIRE]
        architectures.constrain(pod, choice, facts, tied)
    if pod.workload.obj is not before.obj:
        refuse_harm(pod, before, choice, profile, facts)


def refuse_harm(pod: PodDraft, before: Workload, choice: Choice, profile: Profile, facts: ImageFacts) -> None:
    """Refuse a placement after which `check` would report an error that it did not before."""
    if facts is platforms.no_facts and not (choice.architectures or profile.has_sizes):
        return
    after, places = pod.workload, profile.nodes.values()
    mismatch = None if facts is platforms.no_facts else next(platforms.mismatches(after, facts, places), None)
    if mismatch and not any(platforms.mismatches(before, facts, places)):
        advice = f"Add `architectures` to the rule, choose another pool, {KEEP_ADVICE}"
        raise Conflict(f"conflict: once placed {mismatch}", advice, after.route)
    if not places or not (choice.architectures or profile.has_sizes):
        return
    placed = NodeRequirements.of(after)
    verdicts = {nodes.name: judge(placed, nodes) for nodes in places}
    targets = choice.names if choice.pools and choice.mode == REQUIRE else tuple(verdicts)
    if any(verdicts[name].fit is not Fit.BLOCKED for name in targets):
        return
    why = ". ".join(f"{name}: {'; '.join(each.message for each in verdicts[name].deciding)}" for name in targets)
    original = NodeRequirements.of(before)
    if all(verdict.fit is Fit.BLOCKED for verdict in verdicts.values()) and any(
        judge(original, nodes).fit is not Fit.BLOCKED for nodes in places
    ):
        advice = f"Lower its requests, choose another pool, {KEEP_ADVICE}"
        raise Conflict(f"conflict: once placed it would stay Pending. {why}", advice, after.route)
    pod.remarks.append(Finding.warning(f"it does not fit its pool. {why}"))


def size(pod: PodDraft, choice: Choice) -> None:
    """Write the rule's resources, over those of a lone pool."""
    of_pool = choice.pools[0].resources if len(choice.pools) == 1 else {}
    if not (of_pool or choice.resources):
        return
    workload = pod.workload
    if workload.layer is FieldScope.OVERRIDE or not _is_meant(workload, choice):
        return
    # A rule that names a resource speaks for both its request and its limit.
    own = {name for side in choice.resources.values() for name in side}
    wanted = {
        side: {
            **{name: value for name, value in of_pool.get(side, {}).items() if name not in own},
            **choice.resources.get(side, {}),
        }
        for side in SIDES
    }
    route = _target(workload, choice.container) if workload.is_sized else None
    if route is None:
        # Defaults leave resources to the pods under them, if the kind takes any.
        if workload.layer is FieldScope.POD or not workload.is_sized:
            pod.remarks.append(
                Finding.warning("it has no container or field that takes resources, so none were written")
            )
        return
    block = get(workload.obj, route)
    refuse(typed(block, dict, route))
    added = _missing(as_map(block), wanted)
    if not any(added.values()):
        return
    if not any(as_map(block).get(side) is not None for side in SIDES):
        added = _with_defaults(added, workload.default_resources)
    known = set(resource_faults(workload))
    for side, entries in added.items():
        reason = f"set {side} {', '.join(f'{name}={value}' for name, value in entries.items())}"
        pod.draft.update((*route, side), entries, reason)
    faults = resource_faults(pod.workload)
    refuse(each for each in faults if each not in known or each.route[: len(route)] == route)


def _is_meant(workload: Workload, choice: Choice) -> bool:
    """Whether resources are for this pod. Helpers and shared runtimes must be named by a rule."""
    from placer.profile import conditions

    def named(key: str) -> bool:
        return any(rule.match and conditions.names(rule.match, key, workload) for rule in choice.rules)

    if workload.role is Role.HELPER:
        return named("component")
    return workload.role is not Role.SHARED or named("kind") or named("component")


def _target(workload: Workload, name: str) -> Route | None:
    containers = [each for each in workload.containers() if not each.is_init]

    def called(wanted: str) -> Container | None:
        return next((each for each in containers if wanted in each.names), None)

    if name and (containers or not workload.resources_route):
        if (container := called(name)) is None:
            names = [each.names[0] for each in containers if each.names]
            raise FieldError(f"it has no container {name!r}; {suggest(name, names)}", workload.route)
        return (*container.route, "resources")
    if workload.resources_route:
        return workload.resources_route
    container = workload.own_container()
    if container is None and containers and not workload.is_supplied:
        default = workload.merged("annotations").get(DEFAULT_CONTAINER, "")
        lone = containers[0] if len(containers) == 1 else None
        container = lone or (default and called(default)) or called(workload.identity.name)
        if not container:
            listed = ", ".join(each.names[0] for each in containers if each.names)
            raise FieldError(
                f"it has several containers ({listed}), and none is clearly the one for the "
                f"resources; name it with `container:` in the rule, or the annotation {DEFAULT_CONTAINER}",
                workload.route,
            )
    return (*container.route, "resources") if container else None


def _missing(block: dict[str, Any], wanted: dict[str, dict[str, str]]) -> dict[str, dict[str, str]]:
    """Return what to add, each value clamped to its partner on the other side."""
    present = {side: as_map(block.get(side)) for side in SIDES}
    added: dict[str, dict[str, str]] = {side: {} for side in SIDES}
    for name in {**wanted["requests"], **wanted["limits"]}:
        is_exclusive = quantities.is_exclusive(name)
        values = {side: wanted[side].get(name) for side in SIDES}
        if is_exclusive:
            values["limits"] = values["limits"] or values["requests"]
        for side, other, pick in (("requests", "limits", min), ("limits", "requests", max)):
            value, partner = values[side], as_text(present[other].get(name))
            if value is None or present[side].get(name) is not None:
                continue
            if quantities.parse(partner) is not None:
                value = partner if is_exclusive else pick(value, partner, key=_amount)
            added[side][name] = value
    return added


def _with_defaults(added: dict[str, dict[str, str]], defaults: dict[str, Any]) -> dict[str, dict[str, str]]:
    """Add an operator's defaults, which any resources at all would erase."""
    # A limit with no request is a request too, and a default must not lower it.
    requests = {name: value for name, value in defaults.get("requests", {}).items() if name not in added["limits"]}
    kept = _missing(added, {"requests": requests, "limits": defaults.get("limits", {})})
    return {side: {**added[side], **kept[side]} for side in SIDES}


def _amount(text: str) -> int:
    return quantities.parse(text) or 0
