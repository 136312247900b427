"""Group real nodes into pools."""

from __future__ import annotations

from collections import Counter
from collections.abc import Hashable, Sequence
from dataclasses import replace

from placer.diagnostics.errors import FieldError, PlacerError
from placer.diagnostics.locations import Location
from placer.diagnostics.words import count
from placer.importers import machine_sets, node_shapes
from placer.importers.merging import Identity
from placer.importers.model import Imported, records
from placer.importers.selectors import Selectors
from placer.inventory.documents import read_all
from placer.kube import labels
from placer.kube.nodes import Node, read_node
from placer.kube.paths import get
from placer.kube.taints import Taint
from placer.profile.fields import Field
from placer.profile.model import Pool
from placer.scheduler.instances.labels import depends_on_type
from placer.scheduler.targets import Values, label_values
from placer.yamltext.source import Source

_MOST_VALUES = 10


def recognises(kind: str, item: Field) -> bool:
    """Whether an object is a Node. One with a slip in its kind counts, or its pool would go missing."""
    is_core, name = kind.startswith("/"), kind[1:].strip().lower()
    return is_core and (name == "node" or get(item.value, ("status", "allocatable")) is not None)


def _read(items: Sequence[Field]) -> list[tuple[Node, Field]]:
    nodes = {}
    for item in items:
        try:
            node = read_node(item.value)
        except FieldError as error:
            raise PlacerError(error.message, item.at(error.route)) from None
        nodes[node.name] = (node, item)
    return list(nodes.values())


def read_nodes(source: Source) -> list[Node]:
    """Read the Nodes in a file, passing over any other objects."""
    items = (each for document in read_all(source, spelled=True) for each in records(document))
    nodes = [node for node, _ in _read([item for kind, item in items if recognises(kind, item)])]
    if not nodes:
        raise PlacerError("holds no Node; save the output of `kubectl get nodes -o json`", Location(source.name, 1))
    return nodes


def read(items: Sequence[Field], result: Imported) -> None:
    """Add what nodes show to the pools that are defined already, and a pool for each group of the rest."""
    found = _read(items)
    members: dict[str, list[Node]] = {}
    rest = []
    for node, item in found:
        names = (result.defined.get(each) for each in (*_identities(node), machine_sets.identity_of(item)))
        if name := next(filter(None, names), None):
            members.setdefault(name, []).append(node)
        else:
            rest.append(node)
    for name, own in members.items():
        _fill_in(result.pools[name], own, result)
    _add_pools(rest, Selectors([node for node, _ in found]), result)


def pools_of(nodes: Sequence[Node]) -> list[Pool]:
    """Return the pools that `import` would make of some nodes."""
    result = Imported()
    _add_pools(nodes, Selectors(nodes), result)
    return list(result.pools.values())


def _identities(node: Node) -> list[Identity]:
    return [(key, node.labels[key]) for key in labels.POOL_NAME_KEYS if node.labels.get(key)]


def _add_pools(nodes: Sequence[Node], selectors: Selectors, result: Imported) -> None:
    """Group nodes by their cloud's pool label, or else by their taints and labels."""
    groups: dict[Hashable, list[Node]] = {}
    for node in nodes:
        own = frozenset(label for label in node.labels.items() if label[0] in selectors.telling)
        lasting = frozenset(taint for taint in node.taints if not taint.is_transient)
        groups.setdefault(next(iter(_identities(node)), (lasting, own)), []).append(node)
    for members in groups.values():
        values = label_values(members)
        common = {key: own[0] for key, own in values.items() if len(own) == 1 and own[0] is not None}
        selector, is_exact = selectors.identifying(common, len(members))
        taints = _shared_taints(members)
        pool = Pool(
            name=_name(selector, [taint for taint in taints if not taint.is_transient]),
            labels=selector,
            taints=taints,
            other_labels=_worth_listing(members),
            supply=node_shapes.of_nodes(members),
        )
        name = result.add(
            pool,
            _sample(members),
            "" if is_exact else "No label tells its nodes from all others; give them one to pin workloads here.",
        )
        _note_other_taints(name, members, result)


def _fill_in(pool: Pool, members: Sequence[Node], result: Imported) -> None:
    """Add what today's nodes show, but nothing that would narrow what the pool can supply."""
    supply, said = node_shapes.added_to(pool.supply, members), pool.label_keys()

    def holds_for_new_nodes(key: str) -> bool:
        if supply.requirements is not None:
            return labels.is_set_by_pool(key) and not labels.is_zone(key)
        return not (labels.is_zone(key) and supply.is_autoscaled) and not (
            depends_on_type(key) and supply.instance_types
        )

    seen = {key: own for key, own in _worth_listing(members).items() if key not in said and holds_for_new_nodes(key)}
    passing = result.startup_taints.get(pool.name, ())
    taints = (*pool.taints, *(taint for taint in _shared_taints(members) if taint.key not in passing))
    result.put(
        replace(pool, taints=taints, other_labels={**pool.other_labels, **seen}, supply=supply), _sample(members)
    )
    _note_other_taints(pool.name, members, result)


def _sample(members: Sequence[Node]) -> str:
    return f"{count(len(members), 'node')}, such as {members[0].name}."


def _worth_listing(members: Sequence[Node]) -> dict[str, Values]:
    return {
        key: values
        for key, values in sorted(label_values(members).items())
        if not key.startswith("beta.")
        and key != labels.HOSTNAME
        and (len(values) <= _MOST_VALUES or labels.is_distinctive(key))
    }


def _shared_taints(members: Sequence[Node]) -> tuple[Taint, ...]:
    """Return the taints that every node has. A value that differs from node to node is not known."""
    shared = []
    for taint in members[0].taints:
        values = [
            {each.value for each in node.taints if (each.key, each.effect) == (taint.key, taint.effect)}
            for node in members
        ]
        if all(values):
            shared.append(taint if all(taint.value in own for own in values) else taint._replace(value=None))
    return tuple(shared)


def _note_other_taints(name: str, members: Sequence[Node], result: Imported) -> None:
    listed = {taint.key for taint in result.pools[name].taints}
    carriers = Counter(key for node in members for key in dict.fromkeys(taint.key for taint in node.taints))
    for key, number in carriers.items():
        if key not in listed and number < len(members):
            result.leave_out(name, Taint(key), f"it is on only {number:,} of the {len(members):,} nodes")


def _name(selector: dict[str, str], taints: Sequence[Taint]) -> str:
    own = {key: value for key, value in selector.items() if key not in labels.PLATFORM_KEYS}
    pairs = selector.items() if own or not taints else [(taint.key, taint.value or "") for taint in taints[:1]]
    words = [value if value not in ("", "true") else key.rpartition("/")[2] for key, value in pairs]
    return "-".join(words) or "default"
