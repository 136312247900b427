"""What a cluster's webhooks and policies will do to a workload's new pods: placer's own, and then any others."""

from __future__ import annotations

from functools import cached_property

from msgspec.structs import replace

from placer.core.edits import Replace, applied
from placer.core.errors import FieldError
from placer.kube import kinds
from placer.kube.additions import Addition
from placer.kube.admission import Admission, Mutated
from placer.kube.created_pods import OPT_IN_LABEL, at_admission
from placer.kube.lessons import ALLOWANCE, Lessons, asks_for_sidecar, largest
from placer.kube.mutators import Mutator, Mutators
from placer.kube.objects import Context, Object
from placer.kube.paths import as_map, get, text_map
from placer.kube.pod_info import Constraints
from placer.kube.taints import Fit
from placer.kube.workloads import Workload
from placer.plan.planner import Plan, Planner, Status
from placer.profile.choice import Options
from placer.profile.model import Profile
from placer.scheduler.platforms import ImageFacts

_OWN = "placer's webhook or policy"


def whole_admission(context: Context, profile: Profile, facts: ImageFacts, *, is_hopeful: bool = False) -> Admission:
    """Return admission with its mutations. If it `is_hopeful`, each guess turns out in the pod's favour."""
    return Admission(context, _Mutations(context, profile, facts, is_hopeful).of)


