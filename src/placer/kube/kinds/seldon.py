"""Seldon Core 1 and 2."""

from __future__ import annotations

from placer.kube.formulas import (
    Number,
    lacks,
)
from placer.kube.kinds.parts import (
    NONE,
    PARTIAL,
    REPLICAS,
    Listing,
    out_of_reach,
)
from placer.kube.sites import (
    Contents,
    Pods,
    Role,
    Site,
)

_PATCHED = Contents(supplied=True)
_PREDICTOR = "spec.predictors[*]"
_PREDICTORS = Number(f"/{_PREDICTOR}.replicas", REPLICAS.count)

KINDS: Listing = {
    "mlops.seldon.io/Server": (
        Site("spec.podSpec", requires="spec", inheritance=PARTIAL, contents=_PATCHED, pods=REPLICAS),
    ),
    "mlops.seldon.io/ServerConfig": (Site("spec.podSpec", role=Role.SHARED, inheritance=PARTIAL, pods=NONE),),
    "mlops.seldon.io/SeldonRuntime": (
        Site(
            "spec.overrides[*].podSpec",
            requires="spec.overrides[*]",
            role=Role.SHARED,
            inheritance=PARTIAL,
            contents=_PATCHED,
            pods=Pods(count=Number("/spec.overrides[*].replicas")),
        ),
    ),
    "mlops.seldon.io/SeldonConfig": (
        Site("spec.components[*].podSpec", role=Role.SHARED, inheritance=PARTIAL, pods=NONE),
    ),
    "machinelearning.seldon.io/SeldonDeployment": (
        Site(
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
