"""The changes to an object that the API server refuses."""

from __future__ import annotations

from placer.kube.installations import is_any_hook
from placer.kube.objects import Object, identify
from placer.kube.paths import as_list, as_text, get, text_map
from placer.kube.pod_info import read_selector
from placer.kube.requests import amounts
from placer.scheduler.reasons import Cause, Reason
from placer.simulation.rollouts import Rollout

_WITH_SELECTORS = ("Deployment", "ReplicaSet", "StatefulSet", "DaemonSet")


def judge_update(rollout: Rollout, new: Object, live: Object, *, has_new_template: bool) -> None:
    """Give a rollout a refusal if its object changes a field that cannot change, or a doubt if it may be made anew."""
    kind = rollout.identity.kind
    if get(live, ("metadata", "deletionTimestamp")):
        rollout.doubts.append(Reason(Cause.OTHER, f"the cluster's {kind} is being deleted", "wait until it is gone"))
    if is_any_hook(new):
        return
    marks = _marks(new)
    if field := _fixed_field(kind, new, live):
        message = f"it changes spec.{field}, which is immutable, so the API server refuses the {kind}"
        reason = Reason(Cause.OTHER, message, f"keep spec.{field} as it is, or delete the {kind} first")
        if _is_forced(marks):
            rollout.doubts.append(
                Reason(Cause.OTHER, f"it changes spec.{field}, so the {kind} is deleted and made anew")
            )
        else:
            rollout.refusal = reason
    elif not _is_forced(marks) and (field := _usually_fixed_field(kind, new, live, has_new_template=has_new_template)):
        message = f"it changes spec.{field}, which the API server may refuse"
        rollout.doubts.append(Reason(Cause.OTHER, message, f"delete the {kind} first, or give it a new name"))


def _marks(data: Object) -> dict[str, str]:
    return {**text_map(get(data, ("metadata", "labels"))), **text_map(get(data, ("metadata", "annotations")))}


def _is_forced(marks: dict[str, str]) -> bool:
    """Whether Flux or Argo CD deletes an object that it cannot update."""
    is_for_flux = marks.get("kustomize.toolkit.fluxcd.io/force", "").lower() == "enabled"
    return is_for_flux or "Force=true" in marks.get("argocd.argoproj.io/sync-options", "")


def _fixed_field(kind: str, new: Object, live: Object) -> str:
    asked, held = (read_selector(get(each, ("spec", "selector"))) for each in (new, live))
    if kind in _WITH_SELECTORS and asked and held and set(asked) != set(held):
        return "selector"
    for key, default in (("serviceName", ""), ("podManagementPolicy", "OrderedReady")) if kind == "StatefulSet" else ():
        if as_text(get(new, ("spec", key))) not in ("", as_text(get(live, ("spec", key))) or default):
            return key
    return ""


def _usually_fixed_field(kind: str, new: Object, live: Object, *, has_new_template: bool) -> str:
    """Newer API servers allow some of these changes."""
    if kind == "StatefulSet" and _claims(new) != _claims(live):
        return "volumeClaimTemplates"
    return "template" if kind == "Job" and has_new_template else ""


def _claims(stateful_set: Object) -> list[object]:
    return [
        (
            identify(each).name,
            amounts(get(each, ("spec", "resources")), "requests"),
            *(get(each, ("spec", key)) for key in ("accessModes", "storageClassName")),
        )
        for each in as_list(get(stateful_set, ("spec", "volumeClaimTemplates")))
        if isinstance(each, dict)
    ]
