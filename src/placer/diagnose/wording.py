"""How each program words each cause, across its releases.

Every repeat in a pattern is bounded, which keeps the search linear in the length of the input. Case is ignored.
The groups that mean something are `key`, `value` and `effect` of a taint, `resource`, `label`, `pool` and `nodes`.
"""

from __future__ import annotations

from msgspec import Struct

from placer.diagnose import remedies
from placer.diagnose.obstacles import Speaker
from placer.scheduler.reasons import Cause

_REFUSED = Cause.KUBELET_REFUSED
_REJECTED = r"(?:Pod was rejected: )?"
_TOO_SMALL = "no instance type that it allows has enough resources"
_TOPOLOGY = r"unsatisfiable topology constraint for"
_NO_MATCH = "no instance type meets the requirements"
_AMOUNTS = r"[\w./=,-]{0,600}\w"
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


class Phrase(Struct, frozen=True):
    """One wording. Without `text`, the words themselves are shown; for the other fields, see `Obstacle`."""

    cause: Cause
    pattern: str
    text: str = ""
    remedy: str = ""
    in_own_pool: bool = False
    is_before_nodes: bool = False
    restates: tuple[Cause, ...] = ()


NAME = r"[a-z0-9](?:[\w.-]{0,251}[a-z0-9])?"
KEY = r"[a-z0-9](?:[\w./-]{0,315}[a-z0-9])?"
VALUE = r"(?:[\w.-]{0,62}[a-z0-9])?"
EFFECT = r"(?P<effect>NoSchedule|NoExecute|PreferNoSchedule)"
QUOTED = rf"[\"']?{NAME}[\"']?"
DEVICE = rf"[a-z0-9-]{{1,63}}(?:\.[a-z0-9-]{{1,63}}){{1,8}}/{NAME}"
RESOURCE = rf"(?P<resource>{DEVICE}|cpus?\b|memory|ephemeral[ -]storage|hugepages-\w{{1,9}})"
REST = r"(?:[^.;\"]|\.(?=[\w/])){0,200}"
"""The rest of a sentence."""
NOT = r"(?:did|do|does) ?n[o']?t"


# Why a kubelet or its container runtime does not start a pod, and why a claim gets no volume.
KUBELET = (
    Phrase(
        Cause.IMAGE_PLATFORM,
        r"no match for platform in manifest|no matching manifest for [\w/.()-]{1,60}"
        r"|no supported platform found in manifest list"
        r"|no image found in (?:manifest list|image index) for architecture"
        r"|image operating system \S{1,20} cannot be used on this platform|exec format error",
    ),
    Phrase(
        _REFUSED,
        rf"{_REJECTED}Node didn't have enough (?:resource|capacity): {KEY}"
        r"(?:, requested: \d{1,20}, used: \d{1,20}, capacity: \d{1,20})?",
        remedy=remedies.KUBELET_FULL,
    ),
    Phrase(
        _REFUSED,
        rf"{_REJECTED}Predicate (?:NodeAffinity|MatchNodeSelector) failed(?:: {REST})?",
        "the kubelet found that the node does not match the pod's selector",
        remedies.KUBELET_LABELS,
    ),
    Phrase(_REFUSED, rf"{_REJECTED}(?-i:Predicate [A-Z]\w{{1,40}} failed)(?:: {REST})?"),
    Phrase(
        _REFUSED,
        rf"{_REJECTED}(?:Resources cannot be allocated with Topology locality|SMT Alignment Error"
        r"|Allocate failed due to (?:not enough cpus|\[memorymanager\]))",
        remedy=remedies.KUBELET_NUMA,
    ),
    Phrase(
        _REFUSED,
        rf"{_REJECTED}(?:Allocate|Update plugin resources) failed due to {REST}",
        remedy=remedies.KUBELET_DEVICE,
    ),
    Phrase(
        _REFUSED,
        rf"{_REJECTED}Failed to admit pod as the (?:OS field|kubernetes.io/os label) doesn't match node \w{{2,5}}",
        remedy=remedies.KUBELET_OS,
    ),
    Phrase(_REFUSED, rf"{_REJECTED}forbidden sysctl: {QUOTED}", remedy=remedies.KUBELET_SYSCTL),
    Phrase(_REFUSED, rf"(?-i:Pod was rejected)(?::| as) {REST}|The node had condition: \[[\w ]{{1,80}}\]"),
    Phrase(_REFUSED, rf"attempting to recover from admission failure|Cannot enforce AppArmor{REST}"),
    # These are the pod's status, which is all that `kubectl get pods` shows.
    Phrase(
        _REFUSED,
        r"(?-i:OutOf(?:cpu|memory|pods|ephemeral-storage))",
        remedy=remedies.KUBELET_FULL,
        restates=(_REFUSED,),
    ),
    Phrase(_REFUSED, r"TopologyAffinityError|SMTAlignmentError", remedy=remedies.KUBELET_NUMA, restates=(_REFUSED,)),
    Phrase(_REFUSED, r"SysctlForbidden", remedy=remedies.KUBELET_SYSCTL, restates=(_REFUSED,)),
    Phrase(_REFUSED, r"UnexpectedAdmissionError", restates=(_REFUSED,)),
)

