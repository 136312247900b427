"""Checks of fields that the API server refuses or drops."""

from __future__ import annotations

from collections.abc import Iterator
from typing import Any, NamedTuple

from placer.checks.fixes import Fix, Repair
from placer.checks.framework import Check, CheckContext, CheckedWorkload, Problem, workload_check
from placer.core.findings import Severity
from placer.core.locations import Route, dotted
from placer.core.words import nearest
from placer.inventory.workload_objects import VOUCH, SkipReason, WorkloadObject
from placer.kube import kinds
from placer.kube.affinity import PREFERRED, REQUIRED
from placer.kube.field_tables import pods, selectors, unmodelled_in
from placer.kube.field_tables.pods import unmodelled_pod
from placer.kube.field_tables.table import NOT_MODELLED
from placer.kube.objects import identify, ignores
from placer.kube.paths import as_map, get
from placer.kube.pod_spec_paths import AFFINITY, FIELDS, SELECTOR, TOLERATIONS
from placer.kube.validation import Fault, Flaw, faults, has_parameters
from placer.kube.workloads import Workload
from placer.yamltext.tree import Document

# A shape is a map's known keys with their own shapes, a list of one shape, or None for anything.
_EXPRESSIONS = [dict.fromkeys(selectors.REQUIREMENT.rules)]
_TERM = {"matchExpressions": _EXPRESSIONS, "matchFields": _EXPRESSIONS}
_POD_RULES = dict.fromkeys((REQUIRED[1], PREFERRED[1]))
_AFFINITY = {
    "nodeAffinity": {
        REQUIRED[1]: {"nodeSelectorTerms": [_TERM]},
        PREFERRED[1]: [{"weight": None, "preference": _TERM}],
    },
    "podAffinity": _POD_RULES,
    "podAntiAffinity": _POD_RULES,
}
_TOLERATIONS = [dict.fromkeys(selectors.TOLERATION.rules)]
_RESOURCES = dict.fromkeys(pods.RESOURCES.rules)
_POD_KEYS = pods.POD_SPEC.rules.keys() - FIELDS
_LEVELS: dict[str, tuple[str, ...]] = {
    **dict.fromkeys(FIELDS, ()),
    **dict.fromkeys(_AFFINITY, (AFFINITY,)),
    REQUIRED[1]: (AFFINITY, REQUIRED[0]),
    PREFERRED[1]: (AFFINITY, REQUIRED[0]),
    "nodeSelectorTerms": (AFFINITY, *REQUIRED),
}
"""Where each key belongs, from the pod spec."""
_FREE_FORM = (
    "labels",
    "annotations",
    "matchLabels",
    "selector",
    "managedFields",
    "status",
    "options",
    "volumeAttributes",
)
_CLOSE = 0.82


def check_invalid_field(subject: CheckedWorkload, context: CheckContext) -> Iterator[Problem]:
    """Report each fault, and what the objects beside the workload refuse."""
    workload = subject.workload
    for fault in faults(workload):
        if fault.flaw is Flaw.NO_CONTAINERS and _seems_a_patch(workload):
            fix = "if it is a patch, list it in its kustomization; if not, add them"
            yield Problem(fault.route, "it has no containers, so it seems to be a patch", fix, severity=Severity.NOTE)
        elif fault.flaw is not Flaw.PLACEHOLDER:
            yield Problem(
                fault.route, f"{dotted(fault.route)} {fault.problem}", fault.fix, fixes=_fixes(workload, fault)
            )
    if context.admission.affects(workload) and not has_parameters(workload):
        for refusal in context.admission.admit(workload).refusals:
            if not refusal.is_from_queue:
                fault = Fault(refusal.route, refusal.problem, refusal.fix, mend=refusal.mend)
                severity = Severity.WARNING if refusal.unless else None
                yield Problem(refusal.route, refusal.text, refusal.fix, _fixes(workload, fault), severity=severity)


def check_invalid_field_object(entry: WorkloadObject, _: CheckContext) -> Iterator[Problem]:
    """Report an object that seems to hold pods and lacks its apiVersion."""
    if entry.skip and entry.skip.why is SkipReason.NO_API_VERSION:
        yield Problem((), "it has no apiVersion, so it was not judged", "add one", severity=Severity.WARNING)


