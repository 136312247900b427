"""Keep pods apart, and put what was said of each in order."""

from __future__ import annotations

from collections.abc import Iterable, Sequence

from msgspec import Struct
from msgspec.structs import replace

from placer.diagnose.obstacles import History, Obstacle, PodName, Speaker, Statement
from placer.scheduler.reasons import Cause

_SHOW_NO_PROGRESS = (Cause.VOLUME_UNBOUND, Cause.NO_NODES, Cause.QUEUE, Cause.OTHER)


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


def state(history: History) -> PodState:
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
