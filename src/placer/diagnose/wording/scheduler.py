"""kube-scheduler's reasons, which cluster-autoscaler and Volcano repeat."""

from __future__ import annotations

from placer.diagnose import remedies
from placer.diagnose.wording.phrases import EFFECT, KEY, NAME, NOT, QUOTED, RESOURCE, REST, VALUE, phrase
from placer.scheduler.reasons import Cause

UNNAMED_TAINT = "an untolerated taint"
_SELECTOR = "the pod's node selector or affinity does not match"
_CORDON = "the nodes are cordoned"
_NOT_READY = "the nodes are not ready"
_POD_LIMIT = "Too many pods"
_PORT = "a host port that the pod asks for is taken"
_AFFINITY = "the pod's affinity to other pods is not met"
_ANTI_AFFINITY = "the pod's anti-affinity rules keep it off"
_AVOIDED = "the anti-affinity rules of running pods keep it off"
_SPREAD = "the pod's topology spread constraints are not met"
_ZONE = "the pod's volume is in another zone or on another node"
_NO_VOLUME = "no persistent volume is available to bind"
_ATTACH_LIMIT = "the limit of attached volumes is reached"
_IN_USE = "the pod's volume is in use by another pod"
_FULL = "the pod's requests do not fit"

_EITHER = phrase(
    Cause.POD_ANTI_AFFINITY,
    rf"{NOT} match pod affinity/anti-affinity",
    "the pod's affinity or anti-affinity to other pods is not met",
    f"{remedies.USUAL[Cause.POD_ANTI_AFFINITY]} {remedies.EITHER_AFFINITY}",
    restates=(Cause.POD_AFFINITY, Cause.POD_ANTI_AFFINITY),
)
_PLUGIN = rf"{NOT} satisfy plugin(?:\(s\))? \[?"