class _Mutations:
    def __init__(self, context: Context, profile: Profile, facts: ImageFacts, is_hopeful: bool) -> None:
        self._context, self._profile, self._facts, self._is_hopeful = context, profile, facts, is_hopeful
        self._mutators, self._lessons = Mutators(context), Lessons(context)

    @cached_property
    def _is_idle(self) -> bool:
        return not (self._context.listed("", "Namespace") or self._context.listed("", "Pod") or self._mutators.listed)

    def of(self, workload: Workload) -> Mutated | None:
        """Return None if nothing happens to it. A pod that the cluster has is admitted already."""
        identity = workload.identity
        if self._is_idle or (identity.kind == "Pod" and get(workload.obj, ("metadata", "uid"))):
            return None
        applying = self._mutators.applying(identity.namespace, workload.pod_labels)
        mutated = Mutated(workload=workload)
        if (places := self._mutators.places(identity.namespace, workload.pod_labels)) is not Fit.BLOCKED:
            mutated = self._placed(
                workload, next((each for each, fit in applying if each.is_own and fit is Fit.FITS), None)
            )
        has_others = not self._mutators.is_complete or any(not each.is_own for each, _ in applying)
        mutated = self._learned(mutated, has_others=has_others, is_placed=places is not Fit.BLOCKED)
        is_changed = mutated.additions or mutated.sidecars or mutated.doubts or mutated.is_placed
        return mutated if is_changed else None

    def _placed(self, workload: Workload, mutator: Mutator | None) -> Mutated:
        def doubt(text: str) -> Mutated:
            return Mutated(workload=workload, doubts=(text,))

        if mutator is None:
            return doubt(
                f"it is not known whether {_OWN} applies to it, as it does in a namespace with {OPT_IN_LABEL}=true"
            )
        if not (self._profile.pools or self._profile.rules):
            return doubt(f"{_OWN} places its pods, and its profile was not given with -p")
        planner = self._planners[mutator.is_webhook]
        try:
            plan, placed = self._plan(workload, planner)
        except FieldError as error:
            return doubt(f"{_OWN} applies to it, but {error.message}")
        if plan.placements[0].status is Status.CONFLICT:
            return doubt(f"{_OWN} finds a conflict in it, and refuses its pods if it was given --deny-conflicts")
        if plan.placements[0].status is Status.UNPLACEABLE:
            return doubt(f"{_OWN} places its pods, which its manifest does not show whole")
        return Mutated(workload=placed, is_placed=plan.placements[0].is_settled)

    @cached_property
    def _planners(self) -> dict[bool, Planner]:
        """By whether it is the webhook's. A policy does not check sizes."""
        unsized = Profile()
        unsized.overlay(self._profile)
        unsized.has_sizes = False
        return {True: Planner(self._profile, Options(), self._facts), False: Planner(unsized, Options(), self._facts)}

    def _plan(self, workload: Workload, planner: Planner) -> tuple[Plan, Workload]:
        identity, route = workload.identity, workload.route
        if (identity.group, identity.kind) not in kinds.BUILT_IN:
            # Its operator may own the pods, or make them through a Deployment.
            owners = [
                (identity.api_version, identity.kind),
                ("apps/v1", "DaemonSet" if workload.is_daemon else "Deployment"),
            ]
            pods = (at_admission(_pod(workload, *each), identity.namespace, planner.profile.kinds) for each in owners)
            if len({planner.choose(each).outcome for each in (workload, *pods)}) > 1:
                raise FieldError("which rule holds depends on how its operator makes the pods")
            plan = planner.plan([workload])
            return plan, workload.within(plan.obj)
        pod = _pod(workload, identity.api_version, "Job" if identity.kind == "CronJob" else identity.kind)
        plan = planner.admit(at_admission(pod, identity.namespace, planner.profile.kinds))
        template = as_map(get(workload.obj, route[:-1]))
        metadata = {**as_map(template.get("metadata")), "labels": plan.obj["metadata"]["labels"]}
        template = {**template, "metadata": metadata, "spec": plan.obj["spec"]}
        return plan, workload.within(applied(workload.obj, [Replace(route[:-1], template)]) if route[:-1] else template)

    def _learned(self, mutated: Mutated, *, has_others: bool, is_placed: bool) -> Mutated:
        workload, namespace = mutated.workload, mutated.workload.identity.namespace
        if own := self._lessons.of(workload.identity):
            unless = "" if has_others else "what added that to its running pods is gone"
            additions, sidecars, guess = [replace(own.addition, unless=unless)], own.sidecars, ""
        else:
            around, unless = self._lessons.around(namespace), "it treats this workload otherwise than its neighbours"
            additions = [replace(each.addition, unless=unless) for each in around if not each.addition.is_empty][:1]
            sidecars = (largest(around) if around else ALLOWANCE) if has_others and self._is_injected(workload) else ()
            guess = "like its neighbours'" if around else "which no pod there shows"
            guess = f"Namespace {namespace} asks for a sidecar, {guess}, and its size is a guess"
        additions = [] if is_placed else [each for each in additions if not each.is_empty]
        doubts = [*mutated.doubts, *(each for addition in additions for each in _clashes(addition, workload))]
        names = {each.data.get("name") for each in workload.containers()} if sidecars else set()
        sidecars = tuple(each for each in sidecars if has_others and each.data.get("name") not in names)
        if self._is_hopeful and not workload.is_daemon:
            additions = [
                Addition(each.giver, tolerations=each.tolerations) if each.unless else each for each in additions
            ]
            sidecars = () if guess else sidecars
        # Tolerations help a pod and a selector hinders it, so each is doubted by itself.
        parts = (
            part
            for each in additions
            for part in (replace(each, tolerations=()), replace(each, selector={}, terms=None))
        )
        additions = [] if doubts else [each for each in parts if not each.is_empty]
        return replace(
            mutated, additions=tuple(additions), sidecars=sidecars, guess=guess * bool(sidecars), doubts=tuple(doubts)
        )

    def _is_injected(self, workload: Workload) -> bool:
        metadata = as_map(get(self._context.find("", "Namespace", "", workload.identity.namespace), ("metadata",)))
        around = {**text_map(metadata.get("annotations")), **text_map(metadata.get("labels"))}
        return asks_for_sidecar(around, {**workload.merged("annotations"), **workload.pod_labels})


def _clashes(addition: Addition, workload: Workload) -> list[str]:
    own = Constraints.of(workload)
    keys = [each.key for each in own.selector if addition.selector.get(each.key, each.values[0]) != each.values[0]]
    if not (keys or (addition.terms and own.terms)):
        return []
    return [
        f"admission sets {keys[0] if keys else 'node affinity'} in running pods, and may or may not replace its own"
    ]


def _pod(workload: Workload, api_version: str, kind: str) -> Object:
    """Return the pod that a controller of some kind makes from a workload."""
    identity = workload.identity
    if identity.kind == "Pod":
        return {**workload.obj, "metadata": {**as_map(workload.obj.get("metadata")), "labels": workload.pod_labels}}
    name = f"{identity.name}-12345678" if identity.kind == "CronJob" else identity.name
    metadata = {
        "labels": workload.pod_labels,
        "annotations": text_map(get(workload.obj, (*workload.route[:-1], "metadata", "annotations"))),
        "ownerReferences": [{"apiVersion": api_version, "kind": kind, "name": name, "controller": True}],
    }
    return {"apiVersion": "v1", "kind": "Pod", "metadata": metadata, "spec": workload.spec}
