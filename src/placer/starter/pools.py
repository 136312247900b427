"""Identify each pool by the labels that workloads select already."""

from __future__ import annotations

from collections import Counter
from collections.abc import Iterator, Sequence
from itertools import islice, product

from msgspec.structs import replace

from placer.importers.imported import Imported, known
from placer.importers.nodes import NOT_TOLD_APART, add_pool
from placer.kube import labels
from placer.kube.affinity import allowed_values, equalities
from placer.kube.nodes import Node
from placer.kube.pod_info import Constraints
from placer.kube.workloads import Workload
from placer.plan.node_fields import within
from placer.pools.targets import Target
from placer.profile.model import Profile

Selection = tuple[tuple[str, str], ...]
_MOST_SELECTIONS = 16
_OVERLAPS = "Workloads select these nodes by this label. They are in other pools too."


def tells_a_pool(key: str, value: str) -> bool:
    """Whether a label says what nodes are for, and not which they are, where, or what nearly all of them run."""
    is_usual = key in labels.PLATFORM_KEYS and value in ("linux", "amd64")
    return not (is_usual or key == labels.HOSTNAME or labels.is_zone(key))


def _selections(workload: Workload) -> Iterator[Selection]:
    """Yield each set of labels by which a node would suit a workload."""
    for term in Constraints.of(workload).alternatives():
        keys = sorted({each.key for each in term if each.operator == "In" and not each.is_field})
        choices = [
            [(key, value) for value in allowed_values(term, (key,)) or () if tells_a_pool(key, value)] for key in keys
        ]
        yield from filter(None, islice(product(*filter(None, choices)), _MOST_SELECTIONS))


def _has(nodes: Target, selection: Selection, *, is_sure: bool) -> bool:
    """Whether all of a pool's nodes have some labels, or else whether some may."""
    found = ((value, nodes.values(key)) for key, value in selection)
    return all(own == (value,) if is_sure else own is None or value in own for value, own in found)


def relabel(imported: Imported, running: Sequence[Workload], nodes: Sequence[Node]) -> None:
    """Give each pool the labels that most workloads select it by, and add pools for what they select otherwise."""
    profile = Profile()
    profile.pools = dict(imported.pools)
    uses = Counter(
        part for each in running for whole in _selections(each) for part in {whole, *((label,) for label in whole)}
    )
    telling: dict[str, list[Selection]] = {}
    for selection in sorted(uses):
        may = [name for name, target in profile.nodes.items() if _has(target, selection, is_sure=False)]
        if len(may) == 1 and _has(profile.nodes[may[0]], selection, is_sure=True):
            telling.setdefault(may[0], []).append(selection)
    for name, own in telling.items():
        pool = imported.pools[name]
        best = dict(max(own, key=lambda each: (uses[each], dict(each) == pool.labels, -len(each))))
        imported.comments[name] = [each for each in imported.comments[name] if each != NOT_TOLD_APART]
        imported.put(replace(pool, labels=best, other_labels={**known(dict(pool.labels)), **pool.other_labels}))
    _add_selected(imported, [each for each in running if not each.is_daemon], nodes)


def _add_selected(imported: Imported, running: Sequence[Workload], nodes: Sequence[Node]) -> None:
    for selection in sorted({one for each in running for one in _selections(each)}, key=lambda each: (len(each), each)):
        labelled = [pool for pool in imported.pools.values() if pool.labels]
        if not within(equalities(dict(selection)), labelled):
            members = [node for node in nodes if set(selection) <= node.labels.items()]
            if 0 < len(members) < len(nodes):
                add_pool(members, dict(selection), imported, _OVERLAPS)
