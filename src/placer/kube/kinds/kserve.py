"""KServe's services, and the runtimes and presets that they are laid over."""

from __future__ import annotations

from collections.abc import Iterator
from typing import Any

from msgspec.structs import replace

from placer.kube.expressions import Number, Position, either, lacks, most, present
from placer.kube.kinds.parts import (
    NONE,
    OVER_RUNTIME,
    PARTIAL,
    REPLICAS,
    Listing,
    Sites,
    no_containers,
    referred,
    templates_of,
)
from placer.kube.objects import Context, identify
from placer.kube.paths import as_list, as_map, as_text, get
from placer.kube.pod_spec_paths import FIRST, Contents, Pods, PodSpecPath, Role
from placer.kube.requests import accelerators
from placer.kube.workloads import Runtime, Workload

_SERVERS = (
    "model",
    "huggingface",
    "lightgbm",
    "onnx",
    "paddle",
    "pmml",
    "pytorch",
    "sklearn",
    "tensorflow",
    "triton",
    "xgboost",
)
_MAIN = (*_SERVERS, "kserve-container", FIRST)


def _pods(component: str) -> Pods:
    # A service that may scale to zero still starts one pod.
    given = {"serving.kserve.io/inferenceservice": "{name}", "component": component}
    return Pods(count=most(Number("minReplicas", 1), 1), labels="labels", given_labels=given)


def _runtime(path: str, component: str, main: str) -> PodSpecPath:
    contents = Contents(main=(main,))
    return PodSpecPath(path, component=component, role=Role.SHARED, inheritance=PARTIAL, contents=contents, pods=NONE)


_RUNTIME = (_runtime("spec", "runtime", "kserve-container"), _runtime("spec.workerSpec", "worker", "worker-container"))


def _selected_runtime(workload: Workload, context: Context, predictor: dict[str, Any]) -> dict[str, Any] | None:
    """Return the runtime that a predictor names, or else the one that KServe picks for its model's format."""
    model = as_map(predictor.get("model"))
    if name := model.get("runtime"):
        own = referred(workload, context, "ServingRuntime", name)
        return own or referred(workload, context, "ClusterServingRuntime", name, is_namespaced=False)
    # The older way is to name the format by a key.
    wanted = as_map(model.get("modelFormat")) or {"name": next((key for key in _SERVERS[1:] if key in predictor), None)}
    namespace = workload.identity.namespace
    for kind in ("ServingRuntime", "ClusterServingRuntime") if wanted.get("name") else ():
        offers = [
            (priority if isinstance(priority := offer.get("priority"), int) else 0, runtime)
            for runtime in context.all(workload.identity.group, kind)
            if identify(runtime).namespace in (namespace, "") or not namespace
            for offer in _offers(as_map(runtime.get("spec")), is_multi_node="workerSpec" in predictor)
            if all(as_text(offer.get(key)) == as_text(value) for key, value in wanted.items())
        ]
        if offers:
            return max(offers, key=lambda offer: offer[0])[1]
    return None


def _offers(runtime: dict[str, Any], *, is_multi_node: bool) -> list[dict[str, Any]]:
    if runtime.get("disabled") or runtime.get("multiModel") or ("workerSpec" in runtime) != is_multi_node:
        return []
    return [each for each in as_list(runtime.get("supportedModelFormats")) if get(each, ("autoSelect",))]


def _over_runtime(workload: Workload, context: Context) -> Iterator[Workload]:
    is_worker = workload.site.component == "worker"
    predictor = as_map(get(workload.obj, workload.route[:-1])) if is_worker else workload.spec
    site = _RUNTIME[1] if is_worker else _RUNTIME[0]
    templates = templates_of(_selected_runtime(workload, context, predictor), (site,))
    # KServe gives a model its default CPU and memory first, and those then hide the runtime's.
    withheld = () if is_worker else ("cpu", "memory")
    if templates:
        workload = replace(workload, runtime=Runtime(templates[0], withheld=withheld))
    yield _with_a_gpu(workload) if isinstance(predictor.get("workerSpec"), dict) else workload


