"""Karpenter's and cluster-autoscaler's own reasons."""

from __future__ import annotations

from placer.diagnose import remedies
from placer.diagnose.wording.phrases import EFFECT, KEY, NAME, REST, VALUE, phrase
from placer.scheduler.reasons import Cause

_TOO_SMALL = "no instance type that it allows has enough resources"
_TOPOLOGY = r"unsatisfiable topology constraint for"
_NO_MATCH = "no instance type meets the requirements"

KARPENTER = (
    phrase(
        Cause.TAINT,
        rf"did not tolerate (?:taint \(taint=|taint )?(?P<key>{KEY})(?:=(?P<value>{VALUE}))?: {EFFECT}",
    ),
    phrase(
        Cause.SELECTOR,
        rf"label \"?{KEY}\"? does not have known values(?: \(typo of \"?{KEY}\"?\?\))?",
        "",
        remedies.NODE_POOL_LABELS,
    ),
    phrase(
        Cause.SELECTOR,
        rf"key {KEY}, [^;\"]{{1,600}}? not in {KEY} \w{{2,12}}(?: \[[^\]]{{0,600}}\])?",
        "",
        remedies.NODE_POOL_LABELS,
    ),
    phrase(Cause.SELECTOR, r"incompatible requirements(?=, \[)", "", remedies.NODE_POOL_LABELS),
    phrase(
        Cause.AUTOSCALER_BACKOFF,
        r"no instance type (?:has the|which met the scheduling requirements and had enough resources, had a) "
        r"required offering",
        "no instance type that fits is on offer",
        remedies.NO_OFFERING,
    ),
    phrase(
        Cause.CAPACITY,
        r"no instance type (?:has enough resources|had enough resources or|which met the scheduling requirements and "
        r"the required offering had|met the scheduling requirements or had enough resources"
        r"|which had enough resources and"
        # The reason in brackets, which releases since 0.28 add, says more than this opening.
        r"|satisfied resources(?![^;]{0,3000}\(no instance type))",
        _TOO_SMALL,
    ),
    phrase(
        Cause.SELECTOR,
        r"no instance type met (?:all|the)|filtered out all available instance types"
        r"|couldn't meet minValues|minValues requirement is not met",
        _NO_MATCH,
        remedies.NO_INSTANCE_TYPE,
        in_own_pool=True,
    ),
    phrase(Cause.POD_ANTI_AFFINITY, rf"{_TOPOLOGY} pod anti-affinity(?:, key={KEY})?"),
    phrase(Cause.POD_AFFINITY, rf"{_TOPOLOGY} pod affinity(?:, key={KEY})?"),
    phrase(Cause.SPREAD, rf"{_TOPOLOGY} topology spread(?:, key={KEY})?"),
    phrase(Cause.HOST_PORT, r"checking host port usage", "a host port that the pod asks for is taken"),
    phrase(Cause.VOLUME_ZONE, r"incompatible volume requirements"),
    phrase(Cause.VOLUME_UNBOUND, rf"failed to validate pvc{REST}|unbound pvc (?:{NAME} )?must define a storage class"),
    phrase(
        Cause.AUTOSCALER_LIMIT,
        r"(?:instance types exceed (?:provisioner limits|limits for (?:nodepool|provisioner))"
        rf"|node limits have been exhausted for nodepool)(?:(?:: \"|: | \(NodePool=)(?P<pool>{NAME}))?"
        r"|resource usage of \S{1,30} exceeds limit of",
        "a new node would exceed the NodePool's limits",
        remedies.NODE_POOL_LIMIT,
    ),
    phrase(
        Cause.NO_NODES,
        r"no (?:dynamic )?(?:nodepools(?: or provisioners)?|provisioners) found",
        "",
        remedies.NO_NODE_POOLS,
    ),
    phrase(
        Cause.AUTOSCALER_BACKOFF,
        r"InsufficientCapacityError|InsufficientInstanceCapacity|UnfulfillableCapacity|VcpuLimitExceeded"
        r"|MaxSpotInstanceCountExceeded|all requested instance types were unavailable",
    ),
)

AUTOSCALER = (
    phrase(Cause.AUTOSCALER_LIMIT, r"max node group size reached|max limit reached"),
    phrase(Cause.AUTOSCALER_LIMIT, r"Skipping node group (?P<pool>\S{1,300}) - max size reached", "max size reached"),
    phrase(
        Cause.AUTOSCALER_LIMIT,
        r"max cluster [\w ,./-]{1,100}? limit reached|max total nodes in cluster reached"
        r"|atomic scale-up exceeds cluster node count limit",
        "",
        remedies.CLUSTER_LIMIT,
    ),
    phrase(Cause.AUTOSCALER_BACKOFF, r"in backoff after failed scale-up|is not ready for scaleup - backoff"),
    phrase(Cause.AUTOSCALER_BACKOFF, r"not ready for scale-? up", "", remedies.GROUP_NOT_READY),
    phrase(
        Cause.AUTOSCALER_BACKOFF,
        rf"Node scale up in zones? [\w ,-]{{1,300}}? associated with this pod failed: {REST}"
        rf"|Scale-up failed for group {REST}|Nodes added to group \S{{1,300}} failed to register"
        r"|scale\.up\.error\.[a-z.]{0,40}[a-z]",
    ),
    phrase(Cause.GANG, r"not all pods would fit and scale-up is using all-or-nothing strategy"),
)
