"""The fields of volumes, claims and what provides them."""

from __future__ import annotations

from placer.kube.field_tables.selectors import LABEL_SELECTOR
from placer.kube.field_tables.table import FieldTable, KindTable, NotModelled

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
CLAIM = FieldTable({"spec": _CLAIM_SPEC}, no_bearing="apiVersion kind metadata status")
"""A claim template."""

VOLUME = FieldTable(
    {
        "persistentVolumeClaim": FieldTable(modelled="claimName", no_bearing="readOnly"),
        "ephemeral": FieldTable({"volumeClaimTemplate": CLAIM}, no_bearing="readOnly"),
    },
    modelled="name",
    no_bearing="""hostPath emptyDir gcePersistentDisk awsElasticBlockStore gitRepo secret nfs iscsi glusterfs rbd
    flexVolume cinder cephfs flocker downwardAPI fc azureFile configMap vsphereVolume quobyte azureDisk
    photonPersistentDisk projected portworxVolume scaleIO storageos csi image""",
)
"""One item of a pod's `volumes`."""

TABLES: dict[tuple[str, str], KindTable] = {}
