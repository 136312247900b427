"""Group real nodes into pools."""

from __future__ import annotations

import re
from collections import Counter
from collections.abc import Hashable, Mapping, Sequence
from functools import reduce
from itertools import combinations
from operator import and_

from msgspec.structs import replace

from placer.core.errors import FieldError, PlacerError
from placer.core.words import count
from placer.importers import machine_sets
from placer.importers.imported import Imported, PoolKey
from placer.kube import labels
from placer.kube.nodes import Node, is_node, read_node
from placer.kube.taints import Taint
from placer.pools.instances import table
from placer.pools.instances.table import depends_on_type
from placer.pools.supply import Capacity, Supply
from placer.pools.targets import LabelValues, label_values
from placer.profile.fields import ProfileField
from placer.profile.model import Pool

_PER_NODE = re.compile(r"(?:.*/)?(?:hostname|node|node-?name|instance-id)|topology\..*")
_ROLE_WORDS = re.compile("pool|group|role|purpose|dedicated")
NOT_TOLD_APART = "No label tells its nodes from all others; give them one to pin workloads here."
_MOST_CANDIDATES = 24
_MOST_LABELS = 3
_MOST_VALUES = 10


def of_nodes(nodes: Sequence[Node]) -> Supply:
    """Return each real shape that no other contains, with its instance type if placer knows them all."""
    by_type = _by_type(nodes)
    if not all(table.lookup(name).is_listed for name in by_type):
        return Supply(capacities=_largest(nodes))
    return _paired({name: _of_type(name, members) for name, members in by_type.items()})


def added_to(supply: Supply, nodes: Sequence[Node]) -> Supply:
    """Return what a pool's definition says that it supplies, with the real sizes of the types that it runs now."""
    if supply.requirements is not None:
        return supply
    if not supply.instance_types:
        real = of_nodes(nodes)
        return replace(supply, instance_types=real.instance_types, capacities=real.capacities or supply.capacities)
    declared = supply.capacities[0] if supply.capacities else {}
    shapes: dict[str, tuple[Capacity, ...]] = dict.fromkeys(supply.instance_types, (declared,))
    spelled = {name.lower(): name for name in shapes}
    for name, members in _by_type(nodes).items():
        # Nodes that do not say what they are can only be of a pool's one type.
        own = name or (supply.instance_types[0] if len(spelled) == 1 else "")
        if own and any(node.capacity for node in members):
            shapes[spelled.get(own.lower(), own)] = _of_type(own, members)
    real = _paired(shapes)
    return replace(supply, instance_types=real.instance_types, capacities=real.capacities)


def _by_type(nodes: Sequence[Node]) -> dict[str, list[Node]]:
    found: dict[str, list[Node]] = {}
    for node in nodes:
        found.setdefault(node.labels.get(labels.INSTANCE_TYPE, ""), []).append(node)
    return found


def _of_type(name: str, nodes: Sequence[Node]) -> tuple[Capacity, ...]:
    """A device that the type has and the nodes do not offer, as no plugin runs, is written as zero."""
    unoffered = {resource: 0 for resource, number in table.lookup(name).devices.items() if number and "gpu" in resource}
    return tuple(
        {**capacity, **{key: 0 for key in unoffered if key not in capacity}} for capacity in _largest(nodes)
    ) or ({},)


def _paired(shapes: dict[str, tuple[Capacity, ...]]) -> Supply:
    capacities = tuple(capacity for own in shapes.values() for capacity in own)
    names = tuple(name for name, own in shapes.items() for _ in own)
    return Supply(instance_types=names, capacities=capacities if any(capacities) else ())


def _largest(nodes: Sequence[Node]) -> tuple[Capacity, ...]:
    """Return the nodes' capacities, less those that another has as much of in every resource."""
    distinct = {
        tuple(
            sorted(
                (name, amount)
                for name, amount in node.capacity.items()
                if amount and not name.startswith("attachable-")
            )
        )
        for node in nodes
    }
    kept: list[Capacity] = []
    # One that contains another has the greater total, so it comes first.
    for shape in sorted(filter(None, distinct), key=lambda shape: (-sum(amount for _, amount in shape), shape)):
        if not any(all(other.get(name, 0) >= amount for name, amount in shape) for other in kept):
            kept.append(dict(shape))
    return tuple(kept)


