"""RabbitMQ's cluster operator."""

from __future__ import annotations

from msgspec.structs import replace

from placer.kube.expressions import If, has
from placer.kube.kinds.parts import REPLICAS, SETS_A_FIELD, Listing, no_containers, under
from placer.kube.pod_spec_paths import FIELDS, Contents, Fields, FieldScope, Inheritance, Pods, PodSpecPath

_OVERRIDE = "spec.override.statefulSet.spec.template.spec"
# The CRD defaults `resources` as a whole.
_DEFAULT = {"requests": {"cpu": "1000m", "memory": "2Gi"}, "limits": {"cpu": "2000m", "memory": "2Gi"}}
_LABELS = {"app.kubernetes.io/name": "{name}"}
# Both sites describe the same pods, so only the one that has the last word counts them.
_UNLESS_OVERRIDDEN = If(has(*(f"/{_OVERRIDE}.{field}" for field in FIELDS)), 0, REPLICAS.count)

KINDS: Listing = {
    "rabbitmq.com/RabbitmqCluster": (
        PodSpecPath(
            "spec",
            requires=".",
            fields=Fields(selector=None),
            inheritance=Inheritance(layer=FieldScope.DEFAULTS),
            contents=replace(no_containers(resources="resources", images=("image",)), default_resources=_DEFAULT),
            pods=Pods(count=_UNLESS_OVERRIDDEN, stateful=True, given_labels=_LABELS),
        ),
        PodSpecPath(
            _OVERRIDE,
            when=SETS_A_FIELD,
            inheritance=Inheritance(layer=FieldScope.OVERRIDE, sources=under("spec")),
            contents=Contents(
                main=("rabbitmq",), supplied=True, also_read=("/spec.resources",), default_resources=_DEFAULT
            ),
            pods=replace(REPLICAS, given_labels=_LABELS),
        ),
    ),
}