CONTROLLERS = (
    Phrase(
        Cause.VOLUME_UNBOUND,
        r"no persistent volumes available for this claim and no storage class is set"
        rf"|storageclass\.storage\.k8s\.io {QUOTED} not found",
        remedy=remedies.NO_CLASS,
    ),
    Phrase(
        Cause.VOLUME_UNBOUND,
        rf"failed to provision volume with StorageClass {QUOTED}{REST}",
        remedy=remedies.NOT_PROVISIONED,
    ),
    Phrase(
        Cause.VOLUME_UNBOUND,
        r"waiting for a volume to be created",
        remedy=remedies.NOT_PROVISIONED,
        restates=(Cause.VOLUME_UNBOUND,),
    ),
)


# Karpenter's and cluster-autoscaler's own reasons.
KARPENTER = (
    Phrase(
        Cause.TAINT, rf"did not tolerate (?:taint \(taint=|taint )?(?P<key>{KEY})(?:=(?P<value>{VALUE}))?: {EFFECT}"
    ),
    Phrase(
        Cause.SELECTOR,
        rf"label \"?{KEY}\"? does not have known values(?: \(typo of \"?{KEY}\"?\?\))?",
        remedy=remedies.NODE_POOL_LABELS,
    ),
    Phrase(
        Cause.SELECTOR,
        rf"key {KEY}, (?P<label>{KEY}) DoesNotExist not in {KEY} \w{{2,12}}(?: \[[^\]]{{0,600}}\])?",
        "the pod's own requirements leave no value for {label}",
        remedies.OWN_CLASH,
        in_own_pool=True,
    ),
    Phrase(
        Cause.SELECTOR,
        rf"key {KEY}, [^;\"]{{1,600}}? not in {KEY} \w{{2,12}}(?: \[[^\]]{{0,600}}\])?",
        remedy=remedies.NODE_POOL_LABELS,
    ),
    Phrase(Cause.SELECTOR, r"incompatible requirements(?=, \[)", remedy=remedies.NODE_POOL_LABELS),
    Phrase(
        Cause.AUTOSCALER_BACKOFF,
        r"no instance type (?:has the|which met the scheduling requirements and had enough resources, had a) "
        r"required offering"
        # A type with no offering is not tried for size, so these words say nothing of that.
        r"|no instance type had enough resources or had a required offering",
        "no instance type that fits is on offer",
        remedies.NO_OFFERING,
    ),
    Phrase(
        Cause.CAPACITY,
        r"no instance type (?:has enough resources|which met the scheduling requirements and "
        r"the required offering had|met the scheduling requirements or had enough resources(?! or had a required)"
        r"|which had enough resources and"
        # The reason in brackets, which releases since 0.28 add, says more than this opening.
        r"|satisfied resources(?![^;]{0,3000}\(no instance type))",
        _TOO_SMALL,
    ),
    Phrase(
        Cause.SELECTOR,
        r"no instance type met (?:all|the)|filtered out all available instance types"
        r"|couldn't meet minValues|minValues requirement is not met",
        _NO_MATCH,
        remedies.NO_INSTANCE_TYPE,
        in_own_pool=True,
    ),
    Phrase(Cause.POD_ANTI_AFFINITY, rf"{_TOPOLOGY} pod anti-affinity(?:, key={KEY})?"),
    Phrase(Cause.POD_AFFINITY, rf"{_TOPOLOGY} pod affinity(?:, key={KEY})?"),
    Phrase(Cause.SPREAD, rf"{_TOPOLOGY} topology spread(?:, key={KEY})?"),
    Phrase(Cause.HOST_PORT, r"checking host port usage", _PORT),
    Phrase(Cause.VOLUME_ZONE, r"incompatible volume requirements"),
    Phrase(Cause.VOLUME_UNBOUND, rf"failed to validate pvc{REST}|unbound pvc (?:{NAME} )?must define a storage class"),
    Phrase(
        Cause.AUTOSCALER_LIMIT,
        r"(?:instance types exceed (?:provisioner limits|limits for (?:nodepool|provisioner))"
        rf"|node limits have been exhausted for nodepool)(?:(?:: \"|: | \(NodePool=)(?P<pool>{NAME}))?"
        r"|resource usage of \S{1,30} exceeds limit of",
        "a new node would exceed the NodePool's limits",
        remedies.NODE_POOL_LIMIT,
    ),
    Phrase(
        Cause.NO_NODES,
        r"no (?:dynamic )?(?:nodepools(?: or provisioners)?|provisioners) found",
        remedy=remedies.NO_NODE_POOLS,
    ),
    Phrase(
        Cause.AUTOSCALER_BACKOFF,
        r"InsufficientCapacityError|InsufficientInstanceCapacity|UnfulfillableCapacity|VcpuLimitExceeded"
        r"|MaxSpotInstanceCountExceeded|all requested instance types were unavailable",
    ),
)

