"""Argo's rollouts, workflows and events."""

from __future__ import annotations

from collections.abc import Iterator

from msgspec.structs import replace

from placer.core.locations import Route, dotted
from placer.kube.expressions import Mentions, Not, Number, Position, Test, both, has, present
from placer.kube.kinds.parts import (
    NONE,
    POD,
    REPLICAS,
    SETS_A_FIELD,
    Listing,
    Sites,
    no_containers,
    out_of_reach,
    under,
)
from placer.kube.objects import Context
from placer.kube.paths import find, steps
from placer.kube.pod_spec_paths import FIELDS, Contents, FieldScope, Inheritance, Pods, PodSpecPath
from placer.kube.workloads import Workload

_RUNS_A_POD = present("container", "script", "containerSet", "resource", "data")
_CALLED = "a templateRef call does not use spec-level fields, so place the calling Workflow too"
_STEP = Contents(
    containers=("container", "script", "containerSet.containers[*]", "sidecars[*]"),
    main=("container", "script", "main"),
)


_CALLS = ("steps[*][*]", "dag.tasks[*]")
_CALLEES = ("template", "onExit", "hooks.*.template")


def _callers(workload: Workload, spec: Position) -> list[Route]:
    """Return the steps and DAG templates that run a template. The spec stands for a call from no template."""
    if workload.route[-1] == "inline":
        return [workload.route[: len(spec.route) + 2]]
    name = workload.spec.get("name")
    callers = [
        route
        for route, template in spec.found("templates[*]")
        if any(
            name == each for call in _CALLS for key in _CALLEES for _, each in find(template, steps(f"{call}.{key}"))
        )
    ]
    is_root = any(name == each for path in ("entrypoint", "onExit", "hooks.*.template") for each in spec.values(path))
    return [*callers, spec.route] if is_root or not callers else callers


def _under_callers(workload: Workload, _: Context) -> Iterator[Workload]:
    """A step inherits from the template that calls it, and is another pod for each that gives it other fields."""
    route = workload.route[: workload.route.index("templates")]
    spec = Position(workload.obj, dotted(route), route)
    pods: list[Workload] = []
    for caller in _callers(workload, spec):
        above = ((*route, "templateDefaults"), caller, route)
        sources = {field: tuple((*each, field) for each in above) for field in FIELDS}
        pod = workload.as_site(replace(workload.site, inheritance=Inheritance(sources=sources)))
        if not any(all(pod.field(field) == other.field(field) for field in FIELDS) for other in pods):
            pods.append(pod)
    contested = tuple(field for field in FIELDS if any(each.field(field) != pods[0].field(field) for each in pods))
    for pod in pods:
        yield pod.as_site(replace(pod.site, inheritance=replace(pod.site.inheritance, contested=contested)))


_IN_A_PATCH = (
    (FIELDS, "its podSpecPatch sets scheduling fields, which win; move them out of the patch"),
    (
        ("/gpu", "/mig-", "/tpu", "/neuron", "/gaudi"),
        "its podSpecPatch asks for an accelerator, which rules and checks do not see; "
        "move that to the container's resources",
    ),
)


def _workflow(spec: str, caution: str = "") -> Sites:
    each, defaults = f"{spec}.templates[*]", f"{spec}.templateDefaults"
    templates = (each, f"{each}.steps[*][*].inline", f"{each}.dag.tasks[*].inline")
    calls_out = has(f"/{spec}.workflowTemplateRef", *(f"/{each}.{call}.templateRef" for call in _CALLS))
    step = Inheritance(sources=under(defaults, spec))

    def override(path: str, calls_out: Test, *above: str) -> PodSpecPath:
        inheritance = Inheritance(layer=FieldScope.OVERRIDE, sources=under(*above), serves_unlisted=calls_out)
        return PodSpecPath(
            path, when=both(SETS_A_FIELD, Not(_RUNS_A_POD)), inheritance=inheritance, contents=no_containers()
        )

    whole = Inheritance(layer=FieldScope.DEFAULTS, serves_unlisted=calls_out, partial=True)
    return (
        PodSpecPath(spec, inheritance=whole, contents=no_containers(), caution=caution),
        override(defaults, calls_out, spec),
        override(each, has(*(f"{call}.templateRef" for call in _CALLS)), defaults, spec),
        *(
            PodSpecPath(
                path,
                when=_RUNS_A_POD,
                inheritance=step,
                contents=_STEP,
                pods=Pods(labels="metadata.labels"),
                link=_under_callers,
            )
            for path in templates
        ),
        *(
            out_of_reach(path, "podSpecPatch", when=Mentions("podSpecPatch", words), advice=advice)
            for path in (spec, each)
            for words, advice in _IN_A_PATCH
        ),
    )


def _bus(path: str, component: str) -> PodSpecPath:
    pods = Pods(count=Number("replicas", 3), labels="metadata.labels")
    return PodSpecPath(
        path, component=component, contents=no_containers(resources="containerTemplate.resources"), pods=pods
    )


_EVENT_HANDLER = PodSpecPath(
    "spec.template",
    requires="spec",
    contents=no_containers(resources="container.resources", images=("container.image",)),
    pods=replace(REPLICAS, labels="metadata.labels"),
)

KINDS: Listing = {
    "argoproj.io/Rollout": (PodSpecPath(POD, pods=REPLICAS),),
    "argoproj.io/Workflow": _workflow("spec"),
    "argoproj.io/WorkflowTemplate ClusterWorkflowTemplate": tuple(
        replace(site, pods=NONE) for site in _workflow("spec", _CALLED)
    ),
    "argoproj.io/CronWorkflow": _workflow("spec.workflowSpec"),
    "argoproj.io/EventBus": (_bus("spec.jetstream", "jetstream"), _bus("spec.nats.native", "nats")),
    "argoproj.io/EventSource Sensor": (_EVENT_HANDLER,),
}
