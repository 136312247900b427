"""CloudNativePG."""

from __future__ import annotations

from placer.kube.expressions import Number
from placer.kube.kinds.parts import POD, Listing, no_containers
from placer.kube.pod_spec_paths import Contents, Fields, Pods, PodSpecPath

_INSTANCES = Number("/spec.instances", 1)

KINDS: Listing = {
    "postgresql.cnpg.io/Cluster": (
        PodSpecPath(
            "spec",
            fields=Fields(selector="affinity.nodeSelector", tolerations="affinity.tolerations"),
            contents=no_containers(resources="resources", images=("imageName",)),
            pods=Pods(
                count=_INSTANCES,
                stateful=True,
                labels="inheritedMetadata.labels",
                given_labels={"cnpg.io/cluster": "{name}"},
            ),
        ),
    ),
    "postgresql.cnpg.io/Pooler": (
        PodSpecPath(
            POD,
            requires="spec",
            fields=Fields(stub={"containers": []}),
            contents=Contents(main=("pgbouncer",), supplied=True),
            pods=Pods(count=_INSTANCES),
        ),
    ),
}
