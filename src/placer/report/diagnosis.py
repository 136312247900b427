"""A diagnosis as text, as JSON and as a profile."""

from __future__ import annotations

import re
from collections.abc import Iterator, Sequence
from typing import Any

from placer.core.words import count, printable
from placer.diagnose.obstacles import Advice, Diagnosis, Obstacle, PodName, Relevance, Speaker
from placer.diagnose.remedies import NO_USE
from placer.profile import writer
from placer.profile.model import Pool
from placer.scheduler.reasons import Cause

_MOST_NAMES = 5
_HEADINGS = {
    Relevance.DECIDING: "What decides:",
    Relevance.BESIDE: "Also reported, perhaps of nodes that the pod was never meant for:",
    Relevance.EARLIER: "Only in earlier messages, so perhaps over:",
}
_POOL_NOUNS = {Speaker.KARPENTER: "NodePool", Speaker.KUEUE: "flavor", Speaker.AUTOSCALER: "node group"}
_TYPES = {
    Cause.TAINT: "taint",
    Cause.SELECTOR: "selector",
    Cause.CAPACITY: "resource",
    Cause.RESOURCE_NOT_OFFERED: "resource",
    Cause.DEVICE: "resource",
    Cause.TOO_MANY_PODS: "resource",
    Cause.CORDON: "cordon",
    Cause.VOLUME_UNBOUND: "volume",
    Cause.VOLUME_ZONE: "volume",
    Cause.VOLUME_LIMIT: "volume",
    Cause.NO_NODES: "no-nodes",
}
"""The coarser `type` of version 1 of the JSON, in which all else is `other`."""


def _sentences(text: str, indent: str) -> Iterator[str]:
    """Yield a line for each sentence, and each line that is to paste as it is."""
    for line in map(printable, text.split("\n")):
        parts = [line] if line.startswith(" ") else re.split(r"(?<=\.) (?=[A-Z`])", line)
        yield from (indent + part for part in parts)


def _extent(obstacle: Obstacle) -> str:
    """Return who gave a reason, and of which nodes."""
    parts = [] if obstacle.speaker in (Speaker.SCHEDULER, Speaker.PLACER) else [obstacle.speaker.value]
    if obstacle.pool:
        parts.append(f"{_POOL_NOUNS.get(obstacle.speaker, 'pool')} {obstacle.pool}")
    elif obstacle.nodes and obstacle.total:
        parts.append(f"{obstacle.nodes:,} of {count(obstacle.total, 'node')}")
    elif obstacle.nodes:
        parts.append(count(obstacle.nodes, "node group" if obstacle.speaker is Speaker.AUTOSCALER else "node"))
    return ", ".join(parts)


def _title(diagnosis: Diagnosis) -> Iterator[str]:
    def name(pod: PodName) -> str:
        node = diagnosis.nodes.get(pod)
        if node is None:
            return str(pod)
        verb = "is on" if diagnosis.advice else "has since been scheduled to"
        return f"{pod if pod.name else 'The pod'} {verb} {node or 'a node'}"

    names = list(filter(None, map(name, diagnosis.pods)))
    if len(names) > _MOST_NAMES:
        names[_MOST_NAMES:] = [f"and {len(names) - _MOST_NAMES:,} more"]
    if names:
        yield from map(printable, names if diagnosis.nodes else [", ".join(names)])


def _is_of_other_nodes(advice: Advice) -> bool:
    """Whether it is a side reason, about nodes that no toleration would rightly open to the pod."""
    cause = advice.obstacle.cause
    is_closed = cause is Cause.SELECTOR or (cause is Cause.TAINT and not advice.is_placement) or advice.fix == NO_USE
    return advice.standing is Relevance.BESIDE and is_closed


def _fix(advice: Advice, pods: int) -> str:
    """Pods that wait for different room may still have the same words for it."""
    is_for_part = 0 < (number := advice.obstacle.sized_for) < pods
    return advice.fix.replace("Fix:", f"Fix, for each {count(number, 'pod')}:", 1) if is_for_part else advice.fix


