"""Group real nodes into pools."""

from __future__ import annotations

import re
from collections.abc import Hashable, Sequence
from itertools import combinations

from placer.diagnostics.errors import FieldError, PlacerError
from placer.diagnostics.locations import Location
from placer.diagnostics.words import count
from placer.importers.model import Imported, records
from placer.kube import labels
from placer.kube.nodes import Node, read_node
from placer.kube.paths import get
from placer.kube.taints import Taint
from placer.profile.fields import Field
from placer.profile.model import Pool
from placer.scheduler.supply import Supply
from placer.scheduler.targets import NodeGroup
from placer.yamltext.read import documents
from placer.yamltext.source import Source

_PER_NODE = r"(?:.*/)?(?:hostname|node|node-?name|instance-id)|topology\..*"
_MOST_VALUES = 10
_MOST_CANDIDATES = 24


def recognises(kind: str, item: Field) -> bool:
    """Whether an object is a Node. One with a slip in its kind counts, or its pool would go missing."""
    is_core, name = kind.startswith("/"), kind[1:].strip().lower()
    return is_core and (name == "node" or get(item.value, ("status", "allocatable")) is not None)


def _read(items: Sequence[Field]) -> list[Node]:
    nodes = {}
    for item in items:
        try:
            node = read_node(item.value)
        except FieldError as error:
            raise PlacerError(error.message, item.at(error.route)) from None
        nodes[node.name] = node
    return list(nodes.values())


def read_nodes(source: Source) -> list[Node]:
    """Read the Nodes in a file, passing over any other objects."""
    items = (each for document in documents(source, spelled=True) for each in records(document))
    nodes = _read([item for kind, item in items if recognises(kind, item)])
    if not nodes:
        raise PlacerError("holds no Node; save the output of `kubectl get nodes -o json`", Location(source.name, 1))
    return nodes


def read(items: Sequence[Field], result: Imported) -> None:
    """Add a pool for each group of nodes."""
    _add_pools(_read(items), result)


def pools_of(nodes: Sequence[Node]) -> list[Pool]:
    """Return the pools that `import` would make of some nodes."""
    result = Imported()
    _add_pools(nodes, result)
    return list(result.pools.values())


def _lasting(node: Node) -> list[Taint]:
    return [taint for taint in node.taints if not taint.is_transient]


def _is_telling(key: str) -> bool:
    """Whether a label says what a node is for, and not which node it is or where."""
    return key in (labels.OS, labels.ARCH) or (labels.is_distinctive(key) and not re.fullmatch(_PER_NODE, key))


def _add_pools(nodes: Sequence[Node], result: Imported) -> None:
    """Group nodes by their cloud's pool label, or else by their taints and labels."""
    telling = set(filter(_is_telling, {key for node in nodes for key in node.labels}))
    groups: dict[Hashable, list[Node]] = {}
    for node in nodes:
        named = next(((key, node.labels.get(key)) for key in labels.POOL_NAME_KEYS if key in node.labels), None)
        own = frozenset((key, node.labels[key]) for key in telling & node.labels.keys())
        groups.setdefault(named or (frozenset(_lasting(node)), own), []).append(node)
    for members in groups.values():
        whole = NodeGroup("", members)
        outside = [node for others in groups.values() if others is not members for node in others]
        selector, is_exact = _identifying(whole, outside, telling)
        taints = tuple(dict.fromkeys(taint for node in members for taint in _lasting(node)))
        others = {
            key: values
            for key, values in sorted(whole.labels.items())
            if not key.startswith("beta.")
            and key != "kubernetes.io/hostname"
            and (len(values) <= _MOST_VALUES or labels.is_distinctive(key))
        }
        capacity = {
            name: amount
            for name, amount in sorted(whole.capacity.items())
            if amount and name != "pods" and not name.startswith("attachable-")
        }
        result.add(
            Pool(
                name=_name(selector, taints),
                labels=selector,
                taints=taints,
                other_labels=others,
                supply=Supply(capacities=(capacity,)),
            ),
            f"{count(len(members), 'node')}, such as {members[0].name}.",
            "No label tells its nodes from all others; give them one to pin workloads here." if not is_exact else "",
            "Not every node has every one of these taints."
            if any(len(_lasting(node)) < len(taints) for node in members)
            else "",
        )


def _identifying(pool: NodeGroup, outside: Sequence[Node], telling: set[str]) -> tuple[dict[str, str], bool]:
    """Return the fewest labels that shut out other nodes, and whether they shut out all."""
    common = {key: values[0] for key, values in pool.labels.items() if len(values) == 1 and values[0] is not None}
    for key in labels.POOL_NAME_KEYS:
        if key in common and all(node.labels.get(key) != common[key] for node in outside):
            return {key: common[key]}, True
    keys = sorted(
        (key for key in common if key in telling or key in labels.POOL_NAME_KEYS),
        key=lambda key: (key in labels.PLATFORM_KEYS, not re.search("pool|group|role|purpose|dedicated", key), key),
    )
    differences = {frozenset(key for key in keys if node.labels.get(key) != common[key]) for node in outside}
    needed = differences - {frozenset()}
    useful = [key for key in keys if any(key in each for each in needed)]
    options = (option for size in range(4) for option in combinations(useful[:_MOST_CANDIDATES], size))
    best = next((option for option in options if all(each.intersection(option) for each in needed)), tuple(useful))
    if not outside:
        # Nodes may join later, so even a lone pool is selected if it has a label of its own.
        best = tuple(key for key in keys[:1] if key not in labels.PLATFORM_KEYS)
    return {key: common[key] for key in best}, needed == differences


def _name(selector: dict[str, str], taints: Sequence[Taint]) -> str:
    own = {key: value for key, value in selector.items() if key not in labels.PLATFORM_KEYS}
    pairs = selector.items() if own or not taints else [(taint.key, taint.value or "") for taint in taints[:1]]
    words = [value if value not in ("", "true") else key.rpartition("/")[2] for key, value in pairs]
    return "-".join(words) or "default"
