"""The operators of message brokers."""

from __future__ import annotations

from msgspec.structs import replace

from placer.kube.expressions import Count, If, Is, Not, Number, has, present
from placer.kube.kinds.parts import REPLICAS, SETS_A_FIELD, Listing, no_containers, out_of_reach, under
from placer.kube.pod_spec_paths import FIELDS, Contents, Fields, FieldScope, Inheritance, Pods, PodSpecPath, Role

# RabbitMQ's cluster operator.
_OVERRIDE = "spec.override.statefulSet.spec.template.spec"
# The CRD defaults `resources` as a whole.
_DEFAULT = {"requests": {"cpu": "1000m", "memory": "2Gi"}, "limits": {"cpu": "2000m", "memory": "2Gi"}}
_RABBIT_LABELS = {"app.kubernetes.io/name": "{name}"}
# Both sites describe the same pods, so only the one that has the last word counts them.
_UNLESS_OVERRIDDEN = If(has(*(f"/{_OVERRIDE}.{field}" for field in FIELDS)), 0, REPLICAS.count)

# Strimzi, none of whose kinds has a nodeSelector.
_SERVER = no_containers(resources="resources", images=("image",))


def _component(
    path: str, pod: str = "pod", *, count: Count = 1, role: Role = Role.MAIN, contents: Contents = _SERVER
) -> PodSpecPath:
    template = f"template.{pod}"
    return PodSpecPath(
        path,
        role=role,
        fields=Fields(None, f"{template}.tolerations", f"{template}.affinity"),
        contents=contents,
        pods=Pods(count=count, labels=f"{template}.metadata.labels"),
    )


_REPLICAS = Number("replicas")
# From v1 on, node pools hold the brokers' resources.
_BROKER = replace(_SERVER, sized=Not(Is("/apiVersion", ("kafka.strimzi.io/v1",))))
_OWN_TEMPLATE = present("template.pod")
_BUILD = _component("spec", "buildPod", role=Role.HELPER, contents=no_containers(resources="build.resources"))

KINDS: Listing = {
    "rabbitmq.com/RabbitmqCluster": (
        PodSpecPath(
            "spec",
            requires=".",
            fields=Fields(selector=None),
            inheritance=Inheritance(layer=FieldScope.DEFAULTS),
            contents=replace(no_containers(resources="resources", images=("image",)), default_resources=_DEFAULT),
            pods=Pods(count=_UNLESS_OVERRIDDEN, stateful=True, given_labels=_RABBIT_LABELS),
        ),
        PodSpecPath(
            _OVERRIDE,
            when=SETS_A_FIELD,
            inheritance=Inheritance(layer=FieldScope.OVERRIDE, sources=under("spec")),
            contents=Contents(
                main=("rabbitmq",), supplied=True, also_read=("/spec.resources",), default_resources=_DEFAULT
            ),
            pods=replace(REPLICAS, given_labels=_RABBIT_LABELS),
        ),
    ),
    "kafka.strimzi.io/Kafka": (
        _component("spec.kafka", count=Number("replicas", 0), contents=_BROKER),
        _component("spec.zookeeper", count=_REPLICAS),
        _component("spec.entityOperator", role=Role.HELPER, contents=no_containers()),
        *(_component(f"spec.{part}", role=Role.HELPER) for part in ("cruiseControl", "kafkaExporter", "jmxTrans")),
    ),
    "kafka.strimzi.io/KafkaNodePool": (
        replace(_component("spec", count=_REPLICAS, contents=no_containers(resources="resources")), when=_OWN_TEMPLATE),
        out_of_reach(
            "spec",
            "kafka",
            when=Not(_OWN_TEMPLATE),
            advice="it uses its Kafka's spec.kafka.template.pod, all of which a template here would hide; "
            "place the Kafka, or give this pool a template.pod",
            count=_REPLICAS,
        ),
    ),
    "kafka.strimzi.io/KafkaConnect": (
        replace(_component("spec", count=_REPLICAS), component="connect"),
        replace(_BUILD, when=has("build"), component="build"),
    ),
    "kafka.strimzi.io/KafkaBridge KafkaMirrorMaker2": (_component("spec", count=_REPLICAS),),
}
