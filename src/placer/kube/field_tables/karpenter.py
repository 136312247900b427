"""The fields of Karpenter's NodePools and node classes."""

from __future__ import annotations

import re
from typing import Any

from placer.kube.field_tables.selectors import REQUIREMENT, TAINT
from placer.kube.field_tables.table import OTHERS, Bearing, FieldTable, KindTable, NotModelled, other_than
from placer.kube.paths import as_text

WITHHELD = "placer/withheld"
"""What a snapshot has in place of a node class's value that is not modelled."""
_AMOUNT = re.compile(r"[0-9]{1,18}(?:\.[0-9]{1,9})?(?:%|m|k|[KMGTPE]i|[MGTPE])?")
_KUBELET_SETTING = re.compile(
    rf"(?i)max-?pods|pods-?per-?core|(?:kube|system)-?reserved|eviction-?hard|taints|{WITHHELD}"
)


def is_amount(value: Any) -> bool:
    """Whether a value is a number, a quantity or a percentage, and not an expression that gives one."""
    return bool(_AMOUNT.fullmatch(as_text(value)))


def _names(prefix: str, names: str) -> str:
    return " ".join(f"{prefix}/{name}" for name in names.split())


# People copy the labels of nodes and subnets onto other objects, where Karpenter does not read them.
_COPIED = "discovery managed-by nodepool provisioner-name capacity-type"
POD_MARKS = FieldTable(
    no_bearing=_names("karpenter.sh", f"do-not-disrupt do-not-evict do-not-consolidate {_COPIED}"),
    prefixes=("karpenter.sh",),
)
"""The labels and annotations that it reads on a workload and on its pods."""

_MARKS = POD_MARKS | FieldTable(
    {
        "compatibility.karpenter.sh/v1beta1-kubelet-conversion": NotModelled(
            "holds the kubelet's settings", other_than("", "{}", "null"), may_help=True
        )
    },
    no_bearing=" ".join(
        (
            _names("karpenter.sh", "nodepool-hash nodepool-hash-version provisioner-hash stored-version-migrated"),
            _names("compatibility.karpenter.sh", "v1beta1-nodeclass-reference provider"),
            _names("karpenter.k8s.aws", "ec2nodeclass-hash ec2nodeclass-hash-version instance-profile-name"),
            _names("karpenter.azure.com", "aksnodeclass-hash aksnodeclass-hash-version"),
        )
    ),
    prefixes=("karpenter.k8s.aws", "karpenter.azure.com"),
)

_IF_EXPRESSION = NotModelled("is an expression", lambda value: not is_amount(value), may_help=True)
_RESERVED = FieldTable(dict.fromkeys(("cpu", "memory", "ephemeral-storage"), _IF_EXPRESSION), no_bearing="pid")
_TOPOLOGY_POLICY = NotModelled("lets the kubelet refuse pods", other_than("", "none", "best-effort"))
_KUBELET = FieldTable(
    {
        "maxPods": _IF_EXPRESSION,
        "kubeReserved": _RESERVED,
        "systemReserved": _RESERVED,
        "evictionHard": FieldTable(
            {"memory.available": _IF_EXPRESSION, "nodefs.available": _IF_EXPRESSION, OTHERS: Bearing.NONE}
        ),
        "topologyManagerPolicy": _TOPOLOGY_POLICY,
        OTHERS: NotModelled("is a setting of the kubelet", lambda _: True, may_help=True),
    },
    modelled="podsPerCore",
    no_bearing="""clusterDNS containerRuntime evictionSoft evictionSoftGracePeriod evictionMaxPodGracePeriod
    imageGCHighThresholdPercent imageGCLowThresholdPercent imageMinimumGCAge imageMaximumGCAge cpuCFSQuota
    cpuCFSQuotaPeriod cpuManagerPolicy containerLogMaxFiles containerLogMaxSize podPidsLimit failSwapOn
    allowedUnsafeSysctls registryPullQPS registryBurst serializeImagePulls maxParallelImagePulls kubeAPIQPS
    kubeAPIBurst eventRecordQPS eventBurst shutdownGracePeriod shutdownGracePeriodCriticalPods""",
)
_CLASS_REFERENCE = FieldTable(modelled="group apiVersion kind name")
_NODES = FieldTable(
    {"requirements": REQUIREMENT | FieldTable(modelled="minValues"), "taints": TAINT, "startupTaints": TAINT}
)
_NODE_CLAIM = _NODES | FieldTable(
    {"nodeClassRef": _CLASS_REFERENCE, "kubelet": _KUBELET, "resources": FieldTable(no_bearing="requests")},
    no_bearing="expireAfter terminationGracePeriod",
)
# A weight only orders the pools that could each take a pod, and `disruption` moves pods only where they fit.
_NODE_POOL = FieldTable(
    {
        "template": FieldTable(
            {"metadata": FieldTable(modelled="labels", no_bearing="annotations"), "spec": _NODE_CLAIM}
        )
    },
    modelled="limits replicas",
    no_bearing="weight disruption",
)
_PROVISIONER = _NODES | FieldTable(
    {"providerRef": _CLASS_REFERENCE, "kubeletConfiguration": _KUBELET, "limits": FieldTable(modelled="resources")},
    modelled="labels",
    no_bearing="annotations provider weight consolidation ttlSecondsAfterEmpty ttlSecondsUntilExpired",
)
_NODE_OVERLAY = FieldTable(
    {"requirements": REQUIREMENT, "capacity": NotModelled("changes what new nodes offer", may_help=True)},
    no_bearing="price priceAdjustment weight",
)

