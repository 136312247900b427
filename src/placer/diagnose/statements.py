"""Split a message into what each program said, and each list into its reasons."""

from __future__ import annotations

import re
from collections.abc import Iterator
from dataclasses import dataclass, replace
from enum import Enum, auto
from functools import cache

from placer.diagnose import reasons, remedies
from placer.diagnose.model import Obstacle, Speaker, Statement
from placer.diagnose.wording.phrases import DEVICE, KEY, NAME
from placer.scheduler.causes import Cause


class Form(Enum):
    """What follows an opening."""

    COUNTED = auto()
    """Reasons with counts, as in "2 Insufficient cpu, 1 Too many pods."."""
    CLAUSES = auto()
    """A clause for each pool, with semicolons between them."""
    IGNORED = auto()
    SCHEDULED = auto()
    SCALING_UP = auto()


@dataclass(frozen=True, kw_only=True)
class Opening:
    """The words with which a program begins. The groups that mean something are `total`, `pool` and `node`."""

    pattern: str
    speaker: Speaker = Speaker.SCHEDULER
    form: Form = Form.COUNTED
    is_complete: bool = True


_NONE_OF = r"(?<![\d/.])0 (?:/|of|out of) (?P<total>\d{1,9}) nodes?(?:\(s\))? (?:are |is |were )?"
OPENINGS = (
    # This part says why evicting other pods would not help. It repeats the reasons, with other counts.
    Opening(pattern=r"preemption: (?:0/\d{1,9} nodes are available:?|not eligible)", form=Form.IGNORED),
    Opening(pattern=rf"{_NONE_OF}available(?: for {KEY}(?=:))?:?"),
    Opening(pattern=r"No nodes are available that match all of the (?:following )?predicates:{0,2}"),
    Opening(pattern=r"fit failure summary on nodes :"),
    Opening(pattern=r"fit failure on node \([^()]{1,253}\):|Failed for reason", is_complete=False),
    Opening(pattern=rf"(?:{_NONE_OF}|all nodes are )unavailable:", speaker=Speaker.VOLCANO),
    Opening(pattern=r"didn'?t trigger scale-up(?: \([^()]{1,80}\))?:?", speaker=Speaker.AUTOSCALER),
    Opening(
        pattern=r"can't be scheduled on (?P<pool>[^\s,]{1,300}), predicate (?:checking error|failed):",
        speaker=Speaker.AUTOSCALER,
        form=Form.CLAUSES,
        is_complete=False,
    ),
    Opening(pattern=r"Scale-up predicate failed:", speaker=Speaker.AUTOSCALER, form=Form.CLAUSES, is_complete=False),
    Opening(pattern=r"(?:Failed to|Could not) schedule pod[,\"]", speaker=Speaker.KARPENTER, form=Form.CLAUSES),
    Opening(pattern=r"couldn't assign flavors to pod set", speaker=Speaker.KUEUE, form=Form.CLAUSES),
    Opening(pattern=rf"Successfully assigned \S{{1,320}}\sto\s(?P<node>{NAME})?", form=Form.SCHEDULED),
    Opening(pattern=r"(?-i:Pulling image|Started container|Created container)", form=Form.SCHEDULED),
    Opening(pattern=r"pod triggered scale-up", speaker=Speaker.AUTOSCALER, form=Form.SCALING_UP),
    Opening(pattern=r"Pod should schedule on", speaker=Speaker.KARPENTER, form=Form.SCALING_UP),
)
# A list ends at a full stop, or at a quote that closes the message and is not around a name.
_END = re.compile(r"""\.(?=[\s"'\]}),.]|$)|\sno new claims|"(?=[,}\]]|\s\w{1,20}=|\s?$)""")
_NEXT_ITEM = re.compile(r"[,;] ?(?:and )?(?=\d{1,9} ?[A-Za-z])|, (?=[A-Z])|(?<=\d\)), ")
_COUNT = r"(?<![\w./:-])(\d{1,9})x? ?(?:nodes?(?:\(s\))?:? ?)?(?:had |have |has |with )?"
_COUNT_BEFORE = re.compile(rf"{_COUNT}$")
_COUNTED_ITEM = re.compile(r"(?:(\d{1,9})x? ?(?=[A-Za-z]))?(.*?)(?: \((\d{1,9})\))?")
_POOL = re.compile(rf"incompatible ?with ?(?:nodepool|provisioner) ?\"?({NAME})", re.IGNORECASE)
_DEVICE = re.compile(rf"\"({DEVICE})\": ?\"\d")
_DANGLING = re.compile(r",(?: ?\d{1,9})? ?$|\u2026 ?$")
_CUT_SHORT = Obstacle(
    cause=Cause.OTHER,
    speaker=Speaker.SCHEDULER,
    text="the message is cut short",
    remedy=remedies.CUT_SHORT,
)
_NO_GROUP = Obstacle(
    cause=Cause.OTHER,
    speaker=Speaker.AUTOSCALER,
    text="the pod did not trigger a scale-up",
    remedy=remedies.NO_GROUP,
)


@cache
def _any_opening() -> re.Pattern[str]:
    plain = (re.sub(r"\(\?P<\w{1,9}>", "(?:", each.pattern) for each in OPENINGS)
    return re.compile(reasons.loose("|".join(f"(?:{each})()" for each in plain)), re.IGNORECASE | re.ASCII)