AUTOSCALER = (
    Phrase(Cause.AUTOSCALER_LIMIT, r"max node group size reached|max limit reached"),
    Phrase(Cause.AUTOSCALER_LIMIT, r"Skipping node group (?P<pool>\S{1,300}) - max size reached", "max size reached"),
    Phrase(
        Cause.AUTOSCALER_LIMIT,
        r"max cluster [\w ,./-]{1,100}? limit reached|max total nodes in cluster reached"
        r"|atomic scale-up exceeds cluster node count limit",
        remedy=remedies.CLUSTER_LIMIT,
    ),
    Phrase(Cause.AUTOSCALER_BACKOFF, r"in backoff after failed scale-up|is not ready for scaleup - backoff"),
    Phrase(Cause.AUTOSCALER_BACKOFF, r"not ready for scale-? up", remedy=remedies.GROUP_NOT_READY),
    Phrase(
        Cause.AUTOSCALER_BACKOFF,
        rf"Node scale up in zones? [\w ,-]{{1,300}}? associated with this pod failed: {REST}"
        rf"|Scale-up failed for group {REST}|Nodes added to group \S{{1,300}} failed to register"
        r"|scale\.up\.error\.[a-z.]{0,40}[a-z]",
    ),
    Phrase(Cause.GANG, r"not all pods would fit and scale-up is using all-or-nothing strategy"),
)


# The reasons for which Volcano, Kueue and a namespace's quota hold a pod back.
VOLCANO = (
    Phrase(
        Cause.GANG,
        r"tasks in gang unschedulable|pod group is not ready|can possibly be ass(?:ig|gi)ned to"
        r"|as the podgroup phase is Pending",
        "the pod's gang is not ready",
    ),
    Phrase(
        Cause.QUEUE,
        rf"queue resource quota insufficient(?:: insufficient {KEY})?|resource in cluster is overused",
        remedy=remedies.VOLCANO_QUEUE,
    ),
    Phrase(Cause.QUOTA, r"resource quota insufficient(?=, requested)"),
    Phrase(
        Cause.QUEUE,
        r"unable to find job queue|can only submit job to (?:leaf queue|queue with state Open)",
        remedy=remedies.NO_QUEUE,
    ),
)

