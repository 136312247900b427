"""Split a pasted text into records, and work out which pod each is about and when it was said."""

from __future__ import annotations

import html
import re
from collections.abc import Iterator
from functools import cache
from itertools import pairwise

from msgspec import Struct
from msgspec.structs import replace

from placer.diagnose import statements
from placer.diagnose.obstacles import Histories, History, PodName, Speaker, Statement
from placer.diagnose.statements import unknown
from placer.diagnose.wording import TABLES

EVENT_ROW = r"(?<![\w-])(?:Warning|Normal)[\s|]{1,80}(?P<reason>[A-Z][\w./-]{2,60})"
NAMED_ROW = (
    r"^(?:pod/|[Pp]od )?\"?(?:(?P<namespace>[a-z0-9-]{1,63})/)?(?!\S{0,40}-scheduler)"
    r"(?P<name>[a-z0-9.]{1,63}-[a-z0-9.-]{1,190})\"?:?\s{1,200}(?:Pending\s{1,80})?0/\d{1,9} nodes"
)
"""A pod's name and then its message, as custom columns have them. The hyphen tells a name from a word."""
_BARS = "\u2502\u2503\u2551|"
_STARTS = re.compile(
    rf"{EVENT_ROW}|\bkubectl\s|Describe\("
    r"|^\s{0,40}(?:[A-Z][\w -]{0,30}:(?:\s\s|\t|$)|(?:Name|Namespace|Node|Status|Events):|[IWEF]\d{4} )"
    r"|^.{0,100}?\d{4}[-/]\d\d[-/]\d\d[T ]\d\d:"
    rf"|{NAMED_ROW}"
)
_STARTS_OF_LISTS = re.compile(r"\d{1,9}x? [A-Za-z]|0/\d")
_NARROWEST = 30
_MORE_WORDS = (
    "node nodes pod pods cpu memory warning normal failedscheduling scheduled default scheduler that the tolerate "
    "rules constraints requested bind incompatible with nodepool provisioner daemonset overhead unavailable no new "
    "claims to deallocate is helpful for scheduling victims found incoming selector conflict"
)
_DNS = r"[a-z0-9](?:[a-z0-9.-]{0,251}[a-z0-9])?"
_NAME = rf"(?P<name>{_DNS})"
_NAMESPACE = rf"(?P<namespace>{_DNS})"
_BOTH = rf"(?:{_NAMESPACE}/)?{_NAME}"
_AGE = r"(?:\d{1,4}[ydhms]){1,3}"
_ROW = rf"(?:^{_NAMESPACE} (?:{_AGE}|<unknown>) )?(?<![\w-])(?:Warning|Normal) \S{{1,60}}"
SUBJECTS = (
    rf"{_ROW} pod/{_NAME} ",
    rf"{_ROW} (?P<name>[a-z]{{2,40}}/{_DNS}) ",
    rf"(?<![\w.-]){_NAME}(?:\.[0-9a-f]{{16}})? Pod (?:Warning|Normal) ",
    rf"Kind: ?\"Pod\", Namespace: ?\"{_NAMESPACE}\", Name: ?\"{_NAME}\"",
    rf"\"[Pp]od\": ?\{{\"name\": ?\"{_NAME}\", ?\"namespace\": ?\"{_NAMESPACE}\"",
    rf"\b[Pp]od\"?(?:=|: ?)\"{_BOTH}\"",
    rf"\b[Pp]od {_BOTH} (?:can't be scheduled|can possibly)",
    rf"\b(?:cannot put|task) {_NAMESPACE}/{_NAME} on ",
    rf"\bpod \({_NAME}\) failed to fit",
    rf"(?:\b[Pp]od/|Error scheduling |Unable to schedule pod ){_BOTH}[:,] ",
    rf"\bfor pod \"{_NAME}\"",
    NAMED_ROW,
)
"""The ways in which a line names its pod. The first that matches counts."""
_ABOUT = re.compile(rf"Successfully assigned {_BOTH} to|pods \"(?P<refused>{_DNS})\" is forbidden")
_COMMAND = re.compile(
    rf"(?:\b(?:kubectl|oc|k) .{{0,80}}?describe (?:-n \S{{1,63}} )?po(?:ds?)?[ /](?:-n \S{{1,63}} )?|Describe\(){_BOTH}"
)
_FIELD = re.compile(r"(Name|Namespace|Node|Status|Controlled By|Node-Selectors|Events):(?: (.*))?")
_AFTER_NAME = ("Namespace:", "Node:", "Status:", "Priority", "Events:", "Labels:", "Role", "Service Account:")
_AGES = re.compile(
    rf"(?:^|\s)({_AGE}) (?:\([^()]{{1,40}}\) )?(?:Warning|Normal) |(?:Warning|Normal) \S{{1,60}} ({_AGE}) "
)
_SECONDS = {"y": 365 * 86400, "d": 86400, "h": 3600, "m": 60, "s": 1}
_UNREAD = re.compile(
    rf"\bFailedScheduling (?:(?:{_AGE}|<unknown>|<invalid>) )?(?:\([^()]{{1,40}}\) )?(?:pod/\S{{1,253}} )?"
    r"(?:\S{0,60}scheduler\S{0,60} |volcano |karpenter )?(\S.*)"
)


