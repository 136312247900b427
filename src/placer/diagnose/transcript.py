"""Work out which pod each part of a pasted text is about, and when it was said."""

from __future__ import annotations

import re

from msgspec.structs import replace

from placer.diagnose import paste, statements
from placer.diagnose.obstacles import Histories, History, PodName, Speaker, Statement
from placer.diagnose.statements import unknown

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
    paste.NAMED_ROW,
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


def read(text: str) -> list[History]:
    """Return what a text says of each pod."""
    histories = Histories()
    current, has_events = histories.nameless, False
    records = list(paste.records(text))
    for record, following in zip(records, [*records[1:], ""], strict=False):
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
    row = re.search(paste.EVENT_ROW, record)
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
