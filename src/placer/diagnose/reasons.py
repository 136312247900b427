"""Find the known phrases in a piece of a message."""

from __future__ import annotations

import re
from collections.abc import Iterator
from functools import cache

from placer.diagnose.model import Obstacle, Speaker
from placer.diagnose.wording import autoscalers, nodes, queues, scheduler
from placer.diagnose.wording.phrases import Phrase
from placer.kube import labels
from placer.kube.taints import CORDON, Taint, parse_effect
from placer.records import NamedTuple
from placer.scheduler.causes import Cause

TABLES = {
    Speaker.KUBELET: nodes.KUBELET,
    Speaker.CONTROLLERS: nodes.CONTROLLERS,
    Speaker.KARPENTER: autoscalers.KARPENTER,
    Speaker.AUTOSCALER: autoscalers.AUTOSCALER,
    Speaker.VOLCANO: queues.VOLCANO,
    Speaker.KUEUE: queues.KUEUE,
    Speaker.API_SERVER: queues.API_SERVER,
    Speaker.SCHEDULER: scheduler.PHRASES,
}
"""Of two phrases that match at one place, the first wins."""
_ROWS = [(speaker, each) for speaker, table in TABLES.items() for each in table]
_LONGEST_TEXT = 300


class Found(NamedTuple):
    """An obstacle, and where its words are."""

    obstacle: Obstacle
    start: int
    end: int


def loose(pattern: str) -> str:
    """Make each space optional, since one may have been lost where a line was wrapped."""
    return re.sub(r"(\[(?:\\.|[^\]\\]){1,40}\]|\\.)| ", lambda found: found[1] or " ?", pattern)


@cache
def _compiled(pattern: str) -> re.Pattern[str]:
    return re.compile(loose(pattern), re.IGNORECASE | re.ASCII)


@cache
def _any_phrase() -> re.Pattern[str]:
    # The empty group after each phrase tells which one matched.
    plain = (re.sub(r"\(\?P<\w{1,9}>", "(?:", each.pattern) for _, each in _ROWS)
    return _compiled(r"(?<![a-z])(?=[a-z])(?:" + "|".join(f"(?:{each})()" for each in plain) + ")")


def known(text: str, speaker: Speaker | None) -> Iterator[Found]:
    """Yield each phrase in a text. `speaker` is the one whose message this is, who may repeat the scheduler's words."""
    for found in _any_phrase().finditer(text):
        owner, phrase = _ROWS[(found.lastindex or 0) - 1]
        if parts := _compiled(phrase.pattern).match(text, found.start()):
            is_repeated = speaker is not None and owner is Speaker.SCHEDULER
            yield Found(_obstacle(phrase, parts, speaker if speaker and is_repeated else owner), *found.span())


def shortened(item: str, speaker: Speaker) -> Obstacle:
    """Return what an item of a list means, when it holds no known phrase."""
    for phrase in scheduler.SHORTENED:
        if parts := _compiled(phrase.pattern).search(item):
            return _obstacle(phrase, parts, speaker)
    return unknown(item, speaker)


def unknown(text: str, speaker: Speaker) -> Obstacle:
    """Return a reason that placer can only repeat."""
    return Obstacle(cause=Cause.OTHER, speaker=speaker, text=_cut(text))


def of_taint(taint: Taint, speaker: Speaker, pool: str = "") -> Obstacle:
    """Return the obstacle that a taint is. Some only stand for the state of a node."""
    cause = Cause.CORDON if taint.key == CORDON.key else Cause.NODE_NOT_READY if taint.is_transient else Cause.TAINT
    spelled = taint._replace(value=taint.value or None)
    return Obstacle(cause=cause, speaker=speaker, text=f"the taint {spelled} is not tolerated", taint=taint, pool=pool)


def _cut(text: str) -> str:
    text = text.strip(" ,")
    return text if len(text) <= _LONGEST_TEXT else f"{text[:_LONGEST_TEXT]}..."


def _obstacle(phrase: Phrase, parts: re.Match[str], speaker: Speaker) -> Obstacle:
    groups = {name: text or "" for name, text in parts.groupdict().items()}
    if key := groups.get("key"):
        if labels.key_problem(key) or labels.value_problem(groups["value"]):
            return Obstacle(cause=Cause.TAINT, speaker=speaker, text=scheduler.UNNAMED_TAINT)
        effect = parse_effect(groups["effect"]) if groups.get("effect") else None
        # A taint with neither value nor effect was shortened by hand, so its value is not known.
        value = groups["value"] if effect else parts["value"]
        return of_taint(Taint(key, value, effect), speaker, groups.get("pool", ""))
    resource = groups.get("resource", "")
    if resource.lower() in ("cpu", "cpus", "memory"):
        resource = resource.lower().removesuffix("s")
    return Obstacle(
        cause=phrase.cause,
        speaker=speaker,
        text=phrase.text.format(resource=resource) or _cut(parts[0]),
        pool=groups.get("pool", ""),
        resource=resource,
        remedy=phrase.remedy,
        in_own_pool=phrase.in_own_pool,
        is_before_nodes=phrase.is_before_nodes,
        restates=phrase.restates,
    )
