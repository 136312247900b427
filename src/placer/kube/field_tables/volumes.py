"""The fields of volumes, claims and what provides them."""

from __future__ import annotations

from typing import Any

from placer.kube import pod_fields
from placer.kube.field_tables.selectors import LABEL_SELECTOR, NODE_SELECTOR
from placer.kube.field_tables.table import OTHERS, Bearing, FieldTable, KindTable, NotModelled, metadata
from placer.kube.paths import as_list, get

_STORAGE = "storage.k8s.io"
_MARKS = FieldTable(
    modelled="""volume.kubernetes.io/selected-node volume.beta.kubernetes.io/storage-class
    pv.kubernetes.io/bind-completed storageclass.kubernetes.io/is-default-class
    storageclass.beta.kubernetes.io/is-default-class""",
    no_bearing="""pv.kubernetes.io/bound-by-controller pv.kubernetes.io/provisioned-by pv.kubernetes.io/migrated-to
    volume.kubernetes.io/storage-provisioner volume.beta.kubernetes.io/storage-provisioner
    volume.kubernetes.io/storage-resizer volume.kubernetes.io/node-expansion-not-required
    volume.kubernetes.io/provisioner-deletion-secret-name volume.kubernetes.io/provisioner-deletion-secret-namespace
    volume.beta.kubernetes.io/mount-options storage.alpha.kubernetes.io/migrated-plugins""",
    prefixes=(
        *("pv.kubernetes.io", "volume.kubernetes.io", "volume.beta.kubernetes.io", "storage.alpha.kubernetes.io"),
        *("storageclass.kubernetes.io", "storageclass.beta.kubernetes.io"),
    ),
)

_FILLS = NotModelled("fills the new volume from another object")
_CLAIM_SPEC = FieldTable(
    {
        "selector": LABEL_SELECTOR,
        "resources": FieldTable(modelled="requests", no_bearing="limits claims"),
        "dataSource": _FILLS,
        "dataSourceRef": _FILLS,
        "volumeAttributesClassName": NotModelled("needs that class, and a driver that takes it"),
    },
    modelled="accessModes storageClassName volumeMode volumeName",
)
CLAIM = FieldTable({"metadata": metadata(_MARKS), "spec": _CLAIM_SPEC}, no_bearing="apiVersion kind status")
"""A claim template."""

_REMOVED = NotModelled("needs a driver that Kubernetes has removed or turned off")
_SOURCES = FieldTable(
    {
        **{
            kind: FieldTable({OTHERS: Bearing.NONE}, modelled=" ".join(keys)) for kind, keys in pod_fields.DISKS.items()
        },
        **dict.fromkeys(("cephfs", "flocker", "glusterfs", "photonPersistentDisk", "quobyte", "rbd"), _REMOVED),
        **dict.fromkeys(("scaleIO", "storageos"), _REMOVED),
    },
    no_bearing="azureFile fc flexVolume hostPath nfs vsphereVolume",
)
"""What both a pod's volume and a PersistentVolume may be."""
VOLUME = _SOURCES | FieldTable(
    {
        "persistentVolumeClaim": FieldTable(modelled="claimName", no_bearing="readOnly"),
        "ephemeral": FieldTable({"volumeClaimTemplate": CLAIM}, no_bearing="readOnly"),
        "gitRepo": _REMOVED,
    },
    modelled="name",
    no_bearing="configMap csi downwardAPI emptyDir image projected secret",
)
"""One item of a pod's `volumes`."""

_VOLUME_SPEC = _SOURCES | FieldTable(
    {
        "claimRef": FieldTable(modelled="namespace name uid", no_bearing="apiVersion kind fieldPath resourceVersion"),
        "csi": FieldTable(
            modelled="driver",
            no_bearing="""volumeHandle readOnly fsType volumeAttributes controllerPublishSecretRef nodeStageSecretRef
            nodePublishSecretRef controllerExpandSecretRef nodeExpandSecretRef""",
        ),
        "nodeAffinity": FieldTable({"required": NODE_SELECTOR}),
    },
    modelled="accessModes capacity storageClassName volumeAttributesClassName volumeMode",
    no_bearing="local mountOptions persistentVolumeReclaimPolicy",
)


def _is_unhealthy(reports: Any) -> bool:
    return any(get(each, ("healthConditions",)) for each in (reports, *as_list(reports)))


_UNHEALTHY = NotModelled("reports a fault in the storage", _is_unhealthy)
_CLAIM_STATUS = FieldTable({"healthStatus": _UNHEALTHY, OTHERS: Bearing.NONE}, modelled="phase")

_STORAGE_CLASS = FieldTable(
    {"allowedTopologies": FieldTable({"matchLabelExpressions": FieldTable(modelled="key values")})},
    modelled="provisioner volumeBindingMode",
    no_bearing="allowVolumeExpansion mountOptions parameters reclaimPolicy",
)
_NODE_DRIVER = FieldTable(
    {"allocatable": FieldTable(modelled="count")}, modelled="name topologyKeys", no_bearing="nodeID"
)
_CSI_NODE = FieldTable(
    {
        "spec": FieldTable({"drivers": _NODE_DRIVER}),
        "status": FieldTable({"storageHealth": _UNHEALTHY, OTHERS: Bearing.NONE}),
    }
)
_DRIVER_SPEC = FieldTable(
    # With storageCapacity, a claim that needs a new volume has a doubt of its own.
    modelled="preventPodSchedulingIfMissing storageCapacity",
    no_bearing="""attachRequired fsGroupPolicy nodeAllocatableUpdatePeriodSeconds podInfoOnMount requiresRepublish
    seLinuxMount serviceAccountTokenInSecrets tokenRequests volumeLifecycleModes""",
)
_ATTACHMENT = FieldTable(
    {
        "spec": FieldTable(
            {"source": FieldTable(modelled="persistentVolumeName", no_bearing="inlineVolumeSpec")},
            modelled="attacher nodeName",
        ),
        "status": FieldTable(
            {
                "attachError": NotModelled("says that the volume could not be attached", lambda _: True),
                "detachError": NotModelled("says that the volume could not leave its node", lambda _: True),
                OTHERS: Bearing.NONE,
            }
        ),
    }
)

TABLES: dict[tuple[str, str], KindTable] = {
    ("", "PersistentVolumeClaim"): KindTable(
        FieldTable({"spec": _CLAIM_SPEC, "status": _CLAIM_STATUS}), marks=_MARKS, outlives_deletion=True
    ),
    ("", "PersistentVolume"): KindTable(FieldTable({"spec": _VOLUME_SPEC}), marks=_MARKS),
    (_STORAGE, "StorageClass"): KindTable(_STORAGE_CLASS, marks=_MARKS),
    # A CSINode goes with its node, which takes no new pods by then.
    (_STORAGE, "CSINode"): KindTable(_CSI_NODE, marks=_MARKS, outlives_deletion=True),
    (_STORAGE, "CSIDriver"): KindTable(FieldTable({"spec": _DRIVER_SPEC}), marks=_MARKS),
    (_STORAGE, "VolumeAttachment"): KindTable(_ATTACHMENT, marks=_MARKS, outlives_deletion=True),
}
