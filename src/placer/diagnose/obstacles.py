"""What was said of a pod, and what placer makes of it."""

from __future__ import annotations

from collections.abc import Mapping
from enum import Enum

from msgspec import Struct, field
from msgspec.structs import astuple, replace

from placer.kube.taints import Taint
from placer.profile.model import Pool
from placer.scheduler.reasons import Cause


class Speaker(Enum):
    """The program that gave a reason. The values are public: they appear as `source` in JSON."""

    SCHEDULER = "kube-scheduler"
    KARPENTER = "karpenter"
    AUTOSCALER = "cluster-autoscaler"
    VOLCANO = "volcano"
    KUEUE = "kueue"
    API_SERVER = "kube-apiserver"
    CONTROLLERS = "kube-controller-manager"
    KUBELET = "kubelet"
    PLACER = "placer"

    @property
    def adds_nodes(self) -> bool:
        """Whether it speaks of nodes that do not exist yet."""
        return self in (Speaker.KARPENTER, Speaker.AUTOSCALER)


class Obstacle(Struct, frozen=True, kw_only=True, eq=False):
    """One reason that a program gave. A count of zero is not known, and two that differ only in counts are equal."""

    cause: Cause
    speaker: Speaker
    text: str
    nodes: int = 0
    total: int = 0
    pool: str = ""
    """The NodePool, node group or flavor that it holds for."""
    taint: Taint | None = None
    tolerable: tuple[Taint, ...] = ()
    """The taints that `remedy` tolerates."""
    resource: str = ""
    remedy: str = ""
    """What to do, where the cause's usual remedy would be wrong."""
    in_own_pool: bool = False
    """Whether the pod had already passed the taints and labels, though the cause does not show that."""
    is_before_nodes: bool = False
    """Whether the scheduler tests this before it looks at any node."""
    restates: tuple[Cause, ...] = ()
    """It adds nothing when another obstacle has one of these causes."""

    def _uncounted(self) -> tuple[object, ...]:
        return astuple(replace(self, nodes=0, total=0))

    def __eq__(self, other: object) -> bool:
        return isinstance(other, Obstacle) and self._uncounted() == other._uncounted()

    def __hash__(self) -> int:
        return hash(self._uncounted())


class Statement(Struct, frozen=True, kw_only=True):
    """What one program said of a pod at one time."""

    speaker: Speaker
    obstacles: tuple[Obstacle, ...] = ()
    is_complete: bool = False
    """Whether it gives all of the speaker's reasons, and so outdates what that speaker said before."""
    node: str | None = None
    """The node that it says the pod was given; empty if it shows only that there is one."""
    is_scaling_up: bool = False
    time: float | None = None
    """In seconds, comparable only with the times of the same input."""


class PodName(Struct, frozen=True):
    """A pod, or the object that stands for pods that were never made. Either part may be unknown."""

    namespace: str = ""
    name: str = ""

    def __str__(self) -> str:
        return f"{self.namespace}/{self.name}" if self.namespace else self.name


class History(Struct, kw_only=True):
    """All that the input holds about one pod."""

    pod: PodName = field(default_factory=PodName)
    statements: list[Statement] = field(default_factory=list)
    node: str = ""
    is_pending: bool = False
    owner_kind: str = ""
    selector: Mapping[str, str] = field(default_factory=dict)
    measured: tuple[Obstacle, ...] | None = None
    """What a snapshot shows to be in its way, the deciding one first; empty if it would fit."""


class Relevance(Enum):
    """How much an obstacle matters."""

    DECIDING = "deciding"
    BESIDE = "beside"
    EARLIER = "earlier"


class Advice(Struct, frozen=True, kw_only=True):
    """An obstacle, and what to do. Indented lines of `fix` are to paste."""

    obstacle: Obstacle
    standing: Relevance
    fix: str
    is_placement: bool = False
    pools: tuple[Pool, ...] = ()
    """The pools that the fix would open."""


class Diagnosis(Struct, frozen=True, kw_only=True):
    """The advice for some alike pods, with the deciding cause first."""

    pods: tuple[PodName, ...]
    advice: tuple[Advice, ...] = ()
    notes: tuple[str, ...] = ()
    nodes: Mapping[PodName, str] = field(default_factory=dict)
    """The node of each pod that has been scheduled; empty if it is not known."""
