"""Read the causes out of FailedScheduling messages, wherever they were copied from."""

from __future__ import annotations

import re
from collections.abc import Iterator
from typing import Any, NamedTuple

from placer.diagnostics.errors import PlacerError
from placer.kube import labels
from placer.kube.taints import Taint
from placer.yamltext.read import documents
from placer.yamltext.source import Source

TAINT, SELECTOR, RESOURCE, CORDON, VOLUME, NO_NODES, OTHER = (
    "taint",
    "selector",
    "resource",
    "cordon",
    "volume",
    "no-nodes",
    "other",
)


class Cause(NamedTuple):
    """One reason that the scheduler gave."""

    kind: str
    text: str
    taint: Taint | None = None


class Count(NamedTuple):
    """How many nodes a cause held for, out of how many. Zero is not known."""

    nodes: int
    total: int


_NAMED_TAINT = (
    r"node\(s\) had (?:untolerated )?taints? \{([^\s:{}]+): ?([^\s{}]*) ?\}(?:, that the pod didn't tolerate)?"
)
_PATTERNS = (
    (TAINT, _NAMED_TAINT, ""),
    (TAINT, r"node\(s\) had (?:untolerated taint\(s\)|taints that the pod didn't tolerate)", "an untolerated taint"),
    (
        SELECTOR,
        r"node\(s\) didn't (?:match (?:Pod's node affinity(?:/selector)?|node selector)"
        r"|satisfy plugin\(s\) \[NodeAffinity\])",
        "the pod's node selector or affinity does not match",
    ),
    (RESOURCE, r"Insufficient [\w./-]*\w|Too many pods", ""),
    (CORDON, r"node\(s\) were unschedulable", "the nodes are cordoned"),
    (VOLUME, r"pod has unbound (?:immediate )?PersistentVolumeClaims", ""),
    (VOLUME, r"persistentvolumeclaim \"[^\" ]{1,253}\" (?:not found|is being deleted)", ""),
    (NO_NODES, r"no nodes available to schedule pods", ""),
)
_ANY_CAUSE = rf"(?:\b([0-9]{{1,9}}) )?({'|'.join(each[1] for each in _PATTERNS)})"
_MESSAGE = r"(?<!preemption: )\b0/([0-9]{1,9}) nodes are available: ?"
# A list ends at a full stop, a quote that closes the message, or the part about preemption.
_END = r"""\.(?=[\s"'\]}),]|$)|\s(?:preemption|no new claims)|(?<![Cc]laim )"(?![^\s"]+" )|\b0/[0-9]+ nodes|$"""
_NOISE = (
    r"preemption: (?:0/[0-9]+ nodes are available:)?.{0,600}?(?:\.(?=[\s\"'])|$)"
    # The autoscaler words its reasons alike, but counts node groups.
    r"|trigger scale-up[^:]{0,80}:(?:,? [0-9]+ [^,]{1,150}(?:, that the pod didn't tolerate)?)*"
)
_LONGEST_MESSAGE = 20_000


def _strings(value: Any) -> Iterator[str]:
    if isinstance(value, dict):
        for key, child in value.items():
            yield from [child] if key in ("message", "note") and isinstance(child, str) else _strings(child)
    elif isinstance(value, list):
        for item in value:
            yield from _strings(item)


def _messages(source: Source) -> list[str]:
    """Return the messages in a source that consists of Kubernetes objects."""
    try:
        data = [document.data for document in documents(source)]
    except PlacerError:
        return []
    return list(_strings(data)) if all(isinstance(each, dict) and "kind" in each for each in data) else []


def _unescaped(text: str) -> str:
    """Undo the quoting that a message picks up inside JSON, YAML, a terminal or a web page."""
    text = re.sub(r"(?<!\\)\\+u([0-9a-fA-F]{4})", lambda found: chr(int(found[1], 16)), text)
    text = re.sub(r"(?<!\\)\\+[nrt]|\x1b\[[0-9;]*m", " ", text)
    text = re.sub(r"(?<!\\)\\+(?=[\"'/])", "", text)
    return re.sub("''|\u2019|&#39;|&apos;", "'", text)


def _classify(reason: str) -> Cause:
    for kind, pattern, wording in _PATTERNS:
        if found := re.match(pattern, reason):
            if pattern != _NAMED_TAINT:
                return Cause(kind, wording or found[0])
            if labels.key_problem(found[1]) or labels.value_problem(found[2]):
                break
            taint = Taint(found[1], found[2])
            return Cause(kind, f"the taint {str(taint).rstrip('=')} is not tolerated", taint)
    return Cause(VOLUME if re.search(r"(?i)volume|storage|disk\b", reason) else OTHER, reason[:200])


def _causes(text: str) -> Iterator[tuple[Cause, Count]]:
    outside, position = [], 0
    for message in re.finditer(_MESSAGE, text):
        body = text[message.end() : message.end() + _LONGEST_MESSAGE]
        end = re.search(_END, body)
        body, total = body[: end.start() if end else None], int(message[1])
        outside.append(text[position : message.start()])
        position = message.end() + len(body)
        for part in re.split(r", (?=[0-9]+ )", body):
            # A cause without a count was found before any node was looked at, so it holds for all.
            if counted := re.fullmatch(r"(?:([0-9]{1,9}) )?(.*\w.*)", part.strip()):
                yield _classify(counted[2]), Count(int(counted[1] or total), total)
        # Without its full stop, a list runs on into whatever follows it.
        if last := re.match(_ANY_CAUSE, part.lstrip()):
            position -= len(part.lstrip()) - last.end()
    # Older schedulers, and people who paste a part, give a cause with no list around it.
    for rest in (*outside, text[position:]):
        for found in re.finditer(_ANY_CAUSE, re.sub(_NOISE, " ", rest)):
            yield _classify(found[2]), Count(int(found[1] or 0), 0)


def read_causes(source: Source) -> dict[Cause, Count]:
    """Return each cause once, with its count from the last message that gave one."""
    return _gather(_messages(source)) or _gather([_unescaped(source.text)])


def _gather(texts: list[str]) -> dict[Cause, Count]:
    causes: dict[Cause, Count] = {}
    for text in texts:
        for cause, count in _causes(" ".join(text.split())):
            if count.total or not causes.get(cause, count).total:
                causes[cause] = count
    return causes
