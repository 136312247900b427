"""Builders for the kinds whose sites take more than a line of the table."""

from __future__ import annotations

from typing import Any

from placer.kube.paths import as_list, as_map, as_text, find, get, steps
from placer.kube.sites import (
    AFFINITY,
    AUXILIARY,
    DEFAULTS,
    FIELDS,
    FIRST,
    OVERRIDE,
    SELECTOR,
    SHARED,
    TOLERATIONS,
    Role,
    Site,
    Test,
)

Sites = tuple[Site, ...]

POD = "spec.template.spec"
JOB = "template.spec.template.spec"
NO_CONTAINERS: dict[str, Any] = {"containers": (), "init_containers": (), "supplied": True}
OPERATED: dict[str, Any] = {"resources": "resources", "images": ("image",), "supplied": True}


def at(data: Any, path: str) -> Any:
    """Return the value at a path."""
    return get(data, steps(path))


def has(*paths: str) -> Test:
    """Test that the object has a value at one of some paths."""
    return lambda obj, _: any(value for path in paths for _, value in find(obj, steps(path)))


def unless(test: Test) -> Test:
    """Turn a test around."""
    return lambda obj, own: not test(obj, own)


def lacks(*paths: str) -> Test:
    """Test that the object has a value at none of some paths."""
    return unless(has(*paths))


def mode(mode: str) -> Test:
    """Test the object's `spec.mode`."""
    return lambda obj, _: as_text(at(obj, "spec.mode")).lower() == mode


def sets_a_field(_: Any, own: dict[str, Any]) -> bool:
    """Whether a site sets a scheduling field of its own."""
    return any(own.get(field) for field in FIELDS)


def under(*paths: str) -> dict[str, tuple[str, ...]]:
    """Return the `inherits` of a site below some pod specs, nearest first."""
    return {field: tuple(f"{path}.{field}" for path in paths) for field in FIELDS}


def unsafe(path: str, component: str, when: Test, advice: str) -> Site:
    """Return a pod that cannot be placed from this object."""
    site = Site(path, when=when, component=component, unsafe=advice, partial=True, **NO_CONTAINERS)
    return site._replace(selector=None, tolerations=None, affinity=None)


def inference_service() -> Sites:
    """KServe's predictor, its workers and its helpers."""
    servers = "model huggingface lightgbm onnx paddle pmml pytorch sklearn tensorflow triton xgboost"
    own = (*servers.split(), "kserve-container", FIRST)
    predictor = Site("", containers=(*servers.split(), "containers[*]"), main=own, partial=True)
    predictor = predictor._replace(component="predictor")
    worker = Site("", main=("worker-container",), component="worker", supplied=True, partial=True)
    helper = Site("", containers=("art", "containers[*]"), main=("art", *own), role=AUXILIARY)
    return (
        predictor._replace(path="spec.predictor"),
        worker._replace(path="spec.predictor.workerSpec"),
        helper._replace(path="spec.transformer"),
        helper._replace(path="spec.explainer"),
        predictor._replace(path="spec.canary[*].predictor"),
        worker._replace(path="spec.canary[*].predictor.workerSpec"),
    )


def serving_runtime() -> Sites:
    """KServe's shared runtimes."""
    site = Site("spec", main=("kserve-container",), role=SHARED, partial=True, component="runtime")
    worker = site._replace(path="spec.workerSpec", main=("worker-container",), component="worker")
    return site, worker


def llm(role: Role) -> Sites:
    """KServe's LLM services, or with a role their shared presets."""
    model = Site("", main=("main",), supplied=True, partial=True, role=role)
    router = model._replace(role=AUXILIARY)
    scheduler = "spec.router.scheduler"
    return (
        model._replace(path="spec.template", requires="spec", component="decode"),
        model._replace(path="spec.worker"),
        model._replace(path="spec.prefill.template", requires="spec.prefill", component="prefill"),
        model._replace(path="spec.prefill.worker", component="prefill-worker"),
        router._replace(path=f"{scheduler}.template", component="router"),
        router._replace(path=f"{scheduler}.tokenizer.template", component="tokenizer"),
        unsafe(
            scheduler,
            "router",
            lambda _, own: role is Role.MAIN and own.get("template") is None,
            f"its pod comes from a preset; add {scheduler}.template, or place the preset",
        ),
    )