def read(text: str, *, is_event: bool) -> list[Statement]:
    """Return the statements in a text that is on one line. In an event, even a bare phrase is a whole message."""
    openings = list(_any_opening().finditer(text))
    ends = [*(each.start() for each in openings), len(text)]
    statements = _bare(text[: ends[0]], is_event=is_event and not openings)
    for found, end in zip(openings, ends[1:], strict=True):
        opening = OPENINGS[(found.lastindex or 0) - 1]
        parts = re.compile(reasons.loose(opening.pattern), found.re.flags).match(text, found.start())
        statements += _opened(opening, parts.groupdict("") if parts else {}, text[found.end() : end].strip())
    return statements


def _bare(text: str, *, is_event: bool = False) -> list[Statement]:
    """Read phrases with no opening before them, as short messages and partial pastes have them."""
    by_speaker: dict[Speaker, list[Obstacle]] = {}
    for clause in _clauses(text, None):
        by_speaker.setdefault(clause.speaker, []).append(clause)
    return [
        Statement(speaker=speaker, obstacles=tuple(found), is_complete=is_event and speaker is Speaker.SCHEDULER)
        for speaker, found in by_speaker.items()
    ]


def _opened(opening: Opening, groups: dict[str, str], body: str) -> list[Statement]:
    speaker, rest = opening.speaker, ""
    if opening.form is Form.SCHEDULED:
        return [Statement(speaker=speaker, node=groups.get("node", "")), *_bare(body)]
    if opening.form is Form.SCALING_UP:
        return [Statement(speaker=speaker, is_scaling_up=True, is_complete=True), *_bare(body)]
    if opening.form is Form.CLAUSES:
        obstacles = list(_clauses(body, speaker, groups.get("pool", "")))
        obstacles = obstacles or _unphrased(body, speaker)
    else:
        if end := _END.search(body):
            body, rest = body[: end.start()], body[end.end() :]
        if opening.form is Form.IGNORED:
            return _bare(rest)
        total = int(groups.get("total") or 0)
        obstacles = list(_counted(body, speaker, total))
        is_short = 0 < sum(each.nodes for each in obstacles) < total
        if is_short and (_DANGLING.search(body) or rest.startswith("..")):
            obstacles.append(replace(_CUT_SHORT, speaker=speaker))
        if speaker is Speaker.AUTOSCALER:
            obstacles = obstacles or [_NO_GROUP]
    if not obstacles:
        return _bare(rest)
    return [Statement(speaker=speaker, obstacles=tuple(obstacles), is_complete=opening.is_complete), *_bare(rest)]


def _unphrased(body: str, speaker: Speaker) -> list[Obstacle]:
    if not any(map(str.isalpha, body)):
        return []
    # Old autoscalers log the name of the scheduler's predicate.
    return [reasons.shortened(body, speaker) if speaker is Speaker.AUTOSCALER else reasons.unknown(body, speaker)]


def _phrases(text: str, speaker: Speaker | None) -> Iterator[Obstacle]:
    """Yield the known phrases, each with the count that stands before it."""
    for obstacle, start, _ in reasons.known(text, speaker):
        counted = _COUNT_BEFORE.search(text, max(start - 40, 0), start)
        yield replace(obstacle, nodes=int(counted[1])) if counted else obstacle


def _counted(body: str, speaker: Speaker, total: int) -> Iterator[Obstacle]:
    items = [item.strip(" ,") for item in _NEXT_ITEM.split(body)]
    for index, item in enumerate(items):
        parts = _COUNTED_ITEM.fullmatch(item)
        if not parts or not any(map(str.isalpha, parts[2])):
            continue
        count = int(parts[1] or parts[3] or 0)
        found = list(_phrases(parts[2], speaker)) or [reasons.shortened(parts[2], speaker)]
        # What follows a list that has no full stop is no part of it.
        if found[0].cause is Cause.OTHER and not count and (index or speaker is Speaker.AUTOSCALER):
            continue
        # A lone cause without a count was found before any node was looked at, so it holds for all.
        yield replace(found[0], nodes=count or (total if len(items) == 1 else 0), total=total)
        yield from (replace(each, total=total) for each in found[1:])


def _clauses(text: str, speaker: Speaker | None, pool: str = "") -> Iterator[Obstacle]:
    for clause in re.split(r"; ?(?=incompatible)", text):
        named = _POOL.search(clause)
        found = list(_phrases(clause, speaker))
        if named and not found:
            found = [reasons.unknown(clause[named.end() :].lstrip('", '), Speaker.KARPENTER)]
        elif not found and speaker is Speaker.KARPENTER and clause.startswith("incompatible with"):
            found = [replace(_CUT_SHORT, speaker=speaker)]
        # The DaemonSets' overhead comes before the pod's requests, and seldom holds a device.
        device = _DEVICE.search(clause)
        for each in found:
            if each.speaker is Speaker.KARPENTER and device and (each.cause is Cause.CAPACITY or each.in_own_pool):
                each = replace(each, resource=device[1])
            is_of_pool = each.speaker.adds_nodes and not each.pool
            yield replace(each, pool=named[1] if named else pool) if is_of_pool else each
