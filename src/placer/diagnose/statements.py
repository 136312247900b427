"""Split a message into what each program said, and each list into its reasons."""

from __future__ import annotations

import re
from collections.abc import Iterable, Iterator
from enum import Enum, auto
from functools import cache
from typing import NamedTuple

from msgspec import Struct
from msgspec.structs import replace

from placer.diagnose import remedies
from placer.diagnose.obstacles import Obstacle, Speaker, Statement
from placer.diagnose.wording import DEVICE, KEY, NAME, SHORTENED, TABLES, UNNAMED_TAINT, Phrase
from placer.kube import labels
from placer.kube.taints import CORDON, Taint, parse_effect
from placer.scheduler.reasons import Cause

_ROWS = [(speaker, each) for speaker, table in TABLES.items() for each in table]
_LONGEST_TEXT = 300


class PhraseMatch(NamedTuple):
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


def _any_of(patterns: Iterable[str]) -> str:
    """Join patterns into one, in which the empty group after each tells which one matched."""
    plain = (re.sub(r"\(\?P<\w{1,9}>", "(?:", each) for each in patterns)
    return "|".join(f"(?:{each})()" for each in plain)


_ANY_PHRASE = rf"(?<![a-z])(?=[a-z])(?:{_any_of(each.pattern for _, each in _ROWS)})"


def known(text: str, speaker: Speaker | None) -> Iterator[PhraseMatch]:
    """Yield each phrase in a text. `speaker` is the one whose message this is, who may repeat the scheduler's words."""
    for found in _compiled(_ANY_PHRASE).finditer(text):
        owner, phrase = _ROWS[(found.lastindex or 0) - 1]
        if parts := _compiled(phrase.pattern).match(text, found.start()):
            is_repeated = speaker is not None and owner is Speaker.SCHEDULER
            yield PhraseMatch(_obstacle(phrase, parts, speaker if speaker and is_repeated else owner), *found.span())


def shortened(item: str, speaker: Speaker) -> Obstacle:
    """Return what an item of a list means, when it holds no known phrase."""
    for phrase in SHORTENED:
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
    nodes = int(groups.get("nodes") or 0)
    if key := groups.get("key"):
        if labels.key_problem(key) or labels.value_problem(groups["value"]):
            return Obstacle(cause=Cause.TAINT, speaker=speaker, text=UNNAMED_TAINT)
        effect = parse_effect(groups["effect"]) if groups.get("effect") else None
        # A taint with neither value nor effect was shortened by hand, so its value is not known.
        value = groups["value"] if effect else parts["value"]
        return replace(of_taint(Taint(key, value, effect), speaker, groups.get("pool", "")), nodes=nodes)
    resource = groups.get("resource", "")
    if resource.lower() in ("cpu", "cpus", "memory"):
        resource = resource.lower().removesuffix("s")
    return Obstacle(
        cause=phrase.cause,
        speaker=speaker,
        text=phrase.text.format(resource=resource, label=groups.get("label")) or _cut(parts[0]),
        nodes=nodes,
        pool=groups.get("pool", ""),
        resource=resource,
        remedy=phrase.remedy,
        in_own_pool=phrase.in_own_pool,
        is_before_nodes=phrase.is_before_nodes,
        restates=phrase.restates,
    )


class Form(Enum):
    """What follows an opening."""

    COUNTED = auto()
    """Reasons with counts, as in "2 Insufficient cpu, 1 Too many pods."."""
    CLAUSES = auto()
    """A clause for each pool, with semicolons between them."""
    IGNORED = auto()
    SCHEDULED = auto()
    SCALING_UP = auto()


class Opening(Struct, frozen=True, kw_only=True):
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
_ANY_OPENING = _any_of(each.pattern for each in OPENINGS)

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
    cause=Cause.OTHER, speaker=Speaker.SCHEDULER, text="the message is cut short", remedy=remedies.CUT_SHORT
)
_NO_GROUP = Obstacle(
    cause=Cause.OTHER, speaker=Speaker.AUTOSCALER, text="the pod did not trigger a scale-up", remedy=remedies.NO_GROUP
)


def read(text: str, *, is_event: bool) -> list[Statement]:
    """Return the statements in a text that is on one line. In an event, even a bare phrase is a whole message."""
    openings = list(_compiled(_ANY_OPENING).finditer(text))
    ends = [*(each.start() for each in openings), len(text)]
    statements = _bare(text[: ends[0]], is_event=is_event and not openings)
    for found, end in zip(openings, ends[1:], strict=True):
        opening = OPENINGS[(found.lastindex or 0) - 1]
        parts = _compiled(opening.pattern).match(text, found.start())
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
    return [shortened(body, speaker) if speaker is Speaker.AUTOSCALER else unknown(body, speaker)]


def _phrases(text: str, speaker: Speaker | None) -> Iterator[Obstacle]:
    """Yield the known phrases, each with the count that stands before it."""
    for obstacle, start, _ in known(text, speaker):
        counted = _COUNT_BEFORE.search(text, max(start - 40, 0), start)
        yield replace(obstacle, nodes=int(counted[1])) if counted else obstacle


def _counted(body: str, speaker: Speaker, total: int) -> Iterator[Obstacle]:
    items = [item.strip(" ,") for item in _NEXT_ITEM.split(body)]
    for index, item in enumerate(items):
        parts = _COUNTED_ITEM.fullmatch(item)
        if not parts or not any(map(str.isalpha, parts[2])):
            continue
        count = int(parts[1] or parts[3] or 0)
        found = list(_phrases(parts[2], speaker)) or [shortened(parts[2], speaker)]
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
            found = [unknown(clause[named.end() :].lstrip('", '), Speaker.KARPENTER)]
        elif not found and speaker is Speaker.KARPENTER and clause.startswith("incompatible with"):
            found = [replace(_CUT_SHORT, speaker=speaker)]
        # The DaemonSets' overhead comes before the pod's requests, and seldom holds a device.
        device = _DEVICE.search(clause)
        for each in found:
            if each.speaker is Speaker.KARPENTER and device and (each.cause is Cause.CAPACITY or each.in_own_pool):
                each = replace(each, resource=device[1])
            is_of_pool = each.speaker.adds_nodes and not each.pool
            yield replace(each, pool=named[1] if named else pool) if is_of_pool else each