# Undo what a message picks up on its way here: frames, quoting, escapes and wrapped lines.


class _Line(Struct, frozen=True):
    text: str
    is_full: bool
    """Whether it reaches the edge of its frame or terminal, so that it may end inside a word."""


@cache
def _words() -> frozenset[str]:
    patterns = [each.pattern for table in TABLES.values() for each in table]
    patterns += (each.pattern for each in statements.OPENINGS)
    literal = re.sub(r"\\\w|\(\?P<\w{1,9}>|\[[^\]]{1,40}\]", " ", " ".join(patterns))
    return frozenset(re.findall("[a-z]{2,}", f"{literal} {_MORE_WORDS} didn doesn couldn".lower()))


def _unframed(text: str) -> list[_Line]:
    text = re.sub(r"\x1b\[[0-9;?]{0,40}[A-Za-z]", "", text)
    # A frame whose line breaks were lost, a string inside JSON, and a folded string of YAML.
    text = re.sub("\u2502 ?\u2502(?= )", "\u2502\n\u2502", text)
    text = re.sub(r"(?<!\\)\\{1,16}n|<br ?/?>", "\n", text)
    text = re.sub(r"\\\r?\n {0,80}\\?", "", text)
    rows = [re.sub(r"^(?: {0,8}>){1,9} ?", "", row) for row in text.splitlines()]
    widths = {max(map(len, rows), default=0), *(len(a) for a, b in pairwise(rows) if len(a) == len(b))}
    lines = []
    for row in rows:
        inner = row.strip()
        if len(inner) > 1 and inner[0] in _BARS and inner[-1] in _BARS:
            inner = inner.strip(_BARS).removeprefix(" ").removesuffix(" ")
            lines.append(_Line(inner.rstrip(), inner == inner.rstrip()))
        else:
            lines.append(_Line(row, len(row) >= _NARROWEST and len(row) in widths))
    return lines


def _joint(before: _Line, after: str) -> str:
    """Return what belongs between a line and the next one, which carries it on."""
    tail, head = before.text[-80:].lower(), after[:80].lower()
    left, right = tail[len(tail.rstrip("abcdefghijklmnopqrstuvwxyz")) :], re.split("[^a-z]", head)[0]
    words = _words()
    if tail[-1].isspace() or head[0].isspace():
        return " " if before.is_full else _spaced(tail, head)
    if left and right and left + right in words and (before.is_full or not {left, right} <= words):
        return ""
    if re.search(r"\w[-/]$", tail) or head.startswith(("(s)", "'")) or tail.endswith(("(", "(s", "'")):
        return ""
    if not before.is_full:
        return _spaced(tail, head)
    if tail.rfind("{") > tail.rfind("}") or (tail[-1].isdigit() and head[0].isdigit()):
        return ""
    has_ended = left in words or tail[-1] in ",:;.})" or tail[-1].isdigit()
    return _spaced(tail, head) if _STARTS_OF_LISTS.match(head) or (has_ended and right in words) else ""


def _spaced(tail: str, head: str) -> str:
    """A list with one cause a line may have lost its commas."""
    is_item = re.match(r"\d{1,9}x? [a-z]", head.lstrip()) and not tail.rstrip().endswith((",", ":", "."))
    return ", " if is_item else " "


def _unescaped(text: str) -> str:
    text = re.sub(r"(?<!\\)\\{1,16}u([0-9a-fA-F]{4})", lambda found: chr(int(found[1], 16)), text)
    text = re.sub(r"(?<!\\)\\{1,16}[rt]", " ", text)
    text = re.sub(r"(?<!\\)\\{1,16}(?=[\"'/(){}\[\]_*-])|`|\*\*", "", text)
    text = re.sub(r"&#?\w{2,6};", lambda found: html.unescape(found[0]), text)
    return plain(re.sub(f"[{_BARS}\u2500-\u257f]", " ", text))


