"""Why a pod does not run, as `check`, `simulate` and `diagnose` all say it."""

from __future__ import annotations

from enum import Enum, IntEnum
from functools import cached_property

from msgspec import Struct

from placer.kube.taints import Fit, Taint


class Cause(Enum):
    """One kind of reason. The values are public: they appear as `id` in JSON."""

    TAINT = "taint"
    SELECTOR = "selector"
    CAPACITY = "capacity"
    RESOURCE_NOT_OFFERED = "resource-not-offered"
    DEVICE = "device"
    TOO_MANY_PODS = "too-many-pods"
    CORDON = "cordon"
    NODE_NOT_READY = "node-not-ready"
    NO_NODES = "no-nodes"
    VOLUME_UNBOUND = "volume-unbound"
    VOLUME_ZONE = "volume-zone"
    VOLUME_LIMIT = "volume-limit"
    POD_AFFINITY = "pod-affinity"
    POD_ANTI_AFFINITY = "pod-anti-affinity"
    SPREAD = "spread"
    HOST_PORT = "host-port"
    QUOTA = "quota"
    GANG = "gang"
    QUEUE = "queue"
    AUTOSCALER_LIMIT = "autoscaler-limit"
    AUTOSCALER_BACKOFF = "autoscaler-backoff"
    IMAGE_PLATFORM = "image-platform"
    KUBELET_REFUSED = "kubelet-refused"
    OTHER = "other"


class Cost(IntEnum):
    """How far a reason puts a node from being one that the pod was meant for. A node's costs are added up."""

    FULL = 1
    OTHER_PODS = 2
    POOL_LIMIT = 4
    NODE_STATE = 5
    TOO_SMALL = 6
    VOLUME_ZONE = 8
    NEEDLESS_ACCELERATOR = 10
    TAINT = 12
    NOT_OFFERED = 20
    SELECTOR = 30
    AFFINITY = 31
    GUARDED_TAINT = 40
    OTHER_PLATFORM = 80
    OTHER_NODE = 400


class Reason(Struct, frozen=True):
    """Why pods are kept off some nodes or fall short, or may."""

    cause: Cause
    message: str
    fix: str = ""
    """Further lines are YAML to paste. A filter leaves it empty, and words it once the nearest node is known."""
    fit: Fit = Fit.BLOCKED
    cost: Cost = Cost.OTHER_PODS
    field: str = ""
    """The field of the pod spec that a node plugin tested, which tells whose reason it is."""
    key: str = ""
    """The label or resource in question."""
    taint: Taint | None = None
    available: int | None = None
    """How much of the resource a node is sure to have. None if its size is not known."""
    instead: tuple[str | None, ...] = ()
    """The values that the nodes have for the label."""
    sized_for: int = 0
    """How many pods the fix makes room for, if it depends on their number."""

    @property
    def is_about_size(self) -> bool:
        """Whether the nodes lack a resource, or may."""
        return self.cause in (Cause.CAPACITY, Cause.RESOURCE_NOT_OFFERED, Cause.TOO_MANY_PODS)

    @property
    def taints(self) -> tuple[Taint, ...]:
        """Those that the fix tolerates."""
        return (self.taint,) if self.taint and not self.taint.caution else ()


class FilterResult(Struct, frozen=True, dict=True):
    """Whether a pod can run on some nodes, and every reason for doubt or refusal."""

    reasons: tuple[Reason, ...]

    @cached_property
    def fit(self) -> Fit:
        """The worst of the reasons."""
        return min((reason.fit for reason in self.reasons), default=Fit.FITS)

    @property
    def deciding(self) -> list[Reason]:
        """The reasons that account for `fit`."""
        fit = self.fit
        return [reason for reason in self.reasons if reason.fit is fit]

    @cached_property
    def blockers(self) -> tuple[Reason, ...]:
        """The reasons that are sure to keep the pod off."""
        return tuple(reason for reason in self.reasons if reason.fit is Fit.BLOCKED)


class FilterResults(dict[str, FilterResult]):
    """A pod's result on each target, by the target's name."""

    @property
    def fit(self) -> Fit:
        """The best of them."""
        return max((verdict.fit for verdict in self.values()), default=Fit.UNKNOWN)

    def names(self, fit: Fit) -> list[str]:
        """Return the targets with one verdict."""
        return [name for name, verdict in self.items() if verdict.fit is fit]
