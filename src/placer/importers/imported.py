"""What an importer is, and what it produces."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Iterator, Sequence
from typing import Any

from msgspec import Struct
from msgspec.structs import fields, replace

from placer.core.errors import FieldError
from placer.core.findings import Finding
from placer.kube import labels
from placer.kube import labels as label_rules
from placer.kube.objects import identify, objects, require_whole
from placer.kube.paths import as_list, get
from placer.kube.taints import Taint
from placer.pools.supply import Supply
from placer.profile.fields import ProfileField
from placer.profile.model import Pool
from placer.yamltext.tree import Document

PoolKey = tuple[str, str]
"""A label that names a pool, with its value."""
_SUPPLY_WORDS = {
    "instance_types": "its instance types",
    "capacities": "its capacity",
    "requirements": "its requirements",
    "min_nodes": "minNodes",
    "max_nodes": "maxNodes",
    "limits": "its limits",
    "min_values": "minValues",
    "kubelet": "its kubelet",
}


# Tell that two sources describe one pool, and put what they say together.


def identities(pool: Pool) -> list[PoolKey]:
    """Return the labels that name a pool. A group that eksctl manages has two."""
    found = []
    for key in labels.POOL_NAME_KEYS:
        values = (pool.labels[key],) if key in pool.labels else pool.other_labels.get(key, ())
        if len(values) == 1 and values[0]:
            found.append((key, values[0]))
    return found


def is_repeat(first: Pool, second: Pool) -> bool:
    """Whether a definition says what an earlier one did."""
    lasting = {taint for taint in second.taints if not taint.is_transient}
    others = {key: values for key, values in second.other_labels.items() if key not in second.labels}
    return (first.supply, set(first.taints), first.other_labels) == (second.supply, lasting, others)


def merge(first: Pool, second: Pool) -> tuple[Pool, list[str]]:
    """Fill a pool in from a second account of it. Also return what the two differ on; there the first holds."""
    other_labels = {**{key: (value,) for key, value in second.labels.items()}, **second.other_labels}
    differences = [
        f"the label {key}"
        for key, values in first.other_labels.items()
        if set(other_labels.get(key, values)) != set(values)
    ]
    supply, unsaid = first.supply, Supply()
    for part in (each.name for each in fields(Supply)):
        own, other = getattr(first.supply, part), getattr(second.supply, part)
        if own == getattr(unsaid, part):
            supply = replace(supply, **{part: other})
        elif other not in (own, getattr(unsaid, part)):
            differences.append(_SUPPLY_WORDS[part])
    if supply.max_nodes is not None and (supply.min_nodes or 0) > supply.max_nodes:
        supply = replace(supply, min_nodes=first.supply.min_nodes, max_nodes=first.supply.max_nodes)
        differences.append("its number of nodes")
    if first.supply.instance_types and set(second.supply.instance_types) - set(first.supply.instance_types):
        supply = replace(supply, capacities=first.supply.capacities)
    taken = {(taint.key, taint.effect): taint for taint in first.taints}
    differences += (
        f"the taint {each.key}" for each in second.taints if taken.get((each.key, each.effect), each) != each
    )
    taints = (*first.taints, *(each for each in second.taints if (each.key, each.effect) not in taken))
    return replace(
        first, taints=taints, other_labels={**other_labels, **first.other_labels}, supply=supply
    ), differences


class Imported:
    """Pools and kinds, each with the comments to print above it."""

    def __init__(self, *, limits_at_default: bool = False) -> None:
        self.limits_at_default = limits_at_default
        """Whether a HardwareProfile's limits are its default counts, and not its greatest."""
        self.origins: list[str] = []
        """The formats read so far."""
        self.pools: dict[str, Pool] = {}
        self.kinds: dict[str, list[Any]] = {}
        self.comments: dict[str, list[str]] = {}
        self.notes: list[Finding] = []
        self.defined: dict[PoolKey, str] = {}
        """The name of the pool that each identity stands for."""
        self.startup_taints: dict[str, set[str]] = {}
        """By pool, the keys of the taints that its definition says will go away."""
        self._formats: dict[str, set[int]] = {}
        self._numbers: dict[str, int] = {}

    def add(self, pool: Pool, *comments: str) -> str:
        """Add a pool, under another name if its own is taken. Return the name."""
        name = pool.name
        while name in self.pools:
            self._numbers[pool.name] = self._numbers.get(pool.name, 1) + 1
            name = f"{pool.name}-{self._numbers[pool.name]}"
        self.comments[name] = []
        self.put(replace(pool, name=name), *comments)
        return name

    def put(self, pool: Pool, *comments: str) -> None:
        """Store a pool under its name, without the taints that mark a passing state."""
        for key, values in {**pool.other_labels, **known(dict(pool.labels))}.items():
            for value in filter(None, values):
                if problem := label_rules.key_problem(key) or label_rules.value_problem(value):
                    raise FieldError(f"the node label {key}: {problem}")
        lasting = tuple(dict.fromkeys(taint for taint in pool.taints if not taint.is_transient))
        others = {key: values for key, values in pool.other_labels.items() if key not in pool.labels}
        self.pools[pool.name] = replace(pool, taints=lasting, other_labels=others)
        cautions = [f"Beware of the taint {taint.key}: {taint.caution}." for taint in lasting if taint.caution]
        self.comments[pool.name] = list(dict.fromkeys(filter(None, [*self.comments[pool.name], *comments, *cautions])))
        for taint in pool.taints:
            if taint.is_transient:
                self.leave_out(pool.name, taint, "it marks nodes that are starting, unwell or going away")

    def define(self, pool: Pool, *comments: str) -> str:
        """Add a pool that a cloud or an autoscaler names, or merge it with another format's account of it."""
        own = identities(pool)
        name = next((self.defined[each] for each in own if each in self.defined), None)
        if name is not None and len(self.origins) not in self._formats[name]:
            merged, differences = merge(self.pools[name], pool)
            self.put(merged, *comments)
            for what in differences:
                self.remark(name, f"its sources differ on {what}; the first one's is kept", warning=True)
        elif name is None or not is_repeat(self.pools[name], pool):
            first, name = name, self.add(pool, *comments)
            if first:
                self.remark(name, f"it is a second, different definition of {first}; keep one of the two", warning=True)
        self._formats.setdefault(name, set()).add(len(self.origins))
        for identity in own:
            self.defined.setdefault(identity, name)
        return name

    def leave_out(self, name: str, taint: Taint, reason: str) -> None:
        """Say that a pool does not list a taint."""
        self.remark(name, f"the taint {taint.key} is left out: {reason}")

    def remark(self, name: str, text: str, *, warning: bool = False) -> None:
        """Say something of a pool, both above it and on the terminal."""
        comment = f"{text[0].upper()}{text[1:]}."
        if comment not in self.comments[name]:
            self.comments[name].append(comment)
            self.notes.append((Finding.warning if warning else Finding)(f"pool {name}: {text}", self.pools[name].where))


