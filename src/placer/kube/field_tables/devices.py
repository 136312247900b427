"""The fields of the objects through which pods claim devices."""

from __future__ import annotations

from placer.kube.field_tables.selectors import NODE_SELECTOR, TAINT, TOLERATION
from placer.kube.field_tables.table import OTHERS, FieldTable, KindTable, NotModelled
from placer.kube.resources import DRA

_SELECTOR = FieldTable({"cel": FieldTable(modelled="expression")})
_COUNTERS = NotModelled("shares counters with other devices")
_WAITS = NotModelled("holds the pod until the device is ready")
_NODES = FieldTable({"nodeSelector": NODE_SELECTOR}, modelled="allNodes nodeName")
_DEVICE = _NODES | FieldTable(
    {
        "taints": TAINT,
        "attributes": FieldTable({OTHERS: FieldTable(modelled="bool int string version")}),
        "capacity": FieldTable({OTHERS: FieldTable(modelled="value", no_bearing="requestPolicy")}),
        "consumesCounters": _COUNTERS,
        "allowMultipleAllocations": NotModelled("lets claims share the device", may_help=True),
        "bindingConditions": _WAITS,
        "bindsToNode": NotModelled("ties a claim to its first node"),
    },
    modelled="name",
    no_bearing="bindingFailureConditions",
)
_ASKED = FieldTable(
    {
        "selectors": _SELECTOR,
        "tolerations": TOLERATION,
        "capacity": NotModelled("asks for a share of a device"),
        "adminAccess": NotModelled("needs a namespace that is labelled for it"),
    },
    modelled="allocationMode count deviceClassName name",
)
_CLAIM = FieldTable(
    {
        "devices": FieldTable(
            {
                "requests": _ASKED | FieldTable({"exactly": _ASKED, "firstAvailable": _ASKED}),
                "constraints": FieldTable(
                    {"distinctAttribute": NotModelled("needs devices that differ")}, modelled="matchAttribute requests"
                ),
            },
            no_bearing="config",
        )
    }
)
_SLICE = _NODES | FieldTable(
    {
        "devices": _DEVICE | FieldTable({"basic": _DEVICE}),
        "pool": FieldTable(modelled="generation name resourceSliceCount"),
        "sharedCounters": _COUNTERS,
    },
    modelled="driver perDeviceNodeSelection",
)
_CLASS = FieldTable({"selectors": _SELECTOR}, modelled="extendedResourceName", no_bearing="config")

TABLES = {
    (DRA, kind): KindTable(FieldTable({"spec": spec}))
    for kind, spec in {
        "DeviceClass": _CLASS,
        "ResourceSlice": _SLICE,
        "ResourceClaim": _CLAIM,
        "ResourceClaimTemplate": FieldTable({"spec": _CLAIM}, no_bearing="metadata"),
    }.items()
}