_NARROWS = "rules out some instance types"
_IF_ON = NotModelled(_NARROWS, other_than(False, "false"))
# What the selector terms find is in the status, and a class whose terms find nothing is not Ready.
_CLASS_STATUS = FieldTable(
    {
        "conditions": FieldTable({OTHERS: Bearing.NONE}, modelled="type status reason"),
        "subnets": FieldTable({OTHERS: Bearing.NONE}, modelled="zone"),
        "amis": FieldTable({"requirements": REQUIREMENT, OTHERS: Bearing.NONE}),
        OTHERS: Bearing.NONE,
    }
)
_ON_AWS = FieldTable(
    {
        "capacityReservationSelectorTerms": NotModelled("adds reserved capacity", may_block=False, may_help=True),
        "placementGroupSelector": NotModelled("limits the zones and the number of nodes"),
    },
    no_bearing="role instanceProfile subnetSelectorTerms securityGroupSelectorTerms tags",
)
_EC2_NODE_CLASS = _ON_AWS | FieldTable(
    {
        "kubelet": _KUBELET,
        "amiSelectorTerms": FieldTable(modelled="alias", no_bearing="id name owner ssmParameter tags"),
        "blockDeviceMappings": FieldTable(
            {
                "ebs": FieldTable(
                    modelled="volumeSize",
                    no_bearing="""deleteOnTermination encrypted iops kmsKeyID snapshotID throughput
                    volumeInitializationRate volumeType""",
                )
            },
            modelled="deviceName rootVolume",
        ),
        "cpuOptions": FieldTable({"nestedVirtualization": NotModelled(_NARROWS, other_than("disabled"))}),
        "networkInterfaces": NotModelled("changes the instance types and their pod limits", may_help=True),
        "userData": NotModelled(
            "seems to set a pod limit, reserved resources or taints",
            lambda value: bool(_KUBELET_SETTING.search(as_text(value))),
        ),
    },
    modelled="amiFamily instanceStorePolicy",
    no_bearing="associatePublicIPAddress connectionTracking context detailedMonitoring ipPrefixCount metadataOptions",
)
_AUTO_MODE_CLASS = _ON_AWS | FieldTable(
    {
        "ephemeralStorage": FieldTable(modelled="size", no_bearing="iops throughput kmsKeyID"),
        "advancedNetworking": FieldTable(no_bearing="associatePublicIPAddress httpsProxy noProxy ipv4PrefixSize"),
        "advancedSecurity": FieldTable(no_bearing="fips"),
        "podSubnetSelectorTerms": NotModelled("can lower the pod limit"),
    },
    no_bearing="snatPolicy networkPolicy networkPolicyEventLogs certificateBundles podSecurityGroupSelectorTerms",
)
# The smallest disk that AKS allows holds all that placer is sure of.
_AKS_NODE_CLASS = FieldTable(
    {
        "kubelet": _KUBELET,
        "artifactStreaming": FieldTable({"enabled": _IF_ON}),
        "gpu": FieldTable({"mode": NotModelled("leaves GPUs without a driver", other_than("Driver"))}),
        "localDNS": FieldTable(
            {"mode": NotModelled(_NARROWS, other_than("Disabled"))}, no_bearing="kubeDNSOverrides vnetDNSOverrides"
        ),
        "security": FieldTable(
            {"encryptionAtHost": _IF_ON, "trustedLaunch": FieldTable({"secureBoot": _IF_ON, "vtpm": _IF_ON})}
        ),
    },
    modelled="maxPods",
    no_bearing="imageFamily imageVersion fipsMode linuxOSConfig osDiskSizeGB tags vnetSubnetID",
)


def _node_class(spec: FieldTable) -> KindTable:
    return KindTable(FieldTable({"spec": spec, "status": _CLASS_STATUS}), marks=_MARKS, conditions=("Ready",))


TABLES: dict[tuple[str, str], KindTable] = {
    ("karpenter.sh", "NodePool"): KindTable(FieldTable({"spec": _NODE_POOL}), marks=_MARKS, conditions=("Ready",)),
    ("karpenter.sh", "Provisioner"): KindTable(FieldTable({"spec": _PROVISIONER}), marks=_MARKS),
    # A claim's labels and annotations are those of its node.
    ("karpenter.sh", "NodeClaim"): KindTable(FieldTable({"spec": _NODE_CLAIM}), outlives_deletion=True),
    ("karpenter.sh", "NodeOverlay"): KindTable(
        FieldTable({"spec": _NODE_OVERLAY}), marks=_MARKS, outlives_deletion=True
    ),
    ("karpenter.k8s.aws", "EC2NodeClass"): _node_class(_EC2_NODE_CLASS),
    ("karpenter.azure.com", "AKSNodeClass"): _node_class(_AKS_NODE_CLASS),
    ("eks.amazonaws.com", "NodeClass"): _node_class(_AUTO_MODE_CLASS),
}


def only_what_bears(table: FieldTable, data: Any) -> Any:
    """Return what is modelled in some data, and the bare names of the fields that give doubt."""
    if isinstance(data, list):
        return [only_what_bears(table, each) for each in data]
    if not isinstance(data, dict):
        return WITHHELD
    kept = {}
    for key, value in data.items():
        rule = table.rule(str(key))
        if value is None or rule is Bearing.NONE:
            continue
        if isinstance(rule, FieldTable):
            kept[key] = only_what_bears(rule, value)
        elif rule is Bearing.MODELLED or (rule is _IF_EXPRESSION and is_amount(value)):
            kept[key] = value
        elif not isinstance(rule, NotModelled) or rule.counts(value):
            kept[key] = WITHHELD
    return kept