_EXCLUDED = r"(?:excluded: |(?<=\d,\s))"
_TALLY = r": (?P<nodes>\d{1,9})\b"

KUEUE = (
    Phrase(
        Cause.TAINT,
        # Go prints the fields in order: key, value, effect and time.
        rf"untolerated taint \{{(?P<key>{KEY})\s(?:(?P<value>{VALUE})\s)?{EFFECT}[^{{}}]{{0,60}}\}} in flavor "
        rf"(?P<pool>{NAME})",
    ),
    Phrase(
        Cause.SELECTOR,
        rf"flavor (?P<pool>{NAME}) doesn't match (?:with )?node affinity",
        _SELECTOR,
        remedies.FLAVOR_LABELS,
    ),
    Phrase(
        Cause.QUEUE,
        rf"insufficient quota for {KEY} (?:in )?flavor {NAME}(?:, [^>]{{0,200}}> maximum capacity \([^()]{{0,60}}\))?"
        rf"|resource {KEY} unavailable in ClusterQueue",
        remedy=remedies.NEVER_FITS_QUEUE,
    ),
    Phrase(
        Cause.QUEUE,
        rf"insufficient unused quota (?:in cohort )?for {KEY} (?:in )?flavor {NAME}(?:, \S{{1,30}} more needed)?"
        rf"|borrowing limit for {KEY} (?:in )?flavor {NAME} exceeded|workloads in the cohort[^.]{{0,40}} prioritized",
    ),
    Phrase(
        Cause.QUEUE,
        rf"(?-i:(?:Local|Cluster)Queue) (?:{NAME} )?(?:doesn't exist|is inactive|is stopped|not found)"
        rf"|flavor {NAME} not found",
        remedy=remedies.NO_QUEUE,
    ),
    Phrase(Cause.QUEUE, r"Workload namespace doesn't match ClusterQueue selector", remedy=remedies.QUEUE_NAMESPACE),
    Phrase(
        Cause.GANG,
        rf"topology {QUOTED} doesn't allow to fit any[\w ]{{0,40}}\(s\)(?=\. Total nodes: \d{{1,9}}; excluded:)",
        remedy=remedies.QUEUE_TOPOLOGY,
        restates=(Cause.CAPACITY, Cause.TAINT, Cause.SELECTOR),
    ),
    # Why a topology's nodes were excluded.
    Phrase(Cause.CAPACITY, rf"{_EXCLUDED}resource \"(?P<resource>{KEY})\"{_TALLY}", "Insufficient {resource}"),
    Phrase(Cause.TAINT, rf"{_EXCLUDED}taint \"(?P<key>{KEY})(?:=(?P<value>{VALUE}))?:{EFFECT}\"{_TALLY}"),
    Phrase(Cause.SELECTOR, rf"{_EXCLUDED}(?-i:nodeSelector|affinity){_TALLY}", _SELECTOR),
    Phrase(
        Cause.GANG,
        rf"topology {QUOTED} (?:allows to fit only|doesn't allow to fit)[\w ]{{0,40}}(?:\(s\))?",
        remedy=remedies.QUEUE_TOPOLOGY,
    ),
    Phrase(Cause.QUEUE, rf"no topology domains at level(?:: {KEY})?", remedy=remedies.NO_DOMAINS),
)

API_SERVER = (
    Phrase(
        Cause.QUOTA,
        rf"exceeded quota: {NAME}(?:, requested: {_AMOUNTS}, used: {_AMOUNTS}, limited: {_AMOUNTS})?"
        rf"|status unknown for quota: {NAME}|quota is \w{{1,30}}, current usage is \w{{1,30}}",
    ),
    Phrase(
        Cause.QUOTA, rf"failed quota: {NAME}: must specify {_AMOUNTS}|is limited by quota", remedy=remedies.MUST_SPECIFY
    ),
    Phrase(Cause.QUOTA, r"insufficient quota to (?:match these scopes|consume)", remedy=remedies.QUOTA_SCOPE),
    Phrase(
        Cause.QUOTA,
        rf"(?:(?:max|min)imum {KEY} usage|{KEY} max limit to request ratio) per (?:Container|Pod) is [\w.]{{0,30}}\w"
        r"(?:, but [a-z ]{1,20} is [\w.]{0,30}\w)?",
        remedy=remedies.LIMIT_RANGE,
    ),
)