def _seems_a_patch(workload: Workload) -> bool:
    """A whole controller has a selector, or else its pods have a restartPolicy."""
    is_whole = get(workload.obj, ("spec", "selector")) or workload.spec.keys() & {"containers", "restartPolicy"}
    return not is_whole and workload.identity.kind != "Pod"


def _fixes(workload: Workload, fault: Fault) -> Iterator[Fix]:
    if fault.mend:
        route, value = fault.mend
        repair = Repair(workload).remove(route) if value is None else Repair(workload).put(route, value)
        yield repair.fix(words=fault.fix)


class _Stray(NamedTuple):
    """An entry that is out of place, and where it belongs, if that is clear."""

    route: Route
    message: str
    fix: str
    home: Route | None = None


@workload_check("misplaced-field", Severity.ERROR, "A scheduling field is misspelt or at the wrong level.")
def misplaced_field(subject: CheckedWorkload, _: CheckContext) -> Iterator[Problem]:
    """Look in the pod spec, inside its scheduling fields, and at the levels around it."""
    workload = subject.workload
    for route, message, words, home in () if workload.obstacle else _everywhere(workload):
        fixes = [Repair(workload).move(route, home).fix(words=words)] if home else []
        yield Problem(route, message, words, fixes=fixes)


def _everywhere(workload: Workload) -> Iterator[_Stray]:
    yield from _in_spec(workload)
    yield from _inside_fields(workload)
    for route, key in _strays(workload):
        right = nearest(key, _LEVELS, _CLOSE) or key
        home = dotted((*workload.route, *_LEVELS[right]))
        fix = f"move it to {home}" + (f", as {right}" if right != key else "")
        message = f"{key} has no effect in {dotted(route) or 'the top level'}"
        yield _Stray((*route, key), message, fix, (*workload.route, *_LEVELS[right], right))


def _is_pod_spec(workload: Workload) -> bool:
    is_built_in = (workload.identity.group, workload.identity.kind) in kinds.BUILT_IN
    return is_built_in or workload.route[-2:] == ("template", "spec")


def _in_spec(workload: Workload) -> Iterator[_Stray]:
    spec, place = workload.spec, workload.path
    for key, value in spec.items() if _is_pod_spec(workload) else ():
        if key in FIELDS:
            continue
        route = (*workload.route, key)
        if "/" in key or (key not in _POD_KEYS and isinstance(value, str) and _follows_empty_selector(spec, key)):
            message = f"{key} is a label, but stands beside nodeSelector"
            yield _Stray(route, message, f"indent it under {place}.nodeSelector", (*workload.route, SELECTOR, key))
        elif key not in _POD_KEYS and (right := nearest(key, _LEVELS, _CLOSE)):
            home = (*workload.route, *_LEVELS[right], right)
            fix = f"move it to {dotted(home)}" if _LEVELS[right] else f"rename it to {right}"
            yield _Stray(route, f"{key} is not a field of a pod spec", fix, home)
        elif key in _RESOURCES:
            yield _Stray(route, f"{key} is not a field of a pod spec", "move it under a container's `resources`")


def _follows_empty_selector(spec: dict[str, Any], key: str) -> bool:
    keys = list(spec)
    return spec.get("nodeSelector", {}) is None and keys.index(key) == keys.index("nodeSelector") + 1


def _inside_fields(workload: Workload) -> Iterator[_Stray]:
    if (route := workload.field_route(TOLERATIONS)) is not None:
        yield from _unknown_keys(get(workload.obj, route), _TOLERATIONS, route)
    if (route := workload.field_route(AFFINITY)) is not None:
        affinity = as_map(get(workload.obj, route))
        # Some operators keep keys of their own beside nodeAffinity.
        own = affinity if _is_pod_spec(workload) else {key: affinity.get(key) for key in _AFFINITY}
        yield from _unknown_keys(own, _AFFINITY, route)
    for container in workload.containers():
        yield from _unknown_keys(container.data.get("resources"), _RESOURCES, (*container.route, "resources"))
        for key in container.data:
            if key in _RESOURCES or (key != "resources" and key.lower().startswith("resou")):
                fix = "move it under `resources`" if key in _RESOURCES else "rename it to resources"
                home = (*container.route, "resources", key) if key in _RESOURCES else (*container.route, "resources")
                yield _Stray((*container.route, key), f"{key} is not a field of a container", fix, home)


