"""Kinds that run builds and pipelines."""

from __future__ import annotations

from collections.abc import Iterator
from typing import Any

from msgspec.structs import replace

from placer.kube import quantities
from placer.kube.expressions import Number, has, lacks, most
from placer.kube.kinds.parts import (
    ONE,
    OPERATED,
    PARTIAL,
    POD,
    REPLICAS,
    SETS_A_FIELD,
    Listing,
    Sites,
    no_containers,
    out_of_reach,
    referred,
    under,
)
from placer.kube.objects import Context
from placer.kube.paths import as_list, as_map, find, get, steps
from placer.kube.pod_spec_paths import (
    AFFINITY,
    Contents,
    Fields,
    FieldScope,
    Hazard,
    Inheritance,
    Pods,
    PodSpecPath,
    Role,
)
from placer.kube.requests import SIDES
from placer.kube.workloads import Workload

# GitHub's Actions Runner Controller.
_RUNNER = replace(OPERATED, containers=("containers[*]", "sidecarContainers[*]"))

# Tekton's runs.
# Its manual still says that other affinity is overwritten, but its controller merges the two.
_ASSISTANT = Hazard(
    (AFFINITY,),
    "a workspace is a claim, so Tekton's affinity assistant ties the tasks to one node, and up to 2022 it "
    "overwrote other affinity; for such a release choose one pool, which needs only a nodeSelector",
    when=has("/spec.workspaces[*].persistentVolumeClaim", "/spec.workspaces[*].volumeClaimTemplate"),
    is_likely=False,
)
_DEFAULTS = "the fields written here replace their namesakes in Tekton's `default-pod-template`, if you have set one"
_SIZED = ("steps[*]", "stepTemplate", "sidecars[*]")


def _devices(tasks: list[Any], overrides: list[Any]) -> dict[str, Any]:
    """Return the most of each device that any step of some tasks asks for."""
    holders = [*(each for task in tasks for path in _SIZED for _, each in find(task, steps(path))), *overrides]
    blocks = (get(each, (key, side)) for each in holders for key in ("computeResources", "resources") for side in SIDES)
    devices = [each for block in blocks for each in as_map(block).items() if quantities.is_extended(each[0])]
    return dict(sorted(devices, key=lambda each: quantities.parse(each[1]) or 0))


def _with_devices(workload: Workload, context: Context) -> Iterator[Workload]:
    """A run's template serves all of its tasks, so it asks for every device that one of them does."""

    def definition(holder: Any, kind: str) -> Any:
        name = get(holder, (f"{kind.lower()}Ref", "name"))
        return get(holder, (f"{kind.lower()}Spec",)) or get(referred(workload, context, kind, name), ("spec",))

    run = workload.position.get("/spec")
    pipeline = definition(run, "Pipeline")
    calls = [run, *as_list(get(pipeline, ("tasks",))), *as_list(get(pipeline, ("finally",)))]
    paths = ("stepSpecs[*]", "taskRunSpecs[*]", "taskRunSpecs[*].stepSpecs[*]")
    overrides = [each for path in paths for _, each in find(run, steps(path))]
    devices = _devices([definition(each, "Task") for each in calls], overrides)
    contents = replace(workload.site.contents, reader=lambda _: {"limits": devices})
    yield workload.as_site(replace(workload.site, contents=contents)) if devices else workload


def _pipeline_run(version: str, run: str, task: str) -> Sites:
    site = PodSpecPath("", versions=(version,), contents=no_containers(sized=False))
    defaults = Inheritance(layer=FieldScope.DEFAULTS, partial=True)
    override = Inheritance(layer=FieldScope.OVERRIDE, sources=under(run), partial=True)
    return (
        replace(
            site,
            path=run,
            requires="spec",
            inheritance=defaults,
            hazards=(_ASSISTANT,),
            caution=_DEFAULTS,
            link=_with_devices,
        ),
        replace(site, path=task, when=SETS_A_FIELD, inheritance=override),
    )


KINDS: Listing = {
    "actions.github.com/AutoscalingRunnerSet": (
        # With no minimum, the first job still needs a runner.
        PodSpecPath(
            POD,
            component="runner",
            contents=Contents(main=("runner",)),
            pods=Pods(count=most(Number("/spec.minRunners", 0), 1)),
        ),
        PodSpecPath(
            "spec.listenerTemplate.spec",
            component="listener",
            role=Role.HELPER,
            contents=Contents(main=("listener",)),
            pods=ONE,
        ),
        out_of_reach(
            "spec",
            "listener",
            when=lacks("listenerTemplate.spec"),
            advice="the listener is a pod of its own; add a listenerTemplate with a container named listener",
            count=1,
        ),
    ),
    "actions.summerwind.dev/RunnerDeployment RunnerReplicaSet": (PodSpecPath(POD, contents=_RUNNER, pods=REPLICAS),),
    "actions.summerwind.dev/Runner": (PodSpecPath("spec", contents=_RUNNER, pods=ONE),),
    "actions.summerwind.dev/RunnerSet": (
        PodSpecPath(
            POD,
            requires="spec.template",
            fields=Fields(stub={"containers": []}),
            contents=Contents(main=("runner",), supplied=True),
            pods=REPLICAS,
        ),
    ),
    "tekton.dev/TaskRun": (
        PodSpecPath(
            "spec.podTemplate",
            requires="spec",
            inheritance=PARTIAL,
            contents=no_containers(resources="/spec.computeResources"),
            pods=Pods(count=1, labels="/metadata.labels"),
            caution=_DEFAULTS,
            link=_with_devices,
        ),
    ),
    "tekton.dev/PipelineRun": (
        *_pipeline_run("v1", "spec.taskRunTemplate.podTemplate", "spec.taskRunSpecs[*].podTemplate"),
        *_pipeline_run("v1beta1", "spec.podTemplate", "spec.taskRunSpecs[*].taskPodTemplate"),
    ),
}