def plain(text: str) -> str:
    """Return a text on one line, with plain quotes and single spaces."""
    text = re.sub("[\u201c\u201d]", '"', re.sub("''|[\u2018\u2019]", "'", text))
    return " ".join(text.split())


def records(text: str) -> Iterator[str]:
    """Yield each event, log entry, field or paragraph of a text, on one line."""
    parts: list[str] = []
    before = _Line("", False)
    for line in _unframed(text):
        line = replace(line, text=re.sub("^ {0,40}[-*\u2022] ", " ", line.text))
        is_blank = not any(map(str.isalnum, line.text)) and not (before.is_full and line.text.strip())
        is_open = before.text.rstrip().endswith(("available:", "scale-up:", ","))
        if is_blank and is_open:
            continue
        is_next_object = before.text.endswith("}") and line.text.startswith('{"')
        if parts and not is_blank and not is_next_object and not _STARTS.search(line.text):
            parts += (_joint(before, line.text), line.text)
        else:
            yield from _rows(_unescaped("".join(parts)))
            parts = [] if is_blank else [line.text]
        before = line
    yield from _rows(_unescaped("".join(parts)))


def _rows(record: str) -> Iterator[str]:
    """Split a table of events whose line breaks were lost."""
    starts = [found.start() for found in re.finditer(EVENT_ROW, record)][1:]
    return filter(None, (record[start:end] for start, end in pairwise([0, *starts, len(record)])))


def read(text: str) -> list[History]:
    """Return what a text says of each pod."""
    histories = Histories()
    current, has_events = histories.nameless, False
    entries = list(records(text))
    for record, following in zip(entries, [*entries[1:], ""], strict=False):
        field = _FIELD.fullmatch(record)
        label, value = (field[1], field[2] or "") if field else ("", "")
        # A pod's volumes have names too.
        is_inside = bool(current.pod.name) and not has_events and following.startswith("Events:")
        if label == "Name" and following.startswith(_AFTER_NAME) and not is_inside:
            namespace = following.partition("Namespace: ")[2]
            current, has_events = histories.of(PodName(_first_word(namespace), _first_word(value))), False
        elif command := _COMMAND.search(record):
            current, has_events = histories.of(_named(command)), False
        elif label == "Events":
            current, has_events = histories.unnamed() if has_events else current, True
        elif not has_events:
            _note(current, label, value)
        if said := _statements(record):
            _subject(record, current, histories).statements.extend(said)
    return histories.all()


def _first_word(text: str) -> str:
    return text.partition(" ")[0]


def _named(found: re.Match[str]) -> PodName:
    parts = found.groupdict("")
    return PodName(parts.get("namespace", ""), parts["name"])


def _note(history: History, label: str, value: str) -> None:
    """Keep a field of `kubectl describe pod`."""
    if not history.pod.name:
        return
    if label == "Node" and (found := re.match(rf"({_DNS})(?:/|$)", value)):
        history.node = found[1]
    elif label == "Status":
        history.is_pending = history.is_pending or value == "Pending"
    elif label == "Controlled By":
        history.owner_kind = value.partition("/")[0]
    elif label == "Node-Selectors":
        history.selector = dict(word.partition("=")[::2] for word in value.split() if "=" in word)


def _statements(record: str) -> list[Statement]:
    row = re.search(EVENT_ROW, record)
    said = statements.read(record, is_event=row is not None)
    if not said and row and (unread := _UNREAD.search(record)):
        obstacle = unknown(unread[1], Speaker.SCHEDULER)
        said = [Statement(speaker=Speaker.SCHEDULER, obstacles=(obstacle,))]
    if said and (age := _AGES.search(record)):
        seconds = sum(int(number) * _SECONDS[unit] for number, unit in re.findall(r"(\d{1,4})(\w)", age[1] or age[2]))
        return [replace(each, time=-seconds) for each in said]
    return said


def _subject(record: str, current: History, histories: Histories) -> History:
    for pattern in SUBJECTS:
        if found := re.search(pattern, record):
            return histories.of(_named(found))
    if about := _ABOUT.search(record):
        pod = PodName(about["namespace"] or "", about["name"] or about["refused"])
        # Among the events of an object, these name one of its pods, or else the pod itself.
        if about["refused"] and current.pod.name:
            return current
        if about["name"] and not current.pod.name:
            return histories.rename(current, pod)
        return histories.of(pod)
    return current