def _with_a_gpu(workload: Workload) -> Workload:
    """KServe gives GPUs to each pod of a model that spans nodes. How many depends on its release, so one counts."""

    def added(at: Position) -> dict[str, Any]:
        return {} if accelerators(workload.within(at.obj)) else {"limits": {"nvidia.com/gpu": 1}}

    contents = replace(workload.site.contents, reader=added)
    return workload.as_site(replace(workload.site, contents=contents), workload.runtime)


def _predictor(path: str) -> Sites:
    site = PodSpecPath("", inheritance=OVER_RUNTIME, link=_over_runtime)
    server = Contents(containers=(*_SERVERS, "containers[*]"), main=_MAIN)
    worker = Contents(main=("worker-container",), supplied=True)
    return (
        replace(site, path=path, component="predictor", contents=server, pods=_pods("predictor")),
        replace(site, path=f"{path}.workerSpec", component="worker", contents=worker),
    )


def _helper(name: str) -> PodSpecPath:
    contents = Contents(containers=("art", "containers[*]"), main=("art", *_MAIN))
    return PodSpecPath(f"spec.{name}", role=Role.HELPER, contents=contents, pods=_pods(name))


def _over_presets(workload: Workload, context: Context) -> Iterator[Workload]:
    """Each of an LLM service's `baseRefs` is laid over the one before, and the service over the last."""
    site, runtime = replace(workload.site, link=None), None
    for name in workload.position.values("/spec.baseRefs[*].name"):
        for template in templates_of(referred(workload, context, "LLMInferenceServiceConfig", name), (site,)):
            runtime = Runtime(replace(template, runtime=runtime))
    yield replace(workload, runtime=runtime)


def _llm(role: Role) -> Sites:
    """An LLM service, or with the shared role one of its presets."""
    model = PodSpecPath("", role=role, inheritance=OVER_RUNTIME, contents=Contents(main=("main",), supplied=True))
    router = replace(model, role=Role.HELPER)
    scheduler = "spec.router.scheduler"
    sites = (
        replace(model, path="spec.template", requires="spec", component="decode", pods=REPLICAS),
        replace(model, path="spec.worker"),
        replace(
            model,
            path="spec.prefill.template",
            requires="spec.prefill",
            component="prefill",
            pods=Pods(count=Number("/spec.prefill.replicas", 1)),
        ),
        replace(model, path="spec.prefill.worker", component="prefill-worker"),
        replace(
            router,
            path=f"{scheduler}.template",
            # A service's router runs without a template, unless it uses a pool that exists already.
            requires=scheduler if role is Role.MAIN else None,
            when=either(present("."), lacks(f"/{scheduler}.pool.ref")),
            component="router",
            pods=Pods(count=Number(f"/{scheduler}.replicas", 1)),
        ),
        replace(router, path=f"{scheduler}.tokenizer.template", component="tokenizer"),
    )
    if role is Role.SHARED:
        return tuple(replace(site, pods=NONE) for site in sites)
    return tuple(replace(site, link=_over_presets) for site in sites)


KINDS: Listing = {
    "serving.kserve.io/InferenceService": (
        *_predictor("spec.predictor"),
        _helper("transformer"),
        _helper("explainer"),
        *_predictor("spec.canary[*].predictor"),
    ),
    "serving.kserve.io/ServingRuntime ClusterServingRuntime": _RUNTIME,
    "serving.kserve.io/LLMInferenceService": _llm(Role.MAIN),
    "serving.kserve.io/LLMInferenceServiceConfig": _llm(Role.SHARED),
    "serving.kserve.io/InferenceGraph": (
        PodSpecPath(
            "spec",
            component="router",
            role=Role.SHARED,
            contents=no_containers(resources="resources"),
            pods=Pods(count=most(Number("minReplicas", 1), 1)),
        ),
    ),
}
