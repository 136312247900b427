"""A workload that `apply` would still change, or could not place rightly."""

from __future__ import annotations

from collections.abc import Iterator

from placer.checks.fixes import Fix
from placer.checks.model import Problem, Scene, Subject
from placer.kube.accelerators import accelerators
from placer.kube.parameters import has_parameters
from placer.kube.policies import queue_name
from placer.kube.sites import FIELDS, Role
from placer.plan.draft import edits_of
from placer.plan.planner import Status
from placer.plan.remarks import Level
from placer.profile.choosing import HARDWARE_PROFILE

_RUN_APPLY = "run `placer apply -i` on this file"


def check(subject: Subject, _: Scene) -> Iterator[Problem]:
    """Say what `apply` would do, or why it would refuse."""
    placement, route = subject.placement, subject.workload.route
    if placement is None or not placement.choice.pools:
        yield from _unwritten_hardware_profile(subject)
        return
    if has_parameters(subject.workload) and not subject.is_templated:
        return  # `needs-rendering` says so, once.
    if placement.status is Status.CONFLICT and placement.conflict:
        conflict = placement.conflict
        yield Problem(conflict.route, f"`placer apply` would stop at a {conflict.problem}", conflict.advice)
    elif placement.changes:
        choice = placement.choice
        reasons = "; ".join(dict.fromkeys(change.reason for change in placement.changes))
        message = f"it belongs in {' or '.join(choice.names)}, chosen by {choice.source}, but has yet to {reasons}"
        fixes = [Fix(_RUN_APPLY, tuple(edits_of(placement.changes)))] if subject.is_first_change else []
        yield Problem(route, message, _RUN_APPLY, fixes=fixes)
    for remark in placement.remarks:
        if remark.level is Level.SHORTFALL and not remark.finding:
            yield Problem(route, remark.text, "do as it says, or give the workload a rule with `skip`")


def _unwritten_hardware_profile(subject: Subject) -> Iterator[Problem]:
    """OpenShift AI's annotation does nothing by itself where its webhook does not see the object."""
    workload = subject.workload
    annotations = workload.merged("annotations")
    key = next((key for key in HARDWARE_PROFILE if annotations.get(key, "").strip()), None)
    if key is None or workload.role is not Role.MAIN or (subject.placement and subject.placement.choice.skip):
        return
    is_scheduled = queue_name(workload) or any(workload.field(field) for field in FIELDS)
    if not is_scheduled and (accelerators(workload) or not workload.resource_blocks()):
        message = f"it names the hardware profile {annotations[key]}, but has no selector or toleration from it"
        fix = "save the HardwareProfile to a file, and run `placer apply -p FILE -i` on this one"
        yield Problem(("metadata", "annotations", key), message, fix)
