"""The Flink operator."""

from __future__ import annotations

from placer.kube.formulas import (
    Extends,
    Not,
    Number,
    Test,
    both,
    either,
    has,
    lacks,
)
from placer.kube.kinds.parts import (
    NONE,
    Listing,
    Sites,
    out_of_reach,
    under,
)
from placer.kube.sites import (
    AFFINITY,
    TOLERATIONS,
    Contents,
    Inheritance,
    Layer,
    Pods,
    Site,
)

_COMMON = "spec.podTemplate.spec"
_ROLES = {"jobManager": 1, "taskManager": None}


def _blends(role: str) -> Test:
    """A role's template is laid over the common one with lists blended by position.

    So an entry appended to one list could be mixed into an entry of the other.
    """
    own = f"/spec.{role}.podTemplate.spec"
    return either(
        both(has(f"{own}.{TOLERATIONS}"), Not(Extends(f"{own}.{TOLERATIONS}", f"/{_COMMON}.{TOLERATIONS}"))),
        both(has(f"/{_COMMON}.{AFFINITY}.nodeAffinity"), has(f"{own}.{AFFINITY}")),
    )


def _role(role: str) -> Sites:
    count = Number(f"/spec.{role}.replicas", _ROLES[role])
    site = Site(
        f"spec.{role}.podTemplate.spec",
        requires="spec",
        when=Not(_blends(role)),
        component=role,
        inheritance=Inheritance(sources=under(_COMMON), merges_selector=True),
        contents=Contents(
            resources=f"/spec.{role}.resources",
            sized=lacks(f"/spec.{role}.resource"),
            images=("/spec.image",),
            supplied=True,
        ),
        pods=Pods(count=count),
    )
    advice = (
        "the operator blends its lists with those of spec.podTemplate by position; keep "
        "tolerations and affinity in only one of the two"
    )
    return site, out_of_reach("spec", role, when=_blends(role), advice=advice, count=count)


_DEFAULTS = Site(
    _COMMON,
    requires="spec",
    when=lacks(*(f"/spec.{role}.podTemplate.spec.{key}" for role in _ROLES for key in (TOLERATIONS, AFFINITY))),
    inheritance=Inheritance(layer=Layer.DEFAULTS),
    contents=Contents(supplied=True),
    pods=NONE,
)

KINDS: Listing = {"flink.apache.org/FlinkDeployment": (_DEFAULTS, *_role("jobManager"), *_role("taskManager"))}
