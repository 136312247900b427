"""Why a kubelet or its container runtime does not start a pod, and why a claim gets no volume."""

from __future__ import annotations

from placer.diagnose import remedies
from placer.diagnose.wording.phrases import KEY, QUOTED, REST, phrase
from placer.scheduler.reasons import Cause

_REFUSED = Cause.KUBELET_REFUSED
_REJECTED = r"(?:Pod was rejected: )?"

KUBELET = (
    phrase(
        Cause.IMAGE_PLATFORM,
        r"no match for platform in manifest|no matching manifest for [\w/.()-]{1,60}"
        r"|no supported platform found in manifest list"
        r"|no image found in (?:manifest list|image index) for architecture"
        r"|image operating system \S{1,20} cannot be used on this platform|exec format error",
    ),
    phrase(
        _REFUSED,
        rf"{_REJECTED}Node didn't have enough (?:resource|capacity): {KEY}"
        r"(?:, requested: \d{1,20}, used: \d{1,20}, capacity: \d{1,20})?",
        "",
        remedies.KUBELET_FULL,
    ),
    phrase(
        _REFUSED,
        rf"{_REJECTED}Predicate (?:NodeAffinity|MatchNodeSelector) failed(?:: {REST})?",
        "the kubelet found that the node does not match the pod's selector",
        remedies.KUBELET_LABELS,
    ),
    phrase(_REFUSED, rf"{_REJECTED}(?-i:Predicate [A-Z]\w{{1,40}} failed)(?:: {REST})?"),
    phrase(
        _REFUSED,
        rf"{_REJECTED}(?:Resources cannot be allocated with Topology locality|SMT Alignment Error"
        r"|Allocate failed due to (?:not enough cpus|\[memorymanager\]))",
        "",
        remedies.KUBELET_NUMA,
    ),
    phrase(
        _REFUSED,
        rf"{_REJECTED}(?:Allocate|Update plugin resources) failed due to {REST}",
        "",
        remedies.KUBELET_DEVICE,
    ),
    phrase(
        _REFUSED,
        rf"{_REJECTED}Failed to admit pod as the (?:OS field|kubernetes.io/os label) doesn't match node \w{{2,5}}",
        "",
        remedies.KUBELET_OS,
    ),
    phrase(_REFUSED, rf"{_REJECTED}forbidden sysctl: {QUOTED}", "", remedies.KUBELET_SYSCTL),
    phrase(_REFUSED, rf"(?-i:Pod was rejected)(?::| as) {REST}|The node had condition: \[[\w ]{{1,80}}\]"),
    phrase(_REFUSED, rf"attempting to recover from admission failure|Cannot enforce AppArmor{REST}"),
    # These are the pod's status, which is all that `kubectl get pods` shows.
    phrase(
        _REFUSED, r"(?-i:OutOf(?:cpu|memory|pods|ephemeral-storage))", "", remedies.KUBELET_FULL, restates=(_REFUSED,)
    ),
    phrase(_REFUSED, r"TopologyAffinityError|SMTAlignmentError", "", remedies.KUBELET_NUMA, restates=(_REFUSED,)),
    phrase(_REFUSED, r"SysctlForbidden", "", remedies.KUBELET_SYSCTL, restates=(_REFUSED,)),
    phrase(_REFUSED, r"UnexpectedAdmissionError", restates=(_REFUSED,)),
)

CONTROLLERS = (
    phrase(
        Cause.VOLUME_UNBOUND,
        r"no persistent volumes available for this claim and no storage class is set"
        rf"|storageclass\.storage\.k8s\.io {QUOTED} not found",
        "",
        remedies.NO_CLASS,
    ),
    phrase(
        Cause.VOLUME_UNBOUND,
        rf"failed to provision volume with StorageClass {QUOTED}{REST}",
        "",
        remedies.NOT_PROVISIONED,
    ),
    phrase(
        Cause.VOLUME_UNBOUND,
        r"waiting for a volume to be created",
        "",
        remedies.NOT_PROVISIONED,
        restates=(Cause.VOLUME_UNBOUND,),
    ),
)