PHRASES = (
    phrase(
        Cause.TAINT,
        rf"(?:(?:had|untolerated) ){{1,2}}taints?(?:\(s\))?:? \{{ (?P<key>{KEY}) (?:[:=] (?P<value>{VALUE}))?"
        rf"(?::{EFFECT})? \}}",
    ),
    phrase(Cause.TAINT, rf"(?:(?:had|untolerated) ){{1,2}}taint:? (?P<key>{KEY})=(?P<value>{VALUE})(?::{EFFECT})?"),
    phrase(
        Cause.TAINT,
        rf"had untolerated taints?|untolerated taint\(s\)|had taints? (?:\{{[^{{}}]{{0,400}}\}},? )?that the pod {NOT}",
        UNNAMED_TAINT,
    ),
    phrase(
        Cause.SELECTOR,
        rf"{NOT} match (?:the )?(?:pod'?s )?node (?:affinity|selector)|{_PLUGIN}NodeAffinity"
        r"|pod affinity terms conflict",
        _SELECTOR,
    ),
    phrase(Cause.SELECTOR, rf"node\(s\) {NOT} have the requested labels|is filtered out by the prefilter", _SELECTOR),
    phrase(Cause.SELECTOR, rf"{NOT} match the requested (?:node name|hostname)", "", remedies.NODE_NAME),
    phrase(Cause.SELECTOR, rf"{NOT} match scheduler-enforced node affinity", "", remedies.SCHEDULER_AFFINITY),
    phrase(Cause.TOO_MANY_PODS, r"(?-i:Too many pods|Insufficient [Pp]ods)|node\(s\) pod number exceeded", _POD_LIMIT),
    phrase(Cause.VOLUME_LIMIT, rf"exceed(?:s|ed)? max volume count|Insufficient attachable-{NAME}", _ATTACH_LIMIT),
    phrase(Cause.CAPACITY, rf"Insufficient {RESOURCE}", "Insufficient {resource}"),
    phrase(Cause.CAPACITY, r"node\(s\) resource fit failed", _FULL),
    phrase(Cause.CAPACITY, r"no enough gpu (?:cards|memory) on node|not enough gpu fitted", "", remedies.DEVICE),
    phrase(
        Cause.CAPACITY,
        r"cannot allocate all claims|resourceclaim (?:not available on|cannot be allocated for) the node"
        r"|resourceclaim in use|waiting for resource driver",
        "",
        remedies.DEVICE_CLAIM,
    ),
    phrase(Cause.CORDON, r"node\(s\) were unschedulable", _CORDON),
    phrase(Cause.NODE_NOT_READY, r"node\(s\) (?:were not ready|had unknown conditions)", _NOT_READY),
    phrase(
        Cause.NODE_NOT_READY,
        r"node\(s\) (?:had (?:disk|memory|pid) pressure|had unavailable network|were out of disk space)",
    ),
    phrase(Cause.OTHER, r"skip schedule deleting pod", "the pod is being deleted", remedies.DELETED),
    phrase(Cause.NO_NODES, r"no nodes available to schedule pods"),
    phrase(Cause.HOST_PORT, rf"{NOT} have free ports", _PORT),
    _EITHER,
    phrase(Cause.POD_AFFINITY, rf"{NOT} match (?:pod|service) affinity", _AFFINITY),
    phrase(Cause.POD_ANTI_AFFINITY, rf"{NOT} match pod anti-affinity", _ANTI_AFFINITY),
    phrase(Cause.POD_ANTI_AFFINITY, rf"{NOT} satisfy existing pods'? anti-affinity", _AVOIDED, remedies.AVOIDED),
    phrase(
        Cause.SPREAD,
        rf"{NOT} match pod topology spread constraints \(missing required label\)",
        "the nodes lack the label of a topology spread constraint",
        remedies.NO_TOPOLOGY_LABEL,
    ),
    phrase(Cause.SPREAD, rf"{NOT} match pod topology spread", _SPREAD),
    phrase(
        Cause.VOLUME_ZONE,
        rf"volume node affinity conflict|no available volume zone|{NOT} match PersistentVolume'?s node affinity"
        rf"|{_PLUGIN}VolumeBinding",
        _ZONE,
    ),
    phrase(Cause.VOLUME_UNBOUND, r"(?:pod has )?unbound (?:immediate )?PersistentVolumeClaims?", is_before_nodes=True),
    phrase(Cause.VOLUME_UNBOUND, rf"PersistentVolumeClaim is not bound(?:: {QUOTED})?"),
    phrase(
        Cause.VOLUME_UNBOUND,
        rf"persistentvolumeclaims? {QUOTED} not found",
        "",
        remedies.NO_CLAIM,
        is_before_nodes=True,
    ),
    phrase(
        Cause.VOLUME_UNBOUND,
        rf"persistentvolumeclaim (?:{QUOTED} )?is being deleted",
        "",
        remedies.CLAIM_LEAVING,
        is_before_nodes=True,
    ),
    phrase(
        Cause.VOLUME_UNBOUND,
        rf"bound to non-existent p(?:v\(s\)|ersistentvolume)|persistentvolume {QUOTED} not found",
        "a claim is bound to a volume that does not exist",
        remedies.VOLUME_GONE,
    ),
    phrase(Cause.VOLUME_UNBOUND, rf"{NOT} find available persistent volumes", _NO_VOLUME, remedies.NO_VOLUME),
    phrase(Cause.VOLUME_UNBOUND, rf"{NOT} have enough free storage", "", remedies.STORAGE_FULL),
    phrase(
        Cause.VOLUME_UNBOUND,
        rf"waiting for ephemeral volume controller to create the \w{{1,30}} {QUOTED}",
        is_before_nodes=True,
    ),
    phrase(
        Cause.VOLUME_UNBOUND,
        rf"PVC {KEY} was not created for pod {KEY} \(pod is not owner\)",
        "",
        remedies.CLAIM_OF_ANOTHER,
        is_before_nodes=True,
    ),
    phrase(Cause.VOLUME_UNBOUND, rf"(?:binding volumes|failed to bind volumes): {REST}"),
    phrase(Cause.VOLUME_LIMIT, r"had no available disk", _IN_USE, remedies.VOLUME_IN_USE),
    phrase(
        Cause.VOLUME_LIMIT,
        r"PersistentVolumeClaim with (?:the same name and )?ReadWriteOncePod access mode",
        _IN_USE,
        remedies.VOLUME_IN_USE,
    ),
    phrase(
        Cause.QUEUE,
        r"blocked due to non-empty scheduling gates|waiting for scheduling gates",
        "the pod has scheduling gates",
        remedies.GATED,
    ),
    phrase(
        Cause.GANG,
        rf"cannot find enough sibling pods|PodGroup {KEY} gets rejected",
        "the pod's gang is not ready",
    ),
)