def _unknown_keys(value: Any, shape: Any, route: Route) -> Iterator[_Stray]:
    if isinstance(shape, list) and isinstance(value, list):
        for index, item in enumerate(value):
            yield from _unknown_keys(item, shape[0], (*route, index))
    elif isinstance(shape, dict) and isinstance(value, dict):
        for key, child in value.items():
            if key in shape:
                yield from _unknown_keys(child, shape[key], (*route, key))
                continue
            home = None
            if key in _LEVELS:
                fix = f"move it to the pod spec's {'.'.join((*_LEVELS[key], key))}"
            elif right := nearest(key, shape, 0.7):
                fix, home = f"rename it to {right}", (*route, right)
            else:
                fix = f"move it under one of {', '.join(shape)}, or remove it"
            yield _Stray((*route, key), f"{key} is not a field of {dotted(route)}", fix, home)


def _strays(workload: Workload) -> Iterator[tuple[Route, str]]:
    """Yield the scheduling keys that are neither in the pod spec nor inside its own fields."""
    if (workload.identity.group, workload.identity.kind) in kinds.BUILT_IN:
        yield from _search(workload.obj, (), workload.route)
        return
    # Other kinds have fields of their own, so only places that are surely Kubernetes' are judged.
    routes = [container.route for container in workload.containers()]
    if _is_pod_spec(workload):
        routes.append(workload.route[:-1])
    for route in routes:
        yield from ((route, key) for key in as_map(get(workload.obj, route)) if key in _LEVELS)


def _search(value: Any, route: Route, spec: Route) -> Iterator[tuple[Route, str]]:
    if isinstance(value, list):
        for index, item in enumerate(value):
            yield from _search(item, (*route, index), spec)
    elif isinstance(value, dict):
        for key, child in value.items():
            if key in _LEVELS:
                # Under `resources` it is reported as an unknown key there.
                if route != spec and route[-1:] != ("resources",):
                    yield route, key
            elif isinstance(child, dict | list) and key not in _FREE_FORM and (route != spec or key in _POD_KEYS):
                yield from _search(child, (*route, key), spec)


def check_not_modelled(subject: CheckedWorkload, context: CheckContext) -> Iterator[Problem]:
    """Name each such field of a workload, and of the objects that admit it. A misplaced one has its own finding."""
    workload = subject.workload
    found = [each for each in unmodelled_pod(workload) if each.may_block]
    strays = [each.route for each in _everywhere(workload)] if found and not workload.obstacle else []
    for each in found:
        if not any(route[: len(each.route)] == each.route for route in strays):
            yield Problem(each.route, each.problem, VOUCH)
    for data in context.admission.consulted(workload):
        for each in () if ignores(data, NOT_MODELLED) else unmodelled_in(data):
            where = context.inventory.where(data, each.route)
            yield Problem((), f"in {identify(data)}, {each.problem}", VOUCH, where=where, is_about_file=True)


def check_duplicate_key(document: Document, _: CheckContext | None = None) -> Iterator[Problem]:
    """Point at the copy that counts."""
    for key, first, last in document.duplicates:
        lines = f"on lines {document.line_at(first)} and {document.line_at(last)}"
        message = f"{key!r} is given twice, {lines}, and only the last counts"
        yield Problem((), message, "merge the two", where=document.at(last))


INVALID_FIELD = Check(
    id="invalid-field",
    severity=Severity.ERROR,
    summary="The API server refuses a selector, toleration, affinity or resource.",
    on_workload=check_invalid_field,
    on_object=check_invalid_field_object,
)


DUPLICATE_KEY = Check(
    id="duplicate-key",
    severity=Severity.WARNING,
    summary="A key is given twice, and only the last counts.",
    on_document=check_duplicate_key,
)