def replicas(key: str, *main: str) -> Sites:
    """A Kubeflow job's roles."""
    return (Site(f"spec.{key}ReplicaSpecs.*.template.spec", main=main),)


def train_job() -> Sites:
    """Kubeflow Trainer's three layouts, which share one API version."""
    patch = "spec.runtimePatches[*].trainingRuntimeSpec.template.spec.replicatedJobs[*]"
    template, spec = "spec.podTemplateOverrides[*]", "spec.podSpecOverrides[*]"
    site = Site("", resources="/spec.trainer.resourcesPerNode", partial=True, **NO_CONTAINERS)
    site = site._replace(images=("/spec.trainer.image",))
    return (
        site._replace(path=f"{patch}.{JOB}", requires=patch),
        site._replace(path=f"{template}.spec", requires=template),
        site._replace(path=spec, affinity=None),
        unsafe(
            "spec",
            "node",
            lacks(patch, template, spec),
            "its pods come from a runtime, and the field that overrides them differs by Trainer "
            "release; add an entry for the job to runtimePatches (2.2), podTemplateOverrides (2.1) "
            "or podSpecOverrides (2.0), or place the runtime",
        )._replace(resources=site.resources, images=site.images),
    )


def ray(cluster: str) -> Sites:
    """A Ray cluster's head and workers."""
    return (
        Site(f"{cluster}.headGroupSpec.template.spec", main=(FIRST,), component="head"),
        Site(f"{cluster}.workerGroupSpecs[*].template.spec", main=(FIRST,), component="worker"),
    )


def ray_job(job: str) -> Sites:
    """A Ray cluster and the pod that submits to it."""
    return (
        *ray(f"{job}.rayClusterSpec"),
        Site(f"{job}.submitterPodTemplate.spec", main=(FIRST,), component="submitter", role=AUXILIARY),
        unsafe(
            job,
            "submitter",
            lambda _, own: (
                not own.get("submitterPodTemplate") and own.get("submissionMode") in (None, "", "K8sJobMode")
            ),
            "the default submitter pod takes no tolerations or selector from the head; add a "
            "whole submitterPodTemplate",
        ),
    )


def spark(app: str) -> Sites:
    """Spark's driver and executors."""
    # The operator refuses a selector on a role together with one on the application.
    shared = has(f"{app}.{SELECTOR}")
    sites = [Site(app, when=shared, tolerations=None, affinity=None, layer=DEFAULTS, **NO_CONTAINERS)]
    for name in ("driver", "executor"):
        template = f"{app}.{name}.template.spec"
        inherits = {
            SELECTOR: (f"{app}.{SELECTOR}", f"{template}.{SELECTOR}"),
            AFFINITY: (f"{template}.{AFFINITY}",),
        }
        role = Site(
            f"{app}.{name}",
            containers=("sidecars[*]",),
            images=("image", f"/{app}.image"),
            sized=False,
            supplied=True,
            inherits=inherits,
            merges_selector=True,
            caution="tolerations and affinity reach Spark's pods only if the operator's webhook is on",
        )
        sites += (
            role._replace(when=shared, selector=None),
            role._replace(when=lacks(f"{app}.{SELECTOR}")),
        )
    return tuple(sites)


def _runs_a_pod(_: Any, own: dict[str, Any]) -> bool:
    return any(key in own for key in ("container", "script", "containerSet", "resource", "data"))


def _patches_placement(_: Any, own: dict[str, Any]) -> bool:
    return any(field in as_text(own.get("podSpecPatch")) for field in FIELDS)


def _calls_out(_: Any, own: dict[str, Any]) -> bool:
    calls = ("workflowTemplateRef", "templates[*].steps[*][*].templateRef", "templates[*].dag.tasks[*].templateRef")
    return bool(has(*calls)(own, own))