def _lines(diagnosis: Diagnosis, *, verbose: bool) -> Iterator[str]:
    yield from _title(diagnosis)
    shown = [each for each in diagnosis.advice if verbose or not _is_of_other_nodes(each)]
    for standing, heading in _HEADINGS.items():
        if section := [each for each in shown if each.standing is standing]:
            yield heading
        by_fix: dict[str, list[Obstacle]] = {}
        for each in section:
            by_fix.setdefault(_fix(each, len(diagnosis.pods)), []).append(each.obstacle)
        for fix, obstacles in by_fix.items():
            yield from ("  " + printable(": ".join(filter(None, (_extent(each), each.text)))) for each in obstacles)
            yield from _sentences(fix, "    ")
            yield ""
    for note in diagnosis.notes:
        yield from _sentences(note, "")
        yield ""


def text(diagnoses: Sequence[Diagnosis], *, verbose: bool = False) -> str:
    """Return the causes and fixes for a person to read."""
    lines = [line for each in diagnoses for line in _lines(each, verbose=verbose)] or ["No pod is Pending."]
    if any(advice.pools for each in diagnoses for advice in each.advice):
        lines.append("To apply the fix, run this again with `-o profile > fix.yaml`, and then")
        lines.append("`placer apply -p fix.yaml` on the manifest.")
    return "\n".join(lines).rstrip("\n") + "\n"


def _cause(pod: PodName, advice: Advice) -> dict[str, Any]:
    obstacle = advice.obstacle
    return {
        "type": "taint" if obstacle.taint else _TYPES.get(obstacle.cause, "other"),
        "cause": obstacle.text,
        "nodes": obstacle.nodes or None,
        "of": obstacle.total or None,
        "placement": advice.is_placement,
        "fix": advice.fix,
        "id": obstacle.cause.value,
        "deciding": advice.standing is Relevance.DECIDING,
        "source": obstacle.speaker.value,
        "pod": pod.name or None,
        "namespace": pod.namespace or None,
        "pool": obstacle.pool or None,
    }


def document(diagnoses: Sequence[Diagnosis]) -> dict[str, Any]:
    """Return the causes and fixes as JSON data, with each pod on its own."""
    pairs = [(pod, diagnosis) for diagnosis in diagnoses for pod in diagnosis.pods]
    pods = [
        {
            "pod": pod.name or None,
            "namespace": pod.namespace or None,
            "scheduled": pod in diagnosis.nodes,
            "node": diagnosis.nodes.get(pod) or None,
            "notes": list(diagnosis.notes),
        }
        for pod, diagnosis in pairs
    ]
    causes = [_cause(pod, advice) for pod, diagnosis in pairs for advice in diagnosis.advice]
    return {"version": 1, "causes": causes, "pods": pods}


def profile(pools: Sequence[Pool], diagnoses: Sequence[Diagnosis]) -> str:
    """Return a profile that `apply` can use as it is."""
    ending = []
    if len(pools) > 1:
        ending += writer.comment("This opens all of them. To pin workloads to one, pass --pool NAME.")
        ending += ("rules:", '  - {pool: "*", mode: tolerate}')
    remarks: list[str] = []
    for diagnosis in diagnoses:
        remarks += (
            f"Not mended: {each.obstacle.text}. {' '.join(each.fix.split())}"
            for each in diagnosis.advice
            if each.standing is not Relevance.EARLIER and not each.is_placement
        )
        remarks += diagnosis.notes
    ending += (line for remark in dict.fromkeys(remarks) for line in writer.comment(remark))
    bare = [Pool(name=pool.name, labels=pool.labels, taints=pool.taints, any_value=pool.any_value) for pool in pools]
    return writer.write("The nodes that a taint keeps the pod off.", bare, {}, {}, ending)
