"""The nodes that `--without` and `--without-each` mean."""

from __future__ import annotations

from collections.abc import Iterator

from placer.core.errors import PlacerError
from placer.core.words import nearest, suggest
from placer.kube.affinity import Requirement, Term, equalities
from placer.kube.labels import HOSTNAME, POOL_NAME_KEYS
from placer.kube.nodes import Node
from placer.kube.selectors import parse_selector
from placer.scheduler.cluster_state import ClusterState
from placer.scheduler.scalable_pools import scalable_pools
from placer.simulation.pool_use import pool_names

_OPERATORS = frozenset("=!<>(),")


def values_of(cluster_state: ClusterState, key: str) -> list[str]:
    """Return the values that nodes have for a label. There must be some."""
    if values := sorted({node.labels[key] for node in cluster_state.nodes if key in node.labels}):
        return values
    keys = sorted({each for node in cluster_state.nodes for each in node.labels})
    raise PlacerError(f"no node has the label {key!r}; {suggest(key, keys)}")


def selectors_of(cluster_state: ClusterState, text: str) -> list[Term]:
    """Return the selectors for a label selector, or for the name of a pool or a node."""
    if _OPERATORS.isdisjoint(text) and len(text.split()) == 1 and (found := _named(cluster_state, text.strip())):
        return found
    selector = parse_selector(text)
    if not cluster_state.nodes_selected(selector):
        first = selector[0]
        values = values_of(cluster_state, first.key)
        hint = f"; {suggest(first.values[0], values)}" if first.values and first.values[0] not in values else ""
        raise PlacerError(f"--without {text!r} selects no node{hint}")
    return [selector]


def _named(cluster_state: ClusterState, word: str) -> list[Term]:
    """A word alone is a pool, a node, or a label that nodes have. It must not mean two sets of nodes."""
    nodes, profile = cluster_state.nodes, cluster_state.profile
    pools = cluster_state.snapshot.pools(profile)
    pool_of = pool_names(nodes, list(profile.pools.values()), scalable_pools(profile, cluster_state.snapshot))
    labels = next((pool.labels for pool in pools if pool.name == word), {})
    by_labels = cluster_state.nodes_selected(equalities(labels)) if labels else []
    meanings = {
        "a pool": [node for node in nodes if pool_of[node.name] == word] or by_labels,
        "a node": [node for node in nodes if node.name == word],
        "a label": [node for node in nodes if word in node.labels],
    }
    meanings = {what: own for what, own in meanings.items() if own}
    if not meanings:
        known = {*pool_of.values(), *pool_of, *(key for node in nodes for key in node.labels)}
        hint = f"; did you mean {close!r}?" if (close := nearest(word, sorted(known))) else ""
        raise PlacerError(f"--without {word!r} is no node, no pool that has nodes, and no label of a node{hint}")
    meant, *others = meanings.values()
    if any(each != meant for each in others):
        raise PlacerError(f"--without {word!r} is both {' and '.join(meanings)}; give a selector, such as KEY=VALUE")
    if "a label" in meanings:
        return []
    if "a pool" in meanings:
        for term in _pool_selectors(word, equalities(labels), meant[0]):
            if cluster_state.nodes_selected(term) == meant:
                return [term]
    return [_by_hostname(meant, cluster_state)]


def _pool_selectors(name: str, own: Term, member: Node) -> Iterator[Term]:
    """These also keep an autoscaler from adding such nodes again."""
    yield from [own] if own else []
    yield from (equalities({key: name}) for key in POOL_NAME_KEYS if member.labels.get(key) == name)


def _by_hostname(nodes: list[Node], cluster_state: ClusterState) -> Term:
    term = (Requirement(HOSTNAME, "In", tuple(node.labels.get(HOSTNAME, "") for node in nodes)),)
    if cluster_state.nodes_selected(term) != nodes:
        raise PlacerError(f"--without needs each node to have a {HOSTNAME} of its own; give a selector instead")
    return term