# kube-scheduler's reasons, which cluster-autoscaler and Volcano repeat.
_EITHER = Phrase(
    Cause.POD_ANTI_AFFINITY,
    rf"{NOT} match pod affinity/anti-affinity",
    "the pod's affinity or anti-affinity to other pods is not met",
    f"{remedies.USUAL[Cause.POD_ANTI_AFFINITY]} {remedies.EITHER_AFFINITY}",
    restates=(Cause.POD_AFFINITY, Cause.POD_ANTI_AFFINITY),
)
_PLUGIN = rf"{NOT} satisfy plugin(?:\(s\))? \[?"

SCHEDULER = (
    Phrase(
        Cause.TAINT,
        rf"(?:(?:had|untolerated) ){{1,2}}taints?(?:\(s\))?:? \{{ (?P<key>{KEY}) (?:[:=] (?P<value>{VALUE}))?"
        rf"(?::{EFFECT})? \}}",
    ),
    Phrase(Cause.TAINT, rf"(?:(?:had|untolerated) ){{1,2}}taint:? (?P<key>{KEY})=(?P<value>{VALUE})(?::{EFFECT})?"),
    Phrase(
        Cause.TAINT,
        rf"had untolerated taints?|untolerated taint\(s\)|had taints? (?:\{{[^{{}}]{{0,400}}\}},? )?that the pod {NOT}",
        UNNAMED_TAINT,
    ),
    Phrase(
        Cause.SELECTOR,
        rf"{NOT} match (?:the )?(?:pod'?s )?node (?:affinity|selector)|{_PLUGIN}NodeAffinity"
        r"|pod affinity terms conflict",
        _SELECTOR,
    ),
    Phrase(Cause.SELECTOR, rf"node\(s\) {NOT} have the requested labels|is filtered out by the prefilter", _SELECTOR),
    Phrase(Cause.SELECTOR, rf"{NOT} match the requested (?:node name|hostname)", remedy=remedies.NODE_NAME),
    Phrase(Cause.SELECTOR, rf"{NOT} match scheduler-enforced node affinity", remedy=remedies.SCHEDULER_AFFINITY),
    Phrase(Cause.TOO_MANY_PODS, r"(?-i:Too many pods|Insufficient [Pp]ods)|node\(s\) pod number exceeded", _POD_LIMIT),
    Phrase(Cause.VOLUME_LIMIT, rf"exceed(?:s|ed)? max volume count|Insufficient attachable-{NAME}", _ATTACH_LIMIT),
    Phrase(Cause.CAPACITY, rf"Insufficient {RESOURCE}", "Insufficient {resource}"),
    Phrase(Cause.CAPACITY, r"node\(s\) resource fit failed", _FULL),
    Phrase(Cause.CAPACITY, r"no enough gpu (?:cards|memory) on node|not enough gpu fitted", remedy=remedies.DEVICE),
    Phrase(
        Cause.DEVICE,
        r"cannot allocate all claims|resourceclaim (?:not available on|cannot be allocated for) the node"
        r"|resourceclaim in use|waiting for resource driver|timed out trying to allocate devices"
        r"|invalid resource pools were encountered",
    ),
    Phrase(
        Cause.DEVICE,
        rf"resource claim {KEY} is in the process of being allocated"
        r"|waiting for dynamic resource controller to create the resourceclaim",
        remedy=remedies.CLAIM_UNDER_WAY,
    ),
    Phrase(Cause.DEVICE, rf"device class {NAME} does not exist", remedy=remedies.NO_DEVICE_CLASS),
    Phrase(
        Cause.DEVICE,
        rf"resourceclaims?(?:\.resource\.k8s\.io)? {QUOTED} (?:not found|is being deleted)"
        rf"|could not find ResourceClaim \"?{KEY}\"?|ResourceClaim not created yet",
        remedy=remedies.NO_RESOURCE_CLAIM,
    ),
    Phrase(Cause.CORDON, r"node\(s\) were unschedulable", _CORDON),
    Phrase(Cause.NODE_NOT_READY, r"node\(s\) (?:were not ready|had unknown conditions)", _NOT_READY),
    Phrase(
        Cause.NODE_NOT_READY,
        r"node\(s\) (?:had (?:disk|memory|pid) pressure|had unavailable network|were out of disk space)",
    ),
    Phrase(Cause.OTHER, r"skip schedule deleting pod", "the pod is being deleted", remedies.DELETED),
    Phrase(Cause.NO_NODES, r"no nodes available to schedule pods"),
    Phrase(Cause.HOST_PORT, rf"{NOT} have free ports", _PORT),
    _EITHER,
    Phrase(Cause.POD_AFFINITY, rf"{NOT} match (?:pod|service) affinity", _AFFINITY),
    Phrase(Cause.POD_ANTI_AFFINITY, rf"{NOT} match pod anti-affinity", _ANTI_AFFINITY),
    Phrase(Cause.POD_ANTI_AFFINITY, rf"{NOT} satisfy existing pods'? anti-affinity", _AVOIDED, remedies.AVOIDED),
    Phrase(
        Cause.SPREAD,
        rf"{NOT} match pod topology spread constraints \(missing required label\)",
        "the nodes lack the label of a topology spread constraint",
        remedies.NO_TOPOLOGY_LABEL,
    ),
    Phrase(Cause.SPREAD, rf"{NOT} match pod topology spread", _SPREAD),
    Phrase(
        Cause.VOLUME_ZONE,
        rf"volume node affinity conflict|no available volume zone|{NOT} match PersistentVolume'?s node affinity"
        rf"|{_PLUGIN}VolumeBinding",
        _ZONE,
    ),
    Phrase(Cause.VOLUME_UNBOUND, r"(?:pod has )?unbound (?:immediate )?PersistentVolumeClaims?", is_before_nodes=True),
    Phrase(Cause.VOLUME_UNBOUND, rf"PersistentVolumeClaim is not bound(?:: {QUOTED})?"),
    Phrase(
        Cause.VOLUME_UNBOUND,
        rf"persistentvolumeclaims? {QUOTED} not found",
        remedy=remedies.NO_CLAIM,
        is_before_nodes=True,
    ),
    Phrase(
        Cause.VOLUME_UNBOUND,
        rf"persistentvolumeclaim (?:{QUOTED} )?is being deleted",
        remedy=remedies.CLAIM_LEAVING,
        is_before_nodes=True,
    ),
    Phrase(
        Cause.VOLUME_UNBOUND,
        rf"bound to non-existent p(?:v\(s\)|ersistentvolume)|persistentvolume {QUOTED} not found",
        "a claim is bound to a volume that does not exist",
        remedies.VOLUME_GONE,
    ),
    Phrase(Cause.VOLUME_UNBOUND, rf"{NOT} find available persistent volumes", _NO_VOLUME, remedies.NO_VOLUME),
    Phrase(Cause.VOLUME_UNBOUND, rf"{NOT} have enough free storage", remedy=remedies.STORAGE_FULL),
    Phrase(
        Cause.VOLUME_UNBOUND,
        rf"waiting for ephemeral volume controller to create the \w{{1,30}} {QUOTED}",
        is_before_nodes=True,
    ),
    Phrase(
        Cause.VOLUME_UNBOUND,
        rf"PVC {KEY} was not created for pod {KEY} \(pod is not owner\)",
        remedy=remedies.CLAIM_OF_ANOTHER,
        is_before_nodes=True,
    ),
    Phrase(Cause.VOLUME_UNBOUND, rf"(?:binding volumes|failed to bind volumes): {REST}"),
    Phrase(Cause.VOLUME_LIMIT, r"had no available disk", _IN_USE, remedies.VOLUME_IN_USE),
    Phrase(
        Cause.VOLUME_LIMIT,
        r"PersistentVolumeClaim with (?:the same name and )?ReadWriteOncePod access mode",
        _IN_USE,
        remedies.VOLUME_IN_USE,
    ),
    Phrase(
        Cause.QUEUE,
        r"blocked due to non-empty scheduling gates|waiting for scheduling gates",
        "the pod has scheduling gates",
        remedies.GATED,
    ),
    Phrase(Cause.GANG, rf"cannot find enough sibling pods|PodGroup {KEY} gets rejected", "the pod's gang is not ready"),
)

