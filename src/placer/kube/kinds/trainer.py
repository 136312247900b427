"""Kubeflow Trainer's jobs and runtimes. Three layouts of a job share one API version."""

from __future__ import annotations

from collections.abc import Iterator

from msgspec.structs import replace

from placer.kube.expressions import Number, count, holds, present
from placer.kube.kinds.parts import (
    JOB,
    NONE,
    ONE,
    OVER_RUNTIME,
    PARTIAL,
    POD,
    Listing,
    no_containers,
    referred,
    templates_of,
)
from placer.kube.objects import Context
from placer.kube.paths import as_map, as_text, find, steps
from placer.kube.pod_spec_paths import Contents, Fields, Pods, PodSpecPath, Role
from placer.kube.workloads import Runtime, Workload

_CONTENTS = no_containers(resources="/spec.trainer.resourcesPerNode", images=("/spec.trainer.image",))
_INITIALIZERS = {"dataset-initializer": "dataset", "model-initializer": "model"}
_TRAINER = "node"
_PATCH = "spec.runtimePatches[*].trainingRuntimeSpec.template.spec.replicatedJobs[*]"
_MANAGER = {"manager": "placer.local/placement"}

_RUNTIME = PodSpecPath(
    f"{POD}.replicatedJobs[*].{JOB}",
    role=Role.SHARED,
    inheritance=PARTIAL,
    contents=Contents(main=(_TRAINER,)),
    pods=NONE,
)


def _runtime_jobs(workload: Workload, context: Context) -> dict[str, Workload]:
    kind = as_text(workload.position.get("/spec.runtimeRef.kind")) or "ClusterTrainingRuntime"
    name = workload.position.get("/spec.runtimeRef.name")
    runtime = referred(workload, context, kind, name, is_namespaced=kind == "TrainingRuntime")
    return {each.components[0]: each for each in templates_of(runtime, (_RUNTIME,))}


def _over_runtime(workload: Workload, context: Context) -> Iterator[Workload]:
    """Lay an entry over the job that it names. The trainer's image and size do not reach an initializer."""
    site = workload.site
    name = next((each for each in workload.components if each not in _INITIALIZERS), workload.components[0])
    template = _runtime_jobs(workload, context).get(name)
    if name in _INITIALIZERS:
        site = replace(site, contents=no_containers(), pods=ONE)
    elif name == "launcher":
        site = replace(site, pods=ONE)
    elif template:
        nodes = count(Number("/spec.mlPolicy.numNodes", 1), template.position)
        site = replace(site, pods=Pods(count=Number("/spec.trainer.numNodes", nodes)))
    yield workload.as_site(site, Runtime(template) if template else None)


_ENTRY = PodSpecPath(
    "",
    inheritance=OVER_RUNTIME,
    contents=_CONTENTS,
    pods=Pods(count=Number("/spec.trainer.numNodes")),
    link=_over_runtime,
)
_LAYOUTS = {
    "runtimePatches": replace(_ENTRY, path=f"{_PATCH}.{JOB}", requires=_PATCH),
    "podTemplateOverrides": replace(
        _ENTRY, path="spec.podTemplateOverrides[*].spec", requires="spec.podTemplateOverrides[*]"
    ),
    "podSpecOverrides": replace(_ENTRY, path="spec.podSpecOverrides[*]", fields=Fields(affinity=None)),
}
_LISTED = (
    f"/{_PATCH}.name",
    "/spec.podTemplateOverrides[*].targetJobs[*].name",
    "/spec.podSpecOverrides[*].targetJobs[*].name",
)


def _layout(workload: Workload, context: Context) -> str | None:
    """Return the layout that a job uses already, or else the one that its CRD has."""
    if in_use := [key for key in _LAYOUTS if workload.position.get(f"/spec.{key}")]:
        return in_use[0]
    crd = context.find("apiextensions.k8s.io", "CustomResourceDefinition", "", "trainjobs.trainer.kubeflow.org")
    specs = find(crd, steps("spec.versions[*].schema.openAPIV3Schema.properties.spec.properties"))
    return next((key for _, fields in specs for key in _LAYOUTS if key in as_map(fields)), None)


def _unlisted_jobs(workload: Workload, context: Context) -> Iterator[Workload]:
    """Yield an entry to create for each job of the runtime that has none."""
    at = workload.position
    listed = {as_text(name) for path in _LISTED for name in at.values(path)}
    has_entries = holds(present(f"/{_PATCH}", "/spec.podTemplateOverrides[*]", "/spec.podSpecOverrides[*]"), at)
    layout, jobs, assumptions = _layout(workload, context), list(_runtime_jobs(workload, context)), []
    if layout is None:
        assumptions.append("runtimePatches needs Trainer 2.2 or later; for an older one, give its CRD with --cluster")
    if not jobs:
        jobs = [job for job, key in _INITIALIZERS.items() if at.get(f"/spec.initializer.{key}")]
        if not has_entries or (listed and listed <= _INITIALIZERS.keys()):
            jobs.append(_TRAINER)
            assumptions.append(f"its runtime is not in the input, so only the usual job, {_TRAINER}, was placed")
    for job in (each for each in jobs if each not in listed):
        is_patch = layout in (None, "runtimePatches")
        items = (_MANAGER, {"name": job}) if is_patch else ({"targetJobs": [{"name": job}]},)
        caution = ". ".join(assumptions) if job == _TRAINER else ""
        site = replace(_LAYOUTS[layout or "runtimePatches"], items=items, caution=caution)
        yield from _over_runtime(workload.as_site(site), context)


KINDS: Listing = {
    "trainer.kubeflow.org/TrainJob": (
        *_LAYOUTS.values(),
        replace(_LAYOUTS["runtimePatches"], requires="spec", link=_unlisted_jobs),
    ),
    "trainer.kubeflow.org/TrainingRuntime ClusterTrainingRuntime": (_RUNTIME,),
}
