"""Fields that the API server refuses."""

from __future__ import annotations

from collections.abc import Iterator

from placer.checks.fixes import Fix, Repair
from placer.checks.model import Problem, Scene, Subject
from placer.diagnostics.exits import Severity
from placer.diagnostics.locations import dotted
from placer.inventory.entries import Entry
from placer.inventory.omissions import Why
from placer.kube.faults import faults
from placer.kube.parameters import has_parameters
from placer.kube.paths import get
from placer.kube.validation import Fault, Flaw
from placer.kube.workloads import Workload


def check(subject: Subject, scene: Scene) -> Iterator[Problem]:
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
    if scene.admission.affects(workload) and not has_parameters(workload):
        for refusal in scene.admission.admit(workload).refusals:
            if not refusal.is_from_queue:
                fault = Fault(refusal.route, refusal.problem, refusal.fix, mend=refusal.mend)
                yield Problem(refusal.route, refusal.problem, refusal.fix, fixes=_fixes(workload, fault))


def check_object(entry: Entry, _: Scene) -> Iterator[Problem]:
    """Report an object that seems to hold pods and lacks its apiVersion."""
    if entry.omission and entry.omission.why is Why.NO_API_VERSION:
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