SHORTENED = (
    Phrase(Cause.TAINT, rf"taints? \{{ (?P<key>{KEY}) (?:[:=] (?P<value>{VALUE}))? \}}"),
    Phrase(Cause.TAINT, r"PodToleratesNodeTaints|\btaint", UNNAMED_TAINT),
    Phrase(Cause.VOLUME_ZONE, r"NoVolume(?:Zone|Node)Conflict|volume (?:node affinity|zone)", _ZONE),
    Phrase(Cause.VOLUME_UNBOUND, r"VolumeBindingNoMatch", _NO_VOLUME, remedies.NO_VOLUME),
    Phrase(Cause.VOLUME_UNBOUND, r"\bunbound\b", "pod has unbound PersistentVolumeClaims"),
    Phrase(Cause.VOLUME_LIMIT, r"Max\w{0,12}VolumeCount|max volume", _ATTACH_LIMIT),
    Phrase(Cause.VOLUME_LIMIT, r"NoDiskConflict", _IN_USE, remedies.VOLUME_IN_USE),
    Phrase(Cause.POD_ANTI_AFFINITY, r"MatchInterPodAffinity", _EITHER.text, _EITHER.remedy, restates=_EITHER.restates),
    Phrase(Cause.POD_ANTI_AFFINITY, r"ExistingPodsAntiAffinity", _AVOIDED, remedies.AVOIDED),
    Phrase(Cause.POD_ANTI_AFFINITY, r"anti-? affinity", _ANTI_AFFINITY),
    Phrase(Cause.POD_AFFINITY, r"pod affinity|CheckServiceAffinity", _AFFINITY),
    Phrase(Cause.SPREAD, r"EvenPodsSpread|topology spread|spread constraint", _SPREAD),
    Phrase(Cause.SELECTOR, r"node (?:selector|affinity|label)|\bselector|match pod'?s|match affinity", _SELECTOR),
    Phrase(Cause.SELECTOR, r"^(?:PodFitsHost|HostName)\b", "the pod asks for another node", remedies.NODE_NAME),
    Phrase(Cause.HOST_PORT, r"PodFits(?:Host)?Ports|(?:free|host) ports?\b|port conflict", _PORT),
    Phrase(Cause.TOO_MANY_PODS, r"too many pods|insufficient pods|PodExceedsMaxPodNumber", _POD_LIMIT),
    Phrase(Cause.CAPACITY, r"PodFitsResources|PodExceedsFree(?:CPU|Memory)", _FULL),
    Phrase(Cause.CAPACITY, rf"\bInsufficient (?P<resource>{KEY})", "Insufficient {resource}"),
    Phrase(Cause.CORDON, r"NodeUnschedulable|cordoned|^(?:node\(s\) )?(?:were )?unschedulable$", _CORDON),
    Phrase(Cause.NODE_NOT_READY, r"^(?:node(?:\(s\))? )?(?:were )?not ready|NodeUnknownCondition", _NOT_READY),
    Phrase(Cause.NODE_NOT_READY, r"\w{0,9}(?:Disk|Memory|PID) Pressure|NodeOutOfDisk|NodeNetworkUnavailable"),
)
"""The old predicates' names, and what people cut reasons down to. They count only as an item of a list."""

TABLES = {
    Speaker.KUBELET: KUBELET,
    Speaker.CONTROLLERS: CONTROLLERS,
    Speaker.KARPENTER: KARPENTER,
    Speaker.AUTOSCALER: AUTOSCALER,
    Speaker.VOLCANO: VOLCANO,
    Speaker.KUEUE: KUEUE,
    Speaker.API_SERVER: API_SERVER,
    Speaker.SCHEDULER: SCHEDULER,
}
"""Of two phrases that match at one place, the first wins."""
