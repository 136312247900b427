"""The MinIO operator."""

from __future__ import annotations

from placer.kube.expressions import Number
from placer.kube.kinds.parts import Listing, no_containers
from placer.kube.pod_spec_paths import Pods, PodSpecPath, Role

KINDS: Listing = {
    "minio.min.io/Tenant": (
        PodSpecPath(
            "spec.pools[*]",
            contents=no_containers(resources="resources", images=("/spec.image",)),
            pods=Pods(
                count=Number("servers"), stateful=True, labels="labels", given_labels={"v1.min.io/tenant": "{name}"}
            ),
        ),
        PodSpecPath(
            "spec.kes",
            role=Role.HELPER,
            contents=no_containers(resources="resources", images=("image",)),
            pods=Pods(count=Number("replicas"), labels="labels"),
        ),
    ),
}
