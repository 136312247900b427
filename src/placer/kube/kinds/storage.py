"""The operators of object, block and file storage."""

from __future__ import annotations

from msgspec.structs import replace

from placer.kube.expressions import Count, Number, both, has, lacks, times
from placer.kube.kinds.parts import Listing, no_containers, out_of_reach
from placer.kube.pod_spec_paths import TOLERATIONS, Fields, FieldScope, Inheritance, Pods, PodSpecPath, Role

# Rook's Ceph kinds. A placement has a nodeAffinity of its own, and no nodeSelector.
_FIELDS = Fields(selector=None, affinity=".")
_ALL = "spec.placement.all"
_CEPH = no_containers(sized=False, images=("/spec.cephVersion.image",))
_DEVICE_SET = "spec.storage.storageClassDeviceSets[*]"
_ADDS_TOLERATIONS = Inheritance(
    layer=FieldScope.OVERRIDE, sources={TOLERATIONS: (f"/{_ALL}.{TOLERATIONS}",)}, merged=(TOLERATIONS,)
)


def _daemon(path: str, count: Count) -> PodSpecPath:
    contents = no_containers(resources="resources")
    fields = Fields(None, "placement.tolerations", "placement")
    return PodSpecPath(path, fields=fields, contents=contents, pods=Pods(count=count, labels="labels"))


_CLUSTER = (
    PodSpecPath(
        _ALL,
        requires="spec",
        when=lacks("/spec.external.enable"),
        fields=_FIELDS,
        inheritance=Inheritance(layer=FieldScope.DEFAULTS),
        contents=_CEPH,
        pods=Pods(stateful=True),
    ),
    # A daemon's tolerations add to those for all, but its nodeAffinity replaces theirs.
    *(
        PodSpecPath(
            f"spec.placement.{key}",
            when=has("nodeAffinity"),
            fields=_FIELDS,
            inheritance=_ADDS_TOLERATIONS,
            contents=_CEPH,
            pods=Pods(stateful=True),
        )
        for key in ("mon", "mgr", "osd", "prepareosd", "cleanup", "cmdreporter")
    ),
    PodSpecPath(
        f"{_DEVICE_SET}.placement",
        requires=_DEVICE_SET,
        when=has("/spec.storage.onlyApplyOSDPlacement"),
        component="osd",
        fields=_FIELDS,
        contents=_CEPH,
        pods=Pods(count=Number(f"/{_DEVICE_SET}.count"), stateful=True),
    ),
    out_of_reach(
        "spec.storage",
        "osd",
        when=both(has("onlyApplyOSDPlacement"), lacks("storageClassDeviceSets", "/spec.placement.osd.nodeAffinity")),
        advice="with onlyApplyOSDPlacement, OSDs ignore spec.placement.all; place them in spec.placement.osd",
    ),
)
_SERVERS = Number("activeCount")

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
    "ceph.rook.io/CephCluster": _CLUSTER,
    # Each active metadata server has a standby.
    "ceph.rook.io/CephFilesystem": (_daemon("spec.metadataServer", times(_SERVERS, 2)),),
    "ceph.rook.io/CephObjectStore": (
        replace(_daemon("spec.gateway", Number("instances")), when=lacks("externalRgwEndpoints")),
    ),
    "ceph.rook.io/CephNFS": (_daemon("spec.server", Number("active")),),
    "ceph.rook.io/CephRBDMirror CephFilesystemMirror": (_daemon("spec", Number("count", 1)),),
}
