"""RabbitMQ's cluster operator."""

from __future__ import annotations

from dataclasses import replace

from placer.kube.formulas import (
    If,
    has,
)
from placer.kube.kinds.parts import (
    REPLICAS,
    SETS_A_FIELD,
    Listing,
    no_containers,
    under,
)
from placer.kube.sites import (
    FIELDS,
    Contents,
    Fields,
    Inheritance,
    Layer,
    Pods,
    Site,
)

_OVERRIDE = "spec.override.statefulSet.spec.template.spec"
_LABELS = {"app.kubernetes.io/name": "{name}"}
# Both sites describe the same pods, so only the one that has the last word counts them.
_UNLESS_OVERRIDDEN = If(has(*(f"/{_OVERRIDE}.{field}" for field in FIELDS)), 0, REPLICAS.count)

KINDS: Listing = {
    "rabbitmq.com/RabbitmqCluster": (
        Site(
            "spec",
            requires=".",
            fields=Fields(selector=None),
            inheritance=Inheritance(layer=Layer.DEFAULTS),
            contents=no_containers(resources="resources", images=("image",)),
            pods=Pods(count=_UNLESS_OVERRIDDEN, stateful=True, given_labels=_LABELS),
        ),
        Site(
            _OVERRIDE,
            when=SETS_A_FIELD,
            inheritance=Inheritance(layer=Layer.OVERRIDE, sources=under("spec")),
            contents=Contents(supplied=True),
            pods=replace(REPLICAS, given_labels=_LABELS),
        ),
    ),
}
