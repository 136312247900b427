"""Findings for input whose pods placer cannot see."""

from __future__ import annotations

import json
from collections.abc import Iterator
from typing import Any, NamedTuple

from placer.checks import fields
from placer.checks.framework import Check, CheckContext, CheckedWorkload, Problem
from placer.core.findings import Severity
from placer.core.locations import ResourceId
from placer.core.words import nearest
from placer.inventory.workload_objects import SkipReason, Suspicion, WorkloadObject
from placer.kube import kinds
from placer.kube.field_tables.table import NOT_MODELLED
from placer.kube.paths import as_map, is_path
from placer.kube.pod_spec_paths import AFFINITY, SELECTOR, TOLERATIONS
from placer.kube.unknown_kinds import Sign
from placer.kube.validation import Flaw, faults


def check_chart_missing(entry: WorkloadObject, _: CheckContext) -> Iterator[Problem]:
    """Say what is in the way."""
    if entry.skip and entry.skip.why is SkipReason.CHART_MISSING:
        yield Problem((), f"its pods are not checked, as {entry.skip.detail}", entry.skip.advice, gist=entry.skip.cause)
    elif entry.skip and entry.skip.why is SkipReason.GUESSED:
        yield Problem((), f"its pods are a guess, as {entry.skip.detail}", entry.skip.advice, gist=entry.skip.cause)


def check_not_modelled(entry: WorkloadObject, _: CheckContext) -> Iterator[Problem]:
    """Name the field."""
    if entry.skip and entry.skip.why is SkipReason.NOT_MODELLED:
        yield Problem((), entry.skip.detail, entry.skip.advice, gist=entry.skip.cause)


def check_needs_rendering(subject: CheckedWorkload, _: CheckContext) -> Iterator[Problem]:
    """Say once that a file has placeholders where placement is decided."""
    if subject.is_templated:
        return
    if fault := next((each for each in faults(subject.workload) if each.flaw is Flaw.PLACEHOLDER), None):
        message = "this file has placeholders in its scheduling fields or resources, so those cannot be judged"
        fix = "render it first, as in `envsubst < FILE | placer check`"
        yield Problem(fault.route, message, fix, is_about_file=True)


class _Advice(NamedTuple):
    problem: str
    action: str
    line: str
    """What to paste."""


def check_unknown_kind(entry: WorkloadObject, _: CheckContext) -> Iterator[Problem]:
    """Say how placer can learn the kind."""
    if suspicion := entry.suspicion:
        problem, action, line = _advise(entry.found.identity, suspicion)
        path = next(iter(entry.unknown_paths), "spec")
        yield Problem((), problem, f"{action}:\n  {line}", path=path)


def one_line(entry: WorkloadObject) -> str:
    """Say the same as `apply` does, on one line."""
    problem, action, line = _advise(entry.found.identity, entry.suspicion or Suspicion())
    return f"{problem}; {action}: {line}"


def _advise(identity: ResourceId, suspicion: Suspicion) -> _Advice:
    key = f"{identity.group or 'core'}/{identity.kind}"
    problem = f"{key} seems to hold pods, but placer does not know the kind"
    # Kubernetes' own groups take no custom kinds, so there it can only be a slip.
    groups = {kind: group for group, kind in reversed(list(kinds.BUILT_IN))}
    if identity.group in groups.values() and (meant := nearest(identity.kind, groups)):
        version = f"{groups[meant]}/v1".lstrip("/")
        return _Advice(problem, "you may mean", f"{{apiVersion: {version}, kind: {meant}}}")
    pods = [each for each in suspicion.signs if each.is_pod_like]
    entries = [_entry(each) for each in pods]
    if entries and all(entries) and not suspicion.has_crd:
        return _Advice(problem, "add to the profile", f"kinds: {{{key}: [{', '.join(map(_flow, entries))}]}}")
    reason = f"{suspicion.signs[0].path} has {suspicion.signs[0].key}" if suspicion.signs else "its operator runs pods"
    if suspicion.has_crd:
        action = (
            "its CRD shows no place for tolerations in what this object has; to pass the kind by, add to the profile"
        )
    else:
        action = "give its CRD with --cluster or to `placer import`, or if it makes no pods, add to the profile"
    return _Advice(f"{problem} ({reason})", action, f"kinds: {{{key}: []}}")


def _entry(sign: Sign) -> Any:
    """Return an entry that leads only to fields which the kind surely has, or None if too few are sure."""
    if not is_path(sign.path):
        return None
    if sign.is_pod_spec:
        return sign.path
    data, entry = sign.data, dict[str, Any](path=sign.path)
    selector = data.get(SELECTOR)
    # Some kinds give the name to a label selector or to a list of terms.
    if not (selector and isinstance(selector, dict) and all(isinstance(each, str) for each in selector.values())):
        entry[SELECTOR] = None
    if "nodeAffinity" not in as_map(data.get(AFFINITY)):
        entry[AFFINITY] = "." if "nodeAffinity" in data else None
    can_select = SELECTOR not in entry or entry.get(AFFINITY, ".") is not None
    if not (can_select and isinstance(data.get(TOLERATIONS), list)):
        return None
    return entry if len(entry) > 1 else sign.path


def _flow(entry: Any) -> str:
    if isinstance(entry, str):
        return json.dumps(entry)
    return f"{{{', '.join(f'{key}: {json.dumps(value)}' for key, value in entry.items())}}}"


UNKNOWN_KIND = Check(
    id="unknown-kind",
    severity=Severity.WARNING,
    summary="A kind that placer does not know seems to hold pods.",
    on_object=check_unknown_kind,
)


NEEDS_RENDERING = Check(
    id="needs-rendering",
    severity=Severity.WARNING,
    summary="The input is still a template, so its pods cannot be judged.",
    on_workload=check_needs_rendering,
)


CHART_MISSING_CHECK = Check(
    id="chart-missing",
    severity=Severity.WARNING,
    summary="A release cannot be rendered, so its pods are not checked.",
    on_object=check_chart_missing,
)
NOT_MODELLED_CHECK = Check(
    id=NOT_MODELLED,
    severity=Severity.WARNING,
    summary="A field is set that placer does not model, and that may decide where pods run.",
    on_object=check_not_modelled,
    on_workload=fields.check_not_modelled,
)
