"""What an importer is, and what it produces."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import replace
from typing import Any

from placer.diagnostics.errors import FieldError
from placer.diagnostics.notes import Note
from placer.importers.merging import Identity, identities, is_repeat, merge
from placer.kube import labels as label_rules
from placer.kube.objects import identify, objects
from placer.kube.paths import as_list, get
from placer.kube.taints import Taint
from placer.profile.fields import Field
from placer.profile.model import Pool
from placer.records import NamedTuple
from placer.yamltext.tree import Document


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
        self.notes: list[Note] = []
        self.defined: dict[Identity, str] = {}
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
            self.notes.append(Note(f"pool {name}: {text}", self.pools[name].where, warning=warning))


class Importer(NamedTuple):
    """One format."""

    name: str
    recognises: Callable[[str, Field], bool]
    """Takes the `group/Kind`, which is empty for a record that has none, and the record."""
    read: Callable[[Sequence[Field], Imported], None]


def records(document: Document) -> Iterator[tuple[str, Field]]:
    """Yield each object with its `group/Kind`, or each record of a cloud's JSON with none."""
    data = document.data
    if isinstance(data, dict) and identify(data).kind:
        for route, item, identity in objects(data):
            yield f"{identity.group}/{identity.kind}", Field(item, document.locate, route)
        return
    start = ("nodePools",) if get(data, ("nodePools",)) else ()
    listed = as_list(get(data, start))
    for route in [(*start, index) for index in range(len(listed))] or [()]:
        if isinstance(record := get(data, route), dict):
            yield "", Field(record, document.locate, route)


def of_kind(*kinds: str) -> Callable[[str, Field], bool]:
    """Recognise objects by `group/Kind`."""
    return lambda kind, _: kind in kinds


def each(read: Callable[[Field, Imported], None]) -> Callable[[Sequence[Field], Imported], None]:
    """Make an importer of a function that reads one record."""

    def read_all(items: Sequence[Field], result: Imported) -> None:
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