SHORTENED = (
    phrase(Cause.TAINT, rf"taints? \{{ (?P<key>{KEY}) (?:[:=] (?P<value>{VALUE}))? \}}"),
    phrase(Cause.TAINT, r"PodToleratesNodeTaints|\btaint", UNNAMED_TAINT),
    phrase(Cause.VOLUME_ZONE, r"NoVolume(?:Zone|Node)Conflict|volume (?:node affinity|zone)", _ZONE),
    phrase(Cause.VOLUME_UNBOUND, r"VolumeBindingNoMatch", _NO_VOLUME, remedies.NO_VOLUME),
    phrase(Cause.VOLUME_UNBOUND, r"\bunbound\b", "pod has unbound PersistentVolumeClaims"),
    phrase(Cause.VOLUME_LIMIT, r"Max\w{0,12}VolumeCount|max volume", _ATTACH_LIMIT),
    phrase(Cause.VOLUME_LIMIT, r"NoDiskConflict", _IN_USE, remedies.VOLUME_IN_USE),
    phrase(Cause.POD_ANTI_AFFINITY, r"MatchInterPodAffinity", _EITHER.text, _EITHER.remedy, restates=_EITHER.restates),
    phrase(Cause.POD_ANTI_AFFINITY, r"ExistingPodsAntiAffinity", _AVOIDED, remedies.AVOIDED),
    phrase(Cause.POD_ANTI_AFFINITY, r"anti-? affinity", _ANTI_AFFINITY),
    phrase(Cause.POD_AFFINITY, r"pod affinity|CheckServiceAffinity", _AFFINITY),
    phrase(Cause.SPREAD, r"EvenPodsSpread|topology spread|spread constraint", _SPREAD),
    phrase(Cause.SELECTOR, r"node (?:selector|affinity|label)|\bselector|match pod'?s|match affinity", _SELECTOR),
    phrase(Cause.SELECTOR, r"^(?:PodFitsHost|HostName)\b", "the pod asks for another node", remedies.NODE_NAME),
    phrase(Cause.HOST_PORT, r"PodFits(?:Host)?Ports|(?:free|host) ports?\b|port conflict", _PORT),
    phrase(Cause.TOO_MANY_PODS, r"too many pods|insufficient pods|PodExceedsMaxPodNumber", _POD_LIMIT),
    phrase(Cause.CAPACITY, r"PodFitsResources|PodExceedsFree(?:CPU|Memory)", _FULL),
    phrase(Cause.CAPACITY, rf"\bInsufficient (?P<resource>{KEY})", "Insufficient {resource}"),
    phrase(Cause.CORDON, r"NodeUnschedulable|cordoned|^(?:node\(s\) )?(?:were )?unschedulable$", _CORDON),
    phrase(Cause.NODE_NOT_READY, r"^(?:node(?:\(s\))? )?(?:were )?not ready|NodeUnknownCondition", _NOT_READY),
    phrase(Cause.NODE_NOT_READY, r"\w{0,9}(?:Disk|Memory|PID) Pressure|NodeOutOfDisk|NodeNetworkUnavailable"),
)
"""The old predicates' names, and what people cut reasons down to. They count only as an item of a list."""