def workflow(spec: str, caution: str = "") -> Sites:
    """An Argo workflow's defaults and templates."""
    each, defaults = f"{spec}.templates[*]", f"{spec}.templateDefaults"
    templates = (each, f"{each}.steps[*][*].inline", f"{each}.dag.tasks[*].inline")
    containers = ("container", "script", "containerSet.containers[*]", "sidecars[*]")
    pod = Site("", when=_runs_a_pod, containers=containers, main=("container", "script", "main"))
    pod = pod._replace(inherits=under(defaults, spec))
    group = Site(
        each,
        when=lambda obj, own: sets_a_field(obj, own) and not _runs_a_pod(obj, own),
        layer=OVERRIDE,
        inherits=pod.inherits,
        **NO_CONTAINERS,
    )
    advice = "its podSpecPatch sets scheduling fields, which win; move them out of the patch"
    return (
        Site(spec, layer=DEFAULTS, serves_unlisted=_calls_out, partial=True, caution=caution, **NO_CONTAINERS),
        group._replace(path=defaults, inherits=under(spec)),
        group,
        *(pod._replace(path=path) for path in templates),
        *(unsafe(path, "podSpecPatch", _patches_placement, advice) for path in (spec, each)),
    )


def pipeline_run(version: str, run: str, task: str) -> Sites:
    """A Tekton run's defaults and their overrides."""
    site = Site("", versions=(version,), partial=True, sized=False, **NO_CONTAINERS)
    return (
        site._replace(path=run, requires="spec", layer=DEFAULTS),
        site._replace(path=task, when=sets_a_field, layer=OVERRIDE, inherits=under(run)),
    )


def strimzi(path: str, pod: str = "pod", **changes: Any) -> Site:
    """A Strimzi component, which has no nodeSelector."""
    fields = {"tolerations": f"template.{pod}.tolerations", "affinity": f"template.{pod}.affinity"}
    return Site(path, **{**NO_CONTAINERS, **OPERATED, "selector": None, **fields, **changes})


def elastic(path: str, main: str, **changes: Any) -> Site:
    """An Elastic component, whose template may be created."""
    site = Site(f"{path}.podTemplate.spec", requires=path, main=(main,), supplied=True)
    return site._replace(images=("/spec.image",), **changes)


def flink() -> Sites:
    """Flink's common template and its two roles."""
    # A role's template is laid over the common one with lists blended by position, so an entry
    # appended to one list could be mixed into an entry of the other.
    base, roles = "spec.podTemplate.spec", ("jobManager", "taskManager")

    def blends(role: str) -> Test:
        def test(obj: dict[str, Any], _: Any) -> bool:
            common, own = as_map(at(obj, base)), as_map(at(obj, f"spec.{role}.podTemplate.spec"))
            tolerations, mine = as_list(common.get(TOLERATIONS)), as_list(own.get(TOLERATIONS))
            return bool(mine and mine[: len(tolerations)] != tolerations) or bool(
                get(common, (AFFINITY, "nodeAffinity")) and own.get(AFFINITY)
            )

        return test

    lists = [f"spec.{role}.podTemplate.spec.{key}" for role in roles for key in FIELDS[1:]]
    sites = [Site(base, requires="spec", when=lacks(*lists), layer=DEFAULTS, supplied=True)]
    for role in roles:
        site = Site(
            f"spec.{role}.podTemplate.spec",
            requires="spec",
            when=unless(blends(role)),
            resources=f"/spec.{role}.resources",
            sized=lacks(f"spec.{role}.resource"),
            images=("/spec.image",),
            supplied=True,
            component=role,
            inherits=under(base),
            merges_selector=True,
        )
        advice = (
            "the operator blends its lists with those of spec.podTemplate by position; keep "
            "tolerations and affinity in only one of the two"
        )
        sites += (site, unsafe("spec", role, blends(role), advice))
    return tuple(sites)
