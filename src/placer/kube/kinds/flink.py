"""The Flink operator."""

from __future__ import annotations

import re
from typing import Any

from placer.kube.expressions import Extends, Not, Number, Position, Test, both, either, has, lacks
from placer.kube.kinds.parts import NONE, Listing, Sites, jvm_bytes, out_of_reach, under
from placer.kube.paths import as_map, as_text
from placer.kube.pod_spec_paths import (
    AFFINITY,
    SELECTOR,
    TOLERATIONS,
    Contents,
    FieldScope,
    Inheritance,
    Pods,
    PodSpecPath,
)

_COMMON = "spec.podTemplate.spec"
_ROLES = {"jobManager": 1, "taskManager": None}


def _sizes(at: Position) -> dict[str, Any]:
    """Read a role's older `resource` field, and the devices that Flink's own settings ask for."""
    role = at.route[-3]
    requests = {
        "cpu": at.get(f"/spec.{role}.resource.cpu"),
        "memory": jvm_bytes(at.get(f"/spec.{role}.resource.memory"), "b"),
    }
    settings = as_map(at.get("/spec.flinkConfiguration"))
    limits = {
        as_text(name): settings.get(key.removesuffix("kubernetes.config-key") + "amount")
        for key, name in settings.items()
        if role == "taskManager" and re.fullmatch(r"external-resource\..+\.kubernetes\.config-key", key)
    }
    return {"requests": {name: value for name, value in requests.items() if value}, "limits": limits}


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
    site = PodSpecPath(
        f"spec.{role}.podTemplate.spec",
        requires="spec",
        when=Not(_blends(role)),
        component=role,
        inheritance=Inheritance(sources=under(_COMMON), merged=(SELECTOR,)),
        contents=Contents(
            resources=f"/spec.{role}.resources",
            sized=lacks(f"/spec.{role}.resource"),
            images=("/spec.image",),
            reader=_sizes,
            supplied=True,
        ),
        pods=Pods(count=count),
    )
    advice = (
        "the operator blends its lists with those of spec.podTemplate by position; keep "
        "tolerations and affinity in only one of the two"
    )
    return site, out_of_reach("spec", role, when=_blends(role), advice=advice, count=count)


_DEFAULTS = PodSpecPath(
    _COMMON,
    requires="spec",
    when=lacks(*(f"/spec.{role}.podTemplate.spec.{key}" for role in _ROLES for key in (TOLERATIONS, AFFINITY))),
    inheritance=Inheritance(layer=FieldScope.DEFAULTS),
    contents=Contents(supplied=True),
    pods=NONE,
)

KINDS: Listing = {"flink.apache.org/FlinkDeployment": (_DEFAULTS, *_role("jobManager"), *_role("taskManager"))}