class Importer(Struct, frozen=True):
    """One format."""

    name: str
    recognises: Callable[[str, ProfileField], bool]
    """Takes the `group/Kind`, which is empty for a record that has none, and the record."""
    read: Callable[[Sequence[ProfileField], Imported], None]
    companions: tuple[str, ...] = ()
    """The `group/Kind`s that describe no pool alone, and that it is given along with its own records."""


def records(document: Document) -> Iterator[tuple[str, ProfileField]]:
    """Yield each object with its `group/Kind`, or each record of a cloud's JSON with none."""
    data = document.data
    if isinstance(data, dict) and identify(data).kind:
        with ProfileField(data, document.locate).blamed():
            require_whole(data, "list them all with `kubectl get -o json`")
        for route, item, identity in objects(data):
            yield f"{identity.group}/{identity.kind}", ProfileField(item, document.locate, route)
        return
    start = ("nodePools",) if get(data, ("nodePools",)) else ()
    listed = as_list(get(data, start))
    for route in [(*start, index) for index in range(len(listed))] or [()]:
        if isinstance(record := get(data, route), dict):
            yield "", ProfileField(record, document.locate, route)


def of_kind(*kinds: str) -> Callable[[str, ProfileField], bool]:
    """Recognise objects by `group/Kind`."""
    return lambda kind, _: kind in kinds


def for_each(read: Callable[[ProfileField, Imported], None]) -> Callable[[Sequence[ProfileField], Imported], None]:
    """Make an importer of a function that reads one record."""

    def read_all(items: Sequence[ProfileField], result: Imported) -> None:
        for item in items:
            with item.blamed():
                read(item, result)

    return read_all


def known(labels: dict[str, str]) -> dict[str, tuple[str | None, ...]]:
    """Return labels in the form of `otherLabels`."""
    return {key: (value,) for key, value in labels.items()}


def exact(taints: Iterable[Taint]) -> tuple[Taint, ...]:
    """Return taints from a real description, where a missing value is the empty one."""
    return tuple(taint._replace(value=taint.value or "") for taint in taints)
