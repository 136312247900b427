"""Seldon Core 1 and 2."""

from __future__ import annotations

from collections.abc import Iterator

from msgspec.structs import replace

from placer.kube.expressions import Number, count, lacks
from placer.kube.kinds.parts import NONE, PARTIAL, REPLICAS, Listing, out_of_reach, referred, templates_of
from placer.kube.objects import Context
from placer.kube.pod_spec_paths import FIELDS, Contents, Inheritance, Pods, PodSpecPath, Role
from placer.kube.workloads import Runtime, Workload

_PATCHED = Contents(supplied=True)
# Core 2 merges a pod spec into that of a config, and appends to its lists.
_OVER_CONFIG = Inheritance(merged=FIELDS, partial=True)
_SERVER_CONFIG = PodSpecPath("spec.podSpec", role=Role.SHARED, inheritance=PARTIAL, pods=NONE)
_COMPONENT = replace(_SERVER_CONFIG, path="spec.components[*].podSpec")
_OVERRIDE = PodSpecPath(
    "spec.overrides[*].podSpec",
    requires="spec.overrides[*]",
    when=lacks("/spec.overrides[*].disable"),
    role=Role.SHARED,
    inheritance=_OVER_CONFIG,
    contents=_PATCHED,
    pods=Pods(count=Number("/spec.overrides[*].replicas")),
)
_UNLISTED = out_of_reach(
    "spec",
    "component",
    when=True,
    advice="any that overrides does not list comes from its SeldonConfig; add that to the input or to --cluster",
)


def _over_server_config(workload: Workload, context: Context) -> Iterator[Workload]:
    config = referred(workload, context, "ServerConfig", workload.position.get("/spec.serverConfig"))
    templates = templates_of(config, (_SERVER_CONFIG,))
    yield replace(workload, runtime=Runtime(templates[0])) if templates else workload


def _other_components(workload: Workload, context: Context) -> Iterator[Workload]:
    """A runtime runs every component of its config, and not only those that it lists."""
    config = referred(workload, context, "SeldonConfig", workload.position.get("/spec.seldonConfig"))
    if config is None:
        yield workload
    listed = list(workload.position.values("/spec.overrides[*].name"))
    for template in templates_of(config, (_COMPONENT,)):
        if (name := template.components[0]) not in listed:
            pods = Pods(count=count(Number("/spec.components[*].replicas"), template.position))
            yield workload.as_site(replace(_OVERRIDE, items=({"name": name},), pods=pods), Runtime(template))


_PREDICTOR = "spec.predictors[*]"
_PREDICTORS = Number(f"/{_PREDICTOR}.replicas", REPLICAS.count)

KINDS: Listing = {
    "mlops.seldon.io/Server": (
        PodSpecPath(
            "spec.podSpec",
            requires="spec",
            inheritance=_OVER_CONFIG,
            contents=_PATCHED,
            pods=REPLICAS,
            link=_over_server_config,
        ),
    ),
    "mlops.seldon.io/ServerConfig": (_SERVER_CONFIG,),
    "mlops.seldon.io/SeldonRuntime": (_OVERRIDE, replace(_UNLISTED, link=_other_components)),
    "mlops.seldon.io/SeldonConfig": (_COMPONENT,),
    "machinelearning.seldon.io/SeldonDeployment": (
        PodSpecPath(
            f"{_PREDICTOR}.componentSpecs[*].spec",
            pods=Pods(count=Number(f"/{_PREDICTOR}.componentSpecs[*].replicas", _PREDICTORS)),
        ),
        out_of_reach(
            _PREDICTOR,
            "predictor",
            when=lacks("componentSpecs"),
            advice="a prepackaged server has no pod spec to edit; add componentSpecs",
            count=_PREDICTORS,
        ),
    ),
}
