"""What was said of a pod, in order, and what placer makes of it."""

from __future__ import annotations

from collections.abc import Iterable, Mapping, Sequence
from enum import Enum

from msgspec import Struct, field
from msgspec.structs import astuple, replace

from placer.kube.taints import Taint
from placer.profile.model import Pool
from placer.scheduler.reasons import Cause

_SHOW_NO_PROGRESS = (Cause.VOLUME_UNBOUND, Cause.NO_NODES, Cause.QUEUE, Cause.OTHER)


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
    sized_for: int = 0
    """How many pods `remedy` makes room for, if that depends on their number."""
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
    asks_for_accelerator: bool | None = None
    """None if the input does not have its spec."""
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


# Keep pods apart, and put what was said of each in order.


class Histories:
    """The pods met so far. A name without a namespace is the last pod met of that name."""

    def __init__(self) -> None:
        self._all: list[History] = []
        self._by_pod: dict[PodName, History] = {}
        self.nameless = self.unnamed()
        """The pod of whatever is said before any is named."""

    def unnamed(self) -> History:
        """Begin a pod whose name is not known."""
        self._all.append(History())
        return self._all[-1]

    def _find(self, pod: PodName) -> History | None:
        namesake = self._by_pod.get(PodName("", pod.name))
        return self._by_pod.get(pod) or (namesake if namesake and not namesake.pod.namespace else None)

    def rename(self, history: History, pod: PodName) -> History:
        """Give a pod the name that a later line reveals."""
        history.pod = pod if pod.namespace or not history.pod.name else history.pod
        self._by_pod[pod] = self._by_pod[PodName("", pod.name)] = history
        return history

    def of(self, pod: PodName) -> History:
        """Return the history of a pod, beginning it if need be."""
        return self.rename(self._find(pod) or self.unnamed(), pod) if pod.name else self.unnamed()

    def all(self) -> list[History]:
        """Return the pods of which anything is known."""
        known = [each for each in self._all if each.statements or each.node or each.is_pending]
        if len(known) == 2 and not known[0].pod.name and not (known[1].statements or known[1].node):
            # A message, and then the description of the pod that it is about.
            return [replace(known[1], statements=known[0].statements)]
        return known


class PodState(Struct, frozen=True):
    """Where a pod stands after all that was said."""

    current: list[Obstacle]
    earlier: list[Obstacle]
    node: str | None
    is_scaling_up: bool


def state_of(history: History) -> PodState:
    """Replay a history. Each complete statement outdates what its speaker said before."""
    statements = history.statements
    if all(each.time is not None for each in statements):
        # Ages are rounded, and within one of them, being scheduled comes last.
        statements = sorted(statements, key=lambda each: (each.time, each.node is not None))
    latest: dict[Speaker, list[Obstacle]] = {}
    earlier: list[Obstacle] = []
    node: str | None = None
    is_scaling_up = False
    for each in statements:
        if each.node is not None:
            node = each.node or node or ""
            latest, earlier = {}, []
        elif each.is_complete and each.speaker is not Speaker.KUBELET:
            # The name of a StatefulSet's pod is used again, so a failure can follow a success.
            node = None
            earlier += latest.pop(each.speaker, ())
            is_scaling_up = each.is_scaling_up or (is_scaling_up and not each.speaker.adds_nodes)
        latest.setdefault(each.speaker, []).extend(each.obstacles)
    if (node := history.node or node) is not None:
        on_node = [each for statement in statements for each in statement.obstacles if each.speaker is Speaker.KUBELET]
        return PodState(_distinct(on_node), [], node, False)
    current = _distinct(each for said in latest.values() for each in said)
    if over := _overtaken(current, statements):
        current = [each for each in current if each not in over]
        told = {each.text for each in earlier}
        earlier += (each for each in over if each.text not in told)
    known = set(current)
    return PodState(current, [each for each in _distinct(reversed(earlier)) if each not in known], None, is_scaling_up)


def _overtaken(current: Sequence[Obstacle], statements: Sequence[Statement]) -> list[Obstacle]:
    """Return what an autoscaler said of the pod's claims, if the scheduler has got past them to the nodes.

    An autoscaler need not speak again once a claim is bound, and its place in the input says nothing of its age.
    """
    verdict = next(
        (each for each in reversed(statements) if each.speaker is Speaker.SCHEDULER and each.is_complete), None
    )
    if verdict is None or any(each.cause in _SHOW_NO_PROGRESS for each in verdict.obstacles):
        return []
    since = {
        obstacle
        for each in statements
        if each.time is not None and verdict.time is not None and each.time > verdict.time
        for obstacle in each.obstacles
    }
    return [each for each in current if each.speaker.adds_nodes and each.is_before_nodes and each not in since]


def _distinct(obstacles: Iterable[Obstacle]) -> list[Obstacle]:
    """Keep each obstacle once, with the first count that was given for it."""
    kept: dict[Obstacle, Obstacle] = {}
    for each in obstacles:
        if each not in kept or (each.nodes and not kept[each].nodes):
            kept[each] = each
    exact = {each.cause for each in kept if not each.restates}
    return [each for each in kept.values() if exact.isdisjoint(each.restates)]
