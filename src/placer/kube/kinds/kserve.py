"""KServe's services, and the runtimes and presets that they are laid over."""

from __future__ import annotations

from dataclasses import replace

from placer.kube.formulas import (
    Number,
    absent,
    most,
)
from placer.kube.kinds.parts import (
    NONE,
    PARTIAL,
    REPLICAS,
    Listing,
    Sites,
    no_containers,
    out_of_reach,
)
from placer.kube.sites import (
    FIRST,
    Contents,
    Pods,
    Role,
    Site,
)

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


def _predictor(path: str) -> Sites:
    server = Contents(containers=(*_SERVERS, "containers[*]"), main=_MAIN)
    worker = Contents(main=("worker-container",), supplied=True)
    return (
        Site(path, component="predictor", inheritance=PARTIAL, contents=server, pods=_pods("predictor")),
        Site(f"{path}.workerSpec", component="worker", inheritance=PARTIAL, contents=worker),
    )


def _helper(name: str) -> Site:
    contents = Contents(containers=("art", "containers[*]"), main=("art", *_MAIN))
    return Site(f"spec.{name}", role=Role.HELPER, contents=contents, pods=_pods(name))


def _runtime(path: str, component: str, main: str) -> Site:
    return Site(
        path, component=component, role=Role.SHARED, inheritance=PARTIAL, contents=Contents(main=(main,)), pods=NONE
    )


def _llm(role: Role) -> Sites:
    """An LLM service, or with the shared role one of its presets."""
    model = Site("", role=role, inheritance=PARTIAL, contents=Contents(main=("main",), supplied=True))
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
            component="router",
            pods=Pods(count=Number(f"/{scheduler}.replicas", 1)),
        ),
        replace(router, path=f"{scheduler}.tokenizer.template", component="tokenizer"),
    )
    if role is Role.SHARED:
        return tuple(replace(site, pods=NONE) for site in sites)
    advice = f"its pod comes from a preset; add {scheduler}.template, or place the preset"
    return (*sites, out_of_reach(scheduler, "router", when=absent("template"), advice=advice))


KINDS: Listing = {
    "serving.kserve.io/InferenceService": (
        *_predictor("spec.predictor"),
        _helper("transformer"),
        _helper("explainer"),
        *_predictor("spec.canary[*].predictor"),
    ),
    "serving.kserve.io/ServingRuntime ClusterServingRuntime": (
        _runtime("spec", "runtime", "kserve-container"),
        _runtime("spec.workerSpec", "worker", "worker-container"),
    ),
    "serving.kserve.io/LLMInferenceService": _llm(Role.MAIN),
    "serving.kserve.io/LLMInferenceServiceConfig": _llm(Role.SHARED),
    "serving.kserve.io/InferenceGraph": (
        Site(
            "spec",
            component="router",
            role=Role.SHARED,
            contents=no_containers(resources="resources"),
            pods=Pods(count=most(Number("minReplicas", 1), 1)),
        ),
    ),
}