class LabelIndex:
    """Knows which nodes have each label. A set of nodes is an integer with one bit for each."""

    def __init__(self, nodes: Sequence[Node]) -> None:
        self.telling = set(filter(_is_telling, {key for node in nodes for key in node.labels}))
        """The labels that say what a node is for, and not which node it is or where."""
        self._all = (1 << len(nodes)) - 1
        self._holders: dict[tuple[str, str], int] = {}
        for index, node in enumerate(nodes):
            for label in node.labels.items():
                if self._may_select(label[0]):
                    self._holders[label] = self._holders.get(label, 0) | 1 << index

    def _may_select(self, key: str) -> bool:
        return key in self.telling or key in labels.POOL_NAME_KEYS

    def identifying(self, common: Mapping[str, str], size: int) -> tuple[dict[str, str], bool]:
        """Return the fewest labels that select `size` nodes, of those they share, and whether that is exact."""
        holders = {key: self._holders[key, value] for key, value in common.items() if self._may_select(key)}
        for key in labels.POOL_NAME_KEYS:
            if common.get(key) and holders[key].bit_count() == size:
                return {key: common[key]}, True
        keys = sorted(holders, key=lambda key: (key in labels.PLATFORM_KEYS, not _ROLE_WORDS.search(key), key))
        if size == self._all.bit_length():
            # Nodes may join later, so even a lone pool is selected if it has a label of its own.
            return {key: common[key] for key in keys[:1] if key not in labels.PLATFORM_KEYS}, True

        def selected(option: Sequence[str]) -> int:
            return reduce(and_, [holders[key] for key in option], self._all)

        useful = [key for key in keys if holders[key] != self._all]
        fewest = selected(useful)
        options = (each for count in range(_MOST_LABELS + 1) for each in combinations(useful[:_MOST_CANDIDATES], count))
        best = next((option for option in options if selected(option) == fewest), useful)
        return {key: common[key] for key in best}, fewest.bit_count() == size


def _is_telling(key: str) -> bool:
    return key in (labels.OS, labels.ARCH) or (labels.is_distinctive(key) and not _PER_NODE.fullmatch(key))


def recognises(kind: str, item: ProfileField) -> bool:
    """Whether a record is a Node."""
    group, slash, name = kind.rpartition("/")
    return bool(slash) and is_node(group, name, item.value)


def _read(items: Sequence[ProfileField]) -> list[tuple[Node, ProfileField]]:
    nodes = {}
    for item in items:
        try:
            node = read_node(item.value)
        except FieldError as error:
            raise PlacerError(error.message, item.at(error.route)) from None
        nodes[node.name] = (node, item)
    return list(nodes.values())


def read(items: Sequence[ProfileField], result: Imported) -> None:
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
    _add_pools(rest, LabelIndex([node for node, _ in found]), result)


def pools_of(nodes: Sequence[Node]) -> list[Pool]:
    """Return the pools that `import` would make of some nodes."""
    result = Imported()
    _add_pools(nodes, LabelIndex(nodes), result)
    return list(result.pools.values())


def _identities(node: Node) -> list[PoolKey]:
    return [(key, node.labels[key]) for key in labels.POOL_NAME_KEYS if node.labels.get(key)]


def _add_pools(nodes: Sequence[Node], selectors: LabelIndex, result: Imported) -> None:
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
        add_pool(members, selector, result, "" if is_exact else NOT_TOLD_APART)


def add_pool(members: Sequence[Node], selector: dict[str, str], result: Imported, comment: str) -> None:
    """Add the pool that some nodes are."""
    taints = _shared_taints(members)
    pool = Pool(
        name=_name(selector, [taint for taint in taints if not taint.is_transient]),
        labels=selector,
        taints=taints,
        other_labels=_worth_listing(members),
        supply=of_nodes(members),
    )
    _note_other_taints(result.add(pool, _sample(members), comment), members, result)


def _fill_in(pool: Pool, members: Sequence[Node], result: Imported) -> None:
    """Add what today's nodes show, but nothing that would narrow what the pool can supply."""
    supply, said = added_to(pool.supply, members), pool.label_keys()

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


def _worth_listing(members: Sequence[Node]) -> dict[str, LabelValues]:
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
