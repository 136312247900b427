"""An evicted pod is a failure to its Job, which may then make no other."""

from __future__ import annotations

from collections import Counter
from collections.abc import Iterator, Sequence

from placer.core.words import count
from placer.kube.objects import Object, controller
from placer.kube.paths import as_list, as_map, get
from placer.scheduler.cluster_state import ClusterState, ExistingPod
from placer.scheduler.reasons import Cause, Reason
from placer.simulation.rollouts import Rollout

_BACKOFF_LIMIT = 6
_EXIT_CODES = (1, 137, 143)
"""Those with which a container commonly answers SIGTERM, or is killed."""
_FIX = (
    "wait until it has finished, or give such Jobs:\n"
    "  podFailurePolicy: {rules: [{action: Ignore, onPodConditions: [{type: DisruptionTarget}]}]}"
)


def judge_evictions(rollout: Rollout, evicted: Sequence[ExistingPod], cluster_state: ClusterState) -> None:
    """Give a rollout a refusal if the eviction of some of its pods fails a Job, or a doubt if it may."""
    owners = (pod.pod_set.owner for pod in evicted)
    by_job = Counter(each for each in owners if (each.group, each.kind) == ("batch", "Job"))
    for identity, number in by_job.items():
        lead = f"the eviction of {count(number, 'pod')}"
        if (job := cluster_state.live(identity)) is None:
            message = f"{lead} counts against the backoffLimit of {identity}, which is not in --cluster"
            rollout.doubts.append(Reason(Cause.OTHER, message, "add the cluster's Jobs to --cluster"))
            continue
        endings = [_ending(job, action, number) for action in _actions(job)]
        if not (why := next((why for why, _ in endings if why), "")):
            continue
        owner = controller(job)
        if owner and owner.kind != "CronJob":
            message = f"{lead} may fail {identity}, as {why}, and its {owner.kind} may not start it again"
            rollout.doubts.append(Reason(Cause.OTHER, message, _FIX))
        elif all(is_sure for _, is_sure in endings):
            rollout.refusal = Reason(Cause.OTHER, f"{lead} fails {identity} for good, as {why}", _FIX)
            rollout.slots = [each for each in rollout.slots if each.pod_set.owner != identity]
            rollout.old += (each for each in rollout.kept if each.pod_set.owner == identity)
            rollout.kept = [each for each in rollout.kept if each.pod_set.owner != identity]
        else:
            rollout.doubts.append(Reason(Cause.OTHER, f"{lead} may fail {identity} for good, as {why}", _FIX))


def _actions(job: Object) -> Iterator[str]:
    """Yield what a Job's failure policy may do about an evicted pod. The first rule that matches decides."""
    for rule in map(as_map, as_list(get(job, ("spec", "podFailurePolicy", "rules")))):
        conditions = map(as_map, as_list(rule.get("onPodConditions")))
        if any((each.get("type"), each.get("status", "True")) == ("DisruptionTarget", "True") for each in conditions):
            yield str(rule.get("action"))
            return
        if codes := as_map(rule.get("onExitCodes")):
            is_in = codes.get("operator") == "In"
            if any((each in as_list(codes.get("values"))) is is_in for each in _EXIT_CODES):
                yield str(rule.get("action"))
    yield "Count"


def _ending(job: Object, action: str, evicted: int) -> tuple[str, bool]:
    """Return why a Job fails, if it may, and whether that is sure."""
    if action != "Count":
        return ("", False) if action == "Ignore" else (f"its podFailurePolicy says {action}", True)
    failed, limit, per_index = (
        each if isinstance(each := get(job, route), int) else None
        for route in (("status", "failed"), ("spec", "backoffLimit"), ("spec", "backoffLimitPerIndex"))
    )
    failed = failed or 0
    if limit is None and per_index is None:
        limit = _BACKOFF_LIMIT
    if limit is not None and failed + evicted > limit:
        return f"its backoffLimit is {limit}" + (f" and {count(failed, 'pod')} failed before" if failed else ""), True
    if per_index is not None and failed >= per_index:
        return f"its backoffLimitPerIndex is {per_index}", not per_index
    return "", False
